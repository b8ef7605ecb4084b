"""Takes in a batch of delivered bars. Each row ends up stored, a known repeat, deferred or quarantined."""

from collections.abc import Collection

import polars as pl

from regimes.core.bars.repeats import is_repeated, mark_superseded
from regimes.core.bars.validity import with_validity
from regimes.core.schemas import BAR_VALUES, SOURCE_BARS
from regimes.tasks.home.outcome import Outcome, fates
from regimes.tasks.intake.bar_checks import bar_checks, with_measures
from regimes.tasks.intake.bar_placing import due_bars, on_calendars, with_previous
from regimes.tasks.intake.expectations import Check, own_checks, validate
from regimes.tasks.intake.merging import merge_bars, stored_tails
from regimes.tasks.intake.repairs import report_mended
from regimes.tasks.intake.stand_ins import mark_stand_ins, without_needless_stand_ins
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.pipeline import Severity
from regimes.tasks.sources.interface import Dataset, Delivery
from regimes.tasks.warehouse.prices import KEY
from regimes.tasks.warehouse.quarantine import quarantine, warn
from regimes.tasks.warehouse.tickers import describe, register
from regimes.tasks.warehouse.working import Working

_FEWEST_BARS_FOR_ANOTHER_DOWNLOAD = 3


def take_in_bars(
    db: Working, delivery: Delivery, settings: Settings, time: RunTime, replace: Collection[str] = ()
) -> Outcome:
    """The stored bars of the tickers in `replace` make way for the delivered ones."""
    rows = with_validity(delivery.rows.lazy(), settings.quality).with_columns(basis=pl.lit(delivery.basis.value))
    outcome = Outcome()
    for download in _downloads(rows.collect()):
        with db.transaction():
            register(db, download["ticker"].drop_nulls().unique().to_list())
            describe(db, delivery.details, overrides=False)
            outcome += _take_in(db, download, settings, time, replace)
    return outcome


def _take_in(db: Working, rows: pl.DataFrame, settings: Settings, time: RunTime, replace: Collection[str]) -> Outcome:
    due = due_bars(db, rows, settings.calendars, time).sort(KEY, maintain_order=True)
    distinct = _one_version_a_day(_without_repeats(due), due)
    tails = stored_tails(db, distinct, settings.bars)
    distinct = without_needless_stand_ins(distinct, tails)
    placed, off_calendar = on_calendars(db, with_previous(distinct, tails), settings, time.day)
    checks = [*bar_checks(settings.quality, time.now.date()), *own_checks(settings.expectations, Dataset.PRICES)]
    checked = validate(db, Dataset.PRICES, with_measures(placed), checks)
    mended = report_mended(db, checked.filter(pl.col("reason").is_null()))
    valid = _with_orphaned_events(_sort_out(db, checked, checks), checked, tails)
    lost = {"deferred": len(rows) - len(due), "repeated": len(due) - len(distinct)}
    incoming = valid.rename({"adj_close": "source_adj_close"}).select(*SOURCE_BARS, "line")
    return (
        off_calendar
        + mended
        + fates(Dataset.PRICES, **lost, quarantined=len(checked) - len(valid))
        + merge_bars(db, incoming, tails, settings, replace)
        + mark_stand_ins(db, incoming)
    )


def _downloads(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """A file that disagrees with the older ones on most shared days is on a new basis, and goes in after them.

    Treating them as conflicting repeats would drop the overlap, and leave the two bases side by side.
    """
    if "file" not in rows.columns or rows["file"].n_unique() == 1:
        return [rows]
    is_shared = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in KEY)
    differs = pl.any_horizontal(pl.col(name) != pl.col(name).shift() for name in ("close", "adj_close"))
    is_new_basis = (pl.sum("differs") >= _FEWEST_BARS_FOR_ANOTHER_DOWNLOAD) & (pl.mean("differs") > 0.5)
    turns = (
        rows.filter("is_valid")
        .select(*KEY, "file", "close", "adj_close", ends=pl.max("date").over("ticker", "file"))
        .sort(*KEY, "ends", "file")
        .with_columns(
            differs=pl.when(is_shared, pl.col("file") != pl.col("file").shift()).then(differs.fill_null(False))
        )
        .group_by("ticker", "ends", "file")
        .agg(is_new_basis=is_new_basis)
        .sort("ends", "file")
        .select("ticker", "file", turn=pl.col("is_new_basis").cum_sum().over("ticker"))
    )
    rows = rows.join(turns, on=["ticker", "file"], how="left").with_columns(pl.col("turn").fill_null(0))
    return rows.sort("turn").partition_by("turn")


