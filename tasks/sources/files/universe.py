"""Lists of tickers, with their details and the dates of their stays in the universe if they have them."""

import re

import polars as pl
import polars.selectors as cs

from regimes.core import schemas
from regimes.core.prose import listed
from regimes.core.symbols import without_prefix
from regimes.tasks.sources.files.cells import LISTED_SYMBOL, FileColumn, is_null_like, rows_of
from regimes.tasks.sources.files.dates import read_dates
from regimes.tasks.sources.files.header import main_row
from regimes.tasks.sources.files.table import FileTable, Reader
from regimes.tasks.sources.files.vocabulary import TRADINGVIEW_SYMBOL, TRADINGVIEW_TITLE, UNIVERSE_FILE, squash

_MOST_GROUPINGS = 10
_FEW_VALUES, _MOST_DISTINCT_SHARE = 50, 0.8
_ADDED = ("added", "dateadded", "addedon")
_HAS_NOT_LEFT = r"(?i)^(present|current|now|today|active)$|9999"
_NO_EQUITY = (
    r"(?i)cash|money market|future|forward|\bfx\b|currenc|swap|option|derivative|fixed income|bond|\bbill|treasur"
    r"|warrant|\bright|commodit|^other"
)
_NAMED_AS_CASH_OR_FUTURES = (
    r"(?i)^(\w{3} )?cash$|^cash (collateral|component|and|&)|^u\.?s\.? dollars?$|\be-?mini\b|money market"
)


def _read_tickers(table: FileTable) -> pl.LazyFrame:
    _keep_a_funds_equities(table)
    if table.types.get("end_date") == pl.String:
        table.rewrite(end_date=pl.when(~pl.col("end_date").str.contains(_HAS_NOT_LEFT)).then("end_date"))
    days = {field: moments.day for field, moments in read_dates(table, ["start_date", "end_date"]).items()}
    ticker = table.symbols("ticker", without_prefix)
    if table.header.is_inferred:
        # With no header to vouch for the column, a line of several words is a remark or a slip.
        ticker = table.expect("ticker", pl.when(~ticker.str.contains(r"\s")).then(ticker))
    # A blank cell says that nothing is stated, which a file without the column does not.
    has_currency = any(column.field == "currency" for column in table.header.columns)
    stated = {"currency": table.text("currency").fill_null("")} if has_currency else {}
    return table.finish(schemas.UNIVERSE, ticker=ticker, **days, **stated, **_own_groups(table))


def _own_groups(table: FileTable) -> dict[str, pl.Expr]:
    """The columns that mean nothing to a run, by names such as `gics_sub_industry`. An id or a price is no group."""
    unread = {name: one for one in table.header.columns if not one.field and (name := _plain_name(one.label))}
    cells = table.sheet.scan().select("line", **{name: table.sheet.cell(column) for name, column in unread.items()})
    words = (cs.string() | cs.categorical() | cs.enum() | cs.integer() | cs.boolean()) - cs.by_name("line")
    text = words.as_expr().cast(pl.String)
    rows = table.collect(cells.select("line", pl.when(~is_null_like(text)).then(text)))
    kept = [column.name for column in rows.drop("line") if _is_grouping(column.drop_nulls())][:_MOST_GROUPINGS]
    if not kept:
        return {}
    table.notes["groups"] = listed(kept)
    del table.notes["ignored"]  # so that it follows
    table.notes["ignored"] = listed(label for label in table.ignored if _plain_name(label) not in kept)
    groups = rows.select(pl.struct(kept).struct.json_encode()).to_series()
    return {"own_groups": pl.col("line").replace_strict(rows["line"], groups)}


def _plain_name(label: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", label.lower()))
    return f"own_{name}" if name in ("line", "sector", "exchange") else name


def _is_grouping(values: pl.Series) -> bool:
    return 0 < values.n_unique() <= max(_FEW_VALUES, _MOST_DISTINCT_SHARE * len(values))


def _keep_a_funds_equities(table: FileTable) -> None:
    """Only in a list of holdings: in the user's own list, a fund of bonds or a currency is there on purpose."""
    ticker, name = pl.col("ticker").cast(pl.String).str.strip_chars(), table.text("name")
    has_no_ticker = ticker.is_in(["", "-", "--", "n/a", "N/A"]).fill_null(True)
    is_in_cash_sector = table.text("sector").str.contains(r"(?i)^cash\b")
    is_of_other_class = table.text("asset_class").str.contains(_NO_EQUITY)
    is_named_so = name.str.contains(_NAMED_AS_CASH_OR_FUTURES) | ticker.str.contains(r"CASH[_-]|[_-]CASH")
    is_a_fund = is_in_cash_sector.any() | (has_no_ticker & is_of_other_class).any() | ("weight" in table.types)
    is_no_equity = has_no_ticker | is_in_cash_sector | is_of_other_class | is_named_so
    label = pl.coalesce(pl.when(~has_no_ticker).then(ticker), name)
    table.leave_out(is_a_fund & is_no_equity, label, "only listed equities are taken")


def _arrange(columns: list[FileColumn]) -> list[FileColumn] | None:
    fields = {column.field for column in columns}
    if "end_date" in fields and "start_date" not in fields:  # only a list with those who left dates its stays
        columns = [c.named("start_date") if squash(c.label) in _ADDED else c for c in columns]
    return columns if "ticker" in fields else None


def _as_list(grid: pl.DataFrame) -> pl.DataFrame:
    """A typed list may have a `# remark` after a ticker, or run along one line. TradingView's has titles."""
    first = pl.col("cells").list.first().str.extract(r"^\s*([^\s#]+)\s+#\s*\S")
    grid = grid.with_columns(cells=pl.when(first.is_null()).then("cells").otherwise(pl.concat_list(first)))
    cells = grid.explode("cells").select("line", cell=pl.col("cells").str.strip_chars()).filter(pl.col("cell") != "")
    is_title, is_prefixed = (cells["cell"].str.contains(shape) for shape in (TRADINGVIEW_TITLE, TRADINGVIEW_SYMBOL))
    if (is_title | is_prefixed).all() or (is_title.any() and len(grid) == 1):
        return cells.filter(~is_title).select("line", cells=pl.concat_list("cell"))
    rows = rows_of(grid.head(2))
    if len(rows) != 1 or main_row(rows, UNIVERSE_FILE):
        return grid
    line = " ".join(rows[0].filled)
    words = rows[0].filled if len(rows[0].filled) > 1 or LISTED_SYMBOL.fullmatch(line) else line.split()
    is_list = (line.isupper() or line.islower()) and all(map(LISTED_SYMBOL.fullmatch, words))
    return pl.DataFrame({"line": rows[0].line, "cells": [[word] for word in words]}) if is_list else grid


read_universe = Reader(UNIVERSE_FILE, _arrange, _read_tickers, _as_list)
