import datetime as dt
import json

import polars as pl
import pytest

from regimes.core.calendars import Calendars
from regimes.core.simulation import random_walks
from regimes.core.symbols import CONTEXT, exchange_of
from regimes.tasks.queries.published import read_published
from support.homes import regimes, run

PUBLISHED = dt.date(2024, 3, 8)


@pytest.fixture(scope="session")
def market():
    """Random walks on each symbol's own calendar, a week past the published day."""
    symbols = [*CONTEXT, "AAA", "NEW", "GONE", "HALT", "7203.T", "BTC-USD"]
    calendars, frames = Calendars(), []
    for seed, symbol in enumerate(symbols):
        days = calendars.sessions(exchange_of(symbol), dt.date(2023, 1, 3), dt.date(2024, 3, 15))["date"]
        frames.append(random_walks(1, len(days), seed, days).with_columns(ticker=pl.lit(symbol)))
    ticker, date = pl.col("ticker"), pl.col("date")
    return pl.concat(frames).filter(
        (ticker != "NEW") | (date >= dt.date(2024, 3, 1)),
        (ticker != "GONE") | (date <= dt.date(2023, 10, 27)),
        (ticker != "HALT") | (date <= dt.date(2024, 3, 6)),
    )


@pytest.fixture(scope="session")
def home(tmp_path_factory, market):
    """Published as of Friday 2024-03-08. Shared: copy it before changing it."""
    folder = tmp_path_factory.mktemp("verdict") / "home"
    run(folder, market, as_of=PUBLISHED, allow_partial=True)
    return folder


@pytest.fixture(scope="session")
def early_home(tmp_path_factory, market):
    """Of one ticker and no market, run at 17:00 in New York on the published day."""
    folder = tmp_path_factory.mktemp("early") / "home"
    run(folder, market.filter(ticker="AAA"), as_of=PUBLISHED, now=dt.datetime.fromisoformat("2024-03-08T22:00Z"))
    return folder


@pytest.fixture(scope="module")
def kept_open(home, demo):
    """Spares each question the cost of opening either file."""
    with read_published(home):
        yield


@pytest.fixture(scope="session")
def ask():
    def answer(*arguments):
        result = regimes(*arguments, "--format", "json")
        assert result.code == 0, result.err
        return json.loads(result.out, parse_constant=pytest.fail)

    return answer
