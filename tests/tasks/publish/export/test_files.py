import csv
import json
import shutil
from pathlib import Path
from unittest import mock

import polars as pl
import pyarrow.parquet as pq
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal

from regimes.tasks.home import Home
from regimes.tasks.publish.export import files
from regimes.tasks.settings import load_settings
from support.homes import configure, fingerprint, query, regimes, run, tables


def export(home, *flags):
    result = regimes("export", "--home", home, *flags)
    assert result.code == 0, result.err


def identities(home):
    paths = (home / "export").rglob("[!.]*.*")
    return {str(path.relative_to(home / "export")): (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def rewritten(home, *flags):
    before = identities(home)
    export(home, *flags)
    return {name for name, identity in identities(home).items() if before.get(name) != identity}


def assert_equal(home, names=None):
    names = names or load_settings(Home(home)).export.tables
    for table, ours in zip(names, tables(home, *names), strict=True):
        folder = home / "export" / table
        source = folder if folder.is_dir() else folder.with_suffix(".parquet")
        exported = pl.read_parquet(source, hive_partitioning=False)
        keys = [name for name, dtype in exported.schema.items() if not dtype.is_nested()]
        assert_frame_equal(exported.sort(keys), ours.sort(keys), check_exact=True)


def test_a_night_rewrites_only_its_year(home, bars):
    export(home)
    assert_equal(home)
    for path in (home / "export").glob("[!.]*"):
        assert pq.read_table(path).num_rows == len(pl.read_parquet(path))
    assert rewritten(home) == set()
    before = identities(home)
    configure(home, "[export]\nnightly = true")
    assert run(home, bars).status == "published"
    changed = {name for name, identity in identities(home).items() if before[name] != identity}
    assert {name for name in changed if "regime_snapshots" in name} == {"regime_snapshots/year=2024/data.parquet"}
    assert_equal(home)


@pytest.mark.parametrize(
    ("edit", "years"),
    [
        ("UPDATE regime_snapshots SET rsi = rsi + 1e-9 WHERE ticker = 'AAA' AND date = '2023-06-01'", [2023]),
        ("DELETE FROM regime_snapshots WHERE date < '2023-01-10'", [2023]),
        ("DELETE FROM regime_snapshots", [2024]),
        ("ALTER TABLE regime_snapshots RENAME beta TO mine", [2022, 2023, 2024]),
    ],
)
def test_changed_history_reaches_the_files(home, change, edit, years):
    configure(home, '[export]\ntables = ["regime_snapshots"]')
    export(home)
    change(edit)
    assert rewritten(home) == {f"regime_snapshots/year={year}/data.parquet" for year in years}
    assert_equal(home, ["regime_snapshots"])


def test_a_lost_file_returns_and_an_unlisted_table_goes_only_when_asked(home):
    configure(home, '[export]\ntables = ["tickers", "regime_changes", "runs"]')
    export(home)
    (home / "export/tickers.parquet").unlink()
    (home / "export/regime_changes/notes.txt").write_text("mine")
    (home / "export/notes.txt").write_text("mine")
    configure(home, '[export]\ntables = ["tickers", "runs"]')
    assert rewritten(home) == {"tickers.parquet"}
    assert "kept but not updated: regime_changes." in regimes("export", "--home", home).err
    assert len(pl.read_parquet(home / "export/regime_changes/*/*.parquet")) == len(query(home, "FROM regime_changes"))
    assert rewritten(home, "--prune") == set()
    assert set(identities(home)) == {"tickers.parquet", "runs.parquet", "notes.txt", "regime_changes/notes.txt"}
    assert rewritten(home, "--full") == {"tickers.parquet", "runs.parquet"}


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_only_its_own_home_updates_a_folder(home, other_home, tmp_path, form):
    def code(place, *flags):
        return regimes("export", "--home", place, "--to", out, "--format", form, *flags).code

    out = tmp_path / "out"
    configure(home, '[export]\ntables = ["tickers", "runs"]')
    assert code(home) == 0
    before = fingerprint(out)
    assert [code(other_home), code(shutil.copytree(home, tmp_path / "copy"))] == [2, 2]
    assert fingerprint(out) == before
    assert [code(other_home, "--take-over"), code(home)] == [0, 2]
    (out / ".owner.json").write_text("damaged")
    assert code(other_home) == 2


def test_files_are_no_more_open_than_the_home(home, tmp_path):
    def modes(folder):
        export(home, "--to", folder, "--full")
        return {path.stat().st_mode & 0o777 for path in folder.rglob("*.*") if path.suffix != ".lock"}

    settings = '[export]\ntables = ["tickers", "macro_snapshots"]'
    configure(home, settings)
    (usual := tmp_path / "usual").touch()
    for folder, file, most in ((0o755, 0o644, 0o666), (0o750, 0o644, 0o660), (0o755, 0o600, 0o600)):
        home.chmod(folder)
        (home / "regimes.duckdb").chmod(file)
        assert modes(tmp_path / "out") == {usual.stat().st_mode & most}
    configure(home, f"{settings}\nshared = true")
    assert modes(tmp_path / "out") == {0o600}
    assert modes(tmp_path / "shared") == {usual.stat().st_mode & 0o777}


def test_positions_go_only_when_asked_for(home, bars):
    def files_naming_it():
        export(home, "--format", "csv")
        return {path.name for path in (home / "export").rglob("*.csv") if "SECRET" in path.read_text()}

    settings = '[portfolio]\nfile = "SECRET.csv"\n'
    configure(home, settings)
    assert "SECRET" in run(home, bars).failures["portfolio"]
    (home / "SECRET.csv").write_text("ticker,shares,value\nAAA,10,\nSECRET,5,100\n")
    assert "SECRET" in " ".join(run(home, bars).notes)
    assert files_naming_it() == set()
    configure(home, f'{settings}[export]\ntables = ["runs", "portfolio_snapshots"]')
    assert files_naming_it() == {"runs.csv", "portfolio_snapshots.csv"}


def test_a_failure_while_writing_leaves_the_last_export(home, change):
    configure(home, '[export]\ntables = ["regime_snapshots", "tickers", "latest_scan"]')
    export(home)
    before = identities(home)
    change("UPDATE regime_snapshots SET rsi = 1")
    with mock.patch.object(files.os, "fsync", side_effect=[None, OSError("disk full")]):
        assert regimes("export", "--home", home).code == 1
    assert identities(home) == before
    export(home)
    assert_equal(home)


@pytest.mark.parametrize(
    ("renames", "has_links", "is_killed"), [(0, True, True), (1, True, True), (1, True, False), (2, False, True)]
)
def test_a_table_is_never_a_mixture_wherever_an_export_dies_and_is_then_repaired(
    home, change, monkeypatch, renames, has_links, is_killed
):
    configure(home, '[export]\ntables = ["regime_snapshots", "tickers", "latest_scan"]')
    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", mock.Mock(side_effect=PermissionError))
    export(home)
    folder = home / "export/regime_snapshots"
    (notes := folder / "notes.txt").write_text("mine")
    done = []

    def dying(rename):
        def rename_or_die(old, new):
            if folder in (Path(old), Path(new)):
                done.append(old)
                if len(done) == renames + 1:
                    raise OSError("died")
            rename(old, new)
            if len(done) == renames == 2:
                raise OSError("died")

        return rename_or_die

    negate = "UPDATE regime_snapshots SET rsi = -rsi WHERE year(date) > 2022"
    change(negate)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", dying(Path.rename))
        patch.setattr(Path, "replace", dying(Path.replace))
        if is_killed:
            patch.setattr(files, "_clear", lambda drafts: None)
        assert regimes("export", "--home", home).code == 1
    signs = [set(pl.read_parquet(path)["rsi"].sign()) for path in sorted(folder.glob("*/data.parquet"))]
    old, new = [{1}, {1}, {1}], [{1}, {-1}, {-1}]
    assert signs == [old, [] if is_killed else old, new][renames]

    (left := home / "export/.drafts/regime_snapshots/year=1999").mkdir(parents=True, exist_ok=True)
    shutil.copy(home / "export/tickers.parquet", left / "data.parquet")
    change(negate)
    export(home)
    assert notes.read_text() == "mine"
    notes.unlink()
    assert_equal(home)


def test_csv_beside_parquet_leaves_its_folders_readable(home):
    configure(home, '[export]\ntables = ["regime_snapshots"]')
    export(home)
    export(home, "--format", "csv")
    assert_equal(home)


def test_csv_keeps_text_as_text(home, change, tmp_path):
    change("""UPDATE tickers SET name = '=1+1, "é"' WHERE ticker = 'AAA'""")
    export(home, "--format", "csv", "--to", tmp_path / "out")

    def read(pattern):
        paths = (tmp_path / "out").glob(pattern)
        return [row for path in paths for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines())]

    assert {row["ticker"]: row["name"] for row in read("latest_scan.csv")}["AAA"] == '\'=1+1, "é"'
    assert len(read("regime_snapshots_csv/*.csv")) == 3 * (399 - 60)
    reasoning = query(home, "SELECT reasoning FROM macro_snapshots ORDER BY date")["reasoning"].to_list()
    assert [json.loads(row["reasoning"]) for row in read("macro_snapshots.csv")] == reasoning


def test_refusals(home):
    def refusal(*flags):
        result = regimes("export", "--home", home, *flags)
        return result.code, result.err

    configure(home, '[export]\ntables = ["regime_snapshots", "tickers", "latest_scan"]')
    (home / "export").mkdir()
    (mine := home / "export/tickers.parquet").write_text("mine")
    for flags, message in {
        (): "was not written by an export",
        ("--to", mine): "this is a file",
        ("--to", ""): "takes a folder",
        ("--format", "postgres"): "needs an address",
        ("--format", "csv", "--to", "postgresql://127.0.0.1/x"): "takes a folder",
    }.items():
        code, said = refusal(*flags)
        assert code == 2 and message in said
    assert mine.read_text() == "mine"
    with FileLock(home / "export/.export.lock"):
        assert "another export" in refusal()[1]
    configure(home, '[export]\ntables = ["latest_scna"]')
    assert "did you mean latest_scan?" in refusal()[1]
