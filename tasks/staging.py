"""Reads all of a run's files before anything changes, so that one bad file stops the load."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.schemas import UNIVERSE
from regimes.core.symbols import normalise_symbol
from regimes.tasks import files
from regimes.tasks.request import RunRequest

Reader = Callable[[Path, files.ReadOptions], "files.Reading"]


@dataclass
class Staged:
    """The files' rows, each with its `source` and `line`. Prices wait on disk, as there may be very many."""

    price_files: dict[str | None, list[Path]] = field(default_factory=lambda: defaultdict(list))
    price_rows: dict[str | None, int] = field(default_factory=lambda: defaultdict(int))
    observations: list[pl.DataFrame] = field(default_factory=list)
    headlines: list[pl.DataFrame] = field(default_factory=list)
    events: list[pl.DataFrame] = field(default_factory=list)
    universe: pl.DataFrame | None = None
    understood: list[tuple[Path, dict[str, str]]] = field(default_factory=list)

    def prices(self, tickers: Sequence[str | None]) -> pl.LazyFrame:
        paths = sorted({path for ticker in tickers for path in self.price_files[ticker]})
        named = pl.col("ticker").is_in([ticker for ticker in tickers if ticker is not None])
        rows = pl.scan_parquet(paths, glob=False)
        return rows.filter(named | pl.col("ticker").is_null() if None in tickers else named)


def stage(request: RunRequest, renames: dict[str, str], folder: Path) -> Staged:
    staged = Staged()
    problems: list[str] = []

    def read(paths: Sequence[Path], reader: Reader) -> Iterator[tuple[Path, pl.LazyFrame]]:
        # A ticker given for the price files is not the name of a FRED series or the subject of the news.
        is_named = paths is (request.prices or request.macro or request.news)
        options = request.reading if is_named else request.reading.model_copy(update={"ticker": None})
        for path in _listed(paths, problems):
            try:
                reading = reader(path, options)
            except BadInputError as error:
                problems.append(str(error))
                continue
            staged.understood.append((path, reading.understood))
            renamed = pl.col("^ticker$").replace(renames)
            yield path, reading.rows.with_columns(renamed, source=pl.lit(path.name))

    for number, (path, rows) in enumerate(read(request.prices, files.read_prices)):
        copy = folder / f"{number:06}.parquet"
        try:
            rows.with_columns(file=number).sink_parquet(copy, compression="lz4", row_group_size=100_000)
        except pl.exceptions.PolarsError as error:
            if "os error" in str(error):
                raise OSError(f"{path} cannot be staged in {folder}: {error}") from error
            problems.append(f"{path}: it cannot be read ({str(error).splitlines()[0]})")
            continue
        for ticker, count in pl.scan_parquet(copy, glob=False).group_by("ticker").len().collect().rows():
            staged.price_files[ticker].append(copy)
            staged.price_rows[ticker] += count
    staged.observations = [rows.collect() for _, rows in read(request.macro, files.read_series)]
    staged.headlines = [rows.collect() for _, rows in read(request.news, files.read_headlines)]
    staged.events = [rows.collect() for _, rows in read(request.events, files.read_events)]

    if request.universe and request.tickers:
        problems.append("--universe and --tickers each name the whole universe: give one of them")
    elif request.tickers:
        symbols = [renames.get(symbol, symbol) for symbol in map(normalise_symbol, request.tickers)]
        staged.universe = pl.DataFrame([{"ticker": symbol} for symbol in symbols], schema=UNIVERSE)
    elif request.universe and (lists := [rows.collect() for _, rows in read([request.universe], files.read_universe)]):
        staged.universe = pl.concat(lists)
        problems += _universe_problems(staged.universe)
    if problems:
        raise BadInputError("\n".join(problems))
    return staged


def _listed(paths: Sequence[Path], problems: list[str]) -> list[Path]:
    found = []
    for path in paths:
        try:
            found += files.list_files([path])
        except BadInputError as error:
            problems.append(str(error))
    return found


def _universe_problems(universe: pl.DataFrame) -> list[str]:
    """A universe has no quarantine: a member that was left out would never be missed."""
    problem = (
        pl.when(pl.col("unreadable").is_not_null())
        .then(pl.format("it cannot be read: {}", "unreadable"))
        .when(pl.col("ticker").is_null())
        .then(pl.lit("it has no ticker"))
        .when(pl.col("start_date") > pl.col("end_date"))
        .then(pl.lit("the spell ends before it starts"))
    )
    return universe.select(pl.format("{}, line {}: {}", "source", "line", problem)).to_series().drop_nulls().to_list()
