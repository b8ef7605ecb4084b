"""A book in dollars, pence and yen, from real closes and the ECB's rates, against a calculation done apart."""

import csv
import datetime as dt
import io
import json
import math
import zipfile

import numpy as np
import polars as pl
import pytest

from regimes.core import explain_forecast
from regimes.core.errors import BadInputError
from regimes.core.findings import Kind
from regimes.core.portfolio.across import joined
from regimes.core.portfolio.risk import correlation
from regimes.core.risk.fitted import MODEL
from regimes.tasks.queries.portfolio import portfolio, stored_portfolio
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.size import size
from support.homes import configure, day, query, regimes, run

LAST, FALL = day("2023-01-31"), (day("2022-01-03"), day("2022-10-12"))
# Two indices stand in for a share in pence and one in yen.
NAMES = {"SPY": "SPY", "KO": "KO", "MSFT": "MSFT", "^FTSE": "UK.L", "^N225": "1321.T"}
HELD = {"KO": ("USD", 300), "MSFT": ("USD", 80), "UK.L": ("GBP", 250), "1321.T": ("JPY", 100)}
BOOK = "ticker,shares,currency\nKO,300,\nMSFT,80,\nUK.L,250,\n1321.T,100,\nCash,9000,GBP\nCash,4000,USD\n"


@pytest.fixture(scope="module")
def bars(real_data):
    rows = pl.read_parquet(real_data / "market/prices/*.parquet").filter(pl.col("ticker").is_in(list(NAMES)))
    rows = rows.filter(pl.col("date").is_between(day("2021-11-01"), LAST)).sort("date")
    return rows.with_columns(pl.col("ticker").replace(NAMES), volume=1e6)


@pytest.fixture(scope="module")
def ecb(real_data):
    """Units for one euro, by date. The franc's end early, and the krona's are of Fridays."""
    with zipfile.ZipFile(real_data / "rates/eurofxref-hist.zip") as archive:
        rows = list(csv.DictReader(io.StringIO(archive.read(archive.namelist()[0]).decode())))
    dated = {day(row["Date"]): row for row in reversed(rows) if "2021-11-01" <= row["Date"] <= str(LAST)}
    kept = {"CHF": lambda date: date <= day("2023-01-20"), "SEK": lambda date: date.weekday() == 4}
    return {
        code: {date: float(row.get(code, 1)) for date, row in dated.items() if kept.get(code, bool)(date)}
        for code in ("EUR", "USD", "GBP", "JPY", "CHF", "SEK", "BGN")
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory, bars, ecb):
    folder = tmp_path_factory.mktemp("currencies") / "home"
    configure(folder, '[portfolio]\nfile = "book.csv"')
    (folder / "book.csv").write_text(BOOK)
    lines = [f"{date},EUR,{code},{rate}" for code in list(ecb)[1:] for date, rate in ecb[code].items()]
    (rates := folder.with_name("rates.csv")).write_text("\n".join(["date,base,currency,rate", *lines]))
    run(folder, bars, as_of=LAST, rates=[rates])
    return folder


@pytest.fixture(scope="module")
def published(home):
    with read_published(home) as opened:
        yield opened


@pytest.fixture(scope="module")
def rate(ecb):
    return lambda code, into="USD", date=LAST: ecb[into][date] / ecb[code][date]


@pytest.fixture(scope="module")
def close(bars):
    return lambda ticker, date=LAST, of="close": bars.filter(pl.col("date") <= date, ticker=ticker)[of][-1]


def standard(logs, span=1):
    returns = logs[span:] - logs[:-span]
    return (returns - returns.mean(axis=0)) / returns.std(axis=0)


def root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(values) @ vectors.T


