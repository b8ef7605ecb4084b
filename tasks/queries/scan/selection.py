"""A screen with the user's refinements, read once. Scans, the dashboard, alerts and backtests all start from it."""

import re
from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind
from regimes.core.risk.price import TRADABLE
from regimes.core.spelling import known_name, unquoted_text
from regimes.core.vocabulary import Doubt, MarketRegime
from regimes.tasks.queries.doubt import IS_POSSIBLE_SPLIT
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.parsing import names_in
from regimes.tasks.queries.scan.screens import EVERYONE, all_screens
from regimes.tasks.settings.screens import DOUBT_COLUMNS
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import user_query
from regimes.tasks.warehouse.universe import is_whole_market, members_on

Texts = str | Sequence[str]

_RSI = {"rsi", "rsi_14"}
_REGIME = {"regime", "confirmed_regime", "strategy", "rsi_signal", "rsi_action"}
_UNKNOWN_COLUMN = re.compile(r'Referenced column "?(.+?)"? (?:was )?not found')
NO_POSSIBLE_SPLIT = f"doubt IS DISTINCT FROM '{Doubt.POSSIBLE_SPLIT}'"
# Nobody picks more tickers than this by hand, so a larger universe holds some that cannot be traded.
LARGE_UNIVERSE = 200


class Selection:
    """`where` narrows the screen, and `sort` replaces its ranking."""

    def __init__(
        self,
        published: Published,
        name: str | None,
        where: Texts = (),
        sort: str | None = None,
        tradable: bool | None = None,
    ) -> None:
        db, screens, where = published.db, all_screens(published), each_of(where)
        self.name = known_name("screen", name, screens) if name else None
        self.screen = screens[self.name] if self.name else EVERYONE
        self.conditions = [each for each in (self.screen.where, *where) if each != "true"] or ["true"]
        self.sort = sort or self.screen.sort
        # The names that the conditions read, those that the ranking reads, and those that are the user's own.
        self.tested, self.sorted_by = names_in(db, self.sql), names_in(db, self.sort)
        self.asked_for = (names_in(db, _all_of(where)) if where else []) + (self.sorted_by if sort else [])
        is_ranking = bool(sort) or self.screen.is_ranking
        if tradable is None:
            tradable = is_tradable_by_default(published, is_ranking=is_ranking)
        self.is_tradable_only = tradable
        # A ranking that asks about doubt itself gets what it asks for.
        self.leaves_out_splits = is_ranking and {*self.tested, *self.sorted_by}.isdisjoint(DOUBT_COLUMNS)

    @property
    def sql(self) -> str:
        return _all_of(self.conditions)

    @property
    def text(self) -> str:
        """The conditions, to be shown."""
        conditions = self.conditions
        return conditions[0] if len(conditions) == 1 else " AND ".join(f"({each})" for each in conditions)

    @property
    def scope(self) -> list[str]:
        """What a row must be to be chosen from, as SQL on a scan's or a snapshot's columns."""
        tests = {TRADABLE: self.is_tradable_only, NO_POSSIBLE_SPLIT: self.leaves_out_splits}
        return [test for test, applies in tests.items() if applies]

    @property
    def findings(self) -> list[Finding]:
        is_blind = _RSI.intersection(self.tested) and _REGIME.isdisjoint(self.tested)
        return [Finding(Kind.RSI_WITHOUT_REGIME)] if is_blind else []

    def columns(self, known: Sequence[str]) -> list[str]:
        """Those to show by default. The marks of doubt come last, so that they move no other column."""
        asked_for = (name for name in self.asked_for if name in known)
        return columns_named(sorted([*self.screen.columns, *asked_for], key=DOUBT_COLUMNS.__contains__), known)

    def can_match(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Most screens leave out the rows that have no signals."""
        return rows if self.screen.include_carried else rows.filter(~pl.col("is_stale"), "is_trading")

    def ranked(
        self, db: Database, rows: pl.DataFrame, known: Sequence[str], *, by_nearness: str | None = None
    ) -> pl.DataFrame:
        """The matches among a day's `rows`, or else all that could match, `by_nearness` to the conditions.

        A number in the ranking counts the columns of `rows`, as it would in SQL.
        """
        rows = self.can_match(rows).remove(IS_POSSIBLE_SPLIT & self.leaves_out_splits)
        test, order = ("true", f"{by_nearness}\n, {self.sort}") if by_nearness else (self.sql, self.sort)
        try:
            return user_query(db, f"FROM scan WHERE {test} ORDER BY {order}\n, ticker", scan=rows)
        except BadInputError as error:
            if unknown := _UNKNOWN_COLUMN.search(str(error)):
                if (word := unknown[1]) in {*MarketRegime, *rows.select(cs.string()).unpivot()["value"]}:
                    raise unquoted_text(word) from None
                known_name("column", word, known)
            asked = f"{' AND '.join(self.conditions)}, sorted by {self.sort}"
            raise BadInputError(f"cannot scan for {asked}: {str(error).splitlines()[0]}") from None


def columns_named(names: Sequence[str], known: Sequence[str]) -> list[str]:
    groups = (known if name in ("all", "*") else [known_name("column", name, known)] for name in names)
    return list(dict.fromkeys(name for group in groups for name in group))


def each_of(texts: Texts) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def _all_of(conditions: Sequence[str]) -> str:
    """The line break ends a comment."""
    return " AND ".join(f"({each}\n)" for each in conditions)


def is_tradable_by_default(published: Published, *, is_ranking: bool = True) -> bool:
    """A ranking is a named screen, or any `--sort`."""
    if (chosen := published.current_settings.scan.tradable) is not None:
        return chosen
    return is_whole_market(published.db) or (is_ranking and _is_large(published))


def _is_large(published: Published) -> bool:
    """Files with no volume tell nothing of liquidity, so such a universe is left whole."""
    db, day = published.db, published.date
    if len(members_on(db, day)) <= LARGE_UNIVERSE:
        return False
    return bool(db.value("SELECT count(is_liquid) FROM regime_snapshots WHERE date > $day - 10", day=day))
