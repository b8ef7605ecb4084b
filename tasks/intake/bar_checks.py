"""Checks a batch of delivered bars: which are due, which repeat, and what is expected of the rest."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import polars as pl

from regimes.core.bars.filler import IS_IDLE, off_nyse
from regimes.core.bars.histories import KEY
from regimes.core.bars.placing import is_abroad
from regimes.core.bars.repeats import downloads_among, one_version_a_day
from regimes.core.bars.validity import LARGEST, Between, QualitySettings, bar_rules, with_validity
from regimes.core.calendars import EARLIEST_SESSION, FOREX, NYSE
from regimes.core.symbols import is_plain
from regimes.tasks.intake.expectations import (
    IS_READABLE,
    Check,
    CheckSettings,
    Judged,
    above,
    expect,
    judge,
    never,
    rejecting,
)
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings.pipeline import Severity
from regimes.tasks.sources.interface import QUOTE, Dataset, Delivery

# A provider may leave a finished day's close blank for some hours. Its quote then stands in, until the bar comes.
IS_STAND_IN = pl.col("line").is_null() & pl.col("source").str.ends_with(QUOTE)
# More than the days that a date can count, so that a ticker and a day make one number.
_DAYS_A_TICKER = 2**32


@dataclass(frozen=True)
class StoredPast:
    """What the check needs of a home."""

    tickers: pl.DataFrame
    """`ticker`, `exchange` and `is_exchange_declared`."""
    bars: pl.DataFrame
    """`ticker`, `date`, `close` and `source`, in order: a ticker's last, and those that the delivery overlaps.

    All of them, if it has a delivered bar for a day when NYSE was shut.
    """
    backdrop: frozenset[str] = frozenset()
    """The markets that only the macro rows read. Those count each bar from its close, so it need not wait."""
    hours: Mapping[str, str] = field(default_factory=dict)
    """By ticker, the exchange whose close finishes its bar, where that may not be the stored one."""

    def after(self, checked: Judged) -> "StoredPast":
        """As it will be once these are stored."""
        has_left = pl.col("ticker").is_in(checked.rows.filter("has_left_nyse")["ticker"].implode())
        bars = pl.concat([self.bars, checked.passed.select(self.bars.columns)])
        tickers = self.tickers.with_columns(pl.when(~has_left).then("exchange"))
        return replace(self, tickers=tickers, bars=bars.unique(KEY, keep="last").sort(KEY))


def check_bars(delivery: Delivery, past: StoredPast, settings: CheckSettings, time: RunTime) -> list[Judged]:
    """One for each download among the rows, in the order in which to store them."""
    rows = with_validity(delivery.rows.lazy(), settings.quality).with_columns(basis=pl.lit(delivery.basis.value))
    results: list[Judged] = []
    for download in downloads_among(rows.collect()):
        past = past.after(results[-1]) if results else past
        due = _due(download, past, settings, time).sort(KEY, maintain_order=True)
        distinct = _without_needless_stand_ins(one_version_a_day(due), past.bars)
        left_out = {"deferred": len(download) - len(due), "repeated": len(due) - len(distinct)}
        results.append(judge_bars(distinct, past, settings, time.day, time.now.date(), **left_out))
    return results


def judge_bars(
    rows: pl.DataFrame, past: StoredPast, settings: CheckSettings, day: dt.date, today: dt.date, **left_out: int
) -> Judged:
    """`rows` are in order, with their validity. A rejected row's reason is the first check that it fails."""
    placed = _on_calendars(_with_previous(rows, past.bars), past, settings, day)
    checks = [*bar_checks(settings.quality, today), *settings.own(Dataset.PRICES)]
    return judge(Dataset.PRICES, placed, checks, _measures(), **left_out)


