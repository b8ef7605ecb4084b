"""`regimes sql`."""

from typing import Annotated

import typer

from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import print_rows
from regimes.tasks.home import Home
from regimes.tasks.warehouse.published import open_published, user_query


def sql(
    query: Annotated[str, typer.Argument(help="One read-only statement.")],
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Run a read-only query on the published file."""
    with open_published(Home.locate(home)) as db:
        print_rows(user_query(db, query), form)
