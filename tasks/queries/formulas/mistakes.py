"""What a trader probably meant by a word that the language lacks."""

import math
import re
from collections.abc import Collection
from difflib import get_close_matches

from regimes.core.columns import Unit
from regimes.core.companies import Security
from regimes.core.labels.table import REGIME_SNAPSHOTS
from regimes.core.macro.snapshots import MACRO_SNAPSHOTS
from regimes.core.vocabulary import MarketRegime
from regimes.tasks.queries.formulas.formula import CROSSES, FUNCTIONS, Step

_OTHER_NAMES = {
    **dict.fromkeys(("ma", "avg", "mean", "average", "moving_average", "dma", "rolling_mean"), Step.SMA),
    **dict.fromkeys(("max", "hhv", "rolling_max"), Step.HIGHEST),
    **dict.fromkeys(("min", "llv", "rolling_min"), Step.LOWEST),
    **dict.fromkeys(("std", "stddev", "stddev_samp"), Step.STDEV),
    **dict.fromkeys(("lag", "shift", "ref", "prev", "previous"), Step.AGO),
    **dict.fromkeys(("count", "count_true", "countif"), Step.TIMES),
    **dict.fromkeys(("rank", "percent_rank", "percentile"), Step.RANK_OF),
    **dict.fromkeys(("cross", "crosses", "crossover"), CROSSES[0]),
    "crossunder": CROSSES[1],
}
_OTHER_COLUMNS = {
    **dict.fromkeys(("price", "last", "adj_close"), "close"),
    **dict.fromkeys(("vol", "adj_volume"), "volume"),
    **dict.fromkeys(("spy", "spy_close", "benchmark"), "benchmark_close"),
    "symbol": "ticker",
    "atr": "atr_ratio * close",
    "rs": "relative_strength",
    "change": "return_1d",
    "inflation": "cpi_yoy or inflation_trend",
    **dict.fromkeys(("curve", "yield_curve"), "yield_curve_signal"),
}
_EXAMPLES = {
    Step.AGO: "close, 1",
    Step.HIGHEST: "high, 252",
    Step.LOWEST: "low, 252",
    Step.TIMES: "close > open, 10",
    Step.RANK_OF: "return_6m",
    **dict.fromkeys(CROSSES, "close, sma(close, 50)"),
}
_BARS_IN = {"w": 5, "wk": 5, "week": 5}
_LATER = ("entry_date", "exit_date", "net_return", "next_regime", "last_date")
LABELS = {each.name: each.allowed for each in (*MACRO_SNAPSHOTS.columns, *REGIME_SNAPSHOTS.columns) if each.allowed}
LABELS |= {"kind": tuple(map(str, Security))}
_UNITS = {each.name: each.unit for each in (*MACRO_SNAPSHOTS.columns, *REGIME_SNAPSHOTS.columns)}
# Below these, a number was more likely meant as a fraction.
_LEAST_IN = {Unit.PERCENT: 0.2, Unit.PERCENTAGE_POINTS: 0.05, Unit.INDEX_POINTS: 1, Unit.ZERO_TO_HUNDRED: 1}
_MOST_IN = {Unit.FRACTION: 2, Unit.ZERO_TO_ONE: 2}
_HINTS = {
    r"\d%": "a share is a fraction, so 5% is 0.05, but a yield or an inflation rate is in percent, so there it is 5",
    r"\b\d+[kmb]\b": "write a million as 1e6",
    r"\bcross(es)? ": "a cross is written as crosses_above(close, sma(close, 50))",
}
_NEARLY_THE_SAME = 0.85


def example(function: str) -> str:
    return f"{function}({_EXAMPLES.get(function, 'close, 50')})"


def about_syntax(text: str) -> str | None:
    """Of a text that cannot be parsed."""
    if (word := re.search(r"\b\d+_?[a-z_]+", text.lower())) and (call := _as_a_call(word[0])):
        return f"did you mean {call}?"
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text, re.IGNORECASE)), None)


