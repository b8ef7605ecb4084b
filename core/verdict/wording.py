"""A verdict or an explanation as plain text, the answer first. Only `in_full` has what is the same every day."""

import textwrap
from collections.abc import Iterable, Sequence

from regimes.core.findings import Finding, Kind
from regimes.core.macro.labels import Freshness, regime_in_words
from regimes.core.macro.sentences import LEFT_OUT, reasons_in
from regimes.core.macro.vote import lacks_most_votes
from regimes.core.macro.wild_cards import FLAGGED_THEMES
from regimes.core.news.sentiment import NewsTone
from regimes.core.prose import listed, many, printable
from regimes.core.verdict.changes import Changes, FigureChange, TickerChange, Turn
from regimes.core.verdict.explanation import Boundary, Explanation, MarketView, RsiReading, TreeTest
from regimes.core.verdict.models import MacroVerdict, Technical
from regimes.core.verdict.risk_wording import disagreement, price_lines, risk_sentences, trend_from_fall
from regimes.core.vocabulary import Doubt, Linkage, Signal

_HEADLINES_SHOWN = 3
FIGURE_FORMATS = {"volatility": ".2%", "adx": ".2f", "cumulative_return": ".2%", "hurst": ".3f"}
"""Of the figures that the regime tree tests."""
_TICKERS_SHOWN = 4
_DOUBTS = {Doubt.POSSIBLE_SPLIT: "possible_split, so left out of those rankings", Doubt.REPAIRED: "repaired"}
_WIDTH, _MARGIN = 80, 12


def verdict_text(
    verdict: MacroVerdict, changes: Changes | None = None, *, is_stored: bool = False, in_full: bool = False
) -> str:
    """A verdict that `is_stored` is of the same hour every day, so its session says nothing."""
    economy, abroad, absent = verdict.economic_assessment, verdict.international_assessment, verdict.absent_voters
    leaning = {*economy.macro_headwinds, *economy.macro_tailwinds}
    neutral = [line for line in reasons_in(verdict.reasoning, absent, verdict.overdue_inputs) if line not in leaning]
    title = f"Market {_call(verdict)}, at {verdict.as_of:%a %Y-%m-%d %H:%M} New York"
    regions = f"Asia {abroad.asia_sentiment}, Europe {abroad.europe_sentiment}"
    session = _block("Session", [verdict.session_context.risk_note])
    session += _block("Abroad", [f"{regions}: gap bias {abroad.gap_bias}, relevance {abroad.relevance}"])
    return _page(
        _wrapped(title, "", "  ") + _warnings(verdict.warnings, in_full),
        _ticker(verdict, verdict.technical) if verdict.technical else [],
        _block("Exposure", _exposure(verdict, in_full))
        + _block("Wild cards", [f"{card.kind}: {card.evidence}" for card in verdict.wild_cards])
        + (session if in_full or not is_stored else []),
        _changed(changes) if changes else [],
        _block("Score", [verdict.reasoning[0]])
        + _block("Missing", [LEFT_OUT.format(", ".join(absent))] if absent else [])
        + _block("Headwinds", economy.macro_headwinds)
        + _block("Tailwinds", economy.macro_tailwinds)
        + _block("Context", neutral)
        + _block("News", _news(verdict, in_full))
        + _block("Inputs", _inputs(verdict, in_full)),
    )


def explanation_text(why: Explanation, *, in_full: bool = False) -> str:
    run, rsi = why.spell, why.rsi
    before = f", after {run.previous_regime}" if run.previous_regime else ", its first label"
    lasted = [f"{many(run.bars, 'bar')}, since {run.since}{before}"]
    if in_full or why.confirmed_regime is not why.regime:
        lasted.append(f"confirmed regime: {why.confirmed_regime or 'none yet'}")
    elsewhere = rsi.elsewhere if in_full and why.is_trading and not why.is_stale else ()
    name = f" ({why.name})" if why.name else ""
    return _page(
        _wrapped(f"{why.ticker}{name} is {why.regime} on {why.date}", "", "") + _warnings(why.warnings, in_full),
        _block("Signal", _trade(why.macro))
        + _block("Disagree", disagreement(why))
        + _block("Path", [*map(_step, why.path), f"so {why.regime}, which suits {why.strategy}", *_path_notes(why)])
        + _block("Trend", trend_from_fall(why))
        + _block("Lasted", lasted)
        + _block("Next label", map(_boundary, why.next_labels)),
        _block("Price", price_lines(why.price)) + _block("Risk", risk_sentences(why.risk) if why.risk else []),
        _block("RSI", [f"{_number(rsi.value, '.1f')} over {rsi.applied.period} bars", _reading(rsi.applied)])
        + _block("Same RSI in", map(_reading, elsewhere))
        + _block("Strategies", _shares(why, in_full)),
        _block("Market", [f"{_call(why.macro)}, on {why.macro.date}", _co_movement(why.macro)])
        + _block("Old inputs", [", ".join(why.macro.stale_inputs)] if why.macro.stale_inputs else []),
        ["These labels describe what prices have done. They do not predict, or advise."],
    )


