"""Days like a given one in words: how like it they are, and whether such days have foretold anything."""

from collections.abc import Sequence

from regimes.core.macro.similar import BACKDROP, OUTCOMES
from regimes.core.prose import many
from regimes.core.risk.terms import MONTH
from regimes.core.verdict.models import Outcomes, SimilarDays

# For the columns of `forward_returns`, here and in studies.
OUTCOME_NAMES = {
    "forward_return_5": "5-bar return",
    "forward_return_21": "21-bar return",
    "forward_return_63": "63-bar return",
    "forward_volatility_21": "volatility",
    "forward_fall_21": "lowest close",
}
STARTS = "Returns start at the next close. Volatility and the lowest close (of 21 bars) start at the day's own."
RESULTS = {"better": "better", "no_better": "not clearly better", "worse": "worse"}
RIVALS = {"usual": "the usual", "trailing": f"the last {MONTH} bars"}
_DAYS_SHOWN = 3


def likeness(found: SimilarDays, benchmark: str) -> str:
    if not found.date:
        return "No day had ended by then."
    if not found.price_date:
        return f"No day can be compared with {found.date}, on which {benchmark} has no current prices."
    if not found.days:
        needs = f"504 bars of {benchmark}, and no long gap or possible split in the last 252"
        return f"No day can be compared with {found.date}: that takes {needs}."
    count, close = len(found.days), sum(day.is_close for day in found.days)
    nearest = f"Of the {many(count, 'day')} most like {found.date},"
    if not close:
        sentences = [f"{nearest} none is close: this history has no real precedent for it."]
    else:
        sentences = [f"{nearest} {'all' if close == count else close} {'is' if close == 1 else 'are'} close."]
    if 2 * close < count or _are_wild_yet_mild(found.median, found.usual):
        sentences.append("Such days tend to be turning points, so in a crash they understate the next fall.")
    if found.figures_left_out:
        sentences.append(f"For want of data, this leaves out {_and([BACKDROP[x] for x in found.figures_left_out])}.")
    if found.price_date != found.date:
        sentences.append(f"{benchmark}'s figures are those of {found.price_date}.")
    return " ".join(sentences)


def _are_wild_yet_mild(median: Outcomes, usual: Outcomes) -> bool:
    is_wild = (median.forward_volatility_21 or 0) > (usual.forward_volatility_21 or 0)
    return is_wild and (median.forward_fall_21 or 0) > (usual.forward_fall_21 or 0)


def record_in_words(found: SimilarDays, least_days: int) -> str:
    """An outcome counts as foretold only if the similar days beat each of its rivals."""
    if not (found.record and found.tested_from):
        tested = f"{many(found.tested_days, 'day')} could be tested, of the {least_days:,} that it takes"
        return f"There is too little history to tell whether such days foretell anything: {tested}."
    beaten = {test.outcome for test in found.record if test.result != "better"}
    foretold = [f"the {OUTCOME_NAMES[name]}" for name in OUTCOMES if name not in beaten]
    answer = f"have told something of {_and(foretold)}" if foretold else "have not been shown to foretell anything"
    groups: dict[str, list[str]] = {}
    for test in found.record:
        groups.setdefault(f"{RESULTS[test.result]} than {RIVALS[test.rival]}", []).append(OUTCOME_NAMES[test.outcome])
    details = "; ".join(f"{result} for {_and(names)}" for result, names in groups.items())
    tested = f"Out of sample, on {found.tested_days:,} days since {found.tested_from.year}"
    return f"Such days {answer}. {tested}, their median was {details}."


def outcome_lines(found: SimilarDays, benchmark: str, in_full: bool) -> list[str]:
    """A small table for a terminal."""

    def cells(row: Outcomes) -> list[str]:
        return [format(getattr(row, name), ".1%" if "volatility" in name else "+z.1%") for name in OUTCOMES]

    if not found.days:
        return []
    line, shown = "{:<13}{:>9}{:>9}{:>9}{:>12}{:>14}".format, found.days[: None if in_full else _DAYS_SHOWN]
    return [
        f"What {benchmark} did next:",
        line("after", "distance", "21 bars", "63 bars", "volatility", "lowest close"),
        *(line(str(day.similar_date), f"{day.distance:.2f}", *cells(day)) for day in shown),
        line(f"median of {len(found.days)}", "", *cells(found.median)),
        line("the usual", "", *cells(found.usual)),
        STARTS,
    ]


def _and(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
