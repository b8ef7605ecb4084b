"""The search, a backtest's form and trades, the odd bars, and the choices that a table keeps."""

import csv
import html
import math
import re
import shutil

import polars as pl
import pytest
from playwright.sync_api import expect

from regimes.core.simulation import random_walks
from regimes.tasks.pages.site import long_tables
from regimes.tasks.queries.lookup import directory, matching, meant_ticker
from regimes.tasks.queries.published import read_published
from support.homes import configure, query, regimes, run
from support.pages import DAYS, client_of, column, embedded, ready

NAMES = {
    "SPY": "S&P 500 fund", "BRK-B": "Berkshire Hathaway", "MCD": "McDonald's", "T": "AT&T", "EL": "Estée Lauder",
    "KO": "Coca-Cola Company (The)", "COKE": "Coca-Cola Consolidated", "=ORS": "Ørsted", "BP.L": "BP", "BPL": "Buckeye",
}  # fmt: skip
# What is typed, what it finds, and whether it leads straight there.
SEARCHES = {
    "BRK.B": (["BRK-B"], True), "brk b": (["BRK-B"], True), " $mcd": (["MCD"], True), "vix": (["^VIX"], True),
    "VIXCLS": (["^VIX"], True), "mcdonalds": (["MCD"], True), "McDonald\u2019s": (["MCD"], True), "at&t": (["T"], True),
    "at and t": (["T"], True), "coca cola": (["COKE", "KO"], False), "cocacola comp": (["KO"], False),
    "ESTEE": (["EL"], False), "lauder estée": (["EL"], False), "orsted": (["=ORS"], True), "ørsted": (["=ORS"], True),
    "bpl": (["BPL", "BP.L"], True), "$bpl": (["BP.L", "BPL"], False), "t": (["T", "KO"], True), "onald": ([], False),
    "(.*": ([], False), "": ([], False), "NYSE:MCD": (["MCD"], False), "mcd us equity": (["MCD"], False),
    "MCD KO": (["KO", "MCD"], False), "brk.b,T,zz": (["BRK-B", "T"], False), "t rowe": ([], False),
}  # fmt: skip
WHERE = "rsi < 60"


def bars():
    """KO halved long ago and last month, MCD lost 75% last night, EL has a bad print, and T pays a dividend."""
    names = {f"T{number:05}": name for number, name in enumerate([*NAMES, "^VIX"])}
    made = random_walks(len(names), 400, 0, DAYS).with_columns(pl.col("ticker").replace(names))
    made, date = made.drop("adj_close", strict=False), pl.col("date")
    changes = [("KO", date < DAYS[-380], 6), ("KO", date < DAYS[-20], 2), ("MCD", date == DAYS[-1], 0.25)]
    for ticker, days, factor in [*changes, ("EL", date == DAYS[-30], 30)]:
        made = made.with_columns(
            pl.col("open", "high", "low", "close") * pl.when(days, ticker=ticker).then(factor).otherwise(1)
        )
    return made.with_columns(adj_close=pl.col("close") * pl.when(date < DAYS[-90], ticker="T").then(0.97).otherwise(1))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    pl.DataFrame({"ticker": list(NAMES), "name": list(NAMES.values())}).write_csv(folder / "universe.csv")
    run(folder / "home", bars(), universe=folder / "universe.csv")
    return folder / "home"


@pytest.fixture(scope="module")
def site(home):
    with client_of(home) as client:
        yield client


def test_the_search_ignores_signs_and_accents_and_jumps_only_to_a_whole_name(home, site):
    with read_published(home) as published:
        known = directory(published)
    for text, (tickers, is_whole) in SEARCHES.items():
        assert matching(known, text)["ticker"].to_list() == tickers, text
        assert meant_ticker(known, text) == (tickers[0] if is_whole else None), text
    assert site.get("/find?q=vix").headers["location"] == "/ticker/%5EVIX"
    assert site.get("/find?q=NYSE:BRK.B").headers["location"] == "/ticker/BRK-B"
    vix = site.get("/ticker/vix").text
    assert '<p class="note" id="no-label">' in vix and 'id="price"' in vix and 'id="rsi"' not in vix
    assert "<title>MCD " in site.get("/ticker/mcdonalds").text
    assert re.findall(r'href="/ticker/(\w+)"', site.get("/ticker/coca cola").text) == ["COKE", "KO"]
    for text in ("mcdonalds", "NYSE:MCD", "MCDD"):
        assert "did you mean MCD?" in regimes("explain", text, "--home", home).err