def bar_checks(settings: QualitySettings, today: dt.date) -> list[Check]:
    return [
        IS_READABLE,
        rejecting("future_date", Between("epoch_day", high=(today - dt.date(1970, 1, 1)).days)),
        *(rejecting(name, *rules) for name, rules in bar_rules(settings).items()),
        rejecting("superseded_repeat", never("is_superseded", True)),
        rejecting("conflicting_repeat", expect("ExpectColumnValuesToBeUnique", column="valid_day")),
        rejecting("holiday_filler", never("is_filler", True)),
        Check("impossible_dividend", Severity.EVENT, [Between("dividend", 0), above("cum_dividend", "dividend")]),
        Check("impossible_split", Severity.EVENT, [Between("split", 0, LARGEST)]),
        Check("filled_price", Severity.WARNING, [never("has_filled_price", True)]),
        Check("impossible_adj_close", Severity.WARNING, [never("has_impossible_adj_close", True)]),
        Check("outside_high_low", Severity.WARNING, [Between("overshoot", high=1e-9)]),
        Check("far_high_low", Severity.WARNING, [Between("wick", high=settings.far_high_low)]),
        Check("zero_volume", Severity.WARNING, [never("volume", 0)]),
        Check("flat_bar", Severity.WARNING, [never("traded_range", 0)]),
        Check("gap", Severity.WARNING, [Between("missed_sessions", high=0)]),
        Check("huge_move", Severity.WARNING, [Between("move", 1 / settings.huge_move, settings.huge_move)]),
    ]


def _measures() -> dict[str, pl.Expr]:
    """What the checks ask about each bar, besides its own columns."""
    high, low, close = pl.col("high"), pl.col("low"), pl.col("close")
    top, bottom = pl.max_horizontal("open", "close"), pl.min_horizontal("open", "close")
    # Great Expectations compares numbers at once, but dates one by one.
    epoch_day = pl.col("date").cast(pl.Int64)
    ticker_and_day = pl.col("ticker").rle_id().cast(pl.Int64) * _DAYS_A_TICKER + epoch_day
    return {
        "epoch_day": epoch_day,
        # Of two rows for one day, an invalid one is rejected for that, and does not drag the other down.
        "valid_day": pl.when("is_valid", ~pl.col("is_superseded")).then(ticker_and_day),
        "is_filler": (pl.col("is_shut") & IS_IDLE).fill_null(False),
        "cum_dividend": pl.when(pl.col("dividend") > 0).then(pl.coalesce("previous_close", "close")),
        "overshoot": (pl.max_horizontal(top - high, low - bottom) / close).fill_nan(None),
        "wick": pl.max_horizontal(high / top, bottom / low).fill_nan(None),
        "traded_range": pl.when(pl.col("volume").is_not_null()).then(high - low),
        "move": (pl.coalesce("adj_close", "close") / pl.col("previous_adjusted")).fill_nan(None),
    }


