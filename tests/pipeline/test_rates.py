"""Exchange rates on the one route, and the liquidity that follows from them."""

import datetime as dt
import shutil
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from regimes.core.calendars import NEW_YORK
from regimes.core.findings import Kind
from regimes.core.schemas import RATES
from regimes.tasks.home.summary import run_findings
from regimes.tasks.intake.expectations import record_judgement
from regimes.tasks.intake.rates import check_rates, earlier_rates
from regimes.tasks.queries import open_home
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.schema import migrate
from regimes.tasks.warehouse.undo import _replaced_rates
from support.bars import market, sessions
from support.homes import assert_same_tables, configure, query, regimes, row_counts, run, table
from support.providers import ECB, HTML, Providers

DATE, DAYS = pl.col("date"), sessions(70)
US = market("AAA", "BBB", "CCC", bars=70)
BARS = pl.concat([US, market("VOD.L", "FUND.L", bars=70, exchange="XLON", seed=1)])
WIDE = pl.DataFrame({"Date": pl.date_range(DAYS[0], DAYS[-1], eager=True)}).filter(pl.col("Date").dt.weekday() < 6)
WIDE = WIDE.with_columns(USD=1.1 + pl.int_range(pl.len()) / 1000, GBP=0.8, DKK=7.45, RUB=None)


def written(path, text):
    path.write_text(text)
    return [path]


def by_hand(ticker, unit, day=DAYS[-1]):
    bars = BARS.filter(DATE <= day, ticker=ticker).tail(63)
    return round((bars["close"] * bars["volume"]).median() * unit * WIDE.filter(Date=day)["USD"].item() / 0.8)


def money(home):
    return dict(query(home, "SELECT ticker, dollar_volume FROM latest_scan").rows())


@pytest.fixture(scope="module")
def unpriced(tmp_path_factory):
    """A US home with two London members, one of them stated to be in pounds, and no rates."""
    home = tmp_path_factory.mktemp("rates") / "home"
    return home, run(home, BARS.with_columns(currency=pl.when(ticker="FUND.L").then(pl.lit("GBP"))))


def test_a_missing_rate_and_an_assumed_unit_are_named(unpriced):
    home, record = unpriced
    scan = query(home, "SELECT ticker, quoted_in, is_currency_assumed, is_liquid FROM latest_scan WHERE ticker > 'D'")
    assert sorted(scan.rows()) == [("FUND.L", "GBP", False, None), ("VOD.L", "GBp", True, None)]
    assert any("priced in GBp, hundredths of GBP: VOD.L." in note for note in record.notes)
    for command in (["status"], ["scan"], ["explain", "VOD.L"]):
        result = regimes(*command, "--home", home)
        said = " ".join((result.out + result.err).split())
        assert "No rate from GBP to USD" in said and "VOD.L" in said and "--rates FILE" in said
    assert "GBp (assumed)" in said
    assert Kind.NO_RATE not in {one.kind for one in open_home(home).explain("AAA").warnings}


@pytest.mark.usefixtures("in_memory")
def test_late_and_corrected_rates_and_units_recompute_only_what_they_touch(unpriced, home, fresh, tmp_path):
    shutil.copytree(unpriced[0], home)
    path = tmp_path / "rates.csv"
    record = run(home, rates=written(path, WIDE[:-3].write_csv()))
    assert record.counts["snapshots"] == 2 * 10
    assert [(one.kind, one.known) for one in record.rate_warnings] == [(Kind.STALE_RATE, DAYS[-4])]

    wrong = WIDE.with_columns(GBP=pl.when(Date=DAYS[-2]).then(0.88).otherwise("GBP"))
    record = run(home, rates=written(path, wrong.write_csv()))
    assert (record.counts["snapshots"], record.rate_warnings) == (2 * 3, [])
    record = run(home, rates=written(path, WIDE.write_csv()))
    assert (record.counts["snapshots"], row_counts(record, "rates")) == (2 * 2, (1, 3 * len(WIDE) - 1, 0, 0))
    assert not any("undo" in note for note in record.notes)
    assert table(home, "quarantine")["ticker", "date", "reason"].rows() == [("EUR/GBP", DAYS[-2], "replaced")]
    assert (money(home)["VOD.L"], money(home)["FUND.L"]) == (by_hand("VOD.L", 0.01), by_hand("FUND.L", 1))

    (universe := tmp_path / "u.csv").write_text("ticker,currency\nAAA,\nBBB,\nCCC,\nVOD.L,\nFUND.L,GBX\n")
    assert run(home, universe=universe).counts["snapshots"] == 10
    assert money(home)["FUND.L"] == by_hand("FUND.L", 0.01)
    run(fresh, BARS, rates=[path], universe=universe)
    assert_same_tables(home, fresh, "regime_snapshots", "daily_rates", "exchange_rates")
    universe.write_text(universe.read_text().replace("GBX", ""))
    assert any("says GBP for FUND.L, where GBp is usual" in note for note in run(home, universe=universe).notes)
    assert money(home)["FUND.L"] == by_hand("FUND.L", 1)


