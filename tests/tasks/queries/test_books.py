"""A book is right or refused: its listings, units and splits, its doubts, and what its figures describe."""

import csv
import io
import json
import math
import os
import shutil

import numpy as np
import polars as pl
import pytest

from regimes.core.calendars import Calendars
from regimes.core.errors import BadInputError
from regimes.core.findings import Kind
from regimes.core.portfolio.risk import value_at_risk
from regimes.core.simulation import bars_from_closes
from regimes.tasks.queries.portfolio import portfolio, stored_portfolio
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.watchlist import named_tickers
from regimes.tasks.queries.size import size
from regimes.tasks.sources.files.options import ReadOptions
from support.homes import configure, day, query, regimes, run

LAST, SPLIT, BEFORE = day("2023-01-31"), day("2023-01-17"), day("2023-01-10")
PRICES = ("open", "high", "low", "close")


@pytest.fixture(scope="module")
def true_bars():
    days, random = Calendars().sessions("XNYS", day("2021-12-01"), LAST)["date"], np.random.RandomState(5)
    names = ["SPY", "T", "T.TO", "PG", "FUND.L", "NKE.US", "HALF", "TRADED", "DEAR.L"]
    moves = 0.01 * random.standard_normal((len(names), len(days)))
    closes = 80 * np.exp((moves + moves[0]).cumsum(axis=1))
    closes[-1] *= 100
    return bars_from_closes(names, days, closes, random)


@pytest.fixture(scope="module")
def home(tmp_path_factory, true_bars):
    """HALF has a split that is not listed. TRADED has a listed one, and its closes are as they traded."""
    folder = tmp_path_factory.mktemp("books") / "home"
    configure(folder, '[portfolio]\nfile = "book.csv"')
    (folder / "book.csv").write_text("ticker,shares,value\nHALF,10,\nPG,10,\nZZQ,5,400\n")
    ticker, is_earlier = pl.col("ticker"), pl.col("date") < SPLIT
    unlisted, traded = (
        pl.when(is_earlier, ticker == name).then(n).otherwise(1) for name, n in (("HALF", 2), ("TRADED", 3))
    )
    bars = true_bars.with_columns(
        pl.col(PRICES) * unlisted * traded,
        adj_close=pl.col("close") * unlisted,
        volume=pl.col("volume") / unlisted / traded,
        split=((pl.col("date") == SPLIT) & (ticker == "TRADED")) * 3.0,
    )
    run(folder, bars, as_of=LAST)
    return folder


@pytest.fixture(scope="module")
def published(home):
    with read_published(home) as opened:
        yield opened


@pytest.fixture
def close(true_bars):
    return lambda ticker, date=LAST: true_bars.filter(ticker=ticker, date=date)["close"].item()


@pytest.mark.parametrize(
    ("column", "home_cell", "cell"),
    [("exchange", "NYSE", "TSX"), ("currency", "USD", "CAD"), ("value", "$800", "C$230"), ("Money", "USD", "CAD")],
)
def test_torontos_t_is_never_measured_as_new_yorks(published, file, close, column, home_cell, cell):
    book = portfolio(published, file(f"ticker,shares,{column}\nPG,10,{home_cell}\nT,10,{cell}\nZZQ,5,{cell}\n"))
    assert book.totals.value == pytest.approx(10 * close("PG"), abs=0.01)
    assert book.holdings["status"].to_list() == ["measured", "other_currency", "other_currency"]
    assert book.holdings["ticker"][1] == "T.TO"


def test_values_in_another_currency_are_of_the_homes_listings_if_they_imply_one_rate(published, file, close):
    def book(**rates):
        rows = "".join(f"{ticker},100,{100 * close(ticker) * rate:.2f}\n" for ticker, rate in rates.items())
        return portfolio(published, file(f"Symbol,Quantity,Value (EUR)\n{rows}")).totals

    for rates in ({"PG": 0.91, "T": 0.91}, {"PG": 0.91, "T": 0.92, "SPY": 0.89}):
        totals, right = book(**rates), pytest.approx(100 * sum(map(close, rates)), abs=0.01)
        assert (totals.value, totals.currency, totals.unmeasured) == (right, "USD", 0)
    for rates in ({"T": 0.91}, {"PG": 0.91, "SPY": 0.91, "T": 0.92}):
        with pytest.raises(BadInputError, match="csv: T may be another country's listing"):
            book(**rates)


