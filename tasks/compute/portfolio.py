"""Sets a file of positions against the stored rows: for any day on request, and for the run's own each night."""

import datetime as dt
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.portfolio.book import Book, weigh
from regimes.core.portfolio.currencies import quoted_in, worth
from regimes.core.portfolio.tables import IS_LEFT_OUT, PORTFOLIO_SNAPSHOTS, PORTFOLIO_TOTALS, AssetKind
from regimes.core.portfolio.valuing import valued
from regimes.core.symbols import match_symbols
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.home.summary import listed
from regimes.tasks.settings.portfolio import PortfolioSettings
from regimes.tasks.sources import files
from regimes.tasks.warehouse.database import Database

# Less than the smallest common split, 3 for 2.
_FAR_PRICE_RATIO = 1.4

_QUOTES = """
    WITH recent AS (
        SELECT ticker, date, price_date, is_stale, is_trading, regime, return_1d, return_1m, volatility_forecast,
            fall_odds, beta, lag(regime) OVER bars AS regime_before,
            volatility_forecast / lag(volatility_forecast, 5) OVER bars - 1 AS forecast_change,
            row_number() OVER (PARTITION BY ticker ORDER BY date DESC) AS age
        FROM regime_snapshots WHERE ticker IN $tickers AND date BETWEEN $day - 60 AND $day
        WINDOW bars AS (PARTITION BY ticker ORDER BY date)
    ),
    changed AS (
        SELECT ticker, arg_max(regime_before, date) AS previous_regime, max(date) AS regime_changed_on
        FROM recent WHERE age <= 5 AND regime <> regime_before GROUP BY ticker
    ),
    last_bars AS (
        SELECT ticker, max(date) AS last_bar, arg_max(close, date) AS close
        FROM prices WHERE ticker IN $tickers AND date <= $day GROUP BY ticker
    )
    SELECT ticker, sector, exchange, currency, close, previous_regime, regime_changed_on,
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


@dataclass(frozen=True)
class Positions:
    rows: pl.DataFrame
    """As `POSITIONS`, in the home's spelling."""
    cautions: tuple[str, ...] = ()


def read_positions(db: Database, path: Path, options: files.ReadOptions, day: dt.date, currency: str) -> Positions:
    reading = files.read_positions(path, options)
    rows = reading.rows.collect()
    is_security = pl.col("kind") == AssetKind.SECURITY.value
    listings = db.rows("SELECT ticker, exchange, currency FROM tickers")
    units = {listing[0]: worth(quoted_in(*listing), currency) for listing in listings}
    rows = rows.with_columns(pl.col("ticker").replace(match_symbols(rows.filter(is_security)["ticker"], units)))
    # Only shares that a stored close will value can be in doubt. A price in pounds is set against one in pence.
    codes = {*rows["currency"], *rows["value_currency"]}
    foreign = pl.Series([code for code in codes if code and not worth(code, currency)], dtype=pl.String).implode()
    own, stated = (pl.col(name).is_in(foreign).fill_null(False) for name in ("currency", "value_currency"))
    unit = pl.col("ticker").replace_strict(units, default=None, return_dtype=pl.Float64)
    priced = rows.filter(is_security, ~own, unit.is_not_null()).with_columns(
        value=pl.when(~stated).then("value") / unit
    )
    saved_on = dt.datetime.fromtimestamp(path.stat().st_mtime, dt.UTC).date()
    cautions = (*reading.cautions, *_doubtful_shares(db, priced, day, saved_on))
    return Positions(rows, tuple(f"In {path.name}, {caution}" for caution in cautions))


def _doubtful_shares(db: Database, held: pl.DataFrame, day: dt.date, saved_on: dt.date) -> list[str]:
    """Stored closes follow the latest split, so a count of shares from before it would be valued wrongly."""
    doubts = db.frame(
        """
        SELECT ticker, max(date) FILTER (split NOT IN (0, 1)) > $saved_on AS has_split,
            least(
                abs(ln(any_value(price) / arg_max(close, date))),
                abs(ln(any_value(price) / arg_max(close, date) FILTER (date <= $day)))
            ) > ln($ratio) AS is_far
        FROM prices JOIN (
            SELECT ticker, nullif(median(abs(value / shares)), 0) AS price
            FROM held WHERE shares <> 0 GROUP BY ticker
        ) USING (ticker)
        GROUP BY ticker HAVING max(date) > $day - 30 ORDER BY ticker
        """,
        held=held,
        day=day,
        saved_on=saved_on,
        ratio=_FAR_PRICE_RATIO,
    )
    causes = {
        "has_split": "the shares of {} are from before a split: export it again",
        "is_far": "the price of {} is far from the stored close, which is used: a split may lie between them",
    }
    return [
        words.format(listed(names)) for name, words in causes.items() if len(names := doubts.filter(name)["ticker"])
    ]


def assess(
    db: Database, positions: pl.DataFrame, day: dt.date, settings: PortfolioSettings, account: float | None = None
) -> Book:
    """From the rows and bars up to `day`."""
    tickers = positions["ticker"].unique().to_list()
    closes = recent_closes(db, tickers, day, settings.correlation_bars)
    holdings = valued(positions, db.frame(_QUOTES, tickers=tickers, day=day), settings.currency)
    return weigh(holdings, closes, day, settings.currency, settings.correlation_bars, account)


def recent_closes(db: Database, tickers: list[str], day: dt.date, bars: int) -> pl.DataFrame:
    return db.frame(
        "SELECT ticker, date, adj_close FROM prices WHERE ticker IN $tickers AND date BETWEEN $first AND $day",
        tickers=tickers,
        first=day - dt.timedelta(days=bars * 3 // 2 + 20),
        day=day,
    )


def store_portfolio(db: Database, path: Path, settings: PortfolioSettings, day: dt.date) -> Outcome:
    """Earlier dates keep the book that was held then. A file that cannot be read holds up no label."""
    try:
        positions = read_positions(db, path, settings.read_options(), day, settings.currency)
        book = assess(db, positions.rows, day, settings)
    except BadInputError as error:
        return Outcome(failures={"portfolio": str(error)})
    totals = pl.DataFrame([asdict(book.totals)], {column.name: column.dtype for column in PORTFOLIO_TOTALS.columns})
    with db.transaction():
        for table, rows in ((PORTFOLIO_SNAPSHOTS, book.holdings), (PORTFOLIO_TOTALS, totals)):
            db.execute(f"DELETE FROM {table.name} WHERE date = $day", day=day)
            db.insert(table.name, rows)
    left_out = listed(book.holdings.filter(IS_LEFT_OUT)["ticker"])
    return noted(*positions.cautions, *[f"The portfolio's risk leaves out {left_out}."] * bool(left_out))
