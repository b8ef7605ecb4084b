"""A day's whole universe, with the matches of every screen, from one reading of the file."""

import datetime as dt
from dataclasses import dataclass

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.findings import Rows
from regimes.tasks.queries.doubt import IS_POSSIBLE_SPLIT, doubt_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.limits import check_size
from regimes.tasks.queries.scan.scope import TRADABLE, is_tradable_by_default, scope_of
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.search import can_match, header_findings, scan_universe, with_marks
from regimes.tasks.settings.screens import Screen
from regimes.tasks.warehouse.database import identifier
from regimes.tasks.warehouse.published import user_query

_EARLIER_RELEASE = "an earlier release published this home: run `regimes run` first"


@dataclass(frozen=True)
class Matches:
    screen: Screen
    tickers: list[str]
    """In the screen's order."""
    problem: str | None = None
    """Why it could not be run."""


@dataclass(frozen=True)
class Board(Rows):
    """`rows` have every column of the scan, the highest conviction first."""

    screens: dict[str, Matches]
    tradable: list[str] | None
    """None in a file from before the liquidity figures."""
    is_tradable_only: bool
    """Whether the tradable are all that is ranked by default. `findings` are then about those alone."""


def scan_board(published: Published, day: dt.date) -> Board:
    """One broken screen does not stop the others. Keeping only the tradable rows is left to the caller."""
    everyone = scan_universe(published, date=day, columns="all", tradable=False)
    known, rows = everyone.rows.columns, with_marks(everyone.rows)

    def tickers(screen: Screen) -> list[str]:
        for sql in (screen.where, screen.sort):
            check_size(published.db, sql)
        scope = scope_of(published, (screen.where, screen.sort), is_ranking=screen.is_ranking, tradable=False)
        # Those shown come first, so that a number in the ranking counts them.
        read = ", ".join(map(identifier, dict.fromkeys([*(name for name in screen.columns if name in known), *known])))
        query = f"SELECT {read} FROM scan WHERE ({screen.where}\n) ORDER BY {screen.sort}\n, ticker"
        eligible = rows.filter(can_match(screen)).remove(IS_POSSIBLE_SPLIT & scope.leaves_out_splits)
        return user_query(published.db, query, scan=eligible.select(known))["ticker"].to_list()

    def matches(screen: Screen) -> Matches:
        try:
            return Matches(screen, tickers(screen))
        except BadInputError as error:
            is_current = "is_trading" in known
            return Matches(screen, [], str(error).splitlines()[0] if is_current else _EARLIER_RELEASE)

    tradable = matches(Screen(where=TRADABLE, include_carried=True))
    screens = {name: matches(screen) for name, screen in all_screens(published).items()}
    findings, is_tradable_only = everyone.findings, not tradable.problem and is_tradable_by_default(published)
    if is_tradable_only:
        in_scope = rows.filter(pl.col("ticker").is_in(tradable.tickers)).sort("ticker")
        findings = header_findings(published, day, in_scope, []) + doubt_findings(in_scope)
    return Board(everyone.rows, findings, screens, None if tradable.problem else tradable.tickers, is_tradable_only)
