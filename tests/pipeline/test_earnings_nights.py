"""Dates of earnings across runs."""

import datetime as dt

import polars as pl
import pytest

from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.risk_audit import audit_risk
from support.bars import market, on
from support.homes import assert_same_labels, day, query, run

LAST = day("2023-01-31")
TICKERS = ("EARLY", "LATE", "TWICE", "HALTED", "NIGHT")
# Each is next expected on 2023-01-26. They reach back further than a night reads.
PAST = [(ticker, f"{day('2022-10-27') - dt.timedelta(91 * n)} 16:05") for ticker in TICKERS for n in range(24)]
# The night whose file first has it, and the report.
NEW = [
    ("2023-01-20", "EARLY", "2023-01-20 07:00"),
    ("2023-01-31", "LATE", "2023-01-30 16:05"),
    ("2023-01-20", "TWICE", "2023-01-09 08:00"),
    ("2023-01-26", "TWICE", "2023-01-26 16:05"),
    ("2023-01-31", "TWICE", "2023-01-26 16:45"),
    ("2023-01-31", "TWICE", "2023-01-27 09:00"),
    ("2023-01-26", "HALTED", "2023-01-26 08:00"),
    ("2023-01-26", "NIGHT", "2023-01-26 20:00"),
]


def test_night_by_night_equals_a_backfill_with_reports_that_come_early_late_or_twice(home, fresh):
    bars = market("SPY", *TICKERS, bars=1600, last=LAST).remove(
        on("HALTED", day("2023-01-25")) | on("HALTED", day("2023-01-26"))
    )

    def night(folder, date):
        rows = [*PAST, *(report for seen, *report in NEW if seen <= date)]
        pl.DataFrame(rows, ["ticker", "date"], orient="row").write_csv(path := folder.with_name("earnings.csv"))
        run(folder, bars, earnings=[path], as_of=day(date))

    for date in ("2023-01-19", "2023-01-20", "2023-01-26", "2023-01-31"):
        night(home, date)
    night(fresh, "2023-01-31")
    assert_same_labels(home, fresh)

    days = query(home, "SELECT ticker, days_to_earnings FROM scan_as_of('2023-01-26')")
    assert dict(days.rows()) == {"EARLY": 91, "LATE": 0, "TWICE": 91, "HALTED": 91, "NIGHT": 0, "SPY": None}
    stale = query(home, "SELECT days_to_earnings FROM regime_snapshots WHERE is_stale ORDER BY date")
    assert stale.to_series().to_list() == [1, 91]

    assert "may be missing" not in str(query(home, "SELECT notes FROM runs").rows())

    with read_published(home) as published:
        audit = audit_risk(published)
    assert dict(audit.breaches["year", "is_fitted"].rows()) == {year: year <= 2019 for year in range(2016, 2023)}
    nights = query(
        home,
        """
        SELECT count(*), avg((loss > var_1d)::INT) FROM regime_snapshots JOIN (
            SELECT ticker, date, 1 - lead(close) OVER (PARTITION BY ticker ORDER BY date) / close AS loss FROM prices
        ) USING (ticker, date) SEMI JOIN earnings_dates USING (ticker, date) WHERE year(date) BETWEEN 2020 AND 2022
        """,
    )
    judged = audit.reports.filter(is_fitted=False, report="just_came")
    assert judged["cases", "var_1d_exceeded"].row(0) == pytest.approx(nights.row(0), abs=1e-6)


@pytest.mark.usefixtures("in_memory")
def test_a_file_that_is_no_longer_kept_up_is_noticed(home, tmp_path):
    (path := tmp_path / "earnings.csv").write_text("ticker,date\nKEPT,2023-01-05\nLEFT,2022-10-06\n")
    record = run(home, market("KEPT", "LEFT", bars=70, last=LAST), earnings=[path], as_of=LAST)
    assert "Reports of earnings may be missing, so the dates and the risk may be wrong: LEFT." in record.notes
