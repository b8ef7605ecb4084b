"""How many shares of a ticker risk a chosen part of an account, and what they do to the book."""

import datetime as dt
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN
from regimes.core.distances import Atrs
from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind, how_to_get_rate
from regimes.core.portfolio.book import BOOK_DECIMALS, Totals
from regimes.core.portfolio.money import currency_findings
from regimes.core.portfolio.sizing import entry_price, shares_for, stop_price
from regimes.core.portfolio.tables import POSITIONS, AssetKind
from regimes.core.spelling import number_or_percent
from regimes.core.verdict.models import EarningsView, Row
from regimes.tasks.compute.portfolio import assess
from regimes.tasks.compute.positions import Positions, closes_on, stored_money, unit_cautions
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.earnings import earnings_of
from regimes.tasks.queries.freshness import home_findings, report_findings, ticker_findings
from regimes.tasks.queries.portfolio import book_currency, held_positions, holding_findings, rate_doubts
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.tickers import Listing, find_ticker, row_on
from regimes.tasks.warehouse.rates import stored_units

_COIN_DECIMALS = 6
_LARGE_SHARE_OF_VOLUME = 0.01


@dataclass(frozen=True)
class Size:
    """Prices are in `quoted_in`, for one of its newest bar's shares, and sums of money are in `currency`."""

    ticker: str
    price_date: dt.date
    close: float
    entry: float
    """The price from which the stop, the shares and the value go. The book values the position at the close."""
    atr: float
    stop: float
    shares: float
    """Negative for a short."""
    quoted_in: str
    """A currency, or hundredths of one, such as GBp."""
    currency: str
    rate: float
    """What 1 of the ticker's currency, a pound and not a penny, is in `currency`."""
    rate_date: dt.date | None
    """None if the two are the same."""
    account: float
    value: float
    weight: float
    money_at_risk: float
    """The loss if it is closed at the stop itself and at today's rate. A gap through the stop loses more."""
    share_of_volume: float | None
    """The position over a usual day's `dollar_volume`."""
    before: Totals | None
    """The book without the position, as shares of `account`. None if there is no book."""
    after: Totals
    risk_share: float | None
    """The ticker's part of the book's risk afterwards, with any that was already held."""
    doubt: str | None
    """Why the ticker's figures, and with them the default stop, may be wrong."""
    doubt_date: dt.date | None
    earnings: EarningsView | None
    findings: list[Finding]


