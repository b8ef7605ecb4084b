"""The strategies' opinions, and the one technical signal that they add up to."""

from collections.abc import Mapping, Sequence

import polars as pl

from regimes.core.columns import Role, Unit, label, number
from regimes.core.labels.strategies import Strategy, signal_where
from regimes.core.settings import StrategySettings
from regimes.core.vocabulary import DECIMALS, Signal

COLUMNS = (
    number(
        "technical_score",
        Unit.MINUS_ONE_TO_ONE,
        "The strategies' weighted vote",
        note="It describes; it does not predict.",
        is_withheld=True,
    ),
    label(
        "technical_signal",
        Signal,
        "Whether technical_score is beyond {strategies.signal_threshold:g} either way",
        role=Role.SIGNAL,
        is_withheld=True,
    ),
    number(
        "technical_confidence",
        Unit.ZERO_TO_ONE,
        "The strategies' weighted mean confidence",
        role=Role.CONFIDENCE,
        is_withheld=True,
    ),
)


def with_opinions(figures: pl.LazyFrame, strategies: Sequence[Strategy], settings: StrategySettings) -> pl.LazyFrame:
    opinions = [column for strategy in strategies for column in _opinion_columns(strategy)]
    confidences = []
    for strategy in strategies:
        signal, confidence = pl.col(f"{strategy.name}_signal"), pl.col(f"{strategy.name}_confidence")
        confidences.append(
            pl.when(signal == Signal.NEUTRAL.lit())
            .then(settings.neutral_confidence)
            .when(signal.is_not_null())
            .then(confidence.clip(0, 1))
            .alias(f"{strategy.name}_confidence")
        )
    return figures.with_columns(opinions).with_columns(confidences)


def _opinion_columns(strategy: Strategy) -> list[pl.Expr]:
    opinion = strategy.opinion
    columns = [opinion.signal.cast(Signal.dtype()), opinion.confidence, *opinion.metrics.values()]
    if strategy.warmup:
        is_warm = pl.col("position") >= strategy.warmup - 1
        columns[0] = pl.when(opinion.confidence.is_finite()).then(columns[0])
        columns = [pl.when(is_warm).then(column).over("history") for column in columns]
    return [column.alias(name) for column, name in zip(columns, strategy.column_names, strict=True)]


def with_ensemble(opinions: pl.LazyFrame, weights: Mapping[str, float], threshold: float) -> pl.LazyFrame:
    """The weighted vote of the strategies that have an opinion."""
    votes, convictions, present = [], [], []
    for name, weight in weights.items():
        conviction = pl.col(f"{name}_confidence") * weight
        # The signals are declared in the order bullish, neutral, bearish.
        votes.append(conviction * (1 - pl.col(f"{name}_signal").to_physical().cast(pl.Int8)))
        convictions.append(conviction)
        present.append(conviction.is_not_null() * weight)
    total, weight_present, score = pl.col("total"), pl.col("weight_present"), pl.col("technical_score")
    return (
        opinions.with_columns(total=pl.sum_horizontal(convictions), weight_present=pl.sum_horizontal(present))
        .with_columns(
            technical_score=pl.when(total > 0).then((pl.sum_horizontal(votes) / total).round(DECIMALS)),
            technical_confidence=pl.when(weight_present > 0).then((total / weight_present).round(DECIMALS)),
        )
        .with_columns(technical_signal=signal_where(score > threshold, score < -threshold))
    )
