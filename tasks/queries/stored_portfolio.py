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
    newest = db.frame("FROM portfolio_totals WHERE date <= $day ORDER BY date DESC LIMIT 1", day=day)
    if newest.is_empty():
        return None
    stored = newest.row(0, named=True)
    holdings = db.frame(_HOLDINGS, day=stored["date"])
    closes = recent_closes(db, holdings["ticker"].to_list(), stored["date"], bars)
    related = correlation(closes, holdings.filter(IS_MEASURED)["ticker"].to_list(), bars)
    is_gross = not math.isclose(stored["value"], holdings["value"].sum(), abs_tol=0.01)
    book = Book(holdings, Totals(**stored), related, is_gross)
    return described(published, book, holding_findings(book))
