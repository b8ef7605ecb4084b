"""The published file, with the run and settings that it was built with and the limits of what it knows."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from regimes.core.errors import BadInputError, RegimesError
from regimes.core.findings import Finding, Kind
from regimes.core.settings import MarketSettings
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run
from regimes.tasks.publish.door import open_up_to_date
from regimes.tasks.settings import LabelSettings, Settings, load_settings
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import open_published, published_run

HomeLike = Home | Path | str | None

# No market's holidays last this long, so a longer gap needs no calendar.
_LONGEST_CLOSURE_DAYS = 14


class Published:
    """What every question starts from. `settings` are those that the labels were computed with."""

    def __init__(self, home: Home, db: Database, now: dt.datetime) -> None:
        self.home, self.db, self.now = home, db, now
        self.run = published_run(db)
        assert self.run.as_of, "a published run has a date"
        self.date: dt.date = self.run.as_of
        self.settings = LabelSettings.model_validate(self.run.settings)
        self.settings.calendars.remember(db.frame("FROM trading_days"))
        self.is_simulated = self.run.is_simulated
        self.collected_until = self.settings.clock.local(min(self.run.started_at, self.row_time(self.date)))

    @cached_property
    def current_settings(self) -> Settings:
        """Today's, for what changes no label. Read only when needed, so that a broken file stops few questions."""
        return in_market_of(self.run, load_settings(self.home))

    @cached_property
    def scan_columns(self) -> dict[str, str]:
        """Those of `latest_scan`, with their types."""
        scan = self.db.connection.sql("FROM scan_as_of(NULL)")
        return dict(zip(scan.columns, map(str, scan.types), strict=True))

    @cached_property
    def market_columns(self) -> dict[str, str]:
        """Those of `macro_snapshots`, by what a screen calls each: `macro.date` where a ticker's row has the name."""
        own = self.scan_columns.keys() - {"market_regime"}
        names = self.db.connection.sql("FROM macro_snapshots").columns
        return {f"macro.{name}" if name in own else name: name for name in names}

    @cached_property
    def universe(self) -> pl.DataFrame:
        """Every ticker that was ever a member, with the `number` that stands for it in a batch of bars."""
        columns = "ticker, name, sector, industry, kind, exchange, quoted_in, is_currency_assumed, bars"
        query = f"SELECT {columns} FROM tickers SEMI JOIN member_spells USING (ticker)"
        return self.db.frame(query).sort("ticker").with_columns(number=pl.int_range(pl.len(), dtype=pl.Int32))

    def require_published(self, day: dt.date) -> None:
        if day > self.date:
            raise BadInputError(f"{day} is later than the published history: the labels end on {self.date}")

    def checked_day(self, date: dt.date | None) -> dt.date:
        """`date`, by default the newest, if it lies within the published history."""
        self.require_published(day := date or self.date)
        self.require_macro_row(day)
        return day

    def row_time(self, day: dt.date) -> dt.datetime:
        return self.settings.clock.cutoff(day)

    def not_a_trading_day(self, wanted: dt.date, known: dt.date) -> Finding:
        clock = self.settings.clock
        case = None if clock.is_us else "abroad"
        return Finding(Kind.NOT_A_TRADING_DAY, known=known, wanted=wanted, values={"place": clock.place}, case=case)

    def macro_row(self, day: dt.date) -> dict[str, Any] | None:
        """The stored snapshot on or before `day`."""
        return self.db.row("FROM macro_snapshots WHERE date <= $day ORDER BY date DESC LIMIT 1", day=day)

    def require_macro_row(self, day: dt.date) -> dict[str, Any]:
        if (row := self.macro_row(day)) is None:
            first = self.db.value("SELECT min(date) FROM macro_snapshots")
            begins = f", which begins on {first}" if first else ""
            raise BadInputError(f"{day} is before the published history{begins}")
        return row

    def lacks_a_night(self, instant: dt.datetime) -> bool:
        """Whether a trading day after the published one had reached its row's time by `instant`."""
        last = self.settings.clock.day_of(instant)
        last -= dt.timedelta(days=instant < self.row_time(last))
        if (last - self.date).days > _LONGEST_CLOSURE_DAYS:
            return True
        first = self.date + dt.timedelta(days=1)
        return not self.settings.calendars.sessions(self.settings.market.exchange, first, last).is_empty()


@contextmanager
def read_published(home: HomeLike, now: dt.datetime | None = None) -> Iterator[Published]:
    place = home if isinstance(home, Home) else Home.locate(home)
    with open_up_to_date(place) as db:
        yield Published(place, db, now or dt.datetime.now(dt.UTC))


def settled_settings(home: Home, settings: Settings | None = None) -> Settings:
    """By default today's, in the market that the published run settled on. Before the first, only they name one."""
    settings = settings or load_settings(home)
    with suppress(OSError, RegimesError, duckdb.Error):  # whoever reads the file says what is wrong with it
        stat = home.published.stat()
        return in_market_of(_run_behind(home.root, stat.st_ino, stat.st_mtime_ns), settings)
    return in_market_of(None, settings)


def in_market_of(run: Run | None, settings: Settings) -> Settings:
    market = MarketSettings.model_validate(run.settings.get("market", {})) if run else settings.market
    return settings.in_market(market.benchmark, market.currency, market.exchange)


@lru_cache(maxsize=1)
def _run_behind(root: Path, *_version: int) -> Run:
    """`serve` asks every few seconds, and on Windows an open file would keep a run from publishing."""
    with open_published(Home(root)) as db:
        return published_run(db)
