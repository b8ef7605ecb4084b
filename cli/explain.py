"""`regimes explain`."""

from typing import Annotated

import typer

from regimes.cli.answers import highlighted, show
from regimes.cli.options import DateOption, Format, FormatOption, FullOption, HomeOption
from regimes.core.verdict.wording import explanation_text
from regimes.tasks.verdict import explain_ticker


def explain(
    ticker: Annotated[str, typer.Argument(metavar="TICKER", help="The symbol, such as AAPL.")],
    home: HomeOption = None,
    date: DateOption = None,
    full: FullOption = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Why a ticker has its label, and how near it is to another."""
    explanation = explain_ticker(ticker, home, date=date)
    show(form, explanation, highlighted(explanation_text(explanation, in_full=full)))
