"""How far a stop or a target lies from a price: a share of it, or so many average true ranges."""

import re
from dataclasses import dataclass
from typing import TypeVar

from regimes.core.errors import BadInputError
from regimes.core.schemas import Floats
from regimes.core.spelling import number_or_percent

_IN_ATRS = re.compile(r"(.*?)[\s*x\u00d7-]*atrs?", re.IGNORECASE)
Prices = TypeVar("Prices", float, Floats)


@dataclass(frozen=True)
class Atrs:
    atrs: float


Distance = float | Atrs
"""A plain number is a fraction of the price."""


def read_distance(flag: str, given: float | str) -> tuple[Distance, bool]:
    """From `8%`, `2atr` or a bare number, and whether it had a unit."""
    text = str(given).strip()
    try:
        if found := _IN_ATRS.fullmatch(text):
            return Atrs(float(found[1])), True
        return number_or_percent(flag, text)
    except (ValueError, BadInputError):
        raise BadInputError(f"{flag} takes a distance such as 8% or 2atr, not {text[:40]!r}") from None


def level_at(distance: Distance, price: Prices, atr: Prices, direction: int) -> Prices:
    """The price that far above `price`, or below it if `direction` is -1."""
    return price + direction * (distance.atrs * atr if isinstance(distance, Atrs) else distance * price)


def in_words(distance: Distance) -> str:
    return f"{distance.atrs:g} ATR" if isinstance(distance, Atrs) else f"{100 * distance:g}%"
