"""What is missing from the published data and what failed a check, each with `advice` on what to do."""

from typing import Any

import polars as pl

from regimes.core.bars.jumps import likely_ratio, split_line
from regimes.core.symbols import is_traded
from regimes.tasks.queries.published import Published

_BY_STATUS = {
    "carried": "Do not trade on its label. Run again once its bar is out.",
    "not_trading": "Do not trade on its label. If it is halted or gone, take it off the universe.",
    "no_bars": "Check how it is spelt, and that a file or provider has it.",
    "dropped_out": "If it was delisted, take it off the universe. If it was renamed, add the new symbol.",
    "warming_up": "Wait, or supply a longer history.",
}
_CORRECT = "Correct the row in its source, and run again."
_REJECTED = {
    "unreadable_value": f"A value could not be read. {_CORRECT}",
    "missing_price": "A price is blank, which is usual after a delisting. If it still trades, correct the source.",
    "conflicting_repeat": "Two rows for one day disagree. Keep one, and run again.",
    "mixed_units": f"One bar mixes two units, such as pounds and pence. {_CORRECT}",
    "out_of_line": f"The rate is over five times those before it, or under a fifth. {_CORRECT}",
    "bad_print": "The price leapt and came back, so this odd bar was set aside. Nothing, unless it was real.",
}
_HARMLESS = {
    "replaced": "Nothing: later rows took their place.",
    "holiday_filler": "Nothing: the exchange was shut, and the bar only repeats the last close.",
    "superseded_repeat": "Nothing: the day came twice with one close, and the better row was kept.",
}
_KEPT = {
    "declared_split_unseen": "The prices do not show this entry of [bars.splits]. Check its day and its ratio.",
    "possible_split": "It was kept, and may well be real. Only the company's notices can tell a split.",
    "huge_move": "Most likely real, since it does not look like a split. Compare it with another source.",
    "unit_jump": "A hundredfold jump was taken for a change of unit, and taken out.",
    "split_jump": "A jump was taken for a split, and taken out.",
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
_DECLARED = "Nothing: [bars.splits] has settled it."
_SETTLED = "Nothing: a split was taken out."
# The checks for which each line is of use.
_MAY_BE_SPLITS = ("possible_split", "split_jump")
_MAY_BE_REAL = (*_MAY_BE_SPLITS, "huge_move", "unit_jump", "bad_print")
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
    """The view's rows. A jump on which the user has had a say is settled too, and gives way to the others."""
    said = [(ticker, day) for ticker, days in published.settings.bars.splits.items() for day in days]
    declared = pl.DataFrame(said, {"ticker": pl.String, "date": pl.Date}, orient="row").with_columns(is_said=True)
    rows = published.db.frame("FROM odd_bars").join(declared, on=["ticker", "date"], how="left")
    is_said = pl.col("is_said").is_not_null() & pl.col("check_name").is_in(_MAY_BE_REAL)
    advice = pl.when(is_said).then(pl.lit(_DECLARED)).when("is_settled").then(pl.lit(_SETTLED)).otherwise(_ADVICE)
    rows = rows.with_columns(advice=advice, is_settled=pl.col("is_settled") | is_said)
    is_open = pl.col("is_jump") & ~pl.col("is_settled")
    return rows.sort(~pl.col("bears_on_today"), ~is_open, "place").drop("is_said", "place")


def with_split_lines(published: Published, bars: pl.DataFrame) -> pl.DataFrame:
    """Some `odd_bars`, with the lines of `[bars.splits]` that settle each: `if_real` and `if_split`.

    A line keeps what today's settings say of the ticker's other days.
    """
    settings = published.current_settings.bars
    query = """
        SELECT ticker, bars.date, arg_min(split, abs(prices.date - bars.date)) AS listed
        FROM bars JOIN prices USING (ticker)
        WHERE split > 0 AND abs(prices.date - bars.date) <= $days GROUP BY ALL
    """
    jumps = bars.filter("is_jump").select("ticker", "date")
    listed = published.db.frame(query, bars=jumps, days=settings.split_search_bars * 7 // 5)
    ratios = {(ticker, day): ratio for ticker, day, ratio in listed.rows()}

    def lines(bar: dict[str, Any]) -> tuple[str | None, str | None]:
        ticker, day, check = bar["ticker"], bar["date"], bar["check_name"]
        if bar["is_settled"] or check not in _MAY_BE_REAL:
            return None, None
        said, if_split = settings.splits.get(ticker, {}), None
        if check in _MAY_BE_SPLITS and is_traded(ticker) and bar["size"] and bar["size"] > -1:
            fall = 1 / (1 + bar["size"])
            ratio = likely_ratio(fall * bar["close"] / bar["open"], fall, ratios.get((ticker, day)))
            if_split = split_line(ticker, said | {day: ratio})
        return split_line(ticker, said | {day: 1}), if_split

    schema = {"if_real": pl.String, "if_split": pl.String}
    return bars.hstack(pl.DataFrame(list(map(lines, bars.iter_rows(named=True))), schema, orient="row"))


def idle_bars(published: Published) -> pl.DataFrame:
    """Those with no volume or no range, by ticker and check, the latest first."""
    query = f"""
        SELECT ticker, check_name, {_COUNTS} FROM quality_warnings WHERE check_name IN ('zero_volume', 'flat_bar')
        GROUP BY ticker, check_name ORDER BY last_date DESC, rows DESC, ticker, check_name
    """
    return published.db.frame(query, run=published.run.run_id).with_columns(advice=_ADVICE)
