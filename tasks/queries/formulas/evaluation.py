"""The one evaluator: a formula's value on each of some rows, whether those are one day's or a whole history."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.figures.looking_back import gap, over_window
from regimes.core.schemas import Floats
from regimes.tasks.queries.formulas.formula import PURE, Formula, Powers, SortKey, Step
from regimes.tasks.queries.formulas.mistakes import about_function
from regimes.tasks.queries.formulas.parsing import mistake
from regimes.tasks.queries.formulas.powers import PRICES
from regimes.tasks.warehouse.database import Database, identifier
from regimes.tasks.warehouse.published import user_query

_ROW = "#row"
_UNKNOWN_FUNCTION = re.compile(r"Function with name (\w+) does not exist")
# The digits after these depend on which later splits and dividends are stored.
_DIGITS = 10


@dataclass(frozen=True)
class Past:
    """What a look-back needs to know of the rows, which are whole runs of bars, in order."""

    position: pl.Series
    """Counted from 0 in each history."""
    factors: Sequence[Floats | float]
    """For each of `Powers`, what brings a bar's own quote to one basis."""
    is_on_one_basis: bool = False

    def factor(self, powers: Powers) -> Floats | float:
        found: Floats | float = 1.0
        for factor, power in zip(self.factors, powers[:-1], strict=True):
            found = found * (factor if power == 1 else factor**power) if power else found
        return found


class Evaluator:
    """`rows` have each input under its key, unless `past` is there to work the look-backs out.

    Prices are as each bar quoted them, so a look-back brings the earlier ones to those of the bar that it is for.
    """

    def __init__(self, db: Database, rows: pl.DataFrame, past: Past | None = None) -> None:
        self._db, self._rows, self._past, self._known = db, rows, past, rows.to_dict()

    def __call__(self, formula: Formula) -> pl.Series:
        if formula.key not in self._known:
            with np.errstate(all="ignore"):
                self._known[formula.key] = self._work_out(formula).alias(formula.key)
        return self._known[formula.key]

    def holds(self, condition: Formula) -> pl.Series:
        return self._sql(condition, f"coalesce({condition.sql}::BOOLEAN, false)")

    def rounded(self, formula: Formula) -> pl.Series:
        """To show or to sort by."""
        values = self(formula)
        is_worked_out = values.dtype.is_float() and formula.step not in (Step.COLUMN, Step.PRICE)
        return values.round_sig_figs(_DIGITS) if is_worked_out and formula.reads_bars else values

    def _work_out(self, formula: Formula) -> pl.Series:
        if formula.step is Step.SQL:
            return self._sql(formula, formula.sql)
        if formula.step in (Step.GAP, Step.DIFFERENCE):
            first, second = (self.numbers(side, formula).to_numpy() for side in formula.parts)
            share = gap(first, second)
            found = share if formula.step is Step.GAP else np.where(share == 0, 0, first - second)
            return pl.Series(found, nan_to_null=True)
        assert self._past, "the rows lack an input"
        if formula.powers is None and not self._past.is_on_one_basis:
            return self._on_the_last_basis(formula, self._past)
        return self._look_back(formula, self._past)

    def _look_back(self, formula: Formula, past: Past) -> pl.Series:
        (of,), powers = formula.parts, formula.parts[0].powers or PURE
        if formula.step is Step.AGO and powers == PURE:
            return pl.select(pl.when(past.position >= formula.bars).then(self(of).shift(formula.bars))).to_series()
        if formula.step is Step.TIMES and self(of).dtype != pl.Boolean:
            raise mistake(formula.text, "it counts a condition, as in times(close > open, 10)")
        factor, values = past.factor(powers), self.numbers(of, formula).to_numpy()
        window = partial(over_window, formula.step, past.position.to_numpy(), bars=formula.bars)
        if powers.is_log:
            found = window(values + np.log(factor)) - np.log(factor) * (formula.step is not Step.STDEV)
        else:
            found = window(values * factor) / factor
        series = pl.Series(found, nan_to_null=True)
        return series.cast(pl.Int32) if formula.step is Step.TIMES else series

    def _on_the_last_basis(self, formula: Formula, past: Past) -> pl.Series:
        """For what cannot be rescaled afterwards. It holds for a history's last bar, which is all that a scan asks."""
        lengths = np.diff(np.flatnonzero(past.position.to_numpy() == 0), append=len(self._rows))
        last = np.repeat(np.cumsum(lengths) - 1, lengths)
        quoted = [each for each, _ in formula.sources() if each.key in PRICES and each.powers != PURE]
        factors = {each.key: np.broadcast_to(past.factor(each.powers or PURE), len(last)) for each in quoted}
        rows = self._rows.with_columns(pl.col(name) * (factor / factor[last]) for name, factor in factors.items())
        on_one_basis = Evaluator(self._db, rows, Past(past.position, [1.0] * len(past.factors), is_on_one_basis=True))
        return on_one_basis(formula)

    def numbers(self, formula: Formula, within: Formula) -> pl.Series:
        values = self(formula)
        if not formula.columns and (as_numbers := values.cast(pl.Float64, strict=False)).null_count() == 0:
            return as_numbers
        if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null)):
            raise mistake(within.text or formula.text or formula.sql, "this needs a number, not text or a date")
        return values.cast(pl.Float64)

    def _sql(self, formula: Formula, sql: str) -> pl.Series:
        scan = pl.DataFrame([pl.int_range(len(self._rows), eager=True).alias(_ROW), *map(self, formula.operands)])
        found = _asked(self._db, f"SELECT {identifier(_ROW)}, {sql} AS value FROM scan", scan)
        if len(found) != len(scan):
            raise mistake(formula.text or sql, "it must give one value for each ticker")
        values = (found if found[_ROW].is_sorted() else found.sort(_ROW))["value"]
        return values.fill_nan(None) if values.dtype.is_float() else values


def in_order(db: Database, rows: pl.DataFrame, order: Sequence[SortKey]) -> pl.DataFrame:
    """Rows that tie keep their order."""
    value = Evaluator(db, rows)
    keys = pl.DataFrame({f"key {n}": value.rounded(key.formula) for n, key in enumerate(order)}).with_row_index(_ROW)
    by = "".join(f'"key {n}" {key.manner}, ' for n, key in enumerate(order))
    return rows[user_query(db, f'SELECT "{_ROW}" FROM scan ORDER BY {by}"{_ROW}"', scan=keys).to_series()]


def _asked(db: Database, query: str, scan: pl.DataFrame) -> pl.DataFrame:
    try:
        return user_query(db, query, scan=scan)
    except BadInputError as error:
        cause = str(error).splitlines()[0]
        if unknown := _UNKNOWN_FUNCTION.search(cause):
            cause = about_function(unknown[1].lower(), db.connection.sql("FROM scan_as_of(NULL)").columns)
        raise BadInputError(cause) from None
