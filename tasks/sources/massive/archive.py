"""What has been downloaded, in the home's work folder. Symbols are spelt Massive's way, and prices are as traded."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import BaseModel, ValidationError

from regimes.core.errors import RegimesError
from regimes.tasks.home.atomic import replacing

_TEXT, _NUMBER, _DATE = pl.String(), pl.Float64(), pl.Date()
DAY_BARS = pl.Schema({"symbol": _TEXT, **dict.fromkeys(("open", "high", "low", "close", "volume"), _NUMBER)})
SPLITS = pl.Schema({"symbol": _TEXT, "split_on": _DATE, "split_from": _NUMBER, "split_to": _NUMBER})
DIVIDENDS = pl.Schema(
    {"symbol": _TEXT, "ex_date": _DATE, "cash_amount": _NUMBER, "currency": _TEXT, "distribution_type": _TEXT}
)
# A FIGI stays with a security when its symbol changes. Some have none. A CIK is its issuer's number at the SEC.
TICKERS = pl.Schema(dict.fromkeys(("symbol", "figi", "cik", "name", "kind"), _TEXT))
DELISTINGS = pl.Schema({**TICKERS, "delisted_on": _DATE})
# The first and last days on which a list showed the security under that symbol.
SIGHTINGS = pl.Schema({**TICKERS, "first_seen": _DATE, "last_seen": _DATE})
# Events that were listed or corrected after their day had first been asked for.
_LATE = pl.Schema({"symbol": _TEXT, "date": _DATE})
_TABLES = {"splits": SPLITS, "dividends": DIVIDENDS, "delistings": DELISTINGS, "sightings": SIGHTINGS, "late": _LATE}
DATED_BY = {"splits": "split_on", "dividends": "ex_date", "delistings": "delisted_on"}
# Three days of two years, for a leap day, the service's time zone and a download that runs past midnight.
_DAYS_A_SPARE_DAY = 200


class Bookmarks(BaseModel):
    """How far each kind of download has come. Each is saved after the rows that it stands for."""

    start: dt.date | None = None
    """The first day wanted."""
    refused_until: dt.date = dt.date.min
    """The plan covers no day up to this one."""
    history_days: int = 0
    plan_days: int | None = None
    """How far back the plan has been found to reach, since the setting last said `history_days`."""
    unsettled: set[dt.date] = set()
    """Days that are held, and have yet to be asked for again."""
    reference_from: dt.date | None = None
    """The first day of bars that the lists below reach back to."""
    reached: dict[str, dt.date] = {}
    """The day up to which `splits`, `dividends` and `delistings` are in."""
    listed_on: dt.date | None = None
    """When every symbol was last listed."""
    unlisted: set[str] = set()
    """Symbols that had been trading for some days, although the list lacked them."""


@dataclass(frozen=True)
class Plan:
    """How far back the key's plan reaches. Its edge moves on every day, and the settings may have it wrong."""

    marks: Bookmarks
    history_days: int
    today: dt.date
    until: dt.date

    @property
    def now(self) -> dt.date:
        """The day that it counts back from. A replay of the past needs a plan that reached as far then."""
        return self.today if (self.today - self.until).days <= 7 else self.until

    @property
    def days(self) -> int:
        return self.marks.plan_days or self.history_days

    def reach(self, at_least_days: int = 0) -> dt.date:
        """The oldest day that is safely within it."""
        days = max(at_least_days, self.days)
        return min(self.until, self.now - dt.timedelta(days=days - days // _DAYS_A_SPARE_DAY))

    def reconsider(self, *, is_retried: bool) -> None:
        """What has been found gives way to a changed setting. A plan that was found short may get another try."""
        if self.marks.history_days != self.history_days or (is_retried and self.days < self.history_days):
            self.marks.history_days, self.marks.plan_days = self.history_days, None

    def covers(self, day: dt.date) -> None:
        self.marks.plan_days = max(self.days, (self.now - day).days)

    def ends_at(self, day: dt.date) -> None:
        self.marks.plan_days = min(self.days, (self.now - day).days)


class Archive:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        (folder / "days").mkdir(parents=True, exist_ok=True)
        self._marks_file = folder / "bookmarks.json"
        with self.reading():
            is_begun = self._marks_file.exists()
            self.marks = Bookmarks.model_validate_json(self._marks_file.read_bytes()) if is_begun else Bookmarks()

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (ValidationError, pl.exceptions.ComputeError) as error:
            raise RegimesError(f"{self._folder} is damaged: delete it, and the next run downloads it again") from error

    def save_marks(self) -> None:
        with replacing(self._marks_file) as draft:
            draft.write_text(self.marks.model_dump_json(), encoding="utf-8")

    def days(self, until: dt.date = dt.date.max) -> list[dt.date]:
        saved = (dt.date.fromisoformat(path.stem) for path in self._folder.glob("days/????-??-??.parquet"))
        return sorted(day for day in saved if day <= until)

    def bars(self, since: dt.date, until: dt.date) -> pl.LazyFrame:
        """`DAY_BARS` with its `date`."""
        paths = [self._folder / f"days/{day}.parquet" for day in self.days(until) if since <= day]
        return pl.scan_parquet(paths, glob=False) if paths else pl.LazyFrame(schema={**DAY_BARS, "date": _DATE})

    def save_day(self, day: dt.date, bars: pl.DataFrame) -> None:
        self.save(f"days/{day}", bars.with_columns(date=day).sort("symbol", maintain_order=True))

    def forget_days_without_splits(self, before: dt.date) -> None:
        """A stopped download leaves such days. They would mislead, once their splits have left the plan."""
        for day in self.days():
            if day < min(before, self.marks.reference_from or before):
                (self._folder / f"days/{day}.parquet").unlink()

    def table(self, name: str) -> pl.DataFrame:
        path = self._folder / f"{name}.parquet"
        saved = [pl.read_parquet(path, glob=False)] if path.exists() else []
        return pl.concat([_TABLES[name].to_frame(), *saved], how="diagonal")

    def save(self, name: str, rows: pl.DataFrame) -> None:
        with replacing(self._folder / f"{name}.parquet") as draft:
            rows.write_parquet(draft)
