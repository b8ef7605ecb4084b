import datetime as dt

import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices
from regimes.tasks.sources.files.series import read_series


def closes_on(*dates, separator=";"):
    return f"Date{separator}Close\n" + "".join(f"{date}{separator}10\n" for date in dates)


def days(rows, column="date"):
    return rows[column].cast(pl.String).to_list()


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-15", "2024/3/15", "2024.03.15", "20240315", "15.03.2024", "15/3/2024", "3/15/2024",
        "03-15-2024", "15 Mar 2024", "15-MAR-24", "15Mar2024", "Mar 15, 2024",
        "Friday, March 15th, 2024", "15. März 2024", "15 de marzo de 2024", "2024-Mar-15", "2024年3月15日",
        "3/15/24", "45366", "1710509400", "1710509400000", "1710509400000000000",
        "2024-03-15T00:00:00.000Z", "2024-03-15 00:00:00+09:00", "3/15/2024 4:00:00 PM",
        "2024-03-15 23:30:00-04:00", "Fri Mar 15 16:00:00 EDT 2024", "20240315 160000", "'2024-03-15",
    ],
)  # fmt: skip
def test_spellings_of_one_day(read, text):
    assert days(read(closes_on(text))) == ["2024-03-15"]


def test_one_day_above_twelve_settles_the_whole_file(read):
    assert days(read(closes_on("12/02/2024", "13/02/2024"))) == ["2024-02-12", "2024-02-13"]
    assert days(read(closes_on("02/12/2024", "02/13/2024"))) == ["2024-02-12", "2024-02-13"]


def test_an_ambiguous_order_is_refused_until_the_flag_settles_it(read):
    text = closes_on("01/02/2024", "02/02/2024")
    with pytest.raises(BadInputError, match=r"ACME.csv: .*'01/02/2024'.*--date-order dmy or --date-order mdy"):
        read(text)
    assert days(read(text, date_order="dmy")) == ["2024-02-01", "2024-02-02"]
    assert days(read(text, date_order="mdy")) == ["2024-01-02", "2024-02-02"]


def test_the_flag_leaves_alone_a_file_that_settles_itself(read):
    assert days(read(closes_on("02/12/2024", "02/13/2024"), date_order="dmy")) == ["2024-02-12", "2024-02-13"]


def test_two_orders_in_one_file_are_refused(read):
    with pytest.raises(BadInputError, match="'13/02/2024' and '02/14/2024' cannot be in the same order"):
        read(closes_on("13/02/2024", "02/14/2024"))


@pytest.mark.parametrize("form", ["%d/%m/%y", "%y-%m-%d", "%m/%d/%y", "%y%m%d"])
def test_two_digit_years(read, form):
    expected = [dt.date(2024, 1, day) for day in range(10, 20)]
    assert read(closes_on(*(day.strftime(form) for day in expected)))["date"].to_list() == expected


def test_two_digit_years_reach_back_into_the_last_century(read):
    assert days(read(closes_on("15-Jan-62", "31-Dec-99", "03-Jan-00"))) == [
        "1962-01-15",
        "1999-12-31",
        "2000-01-03",
    ]


@pytest.mark.parametrize("text", ["2024-04", "Apr 2024", "Apr-24", "2024Q2", "2024M04", "04/2024"])
def test_a_period_is_its_first_day_in_a_series(read, text):
    assert days(read(closes_on(text), read_series), "observation_date") == ["2024-04-01"]


def test_an_impossible_date_is_passed_on_as_unreadable(read):
    rows = read(closes_on("2024-02-28", "2024-02-29", "2024-02-30"))
    assert rows.select("date", "line", "unreadable").row(2) == (None, 4, "2024-02-30;10")


def epoch(*moment):
    return int(dt.datetime(*moment, tzinfo=dt.UTC).timestamp())


