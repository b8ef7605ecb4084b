"""A file's data under the names of its fields, and from there to typed rows, with those that cannot be read marked."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.prose import listed, many
from regimes.core.symbols import normalise_symbol
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.body import MISALIGNED, keep_the_body
from regimes.tasks.sources.files.cells import HEAD_ROWS, FileColumn, is_null_like, rows_of
from regimes.tasks.sources.files.columns import Arrange, settle_columns
from regimes.tasks.sources.files.formats import ParquetSheet, Sheet, open_file
from regimes.tasks.sources.files.header import Header, find_header
from regimes.tasks.sources.files.names import InputFile, name_of_file
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.vocabulary import PRICE_FILE, FileKind

_FOOTNOTE_OR_DEBRIS = re.compile(r"""[\x00-\x1f\[\]{}*"]""")
_COMMON_SHARE = 0.05  # above this, and from three rows on, it is the reading that is wrong and not the rows


class FileTable:
    """Columns with an owner are stacked: each owner gets a row of its own, and is named in `owner`."""

    def __init__(self, file: InputFile, kind: FileKind, sheet: Sheet, header: Header) -> None:
        self.file, self.kind, self.sheet, self.header = file, kind, sheet, header
        self.is_in_memory, self.took_the_flag = not isinstance(sheet, ParquetSheet), False
        self.cautions: list[str] = []
        self.faults = {MISALIGNED: pl.col(MISALIGNED)} if MISALIGNED in sheet.grid.columns else {}
        """For a field that is read as text, the rows in which it makes no sense."""
        self.formulas: dict[str, pl.Expr] = {}
        """How `finish` has made each column of its schema."""
        self.used = used = _best_columns(header.columns, kind)
        self.labels = {field: column.label for (field, _), column in used.items()}
        self.owners = list(dict.fromkeys(owner for _, owner in used if owner))
        read = {one.at: f"{one.label or f'column {one.at + 1}'} as {one.field}" for one in used.values()}
        self.notes = sheet.notes | {"columns": listed(dict.fromkeys(read.values()))}
        self.ignored = dict.fromkeys(one.label for one in header.columns if one.at not in read and one.label.strip("-"))
        self.notes["ignored"] = listed(self.ignored)
        cells = {field: sheet.cell(column) for (field, owner), column in used.items() if not owner}
        stacked = list(dict.fromkeys(field for field, owner in used if owner))
        for field in stacked:
            columns = (used.get((field, owner)) for owner in self.owners)
            cells[field] = pl.concat_list(sheet.cell(column) if column else pl.lit(None) for column in columns)
        frame = sheet.scan().select("line", *self.faults, **cells)
        if stacked:
            frame = frame.with_columns(owner=pl.lit(self.owners, pl.List(pl.String))).explode("owner", *stacked)
        self.frame = self.settled(frame)

    @property
    def types(self) -> pl.Schema:
        return self.frame.collect_schema()

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        return query.collect(engine="in-memory" if self.is_in_memory else "streaming")

    def settled(self, query: pl.LazyFrame) -> pl.LazyFrame:
        """Worked out once, unless the file is one that stays on disk."""
        return self.collect(query).lazy() if self.is_in_memory else query

    def rewrite(self, **cells: pl.Expr) -> None:
        self.frame = self.frame.with_columns(**cells)

    def skip_empty_owners(self, fields: Sequence[str], why: str) -> None:
        """Side by side, a blank is no row. One stays for a line that is all blank, so that none vanishes."""
        present = [pl.col(field) for field in fields if field in self.types]
        has_value = pl.any_horizontal(~is_null_like(cell.cast(pl.String)) for cell in present)
        is_last_trace = (pl.col("owner") == self.owners[-1]) & ~has_value.any().over("line")
        self.frame = self.frame.filter(has_value | is_last_trace)
        self.notes["blanks"] = why

    def distinct(self, field: str) -> pl.Series:
        values = pl.col(field).drop_nulls().unique(maintain_order=True).cast(pl.String)
        return self.collect(self.frame.select(values)).to_series()

    def text(self, field: str) -> pl.Expr:
        """Null where it is blank, or the file lacks the field."""
        cell = (pl.col(field) if field in self.types else pl.repeat(None, pl.len())).cast(pl.String).str.strip_chars()
        return pl.when(~is_null_like(cell)).then(cell)

    def name_from_outside(self, topic: str) -> pl.Expr:
        """The `ticker` or `series` of a file that names none inside."""
        name, self.notes[topic] = name_of_file(self.file, topic)
        self.took_the_flag = bool((self.file.options.ticker or "").strip())
        return pl.lit(name)

    def leave_out(self, is_left_out: pl.Expr, label: pl.Expr, why: str) -> None:
        """Drops rows that belong to the file but not to its kind, and names them by their `label`."""
        is_left_out = is_left_out.fill_null(False)
        labels = self.collect(self.frame.filter(is_left_out).select(label.fill_null("no name"))).to_series()
        if len(labels):
            self.frame = self.frame.filter(~is_left_out)
            rows = many(len(labels), "row")
            self.cautions.append(f"left out {rows}, as {why}: {listed(labels.unique(maintain_order=True))}")

    def expect(self, field: str, value: pl.Expr) -> pl.Expr:
        """`value` is the field as it was read, so a null where the cell is not blank is a fault."""
        self.faults[field] = value.is_null() & ~is_null_like(pl.col(field).cast(pl.String))
        return value

    def symbols(self, field: str, respell: Callable[[str], str] = str) -> pl.Expr:
        column = pl.col(field).cast(pl.String)
        is_float = self.types[field].is_float()
        symbols = {text: clean_symbol(text.removesuffix(".0") if is_float else text) for text in self.distinct(field)}
        symbols = self._without_stray_stops(field, {text: one and respell(one) for text, one in symbols.items()})
        odd = [text for text, symbol in symbols.items() if _FOOTNOTE_OR_DEBRIS.search(symbol or "")]
        if odd:
            self.faults[field] = column.is_in(odd).fill_null(False)
            symbols |= dict.fromkeys(odd)
        changed = {text: symbol for text, symbol in symbols.items() if symbol != text}
        # Left alone where it can be, so that a filter on it still skips Parquet row groups.
        return column.replace(changed) if changed else column

    def _without_stray_stops(self, field: str, symbols: dict[str, str | None]) -> dict[str, str | None]:
        """`BA.` is a ticker in London. Beside `BA`, it is a slip unless the two have a bar on the same day."""
        plain = set(symbols.values())
        doubtful = {text: one[:-1] for text, one in symbols.items() if one and one[-1] == "." and one[:-1] in plain}
        if not doubtful or field != "ticker" or self.kind is not PRICE_FILE:
            return symbols
        days = self.frame.select("date", symbol=pl.col(field).cast(pl.String).replace(symbols)).unique()
        shared = days.group_by("date", pl.col("symbol").str.strip_suffix(".")).len().filter(pl.col("len") > 1)
        apart = set(self.collect(shared)["symbol"])
        return symbols | {text: symbol for text, symbol in doubtful.items() if symbol not in apart}

    def finish(self, schema: pl.Schema, **values: pl.Expr) -> pl.LazyFrame:
        """With `line`, and `unreadable`. A field that is not among the `values` is the file's text, or null."""
        values = {name: self.text(name) for name in schema if name in self.types} | values
        typed = {name: values.get(name, pl.lit(None)).cast(kind) for name, kind in schema.items()}
        if MISALIGNED in self.faults:
            typed |= {n: pl.when(~pl.col(MISALIGNED)).then(typed[n]) for n in typed if schema[n] == pl.Float64}
        self.formulas = typed
        rows = self.frame.select(**typed, line=pl.col("line").cast(pl.Int64), unreadable=self._unreadable())
        return self.settled(rows)

    def _unreadable(self) -> pl.Expr:
        """Each faulty row, as it came. Refuses the file when they are common."""
        failed = pl.coalesce(None, *(pl.when(fault).then(pl.lit(field)) for field, fault in self.faults.items()))
        bad = self.collect(self.frame.with_columns(failed=failed).drop_nulls("failed")) if self.faults else None
        if bad is None or bad.is_empty():
            return pl.lit(None, pl.String)
        row, total = bad.row(0, named=True), self.collect(self.frame.select(pl.len())).item()
        first = f"line {row['line']} has {str(row[row['failed']])[:60]!r} as its {row['failed']}"
        if row["failed"] == MISALIGNED:
            first = f"line {row['line']} does not have the header's {len(self.header.columns)} cells"
        if bad.height > total * _COMMON_SHARE and (bad.height > 2 or bad.height * 2 > total):
            raise BadInputError(f"{bad.height:,} of {total:,} rows cannot be read: {first}")
        self.notes["unreadable"] = f"{many(bad.height, 'row')}; {first}"
        line = pl.col("line")
        rows = self.sheet.scan().filter(line.is_in(bad["line"].implode()))
        raw = self.collect(rows.select(line, raw=self.sheet.whole_row()))
        return pl.when(failed.is_not_null()).then(line.replace_strict(raw["line"], raw["raw"], default=None))


