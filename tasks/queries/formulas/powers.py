"""How a figure moves when a split or a dividend rescales the prices behind it.

A look-back uses this to bring earlier values to today's prices, and a backtest to refuse what a later split changes.
"""

import math
from collections.abc import Sequence

from regimes.tasks.queries.formulas.formula import CROSSES, PURE, Powers
from regimes.tasks.queries.formulas.parsing import Node, arguments, number_in, operation

PRICES = {
    **dict.fromkeys(("open", "high", "low", "close"), Powers(price=1)),
    "volume": Powers(volume=1),
    "benchmark_close": Powers(benchmark=1),
}
KEEP_THEIR_UNIT = ("+", "-", "abs", "greatest", "least", "nullif", "OPERATOR_COALESCE")
_COMPARISONS = ("sign", "COMPARE_", "OPERATOR_IS_", *CROSSES)
_LOGS = {"ln": 1, "log": 1 / math.log(10), "log10": 1 / math.log(10), "log2": 1 / math.log(2)}
_FLOATS = ("DOUBLE", "FLOAT", "FLOAT8", "REAL")
_ROOTS = {"sqrt": 0.5}
_RAISING = ("^", "**", "pow", "power")


def is_steady(powers: Powers | None) -> bool:
    """Whether a split leaves the figure as it was."""
    return powers is not None and powers.under_a_split == PURE


def powers_of(node: Node, of_arguments: Sequence[Powers | None]) -> Powers | None:
    """Of an operator or a function of SQL's, from those of its `arguments`."""
    known = [each for each in of_arguments if each is not None]
    if len(known) < len(of_arguments):
        return None
    rule = _of_logs if any(each.is_log for each in known) else _of_figures
    return rule(operation(node), node, known) or (PURE if all(map(is_steady, known)) else None)


def _of_figures(name: str, node: Node, known: list[Powers]) -> Powers | None:
    given = arguments(node)
    if name in ("*", "/") and len(known) == 2:
        return known[0].plus(known[1].times(1 if name == "*" else -1))
    if name in _LOGS and len(known) == 1:
        return known[0].times(_LOGS[name])._replace(is_log=True).plus(PURE)
    if known and (exponent := _ROOTS.get(name) or (name in _RAISING and number_in(given[-1]))):
        return known[0].times(exponent)
    if name in KEEP_THEIR_UNIT or (name == "OPERATOR_CAST" and node["type_expr"]["type_name"].upper() in _FLOATS):
        return _shared(given, known)
    if name.startswith(_COMPARISONS):
        return _shared(given, known) and PURE
    if name in ("CASE_EXPR", "if") and given:
        outcomes = [*range(1, len(given), 2), len(given) - 1]
        if all(is_steady(each) for place, each in enumerate(known) if place not in outcomes):
            return _shared([given[place] for place in outcomes], [known[place] for place in outcomes])
    return None


def _of_logs(name: str, node: Node, known: list[Powers]) -> Powers | None:
    """A split moves a logarithm by a fixed amount, which a difference takes out again."""
    if not all(each.is_log or each == PURE for each in known):
        return None
    if name in ("+", "-") and len(known) == 2:
        return known[0].plus(known[1].times(1 if name == "+" else -1))
    if name == "*" and (factor := next(filter(None, map(number_in, arguments(node))), None)):
        return known[0].plus(known[-1]).times(factor)
    return PURE if name.startswith(("COMPARE_", *CROSSES)) and len({*known}) == 1 else None


def _shared(nodes: Sequence[Node], powers: Sequence[Powers]) -> Powers | None:
    """Of figures that are added or compared. 0 and NULL go with any, and money traded goes with a plain number."""
    found = {each for node, each in zip(nodes, powers, strict=True) if not _fits_any(node)} or {PURE}
    if len(found) > 1:
        found = {each.under_a_split for each in found}
    return found.pop() if len(found) == 1 else None


def _fits_any(node: Node) -> bool:
    return node["class"] == "CONSTANT" and (number_in(node) == 0 or node["literal"]["kind"] == "NULL_LITERAL")
