"""The dashboard's answers and guards, without a browser."""

import datetime as dt
import hashlib
import html
import math
import shutil
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import polars as pl
import pytest
from markupsafe import Markup

from regimes.core.findings import Finding, Kind
from regimes.core.simulation import random_walks
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages import PAGES, ticker
from regimes.tasks.pages.site.render import render_page
from regimes.tasks.pages.words import dressed, number
from regimes.tasks.queries.chart_series import recent_closes
from regimes.tasks.queries.portfolio import portfolio, stored_portfolio
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.day_scan import day_scan
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.scorecard import sampled_scorecard
from support.homes import configure, fingerprint, query, run
from support.pages import DAYS, ODD_TICKERS, client_of, embedded, odd_bars


@pytest.fixture(scope="module")
def site(odd_home):
    with client_of(odd_home, "desk.lan") as client:
        yield client


def test_every_page_answers_and_nothing_changes(odd_home, site):
    before = fingerprint(odd_home)
    for path in [
        *PAGES,
        "ticker/ccc",
        "ticker/^GSPC",
        "?date=2023-07-04",
        "scan?where=close > sma(close, 20)",
        'closes?tickers=["CCC", "NOPE"]',
        "closes?tickers=[]",
        "ticker/CCC?date=2022-11-01",
    ]:
        assert site.get(f"/{path}").status_code == 200, path
    assert site.post("/scan").status_code == 405
    assert fingerprint(odd_home) == before


def test_only_its_own_names_are_answered(site):
    names = {"localhost:8420": 200, "desk.lan": 200, "example.test": 400, "localhost.example.test": 400}
    assert {name: site.get("/run", headers={"Host": name}).status_code for name in names} == names


@pytest.mark.parametrize(
    ("path", "help"),
    [
        ("/ticker/SPYY", 'href="/ticker/SPY"'),
        ("/ticker/downs", 'href="/ticker/S"'),
        ("/ticker/x' OR 1=1 --", "is not in this home"),
        ("/scan?date=2024-01-05", "the labels end on 2023-12-29"),
        ("/?date=0001-01-01", "before the published history"),
        ("/market?date=soon", "is not a date such as"),
        ("/scan?screen=dip", "did you mean dips?"),
        ("/data?rows=runs", "no such table"),
        ("/closes?tickers=SPY", "Give the tickers as"),
        ("/market?by=x'--", "There is no column of the universe"),
        ("/static/..%2Fapp.py", "no such page"),
        ("/regimes.duckdb", "no such page"),
    ],
)
def test_what_is_not_there_gets_a_helpful_404(site, path, help):
    reply = site.get(path)
    assert reply.status_code == 404 and help in html.unescape(reply.text)


def test_the_search_box_leads_to_the_ticker_or_else_to_the_scan(site):
    assert site.get("/find?q=ccc&date=2023-12-01").headers["location"] == ("/ticker/CCC?date=2023-12-01")
    assert site.get("/find?q=a b").headers["location"] == "/scan?q=a+b"


def test_a_home_that_cannot_be_shown_says_what_to_do(odd_home, tmp_path):
    home = tmp_path / "new"
    with client_of(home) as site:
        assert f"regimes run --home {home}" in site.get("/").text and not home.exists()
        shutil.copytree(odd_home, home)
        configure(home, "[report]\nnightly = 3\n")
        assert "report.nightly" in site.get("/").text
        configure(home, '[screens.broken]\nwhere = "nonsense > 1"\n')
        screens = embedded(site.get("/scan").text, "scan")["screens"]
        assert "nonsense" in screens["broken"]["help"] and not screens["dips"]["is_broken"]


def test_data_names_what_was_rejected_and_puts_the_serious_first(site):
    page = site.get("/data").text
    rejected, odd = (embedded(page, name)["values"] for name in ("rejected", "odd"))
    assert (rejected["ticker"], rejected["check_name"], rejected["last_date"]) == (
        ["CCC"], ["non_positive_price"], [str(DAYS[-100])],
    )  # fmt: skip
    assert odd["check_name"] == ["huge_move", "gap"] and odd["date"] == [str(DAYS[-200]), str(DAYS[-99])]
    assert odd["if_real"][0].endswith(f"{DAYS[-200]} = 1 }}") and odd["if_split"] == [None, None]
    assert embedded(page, "idle")["values"]["ticker"] == ["CCC"]


