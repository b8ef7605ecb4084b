"""Fits the risk forecast on liquid US stocks in 2001-2009, and judges it on the years since.

    python -m benchmarks.fit_risk STOCKS VIX_FILE [--write] [--also OTHER_STOCKS]

STOCKS is the `data` folder of github.com/dieperdev/yfinance-stock-data (Unlicense), or the same bars as one Parquet
file. VIX_FILE is a Parquet file with the bars of ^VIX. `--write` replaces core/risk/fitted.py.

Choose any change to the terms within the fitted years. The later ones are a fair test only while nothing is tuned
on them.
"""

import argparse
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.risk_cases import FITTED_YEARS, IS_JUDGED, qlike, read_bars, read_vix
from regimes.core import Method
from regimes.core.evidence.forecasts import what_followed
from regimes.core.figures.indicator import Bars
from regimes.core.risk.model import Model, OddsBand, TrackRecord
from regimes.core.risk.price import tradability
from regimes.core.risk.terms import HORIZON, PLAIN_BASES, TERMS, ForecastBasis, Terms, forecast_terms, log_volatility
from regimes.core.settings import RiskSettings
from regimes.core.symbols import VIX

FALL = RiskSettings().fall
BREACH_SHARE = 0.05
DEPTHS = (*(step / 5 for step in range(16)), 3.5, 4.0, 5.0, 6.0, 8.0, 12.0)
BAND_EDGES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 1.0)
# Neighbouring days share 20 of their 21 next bars, so one day in five loses little.
SAMPLE_DAYS = 5
_TICKERS_AT_ONCE = 50
_FITTED_TEXT = '''"""The shipped risk model. benchmarks/fit_risk.py writes this file.

The prices are from github.com/dieperdev/yfinance-stock-data (Unlicense): US stocks still listed in March 2024.
"""

from regimes.core.risk.model import Model, OddsBand, TrackRecord

MODEL = {!r}

TRACK_RECORD = {!r}
'''


def cases_of(bars: pl.DataFrame, vix: pl.DataFrame, every: int) -> pl.DataFrame:
    """A row for each sampled bar with a forecast and an outcome: its terms, and those that its closes alone give."""
    laid_out = Bars(bars, {VIX: vix})
    closes = Bars(bars.with_columns(open="close", high="close", low="close"), {VIX: vix})
    is_bar = laid_out.histories.is_bar
    terms, from_closes = (forecast_terms(each, reads_vix=is_bar) for each in (laid_out, closes))
    columns = {
        **terms.values,
        **{f"closes_{name}": values for name, values in from_closes.values.items()},
        "basis": terms.basis,
        "is_liquid": dict(tradability.formula(laid_out, Method()))["is_liquid"] == 1,
    }
    cases = what_followed(bars).with_columns(**{name: values[is_bar] for name, values in columns.items()})
    is_sampled = pl.col("date").to_physical() % every == 0
    return cases.filter(is_sampled, pl.col("range63").is_not_nan(), pl.col("realised").is_not_null())


