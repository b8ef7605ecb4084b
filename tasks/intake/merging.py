"""Merges valid bars into the stored ones. A plain night appends; anything else is reconciled with the whole history."""

import datetime as dt
from collections.abc import Collection, Mapping

import polars as pl

from regimes.core.bars.adjust import adjust
from regimes.core.bars.bad_prints import find_bad_prints, may_end_a_print
from regimes.core.bars.histories import IS_SAME_TICKER, KEY
from regimes.core.bars.jumps import may_be_in_doubt
from regimes.core.bars.left_out import rebased
from regimes.core.bars.reconcile import InconsistentHistoryError, Reconciled, first_change, reconcile, seam_error
from regimes.core.bars.tape import USUAL_BARS
from regimes.core.schemas import SOURCE_BARS, SOURCE_VALUES
from regimes.core.settings import BarSettings
from regimes.tasks.home.outcome import Outcome, counted, noted
from regimes.tasks.intake.repairs import quarantine_bars, report_repairs, set_prints_aside, without_bad_prints
from regimes.tasks.settings import Settings
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue
from regimes.tasks.warehouse.prices import (
    bars_since,
    delete_bars,
    delete_tails,
    in_storage_order,
    whole_batches,
    whole_histories,
)
from regimes.tasks.warehouse.quarantine import held_bars, hold, release
from regimes.tasks.warehouse.tickers import recount, subunits

# Volume is evidence about a jump. Below this move, in logarithms, there is none to judge again.
_CALM = 0.15


def stored_tails(db: Database, incoming: pl.DataFrame, settings: BarSettings) -> pl.DataFrame:
    """The stored bars that a delivery overlaps, and enough before them to adjust it."""
    lead = dt.timedelta(days=2 * max(settings.split_search_bars, USUAL_BARS) + 10)
    bounds = db.frame(
        "SELECT ticker, least(delivered, last_date) AS first FROM firsts JOIN tickers USING (ticker) WHERE bars > 0",
        firsts=incoming.group_by("ticker").agg(delivered=pl.min("date")),
    )
    return bars_since(db, bounds.select("ticker", (pl.col("first") - lead).alias("from")))


def merge_bars(
    db: Draft, incoming: pl.DataFrame, tails: pl.DataFrame, settings: Settings, replace: Collection[str]
) -> Outcome:
    """`incoming` is valid `SOURCE_BARS` with their `line`, sorted by ticker and date."""
    outcome = Outcome()
    if replaced := [ticker for ticker in replace if ticker in incoming["ticker"]]:
        set_aside(db, replaced, "replaced")
        outcome = noted(*(f"{ticker}: replaced; its old bars are in quarantine" for ticker in replaced))
        tails = tails.filter(~pl.col("ticker").is_in(replaced))
    is_first_load = ~pl.col("ticker").is_in(tails["ticker"].unique().implode())
    units = subunits(db, incoming["ticker"].unique().to_list())
    kept, printed = without_bad_prints(db, first_loads := incoming.filter(is_first_load), settings.bars, units)
    if prints := len(first_loads) - len(kept):
        incoming = pl.concat([kept, incoming.filter(~is_first_load)]).sort(KEY)
        outcome += printed + counted(Dataset.PRICES, quarantined=prints)
    if len(revised := _store_revised_volumes(db, incoming, tails)):
        incoming = incoming.join(revised, on=KEY, how="anti", maintain_order="left")
        tails = tails.update(revised.select(*KEY, "volume"), on=KEY)
        outcome += counted(Dataset.PRICES, stored=len(revised))
    appended, unusual = _plain_appends(incoming, tails, settings, units)
    repeated = (~incoming["ticker"].is_in(unusual)).sum() - len(appended)
    outcome += counted(Dataset.PRICES, stored=len(appended), repeated=int(repeated)) + _append(db, appended)
    for stored in whole_batches(db, unusual, settings.compute.batch_bars):
        delivered = incoming.filter(pl.col("ticker").is_in(stored["ticker"].unique().implode()))
        outcome += _reconcile(db, stored, delivered, settings, units)
    return outcome


def _append(db: Draft, bars: pl.DataFrame) -> Outcome:
    """Counting the tickers' bars again would read the whole table."""
    added = bars.group_by("ticker").agg(first=pl.min("date"), last=pl.max("date"), count=pl.len())
    db.insert("prices", in_storage_order(bars.drop("warning")))
    db.execute(
        "UPDATE tickers SET first_date = least(first_date, first), last_date = last, bars = bars + count "
        "FROM added WHERE added.ticker = tickers.ticker",
        added=added,
    )
    queue(db, [(ticker, first, Cause.LATE_DATA) for ticker, first in added.select("ticker", "first").rows()])
    return report_repairs(db, bars, are_whole=False)


