"""Massive's client against the tests' loopback server: thirty nights, three years of them, and the whole market."""

import argparse
import datetime as dt
import os
import random
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from benchmarks.measure import command, row
from regimes.core.calendars import Calendars
from regimes.core.simulation import random_walks
from regimes.tasks.home import Home
from regimes.tasks.home.journal import recent_runs
from regimes.tasks.sources.interface import Span
from regimes.tasks.sources.massive import MassiveSettings
from regimes.tasks.sources.massive.api import Api
from regimes.tasks.sources.massive.archive import Archive
from regimes.tasks.sources.massive.download import Downloader
from support.bars import scaled, sessions, where
from support.homes import query
from support.massive_nights import DATE, TICKER, Story, assert_same_homes, context_bars, night
from support.massive_years import PLAN, Years
from support.operations import files_holding
from support.providers import KEY
from support.providers.massive import Listing, Market, WithMassive

NO_NEWS = {"REGIMES_FETCH__MARKET_NEWS": "[]"}
WHOLE_MARKET = {"source": "massive", "named_universe": "us"}


def thirty_nights(folder: Path) -> str:
    story, nightly, backfilled = Story(nights=30), folder / "nightly", folder / "backfilled"
    with story.server() as server:
        os.environ.update(server.env | NO_NEWS)
        records = story.follow(server, nightly)
        night(server, backfilled, story.days[-1], **WHOLE_MARKET)
    assert_same_homes(nightly, backfilled)
    assert not files_holding(KEY, nightly)
    return f"Thirty nights ({len(records) - 1} runs) equal one backfill, and no file holds the key."


def three_years(folder: Path, *, is_silent: bool) -> str:
    """Every night downloads, and every Saturday refetches. Each thirteenth Saturday and the Monday after are runs."""
    years, home = Years(), folder / f"years-{is_silent}"
    with years.server(is_silent) as server:
        server.bars = context_bars(len(years.days))
        os.environ.update(server.env | NO_NEWS)
        settings, downloads, runs = MassiveSettings(**server.settings), 0, 0
        fridays = [day for day in years.nights if day.weekday() == 4]
        for day, is_refetch in sorted([(day, False) for day in years.nights] + [(day, True) for day in fridays]):
            today = day + dt.timedelta(days=is_refetch)
            server.today, server.plan_from = day, today - PLAN
            is_chosen = day in fridays[::13] if is_refetch else day - dt.timedelta(days=3) in fridays[::13]
            if is_chosen or day in (years.nights[0], years.nights[-1]):
                record = night(server, home, day, hours_later=15 * is_refetch, refetch=is_refetch, **WHOLE_MARKET)
                assert not record.failures, record.failures
                runs += 1
            else:
                span, archive = Span(day, is_refetch=is_refetch), Archive(home / "work/massive")
                _, outcome = Downloader(Api(settings, KEY), archive, settings, span, today).bring_up_to_date(
                    Calendars()
                )
                assert not (outcome.failures or outcome.findings), outcome
                downloads += 1
        outside = len(server.too_old)
        # Even the loss of the downloads takes nothing from the home.
        shutil.rmtree(home / "work/massive")
        assert not night(server, home, years.nights[-1], refetch=True).failures
    bars = query(home, "FROM prices WHERE source = 'massive'")
    years.assert_holds(bars.filter(DATE >= years.days[5]), years.days[5], years.days[-1])
    way = "left out" if is_silent else "refused"
    return (
        f"Older dates {way}: {downloads} downloads and {runs} runs lose nothing; {outside} requests outside the plan."
    )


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
        server.bars = context_bars(75)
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
    parser.add_argument("--only", choices=("nights", "years", "market"))
    given = parser.parse_args()
    with TemporaryDirectory(prefix="regimes-") as scratch:
        if given.only in (None, "nights"):
            print(thirty_nights(Path(scratch)), flush=True)
        if given.only in (None, "years"):
            for is_silent in (False, True):
                print(three_years(Path(scratch), is_silent=is_silent), flush=True)
        if given.only in (None, "market"):
            print(f"| {given.symbols:,} symbols | Wall s | CPU s | Peak GB | |\n|---|---|---|---|---|")
            for line in a_night(Path(scratch), given.symbols, given.bars):
                print(line, flush=True)