def test_a_ticker_of_another_country_is_the_homes_only_at_its_price(published, file, close):
    text = "ticker,shares,country,price\nPG,1,USA,\nT,1,Canada,{}\n"
    assert portfolio(published, file(text.format(round(close("T"), 2)))).totals.unmeasured == 0
    for price in ("", round(close("T") * 1.3, 2)):
        with pytest.raises(BadInputError, match="csv: T may be another country's listing"):
            portfolio(published, file(text.format(price)))


@pytest.mark.parametrize("text", ["ticker,value\nPG,800\nZZQ.TO,50", "ticker,value,currency\nPG,$800,\nZZQ,$50,CAD"])
def test_a_foreign_value_is_not_added_though_the_home_lacks_the_ticker(published, file, text):
    assert portfolio(published, file(text)).totals.value == 800


def test_without_its_rate_a_book_wholly_in_one_currency_is_valued_in_it(published, file, close):
    book = portfolio(published, file("ticker,shares,value,currency\nT,10,,CAD\nPG,1,30,CAD\n"))
    assert book.holdings["ticker", "status"].rows() == [("T.TO", "measured"), ("PG (in CAD)", "unknown")]
    assert (book.totals.currency, book.totals.value) == ("CAD", pytest.approx(10 * close("T.TO") + 30, abs=0.01))


@pytest.mark.parametrize("unit", [1, 0.01])
def test_the_files_own_value_tells_pounds_from_pence(published, file, close, unit):
    price = close("FUND.L") * unit
    path = file(f"ticker,shares,price,value,currency\nFUND.L,1000,{close('FUND.L'):.4f},{1100 * price:.2f},GBP\n")
    book = portfolio(published, path, date=LAST)
    assert book.totals.value == pytest.approx(1000 * price, abs=0.01)
    first, *others = map(str, book.findings)
    assert first == "In held.csv, all is in GBP, which has no rate to USD, so the book is measured in GBP"
    assert ["FUND.L are taken to be in GBP and not in pence" in one for one in others] == [True] * (unit == 1)
    sized = size(published, "FUND.L", file=path, stop="10%", risk=1)
    assert (sized.currency, sized.value) == ("GBP", pytest.approx(100 * price, rel=0.02))


@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ("price,currency", "FUND.L,1,{},GBP"),
        ("price", "FUND.L,1,£{}"),
        ("value", "FUND.L,1,{}"),
        ("price", "ZZQ.L,1,£{}"),
    ],
)
def test_what_may_be_pence_or_pounds_is_refused(published, file, close, columns, row):
    with pytest.raises(BadInputError, match=r"held.csv: \w+.L may be priced in GBP or in pence"):
        portfolio(published, file(f"ticker,shares,{columns}\n{row.format(round(close('FUND.L'), 2))}\n"))


def test_values_in_pounds_beside_a_currency_of_pence_are_pounds(published, file, close):
    path = file(f"ticker,shares,currency,value\nDEAR.L,100,GBX,{close('DEAR.L'):.2f}\nZZQ.L,10,GBX,430\n")
    assert portfolio(published, path).totals.value == pytest.approx(close("DEAR.L") + 430, abs=0.01)


def test_thousands_are_pence_though_the_file_says_pounds(published, file, close):
    path = file(f"ticker,shares,price\nDEAR.L,100,£{close('DEAR.L'):.2f}\nCash,1,£500\n")
    totals = portfolio(published, path).totals
    assert (totals.value, totals.currency) == (pytest.approx(close("DEAR.L") + 500, abs=0.01), "GBP")


def test_pence_that_nothing_confirms_are_named(published, file):
    assert "FUND.L are taken to be in pence" in str(portfolio(published, file("ticker,shares\nFUND.L,9\n")).findings)


def test_stooqs_symbol_is_priced_in_dollars(published, file, close):
    totals = portfolio(published, file("ticker,shares\nNKE,10\n")).totals
    assert (totals.currency, totals.value, totals.unmeasured) == (
        "USD",
        pytest.approx(10 * close("NKE.US"), abs=0.01),
        0,
    )


