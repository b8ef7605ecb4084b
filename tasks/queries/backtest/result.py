"""What a backtest found, as values and then in sentences."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from regimes.core.backtest.edge import FEWEST_TRADES, AgainstRandom, Edge
from regimes.core.backtest.rules import TradingRules
from regimes.core.calendars import CALENDAR_YEAR
from regimes.core.distances import in_words
from regimes.core.findings import Finding, Kind, naming
from regimes.core.prose import listed, many
from regimes.core.symbols import is_price_index
from regimes.tasks.queries.doubt import doubt_findings
from regimes.tasks.queries.past_days import about_votes

# A real market loses several in a hundred of its listings each year.
_FEWEST_DEPARTURES_A_YEAR = 0.01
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


@dataclass(frozen=True)
class Backtest:
    screen: str | None
    condition: str
    exit_condition: str | None
    rules: TradingRules
    side: str
    """`long`, `short`, or the screen's SQL that gives each hit one of those."""
    is_tradable_only: bool
    first_date: dt.date
    last_date: dt.date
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
    tickers: int
    """How many were members at some time in the period."""
    departed: int
    """How many of those stopped trading or left the universe."""
    variants: int
    """How many different backtests have been tried on this home, with this one."""
    todays_details: tuple[str, ...]
    """Columns in use for which only today's value is known."""
    names_tickers: bool
    """Whether a condition goes by symbol or name, which the user chose knowing how those tickers did."""
    fitted_columns: tuple[str, ...]
    """Columns in use whose model was fitted on some of the years tested."""
    fitted_until: int
    days_short_of_votes: int
    """On how many days most of the votes behind `market_regime` were missing."""
    findings: list[Finding]
    variant: str = ""
    """What tells this try from the others."""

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
        fitted, later = listed(self.fitted_columns), self.fitted_until + 1
        of_the_result = {
            "It still lost money after costs.": is_better and (self.edge.mean_return or 0) <= 0,
            "The account lost everything.": (self.equity["equity"] == 0).any(),
            "It names tickers, and that is hindsight: any past winner beats random picks.": self.names_tickers,
            **self._about_survivors(),
            **self._about_the_comparison(),
        }
        of_the_rules = {
            **self._about_the_hold(),
            "With one ticker in the universe, a random pick is the same trade.": self.tickers == 1,
            f"Ended at a last close, since the ticker stopped trading: {many(stopped, 'trade')}.": stopped,
            f"Today's {listed(self.todays_details)} stands in for the past's.": self.todays_details,
            f"The model behind {fitted} was fitted on years before {later}: try --from {later}-01-01.": fitted,
            "Shorts pay no borrowing fee here, and shares to borrow are always found.": self._has_shorts(),
        }
        return [
            *self.findings,
            *_caveats(of_the_result),
            *self._about_prices(),
            *about_votes(self.days_short_of_votes),
            Finding(Kind.VARIANTS_TRIED, text=self._about_variants()),
            *_caveats(of_the_rules),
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

    def _about_survivors(self) -> dict[str, object]:
        if not self.tickers:
            return {"No ticker was tradable, as none is without volumes: try --no-tradable.": self.is_tradable_only}
        years = (self.last_date - self.first_date).days / CALENDAR_YEAR
        are_few = not self.departed or self.departed < _FEWEST_DEPARTURES_A_YEAR * years * self.tickers
        share = f"survivors only: none of its {many(self.tickers, 'ticker')}"
        if self.departed:
            share = f"almost only survivors: just {self.departed:,} of its {self.tickers:,} tickers"
        effect = "buying, and buying the weak most" + (", and counts against shorts" if self._has_shorts() else "")
        return {f"The universe holds {share} stopped trading or left. That flatters {effect}.": are_few}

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

    def _about_variants(self) -> str:
        edge, tried = self.edge, f"You have now tried {many(self.variants, 'variant')} on this home."
        if self.variants == 1:
            return tried
        if edge.call in (AgainstRandom.BETTER, AgainstRandom.WORSE):
            stands = (edge.p_value or 0) * self.variants < 1 - edge.confidence
            return f"{tried} Allowing for all of them, this result {'still stands' if stands else 'could be luck'}."
        return f"{tried} About 1 in {2 / (1 - edge.confidence):.0f} looks better than random by luck alone."


def _caveats(holding: dict[str, object]) -> list[Finding]:
    return [Finding(Kind.CAVEAT, text=sentence) for sentence, holds in holding.items() if holds]
