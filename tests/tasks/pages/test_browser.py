"""The dashboard in Chromium."""

import csv
import datetime as dt
import re
import shutil
import tomllib
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.search import scan_universe
from support.homes import query
from support.pages import MARKUP, SECTOR, TICKER, column, ready, serving

AXES = "chart => ({x: chart.layout.xaxis.range, y: chart.layout.yaxis.range, data: chart.data[0]})"
MARKS = "charts => charts.map(chart => chart.querySelectorAll('.js-line[d], .point, .box').length)"


@pytest.fixture(scope="module")
def demo(demo_home, tmp_path_factory):
    """Of a copy, since a backtest is counted in the home."""
    with serving(shutil.copytree(demo_home, tmp_path_factory.mktemp("served") / "home")) as address:
        yield address


@pytest.fixture(scope="module")
def odd(odd_home):
    with serving(odd_home) as address:
        yield address


def test_every_page_draws_on_a_dark_phone_and_a_tap_only_reads(demo, odd, opened):
    paths = ("", "scan", "market", "evidence", "backtests?screen=breakouts", "data", "ticker/SIM-TEC1")
    pages = {}
    for path in (f"{odd}/portfolio", *(f"{demo}/{path}" for path in paths)):
        page = pages[path] = ready(opened(path, phone=True))
        assert all(page.locator(".chart").evaluate_all(MARKS)) and page.locator("tbody tr").count(), path
        edges = page.locator("tbody :is(th, td)").evaluate_all(
            "all => all.map(one => one.getBoundingClientRect().right)"
        )
        assert max(edges) <= 390, path
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path
        targets = page.locator("header a, main button:visible, summary:visible, select:visible, tbody a")
        assert min(targets.evaluate_all("nodes => nodes.map(node => node.offsetHeight)")) >= 43, path
        assert not re.search(r"[-\u2212]0\.0+(%|\s)|\bNone\b|\bnull\b|NaN|DGS\d|CPIAUCSL", page.inner_text("body")), (
            path
        )
        if (chart := page.locator("[data-widget=chart]").first).count():
            chart.tap()
            expect(chart.locator(".hoverlayer")).to_contain_text(re.compile(r"\d \w{3} 20\d\d"))
    assert [each.url for each in pages.values()] == list(pages)
    assert pages[f"{demo}/backtests?screen=breakouts"].get_by_role("button", name="Go to").count() == 0
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(13, 18, 25)"
    page.locator("footer").scroll_into_view_if_needed()
    for name in ("5 years", "Go to"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)


def test_a_weekend_shows_friday_and_what_is_stale_and_back_restores_every_control(weekend_home, opened):
    with serving(weekend_home) as address:
        page = ready(opened(f"{address}/scan", phone=True))
        box, regime, day = page.locator("[type=date]"), page.locator("[name=regime]"), page.locator("#day")
        expect(day).to_have_text("Fri 1 Mar 2024 is the last session: the market was shut on Sun 3 Mar 2024.")
        expect(page.locator("#stale summary")).to_be_in_viewport(ratio=1)
        page.locator("#stale summary").tap()
        expect(page.locator("#stale a.ticker")).to_be_visible()

        regime.select_option("sideways")
        box.fill("2024-02-20")
        page.get_by_role("button", name="Go", exact=True).tap()
        expect(day).to_have_text("As of Tue 20 Feb 2024")
        ready(page).get_by_label("Condition").fill("abandoned")
        page.go_back()
        expect(day).to_contain_text("Fri 1 Mar 2024")
        assert (ready(page).locator("[type=date]").input_value(), regime.input_value()) == ("2024-03-01", "sideways")
        # Playwright turns the back-forward cache off. This is what a page that comes out of it is told.
        box.fill("2024-01-02")
        page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
        assert (box.input_value(), regime.input_value()) == ("2024-03-01", "sideways")
        page.go_forward()
        expect(day).to_have_text("As of Tue 20 Feb 2024")
        assert (box.input_value(), ready(page).get_by_label("Condition").input_value()) == ("2024-02-20", "")
        page.locator("#past a").tap()
        page.wait_for_url(f"{address}/scan?regime=sideways")


def test_today_agrees_with_the_warehouse(demo, demo_home, opened):
    page = ready(opened(f"{demo}/?date=2025-04-08"))
    scan = query(demo_home, "FROM scan_as_of('2025-04-08') WHERE NOT is_stale ORDER BY return_1d")
    for section, label in (("#confirmed", "confirmed_regime"), ("#changed", "regime")):
        expected = scan.filter(scan[label] != scan[f"previous_{label}"])["ticker"]
        assert len(expected) and sorted(column(page, "Ticker", section)) == sorted(expected)
    assert column(page, "1 day", "#losers")[0] == f"\N{MINUS SIGN}{-scan['return_1d'][0]:.1%}"
    close = query(demo_home, "SELECT close FROM prices WHERE ticker = 'SPY' AND date = '2025-04-08'").item()
    assert f"{close:,.2f}" in page.locator(".tiles").inner_text()
    page.locator("#losers a").first.click()
    expect(page.locator("#why h2")).to_have_text("Why, on Tue 8 Apr 2025")
    assert page.locator("#why .headline").inner_text().lower() == scan["regime"][0].replace("_", " ")


