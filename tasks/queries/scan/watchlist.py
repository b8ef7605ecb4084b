"""The tickers that a user names, by flag or in a file."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind
from regimes.core.portfolio.tables import AssetKind
from regimes.core.symbols import match_symbols, normalise_symbol
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.tickers import find_ticker, known_tickers
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.positions import read_positions
from regimes.tasks.sources.files.universe import read_universe


def named_tickers(
    published: Published, tickers: Sequence[str], watchlist: Path | None
) -> tuple[list[str], list[Finding]]:
    """In the home's spelling. A mistyped flag is refused, but a file may well list more than the home holds."""
    named = [find_ticker(published, text).ticker for text in tickers]
    listed, cautions = _read(watchlist) if watchlist else ([], [])
    findings = [Finding(Kind.FILE_CAUTION, text=f"In {watchlist}, {caution}") for caution in cautions]
    return list(dict.fromkeys(named + as_stored(published, listed))), findings


def as_stored(published: Published, texts: Sequence[str]) -> list[str]:
    """In the home's spelling, where it has one."""
    symbols = list(map(normalise_symbol, texts))
    respelt = match_symbols(symbols, {*known_tickers(published)["ticker"]})
    return [respelt.get(symbol, symbol) for symbol in symbols]


def _read(path: Path) -> tuple[list[str], list[str]]:
    """Its tickers, and cautions. A broker's export is read as one, so that its cash, totals and lots are no tickers."""
    held = None
    with suppress(BadInputError):
        book = read_positions(path, ReadOptions())
        held = book.rows.collect().filter(kind=AssetKind.SECURITY.value)["ticker"].to_list(), [*book.cautions]
    # A list of one's own may have tickers that are watched and not held, of which the cautions speak.
    if held and not held[1]:
        return held
    try:
        reading = read_universe(path, ReadOptions())
    except BadInputError:
        if held:
            return held
        raise
    rows = reading.rows.collect()
    unread = (f"line {n} cannot be read: {text}" for n, text in rows["line", "unreadable"].drop_nulls().rows())
    return rows["ticker"].drop_nulls().to_list(), [*reading.cautions, *unread]
