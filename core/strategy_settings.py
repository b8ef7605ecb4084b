"""Settings of the five strategies and of their ensemble."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from regimes.core.section import NonNegative, Percent, Positive, Section, Share, Window


class TrendSettings(Section):
    """Stacked moving averages in a strong trend."""

    weight: NonNegative = 0.25
    """Weight in the ensemble."""
    fast: Window = 8
    """Period of the fast EMA."""
    medium: Window = 21
    """Period of the medium EMA."""
    slow: Window = 55
    """Period of the slow EMA."""
    adx_threshold: Percent = 25
    """ADX that a signal must exceed."""

    rising = (("fast", "medium", "slow"),)


class MeanReversionSettings(Section):
    """A close far from its mean."""

    weight: NonNegative = 0.20
    """Weight in the ensemble."""
    z_window: Window = 50
    """Bars behind `z_score`."""
    z_threshold: Positive = 2
    """Size of `z_score` that a signal must exceed."""
    band_period: Window = 20
    """Bars in the Bollinger bands."""
    band_width: Positive = 2.0
    """Standard deviations from the middle to each band."""
    band_margin: Annotated[float, Field(le=0.5)] = 0.2
    """%B must be within this of the lower band for bullish, or of the upper band for bearish."""
    full_confidence_z: Positive = 4
    """Size of `z_score` at which confidence reaches 1."""
    unconfirmed_factor: Share = 0.5
    """Multiplies the confidence unless `rsi_action` agrees."""


class MomentumSettings(Section):
    """Sustained returns on above-average volume."""

    weight: NonNegative = 0.25
    """Weight in the ensemble."""
    windows: tuple[Window, Window, Window] = (21, 63, 126)
    """Returns summed in `momentum_1m`, `momentum_3m` and `momentum_6m`."""
    blend: tuple[NonNegative, NonNegative, NonNegative] = (0.4, 0.3, 0.3)
    """Weights of the three sums."""
    threshold: NonNegative = 0.05
    """Size of the blend that a signal must exceed."""
    volume_window: Window = 21
    """Bars in the mean behind `volume_ratio`."""
    volume_threshold: NonNegative = 1
    """`volume_ratio` that a signal must exceed."""
    confidence_factor: Positive = 5
    """Multiplies the size of the blend to give the confidence."""

    @model_validator(mode="after")
    def _weigh_something(self) -> Self:
        if not any(self.blend):
            raise ValueError("the weights in blend are all 0")
        return self


class VolatilitySettings(Section):
    """Volatility far from its own recent level."""

    weight: NonNegative = 0.15
    """Weight in the ensemble."""
    window: Window = 21
    """Returns behind the short-term volatility."""
    baseline_window: Window = 63
    """Bars of short-term volatility that it is compared with."""
    low_ratio: Positive = 0.8
    """`volatility_ratio` below which the signal can be bullish."""
    high_ratio: Positive = 1.2
    """`volatility_ratio` above which the signal can be bearish."""
    z_threshold: Positive = 1
    """Size of `volatility_z` that a signal must exceed."""
    full_confidence_z: Positive = 3
    """Size of `volatility_z` at which confidence reaches 1."""
    atr_period: Window = 14
    """Period of the ATR behind `atr_ratio`."""
    percentile_window: Window = 252
    """Bars behind `volatility_percentile`."""
    low_percentile: Percent = 20
    """Percentile below which `volatility_state` is low."""
    high_percentile: Percent = 80
    """Percentile above which `volatility_state` is high."""

    rising = (("low_ratio", "high_ratio"), ("low_percentile", "high_percentile"))


class StatArbSettings(Section):
    """Skewed returns in a series that tends to revert."""

    weight: NonNegative = 0.15
    """Weight in the ensemble."""
    window: Annotated[int, Field(ge=4, le=5000)] = 63
    """Returns behind `skewness` and `kurtosis`."""
    hurst_threshold: Annotated[float, Field(ge=0, le=0.5)] = 0.4
    """Hurst exponent below which there can be a signal."""
    skewness_threshold: Positive = 1
    """Size of `skewness` that a signal must exceed."""
    confidence_factor: Positive = 2
    """Multiplies the Hurst exponent's distance below 0.5 to give the confidence."""


class StrategySettings(Section):
    """The ensemble. Only the weights' proportions matter."""

    signal_threshold: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """Size of `technical_score` beyond which `technical_signal` is bullish or bearish."""
    neutral_confidence: Annotated[float, Field(gt=0, le=1)] = 0.5
    """Confidence of a strategy that is neutral."""
    trend: TrendSettings = TrendSettings()
    mean_reversion: MeanReversionSettings = MeanReversionSettings()
    momentum: MomentumSettings = MomentumSettings()
    volatility: VolatilitySettings = VolatilitySettings()
    stat_arb: StatArbSettings = StatArbSettings()

    @model_validator(mode="after")
    def _weigh_something(self) -> Self:
        built_in = (self.trend, self.mean_reversion, self.momentum, self.volatility, self.stat_arb)
        if not any(strategy.weight for strategy in built_in):
            raise ValueError("the five strategies' weights are all 0")
        return self
