"""Backtests: what trading a screen would have made. The address never gives a condition."""

from typing import Any

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind
from regimes.core.spelling import known_name
from regimes.tasks.pages.headings import TitledTable
from regimes.tasks.pages.results import TRADES, backtest_tables
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.widgets import Chart, Trace, charts
from regimes.tasks.queries.backtest.question import IS_SHORT, backtest
from regimes.tasks.queries.backtest.result import Backtest
from regimes.tasks.queries.scan.screens import all_screens

_HOLDS = ("5", "10", "21", "63")
_TRADES_SHOWN = 200
_NOT_COUNTED = Finding(
    Kind.VARIANTS_TRIED,
    text="Tries on this page are not counted. The more variants you try, the likelier that one looks good by luck.",
)
_CHARTS = {
    "equity": Chart(
        "Growth of 1",
        "The account that takes every trade, after costs, beside SPY.",
        (Trace("equity", "The screen", colour="up"), Trace("spy", "SPY", colour="muted")),
        "price",
    ),
    "drawdown": Chart(
        "Drawdown",
        "The fall from the highest value so far.",
        (Trace("drawdown", "The screen", "area", "down"), Trace("spy_drawdown", "SPY", colour="muted")),
        "fraction",
    ),
}


def contents(context: PageContext) -> dict[str, Any]:
    published, given = context.published, context.given
    screens = [name for name, screen in all_screens(published).items() if screen.is_ranking]
    choices = {"screen": screens, "hold": _HOLDS, "side": ("own", *IS_SHORT)}
    chosen = {"hold": "10", "side": "own", "stop": given.get("stop", "").strip()}
    chosen |= {name: known_name(name, given[name], known) for name, known in choices.items() if given.get(name)}
    form = {"choices": choices, "chosen": chosen, "result": None, "problem": None}
    if "screen" not in chosen:
        return form
    hold, short, stop = int(chosen["hold"]), IS_SHORT.get(chosen["side"]), chosen["stop"] or None
    try:
        result = context.ask(
            backtest, chosen["screen"], end=context.day, hold=hold, short=short, stop=stop, remember=False
        )
    except BadInputError as error:
        return form | {"problem": str(error)}
    latest = result.trades.tail(_TRADES_SHOWN).reverse()
    marks = ["doubt", "doubt_date"] if latest["doubt"].count() else []
    latest = latest.select(
        "ticker", "side", "signal_date", "exit_date", "regime", "net_return", "baseline_return", *marks
    )
    # The dashboard writes nothing, so the command's count of tries would leave these out.
    cautions = [each for each in context.unsaid(result.cautions()) if each.kind is not Kind.VARIANTS_TRIED]
    return (
        form | shown(result, TitledTable("The latest trades", latest, TRADES)) | {"cautions": [*cautions, _NOT_COUNTED]}
    )


def shown(result: Backtest, *more: TitledTable) -> dict[str, Any]:
    """The contents of `backtest.html`, which `regimes backtest --html` saves too."""
    drawn, tables = charts(result.equity, "all", **_CHARTS), [*backtest_tables(result), *more]
    return {"result": result, "cautions": result.cautions(), "drawn": drawn, "tables": tables}
