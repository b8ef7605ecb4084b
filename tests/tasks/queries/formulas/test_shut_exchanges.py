"""Ranks, the market's row and what followed, in a universe whose exchanges trade on different days."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regimes.tasks.queries.backtest.question import backtest
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.study.question import study
from support.bars import LAST_DAY, market
from support.homes import query, run

SINCE, SUNDAY, PRESIDENTS_DAY = dt.date(2024, 2, 1), dt.date(2024, 2, 18), dt.date(2024, 2, 19)
GONE_AFTER, UNKNOWN_GONE_AFTER = dt.date(2024, 2, 15), dt.date(2024, 2, 9)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    markets = [
        market("SPY", "A", "B", "C", "D"),
        market("GONE", seed=1, last=GONE_AFTER),
        market("7203.T", "6758.T", seed=2, exchange="XTKS"),
        market("BTC-USD", seed=3, bars=420, exchange="24/7"),
        market("X.ZZ", seed=4, last=UNKNOWN_GONE_AFTER),
    ]
    home = tmp_path_factory.mktemp("exchanges") / "home"
    pl.DataFrame({"date": markets[0]["date"].unique(), "USD/JPY": 100.0}).write_csv(
        rates := home.with_name("rates.csv")
    )
    run(home, pl.concat(markets), as_of=LAST_DAY, rates=[rates])
    with read_published(home) as published:
        yield published


def ranks(published, figure):
    """By date and ticker. A stock that stops on an open exchange leaves at once, and any other after two weeks."""
    stored = query(published.home.root, f"SELECT date, ticker, {figure} AS x FROM member_snapshots").to_pandas()
    own = stored.pivot(index="date", columns="ticker", values="x")[pd.Timestamp(SINCE) :]
    assert own.notna().any().all()
    standing = own.ffill(limit=14)
    standing.loc[standing.index > pd.Timestamp(GONE_AFTER), "GONE"] = None
    found = 1 + (99 * (standing.rank(axis=1) - 0.5)).floordiv(standing.count(axis=1), axis=0)
    return {(day.date(), ticker): rank for (day, ticker), rank in found.where(own.notna()).stack().dropna().items()}


def test_strength_counts_the_last_bars_of_a_shut_exchange(published):
    expected = ranks(published, "return_3m + return_6m + return_12m")
    assert expected[SUNDAY, "BTC-USD"] != 50
    rows = query(published.home.root, "FROM strength_ranks WHERE date >= $since", since=SINCE)
    assert {(day, ticker): rank for ticker, day, rank in rows.rows()} == expected
    for day in (SUNDAY, PRESIDENTS_DAY):
        scanned = scan_universe(published, date=day, columns=["date", "ticker", "relative_strength"]).rows.drop_nulls()
        assert len(scanned) >= 8
        assert all(expected[date, ticker] == rank for date, ticker, rank in scanned.rows())


def test_so_does_rank_of_in_a_scan_and_a_backtest(published):
    expected = ranks(published, "return_1m")
    for day in (SUNDAY, PRESIDENTS_DAY):
        scanned = scan_universe(published, date=day, columns=["date", "ticker", "rank_of(return_1m)"]).rows.drop_nulls()
        assert len(scanned) >= 8
        assert all(expected[date, ticker] == rank for date, ticker, rank in scanned.rows())
    # It starts on a day when only the coin trades.
    rank = expected[SUNDAY, "BTC-USD"]
    assert rank != 50
    traded = backtest(published, where=f"rank_of(return_1m) = {rank}", start=SUNDAY, hold=1, remember=False).trades
    assert traded.filter(signal_date=SUNDAY)["ticker"].to_list() == ["BTC-USD"]


def test_a_coins_long_weekend_has_fridays_market_and_its_year_has_365_bars(published):
    friday, where = dt.date(2024, 2, 16), "ticker = 'BTC-USD' AND macro.date < date"
    scanned = scan_universe(published, date=PRESIDENTS_DAY, where=where, columns="macro.date, risk_score").rows
    assert scanned.rows() == [(friday, published.macro_row(friday)["risk_score"])]

    found = study(published, where=f"{where} AND macro.date = '{friday}'", remember=False)
    assert found.matches == 3
    found = study(published, where=f"ticker = 'BTC-USD' AND date = '{friday}'", remember=False)
    month = query(published.home.root, "FROM prices WHERE ticker = 'BTC-USD' ORDER BY date")["adj_close"].tail(22)
    expected = np.sqrt(365 * np.mean(np.diff(np.log(month.to_numpy())) ** 2))
    assert found.outcomes.filter(outcome="forward_volatility_21")["mean"].item() == pytest.approx(expected)
