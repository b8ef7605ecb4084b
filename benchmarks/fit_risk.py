"""Fits the forecast on US stocks in 2001-2009, its calm part also on other kinds, and judges it on US stocks since.

    python -m benchmarks.fit_risk STOCKS VIX_FILE KINDS [--write] [--calm-only] [--also OTHER_STOCKS]

STOCKS is the `data` folder of github.com/dieperdev/yfinance-stock-data (Unlicense), or the same bars as one Parquet
file. VIX_FILE is a Parquet file with the bars of ^VIX. KINDS is as for `other_markets`, which judges the other half.
`--write` replaces core/risk/fitted.py. `--calm-only` keeps the shipped numbers of stocks, so that no stock's forecast
moves with a last digit.

Choose any change to the terms on the fitted cases. The others are a fair test only while nothing is tuned on them.
"""

import argparse
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.other_markets import KINDS, read_kind
from benchmarks.risk_cases import FITTED_YEARS, IS_JUDGED, cases_of, in_groups, qlike, read_bars, read_vix, terms_of
from regimes.core.risk.fitted import MODEL
from regimes.core.risk.model import Model, OddsBand, TrackRecord
from regimes.core.risk.terms import HORIZON, PLAIN_BASES, ForecastBasis, Terms, log_volatility
from regimes.core.settings import RiskSettings

FALL = RiskSettings().fall
BREACH_SHARE = 0.05
DEPTHS = (*(step / 5 for step in range(16)), 3.5, 4.0, 5.0, 6.0, 8.0, 12.0)
BAND_EDGES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 1.0)
# Neighbouring days share 20 of their 21 next bars, so one day in five loses little.
SAMPLE_DAYS = 5
# The first two are for calm series, and the coefficient of `idle` follows from the others.
NOT_FOR_STOCKS = ("close21", "close252", "idle")
# The weights in the fit of the calm part.
SHARES = {"liquid": 0.4, "thin": 0.04, "currencies": 0.24, "coins": 0.08, "foreign_stocks": 0.08, "bond_funds": 0.16}
# Among few series, one devaluation would set the coefficients. So a case counts as at most so many variances.
LARGEST_RATIO = 10
RIDGE = 0.0001
_FITTED_TEXT = '''"""The shipped risk model. benchmarks/fit_risk.py writes this file.

The prices are from github.com/dieperdev/yfinance-stock-data (Unlicense): US stocks still listed in March 2024.
docs/evidence.md names the other kinds' sources.
"""

from regimes.core.risk.model import Model, OddsBand, TrackRecord

MODEL = {!r}

TRACK_RECORD = {!r}
'''


