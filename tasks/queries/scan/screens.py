"""The built-in screens, and finding a screen by its name."""

from regimes.tasks.queries.earnings import SAME_REPORT_DAYS, WEEK_DAYS, unscheduled_rise
from regimes.tasks.queries.published import Published
from regimes.tasks.settings.screens import DOUBT_COLUMNS, Screen

EVERYONE = Screen(
    columns=(
        "ticker", "date", "regime", "rsi", "rsi_signal", "direction", "conviction", "is_stale", "close", "return_1d",
        "signals_disagree", *DOUBT_COLUMNS,
    ),
    include_carried=True,
)  # fmt: skip


def _showing(*columns: str, before: tuple[str, ...] = ()) -> tuple[str, ...]:
    return ("ticker", "date", *before, "regime", *columns, *DOUBT_COLUMNS)


# What `relative_strength` ranks, which also orders the many tickers that share a percentile.
_STRENGTH = "return_3m + return_6m + return_12m"
_STRENGTH_COLUMNS = _showing("close", "relative_strength", "return_6m", "return_12m", "from_high")
_BREAKING = "regime IN ('trending_up', 'trending_down', 'volatile') AND volume_ratio >= 1.5"
_BREAKING_COLUMNS = _showing("return_1d", "band_position", "volume_ratio", "direction", "conviction")
_MOVE_COLUMNS = _showing("close", "return_1d")

# A name in braces is a setting, as it stood when the labels were computed.
# `--help` knows no home, and says this. A home says which symbols.
_MARKET = "the home's benchmark"

