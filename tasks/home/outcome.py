"""What a step has to report. Outcomes add up, and their sum goes into the run's record."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from regimes.core.findings import Finding, Kind

ROW_COUNTS = ("stored", "repeated", "deferred", "quarantined")
"""What can become of a row that is read."""


@dataclass(frozen=True)
class Outcome:
    counts: Mapping[str, int] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    failures: Mapping[str, str] = field(default_factory=dict)
    """What could not be fetched or was refused, with the reason."""
    undelivered: frozenset[str] = frozenset()
    """Tickers that a provider failed to deliver, which the gate still counts as active."""
    restated: frozenset[str] = frozenset()
    """Tickers whose stored bars were put on a new basis."""
    unknown_symbols: tuple[str, ...] = ()

    def __add__(self, other: "Outcome") -> "Outcome":
        counts = Counter(self.counts)
        counts.update(other.counts)
        return Outcome(
            counts,
            self.findings + other.findings,
            {**self.failures, **other.failures},
            self.undelivered | other.undelivered,
            self.restated | other.restated,
            self.unknown_symbols + other.unknown_symbols,
        )


def counted(dataset: str, **rows: int) -> Outcome:
    """How many rows there were of each of `ROW_COUNTS`."""
    return Outcome({f"{dataset}_{name}": count for name, count in rows.items()})


def noted(*notes: Finding | str) -> Outcome:
    """For the run's record. A bare sentence is a note that nothing needs to tell from the others."""
    return Outcome(findings=tuple(Finding(Kind.NOTE, text=note) if isinstance(note, str) else note for note in notes))
