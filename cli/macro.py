"""`regimes macro`."""

import datetime as dt
from typing import Annotated

import typer

from regimes.cli.answers import TickerOption, print_answer
from regimes.cli.options import DateOption, Format, FormatOption, HomeOption


def _parse_instant(text: str) -> dt.datetime:
    try:
        instant = dt.datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a time such as 2022-07-13T08:30") from None
    if len(text) <= len("2022-07-13"):
        raise typer.BadParameter(f"{text!r} has no time of day: add one, or use --date")
    return instant


AtOption = Annotated[
    dt.datetime | None,
    typer.Option("--at", parser=_parse_instant, metavar="TIME", help="An instant. Without a zone it is New York's."),
]


def macro(
    home: HomeOption = None,
    date: DateOption = None,
    at: AtOption = None,
    ticker: TickerOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """What the market is doing, on a day or at an instant, and whether it supports a trade."""
    from regimes.core.verdict.wording import verdict_text
    from regimes.tasks.verdict import macro_verdict

    verdict = macro_verdict(home, date=date, at=at, ticker=ticker)
    print_answer(verdict, verdict_text(verdict), form)
