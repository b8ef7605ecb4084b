"""A screen, whether built in or from `regimes.toml`."""

from typing import Annotated

from pydantic import Field

from regimes.core.section import Section

Sql = Annotated[str, Field(pattern=r"\S")]
DOUBT_COLUMNS = ("doubt", "doubt_date")


class ScanSettings(Section):
    """What every scan starts from."""

    tradable: bool | None = None
    """Whether scans and backtests keep only liquid tickers that are not pinned. Unset: in a large universe."""


class Screen(Section):
    """A saved scan, as `[screens.NAME]`. With a built-in screen's name, it changes only the keys that it sets."""

    description: str = ""
    """One line for `regimes scan --list`."""
    where: Sql = "true"
    """A condition on the columns of `latest_scan`, the prices and the functions that look back."""
    sort: Sql = "conviction DESC"
    """The ranking, as in SQL's ORDER BY."""
    columns: Annotated[tuple[Sql, ...], Field(min_length=1)] = (
        "ticker", "date", "regime", "rsi", "rsi_signal", "direction", "conviction", "close", "signals_disagree",
        *DOUBT_COLUMNS,
    )  # fmt: skip
    """The columns or formulas to show. Unset, the figures that `where` uses are shown too."""
    side: Sql = "long"
    """How a backtest trades a match: `long`, `short`, or SQL that gives one of those words, such as `direction`."""
    include_carried: bool = False
    """Whether stale rows, whose label is that of an earlier bar, can match."""
    nearest: Sql | None = None
    """How an empty screen ranks its misses, as in ORDER BY. By default, by how far they are from `where`."""

    @property
    def is_ranking(self) -> bool:
        """One that takes stale rows is a list of them all."""
        return not self.include_carried

    @property
    def side_sql(self) -> str:
        return f"'{self.side}'" if self.side in ("long", "short") else self.side
