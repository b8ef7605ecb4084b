"""What to know before relying on an answer or a run, as values. They become sentences only when they are shown."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, Self

import polars as pl
from pydantic_core import core_schema

from regimes.core.calendars import place_of
from regimes.core.currencies import OF_THE_ECB
from regimes.core.prose import listed

_JUMP = "a jump like a split that is not listed (possible_split)"
_BLANK = "so beta, the exposure and every comparison with it are blank"
_NO_GROUP = "No ticker is in the group {group!r} of regime.volatility_thresholds, so its threshold is not used."
_SETTLING = "Declaring or denying it in bars.splits"
_MEND_A_RATE = "It is used. If it is a slip, give `regimes run --rates` the right one for that day and pair."
_RATE_IN_DOUBT = "The rate of {known} is in doubt, {rate:.5g} {home} for one {currency} where others say {other:.5g}"


class Kind(StrEnum):
    """Each with its words, by case if it has several. One without takes a `text`. Programs may match the words too."""

    words: Mapping[str | None, str]

    def __new__(cls, name: str, words: str | dict[str | None, str] = "") -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.words = name, words if isinstance(words, dict) else {None: words}
        return kind

    # The market, and how far the published file reaches
    SIMULATED = auto(), "This market is simulated."
    OUT_OF_DATE = auto(), {
        None: "The labels end on {known}, and the market has traded since: run `regimes run`.",
        "own market": "The labels end on {known}, and the ticker's own market has traded since.",
        "day": "Nothing is published for {wanted}: the labels end on {known}.",
        "instant": "The published data ends at {known:%Y-%m-%d %H:%M} {place}: "
        "later bars, releases and news are missing.",
        "brief": "The economic series and the tickers' labels are as published, up to {known:%Y-%m-%d %H:%M} {place}. "
        "A later night is missing: run `regimes run`.",
    }  # fmt: skip
    NOT_A_TRADING_DAY = auto(), {
        None: "{wanted} is not a US trading day, so the market's row is that of {known}.",
        "abroad": "{wanted} is not a trading day in {place}, so the market's row is that of {known}.",
    }  # fmt: skip
    OVERDUE_INPUTS = auto(), {
        None: "overdue inputs: {names}",
        "verdict": "Overdue, so a feed may be broken: {all_names}.",
        "past": "On {count:,} of these days the market's row had an overdue input: {names}.",
    }  # fmt: skip
    NO_INPUT_STORED = auto(), "With no stored data for the newest day, so without a vote: {names}."
    ESTIMATED_RELEASES = auto(), "Some inflation figures have estimated release times, and may hold later revisions."
    MOST_VOTES_MISSING = auto(), {
        None: "Most of the market's votes are missing, {share:.0%} by weight, so its verdict says little.",
        "past": "On {count:,} of these days most of the market's votes were missing, "
        "so market_regime says little there.",
        "backdrop": "Most of the market's votes are missing, {share:.0%} by weight, so its verdict mostly tells "
        "which way {benchmark} has moved. It lacks the world's backdrop, which a run without --offline fetches: "
        "{absent}.",
    }  # fmt: skip
    NO_BENCHMARK = auto(), {
        None: f"The benchmark {{benchmark}} has no prices, {_BLANK}. Give them with `regimes run --prices FILE`, "
        "run without --offline, or choose another with --benchmark.",
        "likely": f"The benchmark {{benchmark}} has no prices, {_BLANK}. "
        'If {likely} is the same, add "{likely}" = "{benchmark}" under [universe.renames] in regimes.toml.',
        "later": f"The benchmark {{benchmark}} has no prices before {{known}}, {_BLANK} until then. "
        "Give earlier ones with `regimes run --prices FILE`.",
    }  # fmt: skip
    UNKNOWN_GROUP = auto(), {
        None: _NO_GROUP,
        "likely": f"{_NO_GROUP} The nearest name is {{likely!r}}.",
    }  # fmt: skip
    FED_MEETINGS = auto()

    # The brief
    FETCH_FAILED = auto(), "Not updated, so as published: {all_names}. First cause: {cause}."
    MISSING_BAR = auto(), "No valid bar came for the last session of {all_names}."
    RESTATED = auto(), "The provider has restated {all_names}; this brief uses its new basis."
    NOT_REFRESHED = auto(), {
        "brief": "The economic series and the tickers' labels are as published, up to {known:%Y-%m-%d %H:%M} {place}.",
        "offline": "Nothing was fetched: every figure and headline is as published, "
        "up to {known:%Y-%m-%d %H:%M} {place}.",
    }  # fmt: skip

    # Tickers
    STALE_TICKER = auto(), {
        None: "{names} has no bar since {known}: its regime and figures are carried over, and it has no signals.",
        "older": "{names}'s newest closed bar is of {known}, which is older than the market's.",
        "not trading": "Not trading, so without signals: {names}. The bars come with no trades behind them.",
    }  # fmt: skip
    TICKER_ASSUMED = auto(), "With no such symbol in this home, the search read {names}."
    STALE_ROWS = auto(), "Stale, with an earlier bar's label and without signals: {names}."
    SHUT = auto(), {
        None: "No session that day, so shown with an earlier date: {names}.",
        "all": "No session that day, so shown with an earlier date: all.",
        "later": "That day's session closed too late to count, so shown with an earlier date: {names}.",
        "book": "Valued at an earlier close, since the exchange was shut or closed too late to count: {names}.",
        "unknown": "No bar counts for that day, and the exchange is unknown, so shown with an earlier date: {names}.",
    }  # fmt: skip
    NO_LABEL = auto(), {
        None: "In the universe, but with no label: {names}. For the newest day, ticker_coverage says why.",
        "page": "In the universe, but with no label: {names}. Each one's page says why.",
    }  # fmt: skip
    POSSIBLE_SPLIT = auto(), (
        f"In doubt, after {_JUMP}: {{names}}. "
        "The figures may be wrong until bars.splits declares or denies it."
    )  # fmt: skip
    REPAIRED = auto(), (
        "In doubt, since a jump that may have been real was taken out (repaired): {names}. "
        "bars.splits confirms or denies it."
    )  # fmt: skip

    # Currencies
    NO_RATE = auto(), {
        None: "No rate from {currency} to {home}, so with no liquidity or rank, and not tradable: {names}.",
        "book": "No rate from {currency} to {home}, which the book needs.",
        "past": "No rate from {currency} to {home} on {count:,} of these days, so not liquid or ranked then: {names}.",
    }  # fmt: skip
    STALE_RATE = auto(), {
        None: "The rate from {currency} to {home} is stale, of {known}. It is behind the liquidity of {names}.",
        "book": "The rate from {currency} to {home}, which the book needs, is stale: it is of {known}.",
        "holdings": "The rate from {currency} to {home} is stale, so counted at that of {known}: {names}.",
    }  # fmt: skip
    RATE_IN_DOUBT = auto(), {
        None: f"{_RATE_IN_DOUBT}: {{names}}. {_MEND_A_RATE}",
        "book": f"{_RATE_IN_DOUBT}, and the book needs it. {_MEND_A_RATE}",
    }  # fmt: skip
    UNIT_ASSUMED = auto(), (
        "Assumed to be priced in {code}, hundredths of {currency}: {names}. Funds are often in {currency} or USD, "
        "a hundred times as much: write {whole} or USD in a currency column of the universe."
    )  # fmt: skip
    UNIT_UNUSUAL = auto(), (
        "A currency column says {code} for {names}, where {usual} is usual on the exchange. "
        "It is believed: if it is wrong, correct the cell, or blank it in the universe."
    )  # fmt: skip

    # Scans, groups and alerts
    SPLITS_LEFT_OUT = auto(), {
        None: f"Left out of the ranking, after {_JUMP}: {{names}}. {_SETTLING} ends the doubt.",
        "ahead": f"Left out: {{cases}} whose next {{bars}} bars hold {_JUMP}. {_SETTLING} brings them back.",
        "held": f"Left out: {{trades}} and {{picks}}, held over {_JUMP}: {{names}}. {_SETTLING} brings them back.",
    }  # fmt: skip
    RSI_WITHOUT_REGIME = auto(), (
        "RSI's thresholds differ by regime, and this condition names none. "
        "Add a regime, or use rsi_signal, which allows for it."
    )  # fmt: skip
    NO_EARNINGS = auto(), "No ticker has dates of earnings yet: they come from the SEC, or `regimes run --earnings`."
    REPORTS_MISSING = auto(), "Reports of earnings may be missing, so the dates and the risk may be wrong: {names}."
    NOT_IN_UNIVERSE = auto(), "Listed, but not in that day's universe: {names}."
    NOT_TRADABLE = auto(), "Listed, but left out as not tradable: {names}."
    NOT_COUNTED = auto(), "Not counted, for want of a label or of trades that day: {names}."
    UNGROUPED = auto(), "No ticker has a {names}: give `regimes run` a --universe file with that column."
    NOT_FOLLOWED = auto(), "Followed, but with no label, so they can raise no alert: {names}."
    NO_HOLDINGS = auto(), "No holdings are stored to follow: set portfolio.file, and run `regimes run`."
    BROKEN_RULE = auto()

    # Holdings and sizes
    FILE_CAUTION = auto()
    HOLDING_UNKNOWN = auto(), "Not in this home's universe, or a derivative, so left out of the risk: {names}."
    HOLDING_NOT_TRADING = auto(), "No recent trades, so left out of the risk: {names}."
    HOLDING_TOO_YOUNG = auto(), "Too few bars by that day, so left out of the risk: {names}."
    HOLDING_IN_OTHER_CURRENCY = auto(), {
        None: "Not known in the book's currency, so left out of the risk: {names}.",
        "no rate": "No rate from {currency} to {home} on that day, so left out of the risk: {names}.",
        "few rates": "Too few daily rates from {currency} to {home} to measure, so left out of the risk: {names}.",
    }  # fmt: skip
    HOLDING_STALE = auto(), "Stale, so counted at an earlier bar's price and forecast: {names}."
    HOLDING_WITHOUT_VALUE = auto(), "With no known value, so left out of the total and the weights too: {names}."
    GROSS_WEIGHTS = (
        auto(),
        "The net value is under a tenth of the longs and shorts added, so the weights are of that sum.",
    )
    SIZE_CAPPED = auto(), "The stop is so near that the setting portfolio.max_weight limits the size."
    SIZE_ZERO = auto(), "Even one share of {names} is over the limit."
    PINNED = auto(), "{names}'s price is pinned, as under a takeover: its range says nothing of the loss if that ends."
    REPORT_PAST_STOP = auto(), (
        "A report can move {names} within the month, usually by {move:.1%}, and the stop is {distance:.1%} away. "
        "A gap goes through a stop: that move against you would lose {loss:,.0f} {currency}."
    )  # fmt: skip
    HARD_TO_TRADE = auto(), "{names} is not liquid, or this is over 1% of its day's trading: expect to move the price."

    # Backtests and the scorecard
    CAVEAT = auto()
    VARIANTS_TRIED = auto()

    # Runs, and a home's health
    NOTE = auto()
    FAILED = auto(), "Failed: {names}: {cause}."
    UNKNOWN_SYMBOLS = auto(), "Unknown to their provider, and asked for weekly: {names}."
    NOT_CURRENT = auto(), {None: "Stale: {names}.", "dropped out": "Dropped out: {names}."}
    POSSIBLE_CLOSURE = auto()
    TABLES_NOT_UPDATED = (
        auto(),
        "Not in export.tables, so kept but not updated: {all_names}. `regimes export --prune` removes them.",
    )
    NIGHT_MISSED = auto(), "the labels end on {known}, but the night of {wanted} should have been published"
    LAST_RUN_FAILED = auto(), "the last run ({run_id}) ended as {status}: {cause}"
    LATER_RUN_FAILED = auto(), "A later run ({run_id}) ended as {status}: {cause}"
    PARTIAL_RUN = auto(), "This run is partial: nothing usable came for {names}."
    BAD_SETTINGS = auto(), "no run can start with these settings: {cause}"
    UNREADABLE_FILE = auto()
    UNDELIVERED_ALERT = auto()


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

    @property
    def message(self) -> str:
        names = map("{} on {}".format, self.names, self.days) if self.days else self.names
        values = {**vars(self), **self.values, "names": listed(names), "all_names": ", ".join(self.names)}
        if isinstance(self.known, dt.datetime):
            values["place"] = place_of(self.known.tzinfo)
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


def how_to_get_rate(currency: str, into: str) -> str:
    if lacking := sorted({currency, into} - OF_THE_ECB):
        return (
            f"The ECB does not quote {' or '.join(lacking)}: give `regimes run --rates FILE` "
            f"a table with the columns date and {currency}/{into}, the {into} that one {currency} buys."
        )
    return (
        "A run that is not --offline fetches the ECB's rates for the members and for the book in portfolio.file, "
        "and `regimes run --rates FILE` takes its eurofxref-hist.zip or pairs of your own."
    )


def with_rates_advice(findings: list[Finding]) -> list[Finding]:
    """Each piece of advice follows the last missing rate that it is for."""
    last = {
        how_to_get_rate(one.values["currency"], one.values["home"]): place
        for place, one in enumerate(findings)
        if one.kind is Kind.NO_RATE or one.case == "no rate"
    }
    advice = {place: words for words, place in last.items()}
    return [
        replace(one, text=f"{one.message} {advice[at]}") if at in advice else one for at, one in enumerate(findings)
    ]


@dataclass(frozen=True)
class Rows:
    """The answer to a question that is a table."""

    rows: pl.DataFrame
    findings: list[Finding]


class StaleDataWarning(UserWarning):
    """A frame is older than it may seem."""

    def __init__(self, finding: Finding) -> None:
        # As its argument, so that the warning can be pickled and cross to another process.
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return self.finding.sentence()
