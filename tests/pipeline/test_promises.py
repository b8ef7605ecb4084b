"""The promises that hold across runs. Those of a single calculation are in tests/core, and kills in test_faults."""

import datetime as dt

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from regimes.core.demo_market import END, simulate_market
from regimes.tasks.verdict import macro_verdict
from support.bars import LAST_DAY, assert_same, from_closes, market, on, scaled, sessions, where
from support.homes import assert_same_labels, configure, query, row_counts, run, table

DATE = pl.col("date")


def test_rows_are_the_same_whether_or_not_later_data_exists(home, demo_home, tmp_path):
    simulated, day = simulate_market(), END - dt.timedelta(days=1000)
    simulated.series.filter(DATE <= day).write_csv(series := tmp_path / "series.csv")
    simulated.earnings.filter(DATE <= day).write_csv(earnings := tmp_path / "earnings.csv")
    run(home, simulated.bars.filter(DATE <= day), macro=[series], earnings=[earnings], as_of=day)
    for name in ("regime_snapshots", "macro_snapshots", "macro_inputs", "wild_cards", "macro_votes"):
        assert_same(table(home, name), table(demo_home, name).filter(DATE <= day))


def test_similar_days_are_the_same_whether_or_not_later_data_exists(home, tmp_path):
    bars, day = market("SPY", bars=1100), sessions(100)[0]
    run(home, bars.filter(DATE <= day), as_of=day)
    then, known = table(home, "similar_days"), macro_verdict(home).similar_days
    run(home, bars.filter(DATE > day), as_of=LAST_DAY)
    run(fresh := tmp_path / "fresh", bars, as_of=LAST_DAY)
    assert_same(then, table(fresh, "similar_days").filter(DATE <= day))
    assert_same(table(home, "similar_days"), table(fresh, "similar_days"))
    assert known == macro_verdict(fresh, date=day).similar_days
    assert "leaves out the VIX, the yield curve, the 2-year yield's move and inflation" in known.summary


@settings(max_examples=3)
@given(
    st.integers(0, 1000), st.sets(st.integers(2, 30), min_size=3, max_size=3), st.sets(st.integers(1, 30), min_size=8)
)
def test_nightly_equals_backfill(tmp_path_factory, seed, nights, absences):
    home, fresh = (tmp_path_factory.mktemp(name) / "home" for name in ("nightly", "fresh"))
    days = sessions(40)
    bars = pl.concat(
        [
            market("LONG", "SPY", "QQQ", "GAPPY", bars=1500, seed=seed),
            market("NEW", bars=75, seed=seed + 1),
            market("GONE", bars=1200, seed=seed + 2, last=days[-20]),
            market("BTC-USD", bars=1700, seed=seed + 3, exchange="24/7"),
            market("7203.T", bars=200, seed=seed + 4, exchange="XTKS"),
        ]
    ).filter((pl.col("ticker") != "GAPPY") | ~DATE.is_in([days[-back] for back in absences]))
    since = dt.date.min
    for night in [*sorted(days[-back] for back in nights), LAST_DAY]:
        run(home, bars.filter(DATE > since, DATE <= night), as_of=night, allow_partial=True)
        since = night
    run(fresh, bars, as_of=LAST_DAY, allow_partial=True)
    assert_same_labels(home, fresh)
    assert table(home, "label_revisions").is_empty()


def test_a_confirmed_regime_outlasts_the_warm_up(home, fresh):
    """One wild bar in every 40 keeps a 27-bar window volatile for 27, so that no regime holds for 50 again."""
    toml = "[regime]\nwindow = 27\nvolatility_threshold = 0.52\nadx_threshold = 100\nhurst_threshold = 0\n"
    returns = [0.0] * 100 + ([0.25] + [0.0] * 39 + [-0.2] + [0.0] * 39) * 30
    bars = from_closes(100 * (1 + pl.Series(returns)).cum_prod())
    for place in (home, fresh):
        configure(place, toml + "confirmation_bars = 50\n")
    run(home, bars, as_of=sessions(2)[0])
    run(home, bars)
    run(fresh, bars)
    recent = table(home, "regime_snapshots").tail(2000)
    assert recent["regime"].rle().struct.field("len").max() < 50
    assert set(recent["confirmed_regime"]) == {"sideways"}
    assert_same_labels(home, fresh)


