"""Why a ticker has its label on a day."""

import datetime as dt

from regimes.core.verdict import reasons
from regimes.core.verdict.explanation import Explanation
from regimes.core.verdict.ticker import technical_view
from regimes.tasks.edition import HomeLike, open_edition
from regimes.tasks.verdict.standing import day_notices, standing
from regimes.tasks.verdict.strategies import strategy_metrics, strategy_weights
from regimes.tasks.verdict.tickers import find_ticker, row_on


def explain_ticker(ticker: str, home: HomeLike = None, *, date: dt.date | None = None) -> Explanation:
    """The explanation for `date`, by default the newest published. Raises `BadInputError` if there is no label."""
    with open_edition(home) as edition:
        settings, day = edition.settings, date or edition.date
        listing, macro = find_ticker(edition, ticker), edition.require_macro_row(day)
        row, stale = row_on(edition, listing, day, macro)
        labelled = edition.db.frame(
            "SELECT ticker, date, regime, volatility, adx, cumulative_return, hurst FROM regime_snapshots "
            "WHERE ticker = $ticker AND date <= $day AND NOT is_stale ORDER BY date",
            ticker=listing.ticker,
            day=day,
        )
        strategies = technical_view(row, strategy_metrics(edition)).strategies
    history = reasons.latest_history(labelled, settings.bars.history_gap_days)
    return Explanation.model_validate(
        {
            **row,
            **standing(edition, macro, [*day_notices(edition, date, macro, listing.exchange), *stale]),
            "name": listing.name,
            "path": reasons.path(row, settings.regime),
            "next_labels": reasons.next_labels(row, history, settings.regime),
            "spell": reasons.spell(history),
            "rsi": reasons.rsi_readings(row, settings.signals),
            "signal_threshold": settings.strategies.signal_threshold,
            "strategies": reasons.shares(strategies, strategy_weights(edition)),
            "macro": row | macro,
        }
    )
