"""Which columns of a file of positions hold its money, currencies and exchanges, where no usual name says."""

import re

from regimes.core.errors import BadInputError
from regimes.core.symbols import listed_on
from regimes.tasks.sources.files.cells import NULL_SPELLINGS, FileColumn, is_date, is_number
from regimes.tasks.sources.files.columns import NAME_THE_COLUMNS, UNUSED
from regimes.tasks.sources.files.vocabulary import CURRENCIES, POSITIONS_FILE, squash

# Parts of a squashed label, for a column that has none of the usual names. The first field that fits wins.
_MONEY_WORDS = {
    "price": "price|pershare|perunit|quote|^last$|^px|kurs$|koers|cours|precio|prezzo",
    "value": "value|val$|valuation|^mv$|worth|equity|balance|amount|^total$|wert|betrag|waarde|valeur|valor",
}
_NOT_ITS_WORTH = (
    "cost|paid|book|basis|begin|start|prior|prev|open|avg|average|purchase|buy|bought|trade|entry|invested|original|"
    "einstand|kauf|gain|loss|^pl|pl$|pnl|profit|return|chang|chng|chg|realized|realised|income|dividend|yield|"
    "stop|target|limit|strike|high|low|face|^par|notional|trinsic|underlying|delta|beta|weight|%|percent|pct|"
    "ratio|rate|date|days|year|^account(number|no|id)?$|^acct|number|id$|cusip|^lot|volume|commission|fees?$|"
    "rating|score|rank|^eps|^pe$|cap$"
)
_NOT_ITS_CURRENCY = "account|base|report|value|cost|book|gain|return"


def arrange_positions(columns: list[FileColumn]) -> list[FileColumn] | None:
    fields = {column.field for column in columns}
    if "trade" in fields:
        raise BadInputError("it lists trades, not positions: export the positions instead")
    columns = [column.named(None) if _is_no_cost(column, columns) else column for column in columns]
    spare = [column for column in columns if not column.field and column.label != UNUSED]
    placed: dict[FileColumn, str | None] = {}
    money = [column for column in spare if may_be_money(column) and any(map(is_number, _cells(column)))]
    for field in _MONEY_WORDS.keys() - fields:
        if len(named := [column for column in money if _meaning(column) == field]) == 1:
            placed[named[0]] = field
    # A price is only a stand-in for a value, so two that cannot be told apart are done without.
    prices = [squash(column.label) for column in columns if column.field == "price"]
    placed |= {c: None for c in columns if c.field == "price" and prices.count(squash(c.label)) > 1}
    if "exchange" not in fields:
        placed |= dict.fromkeys([*filter(_holds_venues, spare)][:1], "exchange")
    if "side" not in fields:
        placed |= dict.fromkeys([*filter(_holds_sides, columns)][:1], "side")
    if "currency" not in fields:
        coded = list(filter(_holds_currencies, spare))
        own = [column for column in coded if not re.search(_NOT_ITS_CURRENCY, squash(column.label))]
        rivals = own or ([] if "value_currency" in fields else coded)
        if len(set(map(_cells, rivals))) > 1:
            labels = " and ".join(repr(column.label[:30]) for column in rivals[:3])
            raise BadInputError(f"{labels} could each be the holdings' currency: {NAME_THE_COLUMNS}")
        placed |= dict.fromkeys(rivals[:1], "currency" if own else "value_currency")
    columns = [column.named(placed.get(column, column.field)) for column in columns]
    fields = {column.field for column in columns}
    if "price" in fields and [squash(c.label) for c in columns if c.field in ("shares", "value")] == ["amount"]:
        raise BadInputError("its amount may be a count of shares or their value: rename that column shares or value")
    if any(column.field == "value" and re.search(r"(?i)\b000|thousand", column.label) for column in columns):
        raise BadInputError("its values are in thousands: write them out, or remove that column")
    return columns if "ticker" in fields and fields & {"shares", "value"} else None


def may_be_money(column: FileColumn) -> bool:
    """Whether a column that is not read could say what a holding is worth."""
    return not column.field and column.label != UNUSED and not re.search(_NOT_ITS_WORTH, squash(column.label))


def _is_no_cost(column: FileColumn, columns: list[FileColumn]) -> bool:
    """`Entry` may be a date, and `Paid in` a currency. Of two costs or stops by one name, the first is read."""
    if column.field not in POSITIONS_FILE.optional:
        return False
    is_second = any(squash(other.label) == squash(column.label) for other in columns[: columns.index(column)])
    has_amount = any(re.search(r"\d", cell) and not is_date(cell) for cell in _cells(column))
    return is_second or (column.field != "stop" and bool(_cells(column)) and not has_amount)


def _cells(column: FileColumn) -> tuple[str, ...]:
    return tuple(cell for cell in column.sample if cell not in NULL_SPELLINGS and cell != column.label)


def _meaning(column: FileColumn) -> str | None:
    return next((field for field, words in _MONEY_WORDS.items() if re.search(words, squash(column.label))), None)


def _holds_venues(column: FileColumn) -> bool:
    cells = _cells(column)
    is_named = re.search("exchange|venue", squash(column.label)) and cells and not any(map(is_number, cells))
    return bool(is_named) or sum(listed_on("T", cell) is not None for cell in cells) * 2 >= max(len(cells), 1)


def _holds_sides(column: FileColumn) -> bool:
    """A lot's term, for tax, is long or short too."""
    is_named = re.fullmatch("(pos(ition)?)?(type|side)?|long(or)?short.*", squash(column.label))
    return bool(is_named) and {cell.lower() for cell in _cells(column)} - {"long", "cash"} == {"short"}


def _holds_currencies(column: FileColumn) -> bool:
    cells = _cells(column)
    is_named = re.search("currency|ccy", squash(column.label)) and cells and not any(map(is_number, cells))
    return bool(is_named) or sum(cell.lower() in CURRENCIES for cell in cells) * 2 > len(cells)
