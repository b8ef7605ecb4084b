"""The bars that a backtest trades, with the screen's hits among them."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from regimes.core.backtest.fills import fillable
from regimes.core.backtest.market import MarketBars, Places
from regimes.core.backtest.rules import TradingRules
from regimes.core.bars.histories import number_bars
from regimes.core.errors import BadInputError
from regimes.tasks.queries.formulas.evaluation import Evaluator, in_order
from regimes.tasks.queries.formulas.formula import Formula, SortKey, Step, inputs_of
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.history import refuse_hindsight, walk
from regimes.tasks.queries.scan.selection import Selection

_OF_BARS = ("open", "high", "low", "close", "adj_close", "volume", "is_filled", "is_split", "is_labelled", "is_member")
_FOR_TRADING = [Formula(Step.COLUMN, name) for name in ("is_trading", "atr_ratio", "volatility_forecast", "volatility")]
_BAR = "#bar"


@dataclass(frozen=True)
class Screening:
    """What a backtest asks of each bar. It is refused if any of it could look ahead."""

    selection: Selection
    exit: Formula | None
    side: Formula | None
    """It gives 'long' or 'short' for a hit, where each has its own side."""
    order: Sequence[SortKey]

    def __post_init__(self) -> None:
        refuse_hindsight(self.formulas)

    @property
    def formulas(self) -> list[Formula]:
        ranking = (key.formula for key in self.order)
        return [*self.selection.conditions, *filter(None, (self.exit, self.side)), *ranking]

    @property
    def keys(self) -> dict[str, object]:
        return {
            "exit_where": self.exit and self.exit.key,
            "side": self.side and self.side.key,
            "sort": [(key.formula.key, key.manner) for key in self.order],
        }


def screen_history(
    published: Published, screening: Screening, rules: TradingRules, first: dt.date, last: dt.date
) -> tuple[MarketBars, Places]:
    """The bars up to `last`, and those from `first` on that the screen hits, in its order."""
    db, selection, gap_days = published.db, screening.selection, published.settings.bars.history_gap_days
    ranked_by = [each.key for each in inputs_of(key.formula for key in screening.order)]
    formulas, hits, offset = [*screening.formulas, *_FOR_TRADING], [], 0
    # Filled in place, since joining the batches afterwards would hold a whole market twice.
    whole, room = dict[str, np.ndarray](), db.value("SELECT count(*) FROM prices")
    since = first - dt.timedelta(days=gap_days)
    with walk(published, selection, formulas, first, last, since=since, of_bars=_OF_BARS) as batches:
        for bars, rows, value, is_member, is_hit in batches:
            flags = {"is_member": is_member}
            if screening.exit:
                flags["is_exit"] = bars["is_labelled"] & value.holds(screening.exit)
            if screening.side:
                sides = _checked_sides(Evaluator(db, rows.filter(is_hit))(screening.side), selection.screen.side)
                flags["is_short"] = is_hit.clone().scatter(is_hit.arg_true(), sides == "short")
            for column in _as_traded(bars, rows, gap_days).drop(rules.unread_columns).with_columns(**flags):
                values = column.to_physical().to_numpy()
                whole.setdefault(column.name, np.empty(room, values.dtype))[offset : offset + len(bars)] = values
            hits.append(rows.with_row_index(_BAR, offset).select(_BAR, *ranked_by).filter(is_hit))
            offset += len(bars)
    found = in_order(db, pl.concat(hits), screening.order) if screening.order else pl.concat(hits)
    market = MarketBars.of(
        pl.DataFrame({name: whole.pop(name)[:offset] for name in [*whole]}), last, published.settings.bars
    )
    return market, found[_BAR].to_numpy().astype(np.int32)


def _as_traded(bars: pl.DataFrame, rows: pl.DataFrame, gap_days: int) -> pl.DataFrame:
    """Adjusted, with only the prices that could be had."""
    risk = pl.coalesce("volatility_forecast", "volatility").cast(pl.Float32)
    bars = bars.select("ticker", "date", *_OF_BARS).hstack(rows.select("is_trading", "atr_ratio", risk=risk))
    bars, factor = fillable(number_bars(bars, gap_days)), pl.col("adj_close") / pl.col("close")
    bars = bars.with_columns(pl.col("open", "high", "low") * factor, close="adj_close")
    return bars.drop("adj_close", "is_labelled", "history", "position")


def _checked_sides(sides: pl.Series, sql: str) -> pl.Series:
    sides = sides.cast(pl.String, strict=False)
    if len(odd := sides.filter(~sides.is_in(["long", "short"]).fill_null(False))):
        found = "NULL" if odd[0] is None else repr(odd[0][:40])
        raise BadInputError(
            f"the screen's side, {sql}, must be 'long' or 'short' for each match, and is {found} for some: "
            "narrow its condition, or give --long or --short"
        )
    return sides
