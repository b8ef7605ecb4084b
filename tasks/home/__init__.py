"""Where a home keeps its files."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from regimes.core.errors import BadInputError
from regimes.tasks.home.atomic import PRIVATE_FOLDER


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def locate(cls, folder: str | Path | None = None) -> "Home":
        """`folder`, else `REGIMES_HOME`, else the user's data folder."""
        root = Path(folder or os.environ.get("REGIMES_HOME") or user_data_path("regimes")).expanduser()
        if root.exists() and not root.is_dir():
            raise BadInputError(f"{root}: a home is a folder, and this is a file")
        return cls(root.resolve())

    def create(self) -> None:
        """For its owner alone, since it can hold positions and secrets. A folder that is there stays as it is."""
        for folder in (self.root, self.work):
            folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)

    @property
    def settings_file(self) -> Path:
        return self.root / "regimes.toml"

    @property
    def published(self) -> Path:
        return self.root / "regimes.duckdb"

    @property
    def work(self) -> Path:
        """Private files, which no reader should open."""
        return self.root / "work"

    @property
    def draft(self) -> Path:
        """The draft of the next published file. Between runs it is there only if it holds unpublished inputs."""
        return self.work / "working.duckdb"

    @property
    def kept(self) -> Path:
        """The folder of the files that runs replaced, and of those that were taken back."""
        return self.work / "undo"
