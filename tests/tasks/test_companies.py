"""Whose a symbol is, and which list has the say. The companies, their numbers and the days are real."""

import datetime as dt
import hashlib
import json
from pathlib import Path

import polars as pl
import pytest

from regimes.core.schemas import COMPANIES, DETAILS
from regimes.tasks.intake import companies
from regimes.tasks.intake.companies import describe_companies
from regimes.tasks.intake.renames import under_own_symbols
from regimes.tasks.settings import Settings
from regimes.tasks.sources.shipped import load_companies, load_named_companies, load_sic_codes, load_sp500
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.schema import migrate, scripts
from regimes.tasks.warehouse.tickers import describe, register

BARRICK, BARNES, A_MARK, NEWCOMER = 756894, 9984, 1591588, 9_000_001
TODAY = dt.date(2026, 12, 30)


@pytest.fixture
def db():
    with Database(Path(":memory:")) as db:
        migrate(db)
        yield db


def priced(db, *tickers, first="2000-01-03", last="2024-03-08"):
    register(db, list(tickers))
    update = "UPDATE tickers SET first_date = $first::DATE, last_date = $last::DATE WHERE ticker IN $tickers"
    db.execute(update, first=first, last=str(last), tickers=list(tickers))


def settled(db, columns, *answer):
    rows = [dict(zip(("ticker", "cik", "name", "sic"), row, strict=True), listed_on=TODAY) for row in answer]
    describe_companies(db, pl.DataFrame(rows, COMPANIES) if answer else None)
    found = db.rows(f"SELECT ticker, {columns} FROM tickers")
    return {ticker: rest[0] if len(rest) == 1 else tuple(rest) for ticker, *rest in found}


def given(db, ticker, *, overrides, **details):
    describe(db, pl.DataFrame([{"ticker": ticker, **details}], DETAILS), overrides=overrides)


def members(db, **own_groups):
    """A night's universe, with each ticker's further columns."""
    priced(db, *own_groups)
    db.execute("UPDATE universe_membership SET end_date = '2024-03-07'")
    db.insert("universe_membership", pl.DataFrame({"ticker": list(own_groups)}))
    for ticker, group in own_groups.items():
        db.execute("UPDATE tickers SET own_groups = $text WHERE ticker = $name", text=json.dumps(group), name=ticker)


def test_the_codes_give_the_sp_lists_sector_on_the_half_that_they_were_not_written_from():
    members = load_named_companies().join(load_sp500(), on="ticker", how="semi").select("ticker", "cik", "sector")
    is_held_out = [hashlib.sha256(str(cik).encode()).digest()[0] % 2 == 1 for cik in members["cik"]]
    codes = members.filter(is_held_out).join(load_companies(), on=["ticker", "cik"])
    mapped = codes.sort("sic").join_asof(load_sic_codes(), left_on="sic", right_on="first_code")
    # Plain numbers, so that a failure shows none of the rows.
    agreeing, scored, held_out = int((mapped["sector"] == mapped["sector_right"]).sum()), len(mapped), sum(is_held_out)
    assert scored == held_out > 200
    assert agreeing / scored >= 0.75


def test_each_industry_lies_in_one_of_the_eleven_sectors():
    codes = load_sic_codes()
    assert codes["first_code"].is_sorted() and codes["first_code"].is_unique().all()
    assert {*codes["sector"].drop_nulls()} == {*load_sp500()["sector"]}
    assert codes.n_unique(["sector", "industry"]) == codes["industry"].n_unique()


@pytest.mark.parametrize(
    ("ticker", "first", "last", "cik"),
    [
        ("GOLD", "2000-01-03", "2024-03-08", BARRICK),
        ("B", "2000-01-03", "2024-03-08", BARNES),
        ("B", "2000-01-03", "2025-09-30", BARRICK),  # from May 2025
        ("GOLD", "2014-03-17", "2026-12-30", A_MARK),  # from December 2025
        ("BLK", "2000-01-03", "2024-03-08", 1364742),  # its successor had filed, and took over in October
        ("BLK", "2000-01-03", "2025-03-07", 2012383),
        ("SHOT", "2020-10-30", "2024-03-08", None),  # its present holder first filed in 2026
        ("SNOW", "2014-01-31", "2017-07-28", None),  # Intrawest's, while Snowflake was filing as a private company
        ("X", "2000-01-03", "2024-03-08", 1163302),
        ("X", "2000-01-03", "2026-12-30", None),  # U.S. Steel was bought in 2025
        ("X", "1991-04-12", "1998-12-31", None),
        ("BRK-B", "2000-01-03", "2024-03-08", 1067983),
        ("AAPL.US", "2000-01-03", "2024-03-08", 320193),
        ("AAPL.MX", "2000-01-03", "2024-03-08", None),
    ],
)
def test_prices_get_the_company_that_held_the_symbol_on_their_last_day(db, ticker, first, last, cik):
    priced(db, ticker, first=first, last=last)
    assert settled(db, "cik, name IS NOT NULL") == {ticker: (cik, cik is not None)}