def test_a_sparse_ticker_gets_its_full_warm_up(home, fresh):
    # A week of bars every 300 days: a date bound alone would leave too few to warm up on.
    bars = market("THIN.XX", bars=6000).filter(pl.int_range(6000) % 200 >= 193)
    run(home, bars.head(-1))
    run(home, bars)
    run(fresh, bars)
    assert_same(table(home, "regime_snapshots"), table(fresh, "regime_snapshots"), tolerance=0)


def test_a_rerun_changes_nothing(home):
    bars = where(market("A", "B", "SPY"), on("B", sessions(9)[0]), close=-1.0)
    run(home, bars)
    names = ("prices", "regime_snapshots", "macro_snapshots", "quarantine", "quality_warnings", "label_revisions")
    before = [table(home, name) for name in names]
    again = run(home, bars)
    assert (row_counts(again), again.counts["snapshots"]) == ((0, 899, 0, 1), 0)
    assert all(table(home, name).equals(rows) for name, rows in zip(names, before, strict=True))


def test_batches_change_no_result(home, fresh):
    bars = pl.concat([scaled(market("A", "C", seed=1), 1e6), market("B", "SPY")])
    configure(home, "[compute]\nbatch_bars = 100\n")
    run(home, bars)
    run(fresh, bars)
    assert_same_labels(home, fresh)
    assert query(home, "SELECT DISTINCT checked_rows FROM quality_results").item() == 1200


def test_changed_settings_rebuild_the_history_and_say_so(home, fresh):
    bars, toml = market("A", "B", "SPY"), "[regime]\nadx_threshold = 15\nwindow = 80\n"
    run(home, bars, as_of=sessions(2)[0])
    before = table(home, "regime_snapshots")
    configure(home, toml)
    configure(fresh, toml)
    assert "regime.adx_threshold, regime.window" in run(home, bars.filter(date=LAST_DAY)).notes[0]
    run(fresh, bars)
    assert_same_labels(home, fresh)

    both = before.join(table(home, "regime_snapshots"), on=["ticker", "date"], how="left", suffix="_new")
    changed = both.filter(pl.col("regime").ne_missing(pl.col("regime_new")))
    revisions = "SELECT ticker, date, old_value, new_value, cause FROM label_revisions WHERE label = 'regime'"
    assert set(query(home, revisions).rows()) == set(
        changed.select("ticker", "date", "regime", "regime_new", pl.lit("settings")).rows()
    )
    assert 0 < changed["regime_new"].null_count() < len(changed)


def test_other_settings_rebuild_nothing(home):
    run(home, market("A"))
    configure(home, "[gate]\nmin_current = 0.5\n")
    assert run(home).counts["snapshots"] == 0
    assert run(home, rebuild=True).counts["snapshots"] == 240
    assert table(home, "label_revisions").is_empty()


FAULTS = st.sampled_from(["close", "high", "volume", "date", "ticker"]).flatmap(
    lambda name: st.tuples(
        st.just(name),
        st.integers(0, 139),
        st.sampled_from(
            {"date": [None, dt.date(2999, 1, 1), LAST_DAY], "ticker": [None, "B"]}.get(name, [None, -1.0, float("inf")])
        ),
    )
)


@settings(max_examples=5)
@given(st.lists(FAULTS, min_size=3, max_size=12), st.lists(st.integers(0, 139), max_size=5))
def test_nothing_vanishes(tmp_path_factory, faults, repeats):
    home, as_of = tmp_path_factory.mktemp("faults") / "home", sessions(3)[0]
    bars = market("A", "B", bars=70)
    for name, row, value in faults:
        bars[row, name] = value
    bars = pl.concat([bars, bars[repeats]])
    record = run(home, bars, as_of=as_of, allow_partial=True)

    key = ["ticker", "date"]
    kept = pl.concat(table(home, name).select(key) for name in ("prices", "quarantine"))
    unseen = bars.join(kept, on=key, how="anti", nulls_equal=True)
    assert unseen["date"].is_between(as_of, LAST_DAY, closed="right").fill_null(False).all()
    assert sum(row_counts(record)) == len(bars) == query(home, "SELECT rows_read FROM runs").item()
    assert (row_counts(record)[0], row_counts(record)[2]) == (len(table(home, "prices")), len(unseen))


def test_a_shorter_or_priceless_file_deletes_nothing(home):
    bars = market("A", "B")
    run(home, bars)
    before = table(home, "prices")
    run(home, where(bars.filter(ticker="A").tail(5), DATE == LAST_DAY, close=None))
    assert table(home, "prices").equals(before)
