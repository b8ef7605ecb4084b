"""The weighted vote, and the market's regime that follows from the last few days of it."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from regimes.core.columns import Column, Table, Unit, label, number
from regimes.core.macro.labels import DAY, MacroBias, RiskRegime
from regimes.core.macro.settings import HomeSettings, MacroSettings
from regimes.core.macro.thresholds import VerdictSettings
from regimes.core.macro.voter import Reading
from regimes.core.symbols import BENCHMARK
from regimes.core.vocabulary import first_match, rounded

VERDICT_COLUMNS = (
    label("market_regime", RiskRegime, "The whole market's regime", note="NULL with no input at all."),
    label("macro_bias", MacroBias, "The side that market_regime favours"),
    number(
        "confidence",
        Unit.ZERO_TO_HUNDRED,
        "How well the day's votes support market_regime",
        note="It is at least {macro.verdict.base_confidence:g}, but 0 with no input.",
    ),
    number("risk_score", Unit.MINUS_ONE_TO_ONE, "The day's weighted votes"),
    number("risk_score_mean", Unit.MINUS_ONE_TO_ONE, "Mean of the last {macro.verdict.mean_days} risk scores"),
    label("transition_from", RiskRegime, "The side that the market is leaving", note="NULL unless transitioning."),
    label("transition_to", RiskRegime, "Where the day's score is taking it", note="NULL unless transitioning."),
    number(
        "missing_vote_share",
        Unit.ZERO_TO_ONE,
        "Share of the voters' weight that had no data",
        note="Above a half, market_regime says little: it rests on a few votes, and leans to neutral.",
    ),
)
MACRO_VOTES = Table(
    "macro_votes",
    "One row per trading date and voter that has a weight. A date's contributions add up to its risk_score.",
    (
        DAY,
        Column("voter", pl.String, "Its name in the settings, where spy is the benchmark", is_required=True),
        number("vote", Unit.MINUS_ONE_TO_ONE, "Its side, 1 being for risk", note="NULL if it cast none."),
        number("weight", Unit.ZERO_TO_ONE, "Its share of the score"),
        number("freshness", Unit.ZERO_TO_ONE, "The part of that weight that its inputs' age leaves it"),
        number("contribution", Unit.MINUS_ONE_TO_ONE, "Product of vote, weight and freshness; 0 with no vote"),
    ),
)
SCORE, MEAN, REGIME = pl.col("risk_score"), pl.col("risk_score_mean"), pl.col("market_regime")


def absent_voters(settings: HomeSettings) -> pl.Expr:
    """The titles of the voters that have a weight, but had no data for a row's verdict."""
    titles = (
        pl.when(REGIME.is_not_null(), voter.vote(settings.macro).is_null()).then(
            pl.lit(voter.title.replace(BENCHMARK, settings.market.benchmark))
        )
        for voter in settings.macro.voters
        if voter.weight and voter.title
    )
    return pl.concat_list(pl.lit(None, pl.String), *titles).list.drop_nulls()


def absent_from(snapshot: Mapping[str, Any], settings: HomeSettings) -> list[str]:
    """`absent_voters` for one row of `macro_snapshots`."""
    row = pl.DataFrame([dict(snapshot)]).cast({pl.Null: pl.String})
    return row.select(absent_voters(settings).explode().drop_nulls()).to_series().to_list()


