"""RSI, MACD and Bollinger signals, each read by the rules of the day's regime."""

from collections.abc import Callable

import polars as pl

from regimes.core.columns import Role, Unit, label, number
from regimes.core.figures.averages import band_column, macd_column, rsi_column
from regimes.core.figures.indicator import EMA_WARMUP_PERIODS, WILDER_WARMUP_PERIODS
from regimes.core.method import Method
from regimes.core.settings import RegimeRules, SignalSettings
from regimes.core.vocabulary import Advice, MarketRegime, Playbook


def _longest(bars: Callable[[RegimeRules], int]) -> Callable[[Method], int]:
    return lambda method: max(map(bars, method.signals.by_regime().values()))


COLUMNS = (
    label("strategy", Playbook, "The style of trading that suits the regime"),
    number(
        "rsi",
        Unit.ZERO_TO_HUNDRED,
        "RSI over the regime's own period",
        warmup=_longest(lambda rule: WILDER_WARMUP_PERIODS * rule.rsi_period),
    ),
    label("rsi_signal", Advice, "What rsi means in this regime", role=Role.SIGNAL, is_withheld=True),
    number("rsi_confidence", Unit.ZERO_TO_ONE, "Confidence of rsi_signal", role=Role.CONFIDENCE, is_withheld=True),
    label("rsi_action", (Advice.BUY, Advice.HOLD, Advice.SELL), "rsi_signal without its strength", is_withheld=True),
    number(
        "macd_histogram_pct",
        Unit.PERCENT,
        "MACD histogram with the regime's periods, over the close",
        warmup=_longest(lambda rule: EMA_WARMUP_PERIODS * (rule.macd[1] + rule.macd[2])),
    ),
    label("macd_signal", Advice, "What the histogram means in this regime", role=Role.SIGNAL, is_withheld=True),
    number(
        "band_position",
        Unit.FRACTION,
        "Bollinger %B with the regime's bands",
        note="It is 0 at the lower band, and 1 at the upper.",
    ),
)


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
