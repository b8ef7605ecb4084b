"""What changed between two days, as a typed object."""

import datetime as dt

from regimes.core.macro.labels import RiskRegime
from regimes.core.verdict.models import Answer, WildCard
from regimes.core.vocabulary import Doubt, MarketRegime


class LabelChange(Answer):
    """A label of `macro_snapshots` that differs between the two days."""

    label: str
    before: str | None
    after: str | None


class FigureChange(Answer):
    before: float | None
    after: float | None


class Turn(Answer):
    """A day on which the market's regime or the exposure changed."""

    date: dt.date
    market_regime: RiskRegime | None
    transition_from: RiskRegime | None
    transition_to: RiskRegime | None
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
    """From the end of one US trading day to the end of a later one."""

    start: dt.date
    end: dt.date
    labels: tuple[LabelChange, ...]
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
    """The largest rises in `volatility_forecast` among tradable tickers, of a tenth or more."""
