"""Runs from folders that another program fills."""

import gzip
import json
import os
import time
from unittest import mock

import polars as pl
import pytest

from regimes.flows import runner
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Status
from regimes.tasks.intake import inbox
from regimes.tasks.intake.inbox import Inbox
from regimes.tasks.intake.unfinished import ends_in_a_short_number, is_cut_short
from regimes.tasks.settings import load_settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.settings.schedule import Job
from support.bars import market, sessions
from support.homes import configure, query, regimes, row_counts, run

BARS, DAYS = market(*"ABCDE", bars=70), sessions(70)
ROWS = b"date,open,close\n2024-03-07,10.5,11.5\n2024-03-08,11.5,12.5\n"


def text(ticker, until):
    return BARS.filter(pl.col("date") <= until, ticker=ticker).write_csv()


def files(record):
    return tuple(record.counts[f"files_{state}"] for state in ("changed", "unchanged", "waiting"))


@pytest.mark.usefixtures("in_memory")
def test_served_nights_read_what_is_new_and_whole(home):
    configure(home, '[inbox]\nprices = ["in"]\nnews = ["news"]\noffline = true\nquiet_seconds = 0')
    for folder in ("in", "news"):
        (home / folder).mkdir()

    def night(**flags):
        request = load_settings(Home(home)).inbox.request(home, Job.NIGHTLY)
        return runner.run(Home(home), request.model_copy(update=flags), direct=True)

    for ticker in "ABCDE":
        (home / f"in/{ticker}.csv").write_text(text(ticker, DAYS[-1 if ticker == "A" else -2]))
    assert files(night(as_of=DAYS[-2])) == (5, 0, 0)

    # A's last row was too new for that run. E's volume has lost its last digits.
    for ticker in "BCD":
        (home / f"in/{ticker}.csv").write_text(text(ticker, DAYS[-1]))
    (home / "in/E.csv").write_text(text("E", DAYS[-1])[:-5])
    record = night()
    assert (files(record), record.status, list(record.failures)) == ((4, 0, 1), Status.PARTIAL, ["E.csv"])
    assert (record.as_of, record.coverage.stale) == (DAYS[-1], {"E": DAYS[-2]})

    for ticker in "DE":
        (home / f"in/{ticker}.csv").write_text(text(ticker, DAYS[-1]))
    record = night()
    assert (files(record), row_counts(record), record.status) == ((1, 4, 0), (1, 69, 0, 0), Status.PUBLISHED)
    assert query(home, "SELECT sum(volume) FROM prices").item() == BARS["volume"].sum()


@pytest.mark.usefixtures("in_memory")
def test_a_file_that_is_to_be_read_again_still_waits_when_it_stops_inside_a_number(home, tmp_path):
    configure(home, "[inbox]\nquiet_seconds = 0")
    (path := tmp_path / "A.csv").write_text(text("A", DAYS[-1]))
    run(home, prices=[path], changed_only=True, as_of=DAYS[-2])
    path.write_text(text("A", DAYS[-1])[:-5])
    assert list(run(home, prices=[path], changed_only=True).failures) == ["A.csv"]


