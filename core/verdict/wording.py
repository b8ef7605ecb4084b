"""A verdict or an explanation as plain text, the answer first. Only `in_full` has what is the same every day."""

import textwrap
from collections.abc import Iterator, Sequence

from regimes.core.calendars import place_of
from regimes.core.findings import Finding, Kind
from regimes.core.macro.labels import Freshness, regime_in_words
from regimes.core.macro.sentences import LEFT_OUT, reasons_in
from regimes.core.macro.vote import lacks_most_votes
from regimes.core.macro.wild_cards import FLAGGED_THEMES
from regimes.core.news.sentiment import NewsSentiment, NewsTone
from regimes.core.prose import listed, many, printable
from regimes.core.verdict.models import (
    Changes,
    Explanation,
    FigureChange,
    MacroVerdict,
    MarketView,
    PriceView,
    Row,
    RsiReading,
    TickerChange,
    Turn,
)
from regimes.core.verdict.risk_wording import disagreement, risk_sentences, trend_from_fall
from regimes.core.verdict.similar_wording import outcome_lines
from regimes.core.vocabulary import Doubt, Signal

FIGURE_FORMATS = {"volatility": ".2%", "adx": ".2f", "cumulative_return": ".2%", "hurst": ".3f"}
"""Of the figures that the regime tree tests."""
PINNED = "pinned, as under a cash takeover: the forecast cannot see the risk that this ends"
_HEADLINES_SHOWN = 3
_TICKERS_SHOWN = 4
_DOUBTS = {Doubt.POSSIBLE_SPLIT: "possible_split, so left out of those rankings", Doubt.REPAIRED: "repaired"}
_WIDTH, _MARGIN = 80, 12


class _Page:
    """Items one under another, each run of them with its title in the margin."""

    def __init__(self, headline: str, warnings: Sequence[Finding], in_full: bool) -> None:
        self.lines, self.title = _wrapped(headline, "", "  "), ""
        for finding in warnings if in_full else unusual(warnings):
            self.add("Warning", finding.message)
            self.title = ""
        self.gap()

    def add(self, title: str, *items: str) -> None:
        """An empty item takes no line."""
        for item in filter(None, items):
            self.lines += _wrapped(item, ("" if title == self.title else title).ljust(_MARGIN), " " * (_MARGIN + 2))
            self.title = title

    def gap(self) -> None:
        if self.lines[-1]:
            self.lines.append("")


def unusual(warnings: Sequence[Finding]) -> list[Finding]:
    """Without FRED's vintages, release times are estimated every day. A verdict says so among its inputs."""
    return [each for each in warnings if each.kind is not Kind.ESTIMATED_RELEASES]


def market_call(macro: Row) -> str:
    regime = regime_in_words(macro["market_regime"], macro["transition_from"], macro["transition_to"])
    return f"{regime}, confidence {macro['confidence']:.0f}"


def verdict_text(
    verdict: MacroVerdict, changes: Changes | None = None, *, is_stored: bool = False, in_full: bool = False
) -> str:
    """A verdict that `is_stored` is of the same hour every day, so its session says nothing."""
    economy, abroad, absent = verdict.economic_assessment, verdict.international_assessment, verdict.absent_voters
    when = f"{verdict.as_of:%a %Y-%m-%d %H:%M} {place_of(verdict.as_of.tzinfo)}"
    headline = f"Market {market_call(dict(verdict))}, at {when}"
    page = _Page(headline, verdict.warnings, in_full)
    if own := verdict.technical:
        lines = [*_trade(verdict), f"{own.regime} on its bar of {own.price_date}"]
        if own.signal:
            lines[-1] += f"; {own.signal}, score {_number(own.score, '+.2f')}"
            lines.append(", ".join(f"{name} {one.signal}" for name, one in own.strategies.items() if one.signal))
        page.add(f"{verdict.ticker} ", *lines)
        page.gap()
    page.add("Exposure", *_exposure(verdict, in_full))
    page.add("Wild cards", *(f"{card.kind}: {card.evidence}" for card in verdict.wild_cards))
    if in_full or not is_stored:
        regions = f"Asia {abroad.asia_sentiment}, Europe {abroad.europe_sentiment}"
        page.add("Session", verdict.session_context.risk_note)
        page.add("Abroad", f"{regions}: gap bias {abroad.gap_bias}, relevance {abroad.relevance}")
    page.gap()
    if changes:
        _add_changes(page, changes)
    page.add("Score", verdict.reasoning[0])
    page.add("Missing", LEFT_OUT.format(", ".join(absent)) if absent else "")
    page.add("Headwinds", *economy.macro_headwinds)
    page.add("Tailwinds", *economy.macro_tailwinds)
    leaning = {*economy.macro_headwinds, *economy.macro_tailwinds}
    reasons = reasons_in(verdict.reasoning, absent, verdict.overdue_inputs)
    page.add("Context", *(reason for reason in reasons if reason not in leaning))
    page.add("News", *_news(verdict.news_sentiment, in_full))
    page.add("Inputs", *_inputs(verdict, in_full))
    page.gap()
    similar = verdict.similar_days
    page.add("Days alike", similar.summary, *outcome_lines(similar, verdict.benchmark, in_full))
    page.add("Foretold", similar.record_summary if similar.days else "")
    return "\n".join(page.lines)


