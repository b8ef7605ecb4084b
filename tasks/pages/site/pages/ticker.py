"""Ticker: its history up to the day picked, and why it has its label then."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.symbols import BENCHMARK, CONTEXT, is_traded
from regimes.core.verdict import reasons
from regimes.core.verdict.models import Explanation, TreeTest
from regimes.core.verdict.risk_wording import disagreement, risk_sentences, trend_from_fall
from regimes.core.verdict.wording import FIGURE_FORMATS, PINNED, lasted, next_labels, unusual
from regimes.tasks.pages.headings import Form, Heading
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.widgets import Chart, Trace
from regimes.tasks.pages.words import number, title
from regimes.tasks.queries.chart_series import charted_bars, with_reports, with_trend
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.earnings import earnings_of
from regimes.tasks.queries.quality import coverage
from regimes.tasks.queries.verdict.explain import explain
from regimes.tasks.queries.verdict.tickers import find_ticker, known_tickers, row_on

FIGURES = (
    "return_1d", "return_1m", "return_3m", "return_12m", "from_high", "relative_strength", "volatility_forecast",
    "fall_odds", "var_21d", "beta", "rsi", "rsi_signal", "technical_signal", "direction", "macro_stance", "conviction",
)  # fmt: skip
_STRATEGY_HEADINGS = {
    "strategy": Heading("Strategy", "One of the strategies that vote on the signal."),
    "signal": Heading("View", "Its own view of the ticker.", Form.LABEL),
    "confidence": Heading("Confidence", "How strongly it holds that view, from 0 to 1.", Form.NUMBER),
    "weight": Heading("Weight", "Its weight in the settings.", Form.NUMBER),
    "contribution": Heading("Adds", "What it adds to the score.", Form.NUMBER),
}


def contents(context: PageContext, text: str, most_bars: int | None = None) -> dict[str, Any]:
    published = context.published
    listing = find_ticker(published, text)
    bars = with_trend(published, charted_bars(published, listing.ticker, context.day))
    bars = with_reports(published, bars, listing.ticker, context.day)
    try:
        why, no_label = explain(published, listing.ticker, date=context.date and context.day), None
    except BadInputError as error:
        why, no_label = None, str(error)
    findings = why.warnings if why else doubt_findings(doubts_on(published, context.day, [listing.ticker]))
    may_be_input = listing.ticker in CONTEXT or not is_traded(listing.ticker)
    is_input = may_be_input and not context.ask(coverage).filter(ticker=listing.ticker)["is_member"].any()
    return {
        "listing": listing,
        "sector": context.ask(known_tickers).filter(ticker=listing.ticker)["sector"].item(),
        "bar": bars.row(-1, named=True) if len(bars) else None,
        "why": why,
        "no_label": no_label,
        "is_input": is_input,
        "has_labels": bars["regime"].count() > 0,
        "earnings": why.earnings if why else earnings_of(published, listing.ticker, context.day),
        "warnings": context.unsaid(unusual(findings)),
        "reason": why and _reason(why.path),
        "lasted": why and lasted(why),
        "next_labels": why and next_labels(why),
        "figures": why and _figures(context, why),
        "risk": risk_sentences(why.risk, why.earnings) if why and why.risk else [],
        "cautions": [*trend_from_fall(why), *disagreement(why), *([f"{PINNED}."] if why.price.is_pinned else [])]
        if why
        else [],
        "strategies": why and _strategies(context, why),
        "drawn": _charts(context, bars.tail(most_bars or len(bars))),
    }


def briefs(context: PageContext) -> dict[str, Any]:
    """For every symbol, why it has its label or none. The report shows that with its row of the scan."""
    rules = context.published.settings.regime
    why = dict(context.ask(coverage).select("ticker", "reason").rows())
    for row in context.scan.rows.iter_rows(named=True):
        age = f"{why[row['ticker']]} " if row["is_stale"] or not row["is_trading"] else ""
        why[row["ticker"]] = age + _reason(reasons.path(row, rules))
    return {"reasons": why, "figures": FIGURES}


def _reason(path: Sequence[TreeTest]) -> str:
    def said(test: TreeTest) -> str:
        value, threshold = (number(each, FIGURE_FORMATS[test.figure]) for each in (test.value, test.threshold))
        side = "above" if test.comparison == ">" else "below"
        return f"{title(test.figure)} of {value} is {'' if test.holds else 'not '}{side} {threshold}."

    return " ".join(map(said, path))


def _figures(context: PageContext, why: Explanation) -> dict[str, Any]:
    row = row_on(context.published, why.ticker, context.day)
    return context.table(pl.DataFrame([row | dict(why.price)], FIGURES))


def _strategies(context: PageContext, why: Explanation) -> dict[str, Any]:
    rows = [{"strategy": title(name), **each.model_dump(mode="json")} for name, each in why.strategies.items()]
    return context.table(pl.DataFrame(rows, list(_STRATEGY_HEADINGS)), **_STRATEGY_HEADINGS)


def _charts(context: PageContext, bars: pl.DataFrame) -> dict[str, Any]:
    settings = context.published.settings
    rules, regime = settings.signals.by_regime(), settings.regime
    limits = {
        side: pl.col("regime").replace_strict(
            {name.value: float(getattr(rule, side)) for name, rule in rules.items()}, default=None
        )
        for side in ("oversold", "overbought")
    }
    levels = {f"{name}_limit": pl.lit(getattr(regime, f"{name}_threshold")) for name in ("adx", "hurst")}
    levels["volatility_limit"] = pl.col("volatility_threshold").max()

    def against_limit(name: str, meaning: str, **options: Any) -> Chart:
        traces = (Trace(name, title(name)), Trace(f"{name}_limit", "Threshold", "limit"))
        return Chart(title(name), meaning, traces, shade="regime", **options)

    return context.charts(
        bars.with_columns(**limits, **levels, volume=pl.when(pl.col("volume").max() > 0).then("volume")),
        price=Chart(
            "Price, shaded by regime" if bars["regime"].count() else "Price",
            "Adjusted for splits and dividends, to meet this day's close.",
            (
                Trace("close", "Close", "candles"),
                Trace("mean_50", "50-bar mean", colour="mean_50"),
                Trace("mean_200", "200-bar mean", colour="mean_200"),
                *([Trace("report", "Earnings", "marks")] if bars["report"].count() else []),
            ),
            "price",
            "regime",
        ),
        strength=Chart(
            f"Strength against {BENCHMARK}",
            f"The price over {BENCHMARK}'s, which is 100 on this day. It rises while the ticker does better.",
            (Trace("strength", "Strength"),),
            "level",
            "regime",
            f"It needs {BENCHMARK}'s prices.",
        ),
        volume=Chart("Volume", "", (Trace("volume", "Volume", "bars", "muted"),), "large", "regime", "No volume."),
        forecast=Chart(
            "Risk forecast against what followed",
            "Volatility over the next 21 bars. What followed is known only later, so it ends 21 bars early.",
            (
                Trace("volatility_followed", "Followed", "area", "neutral"),
                Trace("volatility_forecast", "Forecast", colour="up"),
            ),
            "fraction",
        ),
        rsi=Chart(
            "RSI",
            "Its period and its limits are those of each day's regime.",
            (Trace("rsi", "RSI"), Trace("oversold", "Oversold", "limit"), Trace("overbought", "Overbought", "limit")),
            shade="regime",
        ),
        macd=Chart(
            "MACD histogram",
            "With the periods of each day's regime, in percent of the close.",
            (Trace("macd_histogram_pct", "MACD", "area", "muted"),),
            "percent",
            "regime",
        ),
        volatility=against_limit("volatility", "Above the line, the regime is volatile.", scale="fraction"),
        adx=against_limit("adx", "Above the line, there is a trend."),
        hurst=against_limit("hurst", "With no trend, below the line is mean reverting."),
    )
