"""FRED's API and public CSV, built from one series' rows, with the real service's limits and clipping."""

import datetime as dt
from xml.sax.saxutils import quoteattr

import polars as pl

from support.providers.replies import Reply

_FOREVER = dt.date(9999, 12, 31)
_MOST_VINTAGES, _MOST_ROWS, _MOST_DATES = 2000, 100_000, 10_000
_START, _END = pl.col("realtime_start"), pl.col("realtime_end")


def _xml(element, status=200):
    return Reply(status, f'<?xml version="1.0" encoding="utf-8" ?>\n{element}', {"Content-Type": "text/xml"})


def error(message):
    return _xml(f'<error code="400" message={quoteattr("Bad Request.  " + message)} />', 400)


NO_SUCH_SERIES = error("The series does not exist.")
WRONG_KEY = error("The value for variable api_key is not registered.")
_NO_VINTAGES = error("The series does not exist in ALFRED but may exist in FRED.")


def public_csv(series_id, rows):
    latest = rows.sort("observation_date", "realtime_start").unique(
        "observation_date", keep="last", maintain_order=True
    )
    return Reply(200, latest.select("observation_date", pl.col("value").alias(series_id)).write_csv())


def vintage_dates(rows, query):
    dates = rows["realtime_start"].drop_nulls().unique().sort()
    if dates.is_empty():
        return _NO_VINTAGES
    lines = dates.to_frame().select(pl.format("<vintage_date>{}</vintage_date>", _START))
    return page("vintage_dates", lines.to_series(), query, _MOST_DATES)


def observations(rows, query, today):
    start, end = (dt.date.fromisoformat(query.get(name, str(today))) for name in ("realtime_start", "realtime_end"))
    if any(today < day < _FOREVER for day in (start, end)):
        return error("A real-time date can not be after today's date unless it is 9999-12-31.")
    vintages = rows["realtime_start"].drop_nulls().unique()
    if "realtime_start" in query and (vintages.is_empty() or end < vintages.min()):
        return _NO_VINTAGES
    if (count := vintages.is_between(start, end).sum()) > _MOST_VINTAGES:
        return error(f"There are {count} vintage dates in the specified real-time period. The most is 2000.")

    superseded = _START.shift(-1).over("observation_date") - dt.timedelta(days=1)
    line = pl.format(
        '<observation realtime_start="{}" realtime_end="{}" date="{}" value="{}"/>',
        _START.clip(lower_bound=start),
        _END.clip(upper_bound=end),
        "observation_date",
        pl.col("value").cast(pl.String).fill_null("."),
    )
    lines = (
        rows.with_columns(_START.fill_null(today))
        .sort("observation_date", "realtime_start")
        .with_columns(realtime_end=superseded.fill_null(_FOREVER))
        .filter(end >= _START, start <= _END)
        .select(line)
    )
    return page("observations", lines.to_series(), query, _MOST_ROWS)


def page(tag, lines, query, limit):
    offset = int(query.get("offset", 0))
    body = "\n".join(lines[offset : offset + limit])
    return _xml(f'<{tag} count="{len(lines)}" offset="{offset}" limit="{limit}">\n{body}\n</{tag}>')
