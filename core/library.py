"""The library's entry points, which take bars as people hold them: in Polars or pandas, loosely named."""

import datetime as dt
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from regimes.core.bars.adjust import Basis, adjust
from regimes.core.bars.bad_prints import find_bad_prints
from regimes.core.bars.filler import find_filler, implied_exchanges, with_idleness
from regimes.core.bars.histories import PREVIOUS_CLOSE, number_bars
from regimes.core.bars.left_out import with_events_of
from regimes.core.bars.repeats import mark_superseded
from regimes.core.bars.spacing import refuse_longer_than_daily
from regimes.core.bars.validity import QualitySettings, with_validity
from regimes.core.batches import in_batches
from regimes.core.calendars import Calendars
from regimes.core.clock import Clock
from regimes.core.earnings.reports import of_days
from regimes.core.errors import BadInputError, TooFewBarsError
from regimes.core.labels.snapshots import Market, label_bars
from regimes.core.labels.strategies import Strategy
from regimes.core.labels.thresholds import GROUPS, NAMED_EXCHANGES, group_thresholds, unknown_groups
from regimes.core.markets import US, market_of_most
from regimes.core.method import Method
from regimes.core.money.rates import Rates
from regimes.core.money.units import quoted_unit
from regimes.core.risk.forecast import ForecastDrivers, newest_drivers
from regimes.core.risk.terms import FEWEST_RETURNS
from regimes.core.schemas import BAR_VALUES, BARS, MARKED_BARS, RATES
from regimes.core.settings import MarketSettings
from regimes.core.symbols import SPY, VIX, exchange_of, normalise_symbol
from regimes.core.vocabulary import MarketRegime

if TYPE_CHECKING:
    import pandas as pd

    Frame: TypeAlias = pl.DataFrame | pd.DataFrame

_BATCH_BARS = 600_000
_CALENDARS, _QUALITY = Calendars(), QualitySettings()
_SYNONYMS = {"symbol": "ticker", "dividends": "dividend", "stock_splits": "split", "index": "date"}


@dataclass(frozen=True)
class Detection:
    """One ticker's regime on its newest bar, with the figures behind it."""

    date: dt.date
    regime: MarketRegime
    confirmed_regime: MarketRegime | None
    trend_direction: str
    strategy: str
    volatility: float
    adx: float
    hurst: float | None
    hurst_percentile: float | None
    cumulative_return: float
    rsi: float | None
    rsi_signal: str | None
    technical_score: float | None
    technical_signal: str | None
    volatility_forecast: float | None = None
    fall_odds: float | None = None
    var_1d: float | None = None
    var_21d: float | None = None
    forecast_basis: str | None = None
    is_trading: bool = True
    doubt: str | None = None
    doubt_date: dt.date | None = None


def compute_snapshots(
    bars: "Frame",
    method: Method | None = None,
    *,
    benchmark: "Frame | None" = None,
    spy: "Frame | None" = None,
    vix: "Frame | None" = None,
    macro: pl.DataFrame | None = None,
    strategies: Sequence[Strategy] = (),
    earnings: "Frame | None" = None,
    currencies: Mapping[str, str] = {},
    rates: "Frame | None" = None,
    groups: Mapping[str, str] = {},
) -> pl.DataFrame:
    """The snapshot of each ticker and date, from each ticker's 61st valid bar.

    `bars` needs `date` and `close`, and may have `ticker`, `open`, `high`, `low`, `adj_close`, `volume` and
    `split`. Invalid bars, holiday filler and bad prints are skipped. The labels against the market are unknown without
    the `benchmark`'s bars, which `spy` can give while that is SPY, and the macro snapshots. The risk forecast of US
    tickers is better with the VIX's bars. `strategies` join the five built-in ones. `earnings` has the `date` of each
    past report, and its `ticker` if the bars have one. Liquidity is in the method's currency, by default that of
    most tickers. `currencies` states tickers' own, and `rates` has the columns of the table `exchange_rates`.
    `groups` has tickers' groups, for `regime.volatility_thresholds`. Coins and currencies are known by their symbols.
    """
    method = method or Method()
    if spy is not None and (benchmark is not None or method.market.benchmark != SPY):
        raise BadInputError(f"give the bars of {method.market.benchmark} as `benchmark`, and no `spy`")
    tidy = _tidy(bars)
    market = _market(tidy, method, vix, benchmark if spy is None else spy)
    if macro is not None:
        # Rows that were saved when every benchmark was SPY have only its direction.
        rows = macro if "benchmark_direction" in macro else macro.rename({"spy_direction": "benchmark_direction"})
        market = replace(market, macro=rows)
    market = market if earnings is None else replace(market, earnings=_reports(earnings))
    usual = market_of_most({ticker: exchange_of(normalise_symbol(ticker)) for ticker in tidy["ticker"].unique()})
    own = method.market.with_defaults(currency=usual.currency, exchange=usual.exchange)
    market = _with_money(tidy, own, market, currencies, rates)
    # Without a benchmark of their own, tickers are set against SPY and QQQ, as in a US home.
    judged_in = own if benchmark is not None else method.market.with_defaults(currency=usual.currency)
    method = method.model_copy(update={"market": judged_in})
    market = replace(market, thresholds=_thresholds(tidy, method, groups))
    sizes = dict(tidy["ticker"].rle().struct.unnest().select("value", "len").rows())
    snapshots, start = [], 0
    for tickers in in_batches(sizes, _BATCH_BARS) or [[]]:
        size = sum(sizes[ticker] for ticker in tickers)
        snapshots.append(label_bars(_adjusted(tidy.slice(start, size), method), method, market, strategies))
        start += size
    return pl.concat(snapshots)


