"""SPY, QQQ and the dollar vote by the way that they have moved."""

import polars as pl

from regimes.core import symbols
from regimes.core.columns import Column, label
from regimes.core.macro.known import Known
from regimes.core.macro.labels import Move, banded, percent
from regimes.core.macro.voter import Reading, Reason, Voter, points


def _voter(name: str, meaning: str, *, weight: float, title: str, symbol: str, column: Column, up: int = 1) -> Voter:
    vote = points(column, {Move.UP: up, Move.FLAT: 0, Move.DOWN: -up})

    def read(known: Known) -> Reading:
        market, limits = known.markets[symbol], known.settings.markets
        move = market.move(limits.return_bars)
        template = f"{title[0].upper()}{title[1:]} {{}}: {{}} over {limits.return_bars} bars ({{}})"
        sentence = pl.format(template, column.name, percent(move), market.day)
        direction = banded(move, getattr(limits, f"{name}_band"), Move)
        return Reading({column: direction}, market.weight, [Reason(sentence, vote)])

    return Voter(
        name, meaning, weight=weight, title=title, symbols=(symbol,), columns=(column,), read=read, vote=lambda _: vote
    )


_OVER = "over {macro.markets.return_bars} bars"
SPY = _voter(
    "spy",
    "SPY's direction.",
    weight=0.25,
    title="SPY",
    symbol=symbols.SPY,
    column=label("spy_direction", Move, f"SPY {_OVER}"),
)
QQQ = _voter(
    "qqq",
    "QQQ's direction.",
    weight=0.15,
    title="QQQ",
    symbol=symbols.QQQ,
    column=label("qqq_direction", Move, f"QQQ {_OVER}"),
)
DOLLAR = _voter(
    "dollar",
    "The dollar index's direction, reversed.",
    weight=0.05,
    title="dollar",
    symbol=symbols.DOLLAR,
    column=label("dxy_direction", Move, f"The dollar index {_OVER}"),
    up=-1,
)
