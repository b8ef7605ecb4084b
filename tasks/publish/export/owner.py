"""Which home an export belongs to, so that a second one cannot replace it."""

import datetime as dt
from contextlib import suppress
from pathlib import Path
from typing import Self

import duckdb
from pydantic import BaseModel, ValidationError

from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.home import Home
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import open_published


class Owner(BaseModel):
    home: Path
    first_run_at: dt.datetime | None

    @classmethod
    def of(cls, home: Home, db: Database) -> Self:
        return cls(home=home.root, first_run_at=db.value("SELECT started_at FROM runs ORDER BY run_id LIMIT 1"))

    def require_to_be(self, record: str | bytes, place: str, elsewhere: str) -> None:
        """A home that has moved is still the owner. A copy of one is not, while the original stands."""
        whose = ""
        with suppress(ValidationError):
            recorded = Owner.model_validate_json(record)
            if recorded == self or (recorded.first_run_at == self.first_run_at and not recorded._is_still_there()):
                return
            whose = f" ({recorded.home})"
        raise BadInputError(
            f"{place} holds the export of another home{whose}, so nothing was changed: "
            f"{elsewhere}, or replace that export with `regimes export --take-over`"
        )

    def _is_still_there(self) -> bool:
        home = Home(self.home)
        try:
            home.published.stat()
            with open_published(home) as db:
                return self == self.of(home, db)
        except (RegimesError, duckdb.Error, OSError) as error:
            # One that is locked, damaged or another user's has not moved.
            return not isinstance(error, FileNotFoundError | NotADirectoryError)
