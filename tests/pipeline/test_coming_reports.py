"""Reports of earnings where a trader looks, from dates that are laid out so that each answer is known beforehand."""

import datetime as dt
import json
import math
from statistics import fmean

import polars as pl
import pytest

from regimes.core.calendars import NYSE, Calendars
from regimes.core.findings import Finding, Kind
from regimes.core.simulation import random_walks
from regimes.core.verdict.earnings_wording import report_words
from regimes.core.verdict.wording import explanation_text
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages import portfolio, ticker, today
from regimes.tasks.pages.site.render import render_page
from regimes.tasks.queries.alerts import alerts_on
from regimes.tasks.queries.alerts.reports import report_alerts
from regimes.tasks.queries.privacy import hide_holdings
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.size import size
from regimes.tasks.queries.verdict.changes import changes
from regimes.tasks.queries.verdict.explain import explain
from support.homes import configure, day, query, run
from support.operations import webhook
from support.pages import embedded

DAYS = Calendars().sessions(NYSE, day("2023-01-03"), day("2024-02-02"))["date"]
DAY = dt.timedelta(1)
STOCKS = ["HELD", "FIRM", "MOVED", "LATER", "NONE"]
# A year after the first, 364 days on, is Thursday 2024-01-25.
PAST = [day(each) for each in ("2023-01-26", "2023-04-27", "2023-07-27", "2023-10-26")]
NEWS = """
HELD,2023-10-30,,
HELD,2024-01-10,,
HELD,2024-01-25,after close,
FIRM,2024-01-26,after close,2024-01-22
MOVED,2024-02-09,,2024-01-22
"""
FIRM = {"is_earnings_estimated": False}
NIGHTS = ["2024-01-02", "2024-01-19", "2024-01-22", "2024-02-02"]


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """The home after `NIGHTS`, and what they sent. Each stock rose by a quarter on the bar after each past report."""
    folder = tmp_path_factory.mktemp("reports")
    home, names = folder / "home", {f"T{number:05}": name for number, name in enumerate([*STOCKS, "SPY"])}
    rises = pl.sum_horizontal(pl.col("date") > each for each in PAST) * (pl.col("ticker") != "SPY")
    bars = random_walks(len(names), len(DAYS), 3, DAYS).with_columns(pl.col("ticker").replace(names))
    bars = bars.with_columns(pl.col("^(open|high|low|close|adj_close)$") * 1.25**rises)
    past = "\n".join(f"{name},{date},," for name in STOCKS[:-1] for date in PAST)
    (folder / "dates.csv").write_text(f"ticker,date,time,announced_on\n{past}{NEWS}")
    (folder / "all.csv").write_text("ticker,sector\nSPY,ETF\n" + "".join(f"{name},Energy\n" for name in STOCKS))
    with webhook() as hook:
        for night in NIGHTS:
            followed = ["FIRM", "MOVED", *(["LATER"] if night >= "2024-01-22" else [])]
            rules = f'[alerts]\nwebhook = "{hook.url}"\nholdings = true\ntickers = {json.dumps(followed)}'
            configure(home, f'[portfolio]\nfile = "held.csv"\n[fetch]\nwatch_list = ["FIRM"]\n{rules}')
            (home / "held.csv").write_text("ticker,shares\nHELD,10\nNONE,10\nSPY,10\n")
            run(home, bars, earnings=[folder / "dates.csv"], universe=folder / "all.csv", as_of=day(night))
    return home, [alert for body in hook.bodies for alert in body.get("alerts", ())], hook.bodies


@pytest.fixture(scope="module")
def published(lived):
    with read_published(lived[0]) as published:
        yield published


@pytest.mark.parametrize(
    ("days", "known", "words"),
    [
        (6, {"earnings_move": 0.081}, "reports in about 6 days; it usually moves 8%"),
        (6, {"earnings_move": 0.004}, "reports in about 6 days; it usually moves under 1%"),
        (0, {}, "is expected to report about now"),
        (-3, {}, "was expected to report about 3 days ago, and no report has been seen yet"),
        (6, FIRM, "reports on Wed 7 Feb, in 6 days"),
        (1, FIRM | {"next_is_after_close": False}, "reports tomorrow, Fri 2 Feb, before the close"),
        (-1, FIRM, "was to report on Wed 31 Jan, and no report has been seen yet"),
    ],
)
def test_the_words_claim_no_more_than_is_known(days, known, words):
    assert report_words(day("2024-02-01"), day("2024-02-01") + dt.timedelta(days), **known) == words


def test_explain_says_what_was_known_that_day(published):
    def said(name, date):
        return " ".join(explanation_text(explain(published, name, date=day(date))).split())

    closes = dict(published.db.rows("SELECT date, adj_close FROM prices WHERE ticker = 'FIRM'"))
    move = fmean(abs(math.log(closes[each + DAY] / closes[each - DAY])) for each in PAST)
    assert f"Earnings reports in about 6 days; it usually moves {move:.0%}" in said("FIRM", "2024-01-19")
    assert "Earnings reports on Fri 26 Jan after the close, in 4 days;" in said("FIRM", "2024-01-22")
    warned = "reported today, which may move the next bar, and reports in about 15 days;"
    assert warned in said("HELD", "2024-01-10")
    evening, after = said("HELD", "2024-01-25"), said("HELD", "2024-01-26")
    assert "reported today after the close, which may move the next bar;" in evening and "for the report" in evening
    assert "reports in about 90 days;" in after and "for no report expected within the month" in after
    assert "Earnings has no known dates" in said("NONE", "2024-01-19")
    assert "Earnings" not in said("SPY", "2024-01-19")


