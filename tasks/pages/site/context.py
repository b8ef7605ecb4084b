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

from regimes.core.findings import Finding
from regimes.tasks.pages.headings import Heading, heading
from regimes.tasks.pages.site.widgets import table
from regimes.tasks.queries.freshness import home_findings
from regimes.tasks.queries.glossary import column_meanings
from regimes.tasks.queries.health import published_problems
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.day_scan import DayScan, day_scan

P = ParamSpec("P")
R = TypeVar("R")
Cache = Callable[[Hashable, Callable[[], object]], object]

_ANSWERS_KEPT = 64


def new_cache() -> Cache:
    """Readers who ask the same thing at once wait for one answer."""

    @cached(LRUCache(_ANSWERS_KEPT), key=lambda key, work: key, condition=threading.Condition())
    def recall(key: Hashable, work: Callable[[], object]) -> object:
        return work()

    return recall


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

    def __post_init__(self) -> None:
        if self.date:
            self.published.checked_day(self.date)

    @property
    def day(self) -> dt.date:
        return self.date or self.published.date

    @property
    def scan(self) -> DayScan:
        return self.ask(day_scan, self.day)

    @cached_property
    def problems(self) -> list[Finding]:
        """Those of the newest run, each of which has a banner."""
        return published_problems(self.published)

    def ask(self, question: Callable[Concatenate[Published, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """The answer is kept until another run or other settings, so it must not depend on the time of day."""
        published = self.published
        run, settings = published.run, published.current_settings.model_dump_json()
        key = (run.run_id, run.started_at, settings, question, args, tuple(kwargs.items()))
        return cast(R, self.cache(key, lambda: question(published, *args, **kwargs)))

    def table(self, rows: pl.DataFrame, source: str = "latest_scan", /, **own: Heading) -> dict[str, Any]:
        """A column with no heading of its `own` is explained as its namesake in `source`, or else in the scan."""
        by_source = self.ask(column_meanings)
        meanings = by_source["latest_scan"] | by_source.get(source, {})
        return table(
            rows, {name: own.get(name) or heading(name, kind, meanings[name]) for name, kind in rows.schema.items()}
        )

    def unsaid(self, findings: Iterable[Finding], beside: Iterable[Finding] = ()) -> list[Finding]:
        """Those that the banners do not tell of, nor the others that the page shows `beside` them."""
        banners = [*home_findings(self.published, None), *(self.problems if self.day == self.published.date else ())]
        said = {(each.kind, each.known, *sorted(each.names)) for each in (*banners, *beside)}
        return [each for each in findings if (each.kind, each.known, *sorted(each.names)) not in said]

    def link(self, path: str, ticker: str | None = None, **values: object) -> str:
        """It keeps the day that is being looked at."""
        return ("#" if self.is_saved else "") + address(path, ticker, **{"date": self.date} | values)
