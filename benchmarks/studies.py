"""The figures in docs/studies.md.

`python -m benchmarks.studies` takes `luck [MARKETS [YEARS [TICKERS [LIFE]]]]`, `planted [MARKETS]` or `speed HOME`.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import numpy as np
import polars as pl

from benchmarks.measure import command, row
from regimes.core.evidence.studies import OUTCOMES
from support.fair_markets import IS_FOUND, IS_JUDGED, Market


def by_luck(markets: int, years: int, tickers: int, life: int) -> pl.DataFrame:
    """A row for each market, condition and outcome with no effect. Under `--by`, it is the value furthest out."""
    found = []
    for seed in range(markets):
        market = Market(seed, years, tickers, life)
        rows = market.rows()
        for name, holds, outcomes in market.conditions():
            result = market.study(rows, holds).filter(pl.col("outcome").is_in(outcomes))
            found.append(result.with_columns(condition=pl.lit(name), market=seed))
        tenths = (market.drifting(tickers, 21) + market.drifting(1, 21)).argsort().argsort() * 10 // market.shape[1]
        result = market.study(rows, tenths + 1).sort("p_value", nulls_last=True).unique("outcome", keep="first")
        found.append(result.with_columns(condition=pl.lit("Any of ten values of `--by`"), market=seed))
    return pl.concat(found)


def luck(markets: str = "400", years: str = "20", tickers: str = "12", life: str = "0") -> None:
    """How often an interval of the difference leaves out zero, of those that are given. `life` is in bars."""
    found = by_luck(int(markets), int(years), int(tickers), int(life))
    print(f"| Condition | Judged | {' | '.join(OUTCOMES)} |\n|---|{'--:|' * 6}")
    for (name,), rows in [*found.group_by("condition", maintain_order=True), (("All",), found)]:
        rates = dict(rows.filter(IS_JUDGED).group_by("outcome").agg(IS_FOUND.mean()).rows())
        cells = (f"{rates[outcome]:.1%}" if outcome in rates else "" for outcome in OUTCOMES)
        print(f"| {name} | {rows.select(IS_JUDGED.mean()).item():.0%} | {' | '.join(cells)} |")
    alone = found.filter(~pl.col("condition").str.contains("--by"), IS_JUDGED)
    studies = alone.group_by("market", "condition").agg(IS_FOUND.any(), pl.len()).filter(pl.col("len") == 5)
    print(f"Studies with a verdict on any of five outcomes: {studies['verdict'].mean():.1%}")
    # The mean over all the markets stands for the true one.
    truth = pl.col("mean").mean().over("condition", "outcome")
    missed = alone.with_columns(missed=~truth.is_between("low", "high"))
    for outcome, rate in missed.group_by("outcome", maintain_order=True).agg(pl.mean("missed")).rows():
        print(f"The interval of the mean misses the true one, {outcome}: {rate:.1%}")


def planted(markets: str = "100") -> None:
    """How often a true effect is found, in 20 years of 12 tickers."""
    found = []
    for seed in range(int(markets)):
        market = Market(seed, 20, 12)
        for name, holds, _ in market.conditions():
            if "state" in name:
                after = np.roll(holds, 1, axis=1)
                for effect, outcome, rows in (
                    ("1% more a month", "forward_return_21", market.rows(added=0.01 / 21 * after)),
                    ("3% more a month", "forward_return_21", market.rows(added=0.03 / 21 * after)),
                    ("half as wild again", "forward_volatility_21", market.rows(scale=1 + 0.5 * after)),
                ):
                    found.append((name, effect, market.study(rows, holds).filter(outcome=outcome)["verdict"].item()))
    calls = pl.DataFrame(found, ["condition", "effect", "verdict"], orient="row")
    for name, effect, rate in calls.group_by("condition", "effect").agg(pl.col("verdict").eq("higher").mean()).rows():
        print(f"{name}, {effect}: {rate:.0%}")


def speed(home: str) -> None:
    macro = "yield_curve_signal = 'inverted' AND inflation_trend = 'falling'"
    for words in (
        ["--where", f"ticker LIKE 'XL%' AND {macro}"],
        ["--where", macro],
        ["--by", "regime"],
        ["stage-2", "--by", "vix"],
    ):
        print(row(" ".join(words), command("study", "--home", home, *words)))


if __name__ == "__main__":
    {"luck": luck, "planted": planted, "speed": speed}[sys.argv[1]](*sys.argv[2:])
