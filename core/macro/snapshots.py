"""The market's rows for a run of trading days, or for one instant: the verdict, its inputs and the wild cards."""

import datetime as dt
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.core.columns import Column, Table, label
from regimes.core.macro.inputs import IS_USABLE, read_inputs
from regimes.core.macro.known import WHEN, MacroFacts
from regimes.core.macro.labels import DAY, Session
from regimes.core.macro.sentences import SENTENCE_COLUMNS, with_sentences
from regimes.core.macro.settings import HomeSettings, MacroSettings
from regimes.core.macro.vote import VERDICT_COLUMNS, votes_in, with_vote
from regimes.core.macro.voters import VOTERS
from regimes.core.macro.wild_cards import wild_cards
from regimes.core.risk.exposure import EXPOSURE_COLUMNS, market_exposure
from regimes.core.symbols import BENCHMARK
from regimes.core.vocabulary import first_match

_COLUMNS = (
    DAY,
    Column("as_of", INSTANT, "The instant up to which inputs count", is_required=True),
    *VERDICT_COLUMNS,
    *(column for voter in VOTERS for column in voter.columns),
    label("session_context", Session, "The home's market at as_of"),
    Column("risk_note", pl.String, "A caution about trading in that session"),
    Column(
        "stale_inputs",
        pl.List(pl.String),
        "Inputs {macro.staleness.stale_from} days old or more, which is normal for a monthly series",
    ),
    Column("overdue_inputs", pl.List(pl.String), "Inputs whose next value should have come: a sign of a broken feed"),
    Column("is_estimated", pl.Boolean, "Whether an input in use has an estimated release time", is_tracked=True),
    *SENTENCE_COLUMNS,
    *EXPOSURE_COLUMNS,
)
MACRO_SNAPSHOTS = Table(
    "macro_snapshots",
    "One row per trading date, from what was public at {macro.known_by:%H:%M} {clock.place} time.",
    _COLUMNS,
)
_US_NOTES = {
    Session.PRE_MARKET.value: "Pre-market: trading is thin, and the open may gap away from these prices.",
    Session.REGULAR.value: "Regular session: liquidity is normal, and today's US bars are not yet counted.",
    Session.AFTER_HOURS.value: "After hours: spreads are wide, and earnings news can move prices sharply.",
    Session.CLOSED.value: "Market closed: orders wait for the next open, which may gap on news.",
}
_NOTES = {
    Session.PRE_MARKET.value: "Before the open in {}: prices may gap on what has happened since the last close.",
    Session.REGULAR.value: "Regular session in {}: liquidity is normal, and today's bars are not yet counted.",
    Session.AFTER_HOURS.value: "After the close in {}: orders wait for the next open, which may gap on news.",
    Session.CLOSED.value: "Market closed in {}: orders wait for the next open, which may gap on news.",
}
_COIN_NOTE = "Coins trade at all hours: a day's bar counts once it has ended, at midnight UTC."


def macro_table(settings: MacroSettings) -> Table:
    """With the columns of a home's own voters."""
    own = (column for voter in settings.voters if voter.name in settings.own_voters for column in voter.columns)
    return replace(MACRO_SNAPSHOTS, columns=(*MACRO_SNAPSHOTS.columns, *own))


@dataclass(frozen=True)
class Macro:
    """Rows of `macro_snapshots`, `macro_inputs`, `wild_cards` and `macro_votes`."""

    snapshots: pl.DataFrame
    inputs: pl.DataFrame
    wild_cards: pl.DataFrame
    votes: pl.DataFrame


def compute_macro(facts: MacroFacts, start: dt.date, end: dt.date, settings: HomeSettings) -> Macro:
    """For each of the home's trading days from `start` to `end`, from what was public at `known_by` that day."""
    return _evaluate(facts, _timeline(min(start, end), end, settings), start, settings)