def _store_revised_volumes(db: Database, incoming: pl.DataFrame, tails: pl.DataFrame) -> pl.DataFrame:
    """Stores the rows of calm tickers whose shared days differ in nothing but volume, and returns those rows.

    Providers revise a day's volume for most of the market at once: too many tickers to reconcile one by one.
    """
    volume, old = pl.col("volume"), pl.col("volume_old")
    pairs = incoming.join(tails, on=KEY, suffix="_old")
    if pairs.filter(volume != old).is_empty():
        return incoming.clear()
    others = [name for name in (*SOURCE_VALUES, "basis", "source") if name != "volume"]
    is_alike = pl.all_horizontal((pl.col(name) == pl.col(f"{name}_old")) | pl.col(name).is_null() for name in others)
    is_plain = is_alike & (pl.col("adj_volume") == old) & (old > 0) & (volume > 0)
    is_calm = (pl.col("close").log().diff().abs().max() < _CALM) & (pl.col("split").fill_null(0) == 0).all()
    closes = pl.concat(bars.select(*KEY, "close", "split") for bars in (tails, incoming)).sort(KEY)
    revised = pairs.filter(is_plain.fill_null(False).all().over("ticker"), volume != old).join(
        closes.group_by("ticker").agg(is_calm=is_calm).filter("is_calm"), on="ticker", how="semi"
    )
    if not revised.is_empty():
        db.execute(
            "UPDATE prices SET volume = revised.volume, adj_volume = revised.volume FROM revised "
            "WHERE prices.ticker = revised.ticker AND prices.date = revised.date AND prices.date >= $earliest",
            revised=revised.select(*KEY, "volume"),
            earliest=revised["date"].min(),
        )
        firsts = revised.group_by("ticker").agg(pl.min("date")).rows()
        queue(db, [(ticker, first, Cause.RESTATEMENT) for ticker, first in firsts])
    return revised.select(incoming.columns)


def _plain_appends(
    incoming: pl.DataFrame, tails: pl.DataFrame, settings: Settings, units: Mapping[str, bool]
) -> tuple[pl.DataFrame, list[str]]:
    """The adjusted new bars of tickers whose stored bars stay as they are, and the names of the other tickers."""
    delivered = incoming.select(SOURCE_BARS.names())
    if tails.is_empty():
        return adjust(delivered, settings.bars, units), []
    last_stored = tails.group_by("ticker").agg(last=pl.max("date"))
    delivered = delivered.join(last_stored, on="ticker", how="left", maintain_order="left")
    is_new = (pl.col("date") > pl.col("last")).fill_null(True)
    new, overlap = delivered.filter(is_new).drop("last"), delivered.filter(~is_new)
    differing = overlap.join(tails, on=KEY, how="left", suffix="_old").filter(
        pl.any_horizontal(
            pl.col(name).is_not_null() & pl.col(name).ne_missing(pl.col(f"{name}_old")) for name in SOURCE_VALUES
        )
    )

    joined = pl.concat([tails.rename({"adj_close": "was"}).select(*SOURCE_BARS, "was"), new], how="diagonal")
    joined = adjust(joined.sort(KEY), settings.bars, units)
    was = pl.col("was")
    is_seam = was.is_null() & was.shift().is_not_null() & IS_SAME_TICKER
    shifted = joined.filter(
        ((pl.col("adj_close") / was - 1).abs() > 1e-12)
        | (was.is_null() & ((pl.col("split") > 0) | may_end_a_print(settings.bars.bad_prints) | may_be_in_doubt()))
        | (is_seam & seam_error(settings.restatements).is_not_null())
    )
    unusual = sorted({*differing["ticker"], *shifted["ticker"]} & set(last_stored["ticker"]))
    return joined.filter(was.is_null(), ~pl.col("ticker").is_in(unusual)).drop("was"), unusual


