"""Makes data/companies.csv from two of the SEC's lists, three years apart, which show whose symbols changed hands.

python benchmarks/list_companies.py FOLDER, where FOLDER is the real data's.
"""

import ast
import datetime as dt
import json
import sys
from pathlib import Path

import polars as pl

from regimes.core.companies import BLANK_CHECK, NAMED_AS_SHELL, Security, kind_of_security, kind_of_symbol, plain_name
from regimes.core.symbols import normalise_symbol

DATA = Path(__file__).parents[1] / "data"
LISTED_ON, EARLIER_FROM, EARLIER_TO = dt.date(2026, 7, 1), dt.date(2023, 5, 1), dt.date(2023, 5, 31)
# Foreign companies came to EDGAR in 2002, so only a later first filing tells a company's age.
ALL_FILED_BY = dt.date(2003, 1, 1)
HEADER = f"""\
# US symbols and their companies as of {LISTED_ON}, from the public-domain records of the SEC, by way of
# github.com/john-friedman/datamule-data (MIT licence). Rows with `not_after` are from the SEC's list of May 2023, as
# kept by github.com/nlpaueb/edgar-crawler: the company has since left the symbol. The columns are `HOLDERS` in
# core/companies.py. Made by benchmarks/list_companies.py; `kind` and a few days of `not_before` are model-labelled.
"""

# Model-labelled, from memory: the day on which a new filer took over the same business and its symbol.
SUCCESSORS = {
    "SBGI": "2023-06-01", "BGC": "2023-07-03", "BATRA": "2023-07-19", "BATRK": "2023-07-19", "HHH": "2023-08-14",
    "BEEP": "2023-08-28", "AU": "2023-09-25", "AESI": "2023-10-02", "NWE": "2023-10-02", "LAC": "2023-10-04",
    "BG": "2023-11-01", "HUT": "2023-12-04", "SBET": "2024-02-14", "SNT": "2024-03-19", "INBX": "2024-05-30",
    "FUN": "2024-07-02", "CLMT": "2024-07-11", "FERG": "2024-08-01", "BLK": "2024-10-01", "TTGT": "2024-12-03",
    "CIB": "2025-05-19", "UNIT": "2025-08-04", "VNOM": "2025-08-19", "PNFP": "2026-01-02",
}  # fmt: skip
# Model-labelled: what the spelling and the name get wrong. A subsidiary or a bank may have only notes listed, a
# renamed company is listed under both symbols for a while, and a company that is gone has no code.
KINDS = {
    symbol: kind.value
    for kind, symbols in {
        Security.STOCK: "ATLN BBDO BIP FGRS FISK GLVT GOOGL OGCP OZVN PKI QGAI RDIB UBA UNOV WLYB WTO ZGM",
        Security.FUND: "BKCC LRFC MRCC NXC NXN PIAC SPKY TURN",
        Security.SHELL: "ARTE CHAA CLOE DFPH DNAB DNAD DTOC EOCW FICV GENQ GHIX GLLI GSQB HHGC IPVF JUN LCA LCW LOKV "
        "PRPC SKGR STET SVAC TBCP THCP",
        Security.UNIT: "ZKPU",
        Security.WARRANT: "ZKPW",
        Security.PREFERRED: "SOHOB WHLRD",
        Security.OTHER: "AMUB ATMP BIPH CTBB CTDD EAI ELC EMP ENJ GLDI GPJA MHLA TPTA TVE",
    }.items()
    for symbol in symbols.split()
}


def read_today(folder: Path) -> pl.DataFrame:
    filers = pl.read_csv(folder / "companies/sec_listed_filer_metadata.csv.gz", infer_schema=False)
    names = pl.read_csv(folder / "companies/sec_listed_filer_names.csv.gz", infer_schema=False)
    rows = filers.join(
        names.group_by("cik").agg(renamed=pl.max("end_date")), on="cik", how="left", maintain_order="left"
    )
    symbols = [list(map(normalise_symbol, ast.literal_eval(text))) for text in rows["tickers"]]
    rows = rows.select(
        "name",
        pl.col("cik").cast(pl.Int64),
        pl.col("sic").cast(pl.Int32).replace(0, None),
        pl.col("start_date", "renamed").str.to_date(),
        ticker=pl.Series(symbols),
        is_on_exchange=pl.col("exchanges").str.contains("NYSE|Nasdaq|CBOE"),
    ).explode("ticker")
    # The SEC gives an investment company no code. Nor has a bank that reports to another regulator.
    is_fund = pl.col("sic").is_null() & pl.col("is_on_exchange") & ~pl.col("name").str.contains(r"(?i)\bbank\b")
    kind = kind_of_symbol()
    return rows.with_columns(kind=pl.when(is_fund, kind == Security.STOCK).then(pl.lit("fund")).otherwise(kind))


