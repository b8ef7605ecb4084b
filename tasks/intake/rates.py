"""Validates exchange rates, and merges them into the stored ones."""

import datetime as dt

import polars as pl

from regimes.core.bars.validity import LARGEST, Between, Present
from regimes.core.money.rates import Rates, released_at
from regimes.core.schemas import RATES
from regimes.tasks.home.outcome import Outcome, counted, noted
from regimes.tasks.intake.expectations import IS_READABLE, CheckSettings, Judged, expect, judge, never, rejecting
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.quarantine import quarantine

# One day has one rate between two currencies, whichever way round it is given.
_KEY = ["date", "first", "second"]
_SIDES = {"first": pl.min_horizontal("base", "currency"), "second": pl.max_horizontal("base", "currency")}
_NAME = pl.format("{}/{}", "base", "currency")
# A slipped decimal mark. After a real devaluation of this size, the third rate passes.
_OUT_OF_LINE, _RATES_COMPARED = 5, 5
_DISAGREEMENT = 0.05


def check_rates(delivered: pl.DataFrame, settings: CheckSettings, time: RunTime) -> list[Judged]:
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
        rejecting("conflicting_repeat", is_unique),
    ]
    possible = pl.when(rate.is_between(1 / LARGEST, LARGEST)).then(rate)
    measures = {
        "is_one_currency": (pl.col("base") == pl.col("currency")).fill_null(False),
        "days_ahead": (pl.col("date") - time.now.date()).dt.total_days(),
        "to_recent": possible / possible.rolling_median(_RATES_COMPARED, min_samples=3).over("base", "currency"),
        "key": pl.when(possible.is_not_null()).then(pl.struct("base", "currency").rank("dense")),
        "day": pl.col("date").to_physical(),
    }
    return [
        judge(Dataset.RATES, rows.with_columns(ticker=_NAME), checks, measures, repeated=len(delivered) - len(rows))
    ]


def store_rates(db: Draft, valid: pl.DataFrame, time: RunTime, *, is_live: bool) -> Outcome:
    """A rate that differs takes the stored one's place, but a provider's never takes that of a file's."""
    due = valid.filter(released_at(pl.col("date")) <= time.cutoff).select(*RATES, "source", **_SIDES)
    since = due["date"].min() or dt.date.max
    stored = db.frame("FROM exchange_rates WHERE date >= $since", since=since).with_columns(**_SIDES)
    new = (
        due.sort("date", "base")
        .unique(_KEY, keep="first", maintain_order=True)
        .join(stored, on=RATES.names(), how="anti")
    )
    if is_live:
        new = new.join(stored.remove(pl.col("source").is_in(due["source"].unique().implode())), on=_KEY, how="anti")
    outcome = Outcome() if is_live else _note_disagreements(stored, new)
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
    """USD/EUR for dollars to the euro is the wrong way round, and only other rates can show it."""
    known, notes = Rates(stored), []
    for (base, currency), pair in new.partition_by("base", "currency", as_dict=True).items() if len(stored) else ():
        before = known.on(pair["date"], base, currency)
        ratio = (pair["rate"] / before["rate"]).filter(~before["is_stale"].fill_null(True)).to_numpy()
        if 2 * (abs(ratio - 1) > _DISAGREEMENT).sum() > len(ratio):
            notes.append(
                f"{base}/{currency} in {pair['source'][0]} is far from the rates that were stored, and is used. "
                f"If it is not the {currency} that one {base} buys, `regimes undo` takes it back"
            )
    return noted(*sorted(notes))
