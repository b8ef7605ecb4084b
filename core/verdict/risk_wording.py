"""Risk, exposure and an explanation's cautions as whole sentences, for a terminal or a page."""

from regimes.core.risk.exposure import ExposureSettings
from regimes.core.risk.model import Driver
from regimes.core.risk.terms import HORIZON
from regimes.core.verdict.models import EarningsView, Explanation, RiskView, Row

_CALM = 0.05
_LEAST_PUSH = 0.03
_DRIVERS = {
    Driver.PAST_WEEK: ("a lively past week", "a quiet past week"),
    Driver.PAST_QUARTER: ("a lively past quarter", "a quiet past quarter"),
    Driver.EARNINGS_SEASON: ("lively weeks a quarter or a year ago", "quiet weeks a quarter or a year ago"),
    Driver.PRICE_TREND: ("a falling price", "a rising price"),
    Driver.MARKET_FEAR: ("a VIX above its norm", "a VIX below its norm"),
}
# By whether a report is within the month. In wild times one can add less than the quiet bars around it take away.
_REPORT_DRIVER = {
    True: ("the report", "the quieter bars around the report"),
    False: ("the chance of an early report", "no report expected within the month"),
}
_LACKING = {
    "young": "under a year of bars: trust it least",
    "closes": "closes alone, without highs and lows",
    "no_vix": "no VIX",
}


def risk_sentences(risk: RiskView, earnings: EarningsView | None) -> list[str]:
    """What the forecast is, what drives it, and how often such odds came true."""
    sentences = [
        f"Expect volatility of {_yearly(risk.volatility_forecast)} a year over the next {HORIZON} bars; lately it was "
        f"{_yearly(risk.volatility)}. That is the size of moves, not their direction."
    ]
    if risk.usual is not None:
        strong = {driver: factor for driver, factor in risk.drivers.items() if abs(factor - 1) >= _LEAST_PUSH}
        words = _DRIVERS | {Driver.COMING_REPORT: _REPORT_DRIVER[bool(earnings and earnings.is_within_month)]}
        pushes = [f"{factor - 1:+.0%} for {words[driver][factor < 1]}" for driver, factor in strong.items()]
        moved = f"then {'; '.join(pushes)}" if pushes else "and nothing moves it much today"
        sentences.append(f"It starts from this ticker's usual {_yearly(risk.usual)}, {moved}.")
    fared = "`regimes scorecard` shows how often such odds came true."
    if record := risk.record:
        fared = (
            f"In {record.first_year}-{record.last_year}, odds of {100 * record.lowest:g} to {record.highest:.0%} "
            f"averaged {record.mean_odds:.1%} and came true {record.came_true:.1%} of the time, in {record.cases:,} "
            "cases of US stocks that survived."
        )
    sentences += [
        f"One time in 20, expect to lose over {risk.var_1d:.1%} in a day, or {risk.var_21d:.1%} in {HORIZON} bars. "
        f"Held short, that is {risk.short_var_1d:.1%} or {risk.short_var_21d:.1%}.",
        f"The odds of a close {100 * risk.fall:g}% or more lower within {HORIZON} bars are {risk.fall_odds:.1%}. "
        + fared,
    ]
    lacking = "; ".join(words for part, words in reversed(_LACKING.items()) if part in risk.forecast_basis)
    return [*sentences, f"It was made with {lacking}."] if lacking else sentences


def _yearly(volatility: float) -> str:
    return format(volatility, ".1%" if volatility < _CALM else ".0%")


def disagreement(why: Explanation) -> list[str]:
    """Why the RSI's signal and the direction point opposite ways, if they do."""
    if not why.signals_disagree:
        return []
    voters = ", ".join(name for name, one in why.strategies.items() if one.signal == why.technical_signal)
    return [
        f"The RSI says {why.rsi.applied.signal} and the direction is {why.macro.direction}. The first reads one "
        f"figure, by the rule for {why.regime}, and bets that the latest move turns back. The second is the "
        f"strategies' vote, carried by {voters}. Neither overrides the other."
    ]


def trend_from_fall(why: Explanation) -> list[str]:
    if not why.is_trend_from_fall:
        return []
    return [
        "The fall made this trend. The ADX measures a move's strength and not its direction, and falls have led on "
        "every bar of this uptrend, so it was not there before. The screens dips and pullbacks leave it out."
    ]


def exposure_reasons(macro: Row, settings: ExposureSettings, benchmark: str) -> list[str]:
    """Why `market_exposure` is what it is in a row of `macro_snapshots`."""
    if macro["market_exposure"] is None:
        return [f"It needs {max(settings.trend_bars) + 1} bars of {benchmark}, and a recent one."]
    spans, calm, target = settings.trend_bars, macro["exposure_calm"], macro["exposure_target"]
    volatility = f"{max(calm, 1e-4) ** -0.5:.2f} times" if calm < 1 else "at or below"
    reasons = [
        f"Trend {macro['exposure_trend']:.0%}: {benchmark} is up over {round(macro['exposure_trend'] * len(spans))} of "
        f"{len(spans)} spans ({', '.join(map(str, spans))} bars).",
        f"Calm {calm:.0%}: {benchmark}'s volatility is {volatility} its usual level.",
    ]
    if f"{target:.0%}" != f"{macro['market_exposure']:.0%}":
        reasons.append(
            f"Their mean is {target:.0%}; the rule moves once that is over {100 * settings.band:g} points away."
        )
    return reasons
