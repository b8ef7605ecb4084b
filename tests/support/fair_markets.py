"""Simulated markets in which no condition foretells a return, and studies of them without a home."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.evidence.studies import ODDS_BARS, OUTCOMES, REGIMES, Tally
from regimes.core.risk.terms import YEAR
from regimes.core.schemas import Floats

IS_JUDGED = pl.col("verdict") != "too few"
IS_FOUND = pl.col("verdict").is_in(["higher", "lower"])
_RETURNS = [name for name in OUTCOMES if "return" in name]
# In units of a ticker's own size of move, so that the wilder tickers earn more.
_DRIFT = 0.03


class Market:
    """Fat tails, a common factor, tickers of unlike volatility, and calm and wild spells that last for months.

    Arrays have a row for each ticker. A ticker's expected return never changes. With a `life`, each is listed for
    only so many bars, from a day of its own.
    """

    def __init__(self, seed: int, years: int, tickers: int, life: int = 0) -> None:
        self.random, self.shape = np.random.default_rng(seed), (tickers, (years + 1) * YEAR)
        self.size = np.geomspace(0.005, 0.02, tickers)[:, None]
        wildness = np.exp(0.3 * self.drifting(1, 60) + 0.2 * self.drifting(tickers, 30))
        shocks = sum(self.random.standard_t(5, (rows, self.shape[1])) for rows in (1, tickers)) * 0.3**0.5
        self.returns = np.clip(self.size * (_DRIFT + wildness * shocks), -0.9, 0.9)
        bars = np.arange(years * YEAR)
        starts = self.random.integers(-life // 2, len(bars) - life // 2, (tickers, 1)) if life else 0
        self.bars_left = np.where(bars >= starts, np.minimum(starts + (life or len(bars)), len(bars)) - 1 - bars, -1)

    def drifting(self, rows: int, half_life: float) -> Floats:
        """Standard normal series that know nothing of prices."""
        kept, steps = 0.5 ** (1 / half_life), self.random.standard_normal((rows, self.shape[1]))
        steps[:, 1:] *= (1 - kept**2) ** 0.5
        return np.asarray(lfilter([1], [1, -kept], steps))

    def conditions(self) -> Iterator[tuple[str, np.ndarray, list[str]]]:
        """Each with the outcomes that it has no effect on. A large past move does tell of volatility and falls."""
        closes, everything = np.cumprod(1 + self.returns, axis=1), list(OUTCOMES)
        month, year = (closes / np.roll(closes, bars, axis=1) for bars in (21, YEAR))
        yield "A macro state that lasts for months", self.drifting(1, 126) > 0.5, everything
        yield "One that lasts for weeks", self.drifting(1, 10) > 0.5, everything
        yield "A rare day of the market's", self.random.random((1, self.shape[1])) < 1 / YEAR, everything
        yield "A ticker's own state", self.drifting(self.shape[0], 21) > 0.8, everything
        yield "One that favours wild tickers", self.drifting(self.shape[0], 21) > 2.5 - 100 * self.size, everything
        yield "A rare day of a ticker's", self.random.random(self.shape) < 30 / month.size, everything
        yield "A fall of 5% in a month", month < 0.95, _RETURNS
        yield "A rise over a year", year > 1, _RETURNS
        yield "The year's strongest fifth", year > np.quantile(year, 0.8, axis=0), _RETURNS

    def rows(self, added: Floats | float = 0, scale: Floats | float = 1) -> pl.DataFrame:
        """With the outcomes of `forward_returns`. The first year is only for looking back on."""
        steps = np.log1p(np.maximum(self.returns * scale + added, -0.9))[:, YEAR:]
        tickers, bars = steps.shape
        logs = np.pad(np.cumsum(steps, axis=1), ((0, 0), (0, 64)), constant_values=np.nan)
        ahead, squares = sliding_window_view(logs, 65, axis=1), sliding_window_view(np.diff(logs) ** 2, 21, axis=1)
        outcomes = {f"forward_return_{n}": np.expm1(ahead[..., n + 1] - ahead[..., 1]) for n in (5, 21, 63)}
        outcomes["forward_volatility_21"] = np.sqrt(YEAR * squares[:, :bars].mean(axis=2))
        outcomes["forward_fall_21"] = np.expm1(ahead[..., 1:22].min(axis=2) - ahead[..., 0])
        outcomes = {name: np.where(self.bars_left >= OUTCOMES[name], each, np.nan) for name, each in outcomes.items()}
        days = np.datetime64("2000-01-03") + np.arange(bars) * 365 // YEAR
        keys = {"ticker": np.repeat(np.arange(tickers), bars), "date": np.tile(days, tickers)}
        found = pl.DataFrame(keys | {name: each.ravel() for name, each in outcomes.items()})
        return found.with_columns(pl.lit(None, REGIMES).alias(f"regime_{n}") for n in ODDS_BARS)

    def study(
        self, rows: pl.DataFrame, group: np.ndarray, resamples: int = 500, is_known: object = True
    ) -> pl.DataFrame:
        """`group` counts from 1, and is 0 or false on a day that does not match."""
        numbers = np.broadcast_to(group, self.shape)[:, YEAR:].ravel().astype(int) - 1
        tally = Tally(rows["date"][0], rows["date"][-1], max(numbers.max(), 0) + 1)
        tally.add(rows.with_columns(group=pl.Series(numbers), is_known=is_known))
        return tally.outcomes(ScorecardSettings(resamples=resamples))
