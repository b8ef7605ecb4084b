"""A day that comes twice: in two files, or as a source's final figures below its provisional ones."""

import polars as pl

from regimes.core.bars.histories import KEY
from regimes.core.schemas import BAR_VALUES

_FEWEST_BARS_FOR_ANOTHER_DOWNLOAD = 3


def _is_repeated(bars: pl.DataFrame) -> pl.Series:
    """`bars` is sorted by ticker and date."""
    follows = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in KEY).fill_null(False)
    return bars.select(follows | follows.shift(-1, fill_value=False)).to_series()


def mark_superseded(bars: pl.DataFrame, *preferred: str) -> pl.DataFrame:
    """Adds `is_superseded` to the output of `with_validity`, sorted by ticker and date.

    The version that stays is complete, highest in the `preferred` columns, and then has the most volume, since a day's
    volume only grows. It gains the others' events, and of two splits the one nearer to the price's own jump.
    """
    bars, repeated = bars.with_columns(is_superseded=False), _is_repeated(bars)
    if not repeated.any():
        return bars
    day = [*KEY, "is_valid"]
    agree = pl.col("is_valid") & (pl.col("close").n_unique().over(day) == 1)
    best_first = [~pl.col("has_filled_price"), *map(pl.col, (*preferred, "volume", "span", "open", "adj_close"))]
    before = pl.when("is_valid").then("close").shift().forward_fill().over("ticker")
    split, fall = pl.col("split"), pl.col("fall")
    likeliest = split.sort_by(pl.when(split > 0).then((split / fall).log().abs()), -split, nulls_last=True).first()
    versions = (
        bars.with_columns(fall=before / pl.col("close"))
        .filter(repeated)
        .with_columns(fall.first().over(day))
        .sort(best_first, descending=True, nulls_last=True, maintain_order=True)
        .with_columns(is_superseded=agree & (pl.int_range(pl.len()).over(day) > 0), stays=agree)
        .with_columns(
            pl.when("stays", ~pl.col("is_superseded"), pl.col(name).fill_null(0) == 0)
            .then(pl.col(name).max().over(day))
            .otherwise(name)
            for name in ("adj_close", "dividend")
        )
        .with_columns(pl.when("stays", ~pl.col("is_superseded")).then(likeliest.over(day)).otherwise(split))
    )
    return pl.concat([bars.filter(~repeated), versions.drop("stays", "fall")]).sort(KEY, maintain_order=True)


def one_version_a_day(rows: pl.DataFrame) -> pl.DataFrame:
    """`mark_superseded`, without plain repeats. Between files the later download wins, as on a later night."""
    distinct = _without_repeats(rows)
    if "file" not in rows.columns or not _is_repeated(distinct).any():
        return mark_superseded(distinct)
    ends = rows.group_by("ticker", "file").agg(ends=pl.max("date"))
    return mark_superseded(distinct.join(ends, on=["ticker", "file"], how="left", maintain_order="left"), "ends")


def downloads_among(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """A file that disagrees with the older ones on most shared days is on a new basis, and goes in after them.

    Treating them as conflicting repeats would drop the overlap, and leave the two bases side by side.
    """
    if "file" not in rows.columns or not rows.select("ticker", "file").unique()["ticker"].is_duplicated().any():
        return [rows]
    is_shared = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in KEY)
    differs = pl.any_horizontal(pl.col(name) != pl.col(name).shift() for name in ("close", "adj_close"))
    is_new_basis = (pl.sum("differs") >= _FEWEST_BARS_FOR_ANOTHER_DOWNLOAD) & (pl.mean("differs") > 0.5)
    turns = (
        rows.filter("is_valid")
        .select(*KEY, "file", "close", "adj_close", ends=pl.max("date").over("ticker", "file"))
        .sort(*KEY, "ends", "file")
        .with_columns(
            differs=pl.when(is_shared, pl.col("file") != pl.col("file").shift()).then(differs.fill_null(False))
        )
        .group_by("ticker", "ends", "file")
        .agg(is_new_basis=is_new_basis)
        .sort("ends", "file")
        .select("ticker", "file", turn=pl.col("is_new_basis").cum_sum().over("ticker"))
    )
    rows = rows.join(turns, on=["ticker", "file"], how="left").with_columns(pl.col("turn").fill_null(0))
    return rows.sort("turn").partition_by("turn")


def _without_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for rows that agree wherever both say something. `rows` is sorted by ticker and date."""
    if not (is_twice := _is_repeated(rows)).any():
        return rows
    day = [*KEY, "is_valid", "unreadable"]
    agree = pl.all_horizontal(pl.col(name).drop_nulls().n_unique().over(day) <= 1 for name in BAR_VALUES)
    repeated = rows.filter(is_twice).with_columns(
        pl.when(agree).then(pl.col(name).drop_nulls().first().over(day)).otherwise(name) for name in BAR_VALUES
    )
    distinct = repeated.unique([*KEY, "unreadable", *BAR_VALUES], keep="first", maintain_order=True)
    return pl.concat([rows.filter(~is_twice), distinct]).sort(KEY)
