import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(autouse=True)
def few_walks(monkeypatch):
    monkeypatch.setenv("REGIMES_SCORECARD__WALK_BARS", "5000")


# Playwright keeps an event loop running, which must end before another module's tests need their own.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def opened(browser):
    """Opens a file with no network, and fails the test on a console error or a request for anything else."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1400, "height": 900}), []
    context.set_default_timeout(120_000)
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error.message))
    context.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_file(path):
        page = context.new_page()
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert faults == []
