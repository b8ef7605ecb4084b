"""Stores valid bars. A plain night appends; anything else is reconciled with the ticker's whole history."""

import datetime as dt

import polars as pl

from regimes.core.adjust import adjust
from regimes.core.reconcile import InconsistentHistoryError, first_change, reconcile, seam_error
from regimes.core.schemas import SOURCE_BARS
from regimes.tasks.context import Context
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue
from regimes.tasks.warehouse.quarantine import quarantine, warn
from regimes.tasks.warehouse.tickers import as_frame, recount

_KEY = ["ticker", "date"]
_VALUES = [name for name, dtype in SOURCE_BARS.items() if dtype == pl.Float64]
_UNTRACED = {"line": pl.lit(None, pl.Int64), "unreadable": pl.lit(None, pl.String)}


def whole_histories(db: Database, tickers: list[str]) -> pl.DataFrame:
    return db.frame("FROM prices SEMI JOIN named USING (ticker)", named=as_frame(tickers)).sort(_KEY)


def bars_since(db: Database, bounds: pl.DataFrame, columns: str = "prices.*") -> pl.DataFrame:
    """`bounds` has a `ticker` and the date to read it `from`."""
    return db.frame(
        f'SELECT {columns} FROM prices JOIN bounds USING (ticker) WHERE date >= bounds."from" AND date >= $earliest',
        bounds=bounds,
        earliest=bounds["from"].min() or BEGINNING,
    ).sort(_KEY)


def by_year(rows: pl.DataFrame) -> pl.DataFrame:
    """The order to store a batch in: a read of recent days then skips most blocks, and a ticker's runs stay long."""
    return rows.sort(pl.col("date").dt.year(), maintain_order=True)


def stored_tails(context: Context, incoming: pl.DataFrame) -> pl.DataFrame:
    """The stored bars that a delivery overlaps, and enough before them to adjust it."""
    lead = dt.timedelta(days=2 * context.settings.bars.split_search_bars + 10)
    bounds = context.db.frame(
        "SELECT ticker, least(delivered, last_date) AS first FROM firsts JOIN tickers USING (ticker) WHERE bars > 0",
        firsts=incoming.group_by("ticker").agg(delivered=pl.min("date")),
    )
    return bars_since(context.db, bounds.select("ticker", (pl.col("first") - lead).alias("from")))


def store_bars(context: Context, incoming: pl.DataFrame, tails: pl.DataFrame) -> None:
    """`incoming` is valid `SOURCE_BARS` with their `line`, sorted by ticker and date."""
    replaced = [ticker for ticker in context.request.replace if ticker in incoming["ticker"]]
    if replaced:
        set_aside(context, replaced, "replaced")
        context.run.notes += [f"{ticker}: replaced; its old bars are in quarantine" for ticker in replaced]
        tails = tails.filter(~pl.col("ticker").is_in(replaced))

    appended, unusual = _plain_appends(context, incoming, tails)
    is_unusual = pl.col("ticker").is_in(unusual)
    context.run.counts["prices_stored"] += len(appended)
    context.run.counts["prices_repeated"] += len(incoming.filter(~is_unusual)) - len(appended)
    context.db.insert("prices", by_year(appended))
    _report_repairs(context, appended)
    firsts = appended.group_by("ticker").agg(pl.min("date")).rows()
    queue(context.db, [(ticker, first, Cause.LATE_DATA) for ticker, first in firsts])

    for (ticker,), delivered in incoming.filter(is_unusual).partition_by("ticker", as_dict=True).items():
        _reconcile_ticker(context, ticker, delivered)
    recount(context.db, [*(ticker for ticker, _ in firsts), *unusual])


