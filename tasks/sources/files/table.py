"""A file's data under the names of its fields, and from there to typed rows, with those that cannot be read marked."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.prose import listed, many
from regimes.core.symbols import normalise_symbol
from regimes.tasks.sources.files.cells import is_null_like
from regimes.tasks.sources.files.columns import Arrange
from regimes.tasks.sources.files.formats import Sheet, open_file
from regimes.tasks.sources.files.header import Column
from regimes.tasks.sources.files.layout import Layout, layout_of_parquet, layout_of_sheet
from regimes.tasks.sources.files.names import InputFile, name_of_file
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.vocabulary import PRICES, Kind

_FOOTNOTE_OR_DEBRIS = re.compile(r"""[\x00-\x1f\[\]{}*"]""")
_MISALIGNED = "is_misaligned"
_COMMON_SHARE = 0.05  # above this, and from three rows on, it is the reading that is wrong and not the rows


@dataclass(frozen=True)
class Reading:
    rows: pl.LazyFrame
    """The kind's schema, with `line` and, for a row with a cell that could not be read, `unreadable`."""
    understood: dict[str, str]
    cautions: tuple[str, ...] = ()
    """What was left out that the user may have meant to load. A run reports these."""
    took_the_flag: bool = False
    """Whether `--ticker` named its rows."""
    columns: Sequence[Column] = ()


class Table:
    """Columns with an owner are stacked: each owner gets a row of its own, and is named in `owner`."""

    def __init__(self, file: InputFile, kind: Kind, layout: Layout) -> None:
        self.file, self.kind, self.layout = file, kind, layout
        self.cautions: list[str] = []
        self.faults: dict[str, pl.Expr] = {}
        """For a field that is read as text, the rows in which it makes no sense."""
        self._took_the_flag = False
        self._distinct: dict[str, pl.Series] = {}
        used = _best_columns(layout.columns, kind)
        self.labels = {field: column.label for (field, _), column in used.items()}
        self.owners = list(dict.fromkeys(owner for _, owner in used if owner))
        read = {one.index: f"{one.label or f'column {one.index + 1}'} as {one.field}" for one in used.values()}
        self.notes = layout.notes | {"columns": listed(dict.fromkeys(read.values()))}
        self.ignored = [one.label for one in layout.columns if one.index not in read and one.label.strip("-")]
        self.notes["ignored"] = listed(dict.fromkeys(self.ignored))
        self.frame = self._select(used)
        self.types = self.frame.collect_schema()

    def _select(self, used: dict[tuple[str, str | None], Column]) -> pl.LazyFrame:
        layout = self.layout
        cells = {field: layout.cell(column.index) for (field, owner), column in used.items() if not owner}
        stacked = list(dict.fromkeys(field for field, owner in used if owner))
        for field in stacked:
            columns = (used.get((field, owner)) for owner in self.owners)
            cells[field] = pl.concat_list(layout.cell(c.index) if c else pl.lit(None) for c in columns)
        if stacked:
            cells["owner"] = pl.lit(self.owners, pl.List(pl.String))
        if layout.is_misaligned is not None:
            cells[_MISALIGNED], self.faults[_MISALIGNED] = layout.is_misaligned, pl.col(_MISALIGNED)
        frame = layout.frame.select("line", **cells)
        frame = frame.explode("owner", *stacked) if stacked else frame
        return self.collect(frame).lazy() if layout.is_in_memory else frame

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        return query.collect(engine="in-memory" if self.layout.is_in_memory else "streaming")

    def rewrite(self, **cells: pl.Expr) -> None:
        self.frame = self.frame.with_columns(**cells)
        self.types = self.frame.collect_schema()

    def skip_empty_owners(self, fields: Sequence[str], why: str) -> None:
        """Side by side, a blank is no row. One stays for a line that is all blank, so that none vanishes."""
        present = [pl.col(field) for field in fields if field in self.types]
        has_value = pl.any_horizontal(~is_null_like(cell.cast(pl.String)) for cell in present)
        is_last_trace = (pl.col("owner") == self.owners[-1]) & ~has_value.any().over("line")
        self.frame = self.frame.filter(has_value | is_last_trace)
        self.notes["blanks"] = why

    def distinct(self, field: str) -> pl.Series:
        if field not in self._distinct:
            values = pl.col(field).drop_nulls().unique(maintain_order=True).cast(pl.String)
            self._distinct[field] = self.collect(self.frame.select(values)).to_series()
        return self._distinct[field]

    def text(self, field: str) -> pl.Expr:
        cell = pl.col(field).cast(pl.String).str.strip_chars()
        return pl.when(~is_null_like(cell)).then(cell)

    def name_from_outside(self, topic: str) -> pl.Expr:
        """The `ticker` or `series` of a file that names none inside."""
        name, self.notes[topic] = name_of_file(self.file, topic)
        self._took_the_flag = bool((self.file.options.ticker or "").strip())
        return pl.lit(name)

    def leave_out(self, is_left_out: pl.Expr, label: pl.Expr, why: str) -> None:
        """Drops rows that belong to the file but not to its kind, and names them by their `label`."""
        is_left_out = is_left_out.fill_null(False)
        labels = self.collect(self.frame.filter(is_left_out).select(label.fill_null("no name"))).to_series()
        if len(labels):
            self.frame = self.frame.filter(~is_left_out)
            self._distinct.clear()
            rows = many(len(labels), "row")
            self.cautions.append(f"left out {rows}, as {why}: {listed(labels.unique(maintain_order=True))}")

    def expect(self, field: str, value: pl.Expr) -> pl.Expr:
        """`value` is the field as it was read, so a null where the cell is not blank is a fault."""
        self.faults[field] = value.is_null() & ~is_null_like(pl.col(field).cast(pl.String))
        return value

    def symbols(self, field: str, respell: Callable[[str], str] = str) -> pl.Expr:
        column = pl.col(field).cast(pl.String)
        is_float = self.types[field].is_float()
        symbols = {text: _clean_symbol(text.removesuffix(".0") if is_float else text) for text in self.distinct(field)}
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
        doubtful = {
            text: symbol[:-1]
            for text, symbol in symbols.items()
            if symbol and symbol[-1] == "." and symbol[:-1] in plain
        }
        if not doubtful or field != "ticker" or self.kind is not PRICES:
            return symbols
        days = self.frame.select("date", symbol=pl.col(field).cast(pl.String).replace(symbols)).unique()
        shared = days.group_by("date", pl.col("symbol").str.strip_suffix(".")).len().filter(pl.col("len") > 1)
        apart = set(self.collect(shared)["symbol"])
        return symbols | {text: symbol for text, symbol in doubtful.items() if symbol not in apart}

    def finish(self, schema: pl.Schema, values: Mapping[str, pl.Expr]) -> Reading:
        typed = {name: values.get(name, pl.lit(None)).cast(kind) for name, kind in schema.items()}
        if _MISALIGNED in self.faults:
            typed |= {n: pl.when(~pl.col(_MISALIGNED)).then(typed[n]) for n in typed if schema[n] == pl.Float64}
        rows = self.frame.select(**typed, line=pl.col("line").cast(pl.Int64), unreadable=self._unreadable())
        rows = self.collect(rows).lazy() if self.layout.is_in_memory else rows
        understood = self.understood(note="; ".join(self.cautions))
        return Reading(rows, understood, tuple(self.cautions), self._took_the_flag, self.layout.columns)

    def understood(self, **more: str) -> dict[str, str]:
        return {topic: note for topic, note in (self.notes | more).items() if note}

    def _unreadable(self) -> pl.Expr:
        """Each faulty row, as it came. Refuses the file when they are common."""
        failed = pl.coalesce(None, *(pl.when(fault).then(pl.lit(field)) for field, fault in self.faults.items()))
        bad = self.collect(self.frame.with_columns(failed=failed).drop_nulls("failed")) if self.faults else None
        if bad is None or bad.is_empty():
            return pl.lit(None, pl.String)
        row, total = bad.row(0, named=True), self.collect(self.frame.select(pl.len())).item()
        first = f"line {row['line']} has {str(row[row['failed']])[:60]!r} as its {row['failed']}"
        if row["failed"] == _MISALIGNED:
            first = f"line {row['line']} does not have the header's {len(self.layout.columns)} cells"
        if bad.height > total * _COMMON_SHARE and (bad.height > 2 or bad.height * 2 > total):
            raise BadInputError(f"{bad.height:,} of {total:,} rows cannot be read: {first}")
        self.notes["unreadable"] = f"{many(bad.height, 'row')}; {first}"
        line = pl.col("line")
        raw = self.collect(
            self.layout.frame.filter(line.is_in(bad["line"].implode())).select(line, raw=self.layout.raw)
        )
        return pl.when(failed.is_not_null()).then(line.replace_strict(raw["line"], raw["raw"], default=None))


