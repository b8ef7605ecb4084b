"""Positions in the layouts that brokers export. The holdings and accounts are made up."""

import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.positions import read_positions
from regimes.tasks.sources.files.prices import read_prices
from regimes.tasks.sources.files.universe import read_universe

SCHWAB = """\
"Positions for All-Accounts as of 09:13 PM ET, 03/08/2024","","",""

"Individual ...123"
"Symbol","Description","Qty (Quantity)","Price","Mkt Val (Market Value)","Security Type",
"BRK/B","BERKSHIRE","1,000","403.15","$403,150.00","Equity",
"TSLA","TESLA","-30","175.00","-$5,250.00","Equity",
"Cash & Cash Investments","--","--","--","$100.00","Cash and Money Market",
"Account Total","--","--","--","$398,000.00","--",

"Roth ...456"
"Symbol","Description","Qty (Quantity)","Price","Mkt Val (Market Value)","Security Type",
"KO 01/17/2025 60.00 C","CALL COCA COLA","2","3.00","$600.00","Option",
"Account Total","--","--","--","$600.00","--",
"""
FIDELITY = """\
Account Number,Account Name,Symbol,Description,Quantity,Last Price,Current Value,Type
Z1,Individual,SPAXX**,HELD IN MONEY MARKET,,,$335.70,Cash,
Z1,Individual,FCASH**,HELD IN FCASH,,,$5.00,Cash,
Z1,Individual,COWZ,PACER US CASH COWS,2,$50.00,$100.00,Cash,
Z1,Individual,Pending activity,,,,-$35.70,

"The data in this file is for information only, and is not a statement."
"Date downloaded Mar-08-2024 7:04 p.m ET"
"""
VANGUARD = """\
Account Number,Investment Name,Symbol,Shares,Share Price,Total Value,
11112222,TOTAL STOCK MARKET ETF,VTI,12,100,1200,
11112222,TOTAL BOND TRUST,,10,50,500,
11112222,FEDERAL MONEY MARKET,VMFXX,250,1,250,

Account Number,Trade Date,Transaction Type,Investment Name,Symbol,Shares,Share Price,Net Amount,
11112222,2024-03-03,Buy,TOTAL STOCK MARKET ETF,VTI,10,100,-1000,
"""
VANGUARD_PLAN = """
Plan Number,Plan Name,Fund Name,Shares,Price,Total Value,
099,ACME 401K,Target 2050 Trust,100,50,5000,

Account Number,Trade Date,Run Date,Transaction Activity,Investment Name,Transaction Shares,Dollar Amount,
099,03/01/2024,03/02/2024,114001,Target 2050 Trust,2,100,
"""
LOTS = """\
Symbol,AssetClass,Quantity,PositionValue,LevelOfDetail
AAPL,STK,10,1700,SUMMARY
AAPL,STK,6,1020,LOT
AAPL,STK,4,680,LOT
KO,STK,5,300,LOT
ESM24,FUT,-1,-259500,SUMMARY
"""
ACTIVITY = """\
Statement,Header,Field Name,Field Value
Statement,Data,Period,"March 8, 2024"
Account Information,Header,Field Name,Field Value
Account Information,Data,Base Currency,CHF
Mark-to-Market Performance Summary,Header,Asset Category,Symbol,Prior Quantity,Current Quantity
Mark-to-Market Performance Summary,Data,Stocks,AAPL,10,10
Cash Report,Header,Currency Summary,Currency,Total,Securities,Futures,
Cash Report,Data,Starting Cash,Base Currency Summary,1,1,0,
Cash Report,Data,Ending Cash,Base Currency Summary,500,500,0,
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Open,Quantity,Cost Basis,Value,Code
Open Positions,Data,Summary,Stocks,USD,BRK B,-,-10,-4000,-4031.5,
Open Positions,Data,Lot,Stocks,USD,BRK B,"2024-01-02, 10:00:00",-10,-4000,-4031.5,ST
Open Positions,Total,,Stocks,USD,,,,-4000,-4031.5,
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Cost Basis,Value,Code
Open Positions,Data,Summary,Equity and Index Options,USD,KO 21JUN24 60 C,1,450,510,
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Proceeds
Trades,Data,Order,Stocks,USD,KO,50,-2950
"""
INTERACTIVE = """\
Symbol,AssetClass,CurrencyPrimary,Side,Quantity,PositionValue
AAPL,STK,USD,Short,10,1700
AAPL,OPT,USD,Long,1,300
"""
WORKSTATION = """\
Portfolio
Account,Financial Instrument Description,Exchange,Position,Currency,Market Price,Market Value,Security Type
U1,BRK B,NYSE,-3,USD,400,-1200,STK
U1,T,TSE,50,CAD,23,1150,STK
U1,VOD,LSE,100,GBP,0.7,70,STK
U1,PG JUN2024 160 C [PG 240621C00160000 100],CBOE,2,USD,3,600,OPT
U1,EUR.USD,IDEALPRO,900,USD,1.1,990,CASH

Cash Balances
CAD,,30,CAD
USD,,"1,500.25",USD
Total (in USD),,1522.45,USD
"""
MOSAIC = "Financial Instrument,Position,Last,Avg Price\nAMZN NASDAQ.NMS,12,170.5,145\nBRK B NYSE,1,400,300\n"
THINKORSWIM = """\
Position Statement for 1 (ira) on 3/8/24 17:00:00
Instrument,Qty,Days,Trade Price,Mark,P/L Open,BP Effect
/MES,+1,,5000.00,5100.00,$500.00,"($1,265.00)"
"Micro E-mini S&P 500, Mar-24",+1,7,5000.00,5100.00,$500.00,
PG,,,,,$97.00,"$3,828.00"
SOAP MAKER COM,-30,,150.00,160.00,($300.00),
100 (Weeklys) 22 MAR 24 165 CALL,+2,14,1.25,1.50,$50.00,
SPX,,,,,$0.00,$0.00
S&P 500 INDEX,0,,.00,5123.69,$0.00,
NKE,+7,,90.00,100.00,$70.00,$350.00

Cash & Sweep Vehicle,"($2,310.40)"
OVERALL P/L YTD,$60.75
OVERNIGHT FUTURES BP,"$24,873.40"
"""
ETRADE = """\
Account,Net Account Value,Total Gain $
Brokerage -1,3300,5
Symbol,Security type(s),Sort by,Sort order,
,All,Symbol,Asc,
Symbol,Last Price $,Quantity,Price Paid $,Total Gain $,Value $
PG,160,20,100,1200,3200
     2021-03-04,160,15,100,900,2400
     --,160,5,100,300,800
CASH,,,,,100,
TOTAL,,2000,1200,3300,
Generated at Mar 8 2024 05:00 PM ET
"""
FIDELITY_STATEMENT = """\
Account Type,Account,Beginning mkt Value,Ending mkt Value
Roth IRA,123456789,3000,3950

Symbol/CUSIP,Description,Quantity,Price,Beginning Value,Ending Value,Cost Basis
123456789
Core Account
CASH,700.00,1,650.00,700.00,N/A,
QPIFQ,FDIC INSURED DEPOSIT,50,1,50,50,not applicable
Subtotal of Core Account,,,,,750.00,
Stocks
PG,SOAP MAKER,20,160,2300,3200,2000
Subtotal of Stocks,,,,,3200,2000
"""
PENDING = """\
Account Number,Symbol,Description,Quantity,Last Price,Last Price Change,Current Value
Z1,PG,SOAP MAKER,2,$160.00,+$1.00,$320.00
Z1,Pending Activity,,,,-$35.70,
"""


