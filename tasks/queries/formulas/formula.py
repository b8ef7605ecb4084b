"""What a condition, a ranking's key or a column becomes once it is read. All else about it follows from this value."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

from regimes.core.figures.looking_back import EMA_MEMORY_PERIODS
from regimes.tasks.warehouse.database import identifier

LONGEST_WINDOW = 1000
# An EMA forgets a bar to a part in 400 in this many periods.
_EMA_REACH_PERIODS = 3


class Powers(NamedTuple):
    """A figure is in proportion to each of these, raised to its power."""

    price: float = 0
    volume: float = 0
    benchmark: float = 0
    is_log: bool = False
    """Whether it is the logarithm of such a figure."""

    def times(self, factor: float) -> "Powers":
        return Powers(factor * self.price, factor * self.volume, factor * self.benchmark, self.is_log)

    def plus(self, other: "Powers") -> "Powers":
        sums = (self.price + other.price, self.volume + other.volume, self.benchmark + other.benchmark)
        return Powers(*sums, any(sums) and (self.is_log or other.is_log))

    @property
    def under_a_split(self) -> "Powers":
        """A split takes from the price what it gives to the volume."""
        return Powers(self.price - self.volume, 0, self.benchmark, self.is_log).plus(PURE)


PURE = Powers()
_UNITS: dict[Powers | None, str] = {
    Powers(price=1): "close",
    Powers(benchmark=1): "close",
    Powers(volume=1): "volume",
    Powers(price=1, volume=1): "dollar_volume",
}


class Step(StrEnum):
    COLUMN = auto()
    """Of `latest_scan`, or of the market's row."""
    PRICE = auto()
    """One that only the bars have, such as `open`."""
    SQL = auto()
    GAP = auto()
    DIFFERENCE = auto()
    OLD_SPLIT = auto()
    """The date of a possible split that is too old for the column `doubt`."""
    RANK_OF = auto()
    AGO = auto()
    SMA = auto()
    EMA = auto()
    STDEV = auto()
    HIGHEST = auto()
    LOWEST = auto()
    TIMES = auto()


WINDOWS = (Step.AGO, Step.SMA, Step.EMA, Step.STDEV, Step.HIGHEST, Step.LOWEST, Step.TIMES)
CROSSES = ("crosses_above", "crosses_below")
FUNCTIONS = (*WINDOWS, *CROSSES, Step.RANK_OF)
_WITHIN_A_ROW = (Step.SQL, Step.GAP, Step.DIFFERENCE)


@dataclass(frozen=True, eq=False)
class Formula:
    step: Step
    body: str = ""
    """A column's name, or SQL that calls each part by its `key`."""
    parts: tuple["Formula", ...] = ()
    bars: int = 0
    powers: Powers | None = PURE
    """None if a split would change it in no simple proportion, as it does `close > 10`."""
    text: str = ""
    """As it was typed, if it was."""
    hindsight: str | None = None
    """Why it could know more than its day did. Like `remarks`, this is set on the whole of what was typed."""
    remarks: tuple[str, ...] = ()

    @cached_property
    def key(self) -> str:
        """The same for two that give the same values, however they were typed. It names their column in a frame."""
        if self.step in (Step.COLUMN, Step.PRICE):
            return self.body
        described = repr((self.step.value, self.body, [part.key for part in self.parts], self.bars))
        return f"#{blake2b(described.encode(), digest_size=8).hexdigest()}"

    @property
    def sql(self) -> str:
        return self.body if self.step is Step.SQL else identifier(self.key)

    @property
    def operands(self) -> tuple["Formula", ...]:
        """What `sql` refers to."""
        return self.parts if self.step is Step.SQL else (self,)

    @cached_property
    def inputs(self) -> tuple["Formula", ...]:
        """The columns, prices and look-backs that a row needs, for the rest to be worked out within it."""
        return inputs_of(self.parts) if self.step in _WITHIN_A_ROW else (self,)

    @cached_property
    def columns(self) -> frozenset[str]:
        """All that it reads, on any bar."""
        own = [self.body] if self.step in (Step.COLUMN, Step.PRICE) else []
        return frozenset(own).union(*(part.columns for part in self.parts))

    @property
    def unit_of(self) -> str | None:
        """A column of `latest_scan` that is in the same unit, if one can be told."""
        if self.step is Step.COLUMN:
            return self.body
        if self.powers == PURE and self.step in WINDOWS and self.step is not Step.TIMES:
            return self.parts[0].unit_of
        return _UNITS.get(self.powers)

    @property
    def reads_bars(self) -> bool:
        return any(each.step is not Step.COLUMN for each in self.inputs)

    def sources(self, back: int = 0) -> Iterator[tuple["Formula", int]]:
        """What must be read for it, each with its warm-up in bars. A rank is read, since it needs every ticker."""
        for each in self.inputs:
            if each.step in WINDOWS:
                yield from each.parts[0].sources(back + each._bars_back(EMA_MEMORY_PERIODS))
                yield CLOSE, back + each._bars_back(EMA_MEMORY_PERIODS)
            else:
                yield each, back + each.bars

    @cached_property
    def reach(self) -> int:
        """How many earlier bars can tell on it."""
        return self._bars_back(_EMA_REACH_PERIODS) + max((part.reach for part in self.parts), default=0)

    def _bars_back(self, ema_periods: int) -> int:
        if self.step in (Step.AGO, Step.EMA):
            return self.bars * (ema_periods if self.step is Step.EMA else 1)
        return 0 if self.step is Step.PRICE else max(self.bars - 1, 0)


CLOSE = Formula(Step.COLUMN, "close")


def distinct(formulas: Iterable[Formula]) -> tuple[Formula, ...]:
    """Of those that are the same, the first that has a text."""
    found: dict[str, Formula] = {}
    for each in formulas:
        if each.key not in found or not found[each.key].text:
            found[each.key] = each
    return tuple(found.values())


def inputs_of(formulas: Iterable[Formula]) -> tuple[Formula, ...]:
    return distinct(each for formula in formulas for each in formula.inputs)


def figures_of(formulas: Iterable[Formula]) -> dict[str, Formula]:
    """The inputs that the user named, by those names."""
    return {each.text: each for each in inputs_of(formulas) if each.text}


def joined(sql: str, formulas: Iterable[Formula]) -> Formula:
    """SQL that is made of the `sql` of these."""
    return Formula(Step.SQL, sql, distinct(each for formula in formulas for each in formula.operands))


@dataclass(frozen=True)
class SortKey:
    formula: Formula
    manner: str = ""
    """Such as DESC."""
