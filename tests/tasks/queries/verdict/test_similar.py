import datetime as dt

import polars as pl
import pytest

from regimes.core.macro.similar import OUTCOMES
from regimes.core.verdict.models import TickerChange
from regimes.core.verdict.wording import verdict_text
from regimes.tasks.queries import open_home
from regimes.tasks.verdict import macro_verdict
from support.homes import query

pytestmark = pytest.mark.usefixtures("kept_open")


def test_the_outcomes_are_those_of_forward_returns(real_home):
    differences = ", ".join(f"max(abs(ours.{name} - theirs.{name})) AS {name}" for name in OUTCOMES)
    theirs = "(FROM forward_returns WHERE ticker = 'SPY') AS theirs ON theirs.date = similar_date"
    assert max(query(real_home, f"SELECT {differences} FROM similar_days AS ours JOIN {theirs}").row(0)) < 1e-6


def test_the_votes_add_up_to_every_stored_score(real_home):
    sums = "SELECT date, sum(contribution) AS total, count(vote) AS votes, min(freshness) AS least FROM macro_votes"
    days = query(real_home, f"FROM macro_snapshots JOIN ({sums} GROUP BY date) USING (date)")
    assert (days["total"] - days["risk_score"]).abs().max() < 1e-8
    assert days["votes"].min() < 7
    assert days["least"].min() < 1


def test_an_instant_has_the_days_of_the_last_row_that_was_complete(real_home):
    morning = macro_verdict(real_home, at=dt.datetime(2020, 3, 17, 12, 30, tzinfo=dt.UTC)).similar_days
    assert morning == macro_verdict(real_home, date=dt.date(2020, 3, 16)).similar_days
    stored = query(real_home, "FROM similar_days WHERE date = '2020-03-16' ORDER BY rank")
    assert [day.similar_date for day in morning.days] == stored["similar_date"].to_list()
    assert "none is close" in morning.summary
    onset, calm = (macro_verdict(real_home, date=dt.date(*day)).similar_days for day in ((2020, 2, 25), (2017, 6, 1)))
    assert ["understate the next fall" in each.summary for each in (morning, onset, calm)] == [True, True, False]
    assert morning.record_summary.startswith("Such days have not been shown to foretell anything")
    # The last that could be tested is 64 trading days before.
    full = query(real_home, "FROM similar_days WHERE rank = 10").filter(pl.col("date") <= dt.date(2019, 12, 11))
    assert morning.tested_days == len(full)


@pytest.mark.parametrize(
    ("year", "words"), [(2001, "SPY has no current prices"), (2006, "takes 504 bars"), (2010, "too little history")]
)
def test_it_says_what_is_lacking(real_home, year, words):
    assert words in " ".join(verdict_text(macro_verdict(real_home, date=dt.date(year, 6, 1))).split())


def test_a_move_that_rounds_to_nothing_is_not_among_the_largest(real_home):
    home = open_home(real_home)
    falls = (TickerChange(ticker="KO", change=-0.012), TickerChange(ticker="BIL", change=-0.0001))
    text = verdict_text(home.verdict(), home.changes().model_copy(update={"fallers": falls}))
    assert "\nFell most   KO -1.2%\n" in text
