"""Sets a file's costs and stops against the stored prices: of a share or in all, in which unit, and of which shares."""

import datetime as dt
import math
from collections import defaultdict
from collections.abc import Collection
from statistics import median
from typing import Any, cast

import polars as pl

from regimes.core.money.units import HUNDREDTHS, Quoted
from regimes.core.portfolio.money import Units, is_same_money
from regimes.core.portfolio.readings import FAR_PRICE_RATIO
from regimes.core.portfolio.tables import LEVELS, AssetKind
from regimes.core.portfolio.valuing import holding_name
from regimes.core.prose import listed

Lot = dict[str, Any]
Cautions = defaultdict[str, list[str]]
"""The tickers that each sentence names."""

# How many times off the closes a file's costs are when a reading of them is likely, still possible, and absurd.
_LIKELY, _POSSIBLE, _ABSURD = 2, 4, 20
# A cost may lie a little outside the stored prices, with its fees.
_NEAR_THE_RANGE = 1.25
_RECENT_SPLIT, _YEAR = dt.timedelta(60), dt.timedelta(365)


def in_quoted_units(
    rows: pl.DataFrame, bars: pl.DataFrame, units: Units, currency: str, cautions: Cautions
) -> pl.DataFrame:
    """`POSITIONS`, with each `cost` and `stop` the price of one share, in the unit of its ticker's `bars`.

    The rows also have `is_listed` and their `own_value`. `currency` is the book's.
    """
    lots, spans = rows.to_dicts(), bars.group_by("ticker").agg(pl.last("close"), pl.min("low"), pl.max("high"))
    prices = spans.rows_by_key("ticker", named=True, unique=True)
    for lot in lots:
        lot |= {"close": None, "unit": None} | (
            {"unit": units[lot["ticker"]], **prices.get(lot["ticker"], {})} if lot["is_listed"] else {}
        )
    # A split throws both readings off.
    split = set(bars.filter(pl.col("split").is_not_null(), pl.col("date") > pl.max("date") - _RECENT_SPLIT)["ticker"])
    for heading in dict.fromkeys(lot["cost_heading"] for lot in lots if lot["cost_heading"]):
        _settle_heading(heading, [lot for lot in lots if lot["cost_heading"] == heading], split, cautions)
    for lot in lots:
        # Brokers give totals in the account's currency, and prices in the ticker's.
        usual = [lot["currency"], lot["value_currency"]][:: -1 if lot["is_cost_total"] else 1]
        codes = {"cost": lot["cost_currency"] or usual[0] or usual[1], "stop": lot["stop_currency"]}
        lot |= {"cost": _cost_of_a_share(lot, lot["is_cost_total"]), "stop": _in_nearest_unit(lot, lot["stop"])}
        for name, code in codes.items():
            if lot[name] and code and lot["unit"] and not is_same_money(lot["unit"].code, code):
                cautions[f"the {name} of {{}} is not in the currency of its prices, and is left out"] += [lot["ticker"]]
                lot[name] = None
        if (
            lot["cost"]
            and lot["is_cost_total"]
            and not codes["cost"]
            and lot["unit"]
            and lot["unit"].currency != currency
        ):
            cautions["the total cost of {} is taken to be in the currency of its prices"] += [lot["ticker"]]
        if lot["stop_percent"] and lot["cost"]:
            lot["stop"] = lot["cost"] * (1 - _side(lot) * lot["stop_percent"] / 100)
        elif lot["stop_percent"]:
            cautions["the stop of {} is a percentage of no known cost, and is not watched"] += [lot["ticker"]]
    return pl.from_dicts(lots, rows.schema)