def liquid_cases(bars: pl.DataFrame, vix: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(
        cases_of(group, vix, SAMPLE_DAYS, every_basis=True).filter("is_liquid") for group in in_groups(bars)
    )


def fitted_cases(stocks: pl.DataFrame, kinds: Path, vix: pl.DataFrame) -> pl.DataFrame:
    """Those that have a year of bars, each with its `kind` and its `weight` in the fit of the calm part."""
    # A case's outcome too must lie within the fitted years.
    early = in_groups(stocks.filter(~IS_JUDGED))
    us = pl.concat(cases_of(group, vix, SAMPLE_DAYS, every_basis=True) for group in early)
    kind = pl.when("is_liquid").then(pl.lit("liquid")).otherwise(pl.lit("thin"))
    cases = [us.filter(pl.col("date").dt.year() >= FITTED_YEARS[0]).with_columns(kind=kind)]
    for name in KINDS:
        own = cases_of(read_kind(kinds / name, held_out=False), vix, 2, every_basis=True)
        cases.append(own.with_columns(kind=pl.lit(name)))
    weight = pl.col("kind").replace_strict(SHARES) / pl.len().over("kind")
    return pl.concat(cases).filter(pl.col("return252").is_not_nan()).with_columns(weight=weight)


def least_qlike(
    design: np.ndarray, target: np.ndarray, weights: np.ndarray, ridge: np.ndarray, largest: float
) -> np.ndarray:
    """Least squares on the log, then Newton's steps to the least QLIKE loss, which is convex."""
    weighted, penalty = design.T * weights, np.diag(ridge)
    found = np.linalg.solve(weighted @ design + penalty, weighted @ target)
    for _ in range(500):
        ratio = np.minimum(np.exp(2 * (target - design @ found)), largest)
        step = np.linalg.solve((weighted * ratio) @ design + penalty, weighted @ (ratio - 1) / 2 - penalty @ found)
        found += step
        if np.abs(step).max() < 1e-7:
            return found
    raise RuntimeError("the fit did not settle")


def fit_ordinary(liquid: pl.DataFrame, basis: ForecastBasis) -> dict[str, float]:
    values, names = terms_of(liquid, basis).values, [name for name in basis.terms if name not in NOT_FOR_STOCKS]
    design = np.column_stack([np.ones(len(liquid)), *(values[name] for name in names)])
    target = log_volatility(liquid["realised"].to_numpy())
    fitted = least_qlike(design, target, np.ones(len(liquid)), np.zeros(len(names) + 1), np.inf)
    return dict(zip(("constant", *names), fitted.round(4).tolist(), strict=True))


def with_idle(found: Mapping[str, float], basis: ForecastBasis) -> dict[str, float]:
    """Days without a trade lower every range term by half of `idle`."""
    idle = round(sum(value for name, value in found.items() if name.startswith("range")) / 2, 4)
    return {**found, "idle": idle} if "idle" in basis.terms else dict(found)


def fit_calm(cases: pl.DataFrame, basis: ForecastBasis, ordinary: dict[str, float]) -> dict[str, float]:
    """What a calm series adds to the `ordinary` coefficients, which stay as they are."""
    cases = cases.filter(pl.col("calm") > 0)
    if not basis.is_closes_only:
        cases = cases.filter(~pl.col("basis").is_in([each.number for each in PLAIN_BASES if each.is_closes_only]))
    if "vix" in basis.terms:
        cases = cases.filter(pl.col("vix_year").is_not_nan())
    terms, level = terms_of(cases, basis), "close252" if "close252" in basis.terms else "close63"
    values = terms.values | {"constant": np.ones(len(cases))}
    target = log_volatility(cases["realised"].to_numpy()) - sum(values[name] * x for name, x in ordinary.items())
    # The other volatilities enter against the level, so that the ridge leaves the level free.
    others = [name for name in basis.terms if name not in (level, "idle")]
    relative = [name for name in others if name.startswith(("range", "close"))]
    names = ("constant", level, *others)
    design = np.column_stack([values[name] - values[level] * (name in relative) for name in names])
    ridge = np.array([0, 0, *[RIDGE] * len(others)])
    fitted = least_qlike(design * terms.calm[:, None], target, cases["weight"].to_numpy(), ridge, LARGEST_RATIO)
    found = dict(zip(names, fitted.tolist(), strict=True))
    found[level] -= sum(found[name] for name in relative)
    return {name: round(value, 4) for name, value in found.items()}


def with_calm(model: Model, cases: pl.DataFrame) -> Model:
    ordinary = {basis.value: with_idle(model.coefficients[basis], basis) for basis in PLAIN_BASES}
    calm = {basis.value: fit_calm(cases, basis, ordinary[basis]) for basis in PLAIN_BASES}
    return replace(model, coefficients=ordinary, calm_coefficients=calm)


def fit_stocks(cases: pl.DataFrame) -> Model:
    """All but the calm part, from the liquid US stocks alone."""
    liquid = cases.filter(kind="liquid", basis=ForecastBasis.FULL.number)
    ordinary = {basis.value: fit_ordinary(liquid, basis) for basis in PLAIN_BASES}
    nothing = {basis: {} for basis in ordinary}
    model = Model(ordinary, nothing, nothing, {}, {}, {})
    daily = model.daily_volatility(terms_of(liquid))

    def typical_pushes(basis: ForecastBasis) -> dict[str, float]:
        pushes = model.pushes(terms_of(liquid, basis))
        return {driver.value: round(float(np.median(push)), 4) for driver, push in pushes.items() if push.any()}

    def depths(outcome: str, bars: int) -> np.ndarray:
        return -liquid[outcome].to_numpy() / (daily * np.sqrt(bars))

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
    for (is_young,), own in cases.group_by(pl.col("return252").is_nan(), maintain_order=True):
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
    parser.add_argument("kinds", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--calm-only", action="store_true")
    parser.add_argument("--also", type=Path, action="append", default=[], help="more bars to judge on, every day")
    given = parser.parse_args()

    vix, stocks = read_vix(given.vix), read_bars(given.stocks)
    fitted = fitted_cases(stocks, given.kinds, vix)
    model = with_calm(MODEL if given.calm_only else fit_stocks(fitted), fitted)
    judged = liquid_cases(stocks, vix).filter(IS_JUDGED)
    print(f"Fitted on {len(fitted):,} cases of {fitted['ticker'].n_unique():,} tickers: {model.coefficients['full']}")
    judge(model, judged, "Liquid stocks")
    for path in given.also:
        judge(model, cases_of(read_bars(path), vix, 1, every_basis=True).filter(IS_JUDGED), path.name)

    if given.write:
        years = judged["date"].dt.year()
        record = TrackRecord(FITTED_YEARS, (years.min(), years.max()), FALL, odds_bands(model, judged))
        write_fitted("fitted.py", _FITTED_TEXT.format(model, record))


if __name__ == "__main__":
    main()
