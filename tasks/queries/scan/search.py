"""Runs a screen, with the user's refinements, on one day's universe."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import polars.selectors as cs

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind, Rows, naming
from regimes.core.labels.table import REGIME_SNAPSHOTS
from regimes.core.spelling import known_name
from regimes.core.verdict.ticker import Row
from regimes.core.vocabulary import MarketRegime
from regimes.tasks.queries.doubt import IS_POSSIBLE_SPLIT, doubt_findings, splits_left_out
from regimes.tasks.queries.freshness import behind, market_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.limits import check_size
from regimes.tasks.queries.scan.misses import distance_from
from regimes.tasks.queries.scan.scope import TRADABLE, scope_of, words_in
from regimes.tasks.queries.scan.screens import EVERYONE, all_screens
from regimes.tasks.queries.scan.thresholds import rsi_without_regime
from regimes.tasks.queries.scan.watchlist import named_tickers
from regimes.tasks.settings.screens import DOUBT_COLUMNS, Screen
from regimes.tasks.warehouse.database import Database, identifier
from regimes.tasks.warehouse.published import user_query
from regimes.tasks.warehouse.universe import members_on

_ALWAYS_READ = ("ticker", "date", "sector", "regime", "is_stale")
_JOINED_SINCE_FIRST_RELEASE = (
    "close", "volume", "relative_strength", "market_regime", "forecast_change", "signals_disagree",
)  # fmt: skip
_MISSES_SHOWN = 5
_KEPT = "is_kept_by_scan"
_UNKNOWN_COLUMN = re.compile(r'Referenced column "?(.+?)"? (?:was )?not found')


Texts = str | Sequence[str]


@dataclass(frozen=True)
class Scan(Rows):
    """`rows` are the matches, in order."""

    misses: pl.DataFrame
    """The nearest ones, if nothing matches."""
    screen: str | None
    condition: str
    day: dt.date
    macro: Row | None
    """The market's row on or before the day."""
    tickers: int
    """How many have a row on the day, of those that the flags keep."""
    is_tradable_only: bool = False


def scan_universe(
    published: Published,
    screen: str | None = None,
    *,
    date: dt.date | None = None,
    where: Texts = (),
    sort: str | None = None,
    columns: Texts = (),
    sectors: Texts = (),
    regimes: Texts = (),
    tickers: Texts = (),
    watchlist: Path | None = None,
    tradable: bool | None = None,
) -> Scan:
    """A day's universe, ranked. `sort` and `columns` replace the screen's own, and the others narrow it.

    `tickers` and those in the file `watchlist` add up. `tradable` defaults to `scan.tradable`; unset, it is on
    for a ranking in a large universe.
    """
    db, day, screens, where = published.db, date or published.date, all_screens(published), _each(where)
    name = known_name("screen", screen, screens) if screen else None
    published.require_published(day)
    chosen = screens[name] if name else EVERYONE
    known = db.connection.sql("FROM scan_as_of(NULL)").columns
    conditions = [each for each in (chosen.where, *where) if each != "true"] or ["true"]
    condition, order = " AND ".join(f"({each}\n)" for each in conditions), sort or chosen.sort
    for sql in (condition, order, chosen.nearest or ""):
        check_size(db, sql)
    is_ranking = bool(sort) or chosen.is_ranking
    scope = scope_of(published, (condition, order), is_ranking=is_ranking, tradable=tradable)
    keeping = TRADABLE if scope.is_tradable_only else "true"
    lacking = _columns_to_come(known)
    for column in _named(lacking, condition, order, keeping, *_each(columns)):
        published.require_column("latest_scan", column)
    usual = [column for column in chosen.columns if column not in lacking]
    # The marks come last, so that they move no other column.
    usual = sorted([*usual, *_named(known, *where, sort or "")], key=DOUBT_COLUMNS.__contains__)
    shown = _shown(_each(columns) or usual, known)
    explaining = _named(known, condition, chosen.nearest or "")

    # Reading only the columns in use is what keeps a scan quick on a long history.
    # Those shown come first, so that a number in the ranking counts them, as it would in SQL.
    read = dict.fromkeys([*shown, *_ALWAYS_READ, *explaining, *_named(known, order, "is_trading", *DOUBT_COLUMNS)])
    query = f"SELECT {', '.join(map(identifier, read))}, coalesce({keeping}, false) AS {_KEPT} FROM scan_as_of($day)"
    universe = with_marks(db.frame(query, day=day).sort("ticker"))
    members = _members(db, day, _each(sectors))
    unlabelled = [] if regimes else sorted(members - set(universe["ticker"]))
    cautions: list[Finding] = []
    if tickers or watchlist:
        named, cautions = named_tickers(published, _each(tickers), watchlist)
        universe, unlabelled = universe.filter(pl.col("ticker").is_in(named)), sorted({*unlabelled} & {*named})
        everyone = set(members_on(db, day))
        cautions += naming(Kind.NOT_IN_UNIVERSE, [ticker for ticker in named if ticker not in everyone])
        cautions += naming(Kind.NOT_TRADABLE, universe.remove(_KEPT)["ticker"])
    elif scope.is_tradable_only:
        unlabelled = []
    in_scope = _of_regimes(universe.filter(_KEPT, pl.col("ticker").is_in(members)).drop(_KEPT), _each(regimes))
    candidates = in_scope.filter(can_match(chosen))
    if scope.leaves_out_splits:
        cautions += splits_left_out(candidates)
        candidates = candidates.remove(IS_POSSIBLE_SPLIT)

    def ranked(test: str, ranking: str) -> pl.DataFrame:
        try:
            return user_query(db, f"FROM scan WHERE {test} ORDER BY {ranking}\n, ticker", scan=candidates)
        except BadInputError as error:
            _refuse_unknown_column(error, candidates, known)
            cause = str(error).splitlines()[0]
            raise BadInputError(f"cannot scan for {' AND '.join(conditions)}, sorted by {order}: {cause}") from None

    matches = ranked(condition, order)
    misses = matches.clear()
    if matches.is_empty() and not candidates.is_empty():
        nearest = chosen.nearest if chosen.nearest and not where else distance_from(db, condition)
        misses = ranked("true", f"{nearest}\n, {order}").head(_MISSES_SHOWN)
    cautions += doubt_findings(pl.concat([matches, misses]))
    cautions += [] if regimes else rsi_without_regime(condition)
    return Scan(
        rows=matches.select(shown),
        findings=header_findings(published, day, in_scope, unlabelled) + cautions,
        misses=misses.select(*dict.fromkeys(["ticker", *explaining])),
        screen=name,
        condition=conditions[0] if len(conditions) == 1 else " AND ".join(f"({each})" for each in conditions),
        day=day,
        macro=published.macro_row(day),
        tickers=len(in_scope),
        is_tradable_only=scope.is_tradable_only,
    )


