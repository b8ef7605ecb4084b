"""Checks the seam where a provider continues a history that came from elsewhere.

Two vendors never agree on every digit, above all of volume. That is no reason to restate what is stored.
"""

from collections.abc import Collection

import polars as pl

from regimes.tasks.home.outcome import Outcome, fates, noted
from regimes.tasks.home.summary import listed
from regimes.tasks.settings import Settings
from regimes.tasks.sources.interface import Dataset, Service
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.prices import KEY

_DAYS_COMPARED = 5
_HALF_CENT = 0.005
# A thinly traded share's last trade and its official close can differ by this much.
_WIDEST_STRAY = 0.1


def across_seams(
    db: Database, rows: pl.DataFrame, provider: Service, replace: Collection[str], settings: Settings
) -> tuple[pl.DataFrame, Outcome]:
    """The rows to take in. Where the last shared closes agree, only those after the other source's.

    Where they differ, the shared days stay in, to be rescaled or refused as any restatement is.
    """
    priced = rows.filter(pl.col("close") > 0, ~pl.col("ticker").is_in(list(replace))).select(*KEY, "close")
    firsts = priced.group_by("ticker").agg(pl.col("date", "close").sort_by("date").first())
    stored = db.frame(
        """
        SELECT ticker, prices.date, prices.close AS stored, prices.date = last_date AS is_last
        FROM prices JOIN firsts USING (ticker) JOIN tickers USING (ticker)
        WHERE source <> $source AND prices.date >= least(firsts.date, last_date)
            AND prices.date >= (SELECT min(least(date, last_date)) FROM firsts JOIN tickers USING (ticker))
        """,
        firsts=firsts,
        source=provider.name,
    )
    if stored.is_empty():
        return rows, Outcome()
    miss = ((pl.col("close") - pl.col("stored")).abs() - _HALF_CENT) / pl.col("stored")
    last_misses = miss.sort_by("date").tail(_DAYS_COMPARED)
    seams = (
        stored.join(priced, on=KEY)
        .group_by("ticker")
        .agg(
            seam=pl.max("date"),
            agrees=(last_misses.median() <= settings.restatements.ratio_tolerance)
            & (last_misses.max() < _WIDEST_STRAY),
        )
    )
    kept = rows.join(seams, on="ticker", how="left", maintain_order="left")
    kept = kept.remove(pl.col("agrees"), pl.col("date") <= pl.col("seam")).select(rows.columns)
    ends = stored.filter("is_last")
    outcome = fates(Dataset.PRICES, repeated=len(rows) - len(kept))
    if agreed := seams.filter("agrees").join(ends, on="ticker", how="semi").join(kept, on="ticker", how="semi").height:
        outcome += Outcome({"seams_agreed": agreed})
    unshared = ends.join(seams, on="ticker", how="anti").join(firsts, on="ticker", suffix="_new")
    refused = _unchecked(unshared.filter(pl.col("date_new") > pl.col("date")).sort("ticker"), provider, settings)
    return kept.filter(~pl.col("ticker").is_in(list(refused.failures))), outcome + refused


def _unchecked(seams: pl.DataFrame, provider: Service, settings: Settings) -> Outcome:
    """With no shared day to show the basis, a jump is likelier a split or another company than a return."""
    failures, joined, begun = {}, [], []
    for ticker, last, stored, first, close in seams.select("ticker", "date", "stored", "date_new", "close").rows():
        if (first - last).days > settings.bars.history_gap_days:
            begun.append(ticker)
        elif max(close / stored, stored / close) < settings.restatements.seam_jump:
            joined.append(ticker)
        else:
            failures[ticker] = (
                f"{provider.title}'s bars begin on {first}, at {close / stored:.4g} times the last stored close, and "
                f"share no day with the stored bars. `--start {last}` may find one; `--replace {ticker}` accepts it"
            )
    notes = (
        (joined, "share no day with the stored ones, so a dividend or small split between them is missed"),
        (begun, "come so long after the stored ones that they start a new history"),
    )
    return Outcome(failures=failures, undelivered=frozenset(failures)) + noted(
        *(f"{provider.title}'s bars of {listed(tickers)} {finding}" for tickers, finding in notes if tickers)
    )
