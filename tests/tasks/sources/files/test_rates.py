"""Files of exchange rates."""

import datetime as dt

import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.rates import read_rates
from support.providers.ecb import zipped

HISTORY = "Date,USD,CYP,DKK,\n2024-03-08,1.0932,N/A,7.4547,\n"
OF_THE_ECB = [("EUR", "USD", 1.0932), ("EUR", "DKK", 7.4547)]
OWN = [("EUR", "USD", 1.0932), ("USD", "TWD", 31.45)]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("download.zip", zipped(HISTORY), OF_THE_ECB),
        ("a.csv", "Date, USD, DKK, \n08 March 2024, 1.0932, 7.4547, \n", OF_THE_ECB),
        ("eurofxref-hist.csv", "Date,USD\n2024-03-08,1.0932\n", OF_THE_ECB[:1]),
        ("a.csv", "CURRENCY,CURRENCY_DENOM,TIME_PERIOD,OBS_VALUE\nUSD,EUR,2024-03-08,1.0932\n", OF_THE_ECB[:1]),
        ("a.csv", "date,EURUSD,USD/TWD\n2024-03-08,1.0932,31.45\n", OWN),
        ("a.csv", "Datum;USD per EUR;TWD=X\n2024-03-08;1,0932;31,45\n", OWN),
        ("a.csv", "date,pair,rate\n2024-03-08,eurusd=x,1.0932\n2024-03-08,USD-TWD,31.45\n", OWN),
        ("a.csv", "date,from,to,rate\n2024-03-08,EUR,USD,1.0932\n2024-03-08,usd,twd,31.45\n", OWN),
        ("a.csv", "date,base,USD,DKK\n2024-03-08,EUR,1.0932,7.4547\n", OF_THE_ECB),
        ("a.csv", "date,amount,base,currency,rate\n2024-03-08,100,JPY,CHF,0.5\n", [("JPY", "CHF", 0.005)]),
        ("TWD=X.csv", "Date,Open,High,Low,Close,Adj Close,Volume\n2024-03-08,31,32,30,31.45,31.45,0\n", OWN[1:]),
    ],
)
def test_layouts(read, name, content, expected):
    rows = read(content, read_rates, name)
    assert rows["base", "currency", "rate"].rows() == expected
    assert set(rows["date"]) == {dt.date(2024, 3, 8)}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("date,USD,GBP\n2024-03-08,1.09,0.85\n", "does not say what USD, GBP is priced against"),
        ("date,EUR,DKK\n2024-03-08,1.0,7.45\n", "does not say what EUR, DKK is priced against"),
        ("date,currency,rate\n2024-03-08,TWD,31.45\n", "does not say what TWD is priced against"),
        ("date,rate\n2024-03-08,31.45\n", "which currencies it holds"),
        ("date,JPY/USD\n2024-03-08,147.1\n", "wrong way round: call that pair USD/JPY"),
        (zipped(HISTORY)[:-9], "not a readable zip"),
    ],
)
def test_what_is_unclear_is_refused(read, content, cause):
    with pytest.raises(BadInputError, match=cause):
        read(content, read_rates, "rates.zip" if isinstance(content, bytes) else "rates.csv")


def test_the_ecbs_own_file(read, real_data):
    rows = read((real_data / "rates/eurofxref-hist.zip").read_bytes(), read_rates)
    assert rows.filter(currency="USD", date=dt.date(1999, 1, 4))["rate"].item() == 1.1789
    assert rows.filter(currency="RUB").select(pl.max("date")).item() == dt.date(2022, 3, 1)
    assert rows["unreadable"].count() == rows["rate"].null_count() == 0
