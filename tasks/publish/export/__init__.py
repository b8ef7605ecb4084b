"""Copies of the published tables, kept up to date in files or in PostgreSQL. A writer is imported only when used."""

import os
import stat
from importlib.util import find_spec
from pathlib import Path

from regimes.core.errors import BadInputError
from regimes.tasks.home import Home
from regimes.tasks.publish.door import open_up_to_date
from regimes.tasks.publish.export.owner import Owner
from regimes.tasks.publish.export.table import Exported, Options, published_tables
from regimes.tasks.settings.outputs import ExportFormat, ExportSettings


def export_folder(home: Home, settings: ExportSettings) -> Path:
    return home.root / settings.folder.expanduser()


def send(home: Home, settings: ExportSettings, memory_limit: str, options: Options | None = None) -> Exported:
    """One connection serves every table, so they all come from one run even if another publishes meanwhile."""
    with open_up_to_date(home) as db:
        db.execute(f"SET memory_limit = '{memory_limit}'")
        tables = published_tables(db, settings.tables)
        owner, options = Owner.of(home, db), options or Options()
        if settings.format is not ExportFormat.POSTGRES:
            from regimes.tasks.publish.export.files import export_files

            folder, denied = export_folder(home, settings), 0 if settings.shared else _denied_by(home)
            return export_files(tables, folder, settings.format, owner, options, denied)

        if settings.postgres_url is None:
            raise BadInputError("PostgreSQL needs an address: set REGIMES_EXPORT__POSTGRES_URL, or give --to")
        if find_spec("psycopg") is None:
            raise BadInputError("PostgreSQL needs its driver: install regimes with the extra, as regimes[postgres]")
        from regimes.tasks.publish.export.postgres import export_postgres

        return export_postgres(tables, settings.postgres_url, settings.postgres_schema, owner, options)


def _denied_by(home: Home) -> int:
    """The permission bits of the group and of others, for whichever cannot read the home's labels."""
    folder, file = home.root.stat(), home.published.stat()
    if folder.st_mode & stat.S_IXOTH and file.st_mode & stat.S_IROTH:
        return 0
    # A new file goes to this process's group, which may not be the home's.
    is_same_group = hasattr(os, "getegid") and folder.st_gid == file.st_gid == os.getegid()
    can_group_read = is_same_group and folder.st_mode & stat.S_IXGRP and file.st_mode & stat.S_IRGRP
    return stat.S_IRWXO if can_group_read else stat.S_IRWXO | stat.S_IRWXG
