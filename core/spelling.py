"""Forgives a name its case, and suggests the one that was meant."""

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
