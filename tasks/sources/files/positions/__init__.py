"""A broker's export of positions, with its cash, totals, options and shorts. It is read rightly, or refused."""

import math
import re
from functools import partial
from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.money.units import HUNDREDTHS, quoted_unit, unit_code
from regimes.core.portfolio.money import Money, unit_of
from regimes.core.portfolio.tables import POSITIONS, AssetKind
from regimes.core.prose import listed
from regimes.core.symbols import exchange_of, is_plain, listed_on, without_prefix
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.cells import FileColumn, is_date, is_number
from regimes.tasks.sources.files.columns import NAME_THE_COLUMNS, UNUSED
from regimes.tasks.sources.files.numbers import read_numbers
from regimes.tasks.sources.files.positions.columns import arrange_positions, may_be_money
from regimes.tasks.sources.files.positions.costs import read_costs
from regimes.tasks.sources.files.positions.statements import holdings_of
from regimes.tasks.sources.files.positions.totals import check_totals
from regimes.tasks.sources.files.table import FileTable, Reader
from regimes.tasks.sources.files.vocabulary import CURRENCIES, POSITIONS_FILE

_TEXTS = ("ticker", "name", "asset_class", "side", "currency", "value_currency", "exchange", "country", "detail")
_AMOUNTS = ("shares", "value", "price", "multiplier")
_WRITTEN = {"value": "written_value", "price": "written_price"}  # with any sign of a currency
_ROWS = pl.Schema(dict.fromkeys((*_TEXTS, *_WRITTEN.values()), pl.String) | dict.fromkeys(_AMOUNTS, pl.Float64))
_TOTAL = r"(?i)^\W*((account|positions?|portfolio|grand|sub|net)[ -]?)?(totals?|summe|gesamt(summe|wert)?)\b"
_OWN_TOTAL = r"(?i)\w (sub)?totals?\W*$"
_SECTION_TOTAL = rf"(?i)^\W*sub[ -]?total|{_OWN_TOTAL}|^total cash\W*$"
_WORTH = r"(?i)^(net liq|(net )?(account|portfolio|asset) value\W*$|net worth)"
# Not every currency's code: NOK is Nokia.
_MAJOR = "usd|eur|gbp|jpy|chf|cad|aud"
_CASH_SYMBOL = re.compile(rf"(?i)^\W*(f?cash|{_MAJOR}|[a-z]{{3}}xx)$|\bcash[ _:-]|[ _:-]cash\b|pending|money market")
_CASH_WORDS = re.compile(
    r"(?i)\bcash\b|money market|\bsweep\b|pending activity|margin balance|insured deposit|bargeld|guthaben"
)
_DERIVATIVE = re.compile(r"(?i)^(opt|fop|fut|war)$|option|future|warrant")
# The price of a bond is for 100 of its face value, and an option's for one share of many.
_PRICED_BY_THE_SHARE = re.compile(r"([A-Z&]{1,6}|\w+(?=\.))(-[A-Z]{1,4})?(\.[A-Z]{1,2})?")
_SIGNS = {
    r"GBp|\(p\)|(?i:pence)": "GBX", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", r"US\$": "USD", r"CA?\$": "CAD",
    r"AU?\$": "AUD", r"HK\$": "HKD", r"NZ\$": "NZD", r"S\$": "SGD", r"R\$": "BRL",
    **{rf"(?i)(?<![a-z]){code}(?![a-z])": code.upper() for code in sorted(CURRENCIES)}, r"\$": "$",
}  # fmt: skip
_SIDES = {"long": 1, "l": 1, "buy": 1, "short": -1, "s": -1, "sell": -1}
_LARGEST = 1e15
_WORDS = pl.coalesce("ticker", "name")


