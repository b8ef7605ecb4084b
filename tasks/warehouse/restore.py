"""The way back from a damaged working file: the published one holds everything that it did."""

import datetime as dt
from pathlib import Path

from regimes.tasks.home import Home
from regimes.tasks.journal import exclusive
from regimes.tasks.warehouse.published import copy_database, open_published, published_date


def restore_working_file(home: Home) -> tuple[dt.date | None, Path | None]:
    """The published date, and where the former working file went."""
    with open_published(home) as db:
        day = published_date(db)
    with exclusive(home):
        aside = home.work / f"damaged-{dt.datetime.now(dt.UTC):%Y%m%d-%H%M%S}.duckdb"
        for suffix in (".wal", ""):
            if (file := Path(f"{home.working}{suffix}")).exists():
                file.rename(f"{aside}{suffix}")
        copy_database(home.published, home.working)
    return day, aside if aside.exists() else None
