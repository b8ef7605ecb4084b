"""Bytes as text, for every file that a user writes."""

import math
from typing import NamedTuple

import charset_normalizer

from regimes.core.errors import BadInputError

ANY_BYTES = "latin_1"  # fits last and always, so that a comment in another script spoils only itself
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", ANY_BYTES]


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes) -> Decoded:
    """UTF-8, UTF-16 or UTF-32 with its mark, or Windows-1252: the first in which the bytes are valid."""
    # Settings and figures hold too little language to score, so the library gets next to no sample, and no
    # score rules an encoding out. Left to guess, it takes "£" for "Ł".
    match = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None:
        raise BadInputError("it is not text")
    return Decoded(str(match), match.encoding)
