"""Takes in a batch of delivered bars. Each row ends up stored, a known repeat, deferred or quarantined."""

import datetime as dt

import polars as pl

from regimes.core.adjust import Basis
from regimes.core.calendars import NYSE
from regimes.core.schemas import BAR_VALUES, IS_VALID_BAR, SOURCE_BARS
from regimes.core.symbols import is_plain
from regimes.tasks.bar_checks import IS_IDLE, SPAN, bar_checks, without_repeats
from regimes.tasks.context import Context
from regimes.tasks.validation import Check, Severity, validate
from regimes.tasks.warehouse.prices import store_bars, stored_tails
from regimes.tasks.warehouse.quarantine import quarantine, warn
from regimes.tasks.warehouse.tickers import register, set_exchanges

_KEY = ["ticker", "date"]
_FEWEST_BARS_FOR_ANOTHER_DOWNLOAD = 3
# Calendars are built only for years that a daily bar can be from, whatever a broken date says.
_EARLIEST_SESSION = dt.date(1900, 1, 1)


def load_price_files(context: Context, tickers: list[str | None]) -> None:
    basis = Basis.UNADJUSTED if context.request.unadjusted else Basis.AS_GIVEN
    rows = context.staged.prices(tickers).with_columns(basis=pl.lit(basis.value)).collect()
    for delivery in _downloads(rows):
        take_in_bars(context, delivery)


