import datetime as dt
import shutil

import pytest
from playwright.sync_api import expect

from regimes.core.errors import RegimesError
from regimes.core.simulation import random_walks
from regimes.tasks.home import Home
from regimes.tasks.pages.report import write_backtest, write_report
from regimes.tasks.queries.backtest.question import backtest
from regimes.tasks.queries.health import expiry
from regimes.tasks.queries.published import read_published
from regimes.tasks.settings import Settings, load_settings
from support.homes import configure, query, regimes, run
from support.pages import DAYS, MARKUP, ODD_DAY, TICKER, column, embedded, ready


def test_a_saved_backtest_draws_from_one_file(odd_home, tmp_path, opened):
    with read_published(odd_home) as published:
        result = backtest(published, where="rsi < 50", remember=False)
        write_backtest(published, result, tmp_path / "page.html")
    page = ready(opened(tmp_path / "page.html"))
    assert page.locator(".finding").inner_text() == result.headline()
    assert page.locator("#equity .scatterlayer .js-line").count() == 2
    means = (f"{mean:+.2%}".replace("-", "\N{MINUS SIGN}") for mean in result.by_regime["mean_return"])
    assert column(page, "Mean", "section:has-text('By the ticker')") == list(means)
    assert page.locator("a:visible").all_text_contents() == ["Regimes"]


def test_the_pages_work_from_one_file_and_every_ticker_leads_somewhere(odd_home, tmp_path, opened):
    home, path = Home(odd_home), tmp_path / "report.html"
    for day, is_hidden in ((3, False), (2, True)):
        write_report(
            home, load_settings(home), dt.datetime(2024, 1, day, 20, tzinfo=dt.UTC), path, ["spy"], holdings=True
        )
        assert ('id="old" role="alert" hidden' in path.read_text(encoding="utf-8")) is is_hidden
    page = ready(opened(path))
    assert "29 Dec 2023" in page.locator("#old:visible").inner_text()
    assert MARKUP in page.locator("#headlines").inner_text()
    for name in ("Market", "Portfolio", "Evidence", "Data", "Scan"):
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("h1")).to_contain_text(name)
    assert page.locator("textarea, .actions, #language").count() == 0
    page.get_by_label("Search the scan").fill("a<i>")
    assert column(page, "Ticker") == [TICKER]

    page.get_by_role("link", name=TICKER).click()
    expect(page.locator("h1")).to_have_text(f"{TICKER} {MARKUP}")
    row = query(odd_home, "FROM latest_scan WHERE ticker = $ticker", ticker=TICKER).row(0, named=True)
    assert f"Volatility of {row['volatility']:.2%}" in page.locator("#why").inner_text()
    assert f"{row['rsi']:.1f}" in page.locator("#figures").inner_text()
    page.go_back()
    page.reload()
    assert column(ready(page), "Ticker") == [TICKER]
    page.get_by_label("Find a ticker").fill("spy")
    page.keyboard.press("Enter")
    expect(page.locator("#price .box").first).to_be_attached()


@pytest.mark.parametrize(("nightly", "due"), [("18:30", "2024-03-05T20:30-05:00"), ("06:00", "2024-03-06T08:00-05:00")])
def test_mondays_labels_stand_until_the_run_that_publishes_tuesday(nightly, due):
    settings = Settings.model_validate({"schedule": {"nightly": nightly}})
    assert expiry(dt.date(2024, 3, 4), settings) == dt.datetime.fromisoformat(due)


@pytest.mark.parametrize(("bars", "rows"), [(30, 0), (100, 2)])
def test_a_run_writes_the_report_of_a_home_with_prices_only(tmp_path, opened, bars, rows):
    home = tmp_path / "home"
    configure(home, "[report]\nnightly = true\n")
    assert run(home, random_walks(2, bars, 0, DAYS)).failures == {}
    page = ready(opened(home / "report.html"))
    assert page.get_by_role("heading", name="No macro verdict").is_visible()
    for name, words in (("Market", "No prices for SPY"), ("Evidence", "too little history"), ("Scan", f"All {rows}")):
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("main")).to_contain_text(words)
    assert page.locator("#charted a").count() == rows
    if not rows:
        page.goto(f"{page.url.partition('#')[0]}#/ticker/T00000")
        expect(page.locator("#why")).to_contain_text("more bars needed: 31")
        result = regimes("scorecard", "--home", home)
        assert result.code == 0 and "too little history" in result.out


def test_the_watch_list_is_charted_up_to_a_limit_and_a_later_failure_is_shown(odd_home, tmp_path):
    home = shutil.copytree(odd_home, tmp_path / "home")
    configure(home, '[fetch]\nwatch_list = ["NOPE", "CCC", "SPY"]\n[report]\nmax_charts = 1\nchart_bars = 50\n')
    with pytest.raises(RegimesError):
        run(home, as_of=dt.date(2024, 1, 5))
    assert regimes("report", "--home", home).code == 0
    text = (home / "report.html").read_text(encoding="utf-8")
    prices = embedded(text, "bars")["series"]
    expected = query(home, "FROM prices JOIN regime_snapshots USING (ticker, date) WHERE ticker = 'CCC' ORDER BY date")
    assert prices["close"] == pytest.approx(expected["adj_close"].tail(50).to_list(), rel=1e-5)
    assert prices["regime"] == expected["regime"].tail(50).to_list()
    assert "No prices for NOPE. Left out by report.max_charts: SPY." in text
    assert "A later run (3) ended as blocked" in text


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


def test_no_page_tells_of_the_positions_unless_asked(odd_home, tmp_path):
    home = shutil.copytree(odd_home, tmp_path / "home")
    (home / "secret.csv").write_text("ticker,shares,value,cost,stop\nCCC,4321,,71.23456,7654.321\nHUSH,1,987654\n")
    own = """[screens.own]\nwhere = "ticker IN (SELECT ticker FROM portfolio_snapshots)"\n"""
    settings = '[portfolio]\nfile = "secret.csv"\n[alerts]\nholdings = true\n[report]\nnightly = true\n'
    configure(home, own + settings + "holdings = true\n")
    run(home, as_of=ODD_DAY)
    traces = ("HUSH", "987654", "71.23456", "7654.32", "Stop reached", "Your holdings", "Your alerts", "#/portfolio")
    text = (home / "report.html").read_text(encoding="utf-8")
    assert all(trace in text for trace in traces) and "CCC" in embedded(text, "scan")["screens"]["own"]["tickers"]
    assert (home / "report.html").stat().st_mode & 0o077 == 0

    assert regimes("report", "--home", home).code == 0
    text = (home / "report.html").read_text(encoding="utf-8")
    assert not [trace for trace in (*traces, "secret.csv", str(home)) if trace in text]
    assert embedded(text, "scan")["screens"]["own"]["tickers"] == []
