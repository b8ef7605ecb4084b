"""Which of a symbol's holders a ticker's prices belong to, and what sort of security they are."""

import datetime as dt
from enum import StrEnum, auto

import polars as pl

from regimes.core.schemas import COMPANIES


class Security(StrEnum):
    STOCK = auto()
    FUND = auto()
    SHELL = auto()
    PREFERRED = auto()
    WARRANT = auto()
    RIGHT = auto()
    UNIT = auto()
    OTHER = auto()


# One row per symbol and company that has held it. Prices that end outside `not_before` to `not_after` are another's,
# and so are those that begin long before `not_before` and end before `sure_from`. Null sets no bound.
HOLDERS = pl.Schema({**COMPANIES, "sure_from": pl.Date(), "not_after": pl.Date(), "kind": pl.String()})
FUND_SECTOR = "ETF"
BLANK_CHECK = 6770

_COMMODITY_POOL, _FUND_CODES, _ASSET_BACKED, _NOT_OPERATING = 6221, (6722, 6726), 6189, 9995
# The SEC's endings, and then Nasdaq's fifth letters.
_MARKS = {
    Security.WARRANT: r"-W[TS]|^[A-Z]{4}W$|^[A-Z]{3}WZ$",
    Security.UNIT: r"-UN?$|^[A-Z]{4}U$",
    Security.RIGHT: r"-R[IT]$|^[A-Z]{4}R$",
    Security.PREFERRED: r"-P[A-Z]?$|^[A-Z]{4}[M-P]$",
    Security.OTHER: r"^[A-Z]{4}[GHILTZ]$",
}
_NAMED_AS_FUND = r"(?i)\b(etf|fund(,? (inc|l\.?p)\.?)?$)"
# Many a bank or REIT is a trust too, so these words count only where no code says otherwise.
_NAMED_AS_POOL = r"(?i)\b(funds?|trust|municipals?|bdc)\b"
_NAMED_AS_BUSINESS = r"(?i)bank|banc|realty|properties|reit\b|lodging|hospitality|storage|residential|royalty"
# A SPAC takes its target's code before the merger, and the target's name only after it.
_NAMED_AS_SPAC = r"(?i)\b(spac\b|(acquisition|merger)( [IVX]+)? (corp|sub)|(corp|co|corporation)\.? [IVX]+($|/))"
NAMED_AS_SHELL = rf"(?i)\b(acquisitions?|merger)\b|{_NAMED_AS_SPAC}"
_LONG_BEFORE, _A_WEEK, _A_MONTH = dt.timedelta(365), dt.timedelta(7), dt.timedelta(30)


def plain_name() -> pl.Expr:
    """Without the state that the SEC adds to tell namesakes apart, as in `Calumet, Inc. /DE`."""
    return pl.col("name").str.replace(r"\s*[/\\] ?[A-Za-z]{2,3}[/\\]?\s*$|\s*/\s*$", "")


def kind_of_symbol() -> pl.Expr:
    """Over `COMPANIES` in the SEC's order. A further symbol is a stock only if it is spelt as a class of shares."""
    ticker = pl.col("ticker")
    marked = pl.coalesce(pl.when(ticker.str.contains(mark)).then(pl.lit(kind.value)) for kind, mark in _MARKS.items())
    # A fifth letter also marks a class, a foreign share, a bankruptcy and the like.
    is_class = ticker.str.contains(r"-[A-Z]$|^[A-Z]{5}$")
    main = ticker.filter(marked.is_null() & ~ticker.str.contains(r"^[A-Z]{4}[FY]$")).first().over("cik")
    is_stock = is_class | main.str.starts_with(ticker)
    return pl.coalesce(marked, pl.when(is_stock).then(pl.lit(Security.STOCK.value)), pl.lit(Security.OTHER.value))


