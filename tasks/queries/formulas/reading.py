"""From what a user typed to a `Formula`. Each look-back becomes a part, and the SQL around them stays SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import duckdb

from regimes.core.backtest.fills import BARS_WITHOUT_OPENS
from regimes.core.errors import BadInputError
from regimes.tasks.queries.formulas import mistakes
from regimes.tasks.queries.formulas.formula import (
    CROSSES,
    FUNCTIONS,
    LONGEST_WINDOW,
    PURE,
    WINDOWS,
    Formula,
    Powers,
    SortKey,
    Step,
    distinct,
)
from regimes.tasks.queries.formulas.parsing import (
    Node,
    Parsed,
    arguments,
    as_sql,
    comma_separated,
    expression,
    expressions,
    number_in,
    operation,
    reference,
    shortened,
    text_in,
    with_stars_spelt_out,
)
from regimes.tasks.queries.formulas.powers import KEEP_THEIR_UNIT, PRICES, is_steady, powers_of
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.database import identifier

_RESTATED = (
    "a later split restates prices and volumes, so this would look ahead. Set a price against another, as in "
    "close > sma(close, 200), or use close * volume, dollar_volume or is_liquid"
)
_BEYOND_THE_ROW = {
    "SUBQUERY": "a subquery can look ahead, since it reads other days and tables such as forward_returns",
    "WINDOW": "a window function can look ahead. For earlier bars there is ago(), and for other tickers rank_of()",
    **dict.fromkeys(("POSITIONAL_REFERENCE", "PARAMETER"), "each column must be given by its name"),
}
_CLOCK = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
_ORDERINGS = ("EQUAL", "NOTEQUAL", "LESSTHAN", "GREATERTHAN", "LESSTHANOREQUALTO", "GREATERTHANOREQUALTO")
# DuckDB holds NaN to be above every number, so what can give one is worked out first, and made NULL.
_CAN_GIVE_NAN = ("/", "%", "^", "**", "pow", "power", "sqrt", "ln", "log", "log2", "log10")
_ARITHMETIC = (*KEEP_THEIR_UNIT, *_CAN_GIVE_NAN, "*", *(step for step in WINDOWS if step is not Step.TIMES))
_SAME_UNIT = ("abs", *(step for step in WINDOWS if step not in (Step.TIMES, Step.STDEV)))
_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN")
_DETAILS, _MOST_REMARKS = ("ticker", "sector", "industry", "exchange"), 3
_MANNERS = {"DESCENDING": "DESC", "NULLS FIRST": "NULLS FIRST", "NULLS LAST": "NULLS LAST"}


def read_condition(published: Published, text: str) -> Formula:
    reader = _Reader(published, "SELECT 1 WHERE", text)
    each = reader.spelt_out(reader.parsed.select["where_clause"])
    both = expression("true AND true") if len(each) > 1 else None
    return reader.whole(both | {"children": each} if both else each[0])


def read_columns(published: Published, texts: Sequence[str]) -> dict[str, Formula]:
    """By their headings. A text may list several, and `all` stands for those of `latest_scan`."""
    found, known = dict[str, Formula](), known_names(published)
    for text in (piece for listed in texts for piece in comma_separated(listed)):
        names = published.scan_columns if text in ("all", "*") else [text.lower()] if text.lower() in known else []
        found |= {name: column(published, name) for name in names} or _worked_out(published, text)
    if not found:
        raise BadInputError("name a column to show")
    return found


def _worked_out(published: Published, text: str) -> dict[str, Formula]:
    reader = _Reader(published, "SELECT", text)
    (node,) = reader.parsed.select["select_list"]
    alias, found = node["alias"], [reader.whole(each) for each in reader.spelt_out(node)]
    if len(found) > 1 and any(each.parts for each in found):
        raise reader.parsed.mistake("each column must be given by its name")
    if alias.lower() in (*published.scan_columns, *PRICES):
        raise reader.parsed.mistake(f"there is a column {alias} already")
    return {alias or (each.key if each.step in (Step.COLUMN, Step.PRICE) else text): each for each in found}


def read_order(published: Published, text: str, columns: Mapping[str, Formula]) -> list[SortKey]:
    """As in SQL, a number counts the `columns` that are shown, and an alias among them comes before any other name."""
    shown, aliases = list(columns.values()), {name.lower(): each for name, each in columns.items() if name != each.key}
    reader, keys = _Reader(published, "SELECT 1 ORDER BY", text, aliases), []
    for order in reader.parsed.select["modifiers"][0]["orders"]:
        node, manner = order["expression"], [_MANNERS.get(order[name], "") for name in ("type", "null_order")]
        if node["class"] == "COLLATE":
            node, manner = node["child"], [f"COLLATE {identifier(node['collation'])}", *manner]
        if (place := number_in(node)) is None:
            found = [reader.whole(each) for each in reader.spelt_out(node)]
        elif place in range(1, len(shown) + 1):
            found = [shown[int(place) - 1]]
        else:
            raise reader.parsed.mistake(f"a number counts the columns shown, from 1 to {len(shown)}")
        keys += [SortKey(each, " ".join(manner)) for each in found]
    return keys


def known_names(published: Published) -> list[str]:
    return list(dict.fromkeys([*published.scan_columns, *PRICES, *published.market_columns]))


def column(published: Published, name: str) -> Formula:
    """One of `known_names`. A user's own metric comes before a price of the same name."""
    is_stored = name in published.scan_columns or name in published.market_columns
    powers = PURE if is_stored and name not in ("close", "volume") else PRICES[name]
    hindsight = None if powers == PURE else f"{name}: {_RESTATED}"
    bars = BARS_WITHOUT_OPENS if name == "open" and not is_stored else 0
    return Formula(Step.COLUMN if is_stored else Step.PRICE, name, (), bars, powers, name, hindsight)


