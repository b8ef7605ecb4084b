"""A user's SQL as DuckDB's own parser sees it, and back again."""

import json
from collections.abc import Collection, Iterator
from copy import deepcopy
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import duckdb

from regimes.core.errors import BadInputError
from regimes.tasks.queries.formulas.formula import WINDOWS
from regimes.tasks.queries.formulas.mistakes import about_syntax
from regimes.tasks.warehouse.database import Database

Node = dict[str, Any]

# Past these, planning takes minutes or overflows the stack. A term is a column, an operator or a function.
MOST_CHARACTERS = 20_000
MOST_TERMS = 500
MOST_LEVELS = 50
# Some functions repeat their arguments, so the work doubles with each that is nested.
_LEVELS_OF_A_CALL = 7
_SHOWN_CHARACTERS = 60
_EMPTY_SELECT = "SELECT 1"


class Parsed:
    """`opening` and `text` make one SELECT, of which `text` may fill only the clause that `opening` begins."""

    def __init__(self, opening: str, text: str, columns: Collection[str]) -> None:
        self.text = text
        if not text.strip():
            raise BadInputError("a condition or a ranking cannot be blank")
        if len(text) > MOST_CHARACTERS:
            raise self.mistake(f"it may have {MOST_CHARACTERS:,} characters, and this has {len(text):,}")
        if _repeats_a_case(text):
            raise self.mistake("a CASE cannot stand between another's CASE and WHEN")
        too_deep = self.mistake(f"it may have {MOST_LEVELS} levels, and this is nested more deeply")
        # One of the user's own metrics may have a name that SQL keeps for itself.
        for spelling in dict.fromkeys([text, _with_names_quoted(text, columns)]):
            self._query = f"{opening} {spelling}"
            try:
                tree = _tree(self._query)
            except RecursionError:
                raise too_deep from None
            if not tree["error"]:
                break
        else:
            raise self.mistake("; ".join(filter(None, (tree["error_message"], about_syntax(text)))))
        statements = tree["statements"]
        self.select: Node = statements[0]["node"]
        if len(statements) != 1 or not _has_only(self.select, opening):
            raise self.mistake("give one expression, such as adx > 30")
        for node in expressions(self.select):
            _undot(node, columns)
        found = list(_with_levels(self.select))
        if any(level > MOST_LEVELS for _, level in found):
            raise too_deep
        if (terms := sum(node["class"] != "CONSTANT" for node, _ in found)) > MOST_TERMS:
            raise self.mistake(f"it may have {MOST_TERMS} terms, and this has {terms:,}. For a list of values, use IN")

    def mistake(self, what: str) -> BadInputError:
        return mistake(self.text, what)

    def text_of(self, node: Node) -> str:
        start = node["query_location"]
        typed = self._query.encode()[start : start + node["query_location_length"]].decode()
        return str(node.get("owner", "")) + " ".join(typed.split())


def mistake(text: str, what: str) -> BadInputError:
    return BadInputError(f"{shortened(text)}: {what}")


def shortened(text: str) -> str:
    line = " ".join(text[: 2 * _SHOWN_CHARACTERS].split())
    return line if len(text) <= _SHOWN_CHARACTERS else f"{line[:_SHOWN_CHARACTERS]}..."


def expression(sql: str) -> Node:
    """Of SQL that this program wrote."""
    found: Node = _tree(f"SELECT {sql}")["statements"][0]["node"]["select_list"][0]
    return found


def as_sql(node: Node) -> str:
    """In brackets, and with no comment."""
    tree = _tree(_EMPTY_SELECT)
    tree["statements"][0]["node"]["select_list"] = [node | {"alias": ""}]
    query: str = _called("json_deserialize_sql", json.dumps(tree))
    return f"({query.removeprefix('SELECT ')})"


def reference(*path: str) -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": list(path)}


def operation(node: Node) -> str:
    """A function's or an operator's name, or else the parser's word for the node."""
    return str(node["function_name"].lower() if node["class"] == "FUNCTION" else node["type"])


def arguments(node: Node) -> list[Node]:
    """The expressions directly inside it, in order."""
    return [each for name, part in node.items() if name != "type_expr" for each in _outermost(part)]


def expressions(tree: Node) -> list[Node]:
    return [node for node, _ in _with_levels(tree)]


def number_in(node: Node) -> float | None:
    is_number = node["class"] == "CONSTANT" and node["literal"]["kind"] in ("INTEGER", "NUMERIC")
    return float(node["literal"]["text"]) if is_number else None


def text_in(node: Node) -> str | None:
    is_text = node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING"
    return str(node["literal"]["text"]) if is_text else None


