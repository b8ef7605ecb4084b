"""Names, counts and other people's text within a sentence."""

from collections.abc import Iterable

_NAMES_SHOWN = 12


def listed(names: Iterable[str]) -> str:
    names = list(names)
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def many(count: int, noun: str) -> str:
    """As in "1 bar" and "1,200 bars"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def printable(text: str) -> str:
    """Without the control characters by which a headline or a name could drive a terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() or each == "\n" else " " for each in text)
