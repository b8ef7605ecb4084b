import datetime as dt

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from regimes.core.macro.settings import MacroSettings
from regimes.core.macro.vintages import restamp
from regimes.tasks.sources.shipped import load_release_delays
from support.macro_frames import NOTHING, SETTINGS, at, daily, delivery, merge, monthly, snapshot, store

CPI = "CPIAUCSL"
VINTAGES = delivery(
    CPI,
    ("2022-10-01", 100.0, "2022-11-10"),
    ("2022-11-01", 101.0, "2022-12-13"),
    ("2022-10-01", 100.5, "2023-01-12"),
    ("2022-12-01", 102.0, "2023-01-12"),
)
LATEST = monthly(CPI, "2023-02-01", [100.5, 101.2, 102.0, 103.0, 104.0])


def releases(rows, observed):
    rows = rows.filter(pl.col("observation_date") == dt.date.fromisoformat(observed))
    return rows.select("value", "released_at", "is_estimated").rows()


def counts(merged):
    return merged.stored, merged.repeats, merged.deferred, merged.blanks


@pytest.mark.parametrize(
    ("series_id", "observed", "released", "is_estimated"),
    [
        (CPI, "2023-12-01", "2024-01-24T08:30", True),
        ("PCEPI", "2023-11-01", "2024-01-05T08:30", True),
        ("DGS2", "2024-03-08", "2024-03-11T16:15", False),  # over a weekend and a change of clocks
        ("DGS10", "2023-10-06", "2023-10-10T16:15", False),  # Columbus Day, when stocks trade
        ("DFF", "2024-03-02", "2024-03-04T16:15", False),  # a Saturday
    ],
)
def test_latest_values_are_dated_by_their_rule(series_id, observed, released, is_estimated):
    assert releases(store(delivery(series_id, (observed, 1.0))), observed) == [(1.0, at(released), is_estimated)]


@pytest.mark.parametrize(
    ("series_id", "observed", "released"),
    [
        (CPI, "2013-09-01", "2013-10-30T08:30"),
        ("CPILFESL", "2015-01-01", "2015-02-26T08:30"),
        ("PCEPI", "2025-10-01", "2026-01-22T10:00"),
        ("PCEPILFE", "2025-11-01", "2026-01-22T10:00"),
        ("PCEPI", "2025-12-01", "2026-02-20T08:30"),
        ("PCEPI", "2027-01-01", "2027-04-01T09:00"),
    ],
)
def test_a_release_known_to_be_late_counts_from_its_real_time(series_id, observed, released):
    own = MacroSettings(releases={"PCEPI": {"delays": {"2027-01-01": "2027-04-01T09:00"}}})
    settings, value = own.with_delays(load_release_delays()), delivery(series_id, (observed, 1.0))
    assert merge(NOTHING, value, now=f"{released[:10]}T08:29", settings=settings).deferred == 1
    rows = store(value, settings=settings)
    assert releases(rows, observed) == [(1.0, at(released), True)]
    assert_frame_equal(restamp(store(value), settings), rows)


def test_every_row_is_accounted_for():
    rows = delivery(CPI, ("2023-01-01", 1.0), ("2023-01-01", 1.0), ("2023-02-01", None), ("2023-03-01", 2.0))
    assert counts(merge(NOTHING, rows, now="2023-04-24T08:29")) == (1, 1, 1, 1)
    assert counts(merge(NOTHING, rows, now="2023-04-24T08:30")) == (2, 1, 0, 1)


def test_latest_values_continue_the_real_vintages():
    merged = merge(NOTHING, VINTAGES, LATEST)
    rows, next_release = merged.observations, at("2023-02-24T08:30")
    assert counts(merged) == (7, 2, 0, 0)
    assert releases(rows, "2022-12-01") == [(102.0, at("2023-01-12T08:30"), False)]
    assert releases(rows, "2022-11-01") == [
        (101.0, at("2022-12-13T08:30"), False),
        (101.2, next_release, True),
    ]
    assert releases(rows, "2023-01-01") == [(103.0, next_release, True)]


@pytest.mark.parametrize("order", [(VINTAGES, LATEST), (LATEST, VINTAGES)])
def test_the_order_of_arrival_does_not_matter(order):
    rows = merge(merge(NOTHING, order[0]).observations, order[1]).observations
    assert_frame_equal(rows, merge(NOTHING, VINTAGES, LATEST).observations)