class _Reader:
    def __init__(self, published: Published, opening: str, text: str, aliases: Mapping[str, Formula] = {}) -> None:
        self.published, self.db, self.known = published, published.db, known_names(published)
        self.parsed, self.remarks, self.aliases = Parsed(opening, text, self.known), list[str](), aliases

    def spelt_out(self, node: Node) -> list[Node]:
        try:
            return with_stars_spelt_out(self.db, node, "scan_as_of(NULL)")
        except duckdb.Error as error:
            raise self.parsed.mistake(str(error).splitlines()[0]) from None

    def whole(self, node: Node) -> Formula:
        beyond, formula = _beyond_its_row(node), self._formula(node)
        cause = beyond or (None if is_steady(formula.powers) else _RESTATED)
        hindsight = cause and f"{shortened(self.parsed.text)}: {cause}"
        return replace(formula, hindsight=hindsight, remarks=tuple(self.remarks))

    def _formula(self, node: Node) -> Formula:
        return self._part(node) or self._sql(node)

    def _sql(self, node: Node) -> Formula:
        parts: list[Formula] = []
        powers = self._rewrite_inside(node, parts)
        return Formula(Step.SQL, as_sql(node), distinct(parts), powers=powers)

    def _rewrite(self, node: Node, parts: list[Formula]) -> Powers | None:
        """Changes `node` in place, so that it refers to the `parts` that this adds."""
        part = self._part(node)
        if not part and operation(node) in _CAN_GIVE_NAN and _reads_a_column(node):
            part = self._sql(node)
        if not part:
            return self._rewrite_inside(node, parts)
        parts.append(part)
        _become(node, reference(part.key))
        return part.powers

    def _rewrite_inside(self, node: Node, parts: list[Formula]) -> Powers | None:
        name, given = operation(node), arguments(node)
        if node["class"] in ("SUBQUERY", "LAMBDA"):
            return self._leave_as_it_is(node, parts)
        if name in CROSSES or node["class"] == "BETWEEN" or name.removeprefix("COMPARE_") in _ORDERINGS:
            self._check_units(given)
        if name in CROSSES:
            return self._cross(node, parts)
        if node["class"] == "BETWEEN" and any(map(_is_priced, given)):
            return self._within(node, parts)
        if name.removeprefix("COMPARE_") in _ORDERINGS and _may_differ_by_rounding(*given):
            gap = self._between(Step.GAP, node)
            self._check_extreme(name, *gap.parts)
            parts.append(gap)
            node.update(left=reference(gap.key), right=expression("0"))
            return gap.powers
        if name.startswith("COMPARE_"):
            self._check_labels(name, given)
        if name == "ARRAY_EXTRACT" and _is_priced(given[0]):
            raise self.parsed.mistake(f"an earlier bar is written as {mistakes.example(Step.AGO)}")
        if node["class"] == "FUNCTION" and mistakes.is_another_name(name):
            raise self.parsed.mistake(mistakes.about_function(name, self.known))
        return powers_of(node, [self._rewrite(each, parts) for each in given])

    def _part(self, node: Node) -> Formula | None:
        """What `node` is, unless it is SQL."""
        name, given = operation(node), arguments(node)
        if node["class"] == "COLUMN_REF":
            return self._column(node)
        if name == "-" and len(given) == 2 and _may_differ_by_rounding(*given):
            return self._between(Step.DIFFERENCE, node)
        if name not in (*WINDOWS, Step.RANK_OF) or _is_duckdbs_ago(node):
            return None
        step, text = Step(name), self.parsed.text_of(node)
        inner, *rest = self._arguments_of(node, 1 if step is Step.RANK_OF else 2)
        bars = number_in(rest[0]) if rest else 0
        if rest and bars not in range(1, LONGEST_WINDOW + 1):
            raise self.parsed.mistake(
                f"in {shortened(text)}, the bars must be a whole number from 1 to {LONGEST_WINDOW:,}"
            )
        of = self._formula(inner)
        powers = of.powers if step not in (Step.TIMES, Step.RANK_OF) else PURE if is_steady(of.powers) else None
        powers = PURE if step is Step.STDEV and powers and powers.is_log else powers
        return Formula(step, "", (of,), int(bars or 0), powers, text)

    def _column(self, node: Node, *, is_beside_text: bool = False) -> Formula | None:
        word = ".".join(node["column_names"]).removeprefix("scan.")
        if word.lower() in self.aliases:
            return self.aliases[word.lower()]
        if name := self._name_of(node):
            return column(self.published, name)
        if word.lower() in _CLOCK:
            return None
        raise self.parsed.mistake(mistakes.about_column(word, self.known, is_beside_text=is_beside_text))

    def _name_of(self, node: Node) -> str | None:
        """Among the known ones. Any of the market's may be written as macro.vix."""
        name = ".".join(node.get("column_names", ())).lower().removeprefix("scan.")
        if name in self.aliases:
            return None
        if name in self.known:
            return name
        return bare if (bare := name.removeprefix("macro.")) in self.published.market_columns else None

    def _arguments_of(self, call: Node, count: int) -> list[Node]:
        name, given = operation(call), arguments(call)
        if len(given) != count or len(call["arguments"]) != count or call["distinct"] or call["schema"]:
            takes = "one argument" if count == 1 else "two arguments"
            raise self.parsed.mistake(f"{name} takes {takes}, as in {mistakes.example(name)}")
        if cause := next(filter(None, map(_beyond_its_row, given)), None):
            raise self.parsed.mistake(f"inside {name}(), {cause}")
        return given

    def _between(self, step: Step, node: Node) -> Formula:
        sides = tuple(map(self._formula, arguments(node)))
        return Formula(step, parts=sides, powers=powers_of(node, [side.powers for side in sides]))

    def _cross(self, node: Node, parts: list[Formula]) -> Powers | None:
        self._arguments_of(node, 2)
        today = self._between(Step.GAP, node)
        earlier = (Formula(Step.AGO, "", (side,), 1, side.powers) for side in today.parts)
        before = replace(today, parts=tuple(earlier))
        parts += [today, before]
        is_past, was_not = (">", "<=") if operation(node) == CROSSES[0] else ("<", ">=")
        _become(node, expression(f"{today.sql} {is_past} 0 AND {before.sql} {was_not} 0"))
        return today.powers

    def _within(self, node: Node, parts: list[Formula]) -> Powers | None:
        three = self._between(Step.GAP, node)
        lower, upper = (replace(three, parts=(three.parts[0], bound)) for bound in three.parts[1:])
        parts += [lower, upper]
        _become(node, expression(f"{lower.sql} >= 0 AND {upper.sql} <= 0"))
        return three.powers

    def _leave_as_it_is(self, node: Node, parts: list[Formula]) -> Powers | None:
        """A subquery or a lambda has names of its own, so each that is also a column is only put at hand."""
        inside = expressions(node)
        if call := next((each for each in inside if operation(each) in FUNCTIONS and not _is_duckdbs_ago(each)), None):
            raise self.parsed.mistake(f"{operation(call)}() cannot be used in a subquery or a lambda")
        words = [word.lower() for each in inside for word in each.get("column_names", ())]
        found = [column(self.published, word) for word in words if word in self.known]
        found = [each for each in found if each.step is Step.COLUMN]
        parts += found
        return PURE if all(each.powers == PURE for each in found) else None

    def _check_extreme(self, comparison: str, price: Formula, window: Formula) -> None:
        beyond = {Step.HIGHEST: ("COMPARE_GREATERTHAN", "high"), Step.LOWEST: ("COMPARE_LESSTHAN", "low")}
        test, end = beyond.get(window.step, ("", ""))
        if (
            comparison == test
            and price.unit_of == "close"
            and not price.parts
            and window.parts[0].key in (end, price.key)
        ):
            advice = f"for the bars before it, write ago({window.text}, 1)"
            self.remarks.append(f"No {price.text} is beyond {window.text}, which holds today's bar: {advice}.")

    def _check_units(self, given: Sequence[Node]) -> None:
        """A range is judged by its larger end, since one from 0.1 to 3 is no slip."""
        numbers = [number for number in map(_signed_number_in, given) if number is not None]
        for node in given if numbers else ():
            while operation(node) in _SAME_UNIT and arguments(node):
                node = arguments(node)[0]
            if remark := mistakes.about_number(self._name_of(node) or "", max(numbers, key=abs)):
                self.remarks.append(remark)

    def _check_labels(self, comparison: str, given: Sequence[Node]) -> None:
        tested = arguments(given[0])[0] if operation(given[0]) == Step.AGO and arguments(given[0]) else given[0]
        name = self._name_of(tested) or ""
        is_text = self.published.scan_columns.get(name) == "VARCHAR" or name in mistakes.LABELS
        is_a_detail, remarks = comparison in _EQUALITIES and name in _DETAILS, list[str]()
        allowed = set(self.published.universe[name].drop_nulls()) if is_a_detail else mistakes.LABELS.get(name, ())
        for other in given[1:] if is_text else ():
            if other["class"] == "COLUMN_REF":
                self._column(other, is_beside_text=True)
            elif (value := text_in(other)) is not None and len(remarks) < _MOST_REMARKS:
                remarks += filter(None, [mistakes.about_value(name, value, allowed)])
        self.remarks += remarks


