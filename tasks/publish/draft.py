"""Finishes a run's draft, and publishes it."""

from regimes.tasks.home import Home
from regimes.tasks.publish import copy
from regimes.tasks.publish.copy import finish_working_file as finish_draft
from regimes.tasks.settings.pipeline import ComputeSettings
from regimes.tasks.warehouse.compaction import compact_if_bloated
from regimes.tasks.warehouse.working import Working

__all__ = ["finish_draft", "publish_draft"]


def publish_draft(db: Working, home: Home, settings: ComputeSettings) -> None:
    db.close()
    compact_if_bloated(home.working, settings.memory_limit)
    copy.publish(home, db.run_id, settings.undo_runs)
