"""The `tickers` table: what each symbol is, and where it trades."""

import json
from enum import StrEnum, auto

import polars as pl

from regimes.core.bars.units import has_subunit
from regimes.core.calendars import NYSE, calendar_code
from regimes.core.symbols import exchange_of
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue

_US_VENUES = frozenset({"NYSE ARCA", "NYSEARCA", "ARCA", "AMEX", "NYSE AMERICAN", "NYSE MKT", "CBOE", "US"})
LISTINGS = "SELECT ticker, exchange, coalesce(currency, listed_currency) FROM tickers"


class Origin(StrEnum):
    """Where a name, a sector or a currency is from."""

    UNIVERSE = auto()
    PROVIDER = auto()
    LIST = auto()
    SEC = auto()
    PRICES = auto()


def register(db: Database, tickers: list[str]) -> None:
    """Adds the symbols that are new, with the exchange that each implies."""
    named = pl.DataFrame(
        {"ticker": tickers, "exchange": map(exchange_of, tickers)},
        {"ticker": pl.String, "exchange": pl.String},
    )
    db.execute(
        "INSERT INTO tickers BY NAME "
        "SELECT DISTINCT *, false AS is_exchange_declared, 0 AS bars FROM named ANTI JOIN tickers USING (ticker)",
        named=named,
    )


def describe(db: Database, details: pl.DataFrame, *, overrides: bool) -> None:
    """Stores `DETAILS`. A universe `overrides` what is known; a provider only what the SEC alone gave."""
    if details.is_empty():
        return
    register(db, details["ticker"].to_list())
    codes = {name: exchange_code(name) for name in details["exchange"].drop_nulls().unique()}
    details = details.group_by("ticker").agg(pl.all().drop_nulls().last())
    details = details.with_columns(pl.col("exchange").replace_strict(codes, default=None, return_dtype=pl.String))
    update = "UPDATE tickers SET {} FROM details WHERE details.ticker = tickers.ticker"
    db.execute(
        update.format("currency = details.currency, currency_source = $origin")
        + f" AND details.currency NOT NULL AND ($overrides OR currency_source IS DISTINCT FROM '{Origin.PRICES}')",
        details=details,
        origin=(Origin.PRICES if overrides else Origin.PROVIDER).value,
        overrides=overrides,
    )
    for field in ("name", "sector"):
        if not (given := details.drop_nulls(field)).is_empty():
            db.execute(
                update.format(f"{field} = details.{field}, {field}_source = $origin")
                + f" AND ($overrides OR tickers.{field} IS NULL OR {field}_source = '{Origin.SEC}')",
                details=given,
                origin=(Origin.UNIVERSE if overrides else Origin.PROVIDER).value,
                overrides=overrides,
            )
    declared = db.frame(
        "SELECT ticker, details.exchange FROM details JOIN tickers USING (ticker) "
        "WHERE details.exchange IS NOT NULL AND ($overrides OR NOT is_exchange_declared)",
        details=details,
        overrides=overrides,
    )
    set_exchanges(db, declared, is_declared=True)


def inherit(db: Database, new: str, olds: list[str]) -> None:
    """Gives `new` the user's and providers' values of its old symbols, each with its origin, unless it has as good.

    What a list says of an old symbol may be of its next holder. A released home's values have no origin.
    """
    for field in ("name", "sector"):
        source = f"{field}_source"
        db.execute(
            f"""
            UPDATE tickers SET {field} = best.{field}, {source} = best.{source} FROM (
                FROM tickers WHERE {field} IS NOT NULL AND (
                    ticker = $new OR ticker IN $olds AND coalesce({source}, '') NOT IN ('{Origin.LIST}', '{Origin.SEC}')
                )
                ORDER BY {source} IS DISTINCT FROM '{Origin.UNIVERSE}', {source} IS NOT NULL, {source} = '{Origin.SEC}',
                    ticker <> $new, ticker
                LIMIT 1
            ) AS best WHERE tickers.ticker = $new
            """,
            new=new,
            olds=olds,
        )
    for fields in (("currency", "currency_source"), ("listed_currency",)):
        db.execute(
            f"""
            UPDATE tickers SET {", ".join(f"{field} = old.{field}" for field in fields)} FROM (
                FROM tickers WHERE ticker IN $olds AND {fields[0]} NOT NULL ORDER BY ticker LIMIT 1
            ) AS old WHERE tickers.ticker = $new AND tickers.{fields[0]} IS NULL
            """,
            new=new,
            olds=olds,
        )
    query = "SELECT own_groups FROM tickers WHERE ticker IN $all AND own_groups NOT NULL ORDER BY ticker = $new, ticker"
    groups: dict[str, str | None] = {}
    for text in db.column(query, all=[*olds, new], new=new):
        groups |= {name: value or groups.get(name) for name, value in json.loads(text).items()}
    if groups:
        text = json.dumps(groups, separators=(",", ":"), ensure_ascii=False)
        db.execute("UPDATE tickers SET own_groups = $text WHERE ticker = $new", text=text, new=new)