def size(
    published: Published,
    ticker: str,
    *,
    account: float | None = None,
    risk: float | str | None = None,
    entry: float | None = None,
    stop: float | str | None = None,
    short: bool = False,
    file: Path | None = None,
    date: dt.date | None = None,
    currency: str | None = None,
) -> Size:
    """`risk` is in percent of `account`, by default the book's value, in the book's `currency`.

    `entry` is a price, by default the close. `stop` is a price, or a distance from the entry such as `8%` or `2atr`.
    """
    db, day, settings = published.db, published.checked_day(date), published.current_settings.portfolio
    number, is_percent = number_or_percent("--risk", settings.risk_percent if risk is None else risk)
    percent = number * 100 if is_percent else number
    for name, amount, most in (("account", account, 1e15), ("risk", percent, 100)):
        if amount is not None and not 0 < amount <= most:
            raise BadInputError(f"--{name} must be above 0 and at most {most:,.0f}, not {amount:g}")
    listing = find_ticker(published, ticker)
    row, about_bar = _priced_row(published, listing, day)
    method, held = published.settings, held_positions(published, file, day, currency)
    book = held or _empty_book(published, day, currency)
    money, quoted, home_currency = book.money, book.units[listing.ticker], method.market.currency
    if not (unit := money.worth(quoted.code)):
        raise BadInputError(
            f"{listing.ticker} is priced in {quoted.currency}, which has no rate on {day} to {money.currency}, the "
            f"account's currency (see --currency). {how_to_get_rate(quoted.currency, money.currency)}"
        )
    before = held and assess(db, held, method, settings.correlation_bars, account)
    if before and before.is_gross:
        raise BadInputError(
            "the book's shorts or debts nearly cancel its longs, so it gives no account: give --account"
        )
    if not (account := before.totals.value if before else account):
        raise BadInputError("give --account, or a file of positions with --portfolio")

    close, atr = row["close"], row["atr_ratio"] * row["close"]
    price = entry_price(entry, close)
    level = stop_price(Atrs(settings.stop_atrs) if stop is None else stop, price, atr, short)
    most_loss = account * percent / 100
    decimals = _COIN_DECIMALS if listing.exchange == ALWAYS_OPEN else 0
    shares, is_capped = shares_for(price * unit, level * unit, most_loss, account * settings.max_weight, decimals)
    value = round(shares * (price * unit), 2)

    added = pl.from_dicts([{"ticker": listing.ticker, "kind": AssetKind.SECURITY.value, "shares": shares}], POSITIONS)
    after = assess(db, replace(book, rows=pl.concat([book.rows, added])), method, settings.correlation_bars, account)
    holding, in_home = after.holdings.filter(ticker=listing.ticker), money.worth(quoted.code, home_currency)
    share = abs(shares) * price * in_home / row["dollar_volume"] if row["dollar_volume"] and in_home else None
    flags = {
        Kind.SIZE_CAPPED: is_capped,
        Kind.SIZE_ZERO: not shares,
        Kind.PINNED: row["is_pinned"],
        Kind.HARD_TO_TRADE: row["is_liquid"] is False or (share or 0) > _LARGE_SHARE_OF_VOLUME,
    }
    unsettled = unit_cautions(db, {listing.ticker} - {*book.rows["ticker"]}, book.units, home_currency)
    doubts = doubts_on(published, day, [listing.ticker])
    known = money.rate(quoted.currency)
    earnings = earnings_of(published, listing.ticker, row["date"])
    findings = [
        *home_findings(published, date),
        *about_bar,
        *report_findings(published, day, [listing.ticker]),
        *doubt_findings(doubts),
        *(Finding(Kind.FILE_CAUTION, text=one) for one in unsettled),
        *(held.findings + holding_findings(before) if held and before else []),
        *rate_doubts(after.holdings, money.rates, day, money.currency),
        *currency_findings(holding, money.currency) * (listing.ticker not in book.rows["ticker"]),
        *(Finding(kind, (listing.ticker,)) for kind, holds in flags.items() if holds),
        *_gap_findings(earnings, abs(level / price - 1), abs(value), money.currency),
    ]
    return Size(
        ticker=listing.ticker,
        price_date=row["price_date"],
        close=round(close, BOOK_DECIMALS),
        entry=round(price, BOOK_DECIMALS),
        atr=round(atr, BOOK_DECIMALS),
        stop=level,
        shares=shares,
        quoted_in=quoted.code,
        currency=money.currency,
        rate=float(f"{known['rate']:.10g}"),
        rate_date=known["rate_date"] if quoted.currency != money.currency else None,
        account=account,
        value=value,
        weight=round(value / account, BOOK_DECIMALS),
        money_at_risk=round(abs(shares * (price * unit - level * unit)), 2),
        share_of_volume=share,
        before=before.totals if before else None,
        after=after.totals,
        risk_share=holding["risk_share"][0],
        doubt=next(iter(doubts["doubt"]), None),
        doubt_date=next(iter(doubts["doubt_date"]), None),
        earnings=earnings,
        findings=list(dict.fromkeys(findings)),
    )


def _empty_book(published: Published, day: dt.date, currency: str | None) -> Positions:
    db, settings = published.db, published.settings
    money = stored_money(db, settings, day, book_currency(published, currency))
    return Positions(POSITIONS.to_frame(), money, stored_units(db, settings), [])


def _gap_findings(earnings: EarningsView | None, distance: float, value: float, currency: str) -> list[Finding]:
    if not (earnings and earnings.is_within_month and (move := earnings.earnings_move) and move > distance):
        return []
    values = {"move": move, "distance": distance, "loss": move * value, "currency": currency}
    return [Finding(Kind.REPORT_PAST_STOP, (earnings.ticker,), values=values)]


def _priced_row(published: Published, listing: Listing, day: dt.date) -> tuple[Row, list[Finding]]:
    row = row_on(published, listing.ticker, day)
    findings = ticker_findings(published, row, published.require_macro_row(day))
    if row["is_stale"]:
        raise BadInputError(f"{listing.ticker} has had no bar since {row['price_date']}, so it has no price to size by")
    if not row["is_trading"]:
        raise BadInputError(f"{listing.ticker}'s bars have no trades behind them, so it has no price to size by")
    if row["atr_ratio"] is None:
        raise BadInputError(f"{listing.ticker} has too few bars on {day} for an average true range")
    return row | {"close": closes_on(published.db, [listing.ticker], row["price_date"])["close"].item()}, findings
