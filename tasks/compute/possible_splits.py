"""The members that are in doubt on a run's day, each with the line of `[bars.splits]` that settles it."""

import datetime as dt

import polars as pl

from regimes.core.bars.jumps import likely_ratio, split_line
from regimes.core.figures.doubt import DOUBT_BARS
from regimes.core.risk.price import TRADABLE
from regimes.core.settings import BarSettings
from regimes.core.vocabulary import Doubt
from regimes.tasks.home.journal import PossibleSplits
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.prices import whole_histories
from regimes.tasks.warehouse.universe import members_on

_TICKERS_SHOWN = 10
_JUMPS_SHOWN = 3
# A market that is shut on the run's day has its newest row within so many days.
_SHUT_DAYS = 14


def find_possible_splits(db: Database, settings: BarSettings, day: dt.date) -> PossibleSplits | None:
    """Those that may be tradable come first, and then the newest."""
    tickers = db.column(
        f"""
        SELECT ticker FROM (
            SELECT ticker, doubt, doubt_date, coalesce({TRADABLE}, true) AS is_tradable
            FROM regime_snapshots WHERE ticker IN $members AND date BETWEEN $first AND $day
            QUALIFY date = max(date) OVER (PARTITION BY ticker)
        ) WHERE doubt = $doubt ORDER BY is_tradable DESC, doubt_date DESC, ticker
        """,
        members=members_on(db, day),
        first=day - dt.timedelta(days=_SHUT_DAYS),
        day=day,
        doubt=Doubt.POSSIBLE_SPLIT.value,
    )
    if not tickers:
        return None
    bars = whole_histories(db, tickers[:_TICKERS_SHOWN]).filter(pl.col("date") <= day)
    lines = {ticker: _line(ticker, bars.filter(ticker=ticker), settings) for ticker in tickers[:_TICKERS_SHOWN]}
    return PossibleSplits(tickers=len(tickers), lines=lines, has_table=bool(settings.splits))


def _line(ticker: str, bars: pl.DataFrame, settings: BarSettings) -> str:
    """It keeps what the user has said of the ticker's other days, since TOML takes one line for a key."""
    before, reach = pl.col("close").shift(), settings.split_search_bars or 1
    listed = pl.when(pl.col("split") > 0).then("split")
    jumps = (
        bars.with_columns(
            gap=before / pl.col("open"),
            fall=before / pl.col("close"),
            listed=pl.coalesce(listed.backward_fill(reach), listed.forward_fill(reach)),
        )
        .tail(DOUBT_BARS)
        .filter(bar_doubt=Doubt.POSSIBLE_SPLIT.value)
        .tail(_JUMPS_SHOWN)
        .rows(named=True)
    )

    def entry(ratios: dict[dt.date, float]) -> str:
        return split_line(ticker, settings.splits.get(ticker, {}) | ratios)

    likely = {jump["date"]: likely_ratio(jump["gap"], jump["fall"], jump["listed"]) for jump in jumps}
    moves = ", ".join(f"{1 / jump['fall'] - 1:+,.0%}" for jump in jumps)
    return f"{entry(likely)}  # {moves}; if that was real: {entry(dict.fromkeys(likely, 1))}"
