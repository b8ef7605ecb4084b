"""Loads the strategies that a user names in `regimes.toml`, and tries them before they touch the warehouse."""

import hashlib
import pkgutil
import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from regimes.core.columns import Column
from regimes.core.earnings.reports import of_days
from regimes.core.errors import BadInputError, RegimesError
from regimes.core.labels.snapshots import Market, label_bars, rule_columns
from regimes.core.labels.strategies import Opinion, Strategy, own_columns
from regimes.core.library import adjusted_bars
from regimes.core.risk.terms import QUARTER
from regimes.core.simulation import random_walks
from regimes.core.vocabulary import Signal
from regimes.tasks.home import Home
from regimes.tasks.settings import Settings
from regimes.tasks.settings.pipeline import OwnStrategySettings

# Queries set these beside the snapshots' columns.
_JOINED_COLUMNS = ("cause", "name", "sector", "industry", "kind", "exchange", "relative_strength", "market_regime")
_TRIAL_TICKERS, _TRIAL_BARS = 12, 300


@dataclass(frozen=True)
class OwnStrategies:
    strategies: tuple[Strategy, ...] = ()
    digest: str = ""
    """Changes when what any of them computes does."""
    columns: tuple[Column, ...] = ()

    @property
    def warmup(self) -> int:
        return max((strategy.warmup for strategy in self.strategies), default=0)


def load_own_strategies(home: Home, settings: Settings) -> OwnStrategies:
    strategies: list[Strategy] = []
    columns: list[Column] = []
    digest = hashlib.sha256()
    for name, entry in settings.own_strategies.items():
        try:
            opinion, code = _load(home, entry)
            strategy = Strategy(name, entry.weight, _guarded(name, opinion), entry.warmup)
            _check_names(strategy, strategies, settings)
            tried = _trial(strategy, settings)
            digest.update(code + tried.write_csv(float_precision=6).encode())
        except (Exception, SystemExit, pl.exceptions.PanicException) as error:  # the user's code may raise anything
            place = f"{home.settings_file}: own_strategies.{name} ({entry.function})"
            raise BadInputError(f"{place}: {_cause(error, entry)}") from error
        strategies.append(strategy)
        columns += own_columns(name, tried.select(strategy.column_names).schema)
    return OwnStrategies(tuple(strategies), digest.hexdigest() if strategies else "", tuple(columns))


def _cause(error: BaseException, entry: OwnStrategySettings) -> str:
    text = str(error) if isinstance(error, RegimesError) else f"{type(error).__name__}: {error}"
    file = Path(entry.function.rpartition(":")[0]).name
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).name == file]
    # Polars goes on to list every column and the whole query plan.
    return text.splitlines()[0].partition("; valid columns")[0] + "".join(f" (line {line})" for line in lines[-1:])


