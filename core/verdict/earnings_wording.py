"""A ticker's coming report in words, the same wherever it is told."""

import datetime as dt
from collections.abc import Iterable, Iterator
from typing import Any

from regimes.core.prose import listed, many
from regimes.core.verdict.models import EarningsView

_HOURS = {True: " after the close", False: " before the close", None: ""}
# If another report is this near, the last was a pre-announcement.
PRE_ANNOUNCED_DAYS = 31


def report_words(
    date: dt.date,
    next_earnings_date: dt.date | None,
    *,
    is_earnings_estimated: bool | None = True,
    earnings_move: float | None = None,
    next_is_after_close: bool | None = None,
    is_move_pending: bool = False,
    last_earnings_date: dt.date | None = None,
    last_is_after_close: bool | None = None,
    **_: Any,
) -> str:
    """From the fields of an `EarningsView`: "reports in about 6 days; it usually moves 8%"."""
    if next_earnings_date is None:
        return "has no known dates of earnings, so its forecast cannot see a report coming"
    when = _coming(date, next_earnings_date, bool(is_earnings_estimated), _HOURS[next_is_after_close])
    if is_move_pending and last_earnings_date:
        day = "today" if last_earnings_date == date else f"on {_named(last_earnings_date)}"
        came = f"reported {day}{_HOURS[last_is_after_close]}, which may move the next bar"
        when = f"{came}, and {when}" if (next_earnings_date - date).days <= PRE_ANNOUNCED_DAYS else came
    if earnings_move is None:
        return when
    return f"{when}; it usually moves {f'{earnings_move:.0%}' if earnings_move >= 0.01 else 'under 1%'}"


def _coming(day: dt.date, report: dt.date, is_estimated: bool, hour: str) -> str:
    days = (report - day).days
    if days < 0:
        due = f"expected to report about {many(-days, 'day')} ago" if is_estimated else f"to report on {_named(report)}"
        return f"was {due}, and no report has been seen yet"
    if is_estimated:
        return f"reports in about {many(days, 'day')}" if days else "is expected to report about now"
    if days > 1:
        return f"reports on {_named(report)}{hour}, in {days} days"
    return f"reports {'tomorrow' if days else 'today'}, {_named(report)}{hour and f',{hour}'}"


def _named(day: dt.date) -> str:
    return f"{day:%a} {day.day} {day:%b}"


def report_lines(views: Iterable[EarningsView]) -> Iterator[str]:
    """A sentence for each ticker with dates, and one for all the rest."""
    undated = []
    for view in views:
        if view.next_earnings_date:
            yield f"{view.ticker} {view.summary}."
        else:
            undated.append(view.ticker)
    if undated:
        yield f"No dates of earnings are known for {listed(undated)}, so the forecast cannot see a report coming."
