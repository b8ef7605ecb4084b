import polars as pl
import pytest

from regimes.core.macro.inputs import INPUTS, read_inputs
from regimes.core.macro.known import MacroFacts
from regimes.core.macro.settings import MacroSettings
from support.macro_frames import at, bars, day, delivery, home_settings, macro, store

CPI = store(delivery("CPIAUCSL", ("2023-12-01", 300.0, "2024-01-11"), ("2023-12-01", 301.0, "2024-02-09")))


def the_input(*args, **options):
    inputs = macro(*args, **options).inputs
    assert inputs.schema == INPUTS
    return inputs.row(0, named=True) if len(inputs) else None


def test_a_monthly_input_ages_from_its_first_release():
    expected = {
        "2024-01-17T23:59": (6, "fresh", 1.0, False, False, 300.0),
        "2024-01-18T00:00": (7, "recent", 0.6, False, False, 300.0),
        "2024-01-24T18:00": (13, "recent", 0.6, False, False, 300.0),
        "2024-01-25T18:00": (14, "stale", 0.3, True, False, 300.0),
        "2024-02-25T23:59": (45, "stale", 0.3, True, False, 301.0),
        "2024-02-26T00:00": (46, "stale", 0.3, True, True, 301.0),
        "2024-05-10T18:00": (120, "stale", 0.3, True, True, 301.0),
        "2024-05-11T12:00": (121, "missing", 0.0, True, True, 301.0),
    }
    timeline = pl.DataFrame([{"date": day(when[:10]), "instant": at(when)} for when in expected])
    _, inputs = read_inputs(MacroFacts(observations=CPI), timeline, home_settings())
    assert inputs["age_days", "freshness", "weight", "is_stale", "is_overdue", "value"].rows() == [*expected.values()]


def test_a_daily_series_is_overdue_after_three_federal_business_days():
    rows = store(delivery("DGS2", ("2023-10-04", 5.0)))  # out on Thursday; Monday is Columbus Day
    assert not the_input("2023-10-12T16:14", observations=rows)["is_overdue"]
    assert the_input("2023-10-12T16:15", observations=rows)["is_overdue"]


def test_a_holiday_does_not_make_a_market_overdue():
    nikkei = bars("^N225", "2019-04-26", [100, 101])  # Tokyo next opened on 7 May
    assert not the_input("2019-05-09", nikkei)["is_overdue"]
    assert the_input("2019-05-10", nikkei)["is_overdue"]


def test_a_dead_feed_never_goes_quiet():
    vix = bars("^VIX", "2024-01-02", [40])
    assert macro("2024-02-01", vix).snapshots["vix_signal"].item() == "fear"
    for when in ("2024-02-02", "2026-02-02"):
        result = macro(when, vix)
        assert result.inputs.select("freshness", "weight").row(0) == ("missing", 0)
        assert result.snapshots.select("vix_signal", "vix", "overdue_inputs").row(0) == (
            "unknown",
            None,
            ["^VIX"],
        )


@pytest.mark.parametrize(
    ("symbol", "date", "closes"),
    [
        ("SPY", "2023-11-24", "13:00"),
        ("^VIX", "2023-11-21", "16:15"),
        ("DX-Y.NYB", "2023-11-21", "17:00"),
        ("^N225", "2023-11-21", "01:00"),
        ("^FTSE", "2023-11-21", "11:30"),
    ],
)
def test_a_bar_counts_once_it_has_closed(symbol, date, closes):
    prices = bars(symbol, date, [1, 2])
    hour, minute = map(int, closes.split(":"))
    before = "{:02}:{:02}".format(*divmod(hour * 60 + minute - 1, 60))
    assert the_input(f"{date}T{before}", prices)["value"] == 1
    row = the_input(f"{date}T{closes}", prices)
    assert (row["value"], row["observation_date"], row["released_at"]) == (
        2,
        day(date),
        at(f"{date}T{closes}"),
    )


def test_an_added_series_is_an_input_only_with_a_rule():
    claims = delivery("ICSA", ("2024-03-02", 217.0))
    assert the_input("2024-03-08", observations=store(claims)) is None
    rule = {"frequency": "daily", "business_days_later": 4, "overdue_after": 7}
    settings = MacroSettings(releases={"ICSA": rule})
    rows = store(claims, settings=settings)
    row = the_input("2024-03-15", observations=rows, settings=settings)
    assert (row["input"], row["released_at"], row["is_overdue"]) == ("ICSA", at("2024-03-07T08:30"), False)
    assert the_input("2024-03-06", observations=rows, settings=settings) is None
