import datetime as dt
import string

import pandas as pd
import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.core.schemas import BARS
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices

HEADER = "Date,Open,High,Low,Close,Volume\n"
FIRST, SECOND = "2024-01-02,10,12,9,11,100\n", "2024-01-03,11.1,14,10,13,200\n"
BOTH = [(dt.date(2024, 1, 2), 10, 12, 9, 11, 100), (dt.date(2024, 1, 3), 11.1, 14, 10, 13, 200)]


def bars(rows):
    return rows.select("date", "open", "high", "low", "close", "volume").rows()


@pytest.mark.parametrize(
    "text",
    [
        f"Price history\nExported:,2024-02-01\n\n{HEADER}{FIRST}{SECOND}",
        f"Price,USD,,,,\n,,,,,\n{HEADER}{FIRST},,,,,\n{SECOND}",
        f"{HEADER}{FIRST}{SECOND}\nTotal,21,26,19,24,300\nSource: a vendor, 2024\n",
        f"{HEADER}{FIRST}{HEADER}# a remark\n{SECOND}",
        f"{HEADER},USD,USD,USD,USD,shares\n{FIRST}{SECOND}",
        f"Trade,Opening,Daily,Daily,Closing,Total\nDate,Price,High,Low,Price,Volume\n{FIRST}{SECOND}",
        f"{HEADER},RUB,RUB,RUB,RUB,\n{FIRST}{SECOND}",
        f"Symbol,ACME,Market,XNAS,,\n{HEADER}{FIRST}{SECOND}",
        f"Date Range:,1962-01-02,to,2024-01-03,Close,price\nStock,-\n{HEADER}{FIRST}{SECOND}",
        f"Date,Open,High,Low,Close Close price after any splits.,Volume\n{FIRST}{SECOND}",
        f"sep=,\n{HEADER}{FIRST}{SECOND}".replace("\n", "\r"),
        f"<DATE>,1. open,HIGH (USD),low_price,Close*,Vol.\n{FIRST}{SECOND}",
        f",Open,High,Low,Close,Volume\n{FIRST}{SECOND}",
        f",{HEADER}0,{FIRST}1,{SECOND}",
        f"{HEADER}{FIRST}{SECOND}".replace(",", "   "),
        f"{HEADER}{FIRST}{SECOND}".replace(",", " | "),
        f"Datum;Eröffnung;Hoch;Tief;Schluss;Stücke\n{FIRST}{SECOND}".replace(",", ";").encode("cp1252"),
        f"{HEADER}{FIRST}{SECOND}".replace(",", "\t").encode("utf-16"),
        f'"Bars, in €"\n{HEADER}{FIRST}{SECOND}'.encode("cp1252"),
        f"{FIRST}{SECOND}",
        f"Some bars\n{FIRST}{SECOND}",
    ],
)
def test_layouts_of_the_same_bars(read, text):
    rows = read(text)
    assert bars(rows) == BOTH
    assert rows.select("ticker", "unreadable").unique().rows() == [("ACME", None)]


def test_the_schema_and_what_was_understood(write):
    reading = read_prices(write("My bars\n\nDay;Last;Note\n13.02.2024;1,5;x\nEnd of report\n"), ReadOptions())
    assert reading.rows.collect_schema() == pl.Schema({**BARS, "line": pl.Int64, "unreadable": pl.String})
    assert reading.rows.collect().row(0) == ("ACME", dt.date(2024, 2, 13), *[1.5] * 4, *[None] * 4, 4, None)
    assert {
        "separator": "semicolon",
        "header": "line 3",
        "skipped": "title on line 1; footer on line 5; 1 blank or continued line",
        "columns": "Day as date, Last as close",
        "ignored": "Note",
        "ticker": "ACME, from the file's name",
        "dates": "like 13.02.2024, day first",
        "numbers": "decimal comma",
    }.items() <= reading.understood.items()


