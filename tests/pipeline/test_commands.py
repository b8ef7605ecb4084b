import json
import shutil
import subprocess
import sys

import pytest

from support.bars import market
from support.homes import configure, fingerprint, query, regimes, regimes_process, run, table


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    home = tmp_path_factory.mktemp("commands") / "home"
    run(home, market("A", bars=70))
    return home


@pytest.fixture
def used(built, home):
    return shutil.copytree(built, home)


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("[regime]\nadx_treshold = 20", "regime.adx_treshold: unknown setting; did you mean adx_threshold?"),
        ("[regimes]\nwindow = 20", "did you mean regime?"),
        ("[strategies.trend]\nweight = -1", "strategies.trend.weight"),
        ("[strategies.trend]\nweight = nan", "strategies.trend.weight"),
        (
            "\n".join(
                f"strategies.{name}.weight = 0"
                for name in ("trend", "mean_reversion", "momentum", "volatility", "stat_arb")
            ),
            "all 0",
        ),
        ("[macro.weights]\nvix = 0.9", "macro.weights"),
        ("[signals.volatile]\noversold = 90", "oversold < overbought"),
        ("[regime\n", "line 1"),
    ],
)
def test_bad_settings_change_nothing(used, toml, cause):
    configure(used, toml)
    before = fingerprint(used)
    result = regimes("run", "--home", used, "--offline")
    assert (result.code, fingerprint(used)) == (2, before)
    assert "regimes.toml" in result.err and cause in result.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_variables_beat_the_file(used, monkeypatch, encoding):
    (used / "regimes.toml").write_text(
        "[regime]\r\nadx_threshold = 20\r\nwindow = 50\r\n", encoding=encoding, newline=""
    )
    monkeypatch.setenv("REGIMES_REGIME__ADX_THRESHOLD", "30")
    monkeypatch.setenv("REGIMES_HOME", str(used))
    assert regimes("run", "--offline", "--direct").code == 0
    regime = json.loads(table(used, "runs")["settings"][-1])["regime"]
    assert (regime["adx_threshold"], regime["window"]) == (30, 50)


@pytest.mark.parametrize("name", ["REGIMES_REGIME__ADX", "REGIMES_ADX_THRESHOLD", "REGIMES_REGIME__WINDOW"])
def test_a_bad_variable_is_named(used, monkeypatch, name):
    monkeypatch.setenv(name, "many")
    result = regimes("run", "--home", used, "--offline")
    assert result.code == 2 and name in result.err


def test_all_bad_files_are_named_at_once_and_nothing_changes(used, fresh, tmp_path):
    market("B").write_csv(tmp_path / "good.csv")
    market("C").select("ticker", "date", "volume").write_csv(tmp_path / "closeless.csv")
    (tmp_path / "broken.parquet").write_bytes(b"PAR1 and no more")
    names = ("good.csv", "closeless.csv", "broken.parquet", "absent.csv")
    flags = [part for name in names for part in ("--prices", tmp_path / name)]
    before = fingerprint(used)
    for home in (used, fresh):
        result = regimes("run", "--home", home, "--offline", *flags)
        assert (result.code, [name in result.err for name in names]) == (2, [False, True, True, True])
    assert fingerprint(used) == before and not fresh.exists()


def test_a_dry_run_shows_its_reading_and_changes_nothing(home, tmp_path):
    (file := tmp_path / "SAP.DE.csv").write_text("Datum;Schlusskurs\n14.03.2024;1.175,50\n15.03.2024;1.176,25\n")
    result = regimes("run", "--home", home, "--dry-run", "--prices", file)
    assert result.code == 0 and "SAP.DE" in result.out and "Schlusskurs" in result.out
    assert not home.exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--as-of", "2024-03-01"], "--date 2024-03-01"),
        (["--as-of", "2999-01-01"], "not finished"),
        (["--as-of", "03/01/2024"], "not a date"),
        (["--tickers", " , "], "no ticker"),
    ],
)
def test_bad_flags_change_nothing(used, flags, cause):
    before = fingerprint(used)
    result = regimes("run", "--home", used, "--offline", *flags)
    assert (result.code, fingerprint(used)) == (2, before)
    assert cause in result.err


def test_simulated_and_real_data_never_share_a_home(used, demo_home, fresh):
    assert "holds real data" in regimes("demo", "--home", used).err
    result = regimes("run", "--offline", "--home", shutil.copytree(demo_home, fresh))
    assert result.code == 2 and "simulated" in result.err


def test_the_demo_shows_everything_that_it_promises(demo_home):
    newest = "FROM regime_snapshots WHERE date = (SELECT max(date) FROM regime_snapshots)"
    assert query(demo_home, f"SELECT count(DISTINCT regime), count_if(is_stale)::INT {newest}").row(0) == (5, 1)
    macro = table(demo_home, "macro_snapshots")
    assert {"risk_on", "risk_off"} <= set(macro["market_regime"])
    assert macro["overdue_inputs"][-1].to_list() == ["PCEPI"]
    assert table(demo_home, "quarantine")["reason"].to_list() == ["non_positive_price"]


def test_sql_prints_each_format(built):
    asked = ["sql", "SELECT 'TRUE' AS ticker, '=1+1' AS name, '[red]x' AS note, 1 / 0 AS ratio", "--home", built]
    assert json.loads(regimes(*asked, "--format", "json").out) == [
        {"ticker": "TRUE", "name": "=1+1", "note": "[red]x", "ratio": None}
    ]
    assert regimes(*asked, "--format", "csv").out == "ticker,name,note,ratio\nTRUE,'=1+1,[red]x,inf\n"
    assert "[red]x" in regimes(*asked).out
    assert regimes("sql", "SELECT nothing FROM prices", "--home", built).code == 2


@pytest.mark.parametrize("command", [["status"], ["scan"], ["macro"], ["explain", "SPY"], ["sql", "SELECT 1"]])
def test_readers_import_nothing_heavy(demo_home, command):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import regimes.cli.app as a; a.main()"
    done = subprocess.run(
        [sys.executable, "-c", code, *command, "--home", demo_home], capture_output=True, text=True, check=True
    )
    modules = set(done.stdout.splitlines()[-1].split())
    assert "duckdb" in modules and not {"prefect", "great_expectations", "yfinance"} & modules


@pytest.mark.parametrize("form", ["table", "csv"])
def test_output_is_utf_8_in_any_locale(demo_home, form):
    words = ("sql", "--home", demo_home, "--format", form, "SELECT chr(233) || chr(26085) AS name")
    result = regimes_process(*words, env={"PYTHONIOENCODING": "cp1252"}, encoding="utf-8")
    assert result.code == 0 and "é日" in result.out, result.err


@pytest.mark.parametrize("value", ["'infinity'::DATE", "'-infinity'::TIMESTAMP", "DATE '12000-01-01'"])
def test_sql_refuses_a_date_that_cannot_be_printed(built, value):
    result = regimes("sql", f"SELECT {value} AS until", "--home", built)
    assert result.code == 2 and "until has a date outside" in result.err
