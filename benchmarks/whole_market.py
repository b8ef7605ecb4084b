"""On a folder of Yahoo's CSV files: a backfill, one more night, the disk that they take, the report and the views."""

import argparse
import datetime as dt
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.measure import command, row
from regimes.cli.app import app


def write_last_day(folder: Path, night: Path) -> dt.date:
    """Puts every ticker's bar of the newest day into one file, and returns the day."""
    files = sorted(folder.glob("*.csv"))
    lasts = {file.stem: file.read_text().splitlines()[-1] for file in files}
    day = max(line[:10] for line in lasts.values() if line[:1].isdigit())
    header = files[0].read_text().partition("\n")[0]
    lines = (f"{ticker},{line}" for ticker, line in lasts.items() if line.startswith(day))
    night.write_text("\n".join([f"Ticker,{header}", *lines]))
    return dt.date.fromisoformat(day)


def disk(home: Path) -> str:
    sizes = {(stat := path.stat()).st_ino: stat.st_size for path in home.rglob("*")}
    published = (home / "regimes.duckdb").stat().st_size
    return f"{published / 1e9:.2f} GB published, and {sum(sizes.values()) / published:.1f} times that on disk"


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
    print("\n| View | Counting all, s | One ticker, s | The last day, s | A day five years before, s |")
    print("|---|--:|--:|--:|--:|")
    with duckdb.connect(home / "regimes.duckdb", read_only=True) as db:
        db.execute("SET enable_progress_bar = false")
        ticker, day = db.sql("SELECT arg_max(ticker, bars), max(last_date) FROM tickers").fetchall()[0]
        filters = [("ticker", ticker), ("date", day), ("date", day - dt.timedelta(weeks=260))]
        for (view,) in db.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal ORDER BY 1").fetchall():
            seconds = [_seconds(db, f"SELECT count(*) FROM {view}")] + [
                _seconds(db, f"FROM {view} WHERE {column} = '{value}'") if column in db.table(view).columns else ""
                for column, value in filters
            ]
            print(f"| `{view}` | {' | '.join(seconds)} |", flush=True)


def main() -> None:
    parts = ("dask", "report", "views")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", choices=parts, default=parts, help="besides the backfill and the night")
    parser.add_argument("--keep", type=Path, help="where to leave the home")
    given = parser.parse_args()
    print("| Work | Wall s | CPU s | Peak GB | |\n|---|--:|--:|--:|---|")
    with TemporaryDirectory(prefix="regimes-benchmark-") as name:
        scratch, run = Path(name), ["run", "--offline", "--direct"]
        home, night = given.keep or scratch / "home", scratch / "night.csv"
        day_before = write_last_day(given.folder, night) - dt.timedelta(days=1)
        backfill = [*run, "--prices", given.folder, "--as-of", day_before]
        print(row("Backfill", command(*backfill, "--home", home)), flush=True)
        print(row("One more night", command(*run, "--prices", night, "--home", home), disk(home)), flush=True)
        if "dask" in given.only:
            print(on_dask([*backfill, "--home", scratch / "dask"]), flush=True)
            shutil.rmtree(scratch / "dask")
        if "report" in given.only:
            print(row("`regimes report`", command("report", "--home", home)), flush=True)
        if "views" in given.only:
            time_views(home)


if __name__ == "__main__":
    main()
