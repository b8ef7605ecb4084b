"""The yield curve votes against risk when it is inverted. Inflation and the Fed vote when they point the same way."""

import datetime as dt

import polars as pl

from regimes.core.columns import Unit, label, number
from regimes.core.macro.dating import VALUE, DatedBy
from regimes.core.macro.known import NO_FIGURE, WHEN, Known, SeriesInput
from regimes.core.macro.labels import FedStance, InflationTrend, YieldCurve, banded, fixed, signed
from regimes.core.macro.releases import ReleaseRule
from regimes.core.macro.voter import Reading, Reason, Voter, either, points
from regimes.core.vocabulary import first_match, rounded

YIELD_2Y, YIELD_10Y = "DGS2", "DGS10"
DAILY_RATES = ReleaseRule(frequency="daily", time=dt.time(16, 15))

CURVE = label("yield_curve_signal", YieldCurve, "The curve's shape, from yield_spread")
SHORT = number("yield_2y", Unit.PERCENT, "2-year Treasury yield")
LONG = number("yield_10y", Unit.PERCENT, "10-year Treasury yield")
SPREAD = number("yield_spread", Unit.PERCENTAGE_POINTS, "10-year less 2-year yield")
_CURVE_VOTE = points(CURVE, {YieldCurve.NORMAL: 0, YieldCurve.FLAT: 0, YieldCurve.INVERTED: -1})


def _read_curve(known: Known) -> Reading:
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
    title = "Yield curve" if known.clock.is_us else "US yield curve"
    sentence = pl.format(f"{title} {{}}: 10Y-2Y is {{}} points ({{}})", CURVE.name, signed(spread), day)
    return Reading(
        {CURVE: signal, SHORT: short.value, LONG: long.value, SPREAD: spread},
        pl.min_horizontal(short.weight, long.weight),
        [Reason(sentence, _CURVE_VOTE)],
    )


YIELD_CURVE = Voter(
    "yield_curve",
    "An inverted yield curve, which only ever votes against risk.",
    weight=0.10,
    title="yield curve",
    series=dict.fromkeys((YIELD_2Y, YIELD_10Y), DAILY_RATES),
    columns=(CURVE, SHORT, LONG, SPREAD),
    inputs_of={SHORT: (YIELD_2Y,), LONG: (YIELD_10Y,)},
    read=_read_curve,
    vote=lambda _: _CURVE_VOTE,
)

CPI, CORE_CPI, PCE, CORE_PCE, FED_FUNDS = "CPIAUCSL", "CPILFESL", "PCEPI", "PCEPILFE", "DFF"
_MONTHS_IN_YEAR = 12

TREND = label("inflation_trend", InflationTrend, "Annual inflation over {macro.economy.inflation_months} months")
RATES = {
    CPI: number("cpi_yoy", Unit.PERCENT, "Headline CPI, year on year"),
    PCE: number("pce_yoy", Unit.PERCENT, "Headline PCE prices, year on year"),
    CORE_CPI: number("core_cpi_yoy", Unit.PERCENT, "Core CPI, year on year"),
    CORE_PCE: number("core_pce_yoy", Unit.PERCENT, "Core PCE prices, year on year"),
}
STANCE = label("fed_stance_implied", FedStance, "What rates imply about the Fed")

_INFLATION = points(TREND, {InflationTrend.FALLING: 1, InflationTrend.STABLE: 0, InflationTrend.RISING: -1})
_FED = points(STANCE, {FedStance.DOVISH: 1, FedStance.NEUTRAL: 0, FedStance.HAWKISH: -1})
_POLICY_VOTE = _INFLATION * (_INFLATION == _FED)


