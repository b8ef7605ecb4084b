"""What a step has to report. Outcomes add up, and their sum goes into the run's record."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    counts: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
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
            self.notes + other.notes,
            {**self.failures, **other.failures},
            self.undelivered | other.undelivered,
            self.restated | other.restated,
            self.unknown_symbols + other.unknown_symbols,
        )


def fates(dataset: str, **rows: int) -> Outcome:
    """How many rows were `stored`, `repeated`, `deferred` or `quarantined`."""
    return Outcome({f"{dataset}_{fate}": count for fate, count in rows.items()})


def noted(*notes: str) -> Outcome:
    return Outcome(notes=notes)
