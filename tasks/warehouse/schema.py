"""A file's format, which is how many of the numbered migrations it has had, and the release that it is fit for."""

import hashlib
import re
from functools import cache
from importlib.metadata import version
from importlib.resources import files

import duckdb

from regimes.core.errors import BadInputError
from regimes.core.method import FORMULA_REVISION
from regimes.tasks.warehouse.database import Database

VERSION = version("regimes")


@cache
def scripts(folder: str) -> tuple[str, ...]:
    found = sorted(files("regimes.sql").joinpath(folder).iterdir(), key=lambda file: file.name)
    return tuple(file.read_text(encoding="utf-8") for file in found if file.name.endswith(".sql"))


def format_version(db: Database) -> int:
    """One from a newer release is refused."""
    try:
        found, release = int(db.state("format_version") or 0), db.state("release") or ""
    except duckdb.CatalogException:
        return 0
    # Or else two releases would each remake the file in turn.
    if found > len(scripts("migrations")) or _numbers(release) > _numbers(VERSION):
        raise BadInputError(f"this home was written by a newer release than {VERSION}: upgrade regimes")
    return found


def missing_migrations(db: Database) -> tuple[str, ...]:
    return scripts("migrations")[format_version(db) :]


def migrate(db: Database) -> None:
    """All the missing migrations, or none of them."""
    if missing := missing_migrations(db):
        with db.transaction():
            db.execute("\n".join(missing))
            db.set_state("format_version", str(len(scripts("migrations"))))


def is_outdated(db: Database) -> bool:
    return db.state("release") != this_release()


def mark_up_to_date(db: Database) -> None:
    db.set_state("release", this_release())


@cache
def this_release() -> str:
    """The version, and a digest of what can change while that stands."""
    digest = hashlib.sha256(repr((scripts("migrations"), scripts("views"), FORMULA_REVISION)).encode())
    return f"{VERSION} {digest.hexdigest()}"


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]
