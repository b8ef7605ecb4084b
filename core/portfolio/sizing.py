"""How many shares lose a chosen amount if the price reaches a stop."""

import math
from dataclasses import dataclass

from regimes.core.errors import BadInputError


@dataclass(frozen=True)
class Position:
    shares: float
    """Negative for a short."""
    value: float
    money_at_risk: float
    """The loss if it is closed at the stop itself. A gap through the stop loses more."""
    is_capped: bool
    """Whether the largest position allowed, and not the stop, set the size."""


def position(price: float, stop: float, most_loss: float, most_value: float, decimals: int = 0) -> Position:
    """Long if `stop` is below `price`, and short if above. Shares are rounded down, to so many `decimals`."""
    if stop <= 0 or stop == price:
        raise BadInputError(f"a stop of {stop:,.2f} will not do at a price of {price:,.2f}: give another with --stop")
    distance = abs(price - stop)
    by_loss, by_value = most_loss / distance, most_value / price
    # Rounded first, so that 99.99999999 shares are 100.
    count = math.floor(round(min(by_loss, by_value) * 10**decimals, 6)) / 10**decimals
    shares = (count if stop < price else -count) + 0.0
    return Position(shares, round(shares * price, 2), round(count * distance, 2), by_value < by_loss)
