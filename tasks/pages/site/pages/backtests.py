"""Backtests: what trading a screen would have made. Each one counts as a try."""

from dataclasses import replace
from typing import Any

from regimes.core.errors import BadInputError
from regimes.core.spelling import known_name
from regimes.core.symbols import BENCHMARK
from regimes.tasks.pages.headings import TitledTable
from regimes.tasks.pages.results import TRADES, backtest_tables
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.widgets import Chart, Trace
from regimes.tasks.queries.backtest.question import IS_SHORT
from regimes.tasks.queries.backtest.result import Backtest
from regimes.tasks.queries.scan.history import count_tries
from regimes.tasks.queries.scan.screens import BUILT_IN, all_screens
from regimes.tasks.queries.typed import typed_backtest
from regimes.tasks.settings.screens import Screen

_HOLDS = ("5", "10", "21", "63", "126", "252")
_TRADES_SHOWN = 200
_EXITS = {"stop": "8% or 2atr", "target": "20% or 4atr", "trail": "10% or 3atr"}
_CHARTS = {
    "equity": Chart(
        "Growth of 1",
        f"The account that takes every trade, after costs, beside {BENCHMARK}.",
        (Trace("equity", "The screen", colour="up"), Trace("benchmark", BENCHMARK, colour="muted")),
        "price",
    ),
    "drawdown": Chart(
        "Drawdown",
        "The fall from the highest value so far.",
        (Trace("drawdown", "The screen", "area", "down"), Trace("benchmark_drawdown", BENCHMARK, colour="muted")),
        "fraction",
    ),
}


def contents(context: PageContext) -> dict[str, Any]:
    published, given = context.published, context.given
    screens = [name for name, screen in all_screens(published).items() if is_testable(name, screen)]
    choices = {"screen": ["", *screens], "hold": _HOLDS, "side": ("own", *IS_SHORT)}
    chosen = {"screen": "", "hold": "10", "side": "own"} | {name: given.get(name, "").strip() for name in _EXITS}
    chosen |= {name: known_name(name, given[name], known) for name, known in choices.items() if given.get(name)}
    form = {"choices": choices, "exits": _EXITS, "chosen": chosen, "result": None, "problem": None}
    if not (chosen["screen"] or context.where):
        return form
    rules: dict[str, Any] = {"end": context.date, "hold": int(chosen["hold"])}
    rules |= {"short": IS_SHORT.get(chosen["side"])}
    exits = {name: chosen[name] or None for name in _EXITS}
    try:
        result = context.ask_typed(typed_backtest, chosen["screen"] or None, context.where, **rules, **exits)
    except BadInputError as error:
        return form | {"problem": str(error)}
    # Others may have been tried since this answer was kept.
    result = replace(result, variants=count_tries(published.home, result.variant))
    latest = result.trades.tail(_TRADES_SHOWN).reverse()
    marks = ["doubt", "doubt_date"] if latest["doubt"].count() else []
    latest = latest.select(
        "ticker", "side", "signal_date", "exit_date", "regime", "net_return", "baseline_return", *marks
    )
    cautions = context.unsaid(result.cautions())
    return form | shown(context, result, TitledTable("The latest trades", latest, TRADES)) | {"cautions": cautions}


def is_testable(name: str, screen: Screen) -> bool:
    """All but the built-in list of stale rows, which are never traded."""
    return screen.is_ranking or name not in BUILT_IN


def shown(context: PageContext, result: Backtest, *more: TitledTable) -> dict[str, Any]:
    """The contents of `backtest.html`, which `regimes backtest --html` saves too."""
    drawn, tables = context.charts(result.equity, "all", **_CHARTS), [*backtest_tables(result), *more]
    return {"result": result, "cautions": result.cautions(), "drawn": drawn, "tables": tables}
