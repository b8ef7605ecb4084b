"""A preview is held against a home that was really run with the same settings."""

import json
import shutil

import pytest
from pytest import approx

from regimes.tasks.queries import open_home, preview
from support.bars import market
from support.homes import configure, fingerprint, query, regimes, run

CHANGES = {
    "regime.adx_threshold": 12,
    "regime.adx_smoothing": "ema",
    "macro.own_voters.mine.symbol": "A",
    "macro.own_voters.mine.risk_off_above": 0,
    "macro.own_voters.mine.weight": 0.7,
}


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    old, new = (tmp_path_factory.mktemp("preview") / name for name in ("old", "new"))
    (dates := old.with_name("earnings.csv")).write_text("ticker,date\nB,2023-10-26\nB,2024-01-25\n")
    run(old, market(*"ABCDEF", "SPY", bars=200), earnings=[dates])
    shutil.copytree(old, new)
    configure(new, "\n".join(f"{key} = {json.dumps(value)}" for key, value in CHANGES.items()))
    run(new)
    return old, new


def test_a_preview_foretells_the_run_and_changes_nothing(homes):
    before = fingerprint(homes[0])
    result = regimes(
        "preview", *(f"{key}={value}" for key, value in CHANGES.items()), "--home", homes[0], "--format", "json"
    )
    assert fingerprint(homes[0]) == before
    found = json.loads(result.out)
    revised = query(
        homes[1],
        "SELECT coalesce(ticker, '(market)'), label, old_value, new_value "
        "FROM label_revisions WHERE date = '2024-03-08'",
    ).rows()
    today = {tuple(row.values()) for row in found["today"]}
    assert today - {("(market)", "mine_signal", None, "risk_off")} == set(revised)
    assert "regime" in {row[1] for row in revised}
    for side, home in zip(("now", "preview"), homes, strict=True):
        for label, table in (("regime", "member_snapshots"), ("market_regime", "macro_snapshots")):
            counts = f"SELECT {label}, count(*) / sum(count(*)) OVER () FROM {table} WHERE {label} NOT NULL GROUP BY 1"
            shares = {row["state"]: row[side] for row in found["shares"] if row["label"] == label and row[side]}
            assert shares == approx(dict(query(home, counts).rows()))
        rate = (
            "SELECT 365.25 * count(*) FILTER (regime <> previous_regime) / sum(date - previous_date) FROM regime_steps"
        )
        assert found["changes_a_year"][0][side] == approx(query(home, rate).item())


def test_an_own_voter_is_in_the_verdict_with_its_age(homes):
    verdict = open_home(homes[1]).verdict()
    assert any(line.startswith("Mine risk_off: A is ") for line in verdict.economic_assessment.macro_headwinds)
    assert {one.input: one.age_days for one in verdict.inputs}["A"] == 0


def test_a_large_universe_is_sampled_but_todays_labels_are_all_there(homes, monkeypatch):
    whole = open_home(homes[0]).preview(CHANGES)
    monkeypatch.setattr(preview, "_SAMPLE_BARS", 500)
    part = open_home(homes[0]).preview(CHANGES)
    assert (whole.sampled, part.sampled) == (None, 3)
    assert part.today.equals(whole.today)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("regime.adx_treshold=30", "did you mean adx_threshold"),
        ("regime.adx_threshold=high", "valid number"),
        ("regime.window.x=1", "has no keys"),
        ("alerts.market=true", "change no stored label"),
        ("30", "KEY=VALUE"),
    ],
)
def test_bad_input(homes, argument, cause):
    result = regimes("preview", argument, "--home", homes[0])
    assert (result.code, cause in result.err) == (2, True), result.err
