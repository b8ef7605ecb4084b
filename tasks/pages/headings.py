"""How a column is titled, explained and shown, in a command's table and a page's alike."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto

import polars as pl

from regimes.core.columns import Unit
from regimes.tasks.pages.words import prose, title
from regimes.tasks.queries.formulas.formula import Formula
from regimes.tasks.queries.glossary import ColumnMeaning


class Form(StrEnum):
    TICKER = auto()
    TEXT = auto()
    SENTENCE = auto()
    CODE = auto()
    LABEL = auto()
    FLAG = auto()
    COUNT = auto()
    LARGE = auto()
    NUMBER = auto()
    TENTHS = auto()
    THOUSANDTHS = auto()
    PRICE = auto()
    PERCENT = auto()
    CHANGE = auto()
    FINE_PERCENT = auto()
    FINE_CHANGE = auto()
    SHARE = auto()


# Python's own formats, which `cells.js` reads too. It alone shows a large number or a price.
FORMATS = {
    Form.COUNT: "z,.0f", Form.TENTHS: "z,.1f", Form.NUMBER: "z,.2f", Form.THOUSANDTHS: "z,.3f", Form.SHARE: "z.0%",
    Form.PERCENT: "z.1%", Form.FINE_PERCENT: "z.2%", Form.CHANGE: "+z.1%", Form.FINE_CHANGE: "+z.2%",
}  # fmt: skip


@dataclass(frozen=True)
class Heading:
    title: str
    help: str
    form: Form = Form.TEXT


@dataclass(frozen=True)
class TitledTable:
    title: str
    rows: pl.DataFrame
    headings: Mapping[str, Heading]
    """For the columns that the scan does not have."""
    note: str = ""


_NAMED_FORMS = {
    r"close": Form.PRICE,
    r"(dollar_)?volume": Form.LARGE,
    r"return_\w+|\w+_return|momentum_\dm|from_high|\w+_change|ema_\w+_gap|earnings_effect": Form.CHANGE,
    r"fall_odds|volatility_forecast|market_exposure|\w+_share|weight": Form.PERCENT,
    r"band_position": Form.NUMBER,
    r"relative_strength": Form.TENTHS,
}
_UNIT_FORMS = {Unit.FRACTION: Form.PERCENT, Unit.ZERO_TO_HUNDRED: Form.TENTHS, Unit.ONE_TO_NINETY_NINE: Form.TENTHS}
_STORED_SCALE = re.compile(r", (as a fraction|0 to 1)\b")


def heading(name: str, dtype: pl.DataType, meaning: ColumnMeaning) -> Heading:
    """For a column that has none of its own."""
    form = _form(name, dtype, meaning)
    text = _STORED_SCALE.sub("", meaning.comment) if form in (Form.PERCENT, Form.CHANGE) else meaning.comment
    return Heading(title(name), prose(text), form)


def formula_heading(name: str, dtype: pl.DataType, formula: Formula, meanings: Mapping[str, ColumnMeaning]) -> Heading:
    """It keeps its name as typed, and is shown as the stored column that has its unit."""
    like = formula.unit_of or ""
    form = _form(like, dtype, meanings.get(like, ColumnMeaning("")))
    # A figure of no known size needs the digits of a price, which may be a penny's.
    return Heading(name, f"Worked out as {formula.text}.", Form.PRICE if form is Form.NUMBER and not like else form)


def _form(name: str, dtype: pl.DataType, meaning: ColumnMeaning) -> Form:
    if name == "ticker":
        return Form.TICKER
    if dtype == pl.Boolean:
        return Form.FLAG
    if not dtype.is_numeric():
        return Form.LABEL if meaning.is_label else Form.TEXT
    named = next((form for pattern, form in _NAMED_FORMS.items() if re.fullmatch(pattern, name)), None)
    by_unit = _UNIT_FORMS.get(meaning.unit) if meaning.unit else None
    return Form.COUNT if dtype.is_integer() else named or by_unit or Form.NUMBER