def kind_of_security() -> pl.Expr:
    """The `kind` that was known, in the light of the company's `sic` and `name`: a shell merges, and is a stock."""
    kind, sic, name = pl.col("kind"), pl.col("sic"), pl.col("name")
    is_pool = (sic == _COMMODITY_POOL) & name.str.contains(f"{_NAMED_AS_POOL}|{_NAMED_AS_FUND}")
    is_fund = sic.is_in(_FUND_CODES) | name.str.contains(_NAMED_AS_FUND)
    is_shell = (
        pl.when(sic.is_null()).then(name.str.contains(NAMED_AS_SHELL)).otherwise(name.str.contains(_NAMED_AS_SPAC))
    )
    return (
        pl.when(is_pool)
        .then(pl.lit(Security.FUND.value))
        .when(~kind.is_in([Security.STOCK, Security.FUND, Security.SHELL]))
        .then(kind)
        .when(is_fund)
        .then(pl.lit(Security.FUND.value))
        .when(sic.is_in([BLANK_CHECK, _NOT_OPERATING]) | is_shell)
        .then(pl.lit(Security.SHELL.value))
        .when(sic == _ASSET_BACKED)
        .then(pl.lit(Security.OTHER.value))
        .when(sic.is_not_null())
        .then(pl.lit(Security.STOCK.value))
        .when(name.str.contains(_NAMED_AS_POOL), ~name.str.contains(_NAMED_AS_BUSINESS))
        .then(pl.lit(Security.FUND.value))
        .otherwise(kind)
    )


def as_holders(answer: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """An answer of `COMPANIES` as `HOLDERS`. A pair that is new to those `known` counts only from about now."""
    lately = pl.col("listed_on") - _A_WEEK
    # A symbol that nobody was known to hold may have been the company's since the last whole list.
    was_free = ~pl.col("ticker").is_in(known["ticker"].implode())
    whole_list = known.select(pl.col("listed_on").mode().min()).item()
    taken = pl.when(was_free).then(pl.min_horizontal(lately, pl.lit(whole_list, pl.Date))).otherwise(lately)
    return (
        answer.with_columns(plain_name(), pl.col("sic").replace(0, None), kind=kind_of_symbol())
        .with_columns(not_before=pl.max_horizontal("not_before", taken))
        .match_to_schema(HOLDERS, missing_columns="insert")
    )


def merged(*lists: pl.DataFrame) -> pl.DataFrame:
    """One row of `HOLDERS` for each pair: the newest word on the company, and the first list's on the symbol."""
    newest = pl.col("name", "sic").drop_nulls().last()
    rows = pl.concat(lists).with_columns(pl.col("not_before", "sure_from", "kind").first().over("ticker", "cik"))
    others = pl.col("listed_on", "not_before", "sure_from", "not_after", "kind").last()
    return rows.sort("listed_on", maintain_order=True).group_by("ticker", "cik").agg(newest, others).select(*HOLDERS)


def holders_of(tickers: pl.DataFrame, holders: pl.DataFrame) -> pl.DataFrame:
    """For each of `tickers` (with `first_date` and `last_date`), the newest of `HOLDERS` that its prices fit.

    A provider files a company's whole past under its present symbol, so it is the last bar that tells whose it is.
    """
    first, last, not_before = pl.col("first_date"), pl.col("last_date"), pl.col("not_before")
    # Where most histories are as short, a late start says nothing.
    is_late = first > first.median().cast(pl.Date) + _A_MONTH
    is_anothers = pl.any_horizontal(
        last < not_before,
        last > pl.col("not_after"),
        last.is_null() & pl.col("not_after").is_not_null(),
        (first < not_before - _LONG_BEFORE) & (last < pl.col("sure_from")),
        pl.col("is_late") & (first > pl.col("listed_on")),
    )
    return (
        tickers.select("ticker", first, last, is_late=is_late, symbol=pl.col("ticker").str.strip_suffix(".US"))
        .join(holders, left_on="symbol", right_on="ticker")
        .filter(~is_anothers.fill_null(False))
        .sort("listed_on", "not_before", "cik")
        .unique("ticker", keep="last")
        .drop("first_date", "last_date", "is_late", "symbol")
    )
