"""Positions in the layouts that brokers export. The holdings and accounts are made up."""

import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files import ReadOptions, read_positions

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


def test_a_wrong_total_and_an_empty_row_are_reported(read):
    assert read("ticker,value\nKO,100\nPG,\nTotal,150\n")[1] == (
        "line 3 (PG) has neither shares nor a value, and is left out",
        "its total is 150.00, but its positions add up to 100.00",
    )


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
        ("ticker,shares\n" + "KO,1\n" * 20_001, "limit of 20,000 positions"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, message):
    with pytest.raises(BadInputError, match=message):
        read(text)


def test_flags_name_the_columns_of_a_file_without_a_header(read):
    assert read("KO,10\nPG,20\n", columns="ticker,shares")[0]["shares"].to_list() == [10, 20]
