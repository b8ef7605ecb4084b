"""Real bars, what followed each of them, and how a forecast of that is scored."""

from pathlib import Path

import numpy as np
import polars as pl

from regimes.core import Method
from regimes.core.bars.histories import number_bars
from regimes.core.evidence.forecasts import what_followed
from regimes.core.figures.indicator import Bars
from regimes.core.library import adjusted_bars
from regimes.core.risk.forecast import mark_markets
from regimes.core.risk.price import tradability
from regimes.core.risk.terms import TERMS, ForecastBasis, Terms, forecast_terms
from regimes.core.symbols import VIX

FITTED_YEARS = (2001, 2009)
IS_JUDGED = pl.col("date").dt.year() > FITTED_YEARS[1]
_TICKERS_AT_ONCE = 50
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
    """A row for each sampled bar with a forecast and an outcome: its terms, and perhaps those of its closes alone."""
    bars = mark_markets(bars.with_columns(history=pl.col("history").rle_id() + 1), {})
    laid_out = Bars(bars, {VIX: vix})
    is_bar, marks = (
        laid_out.histories.is_bar,
        [laid_out.column(name) == 1 for name in ("is_in_new_york", "is_currency")],
    )
    terms = forecast_terms(laid_out, *marks)
    columns = {
        **terms.values,
        "basis": terms.basis,
        "calm": terms.calm,
        "is_liquid": dict(tradability.formula(laid_out, Method()))["is_liquid"] == 1,
    }
    if every_basis:
        closes = Bars(bars.with_columns(open="close", high="close", low="close"), {VIX: vix})
        columns |= {f"closes_{name}": values for name, values in forecast_terms(closes, *marks).values.items()}
    cases = what_followed(bars).with_columns(**{name: values[is_bar] for name, values in columns.items()})
    is_sampled = pl.col("date").to_physical() % every == 0
    return cases.filter(is_sampled, pl.col("range63").is_not_nan(), pl.col("realised").is_not_null())


def in_groups(bars: pl.DataFrame) -> list[pl.DataFrame]:
    return bars.with_columns(group=pl.col("history") // _TICKERS_AT_ONCE).partition_by("group")


def terms_of(cases: pl.DataFrame, basis: ForecastBasis | None = None) -> Terms:
    """As each case had them, or as they would be on a basis that lacks more."""
    calm = cases["calm"].to_numpy()
    if basis is None:
        return Terms({name: cases[name].to_numpy() for name in TERMS}, cases["basis"].to_numpy(), calm)
    prefix, unknown = "closes_" if basis.is_closes_only else "", np.full(len(cases), np.nan)
    values = {name: cases[prefix + name].to_numpy() if name in basis.terms else unknown for name in TERMS}
    return Terms(values, np.full(len(cases), basis.number), calm)


def qlike(cases: pl.DataFrame, variance: pl.Series | np.ndarray) -> float:
    """0 for a perfect forecast of a bar's variance. Too low a forecast costs more than too high a one."""
    ratio = cases["realised"].to_numpy() / np.asarray(variance)
    return float(np.mean(ratio - np.log(ratio) - 1))
