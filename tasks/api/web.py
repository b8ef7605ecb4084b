"""The questions under /api, and their OpenAPI description."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from regimes.tasks.api import desk
from regimes.tasks.api.asking import Question, parameters_of
from regimes.tasks.api.questions import HEALTH
from regimes.tasks.api.shapes import Problem, envelope_of
from regimes.tasks.home.serving import is_from_own_site
from regimes.tasks.queries.readers import Readers
from regimes.tasks.warehouse.schema import VERSION

_USUAL_ROWS, _MOST_ROWS = 100, 10_000
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_DESCRIPTION = "/api/openapi.json"
_PROBLEMS = {
    "400": "A parameter is wrong or unknown, or the work ran out of time.",
    "401": "The dashboard has a password, and it was not given.",
    "403": "The request came from another site's page, or from an account that cannot read the home.",
    "404": "The home has no such ticker.",
    "500": "The home is damaged, its settings are refused, or there was a fault.",
    "503": "Nothing is published yet, or the home cannot be read just now.",
}


def api_app(readers: Readers, holdings: bool) -> FastAPI:
    # FastAPI's own pages of documentation would load scripts from another site.
    app = FastAPI(
        title="regimes",
        version=VERSION,
        description=desk.ABOUT,
        openapi_url=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _no_route, RequestValidationError: _bad_parameters, Exception: _fault},
    )
    for question in (*desk.offered(holdings).values(), HEALTH):
        _add(app, readers, question, holdings)
    app.openapi = partial(_with_password, app.openapi)  # type: ignore[method-assign]
    return app


def _add(app: FastAPI, readers: Readers, question: Question, holdings: bool) -> None:
    model, envelope = parameters_of(question, _USUAL_ROWS, _MOST_ROWS), envelope_of(question.name, question.shape)

    async def answer(request: Request, given: Annotated[model, Query()]) -> JSONResponse:  # type: ignore[valid-type]
        if question is not HEALTH and _is_another_sites(request):
            return _json(desk.problem(403, "refused", "a browser may ask only from the dashboard's own pages"))
        if repeated := _repeated(request, given):
            return _json(desk.problem(400, "bad_input", f"{repeated} may be given only once"))
        outcome = await desk.ask(readers, question, given, holdings, request.is_disconnected)
        is_unwell = question is HEALTH and outcome.status == 200 and not outcome.body["answer"]["is_healthy"]
        return _json(desk.Outcome(503, outcome.body) if is_unwell else outcome)

    replies: dict[int | str, dict[str, Any]] = {
        status: {"model": Problem, "description": meaning} for status, meaning in _PROBLEMS.items()
    }
    replies["default"] = {"model": Problem, "description": "Any other problem."}
    if question is HEALTH:
        replies["503"] = {"model": envelope, "description": "The data is not current, or the home is not well."}
    add = partial(app.add_api_route, f"/api/{question.name}", answer, name=question.name)
    add(
        operation_id=question.name,
        description=question.description,
        response_model=envelope,
        response_description="The answer.",
        responses=replies,
    )
    if question is HEALTH:
        add(methods=["HEAD"], include_in_schema=False)


def _with_password(describe: Any) -> dict[str, Any]:
    """The web server asks for it, in front of this app. The empty requirement makes it optional."""
    description: dict[str, Any] = describe()
    meaning = "The dashboard's password, if it has one, with any user name."
    description["components"]["securitySchemes"] = {
        "password": {"type": "http", "scheme": "basic", "description": meaning}
    }
    return description | {"security": [{}, {"password": []}]}


def _is_another_sites(request: Request) -> bool:
    """A page can have a browser withhold where a request came from, but not that it is a browser's.

    Each of them says "Gecko". With no parameters, a request asks for no work worth guarding.
    """
    headers = request.headers
    is_marked = "sec-fetch-site" in headers or "referer" in headers
    may_be_hidden = "Gecko" in headers.get("user-agent", "") and bool(request.query_params)
    return (is_marked or may_be_hidden) and not is_from_own_site(headers)


def _repeated(request: Request, given: BaseModel) -> str | None:
    """Or else all but the last would be ignored."""
    counts = Counter(name for name, _ in request.query_params.multi_items())
    return next((name for name, value in given if counts[name] > 1 and not isinstance(value, list)), None)


async def _bad_parameters(request: Request, error: RequestValidationError) -> JSONResponse:
    question = (desk.offered(True) | {HEALTH.name: HEALTH})[request.scope["route"].name]
    return _json(desk.refusal_of(error.errors(), parameters_of(question, _USUAL_ROWS, _MOST_ROWS)))


async def _no_route(request: Request, error: HTTPException) -> JSONResponse:
    if error.status_code == 405:
        return _json(desk.problem(405, "wrong_method", "the API only reads: use GET"), error.headers)
    return _json(desk.problem(404, "not_found", f"there is no such question; {_DESCRIPTION} lists them"))


async def _fault(request: Request, error: Exception) -> JSONResponse:
    return _json(desk.fault(error))


def _json(outcome: desk.Outcome, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse(outcome.body, outcome.status, {**_HEADERS, **(headers or {})})