def apart(home, bars, ecb, into, date):
    """Values, risk and beta in plain NumPy. Only each series' own forecast, and the US betas, are the product's."""
    foreign = [code for code in ("USD", "GBP", "JPY") if code != into]
    series = {name: dict(bars.filter(ticker=name)["date", "adj_close"].rows()) for name in (*HELD, "SPY")}
    series |= {code: {at: ecb[into][at] / one for at, one in ecb[code].items()} for code in foreign}
    series = {name: {at: one for at, one in known.items() if at <= date} for name, known in series.items()}
    stored = query(home, "SELECT ticker, volatility_forecast, beta FROM scan_as_of($day)", day=date).rows()
    forecast, beta = ({row[0]: row[at] for row in stored} for at in (1, 2))
    for code in foreign:
        closes = pl.DataFrame({"ticker": "RATE=X", "date": list(series[code]), "close": list(series[code].values())})
        forecast[code] = explain_forecast(closes).volatility_forecast

    def logs(names, days):
        return np.log([[series[name][max(at for at in series[name] if at <= one)] for name in names] for one in days])

    def on_weekdays(names):
        return logs(names, sorted({at for name in names for at in series[name]})[-253:])

    def on_shared_days(names):
        return np.corrcoef(standard(logs(names, sorted(set.intersection(*({*series[n]} for n in names)))[-253:])).T)

    # Shrinking towards the mean of the pairs leaves a single pair as it is.
    factors, within = [*HELD, *foreign], np.eye(len(HELD) + len(foreign))
    blocks = [slice(0, 2), slice(2, 3), slice(3, 4), slice(4, None)]
    for block in blocks[::3]:
        within[block, block] = on_shared_days(factors[block])

    def covariance(span):
        seen, turn = np.corrcoef(standard(on_weekdays(factors), span).T), np.zeros_like(within)
        for block in blocks:
            turn[block, block] = root(within[block, block]) @ np.linalg.inv(root(seen[block, block]))
        spreads = np.array([forecast[name] for name in factors])
        return turn @ seen @ turn.T * np.outer(spreads, spreads)

    last = {name: bars.filter(pl.col("date") <= date, ticker=name)["close"][-1] for name in HELD}
    held = {name: (code, count * last[name] / (100 if code == "GBP" else 1)) for name, (code, count) in HELD.items()}
    for code, amount in (("GBP", 9000), ("USD", 4000)):
        held["(cash)" if code == into else f"(cash in {code})"] = code, amount
    values = {name: amount * ecb[into][date] / ecb[code][date] for name, (code, amount) in held.items()}
    weights = np.array(list(values.values())) / sum(values.values())
    loads = np.array([[factor in (name, code) for factor in factors] for name, (code, _) in held.items()], float)
    exposures, at_risk = weights @ loads, weights[loads.any(axis=1)].sum()
    spread = {bars: math.sqrt(exposures @ covariance(span) @ exposures) for bars, span in ((1, 1), (21, 5))}
    for name in factors[2:]:
        weeks = on_weekdays([name, "SPY"])
        beta[name] = np.polyfit(*(weeks[5:] - weeks[:-5]).T[::-1], 1)[0]
    totals = {
        f"var_{bars}d": at_risk * -math.expm1(-MODEL.loss_multiples[bars] * one * math.sqrt(bars / 252) / at_risk)
        for bars, one in spread.items()
    }
    totals |= {"volatility": spread[21], "beta": exposures @ [beta[name] for name in factors]}
    pushes = covariance(5) @ exposures / spread[21] ** 2
    shares = {name: share for name, share in zip(held, weights * (loads @ pushes), strict=True) if share}
    return values, totals, shares, dict(zip(foreign, (exposures * pushes)[4:], strict=True))


@pytest.mark.parametrize(("into", "date"), [("USD", LAST), ("EUR", day("2022-12-14"))])
def test_a_book_in_three_currencies_equals_a_calculation_done_apart(home, published, bars, ecb, into, date):
    values, totals, shares, of_rates = apart(home, bars, ecb, into, date)
    book = portfolio(published, date=date, currency=into)
    assert (book.totals.currency, book.totals.value) == (into, pytest.approx(sum(values.values()), abs=0.01))
    assert dict(book.holdings["ticker", "value"].rows()) == pytest.approx(values)
    assert {name: getattr(book.totals, name) for name in totals} == pytest.approx(totals, abs=2e-6)
    assert dict(book.holdings["ticker", "risk_share"].drop_nulls().rows()) == pytest.approx(shares, abs=2e-6)
    found = dict(book.by_currency["currency", "currency_risk_share"].drop_nulls().rows())
    assert found == pytest.approx(of_rates, abs=3e-6)


