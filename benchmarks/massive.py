"""Massive's client against the tests' loopback server: thirty nights beside one backfill, and a night of the market."""

import argparse
import os
import random
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from benchmarks.warehouse import command, row
from regimes.core.simulation import random_walks
from regimes.tasks.home import Home
from regimes.tasks.home.journal import recent_runs
from support.bars import scaled, sessions, where
from support.massive_nights import DATE, TICKER, Story, assert_same_homes, night
from support.operations import files_holding
from support.providers import KEY
from support.providers.massive import Listing, Market, WithMassive

NO_NEWS = {"REGIMES_FETCH__MARKET_NEWS": "[]"}


def thirty_nights(folder: Path) -> str:
    story, nightly, backfilled = Story(nights=30), folder / "nightly", folder / "backfilled"
    with story.server() as server:
        os.environ.update(server.env | NO_NEWS)
        records = story.follow(server, nightly)
        night(server, backfilled, story.days[-1], source="massive", named_universe="us")
    assert_same_homes(nightly, backfilled)
    assert not files_holding(KEY, nightly)
    return f"Thirty nights ({len(records) - 1} runs) equal one backfill, and no file holds the key."


def large_market(symbols: int, bars: int) -> Market:
    """An eighth are warrants. The last day has 10 listings, 10 delistings, 2 changes of symbol and 5 splits.

    Each symbol pays a dividend every quarter.
    """
    days = sessions(bars)
    last, traded = days[-1], random_walks(symbols, bars, 0, days)
    walks = traded["ticker"].unique(maintain_order=True)
    names = ["SPY", "QQQ", *(f"T{number:05}" for number in range(2, symbols))]
    traded = traded.with_columns(TICKER.replace(walks, names), pl.col("open", "high", "low", "close").round(4))
    listings = {name: Listing(name, f"F{name}", "WARRANT" if n % 8 == 7 else "CS") for n, name in enumerate(names)}
    chosen = random.Random(0).sample([name for name in names[2:] if listings[name].kind == "CS"], 27)
    new, gone, renamed, split = chosen[:10], chosen[10:20], chosen[20:22], chosen[22:]
    for name in new:
        listings[name].since = last
    for name in (*gone, *renamed):
        listings[name].ended = last
    listings |= {f"{name}N": Listing(f"{name}N", f"F{name}", since=last) for name in renamed}
    traded = traded.remove((TICKER.is_in(new) & (DATE < last)) | (TICKER.is_in(gone) & (DATE == last)))
    traded = scaled(traded, 0.5, TICKER.is_in(split) & (DATE == last), volume=2)
    paid = traded.filter((pl.int_range(pl.len()).over("ticker") + TICKER.rle_id()) % 63 == 0)
    dividends = paid.select("ticker", "date", (pl.col("close") / 250).round(4), pl.lit("USD")).rows()
    traded = where(traded, TICKER.is_in(renamed) & (DATE == last), ticker=TICKER + "N")
    return Market(list(listings.values()), traded, [(name, last, 1, 2) for name in split], dividends)


def a_night(folder: Path, symbols: int, bars: int) -> Iterator[str]:
    """The night also finds every volume of the day before revised."""
    home, days = folder / "market", sessions(bars)
    (series := folder / "DGS10.csv").write_text("observation_date,DGS10\n2023-11-01,4.5\n")
    market = large_market(symbols, bars)
    provisional = replace(market, traded=where(market.traded, DATE == days[-2], volume=pl.col("volume") + 100))
    with WithMassive(market) as server:
        server.bars = Story(nights=5).server().bars
        os.environ.update(server.env | NO_NEWS)
        first = ("--source", "massive", "--universe", "us", "--start", days[0])
        for work, day, flags in ((f"Backfill, {bars - 1} days", days[-2], first), ("One more night", days[-1], ())):
            server.today, server.market = day, provisional if flags else market
            server.log.clear()
            result = command("run", "--direct", "--home", home, "--macro", series, "--as-of", day, *flags)
            record = recent_runs(Home(home))[-1]
            yield row(work, result, f"{len(server.asked_of_massive)} requests; {record.coverage}")
    yield f"\nThe night's steps, in seconds: {record.timings}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--symbols", type=int, default=12_000)
    parser.add_argument("--bars", type=int, default=260)
    parser.add_argument("--only", choices=("nights", "market"))
    given = parser.parse_args()
    with TemporaryDirectory(prefix="regimes-") as scratch:
        if given.only != "market":
            print(thirty_nights(Path(scratch)), flush=True)
        if given.only != "nights":
            print(f"| {given.symbols:,} symbols | Wall s | CPU s | Peak GB | |\n|---|---|---|---|---|")
            for line in a_night(Path(scratch), given.symbols, given.bars):
                print(line, flush=True)
