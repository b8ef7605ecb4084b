"""A ticker's row for a day or an instant, with the strategies in it, or why it has none."""

import datetime as dt
from dataclasses import dataclass

import polars as pl

from regimes.core.columns import Role
from regimes.core.errors import BadInputError, TooFewBarsError, UnknownTickerError
from regimes.core.labels.market import MACRO_COLUMNS
from regimes.core.labels.stale_rows import stale_rows
from regimes.core.labels.strategies import built_in_strategies
from regimes.core.macro.snapshots import Macro
from regimes.core.markets import US
from regimes.core.money.units import Quoted
from regimes.core.symbols import is_traded, normalise_symbol
from regimes.core.verdict.models import Row, StrategyView, Technical
from regimes.core.verdict.reasons import against_market, latest_history
from regimes.core.vocabulary import Linkage
from regimes.tasks.queries.freshness import nights_after
from regimes.tasks.queries.lookup import directory, similar_tickers
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.declarations import snapshot_columns
from regimes.tasks.warehouse.rates import stored_units

_SUGGESTIONS = 3
_DAY = dt.timedelta(days=1)


@dataclass(frozen=True)
class Listing:
    ticker: str
    name: str | None
    exchange: str | None
    unit: Quoted
    is_unit_plain: bool
    """Whether it goes without saying, as dollars do for a US ticker in a US home."""


def known_tickers(published: Published) -> pl.DataFrame:
    return published.db.frame("FROM tickers ORDER BY ticker")


def find_ticker(published: Published, text: str) -> Listing:
    symbol = normalise_symbol(text)
    for row in known_tickers(published).filter(ticker=symbol).to_dicts():
        unit, home = stored_units(published.db, published.settings, [symbol])[symbol], published.settings.market
        is_plain = {row["exchange"], home.exchange} == {US.exchange} and {unit.code, home.currency} == {US.currency}
        return Listing(symbol, row["name"], row["exchange"], unit, is_plain or not is_traded(symbol))
    close = similar_tickers(directory(published), text)[:_SUGGESTIONS]
    advice = f"did you mean {' or '.join(close)}?" if close else "`regimes scan` lists those that are"
    raise UnknownTickerError(f"the ticker {symbol!r} is not in this home; {advice}")


def row_on(published: Published, ticker: str, day: dt.date) -> Row:
    """The ticker's row on or before `day`, set against the market's."""
    macro = published.require_macro_row(day)
    return _against(published, _newest(published, ticker, day, macro).row(0, named=True), macro)


def row_at(published: Published, listing: Listing, market: Macro) -> Row:
    """The ticker's newest row whose session had closed by the instant of `market`, set against it."""
    macro = market.snapshots.row(0, named=True)
    instant = macro["as_of"]
    today = published.settings.clock.day_of(instant)
    # With no calendar to go by, a day's bar counts from the time of that day's macro row.
    day = today if instant >= published.row_time(today) else today - _DAY
    closed = pl.Series(dtype=pl.Date)
    if listing.exchange:
        sessions = published.settings.calendars.sessions(listing.exchange, today - 30 * _DAY, today + _DAY)
        closed = sessions.filter(pl.col("closes_at") <= instant)["date"]
        unfinished = sessions.filter(pl.col("closes_at") > instant)["date"].head(1)
        day = min([max([day, *closed.tail(1)]), *(session - _DAY for session in unfinished)])
    stored = _newest(published, listing.ticker, day, macro)
    if instant > published.collected_until:
        stale = stale_rows(stored, closed, 1, snapshot_columns(published.db))
        stored = stale.with_columns(stored["date"]) if len(stale) else stored
    row = stored.row(0, named=True)
    row |= _linkage_known(published, row, market.inputs)
    return _against(published, row, macro)


def benchmark_fields(published: Published, row: Row | None) -> Row:
    """Those of `AgainstBenchmark`."""
    market, calendars = published.settings.market, published.settings.calendars
    fields: Row = {"benchmark": market.benchmark, "aligned_with": market.aligned_with}
    if not row or (timing := row["intermarket_divergence"]) not in (Linkage.LAGGING, Linkage.LEADING):
        return fields
    day, exchange = row["price_date"], find_ticker(published, row["ticker"]).exchange or market.exchange
    own, home = (calendars.sessions(each, day - 14 * _DAY, day) for each in (exchange, market.exchange))
    gap = own.join(home, on="date").select((pl.col("closes_at") - pl.col("closes_at_right")).median()).item()
    # The hours can make an earlier market lag, or a later one lead, and not the reverse.
    if gap and (is_earlier := gap < dt.timedelta()) == (timing == Linkage.LAGGING):
        fields["closes_earlier"] = is_earlier
    return fields


