"""A table that can have millions of rows. The server sorts and pages it, at its page's address with `rows=ID`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from regimes.tasks.pages.headings import Heading
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.widgets import marked
from regimes.tasks.publish.csv_text import as_csv
from regimes.tasks.queries.published import Published

_ROWS_A_CHUNK = 50_000


@dataclass(frozen=True)
class LongTable:
    context: PageContext
    id: str
    rows: pl.DataFrame
    finish: Callable[[Published, pl.DataFrame], pl.DataFrame]
    """Adds what is too costly to work out for rows that nobody sees. Those columns do not sort."""
    headings: Mapping[str, Heading]
    """The columns on show, in order."""
    marks: tuple[str, ...] = ()
    """The other columns that `cells.js` reads."""
    is_last_first: bool = False
    """On the page. The CSV keeps the rows' own order."""
    has_links: bool = True
    size: int = 20
    most_saved: int = 20_000

    def shown(self) -> dict[str, Any]:
        """The page that the address names. A saved file has no server, so it holds the first rows itself."""
        context, places = self.context, pl.int_range(len(self.rows), dtype=pl.UInt32, eager=True)
        places = places.reverse() if self.is_last_first else places
        rows = self.finish(
            context.published, self.rows[places[: self.most_saved] if context.is_saved else self._page(places)]
        )
        table = context.table(rows.select(*self.headings), **self.headings)
        table = marked(table, rows.select(*self.marks, is_unlinked=pl.repeat(not self.has_links, pl.len())))
        if context.is_saved:
            return table
        for column in table["columns"]:
            column["is_sortable"] = column["name"] in self.rows
        return table | {"total": len(self.rows)}

    def csv(self) -> Iterator[str]:
        """Every row and column. The file is read now, and the text is made as it is sent."""
        rows = self.finish(self.context.published, self.rows)
        starts = range(0, max(len(rows), 1), _ROWS_A_CHUNK)
        return (as_csv(rows.slice(start, _ROWS_A_CHUNK), has_header=not start) for start in starts)

    def _page(self, places: pl.Series) -> pl.Series:
        sort, asked = (self.context.given.get(f"{self.id}.{key}", "") for key in ("sort", "page"))
        page = int(asked[:12]) if asked.isascii() and asked.isdigit() else 1
        start = self.size * max(min(page - 1, (len(self.rows) - 1) // self.size), 0)
        if (name := sort.removeprefix("-")) in self.headings and name in self.rows:
            key = self.rows[name].gather(places)
            keys = pl.DataFrame({"key": key.cast(pl.String) if key.dtype == pl.Enum else key, "place": places})
            # Ties keep their order, so that no row is on two pages.
            places = keys.sort("key", descending=sort != name, nulls_last=True, maintain_order=True)["place"]
        return places.slice(start, self.size)
