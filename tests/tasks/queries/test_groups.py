import json
from statistics import mean, median

import polars as pl
import pytest
from pytest import approx

from regimes.core.findings import StaleDataWarning
from regimes.tasks.queries import open_home
from regimes.tasks.queries.groups import Groups
from regimes.tasks.queries.published import read_published
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.universe import read_universe
from support.bars import market, sessions
from support.homes import query, regimes, run

DAYS = sessions(300)
UNIVERSE = f"""Symbol,Sector,GICS Sub-Industry,My "Theme",To
A,Energy,Oil,=1+1,
B,Energy,Oil,,
C,Energy,Coal,=1+1,
D,Banks,,n/a,
E,Banks,Loans,,
LEFT,Banks,Loans,,{DAYS[-10]}
"""
MEMBERS = {
    "sector": {"Energy": "ABC", "Banks": "DE"},
    "gics sub-industry": {"Oil": "AB", "Coal": "C", "Loans": "E", "unknown": "D"},
    "industry": {"Oil": "AB", "Coal": "C", "Loans": "E", "Electric Utilities": "D"},  # Dominion Energy
    "my theme": {"=1+1": "AC", "unknown": "BDE"},
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    (folder / "universe.csv").write_text(UNIVERSE)
    run(folder / "home", market(*"ABCDE", "LEFT"), universe=folder / "universe.csv")
    with read_published(folder / "home"):
        yield folder / "home"


def scanned(home, day):
    return query(home, f"FROM scan_as_of('{day}')").rows_by_key("ticker", named=True, unique=True)


@pytest.mark.parametrize("by", MEMBERS)
def test_a_groups_figures_are_those_of_its_members_in_a_scan(home, by):
    now, before = scanned(home, DAYS[-2]), scanned(home, DAYS[-23])
    rows = open_home(home).groups(by, date=DAYS[-2])
    assert sorted(rows["group_name"]) == sorted(MEMBERS[by])
    assert rows["relative_strength"].is_sorted(descending=True)
    for row in rows.to_dicts():
        tickers = MEMBERS[by][row["group_name"]]
        then = [*tickers, *["LEFT"] * ("E" in tickers)]
        strength = mean(now[ticker]["relative_strength"] for ticker in tickers)
        expected = {
            "tickers": len(tickers),
            "uptrend_share": mean(now[ticker]["trend_direction"] == "up" for ticker in tickers),
            "downtrend_share": mean(now[ticker]["trend_direction"] == "down" for ticker in tickers),
            "return_3m": median(now[ticker]["return_3m"] for ticker in tickers),
            "relative_strength": strength,
            "strength_change_1m": strength - mean(before[ticker]["relative_strength"] for ticker in then),
        }
        assert {name: row[name] for name in expected} == approx(expected, abs=1e-6)


def test_screens_know_the_industry_and_the_kind_on_past_days_too(home):
    for where in ("industry = 'Oil' AND kind = 'stock'", "industry = 'Oil' AND kind = 'stock' AND ago(close, 1) > 0"):
        with pytest.warns(StaleDataWarning, match="The benchmark SPY has no prices"):
            found = open_home(home).scan(where=where, date=DAYS[-20], tradable=False)
        assert sorted(found["ticker"]) == ["A", "B"]


@pytest.mark.parametrize(("sizes", "kept"), [([1, 2, 3, 1], [3]), ([4, 5, 30, 20], [5, 30, 20]), ([], [])])
def test_the_page_leaves_out_tiny_industries_and_the_unknown(sizes, kept):
    rows = pl.DataFrame({"tickers": [*sizes, 9], "group_name": [*map(str, range(len(sizes))), "unknown"]})
    assert Groups(rows, [], "industry", DAYS[-1]).sizeable().rows["tickers"].to_list() == kept


def test_the_view_and_the_command_agree_and_a_weekend_shows_friday(home):
    result = regimes("groups", "--home", home, "--date", "2024-03-03", "--format", "json")
    assert "2024-03-03 is not a US trading day" in result.err
    view = query(home, "FROM group_rotation WHERE date = '2024-03-01' AND grouped_by = 'sector' ORDER BY group_name")
    printed = sorted(json.loads(result.out), key=lambda row: row["group_name"])
    assert printed == [
        approx(row | {"date": "2024-03-01", "is_out_of_date": False}, abs=1e-6) for row in view.to_dicts()
    ]
    assert "Energy" in regimes("groups", "--home", home).out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--by", "country"), "gics_sub_industry"),
        (("--date", "2030-01-01"), "later"),
        (("--date", "1990-01-01"), "before"),
    ],
)
def test_bad_input(home, flags, cause):
    result = regimes("groups", "--home", home, *flags)
    assert (result.code, cause in result.err) == (2, True)


def test_ids_are_not_kept_as_groups(tmp_path):
    path = tmp_path / "universe.csv"
    path.write_text("ticker,cik,tier\n" + "".join(f"T{n},{n}7,{n % 3}\n" for n in range(100)))
    reading = read_universe(path, ReadOptions())
    assert json.loads(reading.rows.collect()["own_groups"][1]) == {"tier": "1"}
    assert (reading.understood["groups"], reading.understood["ignored"]) == ("tier", "cik")


def test_a_figure_that_rounds_to_zero_has_no_sign(home):
    printed = regimes("sql", "SELECT -1e-9::DOUBLE AS tiny, -0.5::DOUBLE AS half", "--home", home).out
    assert printed.split()[-2:] == ["0.0000", "-0.5000"]
