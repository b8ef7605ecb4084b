import datetime as dt

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regimes.core import BadInputError, MarketRegime, Method, TooFewBarsError, compute_snapshots, detect_regime
from regimes.core.bars.histories import number_bars
from regimes.core.columns import Unit
from regimes.core.figures import compute_figures
from regimes.core.labels.ensemble import with_ensemble
from regimes.core.labels.stale_rows import stale_rows
from regimes.core.labels.table import ALL_INDICATORS, REGIME_SNAPSHOTS, warmup_bars
from regimes.core.library import adjusted_bars
from regimes.core.risk.forecast import mark_markets
from regimes.core.simulation import random_walks
from regimes.core.vocabulary import Signal
from support.bars import assert_same, from_closes, market, scaled, sessions, where
from support.textbook import WEIGHTS

SEEDS = st.integers(0, 10_000)


@given(SEEDS, st.integers(61, 399))
def test_no_look_ahead(seed, known):
    bars = market("A", "B", "SPY", bars=400, seed=seed)
    so_far = pl.col("date") <= sessions(400)[known - 1]
    whole = compute_snapshots(bars, spy=bars.filter(ticker="SPY"))
    early = compute_snapshots(bars.filter(so_far), spy=bars.filter(so_far, ticker="SPY"))
    assert_same(early, whole.filter(so_far), tolerance=0)


@given(SEEDS, st.integers(1, 200), st.sampled_from([1e6, 1e-6, 1e12]))
def test_tickers_are_independent(seed, neighbour_bars, level):
    own, spy = market("M", bars=330, seed=seed), market("SPY", bars=330, seed=seed + 1)
    neighbours = scaled(market("A", "Z", bars=neighbour_bars, seed=seed + 2), level, volume=level)
    together = compute_snapshots(pl.concat([neighbours, own]), spy=spy).filter(ticker="M")
    assert_same(together, compute_snapshots(own, spy=spy), tolerance=2e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"regime": {"window": 400}},
        {"strategies": {"volatility": {"percentile_window": 5}}},
        {"signals": {"sideways": {"band_period": 400}, "volatile": {"band_period": 400}}},
        {"strategies": {"mean_reversion": {"band_period": 400}}, "market": {"correlation_bars": 10}},
        {"strategies": {"momentum": {"volume_window": 400}}},
        {"strategies": {"stat_arb": {"window": 400}}},
        {"strategies": {"volatility": {"baseline_window": 400}}},
        {"price": {"dollar_volume_bars": 400}},
    ],
)
def test_a_night_gives_the_figures_of_the_whole_history_though_it_reads_fewer_bars(settings):
    # The oldest jump that leaves the last day in doubt.
    given = scaled(market("A", "B", "SPY", "^VIX", bars=700), 1 / 4, pl.col("date") >= sessions(252)[0])
    method, bars = Method(**settings), adjusted_bars(given, Method())
    spy = bars.filter(~pl.col("date").is_between(*sessions(700)[[300, 670]]), ticker="SPY")
    context, is_last = {"SPY": spy, "^VIX": bars.filter(ticker="^VIX")}, pl.col("position") == 699
    bars = mark_markets(number_bars(bars.filter(pl.col("ticker") < "C"), 365), {})
    whole, night = (
        compute_figures(bars.with_columns(is_wanted=wanted), method, context, ALL_INDICATORS)
        for wanted in (True, is_last)
    )
    assert not any(night.null_count().row(0))
    assert_same(night.select(whole.columns), whole[[699, 1399]], tolerance=0)


@given(SEEDS, st.floats(1e-4, 1e4))
def test_figures_do_not_depend_on_the_price_level(seed, level):
    bars = market("A", bars=330, seed=seed)
    assert_same(compute_snapshots(scaled(bars, level, volume=1 / level)), compute_snapshots(bars))


def test_flat_prices():
    last = compute_snapshots(from_closes([17.3] * 300)).row(-1, named=True)
    assert (last["regime"], last["volatility"], last["adx"], last["rsi"]) == ("sideways", 0, 0, 50)
    for name in ("hurst", "z_score", "band_position", "skewness", "volatility_z", "mean_reversion_signal"):
        assert last[name] is None


def test_a_flat_window_has_no_deviation_whatever_came_before():
    wild = 1e6 * np.exp(np.random.RandomState(0).standard_normal(100).cumsum() / 5)
    last = compute_snapshots(from_closes([*wild, *[wild[-1]] * 61])).row(-1, named=True)
    assert (last["volatility"], last["hurst"], last["z_score"], last["band_position"]) == (0, None, None, None)


def test_steady_growth_is_not_read_from_its_rounding_noise():
    snapshots = compute_snapshots(from_closes(100 * 1.003 ** np.arange(400)))
    assert set(snapshots["volatility"]) == {0}
    assert set(snapshots["volatility_signal"]) == set(snapshots["skewness"]) == {None}
    assert set(snapshots["regime"]) == {"trending_up"}


