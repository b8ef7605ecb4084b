"""Each ticker's risk over its next 21 bars: the stored columns, and what drives them."""

import datetime as dt
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from regimes.core.bars.histories import number_bars
from regimes.core.calendars import FOREX, NYSE, Calendars
from regimes.core.columns import Unit, label, number
from regimes.core.earnings.moves import OLDEST_DAYS
from regimes.core.earnings.table import UNSTORED
from regimes.core.figures.indicator import Bars, Figures, indicator, shortened
from regimes.core.figures.volatility import annualising
from regimes.core.method import Method
from regimes.core.risk.earnings import EARNINGS_INPUTS, report_terms
from regimes.core.risk.fitted import MODEL
from regimes.core.risk.fitted_earnings import EARNINGS_MODEL
from regimes.core.risk.model import Driver
from regimes.core.risk.terms import HORIZON, WITH_EARNINGS, YEAR, ForecastBasis, Terms, forecast_terms
from regimes.core.schemas import Floats
from regimes.core.symbols import VIX, exchange_of

_LOSS_COLUMNS = {1: "var_1d", HORIZON: "var_21d"}
# Figures that are not stored, and last until `with_earnings`.
_PARTS = ("bar_forecast", "bar_level", "annualising")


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
        "What the forecast was made from",
        note=f"young: under {YEAR + 1} bars. closes: no opens, highs and lows. no_vix: made without that day's VIX. "
        "with_earnings: it allows for next_earnings_date.",
    ),
    context=(VIX,),
    is_windowed=True,
    warmup=lambda method: max(YEAR, method.regime.window),
)
def risk(bars: Bars, method: Method) -> Figures:
    # On a night, nearly every bar only warms the terms up.
    rows = np.flatnonzero(bars.column("is_wanted"))
    terms, to_yearly = _terms(bars, method).at(rows), annualising(bars, method)[rows]
    daily = MODEL.daily_volatility(terms)
    for name, values in (
        *_figures(daily, daily, to_yearly, method),
        ("forecast_basis", np.where(np.isnan(daily), np.nan, terms.basis)),
        *zip(_PARTS, (daily, terms.daily_level, to_yearly), strict=True),
    ):
        laid_out = np.full_like(bars.close, np.nan)
        laid_out[rows] = values
        yield name, laid_out


EARNINGS_EFFECT = number(
    "earnings_effect",
    Unit.FRACTION,
    "What the dates of earnings add to volatility_forecast",
    note="0.25 raises it by a quarter, and it is negative while no report is near. NULL for a ticker with no dates.",
    warmup=lambda method: OLDEST_DAYS,
)


def with_earnings(
    rows: pl.DataFrame, method: Method, exchanges: Mapping[str, str | None], calendars: Calendars
) -> pl.DataFrame:
    """Lets `risk` allow for the next report, on the rows that have one. They have the columns of `known_on_bars`."""
    dated = rows.select("ticker", *_PARTS, "forecast_basis", *EARNINGS_INPUTS).with_row_index()
    dated = dated.drop_nulls(["next_earnings_date", "bar_forecast"])
    # An unknown exchange is taken to open every weekday.
    on = {ticker: exchanges.get(ticker, exchange_of(ticker)) or FOREX for ticker in dated["ticker"].unique()}
    dated = dated.with_columns(exchange=pl.col("ticker").replace_strict(on, return_dtype=pl.String))
    bases = pl.Series(list(ForecastBasis), dtype=rows["forecast_basis"].dtype)
    rows = rows.drop(*_PARTS, *UNSTORED).with_columns(earnings_effect=pl.lit(None, pl.Float64))
    for (exchange,), own in dated.partition_by("exchange", as_dict=True).items():
        plain, level, to_yearly = (own[name].to_numpy() for name in _PARTS)
        month, next_bar = EARNINGS_MODEL.deviations(plain, level, report_terms(own, exchange, calendars))
        figures: dict[str, Floats | pl.Series] = {
            **dict(_figures(month, next_bar, to_yearly, method)),
            "earnings_effect": shortened(month / plain - 1),
            "forecast_basis": bases.gather(own["forecast_basis"].to_physical() + WITH_EARNINGS),
        }
        rows = rows.with_columns(rows[name].scatter(own["index"], values) for name, values in figures.items())
    return rows


def _figures(month: Floats, next_bar: Floats, to_yearly: Floats, method: Method) -> Figures:
    """From the deviation of a bar: the mean one over the horizon, and the next one's."""
    yield "volatility_forecast", shortened(month * to_yearly)
    yield "fall_odds", shortened(MODEL.fall_odds(month, method.risk.fall))
    for (horizon, name), daily in zip(_LOSS_COLUMNS.items(), (next_bar, month), strict=True):
        yield name, shortened(MODEL.value_at_risk(daily, horizon))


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

    def with_earnings(self, effect: float) -> "ForecastDrivers":
        factors = {**self.factors, Driver.COMING_REPORT: 1 + effect}
        return replace(
            self,
            basis=list(ForecastBasis)[self.basis.number + WITH_EARNINGS],
            volatility_forecast=self.volatility_forecast * (1 + effect),
            factors=dict(sorted(factors.items(), key=lambda each: -abs(math.log(each[1])))),
        )


def newest_drivers(
    adjusted: pl.DataFrame,
    method: Method,
    context: Mapping[str, pl.DataFrame],
    exchanges: Mapping[str, str | None] | None = None,
) -> ForecastDrivers | None:
    """For the last of one ticker's `ADJUSTED_BARS`; None if that has no forecast."""
    bars = Bars(mark_markets(number_bars(adjusted, method.bars.history_gap_days), exchanges or {}), context)
    row = np.flatnonzero(bars.histories.is_bar)[-1]
    terms = _terms(bars, method)
    forecast = float(MODEL.daily_volatility(terms)[row] * annualising(bars, method)[row])
    if math.isnan(forecast):
        return None
    basis = list(ForecastBasis)[terms.basis[row]]
    pushes = {driver: push[row] for driver, push in MODEL.pushes(terms).items() if driver.is_in(basis)}
    factors = {driver: math.exp(pushes[driver]) for driver in sorted(pushes, key=lambda each: -abs(pushes[each]))}
    return ForecastDrivers(bars.frame["date"][-1], basis, forecast, forecast / math.prod(factors.values()), factors)


def mark_markets(bars: pl.DataFrame, exchanges: Mapping[str, str | None]) -> pl.DataFrame:
    """Adds the forecast's `is_in_new_york` and `is_currency`: by a ticker's known exchange, or else by its symbol."""
    tickers = bars["ticker"].filter(bars["position"] == 0)
    on = pl.Series([exchanges.get(ticker, exchange_of(ticker)) for ticker in tickers], dtype=pl.String)
    marks = {"is_in_new_york": NYSE, "is_currency": FOREX}
    return bars.with_columns(**{name: on.eq_missing(one).gather(bars["history"] - 1) for name, one in marks.items()})


def _terms(bars: Bars, method: Method) -> Terms:
    """Other markets go without the VIX: most close before it does, and its coefficients were fitted on US stocks."""
    is_in_new_york = bars.column("is_in_new_york") == 1
    return forecast_terms(bars, is_in_new_york & method.risk.use_vix, bars.column("is_currency") == 1)
