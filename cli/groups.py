"""`regimes groups`."""

from dataclasses import replace
from typing import Annotated

import typer

from regimes.cli.answers import Page, show
from regimes.cli.options import DateOption, Format, FormatOption, HomeOption
from regimes.core.findings import Kind, naming
from regimes.tasks.api.documents import dated_rows
from regimes.tasks.pages.results import groups_table
from regimes.tasks.queries.groups import group_rotation
from regimes.tasks.queries.published import read_published


def groups(
    home: HomeOption = None,
    by: Annotated[
        str, typer.Option(metavar="COLUMN", help="sector, industry, kind, exchange, or a column of your universe file.")
    ] = "sector",
    date: DateOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Breadth and rotation by sector, industry or a column of your own.

    The trends are shares of the tickers, the returns are medians, and the last column is the change in strength.
    """
    with read_published(home) as published:
        found = group_rotation(published, by, date=date)
    findings = found.findings + naming(Kind.UNGROUPED, [found.grouped_by] if found.is_ungrouped else [])
    table = replace(groups_table(found), title="")
    page: Page = [table] if len(found.rows) else ["No ticker in the universe has a label on this day."]
    title = f"By {found.grouped_by} on {found.day}, the strongest first"
    show(form, dated_rows(found), page, title=title, findings=findings, csv=found.rows)
