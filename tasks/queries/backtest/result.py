"""What a backtest found, as values and then in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from regimes.core.backtest.edge import FEWEST_TRADES, AgainstRandom, Edge
from regimes.core.backtest.rules import TradingRules
from regimes.core.distances import in_words
from regimes.core.findings import Finding, Kind, naming
from regimes.core.prose import listed, many
from regimes.core.symbols import is_price_index
from regimes.tasks.queries.doubt import doubt_findings
from regimes.tasks.queries.past_days import about_votes
from regimes.tasks.queries.scan.history import Try, caveats

_MOST_ILLIQUID_SHARE = 0.05
_MOST_TIMED_OUT_SHARE = 0.5
_OPENINGS = {"long": "bought", "short": "sold short"}
_ENDINGS = {
    "hold": "time limit",
    "exit_where": "exit condition",
    "stop": "stop",
    "trail": "trailing stop",
    "target": "target",
    "stopped_trading": "end of trading",
}
_CALLS = {
    AgainstRandom.BETTER: "Better than random picks",
    AgainstRandom.WORSE: "Worse than random picks",
    AgainstRandom.NO_EVIDENCE: "No evidence that this beats random picks",
    AgainstRandom.TOO_FEW: "Too few trades to judge",
}


@dataclass(frozen=True, kw_only=True)
class Backtest(Try):
    exit_condition: str | None
    rules: TradingRules
    side: str
    """`long`, `short`, or the screen's SQL that gives each hit one of those."""
    edge: Edge
    trades: pl.DataFrame
    """The closed ones, by entry date. Prices are adjusted, and the regimes are those of the signal's day.

    `doubt` marks one whose signal or return rests on the bar of `doubt_date`.
    """
    open_trades: pl.DataFrame
    """Valued at their last close, and left out of everything but the equity."""
    left_out: pl.DataFrame
    """The `ticker` and `date` of each possible split, and how many `trades` and random `picks` held it."""
    benchmark: str
    currencies: tuple[str, ...]
    """Those of the tickers traded and of the benchmark."""
    equity: pl.DataFrame
    """`date`, `equity`, `positions`, `benchmark`, `drawdown` and `benchmark_drawdown`."""
    performance: pl.DataFrame
    by_year: pl.DataFrame
    by_regime: pl.DataFrame
    by_market_regime: pl.DataFrame
    names_tickers: bool
    """Whether a condition goes by symbol or name, which the user chose knowing how those tickers did."""

    def title(self) -> str:
        rules, shorts = self.rules, int((self.trades["side"] == "short").sum())
        levels = (f"a {_ENDINGS[name]} of {in_words(distance)}" for name, distance in rules.levels.items())
        until = " or ".join(filter(None, (*levels, self.exit_condition)))
        each_way = f"bought ({len(self.trades) - shorts:,}) or sold short ({shorts:,}), by {self.side},"
        parts = [
            "among tradable tickers" if self.is_tradable_only else "",
            f"{_OPENINGS.get(self.side, each_way)} at the next open",
            f"held {many(rules.hold, 'bar')}" + (f" or until {until}" if until else ""),
            f"at most {rules.max_positions} at a time" if rules.max_positions else "",
            f"{rules.cost_bp:g} bp a side",
        ]
        subject = f"{self.screen} ({self.condition})" if self.screen else self.condition
        tested = f"{subject}, {self.first_date} to {self.last_date}: {', '.join(filter(None, parts))}."
        ended = ", ".join(f"{_ENDINGS[reason]} {count:,}" for reason, count in self.exit_reasons().items())
        return f"{tested} What ended the trades: {ended}." if until and ended else tested

    def exit_reasons(self) -> dict[str, int]:
        """How many closed trades each ended, commonest first."""
        counts = self.trades["exit_reason"].value_counts()
        return dict(counts.sort("count", "exit_reason", descending=[True, False]).rows())

    def verdict(self) -> str:
        return f"{self.headline()}: {self.grounds()}"

    def headline(self) -> str:
        return _CALLS[self.edge.call]

    def grounds(self) -> str:
        edge = self.edge
        if not edge.trades:
            return "none was closed."
        found = (
            f"{many(edge.trades, 'trade')} made {edge.mean_return:+z.2%} each after costs, "
            f"against {edge.baseline_return:+z.2%} for picks of the same forecast risk on the same days."
        )
        if edge.call is not AgainstRandom.TOO_FEW:
            interval = f"{100 * edge.confidence:g}% interval {edge.low:+z.2%} to {edge.high:+z.2%}"
            return f"{found} The difference is {edge.excess:+z.2%} a trade ({interval})."
        if edge.trades < FEWEST_TRADES:
            return f"{found} A verdict needs {FEWEST_TRADES}."
        return f"{found} They bunch into too few separate periods ({edge.periods:.1f}): test a longer one."

    def still_open(self) -> str:
        held = self.open_trades.select("ticker", "side", "entry_date", "net_return").rows()
        named = listed(f"{ticker} ({side} from {day}, {gain:+z.1%})" for ticker, side, day, gain in held)
        return f"Still open, and not counted among the trades: {named}." if held else ""

    def cautions(self) -> list[Finding]:
        """The `findings`, and then whatever may flatter the result."""
        stopped = self.exit_reasons().get("stopped_trading", 0)
        is_better = self.edge.call is AgainstRandom.BETTER
        flattered = "buying, and buying the weak most" + (", and counts against shorts" if self._has_shorts() else "")
        is_found, confidence = is_better or self.edge.call is AgainstRandom.WORSE, self.edge.confidence
        by_luck = f"About 1 in {2 / (1 - confidence):.0f} looks better than random by luck alone."
        of_the_result = {
            "It still lost money after costs.": is_better and (self.edge.mean_return or 0) <= 0,
            "The account lost everything.": (self.equity["equity"] == 0).any(),
            "It names tickers, and that is hindsight: any past winner beats random picks.": self.names_tickers,
            **self._about_survivors(flattered),
            **self._about_the_comparison(),
        }
        of_the_rules = {
            **self._about_the_hold(),
            "With one ticker in the universe, a random pick is the same trade.": self.tickers == 1,
            f"Ended at a last close, since the ticker stopped trading: {many(stopped, 'trade')}.": stopped,
            **self._about_columns(),
            "Shorts pay no borrowing fee here, and shares to borrow are always found.": self._has_shorts(),
        }
        return [
            *self.findings,
            *caveats(of_the_result),
            *self._about_prices(),
            *about_votes(self.days_short_of_votes),
            self._about_variants(self.edge.p_value if is_found else None, confidence, by_luck),
            *caveats(of_the_rules),
        ]

    def _has_shorts(self) -> bool:
        return any((each["side"] == "short").any() for each in (self.trades, self.open_trades))

    def _about_the_hold(self) -> dict[str, object]:
        """A trail or a target is meant to let a gain run, which the default hold seldom leaves it time for."""
        meant = " or the ".join(_ENDINGS[name] for name in self.rules.levels if name != "stop")
        share = self.exit_reasons().get("hold", 0) / max(len(self.trades), 1)
        said = f"The limit of {many(self.rules.hold, 'bar')} ended {share:.0%} of the trades before the {meant} could"
        return {f"{said}: try a longer --hold.": meant and share > _MOST_TIMED_OUT_SHARE}

    def _about_the_comparison(self) -> dict[str, object]:
        index = f"{self.benchmark} leaves out dividends, so it is easier to beat for a screen whose prices have them."
        money = f"Each return is in its ticker's own currency ({listed(self.currencies)}): nothing is converted."
        is_compared = self.equity["benchmark"].count()
        return {index: is_compared and is_price_index(self.benchmark), money: len(self.currencies) > 1}

    def _about_prices(self) -> Iterator[Finding]:
        """Prices that nobody could have traded at can make a whole result."""
        if (illiquid := (~self.trades["is_liquid"]).sum() / max(len(self.trades), 1)) > _MOST_ILLIQUID_SHARE:
            said = f"{illiquid:.0%} of the trades were in tickers that were not liquid, whose prices"
            yield Finding(Kind.CAVEAT, text=f"{said} may not have been there to trade at: try --tradable.")
        jumps = self.left_out
        lost = {
            "trades": many(int(jumps["trades"].sum()), "trade"),
            "picks": many(int(jumps["picks"].sum()), "random pick"),
        }
        yield from naming(Kind.SPLITS_LEFT_OUT, jumps["ticker"], days=tuple(jumps["date"]), values=lost, case="held")
        doubted = pl.concat([self.trades, self.open_trades]).drop_nulls("doubt")
        if doubts := doubt_findings(doubted.unique(["ticker", "doubt", "doubt_date"], maintain_order=True)):
            counted = f"Counted, and marked in the column doubt: {many(len(doubted), 'trade')}."
            yield Finding(Kind.CAVEAT, text=" ".join([counted, *map(Finding.sentence, doubts)]))
