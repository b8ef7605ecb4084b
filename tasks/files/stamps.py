"""One cell as a date, with its time of day and offset if it has them."""

import datetime as dt
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from regimes.tasks.files.options import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
YEARS = range(1700, 3000)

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
_TIME = re.compile(
    r"(?:^|(?<=\d)t|\s+at\s+|[\s,]+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    rf"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?:(?P<zone>{'|'.join(_ZONE_HOURS)})\b)?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?(?=\s|$)"
)
_COMPACT_TIME = re.compile(r"^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)?(z?)$")
_FILLER = re.compile(r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?|\b(?:of|de)\b")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b")
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-/.] ?| )(\d\d?)\2(\d{4}|\d\d?)\.?")
_COMPACT = (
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


def fold(text: str) -> str:
    """Lower case, without accents or typographic spaces and dashes."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub("[\u2010-\u2015\u2212]", "-", plain).casefold().strip()


def on_day(day: dt.date | None) -> Stamp | None:
    return Stamp(dict.fromkeys(ORDERS, day)) if day else None


@lru_cache(maxsize=2**16)
def parse_stamp(text: str) -> Stamp | None:
    if not 6 <= len(text) <= 64:
        return None
    text = _COMPACT_TIME.sub(lambda m: f"{m[1]} {m[2]}:{m[3]}:{m[4] or '00'}{m[5]}", fold(text).lstrip("'"))
    clock = _TIME.search(text)
    if clock:
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    days = _days(" ".join(_ORDINAL.sub("", _FILLER.sub("", text)).split()).strip(" ,"))
    if not days:
        return None
    try:
        return Stamp(days, _time(clock), _offset(clock)) if clock else Stamp(days)
    except ValueError:
        return None


def parse_period(text: str) -> Stamp | None:
    """A month, quarter or year, as its first day."""
    for pattern in _PERIODS:
        if match := pattern.fullmatch(fold(text)):
            part = match.groupdict()
            if part.get("name"):
                return on_day(_day(part["year"], _MONTHS.get(part["name"], 0), 1))
            month = int(part["quarter"]) * 3 - 2 if part["quarter"] else part["month"] or 1
            return on_day(_day(part["year"], month, 1))
    return None


def _days(text: str) -> dict[DateOrder, dt.date]:
    for pattern in (_NUMERIC, *_COMPACT):
        if match := pattern.fullmatch(text):
            first, _, second, third = match.groups()
            if len(first) == 4:
                day = _day(first, second, third) if len(third) <= 2 else None
                return dict.fromkeys(ORDERS, day) if day else {}
            year_first = _day(first, second, third) if len(third) <= 2 else None
            readings = (_day(third, second, first), _day(third, first, second), year_first)
            return {order: day for order, day in zip(ORDERS, readings, strict=True) if day}
    for pattern in _NAMED:
        if match := pattern.fullmatch(text):
            day = _day(match["year"], _MONTHS.get(match["month"], 0), match["day"])
            return dict.fromkeys(ORDERS, day) if day else {}
    return {}


def _day(year: str, month: str | int, day: str | int) -> dt.date | None:
    full_year = int(year)
    if len(year) == 2:
        latest = dt.datetime.now(dt.UTC).year + _YEARS_AHEAD
        full_year = latest - (latest - full_year) % 100
    try:
        return dt.date(full_year, int(month), int(day)) if full_year in YEARS else None
    except ValueError:
        return None


def _time(clock: re.Match[str]) -> dt.time:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    microsecond = int((clock["part"] or "").ljust(6, "0")[:6])
    return dt.time(hour, int(clock["minute"]), int(clock["second"] or 0), microsecond)


def _offset(clock: re.Match[str]) -> dt.timedelta | None:
    if clock["sign"]:
        offset = dt.timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return -offset if clock["sign"] == "-" else offset
    hours = _ZONE_HOURS.get(clock["zone"])
    return None if hours is None else dt.timedelta(hours=hours)
