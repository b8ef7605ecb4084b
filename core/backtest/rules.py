"""How a hit is traded."""

from dataclasses import dataclass

from regimes.core.distances import Atrs, Distance, in_words, read_distance
from regimes.core.errors import BadInputError
from regimes.core.evidence.settings import HIGHEST_COST_BP

LONGEST_HOLD = 2520
# A nearer exit is within a trade's costs, and is likelier a slip: 0.1% for 10%.
_NEAREST, _FURTHEST_TARGET = 0.0025, 100
_FEWEST_ATRS, _MOST_ATRS = 0.1, 100
_EXITS = {
    "stop": "the loss that ends a trade",
    "trail": "the retreat from its best price that ends a trade",
    "target": "the gain that ends a trade",
}


@dataclass(frozen=True)
class TradingRules:
    hold: int = 10
    """Bars from the entry to the exit, unless another exit comes first."""
    stop: Distance | None = None
    """The loss that ends a trade, as a fraction of its entry price or in ATRs of the signal's day."""
    short: bool | None = False
    """None if each hit has its own side."""
    max_positions: int | None = None
    cost_bp: float = 10.0
    """Of each purchase and each sale, in hundredths of a percent."""
    target: Distance | None = None
    """The gain that ends a trade."""
    trail: Distance | None = None
    """A stop that is measured from the best price since the entry."""

    def __post_init__(self) -> None:
        if not 1 <= self.hold <= LONGEST_HOLD:
            raise BadInputError(f"--hold must be from 1 to {LONGEST_HOLD} bars, not {self.hold}")
        for name, distance in self.levels.items():
            _check_exit(name, distance, has_unit=True)
        if self.max_positions is not None and self.max_positions < 1:
            raise BadInputError(f"--max-positions must be 1 or more, not {self.max_positions}")
        if not 0 <= self.cost_bp <= HIGHEST_COST_BP:
            raise BadInputError(f"--cost-bp must be from 0 to {HIGHEST_COST_BP}, not {self.cost_bp:g}")

    @property
    def levels(self) -> dict[str, Distance]:
        """The exits in use that rest as orders at a price."""
        return {name: distance for name in _EXITS if (distance := getattr(self, name)) is not None}

    @property
    def needs_atr(self) -> bool:
        return any(isinstance(distance, Atrs) for distance in self.levels.values())

    @property
    def unread_columns(self) -> list[str]:
        """Those that `MarketBars` can do without, which saves memory."""
        return [*([] if self.levels else ["high", "low"]), *([] if self.needs_atr else ["atr_ratio"])]

    @property
    def sides(self) -> tuple[int, ...]:
        """1 for longs and -1 for shorts."""
        return (1, -1) if self.short is None else (-1,) if self.short else (1,)

    @property
    def cost(self) -> float:
        return self.cost_bp / 10_000


def read_exit(name: str, given: float | str | None) -> Distance | None:
    """The `stop`, `trail` or `target`, from `8%`, `0.08` or `2atr`."""
    if given is None:
        return None
    distance, has_unit = read_distance(f"--{name}", given)
    _check_exit(name, distance, has_unit)
    return distance if isinstance(distance, Atrs) else round(distance, 12)


def _check_exit(name: str, distance: Distance, has_unit: bool) -> None:
    said = f"--{name} is {_EXITS[name]}"
    if isinstance(distance, Atrs):
        if not _FEWEST_ATRS <= distance.atrs <= _MOST_ATRS:
            raise BadInputError(f"{said}, from {_FEWEST_ATRS} to {_MOST_ATRS} ATR, not {in_words(distance)}")
        return
    furthest = _FURTHEST_TARGET if name == "target" else 1
    # A bare 5 is far likelier to mean 5% than 500%.
    if _NEAREST <= distance < (furthest if has_unit else 1):
        return
    slips = (abs(distance), abs(distance) / 100, abs(distance) * 100) if not has_unit or distance < 1 else ()
    meant = next((slip for slip in slips if _NEAREST <= slip < 1), 0.08)
    typed = in_words(distance) if has_unit else f"{distance:g}"
    raise BadInputError(
        f"{said}, from {_NEAREST:.2%} to under {furthest:,.0%}, not {typed}: "
        f"for {in_words(meant)}, type {in_words(meant)} or {meant:g}"
    )
