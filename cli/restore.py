"""`regimes restore`."""

from regimes.cli.options import HomeOption, YesOption
from regimes.cli.output import caution, out
from regimes.cli.undo import describe_runs
from regimes.tasks.home import Home
from regimes.tasks.warehouse.undo import restore_home


def restore(home: HomeOption = None, yes: YesOption = False) -> None:
    """Mend a damaged or lost file from the one that the last run replaced. It deletes nothing, so it asks nothing."""
    place = Home.locate(home)
    restored = restore_home(place)
    for fault in restored.faults:
        caution(f"{fault}.")
    done = f"Restored the published file from {restored.source}" if restored.faults else "The published file is healthy"
    out.print(f"{done}. The labels end on {restored.day}.", style="bold")
    if restored.faults or restored.lost:
        out.print("What came later is lost. The next run asks the providers again; give it any later files too.")
    describe_runs(restored.lost)
    for path in restored.set_aside:
        out.print(f"The file that was set aside is kept as {path}; delete it when you no longer need it.")
