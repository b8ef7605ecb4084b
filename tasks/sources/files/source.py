"""The user's files as a source. All are read before anything changes, so that one bad file stops the load."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from regimes.core.bars.adjust import Basis
from regimes.core.batches import Spread, in_batches
from regimes.core.errors import BadInputError
from regimes.core.macro.settings import BUILT_IN_SERIES
from regimes.tasks.home.progress import counted
from regimes.tasks.home.summary import listed
from regimes.tasks.sources import files
from regimes.tasks.sources.files.names import Company, is_named, words_among_tickers
from regimes.tasks.sources.files.staging import PriceFile, Staged, stage
from regimes.tasks.sources.interface import Dataset, Delivery, Source, Wanted

Reader = Callable[[Path, files.ReadOptions, Company], "files.Reading"]

# With more price files than this still to read, the problems found so far are reported without them.
_QUICKLY_READ = 200
_HEADER_BYTES = 1000
# About half a second of reading.
_GROUP_BYTES, _GROUP_FILES = 6_000_000, 40


class Files(Source):
    name = "files"

    def __init__(
        self,
        paths: Mapping[Dataset, Sequence[Path]],
        universe: Path | None,
        options: files.ReadOptions,
        *,
        basis: Basis,
        folder: Path,
        spread: Spread = map,
    ) -> None:
        """Prices wait in `folder`, as there may be very many. Raises one error that lists every problem."""
        self.datasets = [dataset for dataset in Dataset if paths.get(dataset)]
        self.understood: list[tuple[Path, dict[str, str]]] = []
        self.universe: pl.DataFrame | None = None
        self._basis, self._options, self._stage = basis, options, partial(stage, folder)
        self._problems: list[str] = []
        self._cautions: dict[str, list[str]] = defaultdict(list)
        self._copies: dict[str | None, list[Path]] = defaultdict(list)
        self._bars = Counter[str | None]()
        self._rows: dict[Dataset, pl.DataFrame] = {}
        self._is_flag_taken = False
        found = {dataset: self._list(paths[dataset]) for dataset in self.datasets}
        names_a_series = Dataset.MACRO in found and (options.ticker or "").strip().upper() in BUILT_IN_SERIES
        self._flag_is_for = Dataset.MACRO if names_a_series else next(iter(found), None)

        prices = found.pop(Dataset.PRICES, [])
        self._words = words_among_tickers(prices)
        rest = self._stage_doubtful_prices(prices)
        readers = {
            Dataset.MACRO: files.read_series,
            Dataset.NEWS: files.read_headlines,
            Dataset.EVENTS: files.read_events,
        }
        for dataset, listing in found.items():
            if frames := [rows.collect() for rows in self._read(listing, readers[dataset], dataset)]:
                self._rows[dataset] = pl.concat(frames)
        lists = self._read(self._list([universe] if universe else []), files.read_universe)
        if frames := [rows.collect() for rows in lists]:
            self.universe = pl.concat(frames)
            self._problems += _universe_problems(self.universe)
        if self._problems and len(rest) > _QUICKLY_READ:
            self._problems.append(f"The rows of the other {len(rest):,} price files have not been read yet.")
        else:
            self._stage_in_groups(rest, spread)
        if self._problems:
            raise BadInputError("\n".join(self._problems))
        places = {path: place for place, path in enumerate(prices)}
        self.understood.sort(key=lambda item: places.get(item[0], len(places)))

    @property
    def notes(self) -> list[str]:
        """What the files hold that was left out."""
        return [f"{listed(sorted(names))}: {caution}" for caution, names in self._cautions.items()]

    @property
    def series(self) -> list[str]:
        rows = self._rows.get(Dataset.MACRO)
        return [] if rows is None else rows["series_id"].drop_nulls().unique().sort().to_list()

    def contents(self, dataset: Dataset) -> Mapping[str | None, int]:
        return self._bars if dataset is Dataset.PRICES else {None: len(self._rows[dataset])}

    def held_bars(self) -> pl.LazyFrame:
        return self._scan(list(self._copies)) if self._copies else super().held_bars()

    def deliver(self, dataset: Dataset, wanted: Sequence[Wanted]) -> Delivery:
        if dataset is not Dataset.PRICES:
            return Delivery(self._rows[dataset])
        tickers = [one.name for one in wanted]
        is_wanted = pl.col("ticker").is_in(pl.Series(tickers, dtype=pl.String).implode(), nulls_equal=True)
        rows = self._scan(tickers).filter(is_wanted).collect()
        return Delivery(rows if rows["file"].is_sorted() else rows.sort("file", maintain_order=True), self._basis)

    def _scan(self, tickers: Sequence[str | None]) -> pl.LazyFrame:
        return pl.scan_parquet(sorted({path for ticker in tickers for path in self._copies[ticker]}), glob=False)

    def _list(self, given: Sequence[Path]) -> list[Path]:
        paths = []
        for path in given:
            try:
                paths += files.list_files([path])
            except BadInputError as error:
                self._problems.append(str(error))
        return paths

    def _how_to_read(self, path: Path, dataset: Dataset | None) -> tuple[files.ReadOptions, Company]:
        # A ticker given for the price files is not the name of a series or the subject of the news.
        is_spare = dataset is Dataset.MACRO and not self._is_flag_taken and not is_named(path)
        flag = self._options.ticker if dataset and (dataset is self._flag_is_for or is_spare) else None
        company = Company(path in self._words, is_flag_taken=bool(self._options.ticker and not flag))
        return self._options.model_copy(update={"ticker": flag}), company

    def _note(self, path: Path, reading: "files.Reading") -> None:
        self._is_flag_taken |= reading.took_the_flag
        self.understood.append((path, reading.understood))
        for caution in reading.cautions:
            self._cautions[caution].append(path.name)

    def _read(self, paths: Sequence[Path], reader: Reader, dataset: Dataset | None = None) -> Iterator[pl.LazyFrame]:
        for path in counted("Read the files", paths):
            try:
                reading = reader(path, *self._how_to_read(path, dataset))
            except BadInputError as error:
                self._problems.append(str(error))
                continue
            self._note(path, reading)
            yield reading.rows.with_columns(source=pl.lit(path.name))

    def _stage_doubtful_prices(self, paths: Sequence[Path]) -> list[PriceFile]:
        """Those whose name or header may be refused. Returns the others."""
        rest, good_headers = [], set()
        for number, path in enumerate(counted("Check the price files", paths)):
            file, header = PriceFile(number, path, *self._how_to_read(path, Dataset.PRICES)), _first_line(path)
            if header in good_headers and (path in self._words or is_named(path)):
                rest.append(file)
            elif self._keep(self._stage([file])):
                good_headers.add(header)
        return rest

    def _stage_in_groups(self, rest: Sequence[PriceFile], spread: Spread) -> None:
        sizes = {place: max(_size(file.path), _GROUP_BYTES // _GROUP_FILES) for place, file in enumerate(rest)}
        groups = [[rest[place] for place in places] for places in in_batches(sizes, _GROUP_BYTES)]
        results, firsts = spread(self._stage, groups), {group[0].number for group in groups}
        for file in counted("Read the price files", rest):
            if file.number in firsts:
                self._keep(next(results))

    def _keep(self, staged: Staged) -> bool:
        self._problems += staged.problems
        for path, reading in staged.readings.items():
            self._note(path, reading)
        for copy, bars in staged.bars.items():
            self._bars.update(bars)
            for ticker in bars:
                self._copies[ticker].append(copy)
        return not staged.problems


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _first_line(path: Path) -> bytes | None:
    # A pipe can be read only once, and a file that cannot be opened is the reader's to report.
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.readline(_HEADER_BYTES)
    return None


def _universe_problems(universe: pl.DataFrame) -> list[str]:
    """A universe has no quarantine: a member that was left out would never be missed."""
    problem = (
        pl.when(pl.col("unreadable").is_not_null())
        .then(pl.format("it cannot be read: {}", "unreadable"))
        .when(pl.col("ticker").is_null())
        .then(pl.lit("it has no ticker"))
        .when(pl.col("start_date") > pl.col("end_date"))
        .then(pl.lit("its stay ends before it starts"))
    )
    return universe.select(pl.format("{}, line {}: {}", "source", "line", problem)).to_series().drop_nulls().to_list()
