import datetime as dt

from regimes.core.alerts import AlertKind, Standing, State, changes, digest_lines

CALM = Standing("sideways", 0.2, 0.0)


def state(day, regime, exposure, hits, **tickers):
    market = {AlertKind.MARKET_REGIME: regime, AlertKind.MARKET_EXPOSURE: exposure}
    return State(dt.date(2024, 3, day), market, dict.fromkeys("ABCDE", CALM) | tickers, {"dips": list(hits)})


def told(before, after, most=9):
    return digest_lines(list(changes(before, after, [*"ABCDN"], 0.25, {"dips"}, {"dips"})), most)


def test_each_kind_of_change_is_told_once():
    high = Standing("sideways", 0.3, 0.5)
    before = state(7, "risk_on", "1.00", "AG", C=high, D=Standing(None, None, None), G=CALM)
    after = state(8, "neutral", "0.62", "NEB", A=Standing("trending_up", 0.2, 0.24), B=high, C=high, E=high, N=high)
    assert told(before, after) == [
        "2024-03-08, against 2024-03-07:",
        "Market: neutral (was risk on)",
        "Market exposure: 62% (was 100%)",
        "New confirmed regime: A trending up (was sideways)",
        "Volatility forecast up in 5 bars: B 30% (was 20%)",
        "Entered dips: E, B",
        "Left dips: A",
    ]
    assert "Entered dips: E and 1 more" in told(before, after, most=1)
    assert told(after, after) == []


def test_a_first_verdict_is_no_change():
    assert told(state(7, None, None, ""), state(8, "risk_on", "1.00", "")) == []
