import datetime as dt
from collections import Counter

import pytest

from regimes.core.calendars import NEW_YORK, Calendars
from regimes.flows.timetable import Timetable
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, Status, record
from regimes.tasks.home.waiting import DAYS_AWAITED, overdue_at
from regimes.tasks.settings import Settings
from regimes.tasks.settings.schedule import Job


def at(text):
    """In March 2024, whose 29th was Good Friday and whose clocks changed on the 10th."""
    return dt.datetime.fromisoformat(f"2024-03-{text}").replace(tzinfo=NEW_YORK).astimezone(dt.UTC)


@pytest.fixture
def timetable(tmp_path):
    (tmp_path / "work").mkdir()
    return Timetable(Home(tmp_path), Settings())


def ran(timetable, started, day, status=Status.PUBLISHED):
    record(timetable.home, Run(run_id=1, started_at=at(started), as_of=dt.date(2024, 3, day), status=status))


def test_a_night_that_left_a_file_waiting_is_still_owed(timetable):
    for waiting in (1, 0):
        run = Run(run_id=1, started_at=at("11 18:30"), as_of=dt.date(2024, 3, 11), status=Status.PARTIAL)
        record(timetable.home, run.model_copy(update={"counts": Counter(files_waiting=waiting)}))
        assert timetable.is_night_owed(at("11 19:31")) is bool(waiting)


@pytest.mark.parametrize(
    ("job", "slot", "now", "reason"),
    [
        (Job.NIGHTLY, "11 18:30", "11 18:30", None),
        (Job.NIGHTLY, "11 18:30", "12 09:00", None),
        (Job.NIGHTLY, "11 18:30", "12 18:31", "a later night covers it"),
        (Job.NIGHTLY, "29 18:30", "29 18:30", "it is not a trading day"),
        (Job.BRIEF, "11 08:00", "11 09:15", None),
        (Job.BRIEF, "11 08:00", "11 15:00", "it is too late for it"),
        (Job.BRIEF, "29 08:00", "29 08:00", "it is not a trading day"),
        (Job.REFETCH, "16 10:00", "20 10:00", None),
        (Job.REFETCH, "16 10:00", "23 10:01", "a later one is due"),
    ],
)
def test_which_slots_run(timetable, job, slot, now, reason):
    assert timetable.reason_to_skip(job, at(slot), at(now)) == reason


@pytest.mark.parametrize(
    ("started", "day", "status", "now", "is_owed"),
    [
        ("08 18:30", 8, Status.PUBLISHED, "11 18:29", False),
        ("08 18:30", 8, Status.PUBLISHED, "11 18:30", True),
        ("08 18:30", 8, Status.PARTIAL, "08 23:00", False),
        ("08 18:30", 8, Status.BLOCKED, "09 09:00", True),
        ("28 18:30", 28, Status.PUBLISHED, "29 19:00", False),
        ("08 16:45", 8, Status.PUBLISHED, "08 18:30", True),  # too early for the evening's releases
        ("08 19:00", 1, Status.PUBLISHED, "08 20:00", True),  # --as-of an earlier day
    ],
)
def test_when_a_night_is_owed(timetable, started, day, status, now, is_owed):
    ran(timetable, started, day, status)
    assert timetable.is_night_owed(at(now)) is is_owed


def test_a_late_slot_is_skipped_once_its_night_is_caught_up(timetable):
    ran(timetable, "12 09:00", 11)
    assert timetable.reason_to_skip(Job.NIGHTLY, at("11 18:30"), at("12 09:05")) == "that night has had its run"


def test_a_failing_night_gets_three_tries_an_hour_apart_and_the_next_night_its_own(timetable):
    tries = []
    for minutes in range(0, 25 * 60, 30):
        if timetable.is_night_owed(now := at("11 18:30") + dt.timedelta(minutes=minutes)):
            timetable.note_try(now)
            tries.append(now)
    assert tries == [at("11 18:30"), at("11 19:30"), at("11 20:30"), at("12 18:30")]


def tries_for(timetable, day, comes_at, until):
    """When a night is tried, on a plan that releases `day` at `comes_at`."""
    tries, now = [], at(f"{day:02} 18:30")
    while now < at(until):
        if timetable.is_night_owed(now):
            timetable.note_try(now)
            tries.append(f"{now.astimezone(NEW_YORK):%d %H:%M}")
            has_come, is_in_time = now >= at(comes_at), now < overdue_at(dt.date(2024, 3, day), Calendars())
            run = Run(run_id=len(tries), started_at=now, as_of=dt.date(2024, 3, day - (not has_come)))
            run.status, run.counts[DAYS_AWAITED] = Status.PARTIAL, int(is_in_time and not has_come)
            record(timetable.home, run)
        now += dt.timedelta(minutes=30)
    return tries


@pytest.mark.parametrize(
    ("day", "comes_at", "until", "last_tries"),
    [
        (12, "12 20:00", "13 18:00", ["12 18:30", "12 19:30", "12 20:30"]),
        (12, "13 01:10", "13 18:00", ["12 20:30", "13 00:00", "13 01:00", "13 02:00"]),
        (12, "20 00:00", "13 18:00", ["13 07:00", "13 08:00", "13 09:00", "13 10:00"]),
        (15, "16 11:00", "18 18:00", ["16 10:00", "16 11:00"]),
    ],
)
def test_a_day_that_is_not_out_is_tried_until_it_comes_or_is_overdue(timetable, day, comes_at, until, last_tries):
    assert tries_for(timetable, day, comes_at, until)[-len(last_tries) :] == last_tries


def test_a_morning_schedule_owes_the_day_before(timetable):
    timetable.settings = Settings(schedule={"nightly": "06:00"})
    ran(timetable, "12 06:00", 11)
    assert not timetable.is_night_owed(at("12 20:00"))
    assert timetable.is_night_owed(at("13 06:00"))


@pytest.mark.parametrize("time", ["18:30:15", "18:30+01:00"])
def test_a_time_that_cron_cannot_keep_is_refused(time):
    with pytest.raises(ValueError, match="hours and minutes in local time"):
        Settings(schedule={"nightly": time})
