import datetime as dt
from zoneinfo import ZoneInfo

import pytest

from regimes.core.calendars import Calendars

# Far enough ahead that no release of exchange_calendars will list these exchanges' holidays.
MONDAY = dt.date(2039, 3, 7)


@pytest.mark.parametrize(
    ("exchange", "zone", "opens", "closes"),
    [
        ("XBOM", "Asia/Kolkata", (9, 15), (15, 30)),
        ("XSHG", "Asia/Shanghai", (9, 30), (15, 0)),
        ("XSES", "Asia/Singapore", (9, 0), (17, 0)),
    ],
)
def test_the_usual_hours_continue_past_the_recorded_holidays(exchange, zone, opens, closes):
    calendars, friday = Calendars(closures={exchange: [MONDAY + dt.timedelta(days=1)]}), MONDAY - dt.timedelta(days=3)
    opens, closes = (dt.datetime.combine(MONDAY, dt.time(*time), ZoneInfo(zone)) for time in (opens, closes))
    week = calendars.sessions(exchange, MONDAY, MONDAY + dt.timedelta(days=6))
    assert (week.row(0), week["date"].dt.weekday().to_list()) == ((MONDAY, opens, closes), [1, 3, 4, 5])
    assert calendars.last_closed(exchange, closes - dt.timedelta(minutes=1)) == friday
    assert calendars.last_closed(exchange, closes) == MONDAY
    assert f"on record for {exchange} after 20" in calendars.holidays_warning(["XNYS", "24/7", exchange], MONDAY)
    assert calendars.holidays_warning([exchange], dt.date(2026, 12, 31)) is None
