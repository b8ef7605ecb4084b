"""Fetches the context markets and the news, and joins the bars to the stored ones, all in memory."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from regimes.core.adjust import Basis, adjust
from regimes.core.calendars import NYSE
from regimes.core.reconcile import InconsistentHistoryError, is_on_another_basis, reconcile
from regimes.core.schemas import SOURCE_BARS
from regimes.core.symbols import CONTEXT, exchange_of
from regimes.core.verdict.models import Notice, NoticeKind
from regimes.tasks.bar_checks import bar_checks, without_repeats
from regimes.tasks.config import LabelSettings, Settings
from regimes.tasks.sources.errors import FetchError, RateLimitedError
from regimes.tasks.sources.yahoo import Yahoo
from regimes.tasks.validation import Check, Severity

_COLUMNS = ("ticker", "date", "close", "adj_close")
_DAY = dt.timedelta(days=1)


@dataclass(frozen=True)
class Overnight:
    bars: pl.DataFrame
    """The context markets' whole histories. One that could not be fetched is as stored."""
    headlines: pl.DataFrame | None
    """None when no request for news was answered."""
    notices: list[Notice]


def fetch_overnight(stored: pl.DataFrame, method: LabelSettings, settings: Settings, now: dt.datetime) -> Overnight:
    """`stored` holds the context markets' rows of `prices`."""
    # A cache of its own, because a run may be using the home's.
    with TemporaryDirectory(prefix="regimes-", ignore_cleanup_errors=True) as cache:
        visit = _Visit(Yahoo(settings.yahoo, Path(cache)), method, settings, now)
        bars = pl.concat([visit.history(symbol, stored.filter(ticker=symbol)).select(_COLUMNS) for symbol in CONTEXT])
        return Overnight(bars, visit.headlines(), visit.notices())


class _Visit:
    """One brief's dealings with Yahoo. After a rate limit it asks for nothing more."""

    def __init__(self, yahoo: Yahoo, method: LabelSettings, settings: Settings, now: dt.datetime) -> None:
        self._yahoo, self._method, self._settings, self._now = yahoo, method, settings, now
        self._is_limited = False
        self._failed: dict[str, str] = {}
        self._lacking: list[str] = []
        self._restated: list[str] = []

    def history(self, symbol: str, stored: pl.DataFrame) -> pl.DataFrame:
        try:
            self._refuse_if_limited()
            delivered = self._yahoo.bars(symbol, self._start(stored)).bars
            return self._joined(symbol, stored, delivered)
        except (FetchError, InconsistentHistoryError) as error:
            self._note_failure(symbol, error)
            return stored

    def headlines(self) -> pl.DataFrame | None:
        fetch, frames = self._settings.fetch, []
        for symbol in dict.fromkeys((*fetch.market_news, *fetch.watch_list)):
            try:
                self._refuse_if_limited()
                listed = self._yahoo.headlines(symbol).filter(pl.col("headline").str.strip_chars() != "")
                frames.append(listed.with_columns(pl.when(symbol in fetch.watch_list).then("ticker")))
            except FetchError as error:
                self._note_failure(f"news on {symbol}", error)
        return pl.concat(frames) if frames else None

    def notices(self) -> list[Notice]:
        cause = next(iter(self._failed.values()), "")
        sentences = (
            (NoticeKind.FETCH_FAILED, self._failed, "Not updated, so as published: ", f". First cause: {cause}."),
            (NoticeKind.MISSING_BAR, self._lacking, "Yahoo has no valid bar for the last session of ", "."),
            (NoticeKind.RESTATED, self._restated, "Yahoo has restated ", "; this brief uses its new basis."),
        )
        return [Notice(kind=kind, message=a + ", ".join(names) + b) for kind, names, a, b in sentences if names]

    def _refuse_if_limited(self) -> None:
        if self._is_limited:
            raise RateLimitedError("Yahoo is limiting requests")

    def _note_failure(self, subject: str, error: Exception) -> None:
        self._failed[subject] = str(error) if isinstance(error, FetchError) else f"{subject} was refused: {error}"
        self._is_limited |= isinstance(error, RateLimitedError)

    def _start(self, stored: pl.DataFrame) -> dt.date:
        if stored.is_empty():
            return self._settings.fetch.start
        last: dt.date = stored["date"][-1]
        return min(last, self._now.date()) - self._settings.fetch.overlap_days * _DAY

    def _joined(self, symbol: str, stored: pl.DataFrame, delivered: pl.DataFrame) -> pl.DataFrame:
        settings, today = self._settings, self._now.date()
        sessions = self._method.calendars.sessions(exchange_of(symbol) or NYSE, self._start(stored), today + _DAY)
        is_finished = pl.col("closes_at") <= self._now - dt.timedelta(minutes=settings.fetch.settle_minutes)
        finished = delivered.join(sessions.filter(~is_finished), on="date", how="anti", maintain_order="left")
        valid = _valid_bars(finished, sessions["date"], bar_checks(settings.quality, today))
        if len(valid):
            result = reconcile(stored.select(SOURCE_BARS.names()), valid, self._method.bars, settings.restatements)
            if len(stored) and is_on_another_basis(stored, valid, settings.restatements):
                self._restated.append(symbol)
            stored = adjust(result.bars, self._method.bars)
        if (due := sessions.filter(is_finished)["date"].last()) and due not in stored["date"]:
            self._lacking.append(f"{symbol} ({due!s})")
        return stored


def _valid_bars(bars: pl.DataFrame, sessions: pl.Series, checks: list[Check]) -> pl.DataFrame:
    """As `SOURCE_BARS`, the bars that a nightly run would store. The adjusted close comes from the events."""
    rows = bars.with_columns(adj_close=pl.lit(None, pl.Float64), unreadable=pl.lit(None, pl.String))
    rows = without_repeats(rows).with_columns(
        previous_close=pl.col("close").shift(), is_shut=~pl.col("date").is_in(sessions.implode())
    )
    failed = {check.name: _fails(check) for check in checks}
    return (
        rows.filter(~failed[check.name] for check in checks if check.severity is Severity.QUARANTINE)
        .with_columns(
            *(pl.when(~failed[f"impossible_{event}"]).then(event) for event in ("dividend", "split")),
            source_adj_close="adj_close",
            basis=pl.lit(Basis.SPLIT_ADJUSTED.value),
            source=pl.lit("yahoo"),
        )
        .select(SOURCE_BARS.names())
    )


def _fails(check: Check) -> pl.Expr:
    """A check in Polars alone: Great Expectations takes seconds to load, and a brief records no results."""
    figure, bounds = check.figure, check.arguments
    if "value_set" in bounds:
        return ~figure.is_in(bounds["value_set"])
    if not bounds:
        return figure.is_null()
    low, high = bounds.get("min_value", float("-inf")), bounds.get("max_value", float("inf"))
    return ~figure.is_between(low, high, "right" if bounds.get("strict_min") else "both").fill_null(True)
