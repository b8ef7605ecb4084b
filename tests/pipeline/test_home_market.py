"""Which market a home belongs to, and who its members are then."""

import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.core.library import compute_snapshots
from regimes.core.markets import MARKETS, market_of_most
from regimes.core.symbols import exchange_of
from regimes.tasks.home.summary import facts
from support.bars import market
from support.homes import assert_same_labels, configure, query, regimes, run

GERMAN = market("AAA.DE", "BBB.F", "^GDAXI", bars=70, exchange="XETR")
AMERICAN = market("SPY", "QQQ", "CCC", bars=70, seed=1)


def settled(record):
    return tuple(record.settings["market"][name] for name in ("benchmark", "currency", "exchange"))


def members(home):
    return query(home, "SELECT DISTINCT ticker FROM universe_membership ORDER BY ALL")["ticker"].to_list()


@pytest.mark.parametrize(
    ("tickers", "expected"),
    [
        ("", "SPY USD"),
        ("KO SAP.DE", "SPY USD"),
        ("EURUSD=X GBPUSD=X", "SPY USD"),
        ("KO RY.TO ABC.V", "^GSPTSE CAD"),
        ("BP.L", "^FTSE GBP"),
        ("KO SAP.DE BMW.F", "^GDAXI EUR"),
        ("MC.PA", "^FCHI EUR"),
        ("NESN.SW", "^SSMI CHF"),
        ("7203.T", "^N225 JPY"),
        ("0700.HK", "^HSI HKD"),
        ("TCS.NS", "^NSEI INR"),
        ("005930.KS", "^KS11 KRW"),
        ("BHP.AX", "^AXJO AUD"),
        ("PETR4.SA", "^BVSP BRL"),
        ("KO ETH-USD ETH-BTC", "BTC-USD USD"),
        ("ETH-EUR SOL-EUR ADA-USD", "BTC-EUR EUR"),
    ],
)
def test_the_market_is_that_of_most_members(tickers, expected):
    found = market_of_most({ticker: exchange_of(ticker) for ticker in tickers.split()})
    assert f"{found.benchmark} {found.currency}" == expected


def test_each_benchmark_keeps_its_markets_calendar():
    assert [exchange_of(one.benchmark) for one in MARKETS.values()] == list(MARKETS)


def test_a_home_that_changes_its_market_equals_one_that_began_in_it(tmp_path):
    moved, fresh, bars = tmp_path / "moved", tmp_path / "fresh", pl.concat([GERMAN, AMERICAN])
    assert facts(run(fresh, bars))[0] == "Market: Germany, against ^GDAXI, in EUR."
    assert members(fresh) == ["AAA.DE", "BBB.F", "CCC"]

    assert settled(run(moved, bars, benchmark="SPY", currency="CHF")) == ("SPY", "CHF", "XNYS")
    assert members(moved) == ["AAA.DE", "BBB.F", "CCC", "QQQ", "SPY"]
    record = run(moved, benchmark="DEFAULT")
    assert settled(record) == ("^GDAXI", "CHF", "XETR")
    assert any("took QQQ, SPY out" in note for note in record.notes)
    with pytest.raises(BadInputError, match=r"That index is \^GDAXI"):
        run(moved, benchmark="DAX")
    record = run(moved, currency="DEFAULT")
    assert any("market.currency" in note for note in record.notes)
    assert members(moved) == members(fresh)
    assert_same_labels(moved, fresh)
    assert "too much for a preview" in regimes("preview", "--home", fresh, "market.benchmark=SPY").err

    stored = query(fresh, "FROM regime_snapshots WHERE ticker = 'AAA.DE' ORDER BY date")
    macro = query(fresh, "FROM macro_snapshots")
    rows = compute_snapshots(GERMAN.filter(ticker="AAA.DE"), benchmark=GERMAN.filter(ticker="^GDAXI"), macro=macro)
    assert rows["cross_asset_alignment"].to_list() == stored["cross_asset_alignment"].to_list()
    assert {"aligned", "divergent"} & {*rows["cross_asset_alignment"]}

    run(moved, tickers=["AAA.DE", "BBB.F", "SPY"])
    assert settled(run(moved)) == ("^GDAXI", "EUR", "XETR")
    assert len(query(moved, "FROM regime_snapshots WHERE ticker = 'SPY'")) > 1
    assert "QQQ" not in members(moved)


def test_a_plain_benchmark_that_keeps_other_days_leaves_the_market_to_the_members(tmp_path):
    bars = market("AAA.DE", "DAX", bars=200, exchange="XETR")
    assert settled(run(tmp_path / "home", bars, benchmark="DAX")) == ("DAX", "EUR", "XETR")
    assert members(tmp_path / "home") == ["AAA.DE"]


def test_members_count_under_the_symbols_that_they_are_stored_as(tmp_path):
    configure(home := tmp_path / "home", '[universe.renames]\nAAA = "AAA.DE"\nDAX = "^GDAXI"')
    assert settled(run(home, market("AAA", "DAX", bars=70, exchange="XETR"))) == ("^GDAXI", "EUR", "XETR")


def test_members_of_no_known_exchange_are_told_to_name_their_market(tmp_path):
    run(home := tmp_path / "home", market("AAA", "BBB", bars=200, exchange="XETR"), benchmark="^GDAXI")
    assert settled(record := run(home, benchmark="DEFAULT")) == ("SPY", "USD", "XNYS")
    assert any("--benchmark" in note for note in record.notes)


@pytest.mark.parametrize(
    ("toml", "flags", "words"),
    [
        ('benchmark = "^FTSE"', {"benchmark": "^GDAXI"}, "the setting market.benchmark says"),
        ('exchange = "XETR"', {"benchmark": "SPY"}, "SPY trades on XNYS"),
        ('exchange = "Mars"', {}, "the choices are XNYS"),
        ("", {"currency": "EURO"}, "three letters"),
    ],
)
def test_a_market_that_cannot_be_is_refused(tmp_path, toml, flags, words):
    configure(home := tmp_path / "home", f"[market]\n{toml}")
    with pytest.raises(BadInputError, match=words):
        run(home, GERMAN, **flags)
