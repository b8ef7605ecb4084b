"""A screen on every past day: the one walk over history, and what backtests and studies must both own up to."""

import datetime as dt
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from regimes.core.calendars import CALENDAR_YEAR
from regimes.core.errors import BadInputError
from regimes.core.evidence.forecasts import last_fitted
from regimes.core.figures.indicator import newest_on
from regimes.core.findings import Finding, Kind, naming
from regimes.core.macro.vote import lacks_most_votes
from regimes.core.prose import listed, many
from regimes.tasks.home import Home
from regimes.tasks.queries.formulas.bars import TODAYS_DETAILS, read_inputs
from regimes.tasks.queries.formulas.evaluation import Evaluator
from regimes.tasks.queries.formulas.formula import Formula
from regimes.tasks.queries.formulas.market import FROM_THE_VOTES, inputs_behind, market_rows
from regimes.tasks.queries.formulas.reading import read_condition
from regimes.tasks.queries.freshness import home_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.selection import Selection
from regimes.tasks.warehouse.rates import unpriced_members

_LIQUIDITY = {"dollar_volume", "is_liquid", "relative_strength"}
_FITTED = {"volatility_forecast", "forecast_change", "fall_odds", "var_1d", "var_21d", "earnings_effect"}
_FROM_INFLATION = FROM_THE_VOTES | {"inflation_trend", "cpi_yoy", "pce_yoy", "core_cpi_yoy", "core_pce_yoy"}
# A real market loses several in a hundred of its listings each year.
_FEWEST_DEPARTURES_A_YEAR = 0.01


class Screened(NamedTuple):
    """A batch of tickers' bars, in order."""

    bars: pl.DataFrame
    rows: pl.DataFrame
    """The formulas' inputs, beside the bars."""
    value: Evaluator
    is_member: pl.Series
    """Whether the screen could have chosen the bar."""
    is_hit: pl.Series


@contextmanager
def walk(
    published: Published,
    selection: Selection,
    formulas: Sequence[Formula],
    first: dt.date,
    last: dt.date,
    *,
    since: dt.date | None = None,
    of_bars: Collection[str] = (),
) -> Iterator[Iterator[Screened]]:
    """Hits come from `first` on, and the bars from `since`, if that is given."""
    eligible = read_condition(published, " AND ".join(["is_trading", *selection.scope]))
    formulas = [*formulas, *selection.tests, eligible]

    def screened(bars: pl.DataFrame, rows: pl.DataFrame) -> Screened:
        rows = selection.with_doubts(rows) if "doubt" in rows else rows
        value = Evaluator(published.db, rows)
        is_member = bars["is_member"] & (bars["date"] >= first) & value.holds(eligible)
        return Screened(bars, rows, value, is_member, is_member & value.holds(selection.condition))

    with read_inputs(published, formulas, since or first, last, of_bars={"is_member", *of_bars}) as read:
        yield (screened(*batch) for batch in read)


def refuse_hindsight(formulas: Iterable[Formula]) -> None:
    for each in formulas:
        if each.hindsight:
            raise BadInputError(each.hindsight)


def checked_period(published: Published, start: dt.date | None, end: dt.date | None) -> tuple[dt.date, dt.date]:
    if start and end and start > end:
        raise BadInputError(f"--from {start} is after --to {end}")
    last = min(end or published.date, published.date)
    query = "SELECT min(date) FROM member_snapshots WHERE date BETWEEN $first AND $last"
    if not (first := published.db.value(query, first=start or dt.date.min, last=last)):
        oldest = published.db.value("SELECT min(date) FROM member_snapshots")
        span = f"they run from {oldest} to {published.date}" if oldest else "there are none yet"
        raise BadInputError(f"no ticker in the universe has a label in that period: {span}")
    return first, last


def count_tries(home: Home, variant: str, *, remember: bool = True) -> int:
    """How many different variants have been tried, with this one. A home that cannot be written to forgets it."""
    path, tried = home.work / "backtests.jsonl", set()
    with suppress(OSError):
        tried = set(path.read_text("ascii", errors="replace").splitlines())
    if remember and variant not in tried:
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            with path.open("a", encoding="ascii") as file:
                file.write(variant + "\n")
    return len(tried | {variant})


