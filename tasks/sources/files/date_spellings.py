"""The ways to write a date in one cell, with its time of day and offset if it has them."""

import datetime as dt
import re
from functools import lru_cache
from typing import NamedTuple

import dateutil.parser

from regimes.tasks.sources.files.options import DateOrder
from regimes.tasks.sources.files.vocabulary import fold

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

_YEARS = range(1700, 3000)
_SECONDS_A_YEAR = 31_556_952
_UNIX_ZERO, _SPREADSHEET_ZERO = dt.date(1970, 1, 1), dt.date(1899, 12, 30)
_YEARS_AHEAD = 10  # a two-digit year is the latest that is no further ahead than this
_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro januari janner",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # French for both June and July
}
# New York's own abbreviations are left without an offset: people write EST all year round.
_ZONE_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "hkt": 8, "sgt": 8, "jst": 9, "cdt": -5,
    "pst": -8, "pdt": -7, "et": None, "est": None, "edt": None,
}  # fmt: skip
_CLOCK = re.compile(
    r"(?:^|(?<=\d)t|\s+at\s+|[\s,]+)(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]\.?m\b\.?)?)"
    rf"\s*(?:(?P<zone>{'|'.join(_ZONE_HOURS)})\b)?\s*(?P<offset>[+-][01]?\d(?::?[0-5]\d)?)?(?=\s|$)"
)
_COMPACT_TIME = re.compile(r"^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)?(z?)$")
_FILLER = re.compile(r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?|\b(?:of|de)\b")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b")
_NUMERIC = (
    re.compile(r"(\d{4}|\d\d?)([-/.] ?| )(\d\d?)\2(\d{4}|\d\d?)\.?"),
    re.compile(r"((?:1[789]|2\d)\d\d)()(0\d|1[012])(\d\d)"),
    re.compile(r"(\d\d)()(\d\d)((?:19|20)?\d\d)"),
    re.compile(r"(\d{4})(年)(\d\d?)月(\d\d?)日"),
)
_GAP = r"[-/.,' ]*"
_NAMED = (
    re.compile(rf"(?P<day>\d\d?){_GAP}(?P<month>[a-z]+){_GAP}(?P<year>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<month>[a-z]+){_GAP}(?P<day>\d\d?)\b{_GAP}(?P<year>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<year>\d{{4}}){_GAP}(?P<month>[a-z]+){_GAP}(?P<day>\d\d?)"),
)
_PERIODS = (
    re.compile(r"(?P<year>\d{4})(?:(?:[-/m]|(?=\d\d))(?P<month>\d\d?)|[- ]?q(?P<quarter>[1-4])|[- ](?P<name>[a-z]+))?"),
    re.compile(r"(?:(?P<month>\d\d?)[-/]|q(?P<quarter>[1-4])[- ])(?P<year>\d{4})"),
    re.compile(rf"(?P<name>[a-z]+){_GAP}(?P<year>\d{{4}}|\d\d)"),
)


class Stamp(NamedTuple):
    days: dict[DateOrder, dt.date]
    """The day under each order in which the text is a real date."""
    time: dt.time = dt.time()
    offset: dt.timedelta | None = None


def _on_day(day: dt.date | None) -> Stamp | None:
    return Stamp(dict.fromkeys(ORDERS, day)) if day else None


@lru_cache(maxsize=2**16)
def parse_stamp(text: str) -> Stamp | None:
    if not 6 <= len(text) <= 64:
        return None
    text = _COMPACT_TIME.sub(lambda m: f"{m[1]} {m[2]}:{m[3]}:{m[4] or '00'}{m[5]}", fold(text).lstrip("'"))
    clock = _CLOCK.search(text)
    if clock:
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    days = _days(" ".join(_ORDINAL.sub("", _FILLER.sub("", text)).split()).strip(" ,"))
    if not days:
        return None
    try:
        return Stamp(days, *_clock(*clock.groups(""))) if clock else Stamp(days)
    except ValueError:
        return None


def parse_period(text: str) -> Stamp | None:
    """A month, quarter or year, as its first day."""
    for pattern in _PERIODS:
        if match := pattern.fullmatch(fold(text)):
            part = match.groupdict()
            if part.get("name"):
                return _on_day(_day(part["year"], _MONTHS.get(part["name"], 0), 1))
            month = int(part["quarter"]) * 3 - 2 if part["quarter"] else part["month"] or 1
            return _on_day(_day(part["year"], month, 1))
    return None


def parse_epoch(text: str, per_second: int) -> Stamp | None:
    match = re.fullmatch(r"(-?\d{1,19})(\.0*)?", text)
    return _counted(_UNIX_ZERO, int(match[1]) // per_second, dt.timedelta()) if match else None


def parse_serial(text: str) -> Stamp | None:
    """A spreadsheet's day number."""
    return _counted(_SPREADSHEET_ZERO, round(float(text) * 86400)) if re.fullmatch(r"\d{5}(\.\d+)?", text) else None


def _counted(zero: dt.date, seconds: int, offset: dt.timedelta | None = None) -> Stamp | None:
    if zero.year + seconds // _SECONDS_A_YEAR not in _YEARS:
        return None
    moment = dt.datetime.combine(zero, dt.time()) + dt.timedelta(seconds=seconds)
    return Stamp(dict.fromkeys(ORDERS, moment.date()), moment.time(), offset)


def _days(text: str) -> dict[DateOrder, dt.date]:
    # Libraries guess another order when a date does not fit the one asked for, so each is tried here.
    readings: list[dt.date | None] = [None] * len(ORDERS)
    if match := next(filter(None, (pattern.fullmatch(text) for pattern in _NUMERIC)), None):
        first, _, second, third = match.groups()
        year_first = _day(first, second, third) if len(third) <= 2 else None
        year_last = [year_first] * 2 if len(first) == 4 else [_day(third, second, first), _day(third, first, second)]
        readings = [*year_last, year_first]
    elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _NAMED)), None):
        readings = [_day(match["year"], _MONTHS.get(match["month"], 0), match["day"])] * len(ORDERS)
    return {order: day for order, day in zip(ORDERS, readings, strict=True) if day}


def _day(year: str, month: str | int, day: str | int) -> dt.date | None:
    full_year = int(year)
    if len(year) == 2:
        latest = dt.datetime.now(dt.UTC).year + _YEARS_AHEAD
        full_year = latest - (latest - full_year) % 100
    try:
        return dt.date(full_year, int(month), int(day)) if full_year in _YEARS else None
    except ValueError:
        return None


@lru_cache(maxsize=2**12)
def _clock(time: str, zone: str, offset: str) -> tuple[dt.time, dt.timedelta | None]:
    offset = offset.zfill(5) if len(offset) == 4 else offset  # +530
    # The zone's name is kept from dateutil, which would read GMT+2 as two hours behind.
    read, hours = dateutil.parser.parse(f"{time} {offset}"), _ZONE_HOURS.get(zone)
    return read.time(), read.utcoffset() if offset or hours is None else dt.timedelta(hours=hours)
