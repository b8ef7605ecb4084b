"""The macro verdict, a ticker's explanation and what changed, as typed objects. Docstrings go into the JSON Schema."""

import datetime as dt
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, ConfigDict, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from regimes.core.findings import Finding, Kind
from regimes.core.macro import labels as macro
from regimes.core.macro.wild_cards import WildCardKind
from regimes.core.news.sentiment import NewsSentiment
from regimes.core.risk.model import Driver
from regimes.core.risk.terms import ForecastBasis
from regimes.core.section import Record
from regimes.core.vocabulary import (
    Advice,
    Alignment,
    Direction,
    Doubt,
    Linkage,
    MarketRegime,
    Playbook,
    Signal,
    Stance,
    TrendDirection,
)

Row = dict[str, Any]
"""Of a table of snapshots."""


class Answer(Record):
    """It is made from whole rows, and takes the columns that it names."""

    model_config = ConfigDict(extra="ignore", defer_build=True, json_schema_serialization_defaults_required=True)


_KINDS = (
    Kind.SIMULATED, Kind.OUT_OF_DATE, Kind.NOT_A_TRADING_DAY, Kind.OVERDUE_INPUTS, Kind.ESTIMATED_RELEASES,
    Kind.MOST_VOTES_MISSING, Kind.STALE_TICKER, Kind.POSSIBLE_SPLIT, Kind.REPAIRED, Kind.FED_MEETINGS,
    Kind.FETCH_FAILED, Kind.MISSING_BAR, Kind.RESTATED, Kind.NOT_REFRESHED, Kind.NO_BENCHMARK,
)  # fmt: skip
_FINDING_IN_JSON = {
    "description": "Something to know before relying on the answer.",
    "properties": {"kind": {"enum": list(map(str, _KINDS)), "type": "string"}, "message": {"type": "string"}},
    "required": ["kind", "message"],
    "type": "object",
}
Warnings = tuple[Annotated[Finding, WithJsonSchema(_FINDING_IN_JSON)], ...]
_OF_ANY_KIND = _FINDING_IN_JSON | {"properties": {"kind": {"type": "string"}, "message": {"type": "string"}}}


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
    """Where `as_of` falls in the trading day of the home's market."""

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


class Vote(Answer):
    """One voter's part in `risk_score`, as in `macro_votes`."""

    voter: str
    """Its name in the settings, where spy is the benchmark."""
    vote: float | None = Field(ge=-1, le=1)
    """1 is for risk. Null if it cast none."""
    weight: float
    freshness: float | None
    contribution: float
    """The product of those three. The contributions add up to `risk_score`."""


class Outcomes(Answer):
    """What the benchmark did after a day, as `forward_returns` defines it."""

    forward_return_21: float | None
    forward_return_63: float | None
    forward_volatility_21: float | None
    forward_fall_21: float | None


class SimilarDay(Outcomes):
    """A row of `similar_days`."""

    rank: int
    similar_date: dt.date
    distance: float
    """In standard deviations. Two days taken at random are about 1.4 apart."""
    is_close: bool


class SimilarTest(Answer):
    """How well the median of each past date's similar days foretold what followed that date."""

    outcome: str
    rival: Literal["usual", "trailing"]
    """The median of all days as known on each date, or the volatility of its last 21 bars."""
    miss: float
    """The mean absolute error of the similar days."""
    rival_miss: float
    gain_low: float
    gain_high: float
    """The ends of an interval for `rival_miss` less `miss`. All the tests' intervals hold together at 95%."""
    result: Literal["better", "no_better", "worse"]


class SimilarDays(Answer):
    """The earlier days most like `date`. Nothing in it was unknown on that day."""

    date: dt.date | None
    """The last day whose row was complete at `as_of`."""
    price_date: dt.date | None
    """That of the benchmark's bar behind its figures. Null if it had none, or was overdue."""
    summary: str = ""
    """How close the days are, or why there are none."""
    days: tuple[SimilarDay, ...]
    figures_left_out: tuple[str, ...]
    median: Outcomes
    """Of `days`."""
    usual: Outcomes
    """The median of all the benchmark's days."""
    record_summary: str = ""
    """Whether such days have foretold anything out of sample."""
    tested_days: int
    tested_from: dt.date | None
    record: tuple[SimilarTest, ...]
    """Empty if there are too few `tested_days` to tell."""