def test_data_says_what_failed_and_how_to_declare_a_closure(odd_home):
    with read_published(odd_home) as published:
        published.run.failures = {"DGS2": "it timed out"}
        published.run.coverage = published.run.coverage.model_copy(update={"possible_closures": {"XLON": DAYS[-3]}})
        context = PageContext(published)
        page = html.unescape(render_page(context, "data", PAGES["data"].contents(context)))
    assert "Failed: 2-year yield: it timed out." in page and f'[calendars.closures]\n"XLON" = [{DAYS[-3]}]' in page


def test_the_forecast_is_set_against_the_next_21_returns(odd_home, site):
    series = embedded(site.get("/ticker/SPY").text, "bars")["series"]
    closes = query(odd_home, "SELECT adj_close FROM prices WHERE ticker = 'SPY' ORDER BY date")["adj_close"]
    squares = [math.log(after / before) ** 2 for before, after in pairwise(closes[100:122])]
    assert series["volatility_followed"][100] == pytest.approx(math.sqrt(252 * statistics.mean(squares)), rel=1e-5)
    assert series["volatility_followed"][-22] and series["volatility_followed"][-21:] == [None] * 21
    limits = {"volatile": 20, "sideways": 35, None: None}
    assert series["oversold"] == [limits.get(regime, 30) for regime in series["regime"]]


def test_a_charts_means_and_strength_are_right_from_its_first_bar_and_end_on_its_day(real_home):
    """Apple splits 4 for 1 a month after the day."""
    day = dt.date(2020, 7, 31)
    bars = "SELECT date, close, adj_close FROM prices WHERE ticker = $ticker AND date <= $day ORDER BY date"
    own, spy = (query(real_home, bars, ticker=each, day=day).to_pandas().set_index("date") for each in ("AAPL", "SPY"))
    close = own["adj_close"] * own["close"].iloc[-1] / own["adj_close"].iloc[-1]
    ratio = close / spy["adj_close"].reindex(own.index)
    means = {"mean_50": close.rolling(50).mean(), "mean_200": close.rolling(200).mean()}
    with read_published(real_home) as published:
        drawn = pl.DataFrame(ticker.contents(PageContext(published, day), "AAPL", 1500)["drawn"]["series"])
        small = recent_closes(published, ["MSFT", "AAPL"], day, 252).filter(ticker="AAPL")
    assert (len(drawn), drawn["date"][-1]) == (1500, str(day))
    assert drawn["volatility_followed"][-22] and drawn["volatility_followed"][-21:].count() == 0
    for name, expected in (means | {"strength": 100 * ratio / ratio.iloc[-1]}).items():
        assert drawn[name].to_list() == pytest.approx(expected.tail(1500).to_list(), rel=1e-6)
    for name, expected in (means | {"close": close}).items():
        assert small[name].to_list() == pytest.approx(expected.tail(252).to_list())


def test_the_portfolio_is_the_commands_without_reading_its_file(odd_home, tmp_path):
    home = shutil.copytree(odd_home, tmp_path / "home")
    with read_published(home) as published:
        asked = portfolio(published)
        (home / "held.csv").unlink()
        stored = stored_portfolio(published, published.date)
        assert stored_portfolio(published, DAYS[-30]) is None
    assert stored.holdings.rows() == asked.holdings.rows() and len(asked.holdings) == 4
    assert (stored.totals, stored.clusters, stored.correlation_bars) == (asked.totals, asked.clusters, 252)
    assert stored.findings == [finding for finding in asked.findings if finding.kind != "out_of_date"] != []


def test_the_portfolio_repeats_the_runs_cautions_about_its_file_and_no_other_note(odd_home):
    with read_published(odd_home) as published:
        published.run.findings = [Finding(Kind.FILE_CAUTION, text="an odd row"), Finding(Kind.NOTE, text="a note")]
        newest, past = (
            PAGES["portfolio"].contents(PageContext(published, day))["findings"] for day in (None, DAYS[-4])
        )
    assert [each for each in newest if each not in past] == published.run.findings[:1]


