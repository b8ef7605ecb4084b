"""Which of a day's rows a screen chooses from, by default."""

from regimes.core.vocabulary import Doubt
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.universe import is_whole_market, members_on

TRADABLE = "is_trading AND is_liquid AND is_pinned IS NOT TRUE"
"""What `--tradable` keeps, as SQL on a scan's or a snapshot's columns."""
NO_POSSIBLE_SPLIT = f"doubt IS DISTINCT FROM '{Doubt.POSSIBLE_SPLIT}'"
# Nobody picks more tickers than this by hand, so a larger universe holds some that cannot be traded.
LARGE_UNIVERSE = 200


def is_tradable_by_default(published: Published, *, is_ranking: bool = True) -> bool:
    """A ranking is a named screen, or any `--sort`."""
    if (chosen := published.current_settings.scan.tradable) is not None:
        return chosen
    return is_whole_market(published.db) or (is_ranking and _is_large(published))


def _is_large(published: Published) -> bool:
    """Files with no volume tell nothing of liquidity, so such a universe is left whole."""
    db, day = published.db, published.date
    if len(members_on(db, day)) <= LARGE_UNIVERSE:
        return False
    return bool(db.value("SELECT count(is_liquid) FROM regime_snapshots WHERE date > $day - 10", day=day))
