import datetime as dt
import json
import shutil

import duckdb
import pytest

from regimes.tasks.edition import open_edition
from regimes.tasks.scan.header import cautions
from regimes.tasks.scan.screens import BUILT_IN
from support.homes import configure, day, query, regimes

MEANINGS = {
    "changes": lambda r: not r["is_stale"] and r["before"] not in (None, r["regime"]),
    "dips": lambda r: r["rsi_signal"] == "strong_buy",
    "pullbacks": lambda r: not r["is_stale"] and r["regime"] == "trending_up" and r["rsi"] < 45,
    "falling-knives": lambda r: r["regime"] == "trending_down" and r["rsi_confidence"] == 0.75,
    "mean-reversion": lambda r: r["rsi_signal"] in ("buy", "sell"),
    "breakouts": lambda r: (
        not r["is_stale"] and r["strategy"] in ("trend_following", "volatility_breakout")
        and not 0 <= r["band_position"] <= 1 and r["volume_ratio"] > 1
    ),
    "conviction": lambda r: r["technical_signal"] in ("bullish", "bearish"),
    "divergent": lambda r: r["cross_asset_alignment"] == "divergent",
    "stale": lambda r: r["price_date"] < r["date"],
}  # fmt: skip


@pytest.fixture(scope="module")
def snapshots(demo_home):
    before = "lag(regime) OVER (PARTITION BY ticker ORDER BY date) AS before"
    return query(demo_home, f"SELECT *, {before} FROM regime_snapshots").to_dicts()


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
    matching = [row for row in snapshots if MEANINGS[screen](row)]
    date = max(row["date"] for row in matching)
    expected = sorted(row["ticker"] for row in matching if row["date"] == date)
    assert sorted(tickers(demo_home, screen, "--date", date)) == expected
    assert max(map(len, regimes("scan", screen, "--home", demo_home, "--date", date).out.splitlines())) <= 100


def test_any_empty_screen_shows_misses(home):
    change(
        home,
        "UPDATE regime_snapshots SET regime = 'sideways', direction = 'none', is_stale = false, "
        "cross_asset_alignment = 'mixed'",
    )
    for screen in BUILT_IN:
        _, misses = regimes("scan", screen, "--home", home).out.split("The nearest misses:\n")
        assert len(misses.splitlines()) == 2 + 5, screen


def test_the_nearest_misses_have_the_right_label_and_the_closest_figure(demo_home):
    nearest = query(demo_home, "FROM latest_scan WHERE regime = 'mean_reverting' AND NOT is_stale ORDER BY rsi LIMIT 5")
    for where in ("rsi < 1", "rsi BETWEEN 0 AND 1", "(rsi < 1 OR rsi > 900)"):
        flags = ["--where", f"regime = 'mean_reverting' AND NOT is_stale AND {where}", "--format", "csv"]
        result = regimes("scan", "--home", demo_home, *flags)
        assert f"misses: {', '.join(nearest['ticker'])}." in result.err
        assert len(result.out.splitlines()) == 1


def test_a_table_is_short_and_csv_is_whole_with_its_header_aside(demo_home):
    members = query(demo_home, "SELECT count(*) FROM universe_membership").item()
    verdict = query(demo_home, "SELECT arg_max(market_regime, date) FROM macro_snapshots").item()
    table, csv = (regimes("scan", "--home", demo_home, "--format", form) for form in ("table", "csv"))
    assert "the first 25" in table.out
    assert max(map(len, table.out.splitlines())) <= 100
    assert len(csv.out.splitlines()) == 1 + members > 26
    for header in (table.out, csv.err):
        assert f"2025-06-30: market {verdict}" in header
        assert "simulated" in header
        assert "without signals: SIM-ENE5" in header


def test_flags_combine(demo_home, snapshots):
    date = day("2024-03-08")
    rows = [r for r in snapshots if r["date"] == date and r["ticker"][:7] in ("SIM-TEC", "SIM-FIN") and r["rsi"] > 30]
    rows = [r for r in rows if r["regime"] in ("trending_up", "mean_reverting")]
    expected = [{"ticker": r["ticker"], "adx": r["adx"]} for r in sorted(rows, key=lambda r: -r["adx"])]
    flags = ["--sector", "technology", "--sector", "Financials", "--regime", "bull,mean_reverting", "--limit", 2]
    flags += ["--where", "RSI > 30", "--sort", "adx desc", "--columns", "ticker, adx"]
    assert len(expected) > 2
    assert scan(demo_home, "--date", date, *flags) == expected[:2]
    assert scan(demo_home, "--date", "2024-03-10", *flags) == expected[:2]
    assert scan(demo_home, "--date", date, *flags, "--sort", "2 desc") == expected[:2]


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
    with open_edition(home) as edition:
        universe = edition.db.frame("FROM latest_scan")
        morning, next_morning = (
            " ".join(cautions(edition, day("2025-06-30"), universe, dt.datetime(2025, 7, date, 12, tzinfo=dt.UTC)))
            for date in (1, 2)
        )
    assert "Overdue inputs: DGS2." in morning
    assert "labels end" not in morning
    assert "The labels end on 2025-06-30" in next_morning


@pytest.mark.parametrize("command", ["scan", "macro", "explain SPY", "scorecard", "report"])
def test_a_file_with_another_versions_settings_asks_for_a_run(home, command):
    change_run(home, settings={"regime": {"retired": 1}})
    result = regimes(*command.split(), "--home", home)
    assert result.code == 1 and "the next run replaces it" in result.err