@pytest.mark.parametrize(
    ("name", "hour", "first_day"),
    [
        ("7203.T", 15, 3),
        ("SAP.DE", 23, 3),
        ("BHP.AX", 23, 3),
        ("EURUSD", 22, 3),
        ("AAPL", 21, 4),
        ("AAPL", 5, 4),
    ],
)
def test_unix_times_fall_on_the_exchanges_own_day(read, name, hour, first_day):
    text = closes_on(*(epoch(2024, 3, first_day + n, hour) for n in range(5)))
    assert days(read(text, name=f"{name}.csv")) == [f"2024-03-0{day}" for day in range(4, 9)]


def test_unix_times_around_1970(read):
    text = closes_on(*(epoch(1966, 3, day, 14) for day in (1, 2, 3)), epoch(1970, 8, 20, 14))
    assert days(read(text)) == ["1966-03-01", "1966-03-02", "1966-03-03", "1970-08-20"]


@pytest.mark.parametrize("stored_in", ["Asia/Tokyo", "UTC", "America/New_York"])
def test_zoned_parquet_timestamps_keep_the_exchanges_day(tmp_path, stored_in):
    midnight = pl.datetime(2024, 3, 4, time_zone="Asia/Tokyo").dt.convert_time_zone(stored_in)
    pl.select(Date=midnight, Close=3600.0).write_parquet(path := tmp_path / "7203.T.parquet")
    assert days(read_prices(path, ReadOptions()).rows.collect()) == ["2024-03-04"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            closes_on("2024-03-04 09:30", "2024-03-04 10:30", "2024-03-05 09:30", "2024-03-05 10:30"),
            "intraday",
        ),
        ("Date,Time,Close\n20240304,093000,1\n20240304,093500,2\n", "intraday"),
        (closes_on(*(epoch(2024, 3, 4, hour) for hour in range(14, 20))), "intraday"),
        (closes_on("2024-03-04", "2024-03-11", "2024-03-18", "2024-03-25"), "weekly"),
    ],
)
def test_other_bars_than_daily_are_refused_as_such(read, text, cause):
    with pytest.raises(BadInputError, match=cause):
        read(text)


def long_bars(ticker, first, hours, count):
    start = dt.datetime.fromisoformat(first)
    return "".join(f"{ticker},{start + dt.timedelta(hours=hours * n)},10\n" for n in range(count))


DAILY = "ticker,date,close\n" + "".join(long_bars(ticker, "2023-01-01", 24, 365) for ticker in "ABC")


@pytest.mark.parametrize(
    ("last_rows", "cause"),
    [
        (long_bars("Z", "2023-01-02", 24 * 7, 12), "weekly bars for Z in 2023"),
        (long_bars("Z", "2023-01-02", 12, 6), "intraday bars for Z, up to 2 a day"),
        (long_bars("C", "2024-01-02 09:30", 1, 7), "intraday bars for C, up to 7 a day"),
    ],
    ids=["weekly", "twice a day", "hourly at last"],
)
def test_one_tickers_other_bars_are_found_among_daily_ones(read, last_rows, cause):
    with pytest.raises(BadInputError, match=cause):
        read(DAILY + last_rows)


def test_weekly_bars_are_found_at_the_end_of_a_long_file(tmp_path):
    def spaced(interval):
        return pl.select(date=pl.date_range(dt.date(2020, 1, 6), dt.date(2023, 1, 6), interval), close=1.0)

    daily = pl.DataFrame({"ticker": [f"T{n}" for n in range(300)]}).join(spaced("1d"), how="cross")
    weekly = spaced("1w").select(pl.lit("Z").alias("ticker"), pl.all())
    pl.concat([daily, weekly]).write_parquet(path := tmp_path / "bars.parquet")
    with pytest.raises(BadInputError, match="weekly bars for Z in 2022"):
        read_prices(path, ReadOptions())


def test_thin_trading_and_a_live_bar_are_daily(read):
    thin = [dt.date(2023, 1, 2) + dt.timedelta(days=n) for n in (0, 7, 9, 30, 36, 50, 57, 88, 93, 105, 130)]
    live = long_bars("C", "2023-12-31 15:59", 1, 1) + long_bars("NEW", "2023-12-29", 15, 2)
    assert read(DAILY + live + "".join(f"Z,{day},10\n" for day in thin)).height == 3 * 365 + 3 + 11
