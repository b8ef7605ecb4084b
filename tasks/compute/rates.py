"""Follows the tickers' units and the daily rates, and queues the snapshots whose liquidity a change affects."""

import datetime as dt

import polars as pl

from regimes.core.money.table import DAILY_RATES, daily_rates
from regimes.core.money.units import unit_findings
from regimes.tasks.home.journal import Run
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue_alone
from regimes.tasks.warehouse.rates import foreign_members, needed_currencies, rate_findings, stored_rates, stored_units
from regimes.tasks.warehouse.universe import ever_in_universe

_KEY = ["currency", "date"]
_UNITS = pl.Schema({"ticker": pl.String, "quoted_in": pl.String, "is_currency_assumed": pl.Boolean})


def follow_money(db: Database, run: Run, settings: Settings, day: dt.date) -> Outcome:
    with db.transaction():
        outcome = _follow_units(db, settings)
        _follow_rates(db, settings, day)
    run.rate_warnings = rate_findings(db, settings, day)
    return outcome


def _follow_units(db: Database, settings: Settings) -> Outcome:
    units = stored_units(db, settings)
    changed = db.frame(
        "SELECT units.*, tickers.quoted_in AS before FROM units JOIN tickers USING (ticker) "
        "WHERE tickers.quoted_in IS DISTINCT FROM units.quoted_in "
        "OR tickers.is_currency_assumed <> units.is_currency_assumed ORDER BY ticker",
        units=pl.DataFrame(
            [(ticker, unit.code, unit.is_assumed) for ticker, unit in units.items()], _UNITS, orient="row"
        ),
    )
    if changed.is_empty():
        return Outcome()
    db.execute(
        "UPDATE tickers SET quoted_in = changed.quoted_in, is_currency_assumed = changed.is_currency_assumed "
        "FROM changed WHERE changed.ticker = tickers.ticker",
        changed=changed,
    )
    moved = changed.filter(pl.col("quoted_in") != pl.col("before"))["ticker"]
    queue_alone(db, [(ticker, BEGINNING, Cause.RESTATEMENT) for ticker in moved])
    return noted(*unit_findings({one: units[one] for one in {*changed["ticker"]} & {*ever_in_universe(db)}}))


def _follow_rates(db: Database, settings: Settings, day: dt.date) -> None:
    needed = needed_currencies(db, settings)
    if not (needed or db.value("SELECT EXISTS (FROM exchange_rates) OR EXISTS (FROM daily_rates)")):
        return
    first = db.value("SELECT min(first_date) FROM tickers SEMI JOIN universe_membership USING (ticker)") or day
    days = pl.date_range(min(first, day), day, eager=True)
    new = daily_rates(stored_rates(db, settings), days, settings.market.currency, needed)
    old = db.frame(f"SELECT {', '.join(new.columns)} FROM {DAILY_RATES.name}").cast(new.schema)
    both = new.with_columns(is_row=True).join(old.with_columns(is_row=True), on=_KEY, how="full", coalesce=True)

    def since(*columns: str) -> pl.DataFrame:
        differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_right")) for name in columns)
        is_corrected = (pl.col("rate_date") == pl.col("rate_date_right")).any()
        return both.filter(differs).group_by("currency").agg(since=pl.min("date"), is_corrected=is_corrected)

    members = foreign_members(db, settings)
    queue_alone(
        db,
        [
            (ticker, start, Cause.RESTATEMENT if is_corrected else Cause.LATE_DATA)
            for currency, start, is_corrected in since("rate").rows()
            for ticker in members.get(currency, ())
        ],
    )
    rewritten = since("rate", "rate_date", "is_stale", "is_row").select("currency", "since")
    is_rewritten = "rewritten.currency = daily_rates.currency AND date >= since"
    db.execute(f"DELETE FROM daily_rates USING rewritten WHERE {is_rewritten}", rewritten=rewritten)
    db.insert(
        DAILY_RATES.name,
        new.join(rewritten, on="currency").filter(pl.col("date") >= pl.col("since")).drop("since").sort(_KEY),
    )