def with_stars_spelt_out(db: Database, node: Node, source: str) -> list[Node]:
    """A copy for each column of `source` that its COLUMNS(...) stands for, as in DuckDB."""

    def names(star: Node) -> list[str]:
        return db.connection.sql(f"SELECT {as_sql(star)} FROM {source}").columns

    def spelt(part: Any, name: str | None) -> Any:
        if isinstance(part, list):
            return [spelt(each, name) for item in part for each in unpacked(item)]
        if not isinstance(part, dict) or part.get("class") == "SUBQUERY":
            return deepcopy(part)
        if part.get("class") == "STAR":
            stars.append(part)
            return reference(name) if name else part
        return {key: spelt(each, name) for key, each in part.items()}

    def unpacked(item: Any) -> list[Any]:
        inner = item.get("expression", item) if isinstance(item, dict) else {}
        if inner.get("type") != "OPERATOR_UNPACK":
            return [item]
        found = map(reference, names(inner["children"][0]))
        return [each if inner is item else item | {"expression": each} for each in found]

    stars: list[Node] = []
    plain = spelt(node, None)
    return [spelt(node, name) for name in names(stars[0])] if stars else [plain]


def comma_separated(text: str) -> list[str]:
    """Split at the commas that are outside brackets, quotes and comments."""
    pieces, depth = [""], 0
    for token, kind in _tokens(text):
        mark = token.strip() if kind == duckdb.token_type.operator else ""
        depth += (mark in ("(", "[", "{")) - (mark in (")", "]", "}"))
        if mark == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += token
    return [piece.strip() for piece in pieces if piece.strip()]


def _tree(query: str) -> Node:
    """Its `statements`, or else its `error_message`."""
    found: Node = json.loads(_called("json_serialize_sql", query))
    return found


@lru_cache(256)
def _called(function: str, text: str) -> str:
    with _parser().cursor() as own:
        return str(own.execute(f"SELECT {function}(?::VARCHAR)", [text]).fetchall()[0][0])


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    """A home's connection writes its trees in the form of DuckDB 1.0, which keeps less."""
    return duckdb.connect(config={"threads": 1, "enable_external_access": False})


def _tokens(text: str) -> list[tuple[str, object]]:
    """Each with the space that follows it."""
    raw, found = text.encode(), [(0, None), *duckdb.tokenize(text)]
    return [(raw[start:end].decode(), kind) for (start, kind), (end, _) in pairwise([*found, (len(raw), None)])]


def _with_names_quoted(text: str, columns: Collection[str]) -> str:
    tokens = [token for token, _ in _tokens(text)]
    words = [token.strip().lower() for token in tokens]
    return "".join(
        f'"{word}" ' if word in columns and following != "(" and not following.startswith("'") else token
        for token, word, following in zip(tokens, words, [*words[1:], ""], strict=True)
    )


def _repeats_a_case(text: str) -> bool:
    """The parser copies the x of CASE x for each WHEN, so a few of those nested would take it minutes."""
    words = [token.strip().lower() for token, kind in _tokens(text) if kind == duckdb.token_type.keyword]
    return ("case", "case") in pairwise(word for word in words if word in ("case", "when"))


def _undot(node: Node, columns: Collection[str]) -> None:
    """Makes close.round(2) into round(close, 2), since the parser takes `close` there for a schema."""
    if node["class"] == "FUNCTION" and node["schema"].lower() in columns:
        *owner, name = node["qualified_name"]["path"]
        node["arguments"].insert(0, {"name": "", "expression": reference(*owner)})
        node.update(schema="", catalog="", qualified_name={"path": [name]}, owner=".".join([*owner, ""]))


def _has_only(select: Node, opening: str) -> bool:
    if select["type"] != "SELECT_NODE" or select["from_table"]["type"] != "EMPTY" or len(select["select_list"]) != 1:
        return False
    clauses = ("where_clause", "having", "qualify", "group_expressions", "sample")
    used = [name for name in clauses if select.get(name)] + [each["type"] for each in select["modifiers"]]
    return used == (["ORDER_MODIFIER"] if "ORDER" in opening else ["where_clause"] if "WHERE" in opening else [])


def _outermost(part: Any) -> Iterator[Node]:
    if isinstance(part, dict) and "class" in part:
        yield part
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _outermost(each)


def _with_levels(tree: Node) -> Iterator[tuple[Node, int]]:
    """Each expression with its level of nesting, in the order of the text."""
    waiting: list[tuple[Any, int]] = [(tree, 0)]
    while waiting:
        part, level = waiting.pop()
        if isinstance(part, dict):
            if "class" in part:
                is_call = part["class"] == "FUNCTION" and not part["is_operator"] and operation(part) not in WINDOWS
                is_call |= part["type"] in ("COMPARE_BETWEEN", "COMPARE_IN", "COMPARE_NOT_IN")
                level += _LEVELS_OF_A_CALL if is_call else part["class"] != "CONSTANT"
                yield part, level
            part = list(part.values())
        if isinstance(part, list):
            waiting += ((each, level) for each in reversed(part))
