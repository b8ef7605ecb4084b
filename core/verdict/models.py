"""The macro verdict as a typed object. Its docstrings are the descriptions in the JSON Schema."""

import datetime as dt
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from regimes.core.findings import Finding, Kind
from regimes.core.macro import labels as macro
from regimes.core.macro.wild_cards import WildCardKind
from regimes.core.news.sentiment import NewsSentiment
from regimes.core.vocabulary import Alignment, Direction, Doubt, Linkage, MarketRegime, Signal, Stance

Row = dict[str, Any]
"""Of a table of snapshots."""


class Answer(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


_KINDS = (
    Kind.SIMULATED, Kind.OUT_OF_DATE, Kind.NOT_A_TRADING_DAY, Kind.OVERDUE_INPUTS, Kind.ESTIMATED_RELEASES,
    Kind.MOST_VOTES_MISSING, Kind.STALE_TICKER, Kind.POSSIBLE_SPLIT, Kind.REPAIRED, Kind.FED_MEETINGS,
    Kind.FETCH_FAILED, Kind.MISSING_BAR, Kind.RESTATED, Kind.NOT_REFRESHED,
)  # fmt: skip
_FINDING_IN_JSON = {
    "description": "Something to know before relying on the answer.",
    "properties": {"kind": {"enum": list(map(str, _KINDS)), "type": "string"}, "message": {"type": "string"}},
    "required": ["kind", "message"],
    "type": "object",
}
Warnings = tuple[Annotated[Finding, WithJsonSchema(_FINDING_IN_JSON)], ...]


class StrategyView(Answer):
    """One strategy's opinion of the ticker."""

    signal: Signal | None
    """Null during its warm-up, and when the ticker is stale."""
    confidence: float | None = Field(ge=0, le=1)
    metrics: dict[str, bool | int | float | str | None]
    """Its other columns in `regime_snapshots`."""


class Technical(Answer):
    """The ticker's own labels, which the market never changes."""

    date: dt.date
    """Date of the ticker's row."""
    price_date: dt.date
    """Date of the bar behind that row."""
    is_stale: bool
    """Whether a later session has closed without a bar. Every signal is then null."""
    is_trading: bool
    """False while its bars come with no trades behind them. Every signal is then null."""
    doubt: Doubt | None
    """Why its figures may be wrong. `warnings` says what settles it."""
    doubt_date: dt.date | None
    """Date of the bar in doubt."""
    regime: MarketRegime
    confirmed_regime: MarketRegime | None
    signal: Signal | None
    """The ensemble's signal."""
    score: float | None = Field(ge=-1, le=1)
    """The strategies' weighted vote."""
    confidence: float | None = Field(ge=0, le=1)
    """The strategies' weighted mean confidence."""
    strategies: dict[str, StrategyView]
    """The built-in strategies, then the user's own."""


class SessionContext(Answer):
    """Where `as_of` falls in New York's trading day."""

    session: macro.Session
    risk_note: str


class EconomicAssessment(Answer):
    """Inflation and rates as they were known at `as_of`. Rates are in percent."""

    inflation_trend: macro.InflationTrend
    fed_stance_implied: macro.FedStance
    yield_curve_signal: macro.YieldCurve
    cpi_yoy: float | None
    pce_yoy: float | None
    core_cpi_yoy: float | None
    core_pce_yoy: float | None
    yield_2y: float | None
    yield_10y: float | None
    yield_spread: float | None
    """10-year less 2-year yield, in percentage points."""
    macro_headwinds: tuple[str, ...]
    macro_tailwinds: tuple[str, ...]


class InternationalAssessment(Answer):
    """The last closed sessions in Asia and Europe."""

    asia_sentiment: macro.RegionSentiment
    europe_sentiment: macro.RegionSentiment
    gap_bias: macro.GapBias
    relevance: macro.Relevance


class WildCard(Answer):
    """A flag, which never changes a label."""

    kind: WildCardKind
    evidence: str


class Input(Answer):
    """The newest value of a series or market that was public at `as_of`."""

    input: str
    """FRED series id, or symbol."""
    value: float | None
    observation_date: dt.date
    """The day or month that the value measures."""
    released_at: AwareDatetime
    age_days: int = Field(ge=0)
    """Calendar days since the release."""
    freshness: macro.Freshness
    weight: float = Field(ge=0, le=1)
    """What its vote is multiplied by."""
    is_stale: bool
    """Whether it is old enough to count for least, which is normal for a monthly series."""
    is_overdue: bool
    """Whether its next value should have come."""
    is_estimated: bool
    """Whether `released_at` is an estimate."""


class MacroVerdict(Answer):
    """What the market was doing at an instant, from what was public then, and whether that supports a trade."""

    as_of: AwareDatetime
    """The instant up to which inputs count, in New York's time."""
    published_as_of: dt.date
    """The last day in the published file."""
    is_out_of_date: bool
    """Whether the question reaches past what has been collected. `warnings` says how."""
    is_simulated: bool
    """Whether the market is the demo's."""
    warnings: Warnings
    market_regime: macro.RiskRegime | None
    """Null when no input can vote."""
    transition_from: macro.RiskRegime | None
    """While `transitioning`, the side that the market is leaving."""
    transition_to: macro.RiskRegime | None
    """While `transitioning`, where the day's score is taking it."""
    macro_bias: macro.MacroBias
    confidence: float = Field(ge=0, le=100)
    """How well the votes support `market_regime`. It is not a probability."""
    missing_vote_share: float | None = Field(ge=0, le=1)
    """The share of the voters' weight that had no data."""
    risk_score: float | None
    """The weighted votes, from -1 to 1."""
    risk_score_mean: float | None
    """The mean of the last few days' scores, which decides `market_regime`."""
    market_exposure: float | None = Field(ge=0, le=1)
    """The share of the usual equity position that a cautious rule would hold. It is not advice."""
    exposure_reasons: tuple[str, ...]
    """Sentences on why, or on why it is null."""
    spy_direction: macro.Move
    qqq_direction: macro.Move
    dxy_direction: macro.Move
    vix_signal: macro.VixSignal
    vix: float | None
    ticker: str | None
    """The ticker asked about. Without one, this and the next six fields are null."""
    cross_asset_alignment: Alignment | None
    intermarket_divergence: Linkage | None
    direction: Direction | None
    """From the ticker's own signal alone."""
    macro_stance: Stance | None
    conviction: float | None = Field(ge=0, le=1)
    """The size of the ticker's score, raised or cut by `macro_stance`."""
    technical: Technical | None
    session_context: SessionContext
    economic_assessment: EconomicAssessment
    news_sentiment: NewsSentiment
    international_assessment: InternationalAssessment
    wild_cards: tuple[WildCard, ...]
    reasoning: tuple[str, ...]
    """Sentences with their evidence."""
    absent_voters: SkipJsonSchema[tuple[str, ...]] = Field((), exclude=True)
    """The voters left out for want of data. The JSON names them in `reasoning`."""
    inputs: tuple[Input, ...]
    stale_inputs: tuple[str, ...]
    overdue_inputs: tuple[str, ...]
    is_estimated: bool
    """Whether an input in use has an estimated release time."""
