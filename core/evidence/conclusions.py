"""Sets each state beside the same state on random walks, and says what the difference is evidence of."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby

import polars as pl
import polars.selectors as cs

from regimes.core.evidence.bootstrap import reach
from regimes.core.evidence.measures import OUTCOMES, STATE
from regimes.core.evidence.settings import ScorecardSettings

HABITS = ("share", "spell_bars", "changes_a_year")
_FIGURES = ("following", "usual", "excess", "low", "high")
# Sums in parallel differ in their last bits from run to run.
_DECIMALS = 6


class Evidence(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"
    NONE = "no evidence"
    TOO_FEW = "too few"


def with_conclusions(real: pl.DataFrame, walks: pl.DataFrame, settings: ScorecardSettings) -> pl.DataFrame:
    """Both frames come from `measure`. The intervals are widened so that all of them hold together (Bonferroni)."""
    blocks = pl.col("blocks")
    is_judged = (pl.min_horizontal(blocks.fill_null(0), "runs") >= settings.min_blocks).alias("is_judged")
    rows = real.join(
        walks.rename(lambda name: name if name in STATE else f"walk_{name}"),
        on=STATE,
        how="left",
        maintain_order="left",
    ).with_columns(is_judged)
    confidence = 1 - (1 - settings.confidence) / max(len(OUTCOMES) * int(rows["is_judged"].sum()), 1)
    judged_blocks = rows.select(pl.when("is_judged").then(blocks)).to_series().to_numpy()
    rows = rows.with_columns(reach=pl.Series(reach(judged_blocks, confidence), dtype=pl.Float64).fill_nan(None))
    return rows.select(
        *STATE,
        "days",
        *(name for habit in HABITS for name in (habit, f"walk_{habit}")),
        *(column for outcome in OUTCOMES for column in _outcome(outcome)),
    ).with_columns(cs.float().round(_DECIMALS) + 0.0)


def _outcome(outcome: str) -> list[pl.Expr]:
    following, excess, error = (pl.col(f"{outcome}_{part}") for part in ("following", "excess", "error"))
    on_walks, walk_error = pl.col(f"walk_{outcome}_excess"), pl.col(f"walk_{outcome}_error")
    margin = pl.col("reach") * error
    beyond_walks = excess - on_walks.fill_null(0)
    joint_margin = pl.col("reach") * (error**2 + walk_error.fill_null(0) ** 2).sqrt()

    def is_clear(sign: int) -> pl.Expr:
        return ((sign * excess - margin).round(_DECIMALS) > 0) & (sign * beyond_walks > joint_margin)

    evidence = (
        pl.when(margin.is_null())
        .then(pl.lit(Evidence.TOO_FEW.value))
        .when(is_clear(1))
        .then(pl.lit(Evidence.HIGHER.value))
        .when(is_clear(-1))
        .then(pl.lit(Evidence.LOWER.value))
        .otherwise(pl.lit(Evidence.NONE.value))
    )
    figures = (following, following - excess, excess, excess - margin, excess + margin)
    return [
        *(figure.alias(f"{outcome}_{name}") for name, figure in zip(_FIGURES, figures, strict=True)),
        on_walks,
        evidence.alias(f"{outcome}_evidence"),
    ]


@dataclass(frozen=True)
class Effect:
    """A state after which an outcome is higher or lower than usual, beyond chance."""

    outcome: str
    side: Evidence
    label: str
    state: str


@dataclass(frozen=True)
class Conclusions:
    horizon: int
    states: int
    judged: int
    """How many of the states are common enough to judge."""
    effects: tuple[Effect, ...]

    def sentences(self) -> list[str]:
        if not self.judged:
            return ["There is too little history to judge any label, so there is no evidence either way."]
        return [*map(self.about, OUTCOMES), *filter(None, [self.too_rare()])]

    def too_rare(self) -> str:
        rare = self.states - self.judged
        return f"Too rare to judge: {rare} of the {self.states} states." if rare else ""

    def about(self, outcome: str) -> str:
        subject, found = f"the next {self.horizon} bars' {outcome}", [e for e in self.effects if e.outcome == outcome]
        if not found:
            return f"There is no evidence that any of the {self.judged} states judged says anything about {subject}."
        sides = []
        for side, effects in groupby(found, lambda effect: effect.side):
            by_label = groupby(effects, lambda effect: effect.label)
            names = (f"{label} ({', '.join(effect.state for effect in group)})" for label, group in by_label)
            sides.append(f"{side} than usual after {', '.join(names)}")
        listing = "; ".join(sides)
        return f"For {len(found)} of the {self.judged} states judged, {subject} differs beyond chance: {listing}."


def conclude(scores: pl.DataFrame, horizon: int) -> Conclusions:
    """`scores` come from `with_conclusions`, with each label's states together."""
    judged = scores.filter(pl.col("return_evidence") != Evidence.TOO_FEW.value)
    effects = (
        Effect(outcome, side, label, state)
        for outcome in OUTCOMES
        for side in (Evidence.HIGHER, Evidence.LOWER)
        for label, state in judged.filter(pl.col(f"{outcome}_evidence") == side.value).select(STATE).rows()
    )
    return Conclusions(horizon, len(scores), len(judged), tuple(effects))
