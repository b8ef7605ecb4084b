"""Which day each page shows, what it says of it, and that nothing comes from later."""

import html
import re
import runpy
from pathlib import Path

import pytest
from markupsafe import Markup

from regimes.core.findings import Finding, Kind, naming
from regimes.tasks.api import desk
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.dateline import dateline
from regimes.tasks.pages.site.pages import PAGES
from regimes.tasks.pages.site.render import render_document, render_page
from regimes.tasks.pages.words import linked
from regimes.tasks.queries.groups import group_rotation
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.search import scan_universe
from support.homes import day, query
from support.pages import client_of, embedded

SHUT = "Fri 1 Mar 2024 is the last session: the market was shut on Sun 3 Mar 2024."
BEFORE_LATE = "2023-10-16"


@pytest.fixture(scope="module")
def site(weekend_home):
    with client_of(weekend_home) as client:
        yield client


def said(page, opening):
    """The words of the paragraph or summary that follows this markup."""
    found = re.search(f"{opening}[^>]*>(.*?)</(p|summary)>", page, re.DOTALL)
    return found and " ".join(html.unescape(re.sub("<.*?>", "", found[1])).split())


def test_a_weekend_has_fridays_breadth_and_movers(weekend_home, site):
    friday = query(weekend_home, "FROM regime_snapshots WHERE date = '2024-03-01' AND NOT is_stale")
    newest, saturday, asked = (site.get(f"/?date={date}").text for date in ("", "2024-03-02", "2024-03-01"))
    for page in (newest, saturday):
        assert f"{(friday['trend_direction'] == 'down').mean():.0%} down, of 6" in page and 'id="past"' not in page
        assert [embedded(page, name) for name in ("gainers", "losers")] == [
            embedded(asked, name) for name in ("gainers", "losers")
        ]
    assert said(newest, 'id="day"') == SHUT and "was shut" not in asked
    assert said(newest, 'id="stale"') == "Overdue: VIX. Stale: HOLE. Details"


def test_every_page_says_so_but_a_coins_own(site):
    pages = {path: site.get(f"/{path}").text for path in ("market", "portfolio", "ticker/AAA", "ticker/BTC-USD")}
    assert [said(page, 'id="day"') for page in pages.values()] == [SHUT, SHUT, SHUT, None]
    assert "close of Sun 3 Mar 2024" in pages["ticker/BTC-USD"]
    assert "This book was stored on Sun 3 Mar 2024" in pages["portfolio"]
    assert "(2024-03-01)" not in pages["portfolio"], "Friday's closes are those of the day shown"
    assert re.fullmatch(r"Overdue: VIX. Stale: HOLE[^:]* Details", said(pages["portfolio"], 'id="stale"'))
    assert said(site.get("/ticker/BTC-USD?date=2024-03-02").text, 'id="past"').endswith("newest is Sun 3 Mar 2024.")


def test_sql_and_the_bi_starter_have_no_day_of_the_coin_alone(weekend_home):
    starter = runpy.run_path(str(Path(__file__).parents[3] / "bi/starter.py"))
    by_sector = next(chart for chart in starter["CHARTS"] if "sector" in chart.title)
    with read_published(weekend_home) as published:
        for view in ("breadth_daily", "breadth_by_sector", "group_rotation", "bi_labels"):
            dates = published.db.frame(f"SELECT date FROM {view}")["date"]
            assert dates.dt.weekday().max() == 5 and day("2024-02-19") not in dates, view
        charted = published.db.column(f"SELECT date FROM ({starter['DATASETS']['labels']}) WHERE {by_sector.where}")
    assert charted == [day("2024-03-01")] * 6


def test_a_past_day_knows_nothing_of_a_later_listing_or_bar(weekend_home, site):
    today, market, own, late = (
        site.get(f"/{path}?date={BEFORE_LATE}").text for path in ("", "market", "ticker/AAA", "ticker/LATE")
    )
    assert "LATE" not in today and 'id="stale"' not in today and 'id="old" role="alert" hidden' in today
    for page, name in ((market, "days"), (market, "shares"), (own, "bars")):
        assert embedded(page, name)["series"]["date"][-1] == BEFORE_LATE
    assert "its first bar is on" in late and 'class="chart' not in late
    with read_published(weekend_home) as published:
        for question in (scan_universe, group_rotation):
            # In December it has listed, and is too young for a label.
            named = [
                any("LATE" in each.names for each in question(published, date=day(date)).findings)
                for date in (BEFORE_LATE, "2023-12-01")
            ]
            assert named == [False, True]


def test_each_banner_is_true_of_its_page(weekend_home):
    with read_published(weekend_home) as published:
        published.run.failures = {"portfolio": "it was unreadable"}
        context = PageContext(published, day(BEFORE_LATE))
        pages = {path: render_document("live", context, body="", path=path, imports={}) for path in PAGES}
        assert "unreadable" not in render_page(context, "portfolio", PAGES["portfolio"].contents(context))
    assert {path for path, page in pages.items() if "A past day" in page} == {"", "scan", "market", "portfolio"}
    assert {path for path, page in pages.items() if "run is partial" in page} == {"evidence", "data", "glossary"}
    assert "as of Sun 3 Mar 2024" in said(pages["data"], 'id="undated"')
    assert "ends on Mon 16 Oct 2023" in said(pages["backtests"], 'id="past"')


def test_fridays_answers_tell_of_a_later_failure(site, monkeypatch):
    monkeypatch.setattr(desk, "published_problems", lambda _: [Finding(Kind.CAVEAT, text="A later run failed.")])
    asked = ("verdict", "history", "explain?ticker=HOLE", "verdict?date=2024-03-01", "verdict?date=2024-02-29")
    assert ["later run failed" in site.get(f"/api/{path}").text for path in asked] == [True] * 4 + [False]


def test_the_line_under_the_date_names_a_few_and_counts_many():
    findings = [
        Finding(Kind.SIMULATED),
        Finding(Kind.REPAIRED, ("A", "B")),
        Finding(Kind.POSSIBLE_SPLIT, ("B", "C", "D")),
        Finding(Kind.OVERDUE_INPUTS, ("DGS2",)),
    ]
    line = dateline(findings)
    assert line.parts == [("Overdue", "2-year yield"), ("In doubt", "4 tickers")] and line.findings == findings[:0:-1]


def test_a_holdings_earlier_close_links_to_its_ticker_alone():
    [finding] = naming(Kind.SHUT, ["BP.L (2024-03-01)"], case="book")
    assert linked(finding, Markup("<a>{}</a>").format).endswith("<a>BP.L</a> (2024-03-01).")
