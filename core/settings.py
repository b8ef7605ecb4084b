"""Every threshold, window and weight behind a ticker's labels."""

import datetime as dt
from typing import Annotated, Literal, Self

import polars as pl
from pydantic import Field, field_validator, model_validator

from regimes.core.markets import MARKETS, US, market_of
from regimes.core.money.scale import about_a_million_dollars
from regimes.core.section import Count, Currency, NonNegative, Percent, Positive, Ratio, Section, Share, Window
from regimes.core.symbols import QQQ, Symbol
from regimes.core.vocabulary import Advice, MarketRegime, Playbook


class BadPrintSettings(Section):
    """How many times the price before, or how small a part of it, a close must be to be a bad print once it is back."""

    on_no_volume: Ratio = 1.5
    """On at most a hundredth of the usual volume."""
    on_ordinary_volume: Ratio = 3
    """On at most twice the usual volume."""
    on_unknown_volume: Ratio = 10
    """Where there is no volume to go by, or over a quarter of the days have no trade."""
    on_heavy_volume: Ratio = 20
    """For a fall on more volume. A rise on more volume always stays."""
    bars: Annotated[int, Field(ge=0, le=10)] = 5
    """The most bad prints in a row. With 0, every bar stays."""

    @property
    def smallest(self) -> float:
        return min(self.on_no_volume, self.on_ordinary_volume, self.on_unknown_volume, self.on_heavy_volume)


class BarSettings(Section):
    """How bars become one continuous, adjusted history."""

    history_gap_days: Count = 365
    """A longer gap between two bars starts a new history: the symbol may be another company's."""
    carry_sessions: Annotated[int, Field(ge=0, le=30)] = 10
    """Trading days for which a ticker with no bar keeps a stale row."""
    warmup_bars: Annotated[int, Field(ge=1000)] = 1000
    """Earlier bars that a nightly run reads. More are read when a long window or period needs them."""
    split_tolerance: Annotated[float, Field(gt=0, lt=0.5)] = 0.25
    """How near a jump must come to a listed split to be that split, as a share of the ratio's logarithm."""
    small_split: Annotated[float, Field(ge=1)] = 1.2
    """A smaller ratio looks like any day's move, so a source that adjusts its prices is trusted to show it."""
    split_slip_bars: Annotated[int, Field(ge=0, le=10)] = 3
    """How many bars from its listed date a split's jump is recognised, on a day of calm volume."""
    split_search_bars: Annotated[int, Field(ge=0, le=250)] = 30
    """How many bars from its listed date a large split's jump is recognised, if the volume steps by its ratio too."""
    large_split: Ratio = 2.0
    """The smallest ratio, either way up, that is looked for that far from its listed date, or turned over."""
    unit_tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """How near a jump must come to a hundredfold to be a change of unit, as a difference of logarithms."""
    heavy_volume: Ratio = 3
    """A jump on this many times the volume that a split or a change of unit would explain is not taken for one."""
    splits: dict[Symbol, dict[dt.date, Positive]] = {}
    """Your word on a ticker's day: new shares per old one, or 1 for no split, as `{ XYZ = { 2024-01-26 = 1.5 } }`."""
    adj_close_jump: Ratio = 1.15
    """A file's adjusted close is set aside on a day when it moves by this ratio more than the close does."""
    frozen_bars: Annotated[int, Field(ge=1, le=200)] = 5
    """After this many unchanged bars on no volume, a ticker is not trading. Four times as many if volume is unknown."""
    bad_prints: BadPrintSettings = BadPrintSettings()