def _read_positions(table: FileTable, money: Money | None) -> pl.LazyFrame:
    rows = _rows(table)
    # A broker can list a position once as a whole, and again lot by lot.
    detail = pl.col("detail").str.to_lowercase()
    rows = rows.remove((detail == "lot") & (detail == "summary").any().over("ticker"))
    rows = rows.remove(_WORDS.str.contains("(?i)buying power") & pl.col("shares").is_null())
    rows, totals = _apart_from_totals(rows)
    if len(nameless := rows.filter(_WORDS.is_null())):
        raise BadInputError(f"line {nameless['line'][0]} has shares and no ticker: give it one, or remove it")
    rows = rows.with_columns(name=pl.coalesce("name", pl.format("line {}", "line")))
    is_blank = pl.all_horizontal(pl.col("shares", "value").is_null())
    blanks = rows.filter(is_blank)
    cash = [row["line"] for row in blanks.to_dicts() if _is_cash(row)]
    _refuse_stray_money(table, cash, [column for column in table.header.columns if column.label != UNUSED])
    spare = [column for column in table.header.columns if may_be_money(column) and "value" not in table.labels]
    _refuse_stray_money(table, [*totals["line"], *blanks["line"]], spare)

    labelled = {field: _currency_in(table.labels.get(field, "")) for field in _WRITTEN}
    schema = POSITIONS | {"line": pl.Int64, "is_future": pl.Boolean}
    lots = [_position(row, labelled) for row in rows.remove(is_blank).to_dicts()]
    costs, unused = read_costs(table, _AMOUNTS, [lot["line"] for lot in lots if lot["kind"] != AssetKind.CASH])
    for given in costs.values():
        given |= {name: _currency_in(given.get(name, "")) for name in ("cost_currency", "stop_currency")}
    # Kept from the cautions, which a watchlist shows too.
    table.notes["unused"] = "\n".join(unused)
    held = pl.from_dicts([lot | costs.get(lot["line"], {}) for lot in lots], schema)
    if held.is_empty():
        raise BadInputError("it lists no position with shares or a value")
    table.cautions += check_totals(held, totals, money)
    # A future's stated value is what it controls, which is no part of the account's worth.
    held = held.with_columns(value=pl.when(~pl.col("is_future")).then("value")).select(POSITIONS.names())
    for line, name in blanks.select("line", _WORDS).rows():
        table.cautions.append(f"line {line} ({name}) has neither shares nor a value, and is left out")
    unplaced = (repr(column.label[:30]) for _, column, _ in _numbers(table, list(rows["line"]), spare))
    table.notes["unplaced"] = listed(dict.fromkeys(unplaced))
    return held.lazy()


def _rows(table: FileTable) -> pl.DataFrame:
    limits.check_limit(table.collect(table.frame.select(pl.len())).item(), limits.MAX_POSITIONS, "positions")
    # Some brokers star a symbol for a footnote.
    table.rewrite(ticker=pl.col("ticker").cast(pl.String).str.strip_chars("* ").replace("--", None))
    try:
        numbers = read_numbers(table, _AMOUNTS)
    except BadInputError:  # the costs and stops may settle the decimal mark
        numbers = read_numbers(table, (*_AMOUNTS, *POSITIONS_FILE.optional))
    # A price only stands in for a value, and a holding without one is named.
    for field in ("price", "multiplier", *POSITIONS_FILE.optional):
        table.faults.pop(field, None)
    cells = {field: number.fill_nan(None) for field, number in numbers.items() if field in _AMOUNTS}
    cells["asset_class"] = table.text("asset_class").fill_null("")
    cells |= {written: pl.col(field) for field, written in _WRITTEN.items() if field in numbers}
    # The sum of a holding's lots may keep its ticker, and say what it is in a column that is not read.
    others = [column for column in table.header.columns if column.field in (None, *POSITIONS_FILE.optional)]
    unread = [table.sheet.cell(column).cast(pl.String) for column in others]
    says_total = pl.any_horizontal(False, *(cell.str.contains(r"(?i)^(sub)?totals?:?$") for cell in unread))
    is_sum = pl.col("line").is_in(table.collect(table.sheet.scan().filter(says_total))["line"].to_list())
    ticker = table.symbols("ticker", without_prefix)
    rows = table.finish(_ROWS, ticker=pl.when(is_sum).then(ticker + " TOTAL").otherwise(ticker), **cells).collect()
    is_absurd = pl.any_horizontal(pl.col(_AMOUNTS).abs() > _LARGEST)
    if len(bad := rows.filter(pl.col("unreadable").is_not_null() | is_absurd)):
        # Without it every other weight would be wrong.
        raise BadInputError(f"line {bad['line'][0]} cannot be read: {bad['unreadable'][0] or 'it is too large'}")
    return rows


