"""A day's whole universe, with the matches of every screen, from one reading of the file."""

import datetime as dt
from dataclasses import dataclass

from regimes.core.errors import BadInputError
from regimes.core.findings import Rows
from regimes.core.risk.price import TRADABLE
from regimes.tasks.queries.doubt import doubt_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.search import header_findings, scan_universe
from regimes.tasks.queries.scan.selection import Selection, is_tradable_by_default
from regimes.tasks.settings.screens import Screen


@dataclass(frozen=True)
class Matches:
    screen: Screen
    tickers: list[str]
    """In the screen's order."""
    problem: str | None = None
    """Why it could not be run."""


@dataclass(frozen=True)
class DayScan(Rows):
    """`rows` have every column of the scan, the highest conviction first."""

    screens: dict[str, Matches]
    tradable: list[str]
    is_tradable_only: bool
    """Whether the tradable are all that is ranked by default. `findings` are then about those alone."""


def day_scan(published: Published, day: dt.date) -> DayScan:
    """One broken screen does not stop the others. Keeping only the tradable rows is left to the caller."""
    everyone = scan_universe(published, date=day, columns="all", tradable=False)
    db, rows = published.db, everyone.rows

    def matches(name: str, screen: Screen) -> Matches:
        try:
            selection = Selection(published, name, tradable=False)
            shown_first = rows.select(*dict.fromkeys([*selection.columns(rows.columns), *rows.columns]))
            return Matches(screen, selection.ranked(db, shown_first, rows.columns)["ticker"].to_list())
        except BadInputError as error:
            return Matches(screen, [], str(error))

    screens = {name: matches(name, screen) for name, screen in all_screens(published).items()}
    tradable = Selection(published, None, TRADABLE, tradable=False).ranked(db, rows, rows.columns)
    findings, is_tradable_only = everyone.findings, is_tradable_by_default(published)
    if is_tradable_only:
        in_scope = tradable.sort("ticker")
        findings = header_findings(published, day, in_scope, []) + doubt_findings(in_scope)
    return DayScan(rows, findings, screens, tradable["ticker"].to_list(), is_tradable_only)
