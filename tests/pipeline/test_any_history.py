"""Whatever has happened to a home, it equals one clean backfill of the inputs that survive.

A model keeps those inputs beside the real home. `--history-steps` and `--history-seed` give longer and other histories.
"""

import datetime as dt
import random
import shutil
import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import polars as pl
import pytest

from regimes.tasks.home import Home
from regimes.tasks.home.journal import recent_runs
from regimes.tasks.warehouse.draft import published_lineage
from support.bars import assert_same, market, scaled, sessions
from support.faults import full_disk, killed
from support.homes import assert_same_labels, assert_same_tables, configure, query, regimes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")

DATE, DAYS, FIRST_DAY, UNDO_RUNS = pl.col("date"), sessions(110), 66, 2
# C is always current. OLD became NEW, and for a few days both symbols had bars.
SYMBOLS = ("A", "B", "C", "SPY", "^VIX", "OLD", "NEW")
SPANS = {"OLD": DATE <= DAYS[50], "NEW": DATE >= DAYS[45]}
METHODS = ("", "[regime]\nwindow = 40\n", "[macro.releases.DGS10]\nbusiness_days_later = 0\n")
RENAMES = ("", 'OLD = "NEW"', 'OLD = "TYPO"\nA = "C"', 'OLD = "NEW"\nB = "TYPO"')
MOVES = (
    "night",
    "late_file",
    "restated_file",
    "correction",
    "other_company",
    "series",
    "remove",
    "new_method",
    "rename",
)
DECK = (*MOVES, "half_a_night", "undo", "undo")


def walk(symbol, seed=0):
    bars = market(symbol, bars=len(DAYS), seed=seed + SYMBOLS.index(symbol.replace("NEW", "OLD")))
    return bars.filter(SPANS.get(symbol, True))


def observations(name, version, day):
    """Those that are out by `day`: a daily yield, or monthly prices with their vintages."""
    if name == "DGS10":
        days, vintages = DAYS[:day].filter(DAYS[:day] < DAYS[day] - dt.timedelta(days=5)), None
    else:
        days = pl.date_range(dt.date(2022, 1, 1), DAYS[day], "1mo", eager=True)
        days = days.filter(days.dt.offset_by("45d") <= DAYS[day])
        vintages = days.dt.offset_by("45d")
    rows = pl.DataFrame({"date": days}).with_columns(series_id=pl.lit(name), realtime_start=pl.lit(vintages, pl.Date))
    return rows.with_columns(value=100 + (pl.int_range(pl.len()) * version % 17) / 10)


@dataclass(frozen=True)
class Inputs:
    day: int = FIRST_DAY
    truth: dict = field(default_factory=lambda: {symbol: walk(symbol) for symbol in SYMBOLS})
    """Each symbol's whole history as its vendor now has it."""
    held: dict = field(default_factory=dict)
    """The days of each symbol that have been delivered."""
    series: dict = field(default_factory=dict)
    """The version and the day of each series' last file."""
    settings: str = ""

    def bars(self, days):
        return [self.truth[symbol].filter(DATE.is_in(list(dates))) for symbol, dates in days.items()]


