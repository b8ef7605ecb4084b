"""A book's risk on a day, from a broker's export."""

import datetime as dt
import math
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind, how_to_get_rate, naming
from regimes.core.money.doubt import doubtful_rates
from regimes.core.money.rates import Rates
from regimes.core.money.units import HUNDREDTHS, unit_code
from regimes.core.portfolio.book import (
    Book,
    CorrelatedGroup,
    Totals,
    by_risk,
    moving_as_one,
    relate,
    weight_by,
    weight_by_currency,
)
from regimes.core.portfolio.money import currency_findings
from regimes.core.portfolio.stress import EPISODES, Stress, replay
from regimes.core.portfolio.tables import HoldingStatus
from regimes.core.risk.terms import HORIZON
from regimes.core.verdict.models import EarningsView
from regimes.tasks.compute.portfolio import assess, recent_closes
from regimes.tasks.compute.positions import Positions, match_positions, stored_money
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.earnings import earnings_on
from regimes.tasks.queries.freshness import home_findings, report_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.sources.files.options import ReadOptions

_FINDING_OF = {
    HoldingStatus.UNKNOWN: Kind.HOLDING_UNKNOWN,
    HoldingStatus.NOT_TRADING: Kind.HOLDING_NOT_TRADING,
    HoldingStatus.TOO_YOUNG: Kind.HOLDING_TOO_YOUNG,
    HoldingStatus.STALE: Kind.HOLDING_STALE,
}
_NO_REPORTS = [HoldingStatus.CASH.value, HoldingStatus.UNKNOWN.value, HoldingStatus.NOT_TRADING.value]

# A bar up to a week before an end stands for it. A symbol that passed to another company has a gap, and too few bars.
_EPISODE_RETURNS = """
    SELECT ticker, arg_max(adj_close, date) / arg_max(adj_close, date) FILTER (date <= $start) - 1
    FROM prices WHERE ticker IN $tickers AND date BETWEEN $start - 7 AND $end
    GROUP BY ticker HAVING min(date) <= $start AND max(date) >= $end - 7 AND count(*) > ($end - $start) / 2
"""


@dataclass(frozen=True)
class Portfolio:
    holdings: pl.DataFrame
    """As `portfolio_snapshots`, the largest share of risk first."""
    totals: Totals
    by_regime: pl.DataFrame
    by_sector: pl.DataFrame
    by_currency: pl.DataFrame
    clusters: tuple[CorrelatedGroup, ...]
    stresses: tuple[Stress, ...]
    """Only of episodes that had ended by the day."""
    correlation_bars: int
    """How many daily returns the holdings share, up to the setting."""
    earnings: tuple[EarningsView, ...]
    """The soonest report first."""
    findings: list[Finding]


def portfolio(
    published: Published,
    file: Path | None = None,
    *,
    date: dt.date | None = None,
    currency: str | None = None,
    options: ReadOptions | None = None,
) -> Portfolio:
    """The positions in `file`, by default the setting `portfolio.file`, as of `date`, in `currency`."""
    day, settings = published.checked_day(date), published.current_settings.portfolio
    if (positions := held_positions(published, file, day, currency, options)) is None:
        raise BadInputError(f"name a file of positions, or set portfolio.file in {published.home.settings_file}")
    book = assess(published.db, positions, published.settings, settings.correlation_bars)
    # Today's shares are the wrong count for a close from before a split that is not listed.
    doubts = doubts_on(published, published.date, book.holdings.drop_nulls("shares")["ticker"].to_list())
    later = doubt_findings(doubts.filter(pl.col("doubt_date") > day))
    findings = home_findings(published, date) + later + positions.findings + holding_findings(book)
    return _described(published, book, positions.money.rates, findings)


