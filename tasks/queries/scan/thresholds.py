"""A condition that reads RSI alike in every regime gets a warning, in a scan and in a backtest."""

from regimes.core.findings import Finding, Kind
from regimes.tasks.queries.scan.scope import words_in

_RSI = {"rsi", "rsi_14"}
_REGIME = {"regime", "confirmed_regime", "strategy", "rsi_signal", "rsi_action"}


def rsi_without_regime(*conditions: str) -> list[Finding]:
    words = set(words_in(*conditions))
    return [Finding(Kind.RSI_WITHOUT_REGIME)] if words & _RSI and not words & _REGIME else []