def in_groups(bars: pl.DataFrame) -> list[pl.DataFrame]:
    return bars.with_columns(group=pl.col("history") // _TICKERS_AT_ONCE).partition_by("group")


def liquid_cases(bars: pl.DataFrame, vix: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(cases_of(group, vix, SAMPLE_DAYS).filter("is_liquid") for group in in_groups(bars))


def terms_of(cases: pl.DataFrame, basis: ForecastBasis | None = None) -> Terms:
    """As each case had them or, for cases that lack nothing, as they would be on this basis."""
    if basis is None:
        return Terms({name: cases[name].to_numpy() for name in TERMS}, cases["basis"].to_numpy())
    prefix, unknown = "closes_" if basis.is_closes_only else "", np.full(len(cases), np.nan)
    values = {name: cases[prefix + name].to_numpy() if name in basis.terms else unknown for name in TERMS}
    return Terms(values, np.full(len(cases), basis.number))


def fit_coefficients(cases: pl.DataFrame, basis: ForecastBasis) -> dict[str, float]:
    """Least squares on the log, then Newton's steps to the least QLIKE loss, which is convex."""
    values = terms_of(cases, basis).values
    design = np.column_stack([np.ones(len(cases)), *(values[name] for name in basis.terms)])
    target = log_volatility(cases["realised"].to_numpy())
    weights = np.linalg.lstsq(design, target)[0]
    for _ in range(100):
        ratio = np.exp(2 * (target - design @ weights))
        step = np.linalg.solve((design.T * ratio) @ design, design.T @ (ratio - 1) / 2)
        weights += step
        if np.abs(step).max() < 1e-7:
            return dict(zip(("constant", *basis.terms), weights.round(4).tolist(), strict=True))
    raise RuntimeError(f"the fit of {basis} did not settle")


def fit(cases: pl.DataFrame) -> Model:
    cases = cases.filter(basis=ForecastBasis.FULL.number)
    coefficients = {basis.value: fit_coefficients(cases, basis) for basis in PLAIN_BASES}
    model = Model(coefficients, {basis: {} for basis in coefficients}, {}, {}, {})
    daily = model.daily_volatility(terms_of(cases))

    def typical_pushes(basis: ForecastBasis) -> dict[str, float]:
        pushes = model.pushes(terms_of(cases, basis))
        return {driver.value: round(float(np.median(push)), 4) for driver, push in pushes.items() if push.any()}

    def depths(outcome: str, bars: int) -> np.ndarray:
        return -cases[outcome].to_numpy() / (daily * np.sqrt(bars))

    def multiples(side: int) -> dict[int, float]:
        tails = {bars: np.quantile(side * depths(f"change_{bars}", bars), 1 - BREACH_SHARE) for bars in (1, HORIZON)}
        return {bars: round(float(tail), 3) for bars, tail in tails.items()}

    return replace(
        model,
        typical_pushes={basis.value: typical_pushes(basis) for basis in PLAIN_BASES},
        loss_multiples=multiples(1),
        rise_multiples=multiples(-1),
        fall_shares={depth: round(float(np.mean(depths("lowest", HORIZON) >= depth)), 5) for depth in DEPTHS},
    )


def odds_and_falls(model: Model, cases: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    odds = model.fall_odds(model.daily_volatility(terms_of(cases)), FALL)
    return odds, cases["lowest"].to_numpy() <= np.log1p(-FALL)


def odds_bands(model: Model, cases: pl.DataFrame) -> tuple[OddsBand, ...]:
    odds, fell = odds_and_falls(model, cases)
    bands = []
    for lowest, highest in pairwise(BAND_EDGES):
        if (is_in := (odds >= lowest) & (odds < highest)).any():
            shares = (round(float(values[is_in].mean()), 4) for values in (odds, fell))
            bands.append(OddsBand(lowest, highest, int(is_in.sum()), *shares))
    return tuple(bands)


def judge(model: Model, cases: pl.DataFrame, title: str) -> None:
    def scores(name: str, own: pl.DataFrame, terms: Terms) -> None:
        daily = model.daily_volatility(terms)
        losses = [qlike(own, variance) for variance in (own["trailing"], own["ewma"], daily**2)]
        breaches = [
            np.mean(-np.expm1(own[f"change_{bars}"].to_numpy()) > model.value_at_risk(daily, bars))
            for bars in (1, HORIZON)
        ]
        breaches += [
            np.mean(own[f"change_{bars}"].to_numpy() > multiple * daily * np.sqrt(bars))
            for bars, multiple in model.rise_multiples.items()
        ]
        print(name, f"{len(own):,}", *(f"{x:.3f}" for x in losses), *(f"{x:.1%}" for x in breaches), sep=" | ")

    print(f"\n{title}: {cases['ticker'].n_unique():,} tickers, {cases['date'].min()} to {cases['date'].max()}")
    print("Cases | Count | QLIKE: trailing | EWMA | forecast | Breaches: var_1d | var_21d | a short's var_1d | var_21d")
    scores("all", cases, terms_of(cases))
    for (is_young,), own in cases.group_by(pl.col("range252").is_nan(), maintain_order=True):
        scores("under 253 bars" if is_young else "253 bars or more", own, terms_of(own))
    complete = cases.filter(basis=ForecastBasis.FULL.number)
    for basis in PLAIN_BASES:
        scores(f"complete ones, as {basis}", complete, terms_of(complete, basis))

    odds, fell = odds_and_falls(model, cases)
    print(f"Brier skill of the odds: {1 - np.mean((odds - fell) ** 2) / fell.var():.3f}")
    print("Odds | Count | Mean | Came true")
    for band in odds_bands(model, cases):
        print(f"{band.lowest:.0%} to {band.highest:.0%} | {band.cases:,} | {band.mean_odds:.1%} | {band.came_true:.1%}")


def write_fitted(name: str, text: str) -> None:
    path = Path(__file__).parents[1] / "core" / "risk" / name
    path.write_text(text, encoding="utf-8")
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", path], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stocks", type=Path)
    parser.add_argument("vix", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--also", type=Path, action="append", default=[], help="more bars to judge on, every day")
    given = parser.parse_args()

    vix = read_vix(given.vix)
    cases = liquid_cases(read_bars(given.stocks), vix)
    # A case's outcome too must lie within the fitted years.
    fitted = cases.filter(pl.col("date").dt.year() >= FITTED_YEARS[0], pl.col("last_date").dt.year() <= FITTED_YEARS[1])
    model, judged = fit(fitted), cases.filter(IS_JUDGED)
    print(f"Fitted on {len(fitted):,} cases of {fitted['ticker'].n_unique():,} tickers: {model.coefficients['full']}")
    judge(model, judged, "Liquid stocks")
    for path in given.also:
        judge(model, cases_of(read_bars(path), vix, every=1).filter(IS_JUDGED), path.name)

    if given.write:
        years = judged["date"].dt.year()
        record = TrackRecord(FITTED_YEARS, (years.min(), years.max()), FALL, odds_bands(model, judged))
        write_fitted("fitted.py", _FITTED_TEXT.format(model, record))


if __name__ == "__main__":
    main()