class RegimeSettings(Section):
    """The regime tree."""

    window: Annotated[int, Field(ge=10, le=1000)] = 60
    """Returns behind `volatility`, and closes behind `hurst` and `cumulative_return`."""
    volatility_threshold: Positive = 0.40
    """Annualised volatility above which a ticker is `volatile`."""
    volatility_thresholds: dict[str, Positive] = {}
    """The same [by group](method.md#a-threshold-for-a-group), as `{ coins = 1.0, Utilities = 0.3 }`."""
    adx_period: Window = 14
    """Period of the ADX."""
    adx_smoothing: Literal["wilder", "ema"] = "wilder"
    """`ema` smooths the ADX with alpha 2/(n+1) in place of Wilder's 1/n."""
    adx_threshold: Percent = 25
    """ADX above which a ticker is trending."""
    hurst_min_lag: Count = 2
    """Shortest lag of the Hurst fit."""
    hurst_max_lag: Window = 19
    """Longest lag of the Hurst fit."""
    hurst_threshold: Share = 0.5
    """Hurst exponent below which a ticker is `mean_reverting`."""
    confirmation_bars: Annotated[int, Field(ge=1, le=250)] = 3
    """Bars in a row that make a regime the `confirmed_regime`."""
    days_a_year: Positive = 252
    """Bars in a year of a five-day market."""
    days_a_year_seven_day: Positive = 365
    """Bars in a year of a seven-day market."""
    seven_day_share: Share = 0.23
    """Share of the window's bars on weekends above which a market counts as seven-day."""

    rising = (("hurst_min_lag", "hurst_max_lag"),)

    def bars_a_year(self, weekend_share: pl.Expr) -> pl.Expr:
        """The one test for a seven-day market, given the share of a ticker's bars for which `IS_WEEKEND` holds."""
        is_seven_day = weekend_share > self.seven_day_share
        return pl.when(is_seven_day).then(self.days_a_year_seven_day).otherwise(self.days_a_year)

    @model_validator(mode="after")
    def _fit_the_window(self) -> Self:
        if self.hurst_max_lag > self.window - 2:
            raise ValueError("hurst_max_lag must be at least 2 below window")
        if len({name.lower() for name in self.volatility_thresholds}) < len(self.volatility_thresholds):
            raise ValueError("volatility_thresholds names a group twice, since capitals make no difference")
        if 2 * self.adx_period > self.window + 1:
            raise ValueError("the ADX needs 2 x adx_period bars, which must not exceed window + 1")
        return self


class RegimeRules(Section):
    """The indicators and their reading in one regime."""

    strategy: Playbook
    """The style of trading that suits the regime."""
    rsi_period: Window = 14
    """Period of `rsi`."""
    oversold: Percent = 30
    """RSI below which the `below` signal applies."""
    overbought: Percent = 70
    """RSI above which the `above` signal applies."""
    below: tuple[Advice, Share]
    """`rsi_signal` and `rsi_confidence` when oversold."""
    above: tuple[Advice, Share]
    """`rsi_signal` and `rsi_confidence` when overbought."""
    between: tuple[Advice, Share] = (Advice.HOLD, 0.5)
    """`rsi_signal` and `rsi_confidence` otherwise."""
    macd: tuple[Window, Window, Window] = (12, 26, 9)
    """Fast, slow and signal periods of the MACD."""
    macd_positive: Advice = Advice.HOLD
    """`macd_signal` when the histogram is above 0."""
    macd_negative: Advice = Advice.HOLD
    """`macd_signal` when the histogram is below 0."""
    band_period: Window = 20
    """Bars in the Bollinger bands."""
    band_width: Positive = 2.0
    """Standard deviations from the middle to each band."""

    rising = (("oversold", "overbought"),)

    @model_validator(mode="after")
    def _keep_macd_order(self) -> Self:
        if self.macd[0] >= self.macd[1]:
            raise ValueError("the MACD's fast period must be below its slow one")
        return self


