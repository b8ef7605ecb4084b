"""What followed some ticker-days, beside what follows the same tickers' days in general."""

import datetime as dt
import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_DOWN, Context
from typing import NamedTuple

import numpy as np
import polars as pl

from regimes.core.calendars import CALENDAR_YEAR
from regimes.core.evidence import bootstrap
from regimes.core.evidence.conclusions import Evidence
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.risk.terms import YEAR
from regimes.core.schemas import Floats
from regimes.core.vocabulary import MarketRegime

# The columns of `forward_returns`, each with how many later bars it needs. A return starts at the next close.
OUTCOMES = {
    "forward_return_5": 6,
    "forward_return_21": 22,
    "forward_return_63": 64,
    "forward_volatility_21": 21,
    "forward_fall_21": 21,
}
ODDS_BARS = (5, 21)
REGIMES = pl.Enum([regime.value for regime in MarketRegime])
# An episode ends after a month with no match, or when it has lasted half a year.
EPISODE_GAP_DAYS, LONGEST_EPISODE_DAYS = 31, 183
_DAYS_A_BAR = CALENDAR_YEAR / YEAR
_WEEK = 7
_FEWEST_BLOCKS, _ENOUGH_BLOCKS = 3, 16
_HALF_TRUSTED = 21
_DECIMALS = 10
# Rounding up could take a p-value to the other side of its threshold.
_THREE_DIGITS = Context(prec=3, rounding=ROUND_DOWN)
_FIGURES = ("mean", "low", "high", "usual", "difference", "difference_low", "difference_high")
_RESULTS = pl.Schema(
    {"group": pl.Int64(), "outcome": pl.String(), "rows": pl.Int64()}
    | dict.fromkeys(_FIGURES, pl.Float64())
    | {"episodes": pl.Int64(), "verdict": pl.String(), "p_value": pl.Float64()}
)


class _Weeks(NamedTuple):
    """A row for each ticker and a column for each week: some days, and how far their outcomes are above the usual."""

    counts: Floats
    sums: Floats

    def of(self, tickers: np.ndarray) -> "_Weeks":
        return _Weeks(self.counts[tickers], self.sums[tickers])


class _Estimate(NamedTuple):
    value: float
    error: float
    blocks: Floats

    def interval(self, confidence: float) -> tuple[float, float]:
        margin = self.error * float(bootstrap.reach(self.blocks, confidence))
        return self.value - margin, self.value + margin


def count_episodes(days: np.ndarray) -> int:
    """Of rising day numbers. The tickers do not matter, so all that matched in one crash are one episode."""
    count, began, last = 0, -math.inf, -math.inf
    for day in days.tolist():
        if day - last > EPISODE_GAP_DAYS or day - began >= LONGEST_EPISODE_DAYS:
            count, began = count + 1, day
        last = day
    return count


