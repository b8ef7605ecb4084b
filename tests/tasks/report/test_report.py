import datetime as dt
import json
import re
import shutil

import polars as pl
import pytest

from regimes.core.calendars import NYSE, Calendars
from regimes.core.errors import RegimesError
from regimes.core.simulation import random_walks
from regimes.tasks.config import Settings, load_settings
from regimes.tasks.home import Home
from regimes.tasks.report import page as report_page
from regimes.tasks.report.sections import expiry
from support.homes import configure, query, regimes, run

DAYS = Calendars().sessions(NYSE, dt.date(2022, 1, 1), dt.date(2023, 12, 29))["date"]
MARKUP = '</script><b>A&amp;B</b> "%{x}" {{ 1 }}'
SECTOR = "<b>R&amp;D</b> %{x}"
TICKER = "A<I>&B"


def written(home, path, *flags):
    result = regimes("report", "--home", home, "--output", path, *flags)
    assert result.code == 0, result.err
    return path


def embedded(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def column(page, title, section="#scan"):
    titles = page.locator(f"{section} thead th").all_text_contents()
    return page.locator(f"{section} tbody td:nth-child({titles.index(title) + 1})").all_text_contents()


@pytest.fixture(scope="module")
def odd_home(tmp_path_factory):
    """Not simulated, as far as the product knows, and with markup wherever a user can put text."""
    folder = tmp_path_factory.mktemp("odd")
    names = {"T00000": "SPY", "T00001": TICKER, "T00002": "CCC"}
    universe = {"ticker": list(names.values()), "name": MARKUP, "sector": SECTOR}
    pl.DataFrame(universe).write_csv(folder / "universe.csv")
    pl.DataFrame({"published_at": ["2023-12-29T15:00:00Z"], "headline": MARKUP}).write_csv(folder / "news.csv")
    bars = random_walks(3, 300, 0, DAYS).with_columns(pl.col("ticker").replace(names))
    run(folder / "home", bars, universe=folder / "universe.csv", news=[folder / "news.csv"])
    return folder / "home"


def test_the_demo_draws_sorts_and_searches_offline(demo_home, tmp_path, opened):
    page = opened(written(demo_home, tmp_path / "report.html"))
    assert page.locator("#simulated").is_visible()
    (overdue,) = query(demo_home, "SELECT input FROM macro_inputs WHERE is_overdue AND date = '2025-06-30'")["input"]
    assert overdue in page.get_by_role("alert").inner_text()
    assert overdue in page.locator(".inputs .overdue").inner_text()

    marks = page.locator(".chart").evaluate_all(
        "charts => charts.map(chart => chart.querySelectorAll('.js-line[d], .point, .hm image').length)"
    )
    assert len(marks) == 11 and all(marks)
    assert page.locator("#spy .js-fill[d]").count() >= 4
    points = "chart => chart.data.at(-1).x.length"
    assert page.locator("#spy").evaluate(points) > 1000
    page.get_by_role("button", name="1 year").click()
    assert 245 < page.locator("#spy").evaluate(points) < 255

    changed = query(demo_home, "SELECT ticker FROM regime_changes WHERE date = '2025-06-30'")["ticker"]
    assert sorted(column(page, "Ticker", "#changes")) == sorted(changed)
    scan = query(demo_home, "SELECT ticker || if(is_stale, ' stale', '') AS shown, * FROM latest_scan")
    page.locator("#scan .more").click()
    for descending in (True, False):
        page.locator("#scan").get_by_role("button", name="Recent return").click()
        assert column(page, "Ticker") == scan.sort("recent_return", descending=descending)["shown"].to_list()
    page.get_by_role("searchbox").fill("ENERGY trending_down")
    expected = scan.filter(sector="Energy", regime="trending_down")["shown"]
    assert len(expected) and sorted(column(page, "Ticker")) == sorted(expected)

    page.set_viewport_size({"width": 380, "height": 800})
    page.locator("summary").click()
    for _ in range(100):
        if fits := page.evaluate("document.documentElement.scrollWidth <= innerWidth"):
            break
        page.wait_for_timeout(200)
    assert fits


def test_users_text_stays_text(odd_home, tmp_path, opened):
    page = opened(written(odd_home, tmp_path / "report.html", "--ticker", TICKER.lower()))
    assert set(column(page, "Name")) == {MARKUP}
    assert TICKER in column(page, "Ticker")
    assert MARKUP in page.locator("#headlines").inner_text()
    assert page.locator("#charts h3").inner_text().startswith(f"{TICKER} {MARKUP}")
    assert page.locator("#sectors .ytick").text_content().strip() == f"{SECTOR} (3)"
    page.locator("#sectors .nsewdrag").hover(force=True)
    assert page.locator("#sectors .hovertext").text_content().startswith(f"{SECTOR}: ")


def test_a_page_that_was_fresh_when_written_says_so_once_it_is_old(odd_home, opened, tmp_path):
    home, path = Home(odd_home), tmp_path / "report.html"
    hidden = re.compile(r'id="old" role="alert" hidden')
    # Friday's labels stand through the New Year's holiday, until Tuesday night's are due.
    for day, is_hidden in ((3, False), (2, True)):
        report_page.write_report(home, load_settings(home), dt.datetime(2024, 1, day, 20, tzinfo=dt.UTC), path)
        assert bool(hidden.search(path.read_text(encoding="utf-8"))) is is_hidden
    assert "2023-12-29" in opened(path).locator("#old:visible").inner_text()


@pytest.mark.parametrize(("nightly", "due"), [("18:30", "2024-03-05T20:30-05:00"), ("06:00", "2024-03-06T08:00-05:00")])
def test_mondays_labels_stand_until_the_run_that_publishes_tuesday(nightly, due):
    settings = Settings.model_validate({"schedule": {"nightly": nightly}})
    assert expiry(dt.date(2024, 3, 4), settings) == dt.datetime.fromisoformat(due)


@pytest.mark.parametrize(("bars", "rows", "charts"), [(30, 0, 0), (100, 2, 4)])
def test_a_run_writes_the_report_of_a_home_with_prices_only(tmp_path, opened, bars, rows, charts):
    home = tmp_path / "home"
    configure(home, "[report]\nnightly = true\n")
    assert run(home, random_walks(2, bars, 0, DAYS)).failures == {}
    page = opened(home / "report.html")
    assert page.get_by_role("heading", name="No macro verdict").is_visible()
    assert page.locator("#scan tbody tr").count() == rows
    assert page.locator(".js-plotly-plot").count() == charts
    assert "too little history" in page.locator("#scorecard").inner_text()


def test_the_watch_list_is_charted_up_to_a_limit_and_a_later_failure_is_shown(odd_home, tmp_path):
    home = shutil.copytree(odd_home, tmp_path / "home")
    configure(home, '[fetch]\nwatch_list = ["NOPE", "CCC", "SPY"]\n[report]\nmax_charts = 1\nchart_bars = 50\n')
    with pytest.raises(RegimesError):
        run(home, as_of=dt.date(2024, 1, 5))
    assert regimes("report", "--home", home).code == 0
    (prices,) = embedded(home / "report.html")["prices"]
    expected = query(home, "FROM prices JOIN regime_snapshots USING (ticker, date) WHERE ticker = 'CCC' ORDER BY date")
    assert prices["close"] == pytest.approx(expected["adj_close"].tail(50).to_list(), rel=1e-5)
    assert prices["state"] == expected["regime"].tail(50).to_list()
    text = (home / "report.html").read_text(encoding="utf-8")
    assert "No prices for NOPE. Left out by report.max_charts: SPY." in text
    assert "A later run (2) ended as blocked" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output", "regimes.duckdb"], "ends in .html"),
        (["--output", "absent/report.html"], "does not exist"),
        (["--output", "report.html", "--ticker", "SPYY"], "did you mean SPY?"),
    ],
)
def test_bad_input_leaves_the_last_report(odd_home, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.html").write_text("old")
    result = regimes("report", "--home", odd_home, *flags)
    assert result.code == 2 and message in result.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.html": "old"}
