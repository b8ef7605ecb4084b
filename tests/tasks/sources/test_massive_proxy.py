"""Massive behind a proxy. The proxy is on loopback, and refuses every tunnel."""

import datetime as dt
import threading
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.errors import OutageError
from regimes.tasks.sources.massive import MassiveSettings
from regimes.tasks.sources.massive.api import Api
from support.providers import KEY


class Proxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers))
        self.send_error(502)

    do_GET = do_CONNECT

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(monkeypatch):
    for name in ("https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.seen, server.place = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def ask(base):
    with pytest.raises(OutageError) as caught:
        Api(MassiveSettings(base_url=base, retries=0), KEY).day(dt.date(2024, 3, 8))
    return str(caught.value)


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_the_proxy_is_asked_for_a_tunnel_and_sees_no_key(proxy, monkeypatch, scheme):
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}me:p%40ss@{proxy.place}")
    message = ask("https://mirror.invalid")
    ((target, headers),) = proxy.seen
    assert target == "mirror.invalid:443" and KEY not in str(headers) and "ss@" not in message
    assert b64decode(headers["Proxy-Authorization"].split()[1]) == b"me:p@ss"


@pytest.mark.parametrize(("scheme", "exempt"), [("https", "other.invalid, 127.0.0.1"), ("https", "*"), ("http", "")])
def test_no_proxy_and_plain_http_go_direct(proxy, providers, monkeypatch, scheme, exempt):
    monkeypatch.setenv("HTTPS_PROXY", proxy.place)
    monkeypatch.setenv("NO_PROXY", exempt)
    assert "Proxy" not in ask(providers.url.replace("http", scheme)) and proxy.seen == []


@pytest.mark.parametrize("address", ["socks5://me:secret@127.0.0.1:1", "http://me:secret@127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_refused_without_its_password(proxy, monkeypatch, address):
    monkeypatch.setenv("HTTPS_PROXY", address)
    with pytest.raises(BadInputError, match="HTTPS_PROXY") as caught:
        Api(MassiveSettings(base_url="https://mirror.invalid"), KEY)
    assert "secret" not in str(caught.value) and caught.value.__context__ is None
