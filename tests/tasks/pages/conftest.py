import os
import re
import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from support.bars import market
from support.homes import configure, day, run
from support.pages import DAYS, MARKUP, ODD_DAY, ODD_TICKERS, SECTOR, odd_bars

ON_THE_DAY = f"""[screens.any]\nwhere = "date = '{ODD_DAY}' AND ticker = 'S'"\n"""
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# The address bar is a web page of its own in each window, and no script here runs long enough to repay a compiler.
# This list replaces Playwright's, so it repeats those that keep the browser quiet and predictable.
_UNUSED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI,AimEnabled,HttpsUpgrades,LensOverlay,"
    "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,Translate"
)
_LEAN = ["--disable-software-rasterizer", "--js-flags=--no-opt --no-maglev", f"--disable-features={_UNUSED_FEATURES}"]
_LAPTOP = {"viewport": {"width": 1400, "height": 900}}
_PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}


@pytest.fixture(autouse=True)
def few_walks(monkeypatch):
    monkeypatch.setenv("REGIMES_SCORECARD__WALK_BARS", "1000")
    monkeypatch.setenv("REGIMES_SCORECARD__RESAMPLES", "200")


# Playwright keeps an event loop running, which must end before another module's tests need their own.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET + _LEAN)


@pytest.fixture
def opened(browser):
    """Opens a file or a loopback address, and fails the test on a console error or a request for anything else."""
    contexts, faults, allowed = {}, [], []
    expect.set_options(timeout=60_000)

    def context_of(phone):
        if phone not in contexts:
            context = contexts[phone] = browser.new_context(**(_PHONE if phone else _LAPTOP))
            context.set_default_timeout(120_000)
            context.on("console", lambda message: message.type == "error" and faults.append(message.text))
            context.on("weberror", lambda error: faults.append(error.error.message))
            context.on("request", lambda request: request.url.startswith(tuple(allowed)) or faults.append(request.url))
        return contexts[phone]

    def open_page(place, prepare=lambda page: None, *, phone=False):
        address = place if isinstance(place, str) else place.as_uri()
        allowed.append(re.match(r"http://127\.0\.0\.1:\d+/|file:[^#]+", address)[0])
        page = context_of(phone).new_page()
        prepare(page)
        page.goto(address)
        return page

    yield open_page
    for context in contexts.values():
        context.close()
    assert faults == []


@pytest.fixture(scope="session")
def odd_home(tmp_path_factory):
    """Not simulated, as far as the product knows, and with markup wherever a user can put text. Shared."""
    folder = tmp_path_factory.mktemp("odd")
    universe = {"ticker": ODD_TICKERS, "name": [MARKUP, MARKUP, "=1+1", "UPS and downs"], "sector": SECTOR}
    pl.DataFrame(universe).write_csv(folder / "universe.csv")
    pl.DataFrame({"published_at": ["2023-12-29T15:00:00Z"], "headline": MARKUP}).write_csv(folder / "news.csv")
    configure(folder / "home", '[portfolio]\nfile = "held.csv"\n[alerts]\nenters = ["any"]\n' + ON_THE_DAY)
    (folder / "home/held.csv").write_text("ticker,shares,value\nSPY,30,\nS,-5,\nNOPE,1,250\nCash,,1000\n")
    for night in (DAYS[-4], ODD_DAY):
        run(folder / "home", odd_bars(), universe=folder / "universe.csv", news=[folder / "news.csv"], as_of=night)
    return folder / "home"


@pytest.fixture(scope="session")
def weekend_home(tmp_path_factory):
    """Published on Sunday 3 March 2024, with a coin. LATE lists in November, and HOLE and the VIX stop early."""
    home, friday, sunday = tmp_path_factory.mktemp("weekend") / "home", day("2024-03-01"), day("2024-03-03")
    bars = [
        market("SPY", "AAA", "BBB", "CCC", bars=200, last=friday),
        market("LATE", bars=80, last=friday, seed=1),
        market("HOLE", bars=200, last=day("2024-02-28"), seed=2),
        market("^VIX", bars=200, last=day("2024-02-15"), seed=3),
        market("BTC-USD", last=sunday, exchange="24/7", seed=4),
    ]
    configure(home, '[portfolio]\nfile = "held.csv"\n[fetch]\nwatch_list = ["AAA", "LATE"]\n')
    (home / "held.csv").write_text("ticker,shares\nAAA,10\nBTC-USD,1\nHOLE,5\n")
    run(home, pl.concat(bars), as_of=sunday, allow_partial=True)
    return home
