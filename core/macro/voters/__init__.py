"""The voters, in the order of their sentences. A new one is a file here and a line below."""

from pkgutil import resolve_name

from regimes.core.macro.voter import Voter

_DECLARED = (
    "markets:BENCHMARK_VOTER",
    "markets:QQQ_VOTER",
    "markets:VIX_VOTER",
    "markets:DOLLAR_VOTER",
    "economy:YIELD_CURVE",
    "economy:POLICY",
    "international:VOTER",
    "news:VOTER",
)
VOTERS: tuple[Voter, ...] = tuple(resolve_name(f"{__name__}.{name}") for name in _DECLARED)
