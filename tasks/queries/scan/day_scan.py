"""A day's whole universe, with the matches of every screen, from one reading of the file."""

import datetime as dt
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Rows
from regimes.tasks.queries.days import expected_on
from regimes.tasks.queries.doubt import doubt_findings
from regimes.tasks.queries.formulas.formula import Formula
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.day_rows import IS_TRADABLE, as_shown, stored_rows, with_look_backs
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.search import header_findings
from regimes.tasks.queries.scan.selection import Selection, is_tradable_by_default
from regimes.tasks.settings.screens import Screen
from regimes.tasks.warehouse.rates import rate_findings


@dataclass(frozen=True)
class Matches:
    screen: Screen
    tickers: list[str] = field(default_factory=list)
    """In the screen's order."""
    columns: list[str] = field(default_factory=list)
    """Those of the day's rows that it shows."""
    findings: list[Finding] = field(default_factory=list)
    """About its condition."""
    problem: str | None = None
    """Why it could not be run."""


@dataclass(frozen=True)
class DayScan(Rows):
    """`rows` have every column of the scan and every one that a screen shows, the highest conviction first."""

    shown: Mapping[str, Formula]
    """What each column is."""
    screens: dict[str, Matches]
    tradable: list[str]
    is_tradable_only: bool
    """Whether the tradable are all that is ranked by default. `findings` are then about those alone."""


def day_scan(published: Published, day: dt.date) -> DayScan:
    """One broken screen does not stop the others. Keeping only the tradable rows is left to the caller."""
    published.require_published(day)
    everyone, screens = Selection(published, None, tradable=False, columns="all"), all_screens(published)
    rows, shown = everyone.ranked(stored_rows(published, day, everyone.formulas)), dict(everyone.shown)
    table, found, selections = as_shown(published, rows, shown), dict[str, Matches](), dict[str, Selection]()
    for name in screens:
        with suppress(BadInputError):
            selections[name] = Selection(published, name, tradable=False)
    # The screens share one reading of the bars, unless one of them is broken.
    with suppress(BadInputError):
        rows = with_look_backs(published, rows, [each for one in selections.values() for each in one.formulas])
    for name, screen in screens.items():
        try:
            selection = selections.get(name) or Selection(published, name, tradable=False)
            rows = with_look_backs(published, rows, selection.formulas)
            columns = {
                heading if shown.get(heading, each).key == each.key else f"{heading} ({name})": each
                for heading, each in selection.shown.items()
            }
            table = table.with_columns(as_shown(published, rows, {h: f for h, f in columns.items() if h not in shown}))
            shown |= columns
            found[name] = Matches(screen, selection.ranked(rows)["ticker"].to_list(), [*columns], selection.findings)
        except BadInputError as error:
            found[name] = Matches(screen, problem=str(error))

    tradable, findings = rows.filter(IS_TRADABLE)["ticker"].to_list(), universe_findings(published, day, rows)
    return DayScan(table, findings, shown, found, tradable, is_tradable_by_default(published))


def universe_findings(published: Published, day: dt.date, rows: pl.DataFrame | None = None) -> list[Finding]:
    """What is not current on the day, or in doubt. It needs no screen, only the day's stored `rows`."""
    rows = stored_rows(published, day, []) if rows is None else rows
    is_tradable_only = is_tradable_by_default(published)
    in_scope = (rows.filter(IS_TRADABLE) if is_tradable_only else rows).sort("ticker")
    unlabelled = [] if is_tradable_only else sorted(expected_on(published, day) - {*rows["ticker"]})
    findings = header_findings(published, day, in_scope, unlabelled) + doubt_findings(in_scope)
    return findings + rate_findings(published.db, published.settings, day, rows["ticker"].to_list())
