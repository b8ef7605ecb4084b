"""How far an answer can be trusted, and the warnings that say why."""

import datetime as dt

from regimes.core.calendars import NEW_YORK
from regimes.core.verdict.models import Notice, NoticeKind
from regimes.core.verdict.ticker import Row
from regimes.tasks.edition import Edition


def out_of_date(message: str) -> Notice:
    return Notice(kind=NoticeKind.OUT_OF_DATE, message=message)


def collected_until(edition: Edition) -> str:
    return f"{edition.collected_until.astimezone(NEW_YORK):%Y-%m-%d %H:%M} New York"


def day_notices(edition: Edition, day: dt.date | None, macro: Row, exchange: str | None) -> list[Notice]:
    """How the stored rows fall short of the day asked for, which with no day is the present."""
    now = dt.datetime.now(dt.UTC)
    if day is None and (behind := edition.behind(now)):
        return [out_of_date(behind)]
    if day and day > edition.date and edition.lacks_a_night(edition.row_time(min(day, dt.date(9999, 1, 1)))):
        return [out_of_date(f"Nothing is published for {day}: the labels end on {edition.date}.")]
    notices = instant_notices(edition, macro["as_of"])
    if exchange and _has_traded_since(edition, exchange, day, now):
        notices = [out_of_date(f"The labels end on {edition.date}, and the ticker's own market has traded since.")]
    if day and day != macro["date"]:
        message = f"{day} is not a US trading day, so the market's row is that of {macro['date']}."
        notices.append(Notice(kind=NoticeKind.NOT_A_TRADING_DAY, message=message))
    return notices


def _has_traded_since(edition: Edition, exchange: str, day: dt.date | None, now: dt.datetime) -> bool:
    """Crypto trades at weekends, and other exchanges on NYSE's holidays."""
    last = day or (edition.date if edition.is_simulated else now.date())
    if last <= edition.date:
        return False
    sessions = edition.settings.calendars.sessions(exchange, edition.date + dt.timedelta(days=1), last)
    return bool((sessions["closes_at"] <= now).any())


def instant_notices(edition: Edition, instant: dt.datetime) -> list[Notice]:
    if instant <= edition.collected_until:
        return []
    until = collected_until(edition)
    return [out_of_date(f"The published data ends at {until}: later bars, releases and news are missing.")]


def standing(edition: Edition, macro: Row, notices: list[Notice]) -> Row:
    """The fields that a verdict and an explanation share."""
    notices = list(notices)
    if edition.is_simulated:
        notices.insert(0, Notice(kind=NoticeKind.SIMULATED, message="This market is simulated."))
    if overdue := ", ".join(macro["overdue_inputs"]):
        message = f"Overdue, so a feed may be broken: {overdue}."
        notices.append(Notice(kind=NoticeKind.OVERDUE_INPUTS, message=message))
    if macro["is_estimated"]:
        message = "Some inflation figures have estimated release times, and may hold later revisions."
        notices.append(Notice(kind=NoticeKind.ESTIMATED_RELEASES, message=message))
    behind = (NoticeKind.OUT_OF_DATE, NoticeKind.FETCH_FAILED)
    return {
        "published_as_of": edition.date,
        "is_out_of_date": any(notice.kind in behind for notice in notices),
        "is_simulated": edition.is_simulated,
        "warnings": notices,
    }
