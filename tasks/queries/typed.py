"""Questions whose condition was typed on a page. It may do only what `require_safe` allows, and only for so long."""

import datetime as dt
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import count
from typing import Any

from regimes.core.findings import Rows
from regimes.core.risk.price import TRADABLE
from regimes.tasks.queries.backtest.question import backtest
from regimes.tasks.queries.backtest.result import Backtest
from regimes.tasks.queries.formulas.formula import Formula
from regimes.tasks.queries.formulas.safety import require_safe
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.scan.selection import Selection, is_tradable_by_default
from regimes.tasks.queries.study.question import study
from regimes.tasks.queries.study.result import Study

SECONDS = {"scan": 30.0, "backtest": 180.0, "study": 180.0}
_OPENINGS = {"sort": "SELECT 1 ORDER BY", "columns": "SELECT", "by": "SELECT"}


@dataclass(frozen=True)
class TypedScan(Rows):
    """`rows` are the matches in order, tradable or not. `findings` are about the condition."""

    figures: dict[str, Formula]
    """The columns of `rows` that the conditions use."""
    is_tradable_only: bool
    """Whether the command keeps only the tradable."""
    hindsight: str | None
    settings: str
    """The same screen, for `regimes.toml`."""


def typed_scan(published: Published, screen: str | None, where: str, day: dt.date) -> TypedScan:
    with guarded(published, "scan", where=where):
        found = scan_universe(published, screen, date=day, where=where, tradable=False)
    usual = Selection(published, screen, where)
    figures = {name: found.shown[name] for name in usual.figures if name in found.rows}
    settings = _as_settings(published, usual, where)
    return TypedScan(found.rows, usual.findings, figures, usual.is_tradable_only, usual.hindsight, settings)


def typed_backtest(published: Published, /, screen: str | None, where: str, **rules: Any) -> Backtest:
    """A screen alone is the home's own text, and needs no guard."""
    texts = {"where": where, "exit_where": rules.get("exit_where"), "sort": rules.get("sort")}
    with guarded(published, "backtest", **texts) if any(texts.values()) else nullcontext():
        return backtest(published, screen, where=where or (), **rules)


def typed_study(
    published: Published, /, screen: str | None, where: str | None, by: str | None = None, **choices: Any
) -> Study:
    with guarded(published, "study", where=where, by=by):
        return study(published, screen, where=where or (), by=by, **choices)


@contextmanager
def guarded(published: Published, command: str, **texts: str | None) -> Iterator[None]:
    """`texts` are all that was typed, by the names of the command's flags."""
    seconds = SECONDS[command]
    message = f"stopped after {seconds:g} seconds: simplify the condition, or use `regimes {command} --where`"
    with published.db.time_limit(seconds, message):
        for name, text in texts.items():
            if text:
                require_safe(published, text, _OPENINGS.get(name, "SELECT 1 WHERE"))
        yield


def _as_settings(published: Published, selection: Selection, where: str) -> str:
    screen, is_carried = selection.screen, selection.includes_carried
    texts = [screen.where, where] if selection.name else [where]
    # A saved screen that takes stale rows is a list, and a list can keep what is not tradable.
    if selection.is_tradable_only and not is_tradable_by_default(published, is_ranking=not is_carried):
        texts.append(TRADABLE)
    # A line break ends a comment.
    bracketed = (f"({text}\n)" if "--" in text else f"({text})" for text in texts)
    keys = screen.model_dump(include={"sort", "side"}, exclude_defaults=True)
    keys = {"where": " AND ".join(bracketed) if len(texts) > 1 else where} | keys
    if selection.name:
        keys["columns"] = [*screen.columns, *(name for name in selection.shown if name in selection.figures)]
    keys |= {"include_carried": True} if is_carried else {}
    taken = {name.lower() for name in all_screens(published)}
    name = next(name for number in count(1) if (name := f"mine-{number}") not in taken)
    # JSON's values are TOML's too, but for the one control character that JSON leaves bare.
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    return "\n".join([f"[screens.{name}]", *lines, ""]).replace("\x7f", "\\u007f")