class Followed:
    """One outcome's sums, by week and group of matches. They take a batch of whole tickers at a time."""

    def __init__(self, days: int, groups: int, bars: int) -> None:
        self.bars, self.has_match, weeks = bars, np.zeros((groups, days), bool), days // _WEEK + 1
        self.counts, self.sums, self.usual = np.zeros((3, weeks, groups))
        self.plain, self.forward = np.zeros((2, groups, 2, weeks))

    def add(self, ticker: np.ndarray, day: np.ndarray, group: np.ndarray, is_known: np.ndarray, values: Floats) -> None:
        """`ticker` and `day` count from 0. `group` is -1 on a day that did not match."""
        has_value = np.isfinite(values)
        ticker, day, group, is_known = (each[has_value] for each in (ticker, day, group, is_known))
        values = values[has_value]
        if not len(values):
            return
        (weeks, groups), week, days = self.counts.shape, day // _WEEK, np.maximum(np.bincount(ticker), 1)
        usual = (np.bincount(ticker, values) / days)[ticker]
        hits = np.flatnonzero(group >= 0)
        self.has_match[group[hits], day[hits]] = True
        for total, figure in ((self.counts, None), (self.sums, values[hits]), (self.usual, usual[hits])):
            total += _table(week[hits], group[hits], (weeks, groups), figure)

        def by_week(rows: np.ndarray, places: np.ndarray, tickers: int) -> _Weeks:
            cells = (places, week[rows], (tickers, weeks))
            return _Weeks(_table(*cells), _table(*cells, values[rows] - usual[rows]))

        known = np.flatnonzero(is_known)
        all_days, known_days = (by_week(rows, ticker[rows], len(days)) for rows in (np.arange(len(day)), known))
        for number in np.flatnonzero(np.bincount(group[hits])):
            rows = hits[group[hits] == number]
            own, places = np.unique(ticker[rows], return_inverse=True)
            self.plain[number] += _against_all(by_week(rows, places, len(own)), all_days.of(own))
            rows, places = rows[is_known[rows]], places[is_known[rows]]
            self.forward[number] += _against_later(by_week(rows, places, len(own)), known_days.of(own))

    def results(self, settings: ScorecardSettings) -> Iterator[dict[str, object]]:
        """For each group. The intervals of the differences hold together, over all the groups that are judged."""
        weeks = math.ceil(_DAYS_A_BAR * max(settings.min_block_days, settings.block_horizons * self.bars) / _WEEK)
        episodes = [count_episodes(np.flatnonzero(days)) for days in self.has_match]
        looks = max(sum(count >= settings.min_blocks for count in episodes), 1)
        for group, count in enumerate(episodes):
            counts = self.counts[:, group]
            row = {"group": group, "rows": int(counts.sum()), "episodes": count, "verdict": Evidence.TOO_FEW.value}
            if not (rows := counts.sum()):
                yield row
                continue
            mean, usual = self.sums[:, group].sum() / rows, self.usual[:, group].sum() / rows
            row |= {"mean": mean, "usual": usual, "difference": mean - usual}
            if count >= settings.min_blocks and (own := _estimate(self.sums[:, group], counts, rows, weeks, settings)):
                row["low"], row["high"] = own.interval(settings.confidence)
                contrasts = (self.plain[group], self.forward[group])
                plain, forward = (_estimate(sums, weights, rows, weeks, settings) for sums, weights in contrasts)
                if plain and forward:
                    row |= _judged((plain, forward), looks, settings.confidence)
            yield row


def _against_all(matches: _Weeks, days: _Weeks) -> Floats:
    """The plain difference. A day counts by 1 if it matched, less the share of its ticker's days that did."""
    share = matches.counts.sum(axis=1, keepdims=True) / days.counts.sum(axis=1, keepdims=True)
    return _contrast(matches, days, 1.0, share)


def _against_later(matches: _Weeks, days: _Weeks) -> Floats:
    """A difference in which no day's weight depends on its outcome, so that luck gives it no side.

    A rise lifts its ticker's own mean, so by chance alone what follows a rise falls short of that mean, and the more so
    the shorter the ticker's life. Here a week's matches, less as many as the earlier weeks led one to expect, are set
    against the mean of the later weeks alone.
    """
    so_far = days.counts.cumsum(axis=1)
    earlier, later = so_far - days.counts, so_far[:, -1:] - so_far
    share = _before(matches.counts) / np.maximum(earlier, 1)
    # A few days give a poor share or mean, and none give no comparison.
    trust = earlier / (earlier + _HALF_TRUSTED) * later / (later + _HALF_TRUSTED)
    surplus = trust * (matches.counts - share * days.counts)
    return _contrast(matches, days, trust, trust * share + _before(surplus / np.maximum(later, 1)))


def _before(weekly: Floats) -> Floats:
    return np.asarray(weekly.cumsum(axis=1) - weekly)


def _contrast(matches: _Weeks, days: _Weeks, of_a_match: Floats | float, of_a_day: Floats) -> Floats:
    """By week, the sum of the matches less that of all days, each so weighted, and the sum of the squared weights."""
    sums = of_a_match * matches.sums - of_a_day * days.sums
    squares = matches.counts * (of_a_match - of_a_day) ** 2 + (days.counts - matches.counts) * of_a_day**2
    return np.stack([sums.sum(axis=0), squares.sum(axis=0)])


def _table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], values: Floats | None = None) -> Floats:
    return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape).astype(float)


