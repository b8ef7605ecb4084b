"""Joins a company's symbols under the newest, in a way that can be taken back.

Inputs always go in under the symbol that they came with. A rename keeps each symbol's own rows aside, and stores what
they add up to. Whatever changes those symbols' inputs goes through `under_own_symbols`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import polars as pl

from regimes.core.bars.adjust import adjust
from regimes.core.bars.reconcile import InconsistentHistoryError, reconcile
from regimes.core.schemas import DETAILS, SOURCE_BARS
from regimes.core.symbols import is_plain, normalise_symbol
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.intake.news import rescore_headlines
from regimes.tasks.intake.placing import place_plain
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue
from regimes.tasks.warehouse.prices import delete_bars, whole_histories
from regimes.tasks.warehouse.renamed import in_use, joined_symbols, keep_own_rows, put_back_own_rows
from regimes.tasks.warehouse.tickers import describe, inherit, recount, set_exchanges, subunits


@contextmanager
def under_own_symbols(db: Database, settings: Settings, symbols: Collection[str | None] | None) -> Iterator[list[str]]:
    """A transaction for work that touches only `symbols` (None for any), after which the store follows the renames.

    The list then has a note for each rename that was made or taken back.
    """
    with db.transaction():
        joined = joined_symbols(db)
        wanted = _wanted(db, joined, settings)
        touched = {*joined.values()} if symbols is None else {wanted.get(one, one) for one in symbols if one}
        touched |= {new for old, new in joined.items() if wanted.get(old) != new}
        touched |= {wanted[old] for old in joined if wanted.get(old, joined[old]) != joined[old]}
        touched |= {wanted[old] for old in in_use(db, list(wanted))} if joined else set()
        parted = {new: whole_histories(db, [new]) for new in sorted(touched & {*joined.values()})}
        for new in parted:
            _part(db, new, [old for old in joined if joined[old] == new], settings)
        yield (notes := list[str]())
        groups = defaultdict(list)
        for old in sorted(in_use(db, list(wanted))):
            groups[wanted[old]].append(old)
        for new, olds in groups.items():
            _join(db, new, olds, parted.get(new), settings)
        if parted or groups:
            notes += _follow_changes(db, joined, joined_symbols(db))


def refused_renames(db: Database, settings: Settings) -> Outcome:
    """The user's renames that were not followed, because the two histories cannot be one company's."""
    failures, renames = {}, settings.universe.renames
    for old in sorted(in_use(db, list(renames))):
        try:
            _as_one(db, [old, new := renames[old]], settings)
        except InconsistentHistoryError as error:
            failures[old] = (
                f"not renamed, because its bars do not fit {new}'s: {error}. Correct [universe.renames], "
                f"or drop its bars with `regimes remove {old}`"
            )
    return Outcome(failures=failures)


def _wanted(db: Database, joined: dict[str, str], settings: Settings) -> dict[str, str]:
    """The first release stored `MSFT.` as it came, and later rows of it come as `MSFT`."""
    wanted = settings.universe.stored_as
    stored = [*joined, *db.column("SELECT ticker FROM tickers WHERE ticker LIKE '%.'")]
    return {old: wanted.get(new, new) for old in stored if (new := normalise_symbol(old)) != old} | wanted


def _part(db: Database, new: str, olds: list[str], settings: Settings) -> None:
    put_back_own_rows(db, new)
    # The settings or the phrase list may have changed since the rows were put aside.
    rescore_headlines(db)
    if not (own := whole_histories(db, [new, *olds])).is_empty():
        _store(db, [new, *olds], adjust(own.select(SOURCE_BARS.names()), settings.bars, subunits(db, [new, *olds])))


def _join(db: Database, new: str, candidates: list[str], before: pl.DataFrame | None, settings: Settings) -> None:
    """`before` is the joined history as it last stood, if there was one."""
    olds: list[str] = []
    for old in candidates:
        try:
            bars = _as_one(db, [*olds, old, new], settings)
        except InconsistentHistoryError:
            continue
        olds.append(old)
    if not olds:
        return
    keep_own_rows(db, new, [*olds, new])
    _join_details(db, new, olds)
    keys = {"universe_membership": "*", "headlines": "ON (published_at, headline) *", "earnings_dates": "*"}
    for table, key in keys.items():
        rows = db.frame(
            f"SELECT DISTINCT {key} FROM (SELECT * REPLACE ($new AS ticker) FROM {table} WHERE ticker IN $symbols)",
            new=new,
            symbols=[*olds, new],
        )
        db.execute(f"DELETE FROM {table} WHERE ticker IN $symbols", symbols=[*olds, new])
        db.insert(table, rows)
    work = db.rows("SELECT since, cause FROM pending_recompute WHERE ticker IN $olds", olds=olds)
    if not bars.is_empty():
        _store(db, [*olds, new], bars := adjust(bars, settings.bars, subunits(db, [new])))
        if before is not None:
            either = pl.concat([before, bars.select(before.columns)], how="vertical_relaxed").drop("source")
            work += [(day, Cause.LATE_DATA) for day in either.unique(keep="none")["date"].sort().head(1)]
    recount(db, [new])
    place_plain(db, settings, [new])
    queue(db, [(new, since, Cause(cause)) for since, cause in work])


def _as_one(db: Database, symbols: list[str], settings: Settings) -> pl.DataFrame:
    """Their `SOURCE_BARS` under the last of the symbols. As with files, the history that ends later has the say."""
    own = (whole_histories(db, [symbol]).select(SOURCE_BARS.names()) for symbol in symbols)
    histories = [bars.with_columns(ticker=pl.lit(symbols[-1])) for bars in own if not bars.is_empty()]
    first, *later = sorted(histories, key=lambda bars: bars["date"][-1]) or [SOURCE_BARS.to_frame()]
    for bars in later:
        first = reconcile(first, bars, settings.bars, settings.restatements).bars
    return first


def _join_details(db: Database, new: str, olds: list[str]) -> None:
    details = db.frame("FROM tickers WHERE ticker IN $olds", olds=olds)
    declared = details.with_columns(ticker=pl.lit(new), exchange=pl.when("is_exchange_declared").then("exchange"))
    describe(
        db,
        declared.with_columns(name=None, sector=None, currency=pl.lit(None, pl.String)).select(DETAILS.names()),
        overrides=False,
    )
    inherit(db, new, olds)
    if is_plain(new) and any(map(is_plain, details.filter(pl.col("exchange").is_null())["ticker"])):
        # Its bars have shown that it does not keep NYSE's days.
        query = "SELECT ticker, NULL::VARCHAR AS exchange FROM tickers WHERE ticker = $new AND NOT is_exchange_declared"
        set_exchanges(db, db.frame(query, new=new), is_declared=False)
    db.execute("DELETE FROM tickers WHERE ticker IN $olds", olds=olds)


def _store(db: Database, symbols: list[str], bars: pl.DataFrame) -> None:
    delete_bars(db, symbols)
    db.insert("prices", bars.drop("warning"))


def _follow_changes(db: Database, before: dict[str, str], now: dict[str, str]) -> list[str]:
    taken_back, made = sorted(before.items() - now.items()), sorted(now.items() - before.items())
    if not (symbols := sorted({symbol for pair in (*taken_back, *made) for symbol in pair})):
        return []
    queue(db, [(symbol, BEGINNING, Cause.SETTINGS) for symbol in symbols])
    gone = "{0} IN $symbols AND {0} NOT IN (SELECT ticker FROM {1})"
    db.execute(f"DELETE FROM feeds WHERE dataset = 'prices' AND {gone.format('name', 'tickers')}", symbols=symbols)
    # The queue passes over a symbol that has bars but is outside the universe.
    db.execute(
        f"DELETE FROM regime_snapshots WHERE {gone.format('ticker', 'universe_membership')} "
        "AND ticker IN (SELECT ticker FROM tickers WHERE bars > 0)",
        symbols=symbols,
    )
    return [
        *(f"{old} is no longer stored as {new}: each has its own history back" for old, new in taken_back),
        *(f"{old} is now stored as {new}" for old, new in made),
    ]
