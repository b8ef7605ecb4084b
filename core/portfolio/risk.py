"""A book's risk, from each holding's own forecast and a shrunk correlation of their returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from regimes.core.calendars import IS_WEEKEND
from regimes.core.risk.fitted import MODEL
from regimes.core.risk.terms import HORIZON, YEAR
from regimes.core.schemas import Floats
from regimes.core.settings import RegimeSettings

FEWEST_SHARED_RETURNS = 40


@dataclass(frozen=True)
class Correlation:
    tickers: list[str]
    observed: Floats
    shrunk: Floats
    bars: int
    """How many returns it rests on."""


def correlation(closes: pl.DataFrame, tickers: Sequence[str], bars: int) -> Correlation:
    """Over the last `bars` returns between the dates that all the tickers share.

    `closes` has `ticker`, `date` and `adj_close`. While too few are shared, the one with the fewest bars is left out.
    """
    # Imported here because it takes a second, and most commands never need it.
    from sklearn.covariance import ledoit_wolf_shrinkage

    closes = closes.filter(pl.col("ticker").is_in(tickers))
    wide = closes.pivot("ticker", index="date", values="adj_close").sort("date").drop("date")
    kept = sorted(wide.columns, key=lambda ticker: (wide[ticker].null_count(), ticker))
    while kept and len(wide.select(kept).drop_nulls()) <= FEWEST_SHARED_RETURNS:
        kept.pop()
    if not kept:
        return Correlation([], np.empty((0, 0)), np.empty((0, 0)), 0)
    returns = np.diff(np.log(wide.select(kept).drop_nulls().tail(bars + 1).to_numpy()), axis=0)
    standard = standardised(returns)
    observed, intensity = standard.T @ standard / len(standard), ledoit_wolf_shrinkage(standard)
    # Towards the mean of the pairs. The library's own target, 0, would understate the risk of any long book.
    shrunk = (1 - intensity) * observed + intensity * mean_of_pairs(observed)
    np.fill_diagonal(shrunk, 1)
    return Correlation(kept, observed, shrunk, len(returns))


def shared_year(closes: pl.DataFrame, settings: RegimeSettings) -> float:
    """How many bars a year the tickers of `closes` share. For coins alone that is 365, as in their own rows."""
    days = closes.group_by("date").len().filter(pl.col("len") == closes["ticker"].n_unique())
    return float(days.top_k(settings.window, by="date").select(settings.bars_a_year(IS_WEEKEND.mean())).item())


def standardised(returns: Floats) -> Floats:
    """What never moves, but for rounding, is 0 throughout."""
    deviations = returns.std(axis=0)
    standard: Floats = (returns - returns.mean(axis=0)) / np.where(deviations > 1e-12, deviations, np.inf)
    return standard


def mean_of_pairs(matrix: Floats) -> float:
    return float(matrix[np.triu_indices(len(matrix), 1)].mean()) if len(matrix) > 1 else 0


def volatility_and_shares(risks: Floats, matrix: Floats) -> tuple[float, Floats]:
    """`risks` are weight times volatility. A share is a holding's covariance with the book, over its variance."""
    parts = risks * (matrix @ risks)
    variance = max(float(parts.sum()), 0)
    return variance**0.5, parts / variance if variance else np.full_like(parts, np.nan)


def with_reports(weights: Floats, holdings: pl.DataFrame, matrix: Floats, bars: int) -> tuple[Floats, Floats]:
    """The volatilities and correlations for so many bars, from rows with the risk columns of `regime_snapshots`.

    A report moves its own company and few others. So holdings share what they would with no dates, and their
    reports' moves only by the square of their correlation, which is nearly 1 for two classes of one share.
    """
    forecast, effect = pl.col("volatility_forecast"), pl.col("earnings_effect")
    next_bar = -(-pl.col("var_1d")).log1p() / MODEL.loss_multiples[1] * YEAR**0.5
    own = pl.when(effect.is_not_null(), bars == 1).then(next_bar).otherwise(forecast)
    dated, plain = holdings.select(own=own, plain=forecast / (1 + effect.fill_null(0))).to_numpy().T
    usual = np.minimum(dated, plain)
    shared, apart, risks = usual / dated, np.sqrt(1 - (usual / dated) ** 2), weights * dated
    # Quiet bars may be more alike, which adds to a long book's risk and takes from a hedged one's. The worse counts.
    alike = np.clip(matrix * np.outer(plain / usual, plain / usual), -1, 1)
    matrices = (each * np.outer(shared, shared) + matrix**2 * np.outer(apart, apart) for each in (matrix, alike))
    return dated, max(matrices, key=lambda each: float(risks @ each @ risks))


@dataclass(frozen=True)
class Risk:
    volatility: float
    var_1d: float
    var_21d: float
    shares: Floats
    """Each holding's part of the variance. NaN if there is none."""
    parts: Floats
    """Those shares by holding and factor."""


def book_risk(
    weights: Floats, loadings: Floats, factors: pl.DataFrame, matrices: Mapping[int, Floats], year: float = YEAR
) -> Risk:
    """A holding's return in logs is the sum of its factors': its price, and its currency if that is foreign.

    `loadings` marks them, a row a holding. `factors` are as for `with_reports`, and `matrices` by horizon.
    """
    exposures, losses, covariances = weights @ loadings, {}, {}
    for bars in (1, HORIZON):
        forecasts, matrix = with_reports(exposures, factors, matrices[bars], bars)
        covariances[bars] = matrix * np.outer(forecasts, forecasts)
        whole = loadings @ covariances[bars] @ loadings.T
        own = np.sqrt(np.maximum(whole.diagonal(), 1e-18))
        losses[bars] = value_at_risk(weights, own, whole / np.outer(own, own), bars, year)
    parts = loadings * np.outer(weights, covariances[HORIZON] @ exposures)
    variance = max(float(parts.sum()), 0)
    parts = parts / (variance or np.nan)
    return Risk(variance**0.5, losses[1], losses[HORIZON], parts.sum(axis=1), parts)


def value_at_risk(weights: Floats, forecasts: Floats, matrix: Floats, bars: int, year: float = YEAR) -> float:
    """Each holding makes its part of the book's bad move, in logs. The longs do so together, as one stock would."""
    spreads = forecasts * np.sqrt(bars / year)
    spread, shares = volatility_and_shares(weights * spreads, matrix)
    parts, is_short = np.nan_to_num(shares) * spread, weights < 0
    longs, shorts = weights[~is_short].sum(), -weights[is_short]
    fall = MODEL.loss_multiples[bars] * parts[~is_short].sum() / (longs or 1)
    with_book = parts[is_short] / shorts
    # What a short does apart from the book costs too, since a price rises further than it falls.
    rises = MODEL.rise_multiples[bars] * with_book + (spreads[is_short] ** 2 - with_book**2) / 2
    return max(float(shorts @ np.expm1(rises) - longs * np.expm1(-fall)), 0)