@pytest.mark.parametrize("files", [[VINTAGES, LATEST], [LATEST]])
@pytest.mark.parametrize("step", [1, 3])
def test_night_by_night_equals_all_at_once(files, step):
    nights = ["2022-11-09", "2022-11-10", "2022-11-24", "2022-12-13", "2022-12-24", "2023-01-12", "2023-01-24"]
    rows, at_once = NOTHING, merge(NOTHING, *files).observations
    for night in [*nights, "2023-02-23", "2023-02-24", "2023-03-24"][::step]:
        now = f"{night}T18:00"
        rows = merge(rows, *files, now=now).observations
        assert_frame_equal(rows, at_once.filter(pl.col("released_at") <= at(now)))


@pytest.mark.parametrize("again", [VINTAGES, LATEST, LATEST.head(2), LATEST.clear(), VINTAGES.tail(1)])
def test_the_same_or_a_shorter_input_changes_nothing(again):
    rows = merge(NOTHING, VINTAGES, LATEST).observations
    merged = merge(rows, again, now="2029-06-01")
    assert_frame_equal(merged.observations, rows)
    assert merged.repeats == len(again)


def test_an_earlier_cutoff_deletes_nothing():
    rows = merge(NOTHING, VINTAGES, LATEST).observations
    assert_frame_equal(merge(rows, VINTAGES, LATEST, now="2022-12-01").observations, rows)


def test_a_file_that_ends_within_the_vintages_revises_nothing():
    rows = store(VINTAGES)
    older = monthly(CPI, "2022-11-01", [100.0, 101.0])
    assert_frame_equal(merge(rows, older).observations, rows)
    live = merge(rows, older, now="2023-01-20T18:30", is_live=True).observations
    assert releases(live, "2022-10-01")[-1] == (100.0, at("2023-01-20T18:30"), False)


def test_a_change_after_the_vintages_were_passed_is_not_backdated():
    rows = merge(NOTHING, VINTAGES, LATEST).observations
    rows = merge(rows, delivery(CPI, ("2022-12-01", 102.4), ("2023-02-01", 104.0)), now="2024-02-09").observations
    assert releases(rows, "2022-12-01")[1:] == [(102.4, at("2024-02-09"), False)]


def test_no_estimate_precedes_a_vintage_that_lacked_the_value():
    late = delivery(CPI, ("2025-09-01", 100.0, "2025-12-01"))
    rows = merge(NOTHING, late, delivery(CPI, ("2025-10-01", 101.0))).observations
    assert releases(rows, "2025-10-01") == [(101.0, at("2025-12-02T08:30"), True)]


def test_estimates_stand_for_the_time_before_the_first_vintage():
    history = [100.0, 101.0, 102.0]
    rows = merge(store(monthly(CPI, "2020-03-01", history)), monthly(CPI, "2020-03-01", history, "2020-05-01"))
    assert releases(rows.observations, "2020-03-01")[0] == (102.0, at("2020-04-24T08:30"), True)


def test_a_row_on_a_windows_edge_is_a_release_only_if_it_differs():
    edge = delivery(CPI, ("2022-10-01", 100.5, "2023-02-01"), ("2022-11-01", 101.1, "2023-02-01"))
    merged = merge(store(VINTAGES), edge)
    assert counts(merged) == (1, 1, 0, 0)
    assert len(releases(merged.observations, "2022-10-01")) == 2
    assert releases(merged.observations, "2022-11-01")[-1] == (101.1, at("2023-02-01T08:30"), False)


def test_a_daily_value_follows_the_schedule_and_its_revision_the_vintage():
    rows = store(delivery("DGS10", ("2014-01-14", 2.77, "2014-01-17"), ("2014-01-14", 2.88, "2014-02-03")))
    assert releases(rows, "2014-01-14") == [
        (2.77, at("2014-01-15T16:15"), False),
        (2.88, at("2014-02-03T16:15"), False),
    ]


