"""Days like a given one, what followed them, and what that has been worth: all as it was known on the day."""

import datetime as dt

import polars as pl

from regimes.core.macro.similar import OUTCOMES, benchmark_days
from regimes.core.risk.terms import QUARTER
from regimes.core.verdict.models import SimilarDays
from regimes.core.verdict.similar_wording import likeness, record_in_words
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.benchmark import benchmark_bars

_SEEN = "FROM macro_inputs WHERE input = $benchmark AND date <= $day ORDER BY date"


def similar_to(published: Published, instant: dt.datetime) -> SimilarDays:
    """For the last day whose row was complete by `instant`."""
    # Imported here because SciPy comes with it, which only a verdict should wait for.
    from regimes.core.evidence.similar import LEAST_DAYS, record, tested_days

    db, benchmark = published.db, published.settings.market.benchmark
    day = db.value("SELECT max(date) FROM macro_snapshots WHERE as_of <= $instant", instant=instant)
    seen = db.frame(_SEEN, benchmark=benchmark, day=day)
    bars = benchmark_bars(db, benchmark).filter(pl.col("date") <= pl.lit(seen["observation_date"].last(), pl.Date))
    history = benchmark_days(bars, seen, published.settings)
    similar = db.frame("FROM similar_days WHERE date <= $day", day=day)
    days, tested = similar.filter(pl.col("date") == pl.lit(day, pl.Date)).sort("rank"), tested_days(similar, history)
    found = SimilarDays.model_validate(
        {
            "date": day,
            "price_date": history["bar"].last(),
            "days": days.to_dicts(),
            "figures_left_out": days["figures_left_out"].to_list()[0] if len(days) else (),
            "median": days.select(pl.col(OUTCOMES).median().round(6)).row(0, named=True),
            "usual": {name: history[f"usual_{name}"].round(6).last() for name in OUTCOMES},
            "tested_days": len(tested),
            "tested_from": tested["date"].first(),
            "record": record(tested),
        }
    )
    words = {"summary": likeness(found, benchmark), "record_summary": record_in_words(found, LEAST_DAYS)}
    return found.model_copy(update=words)


def paths_after(published: Published, days: tuple[dt.date, ...]) -> list[list[float]]:
    """For each similar day, the benchmark's return from the next close, on each bar up to `forward_return_63`."""
    bars = benchmark_bars(published.db, published.settings.market.benchmark)
    closes = (bars.filter(pl.col("date") > day)["adj_close"].head(QUARTER + 1) for day in days)
    return [(path / path[0] - 1).round(6).to_list() for path in closes]
