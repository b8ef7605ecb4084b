"""Which jumps are splits or changes of unit. One that a real move could also give is kept, and marked as in doubt."""

import datetime as dt
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from regimes.core.bars.tape import Tape, is_unit_sized
from regimes.core.bars.units import UNIT
from regimes.core.schemas import Floats
from regimes.core.vocabulary import DECIMALS

# A real move is seldom this large, and then hardly on a split's own day and of its very ratio.
_UNMISTAKABLE = 5
# A real halving can double the volume for a week, so a step in volume vouches only for a deeper fall.
_DEEP_FALL = 3
_QUIET_VOLUME = 2
_QUIET_TURNOVER = 1.5
_VOLUME_NOISE = 3
_BURST = 2.5
_LEVEL_BARS = 5
_RANGE_SHARE = 1 / 3
_ORDINARY_RANGES = 2.5
_NARROW_RANGE = 0.03
_WILD_RANGE = math.log(1.5)
_ORDINARY_DEVIATIONS = 3
_MEDIAN_DEVIATION = 0.6745  # the median size of a standard normal

_SMALLEST_MOVE = 1.4
# Wide enough for a 2:1 split on a day that opens 10% up.
_SMALLEST_GAP = 1.8
_WIDEST_RANGE = 1.25
_DOUBTED_RANGE_SHARE = 1 / 4
# Stocks do lose a third overnight, so only a very plain day passes for a 3:2 split.
_THREE_FOR_TWO, _PLAIN_MISS, _PLAIN_RANGE, _PLAIN_TURNOVER = 1.5, 0.05, 1.1, 2
_COMMON_RATIOS = (1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 35, 40, 50, 60, 75, 100)


@dataclass
class Jumps:
    """By row."""

    splits: dict[int, float] = field(default_factory=dict)
    units: dict[int, float] = field(default_factory=dict)
    inferred: set[int] = field(default_factory=set)
    """Those of the two where a real move was also possible."""
    kept: dict[int, int] = field(default_factory=dict)
    """Those that may be either, and stay, with the bars until the listing that says so."""
    denied: set[int] = field(default_factory=set)
    """Those that fit a listed split which the user denies."""
    unseen: set[int] = field(default_factory=set)
    """Declared splits that the prices do not show."""


def find_jumps(tape: Tape, fall: Floats) -> Jumps:
    """`fall` is the logarithm of the close before over each bar's own."""
    jumps = Jumps()
    for row, ratio in tape.declared.items():
        # Once the source has mended its prices, the declared split must not be applied again.
        if _is_nearer_to(ratio, fall[row]):
            jumps.splits[row] = ratio
        elif ratio != 1:
            jumps.unseen.add(row)
        elif (listed_ratio := tape.bars["split"][row] or 1) != 1:
            jumps.denied.update(_matches(tape, fall, row, listed_ratio))
    for listed, ratio in listed_splits(tape):
        if tape.bars["is_as_traded"][listed] and _is_nearer_to(ratio, fall[listed]):
            jumps.splits[listed] = ratio
        else:
            _look_around(tape, fall, listed, ratio, jumps)
    for row in np.flatnonzero(is_unit_sized(fall, tape.settings)).tolist():
        if row in jumps.splits or row in tape.declared or not tape.may_change_unit(row):
            continue
        if tape.is_busy(row, 1) or tape.ranges[row] > _WILD_RANGE:
            jumps.kept[row] = 0
        else:
            jumps.units[row] = UNIT ** math.copysign(1, fall[row])
            jumps.inferred.add(row)
    jumps.kept = {row: lag for row, lag in jumps.kept.items() if row not in jumps.splits and row not in jumps.units}
    return jumps


def listed_splits(tape: Tape) -> Iterator[tuple[int, float]]:
    """Without those on which the user has had a say."""
    split = pl.col("split")
    listed = tape.bars.select("split").with_row_index().filter(split > 0, split != 1)
    return ((row, ratio) for row, ratio in listed.rows() if row not in tape.declared)


def rows_near(tape: Tape, listed: int, reach: int) -> list[int]:
    """The listed row first, then the others of its history in order."""
    history = tape.bars["history"]
    first = max(tape.first_row(listed), listed - reach)
    count = int((history[first : listed + reach + 1] == history[listed]).sum())
    return [listed, *(row for row in range(first, first + count) if row != listed)]