def test_a_revised_yield_leaves_earlier_days_unchanged():
    rows = merge(NOTHING, delivery("DGS10", ("2014-01-14", 2.77)), now="2014-01-15T18:30").observations
    for now in ("2014-01-15T20:00", "2014-01-15T21:00"):
        merged = merge(rows, delivery("DGS10", ("2014-01-14", 2.88)), now=now)
        rows = merged.observations
    assert (len(rows), merged.repeats) == (2, 1)
    assert snapshot("2014-01-15", observations=rows)["yield_10y"] == 2.77
    assert snapshot("2014-01-16", observations=rows)["yield_10y"] == 2.88


def test_a_second_correction_as_of_the_same_instant_replaces_the_first():
    rows = store(daily("DGS2", "2024-01-03", [1.0]))
    for value in (2.0, 3.0):
        rows = merge(rows, daily("DGS2", "2024-01-03", [value]), now="2024-02-01").observations
    assert rows["value"].to_list() == [1.0, 3.0]


@pytest.mark.parametrize(
    ("previous", "now", "is_live", "released"),
    [
        (None, "2023-03-14T18:30", True, "2023-03-14T18:30"),
        ("2023-03-27T18:30", "2023-03-28T18:30", True, "2023-03-28T18:30"),
        ("2023-03-20T18:30", "2023-03-28T18:30", True, "2023-03-24T08:30"),
        (None, "2023-03-28T18:30", True, "2023-03-24T08:30"),
        ("2023-03-27T18:30", "2023-03-28T18:30", False, "2023-03-24T08:30"),
    ],
)
def test_a_live_fetch_can_prove_an_estimate_early_or_late(previous, now, is_live, released):
    merged = merge(store(LATEST[1:4]), LATEST, now=now, is_live=is_live, previous=previous)
    assert releases(merged.observations, "2023-02-01") == [(104.0, at(released), released != now)]
    assert releases(merged.observations, "2022-10-01") == [(100.5, at("2022-11-24T08:30"), True)]


def test_a_month_that_has_not_ended_is_never_proved_early():
    assert counts(merge(NOTHING, LATEST, now="2023-02-14T18:30", is_live=True)) == (4, 0, 1, 0)


def test_real_vintages_replace_first_seen_times():
    rows = merge(NOTHING, monthly(CPI, "2022-12-01", [100.5, 101.0, 102.0]), now="2023-01-12T18:30", is_live=True)
    assert_frame_equal(merge(rows.observations, VINTAGES).observations, store(VINTAGES))


@pytest.mark.parametrize("is_live", [True, False])
def test_a_rebased_index_never_meets_its_old_base(is_live):
    levels = [100 * 1.03 ** (month / 12) for month in range(20)]
    rows = store(monthly("PCEPI", "2023-07-01", levels[:-1]))
    rebased = monthly("PCEPI", "2023-08-01", [level * 0.94 for level in levels])
    rows = merge(rows, rebased, now="2023-10-05T18:30", is_live=is_live, previous="2023-10-04T18:30").observations
    for when in ("2023-10-04", "2023-10-05", "2023-10-06"):
        assert snapshot(when, observations=rows)["pce_yoy"] == pytest.approx(3.0)


def test_an_old_vintage_is_not_compared_with_todays_base():
    latest = monthly("PCEPI", "2020-02-01", [90.0] * 20)
    rows = merge(NOTHING, latest, delivery("PCEPI", ("2020-02-01", 100.0, "2020-03-27"))).observations
    assert snapshot("2020-03-30", observations=rows)["pce_yoy"] == 0


def test_a_rule_added_later_dates_a_series_and_keeps_first_seen_times():
    rows = store(delivery("UNRATE", ("2024-01-01", 3.7)))
    rows = merge(rows, delivery("UNRATE", ("2024-01-01", 3.8)), now="2024-03-08T18:30").observations
    assert rows["released_at"].to_list() == [None, None]
    ruled = restamp(rows, MacroSettings(releases={"UNRATE": {"frequency": "monthly", "day": 10}}))
    assert ruled["released_at"].to_list() == [at("2024-02-10T08:30"), at("2024-03-08T18:30")]
    assert_frame_equal(restamp(ruled, SETTINGS), rows)


def test_restamping_equals_merging_under_the_new_rule():
    settings = MacroSettings(releases={CPI: {"day": 15, "time": "10:00"}})
    rows = merge(NOTHING, VINTAGES, LATEST).observations
    assert_frame_equal(restamp(rows, settings), merge(NOTHING, VINTAGES, LATEST, settings=settings).observations)
    assert releases(restamp(rows, settings), "2023-01-01") == [(103.0, at("2023-02-15T10:00"), True)]


