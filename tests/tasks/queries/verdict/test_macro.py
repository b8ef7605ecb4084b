import csv
import datetime as dt
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from jsonschema import Draft202012Validator

from regimes.core.news.sentiment import NewsTone
from regimes.core.verdict.wording import verdict_text
from regimes.tasks.verdict import MacroVerdict, macro_verdict
from support.homes import configure, day, query, regimes, run

pytestmark = pytest.mark.usefixtures("kept_open")

DOCS = Path(__file__).parents[4] / "docs"
SCHEMA = json.loads((DOCS / "macro_verdict.schema.json").read_text())
VALIDATOR = Draft202012Validator(SCHEMA, format_checker=Draft202012Validator.FORMAT_CHECKER)
TICKER_FIELDS = ("cross_asset_alignment", "intermarket_divergence", "direction", "macro_stance", "conviction")


def at(home, text, ticker=None):
    return macro_verdict(home, at=dt.datetime.fromisoformat(text), ticker=ticker)


def kinds(verdict):
    return [notice.kind for notice in verdict.warnings]


def seen(verdict, name):
    return next(str(one.observation_date) for one in verdict.inputs if one.input == name)


def test_the_published_schema_is_the_models():
    Draft202012Validator.check_schema(SCHEMA)
    assert {"$schema": SCHEMA["$schema"], **MacroVerdict.model_json_schema(mode="serialization")} == SCHEMA


@pytest.mark.parametrize(
    "flags",
    ["", "--ticker AAA", "--ticker HALT", "--date 2023-01-03", "--at 2024-03-07T08:00", "--at 2029-01-01T09:00Z"],
)
def test_the_json_fits_the_schema(ask, home, flags):
    answer = ask("macro", "--home", home, *flags.split())
    VALIDATOR.validate(answer)
    assert set(answer) == set(SCHEMA["required"])
    assert not VALIDATOR.is_valid(answer | {"market_regime": "bull"})
    if "--ticker" not in flags:
        assert [answer[name] for name in (*TICKER_FIELDS, "technical")] == [None] * 6


def test_a_date_gives_the_stored_rows(ask, demo_home):
    answer = ask("macro", "--home", demo_home, "--date", "2022-04-14", "--ticker", "sim-tec1")
    flat = answer | answer["economic_assessment"] | answer["international_assessment"]
    stored = query(demo_home, "FROM macro_snapshots WHERE date = '2022-04-14'").row(0, named=True)
    shared = (stored.keys() & flat.keys()) - {"as_of", "session_context", "news_sentiment"}
    assert len(shared) >= 30
    assert {name: flat[name] for name in shared} == {name: stored[name] for name in shared}
    assert answer["as_of"] == "2022-04-14T18:00:00-04:00"
    row = query(demo_home, "FROM regime_snapshots WHERE date = '2022-04-14' AND ticker = 'SIM-TEC1'").row(0, named=True)
    assert [answer[name] for name in TICKER_FIELDS] == [row[name] for name in TICKER_FIELDS]
    assert answer["technical"]["strategies"]["mean_reversion"] == {
        "signal": row["mean_reversion_signal"],
        "confidence": row["mean_reversion_confidence"],
        "metrics": {"z_score": row["z_score"]},
    }


@pytest.mark.parametrize(
    ("date", "ticker"),
    [
        ("2024-03-08", "AAA"),
        ("2024-03-08", "HALT"),
        ("2023-11-24", "AAA"),
        ("2024-02-23", "7203.T"),
        ("2023-01-04", None),
    ],
)
def test_six_in_the_evening_equals_the_date(home, date, ticker):
    assert at(home, f"{date}T18:00", ticker) == macro_verdict(home, date=day(date), ticker=ticker)


def test_a_dead_feed_is_listed_at_an_instant_too(demo_home):
    verdict = at(demo_home, "2025-06-30T18:00")
    assert verdict == macro_verdict(demo_home)
    assert verdict.is_simulated
    assert kinds(verdict) == ["simulated", "overdue_inputs", "estimated_releases"]
    assert verdict.overdue_inputs == ("PCEPI",)


