"""Runs a screen, with the user's refinements, on one day's universe."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from regimes.core.findings import Finding, Kind, Rows, naming
from regimes.core.spelling import known_name
from regimes.core.verdict.models import Row
from regimes.core.verdict.wording import market_call
from regimes.core.vocabulary import MarketRegime
from regimes.tasks.queries.days import not_yet_listed
from regimes.tasks.queries.doubt import doubt_findings, splits_left_out
from regimes.tasks.queries.formulas.formula import Formula, SortKey, figures_of
from regimes.tasks.queries.formulas.reading import column, read_order
from regimes.tasks.queries.freshness import home_findings, market_findings, report_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.day_rows import IS_TRADABLE, as_shown, stored_rows, with_look_backs
from regimes.tasks.queries.scan.nearness import distance_from
from regimes.tasks.queries.scan.selection import Selection, Texts, each_of
from regimes.tasks.queries.scan.watchlist import named_tickers
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.rates import rate_findings
from regimes.tasks.warehouse.universe import members_on

_MISSES_SHOWN = 5


@dataclass(frozen=True)
class Scan(Rows):
    """`rows` are the matches, in order."""

    misses: pl.DataFrame
    """The nearest ones, if nothing matches."""
    shown: Mapping[str, Formula]
    """What each column of those two is."""
    selection: Selection
    day: dt.date
    macro: Row | None
    """The market's row on or before the day."""
    tickers: int
    """How many have a row on the day, of those that the flags keep."""

    def title(self) -> str:
        macro, call = self.macro, "no macro verdict"
        if macro and macro["market_regime"]:
            call = f"market {market_call(macro)}" + (f" (on {macro['date']})" if macro["date"] != self.day else "")
        what = f"Screen {self.selection.name}" if self.selection.name else "Scan"
        return f"{what}{' of tradable tickers' if self.selection.is_tradable_only else ''} on {self.day}: {call}"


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
    tickers: Texts | None = None,
    watchlist: Path | None = None,
    tradable: bool | None = None,
) -> Scan:
    """A day's universe, ranked. `sort` and `columns` replace the screen's own, and the others narrow it.

    `tickers` and those in the file `watchlist` add up. `tradable` defaults to `scan.tradable`; unset, it is on
    for a ranking in a large universe.
    """
    db, day = published.db, date or published.date
    selection = Selection(published, screen, where, sort, tradable, columns)
    published.require_published(day)
    nearest = None if where else selection.screen.nearest
    nearness = read_order(published, nearest, selection.shown) if nearest else []
    formulas = [*selection.formulas, *(key.formula for key in nearness)]
    universe, everyone = stored_rows(published, day, formulas), set(members_on(db, day))
    is_kept = pl.col(IS_TRADABLE) | (not selection.is_tradable_only)
    members = everyone & _in_sectors(db, each_of(sectors)) if sectors else everyone
    unlabelled = set() if regimes else members - set(universe["ticker"]) - not_yet_listed(published, day)
    findings: list[Finding] = []
    if tickers is not None or watchlist:
        named, findings = named_tickers(published, each_of(tickers or ()), watchlist)
        universe, unlabelled = universe.filter(pl.col("ticker").is_in(named)), unlabelled & {*named}
        findings += naming(Kind.NOT_IN_UNIVERSE, [ticker for ticker in named if ticker not in everyone])
        findings += naming(Kind.NOT_TRADABLE, universe.remove(is_kept)["ticker"])
    elif selection.is_tradable_only:
        unlabelled = set()
    findings += rate_findings(db, published.settings, day, members.intersection(universe["ticker"]))
    in_scope = _of_regimes(universe.filter(is_kept, pl.col("ticker").is_in(members)), each_of(regimes))
    in_scope = with_look_backs(published, in_scope, formulas)
    if selection.leaves_out_splits:
        findings += splits_left_out(selection.can_match(in_scope))

    matches = selection.ranked(in_scope)
    misses = matches.clear()
    if matches.is_empty():
        by_nearness = nearness or [SortKey(distance_from(selection.condition))]
        misses = selection.ranked(in_scope, by_nearness=by_nearness).head(_MISSES_SHOWN)
    findings += doubt_findings(pl.concat([matches, misses]))
    findings += [each for each in selection.findings if not (regimes and each.kind is Kind.RSI_WITHOUT_REGIME)]
    explained = figures_of([column(published, "ticker"), selection.condition, *(key.formula for key in nearness)])
    return Scan(
        rows=as_shown(published, matches, selection.shown),
        findings=header_findings(published, day, in_scope, sorted(unlabelled)) + findings,
        misses=as_shown(published, misses, explained),
        shown=explained | selection.shown,
        selection=selection,
        day=day,
        macro=published.macro_row(day),
        tickers=len(in_scope),
    )