def test_every_trade_is_on_a_page_and_in_the_commands_csv_at_its_days_prices(home, site, monkeypatch):
    monkeypatch.setattr(long_tables, "_ROWS_A_CHUNK", 100)
    asked = {"where": WHERE, "hold": 7}
    saved = site.get("/backtests", params=asked | {"csv": "trades"}).text
    assert (
        saved == regimes("backtest", "--where", WHERE, "--hold", 7, "--trades", "--format", "csv", "--home", home).out
    )
    trades = list(csv.DictReader(saved.splitlines()))
    assert len(trades) > 200 and {"'=ORS", "T"} <= {row["ticker"] for row in trades}
    opens = {(ticker, str(date)): price for ticker, date, price in bars()["ticker", "date", "open"].rows()}
    for row in trades:
        quoted = [opens[row["ticker"].lstrip("'"), row[f"{end}_date"]] for end in ("entry", "exit")]
        assert [float(row["entry_quote"]), float(row["exit_quote"])] == pytest.approx(quoted, rel=1e-6)
        assert row["bars"] == "7"

    first = embedded(site.get("/backtests", params=asked).text, "trades")
    assert first["total"] == len(trades) and first["values"]["entry_date"][0] == trades[-1]["entry_date"]
    returns, pages = sorted((float(row["net_return"]) for row in trades), reverse=True), math.ceil(len(trades) / 20)
    for page, start in ((2, 20), (10**30, 20 * (pages - 1)), ("x", 0)):
        rows = site.get(
            "/backtests", params=asked | {"rows": "trades", "trades.sort": "-net_return", "trades.page": page}
        )
        assert rows.json()["values"]["net_return"] == pytest.approx(returns[start : start + 20], abs=1e-6)
    none = site.get("/backtests", params={"where": "rsi < 0", "csv": "trades"}).text
    assert none.splitlines() == saved.splitlines()[:1]


@pytest.mark.parametrize(
    "bad",
    [
        {"hold": "7.5", "screen": '"><b>', "side": "up", "stop": "500", "date": "soon"},
        {"hold": "0", "target": "x", "trail": "-1atr", "date": "2031-01-01"},
    ],
)
def test_each_bad_value_stays_in_the_form_with_its_message(site, bad):
    typed = {"where": WHERE, "stop": "8%"} | bad
    page = site.get("/backtests", params=typed).text
    assert set(re.findall(r'<p id="mistake-(\w+)"', page)) == set(bad) and 'id="verdict"' not in page
    kept = re.findall(r'<input name="\w+" value="([^"]*)"|<option value="([^"]*)" selected|>([^<>]*)</textarea>', page)
    assert set(typed.values()) <= {html.unescape("".join(each)) for each in kept}


def test_each_odd_bar_is_listed_the_worst_first_and_its_line_settles_it(home, site, tmp_path):
    odd = pl.DataFrame(embedded(site.get("/data").text, "odd")["values"]).filter(pl.col("check_name") != "gap")
    expected = [("MCD", DAYS[-1]), ("EL", DAYS[-30]), ("KO", DAYS[-20]), ("KO", DAYS[-380])]
    assert odd["ticker", "date"].rows() == [(ticker, str(day)) for ticker, day in expected]
    moves = bars().with_columns(move=pl.col("close").pct_change().over("ticker"))
    sizes = [moves.filter(ticker=ticker, date=day)["move"].item() for ticker, day in expected]
    assert odd["size"].to_list() == pytest.approx(sizes, abs=1e-6) and [*odd["bears_on_today"]] == [1, 1, 1, 0]
    opens = [moves.filter(ticker=ticker, date=day)["open"].item() for ticker, day in expected[2:]]
    assert odd["open"][2:].to_list() == pytest.approx(opens, rel=1e-5)
    assert embedded(site.get("/data?q=coca cola").text, "odd")["values"]["ticker"] == ["KO", "KO"]
    assert "This home has no ticker" in site.get("/data?q=zz").text

    copy = shutil.copytree(home, tmp_path / "home")
    configure(copy, "\n".join(["[bars.splits]", odd["if_real"][0], odd["if_real"][1], odd["if_split"][2]]))
    run(copy, as_of=DAYS[-1])
    assert query(copy, "FROM latest_scan WHERE doubt IS NOT NULL AND ticker IN ('MCD', 'KO')").is_empty()
    closes = query(copy, "SELECT ticker, date, close / adj_close FROM prices WHERE ticker IN ('KO', 'EL')").rows()
    assert {("KO", DAYS[-21], 2), ("KO", DAYS[-20], 1), ("EL", DAYS[-30], 1)} <= set(closes)
    with client_of(copy) as later:
        own = embedded(later.get("/data?q=ko").text, "odd")["values"]
        tickers = embedded(later.get("/data").text, "odd")["values"]["ticker"]
    assert own["if_split"] == [None, f"KO = {{ {DAYS[-380]} = 6, {DAYS[-20]} = 2 }}"]
    assert tickers[0] == "EL", "what is settled gives way to the fall back from the print"


