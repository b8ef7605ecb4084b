"""The one reader of users' files."""

from importlib import import_module
from typing import TYPE_CHECKING

from regimes.tasks.files.listing import list_files
from regimes.tasks.files.options import ReadOptions

if TYPE_CHECKING:
    from regimes.tasks.files.readers import (
        read_events,
        read_headlines,
        read_prices,
        read_series,
        read_universe,
    )
    from regimes.tasks.files.table import Reading

__all__ = [
    "ReadOptions",
    "Reading",
    "list_files",
    "read_events",
    "read_headlines",
    "read_prices",
    "read_series",
    "read_universe",
]


def __getattr__(name: str) -> object:
    # The readers bring in Polars, which a command that only declares its flags can do without.
    if name in __all__:
        return getattr(import_module(f"{__name__}.readers"), name)
    raise AttributeError(name)
