"""Plain text in titled blocks, 80 columns wide."""

import textwrap
from collections.abc import Iterable

_WIDTH, _MARGIN = 80, 12


def page(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def block(title: str, items: Iterable[str]) -> list[str]:
    """Items one under another, with the title in the margin of the first."""
    return [
        line
        for place, item in enumerate(items)
        for line in wrapped(item, ("" if place else title).ljust(_MARGIN), " " * (_MARGIN + 2))
    ]


def wrapped(text: str, first: str, later: str) -> list[str]:
    # Headlines, names and events are other people's text, and could hold a terminal's control codes.
    plain = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(plain, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def number(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else format(value, form)