BUILT_IN = {
    "changes": Screen(
        description="the regime differs from that of the bar before",
        where="regime <> previous_regime",
        columns=_showing("confirmed_regime", "direction", "conviction", before=("previous_regime",)),
        nearest="least(abs(volatility - volatility_threshold) / stddev(volatility) OVER (), "
        "CASE WHEN regime <> 'volatile' THEN abs(adx - {m.regime.adx_threshold}) / stddev(adx) OVER () END, "
        "CASE WHEN regime IN ('mean_reverting', 'sideways') "
        "THEN abs(hurst - {m.regime.hurst_threshold}) / stddev(hurst) OVER () END)",
    ),
    "dips": Screen(
        description="oversold in an uptrend",
        where="regime = 'trending_up' AND rsi < {m.signals.trending_up.oversold} AND NOT is_trend_from_fall",
        sort="rsi",
    ),
    "pullbacks": Screen(
        description="in an uptrend, with RSI under 45",
        where="regime = 'trending_up' AND rsi < 45 AND NOT is_trend_from_fall",
        sort="rsi",
    ),
    "falling-knives": Screen(
        description="oversold in a downtrend, where that is no reason to buy",
        where="regime = 'trending_down' AND rsi < {m.signals.trending_down.oversold}",
        sort="rsi",
    ),
    "mean-reversion": Screen(
        description="mean-reverting, and oversold or overbought",
        where="regime = 'mean_reverting' "
        "AND (rsi < {m.signals.mean_reverting.oversold} OR rsi > {m.signals.mean_reverting.overbought})",
        sort="abs(rsi - 50) DESC",
        columns=_showing("rsi", "rsi_signal", "z_score", "hurst_percentile"),
        side="CASE rsi_action WHEN 'sell' THEN 'short' ELSE 'long' END",
    ),
    "breakouts": Screen(
        description="trending or volatile, and up through its upper band on clearly raised volume",
        where=f"{_BREAKING} AND band_position > 1 AND return_1d > 0",
        sort="band_position DESC",
        columns=_BREAKING_COLUMNS,
    ),
    "breakdowns": Screen(
        description="trending or volatile, and down through its lower band on clearly raised volume",
        where=f"{_BREAKING} AND band_position < 0 AND return_1d < 0",
        sort="band_position",
        columns=_BREAKING_COLUMNS,
        side="short",
    ),
    "conviction": Screen(
        description="long or short, the strongest first",
        where="direction IN ('long', 'short')",
        columns=_showing("direction", "technical_score", "macro_stance", "conviction"),
        side="direction",
        nearest="abs(technical_score) DESC",
    ),
    "divergent": Screen(
        description=f"moving against {_MARKET}",
        where="cross_asset_alignment = 'divergent'",
        sort="abs(recent_return) DESC",
        columns=_showing("recent_return", "beta", "direction", "conviction"),
        nearest="cross_asset_alignment <> 'mixed', abs(recent_return)",
    ),
    "movers": Screen(
        description="up or down by 3% or more on the day",
        where="abs(return_1d) >= 0.03",
        sort="abs(return_1d) DESC",
        columns=_showing("close", "return_1d", "return_1m", "volume_ratio", "dollar_volume"),
    ),
    "leaders": Screen(
        description="the strongest fifth, by the returns over 3, 6 and 12 months",
        where="relative_strength >= 80",
        sort=f"{_STRENGTH} DESC",
        columns=_STRENGTH_COLUMNS,
    ),
    "laggards": Screen(
        description="the weakest fifth, by the returns over 3, 6 and 12 months",
        where="relative_strength <= 20",
        sort=_STRENGTH,
        columns=_STRENGTH_COLUMNS,
        side="short",
    ),
    "stage-2": Screen(
        description="a leader in a settled uptrend, by Mark Minervini's trend template",
        where="close > sma(close, 50) AND sma(close, 50) > sma(close, 150) AND sma(close, 150) > sma(close, 200) "
        "AND sma(close, 200) > ago(sma(close, 200), 21) "
        "AND close >= 1.3 * lowest(low, 252) AND close >= 0.75 * highest(high, 252) AND relative_strength >= 70",
        sort=f"{_STRENGTH} DESC",
        columns=_showing("close", "relative_strength"),
    ),
    "new-highs": Screen(
        description="above its highest price of the last year",
        where="high > ago(highest(high, 251), 1)",
        sort="return_12m DESC",
        columns=_MOVE_COLUMNS,
    ),
    "new-lows": Screen(
        description="below its lowest price of the last year",
        where="low < ago(lowest(low, 251), 1)",
        sort="return_12m",
        columns=_MOVE_COLUMNS,
        side="short",
    ),
    "gap-ups": Screen(
        description="opened 2% or more above the close before and above that bar's high, on clearly raised volume",
        where="open >= 1.02 * ago(close, 1) AND open > ago(high, 1) AND volume_ratio >= 1.5",
        sort="open / ago(close, 1) DESC",
        columns=_showing("close", "volume_ratio"),
    ),
    "golden-cross": Screen(
        description="the 50-bar mean has crossed above the 200-bar mean",
        where="crosses_above(sma(close, 50), sma(close, 200))",
        sort="return_6m DESC",
        columns=_showing("close", "return_6m"),
    ),
    "risk-rising": Screen(
        description="the volatility forecast is up by a fifth or more in 5 bars, a coming report aside",
        where=f"{unscheduled_rise('forecast_change', 'earnings_effect', 'ago(earnings_effect, 5)')} >= 0.2",
        sort="forecast_change DESC",
        columns=_showing("return_1m", "volatility_forecast", "forecast_change", "fall_odds"),
    ),
    "earnings": Screen(
        description="reports within a week, among the tickers whose dates are known",
        where=f"days_to_earnings <= {WEEK_DAYS} AND next_earnings_date >= date - {SAME_REPORT_DAYS}",
        sort="next_earnings_date, earnings_move DESC",
        columns=_showing("next_earnings_date", "is_earnings_estimated", "earnings_move"),
    ),
    "stale": Screen(
        description="a bar is missing, so the label is carried and has no signals",
        where="is_stale",
        sort="stale_sessions DESC",
        columns=_showing("price_date", "stale_sessions"),
        include_carried=True,
        nearest="price_date",
    ),
}


def all_screens(published: Published) -> dict[str, Screen]:
    """The built-in screens, and the user's own."""
    market = " and ".join(published.settings.market.aligned_with)
    screens = {
        name: screen.model_copy(
            update={
                "description": screen.description.replace(_MARKET, market),
                "where": screen.where.format(m=published.settings),
                "nearest": screen.nearest and screen.nearest.format(m=published.settings),
            }
        )
        for name, screen in BUILT_IN.items()
    }
    for name, screen in published.current_settings.screens.items():
        screens[name] = screens.get(name, screen).model_copy(update=screen.model_dump(exclude_unset=True))
    return screens
