"""Runs a screen on every past day, a batch of tickers at a time. The user's SQL sees only the columns that it names."""

import datetime as dt
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from regimes.core.backtest.fills import fillable
from regimes.core.backtest.market import MarketBars, Places
from regimes.core.backtest.rules import TradingRules
from regimes.core.bars.histories import number_bars
from regimes.core.errors import BadInputError
from regimes.tasks.queries.past_days import IN_BATCH, IS_SPLIT, batches, of_batch
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.database import Database, identifier
from regimes.tasks.warehouse.published import user_query

TODAYS_DETAILS = ("name", "sector", "exchange")
# One number sorts faster than two columns.
_BY_TICKER_AND_DATE = pl.col("ticker").cast(pl.Int64) * 2**32 + pl.col("date").to_physical()
_IN_BATCH = f"{IN_BATCH} AND date BETWEEN $since AND $last"
_BARS = """
    SELECT batch.number AS ticker, date, open, high, low, close, adj_close / close AS factor, adj_close, volume,
        snapshot.atr_ratio, coalesce(snapshot.volatility_forecast, snapshot.volatility)::FLOAT AS risk,
        snapshot.is_trading, filled.ticker IS NOT NULL AS is_filled, is_split,
        snapshot.ticker IS NOT NULL AS is_labelled,
        is_labelled AND stay.ticker IS NOT NULL AND date >= $first AS is_member,
        struct_pack(date := date {stored}) AS figures
    FROM (SELECT *, {is_split} FROM prices WHERE {in_batch}) AS bar
    JOIN batch USING (ticker)
    LEFT JOIN (FROM regime_snapshots WHERE {in_batch} AND NOT is_stale) AS snapshot USING (ticker, date)
    LEFT JOIN (
        SELECT DISTINCT ticker, date FROM quality_warnings WHERE check_name IN ('filled_price', 'stand_in_close')
    ) AS filled USING (ticker, date)
    LEFT JOIN member_spells AS stay ON stay.ticker = bar.ticker AND date BETWEEN stay.start_date AND stay.end_date
"""


@dataclass(frozen=True)
class Screening:
    """Checked SQL, and the columns that it reads."""

    eligible: str
    """Which members can be picked, by the screen or at random."""
    condition: str
    exit_condition: str
    side: str
    """It gives 'long' or 'short' for a hit."""
    columns: Collection[str]
    ranking: str | None
    ranking_columns: Collection[str]


def past_columns(db: Database) -> list[str]:
    """Those of `latest_scan` that can be had as they were known on a past day."""
    stored = db.connection.table("regime_snapshots").columns
    return [*stored, *TODAYS_DETAILS, "market_regime", "relative_strength"]


def universe(db: Database) -> pl.DataFrame:
    """Every ticker that was ever a member, with the `number` by which `MarketBars` knows it."""
    query = "SELECT ticker, name, sector, exchange, bars FROM tickers SEMI JOIN member_spells USING (ticker)"
    return db.frame(query).sort("ticker").with_columns(number=pl.int_range(pl.len(), dtype=pl.Int32))


def screen_history(
    published: Published,
    tickers: pl.DataFrame,
    screening: Screening,
    rules: TradingRules,
    first: dt.date,
    last: dt.date,
) -> tuple[MarketBars, Places]:
    """The bars up to `last`, and those from `first` on that the screen hits, in its order."""
    db, parts, hits, offset = published.db, [], [], 0
    tests = f"""
        SELECT bar, is_member AND {screening.eligible} AS may_be_picked,
            may_be_picked AND {screening.condition} AS is_hit, {screening.exit_condition}::BOOLEAN AS is_exit,
            CASE WHEN is_hit THEN {screening.side}::VARCHAR END AS side
        FROM scan
    """
    for bars, rows in _batches(published, tickers, {*screening.columns, *screening.ranking_columns}, first, last):
        found, none = _asked(db, tests, rows), pl.repeat(False, len(bars), eager=True)
        _check_sides(found.filter("is_hit")["side"], screening.side)
        is_member, is_hit, is_exit, is_short = (
            none.clone().scatter(found.filter(holds)["bar"], True)
            for holds in ("may_be_picked", "is_hit", "is_exit", pl.col("side") == "short")
        )
        kept = bars.drop(rules.unread_columns)
        parts.append(kept.with_columns(is_member=is_member, is_exit=is_exit, is_short=is_short))
        ranked = rows.select(pl.col("bar") + offset, *screening.ranking_columns)
        hits.append(ranked.filter(is_hit.gather(rows["bar"])))
        offset += len(bars)
    found = pl.concat(hits)
    if screening.ranking:
        found = _asked(db, f"SELECT bar FROM scan ORDER BY {screening.ranking}\n, bar", found)
    whole = pl.concat(parts, rechunk=False)
    del parts, hits
    return MarketBars.of(whole, last, published.settings.bars), found["bar"].to_numpy().astype(np.int32)