def matches_on(
    published: Published, selection: Selection, day: dt.date, among: Collection[str] | None = None
) -> list[str]:
    """Only the tickers of a scan, in its order. Reading the bars of a few is quicker than reading them all."""
    rows = stored_rows(published, day, selection.formulas)
    rows = rows.filter(IS_TRADABLE) if selection.is_tradable_only else rows
    # A window function or a subquery sets each ticker against the others.
    read = None if selection.hindsight else among
    found = selection.ranked(with_look_backs(published, rows, selection.formulas, read))["ticker"]
    return [ticker for ticker in found if among is None or ticker in among]


def header_findings(published: Published, day: dt.date, in_scope: pl.DataFrame, unlabelled: list[str]) -> list[Finding]:
    macro = published.macro_row(day)
    idle = in_scope.remove(pl.col("is_stale") | pl.col("is_trading"))["ticker"]
    return [
        *home_findings(published, None if day == published.date else day),
        *(market_findings(published, macro) if macro else []),
        *naming(Kind.STALE_ROWS, in_scope.filter("is_stale")["ticker"]),
        *naming(Kind.STALE_TICKER, idle, case="not trading"),
        *_of_earlier_days(published, day, in_scope),
        *report_findings(published, day, in_scope["ticker"]),
        *naming(Kind.NO_LABEL, unlabelled),
    ]


def _of_earlier_days(published: Published, day: dt.date, in_scope: pl.DataFrame) -> list[Finding]:
    """A session that had closed in time would have left a row of that day, if only a stale one."""
    earlier, why = in_scope.filter(pl.col("date") < day)["ticker"], defaultdict(list)
    exchanges = dict(published.universe["ticker", "exchange"].rows()) if len(earlier) else {}
    sessions = published.settings.calendars.sessions
    known = filter(None, {exchanges[ticker] for ticker in earlier})
    cases = {one: "later" if len(sessions(one, day, day)) else None for one in known}
    for ticker in earlier:
        why[cases.get(exchanges[ticker], "unknown")].append(ticker)
    if 1 < len(why[None]) == len(in_scope):
        return naming(Kind.SHUT, earlier, case="all")
    return [finding for case, names in why.items() for finding in naming(Kind.SHUT, names, case=case)]


def _in_sectors(db: Database, sectors: Sequence[str]) -> set[str]:
    placed = db.frame("SELECT ticker, sector FROM tickers WHERE sector IS NOT NULL ORDER BY sector")
    wanted = [known_name("sector", name, placed["sector"].unique(maintain_order=True)).lower() for name in sectors]
    return set(placed.filter(pl.col("sector").str.to_lowercase().is_in(wanted))["ticker"])


def _of_regimes(rows: pl.DataFrame, regimes: Sequence[str]) -> pl.DataFrame:
    values = {name.lower(): regime.value for name, regime in MarketRegime.__members__.items()}
    wanted = [values[known_name("regime", name, values)] for name in regimes]
    return rows.filter(pl.col("regime").is_in(wanted)) if wanted else rows
