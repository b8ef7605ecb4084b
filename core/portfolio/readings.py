"""Tests what a file's values are in against the stored closes: pounds or pence, and the listing's or the account's."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.money.units import HUNDREDTHS, PENCE, WHOLE_UNITS, Quoted, quoted_unit
from regimes.core.portfolio.money import ANY_DOLLAR, Money, Units, held_in, is_same_money, unit_of
from regimes.core.portfolio.tables import AssetKind
from regimes.core.portfolio.valuing import holding_name
from regimes.core.prose import listed
from regimes.core.symbols import exchange_of

Lot = dict[str, Any]
Closes = Mapping[str, Sequence[float]]
"""Those at which a file may have valued each ticker."""

# Less than the smallest common split, 3 for 2.
FAR_PRICE_RATIO = 1.4
# In logs: a broker's prices and rates are of another hour.
_SAME = 0.02
# Hardly a share in London costs more.
_MOST_POUNDS = 1000


def with_converted_values(
    rows: pl.DataFrame, closes: Closes, units: Units, money: Money, asked: str
) -> tuple[pl.DataFrame, list[str]]:
    """Gives a column of bare values its `value_currency`, where the prices show that all are in one.

    That may be the account's, which is `money`'s, or one that the file names. The currency `asked` for only converts,
    so a file that fits it alone is refused.
    """
    lots = rows.to_dicts()
    bare = [lot for lot in lots if lot["is_value_given"] and not lot["value_currency"]]
    named = {money.currency, *filter(None, (held_in(lot, units) for lot in lots))}
    priced = [(lot, *found) for lot in bare if (found := _prices_of(lot, closes, units))]
    # For each currency and lot, how far off its prices the value is in that currency, and in its own.
    misses: dict[str, list[tuple[str, float, float]]] = {}
    for code in sorted(named | {asked}):
        if priced and all(money.worth(code, own) for _, own, _ in priced):
            misses[code] = [
                (own, _miss(_per_share(lot) * (money.worth(code, own) or 1), prices), _miss(_per_share(lot), prices))
                for lot, own, prices in priced
            ]
    best = min(misses, key=lambda code: sum(one[1] for one in misses[code]), default="")
    if not (telling := [(miss, as_own) for own, miss, as_own in misses.get(best, ()) if own != best]):
        return rows, []
    noise, gain = median(miss for miss, _ in telling), fmean(as_own - miss for miss, as_own in telling)
    if gain <= noise + _SAME or noise > math.log(FAR_PRICE_RATIO):
        return rows, []
    names = listed(dict.fromkeys(lot["ticker"] for lot in bare if _own_code(lot, units) != best))
    advice = f"name the currency in their heading, such as value ({best})"
    if noise > _SAME or best not in named:
        raise BadInputError(f"the values of {names} seem not to be in the currency that each trades in: {advice}")
    for lot in bare:
        lot["value_currency"] = best
    said = f"the values of {names} are taken to be in {best}, which fits the prices: to be sure, {advice}"
    return pl.from_dicts(lots, rows.schema), [said]


def _prices_of(lot: Lot, closes: Closes, units: Units) -> tuple[str, list[float]] | None:
    """A lot's own money, and what a share may be worth in it: by the stored closes, or else by the file's price."""
    if not (lot["shares"] and lot["value"] and (own := _own_code(lot, units))):
        return None
    prices = _stored(lot, closes, units)
    # A price that matches the value may have been converted with it.
    if not prices and lot["price"] and _miss(_per_share(lot), [lot["price"]]) > _SAME:
        prices = [lot["price"]]
    factors = {factor / unit_of(own).factor for factor in (1, _usual_unit(lot, units).factor)}
    return (own, [price * factor for price in prices for factor in factors]) if prices else None


def _own_code(lot: Lot, units: Units) -> str | None:
    """As `held_in`, but pence where the file says so."""
    code = unit_of(lot["currency"] or "").code
    return code if code in HUNDREDTHS else held_in(lot, units)


def with_hundredths(
    rows: pl.DataFrame, closes: Closes, units: Units, money: Money
) -> tuple[pl.DataFrame, Units, list[str]]:
    """Brokers write GBP beside prices in pence, so only a value shows that closes taken for pence are pounds.

    The rows come from `with_value_currencies`.
    """
    lots, whole, mislabelled, unclear = rows.to_dicts(), dict[str, Quoted](), list[str](), dict[str, Quoted]()
    for lot in lots:
        ticker, code, unit = lot["ticker"], lot["value_currency"], _usual_unit(lot, units)
        if not (unit.code in HUNDREDTHS and lot["shares"] and lot["value"] and code):
            continue
        is_by_price = not lot["is_value_given"] and code == unit.currency
        prices, rate = _stored(lot, closes, units), money.worth(code, unit.currency)
        if not (prices and rate):
            unclear |= {ticker: unit} if is_by_price else {}
            continue
        miss = _miss(_per_share(lot) * rate, prices)
        if miss > _miss(_per_share(lot) * rate / unit.factor, prices):
            continue
        is_dear = min(prices) >= _MOST_POUNDS
        if is_by_price and (is_dear or not unit.is_assumed):
            lot["value_currency"] = unit.code
            mislabelled += [ticker] * unit.is_assumed
        elif unit.is_assumed:
            # A bare value may be in pence too.
            is_stated = lot["is_value_given"] and not lot["is_guess"]
            is_borne_out = is_stated and not is_dear and miss < math.log(FAR_PRICE_RATIO)
            (whole if is_borne_out else unclear)[ticker] = unit
    if unclear:
        unit = next(iter(unclear.values()))
        pounds, pence = unit.currency, _hundredths(unit)
        raise BadInputError(
            f"{listed(unclear)} may be priced in {pounds} or in {pence}, whatever the file calls it: write {unit.code} "
            f"as the currency of a price in {pence}, give the holding's worth under value ({pounds}), or give the "
            f"universe a currency column with {WHOLE_UNITS.get(pounds, pounds)} or {unit.code}"
        )
    advice = "if they are not, give the universe a currency column"
    cautions = [
        f"the stored prices of {ticker} are taken to be in {unit.currency} and not in {_hundredths(unit)}, "
        f"as its value shows: {advice}"
        for ticker, unit in whole.items()
    ]
    cautions += [
        f"the prices of {ticker} are too high for {units[ticker].currency}, "
        f"and are taken to be in {_hundredths(units[ticker])}: {advice}"
        for ticker in dict.fromkeys(mislabelled)
    ]
    units = {**units, **{ticker: Quoted(unit.currency) for ticker, unit in whole.items()}}
    return pl.from_dicts(lots, rows.schema), units, cautions


def _usual_unit(lot: Lot, units: Units) -> Quoted:
    """The home's for the lot, or that of its exchange, unless the file puts it in another currency."""
    ticker, own = lot["ticker"], lot["currency"]
    unit = units.get(ticker) or quoted_unit(ticker, exchange_of(ticker), None, "")
    is_other = lot["kind"] != AssetKind.SECURITY or (own and not is_same_money(unit.code, own))
    return unit_of(own or ANY_DOLLAR) if is_other else unit


def _stored(lot: Lot, closes: Closes, units: Units) -> Sequence[float]:
    return closes.get(holding_name(lot, units), ()) if lot["kind"] == AssetKind.SECURITY else ()


def _per_share(lot: Lot) -> float:
    return float(abs(lot["value"] / lot["shares"]))


def _miss(price: float, prices: Sequence[float]) -> float:
    return min(abs(math.log(price / one)) for one in prices)


def _hundredths(unit: Quoted) -> str:
    return "pence" if unit.code == PENCE else f"hundredths of {unit.currency}"