def explanation_text(why: Explanation, *, in_full: bool = False) -> str:
    rsi, market = why.rsi, why.macro
    name = f" ({why.name})" if why.name else ""
    page = _Page(f"{why.ticker}{name} is {why.regime} on {why.date}", why.warnings, in_full)
    page.add("Signal", *_trade(market))
    page.add("Disagree", *disagreement(why))
    for test in why.path:
        value, threshold = (_number(each, FIGURE_FORMATS[test.figure]) for each in (test.value, test.threshold))
        page.add("Path", f"{test.figure:<18}{value:>8} {test.comparison} {threshold:<8}{'yes' if test.holds else 'no'}")
    page.add("Path", f"so {why.regime}, which suits {why.strategy}", _path_note(why))
    page.add("Trend", *trend_from_fall(why))
    page.add("Lasted", *lasted(why, in_full=in_full))
    page.add("Next label", *next_labels(why))
    page.gap()
    page.add("Price", *_price(why.price))
    page.add("Earnings", why.earnings.summary if why.earnings else "")
    page.add("Risk", *(risk_sentences(why.risk, why.earnings) if why.risk else ()))
    page.gap()
    page.add("RSI", f"{_number(rsi.value, '.1f')} over {rsi.applied.period} bars", _reading(rsi.applied))
    if in_full and why.is_trading and not why.is_stale:
        page.add("Same RSI in", *map(_reading, rsi.elsewhere))
    page.add("Strategies", *_strategies(why))
    if in_full or why.technical_signal is Signal.NEUTRAL:
        page.add("Strategies", f"the ensemble takes a side when its score is beyond {why.signal_threshold:g}")
    page.gap()
    page.add("Market", f"{market_call(dict(market))}, on {market.date}")
    page.add(
        "Market",
        f"beta {_number(market.beta)}, correlation with {market.benchmark} {_number(market.market_correlation)}",
    )
    page.add("Old inputs", ", ".join(market.stale_inputs))
    return "\n".join([*page.lines, "", "These labels describe what prices have done. They do not predict, or advise."])


def lasted(why: Explanation, *, in_full: bool = True) -> Iterator[str]:
    before = f"after {why.spell.previous_regime}" if why.spell.previous_regime else "its first label"
    yield f"{many(why.spell.bars, 'bar')}, since {why.spell.since}, {before}"
    if in_full or why.confirmed_regime is not why.regime:
        yield f"confirmed regime: {why.confirmed_regime or 'none yet'}"


def next_labels(why: Explanation) -> Iterator[str]:
    for near in why.next_labels:
        crosses = f"{'falls' if near.distance < 0 else 'rises'} past {near.threshold:{FIGURE_FORMATS[near.figure]}}"
        moves = "" if near.typical_moves is None else f" ({near.typical_moves:.1f} daily moves)"
        yield f"{near.regime} if {near.figure} {crosses}{' (far off)' if near.is_far else moves}"


def market_changes(changes: Changes) -> dict[str, list[str]]:
    """Lines by title, the first being the moves of the benchmark and the VIX."""
    market = [f"{one.label} {one.before or 'unknown'} to {one.after or 'unknown'}" for one in changes.labels]
    if changes.market_exposure.before != changes.market_exposure.after:
        market.append(f"exposure {_span(changes.market_exposure)}")
    if changes.new_wild_cards:
        market.append(f"new wild cards: {', '.join(dict.fromkeys(card.kind for card in changes.new_wild_cards))}")
    released = ", ".join(f"{one.input} for {one.observation_date:%Y-%m}" for one in changes.releases)
    rises = _moves(changes.risk_rising, "+.0%")
    vix = f", VIX {_span(changes.vix, '.1f')}" if changes.vix.before or changes.vix.after else ""
    return {
        "Changed": [
            f"{changes.benchmark} {_number(changes.benchmark_return, '+z.1%')}{vix}",
            *(market or ["no market label differs, nor the exposure"]),
            *([f"released: {released}"] if released else []),
        ],
        # One turn on the last day says nothing that the lines above do not.
        "On the way": list(map(_turn, changes.turns)) if any(turn.date < changes.end for turn in changes.turns) else [],
        "Breadth": [f"in an uptrend {_span(changes.uptrend_share)}, in a downtrend {_span(changes.downtrend_share)}"],
        "Risk up": [f"{rises} in the forecast, coming reports aside"] if rises else [],
    }


def _turn(turn: Turn) -> str:
    regime = regime_in_words(turn.market_regime, turn.transition_from, turn.transition_to)
    votes = ", with most votes missing" if lacks_most_votes(dict(turn)) else ""
    return f"{turn.date} {regime}, exposure {_number(turn.market_exposure, '.0%')}{votes}"


