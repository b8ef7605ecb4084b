"""Prints a verdict or an explanation in each format."""

import json
import re
from typing import Annotated, Any

import polars as pl
import typer
from pydantic import BaseModel
from rich.text import Text

from regimes.cli.options import Format
from regimes.cli.output import COLOURS, out, print_json, print_rows
from regimes.core.section import by_path

TickerOption = Annotated[str | None, typer.Option("--ticker", metavar="TICKER", help="Set this ticker against it.")]
FullOption = Annotated[bool, typer.Option("--full", help="Also print what seldom changes.")]

_STYLES = {r"\A.*|^\S.{10} ": "bold", r"^Warning.*(\n {14}.*)*": "red"}


def print_answer(answer: BaseModel, text: str, form: Format) -> None:
    if form is Format.JSON:
        print_json(answer.model_dump(mode="json"))
    elif form is Format.CSV:
        print_rows(pl.DataFrame([flat(answer.model_dump(mode="json"))]), form)
    else:
        styled = Text(text)
        for pattern, style in ({rf"\b{label}\b": colour for label, colour in COLOURS.items()} | _STYLES).items():
            styled.highlight_regex(re.compile(pattern, re.MULTILINE), style)
        out.print(styled)


def flat(fields: dict[str, Any]) -> dict[str, Any]:
    """A column for each field, named by its path. A list is one cell of JSON."""
    return {
        path: json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
        for path, value in by_path(fields).items()
    }
