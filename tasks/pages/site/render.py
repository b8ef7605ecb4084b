"""Fills the templates, and knows where the scripts and styles lie."""

import secrets
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from regimes.core.prose import listed, many
from regimes.core.verdict.earnings_wording import report_lines
from regimes.tasks.pages import words
from regimes.tasks.pages.site.context import PageContext, address
from regimes.tasks.pages.site.pages import MENU, PAGES
from regimes.tasks.queries.health import expiry


@cache
def assets() -> dict[str, Path]:
    """By file name. The two libraries come inside Python packages, which need not be imported for that."""
    return {
        **{path.name: path for path in sorted(Path(__file__).with_name("static").iterdir())},
        "datatables.js": Path(str(distribution("itables").locate_file("itables/html/dt_bundle.js"))),
        "plotly.js": Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))),
    }


def modules() -> list[str]:
    return [name for name in assets() if name.endswith(".js") and name != "plotly.js"]


def render_page(context: PageContext, template: str, contents: dict[str, Any]) -> Markup:
    """What goes inside `main`."""
    shared = {"context": context, "link": context.link, "labels": words.label_meanings(context.published.settings)}
    return _render(template, shared | contents)


def render_problem(title: str, message: str, *, is_empty: bool = False, **contents: Any) -> Markup:
    return _render("problem", contents | {"title": title, "message": message, "is_empty": is_empty, "link": address})


def render_question(given: Mapping[str, str]) -> Markup:
    return _render("elsewhere", {"given": dict(given)})


def render_document(template: str, context: PageContext | None, **contents: Any) -> str:
    """With no context, there is no published file to describe."""
    shared: dict[str, Any] = {"context": context, "link": address, "menu": MENU, "facts": {}}
    if context:
        published = context.published
        page = PAGES.get(contents.get("path", ""))
        date_is = page.date_is if page else "shown" if context.ticker else None
        is_past = context.is_past and date_is in ("shown", "end")
        is_ageless = is_past or published.is_simulated
        expires_at = None if is_ageless else expiry(published.date, published.current_settings)
        shared |= {
            "link": context.link,
            "date_is": date_is,
            "problems": [] if is_past else context.problems,
            "is_old": bool(expires_at and expires_at <= published.now),
            "facts": {
                "run": published.run.started_at.isoformat(),
                "expires_at": expires_at and expires_at.isoformat(),
                "labels": words.label_meanings(published.settings),
            },
        }
    return _render(template, shared | contents | {"nonce": secrets.token_urlsafe()})


def _render(template: str, values: dict[str, Any]) -> Markup:
    return Markup(_environment().get_template(f"{template}.html").render(values))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("regimes.tasks.pages.site"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    filters = (
        words.words,
        words.prose,
        words.number,
        words.long_date,
        words.sentence,
        words.linked,
        words.dressed,
        report_lines,
        listed,
        many,
    )
    environment.filters |= {each.__name__: each for each in filters} | {"heading": words.title}
    environment.globals |= {"REGIMES": words.REGIMES, "MARKET_REGIMES": words.MARKET_REGIMES}
    return environment