def test_closes_as_traded_are_brought_to_todays_shares(published, file, close):
    then = close("TRADED", BEFORE)
    book = portfolio(published, file("ticker,shares\nTRADED,30\n"), date=BEFORE)
    assert book.totals.value == pytest.approx(30 * then, abs=0.01)
    sized = size(published, "TRADED", file=file("ticker,value\nCash,100000\n"), risk="1%", stop="8%", date=BEFORE)
    assert (sized.close, sized.shares) == (pytest.approx(then), 1000 // (then - round(0.92 * then, 2)))


def test_shares_saved_before_a_split_are_counted_anew_if_their_price_shows_it(published, file, close):
    def shares(price):
        path = file(f"ticker,shares,price\nTRADED,10,{price:.2f}\n")
        os.utime(path, (1_673_400_000, 1_673_400_000))  # the day after BEFORE
        return portfolio(published, path).holdings["shares"].item()

    assert (shares(3 * close("TRADED", BEFORE)), shares(close("TRADED"))) == (30, 10)


def test_lots_and_shorts_have_a_gain_and_a_distance_to_the_stop(home, published, file, close):
    pg, t = close("PG"), close("T")
    lots = f"PG,30,{0.8 * pg},{0.9 * pg}\nPG,10,{1.2 * pg},{0.95 * pg}\nT,-10,{1.25 * t},4%\nSPY,1,70,\nSPY,1,,"
    book = portfolio(published, path := file(f"ticker,shares,Avg cost,Stop loss\n{lots}\n"))
    found = book.holdings.sort("ticker")["cost", "gain", "gain_value", "stop", "to_stop"].rows()
    assert found[0] == pytest.approx((0.9 * pg, 1 / 9, round(4 * pg, 2), 0.95 * pg, 0.05), abs=1e-5)
    assert found[1] == (None,) * 5
    assert found[2] == pytest.approx((1.25 * t, 0.2, round(2.5 * t, 2), 1.3 * t, 0.3), abs=1e-5)
    assert book.holdings.filter(ticker="PG")["further_stops"][0].to_list() == [round(0.9 * pg, 6)]
    assert "some lots of SPY have no cost" in str(book.findings)
    for form, name in (("table", "To stop"), ("csv", "to_stop"), ("json", "to_stop")):
        assert name in regimes("portfolio", path, "--home", home, "--format", form).out
        assert name not in regimes("portfolio", "--home", home, "--format", form).out


@pytest.mark.parametrize(
    ("heading", "shares", "closes", "gain", "said"),
    [
        ("cost", 100, 0.8, 0.25, ""),
        ("cost", 100, 0.05, 19, ""),
        ("cost", 100, 80, 0.25, "'cost' is taken as a total"),
        ("cost", 100, 30, None, "'cost' may be a share's or a total"),
        ("cost", 2, 0.8, 0.25, "'cost' is taken as the cost of one share"),
        ("Cost Basis", 100, 80, 0.25, ""),
        ("Cost Basis", 100, 0.8, 0.25, "is taken as the cost of one share"),
        ("Total cost", 10, 1, 9, ""),
        ("Avg cost (EUR)", 10, 1, None, "not in the currency of its prices"),
    ],
)
def test_a_total_cost_is_never_quietly_a_shares(published, file, close, heading, shares, closes, gain, said):
    book = portfolio(published, file(f"ticker,shares,{heading}\nPG,{shares},{closes * close('PG')}\n"), date=LAST)
    assert book.holdings["gain"][0] == pytest.approx(gain)
    assert [said in str(finding) for finding in book.findings] == ([True] if said else [])


@pytest.mark.parametrize(
    ("text", "costs", "said"),
    [
        ("cost basis\nNVDA,100,87.5\nMSFT,100,40.25\nAAPL,100,150", [150, 40.25, 87.5], "the cost of one share"),
        ("cost basis\nNVDA,100,150", [None], "may be a share's or a total"),
        ("cost basis\nAAPL,100,15000\nKO,100,55\nMSFT,10,3000", [150, None, 300], "the cost of KO may be"),
        ("cost\nRIVN,10,120\nMRNA,5,450\nAAPL,10,150", [150, 450, 120], "the cost of one share"),
        ("cost\nBTC-USD,0.1,10000", [10000], "the cost of one share"),
        ("cost,initial stop,trailing stop\nKO,100,55,50,60", [55], "'trailing stop' is not read"),
        ("cost,stop %\nF,100,12,8", [12], "write a percentage as 8%"),
    ],
)
def test_old_winners_and_deep_losers_keep_their_real_costs(real_home, file, text, costs, said):
    with read_published(real_home) as real:
        book = portfolio(real, file(f"ticker,shares,{text}\n"))
    assert book.holdings.sort("ticker")["cost"].to_list() == costs
    assert said.lower() in " ".join(map(str, book.findings)).lower()


def test_a_stop_under_a_heading_in_percent_is_no_price(published, file, close):
    path = file(f"ticker,shares,cost,stop %\nPG,100,{close('PG')},8\n")
    book = portfolio(published, path, options=ReadOptions(columns="ticker,shares,cost,stop"))
    assert book.holdings["to_stop"].item() == pytest.approx(0.08)


@pytest.mark.parametrize(("heading", "unit"), [("avg cost", 1), ("avg cost", 0.01), ("book cost", 5)])
def test_a_london_cost_and_stop_may_be_in_pence_or_pounds(published, file, close, heading, unit):
    pence = close("DEAR.L")
    path = file(f"ticker,shares,{heading},stop\nDEAR.L,500,{0.5 * pence * unit},{0.9 * pence * min(unit, 1)}\n")
    found = portfolio(published, path).holdings["gain", "gain_value", "to_stop"].row(0)
    assert found == pytest.approx((1, round(2.5 * pence, 2), 0.1))


def test_a_cost_and_stop_from_before_a_split_are_converted_or_not_used(published, file, close):
    def holding(old_shares_each, saved=None):
        price = old_shares_each * close("TRADED")
        path = file(f"ticker,shares,cost,stop\nTRADED,100,{0.8 * price},{0.9 * price}\n")
        os.utime(path, saved and (saved, saved))
        book = portfolio(published, path, date=LAST)
        return *book.holdings["shares", "gain", "to_stop", "unsure_split"].row(0), *map(str, book.findings)

    assert holding(3, saved=1_673_400_000)[:4] == (300, 0.25, 0.1, None)
    assert holding(3)[:4] == (100, None, None, SPLIT)
    *figures, said = holding(1)
    assert figures == [100, 0.25, 0.1, None] and "split in the last 60 days" in said


def test_a_column_that_may_hold_a_missing_value_must_be_placed(published, file):
    assert portfolio(published, file("ticker,shares,Stand\nPG,1,60\n")).totals.unmeasured == 0
    path = file("ticker,shares,Stand\nPG,1,60\nZZQ,2,40\n")
    with pytest.raises(BadInputError, match="no price for ZZQ, and 'Stand' may"):
        portfolio(published, path)
    book = portfolio(published, path, options=ReadOptions(columns="ticker,shares,value"))
    assert book.holdings.filter(ticker="ZZQ")["value"].item() == 40


def test_a_night_stores_no_book_that_misses_its_total(home, true_bars, tmp_path):
    copy = shutil.copytree(home, tmp_path / "home")
    (copy / "book.csv").write_text("ticker,value\nPG,100\nTotal,180\n")
    refused = regimes("portfolio", "--home", copy)
    assert (refused.code, refused.out) == (2, "") and "180.00" in refused.err
    night = true_bars.filter(pl.col("ticker") != "TRADED", date=LAST).with_columns(date=day("2023-02-01"))
    assert list(run(copy, night, as_of=day("2023-02-01")).failures) == ["portfolio"]
    newest = "SELECT (SELECT max(date) FROM prices) AS bar, max(date) FROM portfolio_totals"
    assert query(copy, newest).row(0) == (day("2023-02-01"), LAST)


@pytest.mark.parametrize(("unknown", "share"), [(2800, 0.72), (-1800, 0.8)])
def test_figures_are_those_of_the_measured_part(published, file, unknown, share):
    text = "ticker,value\nPG,4000\nT,2200\nCash,1000\n"
    alone, book = (portfolio(published, file(text + more)) for more in ("", f"ZZQ,{unknown}\n"))
    for name in ("volatility", "var_1d", "var_21d", "beta", "measured_value"):
        assert getattr(book.totals, name) == getattr(alone.totals, name) != 0
    assert book.stresses[-1].book_return == alone.stresses[-1].book_return != 0
    assert (book.totals.value, book.totals.measured_share, book.stresses[-1].measured_share) == (
        7200 + unknown,
        share,
        share,
    )
    sized = size(published, "T", file=file(f"{text}ZZQ,{unknown}\n"))
    assert (sized.before.volatility, sized.after.measured_value) == (alone.totals.volatility, 7200)


def test_a_margin_loan_dilutes_nothing(published, file):
    alone, book = (
        portfolio(published, file(f"ticker,value\nPG,5000\n{more}")).totals for more in ("", "ZZQ,5000\nCash,-6000\n")
    )
    assert (book.value, book.measured_value, book.measured_share) == (4000, 5000, 0.5)
    assert book.volatility == alone.volatility


def test_the_page_gives_money_at_risk_in_the_measured_part(home, published):
    totals, text = portfolio(published).totals, regimes("portfolio", "--home", home).out
    part = totals.value - 400
    assert f"in 21 days, for the measured {part:,.0f} USD, {part / totals.value:.0%} of the book" in text
    assert f"({totals.var_21d * part:,.0f}) in 21 days" in text


def test_a_short_has_its_own_tail(published, file):
    book = portfolio(published, file("ticker,value\nPG,-1000\nCash,11000\n"))
    month = book.holdings["volatility_forecast"][0] * math.sqrt(21 / 252)
    assert book.totals.var_21d == pytest.approx(0.1 * math.expm1(1.447 * month), abs=1e-6)


def test_longs_and_shorts_in_one_book_keep_their_own_tails():
    def loss(weights, correlation):
        matrix = np.array([[1, correlation], [correlation, 1]])
        return value_at_risk(np.array(weights), np.full(2, 0.2 * math.sqrt(12)), matrix, 21)

    fall, rise = 1 - math.exp(-1.568 * 0.2), math.exp(1.447 * 0.2) - 1
    assert loss([-0.5, -0.5], 1) == pytest.approx(rise)
    assert loss([0.7, -0.3], -1) == pytest.approx(0.7 * fall + 0.3 * rise)
    # Unrelated, each makes 1/√2 of its move, and the short's other half of its variance costs half of itself.
    apart = math.exp(1.447 * 0.2 / math.sqrt(2) + 0.01) - math.exp(-1.568 * 0.2 / math.sqrt(2))
    assert loss([0.5, -0.5], 0) == pytest.approx(apart / 2)


def test_a_holding_in_doubt_is_marked_everywhere(home, published):
    table, text, data = (regimes("portfolio", "--home", home, "--format", form) for form in ("table", "csv", "json"))
    assert "possible_split on Jan 17" in table.out and "HALF on 2023-01-17" in text.err
    marked = [("HALF", "possible_split", "2023-01-17")]
    for rows in (csv.DictReader(io.StringIO(text.out)), json.loads(data.out)["holdings"]):
        assert [(row["ticker"], row["doubt"], row["doubt_date"]) for row in rows if row["doubt"]] == marked
    stored = query(home, "SELECT ticker, doubt, doubt_date::VARCHAR FROM portfolio_snapshots WHERE doubt IS NOT NULL")
    assert stored.rows() == marked and stored_portfolio(published, LAST).findings[0].names == ("HALF",)
    sized = json.loads(regimes("size", "HALF", "--home", home, "--format", "json").out)
    assert (sized["doubt"], sum("HALF on 2023-01-17" in one for one in sized["warnings"])) == ("possible_split", 1)
    assert Kind.POSSIBLE_SPLIT in [finding.kind for finding in size(published, "PG").findings]
    earlier = portfolio(published, date=BEFORE)
    assert (earlier.holdings["doubt"].null_count(), earlier.findings[0].days) == (3, (SPLIT,))


def test_a_stop_is_a_price_or_a_distance(published, close):
    stops = [size(published, "PG", stop=stop, short=short).stop for stop, short in (("8%", False), ("12.5 %", True))]
    assert stops == [round(close("PG") * 0.92, 2), round(close("PG") * 1.125, 2)]
    assert size(published, "PG", stop=str(stops[0]), risk="2%") == size(published, "PG", stop="8%", risk=2)


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize(
    ("stop", "advice"),
    [(0.05, "5%"), ("6", "6%"), *((stop, "8%") for stop in ("150%", "nan", "-8%", "0", "1e9", "far"))],
)
def test_an_absurd_stop_is_told_what_to_type(published, stop, advice, short):
    with pytest.raises(BadInputError, match=f"(type --stop|such as) {advice}"):
        size(published, "PG", stop=stop, short=short)


def test_a_brokers_export_is_a_watchlist_of_its_holdings(published, file):
    export = "Symbol,Quantity,Price Paid $,Value $\nPG,2,5,160\n01/02/2020,2,5,160\nCASH,,,40\nTOTAL,,,200\n"
    assert named_tickers(published, [], file(export))[0] == ["PG"]
    assert named_tickers(published, [], file("ticker,shares\nPG,2\nT,\n"))[0] == ["PG", "T"]
