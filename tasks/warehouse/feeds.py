"""The `feeds` table: what each provider has been asked for, and how that went."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

import polars as pl

from regimes.tasks.warehouse.database import Database


@dataclass(frozen=True)
class Feed:
    provider: str
    name: str
    dataset: str
    asked_for: dt.date | None = None
    delivered_for: dt.date | None = None
    delivered_at: dt.datetime | None = None
    history_from: dt.date | None = None
    has_vintages: bool = False
    unknown_nights: int = 0
    error: str | None = None
    cik: int | None = None
    cik_from: dt.date | None = None
    whole_until: dt.datetime | None = None


def load_feeds(db: Database, provider: str, dataset: str, names: Iterable[str]) -> list[Feed]:
    stored = db.frame("FROM feeds WHERE provider = $provider", provider=provider)
    known = {row["name"]: Feed(**row) for row in stored.iter_rows(named=True)}
    return [replace(known.get(name) or Feed(provider, name, dataset), dataset=dataset) for name in names]


def save_feeds(db: Database, feeds: Iterable[Feed]) -> None:
    if rows := [asdict(feed) for feed in feeds]:
        db.execute(
            "MERGE INTO feeds USING rows AS fetched USING (provider, name) "
            "WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT BY NAME",
            rows=pl.DataFrame(rows, infer_schema_length=None),
        )
