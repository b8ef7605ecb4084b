"""Child processes that never outlive their parent, and the web servers that run in one."""

import gc
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from regimes.core.errors import RegimesError
from regimes.tasks.home import Home
from regimes.tasks.home.serving import PortError, listen, url_of, web_server
from regimes.tasks.settings import load_settings

if TYPE_CHECKING:
    import uvicorn

Process = subprocess.Popen[str]
_SERVER_STOP_SECONDS = 10


@contextmanager
def child(
    work: Callable[..., None], home: Home, *arguments: object, patience_seconds: float, **options: Any
) -> Iterator[Process]:
    """Calls `work` with the home, and the arguments as text. In its own session, it stops when the parent says so."""
    command = [sys.executable, "-P", "-m", __name__, _name(work), *map(str, (home.root, *arguments))]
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


@contextmanager
def server_beside(
    make: Callable[[Home, socket.socket], "uvicorn.Server"], home: Home, port: int, **options: Any
) -> Iterator[tuple[str, Process]]:
    """Yields its address as soon as it listens."""
    with child(
        _serve, home, _name(make), port, patience_seconds=_SERVER_STOP_SECONDS, stdout=subprocess.PIPE, **options
    ) as process:
        assert process.stdout
        if not (reply := process.stdout.readline().strip()).startswith("http"):
            raise PortError(reply) if reply else RegimesError("its process ended at once")
        yield reply, process


@contextmanager
def dashboard_beside(home: Home, port: int, say: Callable[[str], None]) -> Iterator[None]:
    """In a process of its own, so that no reader can hold up the nights. Nor does a taken port."""
    with ExitStack() as stack:
        try:
            address, _ = stack.enter_context(server_beside(_dashboard, home, port))
            say(f"The dashboard is at {address}")
        except RegimesError as error:
            say(f"Warning: no dashboard: {error}. The nights go on; --dashboard-port names another port")
        yield


@contextmanager
def long_import() -> Iterator[None]:
    """Spares the search for cycles among objects that last as long as the process: a third of Prefect's import."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _dashboard(home: Home, listener: socket.socket) -> "uvicorn.Server":
    password = load_settings(home).dashboard.password
    # Until someone comes, the pages' imports would only take memory.
    select.select([listener], [], [])
    from regimes.tasks.pages.site.app import dashboard_app

    return web_server(dashboard_app(home), home, listener, password)


def _serve(home: Home, make: str, port: str) -> None:
    """The one line of output is the address, or why there is none."""
    try:
        listener = listen(int(port))
    except PortError as error:
        print(error)
        return
    print(url_of(listener), flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with long_import():
        server = resolve_name(make)(home, listener)
    server.run([listener])


def _name(function: Callable[..., object]) -> str:
    return f"{function.__module__}:{function.__name__}"


def _stop_with_parent() -> None:
    """The parent's end of standard input closes however the parent dies."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    with long_import():
        work = resolve_name(sys.argv[1])
    work(Home(Path(sys.argv[2])), *sys.argv[3:])
