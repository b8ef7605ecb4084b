"""Reads the bars behind some formulas, a batch of tickers at a time, and works out what looks back."""

import datetime as dt
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import polars as pl

from regimes.core.backtest.fills import real_opens
from regimes.core.bars.histories import number_bars
from regimes.core.batches import spread
from regimes.core.calendars import CALENDAR_YEAR
from regimes.core.errors import BadInputError
from regimes.core.figures.doubt import DOUBT_BARS
from regimes.core.figures.indicator import newest_on, recent_on
from regimes.core.figures.looking_back import percentile
from regimes.tasks.queries.doubt import IS_POSSIBLE_SPLIT
from regimes.tasks.queries.formulas.evaluation import Evaluator, Past
from regimes.tasks.queries.formulas.formula import Formula, Step, distinct, inputs_of
from regimes.tasks.queries.formulas.market import market_rows
from regimes.tasks.queries.past_days import IN_BATCH, IS_SPLIT, batches, of_batch
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.benchmark import benchmark_bars, missing_benchmark
from regimes.tasks.warehouse.database import Database, identifier

Batch = tuple[pl.DataFrame, pl.DataFrame]

TODAYS_DETAILS = ("name", "sector", "industry", "kind", "exchange", "quoted_in", "is_currency_assumed")
_STRENGTH, _BENCHMARK = "relative_strength", "benchmark_close"
_QUOTED = ("open", "high", "low", "close", "volume")
_NOT_IN_SNAPSHOTS = ("ticker", "date", "close", "volume", *TODAYS_DETAILS, _STRENGTH)
# Few exchanges trade on fewer days of a year.
_DAYS_A_BAR = CALENDAR_YEAR / 240
# One number sorts and joins faster than two columns.
_PLACE = (pl.col("ticker").cast(pl.Int64) * 2**32 + pl.col("date").to_physical()).alias("place")
_PRICE_FACTOR = pl.col("adj_close") / pl.col("close")
_SPLITS_SO_FAR = (
    pl.when("has_split").then(_PRICE_FACTOR / _PRICE_FACTOR.shift()).fill_null(1).cum_prod().over("history")
)
# A bar with no volume has the factor of the one before, apart from a split that its prices show.
_CARRIED = (pl.col("adj_volume") / pl.col("volume") * _SPLITS_SO_FAR).fill_nan(None).forward_fill()
_VOLUME_FACTOR = _CARRIED.fill_null(1) / _SPLITS_SO_FAR
_IN_BATCH = f"{IN_BATCH} AND date BETWEEN $since AND $last"
_JOINS = {
    "snapshot.": f"""LEFT JOIN (
        FROM regime_snapshots WHERE {_IN_BATCH} AND NOT is_stale
    ) AS snapshot USING (ticker, date)""",
    "filled.": f"""LEFT JOIN (
        SELECT DISTINCT ticker, date FROM quality_warnings
        WHERE {_IN_BATCH} AND check_name IN ('filled_price', 'stand_in_close')
    ) AS filled USING (ticker, date)""",
    "stay.": """
        LEFT JOIN member_spells AS stay ON stay.ticker = bar.ticker AND date BETWEEN stay.start_date AND stay.end_date
    """,
}
_OF_A_BAR = {
    **{name: f"bar.{name}" for name in (*_QUOTED, "adj_close", "adj_volume", "is_split")},
    "has_split": "coalesce(bar.split > 0 OR bar.repair = 'split', false)",
    "is_filled": "filled.ticker IS NOT NULL",
    "is_labelled": "snapshot.ticker IS NOT NULL",
    "is_member": "snapshot.ticker IS NOT NULL AND stay.ticker IS NOT NULL",
}
# For a ticker that has missed many days, the usual stretch of the calendar holds too few bars.
_FURTHER_BACK = """
    WITH short AS (
        SELECT ticker FROM prices WHERE date BETWEEN $usual AND $last
        GROUP BY ticker HAVING count(*) FILTER (date < $first) < $bars AND max(date) >= $first
    )
    SELECT ticker, list_min(max(date, $bars)) AS since FROM prices
    WHERE date < $first AND ticker IN (
        SELECT ticker FROM tickers SEMI JOIN short USING (ticker) SEMI JOIN asked USING (ticker)
        WHERE first_date < $usual
    )
    GROUP BY ticker
"""


