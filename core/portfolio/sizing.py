"""How many shares lose a chosen amount if the price reaches a stop."""

import math

from regimes.core.errors import BadInputError
from regimes.core.spelling import number_or_percent

# As a multiple of the close. A price further off was meant as a distance.
_FURTHEST_STOPS = (0.25, 2)


def stop_price(given: float | str, close: float, is_short: bool) -> float:
    """From a price, or from a distance such as `8%`."""
    number, is_percent = number_or_percent("--stop", given)
    sign, side = (1, "above") if is_short else (-1, "below")
    if is_percent and 0 < number < 1:
        return to_tick(close * (1 + sign * number), close)
    is_far = not _FURTHEST_STOPS[0] <= number / close < _FURTHEST_STOPS[1]
    if not (is_percent or is_far) and (number - close) * sign > 0:
        return number
    percent = number * (100 if number < 1 else 1) if is_far and not is_percent and 0 < number < 100 else 8
    example = to_tick(close * (1 + sign * percent / 100), close)
    raise BadInputError(
        f"--stop {given} will not do, as the close is {close:g}: a stop goes below it, or above it with --short. "
        f"For {percent:g}% {side} the close, type --stop {percent:g}% or --stop {example:g}"
    )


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
