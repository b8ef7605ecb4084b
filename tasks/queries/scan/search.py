"""Runs a screen, with the user's refinements, on one day's universe."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from regimes.core.findings import Finding, Kind, Rows, naming
from regimes.core.risk.price import TRADABLE
from regimes.core.spelling import known_name
from regimes.core.verdict.models import Row
from regimes.core.vocabulary import MarketRegime
from regimes.tasks.queries.doubt import doubt_findings, splits_left_out
from regimes.tasks.queries.freshness import home_findings, market_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.parsing import distance_from, names_in
from regimes.tasks.queries.scan.selection import Selection, Texts, columns_named, each_of
from regimes.tasks.queries.scan.watchlist import named_tickers
from regimes.tasks.settings.screens import DOUBT_COLUMNS
from regimes.tasks.warehouse.database import Database, identifier
from regimes.tasks.warehouse.universe import members_on

_ALWAYS_READ = ("ticker", "date", "sector", "regime", "is_stale", "is_trading", *DOUBT_COLUMNS)
_MISSES_SHOWN = 5
_KEPT = "is_kept_by_scan"


@dataclass(frozen=True)
class Scan(Rows):
    """`rows` are the matches, in order."""

    misses: pl.DataFrame
    """The nearest ones, if nothing matches."""
    selection: Selection
    day: dt.date
    macro: Row | None
    """The market's row on or before the day."""
    tickers: int
    """How many have a row on the day, of those that the flags keep."""


def scan_universe(
    published: Published,
    screen: str | None = None,
    *,
    date: dt.date | None = None,
    where: Texts = (),
    sort: str | None = None,
    columns: Texts = (),
    sectors: Texts = (),
    regimes: Texts = (),
    tickers: Texts = (),
    watchlist: Path | None = None,
    tradable: bool | None = None,
) -> Scan:
    """A day's universe, ranked. `sort` and `columns` replace the screen's own, and the others narrow it.

    `tickers` and those in the file `watchlist` add up. `tradable` defaults to `scan.tradable`; unset, it is on
    for a ranking in a large universe.
    """
    db, day = published.db, date or published.date
    selection = Selection(published, screen, where, sort, tradable)
    published.require_published(day)
    known, nearest = db.connection.sql("FROM scan_as_of(NULL)").columns, selection.screen.nearest
    shown = columns_named(each_of(columns), known) or selection.columns(known)
    explaining = [*selection.tested, *(names_in(db, nearest) if nearest else [])]

    # Reading only the columns in use is what keeps a scan quick on a long history.
    read = _among(known, [*shown, *_ALWAYS_READ, *explaining, *selection.sorted_by])
    is_kept = f"coalesce({TRADABLE}, false)" if selection.is_tradable_only else "true"
    query = f"SELECT {', '.join(map(identifier, read))}, {is_kept} AS {_KEPT} FROM scan_as_of($day)"
    universe = db.frame(query, day=day).sort("ticker")
    everyone = set(members_on(db, day))
    members = everyone & _in_sectors(db, each_of(sectors)) if sectors else everyone
    unlabelled = set() if regimes else members - set(universe["ticker"])
    findings: list[Finding] = []
    if tickers or watchlist:
        named, findings = named_tickers(published, each_of(tickers), watchlist)
        universe, unlabelled = universe.filter(pl.col("ticker").is_in(named)), unlabelled & {*named}
        findings += naming(Kind.NOT_IN_UNIVERSE, [ticker for ticker in named if ticker not in everyone])
        findings += naming(Kind.NOT_TRADABLE, universe.remove(_KEPT)["ticker"])
    elif selection.is_tradable_only:
        unlabelled = set()
    in_scope = _of_regimes(universe.filter(_KEPT, pl.col("ticker").is_in(members)).drop(_KEPT), each_of(regimes))
    if selection.leaves_out_splits:
        findings += splits_left_out(selection.can_match(in_scope))

    matches = selection.ranked(db, in_scope, known)
    misses = matches.clear()
    if matches.is_empty():
        nearness = nearest if nearest and not where else distance_from(db, selection.sql)
        misses = selection.ranked(db, in_scope, known, by_nearness=nearness).head(_MISSES_SHOWN)
    findings += doubt_findings(pl.concat([matches, misses])) + ([] if regimes else selection.findings)
    return Scan(
        rows=matches.select(shown),
        findings=header_findings(published, day, in_scope, sorted(unlabelled)) + findings,
        misses=misses.select(_among(known, ["ticker", *explaining])),
        selection=selection,
        day=day,
        macro=published.macro_row(day),
        tickers=len(in_scope),
    )


def header_findings(published: Published, day: dt.date, in_scope: pl.DataFrame, unlabelled: list[str]) -> list[Finding]:
    shut, macro = in_scope.filter(pl.col("date") < day)["ticker"], published.macro_row(day)
    idle = in_scope.remove(pl.col("is_stale") | pl.col("is_trading"))["ticker"]
    return [
        *home_findings(published, None if day == published.date else day),
        *(market_findings(published, macro) if macro else []),
        *naming(Kind.STALE_ROWS, in_scope.filter("is_stale")["ticker"]),
        *naming(Kind.STALE_TICKER, idle, case="not trading"),
        *naming(Kind.SHUT, shut, case="all" if 1 < len(shut) == len(in_scope) else None),
        *naming(Kind.NO_LABEL, unlabelled),
    ]


def _among(known: list[str], names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name in known]


def _in_sectors(db: Database, sectors: Sequence[str]) -> set[str]:
    placed = db.frame("SELECT ticker, sector FROM tickers WHERE sector IS NOT NULL ORDER BY sector")
    wanted = [known_name("sector", name, placed["sector"].unique(maintain_order=True)).lower() for name in sectors]
    return set(placed.filter(pl.col("sector").str.to_lowercase().is_in(wanted))["ticker"])


def _of_regimes(rows: pl.DataFrame, regimes: Sequence[str]) -> pl.DataFrame:
    values = {name.lower(): regime.value for name, regime in MarketRegime.__members__.items()}
    wanted = [values[known_name("regime", name, values)] for name in regimes]
    return rows.filter(pl.col("regime").is_in(wanted)) if wanted else rows
