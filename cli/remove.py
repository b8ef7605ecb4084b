"""`regimes remove`."""

from typing import Annotated

import typer

from regimes.cli.options import HomeOption, YesOption, comma_separated
from regimes.cli.output import confirm, out
from regimes.cli.run import PARTIAL_EXIT, run_and_report
from regimes.core.errors import BadInputError
from regimes.core.symbols import normalise_symbol
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Status, exclusive
from regimes.tasks.publish.door import upgrade_if_outdated
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.warehouse.draft import lineage_of


def remove(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Tickers or series.")],
    home: HomeOption = None,
    yes: YesOption = False,
) -> None:
    """Take a ticker or a series out of the home, and publish the same day without it."""
    from regimes.tasks.intake.removal import describe_removal

    place = Home.locate(home)
    symbols = tuple(dict.fromkeys(map(normalise_symbol, comma_separated(names))))
    if not symbols:
        raise BadInputError("name a ticker or series to remove")
    if not (place.draft.exists() or place.published.exists()):
        raise BadInputError(f"{place.root} holds nothing yet: name another --home")
    with exclusive(place):
        upgrade_if_outdated(place)
        stored = lineage_of(place.published if place.published.exists() else place.draft)
        lines = describe_removal(place, symbols)
    out.print("This removes:", style="bold")
    for line in lines:
        out.print(f"  {line}.")
    out.print("`regimes undo` takes it back. A later run loads it again if a file or a provider still brings it.")
    confirm("Remove?", yes=yes)
    request = RunRequest(
        remove=symbols,
        offline=True,
        as_of=stored.earliest_day,
        # The day is published already, whatever the gate said of it.
        allow_partial=stored.earliest_day is not None,
        is_simulated=stored.market == "simulated",
    )
    if run_and_report(place, request, direct=True).status is Status.PARTIAL:
        raise typer.Exit(PARTIAL_EXIT)