def test_so_does_one_that_was_rewritten_while_it_was_read(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(ROWS)
    request = RunRequest(prices=[path])
    picked = Inbox.look(request, None, quiet_seconds=0)
    path.write_bytes(ROWS[:-3])
    assert picked.hold_back_rewritten()
    assert Inbox.look(request, json.dumps(picked.unread), quiet_seconds=0).waiting == {path}


@pytest.mark.parametrize(
    ("name", "content", "is_cut"),
    [
        ("a.csv", ROWS, False),
        ("a.csv", ROWS.rstrip(), False),
        ("a.csv", ROWS + b"Source: a vendor", False),
        ("a.csv", ROWS.decode().encode("utf-16"), False),
        ("a.csv", ROWS[:-8], True),
        ("a.csv", b"", True),
        ("a.csv.gz", gzip.compress(ROWS, mtime=0), False),
        ("a.csv.gz", gzip.compress(ROWS, mtime=0)[:-9], True),
        ("a.parquet", b"PAR1 and then nothing", True),
        ("a.xlsx", b"PK\x03\x04 and then nothing", True),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else None,
)
def test_what_counts_as_cut_short(tmp_path, name, content, is_cut):
    (path := tmp_path / name).write_bytes(content)
    assert is_cut_short(path) is is_cut


def test_a_fresh_file_is_watched_and_waits_if_it_grows_then_or_while_it_is_read(tmp_path, monkeypatch):
    old, done, growing = (tmp_path / f"{name}.csv" for name in ("old", "done", "growing"))
    for path in (old, done, growing):
        path.write_bytes(ROWS)
    os.utime(old, (0, 0))
    monkeypatch.setattr(inbox.time, "sleep", lambda _: growing.write_bytes(growing.read_bytes() + ROWS))
    picked = Inbox.look(RunRequest(prices=[tmp_path]), None, quiet_seconds=30)
    assert (picked.narrowed.prices, picked.waiting) == ((done, old), {growing})

    done.write_bytes(ROWS * 2)
    assert picked.hold_back_rewritten() and picked.narrowed.prices == (old,)
    monkeypatch.setattr(time, "sleep", pytest.fail)
    assert Inbox.look(RunRequest(prices=[old]), None, quiet_seconds=30).narrowed.prices == (old,)


def test_the_files_of_events_are_read_together_or_not_at_all(tmp_path):
    (tmp_path / "a.csv").write_bytes(ROWS)
    (tmp_path / "b.csv").write_bytes(b"")
    assert Inbox.look(RunRequest(events=[tmp_path]), None, quiet_seconds=0).narrowed.events == ()


@pytest.mark.parametrize(("flags", "cause"), [([], "give --prices"), (["--prices", "nowhere"], "no such file")])
def test_serve_refuses_an_inbox_that_cannot_work(home, monkeypatch, flags, cause):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    result = regimes("serve", "--home", home, "--offline", *flags)
    assert result.code == 2 and cause in result.err


@pytest.mark.usefixtures("in_memory")
def test_a_last_line_that_may_be_unfinished_waits_and_is_read_again(home, tmp_path):
    configure(home, "[inbox]\nquiet_seconds = 0")
    (folder := tmp_path / "in").mkdir()
    for ticker, lost in zip("ABCDE", (0, 0, 0, 1, 4), strict=True):
        (folder / f"{ticker}.csv").write_text(text(ticker, DAYS[-1])[: -lost or None])
    record = run(home, prices=[folder], changed_only=True, as_of=DAYS[-1], allow_partial=True)
    assert (files(record), list(record.failures)) == ((3, 0, 2), ["D.csv", "E.csv"])
    assert (row_counts(record), record.coverage.stale) == ((5 * 70 - 2, 0, 0, 0), dict.fromkeys("DE", DAYS[-2]))

    # D was finished all along.
    (folder / "E.csv").write_text(text("E", DAYS[-1]))
    record = run(home, prices=[folder], changed_only=True)
    assert (files(record), row_counts(record), record.status) == ((2, 3, 0), (2, 2 * 69, 0, 0), Status.PUBLISHED)
    assert query(home, "SELECT sum(volume) FROM prices").item() == BARS["volume"].sum()


WEEK = "date,close,volume\n" + "".join(f"2024-03-0{day},10.25,5{day}000\n" for day in range(1, 8))


@pytest.mark.parametrize(
    ("looks", "taken"),
    [
        # The ends of the file at each look, and how much is read then. A + is a look two days after the last.
        (["11.50,61234", "11.50,61234"], "most all"),
        (["11.50,61234", "11.50,71234", "11.50,81234"], "most all all"),
        (["11.50,612", "11.50,612", "11.50,6123", "11.50,61234\n"], "most most most all"),
        (["11.50,", "11.50,612", "+"], "most most all"),
        (["11.50,61234", "11.50,61234", "11.50,712"], "most all most"),
        (["11.50,61234\n", "11.50,71234", "11.50,71234", "+"], "all none none all"),
        (["11.5", "11.50,61234", "11.50,61234"], "none most all"),
        (["11.50", "+"], "none all"),
        (["11.50,6", "11.50,6"], "most all"),  # with an old date, as a copy keeps it
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_when_a_line_with_no_newline_counts_as_whole(tmp_path, looks, taken, encoding):
    path, noted, seen, now = tmp_path / "a.csv", None, [], time.time()
    for end, before in zip(looks, [None, *looks], strict=False):
        if end not in ("+", before):
            path.write_text(f"{WEEK}2024-03-08,{end}", encoding)
            os.utime(path, (0, 0) if end == "11.50,6" else None)
        with mock.patch("time.time", return_value=now + 2 * 86400 * (end == "+")):
            picked = Inbox.look(RunRequest(prices=[path]), noted, quiet_seconds=0)
        read = [file.read_text(encoding) for file in picked.to_read(tmp_path / "copies").prices]
        seen.append({(): "none", (WEEK,): "most", (path.read_text(encoding),): "all"}[tuple(read)])
        noted = json.dumps(picked.unread)
    assert " ".join(seen) == taken


def held_back(folder, ends, noted=None, hours_later=0):
    """The files of which something waits, once the folder holds just these; and what the run notes."""
    for path in folder.iterdir():
        path.unlink()
    for name, end in ends.items():
        (folder / f"{name}.csv").write_text(f"{WEEK}2024-03-08,11.50,{end}")
    with mock.patch("time.time", return_value=time.time() + 3600 * hours_later):
        picked = Inbox.look(RunRequest(prices=[folder]), noted, quiet_seconds=0)
    return "".join(sorted(path.stem for path in picked.waiting | picked.shortened)), json.dumps(picked.unread)


def test_finished_files_of_a_writer_that_never_ends_its_last_line_do_not_wait(tmp_path):
    assert held_back(tmp_path, {"a": "61234", "b": "21000", "c": "70000", "d": "6123", "e": "61234\n"})[0] == "d"
    assert held_back(tmp_path, {"a": "61234", "b": "612"})[0] == "ab"
    assert held_back(tmp_path, {"a": "61234"}, hours_later=2)[0] == ""
    assert held_back(tmp_path, {"a": "6123"}, hours_later=2)[0] == "a"

    # A new name each night.
    waiting, noted = held_back(tmp_path, {"a": "61234"})
    assert (waiting, held_back(tmp_path, {"b": "61234"}, noted)[0]) == ("a", "")

    # Another program has taken over the folder.
    _, noted = held_back(tmp_path, dict.fromkeys("abc", "61234\n"))
    assert held_back(tmp_path, dict.fromkeys("abc", "71234"), noted)[0] == ""
    assert held_back(tmp_path, {"a": "71234", "b": "71234\n", "c": "71234\n"}, noted)[0] == "a"


@pytest.mark.parametrize(
    ("above", "last", "is_short"),
    [
        ("10500000", "9800000", False),  # a quiet day has a digit fewer
        ("2100000", "210000", True),
        ("10.02", "9.98", False),
        ("10.02", "10.0", True),
        ("10.02", "10", True),
        ('"2100"', '"2100', True),
        ("0", "", True),
        ("0", "0", False),
    ],
)
def test_what_counts_as_a_short_number(tmp_path, above, last, is_short):
    (path := tmp_path / "a.csv").write_text(f"date,value\n2024-03-07,{above}\n2024-03-08,{last}")
    assert ends_in_a_short_number(path) is is_short
