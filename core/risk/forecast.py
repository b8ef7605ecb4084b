"""Each ticker's risk over its next 21 bars: the stored columns, and what drives them."""

import datetime as dt
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from regimes.core.bars.histories import number_bars
from regimes.core.calendars import NYSE
from regimes.core.columns import Unit, label, number
from regimes.core.figures.indicator import Bars, Figures, indicator, shortened
from regimes.core.figures.volatility import annualising
from regimes.core.method import Method
from regimes.core.risk.fitted import MODEL
from regimes.core.risk.model import Driver
from regimes.core.risk.terms import HORIZON, YEAR, ForecastBasis, Terms, forecast_terms
from regimes.core.symbols import VIX, exchange_of

_LOSS_COLUMNS = {1: "var_1d", HORIZON: "var_21d"}


@indicator(
    number(
        "volatility_forecast",
        Unit.FRACTION,
        f"Annualised volatility expected over the next {HORIZON} bars",
        note="It says how far the price may move, not which way.",
    ),
    number(
        "fall_odds",
        Unit.ZERO_TO_ONE,
        f"Chance that a close in the next {HORIZON} bars is {{risk.fall:.1%}} or more below this one",
    ),
    *(
        number(name, Unit.FRACTION, f"Value at risk: a long's {bars}-bar loss that is exceeded one time in 20")
        for bars, name in _LOSS_COLUMNS.items()
    ),
    label(
        "forecast_basis",
        ForecastBasis,
        "The set of coefficients behind the forecast",
        note=f"young: under {YEAR + 1} bars. closes: no opens, highs and lows. no_vix: made without that day's VIX.",
    ),
    context=(VIX,),
    is_windowed=True,
    warmup=lambda method: max(YEAR, method.regime.window),
)
def risk(bars: Bars, method: Method) -> Figures:
    terms = _terms(bars, method)
    daily = MODEL.daily_volatility(terms)
    yield "volatility_forecast", shortened(daily * annualising(bars, method))
    yield "fall_odds", shortened(MODEL.fall_odds(daily, method.risk.fall))
    for horizon, name in _LOSS_COLUMNS.items():
        yield name, shortened(MODEL.value_at_risk(daily, horizon))
    yield "forecast_basis", np.where(np.isnan(daily), np.nan, terms.basis)


@dataclass(frozen=True)
class ForecastDrivers:
    """One bar's forecast, taken apart: `usual` times every one of `factors` is `volatility_forecast`."""

    date: dt.date
    basis: ForecastBasis
    volatility_forecast: float
    usual: float
    """The forecast on a typical day, given the ticker's ranges over the past year, or quarter if it is young."""
    factors: dict[Driver, float]
    """Strongest first; 1.2 raises the forecast by a fifth. A driver that the basis lacks is left out."""


def newest_drivers(
    adjusted: pl.DataFrame,
    method: Method,
    context: Mapping[str, pl.DataFrame],
    exchanges: Mapping[str, str | None] | None = None,
) -> ForecastDrivers | None:
    """For the last of one ticker's `ADJUSTED_BARS`; None if that has no forecast."""
    bars = Bars(mark_new_york(number_bars(adjusted, method.bars.history_gap_days), exchanges or {}), context)
    row = np.flatnonzero(bars.histories.is_bar)[-1]
    terms = _terms(bars, method)
    forecast = float(MODEL.daily_volatility(terms)[row] * annualising(bars, method)[row])
    if math.isnan(forecast):
        return None
    basis = list(ForecastBasis)[terms.basis[row]]
    pushes = {driver: push[row] for driver, push in MODEL.pushes(terms).items() if driver.is_in(basis)}
    factors = {driver: math.exp(pushes[driver]) for driver in sorted(pushes, key=lambda each: -abs(pushes[each]))}
    return ForecastDrivers(bars.frame["date"][-1], basis, forecast, forecast / math.prod(factors.values()), factors)


def mark_new_york(bars: pl.DataFrame, exchanges: Mapping[str, str | None]) -> pl.DataFrame:
    """Adds `is_in_new_york`, which the forecast needs: by a ticker's known exchange, or else by its symbol."""
    tickers = bars["ticker"].filter(bars["position"] == 0)
    marks = pl.Series([exchanges.get(ticker, exchange_of(ticker)) == NYSE for ticker in tickers])
    return bars.with_columns(is_in_new_york=marks.gather(bars["history"] - 1))


def _terms(bars: Bars, method: Method) -> Terms:
    """Other markets go without the VIX: most close before it does, and its coefficients were fitted on US stocks."""
    is_in_new_york = bars.column("is_in_new_york") == 1
    return forecast_terms(bars, is_in_new_york & method.risk.use_vix)
