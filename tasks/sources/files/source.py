"""The user's files as a source. All are read before anything changes, so that one bad file stops the load."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from regimes.core.bars.adjust import Basis
from regimes.core.batches import in_batches
from regimes.core.errors import BadInputError
from regimes.core.macro.settings import BUILT_IN_SERIES
from regimes.core.prose import listed
from regimes.core.schemas import DETAILS
from regimes.tasks.home.progress import with_progress
from regimes.tasks.home.refusals import raise_if_no_room
from regimes.tasks.sources.files.earnings import read_earnings
from regimes.tasks.sources.files.names import InputFile, is_named, list_files, words_among_tickers
from regimes.tasks.sources.files.news import read_events, read_headlines
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices, stated_currencies
from regimes.tasks.sources.files.prices.plain import PlainHeader
from regimes.tasks.sources.files.rates import read_rates
from regimes.tasks.sources.files.series import read_series
from regimes.tasks.sources.files.table import Reader, damage_in
from regimes.tasks.sources.files.universe import read_universe
from regimes.tasks.sources.interface import Dataset, Delivery, Source, Wanted

# With more price files than this still to read, the problems found so far are reported without them.
_QUICKLY_READ = 200
# Price files are read and written in groups of up to this size. A small file counts as more, for the sake of progress.
_GROUP_BYTES, _LEAST_BYTES = 16_000_000, 50_000
_READERS = {
    Dataset.MACRO: read_series,
    Dataset.NEWS: read_headlines,
    Dataset.EVENTS: read_events,
    Dataset.EARNINGS: read_earnings,
    Dataset.RATES: read_rates,
}


class Files(Source):
    name = "files"

    def __init__(
        self,
        paths: Mapping[Dataset, Sequence[Path]],
        universe: Path | None,
        options: ReadOptions,
        *,
        basis: Basis,
        folder: Path,
    ) -> None:
        """Prices wait in `folder`, as there may be very many. Raises one error that lists every problem."""
        self.datasets = [dataset for dataset in Dataset if paths.get(dataset)]
        self.understood: list[tuple[Path, dict[str, str]]] = []
        self.universe: pl.DataFrame | None = None
        self._basis, self._options, self._folder = basis, options, folder
        self._problems: list[str] = []
        self._cautions: dict[str, list[str]] = defaultdict(list)
        self._copies: dict[str | None, list[Path]] = defaultdict(list)
        self._bars = Counter[str | None]()
        self._rows: dict[Dataset, pl.DataFrame] = {}
        self._plain: dict[bytes, PlainHeader] = {}
        self._currencies: dict[str, str] = {}
        self._is_flag_taken = False
        found = {dataset: self._list(paths[dataset], zips=dataset is Dataset.RATES) for dataset in self.datasets}
        names_a_series = Dataset.MACRO in found and (options.ticker or "").strip().upper() in BUILT_IN_SERIES
        self._flag_is_for = Dataset.MACRO if names_a_series else next(iter(found), None)

        prices = found.pop(Dataset.PRICES, [])
        self._words = words_among_tickers(prices)
        rest = self._stage_doubtful_prices(prices)
        for dataset, listing in found.items():
            if frames := self._read_whole(listing, _READERS[dataset], dataset):
                self._rows[dataset] = pl.concat(frames)
        if frames := self._read_whole(self._list([universe] if universe else []), read_universe):
            self.universe = pl.concat(frames)
            self._problems += _universe_problems(self.universe)
        if self._problems and len(rest) > _QUICKLY_READ:
            self._problems.append(f"The rows of the other {len(rest):,} price files have not been read yet.")
        else:
            self._stage_in_groups(rest)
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

    def delivered_bars(self) -> pl.LazyFrame:
        return self._scan(list(self._copies)) if self._copies else super().delivered_bars()

    def deliver(self, dataset: Dataset, wanted: Sequence[Wanted]) -> Delivery:
        if dataset is not Dataset.PRICES:
            return Delivery(self._rows[dataset])
        tickers = [one.name for one in wanted]
        is_wanted = pl.col("ticker").is_in(pl.Series(tickers, dtype=pl.String).implode(), nulls_equal=True)
        rows = self._scan(tickers).filter(is_wanted).collect()
        stated = [{"ticker": one, "currency": self._currencies[one]} for one in tickers if one in self._currencies]
        rows = rows if rows["file"].is_sorted() else rows.sort("file", maintain_order=True)
        return Delivery(rows, self._basis, pl.DataFrame(stated, DETAILS), is_the_users=True)

    def _scan(self, tickers: Sequence[str | None]) -> pl.LazyFrame:
        return pl.scan_parquet(sorted({path for ticker in tickers for path in self._copies[ticker]}), glob=False)

    @contextmanager
    def _noting_a_refusal(self) -> Iterator[None]:
        try:
            yield
        except BadInputError as error:
            self._problems.append(str(error))

    def _list(self, given: Sequence[Path], *, zips: bool = False) -> list[Path]:
        paths = []
        for path in given:
            with self._noting_a_refusal():
                paths += list_files(path, zips=zips)
        return paths

    def _input(self, path: Path, dataset: Dataset | None) -> InputFile:
        # A ticker given for the price files is not the name of a series or the subject of the news.
        is_spare = dataset in (Dataset.MACRO, Dataset.EARNINGS) and not self._is_flag_taken and not is_named(path)
        flag = self._options.ticker if dataset and (dataset is self._flag_is_for or is_spare) else None
        options = self._options.model_copy(update={"ticker": flag})
        return InputFile(path, options, path in self._words, is_flag_taken=bool(self._options.ticker and not flag))

    def _note(self, path: Path, understood: dict[str, str], cautions: Sequence[str]) -> None:
        self.understood.append((path, understood))
        for caution in cautions:
            self._cautions[caution].append(path.name)

    def _read_whole(self, paths: Sequence[Path], reader: Reader, dataset: Dataset | None = None) -> list[pl.DataFrame]:
        frames = []
        for path in with_progress("Read the files", paths):
            with self._noting_a_refusal():
                read = reader.read_file(self._input(path, dataset))
                self._is_flag_taken |= read.table.took_the_flag
                self._note(path, read.understood, read.cautions)
                frames.append(read.rows.with_columns(source=pl.lit(path.name)).collect())
        return frames

    def _stage_doubtful_prices(self, paths: Sequence[Path]) -> dict[int, InputFile]:
        """Those whose name or header may be refused. Returns the others, by their place among the price files."""
        rest, good_lines = {}, set()
        for number, path in enumerate(with_progress("Check the price files", paths)):
            file, problems = self._input(path, Dataset.PRICES), len(self._problems)
            needs_no_name = (plain := self._plain.get(file.first_line)) and plain.has_tickers
            if file.first_line in good_lines and (needs_no_name or file.is_among_tickers or is_named(path)):
                rest[number] = file
                continue
            self._stage({number: file})
            if len(self._problems) == problems:
                good_lines.add(file.first_line)
        return rest

    def _stage_in_groups(self, files: Mapping[int, InputFile]) -> None:
        sizes = {number: max(file.size, _LEAST_BYTES) for number, file in files.items()}
        groups = {group[0]: group for group in in_batches(sizes, _GROUP_BYTES)}
        for first in with_progress("Read the price files", files):
            if first in groups:
                self._stage({number: files[number] for number in groups[first]})

    def _stage(self, files: Mapping[int, InputFile]) -> None:
        """Writes their bars to one Parquet file. Several under a plain header are read together where they can be."""
        frames, notes = [], dict[int, tuple[dict[str, str], Sequence[str]]]()
        for line in self._plain.keys() & {file.first_line for file in files.values() if len(files) > 1}:
            plain = self._plain[line]
            bars = plain.read({number: file for number, file in files.items() if file.first_line == line})
            notes |= {number: (plain.understood(files[number]), plain.cautions) for number in bars["file"].unique()}
            frames.append(bars.lazy())
        for number in sorted(files.keys() - notes.keys()):
            with self._noting_a_refusal():
                read = read_prices.read_file(file := files[number])
                self._is_flag_taken |= read.table.took_the_flag
                notes[number] = read.understood, read.cautions
                self._currencies |= stated_currencies(read.table)
                frames.append(read.rows.with_columns(source=pl.lit(file.path.name), file=number))
                if file.first_line not in self._plain and (header := PlainHeader.of(read)):
                    self._plain[file.first_line] = header
        if not notes:
            return
        copy = self._folder / f"{min(notes):06}.parquet"
        try:
            pl.concat(frames).sink_parquet(copy, compression="uncompressed", row_group_size=100_000)
        except pl.exceptions.PolarsError as error:
            raise_if_no_room(copy)
            # Damage inside a Parquet file shows only now, and one by one tells whose it is.
            for number in sorted(notes):
                if len(notes) > 1:
                    self._stage({number: files[number]})
                else:
                    self._problems.append(damage_in(files[number].path, error))
            return
        for number in sorted(notes):
            self._note(files[number].path, *notes[number])
        for ticker, count in pl.scan_parquet(copy, glob=False).group_by("ticker").len().collect().rows():
            self._bars[ticker] += count
            self._copies[ticker].append(copy)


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
