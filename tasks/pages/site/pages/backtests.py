"""Backtests: what trading a screen would have made. Each one counts as a try."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from regimes.core.backtest.rules import LONGEST_HOLD, TradingRules, read_exit
from regimes.core.errors import BadInputError
from regimes.core.spelling import known_name, read_date
from regimes.core.symbols import BENCHMARK
from regimes.tasks.pages.headings import Form, Heading
from regimes.tasks.pages.results import backtest_tables
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.long_tables import LongTable
from regimes.tasks.pages.site.widgets import Chart, Trace
from regimes.tasks.pages.terms import TERMS
from regimes.tasks.queries.backtest.question import IS_SHORT
from regimes.tasks.queries.backtest.result import Backtest
from regimes.tasks.queries.scan.history import count_tries
from regimes.tasks.queries.scan.screens import BUILT_IN, all_screens
from regimes.tasks.queries.trade_list import trade_list
from regimes.tasks.queries.typed import typed_backtest
from regimes.tasks.settings.screens import DOUBT_COLUMNS, Screen

_USUAL = {"hold": str(TradingRules.hold), "side": "own"}
_QUOTED = "as the source quotes that day, in the ticker's currency"
_TRADES = {
    "ticker": Heading("Ticker", "Its symbol.", Form.TICKER),
    "side": Heading("Side", "Whether it was bought, or sold short."),
    "signal_date": Heading("Signal", "The day of the hit."),
    "entry_date": Heading("Entry", "The day that the trade opened."),
    "entry_quote": Heading("Entry price", f"The fill, {_QUOTED}.", Form.PRICE),
    "exit_date": Heading("Exit", "The day that it closed."),
    "exit_quote": Heading("Exit price", f"The fill, {_QUOTED}.", Form.PRICE),
    "exit_reason": Heading("Ended by", "What closed it. Hold is the time limit.", Form.LABEL),
    "regime": Heading("Regime", "The ticker's, on the day of the signal.", Form.LABEL),
    "net_return": Heading("Return", "After costs, with dividends and splits.", Form.FINE_CHANGE),
    "baseline_return": Heading("Random", TERMS["Random picks"], Form.FINE_CHANGE),
}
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
        TERMS["Drawdown"],
        (Trace("drawdown", "The screen", "area", "down"), Trace("benchmark_drawdown", BENCHMARK, colour="muted")),
        "fraction",
    ),
}


def contents(context: PageContext) -> dict[str, Any]:
    published, given = context.published, context.given
    screens = [name for name, screen in all_screens(published).items() if is_testable(name, screen)]
    choices = {"screen": ["", *screens], "side": ["own", *IS_SHORT]}
    readers: dict[str, Callable[[str], Any]] = {
        "screen": lambda text: known_name("screen", text, screens),
        "side": lambda text: known_name("side", text, choices["side"]),
        "hold": _read_hold,
        **{name: partial(read_exit, name) for name in _EXITS},
        "date": lambda text: published.checked_day(read_date(text)),
    }
    typed = {name: given.get(name, "").strip() or _USUAL.get(name, "") for name in readers}
    read, problems = dict[str, Any](), dict[str, str]()
    for name, reader in readers.items():
        try:
            read[name] = reader(typed[name]) if typed[name] else None
        except BadInputError as error:
            problems[name] = str(error).replace(f"--{name}", f"the {name}")
    typed |= {name: read[name] for name in choices if read.get(name)}
    form = {"choices": choices, "exits": _EXITS, "typed": typed, "problems": problems, "result": None}
    if "hold" in given and not (typed["screen"] or context.where):
        problems["screen"] = "choose a screen, or type a condition"
    if problems or not (typed["screen"] or context.where):
        return form
    rules = {"end": read["date"], "hold": read["hold"], "short": IS_SHORT.get(read["side"])}
    exits = {name: typed[name] or None for name in _EXITS}
    try:
        result = context.ask_typed(typed_backtest, read["screen"], context.where, **rules, **exits)
    except BadInputError as error:
        return form | {"problems": {"where" if context.where else "screen": str(error)}}
    # Others may have been tried since this answer was kept.
    result = replace(result, variants=count_tries(published.home, result.variant))
    return form | shown(context, result) | {"cautions": context.unsaid(result.cautions())}


def _read_hold(text: str) -> int:
    try:
        return TradingRules(int(text)).hold
    except ValueError:
        raise BadInputError(f"the hold is a whole number of bars, from 1 to {LONGEST_HOLD:,}") from None


def is_testable(name: str, screen: Screen) -> bool:
    """All but the built-in list of stale rows, which are never traded."""
    return screen.is_ranking or name not in BUILT_IN


def shown(context: PageContext, result: Backtest) -> dict[str, Any]:
    """The contents of `backtest.html`, which `regimes backtest --html` saves too."""
    return {
        "result": result,
        "cautions": result.cautions(),
        "drawn": context.charts(result.equity, "all", **_CHARTS),
        "tables": backtest_tables(result),
        "trades": LongTable(
            context,
            "trades",
            result.trades,
            trade_list,
            _TRADES,
            DOUBT_COLUMNS,
            is_last_first=True,
            has_links=not context.is_saved,
        ),
    }
