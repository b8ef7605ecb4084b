import csv
import io
import json
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.backtest.edge import AgainstRandom
from regimes.core.errors import BadInputError
from regimes.tasks.queries import open_home, past_days
from regimes.tasks.queries.backtest.question import backtest
from regimes.tasks.queries.scan import selection
from support.backtests import cautions
from support.bars import PRICES, market, sessions, where
from support.homes import query, regimes, run
from support.pages import embedded

DAYS = sessions(400)
CUT = DAYS[330]
UNIVERSE = f"""ticker,start_date,end_date
SPY,,
A,,
B,,
GONE,,
HOLES,,
JOINS,{DAYS[200]},
LEAVES,,{DAYS[250]}
"""


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """The same market, whole and cut at a date."""
    folder, date, ticker = tmp_path_factory.mktemp("backtest"), pl.col("date"), pl.col("ticker")
    bars = market("A", "B", "GONE", "HOLES", "JOINS", "LEAVES", "SPY", bars=400).remove(
        ((ticker == "GONE") & (date > DAYS[280])) | ((ticker == "HOLES") & date.is_between(DAYS[150], DAYS[153]))
    )
    is_frozen = (ticker == "B") & date.is_between(DAYS[100], DAYS[130])
    bars = where(bars, is_frozen, **dict.fromkeys(PRICES, bars.filter(ticker="B")["close"][99]), volume=0.0)
    (folder / "universe.csv").write_text(UNIVERSE)
    for name, last in (("whole", DAYS[-1]), ("cut", CUT)):
        run(folder / name, bars, universe=folder / "universe.csv", as_of=last)
    return folder / "whole", folder / "cut"


@pytest.mark.parametrize(
    "rules",
    [
        {"where": "rsi < 50"},
        {"screen": "conviction", "max_positions": 2, "stop": 0.05, "exit_where": "regime <> previous_regime"},
        {"where": "relative_strength > 40 OR market_regime = 'risk_on'", "short": True, "hold": 4},
    ],
)
def test_cutting_the_home_changes_no_trade_that_closed_before(homes, rules):
    whole, cut = (open_home(home).backtest(**rules, remember=False) for home in homes)
    assert len(whole.trades) > len(cut.trades) > 20
    assert_frame_equal(
        cut.trades, whole.trades.filter(pl.col("exit_date") <= CUT).with_columns(cut.trades["baseline_return"])
    )
    assert_frame_equal(cut.equity, whole.equity.filter(pl.col("date") <= CUT))
    assert_frame_equal(cut.trades, open_home(homes[0]).backtest(**rules, end=CUT, remember=False).trades)


def test_only_that_days_members_are_bought_whatever_the_batches(homes, monkeypatch):
    ask = {"where": "rsi > 0", "hold": 3, "max_positions": 9, "sort": "adx", "remember": False}
    result = open_home(homes[0]).backtest(**ask)
    signals = result.trades.group_by("ticker").agg(first=pl.min("signal_date"), last=pl.max("signal_date"))
    spans = signals.rows_by_key("ticker", unique=True)
    assert result.trades.filter(pl.col("signal_date").is_between(DAYS[105], DAYS[130]), ticker="B").is_empty()
    assert spans["JOINS"][0] == DAYS[200]
    assert DAYS[248] <= spans["LEAVES"][1] <= DAYS[250]
    assert result.trades.filter(exit_reason="stopped_trading").select("ticker", "exit_date").rows() == [
        ("GONE", DAYS[280])
    ]
    assert (result.tickers, result.departed) == (7, 2)
    assert "survivors" not in cautions(result)
    monkeypatch.setattr(past_days, "_BATCH_BARS", 900)
    assert_frame_equal(open_home(homes[0]).backtest(**ask).trades, result.trades)


def test_a_condition_sees_what_a_scan_saw_on_that_day(demo):
    day = demo.db.value("SELECT date FROM macro_snapshots ORDER BY date DESC LIMIT 1 OFFSET 30")
    scan = demo.db.frame("FROM scan_as_of($day) WHERE NOT is_stale AND date = $day", day=day).drop("close", "volume")
    joined = [name for name in scan.columns if name not in demo.db.connection.table("regime_snapshots").columns]
    fingerprint = f"md5(concat_ws('|', ticker, date, rsi, {', '.join(joined)}))"
    seen = demo.db.value(f"SELECT list({fingerprint}) FROM scan", scan=scan)
    result = backtest(demo, where=f"{fingerprint} IN {tuple(seen)}", start=day, remember=False)
    assert sorted(result.trades["ticker"]) == sorted(scan["ticker"])
    assert len(scan) > 10


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("forward_return_21 > 0", "looks ahead"),
        ("forward_returns.forward_return_5 > 0", "looks ahead"),
        ("(ticker, date) IN (SELECT ticker, date FROM forward_returns WHERE forward_return_5 > 0)", "look ahead"),
        ("EXISTS (FROM prices)", "look ahead"),
        ("rsi < (SELECT avg(rsi) FROM scan)", "look ahead"),
        ("lead(rsi) OVER (PARTITION BY ticker ORDER BY date) > rsi", "look ahead"),
        ("rsi < avg(rsi) OVER ()", "look ahead"),
        ("rsi < avg(rsi)", "did you mean sma"),
        ('abs("Close") < 5', "later split"),
        ("volume > 1e6", "later split"),
        ("COLUMNS('clo.*') < 5", "later split"),
        ("date > today() - 300", "not the same"),
        ("random() < 0.1", "not the same"),
        ("true) FROM forward_returns WHERE (true", "syntax error"),
        ("true); SELECT (1", "syntax error"),
        ("rsii < 30", "did you mean rsi"),
        ("regime = volatile", "single quotes"),
        ("rsi <", "syntax error"),
        pytest.param("rsi" + " + 1" * 600 + " > 0", "nested more deeply", id="deep"),
    ],
)
@pytest.mark.parametrize("place", ["where", "exit_where", "sort"])
def test_sql_that_could_look_ahead_is_refused(demo, sql, cause, place):
    with pytest.raises(BadInputError, match=cause):
        backtest(demo, "conviction", max_positions=3, start=demo.date, remember=False, **{place: sql})


