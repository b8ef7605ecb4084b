"""Sets a file of positions against the stored rows: for any day on request, and for the run's own each night."""

import datetime as dt
from dataclasses import asdict
from pathlib import Path

import polars as pl

from regimes.core.columns import schema_of
from regimes.core.errors import BadInputError
from regimes.core.method import Method
from regimes.core.portfolio.book import Book, weigh
from regimes.core.portfolio.money import currency_findings
from regimes.core.portfolio.tables import IS_LEFT_OUT, PORTFOLIO_SNAPSHOTS, PORTFOLIO_TOTALS, HoldingStatus
from regimes.core.portfolio.valuing import valued, with_gains
from regimes.core.prose import listed
from regimes.tasks.compute.positions import Positions, closes_on, match_positions
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database

_QUOTES = """
    WITH recent AS (
        SELECT ticker, date, price_date, is_stale, is_trading, regime, return_1d, return_1m, volatility_forecast,
            fall_odds, beta, doubt, doubt_date, forecast_change, previous_regime AS regime_before, var_1d,
            earnings_effect, next_earnings_date, is_earnings_estimated, days_to_earnings, earnings_move,
            row_number() OVER (PARTITION BY ticker ORDER BY date DESC) AS age
        FROM regime_snapshots WHERE ticker IN $tickers AND date BETWEEN $day - 60 AND $day
    ),
    changed AS (
        SELECT ticker, arg_max(regime_before, date) AS previous_regime, max(date) AS regime_changed_on
        FROM recent WHERE age <= 5 AND regime <> regime_before GROUP BY ticker
    )
    SELECT ticker, sector, close, previous_regime, regime_changed_on,
        newest.* EXCLUDE (ticker, date, is_stale, is_trading, regime_before, age),
        CASE
            WHEN bars = 0 OR ticker NOT IN (SELECT ticker FROM universe_membership) THEN 'unknown'
            WHEN (SELECT count(*) FROM macro_snapshots WHERE date > last_bar AND date <= $day)
                > (SELECT carry_sessions FROM view_settings) THEN 'not_trading'
            WHEN NOT is_trading THEN 'not_trading'
            WHEN volatility_forecast IS NULL THEN 'too_young'
            WHEN is_stale OR last_bar < $day - 4 THEN 'stale'
            ELSE 'measured'
        END AS status
    FROM tickers LEFT JOIN last_bars USING (ticker) LEFT JOIN changed USING (ticker)
    LEFT JOIN (FROM recent WHERE age = 1) AS newest USING (ticker)
    WHERE ticker IN $tickers
"""


def assess(db: Database, positions: Positions, method: Method, bars: int, account: float | None = None) -> Book:
    """From the rows, bars and rates up to the day of the positions' money. `bars` are behind the correlations."""
    tickers, money = positions.rows["ticker"].unique().to_list(), positions.money
    quotes = db.frame(_QUOTES, tickers=tickers, day=money.day, last_bars=closes_on(db, tickers, money.day))
    holdings = with_gains(valued(positions.rows, quotes, positions.units, money), positions.levels, quotes)
    closes = recent_closes(db, [*tickers, method.market.benchmark], money.day, bars)
    return weigh(holdings, closes, money, method, bars, account)


def recent_closes(db: Database, tickers: list[str], day: dt.date, bars: int) -> pl.DataFrame:
    return db.frame(
        "SELECT ticker, date, adj_close FROM prices WHERE ticker IN $tickers AND date BETWEEN $first AND $day",
        tickers=tickers,
        first=day - dt.timedelta(days=bars * 3 // 2 + 20),
        day=day,
    )


def watches_stops(db: Database, settings: Settings) -> bool:
    """A stop in the file asks for its own alert."""
    is_wanted = settings.alerts.stops and settings.portfolio.file
    return bool(is_wanted and db.value("SELECT count(stop) FROM portfolio_snapshots"))


def store_portfolio(db: Database, path: Path, settings: Settings, day: dt.date) -> Outcome:
    """Earlier dates keep the book that was held then. A file that cannot be read holds up no label."""
    own = settings.portfolio
    try:
        positions = match_positions(db, path, own.read_options(), settings, day, own.currency)
        book = assess(db, positions, settings, own.correlation_bars)
    except BadInputError as error:
        return Outcome(failures={"portfolio": str(error)})
    totals = pl.DataFrame([asdict(book.totals)], schema_of(PORTFOLIO_TOTALS.columns))
    with db.transaction():
        for table, rows in ((PORTFOLIO_SNAPSHOTS, book.holdings), (PORTFOLIO_TOTALS, totals)):
            db.execute(f"DELETE FROM {table.name} WHERE date = $day", day=day)
            db.insert(table.name, rows)
    named = {
        "The portfolio's risk leaves out {}.": book.holdings.filter(
            IS_LEFT_OUT, pl.col("status") != HoldingStatus.OTHER_CURRENCY.value
        ),
        "The portfolio's risk rests on figures in doubt, those of {}.": book.holdings.drop_nulls("doubt"),
    }
    return noted(
        *positions.findings,
        *currency_findings(book.holdings, book.totals.currency),
        *(words.format(listed(rows["ticker"])) for words, rows in named.items() if len(rows)),
    )