class AgainstBenchmark(Answer):
    benchmark: str
    """The symbol that the home's tickers are compared with."""
    aligned_with: SkipJsonSchema[tuple[str, ...]] = Field((), exclude=True)
    closes_earlier: SkipJsonSchema[bool | None] = Field(None, exclude=True)
    """Whether the ticker's market closes before the benchmark's, if the hours may be why it leads or lags."""


class MacroVerdict(AgainstBenchmark):
    """What the market was doing at an instant, from what was public then, and whether that supports a trade."""

    as_of: AwareDatetime
    """The instant up to which inputs count, in the local time of the home's market."""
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
    benchmark_direction: macro.Move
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
    votes: tuple[Vote, ...]
    similar_days: SimilarDays


class TreeTest(Answer):
    """One test in the regime tree."""

    figure: str
    value: float | None
    comparison: Literal[">", "<"]
    threshold: float
    holds: bool


MOST_MOVES = 250


class Boundary(Answer):
    """A figure that would change the label by crossing its threshold, if the others stayed as they are."""

    regime: MarketRegime
    figure: str
    value: float
    threshold: float
    distance: float
    """The threshold less the value."""
    typical_moves: float | None
    """The distance in the figure's mean daily changes over the regime's window. None if it `is_far`."""
    is_far: bool
    """Whether that is over `MOST_MOVES`, where a count only says that the figure has hardly moved."""


class Spell(Answer):
    """The unbroken run of bars with this regime."""

    since: dt.date
    bars: int
    previous_regime: MarketRegime | None


class RsiReading(Answer):
    """What one regime's rule makes of the ticker's RSI."""

    regime: MarketRegime
    period: int
    oversold: float
    overbought: float
    signal: Advice | None
    confidence: float | None


class Rsi(Answer):
    value: float | None
    applied: RsiReading
    elsewhere: tuple[RsiReading, ...]
    """The same number under the other regimes' rules."""


class StrategyShare(StrategyView):
    weight: float
    share: float | None
    """Its part of the ensemble's total of weight times confidence."""
    contribution: float | None
    """`share`, signed by the signal. The contributions add up to the score."""


class MarketDay(Answer):
    date: dt.date
    market_regime: macro.RiskRegime | None
    transition_from: macro.RiskRegime | None
    transition_to: macro.RiskRegime | None


class MarketView(MarketDay, AgainstBenchmark):
    """The ticker against the market."""

    confidence: float
    direction: Direction | None
    macro_stance: Stance | None
    conviction: float | None
    cross_asset_alignment: Alignment | None
    intermarket_divergence: Linkage | None
    beta: float | None
    market_correlation: float | None
    stale_inputs: tuple[str, ...]


class PriceView(Answer):
    """As in `latest_scan`."""

    close: float
    return_1d: float | None
    return_1m: float | None
    return_3m: float | None
    return_6m: float | None
    return_12m: float | None
    from_high: float | None
    relative_strength: int | None
    dollar_volume: float | None
    is_liquid: bool | None
    is_pinned: bool | None
    quoted_in: str
    is_currency_assumed: bool
    home_currency: str | None
    """That of `dollar_volume`. None for a US ticker in a US home, where all is in dollars, and for an index."""


class OddsRecord(Answer):
    """How odds from `lowest` to `highest` fared on liquid US stocks, in years that the model was not fitted on."""

    first_year: int
    last_year: int
    lowest: float
    highest: float
    cases: int
    mean_odds: float
    came_true: float


class RiskView(Answer):
    """The forecast for the next 21 bars, taken apart."""

    volatility_forecast: float
    volatility: float
    """The trailing figure, for comparison."""
    var_1d: float
    var_21d: float
    short_var_1d: float
    short_var_21d: float
    """The same two for a short, whose loss is a rise."""
    fall: float
    fall_odds: float
    forecast_basis: ForecastBasis
    usual: float | None
    """The forecast on a typical day for this ticker. Times all of `drivers`, it is `volatility_forecast`."""
    drivers: dict[Driver, float]
    """Strongest first; 1.2 raises the forecast by a fifth."""
    record: OddsRecord | None
    """Null if `fall` is not the size that the shipped record is about."""


