"""A ticker's stored row, as a verdict shows it."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from regimes.core.labels.batch import STORED_DECIMALS
from regimes.core.labels.market import MACRO_COLUMNS, market_signs, with_verdict
from regimes.core.settings import MarketSettings
from regimes.core.verdict.models import StrategyView, Technical
from regimes.core.vocabulary import Signal

Row = dict[str, Any]


def has_signals(row: Row) -> bool:
    return bool(row["is_trading"]) and not row["is_stale"]


def technical_view(row: Row, metrics: Mapping[str, Sequence[str]]) -> Technical:
    """`metrics` names each strategy's further columns."""
    strategies = {
        name: StrategyView(
            signal=row[f"{name}_signal"],
            confidence=row[f"{name}_confidence"],
            metrics={column: row[column] for column in columns},
        )
        for name, columns in metrics.items()
    }
    ensemble = {name: row[f"technical_{name}"] for name in ("signal", "score", "confidence")}
    return Technical.model_validate(row | ensemble | {"strategies": strategies})


def against_market(row: Row, macro: Row, settings: MarketSettings) -> Row:
    """The row with its alignment, stance and conviction worked out against another macro snapshot."""
    if not has_signals(row):
        return row
    figures = {
        "technical_signal": Signal.dtype(),
        **dict.fromkeys(("technical_score", "recent_return"), pl.Float64()),
        **dict.fromkeys(("market_correlation", "lead_correlation", "lag_correlation"), pl.Float64()),
    }
    given = pl.from_dicts([row], figures).hstack(market_signs(pl.from_dicts([macro], MACRO_COLUMNS)))
    verdict = with_verdict(given.lazy(), settings).select(
        "cross_asset_alignment", "macro_stance", pl.col("conviction").round(STORED_DECIMALS)
    )
    return row | verdict.collect().row(0, named=True)