def _is_nearer_to(ratio: float, fall: float) -> bool:
    """Than to no jump at all."""
    return bool(abs(fall - math.log(ratio)) < abs(fall))


def _matches(tape: Tape, fall: Floats, listed: int, ratio: float) -> Iterator[int]:
    """A source may date a split wrongly, apply it to part of the history, or apply it twice, which turns it over."""
    settings, size = tape.settings, abs(math.log(ratio))
    is_small, is_large = size < math.log(settings.small_split), size >= math.log(settings.large_split)
    if is_small and tape.bars["is_adjusted"][listed]:
        return
    reach = 0 if is_small else max(settings.split_slip_bars, settings.split_search_bars * is_large)
    for row in rows_near(tape, listed, reach):
        may_be_turned = is_large and row <= listed + settings.split_slip_bars
        is_match = abs(abs(fall[row]) - size) < settings.split_tolerance * size
        if is_match and (may_be_turned or fall[row] * math.log(ratio) > 0):
            yield row


def _look_around(tape: Tape, fall: Floats, listed: int, ratio: float, jumps: Jumps) -> None:
    settings, ways_found = tape.settings, set()
    is_large = abs(math.log(ratio)) >= math.log(settings.large_split)
    for row in _matches(tape, fall, listed, ratio):
        if row in jumps.splits or row in tape.declared:
            continue
        is_upright = fall[row] * math.log(ratio) > 0
        match = _Match(tape, fall, row, listed, ratio if is_upright else 1 / ratio)
        if row == listed and is_upright:
            is_split = match.is_split_on_its_day()
        elif ratio < 1 and not is_upright:
            # Stocks do crash around a reverse split.
            is_split = row == listed and match.is_clean_step() and match.has_rescaled_volume()
        else:
            is_slip = abs(row - listed) <= settings.split_slip_bars and is_upright not in ways_found
            is_split = match.is_clean_step() and (
                (is_slip and match.is_calm(is_upright)) or (is_large and match.has_rescaled_volume())
            )
        if is_split:
            jumps.splits[row] = match.ratio
            ways_found.add(is_upright)
            if not (row == listed and is_upright and match.is_beyond_doubt()):
                jumps.inferred.add(row)
        else:
            jumps.kept.setdefault(row, max(listed - row, 0))


@dataclass(frozen=True)
class _Match:
    """A jump of about `ratio` on `row`, near the split listed on row `listed`."""

    tape: Tape
    fall: Floats
    row: int
    listed: int
    ratio: float

    @property
    def size(self) -> float:
        return abs(math.log(self.ratio))

    def is_split_on_its_day(self) -> bool:
        """Date and ratio are evidence enough, unless the move came after the open or on heavy volume."""
        return self.size >= math.log(_UNMISTAKABLE) or not self._has_signs_of_news()

    def is_beyond_doubt(self) -> bool:
        """For a split on its day: whether no real move looks like this."""
        if self.tape.seldom_trades(self.tape.before(self.row)):
            return False
        if self.size >= math.log(_UNMISTAKABLE):
            return not self._has_signs_of_news()
        tape, is_small = self.tape, self.size < math.log(self.tape.settings.small_split)
        is_narrow = bool(tape.ranges[self.row] < _RANGE_SHARE * self.size)
        return is_narrow and tape.turnover(self.row, self.ratio) < _QUIET_VOLUME and not is_small

    def _has_signs_of_news(self) -> bool:
        in_session = math.log(self.tape.bars["open"][self.row] / self.tape.bars["close"][self.row])
        return in_session / self.fall[self.row] > 0.5 or self.tape.is_busy(self.row, self.ratio)

    def is_clean_step(self) -> bool:
        """Whether the jump came overnight, and leaves an ordinary day once the ratio is taken out."""
        before = self.tape.before(self.row)
        earlier, ranges = self.fall[before][1:], self.tape.ranges
        ordinary = _ORDINARY_DEVIATIONS * float(np.median(np.abs(earlier))) / _MEDIAN_DEVIATION if len(earlier) else 0
        rest = abs(self.fall[self.row] - math.log(self.ratio))
        widest = min(_RANGE_SHARE * self.size, max(_ORDINARY_RANGES * float(np.median(ranges[before])), _NARROW_RANGE))
        is_ordinary = rest < max(ordinary, self.tape.settings.split_tolerance / 3 * self.size)
        return bool(ranges[self.row] < widest and is_ordinary) and not self.tape.seldom_trades(before)

    def has_rescaled_volume(self) -> bool:
        """Whether the number of shares steps by the ratio, with no burst. It reads no bar past the listed one."""
        if 1 < self.ratio < _DEEP_FALL:
            return False
        rows = range(self.row, max(self.row, min(self.listed, self.row + _LEVEL_BARS - 1)) + 1)
        level = self.tape.usual_volume(rows) / self.tape.usual_volume(self.tape.before(self.row))
        share = 1 / 2 if len(rows) == _LEVEL_BARS else 1 / 4  # fewer bars reach a level more easily by chance
        has_stepped = abs(math.log(level / self.ratio)) < min(share * self.size, math.log(_VOLUME_NOISE))
        return has_stepped and self.tape.relative_volume(self.row) / self.ratio <= _BURST

    def is_calm(self, is_upright: bool) -> bool:
        """With no volume to go by, only a plain split one bar off its date passes."""
        volume = self.tape.relative_volume(self.row)
        if math.isnan(volume):
            return is_upright and abs(self.row - self.listed) == 1
        return volume <= max(_QUIET_VOLUME, _QUIET_TURNOVER * self.ratio)