def _warnings(findings: Sequence[Finding], in_full: bool) -> list[str]:
    """Without FRED's vintages, release times are estimated every day. A verdict says so among its inputs."""
    shown = (each for each in findings if in_full or each.kind is not Kind.ESTIMATED_RELEASES)
    return [line for finding in shown for line in _block("Warning", [finding.message])]


def _call(market: MacroVerdict | MarketView) -> str:
    regime = regime_in_words(market.market_regime, market.transition_from, market.transition_to)
    return f"{regime}, confidence {market.confidence:.0f}"


def _exposure(verdict: MacroVerdict, in_full: bool) -> list[str]:
    if (share := verdict.market_exposure) is None:
        return ["not known", *verdict.exposure_reasons]
    holds = f"A cautious rule would hold {share:.0%} of the usual equity position"
    if share == 1 and not in_full:
        return [f"{holds}."]
    return [f"{holds}, for smaller falls and lower returns.", *verdict.exposure_reasons]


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


def _news(verdict: MacroVerdict, in_full: bool) -> list[str]:
    """Headlines get room when they lean one way, or when bad news is of a kind that raises a wild card."""
    news = verdict.news_sentiment
    if news.headline_count is None:
        return ["missing: none had been collected"] if in_full else []
    if not news.headline_count:
        return ["missing: no recent headlines; has the feed stopped?"]
    tone = f"{news.overall}, score {_number(news.score, '+.2f')}, from {many(news.headline_count, 'headline')}"
    if not in_full and news.overall is NewsTone.NEUTRAL and FLAGGED_THEMES.keys().isdisjoint(news.major_concerns):
        return [tone]
    lists = {"themes": news.key_themes, "concerns": news.major_concerns}
    return [
        tone,
        *(f"{title}: {', '.join(themes)}" for title, themes in lists.items() if themes),
        *(f"{story.age_label} {story.headline}" for story in news.headlines[:_HEADLINES_SHOWN]),
    ]


def _inputs(verdict: MacroVerdict, in_full: bool) -> list[str]:
    """A monthly series is `recent` for much of every month, which is no news."""
    usual = [Freshness.FRESH] if in_full else [Freshness.FRESH, Freshness.RECENT]
    aged = [
        f"{one.input} {one.freshness} ({one.age_days} days)" for one in verdict.inputs if one.freshness not in usual
    ]
    if in_full:
        return [", ".join([f"{len(verdict.inputs) - len(aged)} fresh", *aged])]
    estimated = ["inflation has estimated release times, and may hold later revisions"] if verdict.is_estimated else []
    return [listed(aged), *estimated] if aged else estimated


def _step(step: TreeTest) -> str:
    value, threshold = (_number(each, FIGURE_FORMATS[step.figure]) for each in (step.value, step.threshold))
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
    threshold = _number(boundary.threshold, FIGURE_FORMATS[boundary.figure])
    return f"{boundary.regime} if {boundary.figure} {way} past {threshold}{moves}"


def _reading(reading: RsiReading) -> str:
    rule = f"RSI({reading.period}), limits {reading.oversold:g} and {reading.overbought:g}"
    outcome = f"{reading.signal} {_number(reading.confidence)}" if reading.signal else "no signal"
    return f"{reading.regime:<16}{outcome:<18}{rule}"


