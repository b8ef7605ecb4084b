"""Records and words what a run changed, set aside or doubted in the bars that it stores."""

from collections.abc import Mapping

import polars as pl

from regimes.core.bars.bad_prints import find_bad_prints
from regimes.core.bars.histories import KEY
from regimes.core.schemas import SOURCE_VALUES
from regimes.core.settings import BarSettings
from regimes.core.vocabulary import Doubt
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.quarantine import hold, quarantine, warn

_DAYS_SHOWN = 3
_ADJUSTMENTS = {
    "split_jump": "adjusted for a split that the prices did not show, on {}",
    "unit_jump": "adjusted for a hundredfold change of unit, on {}",
    "possible_split": "kept the jump on {}: it looks like a split, but may be real",
    "declared_split_unseen": "the prices show no jump for the split in `bars.splits` on {}, so they stay as they are",
    "adj_close_jump": "set aside the adjusted close on {}, where it moves as the close does not",
}
_WORDS = _ADJUSTMENTS | {
    "filled_price": "filled in an open, high or low that was blank, 0 or nearly 0, on {}",
    "impossible_adj_close": "set aside an adjusted close that is not a positive number, on {}",
    "bad_print": "quarantined a bad print, far from the closes on both sides, on {}",
    "withdrawn": "took back its adjustment for the jump on {}",
}


def report_repairs(db: Draft, adjusted: pl.DataFrame, *, are_whole: bool) -> Outcome:
    """Warns of each new `repair` and `doubt`. If these `are_whole` histories, warnings that no longer hold go."""
    odd = adjusted.filter(pl.any_horizontal(pl.col("repair", "bar_doubt", "warning").is_not_null()))
    names = (
        pl.format("{}_jump", "repair"),
        pl.when(bar_doubt=Doubt.POSSIBLE_SPLIT.value).then("bar_doubt"),
        pl.col("warning"),
    )
    found = pl.concat(odd.select(*KEY, check_name=name) for name in names).drop_nulls()
    if not are_whole:
        warn(db, found)
        return tell_of(_worth_a_note(found, adjusted))
    known = db.frame(
        "SELECT ticker, date, check_name FROM quality_warnings SEMI JOIN named USING (ticker) "
        "WHERE check_name IN $ours",
        named=adjusted.select(pl.col("ticker").unique()),
        ours=list(_ADJUSTMENTS),
    )
    new, obsolete = found.join(known, on=found.columns, how="anti"), known.join(found, on=found.columns, how="anti")
    forget_warnings(db, obsolete)
    warn(db, new)
    withdrawn = obsolete.filter(pl.col("check_name").is_in(["split_jump", "unit_jump"]))
    return tell_of(withdrawn.with_columns(check_name=pl.lit("withdrawn"))) + tell_of(_worth_a_note(new, adjusted))


def _worth_a_note(found: pl.DataFrame, bars: pl.DataFrame) -> pl.DataFrame:
    """A market's history has thousands of possible splits, and only the last year's touch today's figures."""
    recent = bars.select(pl.max("date").dt.offset_by("-1y")).item()
    return found.remove(pl.col("date") < pl.lit(recent, pl.Date), check_name=Doubt.POSSIBLE_SPLIT.value)


def without_bad_prints(
    db: Draft, bars: pl.DataFrame, settings: BarSettings, subunits: Mapping[str, bool]
) -> tuple[pl.DataFrame, Outcome]:
    """`bars` are whole histories, as `SOURCE_BARS`. The bad prints go to quarantine."""
    if not (is_print := find_bad_prints(bars, settings, subunits)).any():
        return bars, Outcome()
    kept = bars.filter(~is_print)
    return kept, set_prints_aside(db, bars.filter(is_print), kept)


def set_prints_aside(db: Draft, prints: pl.DataFrame, kept: pl.DataFrame) -> Outcome:
    """Their warnings go with them, and so does that of the jump back."""
    if prints.is_empty():
        return Outcome()
    days = prints.select(KEY).sort(KEY)
    told = db.frame("SELECT ticker, date FROM quarantine WHERE reason = 'bad_print'")
    hold(db, quarantine_bars(db, prints, "bad_print"))
    later = kept.select(*KEY, back="date")
    backs = days.join_asof(
        later, on="date", by="ticker", strategy="forward", allow_exact_matches=False, check_sortedness=False
    )
    forget_warnings(db, backs.select("ticker", date="back", check_name=pl.lit("huge_move")))
    forget_warnings(db, db.frame("FROM quality_warnings SEMI JOIN days USING (ticker, date)", days=days))
    return tell_of(days.join(told, on=KEY, how="anti").with_columns(check_name=pl.lit("bad_print")))


def quarantine_bars(db: Draft, bars: pl.DataFrame, reason: str) -> pl.DataFrame:
    """`bars` are `SOURCE_BARS`, with their `line` unless they were stored. Returns them with that and the `reason`."""
    line = pl.col("line") if "line" in bars else pl.lit(None, pl.Int64)
    rows = bars.with_columns(line=line, reason=pl.lit(reason), unreadable=pl.lit(None, pl.String))
    quarantine(db, Dataset.PRICES, rows, SOURCE_VALUES)
    return rows


def forget_warnings(db: Draft, warnings: pl.DataFrame) -> None:
    if not warnings.is_empty():
        db.execute(
            "DELETE FROM quality_warnings AS old USING gone "
            "WHERE old.ticker = gone.ticker AND old.date = gone.date AND old.check_name = gone.check_name",
            gone=warnings,
        )


def tell_of(found: pl.DataFrame) -> Outcome:
    """A note for each `ticker` and `check_name`, with its dates."""
    groups = found.sort(*KEY, "check_name").group_by("ticker", "check_name", maintain_order=True).agg("date")
    return noted(*(f"{ticker}: {_WORDS[name].format(_days(days))}" for ticker, name, days in groups.rows()))


def _days(days: list[object]) -> str:
    return ", ".join(map(str, days)) if len(days) <= _DAYS_SHOWN else f"{len(days):,} days from {days[0]} to {days[-1]}"
