"""What changed in the market and the universe since the trading day before, or between any two."""

import datetime as dt

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.risk.price import TRADABLE
from regimes.core.symbols import SPY
from regimes.core.verdict.models import Changes
from regimes.tasks.queries.doubt import IS_POSSIBLE_SPLIT, doubts_on
from regimes.tasks.queries.earnings import unscheduled_rise
from regimes.tasks.queries.published import Published

# The regions and the news are left out: they change on most days.
_LABELS = (
    "market_regime", "benchmark_direction", "spy_direction", "qqq_direction", "vix_signal", "dxy_direction",
    "yield_curve_signal", "inflation_trend", "fed_stance_implied",
)  # fmt: skip
_SHARES = ("uptrend_share", "downtrend_share")
_MOVES_KEPT = 5
_LEAST_RISE_IN_RISK = 0.1
_RISE = "new.volatility_forecast / old.volatility_forecast - 1"

_COMPARED = f"""
    WITH ends AS (
        SELECT ticker, date, regime, adj_close, volatility_forecast, earnings_effect, dollar_volume,
            {TRADABLE} AS is_tradable
        FROM (FROM member_snapshots WHERE date = $start UNION ALL FROM member_snapshots WHERE date = $end)
        JOIN (FROM prices WHERE date = $start UNION ALL FROM prices WHERE date = $end) USING (ticker, date)
        WHERE is_trading
    )
    SELECT ticker, old.regime AS before, new.regime AS after, new.is_tradable,
        round(new.adj_close / old.adj_close - 1, 4) AS gain,
        {unscheduled_rise(_RISE, "new.earnings_effect", "old.earnings_effect")} AS risk
    FROM (FROM ends WHERE date = $start) AS old JOIN (FROM ends WHERE date = $end) AS new USING (ticker)
    ORDER BY new.dollar_volume DESC NULLS LAST, ticker
"""
_TURNS = """
    FROM macro_snapshots WHERE date BETWEEN $start AND $end
    QUALIFY date > $start AND (
        market_regime IS DISTINCT FROM lag(market_regime) OVER (ORDER BY date)
        OR market_exposure IS DISTINCT FROM lag(market_exposure) OVER (ORDER BY date)
    )
    ORDER BY date
"""
_RELEASES = """
    SELECT input, observation_date FROM macro_inputs WHERE date = $end AND input IN $monthly
    EXCEPT SELECT input, observation_date FROM macro_inputs WHERE date = $start ORDER BY input
"""
_NEW_CARDS = """
    SELECT kind, evidence FROM wild_cards
    WHERE date = $end AND kind NOT IN (SELECT kind FROM wild_cards WHERE date = $start) ORDER BY ALL
"""
_RETURN = """
    SELECT round(max(adj_close) FILTER (date = $end) / max(adj_close) FILTER (date = $start) - 1, 4)
    FROM prices WHERE ticker = $ticker AND date BETWEEN $start AND $end
"""


def changes(published: Published, *, start: dt.date | None = None, end: dt.date | None = None) -> Changes:
    """`end` defaults to the newest day, and `start` to the one before it. A holiday stands for the day before it."""
    db, new = published.db, published.require_macro_row(end or published.date)
    old = published.require_macro_row(start or new["date"] - dt.timedelta(days=1))
    if old["date"] >= new["date"]:
        raise BadInputError(f"--from must be a trading day before {new['date']}, the day that the comparison ends on")
    span = {"start": old["date"], "end": new["date"]}
    compared = db.frame(_COMPARED, **span)
    tradable, gain, risk = compared.filter("is_tradable"), pl.col("gain"), pl.col("risk")
    is_turned = pl.col("before") != pl.col("after")
    shown = compared.filter(pl.col("is_tradable") | is_turned)
    doubts = doubts_on(published, new["date"], shown["ticker"], since=old["date"])
    tradable = tradable.join(doubts.filter(IS_POSSIBLE_SPLIT), on="ticker", how="anti")
    for row in (old, new):
        breadth = db.frame("FROM breadth_daily WHERE date = $day", day=row["date"])
        row |= {name: breadth[name].round(4).first() for name in _SHARES}
    rules = (rule for voter in published.settings.macro.voters for rule in voter.series.items())
    monthly = [name for name, rule in rules if rule.frequency == "monthly"]
    benchmark = published.settings.market.benchmark
    # Of the two, only the one that votes.
    labels = [name for name in _LABELS if name != ("benchmark_direction" if benchmark == SPY else "spy_direction")]
    return Changes.model_validate(
        {
            **span,
            "labels": [{"label": n, "before": old[n], "after": new[n]} for n in labels if old[n] != new[n]],
            "benchmark": benchmark,
            "benchmark_return": db.value(_RETURN, ticker=benchmark, **span),
            "spy_return": db.value(_RETURN, ticker=SPY, **span),
            **{name: {"before": old[name], "after": new[name]} for name in ("vix", "market_exposure", *_SHARES)},
            "turns": db.frame(_TURNS, **span).to_dicts(),
            "new_wild_cards": db.frame(_NEW_CARDS, **span).to_dicts(),
            "releases": db.frame(_RELEASES, monthly=monthly, **span).to_dicts(),
            "tickers": len(compared),
            "regime_changes": compared.filter(is_turned).to_dicts(),
            "doubts": doubts.to_dicts(),
            "risers": _largest(tradable.filter(gain > 0), gain),
            "fallers": _largest(tradable.filter(gain < 0), gain),
            "risk_rising": _largest(tradable.filter(risk >= _LEAST_RISE_IN_RISK), risk),
        }
    )


def latest_changes(published: Published, instant: dt.datetime) -> Changes | None:
    """Those of the last day whose row was complete by `instant`. None on the first day."""
    query = "SELECT date FROM macro_snapshots WHERE as_of <= $instant ORDER BY date DESC LIMIT 2"
    days = published.db.column(query, instant=instant)
    return changes(published, start=days[1], end=days[0]) if len(days) == 2 else None


def _largest(rows: pl.DataFrame, change: pl.Expr) -> list[dict[str, object]]:
    return rows.sort(-change.abs(), "ticker").head(_MOVES_KEPT).select("ticker", change=change).to_dicts()
