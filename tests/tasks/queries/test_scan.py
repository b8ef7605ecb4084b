import datetime as dt
import json
import shutil

import duckdb
import pytest

from regimes.core.findings import Finding, Kind
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan import selection
from regimes.tasks.queries.scan.day_scan import day_scan
from regimes.tasks.queries.scan.screens import BUILT_IN
from regimes.tasks.queries.scan.search import scan_universe
from support.homes import configure, day, query, regimes

pytestmark = pytest.mark.usefixtures("demo")

# Each screen on stored columns in other terms than its own, mostly through the signals that the same thresholds decide.
MEANINGS = {
    "changes": "NOT is_stale AND before <> regime",
    "dips": "rsi_signal = 'strong_buy' AND NOT is_trend_from_fall",
    "pullbacks": "NOT is_stale AND regime = 'trending_up' AND rsi < 45 AND NOT is_trend_from_fall",
    "falling-knives": "regime = 'trending_down' AND rsi_confidence = 0.75",
    "mean-reversion": "rsi_signal IN ('buy', 'sell')",
    "breakouts": "NOT is_stale AND strategy IN ('trend_following', 'volatility_breakout') "
    "AND band_position > 1 AND volume_ratio >= 1.5 AND return_1d > 0",
    "breakdowns": "NOT is_stale AND strategy IN ('trend_following', 'volatility_breakout') "
    "AND band_position < 0 AND volume_ratio >= 1.5 AND return_1d < 0",
    "conviction": "technical_signal IN ('bullish', 'bearish')",
    "divergent": "cross_asset_alignment = 'divergent'",
    "movers": "NOT is_stale AND NOT return_1d BETWEEN -0.02999 AND 0.02999",
    "leaders": "relative_strength > 79",
    "laggards": "relative_strength < 21",
    "risk-rising": "NOT is_stale AND volatility_forecast > 1.19995 * week_ago AND undated > 1.19995 * undated_ago",
    "earnings": "NOT is_stale AND days_to_earnings < 8",
    "stale": "price_date < date",
}


@pytest.fixture(scope="module")
def snapshots(demo):
    before = "lag(regime) OVER (PARTITION BY ticker ORDER BY date) AS before"
    week_ago = "lag(volatility_forecast, 5) OVER (PARTITION BY ticker ORDER BY date) AS week_ago"
    undated = "volatility_forecast / (1 + ifnull(earnings_effect, 0))"
    week_ago += f", {undated} AS undated, lag({undated}, 5) OVER (PARTITION BY ticker ORDER BY date) AS undated_ago"
    rows = "regime_snapshots LEFT JOIN strength_ranks USING (ticker, date)"
    return demo.db.frame(f"SELECT *, {before}, {week_ago} FROM {rows}")


@pytest.fixture
def home(demo_home, tmp_path):
    shutil.copy(demo_home / "regimes.duckdb", tmp_path)
    return tmp_path


def change(home, sql):
    with duckdb.connect(home / "regimes.duckdb") as db:
        db.execute(sql)


def change_run(home, **fields):
    patched = f"json_merge_patch(value, '{json.dumps(fields)}')"
    change(home, f"UPDATE warehouse_state SET value = {patched} WHERE key = 'published_run'")


def scan(home, *flags):
    result = regimes("scan", "--home", home, "--format", "json", *flags)
    assert result.code == 0, result.err
    return json.loads(result.out)


def tickers(home, *flags):
    return [row["ticker"] for row in scan(home, *flags)]


@pytest.mark.parametrize("screen", MEANINGS)
def test_a_screen_finds_what_it_describes_and_fits_the_terminal(demo_home, snapshots, screen):
    matching = snapshots.sql(f"SELECT ticker, date FROM self WHERE {MEANINGS[screen]}")
    date = matching["date"].max()
    lines = regimes("scan", screen, "--home", demo_home, "--date", date, "--limit", 99).out.splitlines()
    shown = [words[0] for words in map(str.split, lines) if words[1:2] == [str(date)]]
    assert sorted(shown) == sorted(matching.filter(date=date)["ticker"])
    assert max(map(len, lines)) <= 100


