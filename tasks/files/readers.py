"""A reader for each kind of file."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from regimes.core import schemas
from regimes.core.errors import BadInputError
from regimes.core.symbols import normalise_symbol
from regimes.tasks.files.options import ReadOptions


@dataclass(frozen=True)
class Reading:
    rows: pl.LazyFrame
    understood: dict[str, str]


def _scan(path: Path) -> pl.LazyFrame:
    is_parquet = path.suffix == ".parquet"
    frame = pl.scan_parquet(path) if is_parquet else pl.scan_csv(path, infer_schema=False, null_values=["."])
    return frame.with_row_index("line", 1 if is_parquet else 2)


def _conform(path: Path, frame: pl.LazyFrame, schema: pl.Schema, *required: str) -> Reading:
    have = frame.collect_schema()
    if missing := [name for name in required if name not in have]:
        raise BadInputError(f"{path}: no {missing[0]} column")

    def column(name: str, kind: pl.DataType) -> pl.Expr:
        if name not in have:
            return pl.lit(None, kind)
        if name == "ticker":
            seen = frame.select(pl.col(name).drop_nulls().unique()).collect()[name]
            return pl.col(name).replace({text: normalise_symbol(text) for text in seen})
        return (
            pl.col(name).str.to_date()
            if (have[name], kind) == (pl.String, pl.Date)
            else pl.col(name).cast(kind)
        )

    columns = [column(name, kind).alias(name) for name, kind in schema.items()]
    rows = frame.select(*columns, pl.col("line").cast(pl.Int64), unreadable=pl.lit(None, pl.String))
    return Reading(rows, {"format": path.suffix[1:]})


def read_prices(path: Path, options: ReadOptions) -> Reading:
    return _conform(path, _scan(path), schemas.BARS, "ticker", "date", "close")


def read_series(path: Path, options: ReadOptions) -> Reading:
    frame = _scan(path).rename({"DATE": "observation_date", "date": "observation_date"}, strict=False)
    last = frame.collect_schema().names()[-1]
    name = (options.ticker or path.stem) if last == "value" else last
    return _conform(
        path, frame.with_columns(series_id=pl.lit(name), value=last), schemas.OBSERVATIONS, "observation_date"
    )


def read_universe(path: Path, options: ReadOptions) -> Reading:
    names = {"Symbol": "ticker", "Security": "name", "GICS Sector": "sector"}
    return _conform(path, _scan(path).rename(names, strict=False), schemas.UNIVERSE, "ticker")


def read_headlines(path: Path, options: ReadOptions) -> Reading:
    return _conform(path, _scan(path), schemas.HEADLINES, "published_at", "headline")


def read_events(path: Path, options: ReadOptions) -> Reading:
    return _conform(path, _scan(path), schemas.EVENTS, "date")