def about_column(word: str, known: Collection[str], *, is_beside_text: bool = False) -> str:
    name = word.lower()
    if "forward_" in name or name in _LATER:
        return f"{word} looks ahead: it is known only after the day"
    is_a_label = any(name in values for values in LABELS.values())
    if is_a_label or (is_beside_text and not get_close_matches(name, known, 1, _NEARLY_THE_SAME)):
        return f"{word} is not a column; text needs single quotes, as '{word}'"
    if name in FUNCTIONS:
        return f"{word} is a function, as in {example(name)}"
    meant = _OTHER_COLUMNS.get(name) or _as_a_call(name) or next(iter(get_close_matches(name, known, 1)), None)
    lists = "`regimes sql 'DESCRIBE latest_scan'` lists them, and macro_snapshots has the market's"
    advice = f"did you mean {meant}?" if meant else lists
    return f"there is no column {word!r}; {advice}"


def about_function(name: str, known: Collection[str]) -> str:
    if name == "sum":
        return "a screen has no sum(); that of 5 bars is 5 * sma(volume, 5)"
    if name in known:
        return f"{name} is a column, and takes no brackets"
    if name in _OTHER_COLUMNS:
        return f"there is no function {name}(); did you mean {_OTHER_COLUMNS[name]}?"
    if meant := _OTHER_NAMES.get(name) or next(iter(get_close_matches(name, FUNCTIONS, 1)), None):
        return f"a screen has no {name}(); did you mean {meant}, as in {example(meant)}?"
    return f"there is no function {name}(). Those that look back are {', '.join(FUNCTIONS)}"


def is_another_name(function: str) -> bool:
    return function in _OTHER_NAMES or function == "sum"


def about_value(column: str, value: str, allowed: Collection[str]) -> str | None:
    """If the column has only `allowed` values, and this is not one."""
    if not allowed or value in allowed:
        return None
    folded, other = {each.lower(): each for each in sorted(allowed)}, MarketRegime.__members__.get(value.upper(), "")
    meant = [other] if other in allowed else [folded[each] for each in get_close_matches(value.lower(), folded, 1)]
    choices = f": it is one of {', '.join(LABELS[column])}" if column in LABELS else " in this home's universe"
    return f"The column {column} is never {value[:40]!r}{f': try {str(meant[0])!r}' if meant else choices}."


def about_number(column: str, number: float) -> str | None:
    """If it looks like a fraction where the column takes a percentage, or the reverse."""
    if not (unit := _UNITS.get(column)):
        return None
    if 0 < abs(number) < _LEAST_IN.get(unit, 0):
        return f"The column {column} is {unit}, not a fraction: for {number:g} you may mean {100 * number:g}."
    if abs(number) >= _MOST_IN.get(unit, math.inf):
        return f"The column {column} is a fraction, so {number:g} is {number:,.0%}: you may mean {number / 100:g}."
    return None


def _as_a_call(name: str) -> str | None:
    """Reads a name from another screener, such as sma_200, avg_volume_50, high_52w or prev_close."""
    words = re.findall(r"[a-z]+|\d{1,4}", name)
    of = next(
        (word for word in map(_OTHER_COLUMNS.get, words, words) if word in ("open", "high", "low", "volume")), None
    )
    function = next((word for word in map(_OTHER_NAMES.get, words, words) if word in FUNCTIONS), None)
    bars = next((int(word) for word in words if word.isdigit()), None)
    if bars and (week := next((word for word in words if word in _BARS_IN), None)):
        bars = 252 if bars == 52 else bars * _BARS_IN[week]
    if bars and of and not function:
        function = {"high": Step.HIGHEST, "low": Step.LOWEST, "volume": Step.SMA}.get(of)
    if not function or not (bars or of or "close" in words) or function in (*CROSSES, Step.TIMES, Step.RANK_OF):
        return None
    return f"{function}({of or 'close'}, {bars or (1 if function == Step.AGO else 50)})"
