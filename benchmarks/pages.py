"""Times each page of the dashboard, at its first visit and later, and then the report. The home is only read.

python -m benchmarks.pages HOME
"""

import datetime as dt
import statistics
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from regimes.tasks.home import Home
from regimes.tasks.home.serving import listen, url_of, web_server
from regimes.tasks.pages.report import write_report
from regimes.tasks.pages.site.app import dashboard_app
from regimes.tasks.pages.site.pages import MENU
from regimes.tasks.queries import open_home
from regimes.tasks.settings import load_settings

_WARM_VISITS = 3


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def main(home: Home) -> None:
    listener = listen(0)
    threading.Thread(
        target=web_server(dashboard_app(home), home, listener).run, args=([listener],), daemon=True
    ).start()
    # Each visit is to a ticker that has not been asked for yet.
    longest = open_home(home).sql(f"SELECT ticker FROM tickers ORDER BY bars DESC, ticker LIMIT {_WARM_VISITS + 1}")
    pages = {page.title: [f"/{path}"] * (_WARM_VISITS + 1) for path, page in MENU.items()}
    pages["Ticker"] = [f"/ticker/{ticker}" for ticker in longest["ticker"]]
    print("| Page | First visit, wall / CPU s | Later, wall / CPU s |\n|---|--:|--:|")
    with httpx.Client(base_url=url_of(listener), timeout=None, trust_env=False) as client:
        client.get("/run")
        for title, paths in pages.items():
            first, *later = (timed(partial(lambda path: client.get(path).raise_for_status(), path)) for path in paths)
            wall, cpu = map(statistics.median, zip(*later, strict=True))
            print(f"| {title} | {first[0]:.1f} / {first[1]:.1f} | {wall:.2f} / {cpu:.2f} |", flush=True)
    with TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        wall, cpu = timed(partial(write_report, home, load_settings(home), dt.datetime.now(dt.UTC), path))
        print(f"\nThe report: {wall:.1f} s, {cpu:.1f} CPU s, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(Home.locate(sys.argv[1]))
