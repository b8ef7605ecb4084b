"""Sets each state beside the same state on random walks, and says what the difference is evidence of."""

from enum import StrEnum

import polars as pl
import polars.selectors as cs
from scipy.special import stdtrit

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


def judge(real: pl.DataFrame, walks: pl.DataFrame, settings: ScorecardSettings) -> pl.DataFrame:
    """Both frames come from `measure`. The intervals are widened so that all of them hold together (Bonferroni)."""
    blocks = pl.col("blocks")
    is_judged = (pl.min_horizontal(blocks.fill_null(0), "runs") >= settings.min_blocks).alias("is_judged")
    rows = real.join(
        walks.rename(lambda name: name if name in STATE else f"walk_{name}"),
        on=STATE,
        how="left",
        maintain_order="left",
    ).with_columns(is_judged)
    tail = (1 - settings.confidence) / 2 / max(len(OUTCOMES) * int(rows["is_judged"].sum()), 1)
    critical = pl.Series(stdtrit(rows["blocks"].fill_null(0).to_numpy() - 1, 1 - tail), dtype=pl.Float64)
    # The bootstrap's variance is that of a population of blocks, which is too small when they are few.
    rows = rows.with_columns(reach=pl.when("is_judged").then(critical * (blocks / (blocks - 1)).sqrt()))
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
