from regimes.core.risk.exposure import ExposureSettings
from regimes.core.settings import RiskSettings

__all__ = ["ExposureSettings", "RiskSettings"]