def test_a_holding_whose_exchange_was_shut_is_named_with_the_day_of_its_close(published):
    (shut,) = (one for one in portfolio(published, date=day("2023-01-09")).findings if one.kind == "shut")
    assert shut.names == ("1321.T (2023-01-06)",)


def test_a_past_fall_includes_the_currencys_move(published, file, close, rate):
    fall = portfolio(published, file("ticker,value (USD),currency\n1321.T,600,JPY\nCash,400,GBP\n")).stresses[-1]
    stock, spy = (close(name, FALL[1], "adj_close") / close(name, FALL[0], "adj_close") for name in ("1321.T", "SPY"))
    yen, pound = (rate(code, date=FALL[1]) / rate(code, date=FALL[0]) for code in ("JPY", "GBP"))
    assert (fall.book_return, fall.benchmark_return) == pytest.approx(
        (0.6 * stock * yen + 0.4 * pound - 1, spy - 1), abs=1e-6
    )


def test_a_night_stores_each_currency_and_rate(home, published, rate):
    rows = query(home, "SELECT ticker, currency, quoted_in, rate, rate_date FROM portfolio_snapshots ORDER BY ticker")
    assert rows.rows()[3:] == [
        ("KO", "USD", "USD", 1, None),
        ("MSFT", "USD", "USD", 1, None),
        ("UK.L", "GBP", "GBp", pytest.approx(rate("GBP")), LAST),
    ]
    asked, stored = portfolio(published), stored_portfolio(published, LAST)
    assert (stored.totals, stored.stresses, stored.by_currency.rows()) == (
        asked.totals,
        asked.stresses,
        asked.by_currency.rows(),
    )
    assert "UK.L are taken to be in pence" in " ".join(published.run.notes)
    page = regimes("portfolio", "--home", home, "--currency", "eur").out
    assert "From the rate" in page and f"{rate('JPY', 'EUR'):.5g}" in page and "$" not in page


def test_a_first_foreign_coin_leaves_the_risk_of_the_rest_alone(published, file):
    text = "ticker,shares,currency\nKO,300,USD\nMSFT,-80,USD\nSPY,50,USD\n"
    alone, book = (portfolio(published, file(text + more)).totals for more in ("", "Cash,1,JPY\n"))
    assert (book.volatility, book.var_1d, book.var_21d) == pytest.approx(
        (alone.volatility, alone.var_1d, alone.var_21d), abs=2e-6
    )


def test_a_rate_that_is_missing_sparse_or_stale_is_named(published, file, ecb):
    cash = "".join(f"Cash,1000,{code}\n" for code in ("USD", "TWD", "SEK", "CHF", "BGN"))
    book = portfolio(published, file(f"ticker,value,currency\n{cash}"), date=LAST)
    rates = [ecb["USD"][LAST] / ecb[code][max(ecb[code])] for code in ("SEK", "CHF", "BGN")]
    assert book.totals.value == pytest.approx(1000 * (1 + sum(rates)), abs=0.01)
    assert {(one.case, one.values["currency"], one.known) for one in book.findings if one.values} == {
        ("no rate", "TWD", None),
        ("few rates", "SEK", None),
        ("holdings", "SEK", day("2023-01-27")),
        ("holdings", "CHF", day("2023-01-20")),
    }
    assert set(book.holdings.drop_nulls("risk_share")["currency"]) == {"CHF", "BGN"}
    pegged = portfolio(published, file("ticker,value,currency\nCash,1000,BGN\nCash,1,EUR\n"), currency="EUR")
    floor = explain_forecast(pl.DataFrame({"ticker": "RATE=X", "date": list(ecb["BGN"]), "close": 1.0}))
    assert (pegged.totals.volatility, pegged.totals.beta) == (pytest.approx(floor.volatility_forecast, rel=0.01), 0)
    with pytest.raises(BadInputError, match="in USD, which has no rate to TWD"):
        portfolio(published, file("ticker,shares\nKO,1\n"), currency="TWD")


