"""How the risk forecast and the exposure rule have fared on one home's data, as tables and then in a few sentences."""

from dataclasses import dataclass

import polars as pl

from regimes.core.evidence.accounts import ALWAYS, RULE
from regimes.core.evidence.forecasts import RIVALS, Report
from regimes.core.findings import Finding, Kind
from regimes.core.prose import many
from regimes.core.risk.terms import HORIZON

_FEWEST_CASES, _FEWEST_REPORTS = 1000, 100
_RIVAL_NAMES = {"trailing": "trailing volatility", "ewma": "an EWMA"}


@dataclass(frozen=True)
class RiskAudit:
    """A case is one ticker and day. `is_fitted` marks the years of the fit, which prove nothing."""

    losses: pl.DataFrame
    calibration: pl.DataFrame
    breaches: pl.DataFrame
    reports: pl.DataFrame
    exposure: pl.DataFrame
    last_fitted_year: int
    fall: float
    cost_bp: float
    benchmark: str
    left_out: int = 0
    """How many cases are not counted, since the bars after them hold a possible split."""
    no_benchmark: Finding | None = None

    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: table for name, table in vars(self).items() if isinstance(table, pl.DataFrame)}

    def sentences(self) -> list[str]:
        return [*self._forecast(), self._exposure(), *map(str, about_left_out(self.left_out, "case", HORIZON))]

    def _forecast(self) -> list[str]:
        """It is judged only by the years after its fit."""
        years = self.breaches.filter(pl.col("year") > self.last_fitted_year)
        if years["cases"].sum() < _FEWEST_CASES:
            return [f"There are too few cases after {self.last_fitted_year} to judge the risk forecast."]
        is_later = pl.col("years").str.slice(0, 4).cast(pl.Int32) > self.last_fitted_year
        return [
            *map(_loss, self.losses.filter(is_later).iter_rows(named=True)),
            _odds(self.calibration.filter(is_later), self.fall),
            _breaches(years),
            *([] if self.reports.is_empty() else _near_reports(self.reports.filter(is_later))),
        ]

    def _exposure(self) -> str:
        if self.exposure.is_empty():
            too_little = f"There is too little of {self.benchmark}'s history to judge the exposure rule."
            return str(self.no_benchmark or too_little)
        rule, always = (self.exposure.filter(rule=name).row(0, named=True) for name in (RULE, ALWAYS))
        return (
            f"The exposure rule returned {rule['return_a_year']:.1%} a year against buy and hold's "
            f"{always['return_a_year']:.1%}, and its worst drawdown was {rule['worst_drawdown']:.0%} against "
            f"{always['worst_drawdown']:.0%}. It was chosen with past years in view, which flatters it."
        )


def about_left_out(count: int, noun: str, bars: int) -> list[Finding]:
    values = {"cases": many(count, noun), "bars": bars}
    return [Finding(Kind.SPLITS_LEFT_OUT, values=values, case="ahead")] if count else []


def _loss(row: dict[str, float | str]) -> str:
    own, rivals = float(row["forecast_loss"]), {name: float(row[f"{name}_loss"]) for name in RIVALS}
    against = " and ".join(f"{loss:.3f} for {_RIVAL_NAMES[name]}" for name, loss in rivals.items())
    outcome = "has the lowest loss" if own < min(rivals.values()) else "is beaten"
    kind = "young tickers" if row["tickers"] == "young" else f"{row['tickers']} tickers with a year of bars"
    return f"In {row['years']}, on {kind}, the forecast {outcome}: {own:.3f}, against {against}."


def _mean(rows: pl.DataFrame, figure: str) -> float:
    return float((rows[figure] * rows["cases"]).sum()) / float(rows["cases"].sum())


def _odds(bands: pl.DataFrame, fall: float) -> str:
    rate = _mean(bands, "came_true")
    opening = (
        f"Falls of {100 * fall:g}% were given odds of {_mean(bands, 'mean_odds'):.1%}, and came {rate:.1%} of the time."
    )
    worst = bands.sort((pl.col("came_true") - pl.col("mean_odds")).abs()).row(-1, named=True)
    skill = f" The Brier skill is {1 - _mean(bands, 'brier') / (rate * (1 - rate)):.2f}." if 0 < rate < 1 else ""
    return (
        f"{opening} The band furthest out said {worst['mean_odds']:.1%} and saw {worst['came_true']:.1%}, "
        f"in {worst['cases']:,} cases.{skill}"
    )


def _breaches(years: pl.DataFrame) -> str:
    day, month = (_mean(years, f"var_{span}_exceeded") for span in ("1d", "21d"))
    worst = years.sort("var_21d_exceeded").row(-1, named=True)
    return (
        f"The values at risk aim at 5%, and were exceeded in {day:.1%} of days and {month:.1%} of 21-bar spans. "
        f"In {worst['year']}, the worst year, the second was {worst['var_21d_exceeded']:.1%}."
    )


def _near_reports(rows: pl.DataFrame) -> list[str]:
    moments = {Report.WITHIN_A_DAY: "with a report expected within a day", Report.JUST_CAME: "on the day after one"}
    if not all(rows.filter(report=moment.value)["cases"].sum() >= _FEWEST_REPORTS for moment in moments):
        return ["There are too few reports of earnings to judge the risk near them."]
    exceeded = (
        f"{_mean(rows.filter(report=moment.value), 'var_1d_exceeded'):.1%} of the time {words}"
        for moment, words in moments.items()
    )
    return [
        f"With the dates of earnings the loss is {_mean(rows, 'forecast_loss'):.3f}, and without them "
        f"{_mean(rows, 'undated_loss'):.3f}. The 1-day value at risk was exceeded {', and '.join(exceeded)}."
    ]
