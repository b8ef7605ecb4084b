"""Whether bars are further apart than a day. Weekly bars keep a beat, and a thinly traded stock does not."""

import polars as pl

from regimes.core.errors import BadInputError

_LONG_GAP_DAYS = 5
_FEWEST_GAPS = 3
_FEWEST_GAPS_IN_A_YEAR = 8
_MOST = 0.8
_OFF_BEAT = 0.3  # of the usual gap: holidays and the lengths of months move a bar by less

_DATE, _ROWS, _GAP = pl.col("date"), pl.col("rows"), pl.col("gap")


def refuse_longer_than_daily(bars: pl.DataFrame | pl.LazyFrame) -> None:
    """Raises if the bars as a whole, or one ticker's in one year, are weekly or longer.

    `bars` has `ticker` and `date`, in any order and with any repeats.
    """
    tickers = sparse_tickers(bars.lazy()).collect(engine="in-memory" if isinstance(bars, pl.DataFrame) else "streaming")
    if not tickers["is_sparse"].any():
        return
    sparse = tickers.filter("is_sparse")
    gaps = (
        bars.lazy()
        .select("ticker", "date")
        .filter(pl.col("ticker").is_in(sparse["ticker"].implode()))
        .unique()
        .sort("ticker", "date")
        .with_columns(gap=_DATE.cast(pl.Int32).diff().over("ticker"))
        .drop_nulls("gap")
        .collect()
    )
    is_on_beat = (_GAP / _GAP.median() - 1).abs() <= _OFF_BEAT
    long = gaps.filter(_GAP >= _LONG_GAP_DAYS, is_on_beat.over("ticker") | (_GAP % 7 == 0))
    total = gaps.height + int(tickers["rows"].sum()) - int(sparse["rows"].sum())
    if total >= _FEWEST_GAPS and long.height >= total * _MOST:
        raise _too_far_apart(gaps.select(_GAP.median()).item(), "")
    years = (
        gaps.group_by("ticker", year=_DATE.dt.year())
        .agg(usual=_GAP.median(), has_beat=(is_on_beat.mean() >= _MOST) & (pl.len() >= _FEWEST_GAPS_IN_A_YEAR))
        .filter("has_beat", pl.col("usual") >= _LONG_GAP_DAYS)
        .sort("ticker", "year", descending=[False, True])
    )
    if years.height:
        ticker, year, usual, _ = years.row(0)
        raise _too_far_apart(usual, f" for {ticker} in {year}" if ticker else f" in {year}")


def sparse_tickers(bars: pl.LazyFrame) -> pl.LazyFrame:
    """Cheap totals, which pick the few tickers whose every gap needs a look."""
    first, last = pl.col("first"), pl.col("last")
    has_sparse_year = (((last - first).dt.total_days() >= _ROWS * 2) & (_ROWS > _FEWEST_GAPS_IN_A_YEAR)).any()
    is_sparse_overall = (last.max() - first.min()).dt.total_days() >= _ROWS.sum() * 2
    years = bars.group_by("ticker", year=_DATE.dt.year()).agg(rows=pl.len(), first=_DATE.min(), last=_DATE.max())
    return years.group_by("ticker").agg(_ROWS.sum(), is_sparse=has_sparse_year | is_sparse_overall)


def _too_far_apart(days: float, where: str) -> BadInputError:
    period = "weekly" if days < 20 else "monthly or longer"
    return BadInputError(f"these are {period} bars{where}, about {days:.0f} days apart: give daily bars")