def test_the_scan_keeps_its_whole_state_in_the_address(demo, demo_home, opened):
    page = ready(opened(f"{demo}/scan"))
    longs = query(demo_home, "FROM latest_scan WHERE direction IN ('long', 'short') ORDER BY conviction DESC, ticker")
    page.locator(".screens [value=conviction]").press("Enter")
    assert column(page, "Ticker") == longs["ticker"].to_list()
    page.get_by_text("Limit a figure").press("Enter")
    page.get_by_label("Figure", exact=True).select_option("volatility")
    page.get_by_label("At most").fill("30")
    page.keyboard.press("Enter")
    page.get_by_text("Choose columns").press("Enter")
    page.get_by_role("checkbox", name="Beta").press("Space")
    page.get_by_role("button", name=re.compile("^Beta")).press("Enter")
    page.wait_for_url(re.compile("sort=-beta"))
    calm = longs.filter(longs["volatility"] <= 0.3)
    by_beta = calm.sort("beta", descending=True)
    assert 2 < len(calm) < len(longs) and column(page, "Ticker") == by_beta["ticker"].to_list()

    page.reload()
    assert column(ready(page), "Beta") == [f"{beta:.2f}" for beta in by_beta["beta"]]
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    saved = list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["ticker"], float(row["beta"])) for row in saved] == by_beta.select("ticker", "beta").rows()
    page.go_back()
    expect(page.locator("tbody a")).to_have_text(calm["ticker"].to_list())

    page.goto(f"{demo}/scan?q=ENERGY+trending+down")
    found = query(demo_home, "SELECT ticker FROM latest_scan WHERE sector = 'Energy' AND regime = 'trending_down'")
    assert len(found) and sorted(page.locator("tbody a").all_text_contents()) == sorted(found["ticker"])


def test_a_typed_condition_from_a_mistake_to_its_settings_and_its_backtest(demo, demo_home, opened):
    where, mean = "rsi > 50 AND close > 1.01 * sma(close, 20)", "sma(close, 20)"
    with read_published(demo_home) as published:
        expected = scan_universe(published, where=where).rows
    page = ready(opened(f"{demo}/scan"))
    box = page.get_by_label("Condition")
    box.fill("close > sma_200")
    box.press("Enter")
    expect(page.locator("#mistake")).to_contain_text("sma(close, 200)")
    assert ready(page).locator("tbody a").count() == 0 and box.input_value() == "close > sma_200"
    box.fill(where)
    box.press("Enter")
    expect(page.locator("tbody a")).to_have_text(expected["ticker"].to_list())
    expect(page.locator(".caution:visible").first).to_contain_text("RSI")

    limit = round(expected[mean].median())
    page.get_by_text("Limit a figure").click()
    page.get_by_label("Figure", exact=True).select_option(mean)
    page.get_by_label("At most").fill(str(limit))
    page.keyboard.press("Enter")
    page.get_by_text("Choose columns").click()
    page.get_by_role("checkbox", name="Beta").check()
    page.get_by_role("button", name=mean).last.click()
    page.wait_for_url(re.compile("sort=-sma"))
    page.reload()
    cheap = expected.filter(expected[mean] <= limit).sort(mean, descending=True)
    assert column(ready(page), mean) == [f"{each:,.2f}" for each in cheap[mean]] != []

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy as settings").click()
    expect(page.locator(".settings")).to_contain_text("Copied")
    assert tomllib.loads(page.evaluate("navigator.clipboard.readText()"))["screens"]["mine-1"]["where"] == where
    page.get_by_role("link", name="Backtest it").click()
    expect(page.locator("#verdict")).to_contain_text(where)
    ready(page).get_by_label("Condition").fill("adx > nothing")
    page.locator("[name=stop]").fill("8%")
    with page.expect_navigation():
        box.press("Enter")
    page.go_back()
    expect(page.locator("#verdict")).to_contain_text(where)
    assert (ready(page).locator("[name=stop]").input_value(), box.input_value()) == ("", where)
    page.go_back()
    ready(page).locator(".screens [value=leaders]").click()
    expect(page.locator(".about")).to_contain_text("with your condition")
    page.get_by_role("button", name="Clear").click()
    page.wait_for_url(re.compile("^(?!.*where=).*screen=leaders"))


