"""`regimes undo`."""

from collections.abc import Iterator

from regimes.cli.options import HomeOption, YesOption
from regimes.cli.output import confirm, out
from regimes.core.prose import listed, many
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run
from regimes.tasks.home.summary import facts
from regimes.tasks.warehouse.undo import RowCounts, plan_undo, undo_run


def undo(home: HomeOption = None, yes: YesOption = False) -> None:
    """Go back to before the last run, inputs included. Shows first what that drops."""
    place = Home.locate(home)
    plan = plan_undo(place)
    describe_runs(plan.runs)
    for verb, more, fewer in (("drops", plan.now, plan.then), ("brings back", plan.then, plan.now)):
        for line in _surplus(more, fewer):
            out.print(f"Undoing {verb} {line}.")
    if replaced := plan.replaced_rates:
        out.print(
            f"Undoing brings back {many(sum(replaced.values()), 'replaced exchange rate')} of {listed(replaced)}."
        )
    left = f"the labels end on {plan.day}" if plan.source else "the home holds no data"
    out.print(f"Afterwards {left}. Settings, reports and exports stay as they are.")
    confirm("Undo?", yes=yes)
    kept = undo_run(place, plan)
    out.print(f"Undone: {left}.", style="bold")
    for path in kept:
        out.print(f"The undone file is kept as {path}; delete it when you no longer need it.")


def describe_runs(runs: list[Run]) -> None:
    for run in runs:
        day = f" for {run.as_of}" if run.as_of else ""
        out.print(f"Run {run.run_id}{day} ({run.status}), begun at {run.started_at:%Y-%m-%d %H:%M} UTC", style="bold")
        for line in facts(run):
            out.print(f"  {line}")


def _surplus(more: RowCounts, fewer: RowCounts) -> Iterator[str]:
    for kind, counts in more.items():
        extra = {name: counts[name] - fewer[kind].get(name, 0) for name in sorted(counts)}
        whole = [name for name in extra if name not in fewer[kind]]
        part = [name for name in extra if name in fewer[kind] and extra[name] > 0]
        for names, which in ((whole, "all "), (part, "")):
            if names:
                whose = f" of {listed(names)}" if any(names) else ""
                yield f"{which}{sum(extra[name] for name in names):,} {kind}{whose}"
