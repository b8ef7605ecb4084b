"""The benchmark, QQQ and the dollar vote by the way that they have moved; the VIX by its level and against its mean."""

from collections.abc import Mapping

import polars as pl

from regimes.core.columns import Column, Unit, label, number
from regimes.core.macro.known import Known
from regimes.core.macro.labels import Move, VixSignal, banded, fixed, percent
from regimes.core.macro.voter import Reading, Reason, Voter, points
from regimes.core.symbols import BENCHMARK, DOLLAR, QQQ, SPY, VIX
from regimes.core.vocabulary import first_match, rounded


def _direction(
    name: str,
    meaning: str,
    *,
    weight: float,
    title: str,
    symbols: Mapping[str, Column],
    up: int = 1,
) -> Voter:
    """The first of `symbols` votes. Any other only has its direction stored, by the same band."""
    voting, column = next(iter(symbols.items()))
    vote = points(column, {Move.UP: up, Move.FLAT: 0, Move.DOWN: -up})

    def read(known: Known) -> Reading:
        market, limits = known.markets[voting], known.settings.markets
        bars, band = limits.return_bars, getattr(limits, f"{name}_band")
        subject = pl.lit(known.benchmark if voting == BENCHMARK else title[0].upper() + title[1:])
        sentence = pl.format(
            f"{{}} {{}}: {{}} over {bars} bars ({{}})", subject, column.name, percent(market.move(bars)), market.day
        )
        directions = {each: banded(known.markets[symbol].move(bars), band, Move) for symbol, each in symbols.items()}
        return Reading(directions, market.weight, [Reason(sentence, vote)])

    columns = tuple(symbols.values())
    return Voter(
        name,
        meaning,
        weight=weight,
        title=title,
        symbols=tuple(symbols),
        columns=columns,
        inputs_of={each: (symbol,) for symbol, each in symbols.items()},
        read=read,
        vote=lambda _: vote,
    )


_OVER = "over {macro.markets.return_bars} bars"
BENCHMARK_VOTER = _direction(
    "spy",
    "The benchmark's direction, which is SPY's in a US home.",
    weight=0.25,
    title=BENCHMARK,
    symbols={
        BENCHMARK: label("benchmark_direction", Move, f"The benchmark, {BENCHMARK}, {_OVER}"),
        SPY: label("spy_direction", Move, f"SPY {_OVER}", note="It has no vote of its own."),
    },
)
QQQ_VOTER = _direction(
    "qqq",
    "QQQ's direction.",
    weight=0.15,
    title="QQQ",
    symbols={QQQ: label("qqq_direction", Move, f"QQQ {_OVER}")},
)
DOLLAR_VOTER = _direction(
    "dollar",
    "The dollar index's direction, reversed.",
    weight=0.05,
    title="dollar",
    symbols={DOLLAR: label("dxy_direction", Move, f"The dollar index {_OVER}")},
    up=-1,
)

VIX_SIGNAL = label("vix_signal", VixSignal, "The VIX, by its level and its {macro.vix.mean_bars}-bar mean")
VIX_LEVEL = number("vix", Unit.INDEX_POINTS, "The VIX's close")
_VIX_VOTE = points(VIX_SIGNAL, {VixSignal.CALM: 1, VixSignal.NORMAL: 0, VixSignal.FEAR: -1})


def _read_vix(known: Known) -> Reading:
    vix, limits, close = known.markets[VIX], known.settings.vix, pl.col("close")
    level, ratio = rounded(vix.value), rounded(vix.figure(close / close.rolling_mean(limits.mean_bars)))
    is_spike = (level >= limits.spike_level) & (ratio > limits.spike_ratio)
    is_lull = (level < limits.lull_level) & (ratio < limits.lull_ratio)
    signal = first_match(
        ((level >= limits.fear_level) | is_spike, VixSignal.FEAR),
        ((level < limits.calm_level) | is_lull, VixSignal.CALM),
        (ratio.is_not_null(), VixSignal.NORMAL),
        otherwise=VixSignal.UNKNOWN,
    )
    against_mean = pl.format(f", {{}} times its {limits.mean_bars}-bar mean", fixed(ratio)).fill_null("")
    sentence = pl.format("VIX {}: {}{} ({})", VIX_SIGNAL.name, fixed(level), against_mean, vix.day)
    return Reading({VIX_SIGNAL: signal, VIX_LEVEL: vix.value}, vix.weight, [Reason(sentence, _VIX_VOTE)])


VIX_VOTER = Voter(
    "vix",
    "The VIX's signal.",
    weight=0.30,
    title="VIX",
    symbols=(VIX,),
    columns=(VIX_SIGNAL, VIX_LEVEL),
    read=_read_vix,
    vote=lambda _: _VIX_VOTE,
)
