import datetime as dt

import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.earnings import read_earnings
from regimes.tasks.sources.files.options import ReadOptions

DAY = dt.date(2024, 1, 25)
NASDAQ = """lastYearRptDt,lastYearEPS,time,symbol,name,marketCap,fiscalQuarterEnding,epsForecast,noOfEsts
1/26/2023,$2.18,time-after-hours,V,Visa Inc.,"$497,000,000,000",Dec/2023,$2.33,15
1/26/2023,$0.82,time-pre-market,CMCSA,Comcast Corporation,"$176,000,000,000",Dec/2023,$0.80,9
N/A,$0.10,time-not-supplied,BRK.B,Berkshire Hathaway,"$800,000,000,000",Dec/2023,,1
"""
YFINANCE = """Earnings Date,EPS Estimate,Reported EPS,Surprise(%),Event Type
2024-02-28 12:00:00-05:00,,,,Meeting
2024-01-25 16:00:00-05:00,2.1,2.18,3.9,Earnings
2023-10-24 00:00:00-04:00,1.39,1.46,4.92,Earnings
"""


@pytest.fixture
def rows(read):
    def rows(text, *columns, name="earnings.csv", **options):
        return read(text, read_earnings, name, **options).select(columns).rows()

    return rows


@pytest.mark.parametrize(
    "text",
    [
        "ticker,date\nbrk.b,2024-01-25\n",
        "BRK.B,2024-01-25\n",
        "symbol,fiscalDateEnding,reportedDate\nBRK-B,2023-12-31,2024-01-25\n",
        "datadate,tic,rdq\n20231231,BRK.B,20240125\n",
        "period,qtr,Symbol,Announcement Date\n2023-12-31,23-Dec,BRK/B,1/25/2024\n",
    ],
)
def test_the_date_is_the_reports_and_not_the_periods(rows, text):
    assert rows(text, "ticker", "date", "is_after_close", "local_time") == [("BRK-B", DAY, None, None)]


def test_words_give_the_side_of_the_close_and_no_time(rows):
    sides = {"pre": False, "BMO": False, "Before Market Open": False, "post": True, "AMC": True}
    sides |= {"after the close": True, "After-hours": True, "time-not-supplied": None, "": None}
    text = "ticker,date,time\n" + "".join(f"A,2024-01-25,{word}\n" for word in [*sides, "4:05 PM", "soon"])
    *worded, clock, odd = rows(text, "is_after_close", "local_time", "unreadable")
    assert worded == [(side, None, None) for side in sides.values()]
    assert clock == (None, dt.datetime.fromisoformat("2024-01-25 16:05"), None)
    assert "soon" in odd[2]


def test_a_time_keeps_its_zone(rows):
    at = dt.datetime(2024, 1, 25, 21, 5, tzinfo=dt.UTC)
    assert rows("ticker,date,Time (UTC)\nA,2024-01-25,21:05\n", "reported_at") == [(at,)]
    assert rows("ticker,date,Time (UTC)\nA,45316,21:05\n", "reported_at") == [(at,)]
    assert rows("ticker,reported_at\nA,2024-01-25T16:05:00-05:00\n", "reported_at") == [(at,)]


def test_yfinances_table_loses_its_meetings_and_its_midnights(rows):
    assert rows(YFINANCE, "ticker", "date", "reported_at", ticker="v") == [
        ("V", DAY, dt.datetime(2024, 1, 25, 21, tzinfo=dt.UTC)),
        ("V", dt.date(2023, 10, 24), None),
    ]


def test_nasdaqs_calendar_takes_its_day_from_a_column_or_its_name(rows):
    expected = [("V", DAY, True), ("CMCSA", DAY, False), ("BRK-B", DAY, None)]
    assert rows(NASDAQ, "ticker", "date", "is_after_close", name="nasdaq_2024-01-25.csv") == expected
    dated = "".join(f"{line},{'2024-01-25' if at else 'date'}\n" for at, line in enumerate(NASDAQ.splitlines()))
    assert rows(dated, "ticker", "date", "is_after_close") == expected


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (NASDAQ, "calendar.csv", "may have the day in its name"),
        ("fiscalDateEnding,symbol,eps\n2023-12-30,A,1.2\n", "e.csv", "no column holds the day of the report"),
        ("symbol,period,time\nA,2023-12-30,amc\n", "2024-01-25.csv", "no column holds the day of the report"),
        ("ticker,date\nA,2023-03-31\nA,2023-06-30\nA,2023-09-30\nA,2023-12-31\n", "e.csv", "ends of months"),
        ("ticker,date,announcement date\nA,2024-01-25,2024-01-04\n", "e.csv", "announced_on"),
        ("ticker,date\nA,01/02/2024\n", "e.csv", "--date-order"),
        (YFINANCE, "earnings.csv", "pass --ticker"),
    ],
)
def test_what_is_left_open_is_refused_with_its_cause(rows, text, name, cause):
    with pytest.raises(BadInputError, match=cause):
        rows(text, "date", name=name)


def test_real_tables(real_data):
    filed, timed = (
        read_earnings(real_data / "companies" / f"earnings_{name}.csv", ReadOptions()).rows.collect()
        for name in ("8k_item202_sp500", "2012_2019_with_timing")
    )
    assert filed.select(pl.count("date", "unreadable")).row(0) == (36_845, 0)
    assert timed.select(pl.count("date", "unreadable"), pl.sum("is_after_close")).row(0) == (72_970, 0, 38_806)
    assert timed.select("ticker", "date").row(0) == ("A", dt.date(2012, 11, 19))
