"""Bounds on what any flag or setting can hold, far above real use."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from regimes.core.errors import BadInputError

MAX_SETTINGS_BYTES = 1_000_000
_MAX_DEPTH, _MAX_WHOLE, _MAX_NUMBER = 20, 10**9, 10**15
# A span of time is added to a date, which must stay within the calendar.
_MAX_SPAN, _SPANS = 100_000, ("_seconds", "_minutes", "_hours", "_days", "warmup_bars")
TOO_DEEP = f"it is over the limit of {_MAX_DEPTH} levels of nesting"
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\."""
_DEEP_KEY = re.compile(rf"(?:^[ \t\[]*+|[{{,])(?:{_KEY_PART}){{{_MAX_DEPTH}}}", re.MULTILINE)


def parse_toml(text: str) -> dict[str, Any]:
    # The parser's time grows with the square of a key's parts.
    if _DEEP_KEY.search(text):
        raise BadInputError(TOO_DEEP)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadInputError(TOO_DEEP) from None


def past_limits(value: object, *place: str, depth: int = 0) -> Iterator[tuple[list[str], str]]:
    """Each place in `value` that is past a limit, and the problem in words."""
    if depth > _MAX_DEPTH:
        yield [*place], f"{'.'.join(place)}: {TOO_DEEP}"
    elif isinstance(value, BaseModel | Mapping):
        for key, part in dict(value).items():
            yield from past_limits(part, *place, str(key), depth=depth + 1)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from past_limits(part, *place, depth=depth + 1)
    elif isinstance(value, int | float):
        largest = _MAX_SPAN if place[-1].endswith(_SPANS) else _MAX_WHOLE if isinstance(value, int) else _MAX_NUMBER
        if not abs(value) <= largest:  # nor is NaN
            yield [*place], f"{'.'.join(place)}: give a number within the limit of ±{largest:,}"