def _plain_appends(context: Context, incoming: pl.DataFrame, tails: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The adjusted new bars of tickers whose stored bars stay as they are, and the names of the other tickers."""
    settings, delivered = context.settings, incoming.select(SOURCE_BARS.names())
    if tails.is_empty():
        return adjust(delivered, settings.bars), []
    last_stored = tails.group_by("ticker").agg(last=pl.max("date"))
    delivered = delivered.join(last_stored, on="ticker", how="left", maintain_order="left")
    is_new = (pl.col("date") > pl.col("last")).fill_null(True)
    new, overlap = delivered.filter(is_new).drop("last"), delivered.filter(~is_new)
    differing = overlap.join(tails, on=_KEY, how="left", suffix="_old").filter(
        pl.any_horizontal(
            pl.col(name).is_not_null() & pl.col(name).ne_missing(pl.col(f"{name}_old")) for name in _VALUES
        )
    )

    joined = pl.concat([tails.rename({"adj_close": "was"}).select(*SOURCE_BARS, "was"), new], how="diagonal")
    joined = adjust(joined.sort(_KEY), settings.bars)
    was = pl.col("was")
    is_seam = was.is_null() & was.shift().is_not_null() & (pl.col("ticker") == pl.col("ticker").shift())
    shifted = joined.filter(
        ((pl.col("adj_close") / was - 1).abs() > 1e-12)
        | (was.is_null() & (pl.col("split") > 0))
        | (is_seam & seam_error(settings.restatements).is_not_null())
    )
    unusual = sorted({*differing["ticker"], *shifted["ticker"]} & set(last_stored["ticker"]))
    return joined.filter(was.is_null(), ~pl.col("ticker").is_in(unusual)).drop("was"), unusual


def _reconcile_ticker(context: Context, ticker: str, delivered: pl.DataFrame) -> None:
    settings, run = context.settings, context.run
    stored = whole_histories(context.db, [ticker])
    try:
        result = reconcile(
            stored.select(SOURCE_BARS.names()),
            delivered.select(SOURCE_BARS.names()),
            settings.bars,
            settings.restatements,
        )
    except InconsistentHistoryError as error:
        run.failures[ticker] = f"refused {delivered['source'][-1]}: {error}. `--replace {ticker}` accepts it"
        refused = delivered.join(stored, on=[*_KEY, "close"], how="anti")
        refused = refused.with_columns(reason=pl.lit("inconsistent_history"), unreadable=_UNTRACED["unreadable"])
        quarantine(context, "prices", refused, _VALUES)
        run.counts["prices_quarantined"] += len(refused)
        run.counts["prices_repeated"] += len(delivered) - len(refused)
        return
    run.counts["prices_stored"] += result.taken
    run.counts["prices_repeated"] += len(delivered) - result.taken
    run.notes += [f"{ticker}: {note}" for note in result.notes]
    rewrite(context, stored, adjust(result.bars, settings.bars))


def rewrite(context: Context, stored: pl.DataFrame, adjusted: pl.DataFrame, cause: Cause | None = None) -> None:
    """Makes one ticker's `stored` rows into `adjusted`, and queues the snapshots that this may change."""
    ticker = adjusted["ticker"][0]
    changed = adjusted.join(stored, on=stored.columns, how="anti", nulls_equal=True)
    if changed.is_empty():
        return
    first = changed["date"].min()
    context.db.execute("DELETE FROM prices WHERE ticker = $ticker AND date >= $first", ticker=ticker, first=first)
    context.db.insert("prices", adjusted.filter(pl.col("date") >= first))
    _report_repairs(context, changed.join(stored, on=[*_KEY, "repair"], how="anti"))
    if change := first_change(stored, adjusted):
        since, is_restated = change
        queue(context.db, [(ticker, since, cause or (Cause.RESTATEMENT if is_restated else Cause.LATE_DATA))])


def set_aside(context: Context, tickers: list[str], reason: str) -> None:
    """Moves the tickers' stored bars to quarantine."""
    bars = whole_histories(context.db, tickers)
    quarantine(context, "prices", bars.with_columns(reason=pl.lit(reason), **_UNTRACED), _VALUES)
    context.db.execute("DELETE FROM prices WHERE ticker IN $tickers", tickers=tickers)
    queue(context.db, [(ticker, BEGINNING, Cause.RESTATEMENT) for ticker in tickers])


def _report_repairs(context: Context, bars: pl.DataFrame) -> None:
    repaired = bars.drop_nulls("repair")
    warn(context, repaired.select(*_KEY, check_name=pl.format("{}_jump", "repair")))
    what = {"split": "a listed split that the prices did not show", "unit": "a hundredfold change of unit"}
    for ticker, repair, days in repaired.group_by("ticker", "repair", maintain_order=True).agg("date").rows():
        context.run.notes.append(f"{ticker}: adjusted for {what[repair]}, on {', '.join(map(str, days[-3:]))}")