def test_today_has_the_holdings_and_the_stored_alerts(site):
    page = site.get("/").text
    holdings = embedded(page, "holdings")["values"]
    assert dict(zip(holdings["ticker"], holdings["is_unlinked"], strict=True)) == {
        "SPY": False, "S": False, "NOPE": True, "(cash)": True,
    }  # fmt: skip
    alerts = embedded(page, "alerts")["values"]
    assert (alerts["ticker"], alerts["news"]) == (["S"], ["Entered any"])


def test_a_large_universe_is_judged_by_a_fixed_sample(odd_home):
    """Two tickers of 298 bars pass 400."""
    chosen = sorted(ODD_TICKERS, key=lambda ticker: hashlib.md5(ticker.encode()).hexdigest())[:2]
    counts = "SELECT regime, count(*) FROM regime_snapshots WHERE ticker IN $chosen AND NOT is_stale GROUP BY regime"
    with read_published(odd_home) as published:
        card, drawn_from = sampled_scorecard(published, 400)
        days = dict(published.db.rows(counts, chosen=chosen))
        assert published.db.value("SELECT count(DISTINCT ticker) FROM member_snapshots") == 4
    assert (card.tickers, drawn_from) == (2, 4)
    assert dict(card.scores.filter(label="regime").select("state", "days").rows()) == days
    assert 0 < card.risk.breaches["cases"].sum() <= sum(days.values())


def test_each_screen_has_the_matches_of_the_command(demo_home):
    with read_published(demo_home) as published:
        day = dt.date(2025, 4, 8)
        found = {name: each.tickers for name, each in day_scan(published, day).screens.items()}
        assert found == {name: scan_universe(published, name, date=day).rows["ticker"].to_list() for name in found}
    assert sum(map(bool, found.values())) >= 4


def test_a_ticker_that_is_not_trading_is_listed_but_matches_no_screen(tmp_path):
    is_frozen = (pl.col("ticker") == "T00001") & (pl.col("date") > DAYS[-20])
    bars = random_walks(2, 100, 0, DAYS).with_columns(
        *(pl.when(is_frozen).then(100.0).otherwise(name).alias(name) for name in ("open", "high", "low", "close")),
        volume=pl.when(is_frozen).then(0).otherwise("volume"),
    )
    configure(tmp_path / "home", '[screens.any]\nwhere = "true"\n')
    run(tmp_path / "home", bars.drop("adj_close", strict=False))
    with read_published(tmp_path / "home") as published:
        scan = day_scan(published, published.date)
    assert len(scan.rows) == 2 and scan.screens["any"].tickers == ["T00000"]


def test_twenty_readers_see_no_error_during_a_run_and_then_see_the_run(odd_home, tmp_path):
    home, stop = shutil.copytree(odd_home, tmp_path / "home"), threading.Event()
    later = shutil.copytree(odd_home, tmp_path / "later")
    run(later, odd_bars())
    arrived = threading.Barrier(21)

    def read(address):
        """Without a pause, so that the file is never closed unless the dashboard sees to it."""
        replies = [client.get(address)]
        arrived.wait(120)
        while not stop.is_set():
            replies.append(client.get(address))
        return {reply.status_code for reply in replies}

    with client_of(home) as client, ThreadPoolExecutor(20) as pool:
        readers = [pool.submit(read, ["/scan", "/run"][number % 2]) for number in range(20)]
        try:
            arrived.wait(120)
            # This is how a run publishes. Run in this process, it would share DuckDB's open files with the readers.
            (later / "regimes.duckdb").replace(home / "regimes.duckdb")
            assert 'data-day="2024-01-03"' in client.get("/scan").text
        finally:
            stop.set()
        assert [reader.result() for reader in readers] == [{200}] * 20


def test_a_figure_that_rounds_to_zero_has_no_sign():
    assert [number(value, "+.1%") for value in (-0.0001, 0.0001, -0.01)] == ["0.0%", "0.0%", "\N{MINUS SIGN}1.0%"]


def test_a_commands_line_is_dressed_for_a_page_and_stays_text():
    bold = (["A<I>", "up"], Markup("<b>{}</b>").format)
    shown = dressed("dxy_direction up to flat, in an uptrend: A<I>, <B> and CPIAUCSL", bold)
    assert shown == "Dollar direction <b>up</b> to flat, in an uptrend: <b>A&lt;I&gt;</b>, &lt;B&gt; and CPI"
