"""Outside the US, a symbol without a suffix is on the home's exchange unless its days say otherwise."""

import datetime as dt

import polars as pl
import pytest

from regimes.core.bars.coverage import GateError
from regimes.core.bars.placing import place_by_days
from regimes.core.calendars import Calendars
from support.bars import market
from support.homes import assert_same_tables, day, query, run

DATE, TICKER = pl.col("date"), pl.col("ticker")


@pytest.mark.parametrize(
    ("home", "keeps", "first", "last", "more", "filler", "expected"),
    [
        ("XETR", "XNYS", "01-02", "03-08", [], [], "XNYS"),  # by two missing days alone
        ("XETR", "XNYS", "01-02", "03-08", [], ["01-15", "02-19"], "XNYS"),
        ("XETR", "XETR", "03-01", "05-10", [], ["04-01", "05-01"], "XETR"),
        ("XTSE", "XNYS", "01-22", "05-24", [], [], "XTSE"),  # only Victoria Day differs
        ("XTSE", "XNYS", "01-22", "05-28", [], [], "XNYS"),  # and Memorial Day
        ("XTSE", "XTSE", "01-02", "12-31", [], [], "XTSE"),
        ("XBOM", "XBOM", "10-21", "11-08", ["11-01"], [], "XBOM"),  # Diwali
        ("XBOM", "XBOM", "01-10", "05-24", ["01-20", "03-02", "05-18"], [], "XBOM"),  # Saturdays
        ("XETR", "24/7", "01-02", "01-31", [], [], None),
    ],
)
def test_a_symbol_is_placed_by_its_days(home, keeps, first, last, more, filler, expected):
    sessions = Calendars().sessions(keeps, day(f"2024-{first}"), day(f"2024-{last}"))["date"]
    days = dict.fromkeys(sessions, False) | {day(f"2024-{one}"): one in filler for one in (*more, *filler)}
    bars = pl.DataFrame({"ticker": "A", "date": list(days), "is_idle": list(days.values())})
    assert place_by_days(bars, home, Calendars()) == {"A": expected}


def test_a_stock_that_seldom_trades_stays_at_home():
    """It lacks five of NYSE's holidays and traded on the sixth, the 4th of July."""
    days = [day(f"2024-{one}") for one in ("01-03", "07-04", "12-02")]
    bars = pl.DataFrame({"ticker": "A", "date": days, "is_idle": False})
    assert place_by_days(bars, "XETR", Calendars()) == {"A": "XETR"}


def test_plain_symbols_keep_an_indian_homes_days_and_money(tmp_path):
    """Mumbai was open on no day that New York was not. By the 12th of March, it had been shut on only one."""
    moved, fresh, now = tmp_path / "moved", tmp_path / "fresh", dt.datetime(2024, 5, 24, 12, 30, tzinfo=dt.UTC)
    days = Calendars().sessions("XBOM", day("2024-02-20"), now.date())["date"]
    local = market("HAL", "BBB", "^NSEI", bars=len(days)).sort("ticker", "date")
    american = Calendars().sessions("XNYS", day("2024-02-20"), now.date())["date"]
    bars = pl.concat(
        [
            local.with_columns(date=pl.concat([days] * 3)),
            market("KO", bars=len(american), seed=1).with_columns(date=american),
        ]
    )
    run(moved, bars.filter(DATE <= day("2024-03-12")), now=now)
    run(moved, benchmark="^NSEI", now=now)
    assert query(moved, "SELECT exchange FROM tickers WHERE ticker = 'KO'").item() == "XBOM"
    run(moved, bars.filter(DATE > day("2024-03-12")), now=now)
    record = run(fresh, bars, benchmark="^NSEI", now=now)
    assert any("taken to trade in Mumbai, the home's market: BBB, HAL" in note for note in record.notes)
    assert_same_tables(moved, fresh, "regime_snapshots", "macro_snapshots")
    for home in (moved, fresh):
        seen = "SELECT ticker, exchange, quoted_in, name NOT NULL, day(date) FROM latest_scan ORDER BY ticker"
        assert query(home, seen).rows() == [
            ("BBB", "XBOM", "INR", False, 24),
            ("HAL", "XBOM", "INR", False, 24),
            ("KO", "XNYS", "USD", True, 23),
        ]

    index = bars.filter(TICKER == "^NSEI").tail(1).with_columns(date=day("2024-05-27"))
    with pytest.raises(GateError, match="0 of 3"):
        run(fresh, index, as_of=day("2024-05-27"), now=now + dt.timedelta(days=3))
