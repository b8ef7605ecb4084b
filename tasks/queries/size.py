"""How many shares of a ticker risk a chosen part of an account, and what they do to the book."""

import datetime as dt
import math
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN
from regimes.core.errors import BadInputError
from regimes.core.portfolio.book import DECIMALS, Totals
from regimes.core.portfolio.currencies import quoted_in, worth
from regimes.core.portfolio.sizing import position
from regimes.core.portfolio.tables import POSITIONS, AssetKind
from regimes.core.verdict.ticker import Row
from regimes.tasks.compute.portfolio import assess
from regimes.tasks.queries.findings import Finding, Kind
from regimes.tasks.queries.portfolio import book_findings, checked_day, held_positions, home_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.tickers import Listing, find_ticker, row_on

_COIN_DECIMALS = 6
_LARGE_SHARE_OF_VOLUME = 0.01


@dataclass(frozen=True)
class Size:
    """Prices are as the ticker is quoted, and sums of money are in `currency`."""

    ticker: str
    price_date: dt.date
    close: float
    atr: float
    stop: float
    shares: float
    """Negative for a short."""
    currency: str
    account: float
    value: float
    weight: float
    money_at_risk: float
    """The loss if it is closed at the stop itself. A gap through the stop loses more."""
    share_of_volume: float | None
    """The position over a usual day's `dollar_volume`."""
    before: Totals | None
    """The book without the position, as shares of `account`. None if there is no book."""
    after: Totals
    risk_share: float | None
    """The ticker's part of the book's risk afterwards, with any that was already held."""
    findings: list[Finding]


def size(
    published: Published,
    ticker: str,
    *,
    account: float | None = None,
    risk: float | None = None,
    stop: float | None = None,
    short: bool = False,
    file: Path | None = None,
    date: dt.date | None = None,
) -> Size:
    """`risk` is in percent of `account`, which defaults to the value of the book in `file` or in the settings."""
    day, settings = checked_day(published, date), published.current_settings.portfolio
    for name, amount, most in (("account", account, 1e15), ("risk", risk, 100), ("stop", stop, 1e15)):
        if amount is not None and not 0 < amount <= most:
            raise BadInputError(f"--{name} must be above 0 and at most {most:,.0f}, not {amount:g}")
    listing = find_ticker(published, ticker)
    row, about_bar = _priced_row(published, listing, day)
    quoted = quoted_in(listing.ticker, listing.exchange, row["currency"])
    if not (unit := worth(quoted, settings.currency)):
        raise BadInputError(
            f"{listing.ticker} is priced in {quoted or 'an unknown currency'}, and the account is in "
            f"{settings.currency}: the setting portfolio.currency changes that"
        )
    held = held_positions(published, file, day)
    before = held and assess(published.db, held.rows, day, settings, account)
    if before and before.is_gross:
        raise BadInputError(
            "the book's shorts or debts nearly cancel its longs, so it gives no account: give --account"
        )
    if not (account := before.totals.value if before else account):
        raise BadInputError("give --account, or a file of positions with --portfolio")

    close, atr = row["close"], row["atr_ratio"] * row["close"]
    # To the cent, or to four figures for a price under 10.
    tick = max(2, 3 - math.floor(math.log10(close)))
    stop = stop or round(close + (1 if short else -1) * settings.stop_atrs * atr, tick)
    if stop != close and (stop > close) != short:
        raise BadInputError(f"the close is {close:g}: a stop goes below it, or above it with --short")
    most_loss = account * (risk or settings.risk_percent) / 100
    decimals = _COIN_DECIMALS * (listing.exchange == ALWAYS_OPEN)
    sized = position(close * unit, stop * unit, most_loss, account * settings.max_weight, decimals)

    added = pl.from_dicts(
        [{"ticker": listing.ticker, "kind": AssetKind.SECURITY.value, "shares": sized.shares}], POSITIONS
    )
    after = assess(published.db, pl.concat([held.rows, added]) if held else added, day, settings, account)
    share = abs(sized.shares) * close / row["dollar_volume"] if row["dollar_volume"] else None
    flags = {
        Kind.SIZE_CAPPED: sized.is_capped,
        Kind.SIZE_ZERO: not sized.shares,
        Kind.PINNED: row["is_pinned"],
        Kind.HARD_TO_TRADE: row["is_liquid"] is False or (share or 0) > _LARGE_SHARE_OF_VOLUME,
    }
    findings = [*home_findings(published, date), *about_bar, *(book_findings(held, before) if held and before else [])]
    return Size(
        ticker=listing.ticker,
        price_date=row["price_date"],
        close=round(close, DECIMALS),
        atr=round(atr, DECIMALS),
        stop=stop,
        shares=sized.shares,
        currency=settings.currency,
        account=account,
        value=sized.value,
        weight=round(sized.value / account, DECIMALS),
        money_at_risk=sized.money_at_risk,
        share_of_volume=share,
        before=before.totals if before else None,
        after=after.totals,
        risk_share=after.holdings.filter(ticker=listing.ticker)["risk_share"][0],
        findings=findings + [Finding(kind, (listing.ticker,)) for kind, holds in flags.items() if holds],
    )


def _priced_row(published: Published, listing: Listing, day: dt.date) -> tuple[Row, list[Finding]]:
    row, findings = row_on(published, listing, day, published.require_macro_row(day))
    if row["is_stale"]:
        raise BadInputError(f"{listing.ticker} has had no bar since {row['price_date']}, so it has no price to size by")
    if not row["is_trading"]:
        raise BadInputError(f"{listing.ticker}'s bars have no trades behind them, so it has no price to size by")
    if row["atr_ratio"] is None:
        raise BadInputError(f"{listing.ticker} has too few bars on {day} for an average true range")
    query = "SELECT close, currency FROM prices JOIN tickers USING (ticker) WHERE ticker = $ticker AND date = $day"
    return row | published.db.frame(query, ticker=listing.ticker, day=row["price_date"]).row(0, named=True), findings
