"""The `exchange_rates` table, and the unit that each ticker is quoted in."""

from functools import partial
from typing import Protocol

from regimes.core.calendars import at_new_york
from regimes.core.macro.settings import MacroSettings
from regimes.core.money.rates import Rates
from regimes.core.money.units import Quoted, quoted_unit
from regimes.core.schemas import RATES
from regimes.core.settings import MarketSettings
from regimes.tasks.warehouse.database import Database


class HomeSettings(Protocol):
    """A run's settings, or the published ones."""

    @property
    def market(self) -> MarketSettings: ...
    @property
    def macro(self) -> MacroSettings: ...


def stored_rates(db: Database, settings: HomeSettings) -> Rates:
    rows = db.frame(f"SELECT {', '.join(RATES)} FROM exchange_rates").cast(RATES)
    return Rates(rows, partial(at_new_york, time=settings.macro.known_by))


def stored_units(db: Database, settings: HomeSettings) -> dict[str, Quoted]:
    listings = db.rows("SELECT ticker, exchange, currency FROM tickers")
    return {
        ticker: quoted_unit(ticker, exchange, stated, settings.market.currency) for ticker, exchange, stated in listings
    }
