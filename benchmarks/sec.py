"""The SEC's part of a first load and of later nights, for made-up companies on the tests' loopback server."""

import argparse
import datetime as dt
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import polars as pl

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from regimes.core.calendars import NEW_YORK
from regimes.tasks.intake import request
from regimes.tasks.sources.transport import PacedSession
from support.bars import market, sessions
from support.homes import run
from support.providers import Providers
from support.providers.sec import CONTACT, Company, filed

DAYS = sessions(70)


def companies(count: int) -> list[Company]:
    """Each has 1,000 filings. A fifth have no reports, and of the rest 8% report on the last night and 1% before it."""
    filler = [filed(f"{DAYS[-9] - dt.timedelta(days=3 * n)} 19:00", "4", "") for n in range(960)]
    made = []
    for n in range(count):
        last = DAYS[-1] if n % 100 < 8 else DAYS[-2] if n % 100 == 8 else DAYS[-3 - n % 60]
        reports = [filed(f"{last - dt.timedelta(days=91 * quarter)} 16:{n % 60:02}") for quarter in range(40)]
        ticker = "Q" + "".join(chr(65 + int(digit)) for digit in f"{n:05}")
        made.append(Company(9_000_000 + n, f"Company {n}", [ticker], filler + (reports if n // 100 % 5 else [])))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--companies", type=int, default=5000)
    made = companies(parser.parse_args().companies)
    bars, waits, send = market(*(one.tickers[0] for one in made), bars=len(DAYS)), [], PacedSession.request

    def timed(*given: Any, **options: Any) -> Any:
        began = time.perf_counter()
        reply = send(*given, **options)
        waits.append(time.perf_counter() - began)
        return reply

    with (
        Providers() as server,
        TemporaryDirectory() as folder,
        mock.patch.object(PacedSession, "request", timed),
        mock.patch.object(request, "connect", return_value={}),
    ):
        os.environ.update(server.env | {"REGIMES_SEC__CONTACT": CONTACT})
        server.edgar.companies = made
        print("| Run | Requests | Reports stored | Seconds apart from waiting |\n|---|--:|--:|--:|")
        for name, day in zip(("First load", "A quiet night", "A busy night"), DAYS[-3:], strict=True):
            server.edgar.now = now = dt.datetime.combine(day, dt.time(18, 30), NEW_YORK)
            waits.clear()
            record = run(Path(folder) / "home", bars.filter(pl.col("date") <= day), now=now, offline=False)
            assert not record.failures, record.failures
            own = sum(seconds for step, seconds in record.timings.items() if "SEC" in step) - sum(waits)
            print(f"| {name} | {len(waits):,} | {record.counts['earnings_stored']:,} | {own:.2f} |")


if __name__ == "__main__":
    main()