def _add_changes(page: _Page, changes: Changes) -> None:
    by_title, days = market_changes(changes), f"from {changes.start:%a %Y-%m-%d} to {changes.end:%a %Y-%m-%d}"
    page.add("Changed", f"{days}: {by_title['Changed'].pop(0)}")
    for title, lines in by_title.items():
        page.add(title, *lines)
    page.add("Rose most", _moves(changes.risers))
    page.add("Fell most", _moves(changes.fallers))
    for doubt, words in _DOUBTS.items():
        if names := [one.ticker for one in changes.doubts if one.doubt is doubt]:
            page.add("In doubt", f"{words}: {listed(names)}")
    turned = changes.regime_changes
    order = ", the most traded first" if len(turned) > _TICKERS_SHOWN else ""
    page.add("New regime", f"{len(turned):,} of {many(changes.tickers, 'ticker')}{order}")
    page.add("New regime", *(f"{one.ticker} {one.before} to {one.after}" for one in turned[:_TICKERS_SHOWN]))
    page.gap()


def _trade(view: MacroVerdict | MarketView) -> list[str]:
    if view.direction is None:
        return ["no direction or conviction, since it has no signal"]
    against = " and ".join(view.aligned_with) or view.benchmark
    timing, side = view.intermarket_divergence, "before" if view.closes_earlier else "after"
    hours = "" if view.closes_earlier is None else f" (as any market that closes {side} {view.benchmark} looks)"
    return [
        f"direction {view.direction}, macro stance {view.macro_stance}, conviction {_number(view.conviction)}",
        f"against {against} {view.cross_asset_alignment}, timing {timing}{hours}",
    ]


def _exposure(verdict: MacroVerdict, in_full: bool) -> list[str]:
    if (share := verdict.market_exposure) is None:
        return ["not known", *verdict.exposure_reasons]
    holds = f"A cautious rule would hold {share:.0%} of the usual equity position"
    if share == 1 and not in_full:
        return [f"{holds}."]
    return [f"{holds}, for smaller falls and lower returns.", *verdict.exposure_reasons]


def _news(news: NewsSentiment, in_full: bool) -> list[str]:
    """Headlines get room when they lean one way, or when bad news is of a kind that raises a wild card."""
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
    estimated = "inflation has estimated release times, and may hold later revisions"
    return [listed(aged), estimated if verdict.is_estimated else ""]


def _path_note(why: Explanation) -> str:
    last = why.path[-1].figure
    if not why.is_trading:
        return "with no trades, the trend and hurst rules do not apply"
    if last == "volatility":
        return f"the trend rule alone says: {why.trend_direction}"
    if last == "hurst" and why.hurst_percentile is not None:
        return f"hurst reads low on short windows: {why.hurst_percentile:.0f}% of random walks are lower"
    return ""


def _price(price: PriceView) -> list[str]:
    spans = {"1 month": price.return_1m, "6 months": price.return_6m, "12 months": price.return_12m}
    high = "" if price.from_high is None else f"{-price.from_high:z.1%} below its high of the year"
    strength = "" if price.relative_strength is None else f"relative strength {price.relative_strength} of 99"
    liquid = "liquid" if price.is_liquid else "not liquid"
    unit = money = ""
    if price.home_currency:
        unit, money = f" {price.quoted_in}{' (assumed)' * price.is_currency_assumed}", f" {price.home_currency}"
    return [
        f"close {price.close:,g}{unit}" + ("" if price.return_1d is None else f", {price.return_1d:+.1%} on the day"),
        ", ".join(f"{gain:+.1%} in {span}" for span, gain in spans.items() if gain is not None),
        ", ".join(filter(None, (high, strength))),
        "" if price.dollar_volume is None else f"{price.dollar_volume:,.0f}{money} traded on a usual day: {liquid}",
        PINNED if price.is_pinned else "",
    ]


def _reading(reading: RsiReading) -> str:
    rule = f"RSI({reading.period}), limits {reading.oversold:g} and {reading.overbought:g}"
    outcome = f"{reading.signal} {_number(reading.confidence)}" if reading.signal else "no signal"
    return f"{reading.regime:<16}{outcome:<18}{rule}"


def _strategies(why: Explanation) -> list[str]:
    line = f"{{:<{max(map(len, why.strategies)) + 2}}}{{:<8}}{{:>10}}{{:>10}}{{:>10}}{{:>10}}".format
    lines = [line("name", "signal", "confidence", "weight", "share", "score")]
    for name, one in why.strategies.items():
        share, score = _number(one.share, ".0%"), _number(one.contribution, "+.3f")
        lines.append(line(name, one.signal or "-", _number(one.confidence), _number(one.weight), share, score))
    confidence, score = _number(why.technical_confidence), _number(why.technical_score, "+.3f")
    return [*lines, line("ensemble", why.technical_signal or "-", confidence, "", "", score)]


def _span(figure: FigureChange, form: str = ".0%") -> str:
    return f"{_number(figure.before, form)} to {_number(figure.after, form)}"


def _moves(moves: Sequence[TickerChange], form: str = "+.1%") -> str:
    """One that rounds to nothing did not move."""
    shown = ((move.ticker, format(move.change, form)) for move in moves)
    return ", ".join(f"{ticker} {change}" for ticker, change in shown if float(change[:-1]))


def _wrapped(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(printable(text), _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def _number(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else format(value, form)
