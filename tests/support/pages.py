"""A home with awkward text, a dashboard to serve it, and ways to read its pages."""

import datetime as dt
import json
import re
import threading
from contextlib import contextmanager

import httpx
import polars as pl
from pydantic import SecretStr

from regimes.core.calendars import NYSE, Calendars
from regimes.core.simulation import random_walks
from regimes.tasks.home import Home
from regimes.tasks.home.serving import listen, url_of, web_server
from regimes.tasks.pages.site.app import dashboard_app

DAYS = Calendars().sessions(NYSE, dt.date(2022, 1, 1), dt.date(2024, 1, 3))["date"]
ODD_DAY = dt.date(2023, 12, 29)
MARKUP = '</script><b>A&amp;B</b> "%{x}" {{ 1 }}'
SECTOR = "<b>R&amp;D</b> %{x}"
TICKER = "A<I>&B"
ODD_TICKERS = ["SPY", TICKER, "CCC", "S"]


def odd_bars():
    """CCC has a bar to reject, one with no volume and a huge move. The index has no volume at all."""
    names = {f"T{number:05}": name for number, name in enumerate([*ODD_TICKERS, "^GSPC"])}
    bars = random_walks(5, 300, 0, DAYS).with_columns(pl.col("ticker").replace(names))
    is_ccc, date = pl.col("ticker") == "CCC", pl.col("date")
    prices = [name for name in ("open", "high", "low", "close", "adj_close") if name in bars.columns]
    return bars.with_columns(
        pl.col(prices)
        * pl.when(is_ccc, date < DAYS[-200]).then(1.7).when(is_ccc, date == DAYS[-100]).then(-1).otherwise(1),
        volume=pl.when((pl.col("ticker") == "^GSPC") | is_ccc & (date == DAYS[-50])).then(0).otherwise("volume"),
    )


@contextmanager
def serving(home, *names, password=None):
    """Yields the dashboard's address."""
    with listen(0) as listener:
        server = web_server(dashboard_app(Home(home)), Home(home), listener, password and SecretStr(password), names)
        address, thread = url_of(listener), threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def client_of(home, *names):
    with serving(home, *names) as address, httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        yield client


def embedded(html, name):
    """The data of the first widget with this id."""
    return json.loads(re.search(f'id="{name}"[^>]*>\\s*<script type="application/json">(.*?)</script>', html)[1])


def ready(page):
    page.wait_for_selector("main[data-ready]")
    return page


def column(page, title, section="#scan"):
    titles = page.locator(f"{section} thead th").all_text_contents()
    return page.locator(f"{section} tbody tr > :nth-child({titles.index(title) + 1})").all_text_contents()
