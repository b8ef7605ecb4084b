"""Which stories were public at an instant."""

import datetime as dt

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.core.errors import BadInputError


def in_utc(instant: dt.datetime) -> dt.datetime:
    if instant.utcoffset() is None:
        raise BadInputError(f"the time {instant.isoformat()} names no time zone")
    return instant.astimezone(dt.UTC)


def stories_at(scored: pl.DataFrame, instants: pl.DataFrame, horizon: dt.timedelta) -> pl.DataFrame:
    """For each distinct `instant`, each story's first sighting within `horizon`, with its `age`."""
    published, instant = pl.col("published_at"), pl.col("instant")
    sightings = (
        scored.drop_nulls(["published_at", "headline"])
        .select(published.cast(INSTANT), "story", "headline", "publisher", "ticker", "url", "score", "themes")
        # The full order makes the choice among simultaneous repeats independent of the order of the rows.
        .sort("published_at", "story", "headline", "publisher", "ticker", "url", nulls_last=True)
        .with_columns(seen_before=published.shift().over("story"))
    )
    times = sightings["published_at"]
    first = times.search_sorted(instants["instant"] - horizon, side="left")
    end = times.search_sorted(instants["instant"], side="right")
    return (
        instants.with_columns(first=first, end=end)
        .select("instant", sighting=pl.int_ranges("first", "end", dtype=pl.UInt32))
        .explode("sighting")
        .join(sightings.with_row_index("sighting"), on="sighting", maintain_order="left")
        .filter((pl.col("seen_before") < instant - horizon).fill_null(True))
        .with_columns(age=instant - published)
        .drop("sighting", "seen_before")
        # Polars sums a sorted group in one piece, which fixes the last decimal of a mean score.
        .sort("instant", maintain_order=True)
    )
