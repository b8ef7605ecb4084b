"""A file's date columns, read under one order of day, month and year, and in any time zone that it states."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import available_timezones

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.cells import NULL_SPELLINGS
from regimes.tasks.sources.files.date_spellings import (
    ORDERS,
    Stamp,
    parse_epoch,
    parse_period,
    parse_serial,
    parse_stamp,
)
from regimes.tasks.sources.files.options import DateOrder
from regimes.tasks.sources.files.table import Table
from regimes.tasks.sources.files.vocabulary import PRICES

_EPOCH = re.compile(r"-?\d{9,19}(\.0*)?")
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[012])")
_WALL = pl.Datetime("us")
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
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
_ZONE_IN_HEADING = re.compile(r"\(([A-Z]{1,3}T)\)|(?i:(utc|gmt))")


class Moments(NamedTuple):
    wall: pl.Expr
    """The day, or the day and time, as written."""
    instant: pl.Expr | None = None
    """The same in UTC, in the rows that give a zone. None when no row does."""
    has_times: bool = False

    @property
    def day(self) -> pl.Expr:
        return self.wall.cast(pl.Date)


def read_dates(table: Table, fields: Sequence[str], *, periods: bool = False) -> dict[str, Moments]:
    """Those of `fields` that the table has. With `periods`, a month, quarter or year is its first day."""
    moments: dict[str, Moments] = {}
    stamps: dict[str, dict[str, Stamp]] = {}
    for field in (field for field in fields if field in table.types):
        column, kind = pl.col(field), table.types[field]
        if isinstance(kind, pl.Datetime):
            instant = column.dt.convert_time_zone("UTC").cast(INSTANT) if kind.time_zone else None
            moments[field] = Moments(column.dt.replace_time_zone(None).cast(_WALL), instant, True)
        elif kind in (pl.Date, pl.Null):
            moments[field] = Moments(column.cast(pl.Date))
        elif kind == pl.String and _is_iso(table.distinct(field)):
            moments[field] = Moments(column.str.to_date("%Y-%m-%d", cache=False))
            table.notes.setdefault("dates", "YYYY-MM-DD")
        else:
            stamps[field] = _parse_column(table, table.distinct(field).to_list(), periods)
    order = _choose_order(table, {text: s for column in stamps.values() for text, s in column.items()})
    for field, read in stamps.items():
        moments[field] = _look_up(field, read, order)
        table.expect(field, moments[field].wall)
    return {field: _in_stated_zone(table, field, read) for field, read in moments.items()}


def _in_stated_zone(table: Table, field: str, moments: Moments) -> Moments:
    """A zone may stand beside the times: in a column of its own, or in their heading."""
    if not moments.has_times:
        return moments
    instants = [] if moments.instant is None else [moments.instant]
    if "zone" in table.types:
        names = [name for name in table.distinct("zone") if name not in NULL_SPELLINGS]
        instants += [pl.when(table.text("zone") == name).then(in_zone(moments.wall, _zone(name))) for name in names]
    headings = [table.labels.get(name, "") for name in (("time", field) if field == "date" else (field,))]
    if match := _ZONE_IN_HEADING.search(" ".join(headings)):
        zone = _zone(match[1] or match[2])
        instants.append(in_zone(moments.wall, zone))
        table.notes["zone"] = f"{zone}, from the header"
    return moments._replace(instant=pl.coalesce(instants) if instants else None)


def _is_iso(texts: pl.Series) -> bool:
    """The usual case, which needs no work per value."""
    is_shaped = texts.str.contains(r"^(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}$").all()
    return is_shaped and not texts.str.to_date("%Y-%m-%d", strict=False, cache=False).has_nulls()


def _parse_column(table: Table, texts: list[str], periods: bool) -> dict[str, Stamp]:
    stamps = {text: parse_stamp(text) for text in texts}
    unread = [text for text, stamp in stamps.items() if stamp is None]
    epochs = sorted(abs(float(text)) for text in unread if _EPOCH.fullmatch(text))
    if periods and texts and all(map(_YEAR_AND_MONTH.fullmatch, texts)):  # 201001 could pass for a day
        unread = texts
    if len(epochs) * 2 > len(texts):
        per_second = next(unit for unit in (1, 10**3, 10**6, 10**9) if epochs[len(epochs) // 2] < unit * 1e10)
        stamps, form = {text: parse_epoch(text, per_second) for text in texts}, "Unix time, "
    elif sum(parse_serial(text) is not None for text in unread) * 2 > len(texts):
        stamps, form = stamps | {text: parse_serial(text) for text in unread}, "spreadsheet day numbers, "
    elif periods and len(unread) * 2 > len(texts):
        stamps, form = stamps | {text: parse_period(text) for text in unread}, "periods, "
    else:
        form = ""
    read = {text: stamp for text, stamp in stamps.items() if stamp}
    if read:
        table.notes["dates"] = f"{form}like {next(iter(read))}"
    return read


def _choose_order(table: Table, stamps: dict[str, Stamp]) -> DateOrder:
    open_to_order = {
        text: stamp.days
        for text, stamp in stamps.items()
        if len(stamp.days) < len(ORDERS) or len(set(stamp.days.values())) > 1
    }
    if not open_to_order:
        return "ymd"
    fitting = [order for order in ORDERS if all(order in days for days in open_to_order.values())]
    named = table.file.options.date_order
    if not fitting and named is None:
        first, second = _contradiction(open_to_order)
        raise BadInputError(
            f"{first!r} and {second!r} cannot be in the same order of day, month and year: "
            "correct the file, or pass --date-order to quarantine the rows that do not fit"
        )
    if named and (named in fitting or not fitting):
        order = named
    else:
        order, *rivals = _likely(fitting, list(open_to_order.values()), table.kind is PRICES)
        for text, days in open_to_order.items():
            if rival := next((rival for rival in rivals if days[rival] != days[order]), None):
                raise BadInputError(
                    f"the date {text!r} could be {days[order]} or {days[rival]}, and no other date "
                    f"settles it: pass --date-order {order} or --date-order {rival}"
                )
    table.notes["dates"] += f", {_ORDER_NAMES[order]}"
    return order


def _contradiction(readings: dict[str, dict[DateOrder, dt.date]]) -> tuple[str, str]:
    narrowest = min(readings, key=lambda text: len(readings[text]))
    order = next(iter(readings[narrowest]))
    return narrowest, next(text for text, days in readings.items() if order not in days)


def _likely(orders: list[DateOrder], readings: list[dict[DateOrder, dt.date]], daily: bool) -> list[DateOrder]:
    """Taking a day for a two-digit year spreads the dates over decades, which tells the two apart."""
    year_last: list[DateOrder] = [order for order in orders if order != "ymd"]
    if not year_last or year_last == orders:
        return orders
    first, last = (len({days[order].year for days in readings}) for order in ("ymd", year_last[0]))
    if first > 2 * last:
        return year_last
    return ["ymd"] if daily and last > 2 * first else orders


def _look_up(field: str, stamps: dict[str, Stamp], order: DateOrder) -> Moments:
    def mapped(values: dict[str, dt.datetime]) -> pl.Expr:
        old, new = pl.Series(list(values), dtype=pl.String), pl.Series(list(values.values()), dtype=_WALL)
        return pl.col(field).cast(pl.String).replace_strict(old, new, default=None, return_dtype=_WALL)

    walls = {t: dt.datetime.combine(s.days[order], s.time) for t, s in stamps.items() if order in s.days}
    instants = {t: wall - offset for t, wall in walls.items() if (offset := stamps[t].offset) is not None}
    instant = mapped(instants).dt.replace_time_zone("UTC") if instants else None
    return Moments(mapped(walls), instant, any(stamp.time != dt.time() for stamp in stamps.values()))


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
