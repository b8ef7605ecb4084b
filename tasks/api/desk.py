"""Asks a question in its turn, and gives an envelope or a problem, whichever way the question came."""

import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import duckdb
import polars as pl
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from regimes.core.errors import BadInputError, RegimesError, UnknownTickerError
from regimes.core.findings import Finding, Kind, naming
from regimes.core.symbols import normalise_symbol
from regimes.tasks.api.asking import Question, Reply, SettingsError, Visit
from regimes.tasks.api.documents import Document, plain, warned
from regimes.tasks.api.questions import QUESTIONS
from regimes.tasks.api.shapes import ErrorKind
from regimes.tasks.home import Home
from regimes.tasks.home.limits import past_limits
from regimes.tasks.queries.days import is_past
from regimes.tasks.queries.freshness import simulated
from regimes.tasks.queries.health import published_problems
from regimes.tasks.queries.lookup import directory, meant_ticker
from regimes.tasks.queries.readers import Readers
from regimes.tasks.settings import load_settings
from regimes.tasks.warehouse.damage import WAY_OUT_OF_DAMAGE, DamagedError, is_damage, is_obstacle
from regimes.tasks.warehouse.published import NothingPublishedError

ABOUT = (
    "Market regimes, signals and a macro verdict, from daily bars. The labels describe a day, and are not advice. "
    "Every reply has the `date` that it is of, and `warnings` of stale, doubtful or simulated data: "
    "pass those on with any figure that you quote. Returns and odds are fractions. "
    "`screens` and `columns` list what a condition may use. A flag in a message, as --hold, is a parameter here."
)
# The narrowest first.
_ERRORS: dict[type[Exception], tuple[int, ErrorKind]] = {
    NothingPublishedError: (503, "no_run_yet"),
    UnknownTickerError: (404, "unknown_ticker"),
    BadInputError: (400, "bad_input"),
    DamagedError: (500, "damaged"),
    SettingsError: (500, "bad_settings"),
    RegimesError: (503, "unavailable"),
    OSError: (503, "unavailable"),
}
_FLAG = re.compile(r"`[^`]*`|--([a-z][a-z-]*)")
_RENAMED = {"from": "start", "to": "end"}


@dataclass(frozen=True)
class Outcome:
    status: int
    """As in HTTP."""
    body: Document


def problem(status: int, kind: ErrorKind, message: str) -> Outcome:
    return Outcome(status, {"error": message, "kind": kind})


def shows_holdings(home: Home) -> bool:
    """Read for each request, so that turning it off needs no restart."""
    with suppress(BadInputError):
        return load_settings(home).api.holdings
    return False


def offered(holdings: bool) -> dict[str, Question]:
    return {each.name: each for each in QUESTIONS if holdings or not each.is_private}


def refusal_of(mistakes: Iterable[Mapping[str, Any]], parameters: type[BaseModel]) -> Outcome:
    """From Pydantic's errors."""
    known, said = list(parameters.model_fields), []
    for mistake in mistakes:
        # FastAPI puts the word "query" before the name, and an item of a list has its number after it.
        name = next((part for part in reversed(mistake["loc"]) if isinstance(part, str)), "")
        if mistake["type"] != "extra_forbidden":
            said.append(f"{name}: {mistake['msg'].removeprefix('Value error, ')}")
        elif close := get_close_matches(_RENAMED.get(name, name), known, 1):
            said.append(f"there is no parameter {name!r}; did you mean {close[0]}?")
        else:
            said.append(f"there is no parameter {name!r}; the choices are: {', '.join(known) or 'none'}")
    return problem(400, "bad_input", "\n".join(said))


async def ask(
    readers: Readers,
    question: Question,
    parameters: BaseModel,
    holdings: bool,
    has_left: Callable[[], Awaitable[bool]] | None = None,
) -> Outcome:
    """Those who wait their turn hold no thread and no reader, and those who have left cost nothing."""
    given = dict(parameters)
    is_costly = not question.costly or any(given[name] for name in question.costly)
    async with readers.turns[question.turn] if question.turn and is_costly else nullcontext():
        if has_left and await has_left():
            return problem(503, "unavailable", "the caller left")
        return await run_in_threadpool(_outcome, readers, question, given, holdings)


