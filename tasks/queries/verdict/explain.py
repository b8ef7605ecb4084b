"""Why a ticker has its label on a day."""

import datetime as dt

from regimes.core.verdict import reasons
from regimes.core.verdict.explanation import Explanation
from regimes.core.verdict.ticker import technical_view
from regimes.tasks.queries.freshness import day_findings, trust_fields
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.forecast import price_view, risk_view
from regimes.tasks.queries.verdict.strategies import strategy_metrics, strategy_weights
from regimes.tasks.queries.verdict.tickers import find_ticker, row_on


def explain(published: Published, ticker: str, *, date: dt.date | None = None) -> Explanation:
    """The explanation for `date`, by default the newest published. Raises `BadInputError` if there is no label."""
    settings, day = published.settings, date or published.date
    listing, macro = find_ticker(published, ticker), published.require_macro_row(day)
    row, stale = row_on(published, listing, day, macro)
    labelled = published.db.frame(
        "SELECT ticker, date, regime, volatility, adx, cumulative_return, hurst FROM regime_snapshots "
        "WHERE ticker = $ticker AND date <= $day AND NOT is_stale ORDER BY date",
        ticker=listing.ticker,
        day=day,
    )
    strategies = technical_view(row, strategy_metrics(published)).strategies
    history = reasons.latest_history(labelled, settings.bars.history_gap_days)
    return Explanation.model_validate(
        {
            **row,
            **trust_fields(published, macro, day_findings(published, date, macro, listing.exchange) + stale),
            "name": listing.name,
            "path": reasons.path(row, settings.regime),
            "next_labels": reasons.next_labels(row, history, settings.regime),
            "spell": reasons.regime_run(history),
            "rsi": reasons.rsi_readings(row, settings.signals),
            "signal_threshold": settings.strategies.signal_threshold,
            "strategies": reasons.shares(strategies, strategy_weights(published)),
            "macro": row | macro,
            "signals_disagree": (row["rsi_action"], row["direction"]) in {("buy", "short"), ("sell", "long")},
            "price": price_view(published, row),
            "risk": risk_view(published, listing, row),
        }
    )
