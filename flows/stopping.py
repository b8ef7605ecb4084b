"""Ctrl-C and SIGTERM as one clean stop, and child processes that never outlive their parent."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from regimes.tasks.home.stop import raise_if_stopped, requested

# The handlers that each open `stoppable` replaced. They nest, since a flow run installs Prefect's own.
_scopes: list[dict[signal.Signals, Any]] = []


@contextmanager
def stoppable() -> Iterator[None]:
    """Ends in KeyboardInterrupt after either signal, even where a library turned that into an error of its own."""
    is_main = threading.current_thread() is threading.main_thread()
    former = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    _scopes.append(former)
    former_hook, sys.unraisablehook = sys.unraisablehook, partial(_report_unless_stop, sys.unraisablehook)
    try:
        yield
    except Exception:
        raise_if_stopped()
        raise
    finally:
        sys.unraisablehook = former_hook
        for number, handler in _scopes.pop().items():
            signal.signal(number, handler)
        if not _scopes:
            requested.clear()


def _report_unless_stop(report: Callable[[Any], object], swallowed: Any) -> None:
    if swallowed.exc_type is not KeyboardInterrupt:
        report(swallowed)


def _stop(*_: object) -> None:
    # A service manager signals a child, and so does its parent: the second must not cut the clean-up short.
    if not requested.is_set():
        requested.set()
        raise KeyboardInterrupt


@contextmanager
def child(module: str, *arguments: object, patience_seconds: float, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Runs a module that calls `stop_with_parent`. It has its own session, so the parent decides when it stops."""
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            try:
                process.terminate()
                process.wait(patience_seconds)
            except subprocess.TimeoutExpired:
                pass
            finally:
                process.kill()
                process.wait()


def stop_with_parent() -> None:
    """The parent's end of standard input closes however the parent dies."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
