"""Reads what the market's rows are computed from, out of the draft or the published file."""

import datetime as dt
import json
from collections.abc import Collection

from regimes.core.macro.dating import STORED
from regimes.core.macro.known import MARKET_BARS, MacroFacts
from regimes.core.macro.settings import HomeSettings, MacroSettings, macro_symbols
from regimes.core.schemas import EVENTS
from regimes.tasks.intake.news import collected_since, stored_headlines
from regimes.tasks.sources.shipped import load_fed_meetings
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft

_NEVER_CAME = "series_that_never_came"


def stored_facts(db: Database, settings: HomeSettings, last_day: dt.date = dt.date.max) -> MacroFacts:
    bars = f"SELECT {', '.join(MARKET_BARS)} FROM prices WHERE ticker IN $symbols AND date <= $last_day"
    return MacroFacts(
        bars=db.frame(f"{bars} ORDER BY ticker, date", symbols=macro_symbols(settings), last_day=last_day),
        observations=db.frame("FROM macro_observations").cast(STORED),
        headlines=stored_headlines(db),
        news_since=collected_since(db),
        meetings=load_fed_meetings(),
        events=db.frame("FROM events").cast(EVENTS),
        never_came=tuple(json.loads(db.state(_NEVER_CAME) or "[]")),
    )


def note_failed_series(db: Draft, settings: MacroSettings, failed: Collection[str]) -> None:
    """With no observation, such a series has no release that could be late."""
    stored = db.column("SELECT DISTINCT series_id FROM macro_observations")
    db.set_state(_NEVER_CAME, json.dumps(sorted((settings.releases.keys() & failed) - set(stored))))


def first_macro_day(db: Database, last_day: dt.date) -> dt.date:
    first: dt.date = db.value("SELECT least(min(first_date), $day) FROM tickers", day=last_day)
    return first
