"""The ways to write a date in one cell, with its time of day and offset if it has them."""

import datetime as dt
import re
from functools import lru_cache
from typing import get_args

import dateutil.parser

from regimes.tasks.sources.files.options import DateOrder
from regimes.tasks.sources.files.vocabulary import fold

ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
# A cell's moment under each order in which it is a real date, with its offset if it gives one. Empty if it is no date.
Stamp = dict[DateOrder, dt.datetime]
# Each place's abbreviations, with the hours ahead of UTC of those that fix them. CST and IST each have several places.
# New York's fix none: people write EST all year round.
ZONES: dict[str, dict[str, int | None]] = {
    "UTC": {"z": 0, "utc": 0, "gmt": 0},
    "America/New_York": {"et": None, "est": None, "edt": None},
    "America/Chicago": {"ct": None, "cdt": -5},
    "America/Los_Angeles": {"pt": None, "pst": -8, "pdt": -7},
    "Europe/London": {"bst": 1},
    "Europe/Berlin": {"cet": 1, "cest": 2},
    "Asia/Hong_Kong": {"hkt": 8, "sgt": 8},
    "Asia/Tokyo": {"jst": 9},
}

_YEARS = range(1700, 3000)
_SECONDS_A_YEAR = 31_556_952
_UNIX_ZERO, _SPREADSHEET_ZERO = dt.datetime(1970, 1, 1, tzinfo=dt.UTC), dt.datetime.fromisoformat("1899-12-30")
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
_ZONE_HOURS = {short: hours for shorts in ZONES.values() for short, hours in shorts.items() if hours is not None}
_CLOCK = re.compile(
    r"(?:^|(?<=\d)t|\s+at\s+|[\s,]+)(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]\.?m\b\.?)?)"
    rf"\s*(?:(?P<zone>{'|'.join(_ZONE_HOURS)}|e[sd]?t)\b)?\s*(?P<offset>[+-][01]?\d(?::?[0-5]\d)?)?(?=\s|$)"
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


@lru_cache(maxsize=2**16)
def parse_stamp(text: str) -> Stamp:
    if not 6 <= len(text) <= 64:
        return {}
    text = _COMPACT_TIME.sub(lambda m: f"{m[1]} {m[2]}:{m[3]}:{m[4] or '00'}{m[5]}", fold(text).lstrip("'"))
    if clock := _CLOCK.search(text):
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    days = _days(" ".join(_ORDINAL.sub("", _FILLER.sub("", text)).split()).strip(" ,"))
    try:
        return _stamp(days, _clock(*clock.groups("")) if clock and days else dt.time())
    except ValueError:
        return {}


def parse_period(text: str) -> Stamp:
    """A month, quarter or year, as its first day."""
    if not (match := _first_match(_PERIODS, fold(text))):
        return {}
    name, quarter, month = map(match.groupdict().get, ("name", "quarter", "month"))
    first_month = _MONTHS.get(name, 0) if name else int(quarter) * 3 - 2 if quarter else month or 1
    return _stamp([_day(match["year"], first_month, 1)] * len(ORDERS), dt.time())


def parse_epoch(text: str, per_second: int) -> Stamp:
    match = re.fullmatch(r"(-?\d{1,19})(\.0*)?", text)
    return _counted(_UNIX_ZERO, int(match[1]) // per_second) if match else {}


def parse_serial(text: str) -> Stamp:
    """A spreadsheet's day number, which a time from another column may follow."""
    number, _, clock = text.partition(" ")
    if clock and (day := parse_serial(number)):
        return parse_stamp(f"{day['ymd'].date()} {clock}")
    return _counted(_SPREADSHEET_ZERO, round(float(text) * 86400)) if re.fullmatch(r"\d{5}(\.\d+)?", text) else {}


def _counted(zero: dt.datetime, seconds: int) -> Stamp:
    is_in_range = zero.year + seconds // _SECONDS_A_YEAR in _YEARS
    return dict.fromkeys(ORDERS, zero + dt.timedelta(seconds=seconds)) if is_in_range else {}


def _stamp(days: list[dt.date | None], time: dt.time) -> Stamp:
    return {order: dt.datetime.combine(day, time) for order, day in zip(ORDERS, days, strict=False) if day}


def _first_match(patterns: tuple[re.Pattern[str], ...], text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in patterns)), None)


def _days(text: str) -> list[dt.date | None]:
    """Under each of the `ORDERS`. Libraries guess another when a date does not fit the one asked for."""
    if match := _first_match(_NUMERIC, text):
        first, _, second, third = match.groups()
        year_first = _day(first, second, third) if len(third) <= 2 else None
        year_last = [year_first] * 2 if len(first) == 4 else [_day(third, second, first), _day(third, first, second)]
        return [*year_last, year_first]
    match = _first_match(_NAMED, text)
    return [_day(match["year"], _MONTHS.get(match["month"], 0), match["day"])] * len(ORDERS) if match else []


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
def _clock(time: str, zone: str, offset: str) -> dt.time:
    offset = offset.zfill(5) if len(offset) == 4 else offset  # +530
    # The zone's name is kept from dateutil, which would read GMT+2 as two hours behind.
    read: dt.datetime = dateutil.parser.parse(f"{time} {offset}")
    ahead = dt.timedelta(hours=_ZONE_HOURS[zone]) if zone in _ZONE_HOURS and not offset else read.utcoffset()
    return read.time().replace(tzinfo=None if ahead is None else dt.timezone(ahead))
