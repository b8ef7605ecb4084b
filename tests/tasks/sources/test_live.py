"""The real Yahoo, FRED, SEC and ECB. Opt in with `pytest -m live`; nothing else in the suite reaches them."""

import datetime as dt
import os

import pytest

from regimes.tasks.sources.ecb import Ecb, EcbSettings
from regimes.tasks.sources.errors import UnknownSymbolError
from regimes.tasks.sources.fred import Fred, FredSettings
from regimes.tasks.sources.interface import Dataset, Wanted
from regimes.tasks.sources.sec import Sec
from regimes.tasks.sources.sec.settings import SecSettings
from regimes.tasks.sources.yahoo import Yahoo, YahooSettings
from support.providers.asking import ask, bars, headlines, observations

pytestmark = pytest.mark.live


@pytest.fixture
def live_yahoo(tmp_path):
    return Yahoo(YahooSettings(), tmp_path, dt.datetime.now(dt.UTC))


@pytest.fixture
def live_fred(tmp_path):
    return Fred(FredSettings(), tmp_path, dt.datetime.now(dt.UTC))


def test_yahoo_has_apples_split_of_2020(live_yahoo):
    delivery = ask(live_yahoo, Dataset.PRICES, "AAPL", dt.date(2020, 8, 28))
    assert delivery.details.select("currency", "exchange").row(0) == ("USD", "XNYS")
    assert delivery.rows.select("date", "split").row(1) == (dt.date(2020, 8, 31), 4)
    assert delivery.rows["date"][-1] > dt.datetime.now(dt.UTC).date() - dt.timedelta(days=7)


def test_yahoo_tells_an_unknown_symbol(live_yahoo):
    with pytest.raises(UnknownSymbolError):
        bars(live_yahoo, "NOSUCHSYMBOL")


def test_yahoo_has_dated_headlines(live_yahoo):
    assert headlines(live_yahoo, "AAPL").drop_nulls(["published_at", "headline"]).height > 0


def test_freds_public_file_has_a_known_yield(live_fred, monkeypatch):
    monkeypatch.delenv("FRED_API_KEY", raising=False)
    rows = observations(live_fred, "DGS10")
    assert rows.filter(observation_date=dt.date(2014, 1, 14))["value"].to_list() == [2.88]


@pytest.mark.skipif(not os.environ.get("FRED_API_KEY"), reason="needs FRED_API_KEY")
def test_freds_vintages_have_that_yields_revision(live_fred):
    rows = observations(live_fred, "DGS10")
    assert rows.filter(observation_date=dt.date(2014, 1, 14))["value"].to_list() == [2.77, 2.88]


@pytest.mark.skipif(not os.environ.get("SEC_CONTACT"), reason="needs your email address in SEC_CONTACT")
def test_the_sec_has_teslas_reports_and_lists_the_latest_filings(tmp_path):
    sec = Sec(SecSettings(contact=os.environ["SEC_CONTACT"]), tmp_path, dt.datetime.now(dt.UTC))
    cik = sec.symbols().filter(ticker="TSLA")["cik"].item()
    delivery = sec.deliver(Dataset.EARNINGS, [Wanted("TSLA", dt.date(2012, 1, 1), cik=cik)])
    assert not delivery.failures and sec.take_described()["sic"][0] == 3711
    assert {dt.date(2014, 2, 19), dt.date(2022, 10, 19)} <= {*delivery.rows["date"]}
    # A list that reaches back less than a day has every company asked every night.
    latest = sec.latest(sec.now - dt.timedelta(days=5))
    assert latest.reports and latest.until - latest.since > dt.timedelta(days=1)


def test_the_ecb_has_the_euros_first_rate(tmp_path):
    rows = ask(Ecb(EcbSettings(), tmp_path, dt.datetime.now(dt.UTC)), Dataset.RATES, "rates").rows
    assert rows.filter(currency="USD", date=dt.date(1999, 1, 4))["rate"].to_list() == [1.1789]
    assert rows["date"].max() > dt.datetime.now(dt.UTC).date() - dt.timedelta(days=7)
