"""Whether a file's bars are daily. Cheap totals pick the tickers whose every bar needs a look."""

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.files.dates import Moments
from regimes.tasks.files.table import Table

_MOST_TIMES = 3  # a daily bar's stamp moves with the clocks, and a live bar may stand beside it
_LONG_GAP_DAYS = 5
_FEWEST_GAPS = 3
_FEWEST_GAPS_IN_A_YEAR = 8
_MOST = 0.8

_DAY, _ROWS, _GAP = pl.col("day"), pl.col("rows"), pl.col("gap")
_FIRST, _LAST = pl.col("first"), pl.col("last")


def require_daily(table: Table, moments: Moments, ticker: pl.Expr) -> None:
    clock = {"clock": moments.wall.dt.time()} if moments.has_times else {}
    if "time" in table.types:
        clock["time"] = pl.col("time")
    bars = table.frame.select(ticker=ticker, day=moments.day, **clock).drop_nulls(["ticker", "day"])
    years = table.collect(
        bars.group_by("ticker", year=_DAY.dt.year()).agg(rows=pl.len(), first=_DAY.min(), last=_DAY.max())
    )
    tickers = years.group_by("ticker").agg(_ROWS.sum(), _FIRST.min(), _LAST.max())
    if clock:
        _refuse_intraday(table, bars, tickers)
    _refuse_longer(table, bars, tickers, years)


def _refuse_intraday(table: Table, bars: pl.LazyFrame, tickers: pl.DataFrame) -> None:
    times, several = pl.col("times"), pl.col("several")
    counts = table.collect(bars.drop("day").unique().group_by("ticker").agg(times=pl.len()))
    is_crowded = pl.business_day_count(_FIRST, _LAST) + 1 < _ROWS
    suspects = tickers.join(counts, "ticker").filter((times > _MOST_TIMES) | ((times > 1) & is_crowded))
    if suspects.is_empty():
        return
    days = _of(bars, suspects).unique().group_by("ticker", "day").agg(times=pl.len())
    found = table.collect(days.group_by("ticker").agg(times.max(), several=(times > 1).sum(), days=pl.len()))
    # One day with two bars is a repeat, unless the file holds nothing else.
    is_usual = (several * 2 > pl.col("days")) & ((several > 1) | (tickers.height == 1))
    found = found.filter((times > _MOST_TIMES) | is_usual).sort("ticker")
    if found.height:
        raise BadInputError(
            f"it holds intraday bars for {found['ticker'][0]}, up to {found['times'][0]} a day: export daily bars"
        )


def _refuse_longer(table: Table, bars: pl.LazyFrame, tickers: pl.DataFrame, years: pl.DataFrame) -> None:
    is_sparse = (_LAST - _FIRST).dt.total_days() >= _ROWS * 2
    sparse_years = years.filter(is_sparse, _ROWS > _FEWEST_GAPS_IN_A_YEAR)
    suspects = tickers.filter(is_sparse | pl.col("ticker").is_in(sparse_years["ticker"].implode()))
    if suspects.is_empty():
        return
    gaps = (
        table.collect(_of(bars, suspects).select("ticker", "day").unique())
        .sort("ticker", "day")
        .with_columns(gap=_DAY.cast(pl.Int32).diff().over("ticker"))
        .drop_nulls("gap")
    )
    total = gaps.height + int(tickers["rows"].sum()) - int(suspects["rows"].sum())
    if total >= _FEWEST_GAPS and (gaps["gap"] >= _LONG_GAP_DAYS).sum() >= total * _MOST:
        raise _too_far_apart(gaps.select(_GAP.median()).item(), "")
    # Among daily bars it takes an even beat, since a thinly traded stock has long gaps too.
    is_even = ((_GAP / _GAP.median() - 1).abs() <= 0.3).mean() >= _MOST
    found = (
        gaps.group_by("ticker", year=_DAY.dt.year())
        .agg(usual=_GAP.median(), is_even=is_even & (pl.len() >= _FEWEST_GAPS_IN_A_YEAR))
        .filter("is_even", pl.col("usual") >= _LONG_GAP_DAYS)
        .sort("ticker", "year", descending=[False, True])
    )
    if found.height:
        raise _too_far_apart(found["usual"][0], f" for {found['ticker'][0]} in {found['year'][0]}")


def _of(bars: pl.LazyFrame, suspects: pl.DataFrame) -> pl.LazyFrame:
    return bars.filter(pl.col("ticker").is_in(suspects["ticker"].implode()))


def _too_far_apart(days: float, where: str) -> BadInputError:
    period = "weekly" if days < 20 else "monthly or longer"
    return BadInputError(f"it holds {period} bars{where}, about {days:.0f} days apart: export daily bars")
