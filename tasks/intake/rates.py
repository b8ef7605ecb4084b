"""Validates exchange rates, and merges them into the stored ones."""

import polars as pl

from regimes.core.bars.validity import LARGEST, Between, Present
from regimes.core.money.doubt import FAR
from regimes.core.money.rates import Rates, released_at
from regimes.core.schemas import RATES
from regimes.tasks.home.outcome import Outcome, counted, noted
from regimes.tasks.intake.expectations import IS_READABLE, Judged, expect, judge, never, rejecting
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.quarantine import quarantine
from regimes.tasks.warehouse.rates import rates_set_aside

# One day has one rate between two currencies, whichever way round it is given.
_KEY = ["date", "first", "second"]
_SIDES = {"first": pl.min_horizontal("base", "currency"), "second": pl.max_horizontal("base", "currency")}
_NAME = pl.format("{}/{}", "base", "currency")
# A slipped decimal mark. After a real devaluation of this size, the third rate passes.
_OUT_OF_LINE, _RATES_COMPARED = 5, 5
# One that is this far from the recent rates, and this near to their inverse, is the wrong way round.
_TURNED_FROM, _TURNED_WITHIN = 0.15, 0.03
_IS_POSSIBLE = pl.col("rate").is_between(1 / LARGEST, LARGEST)


def earlier_rates(db: Draft, delivered: pl.DataFrame) -> pl.DataFrame:
    """`RATES` of the delivered pairs on other days, by any stored way, so that nights are judged as one file is."""
    stored, pair = db.frame("FROM exchange_rates"), ["base", "currency"]
    known, days, pairs = Rates(stored), stored["date"].unique(), delivered.select(pair).drop_nulls().unique()
    found = [RATES.to_frame()]
    for base, currency in pairs.rows() if len(stored) else ():
        rows = known.on(days, base, currency).filter(pl.col("rate_date") == days)
        found.append(rows.select(date="rate_date", base=pl.lit(base), currency=pl.lit(currency), rate="rate"))
    found.append(rates_set_aside(db, "out_of_line", "turned_round").join(pairs, on=pair, how="semi"))
    earlier = pl.concat(one.select(RATES.names()) for one in found).unique(["date", *pair], keep="first")
    return earlier.join(delivered.filter(_IS_POSSIBLE), on=["date", *pair], how="anti")


def check_rates(delivered: pl.DataFrame, earlier: pl.DataFrame, time: RunTime) -> list[Judged]:
    """A blank, and a currency's rate of 1 to itself, say nothing. They count as repeats."""
    rate = pl.col("rate")
    says_nothing = pl.col("unreadable").is_null() & (
        rate.is_null() | (pl.col("base") == pl.col("currency")) & (rate == 1)
    )
    rows = delivered.remove(says_nothing).unique([*RATES, "unreadable"], keep="first", maintain_order=True).sort("date")
    is_unique = expect(
        "ExpectCompoundColumnsToBeUnique", column_list=["key", "day"], ignore_row_if="any_value_is_missing"
    )
    checks = [
        IS_READABLE,
        rejecting("missing_date", Present("date")),
        rejecting("missing_currency", Present("base"), Present("currency"), never("is_one_currency", True)),
        rejecting("future_date", Between("days_ahead", high=1)),
        rejecting("impossible_rate", Between("rate", 1 / LARGEST, LARGEST)),
        rejecting("out_of_line", Between("to_recent", 1 / _OUT_OF_LINE, _OUT_OF_LINE)),
        rejecting("turned_round", never("is_turned", True)),
        rejecting("conflicting_repeat", is_unique),
    ]
    possible = pl.when(_IS_POSSIBLE).then(rate)
    both = pl.concat([rows.select(RATES.names()).with_row_index(), earlier], how="diagonal").sort("date", "index")
    median = possible.rolling_median(_RATES_COMPARED, min_samples=3).over("base", "currency")
    recent = pl.lit(both.with_columns(recent=median).drop_nulls("index").sort("index")["recent"])
    measures = {
        "is_one_currency": (pl.col("base") == pl.col("currency")).fill_null(False),
        "days_ahead": (pl.col("date") - time.now.date()).dt.total_days(),
        "to_recent": possible / recent,
        "is_turned": (
            ((possible / recent).log().abs() > _TURNED_FROM) & ((possible * recent).log().abs() < _TURNED_WITHIN)
        ).fill_null(False),
        "key": pl.when(possible.is_not_null()).then(pl.struct("base", "currency").rank("dense")),
        "day": pl.col("date").to_physical(),
    }
    return [
        judge(Dataset.RATES, rows.with_columns(ticker=_NAME), checks, measures, repeated=len(delivered) - len(rows))
    ]


def store_rates(db: Draft, valid: pl.DataFrame, time: RunTime, *, is_live: bool) -> Outcome:
    """A rate that differs takes the stored one's place, but a provider's never takes that of a file's."""
    due = valid.filter(released_at(pl.col("date")) <= time.cutoff).select(*RATES, "source", **_SIDES)
    stored = db.frame("FROM exchange_rates").with_columns(**_SIDES)
    new = (
        due.sort("date", "base")
        .unique(_KEY, keep="first", maintain_order=True)
        .join(stored, on=RATES.names(), how="anti")
    )
    if is_live:
        new = new.join(stored.remove(pl.col("source").is_in(due["source"].unique().implode())), on=_KEY, how="anti")
    restored = rates_set_aside(db, "replaced")
    outcome = Outcome() if is_live else _note_disagreements(stored, new.join(restored, on=RATES.names(), how="anti"))
    if len(old := stored.join(new, on=_KEY, how="semi")):
        blanks = {"line": pl.lit(None, pl.Int64), "unreadable": pl.lit(None, pl.String)}
        quarantine(
            db, Dataset.RATES, old.with_columns(ticker=_NAME, reason=pl.lit("replaced"), **blanks), RATES.names()
        )
        gone = old.select("date", "base", "currency")
        db.execute("DELETE FROM exchange_rates WHERE (date, base, currency) IN (FROM gone)", gone=gone)
    db.insert("exchange_rates", new.select(*RATES, "source").sort("date", "base", "currency"))
    return outcome + counted(
        Dataset.RATES, stored=len(new), repeated=len(due) - len(new), deferred=len(valid) - len(due)
    )


def _note_disagreements(stored: pl.DataFrame, new: pl.DataFrame) -> Outcome:
    """USD/EUR for dollars to the euro is the wrong way round, and only other rates can show it.

    Those that stay have the first say, since a correction is far from the rate that it replaces.
    """
    known, notes = (Rates(stored.join(new, on=_KEY, how="anti")), Rates(stored)), []
    for (base, currency), pair in new.partition_by("base", "currency", as_dict=True).items() if len(stored) else ():
        fresh = pl.when(~pl.col("is_stale")).then("rate")
        staying, replaced = (one.on(pair["date"], base, currency).select(fresh).to_series() for one in known)
        ratio = (pair["rate"] / staying.fill_null(replaced)).drop_nulls().to_numpy()
        if 2 * (abs(ratio - 1) > FAR).sum() > len(ratio):
            notes.append(
                f"{base}/{currency} in {pair['source'][0]} is far from the rates that were stored, and is used. "
                f"If it is not the {currency} that one {base} buys, `regimes undo` takes it back"
            )
    return noted(*sorted(notes))
