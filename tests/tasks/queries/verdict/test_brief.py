import datetime as dt
import json
import shutil

import polars as pl
import pytest

from regimes.core.schemas import HEADLINES
from regimes.core.verdict.wording import verdict_text
from regimes.tasks.home import Home
from regimes.tasks.home.journal import exclusive
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.verdict.brief import brief_verdict, offline_verdict
from regimes.tasks.settings import Settings
from regimes.tasks.verdict import macro_verdict
from support.homes import day, regimes, run
from support.providers import CHARTS, NEWS, NOT_FOUND, RATE_LIMIT, SERVER_ERROR, Providers

pytestmark = pytest.mark.usefixtures("kept_open")

NOW = dt.datetime.fromisoformat("2024-03-11T08:00-04:00")
PRICES = pl.col("open", "high", "low", "close")
IS_TOKYO = pl.col("ticker") == "^N225"
IS_TODAY = pl.col("date") == NOW.date()


@pytest.fixture
def providers(market):
    """Yahoo on Monday morning, with a bar for Monday in every market, whether or not it has closed."""
    with Providers() as server:
        due = market.filter(pl.col("date") <= NOW.date())
        server.bars = pl.concat([server.bars, due], how="diagonal_relaxed")
        yield server


@pytest.fixture
def settings(providers):
    return Settings.model_validate({"yahoo": providers.settings})


@pytest.fixture
def brief(home, settings):
    return lambda now=NOW: brief_verdict(Home(home), settings, now, "AAA")


@pytest.fixture(scope="module")
def hindsight(home, market, tmp_path_factory):
    """The verdict for the same instant, once later runs have stored the whole week."""
    copy = shutil.copytree(home, tmp_path_factory.mktemp("later") / "home")
    run(copy, market, as_of=day("2024-03-15"), allow_partial=True)
    return macro_verdict(copy, at=NOW, ticker="AAA")


def warnings(verdict):
    return {notice.kind: notice.message for notice in verdict.warnings}


def seen(verdict):
    return {one.input: str(one.observation_date) for one in verdict.inputs}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_brief_is_what_hindsight_says_of_that_instant(brief, hindsight):
    verdict = brief()
    apart = {"warnings", "published_as_of", "news_sentiment"}
    assert verdict.model_dump(exclude=apart) == hindsight.model_dump(exclude=apart)
    assert [seen(verdict)[name] for name in ("^N225", "^GDAXI", "SPY")] == ["2024-03-11", "2024-03-08", "2024-03-08"]
    assert list(warnings(verdict)) == ["not_refreshed"]


def test_offline_it_gives_the_published_inputs_at_this_instant_and_says_so(home):
    with read_published(home, NOW) as published:
        verdict = offline_verdict(published)
    assert (verdict.as_of, verdict.is_out_of_date, seen(verdict)["^N225"]) == (NOW, True, "2024-03-08")
    assert "Nothing was fetched" in regimes("brief", "--offline", "--home", home).out


def test_it_changes_nothing_and_works_during_a_run(home, settings, providers):
    stories = [
        (NOW - dt.timedelta(minutes=5), "SPY", "Stocks plunge \x1b[2Jas war fears grow", None, None),
        (NOW + dt.timedelta(minutes=5), "SPY", "Stocks soar", None, None),
        (None, "QQQ", "Undated rally", None, None),
    ]
    providers.headlines = pl.DataFrame(stories, HEADLINES, orient="row")
    with exclusive(Home(home)):
        before = contents(home)
        text = verdict_text(brief_verdict(Home(home), settings, NOW))
        assert contents(home) == before
    assert "[BREAKING - JUST NOW] Stocks plunge  [2Jas war fears grow" in text
    assert "from 1 headline\n" in text
    assert "geopolitical: 1 story" in text


def test_a_bad_bar_is_skipped_and_named(brief, providers):
    faults = {"^N225": ("high", pl.col("low") / 2), "^GDAXI": ("close", -1.0), "^FTSE": ("open", pl.col("open") * 100)}
    providers.bars = providers.bars.with_columns(
        pl.when(IS_TODAY, ticker=symbol).then(value).otherwise(name).alias(name)
        for symbol, (name, value) in faults.items()
    )
    verdict = brief(NOW.replace(hour=15))  # Europe has closed too
    assert seen(verdict)["^HSI"] == "2024-03-11"
    for symbol in faults:
        assert seen(verdict)[symbol] == "2024-03-08"
        assert f"{symbol} (2024-03-11)" in warnings(verdict)["missing_bar"]


def test_a_restated_market_shows_no_false_crash(brief, providers, hindsight):
    providers.bars = providers.bars.with_columns(PRICES * pl.when(IS_TOKYO).then(0.5).otherwise(1))
    verdict = brief()
    assert verdict.reasoning == hindsight.reasoning
    assert "^N225" in warnings(verdict)["restated"]


def test_prices_that_contradict_the_stored_ones_are_refused(brief, providers):
    scale = pl.when(IS_TOKYO).then(1 + pl.col("date").dt.day() / 50).otherwise(1)
    providers.bars = providers.bars.with_columns(PRICES * scale)
    verdict = brief()
    assert seen(verdict)["^N225"] == "2024-03-08"
    assert "^N225 was refused" in warnings(verdict)["fetch_failed"]


@pytest.mark.parametrize(
    ("target", "reply", "named"), [("^HSI", NOT_FOUND, "^HSI"), (NEWS, SERVER_ERROR, "news on SPY")]
)
def test_one_failure_leaves_the_rest(brief, providers, target, reply, named):
    providers.fail(target, reply)
    verdict = brief()
    assert verdict.is_out_of_date
    assert named in warnings(verdict)["fetch_failed"]
    assert seen(verdict)["^N225"] == "2024-03-11"
    assert verdict.news_sentiment.headline_count == (None if target == NEWS else 0)


def test_a_rate_limit_ends_the_asking(brief, providers):
    providers.fail(CHARTS, RATE_LIMIT)
    assert "^FTSE" in warnings(brief())["fetch_failed"]
    assert (set(providers.asked(CHARTS)), providers.asked(NEWS)) == ({"SPY"}, [])


def test_a_missed_night_is_called_out(brief):
    verdict = brief(NOW + dt.timedelta(days=1))
    assert verdict.is_out_of_date
    assert seen(verdict)["SPY"] == "2024-03-11"
    assert (verdict.technical.is_stale, verdict.direction) == (True, None)


def test_a_market_with_no_stored_bars_is_fetched_whole(early_home, settings, hindsight):
    assert brief_verdict(Home(early_home), settings, NOW).reasoning == hindsight.reasoning


def test_exit_codes(home, demo_home, providers, monkeypatch):
    for name, value in providers.env.items():
        monkeypatch.setenv(name, value)
    refused = regimes("brief", "--home", demo_home)
    assert (refused.code, providers.log) == (2, [])
    assert "simulated" in refused.err
    assert regimes("brief", "--home", home).code == 0
    providers.fail("^VIX", SERVER_ERROR)
    failed = regimes("brief", "--home", home, "--format", "json")
    assert failed.code == 3
    assert json.loads(failed.out)["warnings"][0]["kind"] == "fetch_failed"
