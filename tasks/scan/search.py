"""Runs a screen, with the user's refinements, on one day's universe."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from regimes.core.errors import BadInputError
from regimes.core.labels import MarketRegime
from regimes.tasks.edition import Edition
from regimes.tasks.scan.misses import distance_from
from regimes.tasks.scan.screens import spelled
from regimes.tasks.scan.settings import Screen
from regimes.tasks.warehouse.database import Database, identifier
from regimes.tasks.warehouse.published import user_query

_ALWAYS_READ = ("ticker", "date", "sector", "regime", "is_stale")
_MISSES_SHOWN = 5
_UNKNOWN_COLUMN = re.compile(r'Referenced column "?(.+?)"? (?:was )?not found')


@dataclass(frozen=True)
class Refinements:
    """The command's flags. `where`, `sectors` and `regimes` narrow the screen; the others replace its own."""

    where: Sequence[str] = ()
    sort: str | None = None
    columns: Sequence[str] = ()
    sectors: Sequence[str] = ()
    regimes: Sequence[str] = ()


@dataclass(frozen=True)
class Found:
    universe: pl.DataFrame
    """Every member with a row on the day."""
    condition: str
    matches: pl.DataFrame
    misses: pl.DataFrame
    """The nearest ones, if nothing matches."""


def scan_date(edition: Edition, asked: dt.date | None) -> dt.date:
    if asked and asked > edition.date:
        raise BadInputError(f"--date {asked} is later than the published labels, which end on {edition.date}")
    return asked or edition.date


def search(db: Database, day: dt.date, screen: Screen, flags: Refinements) -> Found:
    known = db.connection.sql("FROM scan_as_of(NULL)").columns
    conditions = [each for each in (screen.where, *flags.where) if each != "true"] or ["true"]
    condition, sort = " AND ".join(f"({each}\n)" for each in conditions), flags.sort or screen.sort
    shown = _shown(flags.columns or [*screen.columns, *_named(known, *flags.where, flags.sort or "")], known)
    explaining = _named(known, condition, screen.nearest or "")

    # Reading only the columns in use is what keeps a scan quick on a long history.
    # Those shown come first, so that a number in the ranking counts them, as it would in SQL.
    read = dict.fromkeys([*shown, *_ALWAYS_READ, *explaining, *_named(known, sort)])
    universe = db.frame(f"SELECT {', '.join(map(identifier, read))} FROM scan_as_of($day)", day=day)
    candidates = _narrowed(db, universe, screen, flags)

    def ranked(where: str, order: str) -> pl.DataFrame:
        try:
            return user_query(db, f"FROM scan WHERE {where} ORDER BY {order}\n, ticker", scan=candidates)
        except BadInputError as error:
            if unknown := _UNKNOWN_COLUMN.search(str(error)):
                if (word := unknown[1]) in {*MarketRegime, *candidates.select(cs.string()).unpivot()["value"]}:
                    raise BadInputError(f"{word} is not a column; text needs single quotes, as '{word}'") from None
                spelled("column", word, known)
            cause = str(error).splitlines()[0]
            raise BadInputError(f"cannot scan for {' AND '.join(conditions)}, sorted by {sort}: {cause}") from None

    matches = ranked(condition, sort)
    misses = matches.clear()
    if matches.is_empty() and not candidates.is_empty():
        nearest = screen.nearest if screen.nearest and not flags.where else distance_from(db, condition)
        misses = ranked("true", f"{nearest}\n, {sort}").head(_MISSES_SHOWN)
    in_words = conditions[0] if len(conditions) == 1 else " AND ".join(f"({each})" for each in conditions)
    return Found(universe, in_words, matches.select(shown), misses.select(*dict.fromkeys(["ticker", *explaining])))


def _named(known: list[str], *fragments: str) -> list[str]:
    """The columns that some SQL mentions, outside its quoted text."""
    words = re.findall(r"\w+", re.sub(r"'[^']*'", " ", " ".join(fragments)).lower())
    return list(dict.fromkeys(word for word in words if word in known))


def _shown(names: Sequence[str], known: list[str]) -> list[str]:
    groups = (known if name in ("all", "*") else [spelled("column", name, known)] for name in names)
    return list(dict.fromkeys(name for group in groups for name in group))


def _narrowed(db: Database, rows: pl.DataFrame, screen: Screen, flags: Refinements) -> pl.DataFrame:
    if not screen.include_carried:
        rows = rows.filter(~pl.col("is_stale"))
    if flags.sectors:
        sectors = db.frame("SELECT DISTINCT sector FROM tickers WHERE sector IS NOT NULL ORDER BY 1")["sector"]
        wanted = [spelled("sector", name, sectors).lower() for name in flags.sectors]
        rows = rows.filter(pl.col("sector").str.to_lowercase().is_in(wanted))
    if flags.regimes:
        regimes = {name.lower(): regime.value for name, regime in MarketRegime.__members__.items()}
        rows = rows.filter(pl.col("regime").is_in([regimes[spelled("regime", r, regimes)] for r in flags.regimes]))
    return rows