SEP, OCT, NOV, EVE = "2022-09-01", "2022-10-01", "2022-11-01", "2022-12-24T18:30"
MONTHS = st.sampled_from([SEP, OCT, NOV, "2022-12-01"])
VALUES = st.sampled_from([1.0, 2.0, 3.0, None])
VINTAGE_DATES = st.sampled_from(["2022-12-24", "2023-01-12", "2023-01-24", "2023-02-10"])
FETCHES = st.tuples(
    st.sampled_from(["2022-12-24T18:30", "2023-01-12T18:30", "2023-01-24T18:30", "2023-03-01T18:30"]),
    st.dictionaries(MONTHS, VALUES),
    st.dictionaries(st.tuples(MONTHS, VINTAGE_DATES), VALUES, max_size=3),
    st.booleans(),
)


@given(st.sampled_from([CPI, "DGS2", "UNRATE"]), st.lists(FETCHES, min_size=1, max_size=3))
@example(
    "DGS2",
    [
        (
            "2023-01-12T18:30",
            {"2022-09-01": 2.0, "2022-10-01": 1.0},
            {("2022-09-01", "2023-01-12"): 1.0},
            False,
        )
    ],
)
@example(
    CPI,
    [
        ("2022-12-24T18:30", {"2022-09-01": 1.0, "2022-10-01": 1.0}, real, False)
        for real in ({}, {("2022-09-01", "2022-12-24"): 2.0})
    ],
)
@example(
    CPI,
    [
        ("2022-12-24T18:30", {"2022-10-01": 2.0, "2022-11-01": 1.0}, {}, False),
        ("2022-12-24T18:30", {"2022-10-01": 1.0}, {("2022-10-01", "2023-01-12"): 2.0}, False),
    ],
)
@example(  # Vintages from after the cutoff push November past it, and the file revises September.
    CPI,
    [
        (EVE, {SEP: 3.0, OCT: 3.0, NOV: 2.0}, {}, False),
        (EVE, {SEP: 2.0, OCT: 3.0, NOV: 2.0}, {(SEP, "2023-01-12"): 3.0, (OCT, "2023-01-24"): 2.0}, False),
    ],
)
@example(  # What is left of the store then looks like a new base year.
    CPI,
    [
        (EVE, {SEP: 1.0, NOV: 3.0}, {}, False),
        ("2023-01-12T18:30", {SEP: 1.0, OCT: 3.0, NOV: 2.0}, {(SEP, "2023-01-24"): 2.0}, False),
    ],
)
@example(  # The first merge's own revision of November takes the store past the vintages.
    "DGS2", [(EVE, {NOV: 3.0}, {}, False), (EVE, {OCT: 3.0, NOV: 1.0}, {(OCT, "2022-12-24"): 2.0}, False)]
)
def test_any_delivery_merged_twice_changes_nothing(series_id, fetches):
    rows = NOTHING
    for now, latest, real, is_live in sorted(fetches, key=lambda fetch: fetch[0]):
        vintages = [(month, value, vintage) for (month, vintage), value in real.items()]
        incoming = delivery(series_id, *latest.items(), *vintages)
        before, rows = rows, merge(rows, incoming, now=now, is_live=is_live).observations
        added = rows.join(before, on=["observation_date", "value", "dated_by"], how="anti")
        assert added.filter(pl.col("released_at") > at(now)).is_empty()
        again = merge(rows, incoming, now=now, is_live=is_live)
        assert_frame_equal(again.observations, rows)
        assert again.stored == 0


def test_a_withdrawn_revision_does_not_hide_the_estimate_before_the_vintages():
    rows = store(delivery(CPI, ("2022-09-01", 2.0), ("2022-10-01", 1.0)))
    rows = merge(rows, delivery(CPI, ("2022-09-01", 1.0, "2022-12-24"))).observations
    rows = merge(rows, delivery(CPI, ("2022-09-01", 1.0), ("2022-10-01", 1.0, "2022-12-24"))).observations
    assert releases(rows, "2022-09-01")[0] == (1.0, at("2022-10-24T08:30"), True)
