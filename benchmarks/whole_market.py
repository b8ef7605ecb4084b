"""A backfill from a folder of Yahoo's CSV files, beside its floor; then the views and the report on that home."""

import argparse
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from benchmarks.measure import measure
from benchmarks.warehouse import command, row
from regimes.cli.app import app
from regimes.core import compute_snapshots
from regimes.core.batches import in_batches

_SCHEMA = {"Date": pl.Date} | dict.fromkeys(("Open", "High", "Low", "Close", "Adj Close", "Volume"), pl.Float64)
_BATCH_BYTES = 20_000_000


def floor(files: list[Path], path: Path) -> None:
    """Reads, computes and inserts, and checks nothing."""
    with duckdb.connect(path, config={"storage_compatibility_version": "v1.0.0", "memory_limit": "1GB"}) as db:
        for number, batch in enumerate(in_batches({file: file.stat().st_size for file in files}, _BATCH_BYTES)):
            bars = pl.concat(
                pl.scan_csv(file, schema=_SCHEMA, null_values="null", glob=False).with_columns(ticker=pl.lit(file.stem))
                for file in batch
            ).collect()
            bars = bars.rename(lambda name: name.lower().replace(" ", "_"))
            snapshots = compute_snapshots(bars).with_columns(pl.col(pl.Float64).round(6))
            for table, rows in (("prices", bars), ("snapshots", snapshots.cast({pl.Enum: pl.String}))):
                db.register("batch", rows.to_arrow())
                db.execute(f"INSERT INTO {table} FROM batch" if number else f"CREATE TABLE {table} AS FROM batch")


def _with_workers(flags: list[str]) -> None:
    """Prints the CPU seconds of the process that writes, and those of its workers."""
    with suppress(SystemExit):
        app(flags)
    print(*(sum(resource.getrusage(whose)[:2]) for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)))


def on_dask(flags: list[object]) -> str:
    code = "import sys; from benchmarks.whole_market import _with_workers as run; run(sys.argv[1:])"
    began = time.perf_counter()
    said = subprocess.check_output([sys.executable, "-c", code, *map(str, flags), "--dask", "local"], text=True)
    wall, (driver, workers) = time.perf_counter() - began, map(float, said.splitlines()[-1].split())
    total = driver + workers
    return (
        f"| Backfill, `--dask local` | {wall:.1f} | {total:.1f} | | {workers / total:.0%} of the CPU on the workers |"
    )


def _seconds(db: duckdb.DuckDBPyConnection, query: str) -> str:
    began = time.perf_counter()
    db.sql(query).pl()
    return f"{time.perf_counter() - began:.2f}"


def time_views(home: Path) -> None:
    print("\n| View | Counting all, s | One ticker, s | One day, s |\n|---|--:|--:|--:|")
    with duckdb.connect(home / "regimes.duckdb", read_only=True) as db:
        db.execute("SET enable_progress_bar = false")
        ticker, day = db.sql("SELECT arg_max(ticker, bars), max(last_date) FROM tickers").fetchall()[0]
        for (view,) in db.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal ORDER BY 1").fetchall():
            columns, seconds = db.table(view).columns, []
            queries = {
                None: f"SELECT count(*) FROM {view}",
                "ticker": f"FROM {view} WHERE ticker = '{ticker}'",
                "date": f"FROM {view} WHERE date = '{day}'",
            }
            for column, query in queries.items():
                seconds.append(_seconds(db, query) if column is None or column in columns else "")
            print(f"| `{view}` | {' | '.join(seconds)} |", flush=True)


def main() -> None:
    parts = ("floor", "dask", "report", "views")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", choices=parts, default=parts, help="besides the backfill")
    parser.add_argument("--keep", type=Path, help="where to leave the home")
    given = parser.parse_args()
    print("| Work | Wall s | CPU s | Peak GB | |\n|---|--:|--:|--:|---|")
    with TemporaryDirectory(prefix="regimes-benchmark-") as name:
        scratch, flags = Path(name), ["run", "--offline", "--direct", "--prices", given.folder, "--home"]
        home = given.keep or scratch / "home"
        backfill = command(*flags, home)
        print(
            row("Backfill", backfill, f"{(home / 'regimes.duckdb').stat().st_size / 1e9:.2f} GB published"), flush=True
        )
        if "floor" in given.only:
            bare = measure(partial, floor, sorted(given.folder.glob("*.csv")), scratch / "floor.duckdb")
            print(
                row("Its floor", bare, f"the backfill's CPU is {backfill.cpu_seconds / bare.cpu_seconds:.1f} x"),
                flush=True,
            )
        if "dask" in given.only:
            print(on_dask([*flags, scratch / "dask"]), flush=True)
            shutil.rmtree(scratch / "dask")
        if "report" in given.only:
            print(row("`regimes report`", command("report", "--home", home)), flush=True)
        if "views" in given.only:
            time_views(home)


if __name__ == "__main__":
    main()
