import datetime as dt

import polars as pl

from regimes.core.alerts import AlertKind, Standings, crossings, digest_lines, label_changes, moves


def standing(regime, forecast, change):
    return {"confirmed_regime": regime, "volatility_forecast": forecast, "forecast_change": change}


CALM = standing("sideways", 0.2, 0.0)


def state(day, regime, exposure, hits, **tickers):
    market = {"market_regime": regime, "market_exposure": exposure}
    return Standings(dt.date(2024, 3, day), market, dict.fromkeys("ABCDE", CALM) | tickers), list(hits)


def told(before, after, most=9):
    states, hits = zip(before, after, strict=True)
    alerts = list(label_changes(*states, [*"ABCDN"], 0.25))
    for kind in (AlertKind.ENTERS, AlertKind.LEAVES):
        alerts += crossings(*states, kind, "dips", hits)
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
