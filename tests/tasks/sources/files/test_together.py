"""Several files in one run, and what the run says of them."""

import datetime as dt
import io

import polars as pl
import pyarrow.parquet as pq
import pytest
from exchange_calendars import get_calendar

from regimes.core.bars.adjust import Basis
from regimes.core.calendars import Calendars
from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import Dataset
from support.bars import market
from support.homes import day, query, regimes, run

BARS, NAMED_BARS = "date,close\n2024-01-02,10\n", "ticker,date,close\nA,2024-01-02,10\n"
SERIES = "date,value\n2024-01-02,4\n"


@pytest.fixture
def load(write, tmp_path):
    def load(prices, macro=None, **options):
        given = {Dataset.PRICES: prices, Dataset.MACRO: macro or {}}
        paths = {dataset: [write(text, name) for name, text in files.items()] for dataset, files in given.items()}
        return Files(paths, None, ReadOptions(**options), basis=Basis.AS_GIVEN, folder=tmp_path)

    return load


def test_a_word_among_tickers_is_a_ticker(load):
    tickers = ["AAPL", "CSV", "EOD", "NOK"]
    assert sorted(load({f"{ticker}.csv": BARS for ticker in tickers}).contents(Dataset.PRICES)) == tickers
    with pytest.raises(BadInputError, match="which ticker it holds"):
        load({"EOD.csv": BARS})


def test_every_bad_name_and_header_is_listed_before_a_large_folder_is_read(load):
    good = {f"T{number}.csv": BARS for number in range(100, 400)}
    with pytest.raises(BadInputError) as refusal:
        load(good | {"my prices.csv": BARS, "ZA.csv": "a,b\nx,y\n", "ZB.csv": "a,b\nx,y\n"})
    for words in ("my prices.csv: ", "ZA.csv: ", "ZB.csv: ", "other 299 price files have not been read"):
        assert words in str(refusal.value)


def test_damage_deep_in_a_parquet_file_is_put_down_to_that_file(load):
    days = pl.date_range(day("2000-01-01"), day("2010-01-01"), eager=True)
    pl.DataFrame({"date": days, "close": 1.5}).write_parquet(whole := io.BytesIO(), row_group_size=1000)
    start = pq.ParquetFile(whole).metadata.row_group(2).column(1).data_page_offset
    good = whole.getvalue()
    damaged = good[:start] + b"\xff" * 8 + good[start + 8 :]
    with pytest.raises(BadInputError, match=r"^\S*CCC.parquet: it cannot be read [^\n]*$"):
        load({"AAA.parquet": good, "BBB.parquet": good, "CCC.parquet": damaged})


@pytest.mark.parametrize(
    ("prices", "macro", "flag", "names"),
    [
        ({"AAPL.csv": BARS}, {"rates.csv": SERIES}, "dgs10", ["AAPL", "DGS10"]),
        ({"data.csv": NAMED_BARS}, {"rates.csv": SERIES}, "UNRATE", ["A", "UNRATE"]),
        ({"data.csv": BARS}, {"DGS10.csv": SERIES}, "AAPL", ["AAPL", "DGS10"]),
        ({"data.csv": NAMED_BARS}, {"DGS10.csv": SERIES}, "AAPL", ["A", "DGS10"]),
    ],
)
def test_the_ticker_flag_goes_to_the_files_that_it_is_meant_for(load, prices, macro, flag, names):
    files = load(prices, macro, ticker=flag)
    assert [*files.contents(Dataset.PRICES), *files.series] == names


def test_the_ticker_flag_without_a_file_points_to_the_universe(tmp_path):
    result = regimes("run", "--offline", "--direct", "--ticker", "^GSPC", "--home", tmp_path)
    assert result.code == 2 and "use --tickers '^GSPC'" in result.err


def test_a_context_symbol_alone_says_how_to_label_it(write, tmp_path):
    flags = ["--offline", "--direct", "--prices", write(BARS, "data.csv"), "--ticker", "^GSPC"]
    result = regimes("run", *flags, "--home", tmp_path / "home")
    assert result.code == 1 and "add --tickers '^GSPC'" in result.err


def test_a_run_uses_other_vendors_files_and_names_what_it_does_not(write, tmp_path):
    last, home = day("2027-01-06"), tmp_path / "home"
    bars = market("BRK-B", "KO", "SPY.US", "VIX", "SPX", bars=5, last=last)
    bars = pl.concat([bars, market("TCS.NS", bars=5, last=last, exchange="XBOM")])
    holdings = "Ticker,Sector,Weight\nBRKB,Staples,2\nKO,staples,1\nTCS.NS,,1\nUSD,Cash and/or Derivatives,1\n"
    macro = [
        write("Date,2 Yr,10 Yr,30 Yr\n2027-01-04,4.1,4.2,4.3\n", "curve.csv"),
        write("date,CPIAUCSL,PCEPI\n2013-09-01,233,\n2025-10-01,,127\n", "inflation.csv"),
    ]
    record = run(home, bars, macro=macro, universe=write(holdings), now=dt.datetime(2027, 1, 7, 2, tzinfo=dt.UTC))

    members = query(home, "SELECT ticker, sector FROM tickers SEMI JOIN universe_membership USING (ticker)")
    assert sorted(members["ticker"]) == ["BRK-B", "KO", "SPY", "TCS.NS"]
    assert dict(members.rows())["KO"] == "Staples"
    vix = pytest.approx(bars.filter(ticker="VIX")["close"][-1], abs=1e-4)
    assert query(home, f"SELECT vix, yield_10y FROM macro_as_of('{last}')").row(0) == (vix, 4.2)
    released = "SELECT vintage_date FROM macro_observations WHERE series_id NOT LIKE 'DGS%' ORDER BY ALL"
    assert query(home, released)["vintage_date"].to_list() == [day("2013-10-30"), day("2026-01-22")]
    for words in (
        "BRKB as BRK-B",
        "only listed equities are taken: USD",
        "nothing uses the series DGS30.",
        "nothing uses the prices of SPX:",
        '"SPX" = "^GSPC"',
    ):
        assert words in "\n".join(record.notes)
    warning = Calendars().holidays_warning(["XBOM"], last)
    assert (warning in record.notes) == (get_calendar("XBOM").bound_max().date() < last)
