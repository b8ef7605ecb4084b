"""Each view against a plain loop over the tables."""

import json
import math
import shutil
from collections import Counter, defaultdict
from itertools import groupby, pairwise

import duckdb
import pytest

from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.search import scan_universe
from support.bars import sessions
from support.homes import day, query, regimes

LEFT_STAYS = [(day("2022-06-01"), day("2022-12-30")), (day("2023-06-01"), day("2023-12-29"))]


def stay(row):
    """Which stay in the universe a row falls in, if any."""
    if row["ticker"] != "LEFT":
        return "always"
    return next((span for span in LEFT_STAYS if span[0] <= row["date"] <= span[1]), None)


def histories(home, relation):
    found = []
    for row in query(home, f"FROM {relation} ORDER BY ticker, date").to_dicts():
        last = found[-1][-1] if found else None
        if not last or last["ticker"] != row["ticker"] or (row["date"] - last["date"]).days > 365:
            found.append([])
        found[-1].append(row)
    return found


@pytest.fixture(scope="module")
def labelled(awkward_home):
    found = histories(awkward_home, "regime_snapshots WHERE date = price_date")
    assert [history[0]["ticker"] for history in found].count("REBORN") == 2
    return found


def rows(home, sql):
    return Counter(query(home, sql).rows())


def test_changes_and_transitions(awkward_home, labelled):
    steps = [(old, new) for history in labelled for old, new in pairwise(history) if stay(new)]
    assert rows(awkward_home, "SELECT ticker, date, previous_date, previous_regime, regime FROM regime_changes") == (
        Counter(
            (new["ticker"], new["date"], old["date"], old["regime"], new["regime"])
            for old, new in steps
            if old["regime"] != new["regime"]
        )
    )
    pairs, origins = Counter((a["regime"], b["regime"]) for a, b in steps), Counter(a["regime"] for a, _ in steps)
    assert rows(awkward_home, "FROM regime_transitions") == Counter(
        (old, new, count, count / origins[old]) for (old, new), count in pairs.items()
    )


def test_spells(awkward_home, labelled):
    expected = Counter()
    for member_rows in (list(group) for history in labelled for key, group in groupby(history, stay) if key):
        spells = [list(group) for _, group in groupby(member_rows, lambda row: row["regime"])]
        regimes = [None, *(spell[0]["regime"] for spell in spells), None]
        for spell, before, own, after in zip(spells, regimes, regimes[1:], regimes[2:], strict=False):
            expected[spell[0]["ticker"], own, spell[0]["date"], spell[-1]["date"], len(spell), before, after] += 1
    assert rows(awkward_home, "FROM regime_spells") == expected


@pytest.mark.parametrize("view", ["breadth_daily", "breadth_by_sector"])
def test_breadth(awkward_home, labelled, view):
    sectors, groups = dict(query(awkward_home, "SELECT ticker, sector FROM tickers").rows()), defaultdict(list)
    us_days = set(sessions(700, day("2024-05-06")))
    for row in (row for history in labelled for row in history if stay(row) and row["date"] in us_days):
        groups[row["date"], None if view == "breadth_daily" else sectors[row["ticker"]] or "unknown"].append(row)
    found = query(awkward_home, f"FROM {view}").to_dicts()
    assert len(found) == len(groups)
    for row in found:
        assert row.pop("is_us_trading_day") and row.pop("is_market_day")
        members = groups[row.pop("date"), row.pop("sector", None)]
        labels = Counter(member[name] for member in members for name in ("regime", "technical_signal"))
        labels.update(f"{member['trend_direction']}trend" for member in members)
        assert row.pop("tickers") == len(members)
        for end in ("high", "low"):
            assert row.pop(f"new_{end}s") == sum(member[f"is_new_{end}"] is True for member in members)
        for mean in ("above_mean_50", "above_mean_200"):
            known = [member[f"is_{mean}"] for member in members if member[f"is_{mean}"] is not None]
            assert row.pop(f"{mean}_share") == (pytest.approx(sum(known) / len(known)) if known else None)
        assert row == pytest.approx({name: labels[name.removesuffix("_share")] / len(members) for name in row})


@pytest.mark.parametrize("date", ["2020-03-16", "2020-08-31", "2024-03-08"])
def test_what_breadth_counts_is_what_the_screens_find(real_home, date):
    screens = {
        "is_new_high": {"screen": "new-highs"},
        "is_new_low": {"screen": "new-lows"},
        "is_above_mean_200": {"where": "close > sma(close, 200)"},
    }
    stored = query(real_home, f"FROM scan_as_of('{date}') WHERE NOT is_stale AND is_trading")
    stored = stored.filter(stored["doubt"].ne_missing("possible_split"))
    with read_published(real_home) as published:
        for flag, asked in screens.items():
            found = scan_universe(published, date=day(date), tradable=False, **asked).rows
            assert sorted(found["ticker"]) == sorted(stored.filter(flag)["ticker"]), flag
    assert stored["is_new_high"].sum() + stored["is_new_low"].sum() > 10


