"""Every question that is asked of a published home. The commands, the pages and `open_home` all come here.

A question is a function in a module of its own. It takes a `Published` and returns a typed result, with `Finding`s
for whatever limits it. One line in `reader.py` offers it to notebooks.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from regimes.core.findings import StaleDataWarning
from regimes.tasks.home import Home

if TYPE_CHECKING:
    from regimes.tasks.queries.reader import HomeReader

__all__ = ["StaleDataWarning", "open_home"]


def open_home(path: Home | Path | str | None = None) -> "HomeReader":
    """A home to ask questions of. `path` defaults as `--home` does. Raises `BadInputError` if nothing is published."""
    # The reader imports every question, and a command needs only its own.
    from regimes.tasks.queries.reader import HomeReader

    return HomeReader(path)
