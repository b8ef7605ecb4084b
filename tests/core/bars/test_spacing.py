import datetime as dt
import itertools
import math
import random

import polars as pl
import pytest

from regimes.core import compute_snapshots, detect_regime
from regimes.core.bars.spacing import refuse_longer_than_daily
from regimes.core.errors import BadInputError


def bars(ticker, gaps, first=dt.date(2023, 1, 2)):
    days = [first + dt.timedelta(days=n) for n in itertools.accumulate(gaps, initial=0)]
    return pl.DataFrame({"ticker": ticker, "date": days, "close": [10 + math.sin(n) for n in range(len(days))]})


DAILY = pl.concat(bars(ticker, [1] * 364) for ticker in "ABC")


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([bars("Z", [7, 8, 6])], "weekly bars, about 7 days"),
        ([bars("Z", [7, 14, 7, 21, 7])], "weekly bars, about 7 days"),
        ([bars("Z", [29, 28, 33])], "monthly or longer bars, about 29"),
        ([bars("Z", [365, 366, 365])], "monthly or longer bars, about 365"),
        ([DAILY, bars("Z", [7] * 11), bars("Z", [7] * 11)], "weekly bars for Z in 2023"),
        ([DAILY, bars("Z", [30] * 11)], "monthly or longer bars for Z in 2023"),
        ([DAILY, bars("C", [7] * 29, dt.date(2022, 6, 6))], "weekly bars for C in 2022"),
    ],
)
def test_longer_bars_are_found_in_any_order(parts, cause):
    with pytest.raises(BadInputError, match=cause):
        refuse_longer_than_daily(pl.concat(parts).sample(fraction=1, shuffle=True, seed=1).lazy())


@pytest.mark.parametrize("label", [detect_regime, compute_snapshots])
def test_the_library_refuses_weekly_bars(label):
    with pytest.raises(BadInputError, match="these are weekly bars, about 7 days apart: give daily bars"):
        label(bars("Z", [7] * 99).drop("ticker"))


@pytest.mark.parametrize("gaps", [range(1, 10), range(4, 20)])
def test_a_thinly_traded_ticker_is_labelled_even_alone(gaps):
    thin = bars("Z", random.Random(1).choices(gaps, k=99))
    assert detect_regime(thin).date == thin["date"][-1]