@pytest.mark.parametrize(
    ("text", "amounts", "said"),
    [
        ("value\n1321.T,900\nCash,100", {"JPY": 1000}, "1321.T, CASH is taken to be in JPY"),
        ("value\n1321.T,900\nKO,100", {"USD": 100}, "1321.T may be in its own currency or in USD"),
        ("value\n1321.T,¥900\nKO,$100\nZZQ.DE,€50", {"JPY": 900, "USD": 100, "EUR": 50}, ""),
        ("value,currency\nZZQ.L,900,GBX\nKO,100,USD\nTotal,1000,", {"GBP": 9, "USD": 100}, "adds several currencies"),
    ],
)
def test_a_files_own_value_is_converted_unless_its_currency_is_unclear(published, file, rate, text, amounts, said):
    book = portfolio(published, file(f"ticker,{text}\n"), date=LAST)
    assert book.totals.value == pytest.approx(sum(amount * rate(code) for code, amount in amounts.items()), abs=0.01)
    cautions = " ".join(str(one) for one in book.findings if one.kind is Kind.FILE_CAUTION)
    assert said in cautions and bool(said) == bool(cautions)


@pytest.mark.parametrize(("into", "stated"), [("USD", ""), ("GBP", ""), ("EUR", "EUR")])
def test_a_total_over_several_currencies_is_checked(published, file, rate, into, stated):
    def book(share):
        total = share * (1000 * rate("USD", into) + 2000 * rate("GBP", into))
        return portfolio(
            published, file(f"ticker,value,currency\nKO,1000,USD\nCash,2000,GBP\nTotal,{total:.2f},{stated}")
        )

    assert book(1.02).totals.unmeasured == 0
    with pytest.raises(BadInputError, match="at the rates of 2023-01-31"):
        book(1.3)


def test_a_section_may_be_summed_in_its_own_currency_and_again_in_the_accounts(published, file, rate):
    rows = [("KO", 700, "USD"), ("Subtotal", 700, "USD"), ("Subtotal", 700 * rate("USD", "EUR"), "EUR")]
    rows += [("ZZQ.L", 200, "GBP"), ("Subtotal", 200, "GBP"), ("Subtotal", 200 * rate("GBP", "EUR"), "EUR")]
    text = "ticker,value,currency\n" + "".join(f"{name},{value:.2f},{code}\n" for name, value, code in rows)
    assert portfolio(published, file(text)).totals.value == pytest.approx(700 + 200 * rate("GBP"), abs=0.01)
    with pytest.raises(BadInputError, match="line 6 is 200"):
        portfolio(published, file(text.replace("ZZQ.L,200", "ZZQ.L,120")))


def test_one_value_at_the_stored_rate_bears_a_listing_out(published, file, close, rate):
    def book(share):
        path = file(f"ticker,shares,value (EUR)\nKO,100,{share * 100 * close('KO') / rate('EUR'):.2f}\n")
        return portfolio(published, path)

    assert book(1).totals.value == pytest.approx(100 * close("KO"), abs=0.01)
    with pytest.raises(BadInputError, match="another country's listing"):
        book(1.03)


def test_the_currency_asked_for_only_converts(published, file, close, rate):
    book = portfolio(published, file("ticker,shares\nKO,100\nUK.L,1\nCash,90000\n"), currency="JPY")
    dollars = 100 * close("KO") + close("UK.L") / 100 * rate("GBP") + 90_000
    assert book.totals.value == pytest.approx(dollars * rate("USD", "JPY"), abs=0.01)