def test_text_that_only_mentions_the_future_is_no_look_ahead(demo):
    result = backtest(demo, where="ticker <> 'forward_returns; close' -- a remark", remember=False)
    assert len(result.trades) > 100
    assert "survivors only" in cautions(result)


def test_the_verdict_owns_up_to_named_tickers(homes):
    named, plain = (open_home(homes[0]).backtest(where=sql, remember=False) for sql in ("ticker = 'A'", "rsi < 50"))
    assert ["names tickers" in cautions(each) for each in (named, plain)] == [True, False]
    edge = replace(plain.edge, call=AgainstRandom.NO_EVIDENCE, excess=-1e-6, low=-0.01, high=0.01)
    unproven = replace(plain, edge=edge)
    assert "The difference is +0.00% a trade" in unproven.verdict()


def test_a_condition_on_the_market_owns_up_to_revised_inflation(real_home):
    conditions = ("market_regime = 'risk_on'", "adx > 60")
    results = (open_home(real_home).backtest(where=sql, start="2024-02-01", remember=False) for sql in conditions)
    assert ["later revisions" in cautions(each) for each in results] == [True, False]


def test_illiquid_trades_are_pointed_out(demo):
    result = backtest(demo, "conviction", start=demo.date.replace(year=demo.date.year - 1, day=1), remember=False)
    assert "not liquid" not in cautions(result)
    odd = result.trades.head(4).with_columns(is_liquid=pl.Series([True, False, True, True]))
    assert "25% of the trades were in tickers that were not liquid" in cautions(replace(result, trades=odd))


def test_the_command_counts_variants_and_keeps_data_apart_from_words(homes, tmp_path):
    def ask(condition, *flags):
        result = regimes("backtest", "--home", homes[0], "--where", condition, *flags)
        assert result.code == 0, result.err
        return result

    first = ask("rsi < 45 AND ticker <> '</script><b>'", "--html", tmp_path / "page.html")
    assert first.out.startswith(("No evidence", "Too few"))
    assert "tried 1 variant " in first.out
    page = (tmp_path / "page.html").read_text("utf-8")
    assert any(embedded(page, "curve")["series"]["benchmark"])
    assert "</script><b>" not in page
    listed = ask("rsi < 40", "--trades", "--format", "csv")
    assert "tried 2 variants" in listed.err
    trades = list(csv.DictReader(io.StringIO(listed.out)))
    assert list(trades[0])[:5] == ["ticker", "signal_date", "entry_date", "exit_date", "net_return"]
    document = json.loads(ask("rsi<40", "--format", "json").out)
    assert (document["variants"], document["edge"]["trades"]) == (2, len(trades))
    labelled = query(homes[0], "SELECT ticker, date::VARCHAR, regime FROM regime_snapshots WHERE rsi < 40").rows()
    assert {(row["ticker"], row["signal_date"], row["regime"]) for row in trades} <= set(labelled)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "name a screen"),
        (("dipz",), "did you mean dips"),
        (("dips", "--from", "2024-01-02", "--to", "2023-01-02"), "is after"),
        (("dips", "--to", "1990-01-02"), "they run from"),
        (("dips", "--stop", "8"), "type 8% or 0.08"),
        (("dips", "--html", "regimes.duckdb"), "ends in .html"),
    ],
)
def test_bad_input(homes, flags, cause):
    result = regimes("backtest", "--home", homes[0], *flags)
    assert (result.code, cause in result.err) == (2, True), result.err


def test_tradable_narrows_the_random_picks_too(homes, monkeypatch):
    monkeypatch.setattr(selection, "TRADABLE", "ticker = 'A'")
    trades = open_home(homes[0]).backtest(where="rsi < 50", tradable=True, remember=False).trades
    assert set(trades["ticker"]) == {"A"}
    assert trades["baseline_return"].to_list() == trades["net_return"].to_list()
