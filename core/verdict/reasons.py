"""Works out a ticker's part of an answer from its rows. Every outcome comes from the code that labels."""

import math
from collections.abc import Mapping
from typing import Literal

import polars as pl

from regimes.core.bars.histories import number_bars
from regimes.core.figures.averages import band_column, macd_column, rsi_column
from regimes.core.labels.batch import STORED_DECIMALS
from regimes.core.labels.market import MACRO_COLUMNS, market_signs, with_verdict
from regimes.core.labels.regime import regime, trend_direction
from regimes.core.labels.signals import with_signals
from regimes.core.settings import MarketSettings, RegimeSettings, SignalSettings
from regimes.core.verdict.models import (
    MOST_MOVES,
    Boundary,
    Row,
    Rsi,
    RsiReading,
    Spell,
    StrategyShare,
    StrategyView,
    TreeTest,
)
from regimes.core.vocabulary import MarketRegime, Signal, TrendDirection

_SIGNS = {Signal.BULLISH: 1, Signal.NEUTRAL: 0, Signal.BEARISH: -1}


def path(row: Row, settings: RegimeSettings) -> list[TreeTest]:
    """The tests that the tree made on its way to the row's regime."""
    volatility, trend, rising, reverting = _tests(row, settings)
    is_decided = volatility.holds or not row["is_trading"]
    return [volatility] if is_decided else [volatility, trend, rising if trend.holds else reverting]


def _tests(row: Row, settings: RegimeSettings) -> list[TreeTest]:
    """A stored figure is rounded and may sit on its threshold, so a stored label says which side it was on."""
    label, trend = row["regime"], row["trend_direction"]
    is_trending = trend != TrendDirection.NONE
    is_rising = trend == TrendDirection.UP if is_trending else row["cumulative_return"] > 0
    reverts = label != MarketRegime.SIDEWAYS and row["hurst"] is not None and row["hurst"] <= settings.hurst_threshold
    tests: list[tuple[str, Literal[">", "<"], float, bool]] = [
        ("volatility", ">", row["volatility_threshold"], label == MarketRegime.VOLATILE),
        ("adx", ">", settings.adx_threshold, is_trending),
        ("cumulative_return", ">", 0, is_rising),
        ("hurst", "<", settings.hurst_threshold, reverts),
    ]
    return [
        TreeTest(figure=figure, value=row[figure], comparison=comparison, threshold=threshold, holds=holds)
        for figure, comparison, threshold, holds in tests
    ]


def boundaries(row: Row, history: pl.DataFrame, settings: RegimeSettings) -> list[Boundary]:
    """The labels that are one crossing away, nearest first. `history` ends with the row's own bar."""
    tests, found = _tests(row, settings), []
    for crossed in path(row, settings):
        if crossed.value is None:
            continue
        is_above = {test.figure: (test.holds != (test == crossed)) == (test.comparison == ">") for test in tests}
        figures = {test.figure: test.threshold + (1.0 if is_above[test.figure] else -1.0) for test in tests}
        there = pl.DataFrame([figures | {name: row[name] for name in ("is_trading", "volatility_threshold")}])
        label = there.with_columns(trend_direction=trend_direction(settings)).select(regime(settings))
        typical = history.select(pl.col(crossed.figure).diff().tail(settings.window).abs().mean()).item()
        distance = round(crossed.threshold - crossed.value, STORED_DECIMALS)
        moves = abs(distance) / typical if typical else math.inf
        found.append(
            Boundary(
                regime=label.item(),
                figure=crossed.figure,
                value=crossed.value,
                threshold=crossed.threshold,
                distance=distance,
                typical_moves=round(moves, STORED_DECIMALS) if moves <= MOST_MOVES else None,
                is_far=typical is not None and bool(distance) and moves > MOST_MOVES,
            )
        )
    return sorted(found, key=lambda one: math.inf if one.typical_moves is None else one.typical_moves)


def latest_history(rows: pl.DataFrame, gap_days: int) -> pl.DataFrame:
    """One ticker's rows since its last long gap, before which the symbol may have been another company's."""
    return number_bars(rows, gap_days).filter(pl.col("history") == pl.col("history").max())


def latest_spell(history: pl.DataFrame) -> Spell:
    runs = history["regime"].rle().struct.unnest()
    bars = runs["len"][-1]
    return Spell(since=history["date"][-bars], bars=bars, previous_regime=runs["value"].shift()[-1])


def rsi_readings(row: Row, settings: SignalSettings) -> Rsi:
    rules = settings.by_regime()
    # A row without signals invites no trade, in its own regime or in any other.
    value = pl.lit(row["rsi"] if _has_signals(row) else None, pl.Float64)
    regimes = pl.LazyFrame({"regime": list(rules)}, {"regime": MarketRegime.dtype()})
    for rule in rules.values():
        read = (rsi_column(rule.rsi_period), macd_column(rule.macd), band_column(rule.band_period, rule.band_width))
        regimes = regimes.with_columns(**dict.fromkeys(read, value))
    outcomes = with_signals(regimes, settings).collect().to_dicts()
    readings = {}
    for (label, rule), outcome in zip(rules.items(), outcomes, strict=True):
        source = row if label == row["regime"] else outcome
        readings[label] = RsiReading(
            regime=label,
            period=rule.rsi_period,
            oversold=rule.oversold,
            overbought=rule.overbought,
            signal=source["rsi_signal"],
            confidence=source["rsi_confidence"],
        )
    return Rsi(value=row["rsi"], applied=readings.pop(row["regime"]), elsewhere=tuple(readings.values()))


def strategy_shares(strategies: Mapping[str, StrategyView], weights: Mapping[str, float]) -> dict[str, StrategyShare]:
    says = {name: weights[name] * (view.confidence or 0) for name, view in strategies.items()}
    total, parts = sum(says.values()), {}
    for name, view in strategies.items():
        share = contribution = None
        if view.signal and total:
            share = round(says[name] / total, STORED_DECIMALS)
            contribution = share * _SIGNS[view.signal]
        parts[name] = StrategyShare(**dict(view), weight=weights[name], share=share, contribution=contribution)
    return parts


def _has_signals(row: Row) -> bool:
    return bool(row["is_trading"]) and not row["is_stale"]


def against_market(row: Row, macro: Row, settings: MarketSettings) -> Row:
    """The row with its alignment, stance and conviction worked out against another macro snapshot."""
    if not _has_signals(row):
        return row
    numbers = ("technical_score", "recent_return", "market_correlation", "lead_correlation", "lag_correlation")
    figures = {"technical_signal": Signal.dtype(), **dict.fromkeys(numbers, pl.Float64())}
    given = pl.from_dicts([row], figures).hstack(market_signs(pl.from_dicts([macro], MACRO_COLUMNS)))
    verdict = with_verdict(given.lazy(), settings).select(
        "cross_asset_alignment", "macro_stance", pl.col("conviction").round(STORED_DECIMALS)
    )
    return row | verdict.collect().row(0, named=True)
