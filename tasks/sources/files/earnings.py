"""Dates of earnings, each with its time or its side of the close where the file gives one."""

import re

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.schemas import EARNINGS
from regimes.tasks.sources.files.cells import FileColumn
from regimes.tasks.sources.files.columns import NAME_THE_COLUMNS
from regimes.tasks.sources.files.dates import read_dates, with_time
from regimes.tasks.sources.files.table import FileTable, Reader
from regimes.tasks.sources.files.vocabulary import EARNINGS_FILE, REPORT_OR_NOTICE, SIDES_OF_THE_CLOSE, fold, squash

# A time with no zone waits in `local_time`, since only the home knows the ticker's exchange.
_ROWS = pl.Schema({**EARNINGS, "local_time": pl.Datetime("us")})
_SIDES = {word: side for side, words in SIDES_OF_THE_CLOSE.items() for word in words.split()}
_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "1"), True) | dict.fromkeys(("false", "no", "n", "f", "0"), False)
_DAY_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)")
_NO_DATE = f"no column holds the day of the report: call it report_date, or {NAME_THE_COLUMNS}"
_ENOUGH_TO_TELL, _NEARLY_ALL = 4, 0.9


def _arrange(columns: list[FileColumn]) -> list[FileColumn] | None:
    """No column is taken for the date just because it holds dates: it may be the quarter's end, or last year's."""
    dates = [one for one in columns if one.field == "date"]
    if len(dates) > 1 and (unclear := next((one for one in dates if squash(one.label) in REPORT_OR_NOTICE), None)):
        raise BadInputError(
            f"{unclear.label!r} could be the day of the report, or the day on which that was made known: "
            "call the report's day report_date, and the other announced_on"
        )
    if len(dates) == 1 and (named := EARNINGS_FILE.field((date := dates[0]).label)) != "date":
        is_unnamed = re.fullmatch(r"|index|unnamed: 0|column \d+", date.label.lower())
        if not (is_unnamed or (named == "time" and date.holds == "date")):
            columns = [one.named(named) if one is date else one for one in columns]
    return columns if {"date", "ticker"} & {one.field for one in columns} or dates else None


def _read(table: FileTable) -> pl.LazyFrame:
    if "date" not in table.types:
        _date_from_the_name(table)
    if "kind" in table.types:
        kind = table.text("kind")
        table.leave_out(~kind.str.contains("(?i)earn|result"), kind, "they are no reports of earnings")
    side = _side_of_the_close(table)
    if "clock" in table.types:
        table.rewrite(date=with_time(table, "clock"))
    table.frame = table.settled(table.frame)
    dates = read_dates(table, ["announced_on", "date"])
    date = dates["date"]
    # Parsing is the costly part, and several columns need its result.
    table.frame = table.settled(
        table.frame.with_columns(wall=date.wall, instant=pl.lit(None) if date.instant is None else date.instant)
    )
    date = date._replace(wall=pl.col("wall"), instant=None if date.instant is None else pl.col("instant"))
    _refuse_ends_of_periods(table, date.day)
    values = {"date": date.day, "is_after_close": side}
    if date.has_times:
        # Midnight is how a date alone gets stored.
        is_timed = date.wall.dt.time() != pl.time(0)
        values["local_time"] = pl.when(is_timed).then(date.wall)
        values |= {} if date.instant is None else {"reported_at": pl.when(is_timed).then(date.instant)}
        table.notes["times"] = "the exchange's own where no zone is given; midnight is a date alone"
    if "announced_on" in dates:
        values["announced_on"] = dates["announced_on"].day
    if "ticker" in table.types:
        values["ticker"], table.notes["ticker"] = table.symbols("ticker"), f"from the {table.labels['ticker']} column"
    else:
        values["ticker"] = table.name_from_outside("ticker")
    return table.finish(_ROWS, **values)


def _date_from_the_name(table: FileTable) -> None:
    """Nasdaq's calendar is a page for each day, and its rows do not say which."""
    days = _DAY_IN_NAME.findall(table.file.path.name)
    if not {"ticker", "time"} <= {*table.types} or any(_is_dated(table, label) for label in table.ignored):
        raise BadInputError(_NO_DATE)
    if len(days) != 1:
        raise BadInputError(f"{_NO_DATE}. One day's calendar may have the day in its name, as in 2024-03-05.csv")
    table.rewrite(date=pl.lit("-".join(days[0])))
    table.cautions.append("with no column of dates, each row is a report on the day in the file's name")


def _is_dated(table: FileTable, label: str) -> bool:
    return squash(label) != "lastyearrptdt" and any(
        one.label == label and one.holds == "date" for one in table.header.columns
    )


def _side_of_the_close(table: FileTable) -> pl.Expr:
    """Takes the words out of the columns of times, which keep what may be a clock's."""
    sides, clocks = [pl.lit(None, pl.Boolean)], []
    if "is_after_close" in table.types:
        flag = table.text("is_after_close").str.to_lowercase().str.strip_suffix(".0")
        sides.append(table.expect("is_after_close", flag.replace_strict(_FLAGS, default=None)))
    for field in (field for field in ("time", "session") if field in table.types):
        texts = [text.strip() for text in table.distinct(field)]
        words = {text: re.sub(r"[\W_]+|\bthe\b", "", fold(text)) for text in texts if not re.search(r"\d", text)}
        known = {text: _SIDES[word] for text, word in words.items() if word in _SIDES}
        cell = table.text(field)
        table.rewrite(**{f"{field}_words": pl.when(cell.is_in(list(words))).then(cell)})
        said = pl.col(f"{field}_words")
        table.faults[field] = said.is_not_null() & ~said.is_in(list(known))
        sides.append(said.replace_strict(known, default=None, return_dtype=pl.Boolean) if known else sides[0])
        clocks.append(pl.when(said.is_null()).then(cell))
    if clocks and table.collect(table.frame.select(pl.coalesce(clocks).count())).item():
        table.rewrite(clock=pl.coalesce(clocks))
    return pl.coalesce(sides)


def _refuse_ends_of_periods(table: FileTable, day: pl.Expr) -> None:
    days = table.collect(table.frame.select(day.alias("day")).unique().drop_nulls())["day"]
    if len(days) >= _ENOUGH_TO_TELL and (days == days.dt.month_end()).sum() >= len(days) * _NEARLY_ALL:
        raise BadInputError(
            f"the dates in {table.labels['date']!r} are ends of months, such as {days.dt.month_end().max()!s}, so they "
            "are the periods that were reported on: give the days on which the reports came out"
        )


read_earnings = Reader(EARNINGS_FILE, _arrange, _read)
