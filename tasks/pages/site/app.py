"""The dashboard's addresses. They only read, but that a backtest is counted as a try."""

import datetime as dt
import shlex
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlencode

import duckdb
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from regimes.core.errors import BadInputError, RegimesError
from regimes.core.spelling import read_date
from regimes.tasks.home import Home
from regimes.tasks.home.serving import is_from_own_site
from regimes.tasks.pages.site.context import PageContext, by_size, new_cache
from regimes.tasks.pages.site.long_tables import LongTable
from regimes.tasks.pages.site.pages import PAGES, scan, ticker
from regimes.tasks.pages.site.render import (
    assets,
    modules,
    render_document,
    render_page,
    render_problem,
    render_question,
)
from regimes.tasks.queries.lookup import directory, meant_on_any_venue, meant_ticker, similar_tickers
from regimes.tasks.queries.published import in_market_of
from regimes.tasks.queries.readers import Readers
from regimes.tasks.queries.verdict.tickers import find_ticker
from regimes.tasks.settings import load_settings

Handler = Callable[[PageContext, Request], Response]

_HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}
_LONGEST_TICKER = 100
_SUGGESTIONS = 6
# By page, whose turn it takes and the values that ask for work of any size.
_COSTLY = {"/scan": ("scan", ("where",)), "/backtests": ("backtest", ("where", "screen"))}


class _Api:
    """FastAPI and its schemas take a while to load, so they wait for the first program that asks."""

    def __init__(self, readers: Readers) -> None:
        self._readers, self._apps, self._loading = readers, dict[bool, ASGIApp](), threading.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = await run_in_threadpool(self._app)
        await app(scope, receive, send)

    def _app(self) -> ASGIApp:
        with self._loading:
            from regimes.tasks.api.desk import shows_holdings
            from regimes.tasks.api.web import api_app

            if (holdings := shows_holdings(self._readers.home)) not in self._apps:
                self._apps[holdings] = api_app(self._readers, holdings)
            return self._apps[holdings]


def dashboard_app(home: Home) -> Starlette:
    readers, cache, typed_cache = Readers(home), new_cache(), new_cache(by_size)

    def respond(answer: Handler, request: Request) -> Response:
        if not home.published.exists():
            start = render_problem("No run yet", str(home.root), is_empty=True, flag=shlex.quote(str(home.root)))
            return _document(None, "No run yet", start, 503)
        try:
            with readers.published() as published:
                published.current_settings = in_market_of(published.run, load_settings(home))
                context = partial(
                    PageContext, published, given=request.query_params, cache=cache, typed_cache=typed_cache
                )
                try:
                    return answer(context(_date(request)), request)
                except BadInputError as error:
                    # Its form says what is wrong with the date.
                    if request.url.path == "/backtests":
                        with suppress(BadInputError):
                            return answer(context(), request)
                    return _not_found(context(), str(error), request.path_params.get("ticker"))
        except (RegimesError, duckdb.Error, OSError) as error:
            return _document(None, "Error", render_problem("This home cannot be read", str(error)), 500)

    def route(path: str, answer: Handler) -> Route:
        kind, costly = _COSTLY.get(path, ("", ()))

        async def admit(request: Request) -> Response:
            given = request.query_params
            is_costly = any(map(given.get, costly))
            if (is_costly or given.get("date")) and not is_from_own_site(request.headers):
                return _document(None, "Open this page?", render_question(given), 403)
            # Those who wait here hold no thread and no reader, and those who have left cost nothing.
            async with readers.turns[kind] if is_costly else nullcontext():
                if await request.is_disconnected():
                    return Response(status_code=204)
                return await run_in_threadpool(respond, answer, request)

        return Route(path, admit, name=path)

    api = _Api(readers)
    routes = [
        Route("/api", api),
        Route("/api/{question:path}", api),
        *(route(f"/{path}", partial(_page, path)) for path in PAGES),
        route("/ticker/{ticker:path}", _ticker),
        route("/find", _find),
        route("/closes", lambda context, _: JSONResponse(scan.closes(context), headers=_HEADERS)),
        route("/run", lambda context, _: JSONResponse(context.published.run.started_at.isoformat(), headers=_HEADERS)),
        *(Route(f"/static/{name}", partial(_asset, name), name=name) for name in assets()),
        route("/{unknown:path}", lambda context, _: _not_found(context, "there is no such page")),
    ]
    return Starlette(routes=routes)


def _date(request: Request) -> dt.date | None:
    text = request.query_params.get("date")
    return read_date(text) if text else None


def _page(path: str, context: PageContext, request: Request) -> Response:
    page, given = PAGES[path], context.given
    contents = page.contents(context)
    if not (name := given.get("rows") or given.get("csv")):
        return _document(context, page.title, render_page(context, page.template, contents), path=path)
    if not isinstance(table := contents.get(name), LongTable):
        raise BadInputError("this page has no such table")
    if given.get("rows"):
        return JSONResponse(table.shown(), headers=_HEADERS)
    saved = {"Content-Disposition": f'attachment; filename="{table.id}-{context.day}.csv"'}
    return StreamingResponse(table.csv(), headers=_HEADERS | saved, media_type="text/csv")


def _ticker(context: PageContext, request: Request) -> Response:
    text = request.path_params["ticker"][:_LONGEST_TICKER]
    name = find_ticker(context.published, meant_ticker(context.ask(directory), text) or text).ticker
    own = replace(context, ticker=name)
    return _document(own, name, render_page(own, "ticker", ticker.contents(own, name)))


def _find(context: PageContext, request: Request) -> Response:
    if symbol := meant_on_any_venue(context.ask(directory), context.given.get("q", "")):
        return RedirectResponse(context.link("ticker", symbol))
    return RedirectResponse(f"/scan?{urlencode(context.given)}")


def _asset(name: str, request: Request) -> Response:
    return FileResponse(assets()[name], headers=_HEADERS | {"Cache-Control": "max-age=600"})


def _not_found(context: PageContext, message: str, asked: str | None = None) -> Response:
    similar = similar_tickers(context.ask(directory), asked)[:_SUGGESTIONS] if asked else []
    return _document(context, "Not found", render_problem("Not found", message, similar=similar), 404)


def _document(
    context: PageContext | None, title: str, body: Markup, status: int = 200, path: str | None = None
) -> Response:
    imports = {name: f"/static/{name}" for name in modules()}
    return HTMLResponse(
        render_document("live", context, title=title, body=body, path=path, imports=imports), status, _HEADERS
    )
