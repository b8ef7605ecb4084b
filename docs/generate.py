"""Writes settings.md from the settings' docstrings, and tables.md from an empty warehouse's data dictionary."""

import datetime as dt
import json
import typing
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from pydantic import BaseModel
from pydantic_core import PydanticUndefined, to_jsonable_python

from regimes.tasks.compute.rebuild import blueprint_of
from regimes.tasks.settings import Settings
from regimes.tasks.sources.settings import ProviderSettings
from regimes.tasks.warehouse.database import Database

SETTINGS_HEAD = """\
# Settings

Settings are optional, and go in `regimes.toml` in the [home](start.md#words). These are the dozen that people change:

```toml
[alerts]
urls = ["ntfy://my-secret-topic"]    # where the nightly digest goes
market = true                        # tell of a change in the market's regime
enters = ["dips", "leaders"]         # tell of new hits in these screens
tickers = ["AAPL", "XLE"]            # tell of large moves in these

[portfolio]
file = "positions.csv"               # your broker's export, measured every night

[fetch]
watch_list = ["AAPL", "NVDA"]        # get their headlines and charts

[sec]
contact = "you@example.com"          # get earnings reports from the SEC

[schedule]
nightly = 19:00:00                   # when `regimes serve` runs, in the market's time

[report]
nightly = true                       # write report.html after each run

[export]
nightly = true                       # export after each run

[bars.splits]
KO = { 2024-03-01 = 2 }              # a split that your source does not list

[universe.renames]
FB = "META"                          # a change of symbol

[regime]
adx_threshold = 30                   # how strong a trend must be
```

A setting can also be a variable, as `REGIMES_REGIME__ADX_THRESHOLD=30`, with lists as JSON. Flags beat variables, which
beat the file. An unknown or senseless setting stops a run before any change. A change to any table from `bars` to
`wild_cards` makes the next run rebuild the whole history, so [try it first](method.md#trying-a-setting).

The file can hold 1 MB, nested 20 deep. In a setting or a flag, a whole number can reach 1,000,000,000, and any other
number 1e15. A span of time, and `bars.warmup_bars`, can reach 100,000.
"""
TABLES_HEAD = """\
# Tables and views

Open `regimes.duckdb` read-only, with DuckDB 1.1 or later. Each run replaces the file, so reconnect to see a new night.
Computed figures keep 6 decimals, or 4 for the `return_` columns, the forecasts and the exposure. One that cannot be
computed is NULL. The tables that answer questions come first, then the inputs, then bookkeeping. This page names the
default windows and thresholds. The view `data_dictionary` holds it with your home's own, and with each column's unit
and allowed values as data.
"""


def cell(text: object) -> str:
    return " ".join(str(text or "").split()).replace("|", "\\|")


def shown(default: object) -> str:
    if default is PydanticUndefined:
        return "required"
    if isinstance(default, dt.date | dt.time):
        return f"`{default}`"
    return "none" if default in (None, {}, ()) else f"`{json.dumps(to_jsonable_python(default))}`"


def section(title: str, summary: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    table = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    table.insert(1, "|---" * len(headings) + "|")
    return "\n".join([f"## {title}", "", summary, "", *([*table, ""] if rows else [])])


def summary_of(kind: type[BaseModel]) -> str:
    return cell((kind.__doc__ or "").partition("\n\n")[0])


def side_by_side(title: str, summary: str, kind: type[BaseModel], tables: dict[str, BaseModel]) -> str:
    """The keys that several tables share, once, with a column of defaults for each table."""
    rows = [
        [f"`{key}`", *(shown(getattr(table, key)) for table in tables.values()), cell(field.description)]
        for key, field in kind.model_fields.items()
    ]
    return section(title, summary, ["Key", *(f"`{name}`" for name in tables), "Meaning"], rows)


def settings_tables(name: str, kind: type[BaseModel], defaults: BaseModel | None) -> Iterator[str]:
    if name == "signals":
        rules = type(defaults.volatile)
        yield side_by_side("`[signals.REGIME]`", summary_of(rules), rules, dict(defaults))
        return
    rows, nested = [], []
    for key, field in kind.model_fields.items():
        default, path = getattr(defaults, key, field.default), f"{name}.{key}".lstrip(".")
        entry = typing.get_args(field.annotation)[-1] if typing.get_origin(field.annotation) is dict else None
        if isinstance(default, BaseModel):
            nested += settings_tables(path, type(default), default)
        elif isinstance(entry, type) and issubclass(entry, BaseModel):
            nested += settings_tables(f"{path}.NAME", entry, None)
        elif not (issubclass(kind, ProviderSettings) and key in ProviderSettings.model_fields):
            rows.append([f"`{key}`", shown(default), cell(field.description)])
    if rows:
        yield section(f"`[{name}]`", summary_of(kind), ["Key", "Default", "Meaning"], rows)
    yield from nested


def provider_table() -> str:
    providers = {name: table for name, table in Settings() if isinstance(table, ProviderSettings)}
    return side_by_side("Every provider", "Each provider's table also has these keys.", ProviderSettings, providers)


def names(columns: Iterable[str]) -> str:
    return ", ".join(f"`{column}`" for column in columns)


def warehouse_tables() -> Iterator[str]:
    with TemporaryDirectory() as folder:
        blueprint_of(Settings()).write_empty_file(path := Path(folder) / "empty.duckdb")
        with Database(path) as db:
            dictionary = db.frame("FROM data_dictionary")
    # Columns that a view repeats are described in the first table that has them, or else the first view.
    first = pl.col("table_name").sort_by("kind", maintain_order=True).first().over("column_name", "comment")
    is_worth_a_reference = (pl.col("kind") == "view") & (pl.len().over("table_name", "first") > 2)
    dictionary = dictionary.with_columns(first=first).with_columns(
        pl.col("data_type").replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ"),
        described_in=pl.when(is_worth_a_reference).then("first").otherwise("table_name"),
    )
    for (name, summary), columns in dictionary.group_by("table_name", "table_comment", maintain_order=True):
        own = columns.filter(described_in=name)
        for (other,), repeated in columns.remove(described_in=name).group_by("described_in", maintain_order=True):
            has_all = set(dictionary.filter(table_name=other)["column_name"]) <= set(columns["column_name"])
            listed = f"As in `{other}`: {names(repeated['column_name'])}."
            summary += f" It has every column of `{other}`." if has_all else f" {listed}"
        alike = own.group_by("data_type", "comment", maintain_order=True).agg("column_name")
        rows = [[names(columns), kind, cell(text)] for kind, text, columns in alike.rows()]
        yield section(name, summary, ["Column", "Type", "Meaning"], rows)


def pages() -> dict[str, str]:
    return {
        "settings.md": "\n".join([SETTINGS_HEAD, *settings_tables("", Settings, Settings()), provider_table()]),
        "tables.md": "\n".join([TABLES_HEAD, *warehouse_tables()]),
    }


if __name__ == "__main__":
    for page, text in pages().items():
        Path(__file__).with_name(page).write_text(text, encoding="utf-8")
