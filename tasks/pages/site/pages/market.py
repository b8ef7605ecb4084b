"""Market: the macro verdict's history, votes and inputs, days like it, breadth, and groups."""

import datetime as dt
import statistics
from itertools import accumulate, pairwise
from typing import Any

import polars as pl

from regimes.core.findings import Finding
from regimes.core.macro.voter import Voter
from regimes.core.prose import many
from regimes.core.symbols import BENCHMARK
from regimes.core.verdict.models import MacroVerdict, Row, SimilarDays, Vote
from regimes.core.verdict.similar_wording import OUTCOME_NAMES, RIVALS, STARTS
from regimes.core.verdict.wording import unusual
from regimes.tasks.pages.headings import Form, Heading
from regimes.tasks.pages.results import groups_table
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.widgets import Chart, Trace
from regimes.tasks.pages.words import REGIMES, input_name, number, title, words
from regimes.tasks.queries.chart_series import charted_bars
from regimes.tasks.queries.groups import group_rotation, groupings
from regimes.tasks.queries.history import breadth, macro_history
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.macro import verdict
from regimes.tasks.queries.verdict.similar import paths_after

BENCHMARK_CHART = Chart(
    f"{BENCHMARK}, shaded by the macro verdict",
    "Adjusted for any dividends, to meet this day's close.",
    (Trace("close", BENCHMARK),),
    "price",
    "market_regime",
    f"No prices for {BENCHMARK} in this period.",
)
_CHARTS = {
    "benchmark": BENCHMARK_CHART,
    "score": Chart(
        "Risk score",
        "The weighted macro votes, from -1 to 1. The recent mean decides the verdict.",
        (Trace("risk_score", "Score", "area", "neutral"), Trace("risk_score_mean", "Recent mean", colour="up")),
    ),
    "exposure": Chart(
        "Exposure",
        "The share of the usual equity position that a cautious rule would hold.",
        (Trace("market_exposure", "Exposure", "area", "up"),),
        "fraction",
    ),
    "vix": Chart("VIX", "The volatility that S&P 500 options imply.", (Trace("vix", "VIX"),), empty="No VIX."),
    "yields": Chart(
        "Treasury yields",
        "The curve is inverted while the grey area is below zero.",
        (
            Trace("yield_spread", "10-year less 2-year", "area", "neutral"),
            Trace("yield_10y", "10-year", colour="up"),
            Trace("yield_2y", "2-year", colour="down"),
        ),
        "percent",
        empty="No Treasury yields are stored for this period.",
    ),
    "inflation": Chart(
        "US inflation",
        "Year on year, as it was known on each day.",
        (Trace("cpi_yoy", "CPI", colour="up"), Trace("pce_yoy", "PCE", colour="down")),
        "percent",
        empty="No inflation figures are stored for this period.",
    ),
}
_BREADTH_CHARTS = {
    "means": Chart(
        "Breadth: who is above their mean",
        "Share of the tickers that have so many bars.",
        (
            Trace("above_mean_50_share", "50-bar mean", colour="mean_50"),
            Trace("above_mean_200_share", "200-bar mean", colour="mean_200"),
        ),
        "fraction",
    ),
    "extremes": Chart(
        "Breadth: new highs and lows",
        "How many tickers passed their highest or lowest price of the 251 bars before.",
        (Trace("new_highs", "New highs", "area", "up"), Trace("new_lows", "New lows", "area", "down")),
        "count",
    ),
    "trends": Chart(
        "Breadth: who is trending",
        "Share of the universe by the trend rule alone, volatile tickers included.",
        (Trace("uptrend_share", "Up", colour="up"), Trace("downtrend_share", "Down", colour="down")),
        "fraction",
    ),
    "regimes": Chart(
        "Breadth: the universe by regime",
        "Volatile comes before any trend, so in a crash it hides the tickers that are falling.",
        tuple(Trace(f"{regime}_share", title(regime), "stack", regime) for regime in REGIMES),
        "fraction",
    ),
}
_INPUT_HEADINGS = {
    "input": Heading("Input", "A series or market behind the verdict."),
    "value": Heading("Value", "Its newest value that was public: a price, an index level or a rate.", Form.NUMBER),
    "observation_date": Heading("Observed", "The day or month that the value measures."),
    "age_days": Heading("Age, days", "Calendar days since its release.", Form.COUNT),
    "state": Heading(
        "State", "Old is normal for a monthly series. Overdue means that a newer value should have come.", Form.LABEL
    ),
    "is_estimated": Heading("Estimated", "Whether the time of its release is an estimate.", Form.FLAG),
}
_SIDES = {1: ("for risk", "up"), -1: ("against risk", "down"), 0: ("neither", ""), None: ("no vote", "")}
_NOT_VOTED_ON = ("spy_direction", "gap_bias")
_AROUND = dt.timedelta(days=183)


def contents(context: PageContext) -> dict[str, Any]:
    macro, days, shares = verdict_on(context), context.ask(history, context.day), context.ask(breadth)
    return {
        "macro": macro,
        "cautions": cautions(context, macro),
        "drawn": context.charts(days, **_CHARTS),
        "breadth": context.charts(shares, **_BREADTH_CHARTS),
        "spread": next(shares.filter(pl.col("date") <= context.day).tail(1).iter_rows(named=True), None),
        **(_votes(context, macro) | _similar(context, macro.similar_days) if macro else {}),
        **_groups(context),
        "inputs": macro and inputs(context, macro),
    }