@contextmanager
def blamed_on_own_strategies(settings: Settings) -> Iterator[None]:
    """A rule that passed its trial can still fail on real bars."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        if not settings.own_strategies:
            raise
        names = ", ".join(settings.own_strategies)
        raise RegimesError(f"one of own_strategies ({names}) failed: {str(error).splitlines()[0]}") from error


def _load(home: Home, entry: OwnStrategySettings) -> tuple[Opinion, bytes]:
    place, _, name = entry.function.rpartition(":")
    if not place:
        raise BadInputError("write the function as file.py:name or package.module:name")
    if place.endswith(".py"):
        path = home.root / place
        defined = runpy.run_path(str(path))
    else:
        defined = vars(pkgutil.resolve_name(place))
        path = Path(defined["__file__"])
    if name not in defined:
        raise BadInputError(f"{path} defines no {name}")
    result = defined[name]()
    if isinstance(result, dict) and {"signal", "confidence"} <= set(result):
        metrics = {key: value for key, value in result.items() if key not in ("signal", "confidence", "metrics")}
        result = Opinion(result["signal"], result["confidence"], metrics | result.get("metrics", {}))
    if not isinstance(result, Opinion) or not all(
        isinstance(part, pl.Expr) for part in (result.signal, result.confidence, *result.metrics.values())
    ):
        raise BadInputError("it must return an Opinion whose signal, confidence and metrics are Polars expressions")
    return result, path.read_bytes()


def _guarded(name: str, opinion: Opinion) -> Opinion:
    """Checked on every batch, since a misspelt signal may sit in a branch that only real prices reach."""
    signal = opinion.signal.cast(pl.String).map_batches(partial(_known_signals, name), pl.String, is_elementwise=True)
    return replace(opinion, signal=signal, confidence=opinion.confidence.cast(pl.Float64))


def _known_signals(name: str, signals: pl.Series) -> pl.Series:
    if len(unknown := signals.filter(~signals.is_in([signal.value for signal in Signal]))):
        raise RegimesError(f"the strategy {name} gave the signal {unknown[0]!r}, not bullish, neutral or bearish")
    return signals


def _check_names(strategy: Strategy, others: list[Strategy], settings: Settings) -> None:
    taken = {*rule_columns(settings), *_JOINED_COLUMNS, *(name for one in others for name in one.column_names)}
    for column in strategy.column_names:
        if not (column.isidentifier() and column.isascii() and column.islower()):
            raise BadInputError(f"the column name {column!r} is not in lower-case letters, digits and _")
        if column in taken:
            raise BadInputError(f"the column {column} exists already: choose another name")
        taken.add(column)


def _trial(strategy: Strategy, settings: Settings) -> pl.DataFrame:
    """Its columns on simulated bars, once it has shown that a nightly run and a backfill would agree on them."""
    walks = random_walks(_TRIAL_TICKERS, settings.first_label_bar + strategy.warmup + 2 * _TRIAL_BARS, seed=0)
    bars = adjusted_bars(walks, settings)
    days = bars["date"].unique().sort()
    first, last = days[-_TRIAL_BARS], days[-_TRIAL_BARS // 2]
    # A neutral signal hides the confidence, which the trial must see on every bar.
    metrics = {**strategy.opinion.metrics, "raw confidence": strategy.opinion.confidence}
    tried = replace(strategy, opinion=replace(strategy.opinion, metrics=metrics))

    market = Market(earnings=of_days(bars["ticker", "date"].gather_every(QUARTER)))

    def labelled(rows: pl.DataFrame, resume: pl.DataFrame | None = None) -> pl.DataFrame:
        return label_bars(rows, settings, market, [tried], resume).filter(pl.col("date").is_between(first, last))

    backfill = labelled(bars)
    whole = backfill.select(tried.column_names)
    for name, dtype in whole.schema.items():
        if not (dtype.is_float() or dtype.is_integer() or dtype in (pl.String, pl.Enum, pl.Boolean)):
            raise BadInputError(f"{name} must be a number, text or boolean, but is {dtype}")
    tonight = backfill.filter(date=first).select("ticker", "confirmed_regime", since=days[1 - _TRIAL_BARS])
    # Powers of two, so that every ratio comes out to the same last bit.
    prices = pl.col("open", "high", "low", "close", "adj_close")
    restated = bars.with_columns(prices / 1024, pl.col("volume") * 1024, pl.col("adj_volume") * 64)
    cases = {
        "it looks ahead: a day's result changes when later bars are removed": bars.filter(pl.col("date") <= last),
        "it depends on the level of prices or volume, which every split and dividend restates: use ratios": restated,
    }
    results = {problem: labelled(rows) for problem, rows in cases.items()}
    results[f"it reads further back than its warmup of {strategy.warmup} bars: raise that"] = labelled(bars, tonight)
    for problem, rows in results.items():
        try:
            assert_frame_equal(rows.select(whole.columns), whole, rel_tol=1e-6, abs_tol=1e-6)
        except AssertionError:
            raise BadInputError(problem) from None
    return whole