def _settle_heading(heading: str, lots: list[Lot], split: set[str], cautions: Cautions) -> None:
    """`cost` is a share's and `cost basis` a total, unless more lots were at a traded price by the other reading."""
    is_total = lots[0]["is_cost_total"]
    priced = [lot for lot in lots if lot["close"] and _count(lot) not in (None, 1) and lot["ticker"] not in split]
    if not priced:
        return
    readings = (is_total, not is_total)
    fits, other_fits = (sum(_off_the_range(lot, each) <= _NEAR_THE_RANGE for lot in priced) for each in readings)
    usual, other = (
        median(_times_off(_cost_of_a_share(lot, each), lot["close"]) for lot in priced) for each in readings
    )
    is_in_question = other <= _POSSIBLE or (usual > _ABSURD and other < usual)
    is_other = other_fits > fits or (not fits and usual > _POSSIBLE and other <= _LIKELY)
    is_settled = is_other or fits > other_fits or not is_in_question or usual <= (_ABSURD if fits else _POSSIBLE)
    is_total ^= is_other
    for lot in priced if is_settled else ():
        if _off_the_range(lot, is_total) > _POSSIBLE and _off_the_range(lot, not is_total) <= _NEAR_THE_RANGE:
            cautions["the cost of {} may be a share's or a total, unlike the others, and is left out"] += [
                lot["ticker"]
            ]
            lot["cost"] = None
    for lot in lots:
        lot |= {"is_cost_total": is_total, "cost": lot["cost"] if is_settled else None}
    taken = f"is taken as {'a total' if is_total else 'the cost of one share'}"
    said = taken if is_settled else "may be a share's or a total, and is left out"
    if is_other or is_in_question:
        cautions[f"{{}} {said}: to be sure, name it average_cost or total_cost"] += [repr(heading)]


def _off_the_range(lot: Lot, is_total: bool) -> float:
    """How many times its cost is beyond all of the stored prices, or 1."""
    cost: Any = _cost_of_a_share(lot, is_total)
    return _times_off(cost, min(max(cost, lot["low"]), lot["high"]))


def _cost_of_a_share(lot: Lot, is_total: bool) -> float | None:
    count = _count(lot) if is_total else 1
    if not (lot["cost"] and count and lot["kind"] == AssetKind.SECURITY):
        return None
    return _in_nearest_unit(lot, lot["cost"] / count)


def _count(lot: Lot) -> float | None:
    """A value alone stands for the shares that it buys at the newest close."""
    if lot["shares"] is None and lot["own_value"] and lot["close"]:
        return float(abs(lot["own_value"]) / lot["close"] / lot["unit"].factor)
    return abs(lot["shares"] or 0) or None


def _in_nearest_unit(lot: Lot, price: float | None) -> float | None:
    """Files mix pounds and pence, whatever they call them."""
    if not (price and lot["close"] and lot["unit"] and _has_hundredths(lot["unit"])):
        return price
    other = price * 100 if lot["unit"].code in HUNDREDTHS else price / 100
    return min(price, other, key=lambda one: _times_off(one, lot["close"]))


def _has_hundredths(unit: Quoted) -> bool:
    return unit.code in HUNDREDTHS or unit.code == "GBP"


def levels_of(
    rows: pl.DataFrame,
    bars: pl.DataFrame,
    units: Units,
    saved_on: dt.date,
    settled: Collection[str],
    cautions: Cautions,
) -> pl.DataFrame:
    """`LEVELS`, from the lots. Those of the `settled` tickers are known to be in the newest shares."""
    by_name, histories, found = defaultdict(list), bars.partition_by("ticker", as_dict=True), []
    for lot in rows.to_dicts():
        if lot["kind"] != AssetKind.CASH and _size(lot):
            by_name[holding_name(lot, units)].append(lot)
    for name, lots in by_name.items():
        if any(lot["cost"] or lot["stop"] for lot in lots):
            history = histories.get((name,))
            level = _combined(
                name, lots, history["close"][-1] * units[name].factor if history is not None else 1, cautions
            )
            if history is not None:
                level |= _doubts(level, history, saved_on, name in settled, cautions)
            found.append(level)
    return pl.DataFrame(found, LEVELS)


