"""The export that follows a run."""

from regimes.tasks.config import Settings
from regimes.tasks.export.sending import send
from regimes.tasks.home import Home


def nightly_export(home: Home, settings: Settings) -> None:
    send(home, settings.export, settings.compute.database_memory_mb)
