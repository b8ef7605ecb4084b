"""How a hit is traded."""

from dataclasses import dataclass

from regimes.core.errors import BadInputError

LONGEST_HOLD = 2520
_HIGHEST_COST_BP = 1000


@dataclass(frozen=True)
class Rules:
    hold: int = 10
    """Bars from the entry to the exit, unless the stop or the exit condition comes first."""
    stop: float | None = None
    """The loss that ends a trade, as a fraction of its entry price."""
    short: bool = False
    max_positions: int | None = None
    cost_bp: float = 10
    """Of each purchase and each sale, in hundredths of a percent."""

    def __post_init__(self) -> None:
        if not 1 <= self.hold <= LONGEST_HOLD:
            raise BadInputError(f"--hold must be from 1 to {LONGEST_HOLD} bars, not {self.hold}")
        if self.stop is not None and not 0 < self.stop < 1:
            raise BadInputError(f"--stop is a fraction between 0 and 1, as 0.08 for 8%, not {self.stop:g}")
        if self.max_positions is not None and self.max_positions < 1:
            raise BadInputError(f"--max-positions must be 1 or more, not {self.max_positions}")
        if not 0 <= self.cost_bp <= _HIGHEST_COST_BP:
            raise BadInputError(f"--cost-bp must be from 0 to {_HIGHEST_COST_BP}, not {self.cost_bp:g}")

    @property
    def side(self) -> int:
        return -1 if self.short else 1

    @property
    def cost(self) -> float:
        return self.cost_bp / 10_000
