"""The steps that bring the labels up to date with the stored inputs, in a run and in an upgrade."""

from regimes.core.batches import Workers, spread
from regimes.core.labels.batch import compute_batch
from regimes.core.labels.thresholds import unknown_groups
from regimes.tasks.compute.macro import update_macro
from regimes.tasks.compute.own_strategies import OwnStrategies, blamed_on_own_strategies
from regimes.tasks.compute.possible_splits import find_possible_splits
from regimes.tasks.compute.rates import follow_money
from regimes.tasks.compute.snapshots import plan_batches, read_batch, read_market, store_batch
from regimes.tasks.compute.thresholds import follow_groups, members_groups
from regimes.tasks.home.journal import Run
from regimes.tasks.home.progress import CarryOut, Step
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.draft import Draft


def label_history(
    do: CarryOut,
    db: Draft,
    run: Run,
    settings: Settings,
    own: OwnStrategies,
    when: RunTime,
    workers: Workers | None = None,
) -> None:
    do(Step("Compute the macro snapshots"), update_macro, db, run, settings, when)
    do(Step("Follow the currencies and rates"), follow_money, db, run, settings, when.day)
    do(Step("Follow the groups' thresholds"), follow_groups, db, settings)
    # A summary shows only the first notes.
    run.findings[:0] = unknown_groups(members_groups(db, settings), settings.regime)
    plans = do(Step("Plan the regimes"), plan_batches, db, settings, own, when)
    market, count = read_market(db, settings), len(plans)
    batches = (
        do(Step("Read the bars to label", number, count), read_batch, db, plan, market, settings, own, when)
        for number, plan in enumerate(plans, 1)
    )
    for number, (_, wait) in enumerate(spread(compute_batch, batches, workers), 1):
        with blamed_on_own_strategies(settings):
            rows = do(Step("Wait for the regimes", number, count), wait)
        do(Step("Store the regimes", number, count), store_batch, db, plans[number - 1], rows)
    run.possible_splits = do(Step("List the possible splits"), find_possible_splits, db, settings.bars, when.day)
