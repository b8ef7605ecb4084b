"""Members, their calendars, and the gate."""

import datetime as dt

import polars as pl
import pytest

from regimes.core.bars.coverage import GateError
from support.bars import LAST_DAY, market, sessions
from support.homes import configure, day, query, regimes, row_counts, run, table

DATE, TICKER, DAYS = pl.col("date"), pl.col("ticker"), sessions(30)
FIVE = market(*"ABCDE", bars=100)


def labelled(home):
    return set(table(home, "regime_snapshots")["ticker"])


@pytest.mark.usefixtures("in_memory")
def test_context_series_are_not_members_unless_listed(home):
    run(home, market("A", "SPY", "^VIX", "^GSPC", bars=70))
    assert labelled(home) == {"A", "SPY"}
    run(home, tickers=["A", "^GSPC"])
    assert labelled(home) == {"A", "SPY", "^GSPC"}


@pytest.mark.usefixtures("in_memory")
def test_the_universe_is_remembered_and_a_removed_ticker_keeps_its_history(home):
    run(home, FIVE, tickers=["A", "B"], as_of=DAYS[-3])
    run(home, FIVE, as_of=DAYS[-2])
    assert labelled(home) == {"A", "B"}
    assert run(home, FIVE, tickers=["A", "C"]).coverage.active == 2
    assert labelled(home) == {"A", "B", "C"}
    assert table(home, "universe_membership").rows() == [("A", None, None), ("B", None, DAYS[-2]), ("C", None, None)]


@pytest.mark.usefixtures("in_memory")
def test_a_universe_file_gives_spells_and_details(home, tmp_path):
    lines = [
        "ticker,name,sector,exchange,start_date,end_date",
        "a,O'Neil; --,Energy,XLON,2020-01-01,",
        "B,,,,2020-01-01,2024-01-05",
    ]
    (listed := tmp_path / "universe.csv").write_text("\n".join(lines))
    assert run(home, FIVE, universe=listed).coverage.active == 1
    details = table(home, "tickers").select("ticker", "name", "sector", "exchange").head(2).rows()
    assert details == [("A", "O'Neil; --", "Energy", "XLON"), ("B", "BARNES GROUP INC", None, "XNYS")]


def test_the_gate_blocks_and_keeps_what_came(home, tmp_path):
    run(home, FIVE, as_of=DAYS[-2])
    published = (home / "regimes.duckdb").read_bytes()
    FIVE.filter(TICKER < "D").write_csv(three := tmp_path / "three.csv")
    result = regimes("run", "--home", home, "--offline", "--direct", "--prices", three, "--as-of", LAST_DAY)
    assert (result.code, (home / "regimes.duckdb").read_bytes()) == (1, published)
    assert "only 3 of 5 active tickers are current" in result.err
    assert "blocked" in regimes("status", "--home", home).out

    record = run(home, FIVE.filter(ticker="D"), as_of=LAST_DAY)
    assert (record.coverage.current, record.coverage.stale) == (4, {"E": DAYS[-2]})
    assert table(home, "runs")["status"].to_list() == ["published", "blocked", "published"]


@pytest.mark.usefixtures("in_memory")
def test_a_ticker_that_stops_is_carried_for_ten_days_and_drops_out(home):
    later = day("2024-06-03")
    record = run(home, pl.concat([FIVE, market("Z", bars=5, last=later)]), as_of=later)
    assert set(record.coverage.dropped_out) == set("ABCDE")
    assert query(home, "SELECT max(stale_sessions), max(date) FROM regime_snapshots").row(0) == (10, day("2024-03-22"))


@pytest.mark.usefixtures("in_memory")
def test_offline_takes_the_newest_day_that_passes(home):
    record = run(home, FIVE.filter((TICKER < "C") | (DATE <= DAYS[-4])))
    assert (record.as_of, row_counts(record)[2]) == (DAYS[-4], 6)


@pytest.mark.usefixtures("in_memory")
def test_a_holiday_is_not_staleness(home):
    # Tokyo was shut on 23 February 2024, and New York on the 19th.
    bars = pl.concat([market("A"), market("7203.T", exchange="XTKS"), market("BTC-USD", exchange="24/7")])
    assert run(home, bars, as_of=day("2024-02-23")).coverage.current == 3
    assert not table(home, "regime_snapshots")["is_stale"].any()


@pytest.mark.usefixtures("in_memory")
def test_a_plain_symbol_that_trades_on_nyse_holidays_keeps_its_own_days(home):
    run(home, pl.concat([market("A"), market("DAX", exchange="XETR"), market("COIN7", exchange="24/7")]))
    assert dict(table(home, "tickers").select("ticker", "exchange").rows()) == {"A": "XNYS", "DAX": None, "COIN7": None}
    assert not table(home, "regime_snapshots")["is_stale"].any()
    assert table(home, "quarantine").is_empty()


def test_an_undeclared_closure_is_suggested_and_then_declared(home):
    shut, bars = DAYS[-2], FIVE.filter(DATE != DAYS[-2])
    with pytest.raises(GateError):
        run(home, bars, as_of=shut)
    configure(home, regimes("status", "--home", home).out.partition("regimes.toml:")[2].partition("\n\n")[0])
    assert run(home, bars, as_of=shut).coverage.current == 5
    run(home, bars)
    assert not table(home, "regime_snapshots")["is_stale"].any()
    assert shut not in table(home, "macro_snapshots")["date"]


@pytest.mark.usefixtures("in_memory")
def test_an_unfinished_bar_in_a_file_waits(home):
    record = run(home, FIVE, now=dt.datetime(2024, 3, 8, 16, tzinfo=dt.UTC))
    assert (record.as_of, row_counts(record)[2]) == (DAYS[-2], 5)


@pytest.mark.usefixtures("in_memory")
def test_too_few_bars_are_stored_without_a_label(home):
    run(home, market("A", bars=20))
    assert (len(table(home, "prices")), labelled(home)) == (20, set())
