"""A verdict or an explanation as plain text, 80 columns wide."""

from collections.abc import Sequence

from regimes.core.findings import Finding
from regimes.core.macro.labels import regime_in_words
from regimes.core.macro.sentences import LEFT_OUT, reasons_in
from regimes.core.verdict.changes import Changes
from regimes.core.verdict.changes_wording import change_lines
from regimes.core.verdict.explanation import Boundary, Explanation, MarketView, RsiReading, Step
from regimes.core.verdict.layout import block, count, number, page, wrapped
from regimes.core.verdict.models import Input, MacroVerdict, Technical
from regimes.core.verdict.risk_wording import disagreement, price_lines, risk_sentences, trend_from_fall
from regimes.core.vocabulary import Linkage

WARNING = "Warning"

_HEADLINES_SHOWN = 3
_PERCENT_FIGURES = ("volatility", "cumulative_return")


def verdict_text(verdict: MacroVerdict, changes: Changes | None = None) -> str:
    economy, abroad, session = verdict.economic_assessment, verdict.international_assessment, verdict.session_context
    absent = verdict.absent_voters
    missing = [LEFT_OUT.format(", ".join(absent))] if absent else []
    leaning = {*economy.macro_headwinds, *economy.macro_tailwinds}
    neutral = [line for line in reasons_in(verdict.reasoning, absent, verdict.overdue_inputs) if line not in leaning]
    title = f"Market {_call(verdict)}, at {verdict.as_of:%a %Y-%m-%d %H:%M} New York"
    return page(
        wrapped(title, "", "  ") + _warnings(verdict.warnings),
        [line for title, lines in change_lines(changes).items() for line in block(title, lines)] if changes else [],
        block("Exposure", [_exposure(verdict.market_exposure), *verdict.exposure_reasons]),
        _ticker(verdict, verdict.technical) if verdict.technical else [],
        block("Score", [verdict.reasoning[0]])
        + block("Missing", missing)
        + block("Headwinds", economy.macro_headwinds)
        + block("Tailwinds", economy.macro_tailwinds)
        + block("Context", neutral),
        block("Session", [session.risk_note])
        + block(
            "Abroad",
            [f"Asia {abroad.asia_sentiment}, Europe {abroad.europe_sentiment}: gap bias {abroad.gap_bias}, "
             f"relevance {abroad.relevance}"],
        )
        + block("Wild cards", [f"{card.kind}: {card.evidence}" for card in verdict.wild_cards] or ["none"])
        + block("News", _news(verdict))
        + block("Inputs", [_inputs(verdict.inputs)]),
    )  # fmt: skip


def explanation_text(why: Explanation) -> str:
    run, rsi = why.spell, why.rsi
    before = f", after {run.previous_regime}" if run.previous_regime else ", its first label"
    lasted = f"{count(run.bars, 'bar')}, since {run.since}{before}"
    name = f" ({why.name})" if why.name else ""
    return page(
        wrapped(f"{why.ticker}{name} is {why.regime} on {why.date}", "", "") + _warnings(why.warnings),
        block("Price", price_lines(why.price) if why.price else ["run `regimes run` to add prices and risk"])
        + block("Risk", risk_sentences(why.risk) if why.risk else []),
        block("Path", [*map(_step, why.path), f"so {why.regime}, which suits {why.strategy}", *_path_notes(why)])
        + block("Trend", trend_from_fall(why))
        + block("Next label", map(_boundary, why.next_labels))
        + block("Lasted", [lasted, f"confirmed regime: {why.confirmed_regime or 'none yet'}"]),
        block("RSI", [f"{number(rsi.value, '.1f')} over {rsi.applied.period} bars", _reading(rsi.applied)])
        + block("Same RSI in", [] if why.is_stale or not why.is_trading else map(_reading, rsi.elsewhere)),
        block("Strategies", _shares(why)) + block("Disagree", disagreement(why)),
        block("Market", [f"{_call(why.macro)}, on {why.macro.date}", *_trade(why.macro), _co_movement(why.macro)])
        + block("Old inputs", [", ".join(why.macro.stale_inputs)] if why.macro.stale_inputs else []),
        [
            "These labels describe what prices have done. They do not predict.",
            "None of this is advice, or a forecast of return.",
        ],
    )


def _warnings(findings: Sequence[Finding]) -> list[str]:
    return [line for finding in findings for line in block(WARNING, [finding.message])]


def _call(market: MacroVerdict | MarketView) -> str:
    regime = regime_in_words(market.market_regime, market.transition_from, market.transition_to)
    return f"{regime}, confidence {market.confidence:.0f}"


