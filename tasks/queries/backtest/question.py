"""From a screen and the rules of trading it to a `Backtest`."""

import datetime as dt
from dataclasses import asdict

import numpy as np
import polars as pl

from regimes.core.backtest import summary
from regimes.core.backtest.edge import measure_edge
from regimes.core.backtest.equity import equity_curve
from regimes.core.backtest.market import MarketBars
from regimes.core.backtest.rules import TradingRules, read_exit
from regimes.core.backtest.trades import IS_OPEN, trade
from regimes.core.errors import BadInputError
from regimes.tasks.queries.backtest.result import Backtest
from regimes.tasks.queries.backtest.screening import Screening, screen_history
from regimes.tasks.queries.formulas.reading import read_condition
from regimes.tasks.queries.past_days import benchmark_closes
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.history import checked_period, tried
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.selection import Selection, Texts, about_conditions, is_tradable_by_default
from regimes.tasks.warehouse.benchmark import missing_benchmark
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.rates import stored_units
from regimes.tasks.warehouse.universe import members_on

IS_SHORT = {"long": False, "short": True}


def backtest(
    published: Published,
    screen: str | None = None,
    *,
    where: Texts = (),
    start: dt.date | None = None,
    end: dt.date | None = None,
    hold: int = TradingRules.hold,
    exit_where: str | None = None,
    stop: float | str | None = None,
    trail: float | str | None = None,
    target: float | str | None = None,
    short: bool | None = None,
    max_positions: int | None = None,
    sort: str | None = None,
    cost_bp: float = TradingRules.cost_bp,
    tradable: bool | None = None,
    remember: bool = True,
) -> Backtest:
    """Trades each hit from `start` on, and reads nothing after `end`. `sort` decides when `max_positions` binds.

    `stop`, `trail` and `target` are each "8%", 0.08 or "2atr".
    Each hit is traded on the screen's own side, unless `short` says which.
    `tradable` is as in a ranked scan. It narrows the random picks too, so that like is compared with like.
    `remember` counts this among the variants tried, which is all that it writes to the home.
    """
    tradable = is_tradable_by_default(published) if tradable is None else tradable
    db, selection = published.db, Selection(published, screen, where, sort, tradable)
    if not screen and not where:
        raise BadInputError(f"name a screen, or give --where. The screens are: {', '.join(all_screens(published))}")
    if sort and not max_positions:
        raise BadInputError("--sort decides only when --max-positions limits the trades")
    short = IS_SHORT.get(selection.screen.side) if short is None else short
    levels = {name: read_exit(name, given) for name, given in {"stop": stop, "trail": trail, "target": target}.items()}
    rules = TradingRules(hold, short=short, max_positions=max_positions, cost_bp=float(cost_bp), **levels)
    side = selection.screen.side_sql if short is None else "'short'" if short else "'long'"
    leaving = None if exit_where is None else read_condition(published, exit_where)
    screening = Screening(
        selection, leaving, selection.side if short is None else None, selection.order if max_positions else ()
    )
    first, last = checked_period(published, start, end)

    tickers, benchmark = published.universe, published.settings.market.benchmark
    market, hits = screen_history(published, screening, rules, first, last)
    made, left_out = trade(market, hits, rules)
    curve = summary.beside_benchmark(equity_curve(market, made, rules), benchmark_closes(published))
    members, departed = _members_and_departures(db, market, tickers, last)
    del market
    made = _described(db, made, tickers)
    closed = made.remove(IS_OPEN)
    choices = asdict(rules) | screening.keys | {"end": curve["date"].last() if last < published.date else None}
    findings = [*missing_benchmark(db, benchmark, last), *(about_conditions([leaving]) if leaving else [])]
    formulas = screening.formulas
    return Backtest(
        **tried(published, selection, formulas, (first, last), choices, end=end, remember=remember, findings=findings),
        exit_condition=exit_where,
        rules=rules,
        side=side.strip("'") if short is not None else side,
        edge=measure_edge(closed, published.current_settings.scorecard),
        trades=closed,
        open_trades=made.filter(IS_OPEN),
        left_out=left_out.with_columns(ticker=tickers["ticker"].gather(left_out["ticker"])),
        benchmark=benchmark,
        currencies=_currencies(published, [benchmark, *made["ticker"].unique()]),
        equity=curve,
        performance=summary.performance(curve, benchmark),
        by_year=summary.by_year(closed, curve),
        by_regime=summary.by_state(closed, "regime"),
        by_market_regime=summary.by_state(closed, "market_regime"),
        tickers=members,
        departed=departed,
        names_tickers=not {"ticker", "name"}.isdisjoint(selection.condition.columns),
    )


def _currencies(published: Published, tickers: list[str]) -> tuple[str, ...]:
    units = stored_units(published.db, published.settings)
    return tuple(sorted({units[ticker].currency for ticker in tickers if ticker in units}))


def _members_and_departures(db: Database, market: MarketBars, tickers: pl.DataFrame, last: dt.date) -> tuple[int, int]:
    members = np.flatnonzero(np.bincount(market.ticker[market.is_member]))
    final_bars = np.searchsorted(market.ticker, members, side="right") - 1
    has_stayed = tickers["ticker"].gather(members).is_in(members_on(db, last)).to_numpy()
    return len(members), int((market.has_stopped[final_bars] | ~has_stayed).sum())


def _described(db: Database, trades: pl.DataFrame, tickers: pl.DataFrame) -> pl.DataFrame:
    """With their tickers' names, and the regimes, `is_liquid` and doubt of the signal's day.

    A trade with no doubt there is `repaired` if such a bar comes before it ends.
    """
    trades = trades.with_columns(ticker=tickers["ticker"].gather(trades["ticker"])).drop("entry_bar", "is_exit_at_open")
    query = """
        WITH market AS (
            SELECT days.date, market_regime FROM (SELECT DISTINCT date FROM signals) AS days
            ASOF JOIN macro_snapshots ON days.date >= macro_snapshots.date
        ), repairs AS (
            SELECT place, min(bar.date) AS repaired_on, any_value(bar_doubt) AS repair
            FROM signals JOIN prices AS bar USING (ticker)
            WHERE bar_doubt = 'repaired' AND bar.date BETWEEN entry_date AND exit_date GROUP BY place
        )
        SELECT regime, market_regime, is_liquid, coalesce(doubt, repair) AS doubt,
            coalesce(doubt_date, repaired_on) AS doubt_date
        FROM signals JOIN regime_snapshots USING (ticker, date) LEFT JOIN market USING (date)
        LEFT JOIN repairs USING (place) ORDER BY place
    """
    signals = trades.select("ticker", "entry_date", "exit_date", date="signal_date").with_row_index("place")
    return trades.hstack(db.frame(query, signals=signals))
