"""Many price files with one header, understood once and parsed in one go.

A plain file leaves nothing to its own values: it has commas, ISO dates, bare numbers and no line but data. Any other
goes to `read_prices` by itself, and so does whatever that might refuse.
"""

from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from regimes.core.bars.spacing import sparse_tickers
from regimes.core.schemas import BAR_VALUES
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.names import InputFile, name_of_file
from regimes.tasks.sources.files.table import ReadFile, clean_symbol
from regimes.tasks.sources.files.vocabulary import PRICE_FILE

_NUMBER = r"(?:-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|null)?"
_CELLS: dict[str | None, tuple[str, type[pl.DataType]]] = {
    "date": ("(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}", pl.Date),
    "ticker": ("(?:[A-Z0-9^][A-Z0-9.=-]*)?[A-Z0-9]", pl.String),
    **dict.fromkeys((*BAR_VALUES, None), (_NUMBER, pl.Float64)),
}
_TEXTS = pl.Schema({"file": pl.Int32, "source": pl.String, "named": pl.String, "text": pl.String})


class PlainHeader:
    """What was made of one file, which speaks for all the plain ones with its first line."""

    def __init__(self, model: ReadFile) -> None:
        self.has_tickers, self.cautions = "ticker" in model.table.labels, model.cautions
        self._understood, self._formulas = model.understood, model.table.formulas
        columns, fields = model.table.header.columns, {one.at: field for (field, _), one in model.table.used.items()}
        self._row = ",".join(_CELLS[column.field][0] for column in columns)
        self._types = {fields.get(column.at, str(column.at)): _CELLS[column.field][1] for column in columns}

    @classmethod
    def of(cls, model: ReadFile) -> "PlainHeader | None":
        """None unless the file is plain, and the header alone has settled its columns."""
        table, columns = model.table, model.table.header.columns
        is_settled = (
            (table.sheet.separator, [row.line for row in table.header.rows]) == (",", [1])
            and not (table.file.options.columns or table.faults)
            and "date" in [column.field for column in columns[:2]]
            and all(column.field in _CELLS and not column.owner for column in columns)
            and all(PRICE_FILE.field(column.label) == "ticker" for column in columns if column.field == "ticker")
            # Only its numbers say whether an unknown column is the absent high.
            and ("absent" not in table.notes or all(column.field for column in columns))
        )
        return header if is_settled and len((header := cls(model))._plain_texts({0: table.file})) else None

    def read(self, files: Mapping[int, InputFile]) -> pl.DataFrame:
        """The bars of the files that are plain, with their `source`, and their key as `file`."""
        texts = self._plain_texts(files)
        data = texts["text"].str.join("\n").cast(pl.Binary).item()
        cells = pl.read_csv(data, has_header=False, schema=self._types, ignore_errors=True, raise_if_empty=False)
        lines = pl.int_ranges(2, pl.col("text").str.count_matches("\n", literal=True) + 3)
        cells = cells.hstack(texts.select("file", "source", "named", line=lines).explode("line"))
        ticker = pl.col("named")
        if self.has_tickers:
            ticker = pl.col("ticker").replace({text: clean_symbol(text) for text in cells["ticker"].unique()})
        values = self._formulas | {"ticker": ticker, "date": pl.col("date"), "line": pl.col("line")}
        bars = cells.select(**values, unreadable=pl.lit(None, pl.String), source="source", file="file")
        doubtful = self._may_be_refused(bars)
        return bars.remove(pl.col("file").is_in(doubtful)) if doubtful else bars

    def understood(self, file: InputFile) -> dict[str, str]:
        return self._understood | ({} if self.has_tickers else {"ticker": name_of_file(file, "ticker")[1]})

    def _plain_texts(self, files: Mapping[int, InputFile]) -> pl.DataFrame:
        found = [
            (key, file.path.name, None if self.has_tickers else name_of_file(file, "ticker")[0], _text(file))
            for key, file in files.items()
        ]
        is_plain = pl.col("text").str.contains(rf"^(?:{self._row}\r?\n)*{self._row}$")
        return pl.DataFrame(found, _TEXTS, orient="row").filter(is_plain)

    def _may_be_refused(self, bars: pl.DataFrame) -> set[int]:
        """The files with a date that is none, or with bars that may be further apart than a day."""
        histories = bars.lazy().select("date", ticker=pl.struct("file", "ticker") if self.has_tickers else "file")
        sparse = sparse_tickers(histories).filter("is_sparse").collect()["ticker"]
        return {*(sparse.struct["file"] if self.has_tickers else sparse), *bars["file"].filter(bars["date"].is_null())}


def _text(file: InputFile) -> str | None:
    """What follows the header, in a file too small to be past any limit."""
    with suppress(OSError, UnicodeDecodeError):
        if file.size <= limits.MAX_LINE_BYTES and (data := file.path.read_bytes()).startswith(file.first_line):
            return data[len(file.first_line) :].rstrip(b"\r\n").decode("ascii")
    return None
