"""A condition typed on the dashboard: its answers, its settings and its guards."""

import html
import io
import re
import shutil
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import polars as pl
import pytest

from regimes.tasks.pages.site.context import PageContext, by_size, new_cache
from regimes.tasks.queries import typed
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan import selection
from regimes.tasks.queries.scan.search import scan_universe
from support.homes import configure, fingerprint, regimes
from support.pages import ODD_DAY, client_of, embedded

ABOVE = "close > sma(close, 20)"


@pytest.fixture(scope="module")
def demo(demo_home):
    with client_of(demo_home) as client:
        yield client


@pytest.fixture
def home(odd_home, tmp_path):
    return shutil.copytree(odd_home, tmp_path / "home")


def mistake(reply):
    return html.unescape(re.search('id="mistake"[^>]*>(.*?)</p>', reply.text, re.DOTALL)[1])


def tries(reply):
    return int(re.search(r"You have now tried (\d+) variant", reply.text)[1])


@pytest.mark.parametrize("screen", ["", "leaders"])
def test_the_matches_and_their_figures_are_the_commands(demo, demo_home, screen):
    flags = ["--where", ABOVE, "--date", "2025-06-10", "--format", "csv", "--home", demo_home]
    expected = pl.read_csv(io.StringIO(regimes("scan", *filter(None, [screen]), *flags).out))
    page = embedded(demo.get("/scan", params={"where": ABOVE, "screen": screen, "date": "2025-06-10"}).text, "scan")
    shown, table = page["screens"][screen], page["table"]["values"]
    assert shown["tickers"] == expected["ticker"].to_list() != [] and "sma(close, 20)" in shown["columns"]
    means = dict(zip(table["ticker"], table["sma(close, 20)"], strict=True))
    assert [means[ticker] for ticker in shown["tickers"]] == pytest.approx(expected["sma(close, 20)"].to_list())


def test_a_saved_screen_shows_its_formulas_and_its_warning(home):
    columns = ["times(close<open, 5)", "sma(return_1d, 5)", "sma(volume, 5)", "-close / ago(close, 1)"]
    configure(home, f'[screens.own]\nwhere = "rsi > 0"\ncolumns = {columns}\n')
    with client_of(home) as site:
        page = site.get("/scan").text
    scan = embedded(page, "scan")
    forms = {each["title"]: each["form"] for each in scan["table"]["columns"]}
    assert scan["screens"]["own"]["columns"][-4:] == columns
    assert [forms[name] for name in columns] == ["count", "change", "large", "price"]
    assert re.findall(r'data-screen="(.+?)" hidden>\s*<p class="caution">RSI', page) == ["own"]


def test_each_example_of_the_help_runs(demo):
    examples = re.findall(r'href="(/scan\?where=[^"]+)"', demo.get("/scan").text)
    assert len(examples) == 7 and not [each for each in examples if 'id="mistake"' in demo.get(each).text]


@pytest.mark.parametrize("path", ["/scan", "/backtests"])
@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("close > sma_200", "did you mean sma(close, 200)?"),
        ("ticker IN (SELECT ticker FROM portfolio_snapshots)", "subquery"),
        ("rsi > avg(rsi) OVER ()", "window"),
        ("repeat(ticker, 9) = '</textarea>'", "repeat"),
        (" OR ".join(["rsi > 1"] * 300), "characters"),
    ],
    ids=["word", "subquery", "window", "function", "size"],
)
def test_a_mistake_is_told_beside_the_box_which_keeps_the_text(demo, path, where, message):
    reply = demo.get(path, params={"where": where})
    assert message in mistake(reply) and 'id="verdict"' not in reply.text
    assert html.unescape(re.search(">([^<>]*)</textarea>", reply.text)[1]) == where
    assert path != "/scan" or embedded(reply.text, "scan")["screens"][""]["tickers"] == []


@pytest.mark.parametrize("path", ["scan", "backtests"])
def test_a_condition_that_takes_too_long_is_stopped(demo, monkeypatch, path):
    def endless(published, *_, **__):
        published.db.value("SELECT max(hash(range)) FROM range(1000000000000000)")

    monkeypatch.setattr(typed, "SECONDS", {"scan": 0.1, "backtest": 0.1})
    with mock.patch.multiple(typed, scan_universe=endless, backtest=endless):
        assert "stopped after 0.1 seconds" in mistake(demo.get(f"/{path}", params={"where": "adx > 1"}))


