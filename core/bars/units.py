"""Where a price can change its unit: some markets quote in hundredths of their currency, and sources mix the two."""

from regimes.core.money.units import HUNDREDTHS, unit_code
from regimes.core.symbols import exchange_of, normalise_symbol

UNIT = 100
# Futures are quoted in cents, but nothing that is in dollars ever is.
_CURRENCIES = frozenset({*HUNDREDTHS, *HUNDREDTHS.values()} - {"USD"})
_EXCHANGES = frozenset({"XLON", "XJSE", "XTAE"})


def has_subunit(ticker: str, exchange: str | None = None, currency: str | None = None) -> bool:
    """By its currency if that is known, else by its exchange, else by its symbol. An index is in points."""
    if ticker.startswith("^"):
        return False
    if currency:
        return unit_code(currency) in _CURRENCIES
    return (exchange or exchange_of(normalise_symbol(ticker))) in _EXCHANGES