def test_any_empty_screen_shows_misses(home):
    change(
        home,
        "UPDATE regime_snapshots SET regime = 'sideways', direction = 'none', is_stale = false, "
        "cross_asset_alignment = 'mixed', return_1d = 0, is_liquid = false, "
        "days_to_earnings = 30, forecast_change = 0, previous_regime = 'sideways'",
    )
    change(home, "UPDATE prices SET open = 1, high = 1, low = 1, close = 1, adj_close = 1")
    with read_published(home) as published:
        assert {len(scan_universe(published, screen).misses) for screen in BUILT_IN} == {5}
        _, misses = regimes("scan", "dips", "--home", home).out.split("The nearest misses:\n")
    assert len(misses.splitlines()) == 2 + 5


def test_the_nearest_misses_have_the_right_label_and_the_closest_figure(demo_home):
    nearest = query(demo_home, "FROM latest_scan WHERE regime = 'mean_reverting' AND NOT is_stale ORDER BY rsi LIMIT 5")
    for where in ("rsi < 1", "rsi BETWEEN 0 AND 1", "(rsi < 1 OR rsi > 900)"):
        flags = ["--where", f"regime = 'mean_reverting' AND NOT is_stale AND {where}", "--format", "csv"]
        result = regimes("scan", "--home", demo_home, *flags)
        assert f"misses: {', '.join(nearest['ticker'])}." in result.err
        assert len(result.out.splitlines()) == 1


def test_a_table_is_short_and_csv_is_whole_with_its_header_aside(demo_home):
    universe = query(demo_home, "SELECT count(*) FROM universe_membership").item()
    verdict = query(demo_home, "SELECT arg_max(market_regime, date) FROM macro_snapshots").item()
    table, csv = (regimes("scan", "--home", demo_home, "--format", form) for form in ("table", "csv"))
    assert "the first 25" in table.out
    assert max(map(len, table.out.splitlines())) <= 100
    assert len(csv.out.splitlines()) == 1 + universe > 26
    for header in (table.out, csv.err):
        assert f"2025-06-30: market {verdict}" in header
        assert "simulated" in header
        assert "without signals: SIM-ENE5" in header


def test_flags_combine(demo_home, snapshots):
    date = day("2024-03-08")
    rows = [
        r for r in snapshots.filter(date=date).to_dicts() if r["ticker"][:7] in ("SIM-TEC", "SIM-FIN") and r["rsi"] > 30
    ]
    rows = [r for r in rows if r["regime"] in ("trending_up", "mean_reverting")]
    expected = [
        {"ticker": r["ticker"], "adx": r["adx"], "is_out_of_date": False} for r in sorted(rows, key=lambda r: -r["adx"])
    ]
    flags = ["--sector", "technology", "--sector", "Financials", "--regime", "bull,mean_reverting", "--limit", 2]
    flags += ["--where", "RSI > 30", "--sort", "adx desc", "--columns", "ticker, adx"]
    assert len(expected) > 2
    assert scan(demo_home, "--date", date, *flags) == expected[:2]
    assert scan(demo_home, "--date", "2024-03-10", *flags) == expected[:2]
    assert scan(demo_home, "--date", date, *flags, "--sort", "2 desc") == expected[:2]


def test_tradable_is_liquid_and_not_pinned_and_a_setting_makes_it_the_default(home):
    change(
        home,
        "UPDATE regime_snapshots SET is_liquid = ticker <> 'SPY', "
        "is_pinned = CASE ticker WHEN 'QQQ' THEN true WHEN 'SIM-TEC1' THEN NULL ELSE false END "
        "WHERE date = '2025-06-30'",
    )
    with read_published(home):
        everyone = set(tickers(home))
        assert everyone - set(tickers(home, "--tradable")) == {"SPY", "QQQ"}
        configure(home, "[scan]\ntradable = true")
        assert set(tickers(home, "--no-tradable")) == everyone
        shown = regimes("scan", "--home", home, "--ticker", "spy,SIM-TEC1").out
    assert "left out as not tradable: SPY." in shown and "1 of 1 tickers match" in shown


