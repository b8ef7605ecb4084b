"""The one list of what a program or an assistant may ask. Callers read these docstrings and descriptions."""

import datetime as dt
from contextlib import suppress
from typing import Annotated, Any

import duckdb
from pydantic import BeforeValidator, Field

from regimes.core.backtest.rules import TradingRules
from regimes.core.errors import BadInputError, RegimesError
from regimes.core.findings import Finding, Kind
from regimes.core.spelling import known_name, read_date, read_instant
from regimes.core.verdict.models import Explanation
from regimes.tasks.api import documents, shapes
from regimes.tasks.api.asking import Question, Reply, Visit
from regimes.tasks.home.summary import run_findings
from regimes.tasks.queries.condition_columns import condition_columns
from regimes.tasks.queries.formulas.formula import FUNCTIONS
from regimes.tasks.queries.formulas.mistakes import example
from regimes.tasks.queries.formulas.safety import SQL_FUNCTIONS
from regimes.tasks.queries.freshness import behind, home_findings
from regimes.tasks.queries.health import Health, check_health
from regimes.tasks.queries.history import macro_history, ticker_history
from regimes.tasks.queries.portfolio import portfolio
from regimes.tasks.queries.privacy import reads_holdings, without_holdings
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.trade_list import trade_list
from regimes.tasks.queries.typed import guarded, typed_backtest, typed_study
from regimes.tasks.queries.verdict.changes import changes
from regimes.tasks.queries.verdict.explain import explain as explain_label
from regimes.tasks.queries.verdict.macro import verdict as macro_verdict

_MOST_NAMES = 1000
_OF_A_TICKER = "close, return_1d, regime, confirmed_regime, rsi, direction, conviction, volatility_forecast"
_OF_THE_MARKET = "market_regime, confidence, market_exposure, vix, yield_curve_signal, inflation_trend"
# No choice of columns takes these off a row of history.
_MARKS = ("is_stale", "doubt", "doubt_date", "overdue_inputs")


def _about(meaning: str, *examples: object) -> Any:
    return Field(description=meaning, examples=list(examples) or None)


def _split(given: object) -> object:
    """One name may come bare, and several with commas between them."""
    texts: list[Any] = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) for text in texts):
        return given
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


# Pydantic would read a number as a Unix time.
Day = Annotated[dt.date | None, BeforeValidator(lambda given: given if given is None else read_date(str(given)))]
Text = Annotated[str | None, BeforeValidator(lambda given: None if given == "" else given)]
Names = Annotated[Annotated[list[str], Field(max_length=_MOST_NAMES)] | None, BeforeValidator(_split)]
OnDay = Annotated[Day, _about("The day to look at, as it was known then. Default: the newest published.")]
Screen = Annotated[Text, _about("A screen's name, from the question `screens`.", "pullbacks")]
Where = Annotated[
    Text,
    _about(
        "A condition on one ticker's day, as in SQL's WHERE, with the names from the question `columns`. "
        "It narrows the screen, if there is one. 5% is 0.05, but 5 for a yield or inflation.",
        "regime = 'trending_up' AND close > sma(close, 200)",
    ),
]
Tradable = Annotated[
    bool | None, _about("Only liquid tickers whose price is not pinned. Default: on in a large universe.")
]


def verdict(
    visit: Visit,
    date: OnDay = None,
    at: Annotated[
        Text, _about("An instant, in place of `date`. With no zone, the market's time.", "2024-03-08T09:00")
    ] = None,
    ticker: Annotated[Text, _about("A ticker to set against the market.")] = None,
    start: Annotated[Day, _about("Also give what changed since this day, as `changes`.")] = None,
) -> Reply:
    """What the market is doing, risk on or off, with the votes, the economy and the news behind that.

    It also says whether the market supports a trade in `ticker`.
    """
    if at and start:
        raise BadInputError("start goes with date, and not with at")
    published = visit.published
    found = macro_verdict(published, date=date, at=read_instant(at) if at else None, ticker=ticker)
    changed = changes(published, start=start, end=date) if start else None
    day = min(published.settings.clock.day_of(found.as_of), published.date) if at else None
    day = day or published.require_macro_row(date or published.date)["date"]
    return Reply(documents.verdict_document(found, changed), day, found.warnings)