class ReadFile(NamedTuple):
    rows: pl.LazyFrame
    """The kind's schema, with `line` and, for a row with a cell that could not be read, `unreadable`."""
    understood: dict[str, str]
    cautions: tuple[str, ...]
    """What was left out that the user may have meant to load. A run reports these."""
    table: FileTable


@dataclass(frozen=True)
class Reader:
    """Reads one kind of file. Whatever is wrong with a file comes out as a refusal that names it."""

    kind: FileKind
    arrange: Arrange
    read: Callable[[FileTable], pl.LazyFrame]
    tidy: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """Makes one table of a sheet that is laid out otherwise. `--columns` takes the sheet as it is."""

    def __call__(self, path: Path, options: ReadOptions) -> ReadFile:
        return self.read_file(InputFile(path, options))

    def read_file(self, file: InputFile) -> ReadFile:
        try:
            rows = self.read(table := self._open(file))
        except BadInputError as error:
            raise BadInputError(f"{file.path}: {error}") from error
        except (OSError, EOFError, zlib.error, pl.exceptions.ComputeError) as error:
            raise BadInputError(damage_in(file.path, error)) from error
        notes = table.notes | {"note": "; ".join(table.cautions)}
        return ReadFile(rows, {topic: note for topic, note in notes.items() if note}, tuple(table.cautions), table)

    def _open(self, file: InputFile) -> FileTable:
        kind, flag = self.kind, file.options.columns or ""
        sheet = open_file(file.path, kind, file.options.sheet)
        if isinstance(sheet, ParquetSheet):
            found = Header([], [FileColumn(at, label, kind.field(label)) for at, label in enumerate(sheet.types)], 1)
            return FileTable(file, kind, sheet, settle_columns(found, rows_of(sheet.grid), kind, flag, self.arrange))
        if self.tidy and not flag:
            sheet.grid = self.tidy(sheet.grid)
        if sheet.grid.is_empty():
            raise BadInputError("it is empty")
        limits.check_limit(sheet.grid.select(pl.col("cells").list.len().max()).item(), limits.MAX_COLUMNS, "columns")
        head = rows_of(sheet.grid.head(HEAD_ROWS))
        header = settle_columns(find_header(head, kind), head, kind, flag, self.arrange)
        keep_the_body(sheet, head, header, kind)
        return FileTable(file, kind, sheet, header)


def damage_in(path: Path, error: Exception) -> str:
    return f"{path}: it cannot be read ({str(error).splitlines()[0]})"


def clean_symbol(text: str) -> str | None:
    """Without the marks that keep a cell as text in a spreadsheet. `NA` is a ticker, and `N/A` is none."""
    symbol = normalise_symbol(re.sub(r"""^="(.*)"$|^'(.*?)'?$""", r"\1\2", normalize("NFKC", text).strip()))
    return None if symbol in ("", "-", "N-A", "#N/A", "NULL") else symbol


def _best_columns(columns: list[FileColumn], kind: FileKind) -> dict[tuple[str, str | None], FileColumn]:
    best: dict[tuple[str, str | None], FileColumn] = {}
    for column in sorted(columns, key=lambda column: kind.rank(column.label)):
        if column.field is None:
            continue
        rival = best.setdefault((column.field, column.owner), column)
        if rival is not column and kind.rank(rival.label) == kind.rank(column.label):
            raise BadInputError(
                f"columns {rival.at + 1} and {column.at + 1} are both the {column.field} "
                f"({column.label!r}): rename or remove one"
            )
    return dict(sorted(best.items(), key=lambda item: item[1].at))