def with_vote(days: pl.DataFrame, readings: Mapping[str, Reading], settings: MacroSettings) -> pl.DataFrame:
    """Adds the `VERDICT_COLUMNS` to a timeline that has the voters' own."""
    voters = [voter for voter in settings.voters if voter.weight]
    days = days.with_columns(
        *(voter.vote(settings).alias(f"{voter.name} vote") for voter in voters),
        *(readings[voter.name].freshness.alias(f"{voter.name} freshness") for voter in voters),
    )
    cast = [(pl.col(f"{voter.name} vote"), voter.weight * pl.col(f"{voter.name} freshness")) for voter in voters]
    has_input = pl.any_horizontal(vote.is_not_null() for vote, _ in cast)
    score = rounded(pl.sum_horizontal(vote * say for vote, say in cast))
    abstaining = pl.sum_horizontal(pl.when(vote == 0).then(say) for vote, say in cast)
    missing = pl.sum_horizontal(vote.is_null() * voter.weight for (vote, _), voter in zip(cast, voters, strict=True))
    limits = settings.verdict
    # Summed afresh for each day, so that no rounding error depends on where the timeline starts.
    mean = rounded(pl.mean_horizontal(SCORE.shift(lag) for lag in range(limits.mean_days)))
    return (
        days.with_columns(risk_score=pl.when(has_input).then(score), missing_vote_share=rounded(missing).clip(0, 1))
        .with_columns(risk_score_mean=pl.when(has_input).then(mean))
        .with_columns(market_regime=pl.when(has_input).then(_regime(limits)))
        .with_columns(
            confidence=_confidence(abstaining, limits),
            macro_bias=first_match(
                (REGIME.eq(RiskRegime.RISK_ON.value), MacroBias.BULLISH),
                (REGIME.eq(RiskRegime.RISK_OFF.value), MacroBias.BEARISH),
                otherwise=MacroBias.NONE,
            ),
            **_transition(limits),
        )
    )


def votes_in(days: pl.DataFrame, settings: MacroSettings) -> pl.DataFrame:
    """The rows of `MACRO_VOTES`, from the very columns that `with_vote` added up."""
    votes = pl.concat(
        days.select(
            "date",
            voter=pl.lit(voter.name),
            vote=f"{voter.name} vote",
            weight=pl.lit(voter.weight, pl.Float64),
            freshness=f"{voter.name} freshness",
        )
        for voter in settings.voters
        if voter.weight
    )
    contribution = (pl.col("vote") * pl.col("weight") * pl.col("freshness")).fill_null(0)
    return votes.with_columns(contribution=rounded(contribution)).sort("date", maintain_order=True)


def _regime(limits: VerdictSettings) -> pl.Expr:
    band = limits.band
    is_contradicted = (SCORE.abs() > band) & (MEAN.abs() > band) & (SCORE * MEAN < 0)
    has_swung = (MEAN.abs() <= band) & (rounded(MEAN.diff(limits.swing_days)).abs() >= limits.swing)
    return first_match(
        (is_contradicted | has_swung, RiskRegime.TRANSITIONING),
        (MEAN.gt(band), RiskRegime.RISK_ON),
        (MEAN.lt(-band), RiskRegime.RISK_OFF),
        otherwise=RiskRegime.NEUTRAL,
    )


def _transition(limits: VerdictSettings) -> dict[str, pl.Expr]:
    """The side being left is the mean's, or, once that is inside the band, the one that it swung away from."""
    old_side = pl.when(MEAN.abs() > limits.band).then(MEAN.sign()).otherwise(-MEAN.diff(limits.swing_days).sign())
    ends = {
        "transition_from": first_match((old_side > 0, RiskRegime.RISK_ON), otherwise=RiskRegime.RISK_OFF),
        "transition_to": first_match(
            ((old_side < 0) & SCORE.gt(limits.band), RiskRegime.RISK_ON),
            ((old_side > 0) & SCORE.lt(-limits.band), RiskRegime.RISK_OFF),
            otherwise=RiskRegime.NEUTRAL,
        ),
    }
    return {name: pl.when(REGIME.eq(RiskRegime.TRANSITIONING.value)).then(end) for name, end in ends.items()}


def _confidence(abstaining: pl.Expr, limits: VerdictSettings) -> pl.Expr:
    support = (
        pl.when(REGIME.eq(RiskRegime.NEUTRAL.value))
        .then(abstaining)
        .when(REGIME.eq(RiskRegime.TRANSITIONING.value))
        .then(0.0)
        .otherwise(MEAN.sign() * SCORE)
    )
    confidence = limits.base_confidence + (100 - limits.base_confidence) * support.clip(0, 1)
    return pl.when(REGIME.is_null()).then(0.0).otherwise(rounded(confidence))


def lacks_most_votes(row: Mapping[str, Any]) -> bool:
    """Whether a snapshot has a verdict all the same."""
    return bool(row["market_regime"] and row["missing_vote_share"] > 0.5)
