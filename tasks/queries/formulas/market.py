"""The columns of the market's row, which a formula may use beside a ticker's own."""

from collections.abc import Collection, Iterable

import polars as pl

from regimes.core.risk.exposure import EXPOSURE_COLUMNS
from regimes.core.symbols import BENCHMARK
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.database import identifier

FROM_THE_VOTES = {
    "market_regime", "macro_stance", "conviction", "macro_bias", "confidence", "risk_score", "risk_score_mean",
    "transition_from", "transition_to",
}  # fmt: skip


def inputs_behind(published: Published, names: Collection[str]) -> set[str]:
    """The series and symbols that these columns of a formula are worked out from."""
    macro, read = published.settings.macro, set(names)
    if read & FROM_THE_VOTES:
        read.update(name for voter in macro.voters if voter.weight for name in voter.vote(macro).meta.root_names())
    behind: dict[str, tuple[str, ...]] = {each.name: (BENCHMARK,) for each in EXPOSURE_COLUMNS}
    for voter in macro.voters:
        behind |= {each.name: voter.inputs_of.get(each, (*voter.symbols, *voter.series)) for each in voter.columns}
    found = (each for name in read for each in behind.get(name, ()))
    return {published.settings.market.benchmark if each == BENCHMARK else each for each in found}


def market_rows(published: Published, names: Iterable[str]) -> pl.DataFrame:
    """By `date`, with those of `names` that are the market's. A ticker's day takes the newest row up to it."""
    stored = published.market_columns
    selected = [f"{identifier(stored[name])} AS {identifier(name)}" for name in names if name in stored]
    return published.db.frame(f"SELECT {', '.join(['date', *selected])} FROM macro_snapshots ORDER BY 1")
