"""How a hit is traded."""

from dataclasses import dataclass

from regimes.core.errors import BadInputError
from regimes.core.evidence.settings import HIGHEST_COST_BP
from regimes.core.spelling import number_or_percent

LONGEST_HOLD = 2520
# A nearer stop is within a trade's costs, and is likelier a slip: 0.1% for 10%.
_NEAREST_STOP = 0.0025


@dataclass(frozen=True)
class TradingRules:
    hold: int = 10
    """Bars from the entry to the exit, unless the stop or the exit condition comes first."""
    stop: float | None = None
    """The loss that ends a trade, as a fraction of its entry price."""
    short: bool | None = False
    """None if each hit has its own side."""
    max_positions: int | None = None
    cost_bp: float = 10
    """Of each purchase and each sale, in hundredths of a percent."""

    def __post_init__(self) -> None:
        if not 1 <= self.hold <= LONGEST_HOLD:
            raise BadInputError(f"--hold must be from 1 to {LONGEST_HOLD} bars, not {self.hold}")
        if self.stop is not None and not _is_a_stop(self.stop):
            raise _absurd_stop(f"{self.stop:g}", self.stop)
        if self.max_positions is not None and self.max_positions < 1:
            raise BadInputError(f"--max-positions must be 1 or more, not {self.max_positions}")
        if not 0 <= self.cost_bp <= HIGHEST_COST_BP:
            raise BadInputError(f"--cost-bp must be from 0 to {HIGHEST_COST_BP}, not {self.cost_bp:g}")

    @property
    def sides(self) -> tuple[int, ...]:
        """1 for longs and -1 for shorts."""
        return (1, -1) if self.short is None else (-1,) if self.short else (1,)

    @property
    def cost(self) -> float:
        return self.cost_bp / 10_000


def read_stop(given: float | str | None) -> float | None:
    """As a fraction, from `8%` or `0.08`."""
    if given is None:
        return None
    stop, is_percent = number_or_percent("--stop", given)
    if not _is_a_stop(stop):
        raise _absurd_stop(f"{100 * stop:g}%" if is_percent else f"{stop:g}", stop)
    return round(stop, 12)


def _is_a_stop(fraction: float) -> bool:
    return _NEAREST_STOP <= fraction < 1


def _absurd_stop(typed: str, fraction: float) -> BadInputError:
    slips = (abs(fraction), abs(fraction) / 100, abs(fraction) * 100) if not typed.endswith("%") or fraction < 1 else ()
    meant = next(filter(_is_a_stop, slips), 0.08)
    return BadInputError(
        f"--stop is the loss that ends a trade, from {_NEAREST_STOP:.2%} to under 100%, not {typed}: "
        f"for {100 * meant:g}%, type {100 * meant:g}% or {meant:g}"
    )
