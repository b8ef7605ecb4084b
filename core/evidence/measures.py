"""From daily tallies to the figures of each state. A state is one value of a label, such as regime = volatile."""

import numpy as np
import polars as pl

from regimes.core.calendars import CALENDAR_YEAR
from regimes.core.evidence.bootstrap import filled_blocks, resample
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.schemas import Floats

OUTCOMES = ("return", "volatility")
STATE = ["label", "state"]

# One row per label, state and date, summed over tickers. `followed` counts the days whose horizon has ended, which
# the outcomes are summed over, and `left_out` those where it holds a possible split. `above` is an outcome less its own
# ticker's mean. `elapsed` is in calendar days.
TALLY = pl.Schema(
    {
        "label": pl.String(),
        "state": pl.String(),
        "date": pl.Date(),
        **dict.fromkeys(("days", "runs", "changes", "elapsed", "followed", "left_out"), pl.Int64()),
        **{f"{outcome}_{part}": pl.Float64() for outcome in OUTCOMES for part in ("sum", "above")},
    }
)
_ESTIMATES = pl.Schema(
    {
        **dict.fromkeys(STATE, pl.String()),
        "blocks": pl.Float64(),
        **{f"{outcome}_{part}": pl.Float64() for outcome in OUTCOMES for part in ("excess", "error")},
    }
)


def combined(*tallies: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([TALLY.to_frame(), *tallies]).group_by(*STATE, "date", maintain_order=True).sum()


def measure(tally: pl.DataFrame, settings: ScorecardSettings) -> pl.DataFrame:
    """A row for each state: how common and lasting it is, and what followed it, with standard errors."""
    tally = tally.sort(*STATE, "date")
    years = pl.col("elapsed").sum().over("label") / CALENDAR_YEAR
    totals = tally.drop("date").group_by(STATE, maintain_order=True).sum()
    described = totals.select(
        *STATE,
        "days",
        "runs",
        share=pl.col("days") / pl.col("days").sum().over("label"),
        spell_bars=pl.col("days") / pl.col("runs"),
        changes_a_year=pl.col("changes") / years,
        **{f"{outcome}_following": pl.col(f"{outcome}_sum") / pl.col("followed") for outcome in OUTCOMES},
    )
    estimates = [_estimate(rows, settings) for rows in tally.filter(pl.col("followed") > 0).partition_by("label")]
    return described.join(
        pl.concat([_ESTIMATES.to_frame(), *estimates]), on=STATE, how="left", maintain_order="left"
    ).fill_nan(None)


def _estimate(tally: pl.DataFrame, settings: ScorecardSettings) -> pl.DataFrame:
    """For the states of one label."""
    rows, columns = (tally[name].rank("dense").to_numpy().astype(np.int64) - 1 for name in ("date", "state"))

    def by_date(name: str) -> Floats:
        table = np.zeros((rows.max() + 1, columns.max() + 1))
        table[rows, columns] = tally[name].to_numpy()
        return table

    counts = by_date("followed")
    figures = {"blocks": effective_blocks(counts, settings.block_days)}
    for outcome in OUTCOMES:
        excess, error = excess_with_error(
            by_date(f"{outcome}_above"), counts, settings.block_days, settings.resamples, settings.seed
        )
        figures |= {f"{outcome}_excess": excess, f"{outcome}_error": error}
    return tally.select(STATE).unique().sort("state").hstack(pl.DataFrame(figures))


def excess_with_error(sums: Floats, counts: Floats, block: int, resamples: int, seed: int) -> tuple[Floats, Floats]:
    """Each state's mean less the mean of all the states, and its standard error. Each column is a state."""
    samples = _excess(*resample(sums, counts, block, resamples, np.random.RandomState(seed).randint))
    # A sample may miss a rare state altogether.
    return _excess(sums.sum(axis=0), counts.sum(axis=0)), np.ma.masked_invalid(samples).std(axis=0).filled(np.nan)


def effective_blocks(counts: Floats, block: int) -> Floats:
    """Those that a state's days fill, or the other states' if that is fewer."""
    own = np.add.reduceat(counts, np.arange(0, len(counts), block), axis=0)
    return np.minimum(filled_blocks(own), filled_blocks(own.sum(axis=1, keepdims=True) - own))


def _excess(sums: Floats, counts: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(sums / counts - sums.sum(axis=-1, keepdims=True) / counts.sum(axis=-1, keepdims=True))