def may_be_in_doubt() -> pl.Expr:
    """Whether an adjusted close is far enough from the one before to need a closer look."""
    return pl.col("adj_close").log().diff().abs().round(DECIMALS) > math.log(_SMALLEST_MOVE)


def split_like_rows(tape: Tape) -> list[int]:
    """The bars whose adjusted price jumps as a split's would, but for those that the user calls real."""
    rows = tape.bars.select((may_be_in_doubt() & (pl.col("position") > 0)).arg_true()).to_series()
    return [row for row in rows if tape.declared.get(row) != 1 and _is_split_like(tape, row)]


def _is_split_like(tape: Tape, row: int) -> bool:
    """A split moves the price overnight, and leaves the day's range and the money traded much as they were.

    An unknown range or volume does not clear a large jump.
    """
    bars = tape.bars
    fall = bars["adj_close"][row - 1] / bars["adj_close"][row] * bars["close"][row] / bars["open"][row]
    size, span = round(max(fall, 1 / fall), DECIMALS), round(math.exp(tape.ranges[row]), DECIMALS)
    if size > _SMALLEST_GAP:
        return bool(span < max(_WIDEST_RANGE, size**_DOUBTED_RANGE_SHARE)) and not tape.is_busy(row, fall)
    is_plain = span < _PLAIN_RANGE and tape.turnover(row, fall) < _PLAIN_TURNOVER
    return is_plain and abs(math.log(fall / _THREE_FOR_TWO)) < _PLAIN_MISS


def split_line(ticker: str, ratios: Mapping[dt.date, float]) -> str:
    """The ticker's line of `[bars.splits]`. TOML takes one for a key, so `ratios` must have all of its days."""
    key = ticker if re.fullmatch(r"[A-Z0-9_-]+", ticker) else json.dumps(ticker, ensure_ascii=False)
    return f"{key} = {{ {', '.join(f'{day} = {ratio:.10g}' for day, ratio in sorted(ratios.items()))} }}"


def likely_ratio(gap: float, fall: float, listed: float | None) -> float:
    """New shares per old one, for a bar whose open and close are the close before over `gap` and over `fall`."""
    jump = math.log(gap) if math.log(gap) * math.log(fall) > math.log(fall) ** 2 / 2 else math.log(fall)
    size = math.exp(abs(jump))
    ratios = [*_COMMON_RATIOS, max(round(size, -1), 100)]
    if listed and abs(abs(math.log(listed)) - abs(jump)) < abs(jump) / 4:
        ratios = [max(listed, 1 / listed)]
    ratio = min(ratios, key=lambda one: abs(math.log(one / size)))
    return ratio if jump > 0 else 1 / ratio