def test_the_glossary_has_the_terms_of_the_pages(site):
    terms = " ".join(re.findall("<dt>(.*?)</dt>", page := site.get("/glossary").text))
    assert all(term in terms for term in ("Sharpe", "Brier", "Drawdown", "Exposure", "Breadth")) and "it is SPY" in page


def test_the_browser_searches_as_python_does_and_keeps_choices_on_a_phone(site, opened):
    page = ready(
        opened(f"{site.base_url}/scan?sort=-rsi", lambda page: page.set_viewport_size({"width": 390, "height": 800}))
    )
    search = """async (texts) => {
        const [{ matching, meantTicker }, { dataIn, rowsOf }] =
            await Promise.all([import("search.js"), import("cells.js")]);
        const known = rowsOf(dataIn(document.getElementById("scan")).directory);
        return texts.map((text) => [matching(known, text).map(({ ticker }) => ticker), !!meantTicker(known, text)]);
    }"""
    assert list(map(tuple, page.evaluate(search, list(SEARCHES)))) == list(SEARCHES.values())
    overflow = """all => Math.max(...all.map(
        one => one.getBoundingClientRect().right - one.closest("td, th").getBoundingClientRect().right))"""
    assert "mean reverting" in column(page, "Regime") and page.locator("tbody .chip").evaluate_all(overflow) <= 0.5

    page.get_by_text("Choose columns").click()
    page.get_by_role("checkbox", name="Beta").check()
    page.get_by_role("checkbox", name="1 day", exact=True).uncheck()
    box = page.get_by_label("Search the scan")
    box.fill("coca cola")
    assert sorted(page.locator("tbody a").all_text_contents()) == ["COKE", "KO"]
    page.locator(".screens [value=stale]").click()
    titles = page.locator("thead th").all_text_contents()
    assert "Beta" in titles and "1 day" not in titles and page.locator("[aria-sort=descending]").inner_text() == "RSI"
    expect(page.locator(".elsewhere")).to_contain_text("COKE Coca-Cola Consolidated (not in this screen)")
    box.fill("vix")
    expect(page.locator(".elsewhere")).to_contain_text("^VIX VIX (no label on this day)")
    box.fill("zzz")
    expect(page.locator("tbody")).to_contain_text("This home has no ticker")
    box.fill("berkshire estee sideways")
    expect(page.locator("tbody")).to_contain_text("No ticker matches “berkshire estee sideways” on this day")
    page.evaluate("""import("address.js").then(({ go }) => go({ regime: "foo" }))""")
    expect(page.locator("tbody")).to_contain_text("No ticker has the regime “foo”")
    page.get_by_label("Find a ticker").fill("coca")
    page.keyboard.press("Enter")
    page.wait_for_url("**/scan?q=coca&sort=-rsi&columns=beta%2C-return_1d")

    ready(page.goto(f"{site.base_url}/data?date={DAYS[-9]}&odd.sort=-size&odd.page=2") and page)
    page.get_by_label("Odd bars of a ticker").fill("ko")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/data?date={DAYS[-9]}&odd.sort=-size&q=ko#odd-bars")

    ready(page.goto(f"{site.base_url}/backtests?where={WHERE}&hold=7&trades.sort=entry_date") and page)
    first = column(page, "Entry", "#trades")
    with page.expect_response(re.compile("rows=trades")):
        page.locator("#trades .next").click()
    expect(page.locator("#trades table")).to_have_attribute("aria-busy", "false")
    assert first[0] < first[-1] <= column(page, "Entry", "#trades")[0]
    expect(page.locator("#trades thead")).to_be_in_viewport()
    page.get_by_label("Hold").fill("seven")
    page.get_by_label("Hold").press("Enter")
    expect(page.locator("#mistake-hold")).to_contain_text("whole number")
    assert "trades.sort=entry_date" in page.url and "trades.page" not in page.url
