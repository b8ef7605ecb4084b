"""Breadth and rotation, by sector, industry or any other column of the universe."""

import datetime as dt
from dataclasses import dataclass, replace

import polars as pl

from regimes.core.findings import Kind, Rows, naming
from regimes.core.spelling import known_name
from regimes.tasks.queries.days import expected_on
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.freshness import home_findings
from regimes.tasks.queries.published import Published

_FEWEST_IN_A_SMALL_UNIVERSE, _FEWEST = 3, 5


@dataclass(frozen=True)
class Groups(Rows):
    """`rows` are those of `group_rotation`, the strongest first."""

    grouped_by: str
    day: dt.date
    """The trading day that they are of."""

    @property
    def is_ungrouped(self) -> bool:
        return self.rows["group_name"].to_list() == ["unknown"]

    @property
    def fewest(self) -> int:
        """How many tickers a group needs to say more than one company's news does."""
        usual = self.rows.select(pl.col("tickers").median().cast(pl.Int64)).item() or 0
        return min(max(usual, _FEWEST_IN_A_SMALL_UNIVERSE), _FEWEST)

    def sizeable(self) -> "Groups":
        return replace(self, rows=self.rows.filter(pl.col("tickers") >= self.fewest, pl.col("group_name") != "unknown"))


def groupings(published: Published) -> list[str]:
    query = "SELECT DISTINCT grouped_by FROM ticker_groups ORDER BY grouped_by <> 'sector', grouped_by"
    return published.db.column(query)


def group_rotation(published: Published, by: str = "sector", *, date: dt.date | None = None) -> Groups:
    """Each group's breadth, returns and strength. `by` may be a word of one column's name, as `industry`."""
    db, wanted, known = published.db, published.checked_day(date), groupings(published)
    name = "_".join(by.lower().replace("-", " ").split())
    with_word = [each for each in known if name in each.split("_")]
    name = with_word[0] if len(with_word) == 1 else known_name("column of the universe", name, known)
    day = published.require_macro_row(wanted)["date"]
    query = "FROM groups_between($day, $day) WHERE grouped_by = $name"
    rows = db.frame(query, day=day, name=name).sort(
        "relative_strength", "return_3m", "group_name", descending=[True, True, False], nulls_last=True
    )
    counted = db.frame("SELECT ticker FROM member_snapshots WHERE date = $day AND is_trading", day=day)["ticker"]
    findings = [
        *home_findings(published, None if wanted == published.date else wanted),
        *([published.not_a_trading_day(wanted, day)] if day != wanted else []),
        *naming(Kind.NOT_COUNTED, sorted(expected_on(published, day) - set(counted))),
        *doubt_findings(doubts_on(published, day, counted.sort())),
    ]
    return Groups(rows.with_columns(pl.col(pl.Float64).round(6)), findings, name, day)
