"""A home's files are open to no one whom its owner has not chosen, and nothing of them is left elsewhere."""

import errno
import os
import shutil
import stat
import sys
from pathlib import Path

import pytest

from regimes.flows import opening
from regimes.tasks.home.atomic import move_over, replacing
from support.bars import market
from support.homes import regimes, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Unix's modes")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def another_group():
    return next(iter({*os.getgroups()} - {os.getgid()}), 54321 if os.geteuid() == 0 else os.getgid())


def test_a_new_home_is_private_and_the_published_file_keeps_what_it_was_given(home, monkeypatch):
    folders, plain = [], opening.read_files
    monkeypatch.setattr(opening, "read_files", lambda *given: folders.append(given[1]) or plain(*given))
    run(home, market("A", bars=70))
    published, group = home / "regimes.duckdb", another_group()
    assert folders[0].is_relative_to(home)
    assert (mode(home), mode(home / "work"), mode(published)) == (0o700, 0o700, 0o600)

    def others():
        return {mode(path) for path in (home / "work").rglob("*.duckdb")}

    os.chown(published, -1, group)
    for wanted, command in ((0o644, ["run", "--offline", "--direct"]), (0o640, ["undo", "--yes"])):
        published.chmod(wanted)
        (home / "work").chmod(0o755)  # as the last release made it
        assert regimes(*command, "--home", home).code == 0
        assert (mode(published), published.stat().st_gid, others()) == (wanted, group, {0o600})
    assert mode(home / "work") == 0o700

    run(home)
    published.write_bytes(b"rubbish" * 5000)
    assert regimes("restore", "--home", home).code == 0
    assert (mode(published), published.stat().st_gid, others()) == (0o640, group, {0o600})


def test_bad_input_leaves_no_folder_behind(tmp_path):
    assert regimes("run", "--offline", "--prices", tmp_path / "absent", "--home", tmp_path / "a/b").code == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("wanted", [0o600, 0o640, 0o444, 0o664])
def test_a_draft_is_private_until_it_takes_the_old_files_mode(tmp_path, wanted):
    (path := tmp_path / "file").write_text("old")
    os.utime(path, (0, 0))
    path.chmod(wanted)
    with replacing(path) as draft:
        shutil.copyfile(Path(__file__), draft)
        assert mode(draft) == 0o600
    assert mode(path) == wanted and path.stat().st_mtime > 0


def test_what_one_group_was_given_passes_to_no_other(tmp_path, monkeypatch):
    if (group := another_group()) == os.getgid():
        pytest.skip("needs a second group")
    (path := tmp_path / "file").write_text("old")
    os.chown(path, -1, group)
    path.chmod(0o640)
    monkeypatch.setattr(os, "chown", lambda *_: None)  # as for a user outside that group
    with replacing(path) as draft:
        draft.write_text("new")
    assert mode(path) == 0o600


@pytest.mark.parametrize("obstacle", ["another disk", "the group"])
def test_a_file_that_cannot_be_renamed_into_place_is_copied_there(tmp_path, monkeypatch, obstacle):
    (shared := tmp_path / "shared").mkdir()
    os.chown(shared, -1, group := another_group())
    shared.chmod(0o2710)
    (path := shared / "file").write_text("old")
    path.chmod(0o640)
    (source := tmp_path / "source").write_text("new")
    if obstacle == "the group":
        monkeypatch.setattr(os, "chown", lambda *_: None)  # as for a user outside that group
    else:
        plain = Path.replace

        def replace(file, target):
            if file.parent != target.parent:
                raise OSError(errno.EXDEV, "another disk")
            return plain(file, target)

        monkeypatch.setattr(Path, "replace", replace)
    move_over(source, path)
    assert (path.read_text(), mode(path), path.stat().st_gid, source.exists()) == ("new", 0o640, group, False)