class SignalSettings(Section):
    """One table of rules for each regime."""

    trending_up: RegimeRules = RegimeRules(
        strategy=Playbook.TREND_FOLLOWING,
        below=(Advice.STRONG_BUY, 0.85),
        above=(Advice.WEAK_SELL, 0.60),
        macd_positive=Advice.BUY,
        macd_negative=Advice.WEAK_SELL,
    )
    trending_down: RegimeRules = RegimeRules(
        strategy=Playbook.TREND_FOLLOWING,
        below=(Advice.HOLD, 0.75),
        above=(Advice.STRONG_SELL, 0.80),
        between=(Advice.HOLD, 0.60),
        macd_negative=Advice.SELL,
    )
    mean_reverting: RegimeRules = RegimeRules(
        strategy=Playbook.MEAN_REVERSION, below=(Advice.BUY, 0.70), above=(Advice.SELL, 0.70)
    )
    volatile: RegimeRules = RegimeRules(
        strategy=Playbook.VOLATILITY_BREAKOUT,
        rsi_period=7,
        oversold=20,
        overbought=80,
        below=(Advice.WEAK_BUY, 0.60),
        above=(Advice.WEAK_SELL, 0.60),
        between=(Advice.HOLD, 0.40),
        macd=(8, 17, 9),
        band_period=10,
        band_width=2.5,
    )
    sideways: RegimeRules = RegimeRules(
        strategy=Playbook.RANGE_TRADING,
        rsi_period=21,
        oversold=35,
        overbought=65,
        below=(Advice.WEAK_BUY, 0.65),
        above=(Advice.WEAK_SELL, 0.65),
        band_width=1.5,
    )

    def by_regime(self) -> dict[MarketRegime, RegimeRules]:
        return {regime: getattr(self, regime.value) for regime in MarketRegime}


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


class MarketSettings(Section):
    """The home's market, and a ticker against it."""

    benchmark: Symbol = US.benchmark
    """What tickers are compared with, as with `--benchmark`. Unless it is set, that of most members' market."""
    currency: Currency = US.currency
    """The home's money, as with `--currency`. Unless it is set, that of the benchmark's market."""
    exchange: str = US.exchange
    """Whose days and hours the home keeps. Unless it is set, the benchmark's."""
    direction_bars: Window = 20
    """Bars in the ticker's return that is compared with the benchmark's direction, and in a US home QQQ's."""
    direction_band: NonNegative = 0.01
    """Return beyond which the ticker is going up or down."""
    correlation_bars: Annotated[int, Field(ge=3, le=1000)] = 63
    """Days shared with the benchmark behind the correlations and `beta`."""
    correlation_threshold: Share = 0.25
    """Size that one of the three correlations must reach, or the ticker is `decoupled`."""
    correlation_max_age_days: Count = 7
    """Calendar days after the last shared day for which the correlations still stand."""
    support_boost: NonNegative = 0.25
    """Share of conviction added by a fully confident macro verdict that supports the direction."""
    challenge_cut: Share = 0.5
    """Share of conviction removed by a fully confident macro verdict that challenges it."""

    @property
    def aligned_with(self) -> tuple[str, ...]:
        """The symbols behind `cross_asset_alignment`."""
        return tuple(dict.fromkeys((self.benchmark, QQQ))) if self.exchange == US.exchange else (self.benchmark,)

    @field_validator("exchange")
    @classmethod
    def _name_a_market(cls, exchange: str) -> str:
        if (market := market_of(exchange.strip().upper())) is None:
            raise ValueError(f"the choices are {', '.join(MARKETS)}")
        return market.exchange


class PriceSettings(Section):
    """Which tickers can be traded."""

    dollar_volume_bars: Window = 63
    """Bars behind `dollar_volume`."""
    liquid_dollar_volume: NonNegative = 1_000_000
    """`dollar_volume` from which a ticker `is_liquid`, in the home's currency. By default it is a round figure near a
    million US dollars, such as 100 million yen."""
    pinned_bars: Annotated[int, Field(ge=2, le=60)] = 10
    """Bars for which a price must have been still to be pinned."""
    pinned_range: Share = 0.01
    """A pinned stock's mean daily range is now below this share of its price, and was above it over the past year."""
    pinned_share: Share = 0.2
    """Share of the past year's mean daily range to which a pinned stock's has shrunk."""
    trust_range: Share = 0.0025
    """Mean daily range below which a ticker that trades in bursts is pinned, as a SPAC is by its trust. 0 is never."""
    trust_burst: Annotated[float, Field(ge=1)] = 4
    """A ticker trades in bursts when its mean money traded is over this multiple of its median."""

    def in_currency(self, currency: str) -> Self:
        return self.with_defaults(liquid_dollar_volume=about_a_million_dollars(currency))


class RiskSettings(Section):
    """The forecast of risk over the next 21 bars."""

    fall: Annotated[float, Field(ge=0.01, le=0.5)] = 0.1
    """The fall that `fall_odds` is about."""
    use_vix: bool = True
    """Whether the forecast of a ticker on New York's calendar reads the VIX."""
