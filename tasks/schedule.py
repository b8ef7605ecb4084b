"""When runs are due."""

import datetime as dt
from typing import Annotated

from pydantic import Field

from regimes.core.section import Section


class ScheduleSettings(Section):
    """When `regimes serve` runs, in New York time."""

    nightly: dt.time = dt.time(18, 30)
    """The nightly run, on trading days."""
    grace_hours: Annotated[float, Field(ge=0, le=48)] = 2
    """How long after that a night that has not been published counts as missed."""
