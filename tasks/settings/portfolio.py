"""The user's holdings, and how positions are sized. None of this changes a label."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from regimes.core.section import Positive, Section, Share
from regimes.tasks.sources.files.options import DecimalMark, ReadOptions


class PortfolioSettings(Section):
    """`regimes portfolio` and `regimes size`."""

    file: Path | None = None
    """A broker's export of positions, relative to the home. Both commands default to it, and every run stores it in
    `portfolio_snapshots`."""
    decimal: DecimalMark | None = None
    """That file's decimal mark, if its numbers leave it open."""
    columns: str | None = None
    """That file's columns in order, as `ticker,-,shares`, if its header leaves them open."""
    sheet: str | None = None
    """That file's sheet, if it is a workbook with several."""
    currency: Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{3}$", to_upper=True)] | None = None
    """The account's currency: the book is measured in it, and a file's bare amounts are read in it. By default it is
    the home's."""
    correlation_bars: Annotated[int, Field(ge=60, le=2520)] = 252
    """Most daily returns behind the correlations."""
    cluster_correlation: Share = 0.6
    """Mean correlation from which holdings are said to move as one."""
    risk_percent: Annotated[float, Field(gt=0, le=100)] = 0.5
    """Percent of the account that a new position may lose at its stop."""
    stop_atrs: Positive = 2
    """Average true ranges from the entry to the stop."""
    max_weight: Positive = 1
    """Largest new position, as a fraction of the account."""

    def path(self, home: Path) -> Path | None:
        return self.file and home / self.file.expanduser()

    def read_options(self) -> ReadOptions:
        return ReadOptions(decimal=self.decimal, columns=self.columns, sheet=self.sheet)
