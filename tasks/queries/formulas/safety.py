"""What text from outside the home may do, such as a condition typed on the dashboard."""

from difflib import get_close_matches

from regimes.tasks.queries.formulas.formula import FUNCTIONS
from regimes.tasks.queries.formulas.mistakes import about_function, is_another_name
from regimes.tasks.queries.formulas.parsing import Node, Parsed, expressions, operation, text_in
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


def require_safe(published: Published, text: str) -> None:
    """Of a condition. It may read one ticker's own figures, through the listed functions."""
    known = known_names(published)
    parsed = Parsed("SELECT 1 WHERE", text, known, most_characters=MOST_CHARACTERS)
    nodes = expressions(parsed.select)
    for node in nodes:
        if cause := _unsafe(node, known):
            raise parsed.mistake(cause)
    if sum(operation(node) in FUNCTIONS for node in nodes) > MOST_LOOK_BACKS:
        raise parsed.mistake(f"a typed condition may look back {MOST_LOOK_BACKS} times")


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
