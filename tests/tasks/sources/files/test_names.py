import subprocess
import sys

import pytest

from regimes.core.bars.adjust import Basis
from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.names import list_files
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import Dataset

BAR = "Date,Close\n2024-01-02,1\n"


@pytest.mark.parametrize(
    ("name", "ticker"),
    [
        ("AAPL.csv", "AAPL"), ("aapl.CSV", "AAPL"), ("BRK.B.csv", "BRK-B"), ("BRK_B.csv", "BRK-B"),
        ("7203.T.csv", "7203.T"), ("0700.HK.txt", "0700.HK"), ("^VIX.csv", "^VIX"),
        ("%5EVIX.csv", "^VIX"), ("JPY=X.csv", "JPY=X"), ("BTC-USD.csv", "BTC-USD"), ("ALL.csv", "ALL"),
        ("AAPL (1).csv", "AAPL"), ("AAPL - Copy.csv", "AAPL"), ("spy_us_d.csv", "SPY"),
        ("investing_com_AAPL.csv", "AAPL"), ("AAPL Historical Data.csv", "AAPL"),
        ("F_daily_2024-01-31.csv", "F"), ("AAPL-2024.csv", "AAPL"), ("EURUSD1440.csv", "EURUSD"),
        ("NASDAQ_AAPL, 1D.csv", "AAPL"), ("BP..csv", "BP."),
    ],
)  # fmt: skip
def test_the_ticker_in_a_files_name(read, name, ticker):
    assert read(BAR, name=name)["ticker"].to_list() == [ticker]


@pytest.mark.parametrize(
    "name",
    [
        "data.csv", "PRICES.csv", "Book1.csv", "2024.csv", "HistoricalQuotes.csv",
        "Apple Stock Price History.csv", "AAPL_vs_SPY.csv", "tech_prices.csv", "bmw_DE.csv",
        "BTC_USD.csv", "7203_T.csv", "vod_uk_d.csv", "S&P 500 Historical Data.csv", "brk_b_us_d.csv",
        "_GSPC.csv", "all.csv",
    ],
)  # fmt: skip
def test_a_doubtful_name_needs_the_flag(read, name):
    with pytest.raises(BadInputError, match="pass --ticker"):
        read(BAR, name=name)
    assert read(BAR, name=name, ticker="brk.b")["ticker"].to_list() == ["BRK-B"]


def test_a_folder_stands_for_the_data_files_directly_in_it(tmp_path, write):
    for name in ("b.csv", "a.XLSX", "c.csv.gz", ".hidden.csv", "~$a.xlsx", "README.txt", "chart.png"):
        write("", name)
    (tmp_path / "nested.csv").mkdir()
    found = list_files(tmp_path) + list_files(tmp_path / "chart.png")
    assert [path.name for path in found] == ["a.XLSX", "b.csv", "c.csv.gz", "chart.png"]


def test_every_bad_path_is_named(tmp_path):
    paths = {Dataset.PRICES: [tmp_path / "gone.csv", tmp_path]}
    with pytest.raises(BadInputError, match=r"(?s)gone.csv: No such file.*no CSV, TSV"):
        Files(paths, None, ReadOptions(), basis=Basis.AS_GIVEN, folder=tmp_path)


def test_the_options_import_without_polars():
    code = "import sys; from regimes.tasks.sources.files.options import ReadOptions; print('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
