"""Keeps each ticker's history to the volatility threshold of the groups that it is in today."""

import json

import polars as pl

from regimes.core.labels.thresholds import GROUPS, group_thresholds
from regimes.core.prose import listed
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.settings import LabelSettings
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue_alone

_STATE = "volatility_thresholds"


def members_groups(db: Database, settings: LabelSettings) -> pl.DataFrame:
    """`GROUPS`, of past members too. There are none to read while no threshold is set by group."""
    query = "FROM ticker_groups SEMI JOIN universe_membership USING (ticker)"
    return db.frame(query).cast(GROUPS) if settings.regime.volatility_thresholds else GROUPS.to_frame()


def stored_thresholds(db: Database) -> dict[str, float]:
    """Those that the labels follow, for the tickers that have a group's."""
    return dict(json.loads(db.state(_STATE) or "{}"))


def follow_groups(db: Database, settings: LabelSettings) -> Outcome:
    before, now = stored_thresholds(db), group_thresholds(members_groups(db, settings), settings.regime)
    labelled = db.column("SELECT DISTINCT ticker FROM regime_snapshots") if before != now else []
    changed = sorted(ticker for ticker in labelled if before.get(ticker) != now.get(ticker))
    with db.transaction():
        queue_alone(db, [(ticker, BEGINNING, Cause.SETTINGS) for ticker in changed])
        db.set_state(_STATE, json.dumps(now, sort_keys=True))
    return noted(f"relabelled for another volatility threshold: {listed(changed)}") if changed else Outcome()
