"""Which of a day's rows a screen chooses from. Scans, the dashboard, alerts and backtests share this."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from regimes.core.vocabulary import Doubt
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.universe import is_whole_market, members_on

TRADABLE = "is_trading AND is_liquid AND is_pinned IS NOT TRUE"
"""What `--tradable` keeps, as SQL on a scan's or a snapshot's columns."""
NO_POSSIBLE_SPLIT = f"doubt IS DISTINCT FROM '{Doubt.POSSIBLE_SPLIT}'"
# Nobody picks more tickers than this by hand, so a larger universe holds some that cannot be traded.
LARGE_UNIVERSE = 200


@dataclass(frozen=True)
class Scope:
    is_tradable_only: bool
    leaves_out_splits: bool

    @property
    def conditions(self) -> list[str]:
        """As SQL on a scan's or a snapshot's columns."""
        tests = {TRADABLE: self.is_tradable_only, NO_POSSIBLE_SPLIT: self.leaves_out_splits}
        return [test for test, applies in tests.items() if applies]


def scope_of(published: Published, sql: Sequence[str], *, is_ranking: bool, tradable: bool | None = None) -> Scope:
    """A ranking is a named screen, or any `--sort`. One whose `sql` asks about doubt itself gets what it asks for."""
    if tradable is None:
        tradable = is_tradable_by_default(published, is_ranking=is_ranking)
    can_leave_out = is_ranking
    return Scope(tradable, can_leave_out and not {"doubt", "doubt_date"} & {*words_in(*sql)})


def is_tradable_by_default(published: Published, *, is_ranking: bool = True) -> bool:
    if (chosen := published.current_settings.scan.tradable) is not None:
        return chosen
    return is_whole_market(published.db) or (is_ranking and _is_large(published))


def _is_large(published: Published) -> bool:
    """Files with no volume tell nothing of liquidity, so such a universe is left whole."""
    db, day = published.db, published.date
    if len(members_on(db, day)) <= LARGE_UNIVERSE:
        return False
    return bool(db.value("SELECT count(is_liquid) FROM regime_snapshots WHERE date > $day - 10", day=day))


def words_in(*fragments: str) -> list[str]:
    """Those of some SQL, outside its quoted text."""
    return re.findall(r"\w+", re.sub(r"'[^']*'", " ", " ".join(fragments)).lower())