def scan(
    visit: Visit,
    screen: Screen = None,
    where: Where = None,
    date: OnDay = None,
    sort: Annotated[Text, _about("The ranking, as in SQL's ORDER BY. Default: the screen's.", "adx desc")] = None,
    columns: Annotated[
        Text, _about("Columns or formulas with commas between them, or all. Default: the screen's.", "ticker, rsi")
    ] = None,
    ticker: Annotated[Names, _about("Only these tickers.")] = None,
    sector: Annotated[Text, _about("Only this sector.")] = None,
    regime: Annotated[Names, _about("Only these regimes.", ["trending_up"])] = None,
    tradable: Tradable = None,
) -> Reply:
    """The tickers that pass a screen or a condition on a day, ranked. With neither, the whole universe."""
    _require_shared(visit, screen)
    with guarded(visit.published, "scan", where=where, sort=sort, columns=columns):
        found = scan_universe(
            visit.published,
            screen,
            date=date,
            where=where or (),
            sort=sort,
            columns=columns or (),
            sectors=sector or (),
            regimes=regime or (),
            tickers=ticker,
            tradable=tradable,
        )
    if not found.tickers:  # before the history begins, an empty list would pass for no match
        visit.published.checked_day(date)
    return Reply(documents.dated_rows(found), found.day, found.findings, found.title())


def explain(
    visit: Visit, ticker: Annotated[str, _about("The symbol, or the whole name.", "AAPL")], date: OnDay = None
) -> Reply:
    """Why a ticker has its regime on a day, and how near it is to another, with its signals, risk and next report."""
    found = explain_label(visit.published, ticker, date=date)
    return Reply(found, found.date, found.warnings)


def history(
    visit: Visit,
    ticker: Annotated[Text, _about("The symbol. Without one, the rows are the market's.", "AAPL")] = None,
    start: Annotated[Day, _about("The first day. Default: the first with a label.")] = None,
    end: Annotated[Day, _about("The last day. Default: the newest published.")] = None,
    columns: Annotated[Names, _about("Names of columns, or all. The date and the marks of doubt always come.")] = None,
) -> Reply:
    """A ticker's prices, labels and figures day by day, or the market's verdict day by day. The newest come first."""
    published = visit.published
    if start and end and start > end:
        raise BadInputError(f"start {start} is after end {end}")
    published.require_published(start or published.date)
    last = published.require_macro_row(end or published.date)["date"]
    span = {"start": start, "end": end}
    found = ticker_history(published, ticker, **span) if ticker else macro_history(published, **span)
    rows = found.rows.reverse()
    if "all" not in (names := columns or (_OF_A_TICKER if ticker else _OF_THE_MARKET).split(", ")):
        asked = ["ticker", "date", *(known_name("column", name, rows.columns) for name in names), *_MARKS]
        rows = rows.select(name for name in dict.fromkeys(asked) if name in rows.columns)
    return Reply(rows, rows["date"][0] if len(rows) else last, found.findings)


def backtest(
    visit: Visit,
    screen: Screen = None,
    where: Where = None,
    start: Annotated[Day, _about("The first day of signals.")] = None,
    end: Annotated[Day, _about("The last day. Nothing after it is read.")] = None,
    hold: Annotated[int, _about("The most bars that a trade lasts.")] = TradingRules.hold,
    exit_where: Annotated[Text, _about("Leave at the open after this condition holds.", "rsi > 60")] = None,
    stop: Annotated[Text, _about("Leave at this loss.", "8%", "2atr")] = None,
    trail: Annotated[Text, _about("Leave this far back from the best price since the entry.", "10%", "3atr")] = None,
    target: Annotated[Text, _about("Leave at this gain.", "20%", "4atr")] = None,
    short: Annotated[bool | None, _about("Sell every hit short, or buy it. Default: the screen's side.")] = None,
    max_positions: Annotated[int | None, _about("The most trades open at once.")] = None,
    sort: Annotated[Text, _about("Which hits come first, with `max_positions`. Default: the screen's order.")] = None,
    cost_bp: Annotated[float, _about("The cost of each side, in basis points.")] = TradingRules.cost_bp,
    tradable: Tradable = None,
    trades: Annotated[bool, _about("Give the closed trades, oldest first, in place of the summary.")] = False,
) -> Reply:
    """Did a screen or a condition ever work? Its past trades, beside random picks and the benchmark.

    Each different backtest counts as a try on this home, and the warnings say whether a result survives that count.
    """
    _require_shared(visit, screen)
    exits = {"hold": hold, "exit_where": exit_where, "stop": stop, "trail": trail, "target": target}
    picks = {"short": short, "max_positions": max_positions, "sort": sort, "tradable": tradable}
    found = typed_backtest(
        visit.published, screen, where or "", start=start, end=end, cost_bp=cost_bp, **exits, **picks
    )
    answer = trade_list(visit.published, found.trades) if trades else documents.backtest_document(found)
    return Reply(answer, found.last_date, found.cautions(), f"{found.verdict()} Tested: {found.title()}")


