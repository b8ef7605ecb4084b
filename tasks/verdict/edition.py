"""The published file, with the settings that it was built with and the limits of what it knows."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regimes.core.calendars import NEW_YORK, NYSE, new_york_instant
from regimes.core.errors import BadInputError
from regimes.core.strategies import built_in_strategies
from regimes.core.verdict.models import Notice, NoticeKind
from regimes.core.verdict.ticker import Row
from regimes.tasks.config import LabelSettings
from regimes.tasks.home import Home
from regimes.tasks.own_strategies import stored_own_columns
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import is_simulated, open_published

HomeLike = Home | Path | str | None

# NYSE has not been shut for this long since 1933, so a longer gap needs no calendar.
_LONGEST_CLOSURE_DAYS = 14


class Edition:
    def __init__(self, db: Database) -> None:
        day, started_at, settings = db.rows("SELECT as_of, started_at, settings FROM runs ORDER BY run_id DESC")[0]
        self.db = db
        self.date: dt.date = day
        self.settings = LabelSettings.model_validate_json(settings)
        self.settings.calendars.remember(db.frame("FROM trading_days"))
        self.is_simulated = is_simulated(db)
        self.collected_until: dt.datetime = min(started_at, self.row_time(day))

    def row_time(self, day: dt.date) -> dt.datetime:
        return new_york_instant(day, self.settings.macro.known_by)

    def macro_row(self, day: dt.date) -> Row | None:
        """The stored snapshot on or before `day`."""
        rows = self.db.frame("FROM macro_snapshots WHERE date <= $day ORDER BY date DESC LIMIT 1", day=day)
        return rows.row(0, named=True) if len(rows) else None

    def require_macro_row(self, day: dt.date) -> Row:
        if (row := self.macro_row(day)) is None:
            first = self.db.value("SELECT min(date) FROM macro_snapshots")
            raise BadInputError(f"{day} is before the published history" + (f", which begins on {first}" * bool(first)))
        return row

    def lacks_a_night(self, instant: dt.datetime) -> bool:
        """Whether a trading day after the published one had reached its row's time by `instant`."""
        last = instant.astimezone(NEW_YORK).date()
        last -= dt.timedelta(days=instant < self.row_time(last))
        if (last - self.date).days > _LONGEST_CLOSURE_DAYS:
            return True
        first = self.date + dt.timedelta(days=1)
        return not self.settings.calendars.sessions(NYSE, first, last).is_empty()

    def day_notices(self, day: dt.date | None, macro: Row, now: dt.datetime) -> list[Notice]:
        """How the stored `macro` row falls short of the day asked for, which with no day is the present."""
        if day is None and not self.is_simulated and self.lacks_a_night(now):
            return [out_of_date(f"The labels end on {self.date}, and the market has traded since: run `regimes run`.")]
        if day and day > self.date and self.lacks_a_night(self.row_time(min(day, dt.date(9999, 1, 1)))):
            return [out_of_date(f"Nothing is published for {day}: the labels end on {self.date}.")]
        notices = self.instant_notices(macro["as_of"])
        if day and day != macro["date"]:
            message = f"{day} is not a US trading day, so the market's row is that of {macro['date']}."
            notices.append(Notice(kind=NoticeKind.NOT_A_TRADING_DAY, message=message))
        return notices

    def instant_notices(self, instant: dt.datetime) -> list[Notice]:
        if instant <= self.collected_until:
            return []
        until = f"{self.collected_until.astimezone(NEW_YORK):%Y-%m-%d %H:%M}"
        return [out_of_date(f"The published data ends at {until} New York: later bars, releases and news are missing.")]

    def standing(self, macro: Row, notices: list[Notice]) -> Row:
        """The fields that say how far an answer can be trusted."""
        notices = list(notices)
        if self.is_simulated:
            notices.insert(0, Notice(kind=NoticeKind.SIMULATED, message="This market is simulated."))
        if overdue := ", ".join(macro["overdue_inputs"]):
            message = f"Overdue, so a feed may be broken: {overdue}."
            notices.append(Notice(kind=NoticeKind.OVERDUE_INPUTS, message=message))
        if macro["is_estimated"]:
            message = "Some inflation figures have estimated release times, and may hold later revisions."
            notices.append(Notice(kind=NoticeKind.ESTIMATED_RELEASES, message=message))
        behind = (NoticeKind.OUT_OF_DATE, NoticeKind.FETCH_FAILED)
        return {
            "published_as_of": self.date,
            "is_out_of_date": any(notice.kind in behind for notice in notices),
            "is_simulated": self.is_simulated,
            "warnings": notices,
        }

    def strategy_weights(self) -> dict[str, float]:
        built_in = {strategy.name: strategy.weight for strategy in built_in_strategies(self.settings.strategies)}
        return built_in | {name: entry.weight for name, entry in self.settings.own_strategies.items()}

    def strategy_metrics(self) -> dict[str, list[str]]:
        """Each strategy's further columns. The user's are read from the file, so none of their code runs."""
        metrics = {one.name: list(one.opinion.metrics) for one in built_in_strategies(self.settings.strategies)}
        stored = stored_own_columns(self.db)
        for name in self.settings.own_strategies:
            opinion = (f"{name}_signal", f"{name}_confidence")
            metrics[name] = [column for column, owner, _ in stored if owner == name and column not in opinion]
        return metrics


def out_of_date(message: str) -> Notice:
    return Notice(kind=NoticeKind.OUT_OF_DATE, message=message)


@contextmanager
def open_edition(home: HomeLike) -> Iterator[Edition]:
    with open_published(home if isinstance(home, Home) else Home.locate(home)) as db:
        yield Edition(db)