def test_the_best_name_is_the_close(read):
    assert read("Date,Prev Close,Last,Close,Close %\n2024-01-02,1,2,3,4\n")["close"].to_list() == [3]


def test_adjusted_columns_stand_in_only_when_there_are_no_others(read):
    columns = ("high", "close", "adj_close")
    assert read("date,adj high,adj close\n2024-01-02,6,5\n").select(columns).row(0) == (6, 5, 5)
    assert read("date,adj high,adj close,high,close\n2024-01-02,6,5,10,9\n").select(columns).row(0) == (10, 9, 5)
    with pytest.raises(BadInputError, match=r"'adj high'.*--columns"):
        read("date,adj high,adj close,close\n2024-01-02,6,5,90\n")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("Date,Open,Top,Low,Close,Volume", r"column 3 .'Top'. holds prices, and could be the missing high:"),
        ("Date,Open,High,,Close,Volume", "column 4 .* missing low:"),
        ("Date,Start,High,Low,Close,Volume", "column 2 .* missing open:"),
        ("Date,Avaus,Ylin,Alin,Close,Volume", "column 2 .* missing open or high or low:"),
    ],
)
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_prices_under_an_unknown_name_are_refused_until_named(read, header, cause, marks):
    text = f"{header}\n{FIRST}{SECOND}".translate(str.maketrans(",.", marks))
    with pytest.raises(BadInputError, match=f"{cause} pass --columns"):
        read(text)
    assert bars(read(text, columns="date,open,high,low,close,volume")) == BOTH
    assert read(text, columns="date,-,,-,close,volume")["high"].to_list() == [11, 13]


def test_other_columns_beside_closes_are_ignored(read):
    text = "Date,Close,Change,Turnover,Prev. Close,Bid,SMA 20,Note\n2024-01-02,11,0.5,9000,10.5,10.9,10,x\n"
    assert read(text).select("high", "close").rows() == [(11, 11)]


def test_tickers_stay_text(read):
    tickers = ["TRUE", "NA", "0700", " brk.b ", '="0005"', "NAN"]
    rows = read("symbol,date,close\n" + "".join(f"{ticker},2024-01-02,1\n" for ticker in tickers), ticker="X")
    assert rows["ticker"].to_list() == ["TRUE", "NA", "0700", "BRK-B", "0005", "NAN"]


@pytest.mark.parametrize("slip", ["A*", "A [1]"])
def test_a_slip_in_a_ticker_makes_no_new_one(read, slip):
    rows = read("symbol,date,close\n" + "A,2024-01-02,1\n" * 2 + f"BP.,2024-01-02,2\n{slip},2024-01-03,3\n")
    assert rows.select("ticker", "unreadable").rows()[2:] == [("BP.", None), (None, f"{slip},2024-01-03,3")]


def test_a_trailing_full_stop_loses_no_bar(read):
    bars = [("A", 2), ("A.", 3), ("BA", 2), ("BA.", 2), ("BP.", 2), ("MSFT.", 2)]
    rows = read("symbol,date,close\n" + "".join(f"{ticker},2024-01-0{day},1\n" for ticker, day in bars))
    assert rows["ticker"].to_list() == ["A", "A", "BA", "BA.", "BP.", "MSFT"]


def test_a_mistyped_first_date_is_no_title(read):
    rows = read(f"2024-13-45,10,12,9,11,100\n{FIRST}{SECOND}")
    assert rows["unreadable"].to_list() == ["2024-13-45,10,12,9,11,100", None, None]


@pytest.mark.parametrize(
    ("label", "volume"), [("Volume (000)", 2e3), ("Volume ('000)", 2e3), ("Volume (000 000)", 2e6)]
)
def test_volume_in_thousands_or_millions(read, label, volume):
    assert read(f"Date,Close,{label}\n2024-01-02,1,2\n")["volume"].to_list() == [volume]


