"""`regimes restore`."""

from regimes.cli.options import HomeOption
from regimes.cli.output import out
from regimes.tasks.home import Home
from regimes.tasks.warehouse.restore import restore_working_file


def restore(home: HomeOption = None) -> None:
    """Rebuild a damaged or lost working file from the published one."""
    day, set_aside = restore_working_file(Home.locate(home))
    out.print(f"Restored the working file as of {day}. The next run takes in whatever came later.")
    if set_aside:
        out.print(f"The former one is kept as {set_aside}; delete it when you no longer need it.")