def read_earlier(folder: Path) -> pl.DataFrame:
    reply = json.loads((folder / "wire/sec/company_tickers_exchange_2023-05.json").read_text())
    rows = pl.DataFrame(reply["data"], reply["fields"], orient="row")
    return rows.with_columns(ticker=pl.Series(map(normalise_symbol, rows["ticker"]))).with_columns(
        kind=kind_of_symbol()
    )


def present_holders(today: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    ticker, filed, renamed = pl.col("ticker"), pl.col("start_date"), pl.col("renamed")
    then = earlier.select("ticker", earlier_cik="cik", earlier_kind="kind")
    rows = today.join(then, on="ticker", how="left", maintain_order="left")
    was_its_own, was_free = pl.col("earlier_cik") == pl.col("cik"), pl.col("earlier_cik").is_null()
    was_listed = pl.col("cik").is_in(earlier["cik"].implode())
    took_over = ticker.replace_strict(SUCCESSORS, default=None).str.to_date()
    # A listed company that takes another's symbol mostly does so with a new name.
    came_with_name = was_listed & (renamed > EARLIER_TO) & pl.col("cik").is_first_distinct()
    not_before = (
        pl.when(was_its_own)
        .then(filed.clip(upper_bound=EARLIER_FROM))
        .when(took_over.is_not_null())
        .then(took_over)
        .when(was_free)
        .then(filed.clip(lower_bound=EARLIER_FROM))
        .when(came_with_name)
        .then(renamed)
        .otherwise(LISTED_ON)
    )
    sure_from = pl.coalesce(
        pl.when(was_its_own, filed > ALL_FILED_BY).then(EARLIER_FROM),
        pl.when(was_free, ~was_listed, took_over.is_null()).then(LISTED_ON),
    )
    # The S&P list knows when some symbols changed hands before 2023.
    members = pl.read_csv(DATA / "sp500.csv", comment_prefix="#", try_parse_dates=True)
    joined = ticker.replace_strict(members["ticker"], members["not_before"], default=None)
    not_before = pl.when(not_before == LISTED_ON, joined > EARLIER_TO).then(joined).otherwise(not_before)
    # During a rename the SEC lists both symbols, and the second is no note.
    is_renamed = was_its_own & (pl.col("earlier_kind") == Security.STOCK) & (pl.col("kind") == Security.OTHER)
    kind = pl.when(is_renamed).then("earlier_kind").otherwise("kind")
    return rows.with_columns(not_before=pl.max_horizontal(not_before, joined), sure_from=sure_from, kind=kind)


def past_holders(today: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    filers = today.unique("cik").sort("cik")
    # Numbers are given out in order, so no company filed before all those that came after it.
    ages = filers.select("cik", not_before=pl.col("start_date").cum_min(reverse=True).clip(upper_bound=EARLIER_FROM))
    heirs = today.filter(pl.col("ticker").is_in(list(SUCCESSORS))).select("ticker", heirs_sic="sic")
    rows = (
        earlier.with_columns(had_units=(pl.col("kind") == Security.UNIT).any().over("cik"))
        .filter(pl.col("exchange") != "OTC")
        .join(today, on=["ticker", "cik"], how="anti")
        .join(filers.select("cik", "sic", todays_kind="kind"), on="cik", how="left")
        .join(heirs, on="ticker", how="left")
        .sort("cik")
        .join_asof(ages, on="cik", strategy="forward")
    )
    # Today's code is that of the business which a shell has since bought.
    was_shell = pl.col("had_units") | pl.col("name").str.contains(NAMED_AS_SHELL)
    is_fund = (pl.col("todays_kind") == Security.FUND) & (pl.col("kind") == Security.STOCK)
    return rows.with_columns(
        sic=pl.when(was_shell).then(BLANK_CHECK).otherwise(pl.coalesce("sic", "heirs_sic")),
        kind=pl.when(is_fund).then("todays_kind").otherwise("kind"),
        sure_from=pl.when(pl.col("not_before") > ALL_FILED_BY).then(EARLIER_FROM),
        left=1,
    )


def main(folder: Path) -> None:
    today, earlier = read_today(folder), read_earlier(folder)
    rows = pl.concat([present_holders(today, earlier), past_holders(today, earlier)], how="diagonal_relaxed")
    rows = rows.with_columns(plain_name(), kind=pl.col("ticker").replace_strict(KINDS, default=pl.col("kind")))
    rows = rows.with_columns(sic=pl.when(pl.col("kind") == Security.SHELL).then(BLANK_CHECK).otherwise("sic"))
    rows = rows.with_columns(
        kind=kind_of_security(),
        listed_on=pl.when(pl.col("left") == 1).then(EARLIER_TO).otherwise(LISTED_ON),
        not_after=pl.when(pl.col("left") == 1).then(LISTED_ON),
    )
    columns = ("ticker", "cik", "name", "sic", "listed_on", "not_before", "sure_from", "not_after", "kind")
    text = rows.select(columns).sort("ticker", "not_before", "cik").write_csv()
    (DATA / "companies.csv").write_text(HEADER + text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
