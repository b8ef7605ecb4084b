"""The questions, asked of one web server by its OpenAPI description, and of one `regimes mcp` by the SDK's client."""

import json
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace

import pytest
from anyio.from_thread import start_blocking_portal
from jsonschema import Draft202012Validator
from mcp import Client, MCPError, StdioServerParameters

from regimes.tasks.api import questions
from regimes.tasks.home import Home
from regimes.tasks.home.journal import amend
from regimes.tasks.queries import health, typed
from regimes.tasks.queries.readers import Readers
from support.homes import COMMAND, query, regimes
from support.pages import ODD_DAY, TICKER, client_of

DAY = str(ODD_DAY)
SHARED = {"verdict", "scan", "explain", "history", "backtest", "study", "screens", "columns", "status"}
HELD = '[screens.held]\nwhere = "ticker IN (SELECT ticker FROM portfolio_snapshots)"\n'
BROWSER = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"}


@pytest.fixture(scope="module")
def home(odd_home, tmp_path_factory):
    copy = shutil.copytree(odd_home, tmp_path_factory.mktemp("api") / "home")
    with (copy / "regimes.toml").open("a") as file:
        file.write(HELD)
    return copy


class Described:
    """It knows nothing but the description, which each request and each reply must fit."""

    def __init__(self, client):
        self.client = client
        self.read_description()

    def read_description(self):
        self.description = self.client.get("/api/openapi.json").json()

    def operations(self):
        return {item["get"]["operationId"]: (path, item["get"]) for path, item in self.description["paths"].items()}

    def __call__(self, question, **given):
        path, operation = self.operations()[question]
        parameters = {each["name"]: each for each in operation.get("parameters", ())}
        assert {name for name, each in parameters.items() if each["required"]} <= given.keys()
        for name, value in given.items():
            assert parameters[name]["in"] == "query"
            self.check(value, parameters[name]["schema"])
        reply = self.client.get(path, params=given)
        content = operation["responses"][str(reply.status_code)]["content"]
        self.check(reply.json(), content[reply.headers["content-type"]]["schema"])
        return reply.status_code, reply.json()

    def check(self, value, schema):
        whole = schema | {"components": self.description["components"]}
        Draft202012Validator(whole, format_checker=Draft202012Validator.FORMAT_CHECKER).validate(value)


@pytest.fixture(scope="module")
def web(home):
    with client_of(home, "nas.example") as client:
        yield Described(client)


@pytest.fixture(scope="module")
def assistant(home):
    """The client checks each result against its tool's schema, and reports any line that is not the protocol's."""
    program, *arguments = COMMAND
    same = {"REGIMES_SCORECARD__RESAMPLES": "200", "POLARS_MAX_THREADS": "1"}
    server, strays = StdioServerParameters(command=program, args=[*arguments, "mcp", "--home", str(home)], env=same), []

    async def note(message):
        strays.extend([message] if isinstance(message, Exception) else [])

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, message_handler=note)) as client,
    ):
        yield SimpleNamespace(
            tools=lambda: {tool.name: tool for tool in portal.call(client.list_tools).tools},
            call=lambda question, **given: portal.call(client.call_tool, question, given),
        )
    assert strays == []


@contextmanager
def changed(path, change):
    before = path.read_bytes()
    path.write_bytes(change(before))
    try:
        yield
    finally:
        path.write_bytes(before)


@contextmanager
def allowing_holdings(home, web):
    try:
        with changed(home / "regimes.toml", lambda text: text + b"[api]\nholdings = true\n"):
            web.read_description()
            yield
    finally:
        web.read_description()


