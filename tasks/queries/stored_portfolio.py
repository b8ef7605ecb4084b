"""The book as a run stored it. No file of positions is read."""

import datetime as dt
import math

from regimes.core.portfolio.book import Book, Totals
from regimes.core.portfolio.risk import correlation
from regimes.core.portfolio.tables import IS_MEASURED
from regimes.tasks.compute.portfolio import recent_closes
from regimes.tasks.queries.portfolio import Portfolio, described, holding_findings
from regimes.tasks.queries.published import Published

_HOLDINGS = """
    FROM portfolio_snapshots WHERE date = $day ORDER BY risk_share DESC NULLS LAST, abs(weight) DESC NULLS LAST, ticker
"""


def stored_portfolio(published: Published, day: dt.date) -> Portfolio | None:
    """The newest on or before `day`, if there is one."""
    db, bars = published.db, published.current_settings.portfolio.correlation_bars
    if not db.has_table("portfolio_totals"):
        return None
    newest = db.frame("FROM portfolio_totals WHERE date <= $day ORDER BY date DESC LIMIT 1", day=day)
    if newest.is_empty():
        return None
    totals = Totals(**newest.row(0, named=True))
    holdings = db.frame(_HOLDINGS, day=totals.date)
    measured = holdings.filter(IS_MEASURED)["ticker"].to_list()
    related = correlation(recent_closes(db, holdings["ticker"].to_list(), totals.date, bars), measured, bars)
    book = Book(holdings, totals, related, not math.isclose(totals.value, holdings["value"].sum(), abs_tol=0.01))
    return described(published, book, holding_findings(book))