def spell_sectors_alike(db: Database) -> None:
    """Of spellings that differ in case or spaces, one with both capitals and small letters wins."""
    db.execute(
        r"""
        UPDATE tickers SET sector = best FROM (
            SELECT sector AS spelt, first(sector) OVER (
                PARTITION BY lower(regexp_replace(sector, '\s', '', 'g'))
                ORDER BY sector IN (lower(sector), upper(sector)), sector
            ) AS best
            FROM (SELECT DISTINCT sector FROM tickers)
        ) WHERE sector = spelt AND spelt <> best
        """
    )


def set_own_groups(db: Database, listed: pl.DataFrame) -> None:
    """As with a sector, a list that gives none leaves what is known."""
    groups = listed.drop_nulls("own_groups").group_by("ticker").agg(pl.last("own_groups"))
    update = "UPDATE tickers SET own_groups = given.own_groups FROM given WHERE given.ticker = tickers.ticker"
    db.execute(update, given=groups)


def set_listed_currencies(db: Database, listed: pl.DataFrame) -> None:
    """A blank cell takes back what a list has said. A list without the column leaves it."""
    db.execute(
        """
        UPDATE tickers SET listed_currency = nullif(given.currency, ''),
            currency = CASE WHEN currency_source NOT NULL THEN tickers.currency END
        FROM given WHERE given.ticker = tickers.ticker
        """,
        given=listed.drop_nulls("currency")
        .group_by("ticker")
        .agg(pl.col("currency").sort_by(pl.col("currency") != "", maintain_order=True).last()),
    )


def exchange_code(name: str) -> str | None:
    return NYSE if name.strip().upper() in _US_VENUES else calendar_code(name)


def set_exchanges(db: Database, exchanges: pl.DataFrame, *, is_declared: bool) -> None:
    moved = db.column(
        "SELECT ticker FROM exchanges JOIN tickers USING (ticker) "
        "WHERE bars > 0 AND exchanges.exchange IS DISTINCT FROM tickers.exchange",
        exchanges=exchanges,
    )
    # Another calendar means other carried rows.
    queue(db, [(ticker, BEGINNING, Cause.LATE_DATA) for ticker in moved])
    db.execute(
        "UPDATE tickers SET exchange = exchanges.exchange, is_exchange_declared = $is_declared "
        "FROM exchanges WHERE exchanges.ticker = tickers.ticker",
        exchanges=exchanges,
        is_declared=is_declared,
    )


def own_exchanges(db: Database) -> dict[str, str | None]:
    """Each ticker's, but None for one that was only assumed from the home's market, and so cannot choose it."""
    rows = db.rows("SELECT ticker, exchange, is_exchange_declared FROM tickers")
    return {one: exchange if declared or exchange == exchange_of(one) else None for one, exchange, declared in rows}


def subunits(db: Database, tickers: list[str]) -> dict[str, bool]:
    """Whether each one's currency has a subunit that prices are quoted in."""
    query = f"{LISTINGS} WHERE ticker IN $tickers"
    return {row[0]: has_subunit(*row) for row in db.rows(query, tickers=tickers)}


def recount(db: Database, tickers: list[str]) -> None:
    db.execute(
        """
        UPDATE tickers SET first_date = counted.first_date, last_date = counted.last_date, bars = counted.bars
        FROM (
            SELECT ticker, min(date) AS first_date, max(date) AS last_date, count(date) AS bars
            FROM named LEFT JOIN prices USING (ticker) GROUP BY ticker
        ) AS counted
        WHERE counted.ticker = tickers.ticker
        """,
        named=ticker_frame(tickers),
    )


def ticker_frame(tickers: list[str]) -> pl.DataFrame:
    return pl.DataFrame({"ticker": tickers}, {"ticker": pl.String})