def test_a_listing_that_is_newer_than_the_list_inherits_nothing(db):
    priced(db, "IBM", "KO", "PEP", last=TODAY)
    priced(db, "CROX", "MMM", first="2026-11-02", last=TODAY)
    found = settled(db, "name, sector, cik")
    assert found["CROX"] == found["MMM"] == (None, None, None) != found["KO"]
    # But where every history is as short, that is only the provider's reach.
    priced(db, *found, first="2026-11-02", last=TODAY)
    assert settled(db, "cik")["CROX"] == 1334036


def test_only_stocks_have_a_sector_and_an_industry(db):
    kinds = {
        "stock": "GOOG GOOGL BRK-A BF-B UA UAA FOX LBRDK OZK USEG LIXT SNSE EVTV WTO PKI",
        "fund": "GLD IBIT UVXY PDI ARCC BKCC",
        "preferred": "BAC-PL AGNCN",
        "other": "TBB VXX FNGD",
        "warrant": "OXY-WT",
        "shell": "DWAC IMAQ AEAE GDST CVII",
        "unit": "DWACU",
    }
    expected = {ticker: kind for kind, tickers in kinds.items() for ticker in tickers.split()}
    priced(db, *expected, first="2023-05-01")
    assert settled(db, "kind") == expected
    classed = db.column("SELECT ticker FROM tickers WHERE sector IS NOT NULL OR industry IS NOT NULL")
    assert {*classed} == {*kinds["stock"].split()} - {"OZK"}  # it reports to the FDIC, and has no code


def test_the_users_values_come_first_and_then_the_sp_lists(db):
    priced(db, "GOOGL", "CROX", "SHAK", "BK", "XLE", "HAL")
    assert settled(db, "sector, sector_source")["SHAK"] == ("Consumer Discretionary", "sec")
    given(db, "SHAK", overrides=True, sector="Burgers")
    given(db, "CROX", overrides=False, name="Crocs, from Yahoo")
    given(db, "HAL", overrides=True, currency="INR")
    db.execute("""UPDATE tickers SET own_groups = '{"industry": "Shoes"}' WHERE ticker = 'CROX'""")
    assert settled(db, "sector, sector_source, industry") == {
        "GOOGL": ("Communication Services", "list", "Internet & Data Services"),
        "CROX": ("Consumer Discretionary", "sec", "Shoes"),
        "SHAK": ("Burgers", "universe", "Restaurants"),
        "BK": ("Financials", "list", "Banks"),  # which the S&P list has as BNY
        "XLE": ("ETF", "list", None),
        "HAL": (None, None, None),
    }
    assert settled(db, "name")["CROX"] == "Crocs, from Yahoo"


def test_a_value_follows_its_list_in_a_released_home_too(db, monkeypatch):
    priced(db, "KO", "PEP", "MO")
    db.execute("UPDATE tickers SET sector = if(ticker = 'PEP', 'Snacks', 'Consumer Staples')")
    given(db, "MO", overrides=True, sector="Consumer Staples")
    describe_companies(db)
    moved = load_named_companies().with_columns(sector=pl.lit("Energy"))
    monkeypatch.setattr(companies, "load_named_companies", lambda: moved)
    assert settled(db, "sector") == {"KO": "Energy", "PEP": "Snacks", "MO": "Consumer Staples"}


def test_the_secs_answer_replaces_the_shipped_one_and_stays(db):
    priced(db, "CROX", "KO", "NEWC", "NEWCW", last=TODAY)
    priced(db, "SHAK", last="2026-09-30")
    columns = "cik, name, sector, kind"
    taken = [("KO", NEWCOMER + 1, "Knockout Inc. /DE/", 7372), ("SHAK", NEWCOMER + 2, "Shaker Inc.", 7372)]
    shell = [("NEWC", NEWCOMER, "New Co", 6770), ("NEWCW", NEWCOMER, "New Co", 6770)]
    assert settled(db, columns, ("CROX", 1334036, "Crocs Mining", 1040), *taken, *shell)["NEWC"][2:] == (None, "shell")
    settled(db, columns, ("NEWC", NEWCOMER, "New Drugs", 2834), ("CROX", 1334036, "Crocs Gold", None))
    assert settled(db, columns) == {
        "CROX": (1334036, "Crocs Gold", "Materials", "stock"),
        "KO": (NEWCOMER + 1, "Knockout Inc.", "Information Technology", "stock"),
        "SHAK": (1620533, "Shake Shack Inc.", "Consumer Discretionary", "stock"),  # its prices had ended
        "NEWC": (NEWCOMER, "New Drugs", "Health Care", "stock"),
        "NEWCW": (NEWCOMER, "New Co", None, "warrant"),
    }


