"""`--universe sp500`, and the names and sectors that any home gets."""

import datetime as dt

import polars as pl

from regimes.core.symbols import normalise_symbol
from regimes.tasks.sources.shipped import load_sp500, load_starter_universe
from support.bars import market
from support.homes import query, regimes


def test_the_list_is_whole_and_spelt_as_the_starter_list_is():
    listed = load_sp500()
    assert listed["ticker"].to_list() == sorted(set(map(normalise_symbol, listed["ticker"])))
    assert len(listed.drop_nulls(["name", "sector", "start_date"])) == 503
    assert {*listed["sector"], "ETF"} == {*load_starter_universe()["sector"]}


def test_members_count_from_when_they_joined_and_only_us_symbols_get_names(home, tmp_path):
    mumbai = market("HAL", bars=200, exchange="XBOM")
    pl.concat([market("TSLA", "BRK-B", "XLE", "NOBODY", "SW", "APP", "BNY", "FERG", bars=70), mumbai]).write_csv(
        prices := tmp_path / "bars.csv"
    )
    flags = ("run", "--home", home, "--offline", "--direct")
    assert regimes(*flags, "--prices", prices).code == 0
    assert query(home, "SELECT ticker, name, sector FROM tickers ORDER BY 1").rows() == [
        ("APP", "AppLovin", "Communication Services"),  # it joined in 2025
        ("BNY", "BLACKROCK NEW YORK MUNICIPAL INCOME TRUST", None),  # a fund's symbol at the time
        ("BRK-B", "Berkshire Hathaway", "Financials"),
        ("FERG", "Ferguson Enterprises", "Industrials"),  # reorganised in 2024, and joined in 2026
        ("HAL", None, None),
        ("NOBODY", None, None),
        ("SW", None, None),  # Smurfit Westrock listed on 2024-07-08
        ("TSLA", "Tesla, Inc.", "Consumer Discretionary"),
        ("XLE", "Energy Select Sector SPDR", "ETF"),
    ]
    assert regimes(*flags, "--universe", "SP500").code == 0
    members = dict(query(home, "SELECT ticker, start_date FROM universe_membership WHERE end_date IS NULL").rows())
    assert len(members) == 503 and members["TSLA"] == dt.date(2020, 12, 21)
    assert query(home, "SELECT name, sector FROM tickers WHERE ticker = 'SW'").row(0) == (None, None)
