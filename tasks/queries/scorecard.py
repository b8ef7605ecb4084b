"""Tallies the published labels, and the same labels on random walks, by date and a batch of tickers at a time."""

import datetime as dt
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from regimes.core import Strategy, compute_snapshots
from regimes.core.columns import Role
from regimes.core.errors import BadInputError
from regimes.core.evidence.audit import RiskAudit, about_left_out
from regimes.core.evidence.conclusions import HABITS, Conclusions, conclude, with_conclusions
from regimes.core.evidence.measures import TALLY, combined, measure
from regimes.core.evidence.settings import checked_horizon
from regimes.core.evidence.walks import choose_models, matched_walk
from regimes.core.findings import Finding
from regimes.core.vocabulary import LEADING_LABELS
from regimes.tasks.compute.own_strategies import load_own_strategies
from regimes.tasks.compute.thresholds import stored_thresholds
from regimes.tasks.queries.past_days import IN_BATCH, IS_SPLIT, about_votes, batches, days_short_of_votes, of_batch
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.queries.risk_audit import audit_risk
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database, identifier, literal
from regimes.tasks.warehouse.declarations import snapshot_columns

MACRO_LABELS = ("market_regime", "vix_signal", "yield_curve_signal", "inflation_trend", "fed_stance_implied")

_MEMBER_ROWS = f"FROM member_snapshots WHERE {IN_BATCH}"
_MACRO_ROWS = f"FROM macro_snapshots JOIN (SELECT ticker, date FROM prices WHERE {IN_BATCH}) USING (date)"

_STEPS = f"""
    SELECT ticker, date, adj_close, date - lag(date) OVER bars > $gap_days AS is_break,
        CASE WHEN NOT is_break THEN adj_close / lag(adj_close) OVER bars - 1 END AS step, {IS_SPLIT}
    FROM prices WHERE {IN_BATCH}
    WINDOW bars AS (PARTITION BY ticker ORDER BY date)
"""

# The walks are in no view, and the horizon varies, so both outcomes are taken here, from the bars after the entry.
_TALLY = """
    WITH ahead AS (
        SELECT ticker, date, row_number() OVER bars AS bar, is_break,
            count(step) OVER (bars ROWS BETWEEN 1 FOLLOWING AND {reach} FOLLOWING) = {reach} AS has_ended,
            has_ended AND bool_or(is_split) OVER (bars ROWS BETWEEN 2 FOLLOWING AND {reach} FOLLOWING) AS is_left_out,
            has_ended AND NOT is_left_out AS is_followed,
            lead(adj_close, {reach}) OVER bars / lead(adj_close) OVER bars - 1 AS gain,
            stddev_samp(step) OVER (bars ROWS BETWEEN 2 FOLLOWING AND {reach} FOLLOWING) AS deviation
        FROM ({steps})
        WINDOW bars AS (PARTITION BY ticker ORDER BY date)
    ),
    labelled AS MATERIALIZED (
        SELECT date, is_left_out, {states},
            CASE WHEN lag(bar) OVER bars = bar - 1 AND NOT is_break THEN date - lag(date) OVER bars END AS elapsed,
            CASE WHEN is_followed THEN gain END AS forward_return,
            CASE WHEN is_followed THEN deviation * sqrt(days_a_year) END AS forward_volatility,
            forward_return - avg(forward_return) OVER whole AS return_above,
            forward_volatility - avg(forward_volatility) OVER whole AS volatility_above
        FROM ({rows}) JOIN ahead USING (ticker, date) JOIN (SELECT ticker, days_a_year FROM batch) USING (ticker)
        WINDOW bars AS (PARTITION BY ticker ORDER BY date), whole AS (PARTITION BY ticker)
    )
    {by_label}
"""
_BY_LABEL = """
    SELECT {name} AS label, state_{n} AS state, date, count(*) AS days,
        count(*) FILTER (elapsed IS NULL OR before_{n} IS DISTINCT FROM state_{n}) AS runs,
        count(elapsed) FILTER (before_{n} <> state_{n}) AS changes,
        sum(elapsed) AS elapsed, count(forward_return) AS followed, count(*) FILTER (is_left_out) AS left_out,
        sum(forward_return) AS return_sum, sum(return_above) AS return_above,
        sum(forward_volatility) AS volatility_sum, sum(volatility_above) AS volatility_above
    FROM labelled WHERE state_{n} <> 'unknown' GROUP BY state_{n}, date
"""
# By a hash of the symbol, so the sample knows nothing of prices and hardly changes from night to night.
_SAMPLE = """
    SELECT ticker FROM tickers WHERE ticker IN (SELECT ticker FROM universe_membership)
    QUALIFY sum(bars) OVER (ORDER BY md5(ticker)) - bars < $most
"""
_MEMBERS = "SELECT count(DISTINCT ticker) FROM universe_membership"
# Only what the scorecard reads: all the columns would take longer than the judging.
_READ = {
    "member_snapshots": "ticker, date, COLUMNS('regime$|_signal$|^is_|_forecast$|^fall_odds$|^var_|_basis$|earnings')",
    "prices": "ticker, date, close, adj_close, bar_doubt",
    "tickers": "*",
}


