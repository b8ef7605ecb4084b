"""A home's web servers show what is in its file, so they answer only the accounts that can read it, or a password."""

import os
import secrets
import socket
import stat
import struct
import sys
from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from pydantic import SecretStr
from starlette.types import ASGIApp, Receive, Scope, Send

from regimes.core.errors import RegimesError
from regimes.tasks.home import Home

if TYPE_CHECKING:
    import uvicorn

LOOPBACK = "127.0.0.1"
DASHBOARD_PORT = 8420
_REFUSAL = "This home is private to another account. Its owner can share it: see 'Who can read a home' in the manual."
_NEEDS_PASSWORD = "This dashboard needs its password, with any user name."
_UNKNOWN_NAME = "This server does not answer to that host name. See 'Sharing it' in the manual."
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="regimes", charset="UTF-8"'}
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY = 4, 20


class PortError(RegimesError):
    """A server cannot listen where it was told to."""


def listen(port: int, *, is_exposed: bool = False) -> socket.socket:
    """This comes before the slow imports, so that a taken port is reported at once and early clients just wait."""
    try:
        return socket.create_server(("" if is_exposed else LOOPBACK, port))
    except OSError as error:
        raise PortError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


def url_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def web_server(
    app: ASGIApp, home: Home, listener: socket.socket, password: SecretStr | None = None, names: Sequence[str] = ()
) -> "uvicorn.Server":
    """`names` are those by which other machines come. The owner gives the password too, as a proxy may be theirs."""
    import uvicorn

    if password:
        app = partial(_guarded, app, partial(_gives_password, password), 401, _NEEDS_PASSWORD)
    elif _owner_of_socket(listener.getsockname(), ("0.0.0.0", 0)) is not None:
        app = partial(_guarded, app, partial(_is_reader, home), 403, _REFUSAL)
    # Any other name is a site that passes itself off as this one.
    app = partial(_guarded, app, partial(_calls_it, {LOOPBACK, "localhost", *names}), 400, _UNKNOWN_NAME)
    # A forwarding header would let a caller say which connection is theirs.
    config = uvicorn.Config(
        app,
        interface="asgi3",
        proxy_headers=False,
        lifespan="on",
        log_config=None,
        log_level="warning",
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def is_from_own_site(headers: Mapping[str, str]) -> bool:
    """Whether the user or one of the server's own pages made a request. Another port is another site."""
    host = headers.get("host", "")
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    if referrer := headers.get("referer"):
        return referrer.startswith((f"http://{host}/", f"https://{host}/"))
    # In plain HTTP, browsers send the first header only to loopback, and another site can withhold the second.
    return host.partition(":")[0] in (LOOPBACK, "localhost")


async def _guarded(
    app: ASGIApp, admits: Callable[[Scope], bool], status: int, why: str, scope: Scope, receive: Receive, send: Send
) -> None:
    from starlette.responses import JSONResponse, PlainTextResponse

    if scope["type"] != "lifespan" and not admits(scope):
        headers, is_api = _CHALLENGE if status == 401 else None, scope["path"].split("/")[1:2] == ["api"]
        problem = {"error": why, "kind": "refused"}
        app = JSONResponse(problem, status, headers) if is_api else PlainTextResponse(why, status, headers)
    await app(scope, receive, send)


def _calls_it(names: set[str], scope: Scope) -> bool:
    return dict(scope["headers"]).get(b"host", b"").decode("latin-1").partition(":")[0].lower() in names


def _gives_password(password: SecretStr, scope: Scope) -> bool:
    scheme, _, credentials = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    with suppress(ValueError):
        given = b64decode(credentials).partition(b":")[2]
        return scheme.lower() == b"basic" and secrets.compare_digest(given, password.get_secret_value().encode())
    return False


def _is_reader(home: Home, scope: Scope) -> bool:
    account = _owner_of_socket(scope["client"], scope["server"]) if scope["client"] else None
    return account is not None and _can_read(account, home)


def _owner_of_socket(near: tuple[str, int], far: tuple[str, int]) -> int | None:
    """The user id behind one end of a TCP connection, which only Linux tells. The layouts are in sock_diag(7)."""
    if sys.platform != "linux":
        return None
    ends = struct.pack("!HH16s16s", near[1], far[1], socket.inet_aton(near[0]), socket.inet_aton(far[0]))
    request = struct.pack("=BBxxi36sIq", socket.AF_INET, socket.IPPROTO_TCP, -1, ends, 0, -1)
    with suppress(OSError), socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(struct.pack("=IHH8x", 16 + len(request), _SOCK_DIAG_BY_FAMILY, 1) + request)
        kind, ports, account, inode = struct.unpack_from("=4xH14x4s56xII", kernel.recv(1024))
        # A socket that was closed has no inode, and may read as root's. For one that is gone, a listener may answer.
        if kind == _SOCK_DIAG_BY_FAMILY and inode and ports == ends[:4]:
            return int(account)
    return None


def _can_read(account: int, home: Home) -> bool:
    import pwd

    if account in (0, os.geteuid()):
        return True
    groups: list[int] = []
    with suppress(KeyError):
        user = pwd.getpwuid(account)
        groups = os.getgrouplist(user.pw_name, user.pw_gid)
    if not home.published.exists():
        return False
    for path, right in ((home.published, stat.S_IROTH), *((folder, stat.S_IXOTH) for folder in home.published.parents)):
        found = path.stat()
        if not found.st_mode & right << (6 if found.st_uid == account else 3 if found.st_gid in groups else 0):
            return False
    return True
