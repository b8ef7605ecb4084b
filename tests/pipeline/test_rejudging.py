"""The stored bars follow from the inputs and today's settings, and a run says how to settle a doubt."""

import shutil

import duckdb
import polars as pl
import pytest

from regimes.core import compute_snapshots
from regimes.tasks.queries import open_home
from support.bars import PRICES, assert_same, market, scaled, where
from support.dirt import BARS, DATE, DAYS, frozen, listed, moved, printed, unsplit
from support.homes import assert_same_labels, configure, day, query, regimes, run, table

EVEN = BARS.with_columns(volume=3e6)
HOLIDAY, FRIDAY = day("2024-02-19"), day("2024-02-16")


def together(cases):
    return pl.concat((bars.with_columns(ticker=pl.lit(name)) for name, bars in cases.items()), how="diagonal")


def with_filler(bars, date=HOLIDAY, **values):
    last = bars.filter(DATE < date).tail(1)
    filler = last.with_columns(**dict.fromkeys(PRICES, "close"), date=date, volume=0.0).with_columns(**values)
    return pl.concat([bars, filler]).sort("date")


CASES = {
    "SPIKE": printed(printed(EVEN, 80, 1.35, 1), 100, 1.4, 1),
    "PRINT": printed(EVEN, 90, 5, 1),
    "SHUT": listed(unsplit(frozen(EVEN, 70, 1), 71, 2), 70, 2),
    "WIDE": where(EVEN, DATE == DAYS[95], low=pl.col("low") / 8),
    "CHEAP": scaled(EVEN, 0.001),
    "FILLER": with_filler(EVEN),
    "MOVED": with_filler(scaled(EVEN, 2, DATE < HOLIDAY), split=2.0),
    "ONES": printed(EVEN, 90, 5, 1).with_columns(split=1.0),
    "BROKEN": where(listed(unsplit(EVEN, 90, 3), 90, 3), DATE == DAYS[90], close=None),
    "SEVEN": with_filler(market("A", bars=190, exchange="24/7").filter(DATE != HOLIDAY)),
    "VOD.L": with_filler(market("A", bars=130, exchange="XLON"), day("2023-12-26")),
}
ALL = together(CASES)
TIGHT = f"""
bars.bad_prints.on_ordinary_volume = 1.25
quality = {{ mixed_units = 6, off_calendar_bars = 500 }}
calendars.closures.XNYS = [{DAYS[70]}]
expectations.dear = {{ expectation = "ExpectColumnValuesToBeBetween", arguments = {{ column = "close", min_value = 2 }}, severity = "quarantine" }}
"""  # noqa: E501


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    run(home := tmp_path_factory.mktemp("plain") / "home", ALL)
    return home


def assert_same_bars(home, other):
    for name, columns in (
        ("prices", "* EXCLUDE source"),
        ("tickers", "*"),
        ("quarantine", "DISTINCT ticker, date, reason"),
        ("quality_warnings", "* EXCLUDE run_id"),
    ):
        assert_same(*(query(one, f"SELECT {columns} FROM {name} ORDER BY ALL") for one in (home, other)))
    assert_same_labels(home, other)


def test_the_library_leaves_out_what_a_run_does(plain):
    fillers = table(plain, "quarantine").filter(reason="holiday_filler")
    assert sorted(fillers["ticker"]) == ["FILLER", "MOVED", "VOD.L"]
    columns = ["ticker", "date", pl.col("regime", "doubt").cast(pl.String), "doubt_date", "volatility", "adx"]
    stored = table(plain, "regime_snapshots").filter(~pl.col("is_stale"))
    assert_same(compute_snapshots(ALL).select(columns), stored.select(columns))


@pytest.mark.usefixtures("in_memory")
def test_settings_that_quarantine_bars_can_be_taken_back(plain, home, fresh):
    shutil.copytree(plain, home)
    for place, bars in ((home, None), (fresh, ALL)):
        configure(place, TIGHT)
        run(place, bars)
    assert set(table(home, "quarantine").select("ticker", "reason").rows()) >= {
        ("SPIKE", "bad_print"),
        ("SHUT", "holiday_filler"),
        ("SEVEN", "holiday_filler"),
        ("WIDE", "mixed_units"),
        ("CHEAP", "own_dear"),
    }
    assert_same_bars(home, fresh)

    configure(fresh, "")
    notes = run(fresh).notes
    assert_same_bars(fresh, plain)
    assert any(note.startswith("back from quarantine") and "2 bars of SPIKE" in note for note in notes)


