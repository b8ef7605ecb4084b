"""Which volatility threshold each ticker has, given its groups."""

from collections.abc import Iterable
from difflib import get_close_matches

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN, FOREX
from regimes.core.findings import Finding, Kind
from regimes.core.settings import RegimeSettings

GROUPS = pl.Schema(dict.fromkeys(("ticker", "grouped_by", "group_name"), pl.String()))
"""As the view `ticker_groups`."""
NAMED_EXCHANGES = {ALWAYS_OPEN: "coins", FOREX: "currencies"}
# From the widest way of grouping to the narrowest. One of the user's own is narrower still.
_WAYS = ("exchange", "kind", "sector", "industry")


def group_thresholds(groups: pl.DataFrame, settings: RegimeSettings) -> dict[str, float]:
    """For the tickers of `GROUPS` that have one: that of the narrowest group, and among equals the highest."""
    given = {name.lower(): threshold for name, threshold in settings.volatility_thresholds.items()}
    found = _named(groups).select(
        "ticker",
        narrowness=pl.col("grouped_by").replace_strict(_WAYS, range(len(_WAYS)), default=len(_WAYS)),
        threshold=pl.col("group_name").str.to_lowercase().replace_strict(given, default=None, return_dtype=pl.Float64),
    )
    return dict(found.drop_nulls().sort("narrowness", "threshold").select("ticker", "threshold").rows())


def unknown_groups(groups: pl.DataFrame, settings: RegimeSettings, *, also: Iterable[str] = ()) -> list[Finding]:
    """About each name in the settings that is not among `GROUPS`, nor `also`."""
    known = {name.lower(): name for name in (*also, *_named(groups)["group_name"].unique().sort())}
    findings = []
    for name in settings.volatility_thresholds:
        if name.lower() not in known:
            close = [known[each] for each in get_close_matches(name.lower(), known, 1)]
            values = {"group": name, "likely": "".join(close)}
            findings.append(Finding(Kind.UNKNOWN_GROUP, values=values, case="likely" if close else None))
    return findings


def _named(groups: pl.DataFrame) -> pl.DataFrame:
    plainly = groups.filter(grouped_by="exchange").with_columns(pl.col("group_name").replace(NAMED_EXCHANGES))
    return pl.concat([groups, plainly]).filter(pl.col("group_name") != "unknown")
