import datetime as dt
from dataclasses import replace
from itertools import pairwise

import polars as pl
import pytest

from regimes.core.alerts import Alert, AlertKind, Standings, crossing, digest_lines, label_changes, moves


def standing(regime, forecast, change):
    changes = {"forecast_change": change, "unscheduled_rise": change}
    return {"confirmed_regime": regime, "volatility_forecast": forecast, **changes}


CALM = standing("sideways", 0.2, 0.0)


def state(day, regime, exposure, hits, **tickers):
    market = {"market_regime": regime, "market_exposure": exposure}
    return Standings(dt.date(2024, 3, day), market, dict.fromkeys("ABCDE", CALM) | tickers), list(hits)


def told(before, after, most=9):
    states, hits = zip(before, after, strict=True)
    alerts = list(label_changes(*states, [*"ABCDN"], 0.25))
    for ticker in "EBA":
        if kind := crossing(*([ticker in each] for each in hits), tells_leaves=True):
            alerts.append(Alert(states[1].day, states[0].day, kind, "dips", ticker))
    return digest_lines(alerts, most)


def test_each_kind_of_change_is_told_once():
    high = standing("sideways", 0.3, 0.5)
    before = state(7, "risk_on", 1.0, "AG", C=high, D=standing(None, None, None), G=CALM)
    after = state(8, "neutral", 0.62, "NEB", A=standing("trending_up", 0.2, 0.24), B=high, C=high, E=high, N=high)
    assert told(before, after) == [
        "2024-03-08, against 2024-03-07:",
        "Market: neutral (was risk on)",
        "Market exposure: 62% (was 100%)",
        "New confirmed regime: A trending up (was sideways)",
        "Volatility forecast up in 5 bars: B 30% (was 20%)",
        "Entered dips: E, B",
        "Left dips: A",
    ]
    assert told(before, after, most=5)[-2:] == ["Entered dips: E and 1 more", "1 more left out"]
    assert told(before, after, most=6)[-2:] == ["Entered dips: E and 1 more", "Left dips: A"]
    assert told(after, after) == []


@pytest.mark.parametrize(
    ("matches", "with_leaves", "without"),
    [
        ("x.x.x.x......", "EL...........", "E............"),
        ("x....xxxxx.x.", "EL.......EL..", "E............"),
        ("x.....x.xxxx.", "EL....EL.....", "E.....E......"),
    ],
)
def test_a_flickering_ticker_is_told_once_and_its_last_message_comes_true(matches, with_leaves, without):
    def messages(tells_leaves):
        days = [[mark == "x" for mark in f".{matches[:end]}"[::-1]] for end in range(len(matches) + 1)]
        kinds = (crossing(*pair, tells_leaves=tells_leaves) for pair in pairwise(days))
        return "".join(kind[0].upper() if kind else "." for kind in kinds)

    assert (messages(True), messages(False).replace("L", ".")) == (with_leaves, without)


def test_stops_lead_and_figures_give_way_before_tickers_do():
    day, since = dt.date(2024, 3, 8), dt.date(2024, 3, 7)
    figures = '{"rsi": 28.125, "return_1d": -0.031, "sma(volume, 50)": 2500000.0, "regime": "trending_up"}'
    entry = Alert(day, since, AlertKind.ENTERS, "own", price_date=day, close=50, figures=figures, warning="Mind.")
    alerts = [
        Alert(since, since - dt.timedelta(1), AlertKind.MOVE, None, "M", None, "0.2", since, 12),
        *(replace(entry, ticker=ticker) for ticker in "AB"),
        Alert(day, since, AlertKind.STOP, None, "S", None, "9.5", day, 9.75, figures='{"low": 9.4, "gain": -0.025}'),
    ]
    assert digest_lines(alerts, explained=3) == [
        "2024-03-08, against 2024-03-07:",
        "Stop reached: S stop 9.50, close 9.75, low 9.40, gain -2.5%",
        "2024-03-07, against 2024-03-06:",
        "Moved: M +20.0% to 12.00",
        "2024-03-08, against 2024-03-07:",
        "Entered own:",
        "• A close 50.00, rsi 28.12, return_1d -3.1%, sma(volume, 50) 2.5M, regime trending up",
        "• B close 50.00",
        "Note: Mind.",
    ]


def test_which_bars_are_moves():
    # A forecast of 15.87% a year is 1% a day.
    cases = {
        # ticker: day of March, return, forecast, the return as last seen
        "WILD": (8, 0.099, 0.9, None), "TENTH": (8, 0.9 - 1, 0.9, None), "YOUNG": (8, 0.2, None, None),
        "CALM": (8, 0.029, 0.1587, None), "ODD": (8, -0.031, 0.1587, None), "BILLS": (8, 0.019, 0.01, None),
        "TOLD": (7, -0.3, 0.2, -0.301), "MENDED": (6, -0.15, 0.2, -0.01), "ADDED": (7, -0.4, 0.2, None),
    }  # fmt: skip
    rows = [(ticker, dt.date(2024, 3, day), *rest, 0.12345) for ticker, (day, *rest) in cases.items()]
    bars = pl.DataFrame(rows, ["ticker", "date", "change", "forecast", "then", "close"], orient="row")
    seen = bars.select("ticker", "date", change="then").drop_nulls()
    assert list(map(str, moves(seen, bars, dt.date(2024, 3, 7), dt.date(2024, 3, 8), 0.1, 3))) == [
        "YOUNG +20.0% to 0.1235",
        "MENDED -15.0% to 0.1235 on 2024-03-06",
        "TENTH -10.0% to 0.1235",
        "ODD -3.1% to 0.1235",
    ]


def test_a_first_verdict_is_no_change():
    assert told(state(7, None, None, ""), state(8, "risk_on", 1.0, "")) == []