@dataclass(frozen=True)
class Reader:
    """Reads one kind of file. Whatever is wrong with a file comes out as a refusal that names it."""

    kind: Kind
    arrange: Arrange
    read: Callable[[Table], Reading]
    tidy: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """Makes one table of a sheet that is laid out otherwise. `--columns` takes the sheet as it is."""

    def __call__(self, path: Path, options: ReadOptions) -> Reading:
        return self.read_file(InputFile(path, options))

    def read_file(self, file: InputFile) -> Reading:
        try:
            return self.read(Table(file, self.kind, self._layout(file.path, file.options)))
        except BadInputError as error:
            raise BadInputError(f"{file.path}: {error}") from error
        except (OSError, EOFError, zlib.error, pl.exceptions.ComputeError) as error:
            raise BadInputError(damage_in(file.path, error)) from error

    def _layout(self, path: Path, options: ReadOptions) -> Layout:
        opened = open_file(path, self.kind, options.sheet)
        if not isinstance(opened, Sheet):
            return layout_of_parquet(opened, self.kind, options, self.arrange)
        if self.tidy and not options.columns:
            opened = opened._replace(grid=self.tidy(opened.grid))
        return layout_of_sheet(opened, self.kind, options, self.arrange)


def damage_in(path: Path, error: Exception) -> str:
    return f"{path}: it cannot be read ({str(error).splitlines()[0]})"


def _clean_symbol(text: str) -> str | None:
    """Without the marks that keep a cell as text in a spreadsheet. `NA` is a ticker, and `N/A` is none."""
    symbol = normalise_symbol(re.sub(r"""^="(.*)"$|^'(.*?)'?$""", r"\1\2", normalize("NFKC", text).strip()))
    return None if symbol in ("", "-", "N-A", "#N/A", "NULL") else symbol


def _best_columns(columns: list[Column], kind: Kind) -> dict[tuple[str, str | None], Column]:
    best: dict[tuple[str, str | None], Column] = {}
    for column in sorted(columns, key=lambda column: kind.rank(column.label)):
        if column.field is None:
            continue
        rival = best.setdefault((column.field, column.owner), column)
        if rival is not column and kind.rank(rival.label) == kind.rank(column.label):
            raise BadInputError(
                f"columns {rival.index + 1} and {column.index + 1} are both the {column.field} "
                f"({column.label!r}): rename or remove one"
            )
    return dict(sorted(best.items(), key=lambda item: item[1].index))
