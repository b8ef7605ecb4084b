import datetime as dt

import polars as pl
import pytest

from regimes.core.calendars import NEW_YORK
from regimes.core.macro.known import MARKET_BARS, MacroFacts
from regimes.core.macro.wild_cards import FLAGGED_THEMES, meeting_list_warning, wild_cards
from regimes.core.schemas import EVENTS
from regimes.tasks.sources.shipped import load_fed_meetings, load_lexicon
from support.macro_frames import at, day, home_settings, scored

CLOSES = ("close", "adj_close")


def table(times, min_stories=1, **facts):
    timeline = pl.DataFrame({"date": [day(time[:10]) for time in times], "instant": [at(time) for time in times]})
    return wild_cards(MacroFacts(**facts), timeline, home_settings(min_stories=min_stories))


def cards(time, **inputs):
    return table([time], **inputs).select("kind", "evidence").rows()


def series(ticker, *closes):
    """Closes on the weekdays up to Friday 2024-03-08. None is a missing bar."""
    days = pl.date_range(dt.date(2024, 2, 20), dt.date(2024, 3, 8), eager=True)
    days = days.filter(days.dt.weekday() <= 5).tail(len(closes))
    prices = pl.Series(closes, dtype=pl.Float64)
    return pl.DataFrame({"ticker": ticker, "date": days, **dict.fromkeys(MARKET_BARS.names()[2:], prices)}).drop_nulls()


@pytest.mark.parametrize(
    ("time", "is_up"),
    [
        ("2024-01-08 18:00", False),
        ("2024-03-08 16:14", False),
        ("2024-03-08 16:15", True),
        ("2024-03-11 08:00", True),
        ("2024-03-11 18:00", False),
        ("2025-03-11 18:00", False),
    ],
)
def test_a_bar_counts_from_its_close_to_the_next_close(time, is_up):
    expected = [("liquidity", "VIX +40.00% from 2024-03-07 to 2024-03-08")]
    assert cards(time, bars=series("^VIX", 15, 21)) == (expected if is_up else [])


def test_the_dollar_counts_once_it_has_settled():
    bars = series("DX-Y.NYB", *[100] * 5, 103)
    assert [len(cards(f"2024-03-08 {time}", bars=bars)) for time in ("16:59", "17:00")] == [0, 1]


@pytest.mark.parametrize(
    ("yen", "spy", "time", "is_up"),
    [
        (103, 99, "17:00", True),
        (103, 99, "16:30", False),
        (102.9, 99, "18:00", False),
        (103, 100, "18:00", False),
        (96, 99, "18:00", False),
    ],
)
def test_the_yen_must_rise_while_spy_falls(yen, spy, time, is_up):
    bars = pl.concat([series("JPY=X", yen, *[100] * 5), series("SPY", *[100] * 5, spy)])
    expected = [("liquidity", "Yen +3.00% from 2024-03-01 to 2024-03-08, with SPY -1.00%")]
    assert cards(f"2024-03-08 {time}", bars=bars) == (expected if is_up else [])


@pytest.mark.parametrize(
    ("settled", "raised_on"), [(0, "2024-03-07"), (14, "2024-03-08"), (12, "2024-03-07"), (13, "2024-03-08")]
)
def test_a_currency_close_that_is_the_days_open_is_dated_to_the_day_before(settled, raised_on):
    """The yen jumps on Thursday and slips on Friday, when SPY recovers. The first `settled` bars hide their close."""
    opens, close = pl.col("close").shift(fill_value=103), pl.col("close")
    yen = (
        series("JPY=X", *[103] * 12, 100, 102)
        .with_columns(open=opens, high=pl.max_horizontal(opens, close) + 1, low=pl.min_horizontal(opens, close) - 1)
        .with_columns(pl.when(pl.row_index() < settled).then(opens).otherwise(close).alias(c) for c in CLOSES)
    )
    bars = pl.concat([yen, series("SPY", *[100] * 12, 99, 101)])
    expected = [(day(raised_on), "liquidity", "Yen +3.00% from 2024-02-29 to 2024-03-07, with SPY -1.00%")]
    assert table([f"2024-03-0{date} 18:00" for date in (6, 7, 8)], bars=bars).rows() == expected
    by_thursday = bars.filter(pl.col("date") <= day("2024-03-07"))
    assert cards("2024-03-07 18:00", bars=by_thursday) == cards("2024-03-07 18:00", bars=bars)


@pytest.mark.parametrize(
    ("bars", "kinds"),
    [
        (series("DX-Y.NYB", *[100] * 5, 103), ["currency"]),
        (series("DX-Y.NYB", *[100] * 5, 97), ["currency"]),
        (series("DX-Y.NYB", *[100] * 5, 102.9), []),
        (series("DX-Y.NYB", *[100] * 4, 110), []),
        (series("DX-Y.NYB", *[100] * 5, None, None, 103), ["currency"]),
        (series("DX-Y.NYB", *[100] * 5, None, None, None, 103), []),
        (series("^VIX", 15, 20.9), []),
        (series("^VIX", 15, None, 30), []),
        (series("^VIX", 0, 30), []),
        (series("^VIX", 15, float("nan")), []),
    ],
)
def test_moves_need_their_size_and_their_bars(bars, kinds):
    assert [kind for kind, _ in cards("2024-03-08 18:00", bars=bars)] == kinds