def stored_portfolio(published: Published, day: dt.date) -> Portfolio | None:
    """The newest on or before `day`, if there is one."""
    db, bars = published.db, published.current_settings.portfolio.correlation_bars
    if not (stored := db.row("FROM portfolio_totals WHERE date <= $day ORDER BY date DESC LIMIT 1", day=day)):
        return None
    holdings = by_risk(db.frame("FROM portfolio_snapshots WHERE date = $day", day=stored["date"]))
    money = stored_money(db, published.settings, stored["date"], stored["currency"])
    # A book that was stored without currencies measured nothing but its own.
    is_own = pl.col("status") != HoldingStatus.OTHER_CURRENCY.value
    holdings = holdings.with_columns(pl.coalesce("currency", pl.when(is_own).then(pl.lit(money.currency))))
    closes = recent_closes(db, holdings["ticker"].to_list(), money.day, bars)
    *_, related = relate(holdings.drop_nulls("currency").cast({"status": pl.String}), closes, money, bars)
    is_gross = not math.isclose(stored["value"], holdings["value"].sum(), abs_tol=0.01)
    book = Book(holdings, Totals(**stored), related[HORIZON], is_gross)
    return _described(published, book, money.rates, holding_findings(book))


def _described(published: Published, book: Book, rates: Rates, findings: list[Finding]) -> Portfolio:
    day, settings = book.totals.date, published.current_settings.portfolio
    holdings, tickers = book.holdings, [book.totals.benchmark, *book.correlation.tickers]
    stresses = (
        replay(episode, book, dict(published.db.rows(_EPISODE_RETURNS, tickers=tickers, start=start, end=end)), rates)
        for episode, (start, end) in EPISODES.items()
        if end <= day
    )
    findings = findings + rate_doubts(holdings, rates, day, book.totals.currency)
    return Portfolio(
        holdings,
        book.totals,
        weight_by(holdings, "regime"),
        weight_by(holdings, "sector"),
        weight_by_currency(holdings),
        moving_as_one(book, settings.cluster_correlation),
        tuple(stresses),
        book.correlation.bars,
        tuple(earnings_on(published, holdings.remove(pl.col("status").is_in(_NO_REPORTS))["ticker"], day)),
        findings + report_findings(published, day, holdings["ticker"]),
    )


def book_currency(published: Published, given: str | None) -> str:
    if given is None:
        return published.current_settings.portfolio.currency or published.settings.market.currency
    if (code := unit_code(given)) is None or code in HUNDREDTHS:
        raise BadInputError(f"--currency takes a currency's code, such as EUR or GBP, not {given!r}")
    return code


def held_positions(
    published: Published, file: Path | None, day: dt.date, currency: str | None, options: ReadOptions | None = None
) -> Positions | None:
    """None if neither `file` nor the settings name any. A `currency` that is asked for gives way to no other."""
    settings, options = published.current_settings.portfolio, options or ReadOptions()
    if file is None:
        file = settings.path(published.home.root)
        options = settings.read_options().model_copy(update=options.model_dump(exclude_none=True))
    if file is None:
        return None
    wanted = book_currency(published, currency)
    positions = match_positions(published.db, file, options, published.settings, day, settings.currency, wanted)
    if currency and (own := positions.money.currency) != wanted:
        advice = how_to_get_rate(own, wanted)
        raise BadInputError(f"the book is in {own}, which has no rate to {wanted} on {day}. {advice}")
    return positions


def rate_doubts(holdings: pl.DataFrame, rates: Rates, day: dt.date, currency: str) -> list[Finding]:
    held_in = dict(holdings.drop_nulls("currency").group_by("currency").agg("ticker").rows())
    return doubtful_rates(rates, day, currency, held_in)


def earlier_closes(holdings: pl.DataFrame, day: dt.date) -> list[Finding]:
    earlier = holdings.filter(pl.col("price_date") < day, status=HoldingStatus.MEASURED)
    return naming(
        Kind.SHUT, [f"{ticker} ({own})" for ticker, own in earlier["ticker", "price_date"].rows()], case="book"
    )


def holding_findings(book: Book) -> list[Finding]:
    holdings = book.holdings
    named = {kind: holdings.filter(status=status)["ticker"] for status, kind in _FINDING_OF.items()}
    return [
        *doubt_findings(holdings),
        *earlier_closes(holdings, book.totals.date),
        *(one for kind, tickers in named.items() for one in naming(kind, tickers)),
        *currency_findings(holdings, book.totals.currency),
        *naming(Kind.HOLDING_WITHOUT_VALUE, holdings.filter(pl.col("value").is_null())["ticker"]),
        *([Finding(Kind.GROSS_WEIGHTS)] if book.is_gross else []),
    ]
