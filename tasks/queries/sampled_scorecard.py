"""The scorecard of a large universe, from a sample that is quick enough for a page."""

from regimes.core.symbols import SPY
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.queries.scorecard import Scorecard, build_scorecard

# By a hash of the symbol, so the sample knows nothing of prices and hardly changes from night to night.
_SAMPLE = """
    SELECT ticker FROM tickers WHERE ticker IN (SELECT ticker FROM universe_membership)
    QUALIFY sum(bars) OVER (ORDER BY md5(ticker)) - bars < $most
"""
_MEMBERS = "SELECT count(DISTINCT ticker) FROM universe_membership"
# Only what the scorecard reads: all the columns would take longer than the judging.
_READ = {
    "member_snapshots": "ticker, date, COLUMNS('regime$|_signal$|^is_|_forecast$|^fall_odds$|^var_|_basis$')",
    "prices": "ticker, date, adj_close, bar_doubt",
    "tickers": "*",
}


def sampled_scorecard(published: Published, most_bars: int) -> tuple[Scorecard, int | None]:
    """Whole tickers are taken until they have `most_bars` between them. If not all are, also how many there were."""
    sample, members = published.db.frame(_SAMPLE, most=most_bars), published.db.value(_MEMBERS)
    if len(sample) == members:
        return build_scorecard(published), None
    # Temporary tables hide the stored ones of their name, from this connection alone.
    with read_published(published.home, published.now) as narrowed:
        narrowed.current_settings, chosen = published.current_settings, sample["ticker"].to_list()
        for table, columns in _READ.items():
            statement = f"CREATE TEMP TABLE {table} AS SELECT {columns} FROM {table} WHERE ticker IN $tickers"
            narrowed.db.execute(statement, tickers=chosen if table == "member_snapshots" else [SPY, *chosen])
        return build_scorecard(narrowed), members