def test_faulty_rows_are_passed_on(read):
    rows = read("ticker,date,close\n,2024-01-02,1\nA,,2\nA,2024-01-03,-3\nA,2024-01-03,\nA,,5\nA,,\n")
    assert rows.select("ticker", pl.col("date").dt.day(), "close", "line").rows() == [
        (None, 2, 1, 2), ("A", None, 2, 3), ("A", 3, -3, 4), ("A", 3, None, 5), ("A", None, 5, 6),
        ("A", None, None, 7),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "row", ["2024-01-04,1,010,1012,1009,1011,100", "2024-01-04,10,12,11,100", "2024-01-04,10,12,9,1"]
)
def test_a_row_with_a_cell_too_many_or_too_few_is_unreadable(read, row):
    rows = read(HEADER + (FIRST + SECOND) * 10 + row)
    assert rows.select("close", "unreadable").row(-1) == (None, row)


@pytest.mark.parametrize(
    "text",
    [
        "Price,Close,Close,Volume,Volume\nTicker,C,LOW,C,LOW\nDate,,,,\n2024-01-02,1,2,7,8\n2024-01-03,,4,,9\n",
        "Ticker,C,C,LOW,LOW\nPrice,Close,Volume,Close,Volume\nDate,,,,\n2024-01-02,1,7,2,8\n2024-01-03,,,4,9\n",
        ",C,,LOW,\nDate,Close,Volume,Close,Volume\n2024-01-02,1,7,2,8\n2024-01-03,,,4,9\n",
        "Date,C.Close,C.Volume,LOW.Close,LOW.Volume\n2024-01-02,1,7,2,8\n2024-01-03,,,4,9\n",
        "Date,Close_C,Close_LOW\n2024-01-02,1,2\n2024-01-03,NA,4\n",
        "Ticker,C,LOW\nDate,,\n2024-01-02,1,2\n2024-01-03,,4\n",
        "Date,C,LOW\n2024-01-02,1,2\n2024-01-03,,4\n",
    ],
)
def test_tickers_side_by_side(read, text):
    assert read(text).select("ticker", pl.col("date").dt.day(), "close").rows() == [
        ("C", 2, 1), ("LOW", 2, 2), ("LOW", 3, 4),
    ]  # fmt: skip


def test_among_many_tickers_those_spelt_like_fields_are_tickers(read):
    tickers = ["O", "H", "L", "C", "NAV", *(f"X{letter}" for letter in string.ascii_uppercase)]
    rows = read(f"Date,{','.join(tickers)}\n2024-01-02,{','.join(map(str, range(1, 32)))}\n")
    assert dict(rows.select("ticker", "close").rows()) == {ticker: at for at, ticker in enumerate(tickers, 1)}


@pytest.mark.parametrize("header", ["Symbol:,MSFT\nDate,Close,Volume\n", "Date,Close,Volume\n,MSFT,MSFT\n"])
def test_a_ticker_in_the_header_beats_the_files_name(read, header):
    assert read(f"{header}2024-01-02,1,2\n")["ticker"].to_list() == ["MSFT"]


def test_a_pandas_frame_with_two_levels_of_columns_in_parquet(tmp_path):
    columns = pd.MultiIndex.from_product([["Close", "Volume"], ["AAPL", "MSFT"]])
    frame = pd.DataFrame([[1.5, 2.5, 7, 8]], pd.DatetimeIndex(["2024-01-02"], name="Date"), columns)
    frame.to_parquet(path := tmp_path / "download.parquet")
    rows = read_prices(path, ReadOptions()).rows.collect()
    assert rows.select("ticker", "close", "volume").rows() == [("AAPL", 1.5, 7), ("MSFT", 2.5, 8)]


def test_parquet_with_text_and_whole_numbers_for_its_types(tmp_path):
    frame = pl.DataFrame(
        {"Symbol": ["brk.b"] * 3, "Date": [20240102, 20240103, 20241399], "Close": ["1,5", "2,5", "3,5"]},
        schema_overrides={"Symbol": pl.Categorical},
    )
    frame.write_parquet(path := tmp_path / "bars[1].parquet")
    rows = read_prices(path, ReadOptions()).rows.collect()
    assert rows.select("ticker", "close", "line", "unreadable").rows() == [
        ("BRK-B", 1.5, 1, None), ("BRK-B", 2.5, 2, None), ("BRK-B", 3.5, 3, "brk.b,20241399,3,5"),
    ]  # fmt: skip


