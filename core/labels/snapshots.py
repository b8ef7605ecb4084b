"""From adjusted bars to rows of `regime_snapshots`: figures, regime, signals, strategies, verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from regimes.core.bars.histories import number_bars
from regimes.core.calendars import Calendars
from regimes.core.earnings.reports import NO_EARNINGS
from regimes.core.earnings.table import known_on_bars
from regimes.core.figures import compute_figures, is_near
from regimes.core.figures.indicator import newest_on
from regimes.core.labels import previous, regime
from regimes.core.labels.ensemble import with_ensemble, with_opinions
from regimes.core.labels.market import MACRO_COLUMNS, market_signs, signals_disagree, with_verdict
from regimes.core.labels.signals import with_signals
from regimes.core.labels.strategies import Strategy, built_in_strategies
from regimes.core.labels.table import ALL_INDICATORS, all_columns
from regimes.core.labels.trading import without_signals
from regimes.core.method import Method
from regimes.core.money.rates import Rates
from regimes.core.money.traded import mark_money
from regimes.core.money.units import Quoted
from regimes.core.risk.forecast import mark_markets, with_earnings
from regimes.core.schemas import MARKED_BARS
from regimes.core.vocabulary import MarketRegime

# Too few for a label, so it stands in for no bars at all and gives an empty frame with every column.
_ONE_BAR = pl.DataFrame([dict.fromkeys(MARKED_BARS, 1)]).cast(MARKED_BARS)


@dataclass(frozen=True)
class Market:
    """What tickers are compared with."""

    closes: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """The `date` and `adj_close` of each of `context_symbols` that has bars."""
    macro: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=MACRO_COLUMNS))
    exchanges: Mapping[str, str | None] = field(default_factory=dict)
    """By ticker. One that is left out is on the exchange that its symbol implies."""
    earnings: pl.DataFrame = field(default_factory=lambda: NO_EARNINGS)
    """The tickers' dates, from `with_known_on`."""
    calendars: Calendars = field(default_factory=Calendars)
    units: Mapping[str, Quoted] = field(default_factory=dict)
    """By ticker. One that is left out is in the home's currency."""
    rates: Rates = field(default_factory=Rates)
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Of volatility, by ticker. One that is left out has that of the settings."""


def label_bars(
    bars: pl.DataFrame,
    method: Method,
    market: Market,
    own_strategies: Sequence[Strategy] = (),
    resume: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """A snapshot for each bar from the first label on. `bars` is `MARKED_BARS`, sorted by ticker and date.

    `resume` has a `ticker`, the date `since` which its rows are needed, and the `confirmed_regime` stored before
    then. That ticker's rows begin with its last bar before `since`, and its earlier bars only warm the figures up.
    """
    strategies = [*built_in_strategies(method.strategies), *own_strategies]
    labelled = _labelled(_ONE_BAR if bars.is_empty() else bars, method, market, strategies, resume)
    columns = all_columns(own_strategies)
    snapshots = labelled.filter("is_kept").select(column.name for column in columns)
    # The batch is in memory already, and streaming would only cut it up and join it again.
    return without_signals(snapshots.collect(engine="in-memory"), columns)


def rule_columns(method: Method) -> list[str]:
    """Every column that exists beside a strategy's own, stored or not."""
    labelled = _labelled(_ONE_BAR, method, Market(), built_in_strategies(method.strategies), None)
    return [*labelled.collect_schema(), "since"]


def _labelled(
    bars: pl.DataFrame,
    method: Method,
    market: Market,
    strategies: list[Strategy],
    resume: pl.DataFrame | None,
) -> pl.LazyFrame:
    bars = _place(bars, method, resume, reach=max(strategy.warmup for strategy in strategies))
    priced = mark_money(bars, market.units, market.rates, method.market.currency)
    figures = compute_figures(mark_markets(priced, market.exchanges), method, market.closes, ALL_INDICATORS)
    rows = bars.filter("is_wanted")
    rows = rows.hstack(figures).hstack(newest_on(rows["date"], market_signs(market.macro)).drop("date"))
    rows = rows.hstack(known_on_bars(rows, bars, market.earnings))
    rows = with_earnings(rows, method, market.exchanges, market.calendars)

    factor = pl.col("adj_close") / pl.col("close")
    return (
        rows.lazy()
        .with_columns(pl.col("open", "high", "low") * factor, close="adj_close", volume="adj_volume")
        .with_columns(trend_direction=regime.trend_direction(method.regime))
        .with_columns(volatility_threshold=regime.volatility_threshold(method.regime, market.thresholds))
        .with_columns(regime=regime.regime(method.regime))
        .with_columns(confirmed_regime=regime.confirmed_regime(method.regime))
        .pipe(with_signals, method.signals)
        .pipe(with_opinions, strategies, method.strategies)
        .pipe(with_ensemble, {each.name: each.weight for each in strategies}, method.strategies.signal_threshold)
        .pipe(with_verdict, method.market)
        .pipe(previous.with_previous, method)
        .with_columns(
            signals_disagree=signals_disagree(), price_date="date", is_stale=False, stale_sessions=pl.lit(0, pl.Int16)
        )
    )


def _place(bars: pl.DataFrame, method: Method, resume: pl.DataFrame | None, reach: int) -> pl.DataFrame:
    """Marks the bars that get a row (`is_kept`), and with them those that the rules look back on (`is_wanted`)."""
    bars = number_bars(bars, method.bars.history_gap_days)
    is_kept = pl.col("position") >= method.first_label_bar - 1
    known_confirmed = pl.lit(None, MarketRegime.dtype())
    if resume is not None:
        histories = bars.filter(position=0).select("ticker").join(resume, "ticker", "left", maintain_order="left")
        stored = histories.select("since", pl.col("confirmed_regime").cast(MarketRegime.dtype()))
        bars = bars.hstack(stored[bars["history"] - 1])
        is_earlier = (pl.col("date") < pl.col("since")).fill_null(False)
        is_followed_by_earlier = is_earlier.shift(-1) & (pl.col("ticker") == pl.col("ticker").shift(-1))
        is_kept &= ~is_followed_by_earlier.fill_null(False)
        known_confirmed = pl.when(is_earlier & is_kept).then("confirmed_regime")
        reach = max(reach, method.regime.confirmation_bars, previous.REACH)
    bars = bars.with_columns(is_kept=is_kept, known_confirmed=known_confirmed)
    return bars.with_columns(is_wanted=is_near(bars["is_kept"], reach))
