"""The days that a study sets against each other, and what followed each."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import polars as pl

from regimes.core.evidence.studies import ODDS_BARS, OUTCOMES, REGIMES
from regimes.core.vocabulary import Doubt
from regimes.tasks.queries.formulas.formula import Formula, Step, inputs_of
from regimes.tasks.queries.formulas.parsing import mistake
from regimes.tasks.queries.past_days import IN_BATCH, of_batch
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.history import Screened, walk
from regimes.tasks.queries.scan.selection import Selection
from regimes.tasks.warehouse.universe import members_on

MOST_VALUES = 200
# The days of a month, and the years of most homes, keep a row each.
MOST_NUMBERS, _BANDS = 31, 5
_FURTHEST = max(OUTCOMES.values())
_STOPPED_AFTER = dt.timedelta(days=21)
_PAUSED_AFTER = dt.timedelta(days=7)
# In these NULL is an answer. In any other it means, as these words do, that the day lacked the figure.
_NULL_IS_NO, UNKNOWN = {"doubt", "doubt_date", "transition_from", "transition_to"}, ["unknown", "unavailable"]
_DIGITS = 12
_READ = [Formula(Step.COLUMN, name) for name in ("regime", "doubt", "doubt_date")]
_OUTCOMES = f"""
    SELECT number AS ticker, date, {", ".join(OUTCOMES)}
    FROM (FROM forward_between($first, $last) WHERE {IN_BATCH}) JOIN batch USING (ticker)
"""


@dataclass(frozen=True)
class Matches:
    batches: list[pl.DataFrame]
    """All the days that the screen could have chosen, of the tickers that it ever did. A match has a `group`."""
    values: pl.Series
    """What `--by` gave for each group."""
    is_banded: bool
    """Whether those are ranges of a number."""
    doubts: pl.DataFrame
    """The `ticker`, `doubt` and `doubt_date` behind matches, and how many `rows` each is behind."""
    cut_short: pl.DataFrame
    """Each `ticker` whose prices end within so many `rows`' outcomes, and its mean `move` from them to the end."""
    tickers: int
    departed: int


def find_matches(
    published: Published, selection: Selection, by: tuple[str, Formula] | None, first: dt.date, last: dt.date
) -> Matches:
    names, formulas = published.universe["ticker"], [*_READ, *([by[1]] if by else [])]
    batches, doubts, cut, ends, seen = [], [], [], [], set[object]()
    with walk(published, selection, formulas, first, last, of_bars=["is_split"]) as read:
        for batch in read:
            values = batch.value.rounded(by[1]) if by else pl.repeat(None, len(batch.bars), eager=True)
            values = values.round_sig_figs(_DIGITS) + 0.0 if values.dtype == pl.Float64 else values
            if by and not values.dtype.is_numeric():
                if values.dtype.is_nested():
                    raise mistake(by[0], "--by takes a label or a number, and this is a list")
                seen.update(values.filter(batch.is_hit).unique().head(MOST_VALUES + 1))
                if len(seen) > MOST_VALUES:
                    advice = "narrow the condition, or use a coarser one, such as sector or year(date)"
                    raise mistake(by[0], f"--by takes {MOST_VALUES} values, and this has more: {advice}")
            days = _days(batch, values, _is_known(batch, selection.conditions, (by[1], values) if by else None), last)
            cut.append(days.drop_nulls("move").group_by("ticker").agg(pl.len().alias("rows"), pl.mean("move")))
            batches.append(days.drop("move"))
            marked = batch.rows.select(batch.bars["ticker"], "doubt", "doubt_date").filter(batch.is_hit).drop_nulls()
            doubts.append(marked.group_by(pl.all()).len("rows"))
            last_bars = batch.bars.group_by("ticker").agg(pl.max("date"))
            ends.append(last_bars.join(batch.bars.filter(batch.is_member), "ticker", "semi"))
    grouped = _Groups(pl.concat([each.filter("is_hit")["by"] for each in batches]))
    members, doubted, cut_short = pl.concat(ends), pl.concat(doubts), pl.concat(cut)
    has_left = (members["date"] < last - _STOPPED_AFTER) | ~names.gather(members["ticker"]).is_in(
        members_on(published.db, last)
    )
    return Matches(
        [each.with_columns(group=grouped.number(each)).drop("by", "is_hit") for each in batches if len(each)],
        grouped.values if by else pl.Series([None]),
        grouped.cuts is not None,
        doubted.with_columns(ticker=names.gather(doubted["ticker"])).sort(
            pl.col("doubt") != Doubt.POSSIBLE_SPLIT.value, "ticker", "doubt_date"
        ),
        cut_short.with_columns(ticker=names.gather(cut_short["ticker"])).sort("move", "ticker"),
        len(members),
        int(has_left.sum()),
    )