@dataclass(frozen=True)
class Scorecard:
    scores: pl.DataFrame
    """One row per label and state."""
    conclusions: Conclusions
    horizon: int
    confidence: float
    tickers: int
    walks: int
    first_date: dt.date | None
    last_date: dt.date | None
    is_simulated: bool
    left_out: int
    """How many ticker-days have no outcome here, since their horizon holds a possible split."""
    days_short_of_votes: int
    """On how many days most of the votes behind `market_regime` were missing."""
    risk: RiskAudit

    def cautions(self) -> list[Finding]:
        return about_left_out(self.left_out, "ticker-day", self.horizon) + about_votes(self.days_short_of_votes)


def build_scorecard(published: Published, *, horizon: int | None = None) -> Scorecard:
    """What followed each label, beside random walks that are labelled as the file's own rows were."""
    db, options = published.db, published.current_settings.scorecard
    options = options if horizon is None else options.model_copy(update={"horizon": checked_horizon(horizon)})
    built_with = published.current_settings.model_copy(update=dict(published.settings) | {"scorecard": options})
    strategies = _own_strategies(published, built_with)
    signals = [column.name for column in snapshot_columns(db) if column.role == Role.SIGNAL]
    labels = list(dict.fromkeys([*LEADING_LABELS, *signals]))

    members = db.column("SELECT DISTINCT ticker FROM member_snapshots")
    universe, index = (_profiles(db, built_with, tickers) for tickers in (members, [built_with.market.benchmark]))
    real = _tally(db, built_with, index, _MACRO_ROWS, MACRO_LABELS)
    for batch in batches(universe):
        real = combined(real, _tally(db, built_with, batch, _MEMBER_ROWS, labels))

    random, simulated = np.random.RandomState(options.seed), TALLY.to_frame()
    models = _models(universe, built_with)
    with Database(Path(":memory:")) as scratch:
        for batch in batches(models):
            bars = _walks(db, batch, random)
            snapshots = _labelled(bars, batch, stored_thresholds(db), built_with, strategies)
            given = {"prices": bars, "member_snapshots": snapshots.select("ticker", "date", *labels)}
            simulated = combined(simulated, _tally(scratch, built_with, batch, _MEMBER_ROWS, labels, **given))
        # A walk has no VIX or yields, so it meets the real macro states, which cannot know anything about it.
        if len(alike := _models(index, built_with)):
            given = {"prices": _walks(db, alike, random), "macro_snapshots": db.frame("FROM macro_snapshots")}
            simulated = combined(simulated, _tally(scratch, built_with, alike, _MACRO_ROWS, MACRO_LABELS, **given))

    habits = pl.col(HABITS)
    on_walks = measure(simulated, options).with_columns(pl.when(~pl.col("label").is_in(MACRO_LABELS)).then(habits))
    order = pl.col("label").cast(pl.Enum([*labels, *MACRO_LABELS]))
    scores = with_conclusions(measure(real, options), on_walks, options).sort(order, "state")
    first, last = real.select(pl.min("date").alias("first"), pl.max("date")).row(0)
    return Scorecard(
        scores,
        conclude(scores, options.horizon),
        options.horizon,
        options.confidence,
        len(universe),
        len(models),
        first,
        last,
        published.is_simulated,
        int(real.filter(label="regime")["left_out"].sum()),
        days_short_of_votes(published, first, last),
        audit_risk(published),
    )


def sampled_scorecard(published: Published, most_bars: int) -> tuple[Scorecard, int | None]:
    """Quick enough for a page: of whole tickers that have `most_bars` in all, with how many there were if not all."""
    sample, members = published.db.frame(_SAMPLE, most=most_bars), published.db.value(_MEMBERS)
    if len(sample) == members:
        return build_scorecard(published), None
    # Temporary tables hide the stored ones of their name, from this connection alone.
    with read_published(published.home, published.now) as narrowed:
        narrowed.current_settings, chosen = published.current_settings, sample["ticker"].to_list()
        for table, columns in _READ.items():
            statement = f"CREATE TEMP TABLE {table} AS SELECT {columns} FROM {table} WHERE ticker IN $tickers"
            narrowed.db.execute(
                statement,
                tickers=chosen if table == "member_snapshots" else [published.settings.market.benchmark, *chosen],
            )
        return build_scorecard(narrowed), members


