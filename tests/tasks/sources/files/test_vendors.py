"""Layouts that are particular to an exchange, a vendor or a fund."""

import pytest

from regimes.core.symbols import match_symbols
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices
from regimes.tasks.sources.files.series import read_series
from regimes.tasks.sources.files.universe import read_universe


@pytest.mark.parametrize(
    "labels",
    [
        "No.of Shares,Trades", "TTL_TRD_QNTY,DELIV_QTY", "Volume BTC,Volume USD", "Volume (ETH),Volume USDT",
        "volume_btc,Note", "Volume,Volume MA", "DlyVol,ShrOut", "Qty,Turnover",
    ],
)  # fmt: skip
def test_names_of_the_volume(read, labels):
    first, second = labels.split(",")
    for columns, cells in ((labels, "700,9"), (f"{second},{first}", "9,700")):
        assert read(f"Date,Open,High,Low,Close,{columns}\n2024-01-02,1,1,1,1,{cells}\n")["volume"].to_list() == [700]


def test_a_volume_that_is_not_found_is_noted_until_the_flag_names_it(write):
    path = write("Date,Close,Omsatt,Volume MA\n2024-01-02,1,700,9\n")
    assert (
        "unused columns (Omsatt, Volume MA); if it is there, pass --columns"
        in read_prices(path, ReadOptions()).cautions[0]
    )
    for columns in ("date,close,volume,-", "-,-,volume,-"):
        reading = read_prices(path, ReadOptions(columns=columns))
        assert (reading.rows.collect()["volume"].to_list(), reading.cautions) == ([700], ())
    meant_for_another_file = read_prices(path, ReadOptions(columns="close,date,volume,-"))
    assert meant_for_another_file.rows.collect()["volume"].to_list() == [None]


@pytest.mark.parametrize(
    "header",
    [
        "SYMBOL, SERIES, DATE1, OPEN_PRICE, HIGH_PRICE, LOW_PRICE, CLOSE_PRICE, TTL_TRD_QNTY",
        "SYMBOL,SERIES,TIMESTAMP,OPEN,HIGH,LOW,CLOSE,TOTTRDQTY",
        "TckrSymb,SctySrs,TradDt,OpnPric,HghPric,LwPric,ClsPric,TtlTradgVol",
    ],
)
def test_the_equity_series_wins(write, header):
    rows = [("A", "N1", 2, 1000), ("A", "EQ", 2, 80), ("A", "BE", 2, 79), ("A", "BE", 3, 81), ("A", "W1", 4, 5)]
    rows += [("TRUST", "RR", 2, 300), ("BONDS", "N2", 2, 1000)]
    text = "".join(f"{ticker},{series},0{day}-Jan-2024,{f'{price},' * 4}7\n" for ticker, series, day, price in rows)
    reading = read_prices(write(f"{header}\n{text}"), ReadOptions())
    assert reading.rows.collect().select("ticker", "low", "volume").rows() == [
        ("A", 80, 7),
        ("A", 81, 7),
        ("TRUST", 300, 7),
    ]
    assert reading.cautions == ("left out 4 rows, as their series is not the shares' own: N1, BE, W1, N2",)


@pytest.mark.parametrize(
    "text",
    [
        "PERMNO,Ticker,DlyCalDt,DlyOpen,DlyHigh,DlyLow,DlyPrc,DlyVol\n10001,A,2024-01-02,10,12,9,11,100\n",
        "PERMNO,TICKER,date,OPENPRC,ASKHI,BIDLO,PRC,VOL\n10001,A,20240102,10,12,9,-11,100\n",
    ],
)
def test_crsp(read, text):
    assert read(text).select("ticker", "open", "high", "low", "close", "volume").rows() == [("A", 10, 12, 9, 11, 100)]


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ('"3 Mo","2 Yr","10 Yr"', ["DGS3MO", "DGS2", "DGS10"]),
        ("BC_6MONTH,BC_2YEAR,BC_10YEAR", ["DGS6MO", "DGS2", "DGS10"]),
        ("5 YR,7 YR,10 YR", ["5 YR", "7 YR", "10 YR"]),
    ],
)
def test_the_treasurys_nominal_curve_takes_freds_names(read, labels, names):
    assert read(f"Date,{labels}\n03/18/2024,5.4,4.7,4.3\n", read_series)["series_id"].to_list() == names


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        (
            "Ticker,Name,Asset Class,Weight (%)\nUSD,USD CASH,Cash,1\nCASH,PATHWARD,Equity,7\nFCFS,FIRSTCASH,Equity,2\n"
            "ESH4,S&P500 MAR 24,Futures,0\n-,TREASURY FUND,Money Market,1\n",
            "USD, ESH4, TREASURY FUND",
        ),
        (
            "Name,Ticker,Weight\nPATHWARD,CASH,7\nUS DOLLAR,CASH_USD,1\nFIRSTCASH,FCFS,2\nE-MINI MAR24,ESH4,0\n",
            "CASH_USD, ESH4",
        ),
        ("Ticker,Sector\nCASH,Financials\nXTSLA,Cash and/or Derivatives\nFCFS,Financials\n", "XTSLA"),
    ],
)
def test_a_funds_holdings_give_its_equities(write, text, left_out):
    reading = read_universe(write(text), ReadOptions())
    assert reading.rows.collect()["ticker"].to_list() == ["CASH", "FCFS"]
    assert reading.cautions[0].endswith(f": {left_out}")


def test_a_users_own_list_keeps_every_asset_class(read):
    rows = read("Ticker,Asset class\nTLT,Bonds\nBIL,Cash\nES=F,Futures\n", read_universe)
    assert rows["ticker"].to_list() == ["TLT", "BIL", "ES=F"]


def test_symbols_match_where_only_the_spelling_differs():
    known = {"BRK-B", "FOXA", "BP.L", "AAPL.US", "^VIX", "KO", "BA", "BA.", "X-A", "XA."}
    listed = ["BRKB", "BFB", "FOXA", "BPL", "AAPL", "VIX", "KO.", "BA.", "XA", "HEI-A"]
    assert match_symbols(listed, known) == {
        "BRKB": "BRK-B",
        "BFB": "BF-B",
        "AAPL": "AAPL.US",
        "VIX": "^VIX",
        "KO.": "KO",
    }