def _is_known(batch: Screened, conditions: Sequence[Formula], by: tuple[Formula, pl.Series] | None) -> pl.Series:
    """Whether a bar has what the question reads. It needs no input that its ticker has matched without."""

    def is_lacking(formula: Formula, values: pl.Series) -> pl.Expr:
        if formula.columns & _NULL_IS_NO:
            return pl.lit(False)
        return pl.lit(values.is_in(UNKNOWN).fill_null(True) if values.dtype == pl.String else values.is_null())

    known = batch.bars.select("ticker", is_hit=batch.is_hit).with_columns(is_known=True)
    is_needed = ~(pl.col("lacks") & pl.col("is_hit")).any().over("ticker")
    for each in inputs_of(conditions):
        known = known.with_columns(lacks=is_lacking(each, batch.value(each)))
        known = known.with_columns(pl.col("is_known") & ~(pl.col("lacks") & is_needed))
    return known.select(pl.col("is_known") & ~is_lacking(*by) if by else "is_known").to_series()


def _days(batch: Screened, values: pl.Series, is_known: pl.Series, last: dt.date) -> pl.DataFrame:
    """As few bytes as will do, since a whole market's are held until the groups are known."""
    bars, row = batch.bars, pl.int_range(pl.len())

    def bars_before(is_end: pl.Expr) -> pl.Expr:
        ends = pl.when(is_end.shift(-1, fill_value=True)).then(row).backward_fill()
        return (ends - row).clip(upper_bound=_FURTHEST).cast(pl.Int8)

    is_first = pl.col("history").ne_missing(pl.col("history").shift())
    has_ended = pl.col("date").last().over("history") < last - _PAUSED_AFTER
    days = bars.select(
        "ticker",
        "date",
        batch.rows["regime"].cast(REGIMES),
        bars_left=bars_before(is_first),
        bars_clear=bars_before(is_first | pl.col("is_split")),
        move=pl.when(has_ended).then(pl.col("adj_close").last().over("history") / pl.col("adj_close") - 1),
        is_known=is_known,
        is_hit=batch.is_hit,
        by=pl.when(batch.is_hit).then(values.cast(pl.Categorical) if values.dtype == pl.String else values),
    )
    later = {f"regime_{n}": pl.when(pl.col("bars_clear") >= n).then(pl.col("regime").shift(-n)) for n in ODDS_BARS}
    has_matched = pl.col("is_hit").any().over("ticker")
    # Those with a possible split in the way are counted apart.
    is_cut = pl.col("is_hit") & (pl.col("bars_left") < _FURTHEST) & (pl.col("bars_clear") == pl.col("bars_left"))
    return (
        days.with_columns(move=pl.when(is_cut).then("move"), **later)
        .drop("regime")
        .filter(batch.is_member, has_matched)
    )


class _Groups:
    """The values of `--by` among the matches, in order. A number with many is cut into equally filled bands."""

    def __init__(self, values: pl.Series) -> None:
        self.values, self.cuts = _plain(values.unique()).sort(nulls_last=True), None
        if values.dtype.is_numeric() and self.values.count() > MOST_NUMBERS:
            numbers = values.cast(pl.Float64).drop_nulls()
            ends = [numbers.quantile(band / _BANDS, "lower") for band in range(_BANDS + 1)]
            # A value that fills several bands is one band.
            tops = pl.Series(ends[1:]).unique().sort()
            bottoms = [ends[0], *(numbers.filter(numbers > top).min() for top in tops[:-1])]
            ranges = _ranges([each for pair in zip(bottoms, tops, strict=True) for each in pair])
            self.values, self.cuts = pl.Series(ranges + [None] * values.has_nulls()), tops

    def number(self, days: pl.DataFrame) -> pl.Expr:
        if self.cuts is not None:
            places = self.cuts.search_sorted(days["by"].cast(pl.Float64), "left")
            found = pl.when(pl.col("by").is_null()).then(len(self.cuts)).otherwise(places)
        else:
            known = self.values.to_frame("by").with_row_index("group")
            joined = _plain(days["by"]).to_frame().join(known, "by", "left", nulls_equal=True, maintain_order="left")
            found = pl.lit(joined["group"])
        return pl.when("is_hit").then(found).cast(pl.Int16)


def _plain(values: pl.Series) -> pl.Series:
    return values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Null) else values


def _ranges(ends: list[Any]) -> list[str]:
    """From each band's two ends in turn, with as many digits as tell the bands apart."""
    for digits in range(3, 18):
        words = [f"{float(f'{end:.{digits}g}'):z,.15g}" for end in ends]
        if all(one != other for one, other in pairwise(words[1::2])):
            break
    return [f"{low} to {high}" for low, high in zip(words[::2], words[1::2], strict=True)]


def with_outcomes(published: Published, matches: Matches, first: dt.date, last: dt.date) -> Iterator[pl.DataFrame]:
    """Each batch with the columns of `forward_returns`, less those that end after the last bar that was read."""
    ended = {name: pl.when(pl.col("bars_left") >= bars).then(name) for name, bars in OUTCOMES.items()}
    for days in matches.batches:
        batch = published.universe[days["ticker"].unique().sort()].select("ticker", "number")
        found = published.db.frame(_OUTCOMES, first=first, last=last, **of_batch(batch))
        yield days.join(found, ["ticker", "date"], "left", maintain_order="left").with_columns(**ended)
