"""The followed tickers that report within a week, each told of once."""

import datetime as dt
import json

from regimes.core.alerts import Alert, AlertKind
from regimes.core.verdict.earnings_wording import PRE_ANNOUNCED_DAYS
from regimes.core.verdict.models import EarningsView
from regimes.tasks.queries.earnings import SAME_REPORT_DAYS, earnings_on, is_due_this_week
from regimes.tasks.queries.published import Published

_FIGURES = {"days_to_earnings", "is_earnings_estimated", "next_is_after_close", "earnings_move"}
_TOLD = "SELECT ticker, new_value::DATE, date FROM alerts WHERE kind = 'earnings' AND date BETWEEN $day - 90 AND $day"


def report_alerts(
    published: Published, since: dt.date, day: dt.date, followed: list[str], *, is_replay: bool
) -> list[Alert]:
    """The stored alerts say what was told, so neither a missed night nor a newly followed ticker loses one.

    A replay also counts the night before as told, since it may have had no run.
    """
    stored = published.db.rows(_TOLD, day=day)
    told = [(ticker, report) for ticker, report, date in stored if date < day]
    if is_replay:
        unsent = {*followed} - {ticker for ticker, _, date in stored if date == day}
        told += [(view.ticker, date) for view in earnings_on(published, unsent, since) if (date := _news(view))]
    return [
        Alert(day, since, AlertKind.EARNINGS, ticker=view.ticker, new_value=str(date), figures=_figures(view, date))
        for view in earnings_on(published, followed, day)
        # A report that comes sooner than was told is news again.
        if (date := _news(view))
        and not any(ticker == view.ticker and 0 <= (date - report).days <= SAME_REPORT_DAYS for ticker, report in told)
    ]


def _news(view: EarningsView) -> dt.date | None:
    """The day of a report that is due this week, or that came tonight and has yet to move the price."""
    if is_due_this_week(view):
        return view.next_earnings_date
    is_tonights = view.is_move_pending and view.last_earnings_date == view.date
    return view.date if is_tonights and (view.days_to_earnings or 0) > PRE_ANNOUNCED_DAYS else None


def _figures(view: EarningsView, report: dt.date) -> str:
    figures = view.model_dump(include=_FIGURES)
    if report != view.next_earnings_date:
        figures |= {
            "days_to_earnings": 0,
            "is_earnings_estimated": False,
            "next_is_after_close": view.last_is_after_close,
        }
    return json.dumps(figures)