class History:
    def __init__(self, folder, chance, seen):
        self.folder, self.home, self.chance, self.seen = folder, folder / "home", chance, seen
        self.method = self.renames = ""
        self.published, self.working, self.undoable = [], Inputs(), 0
        self.has_unpublished_run = False

    def step(self, move):
        self.seen[move] += 1
        print(move, end=": ")
        getattr(self, move)()

    def first_run(self):
        days = {symbol: self.days_of(symbol) for symbol in SYMBOLS if symbol == "C" or self.chance.random() < 0.8}
        self.deliver(self.working, days, {"DGS10": 1})

    def night(self, *, is_half=False):
        inputs, days = replace(self.working, day=self.working.day + self.chance.randint(1, 3)), {}
        for symbol, held in inputs.held.items():
            if symbol == "C" or (not is_half and self.chance.random() < 0.85):
                overlap = set(sorted(held)[-6:])
                new = [day for day in self.days_of(symbol, inputs) if day > max(held)]
                days[symbol] = overlap | {day for day in new if day == new[-1] or self.chance.random() < 0.7}
        series = {name: version for name, (version, _) in inputs.series.items() if self.chance.random() < 0.5}
        self.deliver(inputs, days, series, allow_partial=not is_half)

    def half_a_night(self):
        self.night(is_half=True)

    def late_file(self):
        self.deliver(self.working, {symbol: self.days_of(symbol) for symbol in self.chance.sample(SYMBOLS, 2)})

    def restated_file(self):
        """A split, in a file that reaches back a few bars or all the way."""
        symbol, ratio = self.chance.choice(sorted(self.working.held)), self.chance.choice((0.25, 0.5, 3))
        since = sorted(self.working.held[symbol])[self.chance.choice((0, -6))]
        bars = scaled(self.working.truth[symbol], ratio, volume=1 / ratio)
        self.deliver(self.told(symbol, bars), {symbol: {day for day in self.days_of(symbol) if day >= since}})

    def correction(self):
        symbol = self.chance.choice(sorted(self.working.held))
        day = self.chance.choice(sorted(self.working.held[symbol])[8:-8])
        self.deliver(
            self.told(symbol, scaled(self.working.truth[symbol], 1.03, DATE == day)), {symbol: self.days_of(symbol)}
        )

    def other_company(self):
        symbol = self.chance.choice(("A", "B", "SPY"))
        inputs = self.told(symbol, walk(symbol, 10 * self.chance.randint(1, 99)))
        self.deliver(inputs, {symbol: self.days_of(symbol)}, flags=["--replace", symbol])

    def series(self):
        name, version = self.chance.choice(("DGS10", "CPIAUCSL")), self.chance.randint(1, 9)
        self.deliver(self.working, {}, {name: version}, flags=["--replace", name])

    def remove(self):
        names = sorted({*self.working.held, *self.working.series} - {"C", "NEW"})
        if not names:
            return self.late_file()
        name, inputs = self.chance.choice(names), self.working
        held, series = ({key: one for key, one in part.items() if key != name} for part in (inputs.held, inputs.series))
        return self.run(["remove", name, "--yes"], replace(inputs, held=held, series=series), self.published[-1].day)

    def new_method(self):
        self.method = self.chance.choice([one for one in METHODS if one != self.method])
        self.deliver(self.working, {})

    def rename(self):
        self.renames = self.chance.choice([one for one in RENAMES if one != self.renames])
        self.deliver(self.working, {})

    def undo(self):
        before, is_pending = self.published_run(), self.has_unpublished_run
        print(self.has_unpublished_run, len(self.published), self.undoable)
        with self.fault(statements=0) as is_faulty:
            result = regimes("undo", "--yes", "--home", self.home)
            assert is_faulty or result.code in (0, 2), result.err
        if is_faulty:
            is_done = not self.later_runs(before) if is_pending else self.published_run() != before
            result = None if is_done else regimes("undo", "--yes", "--home", self.home)
        if result and result.code:
            assert result.code == 2 and (self.undoable, is_pending) == (0, False) and len(self.published) != 1, (
                result.err
            )
            return
        if not is_pending:
            self.published.pop()
            self.undoable = max(self.undoable - 1, 0)
        self.working, self.has_unpublished_run = self.published[-1] if self.published else Inputs(), False
        assert self.home.joinpath("regimes.duckdb").exists() == bool(self.published)

    def days_of(self, symbol, inputs=None):
        inputs = inputs or self.working
        return inputs.truth[symbol].filter(DATE <= DAYS[inputs.day])["date"].to_list()

    def told(self, symbol, bars):
        return replace(self.working, truth=self.working.truth | {symbol: bars})

    def deliver(self, inputs, days, series=None, *, flags=(), allow_partial=True):
        series = {name: (version, inputs.day) for name, version in (series or {}).items()}
        held = inputs.held | {symbol: {*inputs.held.get(symbol, ()), *dates} for symbol, dates in days.items()}
        command = [*self.run_command(inputs, days, series), *flags, *["--allow-partial"] * allow_partial]
        print(sorted(days), series, *flags, repr(self.method), repr(self.renames), end=" ")
        self.run(command, replace(inputs, held=held, series=inputs.series | series), inputs.day)

    def run_command(self, inputs, days, series):
        command = ["run", "--offline", "--direct", "--as-of", DAYS[inputs.day]]
        if days:
            pl.concat(inputs.bars(days)).write_parquet(prices := self.folder / "prices.parquet")
            command += ["--prices", prices]
        for name, (version, day) in series.items():
            observations(name, version, day).write_parquet(path := self.folder / f"{name}.parquet")
            command += ["--macro", path]
        return command

    def run(self, command, inputs, day):
        """After a fault the command is given again, or what is left of it is undone."""
        batch_bars = self.chance.choice((100, 300_000, 300_000))
        settings = f"{self.method}[universe.renames]\n{self.renames}\n"
        configure(self.home, f"{settings}[compute]\nundo_runs = {UNDO_RUNS}\nbatch_bars = {batch_bars}\n")
        before = self.published_run()
        with self.fault(statements=70) as is_faulty:
            result = regimes(*command, "--home", self.home)
        if is_faulty and self.published_run() == before:
            self.has_unpublished_run = bool(self.later_runs(before))
            if self.has_unpublished_run and self.published and self.chance.random() < 0.5:
                return self.undo()
            is_faulty, result = False, regimes(*command, "--home", self.home)
        print(code := None if is_faulty else result.code)
        self.working = replace(inputs, settings=settings)
        self.has_unpublished_run = self.published_run() == before
        if self.has_unpublished_run:
            assert "--allow-partial" not in command and "the gate needs" in result.err, result.err
        else:
            assert code in (None, 0, 3 * ('A = "C"' in settings)), result.err
            self.undoable = min(self.undoable + bool(self.published), UNDO_RUNS)
            self.published.append(replace(self.working, day=day))
        return None

    def fault(self, statements):
        kind = self.chance.choices((None, "kill", "full disk"), (15, 4, 1))[0]
        if not (kind and self.home.exists()):
            return nullcontext(False)
        self.seen[kind] += 1
        print(kind, end=" ")
        if kind == "full disk":
            return full_disk(self.chance.choice((1000, 20_000, 300_000, 3_000_000)))
        if statements and self.chance.random() < 0.6:
            return killed(self.home, self.chance.randint(1, statements), among_files=False)
        return killed(self.home, self.chance.randint(1, 12), among_files=True)

    def published_run(self):
        return published_lineage(Home(self.home)).last_run_id

    def later_runs(self, run_id):
        return [run for run in recent_runs(Home(self.home)) if run.run_id > run_id and run.status.stands]

    def check(self):
        if not self.published:
            return
        self.seen["comparison"] += 1
        inputs, fresh = self.published[-1], self.folder / "fresh"
        shutil.rmtree(fresh, ignore_errors=True)
        configure(fresh, inputs.settings)
        result = regimes(*self.run_command(inputs, inputs.held, inputs.series), "--allow-partial", "--home", fresh)
        assert result.code in (0, 3), result.err
        assert_same_labels(self.home, fresh)
        assert_same_tables(self.home, fresh, "macro_inputs", "member_spells", "latest_scan")
        bars = "SELECT ticker, date, close, adj_close, volume FROM prices WHERE date <= $day ORDER BY ALL"
        assert_same(*(query(place, bars, day=DAYS[inputs.day]) for place in (self.home, fresh)))


def test_any_history_ends_as_one_clean_backfill(tmp_path, request):
    steps, seed = (request.config.getoption(f"--history-{name}") for name in ("steps", "seed"))
    chance, seen, moves = random.Random(seed), Counter(), []
    history = History(tmp_path, chance, seen)
    for number in range(1, steps + 1):
        moves = moves or chance.sample(DECK, len(DECK))
        history.step(moves.pop() if history.published else "first_run")
        is_over = history.working.day + 3 >= len(DAYS)
        if is_over or number == steps or chance.random() < 0.12:
            history.check()
        if is_over:
            shutil.rmtree(history.home)
            history = History(tmp_path, chance, seen)
    print(dict(seen))
    assert seen["comparison"]
