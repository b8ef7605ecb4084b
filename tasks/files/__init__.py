"""The one reader of users' files."""

from importlib import import_module
from typing import TYPE_CHECKING

from regimes.tasks.files.options import ReadOptions

if TYPE_CHECKING:
    from regimes.tasks.files.listing import list_files
    from regimes.tasks.files.readers import (
        read_events,
        read_headlines,
        read_prices,
        read_series,
        read_universe,
    )
    from regimes.tasks.files.reading import Reading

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
    # These bring in Polars, which a command that only declares its flags can do without.
    if name in __all__:
        module = {"list_files": "listing", "Reading": "reading"}.get(name, "readers")
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(name)
