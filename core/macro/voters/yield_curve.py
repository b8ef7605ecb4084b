"""The yield curve votes against risk when it is inverted."""

import datetime as dt

import polars as pl

from regimes.core.columns import Unit, label, number
from regimes.core.macro.known import Known
from regimes.core.macro.labels import YieldCurve, signed
from regimes.core.macro.releases import ReleaseRule
from regimes.core.macro.voter import Reading, Reason, Voter, points
from regimes.core.vocabulary import first_match, rounded

YIELD_2Y, YIELD_10Y = "DGS2", "DGS10"
DAILY_RATES = ReleaseRule(frequency="daily", time=dt.time(16, 15))

SIGNAL = label("yield_curve_signal", YieldCurve, "The curve's shape, from yield_spread")
SHORT = number("yield_2y", Unit.PERCENT, "2-year Treasury yield")
LONG = number("yield_10y", Unit.PERCENT, "10-year Treasury yield")
SPREAD = number("yield_spread", Unit.PERCENTAGE_POINTS, "10-year less 2-year yield")
VOTE = points(SIGNAL, {YieldCurve.NORMAL: 0, YieldCurve.FLAT: 0, YieldCurve.INVERTED: -1})


def read(known: Known) -> Reading:
    short, long, limits = known.series[YIELD_2Y], known.series[YIELD_10Y], known.settings.economy
    # The newest day that both have reached, so that a stalled leg bends no curve.
    day = pl.when(short.day.is_not_null(), long.day.is_not_null()).then(pl.min_horizontal(short.day, long.day))
    spread = rounded(long.value_on(day) - short.value_on(day))
    signal = first_match(
        (spread < limits.inverted_below, YieldCurve.INVERTED),
        (spread < limits.flat_below, YieldCurve.FLAT),
        (spread.is_not_null(), YieldCurve.NORMAL),
        otherwise=YieldCurve.UNKNOWN,
    )
    sentence = pl.format("Yield curve {}: 10Y-2Y is {} points ({})", SIGNAL.name, signed(spread), day)
    return Reading(
        {SIGNAL: signal, SHORT: short.value, LONG: long.value, SPREAD: spread},
        pl.min_horizontal(short.weight, long.weight),
        [Reason(sentence, VOTE)],
    )


VOTER = Voter(
    "yield_curve",
    "An inverted yield curve, which only ever votes against risk.",
    weight=0.10,
    title="yield curve",
    series=dict.fromkeys((YIELD_2Y, YIELD_10Y), DAILY_RATES),
    columns=(SIGNAL, SHORT, LONG, SPREAD),
    read=read,
    vote=lambda _: VOTE,
)
