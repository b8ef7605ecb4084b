"""`regimes portfolio` and `regimes size`, on one small home whose run also stores the book."""

import csv
import io
import json
import math
import os
import shutil
import statistics
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest

from regimes.core.calendars import Calendars
from regimes.core.errors import BadInputError
from regimes.core.findings import Kind
from regimes.core.simulation import bars_from_closes
from regimes.tasks.compute.portfolio import match_positions
from regimes.tasks.queries.portfolio import portfolio
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.size import size
from regimes.tasks.sources.files.options import ReadOptions
from support.homes import configure, day, query, regimes, run

LAST = day("2023-01-31")
SHARES = {"AAA": 100, "TWIN": 50, "BBB": 200, "CCC": -80}


@pytest.fixture(scope="module")
def bars():
    """All follow SPY, and TWIN follows AAA. LATE and NEW list in 2022 and 2023; HALT, GONE and FLAT stop."""
    days, random = Calendars().sessions("XNYS", day("2021-09-01"), LAST)["date"], np.random.RandomState(3)
    names = ["SPY", *SHARES, "LATE", "NEW", "HALT", "GONE", "SAP.DE", "FLAT", "VOD.L"]
    moves = 0.015 * random.standard_normal((len(names), len(days)))
    moves[1:] += 0.5 * moves[0]
    moves[2] = moves[1] + 0.3 * moves[2]
    ticker, date = pl.col("ticker"), pl.col("date")
    made = bars_from_closes(names, days, 100 * np.exp(moves.cumsum(axis=1)), random)
    is_frozen = (ticker == "FLAT") & (date >= day("2023-01-03"))
    last_price = pl.col("close").filter(ticker == "FLAT", date == day("2022-12-30")).first()
    frozen = {name: pl.when(is_frozen).then(last_price).otherwise(name) for name in ("open", "high", "low", "close")}
    return made.with_columns(**frozen, volume=pl.col("volume") * ~is_frozen).filter(
        (ticker != "LATE") | (date >= day("2022-06-01")),
        (ticker != "NEW") | (date >= day("2023-01-03")),
        (ticker != "HALT") | (date <= day("2023-01-27")),
        (ticker != "GONE") | (date <= day("2022-11-30")),
    )


@pytest.fixture(scope="module")
def home(tmp_path_factory, bars):
    folder = tmp_path_factory.mktemp("portfolio") / "home"
    configure(folder, '[portfolio]\nfile = "book.csv"')
    lines = [f"{ticker},{count}" for ticker, count in SHARES.items()]
    (folder / "book.csv").write_text("\n".join(["ticker,shares", *lines, "Cash,5000"]))
    run(folder, bars.with_columns(split=((pl.col("date") == LAST) & (pl.col("ticker") == "LATE")) * 2.0), as_of=LAST)
    return folder


@pytest.fixture(scope="module")
def published(home):
    with read_published(home) as opened:
        yield opened


def closes(bars, ticker, until=LAST):
    return bars.filter(pl.col("date") <= until, ticker=ticker)["close"].to_list()


def textbook_risk(home, bars, shares, account, date=LAST):
    """Volatility and risk shares in plain loops, with the intensity of Ledoit and Wolf (2004), lemmas 3.2 to 3.4."""
    forecast = dict(query(home, "SELECT ticker, volatility_forecast FROM scan_as_of($day)", day=date).rows())
    z = {}
    for name in shares:
        returns = [math.log(new / old) for old, new in pairwise(closes(bars, name, date)[-253:])]
        mean, deviation = statistics.fmean(returns), statistics.pstdev(returns)
        z[name] = [(one - mean) / deviation for one in returns]
    pairs = [(a, b) for a in shares for b in shares]
    seen = {(a, b): statistics.correlation(z[a], z[b]) for a, b in pairs}
    noise = sum((x * y - seen[a, b]) ** 2 for a, b in pairs for x, y in zip(z[a], z[b], strict=True)) / 252**2
    intensity = min(1, noise / sum((seen[a, b] - (a == b)) ** 2 for a, b in pairs))
    usual = statistics.fmean(seen[pair] for pair in combinations(shares, 2))
    risk = {name: count * closes(bars, name, date)[-1] / account * forecast[name] for name, count in shares.items()}
    parts = dict.fromkeys(shares, 0)
    for a, b in pairs:
        parts[a] += risk[a] * risk[b] * (1 if a == b else (1 - intensity) * seen[a, b] + intensity * usual)
    return math.sqrt(sum(parts.values())), {name: part / sum(parts.values()) for name, part in parts.items()}


