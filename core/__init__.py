"""Pure calculation: frames in, frames out. This is also the library."""

from regimes.core.errors import BadInputError, RegimesError, TooFewBarsError
from regimes.core.labels import MarketRegime
from regimes.core.library import Detection, compute_snapshots, detect_regime
from regimes.core.method import Method
from regimes.core.strategies import Opinion, Strategy, signal_where

__all__ = [
    "BadInputError",
    "Detection",
    "MarketRegime",
    "Method",
    "Opinion",
    "RegimesError",
    "Strategy",
    "TooFewBarsError",
    "compute_snapshots",
    "detect_regime",
    "signal_where",
]