def test_a_parquet_date_beyond_pythons_range_is_passed_on(tmp_path):
    pl.select(date=pl.date(-3, 1, 2), close=1.0).write_parquet(path := tmp_path / "ACME.parquet")
    assert read_prices(path, ReadOptions()).rows.collect()["date"].dt.year().to_list() == [-3]


def test_parquet_stays_a_scan_that_takes_filters(tmp_path):
    pl.select(ticker=pl.lit("A"), date=pl.date(2024, 1, 2), close=1.0).write_parquet(path := tmp_path / "a.pq")
    plan = read_prices(path, ReadOptions()).rows.filter(pl.col("ticker") == "A").explain()
    assert "SELECTION" in plan.partition("Parquet SCAN")[2]


def test_day_numbers_without_a_header_need_the_flag(read):
    with pytest.raises(BadInputError, match="--columns"):
        read("T,45293,11\nT,45294,13\n")
    rows = read("T,45293,11\nT,45294,13\n", columns="ticker,date,close")
    assert rows["date"].to_list() == [day for day, *_ in BOTH]


def test_columns_are_named_by_flag_where_the_file_does_not_say(read):
    for header in ("", "Quando,Fim,Topo,Fundo,Inicio,Qtd\n"):
        text = f"{header}2024-01-02,11,12,9,10,100\n2024-01-03,13,14,10,11.1,200\n"
        assert bars(read(text, columns="date,close,high,low,open,volume")) == BOTH
    assert bars(read(HEADER + FIRST + SECOND, columns="date,close")) == BOTH


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        ("Date,Open,Volume\n2024-01-02,1,2\n", "needs a date and a close column.*--columns"),
        ("Date,Open,Volume,Value\n2024-01-02,1,2,2\n", "needs a date and a close column"),
        ("DATE,OPEN,HIGH,LOW,FIN\n2024-01-02,1,2,1,2\n", "needs a date and a close column"),
        ("DATE,PX,VOL\n2024-01-02,1,200\n", "needs a date and a close column"),
        ("Date,Close,Close\n2024-01-02,1,2\n", "columns 2 and 3 are both the close"),
        ("2024-01-02,1,2\n2024-01-03,1,2\n", "no header.*--columns"),
        ("2024-01-02,10,11,12,9\n2024-01-03,11,13,14,10\n", "not open, high, low and close.*--columns"),
        ("".join(f"2024-01-1{n},{n + 11},{n + 12},{n + 9},{n + 10}\n" for n in range(6)), "not open, high"),
        (f"{HEADER}{FIRST}Date,Close,High,Low,Open,Volume\n{SECOND}", "line 3 starts another table"),
        (
            "Price,Close\nTicker,A\n2024-01-02,1\nPrice,Close\nTicker,B\n2024-01-03,2\n",
            "line 5 starts another",
        ),
        (f'{HEADER}2024-01-01,"10,12,9,11,100\n{FIRST}{SECOND}', "line 2 opens a quote"),
        (f'{HEADER}{FIRST}2024-01-03,"10', "line 3 opens a quote"),
        ("<!DOCTYPE html><html>Too many requests</html>", "web page"),
        (b"PAR1 and then nothing of the kind", "cannot be read"),
        (b"PK\x03\x04 broken", "not a readable xlsx"),
        (b"\x1f\x8b\x08 broken", "cannot be read"),
        (b"\xd0\xcf\x11\xe0", "save it as plain xlsx"),
        (bytes(range(256)), "not Parquet, xlsx, or text"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, text, cause):
    with pytest.raises(BadInputError, match=f"ACME.csv: .*{cause}"):
        read(text)
