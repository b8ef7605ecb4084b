"""RSI, MACD and Bollinger signals, each read by the rules of the day's regime."""

from collections.abc import Callable

import polars as pl

from regimes.core.figures import band_column, macd_column, rsi_column
from regimes.core.labels import Advice, MarketRegime
from regimes.core.settings import RegimeRules, SignalSettings


def with_signals(labelled: pl.LazyFrame, settings: SignalSettings) -> pl.LazyFrame:
    rules = [settings.by_regime()[regime] for regime in MarketRegime]
    regime_index = pl.col("regime").to_physical()

    def figure(column_of: Callable[[RegimeRules], str]) -> pl.Expr:
        names = [column_of(rule) for rule in rules]
        usual = max(names, key=names.count)
        chosen = pl.col(usual)
        for index, name in enumerate(names):
            if name != usual:
                chosen = pl.when(regime_index == index).then(pl.col(name)).otherwise(chosen)
        return chosen

    def look_up(values: list[object], dtype: pl.DataType, index: pl.Expr) -> pl.Expr:
        return pl.lit(pl.Series(values, dtype=dtype)).gather(index)

    def cell(value: pl.Expr, low: pl.Expr | int, high: pl.Expr | int) -> pl.Expr:
        """The place in a table with three cells for each regime: below, between and above."""
        return regime_index * 3 + (value >= low).cast(pl.UInt8) + (value > high).cast(pl.UInt8)

    oversold = look_up([rule.oversold for rule in rules], pl.Float64(), regime_index)
    overbought = look_up([rule.overbought for rule in rules], pl.Float64(), regime_index)
    readings = [reading for rule in rules for reading in (rule.below, rule.between, rule.above)]
    macd_advice = [advice for rule in rules for advice in (rule.macd_negative, Advice.HOLD, rule.macd_positive)]
    rsi_cell = pl.col("rsi_cell")
    return (
        labelled.with_columns(
            strategy=look_up([rule.strategy for rule in rules], rules[0].strategy.dtype(), regime_index),
            rsi=figure(lambda rule: rsi_column(rule.rsi_period)),
            macd_histogram_pct=figure(lambda rule: macd_column(rule.macd)),
            band_position=figure(lambda rule: band_column(rule.band_period, rule.band_width)),
        )
        .with_columns(rsi_cell=cell(pl.col("rsi"), oversold, overbought))
        .with_columns(
            rsi_signal=look_up([advice for advice, _ in readings], Advice.dtype(), rsi_cell),
            rsi_action=look_up([advice.action for advice, _ in readings], Advice.dtype(), rsi_cell),
            rsi_confidence=look_up([confidence for _, confidence in readings], pl.Float64(), rsi_cell),
            macd_signal=look_up([*macd_advice], Advice.dtype(), cell(pl.col("macd_histogram_pct"), 0, 0)),
        )
    )