@contextmanager
def read_inputs(
    published: Published,
    formulas: Sequence[Formula],
    first: dt.date,
    last: dt.date,
    *,
    tickers: Collection[str] | None = None,
    of_bars: Collection[str] = (),
) -> Iterator[Iterator[Batch]]:
    """For each batch, its bars from `first` to `last` in order, and beside them the formulas' inputs by their keys.

    The bars have `ticker` as a number, `date`, the number of their `history`, and those of `_OF_A_BAR` asked for.
    """
    db, everyone, inputs = published.db, published.universe, inputs_of(formulas)
    asked = everyone if tickers is None else everyone.filter(pl.col("ticker").is_in(list(tickers)))
    needs = [need for formula in inputs for need in formula.sources()]
    sources, warmup = distinct(source for source, _ in needs), max((bars for _, bars in needs), default=0)
    asked = _with_starts(db, asked, first, last, warmup)
    earliest = asked.select(pl.col("since").min()).item() or first
    looked_back = {source.key for source, bars in needs if bars}
    ranks = {
        source.key: _ranks(published, source, earliest if source.key in looked_back else first, last)
        for source in sources
        if source.step is Step.RANK_OF or source.key == _STRENGTH
    }
    reader = _Reader(published, sources, ranks, of_bars)
    usual = asked.select(pl.col("since").max()).item() or first
    sized = asked.with_columns(pl.col("bars").clip(upper_bound=(last - usual).days * 5 // 7 + 1))
    # An empty batch still gives the columns their types.
    jobs = (batch.select("ticker", "number", "since") for batch in batches(sized) or [sized])

    def worked_out(bars: pl.DataFrame, rows: pl.DataFrame, past: Past) -> Batch:
        value, is_asked = Evaluator(db, rows, past), bars["date"] >= first
        return bars.filter(is_asked), pl.DataFrame([value(each).filter(is_asked) for each in inputs])

    # The next batch is read on a thread, which must end before the file is closed.
    with closing(spread(partial(reader.read, last=last), jobs)) as under_way:
        yield (worked_out(*wait()) for _, wait in under_way)


def _with_starts(db: Database, tickers: pl.DataFrame, first: dt.date, last: dt.date, bars: int) -> pl.DataFrame:
    """Adds the day `since` which each has so many bars before `first`, or all that it has."""
    if not bars:
        return tickers.with_columns(since=first)
    usual = dt.date.fromordinal(max(first.toordinal() - round((bars + 5) * _DAYS_A_BAR), 1))
    further = db.frame(_FURTHER_BACK, asked=tickers.select("ticker"), usual=usual, first=first, last=last, bars=bars)
    return tickers.join(further, "ticker", "left", maintain_order="left").with_columns(pl.col("since").fill_null(usual))


def _ranks(published: Published, rank: Formula, first: dt.date, last: dt.date) -> pl.DataFrame:
    """Each `place` that has this rank, in order. It takes the whole universe, so it cannot go by batch."""
    if rank.step is not Step.RANK_OF:
        return _strength(published, first, last).select(_PLACE, value=_STRENGTH).sort("place")
    (of,), days = rank.parts, published.db.frame("FROM days_ranked($first, $last)", first=first, last=last)
    tests, parts = [Formula(Step.COLUMN, name) for name in ("exchange", "is_liquid", "doubt")], []
    since = days.select(pl.col("date").min()).item() or first
    with read_inputs(published, [of, *tests], since, last, of_bars=["is_member"]) as read:
        for bars, rows in read:
            is_ranked = bars["is_member"] & rows.select(pl.col("is_liquid") & ~IS_POSSIBLE_SPLIT).to_series()
            values = Evaluator(published.db, rows).numbers(of, rank)
            ranked = bars.select("ticker", "date", rows["exchange"], value=values).filter(is_ranked).drop_nulls("value")
            parts.append(
                ranked.join(days, ["exchange", "date"], nulls_equal=True, maintain_order="left").drop("exchange")
            )
    percentiles = pl.concat(parts).with_columns(percentile(pl.col("value")).over("ranked_on").alias("value"))
    return percentiles.filter(pl.col("date") == pl.col("ranked_on")).select(_PLACE, "value")


def _strength(published: Published, first: dt.date, last: dt.date) -> pl.DataFrame:
    """A year at a time, which bounds the memory."""
    query = (
        f"SELECT number AS ticker, date, {_STRENGTH} FROM strength_between($first, $last) JOIN numbers USING (ticker)"
    )
    db, numbers = published.db, published.universe.select("ticker", "number")
    oldest = db.value("SELECT min(first_date) FROM tickers")
    spans = [
        {"first": max(first, dt.date(year, 1, 1)), "last": min(last, dt.date(year, 12, 31))}
        for year in range(min(max(first, oldest), last).year, last.year + 1)
    ]
    return pl.concat(db.frame(query, numbers=numbers, **span) for span in spans)


class _Reader:
    def __init__(
        self,
        published: Published,
        sources: Sequence[Formula],
        ranks: dict[str, pl.DataFrame],
        of_bars: Collection[str],
    ) -> None:
        self.published, self.everyone, self.sources, self.ranks = published, published.universe, sources, ranks
        names = {source.key: source.step for source in sources}
        self.market = market_rows(published, names)
        elsewhere = {*_NOT_IN_SNAPSHOTS, *self.market.columns}
        self.stored = [name for name, step in names.items() if step is Step.COLUMN and name not in elsewhere]
        self.quoted = [name for name in _QUOTED if name in names and name not in self.stored]
        wanted = {"close", "adj_close", *self.quoted, *of_bars}
        wanted |= {"adj_volume", "has_split"} if "volume" in self.quoted else set()
        wanted |= {"high", "low", "is_filled"} if "open" in self.quoted else set()
        wanted |= {"is_split"} if Step.OLD_SPLIT in names.values() else set()
        # A user's metric may have any plain name.
        columns = {name: _OF_A_BAR[name] for name in sorted(wanted)}
        columns |= {f"stored {name}": f"snapshot.{identifier(name)}" for name in self.stored}
        selected = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in columns.items())
        self.query = f"""
            SELECT batch.number AS ticker, date, {selected}
            FROM (SELECT *, {IS_SPLIT} FROM prices WHERE {_IN_BATCH}) AS bar JOIN batch USING (ticker)
            {" ".join(join for table, join in _JOINS.items() if table in selected)}
            WHERE date >= batch.since
        """
        self.benchmark = _benchmark(published) if names.get(_BENCHMARK) is Step.PRICE else None

    def read(self, batch: pl.DataFrame, last: dt.date) -> tuple[pl.DataFrame, pl.DataFrame, Past]:
        settings = self.published.settings
        with self.published.db.for_another_thread() as db:
            bars = db.frame(self.query, **of_batch(batch), since=batch["since"].min(), last=last)
        bars = number_bars(bars.with_columns(_PLACE).sort("place"), settings.bars.history_gap_days)
        found = {name: bars[name] for name in ("date", *self.quoted)}
        found |= {name: bars.drop_in_place(f"stored {name}") for name in self.stored}
        found |= {key: _at_places(bars, ranks) for key, ranks in self.ranks.items()}
        for source in self.sources:
            if source.key in ("ticker", *TODAYS_DETAILS):
                found[source.key] = self.everyone[source.key].gather(bars["ticker"])
            elif source.step is Step.OLD_SPLIT:
                found[source.key] = _old_split(bars, source.bars)
        factors: list[np.ndarray | float] = [bars.select(_PRICE_FACTOR).to_series().to_numpy(), 1.0, 1.0]
        if "volume" in self.quoted:
            factors[1] = bars.select(_VOLUME_FACTOR).to_series().to_numpy()
        if "open" in self.quoted:
            has_open, has_none = real_opens(bars)
            found["open"] = bars["open"].set(pl.Series(has_none | ~has_open), None)
        if self.market.width > 1:
            found |= newest_on(bars["date"], self.market).drop("date").to_dict()
        if self.benchmark is not None:
            latest = recent_on(bars["date"], self.benchmark, settings.market.correlation_max_age_days)
            found[_BENCHMARK], factors[2] = latest["close"], (latest["adj_close"] / latest["close"]).to_numpy()
        return bars, pl.DataFrame(found), Past(bars["position"], factors)


def _at_places(bars: pl.DataFrame, ranks: pl.DataFrame) -> pl.Series:
    start, end = ranks["place"].search_sorted(bars["place"][[0, -1]] + pl.Series([0, 1])) if len(bars) else (0, 0)
    return bars.select("place").join(ranks[start:end], "place", "left", maintain_order="left")["value"]


def _old_split(bars: pl.DataFrame, reach: int) -> pl.Series:
    """The jump into a bar tells on a figure that reaches the bar before it."""
    newest = pl.when("is_split").then("date").shift(DOUBT_BARS).forward_fill(max(reach - DOUBT_BARS - 1, 0))
    return bars.select(newest.over("history")).to_series()


def _benchmark(published: Published) -> pl.DataFrame:
    db, benchmark = published.db, published.settings.market.benchmark
    if missing := missing_benchmark(db, benchmark):
        raise BadInputError(f"{_BENCHMARK} cannot be used. {missing[0]}")
    return benchmark_bars(db, benchmark)