@pytest.fixture
def read(tmp_path):
    def positions(text, **options):
        (path := tmp_path / "positions.csv").write_text(text, encoding="utf-8")
        reading = read_positions(path, ReadOptions(**options))
        return reading.rows.collect(), reading.cautions

    return positions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            SCHWAB,
            [
                ("BRK-B", "security", 1000, 403150),
                ("TSLA", "security", -30, -5250),
                ("CASH & CASH INVESTMENTS", "cash", None, 100),
                ("KO 01/17/2025 60.00 C", "derivative", 2, 600),
            ],
        ),
        (
            FIDELITY,
            [
                ("SPAXX", "cash", None, 335.7),
                ("FCASH", "cash", None, 5),
                ("COWZ", "security", 2, 100),
                ("PENDING ACTIVITY", "cash", None, -35.7),
            ],
        ),
        (
            VANGUARD,
            [("VTI", "security", 12, 1200), ("TOTAL BOND TRUST", "security", 10, 500), ("VMFXX", "cash", None, 250)],
        ),
        (
            VANGUARD + VANGUARD_PLAN,
            [
                ("VTI", "security", 12, 1200),
                ("TOTAL BOND TRUST", "security", 10, 500),
                ("VMFXX", "cash", None, 250),
                ("Target 2050 Trust", "security", 100, 5000),
            ],
        ),
        (LOTS, [("AAPL", "security", 10, 1700), ("KO", "security", 5, 300), ("ESM24", "derivative", -1, None)]),
        (
            ACTIVITY,
            [
                ("BRK-B", "security", -10, -4031.5),
                ("KO 21JUN24 60 C", "derivative", 1, 510),
                ("CASH", "cash", None, 500),
            ],
        ),
        (INTERACTIVE, [("AAPL", "security", -10, -1700), ("AAPL (derivative)", "derivative", 1, 300)]),
        (
            "Ticker;Stück\nko;1.200,5\nNOK;(3)\nCash;50\n;1.247,5\n",
            [("KO", "security", 1200.5, None), ("NOK", "security", -3, None), ("CASH", "cash", None, 50)],
        ),
        ("ticker,value\nKO,5\nPrices lag, by 15 minutes\nGenerated March 8, 2024\n", [("KO", "security", None, 5)]),
        ("ticker,shares,value\nCASH,10,500\nSUM,1,40\n", [("CASH", "security", 10, 500), ("SUM", "security", 1, 40)]),
        (
            WORKSTATION,
            [
                ("BRK-B", "security", -3, -1200),
                ("T", "security", 50, 1150),
                ("VOD.L", "security", 100, 70),
                ("PG JUN2024 160 C", "derivative", 2, 600),
                ("CASH", "cash", None, 30),
                ("CASH", "cash", None, 1500.25),
            ],
        ),
        (MOSAIC, [("AMZN", "security", 12, 2046), ("BRK-B", "security", 1, 400)]),
        (
            THINKORSWIM,
            [
                ("/MES (derivative)", "derivative", 1, None),
                ("PG", "security", -30, -4800),
                ("PG 100 (WEEKLYS) 22 MAR 24 165 CALL", "derivative", 2, 300),
                ("NKE", "security", 7, 700),
                ("CASH", "cash", None, -2310.4),
            ],
        ),
        (ETRADE, [("PG", "security", 20, 3200), ("CASH", "cash", None, 100)]),
        (FIDELITY_STATEMENT, [("CASH", "cash", None, 700), ("QPIFQ", "cash", None, 50), ("PG", "security", 20, 3200)]),
        (PENDING, [("PG", "security", 2, 320), ("CASH", "cash", None, -35.7)]),
        (
            "Instrument,Qty,Days,Mark\nPG,,,\nSOAP MAKER,+3,,160\nInstrument,Qty,Days,Mark\nPG,+2,,160\n",
            [("PG", "security", 3, 480), ("PG", "security", 2, 320)],
        ),
        (
            "Symbol,Bought,Qty,Value\nPG,,1,9\nPG,,2,18\nPG Total,,3,27\nT,,1,5\nT,Total,1,5\nBuying power,,,70\n",
            [("PG", "security", 1, 9), ("PG", "security", 2, 18), ("T", "security", 1, 5)],
        ),
        (
            "ticker,Type,Term,shares\nPG,Short,Long,2\nT,Long,Short,3\n",
            [("PG", "security", -2, None), ("T", "security", 3, None)],
        ),
        ("ticker,shares,value\nPG,2,9\nT,3,5\nTotal,5,\n", [("PG", "security", 2, 9), ("T", "security", 3, 5)]),
        (
            "ticker,qty,price\n912828XG0,5000,99.5\nPG 240621C160,2,3\nCASH,10,50\n",
            [
                ("912828XG0", "security", 5000, None),
                ("PG 240621C160", "security", 2, None),
                ("CASH", "security", 10, 500),
            ],
        ),
    ],
    ids=[
        "schwab",
        "fidelity",
        "vanguard",
        "plan",
        "lots",
        "activity",
        "interactive",
        "typed",
        "footers with commas",
        "tickers like words",
        "workstation",
        "mosaic",
        "thinkorswim",
        "etrade",
        "fidelity statement",
        "pending",
        "thinkorswim groups",
        "totals of lots",
        "side by another name",
        "total of shares",
        "prices that are not by the share",
    ],
)
def test_an_export_as_saved(read, text, expected):
    rows, cautions = read(text)
    assert (rows["ticker", "kind", "shares", "value"].rows(), cautions) == (expected, ())


