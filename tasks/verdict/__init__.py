"""Answers from the published file: the macro verdict, a ticker's explanation and the morning brief."""

from regimes.core.verdict.explanation import Explanation
from regimes.core.verdict.models import MacroVerdict
from regimes.tasks.verdict.explain import explain_ticker
from regimes.tasks.verdict.macro import macro_verdict

__all__ = ["Explanation", "MacroVerdict", "explain_ticker", "macro_verdict"]
