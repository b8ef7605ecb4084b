"""Copies of the published tables, kept up to date in files or in PostgreSQL. A writer is imported only when used."""

from importlib.util import find_spec
from pathlib import Path

from regimes.core.errors import BadInputError
from regimes.tasks.home import Home
from regimes.tasks.publish.export.table import Sent, published_tables
from regimes.tasks.settings.export import ExportFormat, ExportSettings
from regimes.tasks.warehouse.published import open_published


def export_folder(home: Home, settings: ExportSettings) -> Path:
    return home.root / settings.folder.expanduser()


def send(home: Home, settings: ExportSettings, memory_mb: int, *, full: bool = False) -> list[Sent]:
    """One connection serves every table, so they all come from one run even if another publishes meanwhile."""
    with open_published(home) as db:
        db.execute(f"SET memory_limit = '{memory_mb}MB'")
        tables = published_tables(db, settings.tables)
        if settings.format is not ExportFormat.POSTGRES:
            from regimes.tasks.publish.export.files import export_files

            return export_files(tables, export_folder(home, settings), settings.format, full=full)

        if settings.postgres_url is None:
            raise BadInputError("PostgreSQL needs an address: set REGIMES_EXPORT__POSTGRES_URL, or give --to")
        if find_spec("psycopg") is None:
            raise BadInputError("PostgreSQL needs its driver: install regimes with the extra, as regimes[postgres]")
        from regimes.tasks.publish.export.postgres import export_postgres

        return export_postgres(tables, settings.postgres_url, settings.postgres_schema, full=full)
