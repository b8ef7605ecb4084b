"""Code names and figures as a trader reads them."""

import datetime as dt
import re
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar, cast

from markupsafe import Markup, escape

from regimes.core.findings import Finding, Kind
from regimes.core.markets import INDEX_NAMES
from regimes.core.symbols import BENCHMARK, SYMBOL_NAMES
from regimes.tasks.settings import LabelSettings

T = TypeVar("T")

_SERIES_NAMES = {
    "DGS2": "2-year yield", "DGS10": "10-year yield", "DFF": "Fed funds rate", "CPIAUCSL": "CPI",
    "CPILFESL": "Core CPI", "PCEPI": "PCE prices", "PCEPILFE": "Core PCE prices",
}  # fmt: skip
INPUT_NAMES = _SERIES_NAMES | SYMBOL_NAMES | {"SPY": "S&P 500 fund (SPY)", "QQQ": "Nasdaq 100 fund (QQQ)"}
_TITLES = {
    "return_1d": "1 day", "return_1m": "1 month", "return_3m": "3 months", "return_6m": "6 months",
    "return_12m": "12 months", "var_1d": "1-day VaR", "var_21d": "21-day VaR", "relative_strength": "Strength",
    "volatility_forecast": "Forecast volatility", "fall_odds": "Odds of a fall", "technical_signal": "Signal",
    "technical_score": "Score", "previous_regime": "Regime before", "previous_confirmed_regime": "Confirmed before",
    "vix_signal": "VIX", "yield_curve_signal": "Yield curve", "fed_stance_implied": "Fed stance",
    "dxy_direction": "Dollar direction", "z_score": "Z-score", "macd_histogram_pct": "MACD histogram",
    "yield_2y": "2-year yield", "yield_10y": "10-year yield", "yield_spread": "10-year less 2-year",
    "cpi_yoy": "CPI inflation", "pce_yoy": "PCE inflation", "market_exposure": "Exposure", "group_name": "Group",
    "last_earnings_date": "Last report", "next_earnings_date": "Next report", "is_earnings_estimated": "Estimated",
    "days_to_earnings": "Days to report", "earnings_move": "Usual move", "earnings_effect": "Report's effect",
    "dollar_volume": "Money traded", "quoted_in": "Currency", "is_currency_assumed": "Currency assumed",
}  # fmt: skip
_TREND = "ADX is above {adx_threshold:g}, and the price has %s over {window} bars."
# In the order of a legend.
REGIMES = {
    "trending_up": _TREND % "risen",
    "mean_reverting": "No trend, and Hurst is below {hurst_threshold:g}. Most random walks also pass.",
    "sideways": "No trend, and Hurst is {hurst_threshold:g} or more.",
    "volatile": "Volatility is above {volatility_threshold:.0%} a year{of_groups}, whatever the trend.",
    "trending_down": _TREND % "fallen",
}
MARKET_REGIMES = {
    "risk_on": "The macro votes have leant towards taking risk over the last few days.",
    "neutral": "The votes lean neither way.",
    "transitioning": "The macro score has turned against its recent mean, or that mean has moved fast.",
    "risk_off": "The macro votes have leant away from risk over the last few days.",
}
_CAPITALS = re.compile(r"\b(adx|atr|ema|macd|rsi|spy|qqq|vix|cpi|pce)\b")
_INDEX = re.compile("|".join(rf"{re.escape(symbol)}\b" for symbol in INDEX_NAMES))
_JOINED = re.compile(r"(?<=[a-z])_(?=[a-z0-9])")


def words(label: object) -> str:
    return "unknown" if label is None else str(label).replace("_", " ")


def prose(sentence: str) -> str:
    """For the product's own sentences, never for a user's text."""
    spaced = _JOINED.sub(" ", sentence.replace("dollar_volume", "money traded"))
    return _with_index_names(spaced).replace("NULL", "Blank")


def _with_index_names(text: str) -> str:
    return _INDEX.sub(lambda found: INDEX_NAMES[found[0]], text)


def naming_benchmark(shown: T, symbol: str) -> T:
    """Headings, tables, charts or text, with the benchmark's own name wherever they say `BENCHMARK`."""
    return cast(T, _filled(shown, INDEX_NAMES.get(symbol, symbol)))


def _filled(shown: object, name: str) -> Any:
    if isinstance(shown, str):
        return shown.replace(BENCHMARK, name) if BENCHMARK in shown else shown
    if isinstance(shown, dict):
        return {key: _filled(each, name) for key, each in shown.items()}
    if isinstance(shown, list | tuple):
        return type(shown)(_filled(each, name) for each in shown)
    if is_dataclass(shown) and not isinstance(shown, type):
        return replace(shown, **_filled(vars(shown), name))
    return shown


def title(column: str) -> str:
    return _TITLES.get(column) or _capitalised(_abbreviated(words(column.removeprefix("is_"))))


def _abbreviated(text: str) -> str:
    return _CAPITALS.sub(lambda found: found[0].upper(), text)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def input_name(name: str) -> str:
    return INPUT_NAMES.get(name, name)


def number(value: float | None, form: str = ",") -> str:
    """A figure that rounds to zero has no sign."""
    if value is None:
        return "\N{EN DASH}"
    text = format(value, form)
    return text.replace("-", "\N{MINUS SIGN}") if re.search("[1-9]", text) else text.lstrip("+-")


def long_date(day: dt.date) -> str:
    return f"{day:%a} {day.day} {day:%b %Y}"


def sentence(finding: Finding) -> str:
    if finding.kind in (Kind.MOST_VOTES_MISSING, Kind.CAVEAT):
        return _with_index_names(finding.sentence())
    if finding.kind in (Kind.OVERDUE_INPUTS, Kind.FAILED):
        return replace(finding, names=tuple(map(input_name, finding.names))).sentence()
    return (replace(finding, case="page") if finding.kind is Kind.NO_LABEL else finding).sentence()


def linked(finding: Finding, link: Callable[[str], Markup]) -> Markup:
    """The sentence, with each ticker that it names as a link."""
    pageless = (Kind.OVERDUE_INPUTS, Kind.HOLDING_UNKNOWN, Kind.HOLDING_WITHOUT_VALUE, Kind.HOLDING_IN_OTHER_CURRENCY)
    if finding.kind in pageless or finding.case == "holdings":
        return escape(sentence(finding))
    # A name can have its day after it, in brackets.
    names = ("\0{}\0{}{}".format(*name.partition(" (")) for name in finding.names)
    marked = sentence(replace(finding, names=tuple(names)))
    return Markup().join(link(part) if place % 2 else part for place, part in enumerate(marked.split("\0")))


def dressed(line: str, *ways: tuple[Iterable[str], Callable[[str], str]]) -> Markup:
    """A line of a command's, for a page. Each way is some names, and what shows one of them: a chip, say, or a link."""
    shown = _TITLES | _SERIES_NAMES | {name: show(name) for names, show in ways for name in names}
    first, *rest = re.split(r"([^\s,:]+)", line)[1:]
    parts = (shown.get(word) or _abbreviated(prose(word)) for word in rest)
    return Markup().join([shown.get(first) or _capitalised(_abbreviated(prose(first))), *parts])


def label_meanings(settings: LabelSettings) -> dict[str, str]:
    """The values that their column's comment does not explain, with this home's thresholds."""
    own = ", ".join(f"{limit:.0%} for {group}" for group, limit in settings.regime.volatility_thresholds.items())
    values = dict(settings.regime) | {"of_groups": own and f" ({own})"}
    return {name: text.format_map(values) for name, text in (REGIMES | MARKET_REGIMES).items()}