def _without_needless_stand_ins(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """None replaces a real bar."""
    if not rows.select(IS_STAND_IN.any()).item():
        return rows
    real = stored.remove(pl.col("source").str.ends_with(QUOTE)).select(*KEY, is_stored=True)
    return rows.join(real, on=KEY, how="left", maintain_order="left").remove(IS_STAND_IN, "is_stored").drop("is_stored")


def _due(rows: pl.DataFrame, past: StoredPast, settings: CheckSettings, time: RunTime) -> pl.DataFrame:
    """Without the bars after the run's day, and those of sessions that had not finished in time for it."""
    last_due = cache(lambda exchange, until: time.last_finished(exchange, settings.calendars, until))
    exchanges = dict(past.tickers["ticker", "exchange"].rows())
    if not time.clock.is_us:
        # New York's day may be under way. A future keeps its hours, and a local stock with a plain symbol does not.
        exchanges |= {ticker: FOREX for ticker in exchanges if ticker.endswith("=F")}
        plain = rows.filter(pl.col("ticker").is_in(list(filter(is_plain, exchanges)))).sort(KEY)
        exchanges |= dict.fromkeys(_leaving_nyse(_with_previous(plain, past.bars), past, settings, time.day))
    limits = {
        ticker: last_due(
            past.hours.get(ticker, exchange), time.settled_by if ticker in past.backdrop else time.bars_until
        )
        for ticker, exchange in exchanges.items()
    }
    limit = pl.DataFrame(list(limits.items()), {"ticker": pl.String, "limit": pl.Date}, orient="row")
    rows = rows.join(limit, on="ticker", how="left", maintain_order="left")
    # A provider's bar for tomorrow is a session under way east of Greenwich; a file's is a mistake.
    is_future = (pl.col("date") > time.now.date()) & pl.col("line").is_not_null()
    return rows.filter(((pl.col("date") <= pl.col("limit")) | is_future).fill_null(True)).drop("limit")


def _with_previous(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Each row beside the valid bar before it, which for a delivery that only adds bars is the last stored."""
    last = stored.filter(pl.col("ticker").is_last_distinct()).select("ticker", last_date="date", last_close="close")
    rows = rows.join(last, on="ticker", how="left", maintain_order="left")

    def before(value: pl.Expr) -> pl.Expr:
        return pl.when("is_valid").then(value).shift().forward_fill()

    is_own = before(pl.col("ticker").rle_id()) == pl.col("ticker").rle_id()
    follows_stored = pl.col("date") > pl.col("last_date")
    adjusted = pl.coalesce("adj_close", "close")
    return rows.with_columns(
        previous_date=pl.when(is_own).then(before(pl.col("date"))).when(follows_stored).then("last_date"),
        previous_close=pl.when(is_own).then(before(pl.col("close"))).when(follows_stored).then("last_close"),
        previous_adjusted=pl.when(is_own)
        .then(before(adjusted))
        .when(follows_stored)
        .then(pl.col("last_close") * adjusted / pl.col("close")),
    ).drop("last_date", "last_close")


def _on_calendars(rows: pl.DataFrame, past: StoredPast, settings: CheckSettings, until: dt.date) -> pl.DataFrame:
    """Adds `is_shut` and `missed_sessions`, but to a plain symbol that shows by its days that it `has_left_nyse`."""
    rows = rows.with_columns(is_shut=pl.lit(None, pl.Boolean), missed_sessions=pl.lit(None, pl.Int64))
    dates = rows.select(pl.min_horizontal("date", "previous_date").min().clip(EARLIEST_SESSION, until))
    start, day = dates.item() or until, pl.col("date")
    elsewhere = _leaving_nyse(rows, past, settings, until)
    for (exchange,), listed in past.tickers.drop_nulls("exchange").partition_by("exchange", as_dict=True).items():
        sessions = settings.calendars.sessions(exchange, start, until)["date"]
        is_shut = ~day.is_in(sessions.implode())
        is_listed, opened = pl.col("ticker").is_in(set(listed["ticker"]) - set(elsewhere)), pl.lit(sessions)
        missed = opened.search_sorted(day).cast(pl.Int64) - opened.search_sorted(pl.col("previous_date"), side="right")
        rows = rows.with_columns(
            is_shut=pl.when(is_listed).then(is_shut).otherwise("is_shut"),
            missed_sessions=pl.when(is_listed, pl.col("previous_date").is_not_null())
            .then(missed)
            .otherwise("missed_sessions"),
        )
    return rows.with_columns(has_left_nyse=pl.col("ticker").is_in(elsewhere))


def _leaving_nyse(rows: pl.DataFrame, past: StoredPast, settings: CheckSettings, until: dt.date) -> list[str]:
    """The plain symbols that were taken for NYSE's, and show by their days that they are not. None abroad."""
    assumed = past.tickers.filter(pl.col("exchange") == NYSE, ~pl.col("is_exchange_declared"))
    if assumed.is_empty() or is_abroad(settings.home_exchange):
        return []
    delivered = rows.lazy().filter("is_valid", pl.col("date") <= until).select(*KEY, is_idle=IS_IDLE).collect()
    start = max(delivered.select(pl.min("date")).item() or until, EARLIEST_SESSION)
    is_open = pl.col("date").is_in(settings.calendars.sessions(NYSE, start, until)["date"].implode())
    traded_when_shut = assumed.join(delivered.filter(~is_open, ~pl.col("is_idle")), on="ticker", how="semi")
    if not (plain := list(filter(is_plain, traded_when_shut["ticker"]))):
        return []
    # No stored bar is filler.
    days = pl.concat([delivered, past.bars.select(*KEY, is_idle=False)]).filter(pl.col("ticker").is_in(plain))
    return off_nyse(days.unique(KEY, keep="first"), settings.calendars, settings.quality)