@pytest.mark.parametrize(
    ("instant", "ticker", "bar", "spy"),
    [
        ("2024-03-07T15:59", "AAA", "2024-03-06", "2024-03-06"),
        ("2024-03-07T21:00Z", "AAA", "2024-03-07", "2024-03-07"),
        ("2023-11-24T13:00", "AAA", "2023-11-24", "2023-11-24"),  # a half day
        ("2024-03-07T14:00+09:00", "7203.T", "2024-03-06", "2024-03-06"),
        ("2024-03-07T08:00", "7203.T", "2024-03-07", "2024-03-06"),
        ("2024-03-07T18:00", "BTC-USD", "2024-03-06", "2024-03-07"),
        ("2024-03-07T19:00", "BTC-USD", "2024-03-07", "2024-03-07"),
    ],
)
def test_only_closed_bars_count(home, instant, ticker, bar, spy):
    verdict = at(home, instant, ticker)
    assert (str(verdict.technical.price_date), seen(verdict, "SPY")) == (bar, spy)
    assert not verdict.is_out_of_date


def test_timing_against_spy_waits_for_spys_close(home):
    rows = query(home, "SELECT date, intermarket_divergence FROM regime_snapshots WHERE ticker = '7203.T' ORDER BY 1")
    label = pl.col("intermarket_divergence")
    date, tonight, before = rows.with_columns(before=label.shift()).filter(label != pl.col("before")).row(-1)
    assert at(home, f"{date}T08:00", "7203.T").intermarket_divergence == before
    assert at(home, f"{date}T18:00", "7203.T").intermarket_divergence == tonight


def test_conviction_follows_the_market_of_the_instant(home):
    stored = query(home, "FROM regime_snapshots WHERE ticker = 'AAA' AND macro_stance <> 'neutral' ORDER BY date")
    moved = 0
    for row in stored.filter(pl.col("date").dt.weekday() == 2).tail(4).to_dicts():
        verdict = at(home, f"{row['date'] + dt.timedelta(days=1)}T08:00", "AAA")
        agreement = {"risk_on": 1, "risk_off": -1}.get(verdict.market_regime, 0) * {"long": 1, "short": -1}[
            row["direction"]
        ]
        stance, slope = {1: ("supports", 0.25), 0: ("neutral", 0), -1: ("challenges", -0.5)}[agreement]
        expected = min(1, abs(row["technical_score"]) * (1 + slope * verdict.confidence / 100))
        assert (verdict.direction, verdict.macro_stance) == (row["direction"], stance)
        assert verdict.conviction == pytest.approx(expected, abs=2e-6)
        moved += verdict.conviction != row["conviction"]
    assert moved


@pytest.mark.parametrize(
    ("date", "shown", "warnings"),
    [
        ("2024-03-08", "2024-03-08", []),
        ("2024-02-19", "2024-02-16", ["not_a_trading_day"]),
        ("2024-03-10", "2024-03-08", ["not_a_trading_day"]),
        ("2024-03-11", "2024-03-08", ["out_of_date"]),
        ("2024-03-16", "2024-03-08", ["out_of_date"]),
        ("9999-12-31", "2024-03-08", ["out_of_date"]),
        (None, "2024-03-08", ["out_of_date"]),
    ],
)
def test_another_days_row_says_so(home, date, shown, warnings):
    verdict = macro_verdict(home, date=date and day(date))
    assert (str(verdict.as_of.date()), kinds(verdict)) == (shown, warnings)
    assert verdict.is_out_of_date == ("out_of_date" in warnings)


@pytest.mark.parametrize(("ticker", "is_behind"), [("BTC-USD", True), ("AAA", False)])
def test_a_weekend_is_unpublished_for_a_ticker_that_trades_then(ask, home, ticker, is_behind):
    for words in (("macro", "--ticker"), ("explain",)):
        assert ask(*words, ticker, "--home", home, "--date", "2024-03-10")["is_out_of_date"] is is_behind


def test_the_verdict_names_the_voters_that_it_lacks(home):
    # This home has no FRED series.
    sentence = "Left out of the vote, for want of data: yield curve, policy"
    assert sentence in macro_verdict(home).reasoning
    assert f"Missing     {sentence}" in regimes("macro", "--home", home).out


