"""The five strategies. Each is a rule that returns an `Opinion`, as a user's own strategy does."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from regimes.core.columns import Column, Role, Unit, label, number
from regimes.core.figures import FIGURE_COLUMNS
from regimes.core.figures.averages import band_column
from regimes.core.figures.returns import MOMENTUM_SUMS
from regimes.core.settings import (
    MeanReversionSettings,
    MomentumSettings,
    StatArbSettings,
    StrategySettings,
    TrendSettings,
    VolatilitySettings,
)
from regimes.core.vocabulary import DECIMALS, Advice, Signal, VolatilityState, first_match

_RANDOM_WALK_HURST = 0.5


@dataclass(frozen=True)
class Opinion:
    """What a strategy makes of each bar."""

    signal: pl.Expr
    """bullish, neutral or bearish; null while the rule cannot be applied."""
    confidence: pl.Expr
    """Read only when the signal is bullish or bearish, and held within 0 and 1."""
    metrics: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Further columns to store."""


@dataclass(frozen=True)
class Strategy:
    name: str
    weight: float
    opinion: Opinion
    warmup: int = 0
    """Bars that the rule reads, the day's own included. 0 for a rule that reads only the day's figures."""

    @property
    def column_names(self) -> list[str]:
        return [f"{self.name}_signal", f"{self.name}_confidence", *self.opinion.metrics]


def signal_where(bullish: pl.Expr, bearish: pl.Expr, *, needs: tuple[pl.Expr, ...] = ()) -> pl.Expr:
    """A signal from two conditions: null while either of them, or any figure in `needs`, is null."""
    is_unknown = pl.any_horizontal(figure.is_null() for figure in (bullish, bearish, *needs))
    return first_match(
        (is_unknown, None), (bullish, Signal.BULLISH), (bearish, Signal.BEARISH), otherwise=Signal.NEUTRAL
    )


def built_in_strategies(settings: StrategySettings) -> list[Strategy]:
    return [
        Strategy("trend", settings.trend.weight, trend(settings.trend)),
        Strategy("mean_reversion", settings.mean_reversion.weight, mean_reversion(settings.mean_reversion)),
        Strategy("momentum", settings.momentum.weight, momentum(settings.momentum)),
        Strategy("volatility", settings.volatility.weight, volatility(settings.volatility)),
        Strategy("stat_arb", settings.stat_arb.weight, stat_arb(settings.stat_arb)),
    ]


def built_in_columns() -> list[Column]:
    metrics = FIGURE_COLUMNS | {_VOLATILITY_STATE.name: _VOLATILITY_STATE}
    columns = {
        column.name: column
        for strategy in built_in_strategies(StrategySettings())
        for column in (
            *opinion_columns(strategy.name),
            *(replace(metrics[name], strategy=strategy.name, role=Role.METRIC) for name in strategy.opinion.metrics),
        )
    }
    return list(columns.values())


def own_columns(strategy: str, types: Mapping[str, pl.DataType]) -> list[Column]:
    """The columns of a user's strategy. A metric is one whatever its name, and its type says if it is a label."""
    columns = opinion_columns(strategy)
    opinion = {column.name for column in columns}
    for name, dtype in types.items():
        if name in opinion:
            continue
        metric = Column(name, dtype, f"From the user's strategy {strategy}", strategy=strategy, role=Role.METRIC)
        allowed = tuple(dtype.categories) if isinstance(dtype, pl.Enum) else ()
        details: dict[str, Any] = {"unit": Unit.OWN} if dtype.is_numeric() else {"allowed": allowed, "is_tracked": True}
        columns.append(replace(metric, **details))
    return columns


def opinion_columns(strategy: str) -> list[Column]:
    title, shared = f"the strategy {strategy}", {"strategy": strategy, "is_withheld": True}
    return [
        label(f"{strategy}_signal", Signal, f"The view of {title}", role=Role.SIGNAL, **shared),
        number(f"{strategy}_confidence", Unit.ZERO_TO_ONE, f"Confidence of {title}", role=Role.CONFIDENCE, **shared),
    ]


