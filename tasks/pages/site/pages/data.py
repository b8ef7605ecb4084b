"""Data: the runs, and everything that is stale or was rejected, by name and with what to do."""

from typing import Any

import polars as pl

from regimes.core.findings import Kind
from regimes.tasks.home.journal import Run, recent_runs
from regimes.tasks.home.summary import run_findings
from regimes.tasks.pages.headings import Form, Heading
from regimes.tasks.pages.site.pages import market
from regimes.tasks.pages.site.visit import Visit
from regimes.tasks.pages.words import INPUT_NAMES, words
from regimes.tasks.queries.quality import coverage, odd_bars, rejected_rows

_MOST_ROWS = 2000
_STATUSES = {
    "carried": "Do not trade on its label. Run again once its bar is out.",
    "not_trading": "Do not trade on its label. If it is halted or gone, take it off the universe.",
    "no_bars": "Check how it is spelt, and that a file or provider has it.",
    "dropped_out": "If it was delisted, take it off the universe. If it was renamed, add the new symbol.",
    "warming_up": "Wait, or supply a longer history.",
}
_CORRECT = "Correct the row in its source, and run again."
_DECLARE, _DENY = "declare it in [bars.splits]", "give its day a 1 in [bars.splits]"
_CHECKS = {
    "unreadable_value": f"A value could not be read. {_CORRECT}",
    "missing_price": "A price is blank, which is usual after a delisting. If it still trades, correct the source.",
    "conflicting_repeat": "Two rows for one day disagree. Keep one, and run again.",
    "mixed_units": f"One bar mixes two units, such as pounds and pence. {_CORRECT}",
    "holiday_filler": "Nothing: the exchange was shut, and the bar only repeats the last close.",
    "superseded_repeat": "Nothing: the day came twice with one close, and the better row was kept.",
    "bad_print": f"The price leapt and came back on little volume. If that was real, {_DENY}.",
    # Those that keep the bar, the most serious first: they can put a wrong price behind a label.
    "declared_split_unseen": "The prices do not show this entry of [bars.splits]. Check its day and its ratio.",
    "possible_split": f"A jump like a split was kept. If it is one, {_DECLARE}; if not, {_DENY}.",
    "huge_move": f"Compare it with another source. If it is a split that is not listed, {_DECLARE}.",
    "unit_jump": f"A hundredfold jump was taken for a change of unit, and taken out. If it was real, {_DENY}.",
    "split_jump": f"A jump was taken for a listed split, and taken out. If it was real, {_DENY}.",
    "adj_close_jump": "The adjusted close jumped without the close, so the close's return was used. Check the source.",
    "impossible_adj_close": "The adjusted close was 0 or less, so its neighbours' adjustment was used.",
    "far_high_low": "The high or low is far from the open and close. If wrong, it bends the ADX and ATR: correct it.",
    "gap": "Trading days are missing. Supply them, unless it was halted.",
    "filled_price": "An open, high or low was blank, 0 or nearly 0, and was filled from the bar's other prices.",
    "outside_high_low": "The open or close lies outside the day's range. Small cases are harmless.",
    "flat_bar": "The high equals the low. Nothing, if it hardly traded.",
    "zero_volume": "No shares traded. Nothing, unless it is usually liquid.",
}
_ADVICE = Heading("What to do", "The usual remedy.", Form.SENTENCE)
_CHECK_HEADINGS = {
    "dataset": Heading("Input", "The kind of input."),
    "check_name": Heading("Check", "The check that the rows failed.", Form.LABEL),
    "rows": Heading("Rows", "How many failed it, in all runs.", Form.COUNT),
    "new_rows": Heading("New", "How many of those came in the published run.", Form.COUNT),
    "first_date": Heading("First", "Date of the oldest."),
    "last_date": Heading("Last", "Date of the newest."),
    "source": Heading("Source", "The provider, or the file and line, of the newest."),
    "advice": _ADVICE,
}
_RUN_HEADINGS = {
    "run": Heading("Run", "Its number.", Form.COUNT),
    "status": Heading("Status", "How it ended. A partial run published, but something failed.", Form.LABEL),
    "day": Heading("For", "The last day that it took in."),
    "started": Heading("Started, UTC", "When it began."),
    "stored": Heading("Stored", "Input rows that were new or different.", Form.COUNT),
    "rejected": Heading("Rejected", "Input rows that went into quarantine.", Form.COUNT),
    "revised": Heading("Revised", "Labels of earlier days that it corrected, after late or restated data.", Form.COUNT),
    "message": Heading("Message", "Why it did not publish, or what failed.", Form.SENTENCE),
}


def contents(visit: Visit) -> dict[str, Any]:
    run, known = visit.published.run, visit.ask(coverage)
    members, odd, rejected = known.filter("is_member"), visit.ask(odd_bars, tuple(_CHECKS)), visit.ask(rejected_rows)
    behind = members.filter(pl.col("status") != "current").sort(
        pl.col("status").replace_strict(list(_STATUSES), range(len(_STATUSES)), default=0), maintain_order=True
    )
    has_page = pl.col("ticker").is_in(known["ticker"].to_list())
    macro = market.verdict_on(Visit(visit.published, memory=visit.memory))
    runs = {each.run_id: each for each in [*recent_runs(visit.published.home), run]}
    return {
        "run": run,
        "members": members.height,
        "statuses": dict(members["status"].value_counts().rows()),
        "behind": visit.table(
            behind.select(
                "ticker",
                "status",
                reason=pl.concat_str("reason", "provider_error", separator=" ", ignore_nulls=True),
                advice=pl.col("status").replace_strict(_STATUSES, default=None, return_dtype=pl.String),
            ),
            status=Heading("Status", "Carried means that it shows an earlier bar's label, and no signals.", Form.LABEL),
            reason=Heading("Why", "Why it has no label from the published day's bar.", Form.SENTENCE),
            advice=_ADVICE,
        ),
        "failures": [each for each in run_findings(run) if each.kind in (Kind.FAILED, Kind.POSSIBLE_CLOSURE)],
        "rejected": _checks(visit, rejected.filter(has_page).drop("dataset")),
        "rejected_others": _checks(
            visit,
            rejected.remove(has_page).with_columns(pl.col("ticker").replace(INPUT_NAMES)),
            ticker=Heading("Name", "The series or symbol, if the row had one."),
        ),
        "rejected_rows": rejected["rows"].sum(),
        "odd": _checks(visit, odd.remove("is_expected").drop("is_expected")),
        "expected": odd.filter("is_expected")["ticker"].unique().sort().replace(INPUT_NAMES).to_list(),
        "inputs": macro and market.inputs(visit, macro),
        "runs": visit.table(pl.DataFrame([_run(runs[n]) for n in sorted(runs, reverse=True)]), **_RUN_HEADINGS),
    }


def _checks(visit: Visit, rows: pl.DataFrame, **own: Heading) -> dict[str, Any]:
    advice = pl.col("check_name").replace_strict(_CHECKS, default=pl.lit(_CORRECT), return_dtype=pl.String)
    shown = visit.table(rows.head(_MOST_ROWS).with_columns(advice=advice), **_CHECK_HEADINGS, **own)
    return shown | {"left_out": max(rows.height - _MOST_ROWS, 0)}


def _run(run: Run) -> dict[str, object]:
    return {
        "run": run.run_id,
        "status": words(run.status),
        "day": run.as_of,
        "started": f"{run.started_at:%Y-%m-%d %H:%M}",
        "stored": run.rows("stored"),
        "rejected": run.rows("quarantined"),
        "revised": run.counts["revisions"],
        "message": run.message or ", ".join(list(run.failures)[:5]),
    }
