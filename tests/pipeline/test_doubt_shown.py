"""What the pipeline doubts, every answer says. The market here has no macro input but the DAX, too."""

import json
import shutil

import duckdb
import polars as pl
import pytest

from regimes.core.findings import StaleDataWarning
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages import market as market_page
from regimes.tasks.pages.site.pages import scan as scan_page
from regimes.tasks.pages.site.pages import ticker as ticker_page
from regimes.tasks.pages.site.pages import today
from regimes.tasks.pages.site.render import render_page
from regimes.tasks.queries import open_home
from regimes.tasks.queries.published import read_published
from support.bars import market, scaled, sessions
from support.homes import query, regimes, run

DAYS = sessions(300)
HALVED_ON, TRIPLED_ON = DAYS[-1], DAYS[-100]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """HALF and THRICE have splits that nothing lists. FELL really halved, on ten times the money."""
    bars, ticker, date = market("HALF", "THRICE", "FELL", "A", "B", "C", "D"), pl.col("ticker"), pl.col("date")
    bars = bars.with_columns(volume=pl.lit(1e6))
    bars = scaled(bars, 1 / 2, (ticker == "HALF") & (date >= HALVED_ON), volume=2)
    bars = scaled(bars, 3, (ticker == "THRICE") & (date >= TRIPLED_ON), volume=1 / 3)
    bars = scaled(bars, 1 / 2, (ticker == "FELL") & (date >= HALVED_ON), volume=20)
    dax = market("^GDAXI", exchange="XFRA").with_columns(pl.col("volume").cast(pl.Float64))
    run(home := tmp_path_factory.mktemp("doubt") / "home", pl.concat([bars, dax]))
    # While the file is open, each command opens it again at no cost.
    with read_published(home):
        yield home


def ask(home, *words):
    result = regimes(*words, "--home", home)
    assert result.code == 0, result.err
    return result


def rows(home, *words):
    return {row["ticker"]: row for row in json.loads(ask(home, *words, "--format", "json").out)}


def test_a_scan_marks_the_row_in_every_format(home):
    marks = {name: (row["doubt"], row["doubt_date"]) for name, row in rows(home, "scan").items() if row["doubt"]}
    assert marks == {"HALF": ("possible_split", str(HALVED_ON)), "THRICE": ("possible_split", str(TRIPLED_ON))}
    table = [line.split() for line in ask(home, "scan").out.splitlines()]
    assert {words[0] for words in table if {"possible_split", "possible_split,"} & {*words}} == {*marks}
    chosen = ask(home, "scan", "--columns", "ticker", "--ticker", "HALF,A", "--format", "csv")
    assert f"HALF on {HALVED_ON}" in chosen.err and "THRICE" not in chosen.err


@pytest.mark.parametrize("ranking", [["movers"], ["leaders"], ["laggards"], ["--sort", "return_12m DESC"]])
def test_a_ranking_leaves_a_possible_split_out_and_says_so(home, ranking):
    assert {"HALF", "THRICE"}.isdisjoint(found := rows(home, "scan", *ranking)) and found
    (said,) = (line for line in ask(home, "scan", *ranking).out.splitlines() if line.startswith("Left out"))
    assert f"HALF on {HALVED_ON}, THRICE on {TRIPLED_ON}." in said


def test_a_real_fall_is_ranked_and_so_is_a_split_before_its_day_or_when_asked_for(home):
    assert next(iter(rows(home, "scan", "movers"))) == "FELL"
    assert "HALF" in rows(home, "scan", "--sort", "adx", "--date", DAYS[-2])
    assert set(rows(home, "scan", "--where", "doubt IS NOT NULL", "--sort", "adx")) == {"HALF", "THRICE"}
    ranked = query(home, "SELECT ticker FROM strength_ranks WHERE date = $day", day=DAYS[-1])["ticker"]
    assert {"FELL", "A", "B", "C", "D"} == set(ranked) - {"^GDAXI"}


def test_explain_the_verdict_and_the_library_say_it(home):
    why = json.loads(ask(home, "explain", "THRICE", "--format", "json").out)
    verdict = json.loads(ask(home, "macro", "--ticker", "THRICE", "--format", "json").out)
    for marked, warned in ((why, why), (verdict["technical"], verdict)):
        assert (marked["doubt"], marked["doubt_date"]) == ("possible_split", str(TRIPLED_ON))
        assert "possible_split" in [each["kind"] for each in warned["warnings"]]
    assert "possible_split" in ask(home, "explain", "THRICE").out
    assert "possible_split" not in ask(home, "explain", "FELL").out
    with pytest.warns(StaleDataWarning) as warnings:
        open_home(home).history("THRICE")
    assert any(f"THRICE on {TRIPLED_ON}" in str(each.message) for each in warnings)


def test_what_changed_ranks_no_possible_split_of_its_span(home):
    for start in (DAYS[-2], DAYS[-150]):
        changed = open_home(home).changes(start=start)
        ranked = {move.ticker for move in (*changed.risers, *changed.fallers, *changed.risk_rising)}
        assert {each.ticker for each in changed.doubts} == {"HALF", "THRICE"}
        assert ranked & {"HALF", "THRICE", "FELL"} == {"FELL"}


def test_the_pages_mark_it_and_rank_as_the_commands_do(home):
    with read_published(home) as published:
        context = PageContext(published)
        day, scan = today.contents(context), scan_page.contents(context)
        own = render_page(context, "ticker", ticker_page.contents(context, "HALF"))
        assert f"on {HALVED_ON}" in render_page(context, "today", day)
        assert "leaves out a possible split" in render_page(context, "scan", scan)
    losers = day["movers"]["Losers"]["values"]["ticker"]
    assert losers[0] == "FELL" and "HALF" not in losers
    assert scan["screens"]["movers"]["tickers"] == list(rows(home, "scan", "movers"))
    assert "doubt" in scan["screens"][""]["columns"]
    assert f"HALF on {HALVED_ON}" in own


def test_a_verdict_says_when_most_of_its_votes_are_missing(home, demo_home):
    """Of the default weights, the DAX can cast only the 0.05 of Asia and Europe."""
    said = "Most of the market's votes are missing, 95%"
    verdict = json.loads(ask(home, "macro", "--format", "json").out)
    assert (verdict["market_regime"], verdict["missing_vote_share"]) == ("neutral", 0.95)
    assert verdict["confidence"] >= 40 and "most_votes_missing" in [each["kind"] for each in verdict["warnings"]]
    for words in (["scan"], ["macro"], ["explain", "A"]):
        assert said in ask(home, *words).out
    assert said in ask(home, "macro", "--at", "2024-03-08T08:00").out
    with read_published(home) as published:
        for name, page in (("today", today), ("market", market_page), ("scan", scan_page)):
            context = PageContext(published)
            assert render_page(context, name, page.contents(context)).count("votes are missing, 95%") == 1
    assert "votes are missing" not in ask(demo_home, "macro").out


def test_a_verdict_says_when_its_own_input_is_in_doubt(home, tmp_path):
    shutil.copy(home / "regimes.duckdb", tmp_path)
    with duckdb.connect(tmp_path / "regimes.duckdb") as db:
        db.execute("UPDATE regime_snapshots SET ticker = 'SPY' WHERE ticker = 'HALF'")
    for words in (["macro"], ["explain", "A"]):
        warnings = json.loads(ask(tmp_path, *words, "--format", "json").out)["warnings"]
        assert [f"SPY on {HALVED_ON}" in each["message"] for each in warnings if each["kind"] == "possible_split"] == [
            True
        ]
