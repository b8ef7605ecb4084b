"""The benchmark's stored bars, or the finding that there are none. Being no member, it may have no snapshots."""

import datetime as dt

import polars as pl

from regimes.core.findings import Finding, Kind
from regimes.core.symbols import is_likely_name
from regimes.core.vocabulary import Doubt
from regimes.tasks.warehouse.database import Database


def benchmark_bars(db: Database, benchmark: str) -> pl.DataFrame:
    """Each `date`, `close` and `adj_close`, and in `is_split` whether the bar is a possible split."""
    query = """
        SELECT date, close, adj_close, bar_doubt IS NOT DISTINCT FROM $split AS is_split
        FROM prices WHERE ticker = $benchmark ORDER BY date
    """
    return db.frame(query, benchmark=benchmark, split=Doubt.POSSIBLE_SPLIT.value)


def missing_benchmark(db: Database, benchmark: str, day: dt.date = dt.date.max) -> list[Finding]:
    """For whatever is blank because it has no bar by `day`."""
    values = {"benchmark": benchmark}
    if first := db.value("SELECT min(first_date) FROM tickers WHERE ticker = $benchmark AND bars > 0", **values):
        return [Finding(Kind.NO_BENCHMARK, known=first, values=values, case="later")] if first > day else []
    stored = db.column("SELECT ticker FROM tickers WHERE bars > 0 ORDER BY ticker")
    if likely := next((symbol for symbol in stored if is_likely_name(symbol, benchmark)), None):
        return [Finding(Kind.NO_BENCHMARK, values=values | {"likely": likely}, case="likely")]
    return [Finding(Kind.NO_BENCHMARK, values=values)]