def test_a_denied_print_comes_back_on_the_basis_of_a_later_split(plain, home):
    shutil.copytree(plain, home)
    restated = scaled(ALL.filter(ticker="PRINT"), 1 / 4, volume=4)
    run(home, restated.tail(10))
    preview = open_home(home).preview({f"bars.splits.PRINT.{DAYS[90]}": 1})
    assert "volatile" in preview.today.filter(ticker="PRINT", label="regime")["preview"]
    configure(home, f"[bars.splits]\nPRINT = {{ {DAYS[90]} = 1 }}")
    record = run(home)
    assert_same(
        table(home, "prices").filter(ticker="PRINT").select(*PRICES, "volume"), restated.select(*PRICES, "volume")
    )
    assert table(home, "quarantine").filter(ticker="PRINT").is_empty()
    assert record.counts["snapshots"] == 130 - 90


def test_an_earlier_releases_quarantined_bars_come_back_too(plain, home):
    shutil.copytree(plain, home)
    with duckdb.connect(home / "regimes.duckdb") as db:
        later = {
            "tickers": "cik industry kind name_source sector_source quoted_in is_currency_assumed "
            "currency_source listed_currency",
            "feeds": "cik cik_from whole_until",
        }
        for name, columns in later.items():
            db.execute("".join(f"ALTER TABLE {name} DROP COLUMN {column};" for column in columns.split()))
        db.execute("""
            DROP TABLE held_bars; DROP TABLE earnings_dates; DROP TABLE sec_companies; DROP TABLE exchange_rates;
            UPDATE warehouse_state SET value = '9' WHERE key = 'format_version';
            INSERT INTO runs SELECT * REPLACE (2 AS run_id, ['ONES: restated by 0.5'] AS notes) FROM runs;
        """)
    configure(home, "bars.bad_prints.bars = 0")
    run(home)
    stored = table(home, "prices").filter(date=DAYS[90])
    assert stored.filter(ticker="PRINT")["close"].item() == CASES["PRINT"]["close"][90]
    assert stored.filter(ticker="ONES").is_empty()


@pytest.mark.usefixtures("in_memory")
def test_a_currency_that_is_named_later_decides_on_a_change_of_unit(home, tmp_path):
    run(home, together(dict.fromkeys(("PENCE", "USD.L"), moved(EVEN, 90, 0.01, 1))))
    doubts = "SELECT ticker, bar_doubt FROM prices WHERE bar_doubt IS NOT NULL ORDER BY 1"
    assert query(home, doubts).rows() == [("PENCE", "possible_split"), ("USD.L", "repaired")]
    (listing := tmp_path / "universe.csv").write_text("ticker,currency\nPENCE,GBp\nUSD.L,USD\n")
    run(home, universe=listing)
    assert query(home, doubts).rows() == [("PENCE", "repaired"), ("USD.L", "possible_split")]


def test_the_lines_that_a_run_prints_settle_its_doubts(home, tmp_path):
    ratios = {"KO": 2, "BRK-B": 1 / 3, "VOD.L": 10, "^X": 4, "A=F": 3, **{f"T{n}": 2 for n in range(7)}}
    cases = {name: unsplit(EVEN, 100 if name[0] == "T" else 120, ratio) for name, ratio in ratios.items()}
    cases["T0"] = scaled(unsplit(EVEN, 125, 2), 1, volume=1e-4)
    cases["T6"] = unsplit(unsplit(EVEN, 100, 2), 80, 5)
    cases["KO"] = cases["KO"].filter(DATE <= DAYS[-3])
    together(cases).write_csv(prices := tmp_path / "prices.csv")
    command = ("run", "--home", home, "--offline", "--direct")

    said = regimes(*command, "--prices", prices).err
    assert "(possible_split): A=F, BRK-B, KO, VOD.L, ^X, T1, T2, T3, T4, T5 and 2 more" in said
    assert f"\nKO = {{ {DAYS[120]} = 2 }}  # -" in said and f"if that was real: KO = {{ {DAYS[120]} = 1 }}\n" in said
    stale = query(home, "SELECT doubt, doubt_date FROM regime_snapshots WHERE ticker = 'KO' AND is_stale")
    assert stale.rows() == [("possible_split", DAYS[120])] * 2

    pasted = said[said.index("[bars.splits]\n") :] + f"T6 = {{ {DAYS[80]} = 5 }}\n"
    configure(home, pasted)
    said = regimes(*command).err
    assert "(possible_split): T6, T0." in said
    configure(home, pasted.rpartition("T6")[0] + said.partition("that the ticker has:\n")[2])
    assert "In doubt" not in regimes(*command).err
    returns = table(home, "prices").select(pl.col("adj_close").pct_change().over("ticker").abs().max())
    assert returns.item() == pytest.approx(BARS["close"].pct_change().abs().max())
    assert query(home, "SELECT count(doubt) FROM regime_snapshots").item() == 0
