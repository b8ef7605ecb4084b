"""Fits what the dates of earnings add to the risk forecast on the years to 2019, and judges it from 2021.

    python -m benchmarks.fit_earnings STOCKS VIX_FILE DATES... [--write]

STOCKS and VIX_FILE are as for `fit_risk`. DATES are files as `regimes run --earnings` takes them; a ticker's dates
come from the first that has it. `--write` replaces core/risk/fitted_earnings.py.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.optimize import minimize

from benchmarks.fit_risk import BREACH_SHARE, FALL, write_fitted
from benchmarks.risk_cases import FITTED_YEARS, cases_of, in_groups, qlike, read_bars, read_vix, terms_of
from regimes.core.calendars import NYSE, Calendars
from regimes.core.clock import Clock
from regimes.core.earnings.reports import with_known_on
from regimes.core.earnings.table import known_on_bars
from regimes.core.risk.earnings import EARNINGS_INPUTS, EarningsModel, report_terms
from regimes.core.risk.fitted import MODEL
from regimes.core.risk.terms import HORIZON
from regimes.core.schemas import EARNINGS
from regimes.tasks.intake.request import read_files
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.interface import Dataset, Wanted

LAST_FITTED, FIRST_JUDGED = 2019, 2021
_DAYS = {"next_day_chances": range(-12, 13), "month_chances": (-12, -9, -6, -3, 0, 6, 12, *range(15, 31))}
_TEXT = '''"""What the dates of earnings add to the shipped risk model. benchmarks/fit_earnings.py writes this file."""

from regimes.core.risk.earnings import EarningsModel

EARNINGS_MODEL = {!r}
FITTED_YEARS = {!r}
'''


near = partial(report_terms, exchange=NYSE, calendars=Calendars())


def read_dates(paths: list[Path]) -> pl.DataFrame:
    dates = EARNINGS.to_frame()
    for path in paths:
        with TemporaryDirectory() as folder:
            files = read_files(RunRequest(earnings=[path]), Path(folder))
            rows = files.deliver(Dataset.EARNINGS, [Wanted(name) for name in files.contents(Dataset.EARNINGS)]).rows
        dates = pl.concat([dates, rows.select(EARNINGS.names()).drop_nulls("date").join(dates, "ticker", "anti")])
    return with_known_on(dates, Clock())


def dated_cases(bars: pl.DataFrame, vix: pl.DataFrame, dates: pl.DataFrame) -> pl.DataFrame:
    """Each liquid bar with a next report and an outcome. `came` is the day on which a report next came."""
    cases = cases_of(bars, vix, every=1).join(
        bars["ticker", "date", "history"], ["ticker", "date"], maintain_order="left"
    )
    own = dates.join(bars, "ticker", "semi")
    cases = cases.hstack(known_on_bars(cases, bars, own)).filter(
        "is_liquid", pl.col("next_earnings_date").is_not_null()
    )
    cases = cases.join_asof(
        own.select("ticker", came="date").sort("ticker", "came"),
        left_on="date",
        right_on="came",
        by="ticker",
        strategy="forward",
        allow_exact_matches=False,
        check_sortedness=False,
    )
    terms, outcomes = terms_of(cases), ("last_date", "realised", "change_1", f"change_{HORIZON}", "lowest", "came")
    kept = cases.select("ticker", "days_to_earnings", *EARNINGS_INPUTS, *outcomes)
    return kept.with_columns(plain=MODEL.daily_volatility(terms), level=terms.daily_level)


def deviations(model: EarningsModel, cases: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return model.deviations(cases["plain"].to_numpy(), cases["level"].to_numpy(), near(cases))


def fit(cases: pl.DataFrame) -> EarningsModel:
    """Chances are counted. The horizon's weights have the least QLIKE, and the next bar's the least pinball loss."""
    terms = near(cases)
    waited = near(cases.with_columns(next_earnings_date="came")).until
    # A file's last report has no next one to tell of.
    counted, until = ~np.isnan(waited), terms.until.clip(-12)
    chances = {
        name: {day: round(float(np.mean(waited[counted & (until == day)] <= within)), 3) for day in _DAYS[name]}
        for name, within in (("next_day_chances", 1), ("month_chances", HORIZON))
    }
    usual_move = round((cases["earnings_move"] / cases["level"]).mean(), 3)
    model = EarningsModel(0.9, 0.9, 0.5, 4.0, usual_move, 0.5, 1.0, 0.1, **chances)

    def best(names: tuple[str, ...], sample: pl.DataFrame, loss) -> EarningsModel:
        given = sample["plain"].to_numpy(), sample["level"].to_numpy(), near(sample)

        def loss_of(logs: np.ndarray) -> float:
            return loss(sample, *replace(model, **dict(zip(names, np.exp(logs), strict=True))).deviations(*given))

        logs = minimize(loss_of, np.log([getattr(model, name) for name in names]), method="Nelder-Mead").x
        return replace(model, **dict(zip(names, np.exp(logs).round(3).tolist(), strict=True)))

    def pinball(sample: pl.DataFrame, month: np.ndarray, next_bar: np.ndarray) -> float:
        beyond = ((sample["change_1"] + MODEL.loss_multiples[1] * next_bar) / sample["plain"]).to_numpy()
        return 1000 * float(np.mean(beyond * (BREACH_SHARE - (beyond < 0))))

    sampled = cases.filter(pl.col("date").to_physical() % 5 == 0)
    model = best(("quiet", "own_weight", "level_weight"), sampled, lambda some, month, _: 1000 * qlike(some, month**2))
    is_near = (terms.since <= 1) | (np.abs(terms.until) <= 5)
    model = best(("quiet_next_bar",), cases.filter(~is_near), pinball)
    return best(("hit_weight", "hit_power", "echo_weight"), cases.filter(is_near), pinball)


def judge(model: EarningsModel, cases: pl.DataFrame, title: str) -> None:
    print(f"\n{title}: {cases['ticker'].n_unique():,} tickers, {cases['date'].min()} to {cases['date'].max()}")
    print("Cases | Count | QLIKE | var_1d exceeded | var_21d exceeded | Odds | Falls; each without dates, and with")
    since, came_next = near(cases).since, near(cases.with_columns(next_earnings_date="came")).until == 1
    for name, is_in in {
        "all": pl.lit(True),
        "a report expected within a day": pl.col("days_to_earnings") <= 1,
        "the night of a report, for the day after": since == 0,
        "the same, when it is known to be after the close": pl.Series(since == 0) & pl.col("last_is_after_close"),
        "the night after that": since == 1,
        "the night before a report, in hindsight": came_next,
        "a report expected within 30 days": pl.col("days_to_earnings") <= 30,
        "none expected within 30 days": pl.col("days_to_earnings") > 30,
    }.items():
        own, figures = cases.filter(is_in), []
        if own.is_empty():
            continue
        for month, next_bar in ((own["plain"].to_numpy(),) * 2, deviations(model, own)):
            breaches = (
                np.mean(-np.expm1(own[f"change_{bars}"].to_numpy()) > MODEL.value_at_risk(daily, bars))
                for bars, daily in ((1, next_bar), (HORIZON, month))
            )
            shares = (*breaches, MODEL.fall_odds(month, FALL).mean())
            figures.append([f"{qlike(own, month**2):.4f}", *(f"{share:.1%}" for share in shares)])
        fell = f"{(own['lowest'] <= np.log1p(-FALL)).mean():.1%}"
        print(name, f"{len(own):,}", *map(", ".join, zip(*figures, strict=True)), fell, sep=" | ")
    days = cases.filter(pl.Series(since == 2)).select(
        (pl.col("came") - pl.col("next_earnings_date")).dt.total_days().abs()
    )
    print("Estimates within 0, 3 and 7 days:", *(f"{(days.to_series() <= most).mean():.0%}" for most in (0, 3, 7)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stocks", type=Path)
    parser.add_argument("vix", type=Path)
    parser.add_argument("dates", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()

    vix, dates = read_vix(given.vix), read_dates(given.dates)
    bars = read_bars(given.stocks).join(dates, "ticker", "semi", maintain_order="left")
    cases, year = pl.concat(dated_cases(group, vix, dates) for group in in_groups(bars)), pl.col("date").dt.year()
    fitted = cases.filter(year >= FITTED_YEARS[0], pl.col("last_date").dt.year() <= LAST_FITTED)
    print(model := fit(fitted))
    judge(model, fitted, "Fitted")
    judge(model, cases.filter(year > LAST_FITTED, year < FIRST_JUDGED), "Between")
    judge(model, cases.filter(year >= FIRST_JUDGED), "Judged")
    if given.write:
        write_fitted("fitted_earnings.py", _TEXT.format(model, (fitted["date"].min().year, LAST_FITTED)))


if __name__ == "__main__":
    main()
