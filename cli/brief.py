"""`regimes brief`."""

import datetime as dt

import typer

from regimes.cli.answers import TickerOption, print_answer
from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import progress
from regimes.tasks.config import load_settings
from regimes.tasks.home import Home


def brief(home: HomeOption = None, ticker: TickerOption = None, form: FormatOption = Format.TABLE) -> None:
    """Fetch the overnight markets and news, and print the verdict for now. Stores nothing."""
    from regimes.core.verdict.models import NoticeKind
    from regimes.core.verdict.wording import verdict_text
    from regimes.tasks.verdict.brief import brief_verdict

    place = Home.locate(home)
    with progress() as report:
        report("Fetch the overnight markets and news")
        verdict = brief_verdict(place, load_settings(place), dt.datetime.now(dt.UTC), ticker)
    print_answer(verdict, verdict_text(verdict), form)
    if any(notice.kind is NoticeKind.FETCH_FAILED for notice in verdict.warnings):
        raise typer.Exit(3)