def test_an_activity_statements_cash_counts_once_in_its_own_currency(read):
    by_currency = "Cash Report,Data,Ending Cash,USD,300\nCash Report,Data,Ending Cash,EUR,240\nOpen Positions,Header"
    several = ACTIVITY.replace("Open Positions,Header", by_currency, 1)
    cash = [read(text)[0].filter(kind="cash")["currency", "value"].rows() for text in (ACTIVITY, several)]
    assert cash == [[("CHF", 500)], [("USD", 300), ("EUR", 240)]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ACTIVITY, [(4000, True), (450, True)]),
        (MOSAIC, [(145, False), (300, False)]),
        (ETRADE, [(100, False)]),
        (FIDELITY_STATEMENT, [(2000, True)]),
        (THINKORSWIM, [(5000, False), (150, False), (1.25, False), (90, False)]),
        (
            'Symbol,Qty,Cost Basis Total,Average Cost Basis\nPG,20,"$2,000.00",$100.00\nT,2,$30,--',
            [(100, False), (30, True)],
        ),
        ("Ticker;Stück;Einstandskurs\nKO;1.000;55,5\n", [(55.5, False)]),
        ("ticker,shares,Entry,Cost/Share\nKO,10,2024-01-02,55\n", [(55, False)]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_cost_is_a_shares_or_a_total_by_its_name(read, text, expected):
    assert read(text)[0]["cost", "is_cost_total"].drop_nulls().rows() == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("ticker,shares,stop\nKO,10,2 ATR\n", "not watched: '2 ATR' on line 2"),
        ("ticker,shares,stop\nKO,10,-5\n", "not watched: '-5' on line 2"),
        ("ticker,shares,cost\nKO,10,55 or so\n", "left out: '55 or so' on line 2"),
        ("ticker;shares;cost\nKO;10;1.200\n", "--decimal"),
        ("ticker,shares,Trailing stop\nKO,10,5\n", "'Trailing stop' is not read"),
        ("ticker,shares,cost,Cost,stop,stop\nKO,10,,,,\n", ""),
    ],
)
def test_no_cost_or_stop_refuses_a_file(write, text, said):
    reading = read_positions(write(text), ReadOptions())
    assert reading.rows.collect()["shares", "cost", "stop"].rows() == [(10, None, None)]
    assert said in reading.understood.get("unused", "") and not reading.cautions


