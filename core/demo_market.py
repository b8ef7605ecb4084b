"""The demo's inputs: a seeded market with a crash, an inflation scare, and a few faults planted in its feeds."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl

from regimes.core.calendars import NYSE, Calendars
from regimes.core.schemas import Floats
from regimes.core.simulation import bars_from_closes
from regimes.core.symbols import ASIA, DOLLAR, EUROPE, QQQ, SP500, SPY, VIX, YEN, exchange_of

START, END = dt.date(2021, 1, 4), dt.date(2025, 6, 30)

# Share of the days, and the market's yearly drift and volatility during them.
_PHASES = ((0.25, 0.25, 0.11), (0.06, -1.6, 0.45), (0.2, 0.35, 0.17), (0.17, -0.25, 0.24), (0.32, 0.27, 0.10))
_SECTORS = {
    "TEC": "Technology",
    "FIN": "Financials",
    "ENE": "Energy",
    "HEA": "Health Care",
    "UTI": "Utilities",
    "CON": "Consumer",
}
_STOCKS_IN_A_SECTOR = 5
_UNDATED_SECTOR = "Consumer"
_STALE_TICKER, _MISPRINTED_TICKER, _OVERDUE_SERIES = "SIM-ENE5", "SIM-FIN2", "PCEPI"


@dataclass(frozen=True)
class DemoMarket:
    bars: pl.DataFrame
    series: pl.DataFrame
    universe: pl.DataFrame
    earnings: pl.DataFrame


def simulate_market(seed: int = 7) -> DemoMarket:
    random = np.random.RandomState(seed)
    days = Calendars().sessions(NYSE, START, END)["date"]
    phase = np.searchsorted(np.cumsum([share for share, _, _ in _PHASES]), np.arange(len(days)) / len(days))
    _, drift, volatility = np.array(_PHASES)[phase].T
    market = drift / 252 + volatility / np.sqrt(252) * random.standard_normal(len(days))

    def walk(beta: float, own_volatility: float) -> Floats:
        own = own_volatility / np.sqrt(252) * random.standard_normal(len(days))
        closes: Floats = 100 * np.exp(np.cumsum(beta * market + own))
        return closes

    stocks = [
        (f"SIM-{code}{number}", f"Simulated {sector} {number}", sector)
        for code, sector in _SECTORS.items()
        for number in range(1, _STOCKS_IN_A_SECTOR + 1)
    ]
    closes = {ticker: walk(random.uniform(0.3, 1.5), random.uniform(0.1, 0.5)) for ticker, _, _ in stocks}
    closes |= {
        SPY: walk(1, 0),
        SP500: 10 * walk(1, 0),
        QQQ: walk(1.2, 0.07),
        DOLLAR: walk(-0.1, 0.07),
        YEN: walk(0.1, 0.09),
    }
    closes |= {index: walk(0.6, 0.13) for index in (*ASIA, *EUROPE)}
    closes[VIX] = 115 * pl.Series(volatility).ewm_mean(span=6).to_numpy() * np.exp(-4 * market)
    bars = _on_own_calendars(bars_from_closes(list(closes), days, np.array(list(closes.values())), random))

    funds = [(SPY, "Simulated broad market", "ETF"), (QQQ, "Simulated growth stocks", "ETF")]
    universe = pl.DataFrame([*stocks, *funds], ["ticker", "name", "sector"], orient="row")
    dated = [ticker for ticker, _, sector in stocks if sector != _UNDATED_SECTOR]
    return DemoMarket(_with_faults(bars, days), _economy(random), universe, _reports(dated))


def _reports(stocks: list[str]) -> pl.DataFrame:
    """Every 13 weeks, with the first stock's next one three days after the end. They move no price."""
    coming = pl.DataFrame({"ticker": stocks}).with_columns(
        next=pl.lit(END).dt.add_business_days(3 + 2 * pl.int_range(pl.len()))
    )
    past = coming.select("ticker", date=pl.date_ranges(pl.col("next") - dt.timedelta(weeks=13 * 22), END, "13w"))
    return past.explode("date")


def _with_faults(bars: pl.DataFrame, days: pl.Series) -> pl.DataFrame:
    ticker, day = pl.col("ticker"), pl.col("date")
    is_misprint = (ticker == _MISPRINTED_TICKER) & (day == days[-40])
    return bars.filter((ticker != _STALE_TICKER) | (day < days[-3])).with_columns(
        close=pl.when(is_misprint).then(-pl.col("close")).otherwise("close")
    )


def _on_own_calendars(bars: pl.DataFrame) -> pl.DataFrame:
    """An exchange that is open on one of NYSE's holidays repeats its last bar."""
    sessions = pl.concat(
        Calendars().sessions(exchange_of(ticker) or NYSE, START, END).select("date", ticker=pl.lit(ticker))
        for ticker in bars["ticker"].unique(maintain_order=True)
    )
    return sessions.join_asof(bars, on="date", by="ticker", check_sortedness=False).select(bars.columns)


def _economy(random: np.random.RandomState) -> pl.DataFrame:
    """Inflation rises and falls back, and rates follow it far enough to invert the curve for a while."""

    def path(days: pl.Series, levels: tuple[float, ...], noise: float) -> Floats:
        smooth = np.interp(np.linspace(0, 1, len(days)), np.linspace(0, 1, len(levels)), levels)
        return smooth + noise * random.standard_normal(len(days))

    months = pl.date_range(dt.date(START.year - 2, 1, 1), END - dt.timedelta(days=45), "1mo", eager=True)
    days = pl.date_range(dt.date(START.year - 1, 1, 1), END, eager=True)
    weekdays = days.filter(days.dt.weekday() <= 5)
    indices = {
        name: (months, 100 * np.exp(np.cumsum(path(months, (2, 2, 1.5, 2.5, peak, 3, 2), 0.4) / 1200)))
        for name, peak in (("CPIAUCSL", 8), ("CPILFESL", 6), ("PCEPI", 7), ("PCEPILFE", 5))
    }
    rates = {
        "DGS2": (weekdays, path(weekdays, (1.5, 1.5, 0.5, 2, 5, 3.2), 0.02)),
        "DGS10": (weekdays, path(weekdays, (2.5, 2.5, 1.8, 2.8, 4.2, 4), 0.02)),
        "DFF": (days, path(days, (1.3, 1.3, 0.2, 1.5, 5.2, 3.5), 0)),
    }
    series = pl.concat(
        pl.DataFrame({"series_id": name, "date": dates, "value": values.round(3)})
        for name, (dates, values) in (indices | rates).items()
    )
    return series.filter((pl.col("series_id") != _OVERDUE_SERIES) | (pl.col("date") < months[-2]))
