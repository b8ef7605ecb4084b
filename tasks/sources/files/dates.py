"""A file's date columns, read under one order of day, month and year, and in any time zone that it states."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import available_timezones

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.core.errors import BadInputError
from regimes.tasks.sources.files import date_spellings as spellings
from regimes.tasks.sources.files.cells import NULL_SPELLINGS
from regimes.tasks.sources.files.date_spellings import ORDERS, ZONES, Stamp
from regimes.tasks.sources.files.options import DateOrder
from regimes.tasks.sources.files.table import FileTable
from regimes.tasks.sources.files.vocabulary import PRICE_FILE

_EPOCH = re.compile(r"-?\d{9,19}(\.0*)?")
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[012])")
_ISO_LENGTH, _ANY_DAY = 10, dt.date(2000, 1, 1)
_WALL = pl.Datetime("us")
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
# Over a whole column, a winter or summer abbreviation stands for the place.
_PLACES = {short: place for place, shorts in ZONES.items() for short in shorts}
_ZONE_IN_HEADING = re.compile(r"\(([A-Z]{1,3}T)\)|(?i:(utc|gmt))")


class DateColumn(NamedTuple):
    wall: pl.Expr
    """The day, or the day and time, as written."""
    instant: pl.Expr | None = None
    """The same in UTC, in the rows that give a zone. None when no row does."""
    has_times: bool = False

    @property
    def day(self) -> pl.Expr:
        return self.wall.cast(pl.Date)


def read_dates(table: FileTable, fields: Sequence[str], *, periods: bool = False) -> dict[str, DateColumn]:
    """Those of `fields` that the table has. With `periods`, a month, quarter or year is its first day."""
    moments: dict[str, DateColumn] = {}
    stamps: dict[str, dict[str, Stamp]] = {}
    for field in (field for field in fields if field in table.types):
        column, kind = pl.col(field), table.types[field]
        if isinstance(kind, pl.Datetime):
            instant = column.dt.convert_time_zone("UTC").cast(INSTANT) if kind.time_zone else None
            moments[field] = DateColumn(column.dt.replace_time_zone(None).cast(_WALL), instant, True)
        elif kind in (pl.Date, pl.Null):
            moments[field] = DateColumn(column.cast(pl.Date))
        elif _is_iso(texts := table.distinct(field)) and kind == pl.String:
            moments[field] = DateColumn(column.str.to_date("%Y-%m-%d", cache=False))
            table.notes.setdefault("dates", "YYYY-MM-DD")
        elif kind == pl.String and (timed := _iso_with_times(column, texts)):
            moments[field], table.notes["dates"] = timed, f"like {texts[0]}"
        else:
            stamps[field] = _parse_column(table, texts.to_list(), periods)
    order = _choose_order(table, {text: s for column in stamps.values() for text, s in column.items()})
    for field, read in stamps.items():
        moments[field] = _look_up(pl.col(field), read, order)
        table.expect(field, moments[field].wall)
    return {field: _in_stated_zone(table, field, read) for field, read in moments.items()}


def with_time(table: FileTable, field: str) -> pl.Expr:
    """The date's text, with the time that stands in a column of its own."""
    date, time = table.text("date"), table.text(field)
    is_whole_stamp = time.str.contains(r"^[0-9]{9}|^[0-9]+[-/.][0-9]+[-/.]")
    joined = pl.concat_str(date.str.replace(r"[ T]00:00:00(\.0+)?$", ""), time, separator=" ")
    has_own_time = date.str.contains(":") & ~date.str.contains("00:00:00")
    return pl.when(has_own_time).then(date).when(is_whole_stamp).then(time).otherwise(pl.coalesce(joined, date))


def _in_stated_zone(table: FileTable, field: str, moments: DateColumn) -> DateColumn:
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


def _iso_with_times(column: pl.Expr, texts: pl.Series) -> DateColumn | None:
    """Years of stamps may all differ, but share few times of day. Only those are parsed one by one."""
    if not _is_iso(texts.str.head(_ISO_LENGTH).unique()):
        return None
    stamps = {tail: spellings.parse_stamp(f"{_ANY_DAY}{tail}") for tail in texts.str.slice(_ISO_LENGTH).unique()}
    if not all(stamps.values()):
        return None
    times = _look_up(column.str.slice(_ISO_LENGTH), stamps, "ymd")
    shift = column.str.head(_ISO_LENGTH).str.to_date("%Y-%m-%d") - _ANY_DAY
    return times._replace(wall=times.wall + shift, instant=None if times.instant is None else times.instant + shift)


