"""Ctrl-C and SIGTERM as one clean stop."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

_requested = threading.Event()
# The handlers that each open `stoppable` replaced. They nest, since a flow run installs Prefect's own.
_scopes: list[dict[signal.Signals, Any]] = []


def raise_if_stopped() -> None:
    """A signal that arrives in a C library's callback is swallowed there."""
    if _requested.is_set():
        raise KeyboardInterrupt from None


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
            _requested.clear()


def _report_unless_stop(report: Callable[[Any], object], swallowed: Any) -> None:
    if swallowed.exc_type is not KeyboardInterrupt:
        report(swallowed)


def _stop(*_: object) -> None:
    # A service manager signals a child, and so does its parent: the second must not cut the clean-up short.
    if not _requested.is_set():
        _requested.set()
        raise KeyboardInterrupt
