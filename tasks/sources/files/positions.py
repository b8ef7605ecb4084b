"""A broker's export of positions, with its cash, totals, options and shorts."""

import math
import re
from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.portfolio.tables import POSITIONS, AssetKind
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.grid import Row
from regimes.tasks.sources.files.header import Column
from regimes.tasks.sources.files.numbers import read_numbers
from regimes.tasks.sources.files.table import Reader, Reading, Table
from regimes.tasks.sources.files.vocabulary import CURRENCIES, STATEMENT

_TEXTS = ("name", "asset_class", "side", "currency", "detail")
_TOTAL = r"(?i)^\W*((account|positions?|portfolio|grand|sub|net)[ -]?)?(totals?|summe|gesamt(summe|wert)?)\b"
# Not every currency's code: NOK is Nokia.
_MAJOR = "usd|eur|gbp|jpy|chf|cad|aud"
_CASH_SYMBOL = re.compile(rf"(?i)^\W*(f?cash|{_MAJOR}|[a-z]{{3}}xx)$|\bcash[ _:-]|[ _:-]cash\b|pending|money market")
_CASH_WORDS = re.compile(r"(?i)\bcash\b|money market|\bsweep\b|pending activity|margin balance|bargeld|guthaben")
_DERIVATIVE = re.compile(r"(?i)^(opt|fop|fut|war)$|option|future|warrant")
_FUTURE = re.compile(r"(?i)fut(ures?)?")
_SIGNS = {"€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "$": "$"}
_SIDES = {"long": 1, "l": 1, "buy": 1, "short": -1, "s": -1, "sell": -1}
_LARGEST = 1e15
_TOTAL_TOLERANCE = 0.005


def _read_positions(table: Table) -> Reading:
    limits.check_limit(table.collect(table.frame.select(pl.len())).item(), limits.MAX_POSITIONS, "positions")
    table.rewrite(**{field: pl.lit(None, pl.String) for field in _TEXTS if field not in table.types})
    # Some brokers star a symbol for a footnote.
    table.rewrite(ticker=pl.col("ticker").cast(pl.String).str.strip_chars("* "))
    numbers = read_numbers(table, ["shares", "value"])
    amounts = {
        field: numbers[field].fill_nan(None) if field in numbers else pl.lit(None) for field in ("shares", "value")
    }
    cells = {"ticker": table.symbols("ticker"), **{field: table.text(field) for field in _TEXTS}, **amounts}
    cells["written"] = pl.col("value") if "value" in table.types else pl.lit(None)
    schema = pl.Schema({name: pl.Float64 if name in amounts else pl.String for name in cells})
    reading = table.finish(schema, cells)
    rows = reading.rows.collect()
    is_absurd = pl.any_horizontal(pl.col("shares", "value").abs() > _LARGEST)
    if len(bad := rows.filter(pl.col("unreadable").is_not_null() | is_absurd)):
        # Without it every other weight would be wrong.
        raise BadInputError(f"line {bad['line'][0]} cannot be read: {bad['unreadable'][0] or 'it is too large'}")

    # Interactive Brokers can list a position once as a whole, and again lot by lot.
    detail = pl.col("detail").str.to_lowercase()
    rows = rows.remove((detail == "lot") & (detail == "summary").any().over("ticker"))
    words, shares = pl.coalesce("ticker", "name"), pl.col("shares")
    # A fund's name may begin with Total, and a spreadsheet's sum may have no words at all.
    has_no_count = shares.is_null() | (2 * shares).is_close(shares.sum())
    is_total = (words.str.contains(_TOTAL).fill_null(True) & has_no_count) | words.str.contains(f"{_TOTAL}\\W*$")
    totals, rows = rows.filter(is_total)["value"].drop_nulls(), rows.remove(is_total)
    rows = rows.with_columns(name=pl.coalesce("name", pl.format("line {}", "line")))
    is_blank = pl.all_horizontal(pl.col("shares", "value").is_null())
    cautions = [
        f"line {line} ({name}) has neither shares nor a value, and is left out"
        for line, name in rows.filter(is_blank).select("line", words).rows()
    ]
    in_label = _currency_in(table.labels.get("value", ""))
    held = pl.DataFrame([_position(row, in_label) for row in rows.remove(is_blank).to_dicts()], POSITIONS, orient="row")
    if held.is_empty():
        raise BadInputError("it lists no position with shares or a value")
    added = held["value"].sum()
    if len(totals) and not any(math.isclose(added, x, rel_tol=_TOTAL_TOLERANCE) for x in (*totals, totals.sum())):
        cautions.append(f"its total is {totals[-1]:,.2f}, but its positions add up to {added:,.2f}")
    return Reading(held.lazy(), reading.understood, tuple(cautions))


def _position(row: dict[str, Any], in_label: str | None) -> tuple[object, ...]:
    """A row of `POSITIONS`."""
    ticker, shares, value = row["ticker"] or row["name"], row["shares"], row["value"]
    stated = _currency_in(row["written"] or "") or in_label
    if _is_cash(row):
        own = row["currency"] or _currency_in(ticker)
        return ticker, AssetKind.CASH, None, shares if value is None else value, own, own if stated == "$" else stated
    if (side := _SIDES.get((row["side"] or "long").lower())) is None:
        raise BadInputError(f"line {row['line']} has {row['side']!r} as its side, which is neither long nor short")
    if side < 0 or (shares or 0) < 0 or (value or 0) < 0:
        shares, value = shares and -abs(shares), value and -abs(value)
    if _DERIVATIVE.search(row["asset_class"] or "") or re.match(r"(?i)(call|put) ", row["name"] or ""):
        name = ticker if re.search(r"\d{2}", ticker) else f"{ticker} (derivative)"  # listed under its underlying
        # A future's stated value is what it controls, which is no part of the account's worth.
        value = None if _FUTURE.fullmatch(row["asset_class"] or "") else value
        return name, AssetKind.DERIVATIVE, shares, value, row["currency"], stated
    return ticker, AssetKind.SECURITY, shares, value, row["currency"], stated


def _is_cash(row: dict[str, Any]) -> bool:
    """CASH and USD are tickers too, and a fund's name may speak of cash, but their shares are not worth 1 each."""
    ticker, shares, value = row["ticker"], row["shares"], row["value"]
    if shares and value is not None and abs(shares) != 1 and not math.isclose(shares, value, rel_tol=0.01):
        return False
    if ticker and _CASH_SYMBOL.search(ticker):
        return True
    is_described = _CASH_WORDS.search(f"{row['name']} {row['asset_class']}")
    is_at_par = bool(shares) and value is not None and math.isclose(shares, value, rel_tol=0.01)
    return bool(is_described and (not ticker or is_at_par or (row["asset_class"] or "").lower().startswith("cash")))


def _currency_in(text: str) -> str | None:
    codes = [word.upper() for word in re.findall(r"[a-z]+", text.lower()) if word in CURRENCIES]
    return next(iter(codes), None) or next((code for sign, code in _SIGNS.items() if sign in text), None)


def _arrange(columns: list[Column], _: list[Row]) -> list[Column] | None:
    fields = {column.field for column in columns}
    if "trade" in fields:
        raise BadInputError("it lists trades, not positions: export the positions instead")
    return columns if "ticker" in fields and fields & {"shares", "value"} else None


read_positions = Reader(STATEMENT, _arrange, _read_positions)