def _exposure(share: float | None) -> str:
    if share is None:
        return "not known"
    return f"A cautious rule would hold {share:.0%} of the usual equity position, for smaller falls and lower returns."


def _trade(view: MacroVerdict | MarketView) -> list[str]:
    if view.direction is None:
        return ["no direction or conviction, since it has no signal"]
    timing = f"{view.intermarket_divergence}"
    if view.intermarket_divergence is Linkage.LAGGING:
        timing += " (as any market that closes before New York looks)"
    return [
        f"direction {view.direction}, macro stance {view.macro_stance}, conviction {number(view.conviction)}",
        f"against SPY and QQQ {view.cross_asset_alignment}, timing {timing}",
    ]


def _ticker(verdict: MacroVerdict, technical: Technical) -> list[str]:
    lines = [*_trade(verdict), f"{technical.regime} on its bar of {technical.price_date}"]
    if technical.signal:
        lines[-1] += f"; {technical.signal}, score {number(technical.score, '+.2f')}"
        opinions = [f"{name} {one.signal}" for name, one in technical.strategies.items() if one.signal]
        lines.append(", ".join(opinions))
    return block(f"{verdict.ticker} ", lines)


def _news(verdict: MacroVerdict) -> list[str]:
    news = verdict.news_sentiment
    if not news.headline_count:
        why = "none had been collected" if news.headline_count is None else "no recent headlines; has the feed stopped?"
        return [f"missing: {why}"]
    lists = {"themes": news.key_themes, "concerns": news.major_concerns}
    return [
        f"{news.overall}, score {number(news.score, '+.2f')}, from {count(news.headline_count, 'headline')}",
        *(f"{title}: {', '.join(themes)}" for title, themes in lists.items() if themes),
        *(f"{story.age_label} {story.headline}" for story in news.headlines[:_HEADLINES_SHOWN]),
    ]


def _inputs(inputs: Sequence[Input]) -> str:
    aged = [f"{one.input} {one.freshness} ({one.age_days} days)" for one in inputs if one.freshness != "fresh"]
    return ", ".join([f"{len(inputs) - len(aged)} fresh", *aged])


def _figure(name: str, value: float | None) -> str:
    return number(value, ".2%" if name in _PERCENT_FIGURES else ".2f" if name == "adx" else ".3f")


def _step(step: Step) -> str:
    value, threshold = _figure(step.figure, step.value), _figure(step.figure, step.threshold)
    return f"{step.figure:<18}{value:>8} {step.comparison} {threshold:<8}{'yes' if step.holds else 'no'}"


def _path_notes(why: Explanation) -> list[str]:
    last = why.path[-1].figure
    if not why.is_trading:
        return ["with no trades, the trend and hurst rules do not apply"]
    if last == "volatility":
        return [f"the trend rule alone says: {why.trend_direction}"]
    if last == "hurst" and why.hurst_percentile is not None:
        return [f"hurst reads low on short windows: {why.hurst_percentile:.0f}% of random walks are lower"]
    return []


def _boundary(boundary: Boundary) -> str:
    way = "falls" if boundary.distance < 0 else "rises"
    moves = "" if boundary.typical_moves is None else f" ({boundary.typical_moves:.1f} daily moves)"
    return f"{boundary.regime} if {boundary.figure} {way} past {_figure(boundary.figure, boundary.threshold)}{moves}"


def _reading(reading: RsiReading) -> str:
    rule = f"RSI({reading.period}), limits {reading.oversold:g} and {reading.overbought:g}"
    outcome = f"{reading.signal} {number(reading.confidence)}" if reading.signal else "no signal"
    return f"{reading.regime:<16}{outcome:<18}{rule}"


def _shares(why: Explanation) -> list[str]:
    width = max(map(len, why.strategies)) + 2

    def line(name: str, signal: str | None, *cells: str) -> str:
        return f"{name:<{width}}{signal or '-':<8}" + "".join(f"{cell:>10}" for cell in cells)

    rows = [
        line(name, one.signal, *map(number, (one.confidence, one.weight)), number(one.share, ".0%"),
             number(one.contribution, "+.3f"))
        for name, one in why.strategies.items()
    ]  # fmt: skip
    score = number(why.technical_score, "+.3f")
    return [
        line("name", "signal", "confidence", "weight", "share", "score"),
        *rows,
        line("ensemble", why.technical_signal, number(why.technical_confidence), "", "", score),
        f"the ensemble takes a side when its score is beyond {why.signal_threshold:g}",
    ]


def _co_movement(market: MarketView) -> str:
    return f"beta {number(market.beta)}, correlation with SPY {number(market.market_correlation)}"