def trend(settings: TrendSettings) -> Opinion:
    fast_gap, slow_gap, adx = pl.col("ema_fast_gap"), pl.col("ema_slow_gap"), pl.col("adx")
    is_strong = adx > settings.adx_threshold
    return Opinion(
        signal=signal_where(
            is_strong & (fast_gap > 0) & (slow_gap > 0),
            is_strong & (fast_gap < 0) & (slow_gap < 0),
            needs=(slow_gap,),
        ),
        confidence=adx / 100,
        metrics={"ema_fast_gap": fast_gap, "ema_slow_gap": slow_gap},
    )


def mean_reversion(settings: MeanReversionSettings) -> Opinion:
    z, band = pl.col("z_score"), pl.col(band_column(settings.band_period, settings.band_width))
    agreeing_action = first_match((z < 0, Advice.BUY), otherwise=Advice.SELL)
    agreement = pl.when(pl.col("rsi_action") == agreeing_action).then(1.0).otherwise(settings.unconfirmed_factor)
    return Opinion(
        signal=signal_where(
            (z < -settings.z_threshold) & (band < settings.band_margin),
            (z > settings.z_threshold) & (band > round(1 - settings.band_margin, DECIMALS)),
            needs=(z, band),
        ),
        confidence=(z.abs() / settings.full_confidence_z).clip(upper_bound=1) * agreement,
        metrics={"z_score": z},
    )


def momentum(settings: MomentumSettings) -> Opinion:
    sums = {name: pl.col(name) for name in MOMENTUM_SUMS}
    parts = [weight * column for weight, column in zip(settings.blend, sums.values(), strict=True)]
    blend = (parts[0] + parts[1] + parts[2]).round(DECIMALS)
    has_volume = (pl.col("volume_ratio") > settings.volume_threshold).fill_null(False)
    return Opinion(
        signal=signal_where(
            has_volume & (blend > settings.threshold),
            has_volume & (blend < -settings.threshold),
            needs=(blend,),
        ),
        confidence=blend.abs() * settings.confidence_factor,
        metrics={**sums, "volume_ratio": pl.col("volume_ratio")},
    )


_VOLATILITY_STATE = label(
    "volatility_state",
    VolatilityState,
    "Where volatility_percentile lies against {strategies.volatility.low_percentile:g} "
    "and {strategies.volatility.high_percentile:g}",
)


def volatility(settings: VolatilitySettings) -> Opinion:
    ratio, z, percentile = pl.col("volatility_ratio"), pl.col("volatility_z"), pl.col("volatility_percentile")
    state = first_match(
        (percentile < settings.low_percentile, VolatilityState.LOW),
        (percentile > settings.high_percentile, VolatilityState.HIGH),
        (percentile.is_not_null(), VolatilityState.NORMAL),
        otherwise=None,
    )
    return Opinion(
        signal=signal_where(
            (ratio < settings.low_ratio) & (z < -settings.z_threshold),
            (ratio > settings.high_ratio) & (z > settings.z_threshold),
            needs=(ratio, z),
        ),
        confidence=z.abs() / settings.full_confidence_z,
        metrics={
            "volatility_ratio": ratio,
            "volatility_z": z,
            "atr_ratio": pl.col("atr_ratio"),
            "volatility_percentile": percentile,
            "volatility_state": state,
        },
    )


def stat_arb(settings: StatArbSettings) -> Opinion:
    hurst, skewness = pl.col("hurst"), pl.col("skewness")
    reverts = hurst < settings.hurst_threshold
    return Opinion(
        signal=signal_where(
            reverts & (skewness > settings.skewness_threshold),
            reverts & (skewness < -settings.skewness_threshold),
            needs=(hurst, skewness),
        ),
        confidence=(_RANDOM_WALK_HURST - hurst) * settings.confidence_factor,
        metrics={"skewness": skewness, "kurtosis": pl.col("kurtosis")},
    )