def test_a_watchlist_and_tickers_add_up_and_what_is_missing_is_named(demo, tmp_path):
    (listed := tmp_path / "watch.csv").write_text("My list\n\nSymbol;Name\nsimtec1;One\nZZZZ;Unknown\n")
    found = scan_universe(demo, tickers="qqq", watchlist=listed)
    assert sorted(found.rows["ticker"]) == ["QQQ", "SIM-TEC1"]
    assert found.findings[-1] == Finding(Kind.NOT_IN_UNIVERSE, ("ZZZZ",))
    assert Kind.STALE_ROWS not in [finding.kind for finding in found.findings]


def test_a_brokers_export_serves_as_a_watchlist(demo, tmp_path):
    (held := tmp_path / "held.csv").write_text("Symbol,Quantity,Value\nSPAXX**,,$5\nFCASH**,,$1\nQQQ,2,$800\n")
    found = scan_universe(demo, watchlist=held)
    assert found.rows["ticker"].to_list() == ["QQQ"]
    assert not {Kind.NOT_IN_UNIVERSE, Kind.FILE_CAUTION} & {finding.kind for finding in found.findings}


def test_a_row_says_when_its_two_methods_disagree(demo_home, snapshots):
    dips = snapshots.filter(rsi_signal="strong_buy", is_trend_from_fall=False)
    date = dips.filter(direction="short")["date"].max()
    lines = regimes("scan", "dips", "--home", demo_home, "--date", date).out.splitlines()
    marked = {line.split()[0] for line in lines if line.rstrip().endswith("disagree")}
    assert marked == set(dips.filter(date=date, direction="short")["ticker"])


def test_own_screens_and_changes_to_built_in_ones(home):
    configure(home, '[screens.all]\ndescription = "mine"\ncolumns = ["ticker"]\n[screens.dips]\nwhere = "true"')
    assert set(tickers(home)) - set(tickers(home, "all")) == {"SIM-ENE5"}
    by_rsi = [row["rsi"] for row in scan(home, "dips")]
    assert len(by_rsi) > 25 and by_rsi == sorted(by_rsi)
    listed = {row["screen"]: row["description"] for row in scan(home, "--list")}
    assert (listed["all"], listed["dips"]) == ("mine", "oversold in an uptrend")


def test_screens_use_the_thresholds_behind_the_labels(home):
    change_run(home, settings={"signals": {"trending_up": {"oversold": 99, "overbought": 99.5}}})
    assert (
        set(tickers(home, "dips"))
        == set(tickers(home, "--regime", "bull", "--where", "NOT is_trend_from_fall"))
        != set()
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["dipz"], "did you mean dips?"),
        (["--ticker", "SPYY"], "did you mean SPY?"),
        (["--watchlist", "nowhere.csv"], "there is no such file"),
        (["--where", "rsii < 3"], "did you mean rsi?"),
        (["--sort", "convicton desc"], "did you mean conviction?"),
        (["--columns", "ticker,regme"], "did you mean regime?"),
        (["--regime", "trending-up"], "did you mean trending_up?"),
        (["--sector", "Enrgy"], "did you mean Energy?"),
        (["--where", "regime = trending_up"], "single quotes, as 'trending_up'"),
        (["--where", 'sector = "Energy"'], "single quotes, as 'Energy'"),
        (["--where", "rsi <"], "syntax error"),
        (["--where", "true); DROP TABLE prices; SELECT (1"], "syntax error"),
        (["--date", "2025-07-01"], "end on 2025-06-30"),
    ],
)
def test_a_mistake_is_explained(demo_home, flags, message):
    result = regimes("scan", "--home", demo_home, *flags)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_names_stay_text(home):
    change(home, "UPDATE tickers SET name = '=1+1 [red]', sector = 'O''Neil; --' WHERE ticker = 'SPY'")
    flags = ["scan", "--home", home, "--sector", "O'Neil; --", "--columns", "ticker,name"]
    assert regimes(*flags, "--format", "csv").out == "ticker,name\nSPY,'=1+1 [red]\n"
    assert "=1+1 [red]" in regimes(*flags).out


