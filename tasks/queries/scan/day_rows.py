"""A day's rows of the universe, with what some formulas need of them."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from regimes.core.figures.indicator import newest_on
from regimes.core.risk.price import TRADABLE
from regimes.tasks.queries.formulas.bars import read_inputs
from regimes.tasks.queries.formulas.evaluation import Evaluator
from regimes.tasks.queries.formulas.formula import Formula, inputs_of
from regimes.tasks.queries.formulas.market import market_rows
from regimes.tasks.queries.published import Published
from regimes.tasks.settings.screens import DOUBT_COLUMNS
from regimes.tasks.warehouse.database import identifier

IS_TRADABLE = "#is_tradable"
_ALWAYS_READ = ("ticker", "date", "regime", "is_stale", "is_trading", *DOUBT_COLUMNS)


def stored_rows(published: Published, day: dt.date, formulas: Sequence[Formula]) -> pl.DataFrame:
    """By ticker. Reading only the columns in use is what keeps a scan quick on a long history."""
    used = (each.key for each in inputs_of(formulas) if each.key in published.scan_columns)
    names = dict.fromkeys([*_ALWAYS_READ, *used])
    selected = f"{', '.join(map(identifier, names))}, coalesce({TRADABLE}, false) AS {identifier(IS_TRADABLE)}"
    return published.db.frame(f"SELECT {selected} FROM scan_as_of($day)", day=day).sort("ticker")


def with_look_backs(
    published: Published, rows: pl.DataFrame, formulas: Sequence[Formula], among: Collection[str] | None = None
) -> pl.DataFrame:
    """Adds the other inputs. Those from the bars are null on a stale row, and for a ticker not `among` these."""
    if of_the_market := [each.key for each in inputs_of(formulas) if each.key in published.market_columns]:
        rows = rows.with_columns(newest_on(rows["date"], market_rows(published, of_the_market)).drop("date"))
    if not (lacking := [each for each in inputs_of(formulas) if each.key not in rows]):
        return rows
    fresh = rows.remove("is_stale").select("ticker", "date")
    fresh = fresh if among is None else fresh.filter(pl.col("ticker").is_in(list(among)))
    days, names = fresh["date"].to_list() or [published.date], published.universe["ticker"]
    with read_inputs(published, lacking, min(days), max(days), tickers=fresh["ticker"].to_list()) as read:
        found = pl.concat(
            each.with_columns(ticker=names.gather(bars["ticker"]), date=bars["date"]) for bars, each in read
        )
    return rows.join(found, on=["ticker", "date"], how="left", maintain_order="left")


def as_shown(published: Published, rows: pl.DataFrame, columns: Mapping[str, Formula]) -> pl.DataFrame:
    value = Evaluator(published.db, rows)
    return pl.DataFrame({name: value.rounded(formula) for name, formula in columns.items()})
