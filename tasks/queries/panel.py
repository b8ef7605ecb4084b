"""The view `panel` as a lazy frame, which reads only the columns that are used, a batch of tickers at a time."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl
from polars.io.plugins import register_io_source

from regimes.core.errors import BadInputError, RegimesError
from regimes.core.findings import Finding, Kind
from regimes.core.symbols import normalise_symbol
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.freshness import day_findings, market_findings
from regimes.tasks.queries.past_days import IN_BATCH, about_votes, batches, days_short_of_votes, of_batch
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.queries.verdict.tickers import find_ticker
from regimes.tasks.warehouse.database import identifier

_OUTCOME = "forward_"
_BATCH_CELLS, _FEW_COLUMNS = 10_000_000, 10
# A join would choose the tickers only after the outcomes of all had been worked out.
_OF_BATCH = f"{IN_BATCH} AND list_contains($tickers, ticker)"
_ROWS = f"""(
    FROM panel SEMI JOIN batch ON panel.ticker = batch.ticker AND date BETWEEN batch.first AND batch.last
    WHERE {_OF_BATCH} AND date BETWEEN $first AND $last
)"""
_WITH_OUTCOMES = f"""{_ROWS} LEFT JOIN (
    SELECT ticker, date, COLUMNS('^{_OUTCOME}') FROM forward_between($first, $last) WHERE {_OF_BATCH}
) USING (ticker, date)"""


@dataclass(frozen=True)
class Panel:
    rows: pl.LazyFrame
    findings: list[Finding]


def panel(
    published: Published,
    tickers: str | Iterable[str] | None = None,
    *,
    start: dt.date | None = None,
    end: dt.date | None = None,
    outcomes: bool = False,
) -> Panel:
    """Labels, figures and the macro state as each day knew them. `outcomes` adds the `forward_` columns."""
    first, last = start or dt.date.min, end or dt.date.max
    if first > last:
        raise BadInputError(f"the start, {first}, is after the end, {last}")
    members = published.universe if tickers is None else _members(published, tickers)
    span = _spanning(published.universe.with_columns(first=dt.date.max, last=dt.date.max))
    schema = published.db.frame(f"FROM {_WITH_OUTCOMES if outcomes else _ROWS} LIMIT 0", **span).schema
    source = _Source(
        published.home, None if tickers is None else members["ticker"].to_list(), first, last, schema.names()
    )
    return Panel(register_io_source(source, schema=schema), _findings(published, members["ticker"], first, end))


def _members(published: Published, tickers: str | Iterable[str]) -> pl.DataFrame:
    known = set(published.universe["ticker"])
    symbols = {
        symbol if (symbol := normalise_symbol(text)) in known else find_ticker(published, text).ticker
        for text in ([tickers] if isinstance(tickers, str) else tickers)
    }
    for symbol in sorted(symbols - known):
        raise BadInputError(f"{symbol} has never been in this home's universe, so it has no labels")
    return published.universe.filter(pl.col("ticker").is_in(symbols))


def _findings(published: Published, tickers: pl.Series, first: dt.date, end: dt.date | None) -> list[Finding]:
    macro = published.require_macro_row(last := end or published.date)
    query = "SELECT bool_or(is_estimated) FROM macro_snapshots WHERE date BETWEEN $first AND $last"
    return [
        *day_findings(published, end, macro),
        *market_findings(published, macro),
        *about_votes(days_short_of_votes(published, first, last)),
        *([Finding(Kind.ESTIMATED_RELEASES)] if published.db.value(query, first=first, last=last) else []),
        *doubt_findings(doubts_on(published, last, tickers, since=first)),
    ]


def _spanning(batch: pl.DataFrame) -> dict[str, object]:
    """The arguments of a query, for tickers that each have a `first` and `last` day."""
    days = {"first": batch["first"].min(), "last": batch["last"].max()}
    return of_batch(batch) | days | {"tickers": batch["ticker"].to_list()}


@dataclass(frozen=True)
class _Source:
    home: Home
    tickers: list[str] | None
    first: dt.date
    last: dt.date
    names: list[str]

    def __call__(
        self, columns: list[str] | None, test: pl.Expr | None, most: int | None, _size: int | None
    ) -> Iterator[pl.DataFrame]:
        """Polars wants the first `most` rows, and of those the ones that pass the `test`."""
        with read_published(self.home) as published:
            run, members = published.run, published.universe.select("ticker", "bars", first=self.first, last=self.last)
        if self.tickers is not None:
            members = members.filter(pl.col("ticker").is_in(self.tickers))
        columns, tested = columns or self.names, [] if test is None else test.meta.root_names()
        if test is not None and most is None and len(members):
            # The few columns that it tests narrow the tickers and days for which the rest are read.
            spans = (
                rows.filter(test).group_by("ticker").agg(first=pl.min("date"), last=pl.max("date"))
                for rows in self._read(run, members, tested)
            )
            members = members.drop("first", "last").join(pl.concat(spans), on="ticker", maintain_order="left")
        for rows in self._read(run, members, [*columns, *tested]):
            if most is not None:
                rows, most = rows.head(most), max(most - len(rows), 0)
            yield (rows if test is None else rows.filter(test)).select(columns)
            if most == 0:
                return

    def _read(self, run: Run, members: pl.DataFrame, columns: list[str]) -> Iterator[pl.DataFrame]:
        """The file is shut between batches: while one connection is open, the whole process sees that night."""
        names = dict.fromkeys(["ticker", "date", *columns])
        source = _WITH_OUTCOMES if any(name.startswith(_OUTCOME) for name in names) else _ROWS
        query = f"SELECT {', '.join(map(identifier, names))} FROM {source}"
        # The outcomes read every bar from the first day on.
        first, last = (pl.col("first"), pl.col("last")) if source is _ROWS else (pl.min("first"), pl.lit(dt.date.max))
        days = (last.clip(upper_bound=run.as_of) - first).dt.total_days() + 1
        members = members.with_columns(bars=pl.min_horizontal("bars", days.clip(0)))
        for batch in batches(members, _BATCH_CELLS // max(len(names), _FEW_COLUMNS)):
            with read_published(self.home) as published:
                if published.run != run:
                    raise RegimesError("a run was published while the panel was being read: collect it again")
                rows = published.db.frame(query, **_spanning(batch))
            yield rows.sort("ticker", "date")