def test_small_charts_follow_the_tables_order_and_pages_and_end_on_the_day(demo, demo_home, opened):
    page = ready(opened(f"{demo}/scan?date=2025-04-08&sort=-close"))
    scan = query(demo_home, "SELECT ticker, close FROM scan_as_of('2025-04-08') ORDER BY close DESC")
    page.get_by_role("button", name="Charts").click()
    expect(page.locator(".gallery .ticker")).to_have_text(scan["ticker"][:24].to_list())
    expect(page.locator(".gallery svg")).to_have_count(24)
    with page.expect_response(re.compile("/closes")) as reply:
        page.locator(".dt-paging .next").click()
    expect(page.locator(".gallery .ticker")).to_have_text(scan["ticker"][24:48].to_list())
    expect(page.locator(".gallery polyline")).to_have_count(3 * len(scan[24:48]))
    last = {ticker: series["close"][-1] for ticker, series in reply.value.json()["series"].items()}
    assert last == pytest.approx(dict(scan[24:48].rows()), rel=1e-4)


def test_a_link_from_another_site_needs_a_click(odd, browser, tmp_path):
    (tmp_path / "other.html").write_text(f'<a href="{odd}/scan?where=adx>0">look</a>')
    with browser.new_page() as page:
        page.goto((tmp_path / "other.html").as_uri())
        page.get_by_role("link", name="look").click()
        expect(page.locator("pre")).to_contain_text("where: adx>0")
        page.get_by_role("link", name="Open it").click()
        expect(page.locator("tbody a")).to_have_count(4)


def test_a_chart_always_fits_its_data(demo, demo_home, opened):
    page = ready(opened(f"{demo}/ticker/SIM-TEC1?period=all"))
    chart = page.locator("#price")
    assert len(chart.evaluate(AXES)["data"]["x"]) == len(query(demo_home, "FROM prices WHERE ticker = 'SIM-TEC1'"))
    tops = sorted(chart.locator(".ytick").evaluate_all("all => all.map(one => one.getBoundingClientRect().top)"))
    assert chart.evaluate("chart => chart.layout.yaxis.type") == "log" and min(b - a for a, b in pairwise(tops)) > 20
    page.get_by_role("button", name="3 months").click()
    assert page.locator("#volume .point").count() > 50 and page.locator("#volume .bartext").count() == 0
    whole, box = chart.evaluate(AXES), chart.bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 100, middle)
    page.mouse.down()
    page.mouse.move(box["x"] + 250, middle, steps=3)
    page.mouse.up()
    page.wait_for_url(re.compile("from="))
    zoomed = chart.evaluate(AXES)
    low, high = min(zoomed["data"]["low"]), max(zoomed["data"]["high"])
    assert len(zoomed["data"]["x"]) < 20 and zoomed["y"][0] <= low and high <= zoomed["y"][1]
    assert zoomed["y"][1] - zoomed["y"][0] < 1.2 * (high - low)
    assert page.locator("#rsi").evaluate(AXES)["x"] == zoomed["x"]
    page.mouse.dblclick(box["x"] + 300, middle)
    page.wait_for_url(re.compile("period=3m$"))
    assert chart.evaluate(AXES) == whole
    # Any sooner, it would count as the third click of a series.
    page.wait_for_timeout(400)
    page.mouse.move(box["x"] + 500, middle)
    expect(chart.locator(".hoverlayer")).to_contain_text("open")
    page.mouse.click(box["x"] + 500, middle)
    offer = page.get_by_role("button", name="Go to")
    expect(offer).to_be_visible()
    assert page.url.endswith("period=3m")
    offer.click()
    page.wait_for_url(re.compile("date="))
    day = ready(page).get_by_label("Day").input_value()
    assert day in whole["data"]["x"][30:-10] and chart.evaluate(AXES)["data"]["x"][-1] == day


def test_users_text_stays_text_and_an_exact_ticker_comes_first(odd, opened):
    page = ready(opened(f"{odd}/scan"))
    assert MARKUP in column(page, "Name") and set(column(page, "Sector")) == {SECTOR}
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    saved = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert {row["name"] for row in saved} == {MARKUP, "'=1+1", "UPS and downs"}
    page.get_by_label("Search the scan").fill("s")
    assert column(page, "Ticker")[:2] == ["S", "SPY"]
    page.go_back()
    page.get_by_role("link", name=TICKER).click()
    expect(page.locator("h1")).to_have_text(f"{TICKER} {MARKUP}")
    page.get_by_role("link", name="Today").click()
    expect(page.locator("#headlines")).to_contain_text(MARKUP)


def test_a_tab_left_open_says_when_it_is_out_of_date_and_when_a_run_has_come(odd, opened):
    page = ready(
        opened(f"{odd}/data", lambda page: page.clock.install(time=dt.datetime(2024, 1, 2, 20, tzinfo=dt.UTC)))
    )
    page.locator("#old").evaluate("banner => banner.hidden = true")
    # Friday's labels stand through the New Year's holiday, until 20:30 on Tuesday in New York.
    page.clock.fast_forward("05:00:00")
    expect(page.locator("#old")).to_be_hidden()
    expect(page.locator("#newer")).to_be_hidden()
    page.route("**/run", lambda route: route.fulfill(json="a later run"))
    page.clock.fast_forward("01:00:00")
    expect(page.locator("#old")).to_be_visible()
    expect(page.locator("#newer")).to_be_visible()
