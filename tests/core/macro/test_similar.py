"""Days like a given one, against the rules worked out in plain Python."""

import datetime as dt
import math
import statistics
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest

from regimes.core.evidence import similar as evidence
from regimes.core.macro.similar import OUTCOMES, benchmark_days, similar_days
from regimes.core.method import Method

DATE = pl.col("date")
BACKDROP = ("vix", "yield_spread", "yield_2y_change", "cpi_yoy")


def simulated(count, seed=0, *, swings=1.0, weekends=False):
    """A row a day. Its volatility goes round in a slow cycle, by a factor of `swings` either way."""
    days = pl.date_range(dt.date(1990, 1, 1), dt.date(2030, 1, 1), eager=True)
    days = (days if weekends else days.filter(days.dt.weekday() < 6))[:count]
    draw, volatility = np.random.default_rng(seed).normal, 0.01 * swings ** np.sin(np.arange(count) / 40)
    walks = {name: 3 + draw(size=count).cumsum() / 20 for name in ("yield_spread", "yield_2y", "cpi_yoy")}
    return pl.DataFrame(
        {
            "date": days,
            "adj_close": np.exp(draw(0, volatility).cumsum()),
            "vix": 1600 * volatility + draw(size=count) ** 2,
        }
        | walks
    ).with_columns(
        observation_date=DATE, is_split=False, is_overdue=False, overdue_inputs=pl.lit([], pl.List(pl.String))
    )


def found(rows):
    history = benchmark_days(rows.select("date", "adj_close", "is_split"), rows, Method())
    return similar_days(history, rows), history


def volatility(closes, year=252):
    return math.sqrt(year * statistics.fmean(math.log(b / a) ** 2 for a, b in pairwise(closes)))


def followed(p, t, year=252):
    return (
        p[t + 22] / p[t + 1] - 1,
        p[t + 64] / p[t + 1] - 1,
        volatility(p[t : t + 22], year),
        min(p[t + 1 : t + 22]) / p[t] - 1,
    )


def by_hand(rows, day, backdrop=BACKDROP, first=252):
    """The row and distance of each day like the row `day`, among those from `first` on."""
    given = rows.to_dict(as_series=False)
    p, short = given["adj_close"], given["yield_2y"]

    def figures(t):
        vix = given["vix"][t] and math.log(given["vix"][t])
        world = {"vix": vix, "yield_2y_change": short[t] - short[t - 63]}
        own = [p[t] / p[t - 21] - 1, p[t] / p[t - 252] - 1, p[t] / max(p[t - 251 : t + 1]) - 1]
        rest = (world[name] if name in world else given[name][t] for name in backdrop)
        return [*own, math.log(volatility(p[t - 21 : t + 1])), *rest]

    known = {t: figures(t) for t in range(252, day + 1)}
    spreads = [np.std([x for x in column if x is not None]) for column in zip(*known.values(), strict=True)]
    distances = {
        t: math.sqrt(
            statistics.fmean(((a - b) / s) ** 2 for a, b, s in zip(known[t], known[day], spreads, strict=True))
        )
        for t in range(first, day - 63)
    }
    chosen = []
    for t in sorted(distances, key=distances.get):
        if all(abs(t - other) >= 63 for other, _ in chosen):
            chosen.append((t, distances[t]))
    return chosen[:10]


def assert_as_by_hand(rows, day, **rules):
    ours, expected = found(rows)[0].filter(date=rows["date"][day]), by_hand(rows, day, **rules)
    assert ours["similar_date"].to_list() == [rows["date"][t] for t, _ in expected]
    assert ours["distance"].to_list() == pytest.approx([distance for _, distance in expected], abs=6e-5)
    assert ours["is_close"].to_list() == [distance <= 0.7 for _, distance in expected]
    assert ours["rank"].to_list() == list(range(1, len(expected) + 1))
    assert ours["figures_left_out"].to_list()[0] == [x for x in BACKDROP if x not in rules.get("backdrop", BACKDROP)]


@pytest.mark.parametrize("day", [503, 777, 1499])
def test_the_days_are_those_of_a_calculation_done_apart(day):
    assert_as_by_hand(simulated(1500), day)


