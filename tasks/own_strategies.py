"""Loads the strategies that a user names in `regimes.toml`, and tries them before they touch the warehouse."""

import hashlib
import pkgutil
import runpy
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from regimes.core import Opinion, Strategy, compute_snapshots
from regimes.core.ensemble import strategy_columns
from regimes.core.errors import BadInputError
from regimes.core.simulation import random_walks
from regimes.core.snapshots import rule_columns
from regimes.tasks.config import Settings
from regimes.tasks.home import Home
from regimes.tasks.settings import OwnStrategySettings


@dataclass(frozen=True)
class OwnStrategies:
    strategies: tuple[Strategy, ...] = ()
    digest: str = ""
    """Changes when what any of them computes does."""

    @property
    def warmup(self) -> int:
        return max((strategy.warmup for strategy in self.strategies), default=0)


def load_own_strategies(home: Home, settings: Settings) -> OwnStrategies:
    strategies: list[Strategy] = []
    digest = hashlib.sha256()
    for name, entry in settings.own_strategies.items():
        try:
            opinion, code = _load(home, entry)
            strategy = Strategy(name, entry.weight, opinion, entry.warmup)
            _check_names(strategy, strategies, settings)
            digest.update(code + _trial(strategy, settings).write_csv(float_precision=6).encode())
        except Exception as error:  # it is the user's code, which may raise anything
            cause = str(error) if isinstance(error, BadInputError) else f"{type(error).__name__}: {error}"
            raise BadInputError(
                f"{home.settings_file}: own_strategies.{name} ({entry.function}): {cause.splitlines()[0]}"
            ) from error
        strategies.append(strategy)
    return OwnStrategies(tuple(strategies), digest.hexdigest() if strategies else "")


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
    return replace(result, confidence=result.confidence.cast(pl.Float64)), path.read_bytes()


def _check_names(strategy: Strategy, others: list[Strategy], settings: Settings) -> None:
    taken = {*rule_columns(settings), *(column for other in others for column in strategy_columns(other))}
    for column in strategy_columns(strategy):
        if not (column.isidentifier() and column.isascii() and column.islower()):
            raise BadInputError(f"the column name {column!r} is not in lower-case letters, digits and _")
        if column in taken:
            raise BadInputError(f"the column {column} exists already: choose another name")
        taken.add(column)


def _trial(strategy: Strategy, settings: Settings) -> pl.DataFrame:
    """Its columns on simulated bars, once it has shown that it reads no later bar and no more than its warm-up."""
    earlier = settings.warmup_bars + strategy.warmup
    bars = random_walks(tickers=2, bars=earlier + 400, seed=0)
    days = bars["date"].unique().sort()
    is_compared = pl.col("date").is_between(days[-300], days[-100])

    def columns(rows: pl.DataFrame, rule: Strategy = strategy) -> pl.DataFrame:
        snapshots = compute_snapshots(rows, settings, strategies=[rule])
        return snapshots.filter(is_compared).select(strategy_columns(rule))

    whole = columns(bars)
    if unstorable := [name for name, dtype in whole.schema.items() if dtype.is_nested() or dtype == pl.Null]:
        raise BadInputError(f"{unstorable[0]} must be a number, text or boolean")
    prices = pl.col("open", "high", "low", "close")
    cases = {
        "it looks ahead: a day's result changes when later bars are removed": bars.filter(pl.col("date") <= days[-100]),
        f"it reads further back than a nightly run does: raise its warmup, now {strategy.warmup}": bars.filter(
            pl.col("date") >= days[100]
        ),
        "it depends on the level of prices or volume, which every split and dividend restates: use ratios": (
            bars.with_columns(prices / 8, pl.col("volume") * 8)
        ),
    }
    for problem, rows in cases.items():
        try:
            assert_frame_equal(columns(rows), whole, rel_tol=1e-6, abs_tol=1e-6)
        except AssertionError:
            raise BadInputError(problem) from None
    return whole
