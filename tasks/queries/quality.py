"""What is missing from the published data and what failed a check, each with `advice` on what to do."""

import polars as pl

from regimes.tasks.queries.published import Published

_BY_STATUS = {
    "carried": "Do not trade on its label. Run again once its bar is out.",
    "not_trading": "Do not trade on its label. If it is halted or gone, take it off the universe.",
    "no_bars": "Check how it is spelt, and that a file or provider has it.",
    "dropped_out": "If it was delisted, take it off the universe. If it was renamed, add the new symbol.",
    "warming_up": "Wait, or supply a longer history.",
}
_CORRECT = "Correct the row in its source, and run again."
_DECLARE, _DENY = "declare it in [bars.splits]", "give its day a 1 in [bars.splits]"
_REJECTED = {
    "unreadable_value": f"A value could not be read. {_CORRECT}",
    "missing_price": "A price is blank, which is usual after a delisting. If it still trades, correct the source.",
    "conflicting_repeat": "Two rows for one day disagree. Keep one, and run again.",
    "mixed_units": f"One bar mixes two units, such as pounds and pence. {_CORRECT}",
    "out_of_line": f"The rate is over five times those before it, or under a fifth. {_CORRECT}",
    "bad_print": f"The price leapt and came back on little volume. If that was real, {_DENY}.",
}
_HARMLESS = {
    "replaced": "Nothing: later rows took their place.",
    "holiday_filler": "Nothing: the exchange was shut, and the bar only repeats the last close.",
    "superseded_repeat": "Nothing: the day came twice with one close, and the better row was kept.",
}
# The most serious first: they can put a wrong price behind a label.
_KEPT = {
    "declared_split_unseen": "The prices do not show this entry of [bars.splits]. Check its day and its ratio.",
    "possible_split": f"A jump like a split was kept. If it is one, {_DECLARE}; if not, {_DENY}.",
    "huge_move": f"Compare it with another source. If it is a split that is not listed, {_DECLARE}.",
    "unit_jump": f"A hundredfold jump was taken for a change of unit, and taken out. If it was real, {_DENY}.",
    "split_jump": f"A jump was taken for a listed split, and taken out. If it was real, {_DENY}.",
    "adj_close_jump": "The adjusted close jumped without the close, so the close's return was used. Check the source.",
    "impossible_adj_close": "The adjusted close was 0 or less, so its neighbours' adjustment was used.",
    "far_high_low": "The high or low is far from the open and close. If wrong, it bends the ADX and ATR: correct it.",
    "gap": "Trading days are missing. Supply them, unless it was halted.",
    "stand_in_close": "The provider's quote stands in for a blank close. Nothing: a later run brings the bar.",
    "filled_price": "An open, high or low was blank, 0 or nearly 0, and was filled from the bar's other prices.",
    "outside_high_low": "The open or close lies outside the day's range. Small cases are harmless.",
    "flat_bar": "The high equals the low. Nothing, if it hardly traded.",
    "zero_volume": "No shares traded. Nothing, unless it is usually liquid.",
}
_ADVICE = pl.col("check_name").replace_strict(_REJECTED | _HARMLESS | _KEPT, default=pl.lit(_CORRECT))
_COUNTS = """
    count(*) AS rows, count(*) FILTER (run_id = $run) AS new_rows, min(date) AS first_date, max(date) AS last_date
"""


def coverage(published: Published) -> pl.DataFrame:
    """Every known symbol, with why it has a label or none. By status, and then the latest to fall behind first."""
    query = """
        FROM ticker_coverage ORDER BY list_position($order::VARCHAR[], status), last_date DESC NULLS LAST, ticker
    """
    advice = pl.col("status").replace_strict(_BY_STATUS, default=None, return_dtype=pl.String)
    return published.db.frame(query, order=list(_BY_STATUS)).with_columns(advice=advice)


def rejected_rows(published: Published) -> pl.DataFrame:
    """The quarantine by name and check, with the file and line of the newest row. The harmless come last."""
    query = f"""
        SELECT ticker, dataset, reason AS check_name, {_COUNTS},
            first(concat_ws(', line ', source, line) ORDER BY date DESC NULLS LAST, line) AS source
        FROM quarantine GROUP BY ticker, dataset, reason
        ORDER BY reason IN $harmless, last_date DESC NULLS LAST, ticker, reason
    """
    return published.db.frame(query, run=published.run.run_id, harmless=list(_HARMLESS)).with_columns(advice=_ADVICE)


def odd_bars(published: Published) -> pl.DataFrame:
    """The warnings by name and check, the user's own first. `is_expected`: no volume, where none is traded."""
    query = rf"""
        SELECT ticker, check_name, {_COUNTS},
            check_name IN ('zero_volume', 'flat_bar') AND regexp_matches(ticker, '^\^|=X$|\.NYB$') AS is_expected
        FROM quality_warnings GROUP BY ticker, check_name
        ORDER BY list_position($order::VARCHAR[], check_name) NULLS FIRST, last_date DESC, ticker, check_name
    """
    return published.db.frame(query, run=published.run.run_id, order=list(_KEPT)).with_columns(advice=_ADVICE)
