"""The brokers whose exports are more than one plain table. `statements` reads a file by these descriptions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

ROW, TABLE = "whole row", "its header"


@dataclass(frozen=True)
class RowRule:
    when: Mapping[str, str]
    """A pattern that must fit the whole of each of these: a field, a column, or the `ROW` or header of its `TABLE`."""
    gives: Mapping[str, str] | None = field(default_factory=dict)
    """Fields in place of the row's own, with the newest match of any named group. None if the row is no holding."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """Kept for later rows, as a named group is."""
    is_heading: bool = False
    """The row counts only if none of its parts follows."""
    is_part: bool = False


@dataclass(frozen=True)
class Broker:
    """A whole row is matched as its filled cells with `|` between them. Letter case does not count."""

    name: str
    mark: str
    """Found in some row of this layout alone."""
    header: str
    """Found in each row that begins a table."""
    rules: tuple[RowRule, ...]
    """The first that fits a row reads it. A row with numbers that none fits refuses the file."""


_AS_IT_IS, _NO_HOLDING = RowRule({}), RowRule({}, None)
_AMOUNT = r"(?P<amount>[^|]*\d[^|]*)"
_CASH = {"ticker": "Cash", "name": "", "shares": "", "price": "", "value": "{amount}", "exchange": ""}
_SYMBOL = r"(?P<symbol>/?[A-Z\d][A-Z\d./:$-]{0,11})"
_COUNT = r"[+-]?[\d.,]+"

BROKERS = (
    Broker(
        "Interactive Brokers' activity statement",
        mark=r"^[^|]*open positions\|header\|",
        header=r"^[^|]+\|header\|",
        rules=(
            RowRule({ROW: r"[^|]*open positions\|data\|.*"}),
            RowRule({ROW: r"[^|]*open positions\|total\|.*"}, {"ticker": "Subtotal", "shares": ""}),
            RowRule({"Field Name": "Base Currency", "Field Value": "(?P<base>.*)"}, None),
            RowRule(
                {"Currency Summary": "Ending Cash", "Currency": "Base Currency Summary", "Total": _AMOUNT},
                _CASH | {"currency": "{base}"},
                is_heading=True,
            ),
            RowRule({"Currency Summary": "Ending Cash", "Total": _AMOUNT}, _CASH, is_part=True),
            _NO_HOLDING,
        ),
    ),
    Broker(
        "Interactive Brokers' Trader Workstation",
        mark=r"(^|\|)financial instrument( description)?\|",
        header=r"financial instrument|^cash balances$",
        rules=(
            RowRule(
                {TABLE: "cash balances", ROW: rf"(\w+\|)?(?P<code>[A-Z]{{3}})\|{_AMOUNT}(\|(?P=code))?"},
                _CASH | {"currency": "{code}"},
            ),
            RowRule({TABLE: "cash balances", ROW: r"(\w+\|)?total\b.*"}, None),
            # A record of past trades in a currency, whose money is in the cash balances.
            RowRule({"ticker": r"[A-Z]{3}\.[A-Z]{3}\b.*"}, None),
            RowRule(
                {"ticker": r"(?-i:(?P<symbol>[A-Z\d.]+( [ABC])?) (?!CASH)(?P<venue>[A-Z][A-Z\d.]{2,}))"},
                {"ticker": "{symbol}", "exchange": "{venue}"},
            ),
            RowRule({"ticker": r"(?P<contract>[^[]*)\[.*\]"}, {"ticker": "{contract}"}),
            RowRule({"ticker": ".*"}),
        ),
    ),
    Broker(
        "Vanguard",
        mark=r"^plan number\|",
        header=r"^\w+ number\|",
        rules=(RowRule({"Total Value": ".*"}), _NO_HOLDING),
    ),
    Broker(
        "Fidelity's statement",
        mark=r"symbol/cusip\|.*ending value",
        header="symbol/cusip",
        rules=(
            # A row with no description, as cash is, has its cells one column early.
            RowRule(
                {"name": f"(?P<count>{_COUNT})", "shares": "(?P<each>.*)", "Beginning Value": _AMOUNT},
                {"name": "", "shares": "{count}", "price": "{each}", "value": "{amount}"},
            ),
            _AS_IT_IS,
        ),
    ),
    Broker(
        "Fidelity's positions",
        mark=r"last price change\|current value",
        header="current value",
        rules=(RowRule({ROW: rf".*pending activity\|{_AMOUNT}"}, _CASH), _AS_IT_IS),
    ),
    Broker(
        "E*TRADE",
        mark=r"price paid \$",
        header=r"price paid \$",
        rules=(
            # A lot of the position above, under the day on which it was bought.
            RowRule({"ticker": r"\d+[-/.]\w+[-/.]\d+.*|-*|various"}, None),
            RowRule({ROW: rf"cash\|{_AMOUNT}"}, _CASH),
            RowRule({ROW: rf"total\|(.*\|)?{_AMOUNT}", "value": ""}, _CASH | {"ticker": "Total"}),
            _AS_IT_IS,
        ),
    ),
    Broker(
        "thinkorswim",
        mark=r"^position statement for |instrument\|qty\|days\|",
        header=r"(^|\|)instrument\|",
        rules=(
            RowRule({ROW: rf"cash & sweep vehicle\|{_AMOUNT}"}, _CASH),
            RowRule({ROW: r"(subtotals?|overall|bp adjustment|overnight futures|available dollars)\b.*"}, None),
            RowRule({ROW: rf"net liq[^|]*\|{_AMOUNT}"}, _CASH | {"ticker": "Total"}),
            # A symbol stands above its shares, which go by the company's name, and its options.
            RowRule({"ticker": _SYMBOL, "shares": ""}, notes={"below": "summary"}, is_heading=True),
            RowRule({"ticker": _SYMBOL}, {"detail": "summary"}, notes={"below": "lot"}),
            RowRule({"shares": "0"}, None, is_part=True),
            RowRule(
                {"ticker": r"(?P<option>((?P<size>\d+) )?.*\d (call|put))"},
                {"ticker": "{symbol} {option}", "asset_class": "option", "multiplier": "{size}"},
                is_part=True,
            ),
            RowRule(
                {"ticker": "(?P<name>.+)", "shares": _COUNT},
                {"ticker": "{symbol}", "name": "{name}", "detail": "{below}"},
                is_part=True,
            ),
        ),
    ),
)