def study(
    visit: Visit,
    screen: Screen = None,
    where: Where = None,
    by: Annotated[
        Text, _about("A column or a formula: a result for each of its values, or each fifth of a number.", "regime")
    ] = None,
    start: Annotated[Day, _about("The first day.")] = None,
    end: Annotated[Day, _about("The last day. Nothing after it is read.")] = None,
    tradable: Tradable = None,
) -> Reply:
    """What followed days like these? The later return, volatility and lowest close, beside the usual, with intervals.

    It also gives the odds of each later regime. Each different study counts as a try on this home, as a backtest does.
    """
    _require_shared(visit, screen)
    found = typed_study(visit.published, screen, where, by, start=start, end=end, tradable=tradable)
    title = f"{found.verdict()} Studied: {found.title()}"
    return Reply(documents.study_document(found), found.last_date, found.cautions(), title)


def screens(visit: Visit) -> Reply:
    """The screens that `scan`, `backtest` and `study` take by name, the user's own included, with their conditions."""
    published = visit.published
    return Reply(documents.screen_rows(published), published.date, home_findings(published, None))


def columns(
    visit: Visit, search: Annotated[Text, _about("Only those with this in their name or meaning.", "earnings")] = None
) -> Reply:
    """The columns and functions that a condition or a ranking may use, with their meanings, units and labels."""
    published, word = visit.published, (search or "").casefold()
    found = [row for row in condition_columns(published) if word in f"{row['name']} {row['meaning']}".casefold()]
    answer = {"columns": found, "look_backs": list(map(example, FUNCTIONS)), "functions": SQL_FUNCTIONS}
    return Reply(answer, published.date, home_findings(published, None))


def status(visit: Visit) -> Reply:
    """Whether the data can be trusted today: the problems, the published run with its coverage, and the last runs."""
    found, findings = _health(visit)
    findings += run_findings(found.last_ended) if found.last_ended else []
    return Reply(
        documents.status_document(visit.home, found), found.published.as_of if found.published else None, findings
    )


def health(visit: Visit) -> Reply:
    """For monitors: 200 while `regimes status` finds no problem, and otherwise 503 with the problems."""
    found, findings = _health(visit)
    answer = {"is_healthy": not found.problems, "problems": list(map(str, found.problems))}
    return Reply(answer, found.published.as_of if found.published else None, findings)


def holdings(
    visit: Visit,
    date: OnDay = None,
    currency: Annotated[Text, _about("The currency to convert to. Default: the account's.", "EUR")] = None,
) -> Reply:
    """The user's holdings, with their costs and stops, and where the risk of the whole book comes from."""
    if not visit.published.current_settings.portfolio.file:
        raise BadInputError("this home has no holdings: its setting portfolio.file names no file")
    book = portfolio(visit.published, date=date, currency=currency)
    return Reply(documents.portfolio_document(book), book.totals.date, book.findings)


def _require_shared(visit: Visit, screen: str | None) -> None:
    if screen and not visit.shows_holdings:
        known = all_screens(visit.published)
        if reads_holdings(known[known_name("screen", screen, known)]):
            raise BadInputError(
                f"the screen {screen} reads the holdings or alerts, which need the setting api.holdings"
            )


def _health(visit: Visit) -> tuple[Health, list[Finding]]:
    age = []
    with suppress(RegimesError, duckdb.Error, OSError):  # which is then among the problems
        age = behind(visit.opened.enter_context(read_published(visit.home)))
    found = check_health(visit.home, dt.datetime.now(dt.UTC))
    found = found if visit.shows_holdings else without_holdings(found)
    simulated = [Finding(Kind.SIMULATED)] if found.published and found.published.is_simulated else []
    return found, simulated + age + found.problems


QUESTIONS = (
    Question(verdict, shapes.Verdict, paged=("changes.regime_changes", "changes.doubts", "changes.turns")),
    Question(scan, list[shapes.ScanRow], paged=("",), turn="scan", costly=("where", "sort", "columns", "ticker")),
    Question(explain, Explanation),
    Question(history, list[shapes.HistoryRow], paged=("",)),
    Question(backtest, shapes.BacktestShape | list[shapes.Trade], ("", "open_trades", "left_out"), turn="backtest"),
    Question(study, shapes.StudyShape, paged=("outcomes", "odds"), few_rows=60, turn="backtest"),
    Question(screens, list[shapes.ScreenRow]),
    Question(columns, shapes.Language),
    Question(status, shapes.StatusShape, paged=("runs",), few_rows=2, needs_a_run=False),
    Question(holdings, shapes.HoldingsShape, paged=("holdings",), few_rows=100, is_private=True),
)
HEALTH = Question(health, shapes.Wellness, needs_a_run=False)
"""Only for the web, where its status is the answer."""
