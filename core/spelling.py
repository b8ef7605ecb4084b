"""Reads what people type: a name in any case, a date, and a share with or without a percent sign."""

import datetime as dt
from collections.abc import Iterable
from difflib import get_close_matches

from regimes.core.errors import BadInputError


def known_name(kind: str, name: str, known: Iterable[str]) -> str:
    """The known spelling of `name`, whatever its case. A mistyped one is refused with a suggestion."""
    known = list(known)
    folded = {each.casefold(): each for each in known}
    if name in known:
        return name
    if name.casefold() in folded:
        return folded[name.casefold()]
    if close := get_close_matches(name.casefold(), folded, 1):
        raise BadInputError(f"there is no {kind} {name!r}; did you mean {folded[close[0]]}?")
    raise BadInputError(f"there is no {kind} {name!r}; the choices are: {', '.join(known) or 'none'}")


def number_or_percent(flag: str, given: float | str) -> tuple[float, bool]:
    """The number, and whether it came with a percent sign: `8%` is (0.08, True), and `0.08` is (0.08, False)."""
    text = str(given).strip()
    is_percent = text.endswith("%")
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        raise BadInputError(f"{flag} takes a number, or a percentage such as 8%, not {text!r}") from None
    return (number / 100 if is_percent else number), is_percent


def read_date(text: str) -> dt.date:
    try:
        return dt.date.fromisoformat(text)
    except ValueError:
        raise BadInputError(f"{text!r} is not a date such as 2024-03-08") from None


def read_instant(text: str) -> dt.datetime:
    try:
        instant = dt.datetime.fromisoformat(text)
    except ValueError:
        raise BadInputError(f"{text!r} is not a time such as 2022-07-13T08:30") from None
    if len(text) <= len("2022-07-13"):
        raise BadInputError(f"{text!r} has no time of day: add one, or use --date")
    return instant