@pytest.mark.usefixtures("in_memory")
def test_every_rate_is_counted_and_nothing_later_comes_in(home, tmp_path):
    rows = [
        *(f"2024-03-0{day},USD/TWD,{rate}" for day, rate in zip("145678", (31, 31, 31, 315, 31, 31), strict=True)),
        "2024-03-01,USD/TWD,31", "2024-03-01,EURUSD,", "2024-03-04,EURUSD,0", "2024-03-05,EURUSD,oops",
        "2024-03-06,EURUSD,1.1", "2024-03-06,EURUSD,1.2", "2099-01-01,GBPUSD,1.3", "2024-03-06,,1.3",
    ]  # fmt: skip
    record = run(home, US, as_of=DAYS[-2], rates=written(tmp_path / "r.csv", "\n".join(["date,pair,rate", *rows])))
    assert row_counts(record, "rates") == (4, 2, 1, 7)
    assert sorted(table(home, "quarantine")["reason"]) == [
        "conflicting_repeat", "conflicting_repeat", "future_date", "impossible_rate", "missing_currency",
        "out_of_line", "unreadable_value",
    ]  # fmt: skip
    assert table(home, "daily_rates").row(-1) == (DAYS[-2], "TWD", 1 / 31, DAYS[-2], False)
    record = run(home, as_of=DAYS[-2], rates=written(tmp_path / "r.csv", "date,TWD/USD\n2024-03-07,0.04\n"))
    assert any(note.startswith("TWD/USD in r.csv is far from the rates that were stored") for note in record.notes)


def test_undo_counts_the_rates_that_were_replaced(tmp_path):
    for name, rates in (("now", [0.8, 0.88, 0.8]), ("then", [0.8, 0.8])):
        rows = pl.DataFrame({"date": DAYS[: len(rates)], "base": "EUR", "currency": "GBP", "rate": rates})
        with Draft(tmp_path / f"{name}.duckdb") as db:
            db.execute("CREATE TABLE exchange_rates AS FROM given", given=rows)
    assert _replaced_rates(tmp_path / "now.duckdb", tmp_path / "then.duckdb") == {"EUR/GBP": 1}


@pytest.fixture
def db():
    with Draft(Path(":memory:")) as db:
        migrate(db)
        db.run_id = 1
        yield db


def test_nights_are_judged_as_one_file_is_and_a_devaluation_gets_in(db):
    def night(*rows):
        given = pl.DataFrame(rows, RATES, orient="row").with_columns(
            source=pl.lit("r.csv"), line=1, unreadable=pl.lit(None, pl.String)
        )
        (judged,) = check_rates(given, earlier_rates(db, given), SimpleNamespace(now=dt.datetime.now(dt.UTC)))
        record_judgement(db, judged)
        db.insert("exchange_rates", judged.passed.select(*RATES, "source"))
        return judged.rows["reason"].to_list()

    night(*((day, "EUR", *rate) for day in DAYS[:5] for rate in (("USD", 1.0), ("GBP", 0.8))))
    assert night((DAYS[5], "GBP", "USD", 0.81)) == ["turned_round"]
    assert night((DAYS[5], "GBP", "USD", 12.5)) == ["out_of_line"]
    devalued = [(day, "EUR", "GBP", 8.0) for day in DAYS[5:8]]
    assert [night(row)[0] for row in devalued] == ["out_of_line", "out_of_line", None] == night(*devalued)


@pytest.mark.usefixtures("in_memory")
def test_the_ecb_is_asked_only_for_a_rate_that_is_needed(home, tmp_path, monkeypatch):
    def night(bars, day, **request):
        ecb.log.clear()
        now = dt.datetime.combine(day, dt.time(18, 30), NEW_YORK)
        record = run(home, bars.filter(DATE <= day), offline=False, now=now, macro=series, **request)
        return record, len(ecb.asked(ECB))

    series = written(tmp_path / "DGS10.csv", "date,DGS10\n2024-03-01,4.1\n")
    with Providers() as ecb:
        for name, value in (ecb.env | {"REGIMES_FETCH__MARKET_NEWS": "[]"}).items():
            monkeypatch.setenv(name, value)
        ecb.rates = WIDE
        configure(home, "portfolio.file = 'book.csv'")
        (home / "book.csv").write_text("ticker,shares,value,currency\nAAA,10,,USD\nCASH,,500,TWD\n")
        assert night(US, DAYS[-3])[1] == 0

        (home / "book.csv").write_text("ticker,shares,value,currency\nAAA,10,,USD\nCASH,,500,DKK\n")
        ecb.fail(ECB, HTML)
        record, asked = night(US, DAYS[-3])
        assert (record.status, asked) == ("partial", 3)
        said = " ".join(map(str, run_findings(record)))
        assert "the ECB gave no exchange rates" in said and "No rate from DKK to USD, which the book needs" in said

        ecb.heal()
        record, asked = night(BARS, DAYS[-2], rates=written(tmp_path / "own.csv", "date,EURGBP\n2024-03-01,0.81\n"))
        assert (record.status, asked, record.rate_warnings) == ("published", 1, [])
        assert money(home)["VOD.L"] == by_hand("VOD.L", 0.01, DAYS[-2])
        own = table(home, "exchange_rates").filter(currency="GBP", date=dt.date(2024, 3, 1))
        assert own["rate", "source"].rows() == [(0.81, "own.csv")]
        assert night(BARS, DAYS[-1], rates=written(tmp_path / "all.csv", WIDE.write_csv()))[1] == 0
