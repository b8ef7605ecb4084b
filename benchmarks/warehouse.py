"""The `regimes` command on large, seeded universes: backfills, one more night, a scan, and 250 nights' growth."""

import argparse
import datetime as dt
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.measure import command, row
from regimes.core.calendars import NYSE, Calendars
from regimes.core.simulation import random_walks
from regimes.flows import runner
from regimes.tasks.home import Home
from regimes.tasks.settings.request import RunRequest

DAYS = Calendars().sessions(NYSE, dt.date(2000, 1, 1), dt.date(2025, 12, 31))["date"]
YEAR, TICKERS_A_FILE, OVERLAP = 252, 250, 15
DATE, PRICES = pl.col("date"), pl.col("open", "high", "low", "close")


def market(tickers: int, years: int, first: int = 0) -> pl.DataFrame:
    """Prices to 4 decimals, with a dividend each quarter and Yahoo's adjusted close. Ticker 0 is SPY."""
    bars = random_walks(tickers, years * YEAR, first, DAYS).with_columns(number=pl.col("ticker").rle_id() + first)
    is_ex_date = (pl.int_range(pl.len()).over("number") + pl.col("number")) % 63 == 0
    name = pl.format("T{}", pl.col("number") + 10_000).replace("T10000", "SPY")
    return bars.select(
        name.alias("ticker"),
        DATE, PRICES.round(4).clip(0.0001), "volume",
        dividend=(is_ex_date * 0.004 * pl.col("close")).round(4),
    )  # fmt: skip


def as_downloaded(bars: pl.DataFrame, day: dt.date) -> pl.DataFrame:
    step = 1 - pl.col("dividend").shift(-1, fill_value=0) / pl.col("close")
    return bars.filter(DATE <= day).with_columns(
        adj_close=(pl.col("close") * step.cum_prod(reverse=True).over("ticker")).round(6)
    )


def large_home(
    folder: Path, tickers: int, years: int, *, and_a_night: bool = False, dask: bool = False
) -> Iterator[str]:
    history, night, home = (folder / name for name in ("history", "night", "home"))
    history.mkdir()
    night.mkdir()
    for first in range(0, tickers, TICKERS_A_FILE):
        bars = market(min(TICKERS_A_FILE, tickers - first), years, first)
        as_downloaded(bars, DAYS[-2]).write_parquet(history / f"{first}.parquet")
        as_downloaded(bars.filter(DATE >= DAYS[-OVERLAP]), DAYS[-1]).write_parquet(night / f"{first}.parquet")
    flags = ["run", "--home", home, "--offline", "--direct", *["--dask", "local"] * dask, "--prices"]
    backfill = command(*flags, history)
    size = Home(home).published.stat().st_size
    yield row(
        f"Backfill, {tickers:,} tickers x {years} years{', on Dask' * dask}", backfill, f"{size / 1e9:.2f} GB published"
    )
    if and_a_night:
        yield row("One more night on that home", command(*flags, night))
        yield row("A scan on that home", command("scan", "--home", home))
    shutil.rmtree(folder)


def growth(folder: Path, tickers: int, nights: int) -> str:
    """Each night brings an overlap with that day's dividends in it, and one ticker's split."""
    bars, file = market(tickers, 10), folder / "bars.parquet"
    names = bars["ticker"].unique(maintain_order=True)

    def load(home: str, rows: pl.DataFrame) -> int:
        rows.write_parquet(file)
        runner.run(Home(folder / home), RunRequest(prices=(file,), offline=True), direct=True)
        return sum(path.stat().st_size for path in (folder / home).rglob("*"))

    load("nightly", as_downloaded(bars, DAYS[-nights - 1]))
    sizes = []
    for back in range(nights, 0, -1):
        ratio = pl.when(pl.col("ticker") == names[back % tickers]).then(2).otherwise(1)
        bars = bars.with_columns(PRICES / ratio, pl.col("dividend") / ratio, pl.col("volume") * ratio)
        sizes.append(load("nightly", as_downloaded(bars.filter(DATE >= DAYS[-back - OVERLAP]), DAYS[-back])))
    fresh = load("fresh", as_downloaded(bars, DAYS[-1]))
    return (
        f"After {nights} nights, a home of {tickers} tickers x 10 years is {sizes[-1] / fresh:.2f} x a fresh one "
        f"of {fresh / 1e6:.0f} MB; at its largest it was {max(sizes) / fresh:.2f} x."
    )


def main() -> None:
    parts = {
        "large": lambda folder: large_home(folder, 5000, 20, and_a_night=True),
        "fewer": lambda folder: large_home(folder, 500, 20),
        "shorter": lambda folder: large_home(folder, 5000, 2),
        "dask": lambda folder: large_home(folder, 500, 20, dask=True),
        "growth": lambda folder: ["", growth(folder, 100, 250)],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    print("| Work | Wall s | CPU s | Peak GB | |\n|---|--:|--:|--:|---|")
    for name in parser.parse_args().only:
        with TemporaryDirectory(prefix="regimes-benchmark-") as folder:
            (work := Path(folder) / name).mkdir()
            for line in parts[name](work):
                print(line, flush=True)


if __name__ == "__main__":
    main()
