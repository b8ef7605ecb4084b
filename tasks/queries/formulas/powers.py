"""How a figure moves when a split or a dividend rescales the prices behind it.

A look-back uses this to bring earlier values to today's prices, and a backtest to refuse what a later split changes.
"""

from collections.abc import Sequence

from regimes.tasks.queries.formulas.formula import PURE, Powers
from regimes.tasks.queries.formulas.parsing import Node, arguments, number_in, operation

PRICES = {
    **dict.fromkeys(("open", "high", "low", "close"), Powers(price=1)),
    "volume": Powers(volume=1),
    "benchmark_close": Powers(benchmark=1),
}
KEEP_THEIR_UNIT = ("+", "-", "abs", "greatest", "least", "nullif", "OPERATOR_COALESCE")
_COMPARISONS = ("sign", "COMPARE_", "OPERATOR_IS_")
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
    name, given = operation(node), arguments(node)
    if name in ("*", "/") and len(known) == 2:
        return Powers(*(left + (right if name == "*" else -right) for left, right in zip(*known, strict=True)))
    if exponent := _ROOTS.get(name) or (name in _RAISING and len(given) == 2 and number_in(given[1])):
        return Powers(*(each * exponent for each in known[0])) if known else None
    if name in KEEP_THEIR_UNIT or (name == "OPERATOR_CAST" and node["type_expr"]["type_name"] in ("DOUBLE", "FLOAT")):
        return shared(given, known)
    if name.startswith(_COMPARISONS):
        return shared(given, known) and PURE
    if name in ("CASE_EXPR", "if"):
        outcomes = [*range(1, len(given), 2), len(given) - 1] if given else []
        if all(is_steady(each) for place, each in enumerate(known) if place not in outcomes):
            return shared([given[place] for place in outcomes], [known[place] for place in outcomes])
    return PURE if all(map(is_steady, known)) else None


def shared(nodes: Sequence[Node], powers: Sequence[Powers | None]) -> Powers | None:
    """Of figures that are added or compared. 0 and NULL go with any, and money traded goes with a plain number."""
    found = {each for node, each in zip(nodes, powers, strict=True) if not _fits_any(node)} or {PURE}
    if len(found) > 1:
        found = {each and each.under_a_split for each in found}
    return found.pop() if len(found) == 1 else None


def _fits_any(node: Node) -> bool:
    return node["class"] == "CONSTANT" and (number_in(node) == 0 or node["literal"]["kind"] == "NULL_LITERAL")
