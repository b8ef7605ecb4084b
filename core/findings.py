"""What to know before relying on an answer or a run, as values. They become sentences only when they are shown."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import polars as pl
from pydantic_core import core_schema

from regimes.core.prose import listed


class Kind(StrEnum):
    """Each has its name in JSON, and its words, for each case if it has several. One without takes a `text`."""

    words: Mapping[str | None, str]

    def __new__(cls, name: str, words: str | dict[str | None, str] = "") -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.words = name, words if isinstance(words, dict) else {None: words}
        return kind

    # The market, and how far the published file reaches
    SIMULATED = "simulated", "This market is simulated."
    OUT_OF_DATE = "out_of_date", {
        None: "The labels end on {known}, and the market has traded since: run `regimes run`.",
        "own market": "The labels end on {known}, and the ticker's own market has traded since.",
        "day": "Nothing is published for {wanted}: the labels end on {known}.",
        "instant": "The published data ends at {known:%Y-%m-%d %H:%M} New York: "
        "later bars, releases and news are missing.",
        "brief": "The economic series and the tickers' labels are as published, up to {known:%Y-%m-%d %H:%M} New York. "
        "A later night is missing: run `regimes run`.",
    }  # fmt: skip
    BEHIND = "out_of_date"
    NOT_A_TRADING_DAY = "not_a_trading_day", "{wanted} is not a US trading day, so the market's row is that of {known}."
    OVERDUE_INPUTS = "overdue_inputs", {
        None: "overdue inputs: {names}",
        "verdict": "Overdue, so a feed may be broken: {all_names}.",
    }  # fmt: skip
    NO_INPUT_STORED = "no_input_stored", "With no stored data for the newest day, so without a vote: {names}."
    ESTIMATED_RELEASES = (
        "estimated_releases",
        "Some inflation figures have estimated release times, and may hold later revisions.",
    )
    MOST_VOTES_MISSING = (
        "most_votes_missing",
        "Most of the market's votes are missing, {share:.0%} by weight, so its verdict says little.",
    )
    FED_MEETINGS = "fed_meetings"

    # The brief
    FETCH_FAILED = "fetch_failed", "Not updated, so as published: {all_names}. First cause: {cause}."
    MISSING_BAR = "missing_bar", "No valid bar came for the last session of {all_names}."
    RESTATED = "restated", "The provider has restated {all_names}; this brief uses its new basis."
    NOT_REFRESHED = "not_refreshed", {
        None: "The economic series and the tickers' labels are as published, up to {known:%Y-%m-%d %H:%M} New York.",
        "offline": "Nothing was fetched: every figure and headline is as published, "
        "up to {known:%Y-%m-%d %H:%M} New York.",
    }  # fmt: skip

    # Tickers
    STALE_TICKER = "stale_ticker", {
        None: "{names} has no bar since {known}: its regime and figures are carried over, and it has no signals.",
        "older": "{names}'s newest closed bar is of {known}, which is older than the market's.",
        "not trading": "Not trading, so without signals: {names}. The bars come with no trades behind them.",
    }  # fmt: skip
    STALE_ROWS = "stale_rows", "Stale, with an earlier bar's label and without signals: {names}."
    SHUT = "shut", {
        None: "No session that day, so shown with an earlier date: {names}.",
        "all": "No session that day, so shown with an earlier date: all.",
    }  # fmt: skip
    NO_LABEL = "no_label", {
        None: "In the universe, but with no label: {names}. For the newest day, ticker_coverage says why.",
        "page": "In the universe, but with no label: {names}. Each one's page says why.",
    }  # fmt: skip
    POSSIBLE_SPLIT = (
        "possible_split",
        (
            "In doubt, after a jump like a split that is not listed (possible_split): {names}. "
            "The figures may be wrong until bars.splits declares or denies it."
        ),
    )
    REPAIRED = (
        "repaired",
        (
            "In doubt, since a jump that may have been real was taken out (repaired): {names}. "
            "bars.splits confirms or denies it."
        ),
    )

    # Scans, groups and alerts
    SPLITS_LEFT_OUT = (
        "splits_left_out",
        (
            "Left out of the ranking, after a jump like a split that is not listed (possible_split): "
            "{names}. Declaring or denying it in bars.splits ends the doubt."
        ),
    )
    RSI_WITHOUT_REGIME = (
        "rsi_without_regime",
        (
            "RSI's thresholds differ by regime, and this condition names none. "
            "Add a regime, or use rsi_signal, which allows for it."
        ),
    )
    WATCHLIST_CAUTION = "watchlist_caution", "In {file}, {cause}"
    NOT_IN_UNIVERSE = "not_in_universe", "Listed, but not in that day's universe: {names}."
    NOT_TRADABLE = "not_tradable", "Listed, but left out as not tradable: {names}."
    NOT_COUNTED = "not_counted", "Not counted, for want of a label or of trades that day: {names}."
    UNGROUPED = "ungrouped", "No ticker has a {names}: give `regimes run` a --universe file with that column."
    NOT_FOLLOWED = "not_followed", "Followed, but with no label, so they can raise no alert: {names}."
    NO_HOLDINGS = "no_holdings", "No holdings are stored to follow: set portfolio.file, and run `regimes run`."

    # Holdings and sizes
    FILE_CAUTION = "file_caution", "{cause}"
    HOLDING_UNKNOWN = (
        "holding_unknown",
        "Not in this home's universe, or a derivative, so left out of the risk: {names}.",
    )
    HOLDING_NOT_TRADING = "holding_not_trading", "No recent trades, so left out of the risk: {names}."
    HOLDING_TOO_YOUNG = "holding_too_young", "Too few bars by that day, so left out of the risk: {names}."
    HOLDING_IN_OTHER_CURRENCY = (
        "holding_in_other_currency",
        "Not in the currency of portfolio.currency, so left out of the risk: {names}.",
    )
    HOLDING_STALE = "holding_stale", "Stale, so counted at an earlier bar's price and forecast: {names}."
    HOLDING_WITHOUT_VALUE = (
        "holding_without_value",
        "With no known value, so left out of the total and the weights too: {names}.",
    )
    GROSS_WEIGHTS = (
        "gross_weights",
        "The net value is under a tenth of the longs and shorts added, so the weights are of that sum.",
    )
    SIZE_CAPPED = "size_capped", "The stop is so near that the setting portfolio.max_weight limits the size."
    SIZE_ZERO = "size_zero", "Even one share of {names} is over the limit."
    PINNED = (
        "pinned",
        "{names}'s price is pinned, as under a takeover: its range says nothing of the loss if that ends.",
    )
    HARD_TO_TRADE = (
        "hard_to_trade",
        "{names} is not liquid, or this is over 1% of its day's trading: expect to move the price.",
    )

    # Backtests and the scorecard
    CAVEAT = "caveat"
    VARIANTS_TRIED = "variants_tried"

    # Runs, and a home's health
    NOTE = "note"
    FAILED = "failed", "Failed: {names}: {cause}."
    UNKNOWN_SYMBOLS = "unknown_symbols", "Unknown to their provider, and asked for weekly: {names}."
    NOT_CURRENT = "not_current", {None: "Stale: {names}.", "dropped out": "Dropped out: {names}."}
    POSSIBLE_CLOSURE = "possible_closure"
    TABLES_NOT_UPDATED = (
        "tables_not_updated",
        "Not in export.tables, so kept but not updated: {all_names}. `regimes export --prune` removes them.",
    )
    NIGHT_MISSED = "night_missed", "the labels end on {known}, but the night of {wanted} should have been published"
    LAST_RUN_FAILED = "last_run_failed", "the last run ({run_id}) ended as {status}: {cause}"
    LATER_RUN_FAILED = "later_run_failed", "A later run ({run_id}) ended as {status}: {cause}"
    PARTIAL_RUN = "partial_run", "This run is partial: nothing usable came for {names}."
    BAD_SETTINGS = "bad_settings", "no run can start with these settings: {cause}"
    UNREADABLE_FILE = "unreadable_file", "{cause}"
    UNDELIVERED_ALERT = "undelivered_alert", "{cause}"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    names: tuple[str, ...] = ()
    """The tickers or inputs concerned."""
    known: dt.date | None = None
    """The day, or the instant, that the data reaches."""
    wanted: dt.date | None = None
    """The day that was asked for, or is due."""
    days: tuple[dt.date, ...] = ()
    """The bar concerned, for each of `names`."""
    cause: str | None = None
    """An error's own message."""
    values: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Whatever else the kind's words name."""
    case: str | None = None
    """Which of the kind's words apply."""
    text: str | None = None
    """In place of the kind's words, for what comes as a sentence."""

    run: Any = None

    @property
    def message(self) -> str:
        if run := self.run:
            cause = run.message or f"it failed for {listed(run.failures)}"
            return self.kind.words[None].format(run_id=run.run_id, status=run.status, cause=cause)
        names = map("{} on {}".format, self.names, self.days) if self.days else self.names
        values = {**vars(self), **self.values, "names": listed(names), "all_names": ", ".join(self.names)}
        return self.text or self.kind.words[self.case].format_map(values)

    def __str__(self) -> str:
        return self.message

    def sentence(self) -> str:
        """With a capital and a full stop, to stand on a line of its own. Lines to copy into a file end as they are."""
        words = self.message
        return words if "\n" in words else f"{words[:1].upper()}{words[1:].removesuffix('.')}."

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        """In JSON it is its `kind` and `message`. A bare sentence is a note."""

        def read(given: Finding | str | dict[str, str]) -> Finding:
            if isinstance(given, dict):
                return cls(Kind(given["kind"]), text=given["message"])
            return cls(Kind.NOTE, text=given) if isinstance(given, str) else given

        write = core_schema.plain_serializer_function_ser_schema(lambda one: {"kind": one.kind, "message": one.message})
        return core_schema.no_info_plain_validator_function(read, serialization=write)


def naming(kind: Kind, names: Iterable[str], **values: Any) -> list[Finding]:
    """A finding about these tickers or inputs, if there are any."""
    return [Finding(kind, named, **values)] if (named := tuple(names)) else []


@dataclass(frozen=True)
class Rows:
    """The answer to a question that is a table."""

    rows: pl.DataFrame
    findings: list[Finding]


class StaleDataWarning(UserWarning):
    """A frame is older than it may seem."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.sentence())
        self.finding = finding
