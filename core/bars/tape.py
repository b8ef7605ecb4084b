"""What the trading around a jump says about it. A real move brings heavy volume; a slip in the data does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regimes.core.bars.units import UNIT, has_subunit
from regimes.core.schemas import Floats
from regimes.core.settings import BarSettings
from regimes.core.symbols import normalise_symbol
from regimes.core.vocabulary import DECIMALS

USUAL_BARS = 20
TRADED_SHARE = 0.75


@dataclass(frozen=True)
class Tape:
    """Numbered bars, for looking at one row at a time. An unknown value is NaN, so no comparison with it holds."""

    bars: pl.DataFrame
    settings: BarSettings
    subunits: Mapping[str, bool] = field(default_factory=dict)
    """Whether a ticker's currency has a subunit. One that is left out is judged by its symbol."""

    def column(self, name: str) -> Floats:
        return self.bars[name].cast(pl.Float64).to_numpy()

    @cached_property
    def volume(self) -> Floats:
        return self.column("volume")

    @cached_property
    def ranges(self) -> Floats:
        """The logarithm of each bar's high over its low."""
        return np.log(self.column("high") / self.column("low"))

    @cached_property
    def declared(self) -> dict[int, float]:
        """The ratio that the user gives for a row. A day with no bar stands for the next one."""
        splits = self.settings.splits
        tickers = self.bars["ticker"].unique().to_list() if splits else []
        listed = [(ticker, *said) for ticker in tickers for said in splits.get(normalise_symbol(ticker), {}).items()]
        if not listed:
            return {}
        rows = self.bars.select("ticker", "date", "position").with_row_index()
        found = (
            pl.DataFrame(sorted(listed), {"ticker": pl.String, "date": pl.Date, "ratio": pl.Float64}, orient="row")
            .join_asof(rows, on="date", by="ticker", strategy="forward", check_sortedness=False)
            .filter(pl.col("position") > 0)
        )
        return dict(found.select("index", "ratio").rows())

    def first_row(self, row: int) -> int:
        """Of this row's history."""
        return row - int(self.bars["position"][row])

    def before(self, row: int) -> range:
        return range(max(self.first_row(row), row - USUAL_BARS), row)

    def usual_volume(self, rows: Sequence[int]) -> float:
        """The median of those that traded."""
        traded = [volume for volume in self.volume[rows].tolist() if volume > 0]
        return median(traded) if traded else np.nan

    def seldom_trades(self, rows: Sequence[int]) -> bool:
        """Then a trade far from the last may well be real. Volumes that are all 0 or blank say nothing."""
        return bool(0 < (self.volume[rows] > 0).mean() < TRADED_SHARE)

    def relative_volume(self, row: int) -> float:
        return float(self.volume[row] / self.usual_volume(self.before(row)))

    def turnover(self, row: int, ratio: float) -> float:
        """The volume over what a split of this ratio would bring, whether or not the source has rescaled it."""
        return round(self.relative_volume(row) / max(ratio, 1), DECIMALS)

    def is_busy(self, row: int, ratio: float) -> bool:
        return self.turnover(row, ratio) >= self.settings.heavy_volume

    def may_change_unit(self, row: int) -> bool:
        ticker = self.bars["ticker"][row]
        return self.subunits[ticker] if ticker in self.subunits else has_subunit(ticker)


def is_unit_sized(fall: Floats, settings: BarSettings) -> NDArray[np.bool_]:
    """Whether a difference of logarithms is about a hundredfold, as from pence to pounds."""
    return np.asarray(np.abs(np.abs(fall) - np.log(UNIT)) < settings.unit_tolerance)
