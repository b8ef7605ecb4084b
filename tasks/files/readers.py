"""A reader for each kind of file. Whatever is wrong with a file comes out as a refusal that names it."""

import zlib
from collections.abc import Callable
from pathlib import Path

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.files.news import read_calendar, read_news
from regimes.tasks.files.options import ReadOptions
from regimes.tasks.files.prices import read_bars
from regimes.tasks.files.reading import Reading
from regimes.tasks.files.series import read_observations
from regimes.tasks.files.universe import read_members

Reader = Callable[[Path, ReadOptions], Reading]


def _naming_the_file(read: Reader) -> Reader:
    def reader(path: Path, options: ReadOptions) -> Reading:
        try:
            return read(path, options)
        except BadInputError as error:
            raise BadInputError(f"{path}: {error}") from error
        except (OSError, EOFError, zlib.error, pl.exceptions.ComputeError) as error:
            raise BadInputError(f"{path}: it cannot be read ({str(error).splitlines()[0]})") from error

    return reader


read_prices = _naming_the_file(read_bars)
read_series = _naming_the_file(read_observations)
read_universe = _naming_the_file(read_members)
read_headlines = _naming_the_file(read_news)
read_events = _naming_the_file(read_calendar)
