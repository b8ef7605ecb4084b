"""Real bars, what followed each of them, and how a forecast of that is scored."""

from pathlib import Path

import numpy as np
import polars as pl

from regimes.core import Method
from regimes.core.bars.histories import number_bars
from regimes.core.evidence.forecasts import what_followed
from regimes.core.figures.indicator import Bars
from regimes.core.library import adjusted_bars
from regimes.core.risk.forecast import mark_new_york
from regimes.core.risk.price import tradability
from regimes.core.risk.terms import TERMS, ForecastBasis, Terms, forecast_terms, lowest_volatility
from regimes.core.symbols import VIX

FITTED_YEARS = (2001, 2009)
IS_JUDGED = pl.col("date").dt.year() > FITTED_YEARS[1]
_TICKERS_AT_ONCE = 50
_VALUES = (*TERMS, "steady")
_YAHOO_NUMBERS = ("Open", "High", "Low", "Close", "Adj Close", "Volume")


def read_bars(path: Path) -> pl.DataFrame:
    """Valid, adjusted bars from a folder of Yahoo CSVs, each named after its ticker, or from one Parquet file."""
    if path.is_dir():
        schema = {"Date": pl.Date, **dict.fromkeys(_YAHOO_NUMBERS, pl.Float64)}
        files = pl.scan_csv(path / "*.csv", schema=schema, null_values="null", include_file_paths="ticker")
        bars = files.with_columns(pl.col("ticker").str.extract(r"([^/\\]+)\.csv$")).collect()
    else:
        bars = pl.read_parquet(path)
    return numbered(bars)


def numbered(bars: pl.DataFrame) -> pl.DataFrame:
    method = Method()
    # The shipped model was fitted on every case, so none is left out for a possible split.
    return number_bars(adjusted_bars(bars, method), method.bars.history_gap_days).with_columns(is_split=False)


def read_vix(path: Path) -> pl.DataFrame:
    return read_bars(path).filter(ticker=VIX).select("date", "close", "adj_close")


def cases_of(bars: pl.DataFrame, vix: pl.DataFrame, every: int, *, every_basis: bool = False) -> pl.DataFrame:
    """A row for each sampled bar with a forecast and an outcome: its terms, and perhaps those of the other bases."""
    bars = mark_new_york(bars.with_columns(history=pl.col("history").rle_id() + 1), {})
    laid_out = Bars(bars, {VIX: vix})
    is_bar, reads_vix = laid_out.histories.is_bar, laid_out.column("is_in_new_york") == 1
    terms = forecast_terms(laid_out, reads_vix)
    columns = {
        **terms.values,
        "basis": terms.basis,
        "floor": lowest_volatility(laid_out),
        "is_liquid": dict(tradability.formula(laid_out, Method()))["is_liquid"] == 1,
    }
    if every_basis:
        closes = Bars(bars.with_columns(open="close", high="close", low="close"), {VIX: vix})
        for prefix, given in (("closes_", closes), ("young_", laid_out), ("young_closes_", closes)):
            other = forecast_terms(given, reads_vix, as_young="young" in prefix)
            columns |= {prefix + name: values for name, values in other.values.items()}
    cases = what_followed(bars).with_columns(**{name: values[is_bar] for name, values in columns.items()})
    is_sampled = pl.col("date").to_physical() % every == 0
    return cases.filter(is_sampled, pl.col("level").is_not_nan(), pl.col("realised").is_not_null())


def in_groups(bars: pl.DataFrame) -> list[pl.DataFrame]:
    return bars.with_columns(group=pl.col("history") // _TICKERS_AT_ONCE).partition_by("group")


def terms_of(cases: pl.DataFrame, basis: ForecastBasis | None = None) -> Terms:
    """As each case had them, or as they would be on a basis that lacks more."""
    if basis is None:
        return Terms({name: cases[name].to_numpy() for name in _VALUES}, cases["basis"].to_numpy())
    prefix = "young_" * ("young" in basis) + "closes_" * basis.is_closes_only
    return Terms({name: cases[prefix + name].to_numpy() for name in _VALUES}, np.full(len(cases), basis.number))


def qlike(cases: pl.DataFrame, variance: pl.Series | np.ndarray) -> float:
    """0 for a perfect forecast of a bar's variance. Too low a forecast costs more than too high a one."""
    ratio = cases["realised"].to_numpy() / np.asarray(variance)
    return float(np.mean(ratio - np.log(ratio) - 1))