def _reconcile(
    db: Draft, stored: pl.DataFrame, incoming: pl.DataFrame, settings: Settings, units: Mapping[str, bool]
) -> Outcome:
    """Each ticker is judged alone, and all are written together: on any night, dozens have a dividend."""
    outcome, histories, merged, all_prints = Outcome(), stored.partition_by("ticker", as_dict=True), [], []
    for (ticker,), delivered in incoming.partition_by("ticker", as_dict=True).items():
        try:
            result, prints = _reconcile_without_prints(histories[ticker,], delivered, settings, units)
        except InconsistentHistoryError as error:
            outcome += _refuse(db, histories[ticker,], delivered, error)
            continue
        merged.append(result.bars)
        all_prints.append(rebased(prints, delivered, result.bars))
        repeated = len(delivered) - result.taken - len(prints)
        outcome += (
            counted(Dataset.PRICES, stored=result.taken, repeated=repeated, quarantined=len(prints))
            + Outcome(restated=frozenset([ticker] if result.is_restated else []))
            + noted(*(f"{ticker}: {note}" for note in result.notes))
        )
    if not merged:
        return outcome
    bars = pl.concat(merged, rechunk=True)
    hold(db, rebased(held_bars(db, bars["ticker"].unique().to_list()), stored, bars))
    return outcome + set_prints_aside(db, pl.concat(all_prints), bars) + rewrite(db, stored, bars, settings.bars)[1]


def _refuse(db: Draft, stored: pl.DataFrame, delivered: pl.DataFrame, error: InconsistentHistoryError) -> Outcome:
    ticker, refused = stored["ticker"][0], delivered.join(stored, on=[*KEY, "close"], how="anti")
    quarantine_bars(db, refused, "inconsistent_history")
    failure = Outcome(failures={ticker: f"refused {delivered['source'][-1]}: {error}. `--replace {ticker}` accepts it"})
    return failure + counted(Dataset.PRICES, quarantined=len(refused), repeated=len(delivered) - len(refused))


def _reconcile_without_prints(
    stored: pl.DataFrame, delivered: pl.DataFrame, settings: Settings, units: Mapping[str, bool]
) -> tuple[Reconciled, pl.DataFrame]:
    """Also the delivered rows that are new bad prints. They are left out, so that none replaces a good bar."""

    def merged(rows: pl.DataFrame) -> Reconciled:
        old, new = (bars.select(SOURCE_BARS.names()) for bars in (stored, rows))
        return reconcile(old, new, settings.bars, settings.restatements) if len(new) else Reconciled(old, 0)

    result = merged(delivered)
    days = result.bars.filter(find_bad_prints(result.bars, settings.bars, units))
    prints = delivered.join(days, on="date", how="semi").join(stored, on=["date", "close"], how="anti")
    if prints.is_empty():
        return result, prints
    return merged(delivered.join(prints, on="date", how="anti", maintain_order="left")), prints


def rewrite(
    db: Draft, stored: pl.DataFrame, bars: pl.DataFrame, settings: BarSettings, cause: Cause | None = None
) -> tuple[pl.DataFrame, Outcome]:
    """Puts whole histories of `SOURCE_BARS` in place of the `stored` ones, and queues the snapshots that may change.

    Returns them as stored: adjusted, and without bad prints, which show only once the price has come back.
    """
    units = subunits(db, bars["ticker"].unique().to_list())
    kept, outcome = without_bad_prints(db, bars, settings, units)
    adjusted = adjust(kept, settings, units)
    histories, tails, firsts, work = stored.partition_by("ticker", as_dict=True), [], {}, []
    for (ticker,), new in adjusted.select(stored.columns).partition_by("ticker", as_dict=True).items():
        if (first := _first_difference(old := histories.get((ticker,), stored.clear()), new)) is None:
            continue
        firsts[ticker] = first
        tails.append(new.filter(new["date"] >= first))
        if change := first_change(old, new):
            since, is_restated = change
            work.append((ticker, since, cause or (Cause.RESTATEMENT if is_restated else Cause.LATE_DATA)))
    if firsts:
        delete_tails(db, firsts)
        db.insert("prices", in_storage_order(pl.concat(tails)))
        recount(db, list(firsts))
        queue(db, work)
    return adjusted, outcome + report_repairs(db, adjusted, are_whole=True)


def _first_difference(old: pl.DataFrame, new: pl.DataFrame) -> dt.date | None:
    """Both are one ticker's rows, sorted by date."""
    shared = min(len(old), len(new))
    differences = (old[name][:shared].ne_missing(new[name][:shared]).arg_true() for name in old.columns)
    same = min((rows[0] for rows in differences if len(rows)), default=shared)
    return min((rows["date"][same] for rows in (old, new) if same < len(rows)), default=None)


def set_aside(db: Draft, tickers: list[str], reason: str) -> None:
    """Moves the tickers' stored bars to quarantine."""
    quarantine_bars(db, whole_histories(db, tickers), reason)
    release(db, tickers)
    empty_histories(db, tickers, Cause.RESTATEMENT)


def empty_histories(db: Draft, tickers: list[str], cause: Cause) -> None:
    delete_bars(db, tickers)
    recount(db, tickers)
    queue(db, [(ticker, BEGINNING, cause) for ticker in tickers])