def test_costco_is_no_header(read):
    rows, _ = read("COST,Stock,10,500\nKO,Stock,5,50\n", columns="ticker,-,shares,stop")
    assert rows["ticker", "stop"].rows() == [("COST", 500), ("KO", 50)]


def test_an_empty_row_is_reported(read):
    for text in ("ticker,value\nKO,100\nPG,\n", "Symbol,Volume,Quantity\nKO,9000,100\nPG,8000,\n"):
        assert read(text)[1] == ("line 3 (PG) has neither shares nor a value, and is left out",)


@pytest.mark.parametrize(
    "rows",
    [
        "KO,100\nPG,50\nTotal,151",
        "Total,150\nKO,100\nPG,50",
        "KO,100\nPG,50\nTotal,150\nCash,70",
        "KO,100\nCash,70\nPG,50\nPositions total,150",
        "KO,100\nPG,50\nSubtotal,50\nT,5\nSubtotal,5",
        "KO,100\nTotal,100\nPG,50\nTotal,50\nGrand total,150",
        "KO,$100\nSAP,€50\nTotal,$160",
    ],
)
def test_a_total_may_be_of_a_section_or_without_cash(read, rows):
    assert read(f"ticker,value\n{rows}\n")[0].filter(ticker="KO")["value"].item() == 100


