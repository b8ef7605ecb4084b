"""The manual's table of screens and the built-in ones that look back, on real prices, against pandas."""

import re
from pathlib import Path

import pandas as pd
import pytest

from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.screens import BUILT_IN
from regimes.tasks.queries.scan.search import scan_universe
from support.plain_screens import as_seen_on, evaluate

PAGE = (Path(__file__).parents[4] / "docs/screens.md").read_text("utf-8")
FROM_BOOKS = dict(re.findall(r"^\| (.+?) \| `(.+)` \|$", PAGE.split("### From the books")[1].split("\n#")[0], re.M))
LOOKING_BACK = {name: BUILT_IN[name].where for name in ("stage-2", "new-highs", "new-lows", "gap-ups", "golden-cross")}


@pytest.fixture(scope="module")
def real(real_home):
    with read_published(real_home) as published:
        yield published


@pytest.fixture(scope="module")
def bars(real, real_data):
    """From the vendor's files, with the stored figures that some screens read."""
    given = pd.concat(pd.read_parquet(real_data / f"market/prices/{name}.parquet") for name in ("stocks", "etfs"))
    stored = real.db.frame("""
        SELECT ticker, date, adx, volume_ratio, relative_strength, is_liquid AS is_ranked
        FROM member_snapshots LEFT JOIN strength_ranks USING (ticker, date) WHERE date >= '2023-01-01' AND is_trading
    """).to_pandas()
    given = given.astype({"date": stored["date"].dtype}).query("date >= '2021-06-01'")
    return as_seen_on(given.merge(stored, how="left"), real.date).assign(is_ranked=lambda rows: rows.is_ranked.eq(True))


def test_the_manual_has_ten():
    assert len(FROM_BOOKS) == 10


@pytest.mark.parametrize("name", FROM_BOOKS | LOOKING_BACK)
def test_it_finds_what_pandas_does_on_its_busiest_day_and_can_be_backtested(real, bars, name):
    text = (FROM_BOOKS | LOOKING_BACK)[name]
    hits = bars[(evaluate(text, bars) == 1) & bars["adx"].notna()]
    day = hits["date"].mode()[0]
    found = (
        scan_universe(real, name, date=day.date())
        if name in BUILT_IN
        else scan_universe(real, where=text, date=day.date())
    )
    assert set(found.rows["ticker"]) & set(bars["ticker"]) == set(hits[hits["date"] == day]["ticker"])
    assert len(found.rows) >= 2 and found.selection.hindsight is None


def test_stage_2_finds_the_volatile_leaders(real):
    leading = scan_universe(real, "stage-2").rows.head(5)
    assert leading["ticker"][0] == "SMCI" and set(leading["regime"]) == {"volatile"}