def _shares(why: Explanation, in_full: bool) -> list[str]:
    width = max(map(len, why.strategies)) + 2

    def line(name: str, signal: str | None, *cells: str) -> str:
        return f"{name:<{width}}{signal or '-':<8}" + "".join(f"{cell:>10}" for cell in cells)

    rows = [
        line(name, one.signal, *map(_number, (one.confidence, one.weight)), _number(one.share, ".0%"),
             _number(one.contribution, "+.3f"))
        for name, one in why.strategies.items()
    ]  # fmt: skip
    score = _number(why.technical_score, "+.3f")
    lines = [
        line("name", "signal", "confidence", "weight", "share", "score"),
        *rows,
        line("ensemble", why.technical_signal, _number(why.technical_confidence), "", "", score),
    ]
    if in_full or why.technical_signal is Signal.NEUTRAL:
        lines.append(f"the ensemble takes a side when its score is beyond {why.signal_threshold:g}")
    return lines


def _co_movement(market: MarketView) -> str:
    return f"beta {_number(market.beta)}, correlation with SPY {_number(market.market_correlation)}"


def _changed(changes: Changes) -> list[str]:
    exposure, turned = changes.market_exposure, changes.regime_changes
    market = [f"{one.label} {one.before or 'unknown'} to {one.after or 'unknown'}" for one in changes.labels]
    if exposure.before != exposure.after:
        market.append(f"exposure {_span(exposure, '.0%')}")
    if changes.new_wild_cards:
        market.append(f"new wild cards: {', '.join(dict.fromkeys(card.kind for card in changes.new_wild_cards))}")
    released = ", ".join(f"{one.input} for {one.observation_date:%Y-%m}" for one in changes.releases)
    unshown = len(turned) - _TICKERS_SHOWN
    # One turn on the last day says nothing that the lines above do not.
    has_history = any(turn.date < changes.end for turn in changes.turns)
    by_title = {
        "Changed": [
            f"from {changes.start:%a %Y-%m-%d} to {changes.end:%a %Y-%m-%d}: "
            f"SPY {_number(changes.spy_return, '+.1%')}, VIX {_span(changes.vix, '.1f')}",
            *(market or ["no market label differs, nor the exposure"]),
            *([f"released: {released}"] if released else []),
        ],
        "On the way": list(map(_turn, changes.turns)) if has_history else [],
        "Breadth": [
            f"in an uptrend {_span(changes.uptrend_share, '.0%')}, "
            f"in a downtrend {_span(changes.downtrend_share, '.0%')}"
        ],
        "Rose most": _moves(changes.risers, "+.1%"),
        "Fell most": _moves(changes.fallers, "+.1%"),
        "Risk up": [f"{line} in the forecast" for line in _moves(changes.risk_rising, "+.0%")],
        "In doubt": [
            f"{words}: {listed(names)}"
            for doubt, words in _DOUBTS.items()
            if (names := [one.ticker for one in changes.doubts if one.doubt is doubt])
        ],
        "New regime": [
            f"{len(turned):,} of {many(changes.tickers, 'ticker')}"
            + (", the most traded first" if unshown > 0 else ""),
            *(f"{one.ticker} {one.before} to {one.after}" for one in turned[:_TICKERS_SHOWN]),
        ],
    }
    return [line for title, lines in by_title.items() for line in _block(title, lines)]


def _turn(turn: Turn) -> str:
    regime = regime_in_words(turn.market_regime, turn.transition_from, turn.transition_to)
    votes = ", with most votes missing" if lacks_most_votes(dict(turn)) else ""
    return f"{turn.date} {regime}, exposure {_number(turn.market_exposure, '.0%')}{votes}"


def _span(figure: FigureChange, form: str) -> str:
    return f"{_number(figure.before, form)} to {_number(figure.after, form)}"


def _moves(moves: Sequence[TickerChange], form: str) -> list[str]:
    return [", ".join(f"{move.ticker} {move.change:{form}}" for move in moves)] if moves else []


def _page(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _block(title: str, items: Iterable[str]) -> list[str]:
    """Items one under another, with the title in the margin of the first."""
    return [
        line
        for place, item in enumerate(items)
        for line in _wrapped(item, ("" if place else title).ljust(_MARGIN), " " * (_MARGIN + 2))
    ]


def _wrapped(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(printable(text), _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def _number(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else format(value, form)