def _read_policy(known: Known) -> Reading:
    series, limits = known.series, known.settings.economy
    months, days = limits.inflation_months, limits.rate_change_days

    rates, changes = {}, {}
    for name in RATES:
        rates[name], changes[name] = _annual_rate(series[name], months)
    change = pl.mean_horizontal(changes[CPI], changes[PCE])
    trending = [(pl.when(changes[name].is_not_null()), series[name]) for name in (CPI, PCE)]
    freshness = pl.max_horizontal(when.then(index.weight) for when, index in trending)
    age = pl.min_horizontal(when.then(index.age) for when, index in trending)
    headline = [pl.format(f"{title} {{}}%", fixed(rates[name])) for title, name in (("CPI", CPI), ("PCE", PCE))]
    subject = "Inflation" if known.clock.is_us else "US inflation"
    inflation = pl.format(
        f"{subject} {{}}: {{}} on the year, {{}} points in {months} months (released {{}})",
        TREND.name,
        pl.concat_str(headline, separator=" and ", ignore_nulls=True),
        signed(change),
        pl.col("date") - pl.duration(days=age),
    )

    short, funds = _change(series[YIELD_2Y], days, 1), _change(series[FED_FUNDS], days, limits.fed_funds_values)
    fed = pl.format(
        f"Fed {{}}: 2-year yield {{}}{{}} points in {days} trading days ({{}})",
        STANCE.name,
        signed(short),
        pl.format(" and fed funds {}", signed(funds)).fill_null(""),
        series[YIELD_2Y].day,
    )

    columns = {
        TREND: banded(change, limits.inflation_band, InflationTrend),
        **{column: rates[name] for name, column in RATES.items()},
        STANCE: banded(short + funds.fill_null(0), limits.fed_band, FedStance),
    }
    together = either(
        _POLICY_VOTE,
        "Falling inflation with a dovish Fed supports growth stocks",
        "Rising inflation with a hawkish Fed puts pressure on growth stocks",
    )
    return Reading(columns, freshness, [Reason(inflation, _INFLATION), Reason(fed, _FED), together])


def _annual_rate(index: SeriesInput, months: int) -> tuple[pl.Expr, pl.Expr]:
    """In percent, and its change over `months`. Both are worked out once per release, from that one view."""
    if not index.is_stored:
        return NO_FIGURE, NO_FIGURE
    back = pl.col("back")
    levels = index.looking_back(index.changed_at, index.day, months + 2 * _MONTHS_IN_YEAR, "mo")
    bases = levels.select(WHEN, back - _MONTHS_IN_YEAR, base=VALUE, base_dated_by="dated_by")
    # An old vintage and today's value of a month that the vintages lack may have different base years.
    is_mixed = pl.col("dated_by").eq(DatedBy.VINTAGE.value) & pl.col("base_dated_by").eq(DatedBy.SCHEDULE.value)
    rate = (VALUE / pl.col("base") - 1) * 100
    by_release = (
        levels.join(bases, on=["instant", "back"])
        .filter(pl.col("base") > 0, ~is_mixed)
        .sort(back)
        .group_by(WHEN)
        .agg(
            rate=rounded(rate.first()),
            change=pl.when(back.first() < months).then(rate.first() - rate.filter(back >= months).first()),
        )
    )
    answers = index.answers(index.changed_at, by_release)
    return pl.lit(answers["rate"]), pl.lit(answers["change"])


def _change(rate: SeriesInput, days: int, median_of: int) -> pl.Expr:
    """The change over `days` trading days, both ends as revised by the later."""
    return rate.value_on(rate.day, median_of) - rate.value_on(rate.day.shift(days), median_of)


POLICY = Voter(
    "policy",
    "Inflation and the Fed, when they point the same way.",
    weight=0.10,
    title="policy",
    series={
        **dict.fromkeys((CPI, CORE_CPI), ReleaseRule(frequency="monthly")),
        **dict.fromkeys((PCE, CORE_PCE), ReleaseRule(frequency="monthly", months_later=2, day=5)),
        **dict.fromkeys((YIELD_2Y, FED_FUNDS), DAILY_RATES),
    },
    columns=(TREND, *RATES.values(), STANCE),
    inputs_of={TREND: (CPI, PCE), STANCE: (YIELD_2Y, FED_FUNDS), **{rate: (name,) for name, rate in RATES.items()}},
    read=_read_policy,
    vote=lambda _: _POLICY_VOTE,
)
