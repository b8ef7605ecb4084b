"""The tickers that a user names, by flag or in a file."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from regimes.core.errors import BadInputError
from regimes.core.portfolio.tables import AssetKind
from regimes.core.symbols import match_symbols
from regimes.tasks.queries.findings import Finding, Kind
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.tickers import find_ticker, known_tickers
from regimes.tasks.sources import files


def named_tickers(
    published: Published, tickers: Sequence[str], watchlist: Path | None
) -> tuple[list[str], list[Finding]]:
    """In the home's spelling. A mistyped flag is refused, but a file may well list more than the home holds."""
    named = [find_ticker(published, text).ticker for text in tickers]
    cautions: list[str] = []
    if watchlist:
        listed, cautions = _read(watchlist)
        respelt = match_symbols(listed, {*known_tickers(published)["ticker"]})
        named += [respelt.get(symbol, symbol) for symbol in listed]
    findings = [Finding(Kind.FILE_CAUTION, cause=f"In {watchlist}, {caution}") for caution in cautions]
    return list(dict.fromkeys(named)), findings


def _read(path: Path) -> tuple[list[str], list[str]]:
    """Its tickers, and cautions. What is no list of tickers may be a broker's export."""
    try:
        reading = files.read_universe(path, files.ReadOptions())
    except BadInputError:
        with suppress(BadInputError):
            held = files.read_positions(path, files.ReadOptions())
            return held.rows.collect().filter(kind=AssetKind.SECURITY.value)["ticker"].to_list(), [*held.cautions]
        raise
    rows = reading.rows.collect()
    unread = (f"line {n} cannot be read: {text}" for n, text in rows["line", "unreadable"].drop_nulls().rows())
    return rows["ticker"].drop_nulls().to_list(), [*reading.cautions, *unread]
