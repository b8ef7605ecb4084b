"""`regimes macro`."""

import datetime as dt
from typing import Annotated

import typer

from regimes.cli.answers import highlighted, show
from regimes.cli.options import DateOption, Format, FormatOption, FullOption, HomeOption, TickerOption, date_option
from regimes.core.errors import BadInputError
from regimes.core.spelling import read_instant
from regimes.core.verdict.wording import verdict_text
from regimes.tasks.api.documents import verdict_document
from regimes.tasks.queries.history import macro_history
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.verdict.changes import changes, latest_changes
from regimes.tasks.queries.verdict.macro import verdict


def _parse_instant(text: str) -> dt.datetime:
    try:
        return read_instant(text)
    except BadInputError as error:
        raise typer.BadParameter(str(error)) from None


AtOption = Annotated[
    dt.datetime | None,
    typer.Option("--at", parser=_parse_instant, metavar="TIME", help="An instant. Without a zone, the market's time."),
]


def macro(
    home: HomeOption = None,
    date: DateOption = None,
    at: AtOption = None,
    ticker: TickerOption = None,
    full: FullOption = False,
    form: FormatOption = Format.TABLE,
    start: Annotated[dt.date | None, date_option("--from", "Show what changed since this day.")] = None,
    end: Annotated[dt.date | None, date_option("--to", "The last day of that comparison, and the verdict's.")] = None,
) -> None:
    """What the market is doing and what changed, on a day or at an instant, and whether it supports a trade."""
    if (at and (start or end)) or (date and end):
        raise BadInputError("--from goes with --to or --date, and --at goes with neither")
    with read_published(home) as published:
        answer = verdict(published, date=date or end, at=at, ticker=ticker)
        changed = None
        if start or end:
            changed = changes(published, start=start, end=date or end)
            if form is Format.CSV:
                days = macro_history(published, start=changed.start, end=date or end)
                return show(form, days.rows, (), findings=days.findings)
        elif form is Format.TABLE:
            changed = latest_changes(published, answer.as_of)
    data = verdict_document(answer, changed)
    return show(form, data, highlighted(verdict_text(answer, changed, is_stored=at is None, in_full=full)))
