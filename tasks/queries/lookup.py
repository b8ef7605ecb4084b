"""The one search for a ticker. The saved report has no server, so `search.js` matches on the same keys."""

import re
from collections import defaultdict
from difflib import get_close_matches

import polars as pl

from regimes.core.symbols import LIKELY_NAMES, OTHER_NAMES, SYMBOL_NAMES, normalise_symbol, without_prefix
from regimes.tasks.queries.published import Published

_LONGEST_TEXT = 100
# These have no accent to take off.
_LETTERS = {"ø": "o", "æ": "ae", "œ": "oe", "ß": "ss", "ł": "l", "đ": "d", "&": " and "}
# Up to this rank, the text is a whole symbol or a whole name.
_WHOLE = 2
# As in `NASDAQ:AAPL`, `AAPL.US` and `AAPL US Equity`.
_VENUE = re.compile(r"[\w.]+:|[ .]US( EQUITY)?\b", re.IGNORECASE | re.ASCII)


def _words(text: pl.Expr) -> pl.Expr:
    """In lower case, without accents, and with one space for any signs."""
    bare = text.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"\p{M}", "")
    return bare.str.replace_all(r"[^\p{L}\p{N}]+", " ").str.strip_chars()


def _terms(parts: list[str]) -> list[str]:
    typed = pl.DataFrame({"term": parts}, {"term": pl.String})
    return [term for term in typed.select(_words(pl.col("term")).str.replace_all(" ", ""))["term"] if term]


def directory(published: Published) -> pl.DataFrame:
    """Every symbol of the home, with its `name`, and the keys that find it: its `symbols` and its `names`."""
    others = defaultdict(list)
    for other, symbol in (OTHER_NAMES | LIKELY_NAMES).items():
        others[symbol].append(other)
    known = published.db.frame("SELECT ticker, name FROM tickers ORDER BY ticker")
    ticker, name, usual = pl.col("ticker"), pl.col("name"), pl.col("ticker").replace_strict(SYMBOL_NAMES, default=None)

    def keys(*texts: pl.Expr) -> pl.Expr:
        return pl.concat_list(texts).list.eval(_words(pl.element().drop_nulls()).unique(maintain_order=True))

    return known.with_columns(
        name=pl.coalesce(name, usual),
        symbols=keys(ticker, ticker.replace_strict(others, default=[], return_dtype=pl.List(pl.String))),
        names=keys(name, name.str.to_lowercase().str.replace_many(_LETTERS), usual),
    )


def matching(known: pl.DataFrame, text: str) -> pl.DataFrame:
    """The rows of a `directory` in which each typed word opens a word, whatever the signs. The best `rank` first.

    Text whose words are mostly symbols is a list, and finds each of them too.
    """
    text = text[:_LONGEST_TEXT]
    terms, listed = _terms(text.split()), {*_terms(re.split(r"[\s,;]", _VENUE.sub(" ", text)))}
    whole, words = "".join(terms), pl.concat_list("symbols", "names").list.join(" | ")

    def opens_a_word(term: str) -> pl.Expr:
        return words.str.contains("(^| )" + " ?".join(term))

    def any_of(keys: str, test: pl.Expr) -> pl.Expr:
        return pl.col(keys).list.eval(test).list.any()

    key = pl.element().str.replace_all(" ", "")
    is_listed = any_of("symbols", key.is_in(list(listed)))
    tests = [
        any_of("symbols", key == whole),
        any_of("names", key == whole),
        is_listed & (2 * is_listed.sum() > len(listed)),
        any_of("symbols", key.str.starts_with(whole)),
        any_of("names", key.str.starts_with(whole)),
        opens_a_word(whole) | pl.all_horizontal(True, *map(opens_a_word, terms)),
    ]
    tests = [pl.col("ticker") == text.strip().upper(), *(tests if terms else [])]
    rank = pl.coalesce(pl.when(test).then(place) for place, test in enumerate(tests))
    return known.with_columns(rank=rank).drop_nulls("rank").sort("rank", maintain_order=True)


def meant_ticker(known: pl.DataFrame, text: str) -> str | None:
    """The one whose symbol or whole name this is. A part of a name could lead to a company that was not meant."""
    best = matching(known, text).filter(pl.col("rank") == pl.col("rank").min(), pl.col("rank") <= _WHOLE)
    return best["ticker"].item() if len(best) == 1 else None


def meant_on_any_venue(known: pl.DataFrame, text: str) -> str | None:
    """Also with an exchange before it, as in NASDAQ:AAPL."""
    return meant_ticker(known, text) or meant_ticker(known, _bare(text))


def _bare(text: str) -> str:
    return without_prefix(normalise_symbol(text[:_LONGEST_TEXT]))


def similar_tickers(known: pl.DataFrame, text: str) -> list[str]:
    """What the search finds, or else the symbols that are spelt like `text`."""
    if meant := meant_on_any_venue(known, text):
        return [meant]
    return matching(known, text)["ticker"].to_list() or get_close_matches(_bare(text), known["ticker"])