def _combined(name: str, lots: list[Lot], price: float, cautions: Cautions) -> Lot:
    counts = [lot["shares"] or (lot["own_value"] or lot["value"]) / price for lot in lots]
    side, cost = math.copysign(1, sum(counts)), None
    held = [lot for lot in lots if _side(lot) == side and sum(counts)]
    if len(held) < len(lots):
        cautions["{} is both long and short, so it has no cost, and only the larger side's stops count"] += [name]
    elif all(lot["cost"] for lot in lots):
        cost = sum(lot["cost"] * count for lot, count in zip(lots, counts, strict=True)) / sum(counts)
    elif any(lot["cost"] for lot in lots):
        cautions["some lots of {} have no cost, so it has no gain"] += [name]
    stops = sorted({round(lot["stop"], 6) for lot in held if lot["stop"]}, reverse=side > 0)
    first, further = stops[0] if stops else None, stops[1:] or None
    return {"ticker": name, "side": side, "cost": cost, "stop": first, "further_stops": further}


def _doubts(level: Lot, bars: pl.DataFrame, saved_on: dt.date, is_settled: bool, cautions: Cautions) -> Lot:
    name, cost, stop, side = level["ticker"], level["cost"], level["stop"], level["side"]
    newest, splits = bars.row(-1, named=True), bars.drop_nulls("split")["date"]
    outdated = None if is_settled else max(splits.filter(splits > saved_on), default=None)
    is_past = bool(stop) and side * (newest["close"] - stop) <= 0
    # No one sets a stop that every bar has passed, so that takes less to doubt.
    of_stop = outdated or (stop and _split_after(stop, bars, is_stop=True, share=0.1 if is_past else 0.4))
    of_cost = of_stop or (cost and _split_after(cost, bars, is_stop=False, share=0.4))
    year = bars.filter(pl.col("date") > newest["date"] - _YEAR)
    is_slip = bool(stop) and stop < min(year["low"]) / _POSSIBLE
    is_far = is_past and _times_off(stop, newest["close"]) > FAR_PRICE_RATIO
    causes = {
        "the cost or stop of {} may be from before a split, and is not used: write it as it is after it": of_cost,
        "the stop of {} is far below any price, and is not watched: write a price, or 8% of the cost": is_slip,
        "the cost or stop of {} is far from its prices: a split may lie between them": (
            is_far or (cost or 0) > FAR_PRICE_RATIO * max(bars["high"])
        ),
        "{} split in the last 60 days: be sure that its shares, cost and stop are from after that": (
            len(splits) and splits[-1] > newest["date"] - _RECENT_SPLIT and not is_settled
        ),
    }
    for words in [words for words, holds in causes.items() if holds][:1]:
        cautions[words] += [name]
    return {"unsure_split": of_cost or None, "is_stop_unsure": bool(of_stop) or is_slip}


def _split_after(price: float, bars: pl.DataFrame, *, is_stop: bool, share: float) -> dt.date | None:
    """A split that explains a price beyond all that the newest shares have had, by that `share` of it in logs."""
    ratio, splits = 1.0, bars.with_row_index().drop_nulls("split").reverse()
    for place, split, close in splits["index", "split", "close"].rows():
        ratio *= split
        # A stop was set near the price of its time, and a cost may be of any time.
        span = bars[max(place - 1, 0) :] if is_stop else bars
        edge = max(span["high"]) if ratio > 1 else min(span["low"])
        is_beyond = _times_off(ratio, 1) > 1.1 and math.log(price / edge, ratio) > share
        if is_beyond and (not is_stop or _times_off(price / ratio, close) <= _LIKELY):
            return cast(dt.date, bars["date"][place])
    return None


def _size(lot: Lot) -> float:
    return float((lot["value"] if lot["shares"] is None else lot["shares"]) or 0)


def _side(lot: Lot) -> float:
    return math.copysign(1, _size(lot))


def _times_off(price: Any, other: float) -> float:
    return float(max(price / other, other / price))


def sentences(cautions: Cautions) -> list[str]:
    return [words.format(listed(dict.fromkeys(names))) for words, names in cautions.items() if names]
