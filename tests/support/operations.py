"""What the tests of unattended running share: a live market, a webhook, and ways to watch processes."""

import datetime as dt
import json
import os
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl

from regimes.core.calendars import NYSE, Calendars
from regimes.core.schemas import BARS
from regimes.core.simulation import random_walks
from regimes.core.symbols import CONTEXT, exchange_of
from support.homes import COMMAND
from support.providers import Providers

TOKEN = "T0000-s3cr3t-webhook-path"
STALL = "stall"


@contextmanager
def live_market(last_day):
    """Providers with AAA and the context symbols up to `last_day`. FRED knows no series, so runs are partial."""
    frames = []
    for seed, symbol in enumerate(("AAA", *CONTEXT)):
        days = Calendars().sessions(exchange_of(symbol) or NYSE, last_day - dt.timedelta(days=150), last_day)["date"]
        frames.append(random_walks(1, len(days), seed, days).with_columns(ticker=pl.lit(symbol)))
    with Providers() as providers:
        providers.bars = pl.concat([BARS.to_frame(), *frames], how="diagonal")
        yield providers


@contextmanager
def webhook(*replies):
    """A receiver that answers with each of `replies`, then with 200. It has `url` and `bodies`."""
    replies, over = list(replies), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.headers["Content-Type"] == "application/json"
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if (reply := replies.pop(0) if replies else 200) == STALL:
                over.wait()
            else:
                self.send_response(reply)
                self.send_header("Content-Length", "0")
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}/{TOKEN}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            over.set()
            server.shutdown()


@contextmanager
def closed_port():
    """A port that is ours, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@contextmanager
def relay(port):
    """Another loopback port for a server. Leaving the block looks to its clients as if the server had been killed."""
    ends = []

    def pass_on(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                pair = (listener.accept()[0], socket.create_connection(("127.0.0.1", port)))
                ends.extend(pair)
                for direction in (pair, pair[::-1]):
                    threading.Thread(target=pass_on, args=direction, daemon=True).start()

    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=accept, daemon=True).start()
    try:
        yield listener.getsockname()[1]
    finally:
        for end in (listener, *ends):
            with end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@contextmanager
def started(*arguments, env, **options):
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(answer, process):
    deadline = time.monotonic() + 300
    while not (found := answer()):
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return found


def is_ours(line):
    """Whether a run printed this line on purpose."""
    return line.startswith(
        ("[", "Published", "Prices:", "Coverage:", "Computed", "Overdue", "Failed:", "Note:", "Stopped.")
    )


def processes_with(variable):
    """The ids of the processes whose environment holds `NAME=value`."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if variable.encode() in path.read_bytes().split(b"\0"):
                found.append(int(path.parent.name))
    return found


def files_holding(secret, home):
    files = [path for path in home.rglob("*") if path.is_file() and path.name != "regimes.toml"]
    return [path.name for path in files if secret.encode() in path.read_bytes()]


def in_history(home, sql):
    """Runs a statement on the database of the home's own Prefect server."""
    with closing(sqlite3.connect(home / "work/prefect/prefect.db", timeout=60)) as database, database:
        return database.execute(sql).fetchall()
