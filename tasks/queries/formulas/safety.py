"""What text from outside the home may do, such as a condition typed on the dashboard."""

from difflib import get_close_matches

from regimes.tasks.queries.formulas.formula import FUNCTIONS
from regimes.tasks.queries.formulas.mistakes import about_function, is_another_name
from regimes.tasks.queries.formulas.parsing import (
    Node,
    Parsed,
    comma_separated,
    expressions,
    mistake,
    operation,
    text_in,
)
from regimes.tasks.queries.formulas.reading import known_names
from regimes.tasks.queries.published import Published

MOST_CHARACTERS = 2000
MOST_LOOK_BACKS = 30
# Matching a pattern takes time in proportion to the text's length, raised to the number of its wild cards.
_LONGEST_TEXT, _MOST_WILD_CARDS = 60, 3
_LIKE = ("~~", "!~~", "~~*", "!~~*")
_OPERATORS = ("+", "-", "*", "/", "//", "%", "^", "**", *_LIKE)
SQL_FUNCTIONS = (
    "abs", "sign", "sqrt", "ln", "log", "exp", "pow", "round", "floor", "ceil", "greatest", "least", "coalesce",
    "nullif", "if", "lower", "upper", "contains", "starts_with", "ends_with", "length", "year", "quarter", "month",
    "day", "isodow",
)  # fmt: skip
_CLASSES = (
    "COLUMN_REF",
    "CONSTANT",
    "COMPARISON",
    "CONJUNCTION",
    "BETWEEN",
    "CASE",
    "CAST",
    "FUNCTION",
    "OPERATOR",
    "TYPE",
)
_TYPES = ("BOOLEAN", "INTEGER", "DOUBLE", "DATE")


def require_safe(published: Published, text: str, opening: str = "SELECT 1 WHERE") -> None:
    """Of a condition, or what follows another `opening`. It may read one ticker's figures, by the listed functions."""
    known, look_backs = known_names(published), 0
    if len(text) > MOST_CHARACTERS:
        raise mistake(text, f"it may have {MOST_CHARACTERS:,} characters, and this has {len(text):,}")
    is_list = opening == "SELECT"
    for piece in [each for each in comma_separated(text) if each not in ("all", "*")] if is_list else [text]:
        nodes = expressions(Parsed(opening, piece, known).select)
        if cause := next(filter(None, (_unsafe(node, known) for node in nodes)), None):
            raise mistake(piece, cause)
        look_backs += sum(operation(node) in FUNCTIONS for node in nodes)
    if look_backs > MOST_LOOK_BACKS:
        raise mistake(text, f"a typed condition may look back {MOST_LOOK_BACKS} times")


def _unsafe(node: Node, known: list[str]) -> str | None:
    kind, name = node["class"], operation(node)
    if kind not in _CLASSES or (kind == "OPERATOR" and not name.startswith(("OPERATOR_", "COMPARE_"))):
        return f"a typed condition can have no {'COLUMNS(...)' if kind == 'STAR' else kind.lower().replace('_', ' ')}"
    if kind == "TYPE" and node["type_name"].upper() not in _TYPES:
        return f"a typed condition can cast only to {', '.join(_TYPES)}"
    if kind == "FUNCTION" and (name not in (*FUNCTIONS, *SQL_FUNCTIONS, *_OPERATORS) or node["schema"]):
        if is_another_name(name) or name in known or get_close_matches(name, FUNCTIONS):
            return about_function(name, known)
        return f"{name} is not among the functions that can be typed here: {', '.join([*FUNCTIONS, *SQL_FUNCTIONS])}"
    if name in _LIKE and text_in(node["arguments"][1]["expression"]) is None:
        return "LIKE takes a pattern in single quotes"
    if len(words := text_in(node) or "") > _LONGEST_TEXT or words.count("%") > _MOST_WILD_CARDS:
        return f"text in quotes may have {_LONGEST_TEXT} characters, and {_MOST_WILD_CARDS} times %"
    return None
