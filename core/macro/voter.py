"""How a voter is declared. Its weight in the settings, its inputs, columns and sentences all derive from this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import polars as pl

from regimes.core.columns import Column
from regimes.core.macro.known import Known
from regimes.core.macro.releases import ReleaseRule
from regimes.core.macro.thresholds import Thresholds


@dataclass(frozen=True)
class Reason:
    sentence: pl.Expr
    """Null without its input. It gives prices only as returns, which a later dividend or split leaves alone."""
    lean: pl.Expr
    """Above 0 for a tailwind, below 0 for a headwind."""


@dataclass(frozen=True)
class Reading:
    """What a voter makes of its inputs at each instant."""

    columns: Mapping[Column, pl.Expr]
    freshness: pl.Expr
    """The share of its weight that its inputs' age leaves it."""
    reasons: Sequence[Reason]


@dataclass(frozen=True)
class Voter:
    name: str
    """Its key in `[macro.weights]`."""
    meaning: str
    """That key's entry in the manual."""
    _: KW_ONLY
    weight: float
    title: str | None
    """What the verdict calls it when it has no data. None if having no vote proves nothing about its feed."""
    symbols: tuple[str, ...] = ()
    series: Mapping[str, ReleaseRule] = field(default_factory=dict)
    columns: tuple[Column, ...]
    """What it adds to `macro_snapshots`."""
    inputs_of: Mapping[Column, tuple[str, ...]] = field(default_factory=dict)
    """For each column that rests on only some of its symbols and series."""
    read: Callable[[Known], Reading]
    vote: Callable[[Thresholds], pl.Expr]
    """From -1, against risk, to 1; null without data. It reads only stored columns, so a row explains its vote."""


def points(column: Column, by_label: Mapping[Any, float]) -> pl.Expr:
    """A label as a vote. A label that is not listed has none."""
    by_name = {str(label): float(vote) for label, vote in by_label.items()}
    return pl.col(column.name).replace_strict(by_name, default=None, return_dtype=pl.Float64)


def either(vote: pl.Expr, in_favour: str, against: str) -> Reason:
    return Reason(pl.when(vote > 0).then(pl.lit(in_favour)).when(vote < 0).then(pl.lit(against)), vote)
