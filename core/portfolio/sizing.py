"""How many shares lose a chosen amount if the price reaches a stop."""

import math

from regimes.core.distances import Atrs, Distance, level_at, read_distance
from regimes.core.errors import BadInputError

# As multiples of the close or the entry. A price further off was meant as a distance, or is a slip.
_FURTHEST = (0.25, 2)


def entry_price(given: float | None, close: float) -> float:
    if given is not None and _is_far(given, close):
        raise BadInputError(f"--entry {given:g} will not do, as the close is {close:g}: give a price nearer to that")
    return close if given is None else given


def stop_price(given: float | str | Atrs, entry: float, atr: float, is_short: bool) -> float:
    """From a price, or from a distance such as `8%` or `2atr`."""
    sign, side = (1, "above") if is_short else (-1, "below")

    def away(distance: Distance) -> float:
        return to_tick(level_at(distance, entry, atr, sign), entry)

    read, has_unit = (given, True) if isinstance(given, Atrs) else read_distance("--stop", given)
    percent = 8.0
    if isinstance(read, Atrs):
        if 0 < read.atrs < math.inf:
            return away(read)
    elif has_unit:
        if 0 < read < 1:
            return away(read)
    elif not _is_far(read, entry):
        if (read - entry) * sign > 0:
            return read
    elif 0 < read < 100:
        percent = read * (100 if read < 1 else 1)
    raise BadInputError(
        f"--stop {given} will not do for an entry at {entry:g}: a stop goes below it, or above it with --short. "
        f"For {percent:g}% {side} the entry, type --stop {percent:g}% or --stop {away(percent / 100):g}"
    )


def _is_far(price: float, reference: float) -> bool:
    return not _FURTHEST[0] <= price / reference < _FURTHEST[1]


def to_tick(price: float, close: float) -> float:
    """To the cent, or to four figures where the close is under 10."""
    return round(price, max(2, 3 - math.floor(math.log10(close))))


def shares_for(price: float, stop: float, most_loss: float, most_value: float, decimals: int) -> tuple[float, bool]:
    """Rounded down, and negative if `stop` is above `price`. Also whether `most_value`, and not the stop, set them."""
    if stop <= 0 or stop == price:
        raise BadInputError(f"a stop of {stop:,.2f} will not do at a price of {price:,.2f}: give another with --stop")
    by_loss, by_value = most_loss / abs(price - stop), most_value / price
    # Rounded first, so that 99.99999999 shares are 100.
    count = math.floor(round(min(by_loss, by_value) * 10**decimals, 6)) / 10**decimals
    return (count if stop < price else -count) + 0.0, by_value < by_loss
