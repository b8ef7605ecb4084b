"""`regimes sql`."""

from typing import Annotated

import typer

from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import print_rows
from regimes.tasks.home import Home
from regimes.tasks.queries.sql import query_file


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One read-only statement.")],
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Run a read-only query on the published file."""
    print_rows(query_file(Home.locate(home), query), form)
