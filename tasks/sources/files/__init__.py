"""The one reader of users' files.

A file is opened (`formats`), its `header` and `columns` are found, and its `layout` says where the data lies. A `table`
gives that data the names of its fields, whose `dates` and `numbers` are then read. `prices`, `series`, `universe`,
`positions` and `news` add what is particular to each kind, and `source` reads all the files of a run.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from regimes.tasks.sources.files.listing import list_files
from regimes.tasks.sources.files.options import ReadOptions

if TYPE_CHECKING:
    from regimes.tasks.sources.files.news import read_events, read_headlines
    from regimes.tasks.sources.files.positions import read_positions
    from regimes.tasks.sources.files.prices import read_prices
    from regimes.tasks.sources.files.series import read_series
    from regimes.tasks.sources.files.table import Reading
    from regimes.tasks.sources.files.universe import read_universe

__all__ = [
    "ReadOptions", "Reading", "list_files", "read_events", "read_headlines", "read_positions", "read_prices",
    "read_series", "read_universe",
]  # fmt: skip


def __getattr__(name: str) -> object:
    # These bring in Polars, which a command that only declares its flags can do without.
    if name not in __all__:
        raise AttributeError(name)
    module = {"Reading": "table", "read_events": "news", "read_headlines": "news"}.get(name, name.removeprefix("read_"))
    return getattr(import_module(f"{__name__}.{module}"), name)
