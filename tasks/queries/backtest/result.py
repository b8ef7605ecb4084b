"""What a backtest found, as values and then in sentences."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from regimes.core.backtest.edge import FEWEST_TRADES, Call, Edge
from regimes.core.backtest.rules import Rules
from regimes.tasks.home.summary import listed
from regimes.tasks.queries.doubt import doubt_findings
from regimes.tasks.queries.findings import Finding
from regimes.tasks.queries.past import about_votes

# A real market loses several in a hundred of its listings each year.
_FEWEST_DEPARTURES_A_YEAR = 0.01
_MOST_ILLIQUID_SHARE = 0.05
_OPENINGS = {"long": "bought", "short": "sold short"}
_CALLS = {
    Call.BETTER: "Better than random picks",
    Call.WORSE: "Worse than random picks",
    Call.NO_EVIDENCE: "No evidence that this beats random picks",
    Call.TOO_FEW: "Too few trades to judge",
}
_HEADINGS = {
    "yearly_return": "a year",
    "volatility": "volatility",
    "worst_drawdown": "worst drawdown",
    "win_share": "won",
    "median_return": "median",
    "mean_return": "mean",
    "baseline_return": "random",
    "excess": "excess",
    "equity_return": "account",
    "spy_return": "SPY",
}


@dataclass(frozen=True)
class Backtest:
    screen: str | None
    condition: str
    exit_condition: str | None
    rules: Rules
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
    equity: pl.DataFrame
    """`date`, `equity`, `positions`, `spy`, `drawdown` and `spy_drawdown`."""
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
    days_short_of_votes: int
    """On how many days most of the votes behind `market_regime` were missing."""
    findings: list[Finding]

    def title(self) -> str:
        rules = self.rules
        early = [f"a stop of {100 * (rules.stop or 0):g}%"] * bool(rules.stop) + [self.exit_condition or ""]
        until = " or ".join(filter(None, early))
        shorts = int((self.trades["side"] == "short").sum())
        each_way = f"bought ({len(self.trades) - shorts:,}) or sold short ({shorts:,}), by {self.side},"
        parts = [
            *["among tradable tickers"] * self.is_tradable_only,
            f"{_OPENINGS.get(self.side, each_way)} at the next open",
            f"held {_many(rules.hold, 'bar')}" + f" or until {until}" * bool(until),
            *[f"at most {rules.max_positions} at a time"] * bool(rules.max_positions),
            f"{rules.cost_bp:g} bp a side",
        ]
        subject = f"{self.screen} ({self.condition})" if self.screen else self.condition
        return f"{subject}, {self.first_date} to {self.last_date}: {', '.join(parts)}."

    def verdict(self) -> str:
        edge = self.edge
        if not edge.trades:
            return f"{_CALLS[edge.call]}: none was closed."
        found = (
            f"{_CALLS[edge.call]}: {_many(edge.trades, 'trade')} made {edge.mean_return:+z.2%} each after costs, "
            f"against {edge.baseline_return:+z.2%} for picks from the universe on the same days."
        )
        if edge.call is not Call.TOO_FEW:
            interval = f"{100 * edge.confidence:g}% interval {edge.low:+z.2%} to {edge.high:+z.2%}"
            return f"{found} The difference is {edge.excess:+z.2%} a trade ({interval})."
        if edge.trades < FEWEST_TRADES:
            return f"{found} A verdict needs {FEWEST_TRADES}."
        return f"{found} They bunch into too few separate periods ({edge.periods:.1f}): test a longer one."

    def cautions(self) -> list[str]:
        stopped = int((self.trades["exit_reason"] == "stopped_trading").sum())
        is_better = self.edge.call is Call.BETTER
        is_loss = is_better and (self.edge.mean_return or 0) <= 0
        sentences = [
            *(finding.sentence() for finding in self.findings),
            "It still lost money after costs." * is_loss,
            "The account lost everything." * bool((self.equity["equity"] == 0).any()),
            "It names tickers, and that is hindsight: any past winner beats random picks." * self.names_tickers,
            self._about_survivors(),
            "Random picks are not matched for risk: the gain may only be the reward for taking more." * is_better,
            *self._about_prices(),
            *about_votes(self.days_short_of_votes),
            self._about_variants(),
            "With one ticker in the universe, a random pick is the same trade." * (self.tickers == 1),
            f"Ended at a last close, since the ticker stopped trading: {_many(stopped, 'trade')}." * bool(stopped),
            f"Today's {listed(self.todays_details)} stands in for the past's." * bool(self.todays_details),
            f"The model behind {listed(self.fitted_columns)} was fitted on years before 2010: try --from 2010-01-01."
            * bool(self.fitted_columns),
            "Shorts pay no borrowing fee here, and shares to borrow are always found." * self._has_shorts(),
        ]
        return list(filter(None, sentences))

    def tables(self) -> dict[str, pl.DataFrame]:
        """For reading, by title: in percent, under short headings."""
        tables = {
            "The account": self.performance,
            "By year": self.by_year,
            "By the ticker's regime at the signal": self.by_regime,
            "By the market's regime at the signal": self.by_market_regime,
        }
        return {
            title: rows.select(
                (100 * pl.col(name)).alias(f"{_HEADINGS[name]} %") if name in _HEADINGS else name
                for name in rows.columns
            )
            for title, rows in tables.items()
        }

    def _has_shorts(self) -> bool:
        return any((each["side"] == "short").any() for each in (self.trades, self.open_trades))

    def _about_survivors(self) -> str:
        if not self.tickers:
            return "No ticker was tradable, as none is without volumes: try --no-tradable." * self.is_tradable_only
        years = (self.last_date - self.first_date).days / 365.25
        if not self.departed:
            share = f"survivors only: none of its {_many(self.tickers, 'ticker')}"
        elif self.departed < _FEWEST_DEPARTURES_A_YEAR * years * self.tickers:
            share = f"almost only survivors: just {self.departed:,} of its {self.tickers:,} tickers"
        else:
            return ""
        effect = "flatters buying, and buying the weak most" + ", and counts against shorts" * self._has_shorts()
        return f"The universe holds {share} stopped trading or left. That {effect}."

    def _about_prices(self) -> Iterator[str]:
        """Prices that nobody could have traded at can make a whole result."""
        trades = self.trades
        if (illiquid := int((~trades["is_liquid"]).sum())) > _MOST_ILLIQUID_SHARE * len(trades):
            yield (
                f"{illiquid / len(trades):.0%} of the trades were in tickers that were not liquid, whose prices "
                "may not have been there to trade at: try --tradable."
            )
        if len(jumps := self.left_out):
            named = listed([f"{ticker} on {day}" for ticker, day in jumps["ticker", "date"].rows()])
            yield (
                f"Left out: {_many(int(jumps['trades'].sum()), 'trade')} and "
                f"{_many(int(jumps['picks'].sum()), 'random pick')}, held over a jump like a split that is not listed "
                f"(possible_split): {named}. Declaring or denying it in bars.splits brings them back."
            )
        if len(doubted := pl.concat([trades, self.open_trades]).drop_nulls("doubt")):
            findings = doubt_findings(doubted.unique(["ticker", "doubt", "doubt_date"], maintain_order=True))
            said = " ".join(finding.sentence() for finding in findings)
            yield f"Counted, and marked in the column doubt: {_many(len(doubted), 'trade')}. {said}"

    def _about_variants(self) -> str:
        edge, tried = self.edge, f"You have now tried {_many(self.variants, 'variant')} on this home."
        if self.variants == 1:
            return tried
        if edge.call in (Call.BETTER, Call.WORSE):
            stands = (edge.p_value or 0) * self.variants < 1 - edge.confidence
            return f"{tried} Allowing for all of them, this result {'still stands' if stands else 'could be luck'}."
        return f"{tried} About 1 in {2 / (1 - edge.confidence):.0f} looks better than random by luck alone."


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
