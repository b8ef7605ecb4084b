"""A verdict or an explanation as plain text, 80 columns wide."""

import textwrap
from collections.abc import Iterable, Sequence

from regimes.core.labels import Linkage
from regimes.core.verdict.explanation import Boundary, Explanation, MarketView, RsiReading, Step
from regimes.core.verdict.models import Input, MacroVerdict, Notice, Technical

WARNING = "Warning"

_WIDTH, _MARGIN = 80, 12
_HEADLINES_SHOWN = 3
_PERCENT_FIGURES = ("volatility", "cumulative_return")


def verdict_text(verdict: MacroVerdict) -> str:
    economy, abroad, session = verdict.economic_assessment, verdict.international_assessment, verdict.session_context
    missing = [line for line in verdict.reasoning if line.startswith("Left out")]
    placed = {*economy.macro_headwinds, *economy.macro_tailwinds, *missing}
    neutral = [line for line in verdict.reasoning[1:] if line not in placed and not line.startswith("Overdue")]
    title = f"Market {_call(verdict)}, at {verdict.as_of:%a %Y-%m-%d %H:%M} New York"
    return _page(
        [title, *_warnings(verdict.warnings)],
        _ticker(verdict, verdict.technical) if verdict.technical else [],
        _block("Score", [verdict.reasoning[0]])
        + _block("Missing", missing)
        + _block("Headwinds", economy.macro_headwinds)
        + _block("Tailwinds", economy.macro_tailwinds)
        + _block("Neutral", neutral),
        _block("Session", [session.risk_note])
        + _block(
            "Abroad",
            [f"Asia {abroad.asia_sentiment}, Europe {abroad.europe_sentiment}: gap bias {abroad.gap_bias}, "
             f"relevance {abroad.relevance}"],
        )
        + _block("Wild cards", [f"{card.kind}: {card.evidence}" for card in verdict.wild_cards] or ["none"])
        + _block("News", _news(verdict))
        + _block("Inputs", [_inputs(verdict.inputs)]),
    )  # fmt: skip


def explanation_text(why: Explanation) -> str:
    spell, rsi = why.spell, why.rsi
    before = f", after {spell.previous_regime}" if spell.previous_regime else ", its first label"
    lasted = f"{_count(spell.bars, 'bar')}, since {spell.since}{before}"
    name = f" ({why.name})" if why.name else ""
    return _page(
        _wrapped(f"{why.ticker}{name} is {why.regime} on {why.date}", "", "") + _warnings(why.warnings),
        _block("Path", [*map(_step, why.path), f"so {why.regime}, which suits {why.strategy}", *_path_notes(why)])
        + _block("Next label", map(_boundary, why.next_labels))
        + _block("Lasted", [lasted, f"confirmed regime: {why.confirmed_regime or 'none yet'}"]),
        _block("RSI", [f"{_number(rsi.value, '.1f')} over {rsi.applied.period} bars", _reading(rsi.applied)])
        + _block("Same RSI in", [] if why.is_stale else map(_reading, rsi.elsewhere)),
        _block("Strategies", _shares(why)),
        _block("Market", [f"{_call(why.macro)}, on {why.macro.date}", *_trade(why.macro), _co_movement(why.macro)])
        + _block("Old inputs", [", ".join(why.macro.stale_inputs)] if why.macro.stale_inputs else []),
        ["These labels describe what prices have done. They do not predict."],
    )


