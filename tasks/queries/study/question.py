"""From a screen, and what to split its matches by, to a `Study`."""

import datetime as dt

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.evidence.studies import Tally
from regimes.tasks.queries.formulas.formula import Formula
from regimes.tasks.queries.formulas.parsing import mistake
from regimes.tasks.queries.formulas.reading import read_columns
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.history import checked_period, refuse_hindsight, tried
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.selection import Selection, Texts, is_tradable_by_default
from regimes.tasks.queries.study.matches import find_matches, with_outcomes
from regimes.tasks.queries.study.result import Study

_IS_MATCH = pl.col("group").is_not_null()


def study(
    published: Published,
    screen: str | None = None,
    *,
    where: Texts = (),
    by: str | None = None,
    start: dt.date | None = None,
    end: dt.date | None = None,
    tradable: bool | None = None,
    remember: bool = True,
) -> Study:
    """What followed each match from `start` on, beside the same tickers on all days. It reads nothing after `end`.

    `by` is a column or a formula, with a result for each of its values, or for each fifth of a number's.
    `tradable` is as in a backtest, and narrows the usual days too.
    `remember` counts this among the variants tried, which is all that it writes to the home.
    """
    tradable = is_tradable_by_default(published) if tradable is None else tradable
    selection, split = Selection(published, screen, where, tradable=tradable), _read_by(published, by)
    if not (screen or where or by):
        screens = ", ".join(all_screens(published))
        raise BadInputError(f"name a screen, or give --where or --by. The screens are: {screens}")
    formulas = [*selection.conditions, *([split[1]] if split else [])]
    refuse_hindsight(formulas)
    first, last = checked_period(published, start, end)
    settings = published.current_settings.scorecard

    matches = find_matches(published, selection, split, first, last)
    tally = Tally(first, last, len(matches.values))
    count = matched = left_out = compared = unknown = 0
    match_days, ends = set[dt.date](), list[dt.date]()
    for days in with_outcomes(published, matches, first, last):
        tally.add(days)
        hits = days.filter(_IS_MATCH)
        count, matched = count + len(hits), matched + days["ticker"].n_unique()
        left_out += len(hits.filter(pl.col("bars_clear") < pl.col("bars_left")))
        compared, unknown = compared + len(days), unknown + len(days.remove("is_known"))
        match_days.update(hits["date"].unique())
        ends += days.select(first=pl.min("date"), last=pl.max("date")).row(0)
    outcomes, odds = tally.outcomes(settings), tally.odds()
    name = split and split[0]
    # Polars would take one between ^ and $ for a pattern.
    if name and (name in (*outcomes.columns, *odds.columns, "*") or name.startswith("^")):
        name = "by"

    def named(rows: pl.DataFrame) -> pl.DataFrame:
        values = [matches.values.gather(rows["group"]).alias(name)] if name else []
        return pl.DataFrame([*values, *rows.drop("group")])

    choices = {"study": split and split[1].key, "end": last if last < published.date else None}
    asked = tried(published, selection, formulas, (first, last), choices, end=end, remember=remember, days=match_days)
    asked["first_date"] = min(ends, default=first)
    return Study(
        **asked,
        last_bar=max(ends, default=last),
        tickers=matches.tickers,
        departed=matches.departed,
        by=name,
        is_banded=matches.is_banded,
        matches=count,
        matched_tickers=matched,
        confidence=settings.confidence,
        fewest_episodes=settings.min_blocks,
        outcomes=named(outcomes),
        odds=named(odds),
        left_out=left_out,
        unknown_share=round(unknown / max(compared, 1), 4),
        doubts=matches.doubts,
        cut_short=matches.cut_short,
    )


def _read_by(published: Published, text: str | None) -> tuple[str, Formula] | None:
    """Its heading, and what it is."""
    if not text:
        return None
    if len(found := read_columns(published, [text])) > 1:
        raise mistake(text, "--by takes one column or formula")
    return found.popitem()
