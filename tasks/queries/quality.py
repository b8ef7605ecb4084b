"""What is missing from the published data, and what failed a check."""

from collections.abc import Sequence

import polars as pl

from regimes.tasks.queries.published import Published


def coverage(published: Published) -> pl.DataFrame:
    """Every known symbol, with why it has a label or none. The latest to fall behind come first."""
    return published.db.frame("FROM ticker_coverage ORDER BY last_date DESC NULLS LAST, ticker")


def rejected_rows(published: Published) -> pl.DataFrame:
    """The quarantine by name and check, with the file and line of the newest row. The harmless come last."""
    return published.db.frame(
        """
        SELECT ticker, dataset, reason AS check_name, count(*) AS rows, count(*) FILTER (run_id = $run) AS new_rows,
            min(date) AS first_date, max(date) AS last_date,
            first(concat_ws(', line ', source, line) ORDER BY date DESC NULLS LAST, line) AS source
        FROM quarantine GROUP BY ticker, dataset, reason
        ORDER BY reason IN ('holiday_filler', 'superseded_repeat'), last_date DESC NULLS LAST, ticker, reason
        """,
        run=published.run.run_id,
    )


def odd_bars(published: Published, checks: Sequence[str]) -> pl.DataFrame:
    """The warnings by name and check, in the order of `checks`. `is_expected`: no volume, where none is traded."""
    return published.db.frame(
        """
        SELECT ticker, check_name, count(*) AS rows, count(*) FILTER (run_id = $run) AS new_rows,
            min(date) AS first_date, max(date) AS last_date,
            check_name IN ('zero_volume', 'flat_bar') AND regexp_matches(ticker, '^\\^|=X$|\\.NYB$') AS is_expected
        FROM quality_warnings GROUP BY ticker, check_name
        ORDER BY list_position($order::VARCHAR[], check_name) NULLS FIRST, last_date DESC, ticker, check_name
        """,
        run=published.run.run_id,
        order=list(checks),
    )
