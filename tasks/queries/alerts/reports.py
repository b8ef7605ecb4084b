"""The followed tickers that report within a week, each told of once."""

import datetime as dt
import json

from regimes.core.alerts import Alert, AlertKind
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
        before = filter(is_due_this_week, earnings_on(published, unsent, since))
        told += [(view.ticker, view.next_earnings_date) for view in before]
    return [
        Alert(
            day,
            since,
            AlertKind.EARNINGS,
            ticker=view.ticker,
            new_value=str(view.next_earnings_date),
            figures=json.dumps(view.model_dump(include=_FIGURES)),
        )
        for view in filter(is_due_this_week, earnings_on(published, followed, day))
        if not any(
            ticker == view.ticker and abs((view.next_earnings_date - report).days) <= SAME_REPORT_DAYS
            for ticker, report in told
        )
    ]