def strategy_weights(published: Published) -> dict[str, float]:
    """Of those behind the published labels. None of the user's code runs."""
    built_in = {strategy.name: strategy.weight for strategy in built_in_strategies(published.settings.strategies)}
    return built_in | {name: entry.weight for name, entry in published.settings.own_strategies.items()}


def technical(published: Published, row: Row) -> Technical:
    metrics = [column for column in snapshot_columns(published.db) if column.role == Role.METRIC]
    strategies = {
        name: StrategyView(
            signal=row[f"{name}_signal"],
            confidence=row[f"{name}_confidence"],
            metrics={column.name: row[column.name] for column in metrics if column.strategy == name},
        )
        for name in strategy_weights(published)
    }
    ensemble = {name: row[f"technical_{name}"] for name in ("signal", "score", "confidence")}
    return Technical.model_validate(row | ensemble | {"strategies": strategies})


def _newest(published: Published, ticker: str, day: dt.date, macro: Row) -> pl.DataFrame:
    rows = published.db.frame(
        "FROM regime_snapshots WHERE ticker = $ticker AND date = "
        "(SELECT max(date) FROM regime_snapshots WHERE ticker = $ticker AND date <= $day)",
        ticker=ticker,
        day=day,
    )
    if rows.is_empty() or (
        nights_after(published, rows["date"][0], macro)
        and nights_after(published, rows["price_date"][0], macro) > published.settings.bars.carry_sessions
    ):
        raise why_no_label(published, ticker, day, rows["price_date"].first())
    return rows


def why_no_label(published: Published, ticker: str, day: dt.date, last_labelled: object = None) -> BadInputError:
    db, settings = published.db, published.settings
    bars = db.frame("SELECT ticker, date FROM prices WHERE ticker = $ticker ORDER BY date", ticker=ticker)
    opening = f"{ticker} has no label on {day}"
    if not db.value("SELECT count(*) FROM universe_membership WHERE ticker = $ticker", ticker=ticker):
        return BadInputError(
            f"{opening}: it is not in the universe, which `regimes run --tickers` or `--universe` sets"
        )
    if bars.is_empty():
        return TooFewBarsError(f"{opening}: no valid bar of it is stored; `regimes status` may say why")
    earlier = bars.filter(pl.col("date") <= day)
    if earlier.is_empty():
        return TooFewBarsError(f"{opening}: its first bar is on {bars['date'][0]}")
    last, count = earlier["date"][-1], len(latest_history(earlier, settings.bars.history_gap_days))
    if count < settings.first_label_bar:
        return TooFewBarsError(f"{opening}: a regime needs {settings.first_label_bar} bars, and it had {count}")
    hint = f". Its last label is of {last_labelled}" if last_labelled else ""
    return BadInputError(f"{opening}: its last bar was on {last}, so it may be delisted, renamed or halted{hint}")


def _against(published: Published, row: Row, macro: Row) -> Row:
    """The stored verdict stands when the market is as the row met it, since it came from unrounded figures."""
    met = published.macro_row(row["date"])
    if met and all(met[name] == macro[name] for name in MACRO_COLUMNS if name != "date"):
        return row
    return against_market(row, macro, published.settings.market)


def _linkage_known(published: Published, row: Row, inputs: pl.DataFrame) -> Row:
    """A market that closes earlier has its bar before the benchmark does, and the stored correlations use both."""
    benchmark = published.settings.market.benchmark
    given = {"seen": inputs.filter(input=benchmark)["observation_date"].first() or dt.date.min}
    query = "SELECT count(*) FROM prices WHERE ticker = $benchmark AND date > $seen AND date <= $day"
    if not published.db.value(query, benchmark=benchmark, day=row["price_date"], **given):
        return {}
    query = (
        "SELECT arg_max(intermarket_divergence, date) FROM regime_snapshots WHERE ticker = $ticker AND date <= $seen"
    )
    return {"intermarket_divergence": published.db.value(query, ticker=row["ticker"], **given) or "unknown"}