def test_typed_questions_take_turns_and_hold_up_no_other_page(demo):
    running, has_begun, may_end, most = [], threading.Event(), threading.Event(), []

    def held(*args, **kwargs):
        running.append(1)
        most.append(len(running))
        has_begun.set()
        may_end.wait(120)
        running.pop()
        return scan_universe(*args, **kwargs)

    with mock.patch.object(typed, "scan_universe", held), ThreadPoolExecutor(6) as pool:
        asked = [pool.submit(demo.get, "/scan", params={"where": f"adx > {number}.5"}) for number in range(6)]
        try:
            assert has_begun.wait(120) and [demo.get(path).status_code for path in ("/run", "/scan")] == [200, 200]
        finally:
            may_end.set()
        assert [each.result().status_code for each in asked] == [200] * 6 and most == [1] * 6


def test_typed_answers_are_kept_by_their_size_and_push_no_other_out(odd_home):
    worked_out = []

    def answer(published, megabytes):
        worked_out.append(megabytes)
        return mock.NonCallableMock(rows=mock.Mock(pl.DataFrame, estimated_size=lambda: megabytes * 10**6))

    with read_published(odd_home) as published:
        context = PageContext(published, typed_cache=new_cache(by_size))
        context.ask(answer, 0)
        for megabytes in (200, 200, 100, 200, 300, 300):
            context.ask_typed(answer, megabytes)
        context.ask(answer, 0)
    assert worked_out == [0, 200, 100, 200, 300]


@pytest.mark.parametrize(
    ("screen", "where", "is_large"),
    [
        (None, "name <> 'a \"b\" \\n ''c'' \N{SNOWMAN}\N{ROCKET}\x7f\t' -- it's \"\"\" {m}\nOR rsi > 0 -- \\", False),
        (None, "rsi > 0", True),
        (None, ABOVE, False),
        ("conviction", f"{ABOVE} OR adx > 1 -- why", False),
    ],
)
def test_the_copied_settings_are_the_same_screen(home, monkeypatch, screen, where, is_large):
    monkeypatch.setattr(selection, "LARGE_UNIVERSE", 1 if is_large else 200)
    configure(home, taken := '[screens.mine-1]\nwhere = "false"\n')
    with read_published(home) as published:
        settings = typed.typed_scan(published, screen, where, ODD_DAY).settings
        expected = scan_universe(published, screen, where=where)
    assert where in tomllib.loads(settings)["screens"]["mine-2"]["where"]
    (home / "regimes.toml").write_text(taken + settings, encoding="utf-8")
    with read_published(home) as published:
        pasted = scan_universe(published, "mine-2")
    assert pasted.rows["ticker"].to_list() == expected.rows["ticker"].to_list() != []
    assert pasted.selection.screen.side == expected.selection.screen.side
    assert pasted.selection.includes_carried == expected.selection.includes_carried
    assert ("is_liquid" in pasted.selection.text) == expected.selection.is_tradable_only == is_large
    assert set(expected.selection.figures) <= set(pasted.rows.columns)


def test_a_backtest_is_the_commands_and_counts_once_even_from_the_cache(home):
    exits = {"stop": "2atr", "target": "5%", "trail": "4%"}
    flags = [part for name, given in exits.items() for part in (f"--{name}", given)]
    with client_of(home) as site:
        first = site.get("/backtests", params={"where": ABOVE, **exits})
        said = regimes("backtest", "--where", ABOVE, *flags, "--home", home).out
        assert tries(first) == 1 and "tried 1 variant " in " ".join(said.split())
        assert tries(site.get("/backtests", params={"screen": "changes"})) == 2
        with mock.patch.object(typed, "backtest", side_effect=AssertionError):
            assert tries(site.get("/backtests", params={"where": ABOVE, **exits})) == 2
            (home / "work/backtests.jsonl").unlink()
            (home / "work/backtests.jsonl").mkdir()
            assert tries(site.get("/backtests", params={"where": ABOVE, **exits})) == 1
        # Nothing can be written there now, even by root.
        assert tries(site.get("/backtests", params={"screen": "changes", "hold": 5})) == 1


def test_another_site_can_start_no_work_and_count_no_try(home):
    before = fingerprint(home)
    foreign = [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Referer": "http://127.0.0.1:1/"},
        {"Host": "desk.lan"},
        {"Host": "desk.lan", "Referer": "http://desk.lan.example.test/"},
    ]
    own = [{"Sec-Fetch-Site": "none"}, {"Host": "desk.lan", "Referer": "http://desk.lan/scan"}]
    costly = ("/backtests?screen=changes", "/backtests?where=rsi<50", "/scan?where=rsi<50", "/?date=2023-12-01")
    with client_of(home, "desk.lan") as site:
        assert {site.get(path, headers=each).status_code for path in costly for each in foreign} == {403}
        assert fingerprint(home) == before and not (home / "work/backtests.jsonl").exists()
        assert {site.get("/scan?screen=dips", headers=each).status_code for each in foreign} == {200}
        assert [tries(site.get(costly[0], headers=each)) for each in own] == [1, 1]
