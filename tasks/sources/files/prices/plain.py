"""Many price files with one header, understood once and parsed in one go.

A plain file leaves nothing to its own values: it has commas, ISO dates, bare numbers and no line but data. Any other
goes to `read_prices` by itself, and so does whatever that might refuse.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from regimes.core.bars.spacing import sparse_tickers
from regimes.core.schemas import BAR_VALUES, BARS
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.layout import Layout
from regimes.tasks.sources.files.names import InputFile, name_of_file
from regimes.tasks.sources.files.numbers import read_numbers
from regimes.tasks.sources.files.prices import complete_bars
from regimes.tasks.sources.files.table import Reading, Table
from regimes.tasks.sources.files.vocabulary import PRICES

_NUMBER = r"(?:-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|null)?"
_CELLS: dict[str | None, tuple[str, type[pl.DataType]]] = {
    "date": ("(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}", pl.Date),
    "ticker": ("(?:[A-Z0-9^][A-Z0-9.=-]*)?[A-Z0-9]", pl.String),
    **dict.fromkeys((*BAR_VALUES, None), (_NUMBER, pl.Float64)),
}
_TEXTS = pl.Schema({"file": pl.Int32, "source": pl.String, "named": pl.String, "text": pl.String})


@dataclass(frozen=True)
class PlainHeader:
    line: bytes
    model: Reading
    """That of one plain file, which speaks for all."""

    @classmethod
    def of(cls, file: InputFile, line: bytes, reading: Reading) -> "PlainHeader | None":
        """None unless the file is plain, and the header alone has settled its columns."""
        notes, columns = reading.understood, reading.columns
        is_settled = (
            [notes.get(topic) for topic in ("separator", "header", "dates")] == ["comma", "line 1", "YYYY-MM-DD"]
            and not file.options.columns
            and "date" in [column.field for column in columns[:2]]
            and all(column.field in _CELLS and not column.owner for column in columns)
            and all(PRICES.field(column.label) == "ticker" for column in columns if column.field == "ticker")
            # Only its numbers say whether an unknown column is the absent high.
            and ("absent" not in notes or all(column.field for column in columns))
        )
        header = cls(line, replace(reading, rows=pl.LazyFrame()))
        return header if is_settled and len(header._plain_texts({0: file})) else None

    @property
    def has_tickers(self) -> bool:
        return any(column.field == "ticker" for column in self.model.columns)

    def read(self, files: Mapping[int, InputFile]) -> tuple[list[pl.LazyFrame], dict[int, Reading]]:
        """The bars of the files that are plain, with their `source` and their key as `file`, and a reading of each."""
        texts = self._plain_texts(files)
        if texts.is_empty():
            return [], {}
        bars = self._bars(texts, files[texts["file"][0]])
        doubtful = self._may_be_refused(bars)
        readings = {key: self._reading(files[key]) for key in texts["file"] if key not in doubtful}
        return [(bars.remove(pl.col("file").is_in(doubtful)) if doubtful else bars).lazy()], readings

    def _plain_texts(self, files: Mapping[int, InputFile]) -> pl.DataFrame:
        found = [
            (key, file.path.name, None if self.has_tickers else name_of_file(file, "ticker")[0], self._text(file.path))
            for key, file in files.items()
        ]
        row = ",".join(_CELLS[column.field][0] for column in self.model.columns)
        return pl.DataFrame(found, _TEXTS, orient="row").filter(pl.col("text").str.contains(rf"^(?:{row}\r?\n)*{row}$"))

    def _text(self, path: Path) -> str | None:
        """What follows the header, in a file too small to be past any limit."""
        with suppress(OSError, UnicodeDecodeError):
            if path.stat().st_size <= limits.MAX_LINE_BYTES and (data := path.read_bytes()).startswith(self.line):
                return data[len(self.line) :].rstrip(b"\r\n").decode("ascii")
        return None

    def _bars(self, texts: pl.DataFrame, first: InputFile) -> pl.DataFrame:
        columns = list(self.model.columns)
        types = {str(column.index): _CELLS[column.field][1] for column in columns}
        data = texts["text"].str.join("\n").cast(pl.Binary).item()
        cells = pl.read_csv(data, has_header=False, schema=types, quote_char=None, ignore_errors=True)
        lines = pl.int_ranges(2, pl.col("text").str.count_matches("\n", literal=True) + 3)
        origins = texts.select("file", "source", "named", line=lines).explode("line")
        frame = cells.hstack(origins).lazy()
        layout = Layout(frame, columns, lambda index: pl.col(str(index)), raw=pl.lit(""), notes={}, is_in_memory=True)
        table = Table(first, PRICES, layout)
        values = complete_bars(table, read_numbers(table, BAR_VALUES)) | {"date": pl.col("date")}
        values["ticker"] = table.symbols("ticker") if self.has_tickers else pl.lit(origins["named"])
        return table.finish(BARS, values).rows.collect().hstack(origins.select("source", "file"))

    def _may_be_refused(self, bars: pl.DataFrame) -> set[int]:
        """The files with a date that is none, or with bars that may be further apart than a day."""
        histories = bars.lazy().select("date", ticker=pl.struct("file", "ticker") if self.has_tickers else "file")
        sparse = sparse_tickers(histories).filter("is_sparse").collect()["ticker"]
        return {*(sparse.struct["file"] if self.has_tickers else sparse), *bars["file"].filter(bars["date"].is_null())}

    def _reading(self, file: InputFile) -> Reading:
        own = {} if self.has_tickers else {"ticker": name_of_file(file, "ticker")[1]}
        return replace(self.model, understood=self.model.understood | own)
