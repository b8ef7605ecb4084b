"""The facts behind the report's banners, text and tables."""

import datetime as dt
from itertools import count
from typing import Any

import polars as pl

from regimes.core.calendars import new_york_instant
from regimes.tasks.config import Settings
from regimes.tasks.edition import Edition
from regimes.tasks.health import night_at
from regimes.tasks.home import Home
from regimes.tasks.journal import Run, Status, recent_runs
from regimes.tasks.summary import cautions, facts, listed
from regimes.tasks.warehouse.database import Database

_HEADLINES_SHOWN = 8
_TICKERS_SHOWN = 50


def expiry(published: dt.date, settings: Settings) -> dt.datetime:
    """When a later day's labels become overdue. The page compares it with the clock whenever it is opened."""
    nights = (new_york_instant(published + dt.timedelta(days=days), settings.schedule.nightly) for days in count(1))
    night = next(night for night in nights if night_at(settings, night).as_of > published)
    return night + dt.timedelta(hours=settings.schedule.grace_hours)


def problems(home: Home, published: Run) -> list[str]:
    found = []
    if published.overdue_inputs:
        found.append(f"Overdue inputs: {listed(published.overdue_inputs)}. Their next value should have come.")
    if published.failures:
        found.append(f"This run is partial: nothing usable came for {listed(published.failures)}.")
    later = [run for run in recent_runs(home) if run.run_id > published.run_id and run.status is not Status.RUNNING]
    if later and not later[-1].status.has_published:
        found.append(f"A later run ({later[-1].run_id}) ended as {later[-1].status}: {later[-1].message}")
    return found


def macro(edition: Edition, charted: list[str]) -> dict[str, Any] | None:
    """None if no input has a vote."""
    db, verdict = edition.db, edition.macro_row(edition.date)
    if not verdict or not verdict["market_regime"]:
        return None
    on_day = {"day": verdict["date"]}
    headlines = db.frame(
        """
        SELECT DISTINCT ON (story) published_at, ticker, headline, score FROM headlines
        WHERE published_at BETWEEN $until - INTERVAL 7 DAYS AND $until
            AND (ticker IS NULL OR list_contains($charted::VARCHAR[], ticker))
        ORDER BY published_at DESC, headline, ticker LIMIT $shown
        """,
        until=verdict["as_of"],
        charted=charted,
        shown=_HEADLINES_SHOWN,
    )
    return verdict | {
        "inputs": db.frame("FROM macro_inputs WHERE date = $day ORDER BY age_days DESC, input", **on_day).to_dicts(),
        "wild_cards": db.frame("FROM wild_cards WHERE date = $day ORDER BY kind, evidence", **on_day).to_dicts(),
        "headlines": headlines.to_dicts(),
    }


def scan(db: Database) -> pl.DataFrame:
    """Highest conviction first. `previous_regime` is there only if the regime changed on the published date."""
    return db.frame(
        """
        SELECT ticker, name, sector, regime, confirmed_regime, technical_signal, technical_score, conviction,
            macro_stance, rsi, rsi_signal, recent_return, volatility, adx, price_date, is_stale,
            CASE WHEN NOT is_stale AND date = published_date THEN nullif(previous_regime, regime) END AS previous_regime
        FROM latest_scan CROSS JOIN view_settings
        ORDER BY conviction DESC NULLS LAST, ticker
        """
    )


def headings(db: Database, scanned: pl.DataFrame, charted: list[str]) -> list[dict[str, Any]]:
    """What stands above each price chart."""
    labels = scanned.select("ticker", "regime", "is_stale")
    known = db.frame("SELECT ticker, name, last_date FROM tickers").join(labels, on="ticker", how="left")
    return [known.row(by_predicate=pl.col("ticker") == ticker, named=True) for ticker in charted]


def quality(db: Database, run: Run) -> dict[str, Any]:
    behind = db.frame(
        "SELECT ticker, status, reason FROM ticker_coverage WHERE is_member AND status <> 'current' "
        "ORDER BY last_date DESC NULLS LAST, ticker"
    )
    findings = db.frame(
        """
        SELECT 'rejected' AS fate, dataset, reason AS check_name, count(*) AS total,
            count(*) FILTER (run_id = $run) AS new
        FROM quarantine GROUP BY ALL
        UNION ALL
        SELECT 'kept, with a warning', 'prices', check_name, count(*), count(*) FILTER (run_id = $run)
        FROM quality_warnings GROUP BY ALL
        ORDER BY fate DESC, total DESC, check_name
        """,
        run=run.run_id,
    )
    return {
        "facts": [*cautions(run), *facts(run)],
        "behind": behind.head(_TICKERS_SHOWN).to_dicts(),
        "more_behind": max(len(behind) - _TICKERS_SHOWN, 0),
        "findings": findings.to_dicts(),
    }