@pytest.mark.parametrize("date", [LAST, day("2022-10-03")])
def test_volatility_and_risk_shares_match_a_separate_calculation(home, published, bars, date):
    values = {name: count * closes(bars, name, date)[-1] for name, count in SHARES.items()} | {"(cash)": 5000}
    volatility, shares = textbook_risk(home, bars, SHARES, sum(values.values()), date)
    book = portfolio(published, date=date)
    assert book.totals.volatility == pytest.approx(volatility, abs=1e-6)
    assert dict(book.holdings["ticker", "risk_share"].drop_nulls().rows()) == pytest.approx(shares, abs=1e-6)
    weights = {name: value / sum(values.values()) for name, value in values.items()}
    assert dict(book.holdings["ticker", "weight"].rows()) == pytest.approx(weights, abs=1e-6)
    assert [sorted(cluster.tickers) for cluster in book.clusters] == [["AAA", "TWIN"]]
    assert book.by_regime["weight"].sum() == pytest.approx(1, abs=1e-5)
    assert [stress.episode for stress in book.stresses] == ["2008", "March 2020", "2022"][: 2 + (date == LAST)]


def test_a_book_of_one_ticker_has_that_tickers_risk(home, published, file):
    totals = portfolio(published, file("ticker,shares\nAAA,1\naaa,2\n")).totals
    own = query(home, "SELECT volatility_forecast, var_1d, var_21d, beta FROM latest_scan WHERE ticker = 'AAA'").row(0)
    assert (totals.volatility, totals.var_1d, totals.var_21d, totals.beta) == pytest.approx(own, abs=1e-4)


def test_what_cannot_be_measured_is_named_and_a_foreign_value_is_not_added(published, file):
    values = dict.fromkeys(("AAA", "HALT", "ZZZ", "NEW", "GONE", "FLAT", "SAP.DE"), 100) | {"EUR cash": 900}
    book = portfolio(published, file("ticker,value\n" + "\n".join(f"{name},{n}" for name, n in values.items())))
    assert {finding.kind: set(finding.names) for finding in book.findings if finding.names} == {
        Kind.HOLDING_STALE: {"HALT"},
        Kind.HOLDING_UNKNOWN: {"ZZZ"},
        Kind.HOLDING_TOO_YOUNG: {"NEW"},
        Kind.HOLDING_NOT_TRADING: {"GONE", "FLAT"},
        Kind.HOLDING_IN_OTHER_CURRENCY: {"SAP.DE", "(cash in EUR)"},
        Kind.HOLDING_WITHOUT_VALUE: {"SAP.DE", "(cash in EUR)"},
    }
    assert (len(book.holdings), book.totals.value, book.totals.unmeasured_weight) == (
        8,
        600,
        pytest.approx(4 / 6, abs=1e-5),
    )
    assert set(book.holdings.drop_nulls("risk_share")["ticker"]) == {"AAA", "HALT"}


def test_pence_become_pounds_without_a_rate_and_no_other_currency_does(published, file, bars):
    book = portfolio(published, file("ticker,shares\nVOD.L,10\nAAA,10\n"), currency="GBP")
    pounds = pytest.approx(closes(bars, "VOD.L")[-1] / 10)
    assert book.holdings["status", "value"].rows() == [("measured", pounds), ("other_currency", None)]
    assert "No rate from USD to GBP on that day, so left out of the risk: AAA" in " ".join(map(str, book.findings))


def test_a_foreign_listing_borrows_nothing_from_the_ticker_with_its_symbol(published, file):
    book = portfolio(published, file("ticker,currency,shares,value\nAAA,CAD,10,7\nBBB,USD,10,\nSAP.DE,EUR,1,\n"))
    assert book.holdings.select("ticker", "status", pl.col("regime").is_not_null()).rows() == [
        ("BBB", "measured", True),
        ("AAA (in CAD)", "other_currency", False),
        ("SAP.DE", "other_currency", True),
    ]
    assert Kind.FILE_CAUTION not in [finding.kind for finding in book.findings]


def test_longs_and_shorts_added_are_never_taken_for_the_account(home, published, file):
    path = file("ticker,value\nAAA,50000\nBBB,-49000\nZZZ,1\n")
    with pytest.raises(BadInputError, match="give --account"):
        size(published, "CCC", file=path)
    assert size(published, "CCC", file=path, account=20_000).money_at_risk <= 100
    page = regimes("portfolio", path, "--home", home).out
    assert "99,001 USD, longs and shorts added" in page and "for the measured 99,000 USD" in page


def test_edges_of_a_book(published, file):
    assert portfolio(published, file("ticker,value\nZZZ,100\n")).totals.volatility is None
    assert portfolio(published, file("ticker,value\nCash,100\n")).totals.volatility == 0
    hedged = portfolio(published, file("ticker,value\nAAA,100\nBBB,-100\n"))
    assert sorted(hedged.holdings["weight"]) == [-0.5, 0.5] and hedged.findings[-1].kind is Kind.GROSS_WEIGHTS


