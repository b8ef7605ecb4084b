"""How a stored column is declared. Its DDL, comment, dictionary entry, manual entry and warm-up derive from this."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any

import polars as pl

Warmup = Callable[[Any], int]


class Unit(StrEnum):
    """Each value completes a column's meaning, after a comma."""

    FRACTION = "as a fraction"
    PERCENT = "in percent"
    PERCENTAGE_POINTS = "in percentage points"
    INDEX_POINTS = "in index points"
    ZERO_TO_ONE = "0 to 1"
    ZERO_TO_HUNDRED = "0 to 100"
    ONE_TO_NINETY_NINE = "1 to 99"
    MINUS_ONE_TO_ONE = "-1 to 1"
    CURRENCY = "in the ticker's currency"
    HOME_CURRENCY = "in the home's currency"
    MULTIPLE = "as a multiple"
    DEVIATIONS = "in standard deviations"
    TRADING_DAYS = "in trading days"
    CALENDAR_DAYS = "in calendar days"
    COUNT = "as a count"
    UNITLESS = "unitless"
    OWN = "in its own unit"


class Role(StrEnum):
    """What a column is to the strategy or rule that gives it."""

    SIGNAL = "signal"
    CONFIDENCE = "confidence"
    METRIC = "metric"


@dataclass(frozen=True)
class Column:
    name: str
    dtype: pl.DataType | type[pl.DataType]
    meaning: str
    """Without its unit, allowed values or last full stop. `{regime.window}` stands for that setting's value."""
    unit: Unit | None = None
    _: KW_ONLY
    note: str = ""
    """Whole sentences that follow, such as what NULL means. They too may name settings."""
    allowed: tuple[str, ...] = ()
    """Every value that a label can take."""
    warmup: Warmup = lambda _: 0
    """Given the settings, the earlier bars from which a day's value comes out as it does from the whole history."""
    is_required: bool = False
    """Whether it is never NULL."""
    is_withheld: bool = False
    """Whether a stale row leaves it NULL, as it does everything that invites a trade."""
    is_tracked: bool = False
    """Whether a change to a published value is listed in `label_revisions`."""
    strategy: str | None = None
    """The strategy that gives it."""
    role: Role | None = None

    def comment(self, settings: object) -> str:
        """The meaning, with the unit or allowed values, in the windows and thresholds of these settings."""
        unit = f", {self.unit}" if self.unit else ""
        allowed = f": {', '.join(self.allowed[:-1])} or {self.allowed[-1]}" if len(self.allowed) > 1 else ""
        return f"{with_settings(self.meaning, settings)}{unit}{allowed}. {with_settings(self.note, settings)}".rstrip()


def label(name: str, values: Iterable[str], meaning: str, **details: Any) -> Column:
    """A column of words from a closed vocabulary, such as a `StrEnum`. Its changes are tracked."""
    allowed = tuple(map(str, values))
    return Column(name, pl.Enum(allowed), meaning, allowed=allowed, **{"is_tracked": True, **details})


def number(name: str, unit: Unit, meaning: str, **details: Any) -> Column:
    return Column(name, pl.Float64, meaning, unit, **details)


@dataclass(frozen=True)
class Table:
    name: str
    meaning: str
    """What one row is, in whole sentences, which may name settings."""
    columns: tuple[Column, ...]


def schema_of(columns: Iterable[Column]) -> pl.Schema:
    return pl.Schema({column.name: column.dtype for column in columns})


def with_settings(text: str, settings: object) -> str:
    """Puts each setting's value in the place of its `{dotted.name}`."""
    return text.replace("{", "{0.").format(settings)
