"""The risk columns across runs, and the figures that scans join to them."""

import math

import polars as pl
import pytest

from regimes.core.calendars import ALWAYS_OPEN
from regimes.core.risk.fitted import MODEL
from regimes.tasks.queries import open_home
from support import textbook_risk
from support.bars import LAST_DAY, market, on, scaled, sessions, where
from support.homes import assert_same_labels, query, run, table


def test_a_late_or_changed_vix_bar_recomputes_the_forecast(home, fresh):
    # TOKYO's symbol says nothing of its exchange, so only the universe keeps the VIX from it.
    (universe := home.with_name("universe.csv")).write_text("ticker,exchange\nA,\nSPY,\nTOKYO,XTKS\n")
    bars = pl.concat([market("A", "SPY", "^VIX"), market("TOKYO", exchange="XTKS", seed=1)])
    is_late, is_changed = on("^VIX", LAST_DAY), on("^VIX", sessions(5)[0])

    def bases():
        return dict(query(home, "SELECT ticker, forecast_basis FROM latest_scan WHERE ticker <> 'SPY'").rows())

    run(home, bars.remove(is_late), universe=universe, as_of=LAST_DAY)
    assert bases() == {"A": "no_vix", "TOKYO": "no_vix"}
    corrected = scaled(bars, 1.05, is_changed)
    run(home, corrected, as_of=LAST_DAY)
    assert bases() == {"A": "full", "TOKYO": "no_vix"}
    revised = table(home, "label_revisions").filter(label="forecast_basis", ticker="A")
    assert revised.select("date", "old_value", "new_value").rows() == [(LAST_DAY, "no_vix", "full")]
    run(fresh, corrected, universe=universe, as_of=LAST_DAY)
    assert_same_labels(home, fresh)


def test_what_a_scan_joins_to_the_snapshots(home):
    days, ticker = sessions(300), pl.col("ticker")
    ranked = market("SPY", "QQQ", *"ABCDEFG")
    others = market("THIN", "YOUNG", "STALE", seed=1).remove(
        ((ticker == "YOUNG") & (pl.col("date") < days[100])) | on("STALE", LAST_DAY)
    )
    bars = pl.concat([ranked, ranked.filter(ticker="A").with_columns(ticker=pl.lit("TWIN")), others])
    run(home, bars := where(bars, ticker == "THIN", volume=10.0))

    closes = bars.to_pandas().pivot(index="date", columns="ticker", values="close").drop(columns=["THIN", "YOUNG"])
    for day, back in ((LAST_DAY, 1), (days[-5], 5)):
        score = sum((closes.iloc[-back] / closes.iloc[-back - n] - 1).round(4) for n in (63, 126, 252)).dropna()
        expected = (1 + 99 * (score.rank() - 0.5) // len(score)).to_dict()
        for source in ("scan_as_of($day) WHERE relative_strength IS NOT NULL", "strength_ranks WHERE date = $day"):
            assert dict(query(home, f"SELECT ticker, relative_strength FROM {source}", day=day).rows()) == expected

    scan, macro = table(home, "latest_scan"), table(home, "macro_snapshots")
    newest = bars.group_by("ticker").last().select("ticker", "close", "volume")
    assert sorted(scan.select(newest.columns).rows()) == sorted(newest.rows())
    assert scan.filter(pl.col("return_1d").is_null())["ticker"].to_list() == ["STALE"]
    assert set(scan["market_regime"]) == {macro["market_regime"][-1]} != {None}
    for name, expected in textbook_risk.exposure(closes["SPY"]).items():
        assert macro[name].to_numpy() == pytest.approx(expected.to_numpy(), abs=5.1e-5, nan_ok=True)


def test_a_coin_has_the_same_days_in_its_row_its_explanation_and_a_book_of_coins(home):
    run(home, pl.concat([market("BTC-USD", bars=120, exchange=ALWAYS_OPEN), market("A", bars=120)]), as_of=LAST_DAY)
    (held := home.with_name("book.csv")).write_text("ticker,shares\nBTC-USD,1\n")
    reader = open_home(home)
    own, book = reader.explain("BTC-USD").risk, reader.portfolio(held).totals
    assert (book.var_1d, book.var_21d) == pytest.approx((own.var_1d, own.var_21d), abs=2e-4)
    rise = MODEL.rise_multiples[1] * own.volatility_forecast / 365**0.5
    assert own.short_var_1d == pytest.approx(math.expm1(rise), abs=2e-4)
