"""Prices, headlines and coming dates of earnings from Yahoo Finance, through yfinance."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated

import polars as pl
from pydantic import Field

from regimes.core.bars.adjust import Basis
from regimes.core.batches import in_batches
from regimes.core.schemas import EARNINGS
from regimes.core.symbols import SPY, normalise_symbol
from regimes.tasks.home.progress import with_progress
from regimes.tasks.sources.errors import FetchError
from regimes.tasks.sources.interface import ORIGIN, Dataset, Delivery, EarningsCalendar, Reply, Wanted
from regimes.tasks.sources.settings import ProviderSettings
from regimes.tasks.sources.web import WebProvider
from regimes.tasks.sources.yahoo.replies import ask_confirmed_earnings, ask_headlines, ask_prices

if TYPE_CHECKING:
    from regimes.tasks.sources.yahoo.session import YahooSession


class YahooSettings(ProviderSettings):
    """Prices and headlines from Yahoo Finance."""

    headlines_per_symbol: Annotated[int, Field(ge=1, le=200)] = 20
    """How many of a symbol's newest headlines to ask for."""


class Yahoo(WebProvider, EarningsCalendar):
    """yfinance keeps its session and cache per process, so use one of these at a time."""

    name, title = "yahoo", "Yahoo"
    settings_model = YahooSettings
    datasets = (Dataset.PRICES, Dataset.NEWS)
    basis = Basis.SPLIT_ADJUSTED
    symbols_a_request = 100

    @cached_property
    def session(self) -> "YahooSession":
        from regimes.tasks.sources.yahoo.session import YahooSession

        return YahooSession(self.settings, self.most_stalls, self.cache / "yfinance")

    def fetch(self, dataset: Dataset, name: str, wanted: Wanted) -> Reply:
        symbol, session = normalise_symbol(name), self.session
        if dataset is Dataset.NEWS:
            subject, read = "headlines", partial(ask_headlines, session, self.settings.headlines_per_symbol)
        else:
            subject, read = "prices", partial(ask_prices, session, wanted)
        try:
            return session.ask(symbol, read, is_chart=dataset is Dataset.PRICES)
        except FetchError as error:
            raise type(error)(f"Yahoo gave no {subject} for {symbol}: {error}") from error.__cause__

    def confirmed_earnings(self, symbols: Sequence[str]) -> Delivery:
        """The first failure ends the asking."""
        frames, error = [pl.Schema({**EARNINGS, **ORIGIN}).to_frame()], self._refusal
        failures: dict[str, FetchError] = {}
        batches = in_batches(dict.fromkeys(symbols, 1), self.symbols_a_request)
        for batch in with_progress("Ask Yahoo for earnings", batches):
            try:
                if not error:
                    read = partial(ask_confirmed_earnings, self.session, batch)
                    frames.append(self.session.ask(SPY, read, is_chart=False).rows)
            except FetchError as failure:
                error = failure
            failures |= dict.fromkeys(batch, error) if error else {}
        return Delivery(pl.concat(frames, how="diagonal").with_columns(source=pl.lit(self.name)), failures=failures)
