import datetime as dt
import json
import shutil

import duckdb
import pytest

from regimes.tasks.queries.findings import Finding, Kind
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.screens import BUILT_IN
from regimes.tasks.queries.scan.search import scan_universe
from support.homes import configure, day, query, regimes

pytestmark = pytest.mark.usefixtures("demo")

# Each screen in other terms than its own, mostly through the signals that the same thresholds decide.
MEANINGS = {
    "changes": "NOT is_stale AND before <> regime",
    "dips": "rsi_signal = 'strong_buy'",
    "pullbacks": "NOT is_stale AND regime = 'trending_up' AND rsi < 45",
    "falling-knives": "regime = 'trending_down' AND rsi_confidence = 0.75",
    "mean-reversion": "rsi_signal IN ('buy', 'sell')",
    "breakouts": "NOT is_stale AND strategy IN ('trend_following', 'volatility_breakout') "
    "AND band_position NOT BETWEEN 0 AND 1 AND volume_ratio > 1",
    "conviction": "technical_signal IN ('bullish', 'bearish')",
    "divergent": "cross_asset_alignment = 'divergent'",
    "movers": "NOT is_stale AND NOT return_1d BETWEEN -0.02999 AND 0.02999",
    "leaders": "relative_strength > 79",
    "laggards": "relative_strength < 21",
    "risk-rising": "NOT is_stale AND volatility_forecast > 1.19995 * week_ago",
    "stale": "price_date < date",
}


@pytest.fixture(scope="module")
def snapshots(demo):
    before = "lag(regime) OVER (PARTITION BY ticker ORDER BY date) AS before"
    week_ago = "lag(volatility_forecast, 5) OVER (PARTITION BY ticker ORDER BY date) AS week_ago"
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


@pytest.mark.parametrize("screen", BUILT_IN)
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
        "cross_asset_alignment = 'mixed', return_1d = 0, is_liquid = false, volatility_forecast = 0.2",
    )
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
    expected = [{"ticker": r["ticker"], "adx": r["adx"]} for r in sorted(rows, key=lambda r: -r["adx"])]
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
    assert "left out as not tradable: SPY." in shown and "1 of 2 tickers match" in shown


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
    dips = snapshots.filter(rsi_signal="strong_buy")
    date = dips.filter(direction="short")["date"].max()
    lines = regimes("scan", "dips", "--home", demo_home, "--date", date).out.splitlines()
    marked = {line.split()[0] for line in lines if line.rstrip().endswith("disagree")}
    assert marked == set(dips.filter(date=date, direction="short")["ticker"])


def test_a_file_from_the_first_release_scans_as_before_and_asks_for_a_run_for_the_rest(home):
    old = "SELECT *, NULL AS sector FROM regime_snapshots WHERE date = on_date"
    dropped = "; ".join(f"ALTER TABLE regime_snapshots DROP {name}" for name in ("return_1d", "is_liquid"))
    change(home, f"{dropped}; CREATE OR REPLACE MACRO scan_as_of(on_date) AS TABLE {old}")
    change(home, "CREATE OR REPLACE VIEW latest_scan AS FROM scan_as_of(DATE '2025-06-30')")
    with read_published(home):
        assert list(scan(home)[0])[-2:] == ["conviction", "is_stale"]
        for flags in (["movers"], ["--tradable"], ["--columns", "close"]):
            result = regimes("scan", "--home", home, *flags)
            assert result.code == 2 and "run `regimes run`" in result.err


def test_own_screens_and_changes_to_built_in_ones(home):
    configure(home, '[screens.all]\ndescription = "mine"\ncolumns = ["ticker"]\n[screens.dips]\nwhere = "true"')
    assert set(tickers(home)) - set(tickers(home, "all")) == {"SIM-ENE5"}
    by_rsi = [row["rsi"] for row in scan(home, "dips")]
    assert len(by_rsi) > 25 and by_rsi == sorted(by_rsi)
    listed = {row["screen"]: row["description"] for row in scan(home, "--list")}
    assert (listed["all"], listed["dips"]) == ("mine", "oversold in an uptrend")


def test_screens_use_the_thresholds_behind_the_labels(home):
    change_run(home, settings={"signals": {"trending_up": {"oversold": 99, "overbought": 99.5}}})
    assert set(tickers(home, "dips")) == set(tickers(home, "--regime", "bull", "--where", "NOT is_stale")) != set()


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
        (["--where", "true); DROP TABLE prices; SELECT (1"], "cannot scan"),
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
    overdue, behind = Finding(Kind.OVERDUE_INPUTS, ("DGS2",)), Finding(Kind.BEHIND, known=day("2025-06-30"))
    stale = Finding(Kind.STALE_ROWS, ("SIM-ENE5",))
    for date, expected in ((1, [overdue, stale]), (2, [behind, overdue, stale])):
        with read_published(home, dt.datetime(2025, 7, date, 12, tzinfo=dt.UTC)) as published:
            assert scan_universe(published).findings == expected
    header = regimes("scan", "--home", home).out
    assert "Overdue inputs: DGS2." in header and "The labels end on 2025-06-30" in header


def test_a_file_with_another_versions_settings_asks_for_a_run_and_still_answers_sql(home):
    change_run(home, settings={"regime": {"retired": 1}})
    for command in ("scan", "macro", "explain SPY", "scorecard", "report"):
        result = regimes(*command.split(), "--home", home)
        assert result.code == 1 and "the next run replaces it" in result.err, command
    assert regimes("sql", "FROM tickers", "--home", home).code == 0


def test_a_ranking_by_return_names_those_that_rest_on_one_jump(home):
    def named(screen):
        with read_published(home) as published:
            found = scan_universe(published, screen)
        return found.rows["ticker"], [one.names for one in found.findings if one.kind is Kind.RESTS_ON_A_JUMP]

    (recent, long_ago, *_), before = named("leaders")
    for ticker, days in ((recent, 100), (long_ago, 400)):
        last = f"(SELECT max(date) FROM macro_snapshots, view_settings WHERE date <= published_date - {days})"
        change(home, f"UPDATE regime_snapshots SET return_1d = 14 WHERE ticker = '{ticker}' AND date = {last}")
    assert (before, named("leaders")[1], named(None)[1]) == ([], [(recent,)], [])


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