@pytest.mark.parametrize(("weekends", "year"), [(False, 252), (True, 365)])
def test_the_outcomes_and_the_usual_are_those_of_a_calculation_done_apart(weekends, year):
    rows = simulated(700, weekends=weekends)
    (similar, history), closes = found(rows), rows["adj_close"].to_list()
    for day, *outcomes in similar.tail(4).select("similar_date", *OUTCOMES).rows():
        assert outcomes == pytest.approx(followed(closes, rows["date"].index_of(day), year), abs=1e-6)
    usual = np.median([followed(closes, t, year) for t in range(700 - 64)], axis=0)
    assert history.select(pl.col("^usual_.*$")).row(-1) == pytest.approx(usual, abs=1e-6)


def test_the_days_are_63_apart_and_their_outcomes_complete():
    rows = simulated(1500)
    similar, place = found(rows)[0], {day: t for t, day in enumerate(rows["date"])}
    by_date = similar.group_by("date", maintain_order=True).agg("similar_date")
    assert by_date["date"].equals(rows["date"][503:])
    assert min(place[date] - place[other] for date, other in similar["date", "similar_date"].rows()) == 64
    assert (
        min(abs(place[a] - place[b]) for days in by_date["similar_date"].to_list() for a, b in combinations(days, 2))
        == 63
    )


@pytest.mark.parametrize("count", [0, 503, 504, 901])
def test_later_days_change_nothing(count):
    rows = simulated(1200)
    assert found(rows.head(count))[0].equals(found(rows)[0].filter(DATE < rows["date"][count]))


def test_a_figure_counts_only_if_the_day_and_half_of_the_history_have_it():
    rows, row = simulated(1300), pl.int_range(pl.len())
    assert_as_by_hand(rows.with_columns(vix=pl.when(row >= 900).then("vix")), 1299, backdrop=BACKDROP[1:])
    assert_as_by_hand(rows.with_columns(vix=pl.when(row >= 600).then("vix")), 1299, first=600)
    late = rows.with_columns(overdue_inputs=pl.when(row == 1299).then(pl.lit(["DGS10", "CPIAUCSL"])).otherwise([]))
    assert_as_by_hand(late, 1299, backdrop=("vix", "yield_2y_change"))


def test_nothing_is_measured_across_a_possible_split_or_on_an_overdue_benchmark():
    rows, row = simulated(1300), pl.int_range(pl.len())
    similar, days = found(rows.with_columns(is_split=row == 700, is_overdue=row == 1299))[0], rows["date"].to_list()
    assert {*similar["date"]} == {*days[503:700], *days[952:1299]}
    assert {*similar["similar_date"]}.isdisjoint(days[636:952])


def test_a_day_that_saw_an_older_bar_knows_no_outcome_that_ends_later():
    rows = simulated(900).with_columns(observation_date=DATE.shift(2))
    similar, place = found(rows)[0], {day: t for t, day in enumerate(rows["date"])}
    assert min(place[date] - place[other] for date, other in similar["date", "similar_date"].rows()) == 66


def test_the_record_finds_volatility_that_can_be_foretold_and_no_return_that_cannot():
    rows = simulated(3400, swings=3)
    similar, history = found(rows)
    tested, closes = evidence.tested_days(similar, history), rows["adj_close"].to_list()
    record = {(test["outcome"], test["rival"]): test for test in evidence.record(tested)}
    assert record["forward_volatility_21", "usual"]["result"] == "better"
    assert "better" not in {record[name, "usual"]["result"] for name in OUTCOMES[:2]}
    guesses = similar["date", "forward_return_63"].rows_by_key("date")
    misses = [
        abs(statistics.median(guess for (guess,) in guesses[day]) - (closes[t + 64] / closes[t + 1] - 1))
        for t, day in enumerate(rows["date"][:-64])
        if len(guesses.get(day, ())) == 10
    ]
    assert record["forward_return_63", "usual"]["miss"] == pytest.approx(statistics.fmean(misses), abs=2e-6)
    assert evidence.record(tested.head(1511)) == []
