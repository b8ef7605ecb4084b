"""Options that several commands share."""

import datetime as dt
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from regimes.core.errors import BadInputError
from regimes.core.spelling import read_date


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def parse_date(text: str) -> dt.date:
    try:
        return read_date(text)
    except BadInputError as error:
        raise typer.BadParameter(str(error)) from None


def comma_separated(given: list[str] | None) -> list[str]:
    """The values of a flag that takes "A,B", and may be repeated."""
    return [name.strip() for text in given or () for name in text.split(",") if name.strip()]


def date_option(name: str, meaning: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(name, parser=parse_date, metavar="DATE", help=meaning)
    return option


HomeOption = Annotated[
    Path | None,
    typer.Option("--home", metavar="DIR", help="The home folder. Default: REGIMES_HOME, else your data folder."),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print.")]
DateOption = Annotated[dt.date | None, date_option("--date", "The day to look at. Default: the newest published.")]
BookCurrencyOption = Annotated[
    str | None,
    typer.Option(metavar="CODE", help="The currency to convert to. Default: portfolio.currency, else the home's."),
]
DirectOption = Annotated[bool, typer.Option("--direct", help="Run the same steps without Prefect's start-up.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask.")]
TickerOption = Annotated[str | None, typer.Option("--ticker", metavar="TICKER", help="Set this ticker against it.")]
FullOption = Annotated[bool, typer.Option("--full", help="Also print what seldom changes.")]
WhereOption = Annotated[
    list[str] | None, typer.Option(metavar="SQL", help='A condition, as "close > sma(close, 200)".')
]