def _check_sides(sides: pl.Series, sql: str) -> None:
    if len(odd := sides.filter(~sides.is_in(["long", "short"]).fill_null(False))):
        found = "NULL" if odd[0] is None else repr(odd[0][:40])
        raise BadInputError(
            f"the screen's side, {sql}, must be 'long' or 'short' for each match, and is {found} for some: "
            "narrow its condition, or give --long or --short"
        )


def _batches(
    published: Published, tickers: pl.DataFrame, wanted: set[str], first: dt.date, last: dt.date
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """A batch's adjusted bars, and for each labelled one its place `bar`, `is_member` and the `wanted` columns."""
    db, gap_days = published.db, published.settings.bars.history_gap_days
    needed = wanted - {"ticker", "date"}
    stored = [identifier(name) for name in db.connection.table("regime_snapshots").columns if name in needed]
    fields = "".join(f", {name} := snapshot.{name}" for name in stored)
    query = _BARS.format(stored=fields, in_batch=_IN_BATCH, is_split=IS_SPLIT)
    days = {"first": first, "last": last, "since": first - dt.timedelta(days=gap_days)}
    verdicts = db.frame("SELECT date, market_regime FROM macro_snapshots ORDER BY date")
    strength = _strength(db, tickers, first, last) if "relative_strength" in wanted else None
    details = {name: pl.lit(tickers[name]).gather("number") for name in wanted & {"ticker", *TODAYS_DETAILS}}
    for batch in batches(tickers.select("ticker", "number", "bars")):
        bars = db.frame(query, **of_batch(batch), **days)
        bars = number_bars(bars.sort(_BY_TICKER_AND_DATE), gap_days)
        rows = bars.with_row_index("bar").filter("is_labelled")
        rows = rows.select("bar", "is_member", "figures", number="ticker").unnest("figures").with_columns(**details)
        if "market_regime" in wanted:
            rows = rows.join(rows.select("date").unique().sort("date").join_asof(verdicts, on="date"), "date", "left")
        if strength is not None:
            own = strength.filter(pl.col("number").is_between(batch["number"][0], batch["number"][-1]))
            rows = rows.join(own, on=["number", "date"], how="left")
        bars = fillable(bars.drop("figures", "is_labelled"))
        bars = bars.with_columns(pl.col("open", "high", "low") * pl.col("factor"), close="adj_close")
        yield bars.drop("factor", "adj_close", "history", "position"), rows.select("bar", "is_member", *wanted)


def _strength(db: Database, tickers: pl.DataFrame, first: dt.date, last: dt.date) -> pl.DataFrame:
    """A year at a time: it ranks the whole universe, so it cannot go by batch."""
    query = """
        SELECT number, date, relative_strength FROM strength_between($first, $last) JOIN numbers USING (ticker)
    """
    numbers, oldest = tickers.select("ticker", "number"), db.value("SELECT min(first_date) FROM tickers")
    spans = [
        {"first": max(first, dt.date(year, 1, 1)), "last": min(last, dt.date(year, 12, 31))}
        for year in range(min(max(first, oldest), last).year, last.year + 1)
    ]
    return pl.concat(db.frame(query, numbers=numbers, **span) for span in spans)


def _asked(db: Database, query: str, rows: pl.DataFrame) -> pl.DataFrame:
    try:
        return user_query(db, query, scan=rows)
    except BadInputError as error:
        raise BadInputError(f"cannot test this SQL: {str(error).splitlines()[0]}") from None
