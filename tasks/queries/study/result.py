"""What a study found, as values and then in sentences."""

import datetime as dt
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import polars as pl

from regimes.core.evidence.audit import about_left_out
from regimes.core.evidence.conclusions import Evidence
from regimes.core.evidence.studies import OUTCOMES
from regimes.core.findings import Finding, Kind
from regimes.core.prose import listed, many
from regimes.core.verdict.similar_wording import OUTCOME_NAMES
from regimes.tasks.queries.doubt import doubt_findings
from regimes.tasks.queries.past_days import about_votes
from regimes.tasks.queries.scan.history import Try, caveats
from regimes.tasks.queries.study.matches import UNKNOWN

_RETURNS = [words for name, words in OUTCOME_NAMES.items() if "return" in name]
_WORTH_SAYING = 0.05
_IS_FOUND = pl.col("verdict").is_in([Evidence.HIGHER.value, Evidence.LOWER.value])
_IS_JUDGED = pl.col("verdict") != Evidence.TOO_FEW.value


@dataclass(frozen=True, kw_only=True)
class Study(Try):
    last_bar: dt.date
    """The last day of any ticker that matched, as `first_date` is the first."""
    by: str | None
    """The first column of `outcomes` and `odds`, if the matches are split."""
    is_banded: bool
    """Whether its values are the fifths of a number."""
    matches: int
    """How many ticker-days met the condition, the newest too, which nothing has followed yet."""
    matched_tickers: int
    confidence: float
    fewest_episodes: int
    outcomes: pl.DataFrame
    """A row for each value of `by` and `outcome`, which is a column of `forward_returns`.

    Over its `rows` the outcome has a `mean`, from `low` to `high`. `usual` puts each row's ticker's own mean in its
    place. `difference` lies between `difference_low` and `difference_high`, which give the `verdict`. Those and
    `p_value` allow for the number of values of `by`. With too few `episodes` there are no intervals.
    """
    odds: pl.DataFrame
    """The `odds` of each `later_regime` so many `bars` on, and the `usual` ones."""
    left_out: int
    """How many matches lack an outcome, since a possible split comes within it."""
    unknown_share: float
    """Of the days behind `usual`, those that lacked what the question reads. They never give a verdict."""
    cut_short: pl.DataFrame
    """Each `ticker` whose prices end within so many `rows`' outcomes, and its mean `move` from them to the end."""
    doubts: pl.DataFrame
    """Each `ticker`, `doubt` and `doubt_date` behind some matches, and behind how many `rows`."""

    def title(self) -> str:
        subject = f"{self.screen} ({self.condition})" if self.screen else self.condition
        parts = [
            "every day" if subject == "true" else subject,
            f"by {'fifths of ' if self.is_banded else ''}{self.by}" if self.by else "",
            "among tradable tickers" if self.is_tradable_only else "",
            f"{self.first_date} to {self.last_bar}",
        ]
        found = f"{many(self.matches, 'ticker-day')} of {many(self.matched_tickers, 'ticker')}"
        return f"{', '.join(filter(None, parts))}: {found}."

    def verdict(self) -> str:
        judged = self.outcomes.filter(_IS_JUDGED)
        if not self.matches:
            return "No ticker met this on any day."
        if self.outcomes["difference"].abs().max() == 0:
            return "Nothing to compare: these are all the days of their tickers, so they are the usual."
        found, too_few = self.outcomes.filter(_IS_FOUND), self._about_unjudged()
        if judged.is_empty():
            return "\n".join(too_few)
        if found.is_empty():
            return "\n".join(["No evidence that what followed differs from the usual.", *too_few])
        moved = [name for name in OUTCOMES if name in found["outcome"]]
        sentences = [self._in_words(name, found.filter(outcome=name)) for name in moved]
        rest = [OUTCOME_NAMES[name] for name in OUTCOMES if name in judged["outcome"] and name not in moved]
        rest = ["returns", *rest[len(_RETURNS) :]] if rest[: len(_RETURNS)] == _RETURNS else rest
        return "\n".join(
            [*sentences, *([f"No evidence of a difference in: {listed(rest)}."] if rest else []), *too_few]
        )

    def decimals(self) -> int:
        """Of a percentage: enough to show that each verdict's interval leaves out zero."""
        nearest = pl.min_horizontal(pl.col("difference_low", "difference_high").abs()).min()
        gap = self.outcomes.filter(_IS_FOUND).select(nearest).item()
        return next((digits for digits in range(2, 8) if gap is None or 100 * gap >= 10**-digits), 8)

    def _about_unjudged(self) -> list[str]:
        """A line for each reason. With `by` it names the values, and the outcomes of a value that has some judged."""
        unjudged = defaultdict[str, dict[object, list[str]]](lambda: defaultdict(list))
        for row in self.outcomes.remove(_IS_JUDGED).iter_rows(named=True):
            unjudged[self._why_too_few(row)][row[self.by] if self.by else None].append(OUTCOME_NAMES[row["outcome"]])

        def subject(value: object, outcomes: list[str]) -> str:
            some = listed(outcomes) if len(outcomes) < len(OUTCOMES) else ""
            return f"{value_in_words(value)}{some and f' ({some})'}" if self.by else some and f"the {some}"

        subjects = {why: listed(subject(*each) for each in found.items()) for why, found in unjudged.items()}
        return [f"Too few to judge{named and f' {named}'}: {why}." for why, named in subjects.items()]

    def _in_words(self, outcome: str, rows: pl.DataFrame) -> str:
        sides, form = [], f"z.{self.decimals()}%"
        for (verdict,), part in rows.sort("verdict", maintain_order=True).group_by("verdict", maintain_order=True):
            figures = f": {part['mean'][0]:{form}} against {part['usual'][0]:{form}}"
            which = f" for {listed(map(value_in_words, part[self.by]))}" if self.by else figures
            sides.append(f"{verdict} than usual{which}")
        return f"The {OUTCOME_NAMES[outcome]} was {'; '.join(sides)}."

    def _why_too_few(self, row: dict[str, Any]) -> str:
        if not row["rows"]:
            return "nothing has followed these days yet" if self.cut_short.is_empty() else "no day has an outcome"
        if row["episodes"] < self.fewest_episodes:
            counted = f"under {self.fewest_episodes} separate episodes"
            if not self.by:
                most = self.outcomes.filter(pl.col("episodes") < self.fewest_episodes).select(pl.max("episodes")).item()
                counted = f"{many(most, 'separate episode')}, and a verdict needs {self.fewest_episodes}"
            return counted
        if row["difference"] == 0:
            return "these are all the days of their tickers, so there are no others to compare"
        if self.unknown_share and self.by and value_in_words(row[self.by]) in UNKNOWN:
            return "no verdict rests on days that lack a value"
        return "the days that met this, or the others on which it could be known, bunch into too few periods"

    def _about_missing_days(self) -> dict[str, object]:
        moves = listed(f"{ticker} {move:+z.0%}" for ticker, move in self.cut_short["ticker", "move"].rows())
        ended = (
            f"Left out: {many(int(self.cut_short['rows'].sum()), 'ticker-day')} whose ticker's prices end within the "
            f"next 63 bars, from each outcome that they do not reach. From those days to the last close: {moves}."
        )
        unknown = (
            f"{self.unknown_share:.0%} of the days behind the usual lack a figure that this reads. They can hide a "
            "difference, but never give a verdict. If they come first, --from leaves them out."
        )
        return {ended: moves, unknown: self.unknown_share >= _WORTH_SAYING}

    def cautions(self) -> list[Finding]:
        """The `findings`, and then whatever may flatter the result."""
        best = self.outcomes.filter(_IS_FOUND).select(pl.min("p_value") * len(OUTCOMES)).item()
        by_luck = f"About 1 outcome in {1 / (1 - self.confidence):.0f} differs from the usual by luck alone."
        doubts = doubt_findings(self.doubts)
        counted = f"Counted, though in doubt: {many(int(self.doubts['rows'].sum()), 'ticker-day')}."
        return [
            *self.findings,
            *caveats(self._about_survivors("returns, and those after a fall most")),
            *about_left_out(self.left_out, "ticker-day", 63),
            *caveats(self._about_missing_days()),
            *([Finding(Kind.CAVEAT, text=" ".join([counted, *map(Finding.sentence, doubts)]))] if doubts else []),
            *about_votes(self.days_short_of_votes),
            self._about_variants(best, self.confidence, by_luck),
            *caveats(self._about_columns()),
        ]


def value_in_words(value: object) -> str:
    return "unknown" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