def macro_at(facts: MacroFacts, instant: dt.datetime, settings: HomeSettings) -> Macro:
    """For any one instant; without a zone it is local time."""
    local, day = settings.clock.local(instant), settings.clock.day_of(instant)
    earlier = _timeline(day, day - dt.timedelta(days=1), settings)
    now = pl.DataFrame([(day, local.astimezone(dt.UTC))], earlier.schema, orient="row")
    return _evaluate(facts, pl.concat([earlier, now]), day, settings)


def _timeline(start: dt.date, end: dt.date, settings: HomeSettings) -> pl.DataFrame:
    """The stored rows' timeline, beginning early enough for the first row's windows to be full."""
    macro = settings.macro
    warm_up = macro.economy.rate_change_days + macro.verdict.mean_days + macro.verdict.swing_days
    sessions = settings.calendars.sessions(settings.clock.exchange, start - dt.timedelta(days=2 * warm_up + 30), end)
    return sessions.select("date", instant=settings.clock.cutoffs(pl.col("date")))


def _evaluate(facts: MacroFacts, timeline: pl.DataFrame, start: dt.date, settings: HomeSettings) -> Macro:
    macro, is_wanted = settings.macro, pl.col("date") >= start
    known, inputs = read_inputs(facts, timeline, settings)
    inputs = inputs.filter(is_wanted).sort("date", "input")
    readings = {voter.name: voter.read(known) for voter in macro.voters}
    days = _with_session(timeline, settings).with_columns(
        formula.alias(column.name) for reading in readings.values() for column, formula in reading.columns.items()
    )
    days = days.hstack(known.markets[BENCHMARK].figures(partial(market_exposure, settings=macro.exposure)).drop("date"))
    days = _with_input_health(with_vote(days, readings, macro), inputs, facts.never_came, macro)
    days = with_sentences(days, [reason for reading in readings.values() for reason in reading.reasons], settings)
    stored = [column.name for column in macro_table(macro).columns]
    days = days.filter(is_wanted).rename({"instant": "as_of"})
    return Macro(days[stored], inputs, wild_cards(facts, timeline.filter(is_wanted), settings), votes_in(days, macro))


def _with_session(days: pl.DataFrame, settings: HomeSettings) -> pl.DataFrame:
    """Where each instant falls in the home's trading day, with the day's `opens_at` if it has one."""
    clock, hours = settings.clock, settings.macro.sessions
    if clock.is_always_open:
        never = pl.lit(None, INSTANT)
        return days.with_columns(opens_at=never, session_context=Session.REGULAR.lit(), risk_note=pl.lit(_COIN_NOTE))
    day, opens, closes = pl.col("date"), pl.col("opens_at"), pl.col("closes_at")
    sessions = settings.calendars.sessions(clock.exchange, days["date"][0], days["date"][-1])
    session = first_match(
        (WHEN.is_between(clock.instants(day, hours.pre_market_from), opens, "left"), Session.PRE_MARKET),
        (WHEN.is_between(opens, closes, "left"), Session.REGULAR),
        (WHEN.is_between(closes, clock.instants(day, hours.after_hours_until), "left"), Session.AFTER_HOURS),
        otherwise=Session.CLOSED,
    )
    days = days.join(sessions, on="date", how="left", maintain_order="left")
    notes = _US_NOTES if clock.is_us else {name: note.format(clock.place) for name, note in _NOTES.items()}
    return days.with_columns(session_context=session, risk_note=session.replace_strict(notes))


def _with_input_health(
    days: pl.DataFrame, inputs: pl.DataFrame, never_came: tuple[str, ...], settings: MacroSettings
) -> pl.DataFrame:
    name, in_use = pl.col("input"), [series for voter in settings.voters for series in voter.series]
    health = inputs.group_by("date").agg(
        stale_inputs=name.filter("is_stale"),
        overdue_inputs=name.filter("is_overdue"),
        is_estimated=(pl.col("is_estimated") & IS_USABLE & name.is_in(in_use)).any(),
    )
    return days.join(health, on="date", how="left", maintain_order="left").with_columns(
        pl.col("stale_inputs").fill_null([]),
        pl.col("overdue_inputs").fill_null([]).list.concat(pl.lit(list(never_came), pl.List(pl.String))),
        pl.col("is_estimated").fill_null(False),
    )