@pytest.mark.parametrize(
    "rows",
    ["Stocks Total,100\nCash,7", "Total Cash,7\nNet Liquidation Value,107", "USD,7\nCash Total,7\nAccount value,107"],
)
def test_a_total_by_another_name_is_no_holding(read, rows):
    assert read(f"ticker,value\nKO,100\n{rows}\n")[0]["kind", "value"].rows() == [("security", 100), ("cash", 7)]


@pytest.mark.parametrize(
    ("name", "tickers", "total"),
    [
        ("etrade_lots", ["KO", "MSFT", "CASH"], 11_014.2),
        ("thinkorswim", ["KO", "MSFT", "CASH"], 11_014.2),
        ("fidelity_statement", ["KO", "ZZQ", "CASH"], 14_952),
        ("wealthsimple_listing", ["KO", "T.TO", "ZZQ.TO"], 5952 + 4700 + 3000),
    ],
)
def test_exports_that_a_release_misread(real_data, name, tickers, total):
    rows = read_positions(real_data / f"cases/brokers/{name}.csv", ReadOptions()).rows.collect()
    assert (rows["ticker"].to_list(), rows["value"].sum()) == (tickers, pytest.approx(total))


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        *((label, 60) for label in ("Ending Value", "Equity", "Mkt. Val.", "Holding worth ($)", "Marktwert")),
        *((label, 20) for label in ("Last Price $", "Mark", "Closing price", "Value per share", "NAV")),
    ],
)
def test_a_value_or_price_is_found_however_it_is_spelt(read, label, cell):
    assert read(f"Symbol,Qty,Book Value,Avg Price,{label}\nZZQ,3,33,11,{cell}\n")[0]["value"].item() == 60


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("MIC", "XTSE", ("T.TO", None, None)),
        ("Market", "nyse", ("T", "USD", None)),
        ("Exchange,Market Price Currency,Market Value Currency", "TSX-V,CAD,USD", ("T.V", "CAD", "USD")),
        ("Denominated in", "CAD", ("T", "CAD", None)),
        ("Listing Currency,Market Value Currency", "CAD,USD", ("T", "CAD", "USD")),
        ("Instrument Currency,Value (EUR)", "USD,310", ("T", "USD", "EUR")),
        ("Account Currency", "CAD", ("T", None, "CAD")),
        ("Exchange Name", "Toronto Stock Exchange", ("T.TO", None, None)),
        ("Exchange", "NasdaqGS", ("T", "USD", None)),
        ("Value", "C$470", ("T", None, "CAD")),
        ("Price (CAD)", "23.5", ("T", "CAD", "CAD")),
        ("Currency,Price,Value", "GBp,70,14", ("T", "GBX", "GBP")),
        ("Security Type,Currency", "Cryptocurrency,CAD", ("T-CAD", "CAD", None)),
    ],
)
def test_every_sign_of_another_listing_is_kept(read, columns, cells, expected):
    rows, _ = read(f"Symbol,Qty,{columns}\nT,20,{cells}\n")
    assert rows["ticker", "currency", "value_currency"].row(0) == expected


