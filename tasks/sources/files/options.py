"""The flags that settle what a file leaves open."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]


class ReadOptions(BaseModel):
    """Each applies only to a file that does not settle the matter itself, so one run can mix vendors."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    ticker: str | None = None
    """`--ticker`: the ticker or series of a file that names none."""
    date_order: DateOrder | None = None
    """`--date-order`: how to read a date such as 01/02/2024."""
    decimal: DecimalMark | None = None
    """`--decimal`: the decimal mark in a number such as 1.234."""
    columns: str | None = None
    """`--columns`: the columns in order, as `date,-,close`, of a file whose header is missing or unknown."""
    sheet: str | None = None
    """`--sheet`: the sheet to read from a workbook that has several."""
