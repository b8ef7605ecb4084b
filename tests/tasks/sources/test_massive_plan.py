"""Massive's two years roll forward. `benchmarks/massive.py` has every night of these years, and whole runs."""

import datetime as dt
import json

import pytest

from regimes.core.calendars import NEW_YORK, NYSE, Calendars
from regimes.tasks.sources.errors import FetchError
from regimes.tasks.sources.interface import Dataset, Span, Wanted
from regimes.tasks.sources.massive import Massive
from support.bars import sessions
from support.massive_years import PLAN, Years
from support.providers import KEY, SERVER_ERROR
from support.providers.massive import DAYS, DIVIDENDS, SPLITS, TOO_OLD

# A market that opens once a quarter keeps three years of nights cheap.
YEARS = Years(every=63)
CALENDARS = Calendars(closures={NYSE: tuple({*sessions(6 * 252)} - {*YEARS.days})})
FIRST, LAST = YEARS.nights[0], YEARS.nights[-1]


class Nights:
    def __init__(self, server, folder):
        self.server, self.folder, self.plan = server, folder, PLAN

    def run(self, day, days_later=0, **span):
        now = dt.datetime.combine(day + dt.timedelta(days=days_later), dt.time(19), NEW_YORK)
        self.server.today, self.server.plan_from = day, now.date() - self.plan
        self.source = Massive(Massive.settings_model(**self.server.settings, retries=0), self.folder, now)
        self.came = self.source.download(Span(day, **span), CALENDARS)
        assert self.came.newest == day and not self.came.outcome.failures
        return " ".join(finding.message for finding in self.came.outcome.findings)

    @property
    def bars(self):
        return self.source.deliver(Dataset.PRICES, list(map(Wanted, self.source.contents(Dataset.PRICES)))).rows


@pytest.fixture(params=[False, True], ids=["refused", "left out"])
def nights(request, tmp_path, monkeypatch):
    monkeypatch.setenv("MASSIVE_API_KEY", KEY)
    with YEARS.server(is_silent=request.param) as server:
        yield Nights(server, tmp_path)


def test_three_years_of_nights_and_refetches_stay_inside_the_plan_and_lose_nothing(nights):
    nights.run(FIRST)
    first = nights.bars["date"].min()
    for number, day in enumerate(YEARS.nights[1:], 1):
        nights.run(day, days_later=number % 4, is_refetch=number % 2 == 0)
    assert nights.server.too_old == [] and first <= YEARS.days[1]
    YEARS.assert_holds(nights.bars, first, LAST)
    assert nights.came.listings.filter(ticker="GONE")["end_date"].item() == YEARS.delisted_on - dt.timedelta(days=1)

    # `--start` tries the plan's edge, which a user may have moved by paying.
    nights.run(LAST, start=YEARS.days[0] - dt.timedelta(days=12))
    assert {request.route for request in nights.server.too_old} == {DAYS} and len(nights.server.too_old) <= 5
    nights.server.too_old.clear()
    nights.run(LAST, is_refetch=True)
    assert nights.server.too_old == []
    YEARS.assert_holds(nights.bars, first, LAST)


def test_a_pause_that_outlasts_the_plan_is_named_and_asks_for_nothing_outside_it(nights):
    nights.run(FIRST)
    assert f"the bars after {FIRST} and up to" in nights.run(LAST)
    assert nights.run(LAST) == "" and nights.server.too_old == []
    assert nights.bars.filter(ticker="SPLT")["split"].drop_nulls().to_list().count(3) == 1


def test_a_plan_that_has_shrunk_is_learnt_and_older_events_stand(nights):
    nights.plan = 3 * PLAN
    nights.run(YEARS.nights[-2], start=YEARS.days[0])
    nights.plan = PLAN / 2
    nights.run(LAST, is_refetch=True)
    nights.server.too_old.clear()
    nights.run(LAST)
    assert nights.server.is_silent or nights.server.too_old == []
    YEARS.assert_holds(nights.bars, YEARS.days[0], LAST)


@pytest.mark.parametrize("nights", [True], indirect=True)
def test_a_first_download_that_resumes_late_keeps_no_day_whose_splits_have_left_the_plan(nights):
    nights.server.fail(SPLITS, SERVER_ERROR, times=1)
    with pytest.raises(FetchError):
        nights.run(FIRST)
    nights.run(later := YEARS.nights[3])
    first = nights.bars["date"].min()
    assert first > YEARS.splits[0][1]
    YEARS.assert_holds(nights.bars, first, later)


@pytest.mark.parametrize("nights", [False], indirect=True)
def test_a_download_that_an_earlier_release_left_refused_carries_on(nights):
    nights.run(FIRST)
    first = nights.bars["date"].min()
    nights.run(YEARS.nights[6])
    marks = json.loads((path := nights.folder / "massive/bookmarks.json").read_text())
    path.write_text(json.dumps({name: marks[name] for name in ("start", "reference_from", "listed_on")}))
    nights.run(later := YEARS.nights[7])
    YEARS.assert_holds(nights.bars, first, later)


@pytest.mark.parametrize("nights", [False], indirect=True)
def test_a_list_that_is_refused_outright_fails_that_night_alone(nights):
    nights.run(FIRST)
    nights.server.fail(DIVIDENDS, TOO_OLD)
    with pytest.raises(FetchError, match="HTTP 403"):
        nights.run(YEARS.nights[3], is_refetch=True)
    nights.server.heal()
    nights.run(later := YEARS.nights[4])
    YEARS.assert_holds(nights.bars, nights.bars["date"].min(), later)
