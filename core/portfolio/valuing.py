"""From a file's positions to one row a holding, with its value and whether its risk can be measured."""

from typing import Any

import polars as pl

from regimes.core.portfolio.currencies import is_same_money, quoted_in, worth
from regimes.core.portfolio.tables import IS_MEASURED, AssetKind, HoldingStatus
from regimes.core.symbols import is_plain

CASH = "(cash)"


def valued(positions: pl.DataFrame, quotes: pl.DataFrame, currency: str) -> pl.DataFrame:
    """Lots of one ticker add up. `quotes` has a row for each ticker that the home knows, with its `status`."""
    known = quotes.rows_by_key("ticker", named=True, unique=True)
    lots = [_lot(position, known.get(position["ticker"]), currency) for position in positions.iter_rows(named=True)]
    schema = pl.Schema({"ticker": pl.String, "status": pl.String, "shares": pl.Float64, "value": pl.Float64})
    amounts = (pl.when(pl.col(name).is_not_null().all()).then(pl.sum(name)) for name in ("shares", "value"))
    holdings = pl.DataFrame(lots, schema, orient="row").group_by("ticker", "status", maintain_order=True).agg(amounts)
    # A holding with no current row shows none of an older one's figures.
    return holdings.join(quotes.filter(IS_MEASURED).drop("status"), "ticker", "left", maintain_order="left")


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


def holding_name(position: dict[str, Any], quoted: str | None) -> str:
    """T in Toronto is not T in New York, and must not show its figures."""
    ticker, own = position["ticker"], position["currency"]
    return f"{ticker} (in {own})" if own and not is_same_money(quoted, own) else str(ticker)


def _lot(
    position: dict[str, Any], quote: dict[str, Any] | None, currency: str
) -> tuple[str, HoldingStatus, float | None, float | None]:
    ticker, shares, own = position["ticker"], position["shares"], position["currency"]
    quote = quote if position["kind"] == AssetKind.SECURITY else None
    # A symbol with no suffix says nothing of its currency until the home knows it.
    usual = own or (None if is_plain(ticker) else quoted_in(ticker, None, None))
    quoted = quoted_in(ticker, quote["exchange"], quote["currency"]) if quote else usual
    stated = position["value_currency"] or own
    if stated == "$" and (own or quoted or "").endswith("D"):
        stated = own or quoted
    rate = worth(stated or currency, currency)
    given = position["value"] * rate if rate and position["value"] is not None else None
    if position["kind"] == AssetKind.CASH:
        if given is None:
            return f"(cash in {stated})", HoldingStatus.OTHER_CURRENCY, None, None
        return CASH, HoldingStatus.CASH, None, given
    if quote and (name := holding_name(position, quoted)) != ticker:
        status = HoldingStatus.UNKNOWN if worth(own, currency) else HoldingStatus.OTHER_CURRENCY
        return name, status, shares, given
    if quote is None and (not quoted or worth(quoted, currency)):
        return ticker, HoldingStatus.UNKNOWN, shares, given
    if quote is None or not (unit := worth(quoted, currency)) or (shares is None and given is None):
        # Unless the file says otherwise, a foreign holding's value may be in its own currency.
        return ticker, HoldingStatus.OTHER_CURRENCY, shares, given if stated else None
    is_priced = shares is not None and quote["close"] is not None and quote["status"] != HoldingStatus.NOT_TRADING
    return ticker, quote["status"], shares, shares * quote["close"] * unit if is_priced else given
