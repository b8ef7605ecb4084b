"""Fits the forecast on US stocks in 2001-2009 and half of the other kinds' series, and judges it on US stocks since.

    python -m benchmarks.fit_risk STOCKS VIX_FILE KINDS [--write] [--also OTHER_STOCKS]

STOCKS is the `data` folder of github.com/dieperdev/yfinance-stock-data (Unlicense), or the same bars as one Parquet
file. VIX_FILE is a Parquet file with the bars of ^VIX. KINDS is as for `other_markets`, which judges the other half.
`--write` replaces core/risk/fitted.py.

Choose any change to the terms on the fitted cases. The others are a fair test only while nothing is tuned on them.
"""

import argparse
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.other_markets import KINDS, read_kind
from benchmarks.risk_cases import FITTED_YEARS, IS_JUDGED, cases_of, in_groups, qlike, read_bars, read_vix, terms_of
from regimes.core.risk.model import Model, OddsBand, TrackRecord
from regimes.core.risk.terms import HORIZON, PLAIN_BASES, ForecastBasis, Terms, log_volatility
from regimes.core.settings import RiskSettings

FALL = RiskSettings().fall
BREACH_SHARE = 0.05
DEPTHS = (*(step / 5 for step in range(16)), 3.5, 4.0, 5.0, 6.0, 8.0, 12.0)
BAND_EDGES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 1.0)
# Neighbouring days share 20 of their 21 next bars, so one day in five loses little.
SAMPLE_DAYS = 5
SHARES = {"liquid": 0.4, "thin": 0.04, "currencies": 0.24, "coins": 0.08, "foreign_stocks": 0.08, "bond_funds": 0.16}
# Among few series, one devaluation would set the coefficients. So a case counts as at most so many variances.
LARGEST_RATIO = 10
RIDGE = 0.001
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
    """Those that have a year of bars, each with its `kind` and its `weight` in the fit."""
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


def fit_coefficients(cases: pl.DataFrame, basis: ForecastBasis) -> tuple[dict[str, float], dict[str, float]]:
    """Those of every series, and what calm adds. Least squares on the log, then steps to the least QLIKE loss."""
    if not basis.is_closes_only:
        cases = cases.filter(~pl.col("basis").is_in([each.number for each in PLAIN_BASES if each.is_closes_only]))
    if "vix" in basis.terms:
        cases = cases.filter(pl.col("vix_year").is_not_nan())
    # A fund that trades like a SPAC must not teach the fit that SPACs stay calm.
    cases = cases.filter(~pl.col("kind").is_in(KINDS) | pl.Series(terms_of(cases, basis).values["steady"] == 1))
    terms, names = terms_of(cases, basis), ("constant", *basis.terms)
    design = np.column_stack([np.ones(len(cases)), *(terms.values[name] for name in basis.terms)])
    design = np.hstack([design, design * terms.calm[:, None]])
    weighted = design.T * cases["weight"].to_numpy()
    ridge = np.diag([0.0] * len(names) + [1e-12 if name in ("constant", "level") else RIDGE for name in names])
    target = log_volatility(cases["realised"].to_numpy(), cases["floor"].to_numpy())
    largest = np.where(cases["kind"] == "liquid", np.inf, LARGEST_RATIO)
    found = np.linalg.solve(weighted @ design + ridge, weighted @ target)
    for _ in range(200):
        ratio = np.minimum(np.exp(2 * (target - design @ found)), largest)
        step = np.linalg.solve((weighted * ratio) @ design + ridge, weighted @ (ratio - 1) / 2 - ridge @ found)
        found += step
        if np.abs(step).max() < 1e-5:
            every, calm = (dict(zip(names, half.tolist(), strict=True)) for half in np.split(found.round(4), 2))
            return every, {name: value for name, value in calm.items() if value}
    raise RuntimeError(f"the fit of {basis} did not settle")


def fit(cases: pl.DataFrame) -> Model:
    found = {basis.value: fit_coefficients(cases, basis) for basis in PLAIN_BASES}
    every, calm = ({basis: pair[side] for basis, pair in found.items()} for side in (0, 1))
    model = Model(every, calm, {basis: {} for basis in found}, {}, {}, {})
    liquid = cases.filter(kind="liquid", basis=ForecastBasis.FULL.number)

    def typical_pushes(basis: ForecastBasis) -> dict[str, float]:
        pushes = model.pushes(terms_of(liquid, basis))
        return {driver.value: round(float(np.median(push)), 4) for driver, push in pushes.items() if push.any()}

    def depths(some: pl.DataFrame, outcome: str, bars: int) -> np.ndarray:
        return -some[outcome].to_numpy() / (model.daily_volatility(terms_of(some)) * np.sqrt(bars))

    def multiple(some: pl.DataFrame, side: int, bars: int) -> float:
        moves, weights = side * depths(some, f"change_{bars}", bars), some["weight"].to_numpy()
        return round(float(np.quantile(moves, 1 - BREACH_SHARE, weights=weights, method="inverted_cdf")), 3)

    def multiples(side: int) -> dict[int, float]:
        # A month's tail depends on drift, which the few series of the other kinds had by luck.
        return {1: multiple(cases, side, 1), HORIZON: multiple(liquid, side, HORIZON)}

    lowest = depths(liquid, "lowest", HORIZON)
    return replace(
        model,
        typical_pushes={basis.value: typical_pushes(basis) for basis in PLAIN_BASES},
        loss_multiples=multiples(1),
        rise_multiples=multiples(-1),
        fall_shares={depth: round(float(np.mean(lowest >= depth)), 5) for depth in DEPTHS},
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
    parser.add_argument("--also", type=Path, action="append", default=[], help="more bars to judge on, every day")
    given = parser.parse_args()

    vix, stocks = read_vix(given.vix), read_bars(given.stocks)
    fitted = fitted_cases(stocks, given.kinds, vix)
    model, judged = fit(fitted), liquid_cases(stocks, vix).filter(IS_JUDGED)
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