def _own_strategies(published: Published, built_with: Settings) -> tuple[Strategy, ...]:
    """Their code is not in the file, so it must still be what the labels came from."""
    if not built_with.own_strategies:
        return ()
    if published.current_settings.own_strategies == built_with.own_strategies:
        loaded = load_own_strategies(published.home, built_with)
        if loaded.digest == json.loads(published.db.state("method") or "{}")["own strategies' code"]:
            return loaded.strategies
    file = published.home.settings_file
    raise BadInputError(f"{file}: own_strategies have changed since the labels were published: `regimes run` first")


def _profiles(db: Database, settings: Settings, tickers: list[str]) -> pl.DataFrame:
    """Each ticker's number of bars, daily deviation and trading days in a year."""
    sizes = db.frame("SELECT ticker, bars FROM tickers").filter(pl.col("ticker").is_in(tickers)).sort("ticker")
    query = f"""
        SELECT ticker, count(*) AS bars, stddev_samp(ln(1 + step)) FILTER (NOT is_split) AS deviation,
            avg((isodow(date) > 5)::INT) AS weekends
        FROM ({_STEPS}) SEMI JOIN batch USING (ticker) GROUP BY ticker HAVING deviation IS NOT NULL
    """
    parts = [
        db.frame(query, gap_days=settings.bars.history_gap_days, **of_batch(batch))
        for batch in batches(sizes) or [sizes]
    ]
    days_a_year = settings.regime.bars_a_year(pl.col("weekends"))
    # Rounded, since the last bits of a parallel sum would otherwise reach the walks.
    return pl.concat(parts).with_columns(pl.col("deviation").round(9), days_a_year=days_a_year).sort("ticker")


def _models(profiles: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """A profile for each walk, with the ticker that it matches in `model`."""
    chosen = pl.DataFrame({"model": choose_models(profiles, settings.scorecard.walk_bars)}, {"model": pl.String})
    return chosen.join(profiles.rename({"ticker": "model"}), on="model", maintain_order="left").with_columns(
        ticker=pl.int_range(pl.len()).cast(pl.String).str.zfill(7)
    )


def _walks(db: Database, models: pl.DataFrame, random: np.random.RandomState) -> pl.DataFrame:
    query = "SELECT ticker, date FROM prices SEMI JOIN models ON prices.ticker = models.model ORDER BY date"
    days = db.frame(query, models=models).partition_by("ticker", as_dict=True)
    walks = [
        matched_walk(name, days[model,]["date"], deviation, random)
        for name, model, deviation in models.select("ticker", "model", "deviation").rows()
    ]
    return pl.concat(walks).with_columns(adj_close="close", bar_doubt=pl.lit(None, pl.String))


def _labelled(
    walks: pl.DataFrame,
    models: pl.DataFrame,
    thresholds: Mapping[str, float],
    settings: Settings,
    strategies: Sequence[Strategy],
) -> pl.DataFrame:
    """Each walk is a group of its own, with the volatility threshold of the ticker that it matches."""
    own = {walk: thresholds[model] for walk, model in models["ticker", "model"].rows() if model in thresholds}
    method = settings.model_copy(update={"regime": settings.regime.model_copy(update={"volatility_thresholds": own})})
    return compute_snapshots(walks, method, strategies=strategies, groups={walk: walk for walk in own})


def _tally(
    db: Database, settings: Settings, batch: pl.DataFrame, rows: str, labels: Sequence[str], **tables: pl.DataFrame
) -> pl.DataFrame:
    states = (
        f"{identifier(label)}::VARCHAR AS state_{n}, lag({identifier(label)}::VARCHAR) OVER bars AS before_{n}"
        for n, label in enumerate(labels)
    )
    query = _TALLY.format(
        steps=_STEPS,
        rows=rows,
        reach=settings.scorecard.horizon + 1,
        states=", ".join(states),
        by_label=" UNION ALL ".join(_BY_LABEL.format(name=literal(label), n=n) for n, label in enumerate(labels)),
    )
    tally = db.frame(query, gap_days=settings.bars.history_gap_days, **tables, **of_batch(batch))
    return tally.cast(TALLY).fill_null(0)
