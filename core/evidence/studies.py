"""What followed some ticker-days, beside what follows the same tickers' days in general."""

import datetime as dt
import math
from collections.abc import Iterator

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
_DECIMALS = 10
_FIGURES = ("mean", "low", "high", "usual", "difference", "difference_low", "difference_high")
_RESULTS = pl.Schema(
    {"group": pl.Int64(), "outcome": pl.String(), "rows": pl.Int64()}
    | dict.fromkeys(_FIGURES, pl.Float64())
    | {"episodes": pl.Int64(), "verdict": pl.String(), "p_value": pl.Float64()}
)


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

    def __init__(self, days: int, groups: int, bars: int, look_back: int) -> None:
        self.bars, self.seen_days = bars, math.ceil(_DAYS_A_BAR * (max(look_back, YEAR) + bars))
        self.has_match = np.zeros((groups, days), bool)
        self.counts, self.sums, self.usual, self.contrast, self.weight = np.zeros((5, days // _WEEK + 1, groups))

    def add(self, ticker: np.ndarray, day: np.ndarray, group: np.ndarray, values: Floats) -> None:
        """In order of `ticker` and `day`, which count from 0. `group` is -1 on a day that did not match."""
        is_known = np.isfinite(values)
        ticker, day, group, values = ticker[is_known], day[is_known], group[is_known], values[is_known]
        if not len(values):
            return
        (weeks, groups), week, days = self.counts.shape, day // _WEEK, np.maximum(np.bincount(ticker), 1)
        usual = (np.bincount(ticker, values) / days)[ticker]
        above = self._above_unseen(ticker, day, values - usual, days[ticker])

        hits = np.flatnonzero(group >= 0)
        self.has_match[group[hits], day[hits]] = True
        shares = _table(ticker[hits], group[hits], (len(days), groups)) / days[:, None]

        def of_matches(figure: Floats | None) -> Floats:
            return _table(week[hits], group[hits], (weeks, groups), figure)

        # A day counts in the difference by 1 if it matched, less the share of its ticker's days that did.
        self.counts += of_matches(None)
        self.sums += of_matches(values[hits])
        self.usual += of_matches(usual[hits])
        self.contrast += of_matches(above[hits]) - _table(week, ticker, (weeks, len(days)), above) @ shares
        self.weight += of_matches(1 - 2 * shares[ticker[hits], group[hits]])
        self.weight += _table(week, ticker, (weeks, len(days))) @ shares**2

    def _above_unseen(self, ticker: np.ndarray, day: np.ndarray, above: Floats, days: np.ndarray) -> Floats:
        """From above the ticker's mean, to above its mean without the days that a condition could see.

        A year's rise lifts a ticker's own mean, so by chance alone what follows a rise falls short of that mean.
        """
        place = ticker.astype(np.int64) * 2**32 + day
        starts, running = np.searchsorted(place, place - self.seen_days), np.cumsum(above) - above
        return np.asarray(above + (running - running[starts]) / (days - (np.arange(len(place)) - starts)))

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
            sums, contrast, weight = self.sums[:, group], self.contrast[:, group], self.weight[:, group]
            mean, usual = sums.sum() / rows, self.usual[:, group].sum() / rows
            difference = mean - usual
            row |= {"mean": mean, "usual": usual, "difference": difference}
            if count >= settings.min_blocks and (spread := _spread(sums, counts, weeks, settings)):
                margin = spread[0] / rows * bootstrap.reach(spread[1], settings.confidence)
                row |= {"low": mean - margin, "high": mean + margin}
                if spread := _spread(contrast, weight, weeks, settings):
                    row |= _judged(difference, contrast.sum() / rows, spread[0] / rows, spread[1], looks, settings)
            yield row


def _table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], values: Floats | None = None) -> Floats:
    return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape).astype(float)


def _spread(sums: Floats, weights: Floats, weeks: int, settings: ScorecardSettings) -> tuple[float, Floats] | None:
    """The standard error of the total of `sums`, and over how many blocks it is spread, if those are enough."""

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
    return math.sqrt(found + max(found - variance(max(weeks // 3, 1)), 0)), blocks(weeks)


def _judged(
    difference: float, fair: float, error: float, blocks: Floats, looks: int, settings: ScorecardSettings
) -> dict[str, object]:
    """The interval lies around the `fair` difference, from `_above_unseen`, and always holds the plain one."""
    error = max(error, 10**-_DECIMALS)
    margin = error * bootstrap.reach(blocks, 1 - (1 - settings.confidence) / looks)
    low, high = min(fair - margin, difference), max(fair + margin, difference)
    verdict = Evidence.HIGHER if low > 0 else Evidence.LOWER if high < 0 else Evidence.NONE
    p_value = min(looks * bootstrap.p_value(fair / error, blocks), 1)
    return {"difference_low": low, "difference_high": high, "verdict": verdict.value, "p_value": p_value}


class Tally:
    """A whole study's sums. `look_back` is how many earlier bars its condition reads."""

    def __init__(self, first: dt.date, last: dt.date, groups: int, look_back: int = 0) -> None:
        self._first, self._groups, days = first, groups, (last - first).days + 1
        self._followed = {name: Followed(days, groups, bars, look_back) for name, bars in OUTCOMES.items()}
        self._regimes, self._usual_regimes = np.zeros((2, len(ODDS_BARS), groups, len(REGIMES.categories)))

    def add(self, rows: pl.DataFrame) -> None:
        """All the days of some tickers, in order of `ticker` and `date`.

        Each has the `OUTCOMES`, a `regime_5` and a `regime_21`, and a `group`, which is null unless it matched.
        """
        day = (pl.col("date") - self._first).dt.total_days()
        keys = rows.select(pl.col("ticker").rle_id(), day, pl.col("group").cast(pl.Int64).fill_null(-1))
        ticker, days, group = (column.cast(pl.Int64).to_numpy() for column in keys)
        for name, followed in self._followed.items():
            followed.add(ticker, days, group, rows[name].cast(pl.Float64).to_numpy())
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
        return found.with_columns(pl.col(_FIGURES).round(_DECIMALS) + 0.0, pl.col("p_value").round_sig_figs(3))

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
