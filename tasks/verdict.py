"""The macro verdict and a ticker's explanation, each in one call. `home` defaults as it does for the commands."""

import datetime as dt

from regimes.core.verdict.models import Explanation, MacroVerdict
from regimes.tasks.queries.published import HomeLike, read_published
from regimes.tasks.queries.verdict.explain import explain
from regimes.tasks.queries.verdict.macro import verdict

__all__ = ["Explanation", "MacroVerdict", "explain_ticker", "macro_verdict"]


def macro_verdict(
    home: HomeLike = None, *, date: dt.date | None = None, at: dt.datetime | None = None, ticker: str | None = None
) -> MacroVerdict:
    """The verdict for `date`, by default the newest, or `at` an instant, which without a zone is local time."""
    with read_published(home) as published:
        return verdict(published, date=date, at=at, ticker=ticker)


def explain_ticker(ticker: str, home: HomeLike = None, *, date: dt.date | None = None) -> Explanation:
    """The explanation for `date`, by default the newest published. Raises `BadInputError` if there is no label."""
    with read_published(home) as published:
        return explain(published, ticker, date=date)
