"""A time zone that a file states beside its times: in their heading, or in a column of its own."""

import datetime as dt
import re
from zoneinfo import available_timezones

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.table import NULL_SPELLINGS, Table

# Over a whole column, a winter or summer abbreviation stands for the place. CST and IST each have several.
_PLACES = {
    "UTC": "UTC GMT Z",
    "America/New_York": "ET EST EDT",
    "America/Chicago": "CT CDT",
    "America/Los_Angeles": "PT PST PDT",
    "Europe/London": "BST",
    "Europe/Berlin": "CET CEST",
    "Asia/Hong_Kong": "HKT SGT",
    "Asia/Tokyo": "JST",
}
_ZONES = {short: place for place, shorts in _PLACES.items() for short in shorts.split()}
_IN_HEADING = re.compile(r"\(([A-Z]{1,3}T)\)|(?i:(utc|gmt))")


def stated_instant(table: Table, field: str, wall: pl.Expr) -> pl.Expr | None:
    """`wall` in UTC, in the rows for which a zone is stated. None when it is stated for none."""
    instants: list[pl.Expr] = []
    if "zone" in table.types:
        names = [name for name in table.distinct("zone") if name not in NULL_SPELLINGS]
        instants = [pl.when(table.text("zone") == name).then(in_zone(wall, _zone(name))) for name in names]
    headings = [table.labels.get(name, "") for name in (("time", field) if field == "date" else (field,))]
    if match := _IN_HEADING.search(" ".join(headings)):
        zone = _zone(match[1] or match[2])
        instants.append(in_zone(wall, zone))
        table.notes["zone"] = f"{zone}, from the header"
    return pl.coalesce(instants) if instants else None


def in_zone(wall: pl.Expr, zone: str) -> pl.Expr:
    """The time on that zone's clocks, in UTC. An hour that they skipped is read as the next one."""
    return pl.coalesce(
        moment.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        for moment in (wall, wall + dt.timedelta(hours=1))
    ).dt.convert_time_zone("UTC")


def _zone(name: str) -> str:
    if name.upper() in _ZONES or ("/" in name and name in available_timezones()):
        return _ZONES.get(name.upper(), name)
    raise BadInputError(
        f"the time zone {name[:40]!r} is unknown or ambiguous: write each time with its offset, as in 09:30-06:00, "
        "and remove the zone"
    )
