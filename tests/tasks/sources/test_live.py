"""The real Yahoo and FRED. Opt in with `pytest -m live`; nothing else in the suite reaches them."""

import datetime as dt
import os

import pytest

from regimes.tasks.sources.errors import UnknownSymbolError
from regimes.tasks.sources.fred import Fred
from regimes.tasks.sources.settings import FredSettings, YahooSettings
from regimes.tasks.sources.yahoo import Yahoo

pytestmark = pytest.mark.live


@pytest.fixture
def live_yahoo(tmp_path):
    return Yahoo(YahooSettings(), tmp_path)


def test_yahoo_has_apples_split_of_2020(live_yahoo):
    quote = live_yahoo.bars("AAPL", dt.date(2020, 8, 28))
    assert (quote.currency, quote.exchange) == ("USD", "XNYS")
    assert quote.bars.select("date", "split").row(1) == (dt.date(2020, 8, 31), 4)
    assert quote.bars["date"][-1] > dt.datetime.now(dt.UTC).date() - dt.timedelta(days=7)


def test_yahoo_tells_an_unknown_symbol(live_yahoo):
    with pytest.raises(UnknownSymbolError):
        live_yahoo.bars("NOSUCHSYMBOL", None)


def test_yahoo_has_dated_headlines(live_yahoo):
    assert live_yahoo.headlines("AAPL").drop_nulls(["published_at", "headline"]).height > 0


def test_freds_public_file_has_a_known_yield():
    rows = Fred(FredSettings(), None).observations("DGS10", None, dt.datetime.now(dt.UTC))
    assert rows.filter(observation_date=dt.date(2014, 1, 14))["value"].to_list() == [2.88]


@pytest.mark.skipif(not os.environ.get("FRED_API_KEY"), reason="needs FRED_API_KEY")
def test_freds_vintages_have_that_yields_revision():
    client = Fred(FredSettings(), os.environ["FRED_API_KEY"])
    rows = client.observations("DGS10", None, dt.datetime.now(dt.UTC))
    assert rows.filter(observation_date=dt.date(2014, 1, 14))["value"].to_list() == [2.77, 2.88]
