"""A report of earnings is one large move among quieter bars. This weighs it by the chance that it comes in time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from regimes.core.calendars import Calendars
from regimes.core.earnings.table import UNSTORED
from regimes.core.risk.terms import HORIZON
from regimes.core.schemas import Flags, Floats

EARNINGS_INPUTS = (
    "date", "last_earnings_date", "next_earnings_date", "is_earnings_estimated", "earnings_move", *UNSTORED
)  # fmt: skip
# Assumed, since no record tells: the share of reports after the close that the night's run does not yet see.
_UNSEEN = 0.25


@dataclass(frozen=True)
class ReportTerms:
    """Where each row stands between two reports. Times are in trading days, and NaN where unknown."""

    since: Floats
    until: Floats
    """Negative while the report is overdue."""
    is_announced: Flags
    last_is_late: Floats
    """The chance that the last report came after its day's close: as known, or else by the company's habit."""
    next_is_late: Floats
    move: Floats


def report_terms(rows: pl.DataFrame, exchange: str, calendars: Calendars) -> ReportTerms:
    """From the `EARNINGS_INPUTS` of one exchange's rows. A report on a day off comes before the next session."""
    days = pl.concat([rows[name] for name in ("date", "last_earnings_date", "next_earnings_date")]).to_frame()
    sessions = calendars.sessions(exchange, days.min().item(), days.max().item())["date"]

    def session(name: str) -> pl.Expr:
        return pl.when(pl.col(name).is_not_null()).then(pl.lit(sessions).search_sorted(pl.col(name)).cast(pl.Float64))

    def is_late(which: str) -> pl.Expr:
        known = pl.coalesce(pl.col(f"{which}_is_after_close").cast(pl.Float64), "late_share", 0.5)
        return pl.when(pl.col(f"{which}_earnings_date").is_in(sessions.implode())).then(known).otherwise(0.0)

    terms = rows.select(
        since=session("date") - session("last_earnings_date"),
        until=session("next_earnings_date") - session("date"),
        is_announced=~pl.col("is_earnings_estimated"),
        last_is_late=is_late("last"),
        next_is_late=is_late("next"),
        move="earnings_move",
    )
    return ReportTerms(**{term.name: term.to_numpy() for term in terms})


@dataclass(frozen=True)
class EarningsModel:
    quiet: float
    quiet_next_bar: float
    """A bar without a report, as a multiple of the forecast that knows no dates: over the horizon, and the next one."""
    own_weight: float
    level_weight: float
    """A report's variance is the ticker's usual move squared and its usual bar squared, with these weights."""
    usual_move: float
    """In usual bars, for a ticker none of whose reports has been seen."""
    hit_weight: float
    hit_power: float
    """A loss of one day in 20 feels a report's variance by this weight, times the chance of it to this power."""
    echo_weight: float
    """The same for the bar after a report's move."""
    next_day_chances: Mapping[int, float]
    month_chances: Mapping[int, float]
    """By the trading days until an estimated date, how often the report came on the next, and within the horizon."""

    def deviations(self, plain: Floats, level: Floats, terms: ReportTerms) -> tuple[Floats, Floats]:
        """A bar's mean deviation over the horizon, and the one behind the next bar's value at risk.

        `plain` is a bar's deviation as forecast without dates, and `level` its usual one.
        """
        move = np.where(np.isnan(terms.move), self.usual_move * level, terms.move)
        report = self.own_weight * move**2 + self.level_weight * level**2
        in_month, hit, echo = self.chances(terms)
        felt = self.hit_weight * hit**self.hit_power + self.echo_weight * echo
        month = np.sqrt((self.quiet * plain) ** 2 + in_month * report / HORIZON)
        return month, np.sqrt((self.quiet_next_bar * plain) ** 2 + felt * report)

    def chances(self, terms: ReportTerms) -> tuple[Floats, Floats, Floats]:
        """That a report's move is within the horizon, that it is the next bar, and that it was today's."""
        since, until, was_late, late = terms.since, terms.until, terms.last_is_late, terms.next_is_late
        is_firm = terms.is_announced & (until >= 0)
        tomorrow = np.where(is_firm, until == 1, _looked_up(self.next_day_chances, until))
        # A report that came today is known, unless it was announced for today or came too late to be seen.
        today = np.where(is_firm, until == 0, _UNSEEN * _looked_up(self.next_day_chances, until + 1))
        pending = (since == 0) * was_late
        in_month = np.where(is_firm, until <= HORIZON, _looked_up(self.month_chances, until))
        hit = np.maximum(pending, tomorrow * (1 - late) + today * late)
        echo = np.maximum((since == 0) * (1 - was_late) + (since == 1) * was_late, is_firm * today * (1 - late))
        return np.maximum(pending, in_month), hit, echo


def _looked_up(chances: Mapping[int, float], days: Floats) -> Floats:
    found: Floats = np.interp(days, list(chances), list(chances.values()), right=0)
    return found
