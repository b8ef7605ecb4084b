"""Unlisted splits, a screen's own side, its scope, and the vendors' bad bars, through a home."""

import json
import shutil
from collections import Counter

import duckdb
import httpx
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from regimes.core.errors import BadInputError
from regimes.tasks.queries import open_home
from regimes.tasks.queries.scan import selection
from support.backtests import cautions
from support.bars import market, on, scaled, sessions, where
from support.homes import configure, query, regimes, run
from support.pages import serving

DAYS = sessions(200)
TICKER, DATE = pl.col("ticker"), pl.col("date")
SPLITS = [("DOWN", DAYS[120]), ("SPY", DAYS[170]), ("UP", DAYS[100])]
SETTINGS = """
[screens]
all = { where = "true" }
doubted = { where = "doubt = 'possible_split'" }
mixed = { side = "CASE ticker WHEN 'A' THEN 'short' ELSE 'long' END" }
cheat = { side = "CASE WHEN forward_return_5 > 0 THEN 'long' ELSE 'short' END" }
vague = { side = "regime" }
[scorecard]
resamples = 200
walk_bars = 1000
"""
BARS = where(market("A", "DOWN", "SPY", "THIN", "UP", bars=200), TICKER == "THIN", volume=10.0)
BARS = where(BARS, TICKER != "THIN", volume=1e7)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With a 1:10, a 4:1 and a 2:1 that are not listed, and a blank open in A."""
    bars, home = where(BARS, on("A", DAYS[80]), open=0.0), tmp_path_factory.mktemp("doubt") / "home"
    for (ticker, day), ratio in zip(SPLITS, (4, 2, 0.1), strict=True):
        bars = scaled(bars, 1 / ratio, (TICKER == ticker) & (DATE >= day), volume=ratio)
    configure(home, SETTINGS)
    run(home, bars)
    return home


def ask(home, *screen, **rules):
    return open_home(home).backtest(*screen, remember=False, cost_bp=0, **rules)


def gain(ticker, first, last, price="open"):
    """In the market that had no splits."""
    prices = BARS.filter(ticker=ticker)[price]
    return prices[last] / prices[first] - 1


def forecasts(home, day):
    sql = f"SELECT volatility_forecast FROM regime_snapshots WHERE date = '{DAYS[day]}' ORDER BY ticker"
    return query(home, sql).to_series().to_numpy()


def test_trades_random_picks_and_the_account_leave_out_a_possible_split(home):
    result = ask(home, where=f"date = '{DAYS[94]}'")
    gains = [gain(ticker, 95, 105) for ticker in ("A", "DOWN", "SPY", "THIN")]
    risks = forecasts(home, 94)[:4]
    assert result.trades["net_return"].to_list() == approx(gains)
    assert result.trades["baseline_return"].to_list() == approx(sum(gains) * risks / sum(risks))
    assert result.equity["equity"][-1] == approx(1 + sum(gains) / 4)
    assert result.left_out.rows() == [("UP", DAYS[100], 1, 1)]
    assert result.equity["benchmark"][-1] == approx(
        (1 + gain("SPY", 60, 169, "close")) * (1 + gain("SPY", 170, 199, "close"))
    )


@pytest.mark.parametrize("rules", [{}, {"stop": "60%", "max_positions": 2, "short": False}])
@pytest.mark.parametrize(("signal", "trades"), [(108, 1), (109, 0), (119, 0), (120, 1)])
def test_only_a_span_that_holds_the_bar_is_left_out(home, signal, trades, rules):
    result = ask(home, where=f"ticker = 'DOWN' AND date = '{DAYS[signal]}'", **rules)
    assert (len(result.trades), result.left_out["trades"].sum()) == (trades, 1 - trades)


def test_every_form_counts_what_was_left_out_and_says_the_side(home, tmp_path):
    flags = ("backtest", "mixed", "--home", home, "--stop", "60%")
    text, document = regimes(*flags, "--html", tmp_path / "a.html"), json.loads(regimes(*flags, "--format", "json").out)
    # The 60% stop ends DOWN's trade at the jump's open, where the next begins.
    assert [(each["ticker"], each["trades"]) for each in document["left_out"]] == [("DOWN", 2), ("SPY", 1), ("UP", 1)]
    assert all(each["picks"] for each in document["left_out"])
    with serving(home) as address, httpx.Client(base_url=address, timeout=120, trust_env=False) as site:
        page, refused = (site.get("/backtests", params={"screen": "mixed", "stop": stop}).text for stop in ("60%", 8))
        evidence = site.get("/evidence").text
    for said in (" ".join(text.out.split()), (tmp_path / "a.html").read_text("utf-8"), page):
        assert all(words in said for words in ("Left out: 4 trades and", f"DOWN on {DAYS[120]}", "or sold short ("))
    assert "type 8% or 0.08" in refused and 'name="stop" value="8"' in refused
    assert "Left out: 63 ticker-days" in evidence
    assert "On 140 of these days most of the market" in page and "votes were missing" in evidence


@pytest.mark.filterwarnings("ignore::regimes.core.findings.StaleDataWarning")
def test_a_named_screen_passes_over_rows_in_doubt_as_a_scan_does(home):
    day = {"start": DAYS[130], "end": DAYS[141]}
    for screen, sql, expected in (("all", "true", 3), ("doubted", "true", 2), (None, "rsi > 0", 5)):
        trades = ask(home, screen, where=sql, **day).trades
        scan = open_home(home).scan(screen, where=sql, date=DAYS[130])
        assert sorted(trades["ticker"]) == sorted(scan["ticker"]) and len(trades) == expected
    assert trades.drop_nulls("doubt").select("ticker", "doubt_date").rows() == [SPLITS[0], SPLITS[2]]
    assert ask(home, "all", **day).tickers == 3


def test_a_trade_that_rests_on_a_repaired_bar_is_marked(home, tmp_path):
    shutil.copytree(home, tmp_path / "home")
    with duckdb.connect(tmp_path / "home/regimes.duckdb") as db:
        sql = "UPDATE regime_snapshots SET doubt = 'repaired', doubt_date = $day WHERE ticker = 'A' AND date >= $day"
        db.execute(sql, {"day": DAYS[150]})
        db.execute("UPDATE prices SET bar_doubt = 'repaired' WHERE ticker = 'A' AND date = $day", {"day": DAYS[150]})
    days = ", ".join(f"'{DAYS[n]}'" for n in (130, 145, 160))
    result = ask(tmp_path / "home", where=f"ticker = 'A' AND date IN ({days})")
    assert result.trades.select("doubt", "doubt_date").rows() == [(None, None), *[("repaired", DAYS[150])] * 2]
    assert any("2 trades" in line.message and f"A on {DAYS[150]}" in line.message for line in result.cautions())


def test_what_followed_a_day_never_holds_a_possible_split(home):
    rows = query(home, "SELECT forward_return_5 FROM forward_returns WHERE ticker = 'UP' ORDER BY date").to_series()
    expected = [None if 94 <= n <= 98 else approx(gain("UP", n + 1, n + 6, "close")) for n in range(60, 194)]
    assert rows.to_list()[:-6] == expected
    for name in ("forward_volatility_21", "forward_fall_21"):
        lacking = query(home, f"SELECT date FROM forward_returns WHERE ticker = 'UP' AND {name} IS NULL ORDER BY date")
        assert lacking["date"].to_list() == [*DAYS[79:100], *DAYS[-21:]]
    card = json.loads(regimes("scorecard", "--home", home, "--format", "json").out)
    assert (card["left_out"], card["risk"]["left_out"]) == (3 * 21, 3 * 21)
    assert "Left out: 63 cases" in card["risk"]["conclusions"][-1] and "63 ticker-days" in card["cautions"][0]
    means = dict(query(home, "SELECT regime, avg(forward_return_21) FROM forward_returns GROUP BY ALL").rows())
    scores = [row for row in card["scores"] if row["label"] == "regime"]
    assert {row["state"]: row["return_following"] for row in scores} == approx(means, abs=1e-6)
    assert max(row["volatility_following"] or 0 for row in card["scores"]) < 1


def test_each_hit_and_its_random_picks_take_the_screens_side(home):
    day = f"date = '{DAYS[62]}'"
    own, long, short = (ask(home, "mixed", where=day, short=short) for short in (None, False, True))
    gains = [gain(ticker, 63, 73) for ticker in ("A", "DOWN", "SPY", "THIN", "UP")]
    signed, mean = [-gains[0], *gains[1:]], sum(gains) / 5
    assert own.trades["side"].to_list() == ["short", *["long"] * 4]
    assert own.trades["net_return"].to_list() == approx(signed)
    stakes = forecasts(home, 62) / forecasts(home, 62).mean()
    assert own.trades["baseline_return"].to_list() == approx(stakes * [-mean, *[mean] * 4])
    assert own.equity["equity"][-1] == approx(1 + sum(signed) / 5)
    assert (long.edge.mean_return, short.edge.mean_return) == approx((mean, -mean))
    stopped = [ask(home, "mixed", stop="2%", short=short).trades for short in (None, False, True)]
    for one_way, is_its in zip(stopped[1:], (TICKER != "A", TICKER == "A"), strict=True):
        assert_frame_equal(stopped[0].filter(is_its), one_way.filter(is_its))


def test_the_output_says_what_ended_the_trades_and_when_the_hold_defeats_a_target(home):
    flags = ("backtest", "all", "--home", home, "--stop", "2 ATR", "--trail", "30%", "--target", "0.5")
    document = json.loads(regimes(*flags, "--format", "json").out)
    assert [document["rules"][name] for name in ("stop", "trail", "target")] == [{"atrs": 2}, 0.3, 0.5]
    ended = Counter(row["exit_reason"] for row in json.loads(regimes(*flags, "--trades", "--format", "json").out))
    assert document["exit_reasons"] == ended
    said = " ".join(regimes(*flags).out.split())
    assert "until a stop of 2 ATR or a trailing stop of 30% or a target of 50%" in said
    assert f"What ended the trades: time limit {ended['hold']}, stop {ended['stop']}" in said
    assert "before the trailing stop or the target could: try a longer --hold" in said
    assert not any("--hold" in cautions(ask(home, "all", **rules)) for rules in ({"stop": 0.5}, {"trail": "1%"}))


def test_an_atr_stop_is_the_one_that_size_recommends(home):
    stopped = ask(home, where="ticker = 'A'", stop="2atr", hold=60).trades.filter(exit_reason="stop").row(0, named=True)
    sized = open_home(home).size("A", account=1e5, date=stopped["signal_date"], entry=stopped["entry_price"])
    assert sized.stop == round(stopped["exit_price"], 2)


def test_the_flags_override_a_built_in_side(home):
    tested = [regimes("backtest", "breakdowns", "--home", home, *flag).out.split() for flag in ((), ("--long",))]
    assert [("bought" in words, "sold" in words) for words in tested] == [(False, True), (True, False)]


@pytest.mark.parametrize(("screen", "cause"), [("cheat", "looks ahead"), ("vague", "must be 'long' or 'short'")])
def test_a_side_that_looks_ahead_or_is_no_side_is_refused(home, screen, cause):
    with pytest.raises(BadInputError, match=cause):
        ask(home, screen)


def test_a_large_universe_trades_only_tradable_tickers_and_a_small_one_is_warned(home, monkeypatch):
    small = ask(home, where="rsi > 0")
    assert "THIN" in small.trades["ticker"] and "not liquid" in cautions(small)
    monkeypatch.setattr(selection, "LARGE_UNIVERSE", 4)
    large = ask(home, where=f"date = '{DAYS[62]}'")
    assert (large.is_tradable_only, large.tickers, "THIN" in large.trades["ticker"]) == (True, 4, False)
    assert large.edge.baseline_return == approx(sum(gain(name, 63, 73) for name in ("A", "DOWN", "SPY", "UP")) / 4)
    assert ask(home, where="rsi > 0", tradable=False).tickers == 5


def test_an_open_that_intake_filled_in_is_no_fill(home):
    trades = ask(home, where=f"ticker = 'A' AND date = '{DAYS[79]}'").trades
    assert trades.select("entry_date", "net_return").rows() == [(DAYS[81], approx(gain("A", 81, 91)))]


def test_rsi_without_a_regime_is_warned_of(home):
    conditions = ("rsi < 40", "rsi < 40 AND regime = 'volatile'", "adx > 20")
    said = [cautions(ask(home, where=sql)) for sql in conditions]
    said += [cautions(ask(home, where="adx > 20", exit_where=sql)) for sql in conditions]
    assert ["thresholds differ by regime" in each for each in said] == [True, False, False] * 2


@pytest.mark.parametrize(
    ("ticker", "rules", "expected"),
    [
        ("BIIB", {"hold": 3}, -0.002),
        ("PCG", {"hold": 2}, -0.402),
        ("XOM", {"hold": 3}, -0.002),
        ("JNJ", {"hold": 3, "stop": "8%"}, -0.002),
        ("CVX", {"hold": 5, "stop": 0.08}, -0.082),
    ],
)
def test_the_cases_of_bad_fills(fills_home, ticker, rules, expected):
    sql = f"ticker = '{ticker}' AND date = '2024-02-01'"
    assert open_home(fills_home).backtest(where=sql, **rules).trades["net_return"].to_list() == approx([expected])


@pytest.fixture(scope="module")
def fills_home(tmp_path_factory, real_data):
    home = tmp_path_factory.mktemp("fills")
    run(home, prices=sorted((real_data / "cases/fills").glob("*.csv")))
    return home


def test_a_study_leaves_out_what_follows_over_a_possible_split_and_says_so(home):
    found = open_home(home).study(where="ticker = 'UP'", remember=False)
    # Of bars 60 to 199, with the jump on bar 100. The last of each kind have not ended.
    assert found.outcomes["rows"].to_list() == [140 - 6 - 5, 140 - 22 - 21, 140 - 64 - 39, 140 - 21 - 21, 140 - 21 - 21]
    assert found.odds.group_by("bars").agg(pl.first("rows")).sort("bars").rows() == [(5, 130), (21, 98)]
    said = cautions(found)
    assert "Left out: 40 ticker-days" in said and "in doubt: 100 ticker-days" in said and f"UP on {DAYS[100]}" in said
