"""Fetches the context markets and the news through a run's own intake, into a warehouse that lasts a moment."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from regimes.core.macro.known import MARKET_BARS
from regimes.core.macro.settings import macro_symbols, whose_hours
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.intake.fetching import NameByName
from regimes.tasks.intake.news import stored_headlines
from regimes.tasks.intake.request import connect
from regimes.tasks.intake.route import Fetched
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.interface import Dataset, Wanted
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.prices import whole_histories
from regimes.tasks.warehouse.schema import migrate
from regimes.tasks.warehouse.tickers import recount, register


@dataclass(frozen=True)
class Overnight:
    bars: pl.DataFrame
    """The context markets' whole histories. One that could not be fetched is as stored."""
    headlines: pl.DataFrame | None
    """None when no request for news was answered."""
    failures: dict[str, str]
    restated: list[str]
    lacking: dict[str, dt.date]
    """The markets that were fetched, but have no valid bar for this last session."""


def fetch_overnight(stored: pl.DataFrame, settings: Settings, now: dt.datetime) -> Overnight:
    """`stored` holds the context markets' rows of `prices`."""
    time, symbols = RunTime.at(now, settings), macro_symbols(settings)
    # A cache of its own, because a run may be using the home's.
    with TemporaryDirectory(prefix="regimes-", ignore_cleanup_errors=True) as cache, Draft(Path(":memory:"), 0) as db:
        migrate(db)
        db.insert("prices", stored)
        register(db, symbols)
        recount(db, symbols)
        sources = connect(settings, Path(cache), time.now)

        def take_in(dataset: Dataset, names: Sequence[str]) -> tuple[Fetched, Outcome]:
            route = NameByName(db, sources[dataset], dataset, RunRequest(), settings, time)
            fetched = route.fetch([Wanted(name) for name in names])
            return fetched, route.store(fetched, fetched.check())

        bars, outcome = take_in(Dataset.PRICES, symbols)
        stories, _ = take_in(Dataset.NEWS, settings.fetch.news_symbols)
        histories = whole_histories(db, symbols).select(MARKET_BARS.names())
        headlines = stored_headlines(db)
    failures = {name: f"{name} was refused: its prices contradict the stored ones" for name in outcome.failures}
    failures |= {name: str(error) for name, error in bars.delivery.failures.items()}
    failures |= {f"news on {name}": str(error) for name, error in stories.delivery.failures.items()}
    due = {name: settings.calendars.last_closed(whose_hours(name, settings), time.settled_by) for name in symbols}
    lacking = {
        name: day
        for name, day in due.items()
        if name not in failures and histories.filter(ticker=name, date=day).is_empty()
    }
    return Overnight(histories, None if stories.has_failed else headlines, failures, sorted(outcome.restated), lacking)