def test_shares_from_across_a_split_are_questioned(published, file):
    path = file("ticker,shares,value\nAAA,10,10000\nLATE,5,\n")
    os.utime(path, (1_670_000_000, 1_670_000_000))  # December 2022
    said = " ".join(map(str, portfolio(published, path).findings))
    assert "price of AAA is far" in said and "shares of LATE are from before a split" in said


def test_a_value_in_pounds_is_not_taken_for_a_split_of_a_price_in_pence(published, file, bars):
    def cautions(value):
        path = file(f"ticker,shares,value\nVOD.L,100,{value:.2f}\n")
        return match_positions(published.db, path, ReadOptions(), published.settings, LAST, "GBP").findings

    pounds = closes(bars, "VOD.L")[-1]
    assert not cautions(pounds) and "is far" in cautions(2 * pounds)[0].message


def test_a_past_fall_is_replayed_and_a_younger_holding_follows_its_beta(published, file, bars):
    def fall(name):
        return closes(bars, name, day("2022-10-12"))[-1] / closes(bars, name, day("2022-01-03"))[-1]

    book = portfolio(published, file("ticker,value\nAAA,300\nLATE,100\n"))
    beta = book.holdings.filter(ticker="LATE")["beta"].item()
    first, _, last = book.stresses
    assert last.book_return == pytest.approx(0.75 * fall("AAA") + 0.25 * fall("SPY") ** beta - 1, abs=1e-5)
    assert (last.estimated, first.book_return) == (("LATE",), None)
    hedged = portfolio(published, file("ticker,value\nAAA,300\nLATE,-100\n")).stresses
    assert (last.estimated_weight, hedged[-1].estimated_weight, hedged[0].estimated_weight) == (0.25, 0.25, 1)


def test_each_run_stores_the_book_and_a_broken_file_holds_up_no_label(home, published, tmp_path):
    book = portfolio(published)
    assert query(home, "FROM portfolio_snapshots ORDER BY ticker").rows() == book.holdings.sort("ticker").rows()
    assert query(home, "FROM portfolio_totals").to_dicts() == [vars(book.totals)]
    copy = shutil.copytree(home, tmp_path / "home")
    (copy / "book.csv").unlink()
    record = run(copy, as_of=LAST)
    assert (record.status, list(record.failures)) == ("partial", ["portfolio"])
    assert len(query(copy, "FROM portfolio_snapshots")) == len(book.holdings)


def test_size_loses_the_chosen_share_at_its_stop_and_adds_to_the_book(home, published, bars):
    close, ratio = query(home, "SELECT close, atr_ratio FROM latest_scan WHERE ticker = 'BBB'").row(0)
    sized = size(published, "bbb", account=100_000, risk=0.5)
    assert sized.stop == pytest.approx(close * (1 - 2 * ratio), abs=0.005)
    assert sized.shares * (close - sized.stop) <= 500 < (sized.shares + 1) * (close - sized.stop)
    volatility, shares = textbook_risk(home, bars, SHARES | {"BBB": 200 + sized.shares}, 100_000)
    assert (sized.after.volatility, sized.risk_share) == pytest.approx((volatility, shares["BBB"]), abs=1e-6)
    short = size(published, "BBB", account=100_000, risk=1, stop=close + 10, short=True)
    assert (short.shares, short.money_at_risk) == (-100, 1000)
    capped = size(published, "BBB", account=10_000, stop=close - 0.01)
    assert capped.shares == 10_000 // close and Kind.SIZE_CAPPED in [finding.kind for finding in capped.findings]
    assert size(published, "BBB", account=10).shares == 0


@pytest.mark.usefixtures("published")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("size HALT", "no bar since 2023-01-27"),
        ("size FLAT", "no trades behind them"),
        ("size SAP.DE", "priced in EUR"),
        ("size AAA --risk 0", "--risk must be above 0"),
        ("size AAA --account 0", "--account must be above 0"),
        ("size AAA --account nan", "--account: give a number"),
        ("size AAA --stop 9999", "a stop goes below it"),
        ("portfolio --date 2024-01-01", "end on 2023-01-31"),
        ("portfolio nowhere.csv", "no such file"),
    ],
)
def test_a_mistake_is_explained(home, words, message):
    result = regimes(*words.split(), "--home", home)
    assert (result.code, result.out) == (2, "") and message in result.err


def test_the_commands_print_each_format(home, published):
    book, sized = portfolio(published), size(published, "AAA")
    table, text, data = (regimes("portfolio", "--home", home, "--format", f).out for f in ("table", "csv", "json"))
    assert f"Volatility {book.totals.volatility:.1%}" in table
    assert [float(row["weight"]) for row in csv.DictReader(io.StringIO(text))] == book.holdings["weight"].to_list()
    assert json.loads(data)["var_1d"] == book.totals.var_1d
    assert f"AAA: {sized.shares:.0f} shares long" in regimes("size", "AAA", "--home", home).out
    assert json.loads(regimes("size", "AAA", "--home", home, "--format", "json").out)["stop"] == sized.stop
