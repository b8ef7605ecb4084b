"""The command in a process that a test may kill or limit. It is forked from one that has imported the libraries."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import ExitStack, contextmanager

from regimes.cli.app import main
from support.faults import watching
from support.homes import Result

_for_good = ExitStack()
_forks = multiprocessing.get_context("forkserver")
# None of our own modules: once Polars has started its threads, a fork would hang.
_forks.set_forkserver_preload(["duckdb", "exchange_calendars", "great_expectations", "pyarrow", "pytest", "yfinance"])


@contextmanager
def forked(*arguments, env=None, prepare=None):
    """Yields the process, and its output and errors as one stream. `prepare` is called there first."""
    reading, writing = _forks.Pipe(duplex=False)
    process = _forks.Process(target=_main, args=([*map(str, arguments)], os.environ | (env or {}), prepare, writing))
    process.start()
    writing.close()
    try:
        with reading, open(reading.fileno(), closefd=False) as output:
            yield process, output
        process.join()
    finally:
        process.kill()


def regimes_forked(*arguments, **options):
    with forked(*arguments, **options) as (process, output):
        said = output.read()
    return Result(process.exitcode, said, said)


def _main(arguments, env, prepare, output):
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    sys.stdout = sys.stderr = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["regimes", *arguments]
    if prepare:
        prepare()
    main()


def kill_at(point, delay):
    """SIGKILL just after the start of that statement or change of a file, counted from 1."""
    passed = itertools.count(1)

    def reach(name):
        if next(passed) == point:
            if not delay:
                os.kill(os.getpid(), signal.SIGKILL)
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()

    _for_good.enter_context(watching(reach))
