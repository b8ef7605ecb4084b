"""Every command comes to a home through here, so that all other code can assume today's tables, views and formulas."""

import sys
from contextlib import suppress
from pathlib import Path

from regimes.core.errors import RegimesError
from regimes.tasks.home import Home
from regimes.tasks.home.journal import RunInProgressError, exclusive
from regimes.tasks.home.refusals import is_disk_full
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import open_published
from regimes.tasks.warehouse.schema import VERSION, is_outdated, missing_migrations


def open_up_to_date(home: Home) -> Database:
    """The published file, read-only. One that an earlier release published is upgraded first."""
    if db := _open_unless_outdated(home):
        return db
    must = f"{home.root} must be upgraded to regimes {VERSION} before it can answer"
    try:
        with exclusive(home):
            upgrade_if_outdated(home)
    except RunInProgressError:
        raise RegimesError(f"{must}, and a run or an upgrade is in progress there: try again when it ends") from None
    except OSError as error:
        if is_disk_full(error):
            raise
        raise RegimesError(f"{must}, and this account cannot ({error}): have its owner run `regimes status`") from error
    if db := _open_unless_outdated(home):
        return db
    # DuckDB gives a process the file that it already has open.
    raise RegimesError(f"{home.published} has been upgraded: close this program's other connections to it")


def upgrade_if_outdated(home: Home) -> None:
    """Call it with the lock held. A file that cannot be opened is left for the caller to report."""
    if not home.published.exists() and home.draft.exists() and _lacks_migrations(home.draft):
        from regimes.tasks.publish.upgrade import upgrade_lone_draft

        upgrade_lone_draft(home)
    is_needed = False
    with suppress(RegimesError), open_published(home) as db:
        is_needed = is_outdated(db)
    if is_needed:
        print(f"Upgrading this home to regimes {VERSION}, which happens once.", file=sys.stderr)
        # Imported here because it brings the pipeline with it.
        from regimes.tasks.publish.upgrade import upgrade

        upgrade(home)


def _lacks_migrations(path: Path) -> bool:
    with Database(path, read_only=True) as db:
        return bool(missing_migrations(db))


def _open_unless_outdated(home: Home) -> Database | None:
    db = open_published(home)
    if not is_outdated(db):
        return db
    db.close()
    return None
