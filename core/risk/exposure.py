"""How much of the usual equity position a cautious rule would hold. Nothing in it is fitted."""

from functools import partial
from itertools import accumulate
from typing import Annotated

import polars as pl
from pydantic import Field

from regimes.core.columns import Unit, number
from regimes.core.section import Section, Share, Window
from regimes.core.vocabulary import DECIMALS, SHORT_DECIMALS, rounded

EXPOSURE_COLUMNS = (
    number(
        "market_exposure",
        Unit.ZERO_TO_ONE,
        "Share of the usual equity position that a cautious rule would hold",
        note="It moves to exposure_target when that is over {macro.exposure.band:g} away, or is 0 or 1. "
        "The rule buys smaller falls with lower returns.",
    ),
    number("exposure_target", Unit.ZERO_TO_ONE, "Mean of exposure_trend and exposure_calm"),
    number(
        "exposure_trend",
        Unit.ZERO_TO_ONE,
        "Share of {market.benchmark}'s returns over {macro.exposure.trend_bars} bars that are above 0",
    ),
    number("exposure_calm", Unit.ZERO_TO_ONE, "{market.benchmark}'s usual variance over its present one, capped at 1"),
)


class ExposureSettings(Section):
    """The rule behind `market_exposure`."""

    trend_bars: Annotated[tuple[Window, ...], Field(min_length=1)] = (63, 126, 252)
    """Lengths of the benchmark's returns, of which `exposure_trend` is the share above 0."""
    half_lives: Annotated[tuple[Window, ...], Field(min_length=1)] = (5, 20, 60)
    """Half-lives, in bars, of the means of squared returns that make the benchmark's present volatility."""
    usual_bars: Window = 2520
    """Most bars over which the median of that volatility is taken as usual."""
    band: Share = 0.15
    """Distance from the target beyond which the exposure moves to it."""


def market_exposure(index: pl.DataFrame, settings: ExposureSettings) -> pl.DataFrame:
    """The exposure and its parts on each bar of an index, from its `date` and `adj_close`, oldest first.

    They are null until the longest return is known, and need the whole history: each exposure depends on the last.
    """
    price, trend, present, usual = map(pl.col, ("adj_close", "trend", "present", "usual"))
    rises = [rounded(price / price.shift(bars) - 1) > 0 for bars in settings.trend_bars]
    variances = ((price.pct_change() ** 2).ewm_mean(half_life=n) for n in settings.half_lives)
    calm = pl.when(trend.is_null()).then(None).when(present > usual).then((usual / present) ** 2).otherwise(1.0)
    target = rounded((trend + calm) / 2)
    held = target.map_batches(partial(_follow, band=settings.band), pl.Float64)
    return (
        index.with_columns(
            trend=pl.mean_horizontal(rises, ignore_nulls=False), present=pl.mean_horizontal(variances).sqrt()
        )
        .with_columns(usual=present.rolling_median(settings.usual_bars, min_samples=1))
        .select("date", market_exposure=held, exposure_target=target, exposure_trend=trend, exposure_calm=calm)
        .with_columns(rounded(pl.exclude("date")).round(SHORT_DECIMALS))
    )


def _follow(targets: pl.Series, band: float) -> pl.Series:
    def step(held: float | None, target: float | None) -> float | None:
        if held is None or target is None or target in (0, 1):
            return target
        return target if round(abs(target - held), DECIMALS) > band else held

    return pl.Series(accumulate(targets, step), dtype=pl.Float64)