@pytest.mark.parametrize(("code", "into"), [("EUR", "GBP"), ("USD", None), (None, None)])
def test_bare_values_are_in_the_currency_that_fits_the_closes(published, file, close, rate, code, into):
    ko, fund = 100 * close("KO"), 10 * close("1321.T")
    values = [amount * rate(own, code or own) for amount, own in ((ko, "USD"), (fund, "JPY"), (210_000, "JPY"))]
    text = "ticker,shares,currency,value\nKO,100,USD,{:.2f}\n1321.T,10,JPY,{:.2f}\n7203.T,100,JPY,{:.2f}\nCash,,EUR,0\n"
    book = portfolio(published, file(text.format(*values)), currency=into)
    dollars = ko + (fund + 210_000) * rate("JPY")
    assert book.totals.value == pytest.approx(dollars * rate("USD", into or "USD"), abs=0.02)
    said = " ".join(map(str, book.findings))
    named = {"EUR": "KO, 1321.T, 7203.T", "USD": "1321.T, 7203.T, CASH"}.get(code)
    assert f"of {named} are taken to be in {code}" in said if code else "are taken to be in" not in said
    assert "split" not in said


def test_the_files_price_shows_a_converted_value_and_a_loose_fit_is_refused(published, file, rate):
    def book(share):
        value = share * 210_000 * rate("JPY")
        return portfolio(published, file(f"ticker,shares,currency,price,value\n7203.T,100,JPY,2100,{value:.2f}\n"))

    assert book(1).totals.value == pytest.approx(210_000 * rate("JPY"), abs=0.01)
    with pytest.raises(BadInputError, match=r"values of 7203\.T seem not to be in the currency that each trades in"):
        book(0.92)


def test_a_gain_is_of_the_price_and_a_stop_stays_in_its_unit(published, file, close, rate):
    yen = close("1321.T")
    book = portfolio(published, file(f"ticker,shares,avg cost,stop\n1321.T,10,{0.8 * yen},{0.9 * yen}\n"))
    expected = (0.25, 2 * yen * rate("JPY"), 0.9 * yen, 0.1)
    assert book.holdings["gain", "gain_value", "stop", "to_stop"].row(0) == pytest.approx(expected, abs=0.005)


def test_size_is_in_the_books_currency_and_its_prices_in_the_tickers(home, published, close, rate):
    words = "size UK.L --account 1e8 --risk 1% --entry 7700 --stop 7000 --currency EUR --format json"
    sized = json.loads(regimes(*words.split(), "--home", home).out)
    shares = 1e6 // (7 * rate("GBP", "EUR"))
    assert (sized["shares"], sized["stop"], sized["quoted_in"], sized["rate_date"]) == (shares, 7000, "GBp", str(LAST))
    in_euros = (rate("GBP", "EUR"), shares * 77 * rate("GBP", "EUR"), shares * 7 * rate("GBP", "EUR"))
    assert (sized["rate"], sized["value"], sized["money_at_risk"]) == pytest.approx(in_euros)
    # A million shares trade each day, at prices and rates near the last.
    assert sized["share_of_volume"] == pytest.approx(shares / 1e6, rel=0.1)
    assert size(published, "1321.T").shares == portfolio(published).totals.value * 0.005 // (
        (close("1321.T") - size(published, "1321.T").stop) * rate("JPY")
    )


def test_a_market_that_follows_a_day_later_is_joined_by_weeks():
    """Tokyo follows New York a day later. The true correlation is 0.71, a day's is 0, and a week holds 4/5."""
    days = pl.date_range(dt.date(2014, 1, 1), LAST, eager=True).to_frame("date").filter(pl.col("date").dt.weekday() < 6)
    news, own = np.random.RandomState(0).normal(0, 0.01, (2, len(days)))
    moves = {"US": news, "JP": np.roll(news, 1) + own}
    closes = pl.concat(
        days.select(ticker=pl.lit(name), date="date", adj_close=np.exp(each.cumsum())) for name, each in moves.items()
    )
    markets = [correlation(closes, [name], 2000) for name in moves]
    by_span = [joined(markets, closes, 2000, span).shrunk[0, 1] for span in (1, 5)]
    assert by_span == pytest.approx([0, 0.8 * math.sqrt(0.5)], abs=0.06)
