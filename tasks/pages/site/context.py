"""What a page is given: the published file, the address's values, and the answers already worked out."""

import datetime as dt
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar, cast
from urllib.parse import quote, urlencode

import polars as pl
from cachetools import LRUCache, cached

from regimes.core.findings import Finding, Kind, naming
from regimes.core.symbols import BENCHMARK
from regimes.tasks.pages.headings import Heading, formula_heading, heading
from regimes.tasks.pages.site.dateline import Dateline, dateline
from regimes.tasks.pages.site.widgets import Chart, charts, table
from regimes.tasks.pages.words import naming_benchmark
from regimes.tasks.queries.days import last_session
from regimes.tasks.queries.formulas.formula import Formula
from regimes.tasks.queries.freshness import home_findings
from regimes.tasks.queries.glossary import column_meanings
from regimes.tasks.queries.health import published_problems
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.day_scan import DayScan, day_scan, universe_findings

P = ParamSpec("P")
R = TypeVar("R")
Cache = Callable[[Hashable, Callable[[], object]], object]

_ANSWERS_KEPT = 64
_BYTES_OF_A_PLACE = 4_000_000


def new_cache(places: Callable[[object], int] | None = None) -> Cache:
    """Readers who ask the same thing at once wait for one answer."""

    @cached(LRUCache(_ANSWERS_KEPT, places), key=lambda key, work: key, condition=threading.Condition())
    def recall(key: Hashable, work: Callable[[], object]) -> object:
        return work()

    return recall


def by_size(answer: object) -> int:
    """The places that it takes in a cache. Even the largest is kept, since each page of its trades asks again."""
    frames = (each for each in vars(answer).values() if isinstance(each, pl.DataFrame))
    return min(1 + int(sum(frame.estimated_size() for frame in frames)) // _BYTES_OF_A_PLACE, _ANSWERS_KEPT)


def address(path: str, ticker: str | None = None, **values: object) -> str:
    query = urlencode({name: value for name, value in values.items() if value is not None})
    return f"/{path}" + (f"/{quote(ticker, safe='')}" if ticker else "") + (f"?{query}" if query else "")


@dataclass
class PageContext:
    published: Published
    date: dt.date | None = None
    """The day in the address, if it names one."""
    is_saved: bool = False
    """Whether the page is for the report, where no server can be asked for more."""
    given: Mapping[str, str] = field(default_factory=dict)
    """The address's other values."""
    cache: Cache = field(default_factory=new_cache)
    typed_cache: Cache = field(default_factory=new_cache)
    """There is no end to what can be typed, so those answers must not push the others out."""
    ticker: str | None = None
    """Whose page it is. Its own sessions count too."""

    def __post_init__(self) -> None:
        if self.date:
            self.published.checked_day(self.date)

    @property
    def asked(self) -> dt.date:
        """It may be a weekend or a holiday."""
        return self.date or self.published.date

    @cached_property
    def day(self) -> dt.date:
        """The day shown: the last session by the one asked for. On any other, a few coins would stand for all."""
        return last_session(self.published, self.asked, self.ticker)

    @cached_property
    def newest(self) -> dt.date:
        return last_session(self.published, self.published.date, self.ticker)

    @property
    def is_past(self) -> bool:
        return self.day < self.newest

    @property
    def where(self) -> str:
        """The condition in the address. Only `queries/typed.py` may run it."""
        return self.given.get("where", "").replace("\r\n", "\n").strip()

    @property
    def benchmark(self) -> str:
        """Its name, as a page shows it."""
        return naming_benchmark(BENCHMARK, self.published.settings.market.benchmark)

    @property
    def scan(self) -> DayScan:
        return self.ask(day_scan, self.day)

    @cached_property
    def problems(self) -> list[Finding]:
        """Those of the newest run, each of which has a banner, though not over a past day."""
        return [each for each in published_problems(self.published) if each.kind is not Kind.OVERDUE_INPUTS]

    @cached_property
    def overdue(self) -> list[Finding]:
        """On the day shown. The line under the date always tells of them."""
        macro = self.published.macro_row(self.day)
        return naming(Kind.OVERDUE_INPUTS, macro["overdue_inputs"] if macro else ())

    def dateline(self, findings: Iterable[Finding] | None = None) -> Dateline:
        """By default about the whole universe."""
        return dateline([*self.overdue, *(self.ask(universe_findings, self.day) if findings is None else findings)])

    def ask(self, question: Callable[Concatenate[Published, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """The answer is kept until another run or other settings, so it must not depend on the time of day."""
        return self._recall(self.cache, question, *args, **kwargs)

    def ask_typed(self, question: Callable[Concatenate[Published, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._recall(self.typed_cache, question, *args, **kwargs)

    def _recall(self, cache: Cache, question: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
        published = self.published
        run, settings = published.run, published.current_settings.model_dump_json()
        key = (run.run_id, run.started_at, settings, question, args, tuple(kwargs.items()))
        return cast(R, cache(key, lambda: question(published, *args, **kwargs)))

    def table(self, rows: pl.DataFrame, source: str = "latest_scan", /, **own: Heading) -> dict[str, Any]:
        """A column with no heading of its `own` is explained as its namesake in `source`, or else in the scan."""
        by_source = self.ask(column_meanings)
        meanings = by_source["latest_scan"] | by_source.get(source, {})
        return table(
            rows, {name: own.get(name) or heading(name, kind, meanings[name]) for name, kind in rows.schema.items()}
        )

    def charts(self, rows: pl.DataFrame, period: str = "1y", /, **named: Chart) -> dict[str, Any]:
        """They end on the day, so that a past one's page shows nothing from later."""
        rows = rows.filter(pl.col("date") <= self.asked)
        return charts(rows, period, **naming_benchmark(named, self.published.settings.market.benchmark))

    def headings(self, rows: pl.DataFrame, formulas: Mapping[str, Formula]) -> dict[str, Heading]:
        """For the columns of a scan that are not stored ones."""
        meanings = self.ask(column_meanings)["latest_scan"]
        own = (name for name in rows.columns if name not in meanings)
        return {name: formula_heading(name, rows[name].dtype, formulas[name], meanings) for name in own}

    def unsaid(self, findings: Iterable[Finding], beside: Iterable[Finding] = ()) -> list[Finding]:
        """Those that the banners do not tell of, nor the others that the page shows `beside` them."""
        banners = [*home_findings(self.published, None), *self.overdue]
        said = {(each.kind, each.known, *sorted(each.names)) for each in (*banners, *beside)}
        return [each for each in findings if (each.kind, each.known, *sorted(each.names)) not in said]

    def link(self, path: str, ticker: str | None = None, **values: object) -> str:
        """It keeps the day that is being looked at."""
        return ("#" if self.is_saved else "") + address(path, ticker, **{"date": self.date} | values)