def _parse_column(table: FileTable, texts: list[str], periods: bool) -> dict[str, Stamp]:
    stamps = {text: spellings.parse_stamp(text) for text in texts}
    unread = [text for text, stamp in stamps.items() if not stamp]
    epochs = sorted(abs(float(text)) for text in unread if _EPOCH.fullmatch(text))
    if periods and all(map(_YEAR_AND_MONTH.fullmatch, texts)):  # 201001 could pass for a day
        unread = texts
    form = ""
    if len(epochs) * 2 > len(texts):
        per_second = next(unit for unit in (1, 10**3, 10**6, 10**9) if epochs[len(epochs) // 2] < unit * 1e10)
        stamps, form = {text: spellings.parse_epoch(text, per_second) for text in texts}, "Unix time, "
    elif sum(bool(spellings.parse_serial(text)) for text in unread) * 2 > len(texts):
        stamps, form = stamps | {text: spellings.parse_serial(text) for text in unread}, "spreadsheet day numbers, "
    elif periods and len(unread) * 2 > len(texts):
        stamps, form = stamps | {text: spellings.parse_period(text) for text in unread}, "periods, "
    if read := {text: stamp for text, stamp in stamps.items() if stamp}:
        table.notes["dates"] = f"{form}like {next(iter(read))}"
    return read


def _choose_order(table: FileTable, stamps: dict[str, Stamp]) -> DateOrder:
    open_to_order = {text: stamp for text, stamp in stamps.items() if len(set(map(stamp.get, ORDERS))) > 1}
    if not open_to_order:
        return "ymd"
    fitting = [order for order in ORDERS if all(order in stamp for stamp in open_to_order.values())]
    named = table.file.options.date_order
    if named and (named in fitting or not fitting):
        order = named
    elif fitting:
        order, *rivals = _likely(fitting, list(open_to_order.values()), table.kind is PRICE_FILE)
        for text, stamp in open_to_order.items():
            if rival := next((rival for rival in rivals if stamp[rival] != stamp[order]), None):
                raise BadInputError(
                    f"the date {text!r} could be {stamp[order].date()} or {stamp[rival].date()}, and no other date "
                    f"settles it: pass --date-order {order} or --date-order {rival}"
                )
    else:
        narrowest = min(open_to_order, key=lambda text: len(stamps[text]))
        other = next(text for text in open_to_order if next(iter(stamps[narrowest])) not in stamps[text])
        raise BadInputError(
            f"{narrowest!r} and {other!r} cannot be in the same order of day, month and year: "
            "correct the file, or pass --date-order to quarantine the rows that do not fit"
        )
    table.notes["dates"] += f", {_ORDER_NAMES[order]}"
    return order


def _likely(orders: list[DateOrder], stamps: list[Stamp], daily: bool) -> list[DateOrder]:
    """Taking a day for a two-digit year spreads the dates over decades, which tells the two apart."""
    year_last: list[DateOrder] = [order for order in orders if order != "ymd"]
    if not year_last or year_last == orders:
        return orders
    first, last = (len({stamp[order].year for stamp in stamps}) for order in ("ymd", year_last[0]))
    if first > 2 * last:
        return year_last
    return ["ymd"] if daily and last > 2 * first else orders


def _look_up(column: pl.Expr, stamps: dict[str, Stamp], order: DateOrder) -> DateColumn:
    def mapped(values: dict[str, dt.datetime]) -> pl.Expr:
        old, new = pl.Series(list(values), dtype=pl.String), pl.Series(list(values.values()), dtype=_WALL)
        return column.cast(pl.String).replace_strict(old, new, default=None, return_dtype=_WALL)

    moments = {text: stamp[order] for text, stamp in stamps.items() if order in stamp}
    walls = {text: moment.replace(tzinfo=None) for text, moment in moments.items()}
    instants = {t: walls[t] - offset for t, moment in moments.items() if (offset := moment.utcoffset()) is not None}
    has_times = any(moment.time() != dt.time() for stamp in stamps.values() for moment in stamp.values())
    return DateColumn(mapped(walls), mapped(instants).dt.replace_time_zone("UTC") if instants else None, has_times)


def in_zone(wall: pl.Expr, zone: str) -> pl.Expr:
    """The time on that zone's clocks, in UTC. An hour that they skipped is read as the next one."""
    return pl.coalesce(
        moment.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        for moment in (wall, wall + dt.timedelta(hours=1))
    ).dt.convert_time_zone("UTC")


def _zone(name: str) -> str:
    if name.lower() in _PLACES or ("/" in name and name in available_timezones()):
        return _PLACES.get(name.lower(), name)
    raise BadInputError(
        f"the time zone {name[:40]!r} is unknown or ambiguous: write each time with its offset, as in 09:30-06:00, "
        "and remove the zone"
    )
