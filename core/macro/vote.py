"""The weighted vote, and the market's regime that follows from the last few days of it."""

import polars as pl

from regimes.core.labels import Label
from regimes.core.macro.labels import (
    FedStance,
    InflationTrend,
    MacroBias,
    Move,
    RegionSentiment,
    Relevance,
    RiskRegime,
    VixSignal,
    YieldCurve,
    first_match,
    rounded,
)
from regimes.core.macro.settings import MacroSettings, Sessions, Verdict

SCORE, MEAN, REGIME = pl.col("risk_score"), pl.col("risk_score_mean"), pl.col("market_regime")


def with_verdict(days: pl.DataFrame, settings: MacroSettings) -> pl.DataFrame:
    """Add each `<voter>_vote` (null when it has no input), the score, the regime and its confidence."""
    ballots, weights = _ballots(settings.sessions), settings.weights.model_dump()
    days = days.with_columns(vote.alias(f"{voter}_vote") for voter, (vote, _) in ballots.items())
    cast = [
        (pl.col(f"{voter}_vote"), weights[voter] * freshness)
        for voter, (_, freshness) in ballots.items()
        if weights[voter] > 0
    ]
    has_input = pl.any_horizontal(vote.is_not_null() for vote, _ in cast)
    score = rounded(pl.sum_horizontal(vote * say for vote, say in cast))
    abstaining = pl.sum_horizontal(pl.when(vote == 0).then(say) for vote, say in cast)
    limits = settings.verdict
    # Summed afresh for each day, so that no rounding error depends on where the timeline starts.
    mean = rounded(pl.mean_horizontal(SCORE.shift(lag) for lag in range(limits.mean_days)))
    return (
        days.with_columns(risk_score=pl.when(has_input).then(score))
        .with_columns(risk_score_mean=pl.when(has_input).then(mean))
        .with_columns(market_regime=pl.when(has_input).then(_regime(limits)))
        .with_columns(
            confidence=_confidence(abstaining, limits),
            macro_bias=first_match(
                (REGIME.eq(RiskRegime.RISK_ON.value), MacroBias.BULLISH),
                (REGIME.eq(RiskRegime.RISK_OFF.value), MacroBias.BEARISH),
                otherwise=MacroBias.NONE,
            ),
        )
    )


def _points(column: str, points: dict[Label, float]) -> pl.Expr:
    by_name = {label.value: float(point) for label, point in points.items()}
    return pl.col(column).replace_strict(by_name, default=None, return_dtype=pl.Float64)


def _ballots(hours: Sessions) -> dict[str, tuple[pl.Expr, pl.Expr]]:
    """Each voter's vote and freshness."""
    move: dict[Label, float] = {Move.UP: 1, Move.FLAT: 0, Move.DOWN: -1}
    mood: dict[Label, float] = {
        RegionSentiment.BULLISH: 1,
        RegionSentiment.NEUTRAL: 0,
        RegionSentiment.BEARISH: -1,
    }
    vix = _points("vix_signal", {VixSignal.CALM: 1, VixSignal.NORMAL: 0, VixSignal.FEAR: -1})
    curve = _points("yield_curve_signal", {YieldCurve.NORMAL: 0, YieldCurve.FLAT: 0, YieldCurve.INVERTED: -1})
    inflation = _points(
        "inflation_trend", {InflationTrend.FALLING: 1, InflationTrend.STABLE: 0, InflationTrend.RISING: -1}
    )
    fed = _points("fed_stance_implied", {FedStance.DOVISH: 1, FedStance.NEUTRAL: 0, FedStance.HAWKISH: -1})
    relevance = _points(
        "relevance",
        {
            Relevance.HIGH: hours.high_weight,
            Relevance.MEDIUM: hours.medium_weight,
            Relevance.LOW: hours.low_weight,
        },
    )
    regions = pl.mean_horizontal(_points("asia_sentiment", mood), _points("europe_sentiment", mood))
    return {
        "spy": (_points("spy_direction", move), pl.col("spy_weight")),
        "qqq": (_points("qqq_direction", move), pl.col("qqq_weight")),
        "vix": (vix, pl.col("vix_weight")),
        "dollar": (-_points("dxy_direction", move), pl.col("dxy_weight")),
        "yield_curve": (curve, pl.col("curve_weight")),
        "policy": (inflation * (inflation == fed), pl.col("inflation_weight")),
        "international": (regions * relevance, pl.mean_horizontal("asia_weight", "europe_weight")),
        "news": (pl.col("news"), pl.lit(1.0)),
    }


def _regime(limits: Verdict) -> pl.Expr:
    band = limits.band
    is_contradicted = (SCORE.abs() > band) & (MEAN.abs() > band) & (SCORE * MEAN < 0)
    has_swung = (MEAN.abs() <= band) & (rounded(MEAN.diff(limits.swing_days)).abs() >= limits.swing)
    return first_match(
        (is_contradicted | has_swung, RiskRegime.TRANSITIONING),
        (MEAN.gt(band), RiskRegime.RISK_ON),
        (MEAN.lt(-band), RiskRegime.RISK_OFF),
        otherwise=RiskRegime.NEUTRAL,
    )


def _confidence(abstaining: pl.Expr, limits: Verdict) -> pl.Expr:
    support = (
        pl.when(REGIME.eq(RiskRegime.NEUTRAL.value))
        .then(abstaining)
        .when(REGIME.eq(RiskRegime.TRANSITIONING.value))
        .then(0.0)
        .otherwise(MEAN.sign() * SCORE)
    )
    confidence = limits.base_confidence + (100 - limits.base_confidence) * support.clip(0, 1)
    return pl.when(REGIME.is_null()).then(0.0).otherwise(rounded(confidence))
