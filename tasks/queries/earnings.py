"""When tickers report, as it was known on a day."""

import datetime as dt
from collections.abc import Iterable
from functools import cache

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN, FOREX, NYSE
from regimes.core.companies import FUND_SECTOR, Security
from regimes.core.earnings.dates import dates_on
from regimes.core.earnings.reports import reports_of, with_known_on
from regimes.core.risk.terms import HORIZON
from regimes.core.verdict.earnings_wording import report_words
from regimes.core.verdict.models import EarningsView, Row
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.earnings import stored_earnings
from regimes.tasks.warehouse.tickers import ticker_frame

WEEK_DAYS = 7
# Dates that are this near are one report's. Once it is overdue by more, nothing says that it comes this week.
SAME_REPORT_DAYS = 14
_OVER_A_MONTH = dt.timedelta(50)

_TICKERS = """
    SELECT ticker, $day AS date, kind, sector, exchange, price_date, earnings_move FROM tickers
    JOIN (
        SELECT ticker, max(date) AS price_date FROM prices WHERE ticker IN (FROM asked) AND date <= $day GROUP BY ticker
    ) USING (ticker)
    LEFT JOIN (
        SELECT ticker, earnings_move FROM regime_snapshots
        WHERE ticker IN (FROM asked) AND date BETWEEN $day - 60 AND $day
        QUALIFY date = max(date) OVER (PARTITION BY ticker)
    ) USING (ticker)
    ORDER BY ticker
"""
_LAST, _NEXT, _DAY = pl.col("last_earnings_date"), pl.col("next_earnings_date"), pl.col("date")
_LAST_BAR, _SECTOR, _EXCHANGE = pl.col("price_date"), pl.col("sector"), pl.col("exchange")
# The list of companies has nearly every US stock, so a US symbol that nothing describes is most likely a fund.
_IS_STOCK = pl.coalesce(
    pl.col("kind") == Security.STOCK.value,
    ~pl.col("ticker").str.contains("[=^]")
    & (_EXCHANGE != ALWAYS_OPEN).fill_null(False)
    & pl.coalesce(_SECTOR != FUND_SECTOR, _EXCHANGE != NYSE),
)


def earnings_on(published: Published, tickers: Iterable[str], day: dt.date) -> list[EarningsView]:
    """The soonest first, and stocks with no dates last. What else has no dates is left out."""
    asked = list(tickers)
    rows, earnings = published.db.frame(_TICKERS, asked=ticker_frame(asked), day=day), _earnings(published, asked)
    is_pending = (_LAST > _LAST_BAR) | (_LAST == _LAST_BAR) & pl.col("last_is_after_close").fill_null(True)
    is_pending &= _DAY <= _LAST + dt.timedelta(WEEK_DAYS)
    rows = (
        rows.hstack(dates_on(rows, reports_of(earnings), earnings))
        .filter(_NEXT.is_not_null() | _IS_STOCK)
        .with_columns(is_move_pending=is_pending.fill_null(False))
        .sort(~pl.col("is_move_pending"), _NEXT, "ticker", nulls_last=True)
    )

    @cache
    def horizon(exchange: str | None) -> dt.date:
        """The forecast's last day. An unknown exchange is taken to open every weekday."""
        ahead = published.settings.calendars.sessions(exchange or FOREX, day + dt.timedelta(1), day + _OVER_A_MONTH)
        last: dt.date = max(ahead["date"].head(HORIZON), default=day)
        return last

    def view(row: Row) -> EarningsView:
        coming = row["next_earnings_date"]
        is_near = row["is_move_pending"] or bool(coming and coming <= horizon(row["exchange"]))
        return EarningsView.model_validate(row | {"summary": report_words(**row), "is_within_month": is_near})

    return list(map(view, rows.to_dicts()))


def earnings_of(published: Published, ticker: str, day: dt.date) -> EarningsView | None:
    return next(iter(earnings_on(published, [ticker], day)), None)


def is_due_this_week(view: EarningsView) -> bool:
    """Not if its prices have stopped."""
    if view.next_earnings_date is None or (view.date - view.price_date).days > SAME_REPORT_DAYS:
        return False
    return -SAME_REPORT_DAYS <= (view.next_earnings_date - view.date).days <= WEEK_DAYS


def past_reports(published: Published, ticker: str, day: dt.date) -> pl.DataFrame:
    """The `date` and `is_after_close` of each that was known on `day`."""
    reports = reports_of(_earnings(published, [ticker]))
    return reports.filter(pl.col("known_on") <= day, ~pl.col("is_repeat")).select("date", "is_after_close")


def unscheduled_rise(rise: str, effect: str, effect_before: str) -> str:
    """SQL for a rise in the forecast, less the part that comes of a report's drawing near."""
    step = f"(1 + coalesce({effect}, 0)) / (1 + coalesce({effect_before}, 0))"
    return f"round((1 + {rise}) / greatest(1, {step}) - 1, 4)"


def _earnings(published: Published, tickers: list[str]) -> pl.DataFrame:
    exchanges = dict(published.db.rows("SELECT ticker, exchange FROM tickers WHERE ticker IN $names", names=tickers))
    return with_known_on(stored_earnings(published.db, tickers), published.settings.clock, exchanges)