@pytest.mark.parametrize(
    "text",
    [
        "###Big tech,NASDAQ:AAPL,TSX:T,###Value,NYSE:BRK.B,LSE:BP.,MOON:KO",
        "NASDAQ:AAPL\ntsx:t\nNYSE:BRK.B\nLSE:BP.\nMOON:KO\n",
        "###Big tech\nNASDAQ:AAPL,TSX:T,\n###Value\nNYSE:BRK.B,LSE:BP.,MOON:KO\n",
        "Symbol\nAAPL\nTSX:T\nNYSE:BRK.B\nLSE:BP.\nMOON:KO\n",
    ],
)
def test_a_list_may_put_the_exchange_before_a_symbol(write, text):
    rows = read_universe(write(text), ReadOptions()).rows.collect()
    assert rows["ticker"].to_list() == ["AAPL", "T.TO", "BRK-B", "BP.L", "MOON:KO"]


def test_a_currency_is_taken_from_the_cell_the_header_or_the_symbol(read):
    rows, _ = read("Symbol,Value (CAD)\nKO,100\nSAP.DE,€50\nEUR,7\n")
    assert rows["currency", "value_currency"].rows() == [(None, "CAD"), (None, "EUR"), ("EUR", "CAD")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,weight\nKO,0.5\n", "shares or a value"),
        ("KO,10\nPG,20\n", "--columns"),
        ("Date,Action,Symbol,Quantity\n2024-01-02,Buy,KO,5\n", "trades, not positions"),
        ("ticker,shares\nKO,ten\nPG,5\nT,5\n", "line 2 cannot be read: KO,ten"),
        ("ticker,shares\nKO,inf\n", "line 2 cannot be read"),
        ("ticker;shares\nKO;1.200\n", "--decimal"),
        ("ticker,shares,side\nKO,1,left\n", "neither long nor short"),
        ("ticker,value\nKO,100\nPG,50\nTotal,152\n", "line 4 is 152.00, but its positions add up to 150.00"),
        ("ticker,value\nKO,100\nPG,50\nTotal,50\n", "line 4 is 50.00, but its positions add up to 150.00"),
        ("ticker,value\nKO,100\nSubtotal,100\nTotal,170\n", "line 4 is 170.00, but its positions add up to 100.00"),
        ("ticker,shares,value\nKO,2,100\nTotal,9000\n", "line 3 is 9,000.00, but its positions add up to 100.00"),
        ("ticker,shares,value\nEquities,,150\nKO,2,100\nPG,1,50\n", "line 2 .EQUITIES. has the sum of the rows"),
        ("ticker,shares,value\nKO,2,100\nCash,,7\nBalance,,107\n", "line 4 .BALANCE. has the sum of the rows"),
        ("ticker,shares,value\nKO,5,50\n,3,30\n--,2,20\n", "line 3 has shares and no ticker"),
        ("ticker,Amount,Price\nKO,100,60\n", "a count of shares or their value"),
        ("ticker,shares,exchange,value currency\nT,1,TSE,USD\n", "add a currency column"),
        (ETRADE.replace("CASH,,,,,100,\n", ""), "3,300.00, but its positions add up to 3,200.00"),
        (FIDELITY_STATEMENT.replace(",750.00", ",790.00"), "790.00, but its positions add up to 750.00"),
        (THINKORSWIM.replace("S&P 500 INDEX,0,,.00,5123.69,$0.00,\n", ""), "line 8 .SPX. has no shares below it"),
        (THINKORSWIM + "Net Liquidating Value,$900\n", "the total on line 15 is 900.00"),
        (ACTIVITY.replace("CHF", "USD").replace(",,,,-4000,-4031.5", ",,,,-4000,-5000"), "line 13 is -5,000.00"),
        ("ticker,shares,price,value\nKO,20,60,1.200\n", "is 1,200.00, but the value is 1.20"),
        (WORKSTATION + "Accrued interest,,12,\n", "line 13 has no place in the layout of Interactive"),
        ("Product,Symbool/ISIN,Aantal\nSOAP MAKER,US7427181091,20\n", "only ISINs"),
        ("ticker,shares,Stand\nKO,1,60\nCash,,500\n", "line 3 has 500 under 'Stand'"),
        ("ticker,shares,Stand\nKO,1,60\nTotal,,900\n", "line 3 has 900 under 'Stand'"),
        ("ticker,price,shares,value\nKO,60,1,60\nCash,500\n", "line 3 has 500 under 'price'"),
        ("ticker,shares,Paid in,Shown in\nT,1,CAD,USD\n", "'Paid in' and 'Shown in' could each be"),
        ("ticker,shares,currency\nT,1,loonies\n", "write a code such as USD"),
        ("ticker,shares,exchange\nT,1,TSE\n", "add a currency column"),
        ("ticker,shares\nKO,10\n03/04/2021,10\n", "line 3 has a date as its ticker"),
        ("ticker,shares\n" + "KO,1\n" * 20_001, "limit of 20,000 positions"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, message):
    with pytest.raises(BadInputError, match=message):
        read(text)


def test_a_parquet_column_of_lists_is_passed_over(tmp_path):
    pl.DataFrame({"ticker": ["KO"], "shares": [3], "lots": [[1, 2]]}).write_parquet(path := tmp_path / "held.parquet")
    assert read_positions(path, ReadOptions()).rows.collect()["ticker", "shares"].rows() == [("KO", 3)]


def test_flags_name_the_columns_of_a_file_without_a_header(read):
    assert read("KO,10\nPG,20\n", columns="ticker,shares")[0]["shares"].to_list() == [10, 20]


def test_the_flag_settles_a_column_that_the_header_leaves_open(read):
    text = "ticker,shares,exchange,Stand\nKO,1,here,60\nCash,,,500\n"
    assert read(text, columns="ticker,shares,-,value")[0]["value"].to_list() == [60, 500]


def test_total_trade_quantity_is_a_volume(write):
    path = write("Date,Close,Total Trade Quantity,Turnover (Lacs)\n2024-03-08,10,500,0.05\n")
    assert read_prices(path, ReadOptions()).rows.collect()["volume"].item() == 500


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Symbol,Quantity,Value\nAAPL,10,1700\nShort Positions,,\nKO,5,300\n", "line 3 heads shorts"),
        ("Shorts\nSymbol,Quantity\nKO,5\n", "line 1 heads shorts"),
        ("Symbol,Quantity,Value\nAAPL,10,1700\nKO,5,300\nTotal: 9000\n", "9,000.00, but .* 2,000.00"),
        ("Symbol,Quantity,Value ($000)\nAAPL,1000,170\n", "in thousands"),
    ],
)
def test_what_only_a_heading_or_a_last_line_says_is_not_passed_over(tmp_path, text, cause):
    (path := tmp_path / "held.csv").write_text(text)
    with pytest.raises(BadInputError, match=cause):
        read_positions(path, ReadOptions())


def test_signed_shorts_under_a_heading_and_a_true_total_in_one_cell_are_read(tmp_path):
    text = "Symbol,Quantity,Value\nAAPL,10,1700\nShort Positions,,\nKO,-5,-300\nTotal: $1400\n"
    (path := tmp_path / "held.csv").write_text(text)
    held = read_positions(path, ReadOptions()).rows.collect()
    assert held.select("ticker", "shares").rows() == [("AAPL", 10), ("KO", -5)]