def test_forward_returns_start_at_the_next_close_and_stop_at_a_break(awkward_home):
    expected, returns = {}, "ticker, date, entry_date, COLUMNS('forward_return')"
    for bars in histories(awkward_home, "prices"):
        closes = [bar["adj_close"] for bar in bars]
        for at, bar in enumerate(bars):
            if at >= 60 and stay(bar):
                expected[bar["ticker"], bar["date"]] = (
                    bars[at + 1]["date"] if at + 1 < len(bars) else None,
                    *(closes[at + 1 + n] / closes[at + 1] - 1 if at + 1 + n < len(bars) else None for n in (5, 21, 63)),
                )
    assert rows(awkward_home, f"SELECT {returns} FROM forward_returns") == Counter(
        (*key, *values) for key, values in expected.items()
    )
    first, last = day("2023-03-01"), day("2023-06-30")
    assert rows(awkward_home, f"SELECT {returns} FROM forward_between('{first}', '{last}')") == Counter(
        (*key, *values) for key, values in expected.items() if first <= key[1] <= last
    )


def test_forward_volatility_and_fall_start_at_the_days_own_close(awkward_home):
    expected = {}
    for bars in histories(awkward_home, "prices"):
        closes = [bar["adj_close"] for bar in bars]
        for at, bar in enumerate(bars[60:-21], 60):
            if stay(bar):
                month = closes[at : at + 22]
                squares = sum(math.log(new / old) ** 2 for old, new in pairwise(month))
                expected[bar["ticker"], bar["date"], "volatility"] = math.sqrt(252 * squares / 21)
                expected[bar["ticker"], bar["date"], "fall"] = min(month[1:]) / month[0] - 1
    sql = "SELECT ticker, date, forward_volatility_21 AS volatility, forward_fall_21 AS fall FROM forward_returns"
    found = query(awkward_home, sql).unpivot(index=["ticker", "date"]).drop_nulls()
    assert {row[:3]: row[3] for row in found.rows()} == pytest.approx(expected)


def test_latest_scan_keeps_a_market_on_holiday_and_marks_a_carried_row(awkward_home):
    today, friday = day("2024-05-06"), day("2024-05-03")
    assert query(awkward_home, "SELECT ticker, date, is_stale FROM latest_scan ORDER BY ticker").rows() == [
        ("HOLES", today, True),
        ("PLAIN", today, False),
        ("REBORN", today, False),
        ("SPY", today, False),
        ("VOD.L", friday, False),
    ]
    result = regimes("scan", "--home", awkward_home, "--format", "json", "--sector", "telecoms", "--sort", "mine_range")
    [row] = json.loads(result.out)
    assert (row["ticker"], row["date"]) == ("VOD.L", "2024-05-03")
    assert row["mine_range"] > 1
    assert "earlier date: VOD.L." in result.err
    assert "GONE, NOBARS, REBORN2, YOUNG" in regimes("scan", "--home", awkward_home).out


def test_a_past_scan_has_that_days_members_and_rows(awkward_home, labelled):
    previous = {(b["ticker"], b["date"]): a["regime"] for history in labelled for a, b in pairwise(history)}
    edges = {history[end]["date"] for history in labelled for end in (0, -1)}
    last_carried = query(awkward_home, "SELECT date + 1 FROM regime_snapshots WHERE stale_sessions = 10").to_series()
    resumed = [b["date"] for history in labelled for a, b in pairwise(history) if (b["date"] - a["date"]).days > 20]
    stored = query(awkward_home, "FROM regime_snapshots WHERE ticker <> 'VOD.L'").to_dicts()
    days = {*edges, *last_carried, *resumed, *LEFT_STAYS[0], day("2023-01-03")} & {row["date"] for row in stored}
    assert resumed
    for date in days:
        found = query(awkward_home, "FROM scan_as_of($day) WHERE ticker <> 'VOD.L'", day=date).to_dicts()
        expected = [row["ticker"] for row in stored if row["date"] == date and stay(row)]
        assert sorted(row["ticker"] for row in found) == sorted(expected), date
        for row in found:
            assert row["is_stale"] or row["previous_regime"] == previous.get((row["ticker"], date))


def test_old_labels_never_stand_for_an_unpublished_day(awkward_home):
    assert query(awkward_home, "FROM scan_as_of(DATE '2024-05-07')").is_empty()


