"""Data: the runs, and everything that is stale or was rejected, by name and with what to do."""

from typing import Any

import polars as pl

from regimes.core.findings import Kind
from regimes.core.symbols import is_traded
from regimes.tasks.home.journal import recent_runs
from regimes.tasks.home.summary import run_findings
from regimes.tasks.pages.headings import Form, Heading
from regimes.tasks.pages.results import runs_table
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.long_tables import LongTable
from regimes.tasks.pages.site.pages import market
from regimes.tasks.pages.words import INPUT_NAMES
from regimes.tasks.queries.lookup import directory, matching, meant_ticker
from regimes.tasks.queries.quality import coverage, idle_bars, odd_bars, rejected_rows, with_split_lines

_MOST_ROWS = 2000
_TO_PUT_RIGHT = (Kind.FAILED, Kind.POSSIBLE_CLOSURE, Kind.NO_RATE, Kind.STALE_RATE, Kind.RATE_IN_DOUBT)
_HEADINGS = {
    "status": Heading("Status", "Carried means that it shows an earlier bar's label, and no signals.", Form.LABEL),
    "reason": Heading("Why", "Why it has no label from the published day's bar.", Form.SENTENCE),
    "dataset": Heading("Input", "The kind of input."),
    "check_name": Heading("Check", "The check that the rows failed.", Form.LABEL),
    "rows": Heading("Rows", "How many failed it, in all runs.", Form.COUNT),
    "new_rows": Heading("New", "How many of those came in the published run.", Form.COUNT),
    "first_date": Heading("First", "Date of the oldest."),
    "last_date": Heading("Last", "Date of the newest."),
    "source": Heading("Source", "The provider, or the file and line, of the newest."),
    "advice": Heading("What to do", "The usual remedy.", Form.SENTENCE),
}
_ODD = {
    "ticker": Heading("Ticker", "Its symbol.", Form.TICKER),
    "date": Heading("Date", "The day of the bar."),
    "check_name": Heading("Check", "The most serious check that it failed.", Form.LABEL),
    "size": Heading("Size", "The move from the bar before; for an odd high or low, how far off it is.", Form.CHANGE),
    "previous_close": Heading("Before", "The source's close of the bar before.", Form.PRICE),
    "open": Heading("Open", "The source's open. A split shows between the close before and this.", Form.PRICE),
    "close": Heading("Close", "The source's close.", Form.PRICE),
    "bears_on_today": Heading(
        "In use", "Whether today's figures rest on it: the last year of a live ticker.", Form.FLAG
    ),
    "advice": _HEADINGS["advice"],
    "if_real": Heading("If real, paste", "It keeps the move as it is, and ends the doubt.", Form.CODE),
    "if_split": Heading(
        "If a split, paste",
        "New shares per old one: the usual ratio nearest the jump to the open, or to the close if most came later.",
        Form.CODE,
    ),
}


def contents(context: PageContext) -> dict[str, Any]:
    run, known = context.published.run, context.ask(coverage)
    members, rejected = known.filter("is_member"), context.ask(rejected_rows)
    behind = members.filter(pl.col("status") != "current")
    reason = pl.concat_str("reason", "provider_error", separator=" ", ignore_nulls=True)
    has_page = pl.col("ticker").is_in(known["ticker"].to_list())
    macro = market.verdict_on(PageContext(context.published, cache=context.cache))
    runs = runs_table({each.run_id: each for each in [*recent_runs(context.published.home), run]}.values())
    return {
        "run": run,
        "members": members.height,
        "statuses": dict(members["status"].value_counts().rows()),
        "behind": context.table(behind.select("ticker", "status", reason, "advice"), **_HEADINGS),
        "failures": [each for each in run_findings(run) if each.kind in _TO_PUT_RIGHT],
        "rejected": _checks(context, rejected.filter(has_page).drop("dataset")),
        "rejected_others": _checks(
            context,
            rejected.remove(has_page).with_columns(pl.col("ticker").replace(INPUT_NAMES)),
            ticker=Heading("Name", "The series or symbol, if the row had one."),
        ),
        "rejected_rows": rejected["rows"].sum(),
        **_odd_bars(context),
        "inputs": macro and market.inputs(context, macro),
        "runs": context.table(runs.rows, **runs.headings),
    }


def _odd_bars(context: PageContext) -> dict[str, Any]:
    odd, idle, asked = context.ask(odd_bars), context.ask(idle_bars), context.given.get("q", "").strip()
    found = None
    if asked:
        meant = meant_ticker(context.ask(directory), asked)
        found = [meant] if meant else matching(context.ask(directory), asked)["ticker"].to_list()
        odd, idle = (rows.filter(pl.col("ticker").is_in(found)) for rows in (odd, idle))
    untraded = sorted(ticker for ticker in idle["ticker"].unique() if not is_traded(ticker))
    return {
        "odd": LongTable(context, "odd", odd, with_split_lines, _ODD, size=10, most_saved=_MOST_ROWS),
        "asked": asked,
        "is_lacking": found == [],
        "has_table": bool(context.published.current_settings.bars.splits),
        "idle": _checks(context, idle.remove(pl.col("ticker").is_in(untraded))),
        "expected": [INPUT_NAMES.get(ticker, ticker) for ticker in untraded],
    }


def _checks(context: PageContext, rows: pl.DataFrame, **own: Heading) -> dict[str, Any]:
    shown = context.table(rows.head(_MOST_ROWS), **_HEADINGS, **own)
    return shown | {"left_out": max(rows.height - _MOST_ROWS, 0)}