def test_an_instant_past_the_published_data_never_looks_current(home):
    morning, evening = at(home, "2024-03-11T08:00", "AAA"), at(home, "2024-03-11T16:00", "AAA")
    assert morning.is_out_of_date
    assert (kinds(morning), morning.technical.is_stale) == (["out_of_date"], False)
    assert (kinds(evening), evening.direction, evening.conviction) == (["out_of_date", "stale_ticker"], None, None)
    distant = at(home, "2040-01-03T12:00", "AAA")
    assert kinds(distant) == ["out_of_date", "stale_ticker", "fed_meetings", "overdue_inputs"]
    assert (distant.market_regime, distant.confidence, seen(distant, "SPY")) == (None, 0, "2024-03-08")


def test_a_run_before_the_rows_time_does_not_vouch_for_the_rest_of_the_evening(early_home):
    assert not at(early_home, "2024-03-08T17:00").is_out_of_date
    assert macro_verdict(early_home, date=day("2024-03-08")).is_out_of_date


def test_readers_use_the_settings_that_the_file_was_built_with(home, tmp_path):
    copy = shutil.copytree(home, tmp_path / "home")
    configure(copy, "[macro.markets]\nreturn_bars = 5\n")
    assert at(copy, "2024-03-07T08:00") == at(home, "2024-03-07T08:00")
    run(copy, as_of=day("2024-03-08"), allow_partial=True)
    configure(copy, "not even TOML")
    assert "over 5 bars" in at(copy, "2024-03-07T08:00").reasoning[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--date 2024-03-08 --at 2024-03-08T09:00", "not both"),
        ("--at 2024-03-08", "no time of day"),
        ("--at noon", "not a time"),
        ("--at 9999-12-31T23:00", "outside the years"),
        ("--at 2001-01-01T09:00", "begins on 2023-01-03"),
        ("--date 0001-01-01", "begins on 2023-01-03"),
        ("--ticker AAB", "did you mean AAA?"),
        ("--at 2024-03-08T09:00 --ticker GONE", "last bar was on 2023-10-27"),
    ],
)
def test_bad_questions_are_refused(home, flags, message):
    result = regimes("macro", "--home", home, *flags.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_the_table_and_the_csv_carry_the_warnings(demo_home):
    flags = ("macro", "--home", demo_home, "--date", "2025-07-01", "--ticker", "SIM-ENE5")
    table = regimes(*flags).out
    assert max(map(len, table.splitlines())) <= 80
    for words in ("simulated", "Nothing is published for 2025-07-01", "no bar since 2025-06-25", "PCEPI"):
        assert words in table
    (row,) = csv.DictReader(io.StringIO(regimes(*flags, "--format", "csv").out))
    assert (row["is_out_of_date"], row["technical.is_stale"], row["conviction"]) == ("true", "true", "")
    assert json.loads(row["overdue_inputs"]) == ["PCEPI"]


def test_the_session_is_told_for_an_instant_and_not_for_a_stored_row(home):
    stored, full, instant = (
        regimes("macro", "--home", home, *flags).out for flags in ([], ["--full"], ["--at", "2024-03-07T08:00"])
    )
    for title in ("\nSession", "\nAbroad"):
        assert [title in text for text in (stored, full, instant)] == [False, True, True]
    assert ["none had been collected" in text for text in (stored, full)] == [False, True]


@pytest.mark.parametrize(
    ("tone", "concerns", "has_room"),
    [("neutral", ("earnings",), False), ("neutral", ("war",), True), ("bearish", (), True), ("mixed", (), True)],
)
def test_news_gets_room_when_it_matters(demo_home, tone, concerns, has_room):
    verdict = macro_verdict(demo_home)
    told = {"overall": NewsTone(tone), "major_concerns": concerns, "key_themes": ("oil",), "headline_count": 9}
    verdict = verdict.model_copy(update={"news_sentiment": verdict.news_sentiment.model_copy(update=told)})
    text = verdict_text(verdict)
    assert "from 9 headlines" in text and ("themes: oil" in text) == has_room
    assert "themes: oil" in verdict_text(verdict, in_full=True)


def test_a_quiet_verdict_still_tells_of_every_doubt(demo_home):
    verdict = macro_verdict(demo_home, ticker="SIM-ENE5")
    text = " ".join(verdict_text(verdict, is_stored=True).split())
    assert kinds(verdict) == ["simulated", "stale_ticker", "overdue_inputs", "estimated_releases"]
    assert all(warning.message in text for warning in verdict.warnings[:3])
    assert "estimated release times" in text.partition("Inputs")[2]
    read_back = MacroVerdict.model_validate_json(verdict.model_dump_json())
    assert read_back.model_dump() == verdict.model_dump()


def test_a_stored_answer_loads_nothing_heavy(home):
    script = (
        "import sys; from regimes.cli.app import app\n"
        "for words in ('macro --ticker AAA', 'explain AAA'):\n"
        "    app([*words.split(), '--home', sys.argv[1]], standalone_mode=False)\n"
        "sys.exit(' '.join({'prefect', 'great_expectations', 'yfinance', 'pandas'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script, home], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_manuals_example_runs(demo_home):
    example = re.search(r"```python\n(.*?)```", (DOCS / "macro.md").read_text(), re.DOTALL)[1]
    defined = {}
    exec(example.replace('"regimes-demo"', repr(str(demo_home))), defined)
    assert defined["verdict"].session_context.session == "pre_market"
    assert defined["why"].date == day("2022-04-14")


def test_junes_cpi_is_known_from_half_past_eight(ask, real_home):
    before, after = at(real_home, "2022-07-13T08:00:00-04:00"), at(real_home, "2022-07-13T08:30")
    assert (before.session_context.session, before.international_assessment.relevance) == ("pre_market", "high")
    assert (seen(before, "CPIAUCSL"), seen(after, "CPIAUCSL")) == ("2022-05-01", "2022-06-01")
    assert after.economic_assessment.cpi_yoy == pytest.approx(9.0, abs=0.05)
    answer = ask("macro", "--home", real_home, "--at", "2022-07-13T08:00", "--ticker", "AAPL")
    VALIDATOR.validate(answer)
    assert answer["news_sentiment"]["headlines"]


def test_the_crash_of_march_2020(real_home):
    friday, monday = (macro_verdict(real_home, date=day(date), ticker="AAPL") for date in ("2020-03-13", "2020-03-16"))
    assert (monday.market_regime, monday.cross_asset_alignment) == ("risk_off", "aligned")
    assert monday == at(real_home, "2020-03-16T18:00", "AAPL")
    assert any("2020-03-15" in card.evidence for card in monday.wild_cards if card.kind == "fed")
    for earlier in (friday, at(real_home, "2020-03-15T12:00")):
        assert not any("Unscheduled" in card.evidence for card in earlier.wild_cards)


def test_a_bullish_ticker_in_a_falling_market_stays_long_with_less_conviction(real_home):
    ticker, date = query(
        real_home,
        "SELECT ticker, date FROM regime_snapshots JOIN macro_snapshots USING (date) "
        "WHERE technical_signal = 'bullish' AND market_regime = 'risk_off' AND date >= '2020-03-16' ORDER BY 2, 1",
    ).row(0)
    verdict = macro_verdict(real_home, date=date, ticker=ticker)
    assert (verdict.direction, verdict.macro_stance) == ("long", "challenges")
    assert verdict.conviction == pytest.approx(verdict.technical.score * (1 - verdict.confidence / 200), abs=2e-6)


def test_the_carry_trade_unwinds_in_august_2024(real_data, tmp_path):
    prices = [real_data / "market/prices" / name for name in ("context.parquet", "etfs.parquet")]
    bars = pl.concat(map(pl.read_parquet, prices), how="diagonal_relaxed").filter(pl.col("date") >= day("2024-01-01"))
    run(tmp_path / "home", bars, as_of=day("2024-08-05"), tickers=["SPY"])

    def liquidity(verdict):
        return [card.evidence.partition(" from")[0] for card in verdict.wild_cards if card.kind == "liquidity"]

    # Friday's settled bar hides its close, so its move shows only in Monday's.
    assert liquidity(macro_verdict(tmp_path / "home", date=day("2024-08-02"))) == []
    assert liquidity(at(tmp_path / "home", "2024-08-05T08:00")) == []
    assert liquidity(macro_verdict(tmp_path / "home", date=day("2024-08-05"))) == ["VIX +64.90%", "Yen +5.88%"]