@pytest.mark.parametrize(
    ("time", "evidence"),
    [
        ("2024-03-18 23:00", []),
        ("2024-03-19 08:00", ["Scheduled Fed decision on 2024-03-20"]),
        ("2024-03-21 23:00", ["Scheduled Fed decision on 2024-03-20"]),
        ("2024-03-22 00:00", []),
        ("2020-03-13 18:00", []),
        ("2020-03-15 16:59", []),
        ("2020-03-15 17:00", ["Unscheduled Fed decision on 2020-03-15"]),
        ("2020-03-16 18:00", ["Unscheduled Fed decision on 2020-03-15"]),
        ("2020-03-02 18:00", []),
    ],
)
def test_fed_meetings(time, evidence):
    assert cards(time, meetings=load_fed_meetings()) == [("fed", text) for text in evidence]


def test_the_shipped_meetings_are_plausible():
    meetings = load_fed_meetings()
    scheduled = meetings.filter("is_scheduled")["date"]
    per_year = dict(scheduled.dt.year().value_counts().rows())
    # The meeting planned for 2020-03-18 was called off.
    assert {year: per_year[year] for year in range(2000, 2028)} == dict.fromkeys(range(2000, 2028), 8) | {2020: 7}
    assert set(scheduled.dt.weekday()) == {2, 3, 4}
    for date, is_scheduled, announced_at in meetings.rows():
        assert announced_at is None if is_scheduled else announced_at.astimezone(NEW_YORK).date() == date


def test_the_meeting_list_says_when_it_has_run_out():
    meetings = load_fed_meetings().filter(pl.col("date").dt.year() <= 2024)
    assert meeting_list_warning(meetings, at("2024-12-18 23:00")) is None
    assert "ran out on 2024-12-18" in meeting_list_warning(meetings, at("2024-12-19 00:00"))
    assert "starts in 2000" in meeting_list_warning(meetings, at("1999-12-31 18:00"))
    assert "No Fed meetings" in meeting_list_warning(meetings.clear(), at("2024-12-18 23:00"))


def test_a_users_event_counts_once_announced():
    date = day("2024-11-05")
    rows = [(date, "election", "Polls {close}", None), (date, None, None, at("2024-11-05 12:00"))]
    events = pl.DataFrame(rows, schema=EVENTS, orient="row")
    election = ("event", "election on 2024-11-05: Polls {close}")
    assert cards("2024-11-03 18:00", events=events) == []
    assert cards("2024-11-04 18:00", events=events) == [election]
    assert cards("2024-11-05 12:00", events=events) == [("event", "Event on 2024-11-05"), election]


@pytest.mark.parametrize(
    ("headline", "kind"),
    [
        ("Powell speaks at noon", "fed"),
        ("Fed's Waller sees two cuts", "fed"),
        ("Reddit traders pile into meme stocks", "social_media"),
        ("New tariffs follow the invasion", "geopolitical"),
        ("China devalues the yuan", "currency"),
    ],
)
def test_a_headline_raises_its_flag_for_a_day(headline, kind):
    news = scored(*((at("2024-03-05 09:00"), text) for text in (headline, headline.upper() + "!", "Oil rises")))
    ((raised, evidence),) = cards("2024-03-06 09:00", headlines=news)
    assert raised == kind
    assert (
        evidence.lower().replace("!", "")
        == f'1 story in 24 hours, latest "{headline.lower()}" (2024-03-05 09:00 new york)'
    )
    assert table(["2024-03-05 08:59", "2024-03-06 09:01"], headlines=news).is_empty()
    assert cards("2024-03-06 09:00", headlines=news, min_stories=2) == []


def test_every_flagged_theme_is_in_the_theme_list():
    assert set(FLAGGED_THEMES) <= set(load_lexicon().themes.meanings.values())


def test_the_carry_trade_unwind_of_august_2024(real_data):
    files = [real_data / "market/prices" / name for name in ("context.parquet", "etfs.parquet")]
    bars = pl.concat(pl.read_parquet(file, columns=MARKET_BARS.names()) for file in files)
    found = table([f"2024-08-0{date} 18:00" for date in (2, 5, 6)], bars=bars).filter(pl.col("kind") == "liquidity")
    assert [f"{date} {evidence.partition(',')[0]}" for date, _, evidence in found.rows()] == [
        # The yen had gained 3.01% by 2024-08-01, but over those days SPY rose from 527.31 to 531.82.
        "2024-08-05 VIX +64.90% from 2024-08-02 to 2024-08-05",  # 23.39 to 38.57
        "2024-08-05 Yen +5.88% from 2024-07-26 to 2024-08-02",  # the opens of the days after: 154.139 and 145.584
        "2024-08-06 Yen +5.52% from 2024-07-29 to 2024-08-05",  # 153.833 and 145.790
    ]
