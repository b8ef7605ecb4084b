"""The route of rates from a provider, which is asked only while the home needs a rate."""

import datetime as dt
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from regimes.core.currencies import OF_THE_ECB, ONCE_OF_THE_ECB
from regimes.core.errors import BadInputError
from regimes.core.money.units import Quoted, unit_code
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.intake.route import Fetched, Route
from regimes.tasks.settings import Settings
from regimes.tasks.sources.files import positions
from regimes.tasks.sources.interface import Provider, Wanted
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.rates import needed_currencies, set_book_currencies, stored_rates, stored_units

_NAME = "rates"


def note_book_currencies(db: Database, settings: Settings, home: Path) -> None:
    """Those of the book in `portfolio.file`. What is wrong with that file is reported when it is assessed."""
    book = settings.portfolio
    codes = [book.currency]
    if path := book.path(home):
        with suppress(BadInputError):
            rows = positions.read_positions(path, book.read_options()).rows.collect()
            held = stored_units(db, settings, rows["ticker"].drop_nulls().to_list())
            codes += [*rows["currency"], *rows["value_currency"], *(unit.code for unit in held.values())]
    set_book_currencies(db, {Quoted(code).currency for code in map(unit_code, codes) if code})


@dataclass(frozen=True)
class ReferenceRates(Route):
    source: Provider

    def plan(self) -> tuple[list[list[Wanted]], Outcome]:
        """Beside the user's own files of rates, only if those leave something missing or stale."""
        needed, home = needed_currencies(self.db, self.settings), self.settings.market.currency
        if needed and self.request.rates:
            rates, day = stored_rates(self.db, self.settings), pl.Series([self.time.day])
            needed = {one for one in needed if rates.on(day, one, home)["is_stale"][0] is not False}
        newest = self.db.value("SELECT max(date) FROM exchange_rates WHERE source = $name", name=self.source.name)
        quoted = OF_THE_ECB if newest and not self.request.refetch else OF_THE_ECB | ONCE_OF_THE_ECB
        needed = {one for one in needed if self._can_help(quoted, one, home)}
        overlap = dt.timedelta(days=self.settings.fetch.overlap_days)
        since = newest - overlap if newest and not self.request.refetch else None
        return [[Wanted(_NAME, since)]] if needed else [], Outcome()

    def _can_help(self, quoted: frozenset[str], *sides: str) -> bool:
        """A currency that it lacks may be tied to one that it has: USD/TWD in a euro home needs EUR/USD."""
        pairs = self.db.rows("SELECT DISTINCT base, currency FROM exchange_rates")
        one, other = (
            {side} if side in quoted else quoted & {code for pair in pairs if side in pair for code in pair}
            for side in sides
        )
        return bool(one and other and not one & other)

    def ask(self, wanted: list[Wanted]) -> Fetched:
        fetched = super().ask(wanted)
        failures = {name: str(error) for name, error in fetched.delivery.failures.items()}
        outcome = Outcome({f"{self.source.name}_requests": self.source.requests}, failures=failures)
        return replace(fetched, outcome=outcome, has_failed=bool(failures))