def can_match(screen: Screen) -> pl.Expr:
    """Most screens leave out the rows that have no signals."""
    return (~pl.col("is_stale") & pl.col("is_trading")) | screen.include_carried


def with_marks(rows: pl.DataFrame) -> pl.DataFrame:
    """A file from an earlier release lacks these until its next run."""
    marks = {"is_trading": pl.lit(True), "doubt": pl.lit(None, pl.String), "doubt_date": pl.lit(None, pl.Date)}
    return rows.with_columns(value.alias(name) for name, value in marks.items() if name not in rows.columns)


def _columns_to_come(known: list[str]) -> list[str]:
    """Those that the next run adds to a file from an earlier release."""
    stored = [column.name for column in REGIME_SNAPSHOTS.columns]
    return [name for name in (*stored, *_JOINED_SINCE_FIRST_RELEASE) if name not in known]


def header_findings(published: Published, day: dt.date, in_scope: pl.DataFrame, unlabelled: list[str]) -> list[Finding]:
    shut, macro = in_scope.filter(pl.col("date") < day)["ticker"], published.macro_row(day)
    return [
        *[Finding(Kind.SIMULATED)] * published.is_simulated,
        *(behind(published) if day == published.date else []),
        *(market_findings(published, macro) if macro else []),
        *naming(Kind.STALE_ROWS, in_scope.filter("is_stale")["ticker"]),
        *naming(
            Kind.STALE_TICKER, in_scope.remove(pl.col("is_stale") | pl.col("is_trading"))["ticker"], case="not trading"
        ),
        *naming(Kind.SHUT, shut, case="all" if 1 < len(shut) == len(in_scope) else None),
        *naming(Kind.NO_LABEL, unlabelled),
    ]


def _refuse_unknown_column(error: BadInputError, rows: pl.DataFrame, known: list[str]) -> None:
    if unknown := _UNKNOWN_COLUMN.search(str(error)):
        if (word := unknown[1]) in {*MarketRegime, *rows.select(cs.string()).unpivot()["value"]}:
            raise BadInputError(f"{word} is not a column; text needs single quotes, as '{word}'") from None
        known_name("column", word, known)


def _each(texts: Texts) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def _named(known: list[str], *fragments: str) -> list[str]:
    """The columns that some SQL mentions, outside its quoted text."""
    return list(dict.fromkeys(word for word in words_in(*fragments) if word in known))


def _shown(names: Sequence[str], known: list[str]) -> list[str]:
    groups = (known if name in ("all", "*") else [known_name("column", name, known)] for name in names)
    return list(dict.fromkeys(name for group in groups for name in group))


def _members(db: Database, day: dt.date, sectors: Sequence[str]) -> set[str]:
    members = set(members_on(db, day))
    if not sectors:
        return members
    placed = db.frame("SELECT ticker, sector FROM tickers WHERE sector IS NOT NULL ORDER BY sector")
    wanted = [known_name("sector", name, placed["sector"].unique(maintain_order=True)).lower() for name in sectors]
    return members & set(placed.filter(pl.col("sector").str.to_lowercase().is_in(wanted))["ticker"])


def _of_regimes(rows: pl.DataFrame, regimes: Sequence[str]) -> pl.DataFrame:
    values = {name.lower(): regime.value for name, regime in MarketRegime.__members__.items()}
    wanted = [values[known_name("regime", name, values)] for name in regimes]
    return rows.filter(pl.col("regime").is_in(wanted)) if wanted else rows
