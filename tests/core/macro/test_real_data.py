"""Real prices and FRED files, against figures that a separate pandas implementation gave."""

import datetime as dt

import polars as pl
import pytest

from regimes.core.macro.known import MacroFacts
from regimes.core.macro.settings import BUILT_IN_SERIES
from regimes.core.macro.snapshots import compute_macro
from regimes.core.symbols import CONTEXT
from regimes.tasks.sources.shipped import load_release_delays
from support.macro_frames import NOTHING, SETTINGS, day, delivery, home_settings, macro, merge, store

DATE = pl.col("date")


@pytest.fixture(scope="module")
def prices(real_data):
    files = [pl.read_parquet(real_data / f"market/prices/{name}.parquet") for name in ("context", "etfs")]
    return pl.concat(files).filter(pl.col("ticker").is_in(CONTEXT))


@pytest.fixture(scope="module")
def observations(real_data):
    def read(path):
        rows = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
        vintage = "realtime_start" if "realtime_start" in rows.columns else pl.lit(None, pl.Date)
        return rows.select(
            series_id=pl.lit(path.stem), observation_date=pl.nth(-2), realtime_start=vintage, value=pl.nth(-1)
        )

    folder = real_data / "market/fred"
    files = [map(read, folder.rglob(f"{name}.csv")) for name in BUILT_IN_SERIES]
    return pl.concat(merge(NOTHING, *series, now="2026-01-30T18:00").observations for series in files)


@pytest.fixture(scope="module")
def snapshots(prices, observations):
    return compute_macro(
        MacroFacts(prices, observations), day("2005-01-03"), day("2026-01-30"), home_settings()
    ).snapshots


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("2008-10-10", ("risk_off", -0.7650, 85.90, "rising", "dovish", "normal")),
        ("2017-12-15", ("risk_on", 0.6925, 81.55, "stable", "hawkish", "normal")),
        ("2022-07-12", ("risk_off", -0.4675, 68.05, "rising", "hawkish", "inverted")),
        ("2024-03-08", ("risk_on", 0.4500, 67.00, "stable", "neutral", "inverted")),
    ],
)
def test_verdicts(snapshots, date, expected):
    labels = ("inflation_trend", "fed_stance_implied", "yield_curve_signal")
    assert (
        snapshots.filter(date=day(date)).select("market_regime", "risk_score", "confidence", *labels).row(0) == expected
    )


@pytest.mark.parametrize(
    ("date", "yoy", "is_overdue"),
    [
        ("2022-07-12", 8.5164, False),
        ("2022-07-13", 8.9952, False),
        ("2023-02-24", 6.3272, False),
        ("2025-12-10", 3.0226, True),
        ("2026-01-30", 2.6533, False),
    ],
)
def test_cpi_as_it_was_known(snapshots, date, yoy, is_overdue):
    row = snapshots.filter(date=day(date)).row(0, named=True)
    assert (round(row["cpi_yoy"], 4), "CPIAUCSL" in row["overdue_inputs"]) == (yoy, is_overdue)


@pytest.mark.parametrize(("time", "month"), [("08:00", "2022-05-01"), ("08:30", "2022-06-01")])
def test_the_morning_of_a_release(prices, observations, time, month):
    result = macro(f"2022-07-13T{time}", prices, observations=observations)
    assert result.snapshots.select("session_context", "relevance").row(0) == ("pre_market", "high")
    assert result.inputs.filter(input="CPIAUCSL")["observation_date"].item() == day(month)


def test_two_years_of_bars_give_the_stored_row(prices, observations, snapshots):
    """Only the exposure rule reads further back, and only SPY."""
    recent = prices.filter(DATE.ge(day("2018-03-16")) | pl.col("ticker").eq("SPY"))
    assert macro("2020-03-16T18:00", recent, observations=observations).snapshots.equals(
        snapshots.filter(date=day("2020-03-16"))
    )


def test_crashes_and_a_calm_year(snapshots):
    for first, last in (("2008-09-15", "2008-11-21"), ("2020-02-27", "2020-03-31")):
        assert set(snapshots.filter(DATE.is_between(day(first), day(last)))["market_regime"]) == {"risk_off"}
    assert round((snapshots.filter(DATE.dt.year() == 2017)["market_regime"] == "risk_on").mean(), 2) == 0.92


def test_twenty_years_of_verdicts(prices, snapshots):
    ahead = pl.col("adj_close").pct_change().rolling_std(21).shift(-21) * 252**0.5
    spy = prices.filter(ticker="SPY").select(DATE, ahead=ahead)
    # The Asian indices, and with them the complete set of inputs, end on this day.
    days = snapshots.filter(DATE.le(day("2025-04-28"))).join(spy, on="date", maintain_order="left")
    regime = days["market_regime"]
    shares = {name: round(share * 100) for name, share in regime.value_counts(normalize=True).rows()}
    assert shares == {"risk_on": 60, "risk_off": 23, "neutral": 10, "transitioning": 7}
    assert round(days["confidence"].mean()) == 70
    assert round((regime != regime.shift()).sum() / len(days) * 252) == 25
    volatility = dict(days.group_by("market_regime").agg(pl.col("ahead").mean().round(2)).rows())
    assert (volatility["risk_off"], volatility["risk_on"]) == (0.24, 0.13)


def test_no_estimate_of_cpi_precedes_its_real_release(real_data):
    folder = real_data / "market/fred"
    months = pl.date_range(day("1949-02-01"), day("2024-09-01"), "1mo", eager=True)
    calendar = pl.read_csv(folder / "calendar/cpi_release_dates.csv", try_parse_dates=True).to_series().sort()
    vintages = pl.read_csv(folder / "vintages/CPIAUCSL.csv", try_parse_dates=True).filter(DATE >= day("1972-07-01"))
    real = dict(zip(months, calendar.filter(calendar < day("1972-08-01")), strict=False))
    real |= dict(vintages.group_by(DATE).agg(pl.col("realtime_start").min()).rows())
    # After the vintages, a month's release is the last in the next month: February's first only revises.
    real |= {(date.replace(day=1) - dt.timedelta(1)).replace(day=1): date for date in calendar.tail(22)}
    assert sorted(real) == months.to_list()

    values = delivery("CPIAUCSL", *((str(month), 1.0) for month in months))
    estimated = store(values, settings=SETTINGS.with_delays(load_release_delays()))
    assert [month for month, date in estimated["observation_date", "vintage_date"].rows() if date < real[month]] == []
