"""What changed, as titled lines."""

from collections.abc import Sequence

from regimes.core.macro.labels import regime_in_words
from regimes.core.macro.vote import lacks_most_votes
from regimes.core.prose import listed, many
from regimes.core.verdict.changes import Changes, FigureChange, Move, Turn
from regimes.core.verdict.layout import number
from regimes.core.vocabulary import Doubt

_TICKERS_SHOWN = 4
_DOUBTS = {Doubt.POSSIBLE_SPLIT: "possible_split, so left out of those rankings", Doubt.REPAIRED: "repaired"}


def change_lines(changes: Changes) -> dict[str, list[str]]:
    """By title. A title with nothing to tell has no lines."""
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
    return {
        "Changed": [
            f"from {changes.start:%a %Y-%m-%d} to {changes.end:%a %Y-%m-%d}: "
            f"SPY {number(changes.spy_return, '+.1%')}, VIX {_span(changes.vix, '.1f')}",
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


def _turn(turn: Turn) -> str:
    regime = regime_in_words(turn.market_regime, turn.transition_from, turn.transition_to)
    votes = ", with most votes missing" if lacks_most_votes(dict(turn)) else ""
    return f"{turn.date} {regime}, exposure {number(turn.market_exposure, '.0%')}{votes}"


def _span(figure: FigureChange, form: str) -> str:
    return f"{number(figure.before, form)} to {number(figure.after, form)}"


def _moves(moves: Sequence[Move], form: str) -> list[str]:
    return [", ".join(f"{move.ticker} {move.change:{form}}" for move in moves)] if moves else []
