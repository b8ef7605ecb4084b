"""Names and counts within a sentence."""

from collections.abc import Iterable

_NAMES_SHOWN = 12


def listed(names: Iterable[str]) -> str:
    names = list(names)
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def many(count: int, noun: str) -> str:
    """As in "1 bar" and "1,200 bars"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