def test_size_warns_of_a_near_report_that_moves_past_the_stop(published):
    def warnings(stop, date, **how):
        sized = size(published, "HELD", account=100_000, stop=stop, date=day(date), **how)
        return [each.message for each in sized.findings if "A gap goes through a stop" in each.message]

    assert "the stop is 5.0% away" in warnings("5%", "2024-01-19")[0]
    assert warnings("5%", "2024-01-25", short=True)
    assert not warnings("40%", "2024-01-19") and not warnings("5%", "2024-01-26")


def test_each_report_is_told_once(lived, published):
    _, sent, bodies = lived
    told = [(each["date"], each["ticker"], each["new_value"]) for each in sent if each["kind"] == "earnings"]
    assert sorted(told) == [
        *(("2024-01-19", name, "2024-01-25") for name in ("FIRM", "HELD", "MOVED")),
        ("2024-01-22", "LATER", "2024-01-25"),
        ("2024-02-02", "MOVED", "2024-02-09"),
    ]
    assert "Earnings this week: MOVED reports on Fri 9 Feb, in 7 days; it usually moves" in bodies[-1]["text"]
    for date, names in (("2024-01-22", ["LATER"]), ("2024-01-23", [])):
        assert alerts_on(published, day(date)).rows.filter(kind="earnings")["ticker"].to_list() == names


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("'2024-01-24', '2024-01-23', false", "reports tomorrow, Wed 24 Jan, before the close;"),
        ("'2024-01-23', NULL, true", "reports today, Tue 23 Jan, after the close;"),
    ],
)
def test_a_report_that_comes_sooner_than_was_told_is_told_again(lived, row, words):
    with read_published(lived[0]) as changed:
        changed.db.execute(
            "CREATE TEMP TABLE earnings_dates AS FROM earnings_dates;"
            f"INSERT INTO temp.earnings_dates (ticker, date, announced_on, is_after_close) VALUES ('LATER', {row})"
        )
        (alert,) = report_alerts(changed, day("2024-01-22"), day("2024-01-23"), ["LATER", "HELD"], is_replay=False)
    assert alert.ticker == "LATER" and alert.after.startswith(words)


def test_a_report_that_draws_near_is_no_rise_in_risk(lived, published):
    stepped = "SELECT date, previous_date FROM regime_snapshots WHERE ticker = 'FIRM' AND date > '2023-12-01'"
    date, before = query(lived[0], f"{stepped} AND forecast_change >= 0.25 ORDER BY date").row(0)
    assert DAYS.index_of(day("2024-01-25")) - DAYS.index_of(date) == 21
    assert [explain(published, "FIRM", date=each).earnings.is_within_month for each in (before, date)] == [False, True]
    assert "FIRM" not in alerts_on(published, date).rows.filter(kind="risk_jump")["ticker"]
    assert "FIRM" not in scan_universe(published, "risk-rising", date=date).rows["ticker"]
    assert "FIRM" not in [each.ticker for each in changes(published, start=before, end=date).risk_rising]


def test_pages_name_the_week_and_mark_only_known_reports(lived, published):
    def card(html):
        return html.partition('id="earnings"')[2].partition("</section>")[0]

    context = PageContext(published, day("2024-01-22"))
    week = card(render_page(context, "today", today.contents(context)))
    assert [name for name in [*STOCKS, "SPY"] if name in week] == ["HELD", "FIRM", "LATER", "NONE"]
    held = card(render_page(context, "portfolio", portfolio.contents(context)))
    assert "HELD</a> reports in about 3 days;" in held and "No dates of earnings are known for NONE," in held
    series = embedded(render_page(context, "ticker", ticker.contents(context, "HELD")), "bars")["series"]
    marked = [date for date, mark in zip(series["date"], series["report"], strict=True) if mark]
    assert marked == [*map(str, PAST), "2024-01-10"]

    with read_published(lived[0]) as shared:
        hide_holdings(shared)
        context = PageContext(shared, day("2024-01-22"), is_saved=True)
        week = card(render_page(context, "today", today.contents(context)))
    assert [name for name in STOCKS if name in week] == ["FIRM"]


def test_a_screen_says_when_the_home_has_no_dates(lived, published):
    assert set(scan_universe(published, "earnings", date=day("2024-01-22")).rows["ticker"]) == {"HELD", "FIRM", "LATER"}
    with read_published(lived[0]) as bare:
        bare.db.execute("CREATE TEMP TABLE earnings_dates AS FROM earnings_dates LIMIT 0")
        for each, is_said in ((published, False), (bare, True)):
            assert (Finding(Kind.NO_EARNINGS) in scan_universe(each, "earnings").findings) is is_said
