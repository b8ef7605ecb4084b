"""The last report and the next, as each day knew them."""

import datetime as dt
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regimes.core.clock import US_CLOCK, Clock
from regimes.core.earnings.dates import COLUMNS, dates_on
from regimes.core.earnings.reports import REACH, reports_of, with_known_on
from regimes.core.schemas import EARNINGS
from support.homes import day

# Thursdays. A year on, they lead one to expect 2023-01-26, 04-27, 07-27 and 10-26.
YEAR = ["2022-01-27", "2022-04-28", "2022-07-28", "2022-10-27"]


def earnings(reports, announced=()):
    """A report is a date, or a date and a New York time. An announcement is its date, and the day it was seen."""
    rows = [{"date": day(date), "announced_on": day(seen)} for date, seen in announced]
    for date, _, time in (str(report).partition("T") for report in reports):
        instant = US_CLOCK.instant(day(date), dt.time.fromisoformat(time)) if time else None
        rows.append({"date": day(date), "reported_at": instant})
    return with_known_on(pl.DataFrame(rows, EARNINGS).with_columns(ticker=pl.lit("A")), Clock())


def known(rows, days):
    asked = pl.DataFrame({"ticker": "A", "date": days})
    return dates_on(asked, reports_of(rows), rows).select(column.name for column in COLUMNS)


def on(date, reports, announced=()):
    row = known(earnings(reports, announced), [day(date)]).row(0)
    return tuple(str(value) if isinstance(value, dt.date) else value for value in row)


@pytest.mark.parametrize(
    ("later", "date", "expected"),
    [
        pytest.param([], "2023-01-20", ("2022-10-27", "2023-01-26", True, 6), id="a year on"),
        pytest.param([], "2023-02-03", ("2022-10-27", "2023-01-26", True, 0), id="overdue"),
        pytest.param([], "2023-03-26", ("2022-10-27", "2023-01-26", True, 0), id="150 days of silence"),
        pytest.param([], "2023-03-27", (None, None, None, None), id="151"),
        pytest.param(["2023-01-26"], "2023-01-26", ("2023-01-26", "2023-04-27", True, 91), id="a date alone"),
        pytest.param(["2023-01-26T18:00"], "2023-01-26", ("2023-01-26", "2023-04-27", True, 91), id="in time"),
        pytest.param(["2023-01-26T18:01"], "2023-01-26", ("2022-10-27", "2023-01-26", True, 0), id="too late"),
        pytest.param(["2023-01-26T18:01"], "2023-01-27", ("2023-01-26", "2023-04-27", True, 90), id="the next day"),
        pytest.param(["2023-01-19"], "2023-01-20", ("2023-01-19", "2023-04-27", True, 97), id="a week early"),
        pytest.param(["2023-03-20"], "2023-03-21", ("2023-03-20", "2023-04-27", True, 37), id="weeks late"),
        pytest.param(["2023-01-26"] * 2, "2023-02-01", ("2023-01-26", "2023-04-27", True, 85), id="twice"),
        pytest.param(["2023-01-26", "2023-01-30"], "2023-02-01", ("2023-01-30", "2023-04-27", True, 85), id="again"),
        pytest.param(["2023-01-09"], "2023-01-20", ("2023-01-09", "2023-01-26", True, 6), id="a warning"),
        pytest.param(["2023-01-09"], "2023-02-05", ("2023-01-09", "2023-01-26", True, 0), id="still awaited"),
        pytest.param(["2023-01-09"], "2023-02-06", ("2023-01-09", "2023-04-27", True, 80), id="it was the report"),
        pytest.param(["2023-01-13", "2023-01-19"], "2023-01-20", ("2023-01-19", "2023-04-27", True, 97), id="answered"),
        pytest.param(["2023-01-26", "2023-03-20"], "2023-03-21", ("2023-03-20", "2023-04-27", True, 37), id="guidance"),
    ],
)
def test_reports_that_come_on_time_early_late_or_twice(later, date, expected):
    assert on(date, [*YEAR, *later]) == expected


def test_last_years_warning_or_repeat_is_not_what_is_expected():
    assert on("2023-03-01", [*YEAR, "2022-04-04", "2023-01-26"])[1] == "2023-04-27"
    assert on("2023-03-01", [*YEAR, "2022-05-02", "2023-01-26"])[1] == "2023-04-27"
    assert on("2023-04-28", [*YEAR, "2022-05-02", "2023-01-26", "2023-04-20"])[1] == "2023-07-27"


def test_a_small_companys_late_annual_report_is_no_warning():
    year = ["2021-11-11", "2022-03-31", "2022-05-05", "2022-08-11", "2022-11-10"]
    assert on("2023-03-01", [*year, "2021-08-12"])[1] == "2023-03-30"
    assert on("2023-04-03", [*year, "2023-03-30"])[1] == "2023-05-04"


