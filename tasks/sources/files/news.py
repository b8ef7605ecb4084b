"""Headlines and events."""

import datetime as dt

import polars as pl

from regimes.core import schemas
from regimes.core.calendars import NEW_YORK
from regimes.core.clock import US_CLOCK
from regimes.tasks.sources.files.columns import needing
from regimes.tasks.sources.files.dates import DateColumn, in_zone, read_dates, with_time
from regimes.tasks.sources.files.names import names_a_subject
from regimes.tasks.sources.files.table import FileTable, Reader
from regimes.tasks.sources.files.vocabulary import EVENTS_FILE, NEWS_FILE

_END_OF_DAY = dt.time(23, 59, 59)
_TITLE_IN_RECORD = r"""^\{.*['"]title['"]: (?:'(.*?)'|"(.*?)")[,}].*$"""


def _read_headlines(table: FileTable) -> pl.LazyFrame:
    if "time" in table.types:
        table.rewrite(date=with_time(table, "time"))
    values = {
        "published_at": _known_at(table, read_dates(table, ["date"])["date"]),
        "publisher": table.text("publisher").str.replace(_TITLE_IN_RECORD, "${1}${2}"),
    }
    if "ticker" in table.types:
        # One cell may list several tickers, and each gets the headline.
        tickers = pl.col("ticker").cast(pl.String).str.replace_all(r"""[\[\]"$]""", "").str.replace_all("[;|]", ",")
        table.frame = table.frame.with_columns(tickers.str.split(",")).explode("ticker")
        values["ticker"], table.notes["ticker"] = table.symbols("ticker"), f"from the {table.labels['ticker']} column"
    elif table.file.options.ticker or names_a_subject(table.file.path):
        values["ticker"] = table.name_from_outside("ticker")
    else:
        table.notes["ticker"] = "market-wide, as the file names none"
    return table.finish(schemas.HEADLINES, **values)


def _read_events(table: FileTable) -> pl.LazyFrame:
    dates = read_dates(table, ["announced_at", "date"])
    announced = {"announced_at": _known_at(table, dates["announced_at"])} if "announced_at" in dates else {}
    return table.finish(schemas.EVENTS, date=dates["date"].day, kind=table.text("kind").str.to_lowercase(), **announced)


def _known_at(table: FileTable, moments: DateColumn) -> pl.Expr:
    """Midnight is how a date alone gets stored, and taking it at its word would know the news too early."""
    table.notes["times"] = "New York's where no zone is given; a date alone is the end of that day"
    wall = moments.wall.cast(pl.Datetime("us"))
    in_new_york = in_zone(wall, NEW_YORK.key)
    timed = in_new_york if moments.instant is None else pl.coalesce(moments.instant, in_new_york)
    return pl.when(wall.dt.time() == dt.time()).then(US_CLOCK.instants(moments.day, _END_OF_DAY)).otherwise(timed)


read_headlines = Reader(NEWS_FILE, needing("headline", "date"), _read_headlines)
read_events = Reader(EVENTS_FILE, needing("date"), _read_events)
