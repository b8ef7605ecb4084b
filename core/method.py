"""The settings that decide a ticker's labels, gathered."""

from regimes.core.section import Section
from regimes.core.settings import BarSettings, MarketSettings, RegimeSettings, SignalSettings
from regimes.core.strategy_settings import StrategySettings

# Raise this when a release changes a formula, so that stored homes rebuild.
FORMULA_REVISION = 1

# After this many periods, Wilder's smoothing keeps e^-30 of where it started: less than rounding.
_PERIODS_TO_FORGET = 30


class Method(Section):
    bars: BarSettings = BarSettings()
    regime: RegimeSettings = RegimeSettings()
    signals: SignalSettings = SignalSettings()
    strategies: StrategySettings = StrategySettings()
    market: MarketSettings = MarketSettings()

    @property
    def first_label_bar(self) -> int:
        return self.regime.window + 1

    @property
    def warmup_bars(self) -> int:
        """Earlier bars from which a day's figures come out as they do from the whole history."""
        strategies, volatility = self.strategies, self.strategies.volatility
        rules = self.signals.by_regime().values()
        wilder_periods = [2 * self.regime.adx_period, volatility.atr_period, *(r.rsi_period for r in rules)]
        ema_periods = [strategies.trend.slow, *(rule.macd[1] + rule.macd[2] for rule in rules)]
        windows = [
            self.first_label_bar,
            self.market.direction_bars,
            2 * self.market.correlation_bars,
            volatility.window + max(volatility.baseline_window, volatility.percentile_window),
            strategies.mean_reversion.z_window,
            strategies.mean_reversion.band_period,
            strategies.momentum.volume_window,
            strategies.stat_arb.window,
            *strategies.momentum.windows,
            *(rule.band_period for rule in rules),
        ]
        needed = max(_PERIODS_TO_FORGET * max(wilder_periods), _PERIODS_TO_FORGET * max(ema_periods) // 2, *windows)
        return max(self.bars.warmup_bars, needed + self.regime.confirmation_bars)