def test_without_last_years_date_the_estimate_is_a_quarter_on():
    assert on("2022-02-01", YEAR[:1])[1] == "2022-04-28"
    assert on("2022-04-05", [YEAR[0], "2022-04-04"])[1] == "2022-04-28"
    assert on("2023-02-01", [YEAR[0], *YEAR[2:], "2023-01-26"])[1] == "2023-04-27"


def test_a_company_that_reports_twice_a_year_is_not_expected_each_quarter():
    assert on("2023-05-01", [YEAR[0], YEAR[2], "2023-01-26"])[1] == "2023-07-27"
    assert on("2023-07-26", [YEAR[0], YEAR[2], "2023-01-26"])[1:] == ("2023-07-27", True, 1)


def test_a_monthly_filers_reports_are_no_pre_announcements():
    reports = reports_of(earnings(day("2021-01-14") + dt.timedelta(28 * month) for month in range(30)))
    assert not reports.tail(12)["is_early"].any()


@pytest.mark.parametrize(
    ("later", "date", "expected"),
    [
        ([], "2023-01-09", ("2023-01-26", True, 17)),
        ([], "2023-01-10", ("2023-02-02", False, 23)),
        ([], "2023-01-20", ("2023-01-31", False, 11)),
        (["2023-01-27"], "2023-01-30", ("2023-01-31", False, 1)),
        (["2023-01-27"], "2023-02-01", ("2023-04-27", True, 85)),
        (["2023-01-31"], "2023-01-31", ("2023-04-27", True, 86)),
        ([], "2023-02-01", ("2023-01-31", False, 0)),
    ],
)
def test_an_announced_date_stands_from_the_day_it_was_seen_until_it_is_moved_or_met(later, date, expected):
    announced = [("2023-02-02", "2023-01-10"), ("2023-01-31", "2023-01-20")]
    assert on(date, [*YEAR, *later], announced)[1:] == expected


def test_the_quarter_after_next_does_not_hide_the_next():
    assert on("2023-01-20", YEAR, [("2023-04-25", "2023-01-10")])[1:] == ("2023-01-26", True, 6)
    both = [("2023-01-24", "2023-01-05"), ("2023-04-25", "2023-01-10")]
    assert on("2023-01-20", [], both) == (None, "2023-01-24", False, 4)


def test_an_announcement_outranks_a_missed_report_and_lapses_where_no_reports_come():
    assert on("2023-03-01", YEAR, [("2023-04-25", "2023-02-20")])[1:] == ("2023-04-25", False, 55)
    assert on("2023-04-25", [], [("2023-04-25", "2023-04-10")])[1:] == ("2023-04-25", False, 0)
    assert on("2023-04-26", [], [("2023-04-25", "2023-04-10")])[1:] == (None, None, None)


def test_teslas_deliveries_never_shift_the_estimate_of_its_report(real_data):
    filed = json.loads((real_data / "wire/sec/submissions_TSLA_2022.json").read_text())["filings"]["recent"]
    days = sorted(
        day(at[:10]) for at, items in zip(filed["acceptanceDateTime"], filed["items"], strict=True) if "2.02" in items
    )
    # From 2020 its deliveries come in a quarter's first week, and its report in the third or fourth.
    recent = [one for one in days if one.year >= 2020]
    rows = earnings(days)
    assert len(recent) == 24
    for deliveries, report in zip(recent[::2], recent[1::2], strict=True):
        before, after = known(rows, [deliveries - dt.timedelta(1), deliveries])["next_earnings_date"]
        assert before == after and abs((after - report).days) <= 7


START = day("2015-01-01")
GAPS = st.lists(st.sampled_from([0, 1, 5, 12, 30, 45, 60, 84, 91, 91, 91, 98, 140, 300]), min_size=5, max_size=45)


@given(GAPS, st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 100)), max_size=20), st.integers(300, 3000))
def test_a_day_needs_no_later_report_and_none_beyond_its_reach(gaps, told, cut):
    days = [START + dt.timedelta(sum(gaps[:n])) for n in range(len(gaps))]
    announced = [(str(START + dt.timedelta(seen + lead)), str(START + dt.timedelta(seen))) for seen, lead in told]
    rows = earnings([f"{one}T{'19:00' if n % 3 else '08:00'}" for n, one in enumerate(days)], announced)
    last = START + dt.timedelta(cut)
    asked = pl.date_range(last - dt.timedelta(200), last, eager=True)
    then = rows.filter(pl.col("known_on") <= last, pl.col("date") >= asked[0] - REACH)
    assert known(then, asked).equals(known(rows, asked))
