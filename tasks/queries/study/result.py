"""What a study found, as values and then in sentences."""

from dataclasses import dataclass

import polars as pl

from regimes.core.evidence.audit import about_left_out
from regimes.core.evidence.conclusions import Evidence
from regimes.core.evidence.studies import OUTCOMES
from regimes.core.findings import Finding, Kind
from regimes.core.prose import listed, many
from regimes.tasks.queries.doubt import doubt_findings
from regimes.tasks.queries.past_days import about_votes
from regimes.tasks.queries.scan.history import Try, caveats

OUTCOME_NAMES = {
    "forward_return_5": "5-bar return",
    "forward_return_21": "21-bar return",
    "forward_return_63": "63-bar return",
    "forward_volatility_21": "volatility",
    "forward_fall_21": "lowest close",
}
_RETURNS = [words for name, words in OUTCOME_NAMES.items() if "return" in name]
_IS_FOUND = pl.col("verdict").is_in([Evidence.HIGHER.value, Evidence.LOWER.value])
_IS_JUDGED = pl.col("verdict") != Evidence.TOO_FEW.value


@dataclass(frozen=True, kw_only=True)
class Study(Try):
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
    doubts: pl.DataFrame
    """Each `ticker`, `doubt` and `doubt_date` behind some matches, and behind how many `rows`."""

    def title(self) -> str:
        subject = f"{self.screen} ({self.condition})" if self.screen else self.condition
        parts = [
            "every day" if subject == "true" else subject,
            f"by {'fifths of ' if self.is_banded else ''}{self.by}" if self.by else "",
            "among tradable tickers" if self.is_tradable_only else "",
            f"{self.first_date} to {self.last_date}",
        ]
        found = f"{many(self.matches, 'ticker-day')} of {many(self.matched_tickers, 'ticker')}"
        return f"{', '.join(filter(None, parts))}: {found}."

    def verdict(self) -> str:
        judged = self.outcomes.filter(_IS_JUDGED)
        if not self.matches:
            return "No ticker met this on any day."
        if self.outcomes["difference"].abs().max() == 0:
            return "Nothing to compare: these are all the days of their tickers, so they are the usual."
        if judged.is_empty():
            return f"Too few to judge: {self._why_too_few()}."
        found = self.outcomes.filter(_IS_FOUND)
        too_few = self._about_unjudged(judged)
        if found.is_empty():
            return "\n".join(["No evidence that what followed differs from the usual.", *too_few])
        moved = [name for name in OUTCOMES if name in found["outcome"]]
        sentences = [self._in_words(name, found.filter(outcome=name)) for name in moved]
        rest = [OUTCOME_NAMES[name] for name in OUTCOMES if name in judged["outcome"] and name not in moved]
        rest = ["returns", *rest[len(_RETURNS) :]] if rest[: len(_RETURNS)] == _RETURNS else rest
        return "\n".join(
            [*sentences, *([f"No evidence of a difference in: {listed(rest)}."] if rest else []), *too_few]
        )

    def _about_unjudged(self, judged: pl.DataFrame) -> list[str]:
        if not self.by:
            return []
        values = self.outcomes.join(judged, self.by, "anti", nulls_equal=True, maintain_order="left")[self.by]
        names = listed(map(value_in_words, values.unique(maintain_order=True)))
        return [f"Too few to judge: {names}."] if len(values) else []

    def _in_words(self, outcome: str, rows: pl.DataFrame) -> str:
        sides = []
        for (verdict,), part in rows.sort("verdict", maintain_order=True).group_by("verdict", maintain_order=True):
            figures = f": {part['mean'][0]:z.1%} against {part['usual'][0]:z.1%}"
            which = f" for {listed(map(value_in_words, part[self.by]))}" if self.by else figures
            sides.append(f"{verdict} than usual{which}")
        return f"The {OUTCOME_NAMES[outcome]} was {'; '.join(sides)}."

    def _why_too_few(self) -> str:
        most = self.outcomes.select(pl.max("episodes")).item()
        if not most:
            return "nothing has followed these days yet"
        if most < self.fewest_episodes:
            counted = f"{'at most ' if self.by else ''}{many(most, 'separate episode')}"
            return f"{counted}, and a verdict needs {self.fewest_episodes}"
        return "the days that met this, or those that did not, bunch into too few periods"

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
            *([Finding(Kind.CAVEAT, text=" ".join([counted, *map(Finding.sentence, doubts)]))] if doubts else []),
            *about_votes(self.days_short_of_votes),
            self._about_variants(best, self.confidence, by_luck),
            *caveats(self._about_columns()),
        ]


def value_in_words(value: object) -> str:
    return "unknown" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
