"""Which session stands for a day, and which tickers had listed by then."""

import datetime as dt

from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.universe import members_on

_LAST_SESSION = """
    SELECT max(date) FROM (
        SELECT date FROM macro_snapshots
        UNION ALL SELECT date FROM prices WHERE ticker = $ticker
        UNION ALL SELECT date FROM regime_snapshots WHERE ticker = $ticker
    ) WHERE date <= $day
"""
# A stay with a first day of its own says that the ticker traded, so its bars are missing.
_NOT_YET_LISTED = """
    SELECT ticker FROM tickers WHERE coalesce(first_date > $day, true)
    EXCEPT SELECT ticker FROM universe_membership WHERE start_date <= $day
"""


def last_session(published: Published, day: dt.date, ticker: str | None = None) -> dt.date:
    """That of the home's market by `day`, or a later one of the `ticker`'s own, as a coin has at a weekend."""
    return published.db.value(_LAST_SESSION, day=day, ticker=ticker) or day


def is_past(published: Published, day: dt.date) -> bool:
    """Whether the home's market has had a published session since."""
    return day < last_session(published, published.date)


def not_yet_listed(published: Published, day: dt.date) -> set[str]:
    """Those that nobody could have missed on a past day. On the newest, a ticker with no bars is a fault to tell of."""
    return set(published.db.column(_NOT_YET_LISTED, day=day)) if is_past(published, day) else set()


def expected_on(published: Published, day: dt.date) -> set[str]:
    """The members that should have bars by `day`."""
    return set(members_on(published.db, day)) - not_yet_listed(published, day)