def _signed_number_in(node: Node) -> float | None:
    is_negated = operation(node) == "-" and len(arguments(node)) == 1
    number = number_in(arguments(node)[0] if is_negated else node)
    return -number if number and is_negated else number


def _is_priced(node: Node) -> bool:
    """Whether it is a number that is worked out from prices or volumes."""
    if node["class"] == "COLUMN_REF":
        return node["column_names"][-1].lower() in PRICES
    return operation(node) in _ARITHMETIC and any(map(_is_priced, arguments(node)))


def _may_differ_by_rounding(left: Node, right: Node) -> bool:
    """A quoted price against a plain number is exact as it stands."""
    priced = [side for side in (left, right) if _is_priced(side)]
    return len(priced) == 2 or any(side["class"] != "COLUMN_REF" for side in priced)


def _become(node: Node, other: Node) -> None:
    node.clear()
    node.update(other)


def _reads_a_column(node: Node) -> bool:
    return any(each["class"] == "COLUMN_REF" for each in expressions(node))


def _is_duckdbs_ago(node: Node) -> bool:
    """As in ago(INTERVAL 3 DAY)."""
    return operation(node) == Step.AGO and len(arguments(node)) == 1 and not _reads_a_column(node)


def _beyond_its_row(tree: Node) -> str | None:
    """Why it could know more than one ticker did on its day, prices aside."""
    for node in expressions(tree):
        if cause := _BEYOND_THE_ROW.get(node["class"]):
            return cause
        name = node["column_names"][-1].lower() if node["class"] == "COLUMN_REF" else operation(node)
        # One with no arguments, such as now() or random(), can depend only on the clock or on chance.
        is_bare = node["class"] == "FUNCTION" and not arguments(node) and name not in ("pi", "list_value")
        if is_bare or name in (*_CLOCK, "age") or _is_duckdbs_ago(node):
            return f"{name} is not the same from one run to the next"
    return None
