import datetime as dt
import json
import shutil

import pytest

from regimes.core.calendars import NEW_YORK, NYSE, Calendars
from regimes.core.simulation import random_walks
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Status, exclusive, recent_runs, record
from regimes.tasks.queries.health import check_health
from support.homes import configure, regimes, run

THURSDAY = dt.date(2024, 3, 28)  # before Good Friday


def at(text):
    return dt.datetime.fromisoformat(f"2024-{text}").replace(tzinfo=NEW_YORK)


def publish(folder, day):
    days = Calendars().sessions(NYSE, day - dt.timedelta(days=120), day)["date"]
    run(folder, random_walks(1, 70, 1, days), as_of=day)
    return folder


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("health") / "home", THURSDAY)


@pytest.fixture
def home(published, tmp_path):
    return Home(shutil.copytree(published, tmp_path / "home"))


def problems(home, when="03-28 21:00"):
    return list(map(str, check_health(home, at(when)).problems))


def note(home, **changes):
    record(home, recent_runs(home)[0].model_copy(update=changes))


def test_a_night_is_missed_only_after_its_grace_and_never_on_a_holiday(home):
    assert problems(home, "03-29 23:00") == problems(home, "04-01 20:29") == []
    assert problems(home, "04-01 20:30") == [
        "the labels end on 2024-03-28, but the night of 2024-04-01 should have been published"
    ]
    configure(home.root, "[calendars.closures]\nXNYS = [2024-04-01]\n")
    assert problems(home, "04-01 20:30") == []


@pytest.mark.parametrize("status", [Status.FAILED, Status.BLOCKED, Status.INTERRUPTED])
def test_a_later_run_that_did_not_publish_is_a_problem_even_while_the_next_one_runs(home, status):
    note(home, run_id=2, status=status, message="why")
    with exclusive(home):
        note(home, run_id=3, status=Status.RUNNING)
        assert problems(home) == [f"the last run (2) ended as {status}: why"]


def test_a_partial_run_names_what_failed(home):
    note(home, status=Status.PARTIAL, failures={"report": "the disk is full"})
    assert problems(home) == ["the last run (1) ended as partial: it failed for report"]


def test_a_run_killed_before_it_published_is_a_problem(home):
    note(home, run_id=2, status=Status.RUNNING, stage="Publish", finished_at=None)
    assert problems(home) == ["the last run (2) ended as interrupted: its process died at: Publish"]


def test_a_run_killed_just_after_it_published_counts_as_published(home):
    note(home, status=Status.RUNNING, stage="Publish", finished_at=None)
    assert problems(home) == []
    assert [run.status for run in check_health(home, at("03-28 21:00")).runs] == [Status.PUBLISHED]


def test_a_run_killed_while_it_wrote_the_report_is_partial(home):
    note(home, stage="Write the report", finished_at=None)
    with exclusive(home):
        assert problems(home) == []
    assert problems(home) == [
        "the last run (1) ended as partial: it published, and then its process died at: Write the report"
    ]


def test_a_lost_journal_leaves_the_published_run(home):
    (home.work / "runs.json").write_text("{")
    health = check_health(home, at("03-28 21:00"))
    assert (health.last_ended.as_of, health.problems) == (THURSDAY, [])


def test_a_damaged_published_file_is_a_problem(home):
    home.published.write_bytes(b"junk" * 5000)
    [problem] = problems(home)
    assert "cannot be opened" in problem


def test_broken_settings_are_a_problem_and_the_rest_still_shows(home):
    configure(home.root, "[schedule\n")
    result = regimes("status", "--check", "--home", home.root)
    assert result.code == 1
    assert f"Problem: no run can start with these settings: {home.settings_file}" in result.out
    assert "Published as of 2024-03-28" in result.out


def test_check_passes_on_a_current_home(tmp_path):
    day = Calendars().last_closed(NYSE, dt.datetime.now(dt.UTC) - dt.timedelta(hours=1))
    result = regimes("status", "--check", "--format", "json", "--home", publish(tmp_path / "home", day))
    assert (result.code, json.loads(result.out)["problems"]) == (0, [])


def test_check_fails_on_an_overdue_input_and_plain_status_does_not(demo_home):
    result = regimes("status", "--check", "--format", "json", "--home", demo_home)
    assert (result.code, json.loads(result.out)["problems"]) == (1, ["overdue inputs: PCEPI"])
    assert regimes("status", "--home", demo_home).code == 0


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_check_fails_on_an_empty_home_and_creates_nothing(tmp_path, form):
    result = regimes("status", "--check", "--format", form, "--home", tmp_path / "none")
    assert result.code == 1
    assert "nothing is published" in result.out + result.err
    assert list(tmp_path.iterdir()) == []