@dataclass(frozen=True, kw_only=True)
class Try:
    """What a backtest or a study asked of the past, and what may flatter its answer."""

    screen: str | None
    condition: str
    is_tradable_only: bool
    first_date: dt.date
    last_date: dt.date
    tickers: int
    """How many were members at some time in the period."""
    departed: int
    """How many of those stopped trading or left the universe."""
    variants: int
    """How many different backtests and studies have been tried on this home, with this one."""
    todays_details: tuple[str, ...]
    """Columns in use for which only today's value is known."""
    fitted_columns: tuple[str, ...]
    """Columns in use whose model was fitted on some of the years tested."""
    fitted_until: int
    days_short_of_votes: int
    """On how many days most of the votes behind `market_regime` were missing."""
    findings: list[Finding]
    variant: str = ""
    """What tells this try from the others."""

    def _about_survivors(self, effect: str) -> dict[str, object]:
        if not self.tickers:
            return {"No ticker was tradable, as none is without volumes: try --no-tradable.": self.is_tradable_only}
        years = (self.last_date - self.first_date).days / CALENDAR_YEAR
        are_few = not self.departed or self.departed < _FEWEST_DEPARTURES_A_YEAR * years * self.tickers
        share = f"survivors only: none of its {many(self.tickers, 'ticker')}"
        if self.departed:
            share = f"almost only survivors: just {self.departed:,} of its {self.tickers:,} tickers"
        return {f"The universe holds {share} stopped trading or left. That flatters {effect}.": are_few}

    def _about_columns(self) -> dict[str, object]:
        fitted, later = listed(self.fitted_columns), self.fitted_until + 1
        return {
            f"Today's {listed(self.todays_details)} stands in for the past's.": self.todays_details,
            f"The model behind {fitted} was fitted on years before {later}: try --from {later}-01-01.": fitted,
        }

    def _about_variants(self, p_value: float | None, confidence: float, by_luck: str) -> Finding:
        """`p_value` is that of what was found, if anything was."""
        said = [f"You have now tried {many(self.variants, 'variant')} on this home."]
        if self.variants > 1 and p_value is not None:
            stands = p_value * self.variants < 1 - confidence
            said.append(f"Allowing for all of them, this result {'still stands' if stands else 'could be luck'}.")
        elif self.variants > 1:
            said.append(by_luck)
        return Finding(Kind.VARIANTS_TRIED, text=" ".join(said))


def tried(
    published: Published,
    selection: Selection,
    formulas: Iterable[Formula],
    period: tuple[dt.date, dt.date],
    choices: Mapping[str, object],
    *,
    end: dt.date | None,
    remember: bool,
    findings: Iterable[Finding] = (),
    days: Collection[dt.date] | None = None,
) -> dict[str, Any]:
    """The fields of a `Try` but `tickers` and `departed`. `choices` tell it from others of its screen and start.

    If the answer is about only some `days` of the period, so are the warnings, and only where it reads the market.
    """
    db, (first, last), tradable = published.db, period, selection.is_tradable_only
    used = frozenset[str]().union(*(each.columns for each in formulas))
    # The same for a screen by its name as for its condition, however that is spaced.
    where = sorted(each.key for each in selection.conditions if each.columns)
    variant = json.dumps({"where": where, "first": first, "tradable": tradable, **choices}, sort_keys=True, default=str)
    fitted_until = last_fitted(has_earnings=db.value("SELECT count(*) > 0 FROM earnings_dates"))
    market = market_rows(published, ("market_regime", "missing_vote_share", "is_estimated", "overdue_inputs"))
    if days is None:
        market = market.filter(pl.col("date").is_between(first, last))
    else:
        market = newest_on(pl.Series(sorted(days), dtype=pl.Date), market)
    is_revised = used & _FROM_INFLATION and market["is_estimated"].any()
    votes = market.iter_rows(named=True) if days is None or used & FROM_THE_VOTES else ()
    found = [
        *home_findings(published, end),
        *(unpriced_members(db, published.settings, first, last) if tradable or used & _LIQUIDITY else []),
        *selection.findings,
        *findings,
        *([Finding(Kind.ESTIMATED_RELEASES)] if is_revised else []),
        *_overdue_inputs(market, inputs_behind(published, used)),
    ]
    return {
        "screen": selection.name,
        "condition": selection.text,
        "is_tradable_only": tradable,
        "first_date": first,
        "last_date": last,
        "variant": variant,
        "variants": count_tries(published.home, variant, remember=remember),
        "todays_details": tuple(sorted(used.intersection(TODAYS_DETAILS))),
        "fitted_columns": tuple(sorted(used & _FITTED)) if first.year <= fitted_until else (),
        "fitted_until": fitted_until,
        "days_short_of_votes": sum(map(lacks_most_votes, votes)),
        "findings": list(dict.fromkeys(found)),
    }


def _overdue_inputs(market: pl.DataFrame, read: Collection[str]) -> list[Finding]:
    overdue = [found for names in market["overdue_inputs"].drop_nulls().to_list() if (found := {*names} & {*read})]
    return naming(Kind.OVERDUE_INPUTS, sorted(set().union(*overdue)), values={"count": len(overdue)}, case="past")


def caveats(holding: Mapping[str, object]) -> list[Finding]:
    return [Finding(Kind.CAVEAT, text=sentence) for sentence, holds in holding.items() if holds]
