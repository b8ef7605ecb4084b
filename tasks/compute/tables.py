"""The tables that a run computes. Their columns are declared in `core`, and need no migration."""

from collections.abc import Sequence
from dataclasses import replace

from regimes.core.columns import Column
from regimes.core.labels.table import REGIME_SNAPSHOTS
from regimes.core.macro.inputs import MACRO_INPUTS
from regimes.core.macro.snapshots import macro_table
from regimes.core.macro.wild_cards import WILD_CARDS
from regimes.core.portfolio.tables import PORTFOLIO_SNAPSHOTS, PORTFOLIO_TOTALS
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, EVERY_MEMBER, Cause, queue
from regimes.tasks.warehouse.schema import migrate
from regimes.tasks.warehouse.tables import Layout


def layout_of(settings: Settings, own_columns: Sequence[Column] = ()) -> Layout:
    snapshots = replace(REGIME_SNAPSHOTS, columns=(*REGIME_SNAPSHOTS.columns, *own_columns))
    return Layout(
        [snapshots, macro_table(settings.macro), MACRO_INPUTS, WILD_CARDS, PORTFOLIO_SNAPSHOTS, PORTFOLIO_TOTALS],
        settings,
    )


def bring_up_to_date(db: Database, layout: Layout) -> None:
    """Migrates the file, and queues the whole history if it lacked a declared column."""
    migrate(db)
    with db.transaction():
        if layout.fit(db):
            # The weakest cause, so that a label which changes in the same run names its own.
            queue(db, [(EVERY_MEMBER, BEGINNING, Cause.LATE_DATA)])
