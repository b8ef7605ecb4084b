"""Headlines and events."""

import datetime as dt

import polars as pl

from regimes.core import schemas
from regimes.core.calendars import NEW_YORK, at_new_york
from regimes.tasks.sources.files.columns import needing
from regimes.tasks.sources.files.dates import Moments, in_zone, read_dates
from regimes.tasks.sources.files.names import names_a_subject
from regimes.tasks.sources.files.table import Reader, Reading, Table
from regimes.tasks.sources.files.vocabulary import EVENTS, HEADLINES

_END_OF_DAY = dt.time(23, 59, 59)
_TITLE_IN_RECORD = r"""^\{.*['"]title['"]: (?:'(.*?)'|"(.*?)")[,}].*$"""


def _read_headlines(table: Table) -> Reading:
    if "time" in table.types:
        table.rewrite(date=_with_time(table))
    moments = read_dates(table, ["date"])["date"]
    values = {field: table.text(field) for field in ("headline", "publisher", "url") if field in table.types}
    values["published_at"] = _known_at(table, moments)
    if "publisher" in values:
        values["publisher"] = values["publisher"].str.replace(_TITLE_IN_RECORD, "${1}${2}")
    if "ticker" not in table.types:
        if table.file.options.ticker or names_a_subject(table.file.path):
            values["ticker"] = table.name_from_outside("ticker")
        table.notes.setdefault("ticker", "market-wide, as the file names none")
        return table.finish(schemas.HEADLINES, values)
    # One cell may list several tickers, and each gets the headline.
    table.rewrite(
        ticker=pl.col("ticker").cast(pl.String).str.replace_all(r"""[\[\]"$]""", "").str.replace_all("[;|]", ",")
    )
    table.frame = table.frame.with_columns(pl.col("ticker").str.split(",")).explode("ticker")
    table.notes["ticker"] = f"from the {table.labels['ticker']} column"
    return table.finish(schemas.HEADLINES, values | {"ticker": table.symbols("ticker")})


def _read_events(table: Table) -> Reading:
    dates = read_dates(table, ["announced_at", "date"])
    values = {field: table.text(field) for field in ("kind", "description") if field in table.types}
    values["date"] = dates["date"].day
    if "kind" in values:
        values["kind"] = values["kind"].str.to_lowercase()
    if "announced_at" in dates:
        values["announced_at"] = _known_at(table, dates["announced_at"])
    return table.finish(schemas.EVENTS, values)


def _with_time(table: Table) -> pl.Expr:
    date, time = table.text("date"), table.text("time")
    is_whole_stamp = time.str.contains(r"^[0-9]{9}|^[0-9]+[-/.][0-9]+[-/.]")
    joined = pl.concat_str(date.str.replace(r"[ T]00:00:00(\.0+)?$", ""), time, separator=" ")
    has_own_time = date.str.contains(":") & ~date.str.contains("00:00:00")
    return pl.when(has_own_time).then(date).when(is_whole_stamp).then(time).otherwise(pl.coalesce(joined, date))


def _known_at(table: Table, moments: Moments) -> pl.Expr:
    """Midnight is how a date alone gets stored, and taking it at its word would know the news too early."""
    table.notes["times"] = "New York's where no zone is given; a date alone is the end of that day"
    wall = moments.wall.cast(pl.Datetime("us"))
    in_new_york = in_zone(wall, NEW_YORK.key)
    timed = in_new_york if moments.instant is None else pl.coalesce(moments.instant, in_new_york)
    return pl.when(wall.dt.time() == dt.time()).then(at_new_york(moments.day, _END_OF_DAY)).otherwise(timed)


read_headlines = Reader(HEADLINES, needing("headline", "date"), _read_headlines)
read_events = Reader(EVENTS, needing("date"), _read_events)
