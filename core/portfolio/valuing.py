"""From a file's positions to one row a holding, with its value and whether its risk can be measured."""

from typing import Any

import polars as pl

from regimes.core.portfolio.money import Money, Units, held_in, is_same_money, unit_of
from regimes.core.portfolio.tables import IS_MEASURED, AssetKind, HoldingStatus

CASH = "(cash)"
_LOTS = pl.Schema(
    {"ticker": pl.String, "status": pl.String, "shares": pl.Float64, "value": pl.Float64, "currency": pl.String}
)
_RATES = pl.Schema({"currency": pl.String, "rate": pl.Float64, "rate_date": pl.Date, "is_stale": pl.Boolean})


def valued(positions: pl.DataFrame, quotes: pl.DataFrame, units: Units, money: Money) -> pl.DataFrame:
    """Lots of one ticker add up. `quotes` has a row for each ticker that the home knows, with its `status`."""
    known = quotes.rows_by_key("ticker", named=True, unique=True)
    lots = [_lot(position, known.get(position["ticker"]), units, money) for position in positions.to_dicts()]
    amounts = (pl.when(pl.col(name).is_not_null().all()).then(pl.sum(name)) for name in ("shares", "value"))
    holdings = pl.DataFrame(lots, _LOTS, orient="row").group_by("ticker", "status", "currency", maintain_order=True)
    rates = pl.DataFrame([{"currency": own, **money.rate(own)} for own in {lot[-1] for lot in lots}], _RATES)
    rates = rates.select(
        "currency",
        "rate",
        rate_date=pl.when(pl.col("currency") != money.currency).then("rate_date"),
        is_rate_stale="is_stale",
    )
    codes = {ticker: units[ticker].code for ticker in known}
    return (
        holdings.agg(amounts)
        .with_columns(quoted_in=pl.col("ticker").replace_strict(codes, default=None, return_dtype=pl.String))
        .join(rates, "currency", "left", maintain_order="left")
        # A holding with no current row shows none of an older one's figures.
        .join(quotes.filter(IS_MEASURED).drop("status"), "ticker", "left", maintain_order="left")
    )


def with_gains(holdings: pl.DataFrame, levels: pl.DataFrame, quotes: pl.DataFrame) -> pl.DataFrame:
    """Adds the `LEVELS`, and sets them against the close of each holding that still trades, measured or not."""
    is_trading = ~pl.col("status").is_in([HoldingStatus.UNKNOWN.value, HoldingStatus.NOT_TRADING.value])
    levels = levels.join(quotes.filter(is_trading).select("ticker", price="close"), "ticker", "left")
    side, price, cost = pl.col("side"), pl.col("price"), pl.when(pl.col("unsure_split").is_null()).then("cost")
    return holdings.join(levels, "ticker", "left", maintain_order="left").with_columns(
        gain=side * (price / cost - 1),
        gain_value=(pl.col("value") * (1 - cost / price)).round(2),
        to_stop=pl.when(~pl.col("is_stop_unsure")).then(side * (1 - pl.col("stop") / price)),
    )


def holding_name(position: dict[str, Any], units: Units) -> str:
    """T in Toronto is not T in New York, and must not show its figures."""
    ticker, own = position["ticker"], position["currency"]
    is_other = own and ticker in units and not is_same_money(units[ticker].code, own)
    return f"{ticker} (in {own})" if is_other else str(ticker)


def _lot(
    position: dict[str, Any], quote: dict[str, Any] | None, units: Units, money: Money
) -> tuple[str, HoldingStatus, float | None, float | None, str]:
    ticker, shares, stated = position["ticker"], position["shares"], position["value_currency"]
    rate, stated = money.worth(stated), unit_of(stated or money.currency).currency
    given = position["value"] * rate if rate and position["value"] is not None else None
    currency = held_in(position, units) or stated
    status = HoldingStatus.UNKNOWN if money.worth(currency) else HoldingStatus.OTHER_CURRENCY
    if position["kind"] == AssetKind.CASH:
        name = CASH if currency == money.currency else f"(cash in {currency})"
        status = HoldingStatus.CASH if money.worth(currency) else status
    else:
        name = holding_name(position, units) if position["kind"] == AssetKind.SECURITY else ticker
        if quote and name == ticker and position["kind"] == AssetKind.SECURITY and money.worth(currency):
            status = quote["status"]
            if shares is not None and quote["close"] is not None and status != HoldingStatus.NOT_TRADING:
                return name, status, shares, shares * quote["close"] * money.worth(units[ticker].code), currency
    if given is None and position["value"] is not None and (shares is None or not money.worth(stated)):
        # It is the value's own currency that is unclear, or has no rate.
        return name, HoldingStatus.OTHER_CURRENCY, shares, None, currency if money.worth(stated) else stated
    return name, status, shares, given, currency