def _outcome(readers: Readers, question: Question, given: Document, holdings: bool) -> Outcome:
    try:
        with readers.admitted(), ExitStack() as opened:
            return Outcome(200, _envelope(Visit(readers.home, holdings, opened), question, dict(given)))
    except Exception as error:
        for known, (status, kind) in _ERRORS.items():
            if isinstance(error, known):
                return problem(status, kind, _with_parameters(str(error), given))
        if isinstance(error, duckdb.Error) and is_damage(error):
            return problem(500, "damaged", f"The published file is damaged ({error}). {WAY_OUT_OF_DAMAGE}")
        if isinstance(error, duckdb.Error) and is_obstacle(error):
            return problem(503, "unavailable", str(error))
        logging.getLogger(__name__).exception("The question %s failed", question.name)
        return fault(error)


def fault(error: BaseException) -> Outcome:
    """Its words could hold anything, so they go only to the log."""
    return problem(500, "fault", f"an unexpected {type(error).__name__}: the server's standard error has the details")


def _with_parameters(message: str, given: Document) -> str:
    """The questions' errors name the commands' flags. A command to type, in backticks, stays as it is."""

    def renamed(found: re.Match[str]) -> str:
        name = _RENAMED.get(found[1], found[1] or "").replace("-", "_")
        return name if name in given else found[0]

    return _FLAG.sub(renamed, message)


def _envelope(visit: Visit, question: Question, given: Document) -> Document:
    for _, mistake in past_limits(given):
        raise BadInputError(mistake)
    offset, limit = given.pop("offset", 0), given.pop("limit", 0)
    respelt = _respell_tickers(visit, given) if given.get("ticker") else []
    reply: Reply = question.ask(visit, **given)
    findings = [*reply.findings, *respelt]
    if question.needs_a_run:
        published, said = visit.published, {each.kind for each in findings}
        # What the dashboard has a banner for.
        banners = simulated(published)
        if not (reply.date and any(map(given.get, ("date", "end", "at"))) and is_past(published, reply.date)):
            banners += published_problems(published)
        findings += [each for each in banners if each.kind not in said]
    body = {"answer": reply.answer}
    page = _cut(body, question.paged, offset, limit)
    trust = {
        "is_simulated": any(each.kind is Kind.SIMULATED for each in findings),
        **warned([*dict.fromkeys(findings)]),
    }
    envelope: Document = plain({"date": reply.date, **trust, "title": reply.title, "page": page, **body})
    return envelope


def _respell_tickers(visit: Visit, given: Document) -> list[Finding]:
    """As the dashboard's search reads them. A name might have meant something else, so the reply says so."""
    known, typed = directory(visit.published), given["ticker"]
    symbols, texts = set(known["ticker"]), [typed] if isinstance(typed, str) else typed
    unusual = (text for text in texts if normalise_symbol(text) not in symbols)
    meant = {text: symbol for text in unusual if (symbol := meant_ticker(known, text))}
    found = [meant.get(text, text) for text in texts]
    given["ticker"] = found[0] if isinstance(typed, str) else found
    return naming(Kind.TICKER_ASSUMED, (f"{text} as {symbol}" for text, symbol in meant.items()))


def _cut(body: Document, paged: Iterable[str], offset: int, limit: int) -> Document | None:
    """Leaves one page of each long list in `body`, and describes it."""
    totals = {}
    for path in (f"answer.{each}".rstrip(".") for each in paged):
        *outer, name = path.split(".")
        holder: Any = body
        for part in outer:
            holder = holder.get(part) if isinstance(holder, dict) else None
        if isinstance(holder, dict) and isinstance(rows := holder[name], list | pl.DataFrame):
            totals[path], holder[name] = len(rows), rows[offset : offset + limit]
    if not totals:
        return None
    total = max(totals.values())
    following = offset + limit if offset + limit < total else None
    is_cut = bool(following or (offset and total))
    return {"total": total, "totals": totals, "offset": offset, "is_cut": is_cut, "next_offset": following}
