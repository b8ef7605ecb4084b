"""A file's format: how many of the numbered migrations it has had."""

from regimes.core.errors import BadInputError
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.scripts import scripts


def format_version(db: Database) -> int:
    """One from a newer release is refused."""
    version = int(db.state("format_version") or 0) if db.has_table("warehouse_state") else 0
    if version > (known := len(scripts("migrations"))):
        raise BadInputError(
            f"this home was written by a newer release (format {version}; this one knows {known}): upgrade regimes"
        )
    return version


def migrate(db: Database) -> None:
    """All the missing migrations, or none of them."""
    version, migrations = format_version(db), scripts("migrations")
    if version < len(migrations):
        with db.transaction():
            db.execute("\n".join(migrations[version:]))
            db.set_state("format_version", str(len(migrations)))