def _downloads(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """A file that disagrees with the older ones on most shared days is on a new basis, and goes in after them.

    Treating them as conflicting repeats would drop the overlap, and leave the two bases side by side.
    """
    if rows["file"].n_unique() == 1:
        return [rows]
    is_shared = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in _KEY)
    differs = pl.any_horizontal(pl.col(name) != pl.col(name).shift() for name in ("close", "adj_close"))
    is_new_basis = (pl.sum("differs") >= _FEWEST_BARS_FOR_ANOTHER_DOWNLOAD) & (pl.mean("differs") > 0.5)
    turns = (
        rows.filter(IS_VALID_BAR)
        .select(*_KEY, "file", "close", "adj_close", ends=pl.max("date").over("ticker", "file"))
        .sort(*_KEY, "ends", "file")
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


def take_in_bars(context: Context, rows: pl.DataFrame) -> None:
    """`rows` is `BARS` with `basis`, `source`, `line` and `unreadable`."""
    counts = context.run.counts
    with context.db.transaction():
        register(context.db, rows["ticker"].drop_nulls().unique().to_list())
        due = _due(context, rows).sort(_KEY, maintain_order=True)
        distinct = without_repeats(due.with_columns(pl.col("volume", "dividend", "split").fill_nan(None)))
        counts["prices_deferred"] += len(rows) - len(due)
        counts["prices_repeated"] += len(due) - len(distinct)

        tails = stored_tails(context, distinct)
        checks = bar_checks(context.settings.quality, context.now.date())
        is_sound = IS_VALID_BAR & (context.settings.quality.mixed_units >= SPAN)
        placed = _on_calendars(context, _with_previous(distinct.with_columns(is_sound=is_sound), tails))
        checked = validate(context, "prices", placed, checks)
        valid = _with_orphaned_events(_sort_out(context, checked, checks), checked, tails)
        store_bars(context, valid.rename({"adj_close": "source_adj_close"}).select(*SOURCE_BARS, "line"), tails)


def _exchanges(context: Context, rows: pl.DataFrame) -> pl.DataFrame:
    query = "SELECT ticker, exchange, is_exchange_declared, bars FROM tickers SEMI JOIN named USING (ticker)"
    return context.db.frame(query, named=rows.select("ticker").unique())


def _due(context: Context, rows: pl.DataFrame) -> pl.DataFrame:
    """Without the bars after the run's date, and those of sessions that have not finished."""
    listings, today = _exchanges(context, rows), context.now.date()
    limits = {}
    for exchange in listings["exchange"].drop_nulls().unique():
        recent = context.settings.calendars.sessions(exchange, context.as_of - dt.timedelta(days=3), context.as_of)
        unfinished = recent.filter(pl.col("closes_at") > context.settled_by)["date"]
        limits[exchange] = unfinished[0] - dt.timedelta(days=1) if len(unfinished) else context.as_of
    limit = pl.col("exchange").replace_strict(limits, default=context.as_of, return_dtype=pl.Date)
    rows = rows.join(listings.select("ticker", limit=limit), on="ticker", how="left", maintain_order="left")
    # A provider's bar for tomorrow is a session under way east of Greenwich; a file's is a mistake.
    is_future = (pl.col("date") > today) & pl.col("line").is_not_null()
    return rows.filter(((pl.col("date") <= pl.col("limit")) | is_future).fill_null(True))


def _with_previous(rows: pl.DataFrame, tails: pl.DataFrame) -> pl.DataFrame:
    """Each row beside the sound bar before it, which for a delivery that only adds bars is the last stored."""
    last = tails.filter(pl.col("ticker").is_last_distinct()).select(
        "ticker", last_date="date", last_close="close", last_adjusted="close"
    )
    rows = rows.join(last, on="ticker", how="left", maintain_order="left")

    def before(value: pl.Expr) -> pl.Expr:
        return pl.when("is_sound").then(value).shift().forward_fill()

    is_own = before(pl.col("ticker").rle_id()) == pl.col("ticker").rle_id()
    follows_stored = pl.col("date") > pl.col("last_date")
    adjusted = pl.coalesce("adj_close", "close")
    return rows.with_columns(
        previous_date=pl.when(is_own).then(before(pl.col("date"))).when(follows_stored).then("last_date"),
        previous_close=pl.when(is_own).then(before(pl.col("close"))).when(follows_stored).then("last_close"),
        previous_adjusted=pl.when(is_own)
        .then(before(adjusted))
        .when(follows_stored)
        .then(pl.col("last_close") * adjusted / pl.col("close")),
    )


def _on_calendars(context: Context, rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `is_shut` and `missed_sessions`, once each plain symbol has shown whether it keeps NYSE's days."""
    rows = rows.with_columns(is_shut=pl.lit(None, pl.Boolean), missed_sessions=pl.lit(None, pl.Int64))
    dates = rows.select(pl.min_horizontal("date", "previous_date").min().clip(_EARLIEST_SESSION, context.as_of))
    start, day = dates.item() or context.as_of, pl.col("date")
    listings = _exchanges(context, rows).drop_nulls("exchange")
    for (exchange,), listed in listings.partition_by("exchange", as_dict=True).items():
        sessions = context.settings.calendars.sessions(exchange, start, context.as_of)["date"]
        is_shut = ~day.is_in(sessions.implode())
        tickers = set(listed["ticker"])
        if exchange == NYSE:
            tickers -= _off_nyse(
                context, rows.filter(is_shut, day <= context.as_of, "is_sound", ~IS_IDLE), rows, listed
            )
        is_listed, days = pl.col("ticker").is_in(tickers), pl.lit(sessions)
        missed = days.search_sorted(day).cast(pl.Int64) - days.search_sorted(pl.col("previous_date"), side="right")
        rows = rows.with_columns(
            is_shut=pl.when(is_listed).then(is_shut).otherwise("is_shut"),
            missed_sessions=pl.when(is_listed, pl.col("previous_date").is_not_null())
            .then(missed)
            .otherwise("missed_sessions"),
        )
    return rows


def _off_nyse(context: Context, traded_when_shut: pl.DataFrame, rows: pl.DataFrame, listed: pl.DataFrame) -> set[str]:
    assumed = listed.filter(~pl.col("is_exchange_declared")).join(traded_when_shut, on="ticker", how="semi")
    quality, found = context.settings.quality, set()
    for ticker in filter(is_plain, assumed["ticker"]):
        stored = context.db.frame("SELECT date FROM prices WHERE ticker = $ticker", ticker=ticker)["date"]
        sessions = context.settings.calendars.sessions(NYSE, min(stored, default=context.as_of), context.as_of)
        off = {*stored} - {*sessions["date"]} | {*traded_when_shut.filter(ticker=ticker)["date"]}
        bars = len({*stored, *rows.filter(ticker=ticker)["date"]})
        if len(off) >= max(quality.off_calendar_bars, quality.off_calendar_share * bars):
            found.add(ticker)
            context.run.notes.append(f"{ticker} trades when NYSE is shut, so its own dates are its calendar")
    unknown = listed.filter(pl.col("ticker").is_in(found)).select("ticker", exchange=pl.lit(None, pl.String))
    set_exchanges(context.db, unknown, is_declared=False)
    return found


def _sort_out(context: Context, checked: pl.DataFrame, checks: list[Check]) -> pl.DataFrame:
    """Quarantines the rejected rows and events, records the warnings, and returns the bars to store."""
    rejected, valid = checked.drop_nulls("reason"), checked.filter(pl.col("reason").is_null())
    quarantine(context, "prices", rejected, BAR_VALUES)
    context.run.counts["prices_quarantined"] += len(rejected)
    for event in ("dividend", "split"):
        reason = f"impossible_{event}"
        quarantine(context, "prices", valid.filter(reason).with_columns(reason=pl.lit(reason)), [event])
        valid = valid.with_columns(pl.when(~pl.col(reason)).then(event))
    warnings = [check.name for check in checks if check.severity is Severity.WARNING]
    warn(context, pl.concat(valid.filter(name).select(*_KEY, check_name=pl.lit(name)) for name in warnings))
    return valid


def _with_orphaned_events(valid: pl.DataFrame, checked: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """The events of a day whose bar was rejected go to the next bar, since that bar's return spans them.

    A file's dividend does not: a later file with the mended row alone would have it paid twice.
    """
    dividend, split = pl.col("dividend"), pl.col("split")
    orphans = (
        checked.filter(pl.col("reason").is_not_null(), pl.col("unreadable").is_null())
        .select(
            *_KEY,
            dividend=pl.when(dividend > 0, ~pl.col("impossible_dividend"), pl.col("line").is_null()).then(dividend),
            split=pl.when(split > 0, ~pl.col("impossible_split")).then(split),
        )
        .filter(dividend.is_not_null() | split.is_not_null())
        .drop_nulls(_KEY)
    )
    if orphans.is_empty():
        return valid
    passed = (
        orphans.unique(_KEY, keep="first", maintain_order=True)
        .join(pl.concat(bars.select(_KEY) for bars in (valid, stored)), on=_KEY, how="anti", maintain_order="left")
        .join_asof(valid.select(*_KEY, bar="date"), on="date", by="ticker", strategy="forward", check_sortedness=False)
        .group_by("ticker", date="bar")
        .agg(paid=dividend.sum(), ratio=split.product())
    )
    return valid.join(passed, on=_KEY, how="left", maintain_order="left").with_columns(
        dividend=pl.when(pl.col("paid") > 0).then(dividend.fill_null(0) + pl.col("paid")).otherwise(dividend),
        split=pl.when(pl.col("ratio") != 1).then(split.fill_null(0).replace(0, 1) * pl.col("ratio")).otherwise(split),
    )
