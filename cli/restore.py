"""`regimes restore`."""

from regimes.cli.options import HomeOption, YesOption
from regimes.cli.output import caution, out
from regimes.tasks.home import Home
from regimes.tasks.warehouse.restore import restore_home


def restore(home: HomeOption = None, yes: YesOption = False) -> None:
    """Rebuild a damaged or lost file from the healthy one. It deletes no healthy file, so it asks nothing."""
    place = Home.locate(home)
    restored = restore_home(place)
    for fault in restored.faults:
        caution(f"{fault}.")
    which = {place.published: "the working file", place.working: "the published file from the working one"}
    out.print(
        f"Restored {which.get(restored.source, f'both files from {restored.source}')} as of {restored.day}. "
        "The next run takes in whatever came later."
    )
    if restored.set_aside:
        out.print(f"The former working file is kept as {restored.set_aside}; delete it when you no longer need it.")
