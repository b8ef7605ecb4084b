"""Frames as the page's tables take them: the values, and how to title, explain and show each column."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum, auto
from typing import Any

import polars as pl
import polars.selectors as cs

from regimes.core.columns import Unit
from regimes.tasks.pages.site.words import prose, title
from regimes.tasks.queries.glossary import Meaning


class Form(StrEnum):
    """`cells.js` draws each of these."""

    TICKER = auto()
    TEXT = auto()
    SENTENCE = auto()
    LABEL = auto()
    FLAG = auto()
    COUNT = auto()
    LARGE = auto()
    NUMBER = auto()
    TENTHS = auto()
    PRICE = auto()
    PERCENT = auto()
    CHANGE = auto()
    SHARE = auto()


@dataclass(frozen=True)
class Heading:
    title: str
    help: str
    form: Form = Form.TEXT


_NAMED_FORMS = {
    r"ticker": Form.TICKER,
    r"close": Form.PRICE,
    r"(dollar_)?volume": Form.LARGE,
    r"return_\w+|\w+_return|momentum_\dm|from_high|\w+_change|ema_\w+_gap": Form.CHANGE,
    r"fall_odds|market_exposure|\w+_share|weight": Form.PERCENT,
    r"band_position": Form.NUMBER,
}
_UNIT_FORMS = {Unit.FRACTION: Form.PERCENT, Unit.ZERO_TO_HUNDRED: Form.TENTHS, Unit.ONE_TO_NINETY_NINE: Form.TENTHS}
_STORED_SCALE = re.compile(r", (as a fraction|0 to 1)\b")


def heading(name: str, dtype: pl.DataType, meaning: Meaning) -> Heading:
    form = _form(name, dtype, meaning)
    text = _STORED_SCALE.sub("", meaning.comment) if form in (Form.PERCENT, Form.CHANGE) else meaning.comment
    return Heading(title(name), prose(text), form)


def _form(name: str, dtype: pl.DataType, meaning: Meaning) -> Form:
    if name == "ticker":
        return Form.TICKER
    if dtype == pl.Boolean:
        return Form.FLAG
    if not dtype.is_numeric():
        return Form.LABEL if meaning.is_label else Form.TEXT
    named = next((form for pattern, form in _NAMED_FORMS.items() if re.fullmatch(pattern, name)), None)
    by_unit = _UNIT_FORMS.get(meaning.unit) if meaning.unit else None
    return named or (Form.COUNT if dtype.is_integer() else by_unit or Form.NUMBER)


def table(rows: pl.DataFrame, meanings: Mapping[str, Meaning], /, **own: Heading) -> dict[str, Any]:
    """Each column needs a meaning, or a heading of its `own`, so that none goes unexplained."""
    headings = {name: own.get(name) or heading(name, dtype, meanings[name]) for name, dtype in rows.schema.items()}
    return {
        "columns": [{"name": name, **asdict(each)} for name, each in headings.items()],
        "values": values(rows.with_columns(cs.float().round(6))),
        "height": rows.height,
    }


def marked(table: dict[str, Any], marks: pl.DataFrame) -> dict[str, Any]:
    """With the unshown columns by which `cells.js` flags a ticker."""
    return table | {"values": table["values"] | values(marks)}


def values(rows: pl.DataFrame) -> dict[str, list[Any]]:
    """In JSON's types, which have no date and no infinity."""
    finite = pl.when(cs.float().is_finite()).then(cs.float())
    return rows.with_columns(cs.date().cast(pl.String), finite, cs.decimal().cast(pl.Float64)).to_dict(as_series=False)
