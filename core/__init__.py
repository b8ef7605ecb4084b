"""Pure calculation: frames in, frames out. This is also the library."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regimes.core.errors import BadInputError, RegimesError, TooFewBarsError
    from regimes.core.labels.strategies import Opinion, Strategy, signal_where
    from regimes.core.library import Detection, compute_snapshots, detect_regime, explain_forecast
    from regimes.core.method import Method
    from regimes.core.vocabulary import MarketRegime

__all__ = [
    "BadInputError", "Detection", "MarketRegime", "Method", "Opinion", "RegimesError", "Strategy", "TooFewBarsError",
    "compute_snapshots", "detect_regime", "explain_forecast", "signal_where",
]  # fmt: skip


def __getattr__(name: str) -> object:
    # Loaded on first use, so that a command that only reads does not pay for the calculations' imports.
    if name in __all__:
        for module in ("errors", "vocabulary", "method", "labels.strategies", "library"):
            if hasattr(found := import_module(f"{__name__}.{module}"), name):
                return getattr(found, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
