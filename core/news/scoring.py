"""A headline's score, matched phrases and themes, and the story that it tells."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from regimes.core.news.lexicon import Lexicon, Match, PhraseRole, Sense, words_of
from regimes.core.schemas import HEADLINES
from regimes.core.vocabulary import DECIMALS

# Raise this with any change to what this module or the word splitting returns, so stored scores are redone.
RULES_REVISION = 1

SCORED_HEADLINES = pl.Schema(
    {
        **HEADLINES,
        "story": pl.String(),
        "score": pl.Float64(),
        "phrases": pl.List(pl.String()),
        "themes": pl.List(pl.String()),
        "scorer_version": pl.String(),
    }
)

# These are grammar rather than settings: they belong to the scorer's version, like the lists.
_WORDS_BEFORE_MOVE = 12
_WORDS_AFTER_MOVE = 4
_WORDS_AFTER_NEGATOR = 3
_NEGATED = -0.75
_ASIDE = 0.4

_CLAUSE_MARKS = frozenset(";:?!,|-\u2013\u2014")
_TAIL = re.compile(r"(.*\S)\s+[-\u2013\u2014|]\s+(\S.*)", re.DOTALL)
_NAME_LIKE = re.compile(r"[^\W\d]\S*|(?:(?:[A-Z]\S*|of|the|and|&)(?:\s+|$)){2,4}")
_MIN_STORY_WORDS = 3

Phrase = Match[Sense]


class Cue(NamedTuple):
    """Phrases that are good or bad news together, and how good."""

    parts: tuple[Phrase, ...]
    value: float


def scorer_version(lexicon: Lexicon) -> str:
    return f"{RULES_REVISION}-{lexicon.digest}"


def score_headlines(headlines: pl.DataFrame, lexicon: Lexicon) -> pl.DataFrame:
    """`SCORED_HEADLINES`: one row for each row of `headlines`, in the same order."""
    given = headlines.select(pl.col(name).cast(dtype) for name, dtype in HEADLINES.items())
    texts = given.select(pl.col("headline", "publisher").fill_null("")).rows()
    readings = {(text, source): _read(text, source, lexicon) for text, source in set(texts)}
    columns = {name: SCORED_HEADLINES[name] for name in ("story", "score", "phrases", "themes")}
    read = pl.DataFrame([readings[text] for text in texts], schema=columns, orient="row")
    return given.hstack(read).with_columns(scorer_version=pl.lit(scorer_version(lexicon)))


def _read(headline: str, publisher: str, lexicon: Lexicon) -> tuple[str, float, list[str], list[str]]:
    text, story = _without_publisher(headline.strip(), publisher, lexicon)
    words = words_of(text)
    total, phrases = 0.0, []
    for clause, emphasis in _clauses(words, lexicon):
        for parts, value in _cues(clause):
            total += emphasis * value
            phrases.append(" ".join(" ".join(words[part.start : part.end]) for part in sorted(parts)))
    themes = sorted({match.meaning for match in lexicon.themes.find(words)})
    return _story_key(story), round(math.tanh(total), DECIMALS), phrases, themes


def _without_publisher(headline: str, publisher: str, lexicon: Lexicon) -> tuple[str, str]:
    """The text to score and the text of the story. An ending that only looks like a name is still scored."""
    if not (split := _TAIL.fullmatch(headline)):
        return headline, headline
    head, tail = split.groups()
    if _story_key(tail) == _story_key(publisher):
        return head, head
    is_name_like = _NAME_LIKE.fullmatch(tail) and len(head.split()) >= _MIN_STORY_WORDS
    is_news = any(_cues(clause) for clause, _ in _clauses(words_of(tail), lexicon))
    return headline, head if is_name_like and not is_news else headline


def _story_key(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold()) or text


def _clauses(words: list[str], lexicon: Lexicon) -> Iterator[tuple[list[Phrase], float]]:
    """Each clause's phrases, and how much the clause counts."""
    clause: list[Phrase] = []
    emphasis, position = 1.0, 0
    for phrase in lexicon.phrases.find(words):
        if not _CLAUSE_MARKS.isdisjoint(words[position : phrase.start]):
            yield clause, emphasis
            clause, emphasis = [], 1.0
        position = phrase.end
        if phrase.meaning.role in (PhraseRole.BREAK, PhraseRole.ASIDE):
            yield clause, emphasis
            clause, emphasis = [], _ASIDE if phrase.meaning.role is PhraseRole.ASIDE else 1.0
        else:
            clause.append(phrase)
    yield clause, emphasis


def _cues(clause: list[Phrase]) -> list[Cue]:
    """Join each direction to its quantity, so that "loss narrows" is good news, then apply the negators."""
    quantities = _quantities(clause)
    cues = []
    for phrase in clause:
        role, weight = phrase.meaning
        if role in (PhraseRole.MOVE, PhraseRole.CHANGE) and (quantity := _quantity_of(phrase, quantities)):
            cues.append(Cue((phrase, quantity), -weight if quantity.meaning.role is PhraseRole.BAD else weight))
        elif role in (PhraseRole.MOVE, PhraseRole.TONE):
            cues.append(Cue((phrase,), weight))
    joined = {part for cue in cues for part in cue.parts}
    cues += [Cue((q,), q.meaning.weight) for q in quantities if q.meaning.weight and q not in joined]
    cues.sort(key=lambda cue: min(cue.parts))
    for negator in (phrase for phrase in clause if phrase.meaning.role is PhraseRole.NEGATOR):
        for index, (parts, value) in enumerate(cues):
            if any(0 <= part.start - negator.end < _WORDS_AFTER_NEGATOR for part in parts):
                cues[index] = Cue((negator, *parts), _NEGATED * value)
                break
    return cues


def _quantities(clause: list[Phrase]) -> list[Phrase]:
    """Adjacent quantities are one, which is bad if either is: "recession fears", "inflation forecast"."""
    quantities: list[Phrase] = []
    for phrase in clause:
        if phrase.meaning.role not in (PhraseRole.GOOD, PhraseRole.BAD):
            continue
        if quantities and quantities[-1].end == phrase.start:
            first = quantities.pop()
            worse = min(first.meaning, phrase.meaning, key=lambda sense: (sense.role is PhraseRole.GOOD, sense.weight))
            phrase = Match(first.start, phrase.end, worse)
        quantities.append(phrase)
    return quantities


def _quantity_of(direction: Phrase, quantities: list[Phrase]) -> Phrase | None:
    """The nearest one. In a tie, a move looks back ("costs fall") and a change ahead ("cut costs")."""
    before = [(direction.start - q.end, q) for q in quantities if 0 <= direction.start - q.end <= _WORDS_BEFORE_MOVE]
    after = [(q.start - direction.end, q) for q in quantities if 0 <= q.start - direction.end <= _WORDS_AFTER_MOVE]
    candidates = before + after if direction.meaning.role is PhraseRole.MOVE else after + before
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None