@given(st.lists(st.sampled_from([0.01, 0.02, 1.0, 1.0, 1.0, 5e4]), min_size=61, max_size=150))
def test_no_figure_is_nan_or_infinite(closes):
    every_bar = Method(bars={"bad_prints": {"bars": 0}})
    snapshots = compute_snapshots(from_closes(closes).with_columns(volume=0), every_bar, spy=from_closes([1.0] * 150))
    assert len(snapshots) == len(closes) - 60
    assert snapshots.select(pl.all_horizontal(cs.float().is_finite().fill_null(True)).all()).item()


def test_the_same_rsi_means_different_things_in_different_regimes():
    snapshots = compute_snapshots(random_walks(150, 1500, seed=6)).filter(pl.col("rsi").is_between(27, 29))
    assert dict(snapshots.select("regime", "rsi_signal").unique().rows()) == {
        "trending_up": "strong_buy",
        "trending_down": "hold",
        "mean_reverting": "buy",
        "volatile": "hold",
        "sideways": "weak_buy",
    }


def test_the_ensembles_worked_example():
    opinions = [("bullish", 0.78), ("neutral", 0.5), ("bullish", 0.65), ("bearish", 0.45), ("neutral", 0.6)]
    columns = {}
    for name, (signal, confidence) in zip(WEIGHTS, opinions, strict=True):
        columns |= {f"{name}_signal": Signal(signal).lit(), f"{name}_confidence": confidence}
    row = with_ensemble(pl.select(**columns).lazy(), WEIGHTS, 0.2).collect().row(0, named=True)
    assert (row["technical_signal"], round(row["technical_score"], 4), row["technical_confidence"]) == (
        "bullish",
        0.4715,
        0.615,
    )


@pytest.mark.parametrize(
    ("market_regime", "long", "short"),
    [
        ("risk_on", ("supports", 1.2), ("challenges", 0.6)),
        ("risk_off", ("challenges", 0.6), ("supports", 1.2)),
        ("transitioning", ("neutral", 1), ("neutral", 1)),
    ],
)
def test_macro_changes_conviction_and_never_direction(market_regime, long, short):
    bars = random_walks(10, 400, seed=7)
    macro = bars.head(1).select(
        "date",
        market_regime=pl.lit(market_regime),
        confidence=80.0,
        spy_direction=pl.lit("up"),
        qqq_direction=pl.lit("up"),
    )
    snapshots = compute_snapshots(bars, macro=macro)
    for signal, direction, (stance, scale) in (("bullish", "long", long), ("bearish", "short", short)):
        rows = snapshots.filter(technical_signal=signal)
        assert set(rows.select("direction", "macro_stance").rows()) == {(direction, stance)}
        np.testing.assert_allclose(rows["conviction"], np.minimum(rows["technical_score"].abs() * scale, 1), atol=1e-8)
    move = snapshots["recent_return"]
    expected = np.select([move > 0.01, move < -0.01], ["aligned", "divergent"], "mixed")
    assert snapshots["cross_asset_alignment"].to_list() == expected.tolist()


def test_correlations_lapse_when_spy_stops():
    bars = market("A", "SPY")
    snapshots = compute_snapshots(bars.filter(ticker="A"), spy=bars.filter(ticker="SPY").head(280))
    assert snapshots["beta"][-21] == snapshots["beta"][-20] is not None
    assert snapshots.select("beta", "intermarket_divergence").row(-1) == (None, "unknown")


def test_a_gap_of_over_a_year_starts_a_new_history():
    old, new = market("A", bars=200, last=dt.date(2020, 6, 1)), market("A", bars=100, seed=1)
    assert_same(compute_snapshots(pl.concat([old, new])), pl.concat(map(compute_snapshots, (old, new))))


def test_each_row_stands_beside_the_bars_before_it():
    # A halt of three months, and then a gap that starts a new history.
    old = market("A", bars=300, last=dt.date(2020, 6, 1)).remove(pl.row_index().is_between(150, 212))
    snapshots = compute_snapshots(pl.concat([old, market("A", "B", bars=200, seed=1)]))
    for _, rows in snapshots.group_by("ticker", pl.col("date").dt.year() > 2020):
        for name in ("date", "regime", "confirmed_regime"):
            assert rows[f"previous_{name}"].to_list() == [None, *rows[name][:-1]]
        days, forecasts = rows["date"], rows["volatility_forecast"]
        changes = [
            forecasts[n] / forecasts[n - 5] - 1 if n >= 5 and (days[n] - days[n - 5]).days <= 60 else None
            for n in range(len(rows))
        ]
        assert rows["forecast_change"].to_list() == pytest.approx(changes, abs=5.1e-5)
    assert snapshots["forecast_change"].null_count() == 4 * 5


def test_signals_disagree_when_the_rsi_takes_the_other_side():
    snapshots = compute_snapshots(random_walks(20, 600, seed=3))
    found = set(snapshots.filter("signals_disagree").select("rsi_action", "direction").rows())
    assert found == {("buy", "short"), ("sell", "long")}
    assert found.isdisjoint(snapshots.filter(~pl.col("signals_disagree")).select("rsi_action", "direction").rows())