def test_the_header_says_what_is_overdue_or_behind(home):
    change_run(home, is_simulated=False)
    change(home, "UPDATE macro_snapshots SET overdue_inputs = ['DGS2'] WHERE date = '2025-06-30'")
    overdue, behind = Finding(Kind.OVERDUE_INPUTS, ("DGS2",)), Finding(Kind.OUT_OF_DATE, known=day("2025-06-30"))
    stale = Finding(Kind.STALE_ROWS, ("SIM-ENE5",))
    for date, expected in ((1, [overdue, stale]), (2, [behind, overdue, stale])):
        with read_published(home, dt.datetime(2025, 7, date, 12, tzinfo=dt.UTC)) as published:
            assert scan_universe(published).findings == expected
    header = regimes("scan", "--home", home).out
    assert "Overdue inputs: DGS2." in header and "The labels end on 2025-06-30" in header


def test_a_large_universe_ranks_its_tradable_tickers_and_counts_those_alone(home, monkeypatch):
    change(home, "UPDATE regime_snapshots SET is_liquid = ticker LIKE 'SIM-TEC%'")
    everyone = set(tickers(home, "--sort", "adx"))
    liquid = {ticker for ticker in everyone if ticker.startswith("SIM-TEC")}
    monkeypatch.setattr(selection, "LARGE_UNIVERSE", len(everyone) - 1)
    assert set(tickers(home, "--sort", "adx")) == liquid < everyone == set(tickers(home))
    assert set(tickers(home, "--where", "adx > 0")) == liquid
    assert set(tickers(home, "conviction")) <= liquid < set(tickers(home, "conviction", "--no-tradable")) | liquid
    shown = regimes("scan", "conviction", "--home", home).out
    assert "of tradable tickers" in shown and f" of {len(liquid)} tickers match" in shown
    assert "SIM-ENE5" not in shown and "SIM-ENE5" in regimes("scan", "conviction", "--no-tradable", "--home", home).out
    change(home, "UPDATE regime_snapshots SET is_liquid = NULL")
    assert set(tickers(home, "--sort", "adx")) == everyone


def test_the_header_speaks_of_the_sector_that_was_asked_for(demo):
    energy, technology = (scan_universe(demo, sectors=name) for name in ("energy", "technology"))
    assert technology.tickers == demo.db.value("SELECT count(*) FROM latest_scan WHERE sector = 'Technology'")
    assert [Finding(Kind.STALE_ROWS, ("SIM-ENE5",)) in each.findings for each in (energy, technology)] == [True, False]


@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        (" OR ".join(f"adx = {number}" for number in range(5000)), "20,000 characters"),
        (" OR ".join(f"adx = {number}" for number in range(300)), "500 terms"),
        ("adx" + "+1" * 600 + " < 0", "50 levels"),
        ("nullif(" * 22 + "adx" + ", 1)" * 22 + " < 0", "50 levels"),
    ],
    ids=["long", "wide", "chained", "nested"],
)
def test_sql_past_a_limit_is_refused_and_stops_no_other_screen(home, sql, limit):
    configure(home, f'[screens.big]\nwhere = "{sql}"')
    with read_published(home) as published:
        for flags in (["big"], ["--where", sql], ["--sort", sql]):
            result = regimes("scan", "--home", home, *flags)
            assert result.code == 2 and limit in result.err and len(result.err) < 300
        screens = day_scan(published, published.date).screens
    assert limit in screens["big"].problem and screens["conviction"].tickers


def test_a_long_list_of_values_is_within_the_limits(demo):
    names = ", ".join(f"'T{number}'" for number in range(2000))
    assert scan_universe(demo, where=f"ticker IN ({names}, 'SPY')").rows["ticker"].to_list() == ["SPY"]


@pytest.mark.parametrize(
    ("asked", "is_warned"),
    [
        ({"where": "RSI < 40"}, True),
        ({"screen": "movers", "where": "rsi_14 < 30 AND market_regime = 'risk_on'"}, True),
        ({"where": "rsi < 40", "regimes": "bull"}, False),
        ({"where": ["rsi < 40", "confirmed_regime = 'sideways'"]}, False),
        ({"where": "rsi_signal = 'buy'", "sort": "rsi"}, False),
        ({"screen": "dips"}, False),
    ],
)
def test_an_rsi_threshold_without_a_regime_is_warned_of(demo, asked, is_warned):
    assert (Finding(Kind.RSI_WITHOUT_REGIME) in scan_universe(demo, **asked).findings) == is_warned