def detect_regime(
    bars: "Frame", method: Method | None = None, *, vix: "Frame | None" = None, group: str | None = None
) -> Detection:
    """One ticker's regime on its newest valid bar, as one of `group`. Raises `TooFewBarsError` under 61 bars."""
    method = method or Method()
    adjusted = _of_one_ticker(bars, method, "detect_regime takes one ticker's bars; compute_snapshots takes many")
    positions = number_bars(adjusted, method.bars.history_gap_days)["position"]
    count = positions[-1] + 1 if len(positions) else 0
    if count < method.first_label_bar:
        raise TooFewBarsError(f"a regime needs {method.first_label_bar} valid bars in a row, but there are {count}")
    own = {adjusted["ticker"][0]: group} if group else {}
    market = replace(_market(adjusted, method, vix), thresholds=_thresholds(adjusted, method, own))
    row = label_bars(adjusted, method, market).row(-1, named=True)
    row |= {name: MarketRegime(row[name]) for name in ("regime", "confirmed_regime") if row[name]}
    return Detection(**{field.name: row[field.name] for field in fields(Detection)})


def explain_forecast(bars: "Frame", method: Method | None = None, *, vix: "Frame | None" = None) -> ForecastDrivers:
    """What drives one ticker's forecast on its newest valid bar. Raises `TooFewBarsError` under 61 bars."""
    method = method or Method()
    adjusted = _of_one_ticker(bars, method, "explain_forecast takes one ticker's bars")
    market = _market(adjusted, method, vix)
    drivers = None if adjusted.is_empty() else newest_drivers(adjusted, method, market.closes, market.exchanges)
    if drivers is None:
        raise TooFewBarsError(f"a forecast needs {FEWEST_RETURNS + 1} valid bars in a row")
    return drivers


def adjusted_bars(bars: "Frame", method: Method) -> pl.DataFrame:
    """The valid ones as `MARKED_BARS`, sorted by ticker and date."""
    return _adjusted(_tidy(bars), method)


def _market(bars: pl.DataFrame, method: Method, vix: "Frame | None", benchmark: "Frame | None" = None) -> Market:
    closes = {} if benchmark is None else {method.market.benchmark: adjusted_bars(benchmark, method)}
    if vix is None:
        return Market(closes)
    closes[VIX] = _of_one_ticker(vix, method, "`vix` holds the bars of several tickers")
    # The exchanges only decide whose forecast reads the VIX.
    return Market(closes, exchanges=implied_exchanges(with_idleness(bars), _CALENDARS, _QUALITY))


def _thresholds(bars: pl.DataFrame, method: Method, stated: Mapping[str, str]) -> dict[str, float]:
    if not method.regime.volatility_thresholds:
        return {}
    exchanges = [(ticker, "exchange", exchange_of(normalise_symbol(ticker))) for ticker in bars["ticker"].unique()]
    groups = pl.DataFrame([*exchanges, *((one, "own", name) for one, name in stated.items())], GROUPS, orient="row")
    # Not refused, since one method may serve many calls, each with some of the groups.
    for finding in unknown_groups(groups, method.regime, also=NAMED_EXCHANGES.values()):
        warnings.warn(finding.message, stacklevel=3)
    return group_thresholds(groups, method.regime)


def _with_money(
    bars: pl.DataFrame, own: MarketSettings, market: Market, stated: Mapping[str, str], rates: "Frame | None"
) -> Market:
    symbols = {ticker: normalise_symbol(ticker) for ticker in bars["ticker"].unique()}
    exchanges = {ticker: exchange_of(symbol) for ticker, symbol in symbols.items()}
    if own.currency != US.currency:
        exchanges = implied_exchanges(with_idleness(bars), _CALENDARS, _QUALITY) | {"": None}
    units = {one: quoted_unit(symbol, exchanges[one], stated.get(one), own.currency) for one, symbol in symbols.items()}
    known = Rates() if rates is None else Rates(_rates(rates), Clock.usual(own.exchange).cutoffs)
    return replace(market, units=units, rates=known)


