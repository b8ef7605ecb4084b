"""The table `regime_snapshots`, gathered from the columns that each indicator and rule declares."""

from collections.abc import Sequence
from itertools import chain

import polars as pl

from regimes.core.columns import Column, Table
from regimes.core.earnings import dates, moves
from regimes.core.figures import INDICATORS
from regimes.core.labels import ensemble, market, previous, regime, signals, stale_rows, strategies, trading
from regimes.core.method import Method
from regimes.core.risk import forecast, price
from regimes.core.symbols import BENCHMARK

ALL_INDICATORS = (*INDICATORS, trading.trades, price.returns, price.tradability, forecast.risk)

_LABELS = {
    column.name: column
    for column in (
        Column("ticker", pl.String, "Symbol, as in tickers", is_required=True),
        Column("date", pl.Date, "Trading day, in the exchange's own time zone", is_required=True),
        *regime.COLUMNS,
        *stale_rows.COLUMNS,
        *signals.COLUMNS,
        *strategies.built_in_columns(),
        *ensemble.COLUMNS,
        *market.COLUMNS,
        *previous.COLUMNS,
    )
}
# A strategy has declared those that are its metrics.
_FIGURES = (column for indicator in ALL_INDICATORS for column in indicator.columns if column.name not in _LABELS)

REGIME_SNAPSHOTS = Table(
    "regime_snapshots",
    "One row per ticker and date, from bar {first_label_bar} of its history. Figures use adjusted prices.",
    (*_LABELS.values(), *_FIGURES, *dates.COLUMNS, moves.COLUMN, forecast.EARNINGS_EFFECT),
)


def all_columns(own_strategies: Sequence[strategies.Strategy]) -> list[Column]:
    """The types of a user's metrics are not known here."""
    own = (strategies.own_columns(one.name, dict.fromkeys(one.opinion.metrics, pl.Null())) for one in own_strategies)
    return [*REGIME_SNAPSHOTS.columns, *chain.from_iterable(own)]


def context_symbols(benchmark: str) -> set[str]:
    """Those whose closes every ticker's figures read."""
    return {benchmark if symbol == BENCHMARK else symbol for each in ALL_INDICATORS for symbol in each.context}


def warmup_bars(method: Method) -> int:
    """Earlier bars from which a day's figures come out as they do from the whole history."""
    needed = max(column.warmup(method) for column in REGIME_SNAPSHOTS.columns)
    return max(method.bars.warmup_bars, needed + method.regime.confirmation_bars)