def printed(home, *words):
    result = regimes(*words, "--home", home, "--format", "json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def kinds(reply):
    return [each["kind"] for each in reply["warnings"]]


HISTORY = f"""
    SELECT ticker, date, close, rsi, is_stale, doubt, doubt_date FROM regime_snapshots JOIN prices USING (ticker, date)
    WHERE ticker = '{TICKER}' AND date >= '2023-12-20' ORDER BY date DESC
"""
MARKET = "SELECT date, vix, overdue_inputs FROM macro_snapshots WHERE date >= '2023-12-20' ORDER BY date DESC"
CASES = [
    ("verdict", {"ticker": "s"}, ["macro", "--ticker", "S"]),
    ("verdict", {"start": "2023-12-01"}, ["macro", "--from", "2023-12-01"]),
    ("verdict", {"at": "2024-01-02T09:00"}, ["macro", "--at", "2024-01-02T09:00"]),
    (
        "scan",
        {"where": "rsi > 0", "sort": "sma(rsi, 3) desc", "columns": "ticker, ago(adx, 1) AS x", "ticker": ["S", "CCC"]},
        ["scan", "--where=rsi > 0", "--sort=sma(rsi, 3) desc", "--columns=ticker, ago(adx, 1) AS x", "--ticker=S,CCC"],
    ),
    ("explain", {"ticker": TICKER}, ["explain", TICKER]),
    ("history", {"ticker": TICKER, "start": "2023-12-20", "columns": ["close", "rsi"]}, ["sql", HISTORY]),
    ("history", {"start": "2023-12-20", "columns": ["vix"]}, ["sql", MARKET]),
    (
        "backtest",
        {"where": "rsi < 45", "hold": 7, "stop": "2atr", "exit_where": "rsi > 55"},
        ["backtest", "--where=rsi < 45", "--hold=7", "--stop=2atr", "--exit-where=rsi > 55"],
    ),
    ("backtest", {"where": "rsi < 45", "trades": True, "limit": 500}, ["backtest", "--where=rsi < 45", "--trades"]),
    ("study", {"where": "rsi < 45", "by": "regime"}, ["study", "--where=rsi < 45", "--by=regime"]),
    ("screens", {}, ["scan", "--list"]),
    ("status", {}, ["status"]),
    ("holdings", {}, ["portfolio"]),
]


@pytest.mark.parametrize(("question", "given", "command"), CASES, ids=[case[0] for case in CASES])
def test_both_clients_get_what_the_command_prints(home, web, assistant, question, given, command):
    with allowing_holdings(home, web) if question in ("status", "holdings") else nullcontext():
        expected, (status, reply) = printed(home, *command), web(question, **given)
        result = assistant.call(question, **given)
    assert (status, result.is_error) == (200, False)
    assert reply["answer"] == expected != []
    assert reply == result.structured_content == json.loads(result.content[0].text)
    assert (reply["date"], reply["is_out_of_date"], reply["is_simulated"]) == (DAY, True, False)
    assert kinds(reply).count("out_of_date") == 1


def test_both_offer_the_one_list_with_every_parameter_described(web, assistant):
    description, operations, tools = web.description, web.operations(), assistant.tools()
    assert operations.keys() - {"health"} == tools.keys() == SHARED
    assert {case[0] for case in CASES} == SHARED - {"columns"} | {"holdings"}
    assert description["security"] == [{}, {"password": []}] and "holdings" not in json.dumps(description).lower()
    for name, tool in tools.items():
        meanings = {each["name"]: each["description"] for each in operations[name][1].get("parameters", ())}
        assert meanings == {key: each["description"] for key, each in tool.input_schema["properties"].items()}
        assert tool.annotations.read_only_hint and tool.description == operations[name][1]["description"]


def test_an_assistant_may_spell_out_every_default(assistant):
    tools = assistant.tools()
    for question in ("scan", "history"):
        defaults = {name: each["default"] for name, each in tools[question].input_schema["properties"].items()}
        spelt_out, bare = assistant.call(question, **defaults), assistant.call(question)
        assert None in defaults.values() and not bare.is_error and spelt_out.content == bare.content


def test_every_column_that_is_listed_can_be_scanned(home, web, assistant):
    _, reply = web("columns")
    assert reply == assistant.call("columns").structured_content
    meanings = {each["name"]: each["meaning"] for each in reply["answer"]["columns"]}
    assert {*query(home, "FROM latest_scan").columns, "open", "yield_curve_signal"} < meanings.keys()
    assert all(meanings.values()) and "mean_reverting" in meanings["regime"]
    names = [*meanings, *reply["answer"]["look_backs"]]
    for part in (names[:80], names[80:]):
        status, found = web("scan", columns=", ".join(part), limit=1)
        assert status == 200 and list(found["answer"][0]) == [*part, "is_out_of_date"]
    assert "rsi" in [each["name"] for each in web("columns", search="RSI")[1]["answer"]["columns"]]


def test_a_ticker_is_found_as_the_search_finds_it_and_the_reply_says_so(web):
    _, reply = web("scan", ticker=["$s", "ccc"], sort="ticker")
    assert [row["ticker"] for row in reply["answer"]] == ["CCC", "S"]
    assert reply["warnings"][kinds(reply).index("ticker_assumed")]["message"].endswith("read $s as S.")
    assert web("history", ticker="ups and downs", limit=1)[1]["answer"][0]["ticker"] == "S"


def test_rows_are_capped_and_the_pages_add_up(home, web, assistant):
    days = query(home, "SELECT date::VARCHAR FROM regime_snapshots WHERE ticker = 'S' ORDER BY 1 DESC").to_series()
    found, offset = [], 0
    while offset is not None:
        _, reply = web("history", ticker="S", offset=offset)
        assert len(reply["answer"]) <= 100 and (reply["page"]["total"], reply["page"]["is_cut"]) == (len(days), True)
        found, offset = found + [row["date"] for row in reply["answer"]], reply["page"]["next_offset"]
    assert found == days.to_list()
    assert len(assistant.call("history", ticker="S").structured_content["answer"]) == 20
    assert assistant.call("history", ticker="S", limit=501).is_error
    _, reply = web("status", limit=1)
    assert (len(reply["answer"]["runs"]), reply["page"]["totals"]) == (1, {"answer.runs": 2})
    _, reply = web("verdict", start="2023-06-01", limit=1)
    assert len(reply["answer"]["changes"]["turns"]) == 1 < reply["page"]["totals"]["answer.changes.turns"]
    assert web.client.get("/api/scan?ticker=").json()["answer"] == [] == printed(home, "scan", "--ticker", "")


def test_a_past_day_is_not_out_of_date_and_the_commands_say_when_theirs_is(home, web):
    _, reply = web("verdict", date="2023-12-24")
    assert (reply["date"], reply["is_out_of_date"], kinds(reply)[0]) == ("2023-12-22", False, "not_a_trading_day")
    assert [web("study", by="regime", end=end)[1]["is_out_of_date"] for end in (DAY, "2024-06-28")] == [False, True]
    for command in ("scan", "groups"):
        assert {row["is_out_of_date"] for row in printed(home, command)} == {True}
        assert {row["is_out_of_date"] for row in printed(home, command, "--date", "2023-12-22")} == {False}
    for command in (["scorecard", "--risk"], ["preview", "regime.adx_threshold=30"]):
        assert (document := printed(home, *command))["is_out_of_date"] and "out_of_date" in kinds(document)


SUBQUERY = "(SELECT max(value) FROM portfolio_snapshots)"
REFUSED = [
    ("scan", {"where": f"close > {SUBQUERY}"}, "no subquery"),
    ("scan", {"sort": SUBQUERY}, "no subquery"),
    ("scan", {"columns": f"all, {SUBQUERY}"}, "no subquery"),
    ("scan", {"columns": "repeat(ticker, 9)"}, "not among the functions"),
    ("scan", {"columns": ", ".join(f"ago(rsi, {bars})" for bars in range(1, 32))}, "look back 30 times"),
    ("backtest", {"screen": "dips", "exit_where": "repeat(ticker, 9) = ''"}, "not among the functions"),
    ("backtest", {"screen": "dips", "sort": "repeat(ticker, 9)", "max_positions": 1}, "not among the functions"),
    ("study", {"by": "repeat(ticker, 9)"}, "not among the functions"),
    ("history", {"ticker": "S", "columns": SUBQUERY}, "there is no column"),
    ("scan", {"screen": "HELD"}, "api.holdings"),
    ("scan", {"wher": "rsi > 50"}, "no parameter 'wher'; did you mean where?"),
    ("screens", {"limit": 1}, "no parameter 'limit'"),
    ("scan", {"date": 0}, "not a date such as"),
    ("scan", {"date": "1990-01-02"}, "before the published history"),
    ("explain", {}, "ticker: Field required"),
    ("backtest", {"screen": "dips", "start": DAY, "end": "2023-01-03"}, f"start {DAY} is after end 2023-01-03"),
    ("backtest", {"screen": "dips", "max_positions": 10**30}, "within the limit"),
]


@pytest.mark.parametrize(("question", "given", "cause"), REFUSED)
def test_bad_input_is_refused_alike(web, assistant, question, given, cause):
    reply, result = web.client.get(f"/api/{question}", params=given), assistant.call(question, **given)
    assert (reply.status_code, reply.json()["kind"], result.is_error) == (400, "bad_input", True)
    assert cause in reply.json()["error"] and reply.json() == json.loads(result.content[0].text)


def test_each_error_is_json_with_its_status(home, web, monkeypatch):
    def asked(path, method="GET"):
        reply = web.client.request(method, path)
        return reply.status_code, reply.json()["kind"]

    assert web("explain", ticker="ZZZ")[0] == 404 and asked("/api/history?ticker=ZZZ") == (404, "unknown_ticker")
    assert {asked(path) for path in ("/api", "/api/", "/api/scan/", "/api/sql", "/api/docs")} == {(404, "not_found")}
    assert asked("/api/scan", "POST") == (405, "wrong_method")
    assert asked("/api/scan?where=rsi>1&where=adx>1") == (400, "bad_input")
    with changed(home / "regimes.toml", lambda text: text + b"["):
        assert asked("/api/scan") == (500, "bad_settings") and web("health")[1]["is_out_of_date"]
    assert web.client.get("/api/health", headers={"Host": "other.example"}).json()["kind"] == "refused"
    with changed(home / "regimes.duckdb", lambda _: b"rubbish" * 5000):
        assert asked("/api/verdict") == (500, "damaged")
        assert (web("status")[0], web("health")[0], kinds(web("health")[1])) == (200, 503, ["unreadable_file"])
    monkeypatch.setitem(typed.SECONDS, "scan", 0)
    assert "stopped after 0 seconds" in web("scan", sort="sma(adx, 50)")[1]["error"]
    monkeypatch.setattr(questions, "explain_label", lambda *_, **__: {}["a secret"])
    status, reply = web("explain", ticker="S")
    assert (status, reply["kind"]) == (500, "fault") and "secret" not in reply["error"]


def test_holdings_are_absent_unless_allowed(home, web, assistant):
    assert web.client.get("/api/holdings").status_code == 404
    with pytest.raises(MCPError, match="no such tool"):
        assistant.call("holdings")
    journal = home / "work/runs.json"
    with changed(journal, bytes):
        rate = {"kind": "no_rate", "message": "No rate from NOPE to USD, which the book needs."}
        runs = json.loads(journal.read_text())
        journal.write_text(json.dumps([run | {"rate_warnings": [rate]} for run in runs]))
        amend(Home(home), [2], failures={"portfolio": "NOPE has no price"})
        (note := home / "work/undelivered-digest.txt").write_text("NOPE reached its stop")
        own, shared = printed(home, "status"), [web("status")[1], web("health")[1]]
        note.unlink()
    assert all("NOPE" in json.dumps(part) for part in (own["published"]["notes"], own["problems"], own["warnings"]))
    assert "NOPE" not in json.dumps(shared) and len(shared[0]["answer"]["problems"]) == len(own["problems"])
    with allowing_holdings(home, web):
        assert "holdings" in assistant.tools()
        assert {row["ticker"] for row in web("scan", screen="held")[1]["answer"]} == {"SPY", "S"}


def test_health_follows_status_from_no_run_to_a_new_file(home, web, demo_home, tmp_path, monkeypatch):
    status, reply = web("health")
    assert (status, reply["answer"]["problems"]) == (503, printed(home, "status")["problems"])
    with client_of(tmp_path) as client:
        new = Described(client)
        assert (new("health")[0], new("health")[1]["date"], new("status")[0]) == (503, None, 200)
        status, reply = new("scan")
        assert (status, reply["kind"]) == (503, "no_run_yet")
        (tmp_path / "regimes.duckdb").symlink_to(demo_home / "regimes.duckdb")
        for question, expected in (("health", 503), ("history", 200)):
            status, reply = new(question)
            assert (status, sorted(kinds(reply)), reply["is_simulated"]) == (
                expected,
                ["overdue_inputs", "simulated"],
                True,
            )
    monkeypatch.setattr(health, "due_date", lambda *_: ODD_DAY)
    status, reply = web("health")
    assert (status, reply["answer"]) == (200, {"is_healthy": True, "problems": []})
    assert web.client.head("/api/health").status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "nas.example"}, 200),
        ({"Host": "nas.example", "User-Agent": "Mozilla/5.0 (Windows NT 10.0) WindowsPowerShell/5.1"}, 200),
        ({"Host": "nas.example", "Referer": "http://nas.example/scan"} | BROWSER, 200),
        ({"Sec-Fetch-Site": "none"} | BROWSER, 200),
        ({"Sec-Fetch-Site": "cross-site"} | BROWSER, 403),
        ({"Host": "nas.example", "Referer": "http://other.example/"} | BROWSER, 403),
        ({"Host": "nas.example"} | BROWSER, 403),
    ],
)
def test_programs_are_answered_and_other_sites_pages_are_not(web, headers, status):
    reply = web.client.get("/api/columns?search=rsi", headers=headers)
    assert (reply.status_code, reply.json().get("kind", "refused")) == (status, "refused")


def test_costly_work_takes_turns_and_other_questions_do_not_wait(web, monkeypatch):
    inside, go_on, admitted, real = threading.Semaphore(0), threading.Event(), [], Readers.admitted

    def slow(*_, **__):
        inside.release()
        assert go_on.wait(60)
        raise questions.BadInputError("done")

    monkeypatch.setattr(questions, "typed_backtest", slow)
    monkeypatch.setattr(questions, "typed_study", slow)
    monkeypatch.setattr(Readers, "admitted", lambda self: admitted.append(self) or real(self))
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(partial(web.client.get, f"/api/{name}")) for name in ("backtest", "study") * 2]
        assert inside.acquire(timeout=60)
        status, so_far = web("screens")[0], len(admitted)
        go_on.set()
    assert (status, so_far, [each.result().json()["error"] for each in waiting]) == (200, 2, ["done"] * 4)


def test_the_command_names_the_extra_that_it_lacks(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    monkeypatch.delitem(sys.modules, "regimes.tasks.api.assistant", raising=False)
    result = regimes("mcp", "--home", home)
    assert (result.code, result.out) == (2, "") and "regimes[mcp]" in result.err
