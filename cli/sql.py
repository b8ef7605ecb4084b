"""`regimes sql`."""

from typing import Annotated

import typer

from regimes.cli.answers import show
from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.tasks.home import Home
from regimes.tasks.publish.door import open_up_to_date
from regimes.tasks.warehouse.published import user_query


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One read-only statement.")],
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Run a read-only query on the published file."""
    with open_up_to_date(Home.locate(home)) as db:
        rows = user_query(db, query)
    show(form, rows, [rows])
