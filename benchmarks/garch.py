"""The shipped volatility forecast beside the GJR-GARCH of `arch`, from 2010 on.

    uv run --group bench python -m benchmarks.garch STOCKS VIX_FILE

The files are as for benchmarks/fit_risk.py. The GARCH is fitted to each ticker's own whole past before each
year, and is then updated with every bar. Both forecast the mean variance of the next 21 bars.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from arch import arch_model

from benchmarks.risk_cases import IS_JUDGED, qlike, read_bars, read_vix
from regimes.core import compute_snapshots
from regimes.core.evidence.forecasts import what_followed
from regimes.core.risk.terms import HORIZON, YEAR

# Enough for a GARCH's five or six parameters to settle before it is judged.
LEAST_EARLIER_BARS = 1000
ERRORS = {"normal": "GJR-GARCH, normal errors", "t": "GJR-GARCH, Student's t errors"}


def choose(bars: pl.DataFrame, count: int) -> list[str]:
    """A seeded draw among the stocks that were liquid when the judged years began, and went on trading."""
    traded = (pl.col("close") * pl.col("volume")).filter(~IS_JUDGED)
    tickers = (
        bars.group_by("ticker")
        .agg(
            is_fit=(pl.col("history").n_unique() == 1)
            & (traded.len() >= LEAST_EARLIER_BARS)
            & (traded.tail(63).median() >= 1e6)
            & (IS_JUDGED.sum() > YEAR)
        )
        .filter("is_fit")["ticker"]
    )
    return np.random.RandomState(0).permutation(sorted(tickers))[:count].tolist()


def garch_variances(bars: pl.DataFrame, errors: str) -> np.ndarray:
    """For each judged bar of one ticker."""
    # In percent, the scale at which the optimiser works best.
    returns = 100 * bars["adj_close"].log().diff().to_numpy()[1:]
    years = bars["date"].dt.year().to_numpy()[1:]
    variances = []
    for year in bars.filter(IS_JUDGED)["date"].dt.year().unique().sort():
        start, end = np.searchsorted(years, [year, year + 1]).tolist()
        model = arch_model(returns[:end], p=1, o=1, q=1, dist=errors, rescale=False)
        fitted = model.fit(last_obs=start, disp="off", options={"maxiter": 500})
        variances.append(fitted.forecast(horizon=HORIZON, start=start).variance.mean(axis=1))
    return np.concatenate(variances) / 100**2


def losses(bars: pl.DataFrame, vix: pl.DataFrame) -> dict[str, float]:
    cases = what_followed(bars).filter(IS_JUDGED)
    forecasts = {"Trailing 60 bars": cases["trailing"], "EWMA 0.06": cases["ewma"]}
    forecasts |= {name: pl.Series(garch_variances(bars, errors)) for errors, name in ERRORS.items()}
    for name, given in {"volatility_forecast, without the VIX": None, "volatility_forecast": vix}.items():
        forecasts[name] = compute_snapshots(bars, vix=given).filter(IS_JUDGED)["volatility_forecast"] ** 2 / YEAR
    is_known = cases["realised"].is_not_null()
    return {name: qlike(cases.filter(is_known), variance.filter(is_known)) for name, variance in forecasts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stocks", type=Path)
    parser.add_argument("vix", type=Path)
    parser.add_argument("--tickers", type=int, default=60)
    given = parser.parse_args()

    bars, vix = read_bars(given.stocks), read_vix(given.vix)
    table = pl.DataFrame([losses(bars.filter(ticker=ticker), vix) for ticker in choose(bars, given.tickers)])
    print(f"{len(table)} tickers\nForecast | Mean QLIKE | Median | Tickers on which volatility_forecast is better")
    for loss in table:
        print(f"{loss.name} | {loss.mean():.3f} | {loss.median():.3f} | {(table['volatility_forecast'] < loss).sum()}")


if __name__ == "__main__":
    main()