def _apart_from_totals(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    # A fund's name may begin with Total, and a spreadsheet's sum may have no words at all.
    shares, is_named = pl.col("shares"), _WORDS.str.contains(f"{_TOTAL}|{_WORTH}|{_SECTION_TOTAL}")
    has_no_count = shares.is_null() | (2 * shares).is_close(shares.sum())
    is_total = (is_named.fill_null(True) & has_no_count) | _WORDS.str.contains(f"{_TOTAL}\\W*$")
    is_total |= pl.col("ticker").str.contains(_OWN_TOTAL).fill_null(False)
    # `Total cash` is the cash itself where no other row gives it.
    is_of_cash = _WORDS.str.contains(r"(?i)^(total cash|cash total)\W*$").fill_null(False)
    if not any(map(_is_cash, rows.remove(is_total).to_dicts())):
        is_total &= ~is_of_cash
    is_whole = _WORDS.str.contains(r"(?i)^\W*(account|portfolio|grand|net)")
    totals = rows.filter(is_total).with_columns(is_subtotal=_WORDS.str.contains(_SECTION_TOTAL) & ~is_whole)
    return rows.remove(is_total), totals


def _numbers(table: FileTable, lines: list[int], columns: list[FileColumn]) -> list[tuple[int, FileColumn, str]]:
    """Those that stand on these lines in these columns."""
    cells = {str(at): table.sheet.cell(column).cast(pl.String) for at, column in enumerate(columns)}
    rows = table.collect(table.sheet.scan().filter(pl.col("line").is_in(lines)).select("line", **cells)).rows()
    found = ((line, column, cell) for line, *row in rows for column, cell in zip(columns, row, strict=True))
    return [one for one in found if one[2] and is_number(one[2]) and "%" not in one[2] and re.search("[1-9]", one[2])]


def _refuse_stray_money(table: FileTable, lines: list[int], columns: list[FileColumn]) -> None:
    if found := _numbers(table, lines, columns):
        line, column, cell = found[0]
        raise BadInputError(
            f"line {line} has {cell} under {column.label[:30]!r}, which is not known to be its value: "
            f"move it or rename that column value, or {NAME_THE_COLUMNS}"
        )


def _position(row: dict[str, Any], labelled: dict[str, str | None]) -> dict[str, Any]:
    """A row of `POSITIONS`, with its `line` and `is_future`."""
    ticker, shares, value, asset_class = row["ticker"] or row["name"], row["shares"], row["value"], row["asset_class"]
    if re.search(r"\d[-/.]\w+[-/.]\d", ticker) and is_date(ticker):
        raise BadInputError(f"line {row['line']} has a date as its ticker: export the positions without their lots")
    in_value, in_price = (_currency_in(row[_WRITTEN[field]] or "") or labelled[field] for field in labelled)
    stated, own = _code(row, "value_currency") or in_value, _code(row, "currency")
    own = own or (in_price if in_price != "$" else None)
    is_future = bool(re.fullmatch(r"(?i)fut(ures?)?", asset_class)) or ticker.startswith("/")
    is_derivative = is_future or _DERIVATIVE.search(asset_class) or re.match(r"(?i)(call|put) ", row["name"])
    is_bond = re.fullmatch(r"(?i)bonds?|bills?", asset_class)
    is_by_share = not (is_derivative or is_bond) and _PRICED_BY_THE_SHARE.fullmatch(ticker)
    size = row["multiplier"] or (1 if is_by_share else None)
    if shares and row["price"] and size:
        by_price = shares * abs(row["price"]) * size
        # London quotes in pence or pounds.
        if value is None and (own or quoted_unit(ticker, exchange_of(ticker), None, "").code not in HUNDREDTHS):
            value, stated = by_price, own or stated
        elif (
            value
            and unit_code(own) in HUNDREDTHS
            and not stated
            and math.isclose(abs(by_price / value), 100, rel_tol=0.1)
        ):
            stated = unit_of(own or "").currency
        elif value and is_by_share and math.isclose(abs(math.log10(abs(by_price / value))), 3, abs_tol=0.01):
            raise BadInputError(
                f"on line {row['line']}, shares times price is {by_price:,.2f}, but the value is {value:,.2f}: "
                "write all numbers with one decimal mark"
            )
    held = {"line": row["line"], "is_future": is_future, "is_value_given": row["value"] is not None}
    if _is_cash(row | {"value": value}):
        own = own or _currency_in(ticker)
        amount = {"value": shares if value is None else value, "value_currency": own if stated == "$" else stated}
        return held | amount | {"ticker": ticker, "kind": AssetKind.CASH, "currency": own}
    if (side := _SIDES.get((row["side"] or "long").lower())) is None:
        raise BadInputError(f"line {row['line']} has {row['side']!r} as its side, which is neither long nor short")
    if side < 0 or (shares or 0) < 0 or (value or 0) < 0:
        shares, value = shares and -abs(shares), value and -abs(value)
    price = abs(row["price"] * size) if row["price"] and size else None
    held |= {"shares": shares, "value": value, "price": price, "currency": own, "value_currency": stated}
    if is_derivative:
        name = ticker if re.search(r"\d{2}", ticker) else f"{ticker} (derivative)"  # listed under its underlying
        return held | {"ticker": name, "kind": AssetKind.DERIVATIVE}
    symbol, own = _listing(row, own) if row["ticker"] else (ticker, own)
    return held | {"ticker": symbol, "kind": AssetKind.SECURITY, "currency": own, "country": row["country"]}


def _listing(row: dict[str, Any], own: str | None) -> tuple[str, str | None]:
    """The symbol where it trades, and the currency: T on the TSX is not AT&T, and the coin BTC is not the fund."""
    ticker, venue = row["ticker"], row["exchange"]
    if re.match(r"(?i)crypto", row["asset_class"]) and is_plain(ticker):
        return f"{ticker}-{own or 'USD'}", own
    if venue in (None, "SMART") or " " in ticker:  # a way to route an order, and no place
        return ticker, own
    if symbol := listed_on(ticker, venue):
        return symbol, own or ("USD" if is_plain(symbol) else None)
    # A value in US dollars may be any listing's, converted.
    if not own and (stated := _code(row, "value_currency")) != "USD":
        own = stated
    if own or not is_plain(ticker):
        return ticker, own
    raise BadInputError(
        f"line {row['line']} has {venue[:30]!r} as its exchange, which does not say what {ticker} is priced in: "
        f"add a currency column, or {NAME_THE_COLUMNS}"
    )


def _is_cash(row: dict[str, Any]) -> bool:
    """CASH and USD are tickers too, and a fund's name may speak of cash, but their shares are not worth 1 each."""
    ticker, shares, value = row["ticker"], row["shares"], row["value"]
    if shares and value is not None and abs(shares) != 1 and not math.isclose(shares, value, rel_tol=0.01):
        return False
    if ticker and _CASH_SYMBOL.search(ticker):
        return True
    is_described = _CASH_WORDS.search(f"{row['name']} {row['asset_class']}")
    is_at_par = bool(shares) and value is not None and math.isclose(shares, value, rel_tol=0.01)
    return bool(is_described and (not ticker or is_at_par or row["asset_class"].lower().startswith("cash")))


def _code(row: dict[str, Any], field: str) -> str | None:
    if not (text := row[field]):
        return None
    if code := _currency_in(text) or (re.fullmatch("[A-Za-z]{3,4}", text) and text.upper()):
        return str(code)
    raise BadInputError(f"line {row['line']} has {text[:30]!r} as its currency: write a code such as USD")


def _currency_in(text: str) -> str | None:
    """`$` is any dollar."""
    if not text.strip("0123456789.,- "):
        return None
    return next((code for sign, code in _SIGNS.items() if re.search(sign, text)), None)


def reader_with(money: Money | None) -> Reader:
    """With rates, a total over several currencies is checked too."""
    return Reader(POSITIONS_FILE, arrange_positions, partial(_read_positions, money=money), holdings_of)


read_positions = reader_with(None)
