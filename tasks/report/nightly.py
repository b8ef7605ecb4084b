"""The report as a step of a run."""

import datetime as dt

from regimes.tasks.config import Settings
from regimes.tasks.home import Home


def nightly_report(home: Home, settings: Settings) -> None:
    # Imported here because every run imports this module, and few write a report.
    from regimes.tasks.report.page import write_report

    write_report(home, settings, dt.datetime.now(dt.UTC))