def _votes(context: PageContext, macro: MacroVerdict) -> dict[str, Any]:
    settings, row = context.published.settings.macro, context.published.require_macro_row(context.day)
    voters = {voter.name: voter for voter in settings.voters}
    # The running total is what is rounded, so that the figures shown add up whatever the weights.
    totals = [round(round(total, 7), 3) for total in accumulate((one.contribution for one in macro.votes), initial=0.0)]
    votes = [
        {**_vote(one, voters[one.voter], row, context.benchmark), "adds": after - before}
        for one, (before, after) in zip(macro.votes, pairwise(totals), strict=True)
    ]
    mean, band = row["risk_score_mean"], settings.verdict.band
    place = "above" if mean > band else "below" if mean < -band else "within"
    limit = {"above": number(band, "+g"), "below": number(-band, "+g"), "within": f"\N{PLUS-MINUS SIGN}{band:g}"}[place]
    sentence = (
        f"The votes add up to {number(totals[-1], '+.3f')}. Their {settings.verdict.mean_days}-day mean is "
        f"{number(mean, '+.3f')}, which is {place} the threshold of {limit}."
    )
    if macro.transition_from:
        swing = f"it has moved by {settings.verdict.swing:g} or more in {many(settings.verdict.swing_days, 'day')}"
        sentence += f" But {swing if place == 'within' else 'the day itself is beyond the opposite one'}."
    return {"voted_on": row["date"], "votes": votes, "score": totals[-1], "against_threshold": sentence}


def _vote(cast: Vote, voter: Voter, row: Row, benchmark: str) -> dict[str, Any]:
    """Its colour is that of its side, not of its label: a dollar that is up votes against risk."""
    labels = [column.name for column in voter.columns if column.allowed and column.name not in _NOT_VOTED_ON]
    named = (f"{title(name).split()[0]} {words(row[name])}" for name in labels)
    side, state = _SIDES[None if cast.vote is None else (cast.vote > 0) - (cast.vote < 0)]
    cuts = {"for its age": cast.freshness, "of a vote": abs(cast.vote)} if cast.vote else {}
    return {
        "title": benchmark if voter.title == BENCHMARK else title(voter.title or voter.name),
        "reading": ", ".join(named) if len(labels) > 1 else "".join(words(row[name]) for name in labels),
        "side": side,
        "state": state,
        "weight": cast.weight,
        "cuts": [f"\N{MULTIPLICATION SIGN} {share:.2g} {why}" for why, share in cuts.items() if share != 1],
    }


def _similar(context: PageContext, similar: SimilarDays) -> dict[str, Any]:
    days = tuple(day.similar_date for day in similar.days)
    paths = context.ask(paths_after, days)
    drawn = [
        {"name": str(day.similar_date), "returns": path, "is_close": day.is_close}
        for day, path in zip(similar.days, paths, strict=True)
    ]
    median = [round(statistics.median(bar), 6) for bar in zip(*paths, strict=True)]
    places = ({"from": day - _AROUND, "to": day + _AROUND} if context.is_saved else {"date": day} for day in days)
    return {
        "similar": similar,
        "paths": [*drawn, {"name": "Median", "returns": median, "is_close": None}],
        "day_links": [context.link("market", None, **place) for place in places],
        "outcome_names": OUTCOME_NAMES,
        "rivals": RIVALS,
        "starts": STARTS,
    }


def _groups(context: PageContext) -> dict[str, Any]:
    if not context.published.macro_row(context.day):
        return {"groups": None}
    groups = context.ask(group_rotation, context.given.get("by") or "sector", date=context.day)
    industries = context.ask(group_rotation, "industry", date=context.day)
    return {
        "groups": groups,
        "groupings": context.ask(groupings),
        "rotation": groups_table(groups),
        "industries": None if groups.grouped_by == "industry" else groups_table(industries.sizeable()),
        "fewest": industries.fewest,
    }


def verdict_on(context: PageContext) -> MacroVerdict | None:
    macro = context.ask(verdict, date=context.day) if context.published.macro_row(context.day) else None
    return macro if macro and macro.market_regime else None


def cautions(context: PageContext, macro: MacroVerdict | None) -> list[Finding]:
    return context.unsaid(unusual(macro.warnings)) if macro else []


def history(published: Published, day: dt.date) -> pl.DataFrame:
    bars = charted_bars(published, published.settings.market.benchmark, day).select("date", "close", "quoted_close")
    return macro_history(published).rows.join(bars, "date", "left", maintain_order="left")


def inputs(context: PageContext, macro: MacroVerdict) -> dict[str, Any]:
    """The overdue first, then the oldest."""
    rows = [
        dict(each) | {"input": input_name(each.input), "state": _state(each.freshness, each.is_overdue)}
        for each in sorted(macro.inputs, key=lambda each: (not each.is_overdue, -each.age_days))
    ]
    return context.table(pl.DataFrame(rows, list(_INPUT_HEADINGS)), **_INPUT_HEADINGS)


def _state(freshness: str, is_overdue: bool) -> str:
    return "overdue" if is_overdue else "old" if freshness == "stale" else str(freshness)