def _estimate(sums: Floats, weights: Floats, rows: float, weeks: int, settings: ScorecardSettings) -> _Estimate | None:
    """The total of `sums` for each of so many `rows`, if it is spread over enough blocks."""

    def blocks(length: int) -> Floats:
        return bootstrap.filled_blocks(np.add.reduceat(weights, np.arange(0, len(weights), length)))

    def variance(length: int) -> float:
        draw = np.random.default_rng(settings.seed).integers
        totals, drawn = bootstrap.resample(sums, weights, length, settings.resamples, draw)
        return float((totals - drawn * sums.sum() / weights.sum()).var(ddof=1))

    if blocks(weeks) < _FEWEST_BLOCKS:
        return None
    # Volatility and the economy can last longer than any block. So blocks are as long as the history can spare, and
    # what the variance gained from blocks a third as long is added again, for what even these miss.
    weeks = int(weeks * max(float(blocks(weeks)) / _ENOUGH_BLOCKS, 1))
    found = variance(weeks)
    error = math.sqrt(found + max(found - variance(max(weeks // 3, 1)), 0))
    return _Estimate(sums.sum() / rows, max(error / rows, 10**-_DECIMALS), blocks(weeks))


def _judged(differences: Sequence[_Estimate], looks: int, confidence: float) -> dict[str, object]:
    """The interval spans those of all the `differences`, so a verdict needs each of them."""
    ends = [end for each in differences for end in each.interval(1 - (1 - confidence) / looks)]
    low, high = min(ends), max(ends)
    verdict = Evidence.HIGHER if low > 0 else Evidence.LOWER if high < 0 else Evidence.NONE
    chance = looks * max(bootstrap.p_value(each.value / each.error, each.blocks) for each in differences)
    do_agree = len({each.value > 0 for each in differences}) == 1
    p_value = float(_THREE_DIGITS.create_decimal(min(chance, 1))) if do_agree else 1.0
    return {"difference_low": low, "difference_high": high, "verdict": verdict.value, "p_value": p_value}


class Tally:
    """A whole study's sums."""

    def __init__(self, first: dt.date, last: dt.date, groups: int) -> None:
        self._first, self._groups, days = first, groups, (last - first).days + 1
        self._followed = {name: Followed(days, groups, bars) for name, bars in OUTCOMES.items()}
        self._regimes, self._usual_regimes = np.zeros((2, len(ODDS_BARS), groups, len(REGIMES.categories)))

    def add(self, rows: pl.DataFrame) -> None:
        """All the days of some tickers, in order of `ticker` and `date`.

        Each has the `OUTCOMES`, a `regime_5` and a `regime_21`, and a `group`, which is null unless it matched.
        `is_known` is false on a day that lacked what the question reads.
        """
        day = (pl.col("date") - self._first).dt.total_days()
        keys = rows.select(pl.col("ticker").rle_id(), day, pl.col("group").cast(pl.Int64).fill_null(-1))
        ticker, days, group = (column.cast(pl.Int64).to_numpy() for column in keys)
        for name, followed in self._followed.items():
            followed.add(ticker, days, group, rows["is_known"].to_numpy(), rows[name].cast(pl.Float64).to_numpy())
        tickers, kinds = int(ticker.max(initial=0)) + 1, len(REGIMES.categories)
        for at, bars in enumerate(ODDS_BARS):
            later = rows[f"regime_{bars}"].cast(REGIMES).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
            is_known, is_hit = later >= 0, (later >= 0) & (group >= 0)
            own = _table(ticker[is_known], later[is_known], (tickers, kinds))
            matches = _table(group[is_hit], ticker[is_hit], (self._groups, tickers))
            self._regimes[at] += _table(group[is_hit], later[is_hit], (self._groups, kinds))
            self._usual_regimes[at] += matches @ (own / np.maximum(own.sum(axis=1, keepdims=True), 1))

    def outcomes(self, settings: ScorecardSettings) -> pl.DataFrame:
        """A row for each `group` and `outcome`."""
        rows = [row | {"outcome": name} for name, each in self._followed.items() for row in each.results(settings)]
        found = pl.DataFrame(rows, _RESULTS).sort("group", maintain_order=True)
        least = pl.when(pl.col("outcome") == "forward_volatility_21").then(0).otherwise(-1)
        found = found.with_columns(pl.col("low").clip(least))
        # Sums in parallel differ in their last bits from run to run.
        return found.with_columns(pl.col(_FIGURES).round(_DECIMALS) + 0.0)

    def odds(self) -> pl.DataFrame:
        """A row for each `group`, number of `bars` and `later_regime`."""
        bars, group, regime = np.indices(self._regimes.shape).reshape(3, -1)
        rows = self._regimes.sum(axis=2)[bars, group]
        shares = {"odds": self._regimes, "usual": self._usual_regimes}
        found = pl.DataFrame(
            {"group": group, "bars": np.take(ODDS_BARS, bars), "later_regime": REGIMES.categories.gather(regime)}
            | {"rows": rows.astype(np.int64)}
            | {name: (each.ravel() / np.maximum(rows, 1)).round(_DECIMALS) for name, each in shares.items()}
        )
        return found.filter(pl.col("rows") > 0).sort("group", maintain_order=True)
