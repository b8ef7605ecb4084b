"""Which company each ticker is, and the name, sector, industry and kind that follow from it."""

import json

import polars as pl

from regimes.core.calendars import NYSE
from regimes.core.companies import FUND_SECTOR, HOLDERS, Security, as_holders, holders_of, kind_of_security, merged
from regimes.core.schemas import COMPANIES
from regimes.core.symbols import normalise_symbol
from regimes.tasks.sources import providers
from regimes.tasks.sources.shipped import load_companies, load_named_companies, load_sic_codes
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue
from regimes.tasks.warehouse.tickers import Origin, spell_sectors_alike

_SETTLED = ("name", "name_source", "sector", "sector_source", "industry", "cik", "kind")
_MEMBERS = "SELECT ticker FROM universe_membership WHERE end_date IS NULL"
_IS_DISOWNED = (pl.col("own_kind") != Security.STOCK).fill_null(False)


def describe_companies(db: Database, companies: pl.DataFrame | None = None) -> None:
    """Takes in the SEC's answer as `COMPANIES`, if there is one, and settles every ticker's company and details.

    An answer may hold any symbols, in the SEC's spelling, and need not be whole. Afterwards `tickers.cik` is the
    company behind a ticker's newest prices, which need not be the answer's: it can change, or become NULL.
    A company's earnings move the tickers whose `kind` is `stock`. Call it once for many companies, not for each.
    """
    with db.transaction():
        if companies is not None:
            _remember(db, companies)
        stored = _with_own_values(db.frame(f"SELECT *, ticker IN ({_MEMBERS}) AS is_member FROM tickers"))
        settled = _settle(stored, merged(load_companies(), _answered(db)))
        changed = settled.join(stored, on=settled.columns, how="anti", nulls_equal=True)
        if not changed.is_empty():
            values = ", ".join(f"{name} = changed.{name}" for name in _SETTLED)
            db.execute(
                f"UPDATE tickers SET {values} FROM changed WHERE changed.ticker = tickers.ticker", changed=changed
            )
        spell_sectors_alike(db)
        if disowned := stored.filter(_IS_DISOWNED, pl.col("cik").is_not_null())["ticker"].to_list():
            _forget_reports(db, disowned)


def _forget_reports(db: Database, tickers: list[str]) -> None:
    """Those that providers gave while the tickers passed for companies. They are asked for again if that changes."""
    fetched = "FROM earnings_dates WHERE ticker IN $tickers AND source IN $sources"
    had = db.column(f"SELECT DISTINCT ticker {fetched}", tickers=tickers, sources=list(providers()))
    queue(db, [(ticker, BEGINNING, Cause.RESTATEMENT) for ticker in had])
    db.execute(f"DELETE {fetched}", tickers=tickers, sources=list(providers()))
    db.execute("DELETE FROM feeds WHERE provider = 'sec' AND name IN $tickers", tickers=tickers)


def _answered(db: Database) -> pl.DataFrame:
    return db.frame("FROM sec_companies").match_to_schema(HOLDERS, missing_columns="insert")


def _remember(db: Database, companies: pl.DataFrame) -> None:
    answer, before = companies.select(*COMPANIES).cast(COMPANIES).drop_nulls(["ticker", "cik"]), _answered(db)
    answer = answer.with_columns(ticker=pl.Series(map(normalise_symbol, answer["ticker"]), dtype=pl.String))
    holders = as_holders(answer, pl.concat([load_companies(), before]))
    # While the SEC lists a company's old symbol first, its new one looks like a note's.
    stocks = holders.filter(kind=Security.STOCK.value).select("ticker", "cik", "kind").unique()
    now = merged(before.update(stocks, on=["ticker", "cik"]), holders)
    db.replace("sec_companies", now.drop("sure_from", "not_after").sort("ticker", "cik"))