class EarningsView(Answer):
    """A ticker's reports as they were known on `date`. Fields with the name of a column of `latest_scan` equal it."""

    ticker: str
    date: dt.date
    price_date: dt.date
    summary: str
    """What follows the ticker in a sentence, as in "reports in about 6 days; it usually moves 8%"."""
    last_earnings_date: dt.date | None
    last_is_after_close: bool | None
    is_move_pending: bool
    """Whether the last report came, or may have come, after the close of `price_date`."""
    next_earnings_date: dt.date | None
    """Null if no dates are known, which does not mean that no report is coming."""
    next_is_after_close: bool | None
    is_earnings_estimated: bool | None
    days_to_earnings: int | None
    earnings_move: float | None
    is_within_month: bool
    """Whether a report's move is expected within the forecast's 21 bars."""


class Explanation(Answer):
    """Why a ticker has its label on a day, and how near it is to another."""

    ticker: str
    name: str | None
    date: dt.date
    price_date: dt.date
    is_stale: bool
    stale_sessions: int
    is_trading: bool
    doubt: Doubt | None
    doubt_date: dt.date | None
    published_as_of: dt.date
    is_out_of_date: bool
    is_simulated: bool
    warnings: tuple[Annotated[Finding, WithJsonSchema(_OF_ANY_KIND)], ...]
    regime: MarketRegime
    confirmed_regime: MarketRegime | None
    trend_direction: TrendDirection | None
    is_trend_from_fall: bool | None
    strategy: Playbook
    path: tuple[TreeTest, ...]
    hurst_percentile: float | None
    next_labels: tuple[Boundary, ...]
    """Nearest first."""
    spell: Spell
    rsi: Rsi
    technical_signal: Signal | None
    technical_score: float | None
    technical_confidence: float | None
    signal_threshold: float
    strategies: dict[str, StrategyShare]
    macro: MarketView
    signals_disagree: bool
    """Whether the RSI's signal and `direction` point opposite ways."""
    price: PriceView
    risk: RiskView | None
    """Null for a ticker that is not trading."""
    earnings: EarningsView | None
    """Null for a fund, an index or a coin."""


class LabelChange(Answer):
    """A label of `macro_snapshots` that differs between the two days."""

    label: str
    before: str | None
    after: str | None


class FigureChange(Answer):
    before: float | None
    after: float | None


class Turn(MarketDay):
    """A day on which the market's regime or the exposure changed."""

    market_exposure: float | None
    missing_vote_share: float | None


class Release(Answer):
    """A monthly series' new observation."""

    input: str
    observation_date: dt.date


class RegimeChange(Answer):
    ticker: str
    before: MarketRegime
    after: MarketRegime


class TickerChange(Answer):
    ticker: str
    change: float
    """As a fraction of the earlier figure."""


class InDoubt(Answer):
    ticker: str
    doubt: Doubt
    doubt_date: dt.date


class Changes(Answer):
    """From the end of one trading day to the end of a later one."""

    start: dt.date
    end: dt.date
    labels: tuple[LabelChange, ...]
    benchmark: str
    benchmark_return: float | None
    spy_return: float | None
    vix: FigureChange
    market_exposure: FigureChange
    uptrend_share: FigureChange
    downtrend_share: FigureChange
    turns: tuple[Turn, ...]
    new_wild_cards: tuple[WildCard, ...]
    """Those of `end` whose kind was not raised on `start`."""
    releases: tuple[Release, ...]
    tickers: int
    """How many in the universe have a fresh row on both days. Only those are compared."""
    regime_changes: tuple[RegimeChange, ...]
    """The most traded first."""
    doubts: tuple[InDoubt, ...]
    """Those whose figures may be wrong, if tradable or in a new regime. The next three omit a `possible_split`."""
    risers: tuple[TickerChange, ...]
    """The largest returns among tradable tickers."""
    fallers: tuple[TickerChange, ...]
    risk_rising: tuple[TickerChange, ...]
    """The largest rises in `volatility_forecast` among tradable tickers, less what a coming report adds: a tenth or
    more."""
