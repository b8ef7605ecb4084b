"""The phrase and theme lists, and finding their entries in a headline."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

from regimes.core.errors import BadInputError

# A word keeps its apostrophes and a number its separators. Marks that end a clause are words of their own.
_WORD = re.compile(r"\d+(?:[.,]\d+)+|\w+(?:['&.]\w+)*|[;:?!,]|(?<=\s)[-\u2013\u2014|](?=\s)")

Entry = TypeVar("Entry")


class PhraseRole(StrEnum):
    TONE = "tone"  # good or bad in itself: "bankruptcy"
    GOOD = "good"  # a quantity of which more is better: "profit"
    BAD = "bad"  # a quantity of which more is worse: "unemployment"
    MOVE = "move"  # a direction that also counts with no quantity beside it: "plunges"
    CHANGE = "change"  # a direction that counts only beside a quantity: "raises"
    NEGATOR = "negator"  # turns the next phrase round: "fails to"
    BREAK = "break"  # ends a clause: "as"
    ASIDE = "aside"  # opens a clause that counts for less: "despite"
    IDIOM = "idiom"  # hides the words in it from every other rule: "sets up"


class Sense(NamedTuple):
    role: PhraseRole
    weight: float


class Match(NamedTuple, Generic[Entry]):
    start: int
    end: int
    meaning: Entry


class PhraseIndex(Generic[Entry]):
    """Patterns and their meanings. In a pattern, `|` separates the forms that one word may take."""

    def __init__(self, patterns: Iterable[tuple[str, Entry]]) -> None:
        meanings: dict[tuple[str, ...], Entry] = {}
        for pattern, meaning in patterns:
            for form in itertools.product(*(word.split("|") for word in pattern.split())):
                phrase = tuple(words_of(" ".join(form)))
                if not phrase:
                    raise BadInputError(f"the pattern {pattern!r} holds no word")
                if meanings.setdefault(phrase, meaning) != meaning:
                    raise BadInputError(f"the phrase {' '.join(phrase)!r} is listed with two meanings")
        self.meanings: Mapping[tuple[str, ...], Entry] = meanings
        self._longest = {phrase[0]: len(phrase) for phrase in sorted(meanings, key=len)}

    def find(self, words: list[str]) -> Iterator[Match[Entry]]:
        """From left to right, the longest phrase at each place. Matches never overlap."""
        taken = 0
        for start, word in enumerate(words):
            if start < taken or word not in self._longest:
                continue
            for end in range(min(start + self._longest[word], len(words)), start, -1):
                if (meaning := self.meanings.get(tuple(words[start:end]))) is not None:
                    yield Match(start, end, meaning)
                    taken = end
                    break


class Lexicon:
    """Built from rows of (pattern, role, weight) and of (pattern, theme)."""

    def __init__(self, phrases: Iterable[tuple[str, str, float]], themes: Iterable[tuple[str, str]]) -> None:
        self.phrases = PhraseIndex((text, Sense(PhraseRole(role), float(weight))) for text, role, weight in phrases)
        self.themes = PhraseIndex(themes)
        entries = (
            sorted((phrase, role.value, weight) for phrase, (role, weight) in self.phrases.meanings.items()),
            sorted(self.themes.meanings.items()),
        )
        self.digest = hashlib.sha256(ascii(entries).encode()).hexdigest()[:12]


def words_of(text: str) -> list[str]:
    plain = text.casefold().replace("\u2019", "'")
    return [word.removesuffix("'s") for word in _WORD.findall(plain)]
