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
from regimes.tasks.warehouse.tables import Blueprint

# Without that column, a book's risk is over its whole value. It scales, and a past book cannot be assessed again.
_RISK_OF_THE_MEASURED_PART = """
    UPDATE portfolio_totals SET measured_value = part,
        measured_share = round(1 - unmeasured_weight / greatest(gross, unmeasured_weight, 1), 6),
        volatility = round(volatility * value / part, 6), beta = round(beta * value / part, 6),
        var_1d = round(var_1d * value / part, 6), var_21d = round(var_21d * value / part, 6)
    FROM (
        SELECT date AS day, sum(abs(weight)) FILTER (NOT (status = 'cash' AND held.value < 0)) AS gross,
            sum(held.value) FILTER (status IN ('measured', 'stale', 'cash')) AS measured,
            count(held.value) FILTER (status NOT IN ('measured', 'stale', 'cash')) AS left_out,
            round(CASE WHEN left_out > 0 AND measured > 0 THEN measured ELSE any_value(total.value) END, 2) AS part
        FROM portfolio_snapshots AS held JOIN portfolio_totals AS total USING (date) GROUP BY date
    )
    WHERE date = day
"""


def blueprint_of(settings: Settings, own_columns: Sequence[Column] = ()) -> Blueprint:
    snapshots = replace(REGIME_SNAPSHOTS, columns=(*REGIME_SNAPSHOTS.columns, *own_columns))
    return Blueprint(
        [snapshots, macro_table(settings.macro), MACRO_INPUTS, WILD_CARDS, PORTFOLIO_SNAPSHOTS, PORTFOLIO_TOTALS],
        settings,
    )


def bring_up_to_date(db: Database, blueprint: Blueprint) -> None:
    """Migrates the file, and queues the whole history if it lacked a declared column."""
    migrate(db)
    with db.transaction():
        if added := blueprint.fit(db):
            # The weakest cause, so that a label which changes in the same run names its own.
            queue(db, [(EVERY_MEMBER, BEGINNING, Cause.LATE_DATA)])
        if (PORTFOLIO_TOTALS.name, "measured_value") in added:
            db.execute(_RISK_OF_THE_MEASURED_PART)


layout_of = blueprint_of
