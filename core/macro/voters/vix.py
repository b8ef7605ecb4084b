"""The VIX votes by its level, and by how far it is from its mean."""

import polars as pl

from regimes.core.columns import Unit, label, number
from regimes.core.macro.known import Known
from regimes.core.macro.labels import VixSignal, fixed
from regimes.core.macro.voter import Reading, Reason, Voter, points
from regimes.core.symbols import VIX
from regimes.core.vocabulary import first_match, rounded

SIGNAL = label("vix_signal", VixSignal, "The VIX, by its level and its {macro.vix.mean_bars}-bar mean")
LEVEL = number("vix", Unit.INDEX_POINTS, "The VIX's close")
VOTE = points(SIGNAL, {VixSignal.CALM: 1, VixSignal.NORMAL: 0, VixSignal.FEAR: -1})


def read(known: Known) -> Reading:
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
    sentence = pl.format("VIX {}: {}{} ({})", SIGNAL.name, fixed(level), against_mean, vix.day)
    return Reading({SIGNAL: signal, LEVEL: vix.value}, vix.weight, [Reason(sentence, VOTE)])


VOTER = Voter(
    "vix",
    "The VIX's signal.",
    weight=0.30,
    title="VIX",
    symbols=(VIX,),
    columns=(SIGNAL, LEVEL),
    read=read,
    vote=lambda _: VOTE,
)