def _page(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _block(title: str, items: Iterable[str]) -> list[str]:
    """Items one under another, with the title in the margin of the first."""
    return [
        line
        for number, item in enumerate(items)
        for line in _wrapped(item, ("" if number else title).ljust(_MARGIN), " " * (_MARGIN + 2))
    ]


def _wrapped(text: str, first: str, later: str) -> list[str]:
    # Headlines, names and events are other people's text, and could hold a terminal's control codes.
    plain = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(plain, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def _warnings(notices: Sequence[Notice]) -> list[str]:
    return [line for notice in notices for line in _block(WARNING, [notice.message])]


def _number(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else format(value, form)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _call(market: MacroVerdict | MarketView) -> str:
    return f"{market.market_regime or 'unknown'}, confidence {market.confidence:.0f}"


def _trade(view: MacroVerdict | MarketView) -> list[str]:
    if view.direction is None:
        return ["no direction or conviction, since it has no signal"]
    timing = f"{view.intermarket_divergence}"
    if view.intermarket_divergence is Linkage.LAGGING:
        timing += " (as any market that closes before New York looks)"
    return [
        f"direction {view.direction}, macro stance {view.macro_stance}, conviction {_number(view.conviction)}",
        f"against SPY and QQQ {view.cross_asset_alignment}, timing {timing}",
    ]


def _ticker(verdict: MacroVerdict, technical: Technical) -> list[str]:
    lines = [*_trade(verdict), f"{technical.regime} on its bar of {technical.price_date}"]
    if technical.signal:
        lines[-1] += f"; {technical.signal}, score {_number(technical.score, '+.2f')}"
        opinions = [f"{name} {one.signal}" for name, one in technical.strategies.items() if one.signal]
        lines.append(", ".join(opinions))
    return _block(f"{verdict.ticker} ", lines)


def _news(verdict: MacroVerdict) -> list[str]:
    news = verdict.news_sentiment
    if not news.headline_count:
        return ["none had been collected" if news.headline_count is None else "no recent headlines"]
    lists = {"themes": news.key_themes, "concerns": news.major_concerns}
    return [
        f"{news.overall}, score {_number(news.score, '+.2f')}, from {_count(news.headline_count, 'headline')}",
        *(f"{title}: {', '.join(themes)}" for title, themes in lists.items() if themes),
        *(f"{story.age_label} {story.headline}" for story in news.headlines[:_HEADLINES_SHOWN]),
    ]


def _inputs(inputs: Sequence[Input]) -> str:
    aged = [f"{one.input} {one.freshness} ({one.age_days} days)" for one in inputs if one.freshness != "fresh"]
    return ", ".join([f"{len(inputs) - len(aged)} fresh", *aged])


def _figure(name: str, value: float | None) -> str:
    return _number(value, ".2%" if name in _PERCENT_FIGURES else ".2f" if name == "adx" else ".3f")


def _step(step: Step) -> str:
    value, threshold = _figure(step.figure, step.value), _figure(step.figure, step.threshold)
    return f"{step.figure:<18}{value:>8} {step.comparison} {threshold:<8}{'yes' if step.holds else 'no'}"


def _path_notes(why: Explanation) -> list[str]:
    last = why.path[-1].figure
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
    outcome = f"{reading.signal} {_number(reading.confidence)}" if reading.signal else "no signal"
    return f"{reading.regime:<16}{outcome:<18}{rule}"


def _shares(why: Explanation) -> list[str]:
    width = max(map(len, why.strategies)) + 2

    def line(name: str, signal: str | None, *cells: str) -> str:
        return f"{name:<{width}}{signal or '-':<8}" + "".join(f"{cell:>10}" for cell in cells)

    rows = [
        line(name, one.signal, *map(_number, (one.confidence, one.weight)), _number(one.share, ".0%"),
             _number(one.contribution, "+.3f"))
        for name, one in why.strategies.items()
    ]  # fmt: skip
    score = _number(why.technical_score, "+.3f")
    return [
        line("name", "signal", "confidence", "weight", "share", "score"),
        *rows,
        line("ensemble", why.technical_signal, _number(why.technical_confidence), "", "", score),
        f"the ensemble takes a side when its score is beyond {why.signal_threshold:g}",
    ]


def _co_movement(market: MarketView) -> str:
    return f"beta {_number(market.beta)}, correlation with SPY {_number(market.market_correlation)}"