def _settle(stored: pl.DataFrame, holders: pl.DataFrame) -> pl.DataFrame:
    """Worked out afresh each time, so that a value follows its list and leaves with its company."""
    # Elsewhere than in the US, a symbol is another company's.
    listed = stored.filter(pl.col("exchange") == NYSE, pl.col("currency").fill_null("USD") == "USD")
    filed, named = holders_of(listed, holders).with_columns(kind=kind_of_security()), load_named_companies()
    filed = filed.sort("sic").join_asof(load_sic_codes(), left_on="sic", right_on="first_code")
    sectors = named.drop_nulls("cik").unique("cik", keep="last").select("cik", company_sector="sector")
    rows = (
        stored.drop("industry", "cik", "kind")
        .join(_prefixed(filed, "sec"), on="ticker", how="left")
        .join(_prefixed(holders_of(listed, named), "list"), on="ticker", how="left")
        .join(sectors, left_on="sec_cik", right_on="cik", how="left")
        .join(_prefixed(named, "ever"), on="ticker", how="left")
    )
    is_taken_since = (pl.col("sec_cik") != pl.col("list_cik")) & (pl.col("sec_not_before") > pl.col("list_listed_on"))
    rows = rows.with_columns(pl.when(~is_taken_since.fill_null(False)).then(pl.col("list_name", "list_sector")))
    # Few ETFs are in the SEC's list, so it is another holder that the list knows.
    is_etf = (pl.coalesce(_given("sector"), "list_sector") == FUND_SECTOR).fill_null(False)
    rows = rows.with_columns(pl.when(~is_etf | (pl.col("sec_kind") == Security.FUND)).then(pl.col("^sec_.*$")))
    rows = rows.with_columns(kind=pl.when(is_etf).then(pl.lit(Security.FUND.value)).otherwise("sec_kind"))
    # The future CL is not Colgate, but a fund that the user calls one keeps its name.
    is_namesake = _IS_DISOWNED & pl.col("own_kind").ne_missing(pl.col("kind"))
    rows = rows.with_columns(pl.when(~is_namesake).then(pl.col("^(sec|list)_.*$")))
    is_stock = pl.coalesce("own_kind", "sec_kind") == Security.STOCK
    return rows.select(
        "ticker",
        *_first_of("name", pl.col("list_name"), pl.col("sec_name")),
        *_first_of(
            "sector",
            pl.coalesce("list_sector", pl.when(is_stock).then("company_sector")),
            pl.when(is_stock).then("sec_sector"),
        ),
        industry=pl.coalesce("own_industry", pl.when(is_stock).then("sec_industry")),
        cik=pl.when(~_IS_DISOWNED).then("sec_cik"),
        kind=pl.coalesce("own_kind", "kind"),
    )


def _prefixed(rows: pl.DataFrame, prefix: str) -> pl.DataFrame:
    return rows.select("ticker", pl.exclude("ticker").name.prefix(f"{prefix}_"))


def _given(field: str) -> pl.Expr:
    """A value of the user's or a provider's. A released home did not note which of its values came from a list."""
    source, value = pl.col(f"{field}_source"), pl.col(field)
    is_given = source.is_in([Origin.UNIVERSE, Origin.PROVIDER]).fill_null(value.ne_missing(pl.col(f"ever_{field}")))
    return pl.when(is_given).then(value)


def _first_of(field: str, from_list: pl.Expr, from_sec: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    source = pl.coalesce(
        pl.when(_given(field).is_not_null()).then(pl.col(f"{field}_source").fill_null(Origin.UNIVERSE.value)),
        pl.when(from_list.is_not_null()).then(pl.lit(Origin.LIST.value)),
        pl.when(from_sec.is_not_null()).then(pl.lit(Origin.SEC.value)),
    )
    return pl.coalesce(_given(field), from_list, from_sec).alias(field), source.alias(f"{field}_source")


def _with_own_values(stored: pl.DataFrame) -> pl.DataFrame:
    """Adds the universe's `own_industry` and `own_kind`."""
    groups = [json.loads(text or "{}") for text in stored["own_groups"]]
    rows = stored.with_columns(
        own_industry=pl.Series(map(_industry_among, groups), dtype=pl.String),
        own_kind=pl.Series([group.get("kind") for group in groups], dtype=pl.String).str.to_lowercase(),
    )
    # Beside `growth` and `value`, `other` is no kind of security. Former members' values are of another file.
    is_of_kinds = pl.col("own_kind").is_in(list(Security)).all().over("is_member")
    return rows.with_columns(pl.when(is_of_kinds).then("own_kind"))


def _industry_among(group: dict[str, str | None]) -> str | None:
    """Words before a code. Then the column of that name, then one such as `gics_sub_industry`, then the first."""
    found = [(name, value) for name, value in group.items() if value and "industry" in name.split("_")]
    found.sort(key=lambda each: (each[1].isdigit(), each[0] != "industry", "sub_industry" not in each[0]))
    return found[0][1] if found else None
