"""The table `daily_rates`: every currency in the home's own, day by day."""

from collections.abc import Collection

import polars as pl

from regimes.core.columns import Column, Table, Unit, number, schema_of
from regimes.core.money.rates import OLDEST_DAYS, Rates

DAILY_RATES = Table(
    "daily_rates",
    "One row per currency and calendar day: what it was worth in {market.currency}, as that day knew it. "
    "A currency that the home needs has a row even when it has no rate.",
    (
        Column("date", pl.Date, "The day", is_required=True),
        Column("currency", pl.String, "The currency's code", is_required=True),
        number(
            "rate",
            Unit.MULTIPLE,
            "{market.currency} for one of that currency",
            note=f"NULL with no rate of the last {OLDEST_DAYS} days.",
        ),
        Column("rate_date", pl.Date, "Day of the newest rate that was out by the day's cutoff"),
        Column("is_stale", pl.Boolean, "Whether two or more of the ECB's days have passed since then"),
    ),
)
_SCHEMA = schema_of(DAILY_RATES.columns)


def daily_rates(rates: Rates, days: pl.Series, into: str, needed: Collection[str]) -> pl.DataFrame:
    frames = [_SCHEMA.to_frame()]
    for currency in sorted({*rates.currencies, *needed} - {into}):
        rows = rates.on(days, currency, into).with_columns(date=days, currency=pl.lit(currency))
        frames.append((rows if currency in needed else rows.drop_nulls("rate")).select(_SCHEMA.names()))
    return pl.concat(frames)
