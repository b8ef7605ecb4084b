"""`regimes groups`."""

from typing import Annotated

import polars as pl
import typer

from regimes.cli.options import DateOption, Format, FormatOption, HomeOption
from regimes.cli.output import out, print_heading, print_rows
from regimes.core.findings import Kind, naming
from regimes.tasks.queries.groups import group_rotation
from regimes.tasks.queries.published import read_published

_IN_PERCENT = {
    "uptrend_share": "up",
    "downtrend_share": "down",
    "volatile_share": "volatile",
    "return_1d": "1d",
    "return_1m": "1m",
    "return_3m": "3m",
    "return_12m": "12m",
}


def groups(
    home: HomeOption = None,
    by: Annotated[
        str, typer.Option(metavar="COLUMN", help="sector, exchange, or a column of your universe file, as industry.")
    ] = "sector",
    date: DateOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Breadth and rotation by sector, industry or a column of your own.

    Up and down are the shares in a trend, the returns are medians, and change is that of strength in a month.
    """
    with read_published(home) as published:
        found = group_rotation(published, by, date=date)
    findings = found.findings + naming(Kind.UNGROUPED, [found.grouped_by] if found.is_ungrouped else [])
    print_heading(f"By {found.grouped_by} on {found.day}, the strongest first", findings, form)
    if form is not Format.TABLE:
        print_rows(found.rows, form)
    elif found.rows.is_empty():
        out.print("No ticker in the universe has a label on this day.")
    else:
        shown = found.rows.select(
            pl.col("group_name").alias(f"{found.grouped_by} "),
            "tickers",
            *((100 * pl.col(name)).alias(f"{heading} %") for name, heading in _IN_PERCENT.items()),
            strength="relative_strength",
            change="strength_change_1m",
        )
        print_rows(shown, form, decimals=1)
