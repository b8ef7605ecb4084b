"""The series behind the report's charts."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import polars as pl
import polars.selectors as cs

from regimes.core.errors import BadInputError
from regimes.core.symbols import SPY, normalise_symbol
from regimes.tasks.config import Settings
from regimes.tasks.summary import listed
from regimes.tasks.warehouse.database import Database

_CHARTS_WITHOUT_A_LIST = 4
_SIGNIFICANT_DIGITS = 6


def columns(rows: pl.DataFrame) -> dict[str, list[Any]]:
    """In JSON's types, and short: a date is a count of days since 1970."""
    compact = rows.with_columns(cs.date().cast(pl.Int32), cs.float().round_sig_figs(_SIGNIFICANT_DIGITS))
    return compact.to_dict(as_series=False)


def market(db: Database) -> pl.DataFrame:
    return db.frame(
        """
        SELECT date, adj_close AS close, market_regime AS state, yield_2y, yield_10y, yield_spread, cpi_yoy, pce_yoy
        FROM macro_snapshots LEFT JOIN (SELECT date, adj_close FROM prices WHERE ticker = $spy) USING (date)
        ORDER BY date
        """,
        spy=SPY,
    )


def breadth(db: Database) -> pl.DataFrame:
    """Without the days on which most of the universe was shut, when a few tickers would stand for all of it."""
    tickers = pl.col("tickers")
    days = db.frame("FROM breadth_daily ORDER BY date").filter(2 * tickers > tickers.rolling_max_by("date", "7d"))
    return days.with_columns(cs.float().round(3))


def sectors(db: Database, day: object) -> pl.DataFrame:
    query = "FROM breadth_by_sector WHERE date = $day ORDER BY trending_up_share - trending_down_share DESC, sector"
    return db.frame(query, day=day)


def prices(db: Database, ticker: str, bars: int) -> pl.DataFrame:
    return db.frame(
        """
        SELECT date, adj_close AS close, regime AS state
        FROM (SELECT date, adj_close FROM prices WHERE ticker = $ticker ORDER BY date DESC LIMIT $bars)
        LEFT JOIN (SELECT date, regime FROM regime_snapshots WHERE ticker = $ticker) USING (date)
        ORDER BY date
        """,
        ticker=ticker,
        bars=bars,
    )


def choose_tickers(db: Database, scan: pl.DataFrame, settings: Settings, asked: Sequence[str]) -> tuple[list[str], str]:
    """The tickers that get a price chart, and a note on the choice."""
    priced = db.frame("SELECT ticker FROM tickers WHERE bars > 0")["ticker"].to_list()
    wanted = list(dict.fromkeys(map(normalise_symbol, asked or settings.fetch.watch_list)))
    found = [ticker for ticker in wanted if ticker in priced]
    absent = [ticker for ticker in wanted if ticker not in priced]
    if asked and absent:
        hint = "".join(f"; did you mean {name}?" for name in get_close_matches(absent[0], priced, 1))
        raise BadInputError(f"--ticker {absent[0]}: this home has no prices for it{hint}")
    if asked:
        return found, ""
    if not wanted:
        note = "The highest convictions. To choose your own, set watch_list under [fetch], or give --ticker."
        return scan["ticker"].head(_CHARTS_WITHOUT_A_LIST).to_list(), note
    limit, note = settings.report.max_charts, "Your watch list."
    if absent:
        note += f" No prices for {listed(absent)}."
    if found[limit:]:
        note += f" Left out by report.max_charts: {listed(found[limit:])}."
    return found[:limit], note
