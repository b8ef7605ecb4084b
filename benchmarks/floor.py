"""A backfill from 1,000 CSV files of 20 years, over a floor that this project's own speed cannot move.

In the floor, Polars reads the files, a TA-Lib loop computes the indicators, and DuckDB stores the rows of `prices` and
`regime_snapshots` that the backfill made. It checks nothing, labels nothing, and its start-up is not counted.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from benchmarks.measure import command
from benchmarks.peer_figures import talib_loop

_FILES, _BARS, _FILES_A_BATCH = 1000, 20 * 252, 50
_SCHEMA = {"Date": pl.Date} | dict.fromkeys(("Open", "High", "Low", "Close", "Adj Close", "Volume"), pl.Float64)


def write_sample(market: Path, sample: Path) -> None:
    """The last 20 years of the first files that have so many."""
    histories = ((file, file.read_bytes().splitlines()) for file in sorted(market.glob("*.csv")))
    for file, lines in islice(((file, lines) for file, lines in histories if len(lines) > _BARS), _FILES):
        (sample / file.name).write_bytes(b"\n".join([lines[0], *lines[-_BARS:]]))


def floor(files: list[Path], published: Path, target: Path) -> Counter[str]:
    """The CPU seconds of each part."""
    seconds: Counter[str] = Counter()

    @contextmanager
    def timed(part: str) -> Iterator[None]:
        began = time.process_time()
        yield
        seconds[part] += time.process_time() - began

    config = {"storage_compatibility_version": "v1.0.0", "memory_limit": "1GB", "max_vacuum_tasks": 0}
    with duckdb.connect(published, read_only=True) as ours, duckdb.connect(target, config=config) as db:
        for start in range(0, len(files), _FILES_A_BATCH):
            batch = files[start : start + _FILES_A_BATCH]
            with timed("read"):
                bars = pl.concat(map(_scan, batch)).collect().rename(str.lower).drop_nulls()
            with timed("compute"):
                talib_loop(bars)
            for table in ("prices", "regime_snapshots"):
                stored = f"FROM {table} WHERE ticker IN $tickers ORDER BY ticker, date"
                rows = ours.sql(stored, params={"tickers": [file.stem for file in batch]}).pl()
                db.register("batch", rows.to_arrow())
                with timed("store"):
                    db.execute(f"INSERT INTO {table} FROM batch" if start else f"CREATE TABLE {table} AS FROM batch")
        with timed("store"):
            db.execute("CHECKPOINT")
    return seconds


def _scan(file: Path) -> pl.LazyFrame:
    return pl.scan_csv(file, schema=_SCHEMA, null_values="null", glob=False).with_columns(ticker=pl.lit(file.stem))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Yahoo's CSV files, one for each ticker")
    with TemporaryDirectory(prefix="regimes-benchmark-") as name:
        sample, home = Path(name, "sample"), Path(name, "home")
        sample.mkdir()
        write_sample(parser.parse_args().folder, sample)
        backfill = command("run", "--offline", "--direct", "--prices", sample, "--home", home)
        parts = floor(sorted(sample.iterdir()), home / "regimes.duckdb", Path(name, "floor.duckdb"))
    print(f"Backfill: {backfill.cpu_seconds:.1f} CPU s, {backfill.wall_seconds:.1f} s of wall time")
    print(f"Floor: {parts.total():.1f} CPU s ({', '.join(f'{part} {took:.1f}' for part, took in parts.items())})")
    print(f"The backfill takes {backfill.cpu_seconds / parts.total():.2f} times the floor's CPU.")


if __name__ == "__main__":
    main()