def test_a_new_symbol_is_the_stock_once_the_sec_drops_the_old(db):
    priced(db, "CROX", "CLOG", "CRXN", last=TODAY)
    old, new, note = ((ticker, 1334036, "Crocs, Inc.", 3021) for ticker in ("CROX", "CLOG", "CRXN"))
    settled(db, "kind", old, new, note)
    assert settled(db, "kind", new, old, note) == {"CLOG": "stock", "CROX": "stock", "CRXN": "other"}


def test_a_spac_with_its_targets_code_is_a_shell_until_it_has_its_name(db):
    priced(db, "NEWC", last=TODAY)
    names = ("New Acquisition II Corp.", "New Capital Corp IX/Cayman", "Data Acquisition Systems", "New Space Corp")
    found = [settled(db, "kind, sector", ("NEWC", NEWCOMER, name, 7372))["NEWC"] for name in names]
    assert found == [("shell", None)] * 2 + [("stock", "Information Technology")] * 2


def test_the_users_kind_parts_a_future_from_the_company_of_its_symbol(db):
    priced(db, "CL")
    assert settled(db, "cik") == {"CL": 21665}
    db.execute(
        "INSERT INTO earnings_dates (ticker, date, source) "
        "VALUES ('CL', '2024-01-26', 'sec'), ('CL', '2024-02-13', 'mine.csv')"
    )
    members(db, CL={"kind": "Other"}, XLE={"kind": "fund"}, KO={"kind": None})
    found = settled(db, "kind, cik, sector, industry, name")
    assert found["CL"] == ("other", None, None, None, None)
    assert found["XLE"][:3] == ("fund", None, "ETF")
    assert found["KO"][:2] == ("stock", 21344)
    assert db.column("SELECT source FROM earnings_dates") == ["mine.csv"]
    assert db.column("SELECT ticker FROM pending_recompute") == ["CL"]


@pytest.mark.parametrize(
    ("own", "kinds", "groups"),
    [
        ("fund", ["other", "fund", "stock"], ["other", "fund", "stock"]),
        ("growth", ["stock", "stock", "stock"], ["other", "growth", "unknown"]),
    ],
)
def test_a_column_kind_with_other_values_is_only_a_grouping(db, own, kinds, groups):
    members(db, PEP={"kind": "value"})
    members(db, CL={"kind": "other"}, ES={"kind": own}, KO={"kind": None})
    assert settled(db, "kind") == {"PEP": "stock", **dict(zip(("CL", "ES", "KO"), kinds, strict=True))}
    script = next(script for script in scripts("views") if "VIEW ticker_groups" in script)
    db.execute(script.partition("CREATE OR REPLACE MACRO")[0])
    query = "SELECT group_name FROM ticker_groups WHERE grouped_by = 'kind' AND ticker <> 'PEP' ORDER BY ticker"
    assert db.column(query) == groups


def test_each_ticker_has_the_industry_of_its_own_columns(db):
    members(db, AAPL={"gics_sub_industry": "Phones"})
    members(
        db,
        NVDA={"sub_industry": "MySemis"},
        CRM={"gics_industry": "Soft", "sub_industry_code": "45103010", "gics_sub_industry": "Apps"},
        KO={"sub_industry": "Colas", "industry": "Drinks"},
        PEP={"sub_industry": None, "gics_industry": "Snacks", "industry_group": "Food"},
    )
    expected = {"AAPL": "Phones", "NVDA": "MySemis", "CRM": "Apps", "KO": "Drinks", "PEP": "Snacks"}
    assert settled(db, "industry") == expected


def test_a_rename_carries_the_users_and_providers_values_as_such(db):
    priced(db, "KO", "PEP")
    members(db, FB={"industry": "Feeds", "tier": "2"}, META={"industry": None, "tier": "1"})
    given(db, "FB", overrides=True, name="My Facebook", sector="Social")
    given(db, "META", overrides=True, sector="Metaverse")
    given(db, "PEP", overrides=False, name="Pepsi, from Yahoo")
    describe_companies(db)
    db.execute("CREATE TABLE regime_snapshots (ticker VARCHAR)")
    renames = {"FB": "META", "KO": "NEWA", "PEP": "NEWB"}
    with under_own_symbols(db, Settings.model_validate({"universe": {"renames": renames}}), None):
        pass
    found = settled(db, "name, name_source, sector, industry, own_groups->>'tier'")
    assert found["META"] == ("My Facebook", "universe", "Metaverse", "Feeds", "1")
    assert found["NEWA"][:3] == (None, None, None)
    assert found["NEWB"][:3] == ("Pepsi, from Yahoo", "provider", None)
