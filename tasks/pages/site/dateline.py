"""The line under a page's date: what is not current on that day, or in doubt, in a few words."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from regimes.core.findings import Finding, Kind
from regimes.core.prose import many
from regimes.tasks.pages.words import input_name

_MOST_NAMED = 3
# The gravest first.
_HEADS = {
    Kind.OVERDUE_INPUTS: "Overdue",
    Kind.STALE_ROWS: "Stale",
    Kind.HOLDING_STALE: "Stale",
    Kind.POSSIBLE_SPLIT: "In doubt",
    Kind.REPAIRED: "In doubt",
    Kind.STALE_TICKER: "Not trading",
    Kind.HOLDING_NOT_TRADING: "Not trading",
    Kind.NO_RATE: "No exchange rate",
    Kind.STALE_RATE: "Stale exchange rate",
    Kind.RATE_IN_DOUBT: "Exchange rate in doubt",
    Kind.REPORTS_MISSING: "Reports may be missing",
    Kind.SHUT: "From an earlier session",
    Kind.NO_LABEL: "No label",
}


@dataclass(frozen=True)
class Dateline:
    parts: list[tuple[str, str]]
    """Each a heading, with the names under it or their number."""
    findings: list[Finding]
    """Those that it sums up."""


def dateline(findings: Iterable[Finding]) -> Dateline:
    given, named = list(dict.fromkeys(findings)), defaultdict[str, list[str]](list)
    told = [each for kind in _HEADS for each in given if each.kind is kind]
    for each in told:
        named[_HEADS[each.kind]] += map(input_name, each.names) if each.kind is Kind.OVERDUE_INPUTS else each.names
    return Dateline([(head, _briefly(head, list(dict.fromkeys(names)))) for head, names in named.items()], told)


def _briefly(head: str, names: list[str]) -> str:
    noun = "input" if head == _HEADS[Kind.OVERDUE_INPUTS] else "ticker"
    return ", ".join(names) if len(names) <= _MOST_NAMED else many(len(names), noun)