def test_a_stale_row_follows_the_last_bar_and_has_no_change_or_disagreement():
    snapshots = compute_snapshots(market("A"))[:-2]
    last, stale = snapshots.row(-1, named=True), stale_rows(snapshots, sessions(300), 10, REGIME_SNAPSHOTS.columns)
    previous = stale.select("previous_date", "previous_regime", "previous_confirmed_regime")
    assert previous.rows() == [(last["date"], last["regime"], last["confirmed_regime"])] * 2
    assert stale.select("forecast_change", "signals_disagree").rows() == [(None, None)] * 2


def test_without_volume_momentum_stays_neutral():
    snapshots = compute_snapshots(market("A", bars=400).drop("volume", "high", "low", "open"))
    assert set(snapshots["momentum_signal"]) == {None, "neutral"}


def test_detect_regime_takes_pandas_with_yahoos_names():
    bars = market("A")
    frame = bars.drop("ticker").to_pandas().rename(columns=str.title).set_index("Date").tz_localize("Asia/Tokyo")
    detection, expected = detect_regime(frame.iloc[::-1]), compute_snapshots(bars).row(-1, named=True)
    assert (detection.date, detection.regime, detection.adx) == (expected["date"], expected["regime"], expected["adx"])
    assert isinstance(detection.regime, MarketRegime)


def test_detect_regime_needs_61_valid_bars_of_one_ticker():
    bars = market("A", bars=61)
    assert detect_regime(bars).confirmed_regime is None
    with pytest.raises(TooFewBarsError, match=r"61 valid bars.* 60"):
        detect_regime(where(bars, pl.int_range(61) == 7, close=float("nan")))
    with pytest.raises(BadInputError, match="one ticker"):
        detect_regime(market("A", "B"))
    with pytest.raises(BadInputError, match="close"):
        detect_regime(bars.drop("close"))
    with pytest.raises(BadInputError, match="different values for A 2024-03-08"):
        detect_regime(pl.concat([bars, scaled(bars.tail(1), 2)]))


def test_bull_and_bear_are_aliases():
    assert (MarketRegime("trending_up"), MarketRegime("trending_down")) == (MarketRegime.BULL, MarketRegime.BEAR)
    assert len(MarketRegime) == 5


def test_a_setting_changes_only_what_it_names():
    method = Method(signals={"volatile": {"oversold": 25}}, regime={"volatility_threshold": 0.01})
    assert (method.signals.volatile.oversold, method.signals.volatile.rsi_period) == (25, 7)
    assert set(compute_snapshots(market("A"), method)["regime"]) == {"volatile"}


def test_windows_longer_than_the_history_are_null():
    method = Method(strategies={"momentum": {"windows": (21, 63, 5000)}, "mean_reversion": {"z_window": 3000}})
    snapshots = compute_snapshots(market("A", bars=70), method)
    assert set(snapshots["momentum_6m"]) == set(snapshots["z_score"]) == {None}


@pytest.mark.parametrize(
    ("settings", "bars"),
    [
        ({}, 1000),
        ({"regime": {"adx_period": 30, "confirmation_bars": 10}}, 30 * 2 * 30 + 10),
        ({"regime": {"window": 1000}}, 1005 + 3),
        ({"signals": {"sideways": {"rsi_period": 100}}}, 30 * 100 + 3),
        ({"signals": {"volatile": {"macd": (8, 100, 20)}}}, 15 * 120 + 3),
        ({"signals": {"volatile": {"band_period": 1500}}}, 1503),
        ({"strategies": {"trend": {"slow": 200}}}, 15 * 200 + 3),
        ({"strategies": {"mean_reversion": {"band_period": 1500}}}, 1503),
        ({"strategies": {"momentum": {"windows": (2000, 63, 126)}}}, 2003),
        ({"strategies": {"volatility": {"percentile_window": 2000}}}, 21 + 2000 + 3),
        ({"market": {"correlation_bars": 1000}}, 2003),
    ],
)
def test_the_warm_up_follows_the_slowest_column(settings, bars):
    assert warmup_bars(Method(**settings)) == bars


def test_values_have_their_declared_types_and_stay_within_what_is_allowed():
    bars = scaled(random_walks(20, 600, seed=2), 4, pl.row_index() >= 11_900)
    snapshots = compute_snapshots(bars, spy=bars.filter(ticker="T00000"), earnings=bars.gather_every(63))
    bounds = {Unit.ZERO_TO_ONE: (0, 1), Unit.ZERO_TO_HUNDRED: (0, 100), Unit.MINUS_ONE_TO_ONE: (-1, 1)}
    for column in REGIME_SNAPSHOTS.columns:
        values = snapshots[column.name].drop_nulls()
        assert len(values) and values.dtype.base_type() == column.dtype.base_type(), column.name
        assert not column.allowed or set(values) <= set(column.allowed), column.name
        assert column.unit not in bounds or values.is_between(*bounds[column.unit]).all(), column.name