def _without_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for rows that agree wherever both say something. `rows` is sorted by ticker and date."""
    if not (is_twice := is_repeated(rows)).any():
        return rows
    day = [*KEY, "is_valid", "unreadable"]
    agree = pl.all_horizontal(pl.col(name).drop_nulls().n_unique().over(day) <= 1 for name in BAR_VALUES)
    repeated = rows.filter(is_twice).with_columns(
        pl.when(agree).then(pl.col(name).drop_nulls().first().over(day)).otherwise(name) for name in BAR_VALUES
    )
    distinct = repeated.unique([*KEY, "unreadable", *BAR_VALUES], keep="first", maintain_order=True)
    return pl.concat([rows.filter(~is_twice), distinct]).sort(KEY)


def _one_version_a_day(rows: pl.DataFrame, delivered: pl.DataFrame) -> pl.DataFrame:
    """Between files the later download wins, as it would have by coming on a later night."""
    if "file" not in rows.columns or not is_repeated(rows).any():
        return mark_superseded(rows)
    ends = delivered.group_by("ticker", "file").agg(ends=pl.max("date"))
    return mark_superseded(rows.join(ends, on=["ticker", "file"], how="left", maintain_order="left"), "ends")


def _sort_out(db: Working, checked: pl.DataFrame, checks: list[Check]) -> pl.DataFrame:
    """Quarantines the rejected rows and events, records the warnings, and returns the bars to store."""
    quarantine(db, Dataset.PRICES, checked.drop_nulls("reason"), BAR_VALUES)
    valid = checked.filter(pl.col("reason").is_null())
    for event in ("dividend", "split"):
        if valid[reason := f"impossible_{event}"].any():
            quarantine(db, Dataset.PRICES, valid.filter(reason).with_columns(reason=pl.lit(reason)), [event])
            valid = valid.with_columns(pl.when(~pl.col(reason)).then(event))
    warnings = [check.name for check in checks if check.severity is Severity.WARNING]
    found = pl.concat(valid.lazy().filter(name).select(*KEY, check_name=pl.lit(name)) for name in warnings)
    warn(db, found.collect())
    return valid


def _with_orphaned_events(valid: pl.DataFrame, checked: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """The events of a day whose bar was rejected go to the next bar, since that bar's return spans them.

    A file's dividend does not: a later file with the mended row alone would have it paid twice.
    """
    dividend, split = pl.col("dividend"), pl.col("split")
    orphans = (
        checked.filter(pl.col("reason").is_not_null(), pl.col("unreadable").is_null())
        .select(
            *KEY,
            dividend=pl.when(dividend > 0, ~pl.col("impossible_dividend"), pl.col("line").is_null()).then(dividend),
            split=pl.when(split > 0, ~pl.col("impossible_split")).then(split),
        )
        .filter(dividend.is_not_null() | split.is_not_null())
        .drop_nulls(KEY)
    )
    if orphans.is_empty():
        return valid
    passed = (
        orphans.unique(KEY, keep="first", maintain_order=True)
        .join(pl.concat(bars.select(KEY) for bars in (valid, stored)), on=KEY, how="anti", maintain_order="left")
        .join_asof(valid.select(*KEY, bar="date"), on="date", by="ticker", strategy="forward", check_sortedness=False)
        .group_by("ticker", date="bar")
        .agg(paid=dividend.sum(), ratio=split.product())
    )
    return valid.join(passed, on=KEY, how="left", maintain_order="left").with_columns(
        dividend=pl.when(pl.col("paid") > 0).then(dividend.fill_null(0) + pl.col("paid")).otherwise(dividend),
        split=pl.when(pl.col("ratio") != 1).then(split.fill_null(0).replace(0, 1) * pl.col("ratio")).otherwise(split),
    )
