"""The snapshot in words, which come last: nothing reads them back."""

from collections.abc import Iterable, Sequence

import polars as pl

from regimes.core.columns import Column
from regimes.core.macro.labels import signed
from regimes.core.macro.settings import HomeSettings
from regimes.core.macro.vote import MEAN, REGIME, SCORE, absent_voters
from regimes.core.macro.voter import Reason

SENTENCE_COLUMNS = (
    Column("macro_headwinds", pl.List(pl.String), "Sentences on what weighs on the market, with their evidence"),
    Column("macro_tailwinds", pl.List(pl.String), "Sentences on what helps the market, with their evidence"),
    Column("reasoning", pl.List(pl.String), "Sentences on how the verdict came about"),
)
LEFT_OUT = "Left out of the vote, for want of data: {}"


def with_sentences(days: pl.DataFrame, reasons: Sequence[Reason], settings: HomeSettings) -> pl.DataFrame:
    """`reasoning` is the score, the reasons, and then a sentence each if any voter is absent or input overdue."""
    days = days.with_columns(reason.sentence.alias(f"reason {n}") for n, reason in enumerate(reasons))
    said = [(pl.col(f"reason {n}"), reason.lean) for n, reason in enumerate(reasons)]
    template = f"Market {{}}: the score is {{}}, and its {settings.macro.verdict.mean_days}-day mean {{}}"
    score = pl.format(template, REGIME, signed(SCORE), signed(MEAN)).fill_null("No verdict: no input can vote")
    cautions = _naming(LEFT_OUT, absent_voters(settings)), _naming("Overdue: {}", pl.col("overdue_inputs"))
    return days.with_columns(
        macro_headwinds=_listed(pl.when(lean < 0).then(sentence) for sentence, lean in said),
        macro_tailwinds=_listed(pl.when(lean > 0).then(sentence) for sentence, lean in said),
        reasoning=_listed([score, *(sentence for sentence, _ in said), *cautions]),
    )


def reasons_in(reasoning: Sequence[str], absent: Sequence[str], overdue: Sequence[str]) -> Sequence[str]:
    """The part of a row's `reasoning` that the voters found."""
    return reasoning[1 : len(reasoning) - bool(absent) - bool(overdue)]


def _listed(sentences: Iterable[pl.Expr]) -> pl.Expr:
    return pl.concat_list(sentences).list.drop_nulls()


def _naming(template: str, names: pl.Expr) -> pl.Expr:
    return pl.format(template, names.list.join(", ").replace("", None))
