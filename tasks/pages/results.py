"""The tables of a backtest, a scorecard, an audit, a portfolio, groups and runs, which commands and pages share."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import polars as pl

from regimes.core.markets import INDEX_NAMES
from regimes.core.portfolio.book import filled_columns, is_foreign
from regimes.core.prose import listed
from regimes.core.symbols import BENCHMARK
from regimes.tasks.home.journal import Run, Status
from regimes.tasks.pages.headings import Form, Heading, TitledTable
from regimes.tasks.pages.terms import TERMS
from regimes.tasks.pages.words import naming_benchmark, prose, words

# A command waits for none of the other commands' questions to load.
if TYPE_CHECKING:
    from regimes.core.evidence.audit import RiskAudit
    from regimes.tasks.queries.backtest.result import Backtest
    from regimes.tasks.queries.groups import Groups
    from regimes.tasks.queries.portfolio import Portfolio
    from regimes.tasks.queries.scorecard import Scorecard

IS_FOUND = pl.col("evidence").is_in(["higher", "lower"])

_ACCOUNTS = {
    "account": Heading("Account", f"The screen's trades, or {BENCHMARK} bought and held."),
    "rule": Heading("Rule", f"How much of {BENCHMARK} is held.", Form.LABEL),
    "first_date": Heading("From", "The first day."),
    "last_date": Heading("To", "The last day."),
    "yearly_return": Heading("A year", "Compound return in a year, after costs.", Form.CHANGE),
    "volatility": Heading("Volatility", "Annualised deviation of its daily returns.", Form.PERCENT),
    "sharpe": Heading("Sharpe", TERMS["Sharpe ratio"], Form.NUMBER),
    "worst_drawdown": Heading("Drawdown", f"{TERMS['Drawdown']} This is the deepest.", Form.PERCENT),
    "mean_held": Heading("Held", "The mean share of the usual position.", Form.PERCENT),
    "trades_a_year": Heading("Trades", "Days in a year on which it trades.", Form.COUNT),
}
_TRADES = {
    "year": Heading("Year", "The year of the signal."),
    "market_regime": Heading("Market", "The macro verdict on the day of the signal.", Form.LABEL),
    "trades": Heading("Trades", "How many were closed.", Form.COUNT),
    "win_share": Heading("Won", "Share of them that made money after costs.", Form.PERCENT),
    "median_return": Heading("Median", "Their median return after costs.", Form.FINE_CHANGE),
    "mean_return": Heading("Mean", "Their mean return after costs.", Form.FINE_CHANGE),
    "baseline_return": Heading("Random", "The whole universe's, from the same days and side.", Form.FINE_CHANGE),
    "excess": Heading("Excess", "The mean, less that of random picks.", Form.FINE_CHANGE),
    "equity_return": Heading("Account", "The account's return in that year.", Form.CHANGE),
    "benchmark_return": Heading(BENCHMARK, f"{BENCHMARK}'s return in that year.", Form.CHANGE),
}
_STATE = {
    "label": Heading("Label", "The column that holds the state."),
    "state": Heading("State", "One of its values.", Form.LABEL),
}
_OUTCOME = {
    "evidence": Heading("Evidence", "Whether the difference is beyond both chance and random walks.", Form.LABEL),
    "following": Heading("Followed", "The mean of what followed, from the next bar's close.", Form.FINE_PERCENT),
    "usual": Heading(
        "Usual", f"The same tickers on all their days; {BENCHMARK}, for a macro state.", Form.FINE_PERCENT
    ),
    "excess": Heading("Difference", "What followed, less the usual.", Form.FINE_CHANGE),
    "low": Heading("From", "The low end of the difference's interval.", Form.FINE_PERCENT),
    "high": Heading("To", "The high end of the difference's interval.", Form.FINE_PERCENT),
    "walk": Heading("Random walks", "The same difference on random walks, which hold no pattern.", Form.FINE_PERCENT),
}
_HABITS = {
    "share": Heading("Days", "Share of days in this state.", Form.PERCENT),
    "walk_share": Heading("Walks' days", "The same on random walks.", Form.PERCENT),
    "spell_bars": Heading("Lasts", "Mean length of a stay, in bars.", Form.TENTHS),
    "walk_spell_bars": Heading("Walks' last", "The same on random walks.", Form.TENTHS),
    "changes_a_year": Heading("Entries", "Times that a ticker enters it in a year.", Form.TENTHS),
    "walk_changes_a_year": Heading("Walks' entries", "The same on random walks.", Form.TENTHS),
}
_LOSS = "Mean QLIKE loss of {}. Lower is better."
_FORECASTS = {
    "years": Heading("Years", "Before, during or after the fit."),
    "year": Heading("Year", "The year of the forecast."),
    "is_fitted": Heading("Fitted", "Whether the model was fitted on these years, which are then no test.", Form.FLAG),
    "tickers": Heading("Tickers", "Their kind. Young ones have under a year of bars."),
    "cases": Heading("Cases", "One ticker on one day is a case.", Form.COUNT),
    "forecast_loss": Heading("Forecast", _LOSS.format("the forecast"), Form.THOUSANDTHS),
    "report": Heading("Report", "Whether the ticker reported earnings that day, or when it was next expected to."),
    "undated_loss": Heading("No dates", _LOSS.format("the forecast without the dates of earnings"), Form.THOUSANDTHS),
    "trailing_loss": Heading("Trailing", _LOSS.format("trailing volatility"), Form.THOUSANDTHS),
    "ewma_loss": Heading("EWMA", _LOSS.format("an exponentially weighted average"), Form.THOUSANDTHS),
    "odds_from": Heading("Odds from", "The low end of this band of odds.", Form.PERCENT),
    "odds_to": Heading("To", "Its high end.", Form.PERCENT),
    "mean_odds": Heading("Said", "The mean odds of a fall that were given.", Form.PERCENT),
    "came_true": Heading("Came true", "How often the fall came.", Form.PERCENT),
    "var_1d_exceeded": Heading("1 day", "How often the 1-day value at risk was exceeded.", Form.PERCENT),
    "var_21d_exceeded": Heading("21 days", "How often the 21-day value at risk was exceeded.", Form.PERCENT),
}
_SHARES = {
    "weight": Heading("Weight", "Share of the book's value. A short's is negative.", Form.PERCENT),
    "risk_share": Heading("Share of risk", "Part of the book's variance. A hedge's is negative.", Form.PERCENT),
}
_CURRENCIES = {
    "currency": Heading("Currency", "What the holdings and the cash are held in."),
    "currency_risk_share": Heading("From the rate", "The part of that share which is the rate's own.", Form.PERCENT),
    "rate_date": Heading("Rate of", "The rate's own date."),
}
_COSTS = {
    "quoted_in": Heading("In", "The unit of the close, the cost and the stop."),
    "cost": Heading("Cost", "The mean cost of a share, as the ticker is quoted.", Form.PRICE),
    "gain": Heading("Gain", "From the cost to the close, without dividends. A short gains from a fall.", Form.CHANGE),
    "stop": Heading("Stop", "Of several lots' stops, the one that is reached first.", Form.PRICE),
    "to_stop": Heading("To stop", "How far the close is from the stop. Negative once it is past.", Form.PERCENT),
    "further_stops": Heading("Further stops", "Those of the other lots."),
    "note": Heading("Note", "What to know about the row's figures.", Form.SENTENCE),
}
_STRESS = {
    "episode": Heading("Fall", "From the S&P 500's highest close to its lowest."),
    "start": Heading("From", "The top."),
    "end": Heading("To", "The bottom."),
    "book_return": Heading("This book", "Its measured part, bought at the top and held to the bottom.", Form.CHANGE),
    "measured_share": Heading("Measured", "Share of the book that this describes.", Form.PERCENT),
    "benchmark_return": Heading("Benchmark", "Over the same days, in its own currency.", Form.CHANGE),
    "estimated_weight": Heading("Estimated", "Share of that part with no prices from then, by beta.", Form.PERCENT),
    "estimated": Heading("By beta", "The holdings that are estimated."),
}
_GROUPS = {
    "uptrend_share": Heading("Uptrend", "Share of its tickers that trend up, volatile or not.", Form.SHARE),
    "downtrend_share": Heading("Downtrend", "Share of its tickers that trend down, volatile or not.", Form.SHARE),
    "volatile_share": Heading("Volatile", "Share of its tickers whose regime is volatile.", Form.SHARE),
    "strength_change_1m": Heading("In a month", "Change in that strength over 21 trading days.", Form.TENTHS),
}
_RUNS = {
    "run_id": Heading("Run", "Its number.", Form.COUNT),
    "status": Heading("Status", "How it ended. A partial run published, but something failed.", Form.LABEL),
    "as_of": Heading("For", "The last day that it took in."),
    "started_at": Heading("Started, UTC", "When it began."),
    "seconds": Heading("Seconds", "How long it took.", Form.TENTHS),
    "stored": Heading("Stored", "Input rows that were new or different.", Form.COUNT),
    "quarantined": Heading("Rejected", "Input rows that went into quarantine.", Form.COUNT),
    "revised": Heading("Revised", "Labels of earlier days that it corrected, after late or restated data.", Form.COUNT),
    "message": Heading("Message", "Why it did not publish, or how far it has come.", Form.SENTENCE),
    "failed": Heading("Failed", "What could not be fetched, or was refused.", Form.SENTENCE),
}


def runs_table(runs: Iterable[Run]) -> TitledTable:
    """The newest first."""
    rows = [
        (
            run.run_id,
            run.status.value,
            run.as_of,
            run.started_at.replace(microsecond=0),
            (run.finished_at - run.started_at).total_seconds() if run.finished_at else None,
            run.rows("stored"),
            run.rows("quarantined"),
            run.counts["revisions"],
            run.stage if run.status is Status.RUNNING else run.message,
            listed(run.failures),
        )
        for run in sorted(runs, key=lambda run: -run.run_id)
    ]
    return TitledTable("The last runs", pl.DataFrame(rows, list(_RUNS), orient="row", infer_schema_length=None), _RUNS)


def groups_table(groups: "Groups") -> TitledTable:
    *shares, change = _GROUPS
    figures = ("return_1d", "return_1m", "return_3m", "return_12m", "relative_strength", change)
    rows = groups.rows.select("group_name", "tickers", *shares, *figures)
    return TitledTable(f"By {words(groups.grouped_by)}", rows, _GROUPS)


def backtest_tables(result: "Backtest") -> list[TitledTable]:
    """A table of one row would only repeat the verdict."""
    trades = {
        "By year": result.by_year.reverse().cast({"year": pl.String}),
        "By the ticker's regime at the signal": result.by_regime,
        "By the market's regime at the signal": result.by_market_regime,
    }
    tables = (TitledTable(title, rows, _TRADES) for title, rows in trades.items() if len(rows) > 1)
    accounts = result.performance.with_columns(pl.col("account").replace(INDEX_NAMES))
    return naming_benchmark([TitledTable("The account", accounts, _ACCOUNTS), *tables], result.benchmark)


def outcome_rows(card: "Scorecard", outcome: str) -> pl.DataFrame:
    figures = {name: f"walk_{outcome}_excess" if name == "walk" else f"{outcome}_{name}" for name in _OUTCOME}
    return card.scores.select(*_STATE, **figures)


def score_tables(card: "Scorecard") -> dict[str, TitledTable]:
    """By outcome, with the strongest evidence first, and then `habits`."""
    strongest = (IS_FOUND, pl.col("excess").abs())
    return {
        outcome: TitledTable(
            f"Every state: {outcome} over {card.horizon} bars from the next close",
            outcome_rows(card, outcome).sort(strongest, descending=True, nulls_last=True, maintain_order=True),
            naming_benchmark(_STATE | _OUTCOME, card.risk.benchmark),
            f"The differences' intervals hold together with {100 * card.confidence:g}% confidence.",
        )
        for outcome in ("volatility", "return")
    } | {"habits": TitledTable("How common and how lasting", card.scores.select(*_STATE, *_HABITS), _STATE | _HABITS)}


def audit_tables(audit: "RiskAudit") -> list[TitledTable]:
    """The latest years come first, since only they test the model."""
    losses, reports, odds, breaches = (
        rows.sort(pl.nth(0), descending=True, maintain_order=True)
        for rows in (
            audit.losses,
            audit.reports,
            audit.calibration.drop("brier"),
            audit.breaches.cast({"year": pl.String}),
        )
    )
    rules = audit.exposure.rename({"return_a_year": "yearly_return"})
    tables = [
        TitledTable("The forecast's loss, beside simpler ones", losses, _FORECASTS, "Fitted years are no test."),
        TitledTable(f"Exposure, trading {BENCHMARK} at the next close for {audit.cost_bp:g} bp", rules, _ACCOUNTS),
        TitledTable(f"The odds of a {100 * audit.fall:g}% fall", odds, _FORECASTS),
        TitledTable("Value at risk exceeded (the aim is 5%)", breaches, _FORECASTS),
        *([TitledTable("Near reports of earnings", reports, _FORECASTS)] if len(reports) else []),
    ]
    return naming_benchmark(tables, audit.benchmark)


def holding_headings(book: "Portfolio") -> dict[str, Heading]:
    money = f"in {book.totals.currency}"
    return (
        _SHARES
        | _COSTS
        | {
            "value": Heading("Value", f"Shares times the close, {money}.", Form.COUNT),
            "gain_value": Heading(f"Gain, {book.totals.currency}", f"On all its shares, {money}.", Form.COUNT),
        }
    )


def costs_table(book: "Portfolio") -> TitledTable:
    """The holdings that have a cost or a stop, the nearest to its stop first."""
    rows, stop = book.holdings, pl.col("stop")
    note = pl.coalesce(
        pl.format("may be from before the split of {}", "unsure_split"),
        pl.when(stop.is_not_null(), pl.col("to_stop").is_null()).then(pl.lit("stop not watched")),
        pl.format("{} on {}", pl.col("doubt").cast(pl.String), "doubt_date"),
        pl.when(pl.col("status") == "stale").then(pl.format("at the close of {}", "price_date")),
        pl.when(pl.col("to_stop") <= 0).then(pl.lit("past its stop")),
    )
    further = pl.col("further_stops").list.eval(pl.element().cast(pl.String).str.strip_suffix(".0")).list.join(", ")
    rows = rows.filter(pl.col("cost").is_not_null() | stop.is_not_null()).with_columns(further_stops=further, note=note)
    currency = book.totals.currency
    rows, has_foreign = filled_columns(rows, currency), is_foreign(rows, currency)
    rows = rows.sort("to_stop", nulls_last=True, maintain_order=True) if "stop" in rows else rows
    names = ("ticker", "quoted_in", "close", "cost", "gain", "gain_value", "stop", "to_stop", "further_stops", "note")
    without = "Gains are of the price alone, at the day's rate: they leave out the currency's move since you bought."
    without = without if "gain" in rows and has_foreign else ""
    rows = rows.drop("note") if rows["note"].is_null().all() else rows
    return TitledTable(
        "Costs and stops", rows.select(name for name in names if name in rows), holding_headings(book), without
    )


def portfolio_tables(book: "Portfolio") -> list[TitledTable]:
    """The groupings that have something to group by, and then the past falls."""
    falls = [
        asdict(one) | {"estimated": "" if one.book_return is None else listed(one.estimated)} for one in book.stresses
    ]
    blank = (
        "A blank return: the home lacks that time's prices or rates."
        if any(f["book_return"] is None for f in falls)
        else ""
    )
    groupings = (
        TitledTable(f"By {rows.columns[0]}", rows, _SHARES)
        for rows in (book.by_regime, book.by_sector)
        if set(rows.to_series()) - {"unknown", "cash", "not measured"}
    )
    named = _STRESS | {"benchmark_return": replace(_STRESS["benchmark_return"], title=prose(book.totals.benchmark))}
    return [
        *_currency_tables(book),
        *groupings,
        TitledTable("In past falls", pl.DataFrame(falls, list(named)), named, blank),
    ]


def _currency_tables(book: "Portfolio") -> list[TitledTable]:
    currency, rows = book.totals.currency, book.by_currency
    rate = pl.when(pl.col("currency") != currency).then(pl.col("rate").round_sig_figs(5).cast(pl.String))
    headings = _SHARES | _CURRENCIES | {"rate": Heading(f"In {currency}", "What 1 of that currency is worth.")}
    return [TitledTable("By currency", rows.with_columns(rate=rate), headings)] if is_foreign(rows, currency) else []