def test_coverage_says_why(awkward_home):
    found = query(awkward_home, "SELECT ticker, status, bars_needed, reason FROM ticker_coverage").rows()
    assert {ticker: (status, needed) for ticker, status, needed, _ in found} == {
        **dict.fromkeys(("SPY", "PLAIN", "REBORN", "VOD.L"), ("current", 0)),
        "HOLES": ("carried", 0),
        "GONE": ("dropped_out", 0),
        "YOUNG": ("warming_up", 61 - 40),
        "REBORN2": ("warming_up", 61 - 20),
        "NOBARS": ("no_bars", 61),
        "LEFT": ("not_member", 0),
    }
    assert all(str(needed) in reason for _, status, needed, reason in found if status == "warming_up")


def test_views_follow_the_stored_settings(awkward_home, tmp_path):
    shutil.copy(awkward_home / "regimes.duckdb", tmp_path)
    with duckdb.connect(tmp_path / "regimes.duckdb") as db:
        change = json.dumps({"regime.window": 99, "bars.history_gap_days": 20})
        db.execute("UPDATE warehouse_state SET value = json_merge_patch(value, ?) WHERE key = 'method'", [change])
    assert query(tmp_path, "SELECT bars_needed FROM ticker_coverage WHERE ticker = 'YOUNG'").item() == 100 - 40
    starts = "SELECT count(*) FROM regime_spells WHERE ticker = 'HOLES' AND previous_regime IS NULL"
    assert (query(awkward_home, starts).item(), query(tmp_path, starts).item()) == (1, 2)


def test_macro_as_of_never_gives_a_later_row_and_tells_its_age(demo_home):
    for asked, age in (("2024-03-08", 0), ("2024-03-10", 2)):
        assert query(demo_home, f"SELECT date, age_days FROM macro_as_of('{asked}')").row(0) == (day("2024-03-08"), age)
    assert query(demo_home, "FROM macro_as_of('1990-01-01')").is_empty()


def test_everything_has_a_comment(awkward_home):
    described = query(
        awkward_home,
        """
        SELECT table_name AS name, comment FROM duckdb_tables()
        UNION ALL SELECT view_name, comment FROM duckdb_views() WHERE NOT internal
        UNION ALL SELECT function_name, comment FROM duckdb_functions() WHERE NOT internal
        UNION ALL SELECT table_name || '.' || column_name, comment FROM duckdb_columns() WHERE NOT internal
        """,
    )
    comments = dict(described.rows())
    assert [name for name, comment in comments.items() if not comment] == []
    assert {"macro_as_of", "latest_scan.mine_range", "prices.close"} <= set(comments)
    assert "LOOKS AHEAD" in comments["forward_returns"]
    listed = query(awkward_home, "SELECT table_name || '.' || column_name, comment FROM data_dictionary").rows()
    assert dict(listed) == {name: comment for name, comment in comments.items() if "." in name}


@pytest.mark.parametrize("which", ["awkward_home", "demo_home"])
def test_every_view_obeys_a_limit(request, which):
    """DuckDB 2.0.1 can drop the LIMIT over a filtered outer join to an empty table, as some are in these homes."""
    with duckdb.connect(request.getfixturevalue(which) / "regimes.duckdb", read_only=True) as db:
        views = [name for (name,) in db.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall()]
        assert "ticker_coverage" in views
        for view in views:
            rows = len(db.execute(f"FROM {view} LIMIT 3").fetchall())
            assert rows == 3 or db.execute(f"SELECT count(*) FROM {view}").fetchall() == [(min(rows, 2),)], view


def test_no_view_aggregates_each_ticker_and_date_before_a_join(awkward_home):
    """On the whole market, that plan of DuckDB's spills over 50 GB."""

    def is_aggregated_early(sql):
        return "EXPORT_STATE" in db.execute(f"EXPLAIN (FORMAT json) {sql}").fetchall()[0][1]

    with duckdb.connect(awkward_home / "regimes.duckdb", read_only=True) as db:
        groups = "SELECT ticker, sector AS group_name FROM tickers UNION ALL SELECT ticker, exchange FROM tickers"
        joined = f"member_snapshots JOIN ({groups}) USING (ticker)"
        assert is_aggregated_early(f"SELECT date, group_name, median(return_1m) FROM {joined} GROUP BY ALL")
        views = [name for (name,) in db.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall()]
        relations = [*views, "group_rotation WHERE grouped_by = 'sector'"]
        assert [relation for relation in relations if is_aggregated_early(f"FROM {relation}")] == []


def test_a_users_own_outer_join_obeys_a_limit(awkward_home):
    sql = "SELECT ticker FROM tickers LEFT JOIN feeds ON feeds.name = ticker AND provider = 'yahoo' LIMIT 3"
    assert len(json.loads(regimes("sql", sql, "--format", "json", "--home", awkward_home).out)) == 3
