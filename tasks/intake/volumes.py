"""Providers revise a day's volume for most of the market at once: too many tickers to reconcile one by one."""

import polars as pl

from regimes.core.schemas import SOURCE_VALUES
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import Cause, queue
from regimes.tasks.warehouse.prices import KEY

# Volume is evidence about a jump. Below this move, in logarithms, there is none to judge again.
_CALM = 0.15


def store_revised_volumes(db: Database, incoming: pl.DataFrame, tails: pl.DataFrame) -> pl.DataFrame:
    """Stores the rows of calm tickers whose shared days differ in nothing but volume, and returns those rows."""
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
