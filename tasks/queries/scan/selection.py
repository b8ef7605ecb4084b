"""A screen with the user's refinements, read once. Scans, pages, alerts, backtests and studies all start from it."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from regimes.core.earnings import dates, moves
from regimes.core.figures.doubt import DOUBT_BARS
from regimes.core.findings import Finding, Kind
from regimes.core.risk.price import TRADABLE
from regimes.core.spelling import known_name
from regimes.core.vocabulary import Doubt
from regimes.tasks.queries.doubt import IS_POSSIBLE_SPLIT
from regimes.tasks.queries.formulas.evaluation import Evaluator, in_order
from regimes.tasks.queries.formulas.formula import Formula, SortKey, Step, figures_of, joined
from regimes.tasks.queries.formulas.powers import PRICES
from regimes.tasks.queries.formulas.reading import read_columns, read_condition, read_order
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.screens import EVERYONE, all_screens
from regimes.tasks.settings.screens import DOUBT_COLUMNS
from regimes.tasks.warehouse.universe import is_whole_market, members_on

Texts = str | Sequence[str]

_RSI = {"rsi", "rsi_14"}
_REGIME = {"regime", "confirmed_regime", "strategy", "rsi_signal", "rsi_action"}
_EARNINGS = {column.name for column in (*dates.COLUMNS, moves.COLUMN)}
NO_POSSIBLE_SPLIT = f"doubt IS DISTINCT FROM '{Doubt.POSSIBLE_SPLIT}'"
# Nobody picks more tickers than this by hand, so a larger universe holds some that cannot be traded.
LARGE_UNIVERSE = 200


class Selection:
    """`where` narrows the screen, and `sort` and `columns` replace its own."""

    def __init__(
        self,
        published: Published,
        name: str | None,
        where: Texts = (),
        sort: str | None = None,
        tradable: bool | None = None,
        columns: Texts = (),
    ) -> None:
        self._published, screens, where = published, all_screens(published), each_of(where)
        self.name = known_name("screen", name, screens) if name else None
        self.screen = screen = screens[self.name] if self.name else EVERYONE
        texts = [each for each in (screen.where, *where) if each != "true"] or ["true"]
        self.text = texts[0] if len(texts) == 1 else " AND ".join(f"({each})" for each in texts)
        self.conditions = [read_condition(published, text) for text in (screen.where, *where)]
        self.condition = joined(" AND ".join(each.sql for each in self.conditions), self.conditions)
        self.figures = list(figures_of(self.conditions))

        self.shown = read_columns(published, each_of(columns) or screen.columns)
        self.order = read_order(published, sort or screen.sort, self.shown)
        keys = [key.formula for key in self.order]
        if not columns:
            self._show([*self._figures_of_the_screen(), *self.conditions[1:], *(keys if sort else [])])

        # Figures from the bars have no meaning on a stale row, or across a possible split.
        self.includes_carried = screen.include_carried and (bool(name) or not self.condition.reads_bars)
        is_ranking = bool(sort) or not self.includes_carried
        if tradable is None:
            tradable = is_tradable_by_default(published, is_ranking=is_ranking or (bool(where) and not name))
        self.is_tradable_only = tradable
        # A ranking that asks about doubt itself gets what it asks for.
        read = self.condition.columns.union(*(each.columns for each in keys))
        self.leaves_out_splits = is_ranking and read.isdisjoint(DOUBT_COLUMNS)
        self._old_splits = _old_splits([self.condition, *keys])
        self._old_splits_shown = _old_splits(list(self.shown.values()))

    def _figures_of_the_screen(self) -> list[Formula]:
        """A built-in one has chosen among the stored columns, and the user's own `columns` are final."""
        own = self._published.current_settings.screens.get(self.name or "")
        figures = figures_of(self.conditions[:1]).values()
        given = own.model_fields_set if own else set()
        of_prices = [each for each in figures if each.reads_bars and each.columns <= PRICES.keys()]
        return [] if "columns" in given else list(figures) if "where" in given else of_prices

    def _show(self, formulas: Sequence[Formula]) -> None:
        """Adds their figures. The marks of doubt stay last, so that they move no other column."""
        seen, figures = {each.key for each in self.shown.values()}, figures_of(formulas)
        # An alias may have taken the name of one of the market's.
        new = {f"macro.{name}" if name in self.shown else name: each for name, each in figures.items()}
        shown = self.shown | {name: each for name, each in new.items() if each.key not in seen}
        self.shown = {name: shown[name] for name in sorted(shown, key=DOUBT_COLUMNS.__contains__)}

    @cached_property
    def side(self) -> Formula:
        (found, *_) = read_columns(self._published, [self.screen.side_sql]).values()
        return found

    @property
    def hindsight(self) -> str | None:
        """Why a backtest refuses it."""
        return next((each.hindsight for each in self.conditions if each.hindsight), None)

    @property
    def tests(self) -> list[Formula]:
        """Those whose inputs decide whether a row matches."""
        return [self.condition, *self._old_splits]

    @property
    def formulas(self) -> list[Formula]:
        """Those whose inputs a scan's rows must have."""
        return [*self.tests, *(key.formula for key in self.order), *self.shown.values(), *self._old_splits_shown]

    @property
    def scope(self) -> list[str]:
        """What a row must be to be chosen from, as SQL on a scan's or a snapshot's columns."""
        tests = {TRADABLE: self.is_tradable_only, NO_POSSIBLE_SPLIT: self.leaves_out_splits}
        return [test for test, applies in tests.items() if applies]

    @property
    def findings(self) -> list[Finding]:
        reads_dates = not _EARNINGS.isdisjoint(self.condition.columns)
        lacks_dates = reads_dates and not self._published.db.value("SELECT count(*) FROM earnings_dates")
        return about_conditions(self.conditions) + ([Finding(Kind.NO_EARNINGS)] if lacks_dates else [])

    def with_doubts(self, rows: pl.DataFrame) -> pl.DataFrame:
        return _marked(rows, self._old_splits)

    def can_match(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Most screens leave out the rows that have no signals."""
        return self.with_doubts(rows if self.includes_carried else rows.filter(~pl.col("is_stale"), "is_trading"))

    def ranked(self, rows: pl.DataFrame, *, by_nearness: Sequence[SortKey] = ()) -> pl.DataFrame:
        """The matches among a day's `rows`, or else all that could match, `by_nearness` to the conditions."""
        db, rows = self._published.db, self.can_match(rows).remove(IS_POSSIBLE_SPLIT & self.leaves_out_splits)
        rows = rows if by_nearness else rows.filter(Evaluator(db, rows).holds(self.condition))
        return _marked(in_order(db, rows.sort("ticker"), [*by_nearness, *self.order]), self._old_splits_shown)


def _old_splits(formulas: Sequence[Formula]) -> list[Formula]:
    """The column `doubt` covers a year, and a longer look-back can rest on an older jump."""
    reach = max(each.reach for each in formulas)
    return [Formula(Step.OLD_SPLIT, bars=reach)] if reach > DOUBT_BARS else []


def _marked(rows: pl.DataFrame, old_splits: Sequence[Formula]) -> pl.DataFrame:
    for day in (pl.col(each.key) for each in old_splits):
        is_older = pl.when(day.is_not_null(), ~IS_POSSIBLE_SPLIT)
        marks = {"doubt": pl.lit(Doubt.POSSIBLE_SPLIT.value), "doubt_date": day}
        rows = rows.with_columns(**{name: is_older.then(marks[name]).otherwise(name) for name in marks if name in rows})
    return rows


def about_conditions(conditions: Sequence[Formula]) -> list[Finding]:
    """Of some that must hold together."""
    read = frozenset[str]().union(*(each.columns for each in conditions))
    remarks = dict.fromkeys(remark for each in conditions for remark in each.remarks)
    is_blind = _RSI & read and _REGIME.isdisjoint(read)
    found = [Finding(Kind.RSI_WITHOUT_REGIME)] if is_blind else []
    return found + [Finding(Kind.CAVEAT, text=remark) for remark in remarks]


def each_of(texts: Texts) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def is_tradable_by_default(published: Published, *, is_ranking: bool = True) -> bool:
    """A ranking here is a named screen, or any `--where` or `--sort`."""
    if (chosen := published.current_settings.scan.tradable) is not None:
        return chosen
    return is_whole_market(published.db) or (is_ranking and _is_large(published))


def _is_large(published: Published) -> bool:
    """Files with no volume tell nothing of liquidity, so such a universe is left whole."""
    db, day = published.db, published.date
    if len(members_on(db, day)) <= LARGE_UNIVERSE:
        return False
    return bool(db.value("SELECT count(is_liquid) FROM regime_snapshots WHERE date > $day - 10", day=day))
