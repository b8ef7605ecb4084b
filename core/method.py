"""The settings that decide a ticker's labels, gathered."""

from regimes.core.section import Section
from regimes.core.settings import (
    BarSettings,
    MarketSettings,
    PriceSettings,
    RegimeSettings,
    RiskSettings,
    SignalSettings,
    StrategySettings,
)

# Raise this when a release changes a formula, so that stored homes rebuild.
FORMULA_REVISION = 5


class Method(Section):
    bars: BarSettings = BarSettings()
    regime: RegimeSettings = RegimeSettings()
    signals: SignalSettings = SignalSettings()
    strategies: StrategySettings = StrategySettings()
    market: MarketSettings = MarketSettings()
    price: PriceSettings = PriceSettings()
    risk: RiskSettings = RiskSettings()

    @property
    def first_label_bar(self) -> int:
        return self.regime.window + 1