def _rates(rates: "Frame") -> pl.DataFrame:
    frame = _named(rates, "rates", set(RATES))
    try:
        rows = frame.with_columns(_day(frame)).select(RATES.names()).cast(RATES)
    except pl.exceptions.PolarsError as error:
        raise BadInputError(f"rates need dates in `date` and numbers in `rate`: {error}") from error
    return rows.drop_nulls().filter(pl.col("rate") > 0, pl.col("rate").is_finite())


def _reports(earnings: "Frame") -> pl.DataFrame:
    frame = _named(earnings, "earnings", {"date"})
    try:
        days = frame.select(_day(frame), ticker=pl.col("ticker").cast(pl.String) if "ticker" in frame else pl.lit(""))
    except pl.exceptions.PolarsError as error:
        raise BadInputError(f"earnings need dates in `date`: {error}") from error
    return of_days(days.drop_nulls())


def _day(frame: pl.DataFrame) -> pl.Expr:
    return pl.col("date").str.to_date("%Y-%m-%d") if frame["date"].dtype == pl.String else pl.col("date").dt.date()


def _of_one_ticker(bars: "Frame", method: Method, refusal: str) -> pl.DataFrame:
    adjusted = adjusted_bars(bars, method)
    if adjusted["ticker"].n_unique() > 1:
        raise BadInputError(refusal)
    return adjusted


def _adjusted(bars: pl.DataFrame, method: Method) -> pl.DataFrame:
    given = bars.rename({"adj_close": "source_adj_close"}).with_columns(basis=pl.lit(Basis.AS_GIVEN.value))
    return adjust(given.filter(~find_bad_prints(given, method.bars)), method.bars).select(MARKED_BARS.names())


def _tidy(bars: "Frame") -> pl.DataFrame:
    """Valid bars under the standard names, sorted by ticker and date."""
    frame = _named(bars, "bars", {"date", "close"})
    absent = {name: pl.col("close") for name in ("open", "high", "low")}
    absent |= {
        "ticker": pl.lit(""),
        **dict.fromkeys(("adj_close", "volume", "dividend", "split"), pl.lit(None)),
    }
    frame = frame.with_columns(**{name: value for name, value in absent.items() if name not in frame.columns})
    date = _day(frame)
    try:
        frame = frame.select(pl.col("ticker").cast(pl.String), date, pl.col(BAR_VALUES).cast(pl.Float64).fill_nan(None))
    except pl.exceptions.PolarsError as error:
        raise BadInputError(f"bars need dates in `date` and numbers in the price columns: {error}") from error

    frame = with_validity(frame.lazy(), _QUALITY).with_columns(_possible_events()).collect()
    invalid, frame = frame.filter(~pl.col("is_valid")), frame.filter("is_valid")
    refuse_longer_than_daily(frame)
    ticker, day = pl.col("ticker"), pl.col("date")
    is_in_order = (ticker > ticker.shift()) | ((ticker == ticker.shift()) & (day > day.shift()))
    if not frame.select(is_in_order.all()).item():
        frame = mark_superseded(frame.sort("ticker", "date")).filter(~pl.col("is_superseded"))
        if len(conflicts := frame.filter(~is_in_order)):
            raise BadInputError(f"bars hold different values for {conflicts['ticker'][0]} {conflicts['date'][0]}")
    frame = with_idleness(frame.select(BARS.names()))
    if len(filler := find_filler(frame, _CALENDARS, _QUALITY)):
        frame = frame.join(filler, on=["ticker", "date"], how="anti", maintain_order="left")
    left_out = pl.concat(rows.select("ticker", "date", "split") for rows in (invalid, filler)).sort("ticker", "date")
    return with_events_of(frame, left_out.with_columns(dividend=0.0))


def _possible_events() -> list[pl.Expr]:
    """Without those that a run quarantines. A ratio of 1 is no split."""
    dividend, split = pl.col("dividend"), pl.col("split")
    return [
        pl.when(dividend >= 0, dividend < pl.coalesce(PREVIOUS_CLOSE, "close")).then(dividend),
        pl.when(split > 0, split != 1, split.is_finite()).then(split),
    ]


def _named(bars: "Frame", what: str, needed: set[str]) -> pl.DataFrame:
    if not isinstance(bars, pl.DataFrame):
        if bars.columns.nlevels > 1:
            raise BadInputError(f"{what} have two levels of columns: stack the tickers into rows first")
        has_date = any(str(name).lower() == "date" for name in bars.columns)
        bars = pl.from_pandas(bars if has_date else bars.reset_index())
    names = {name: name.strip().lower().replace(" ", "_") for name in bars.columns}
    names = {
        name: plain if _SYNONYMS.get(plain) in names.values() else _SYNONYMS.get(plain, plain)
        for name, plain in names.items()
    }
    frame = bars.rename(names)
    if missing := needed - set(frame.columns):
        raise BadInputError(f"{what} lack the column {' and '.join(sorted(missing))}")
    return frame
