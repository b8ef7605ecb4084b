"""Holiday filler: a bar that a source makes up, with no trade behind it, for a day when the exchange was shut."""

import polars as pl

from regimes.core.bars.histories import PREVIOUS_CLOSE
from regimes.core.bars.placing import is_abroad, place_by_days
from regimes.core.bars.validity import QualitySettings
from regimes.core.calendars import EARLIEST_SESSION, NYSE, Calendars
from regimes.core.symbols import CONTEXT, exchange_of, is_plain, normalise_symbol

# A file of closes has no range and no volume on any day, so there only an unchanged close gives filler away.
IS_IDLE = (pl.col("high") == pl.col("low")) & (pl.col("volume") == 0).fill_null(
    (pl.col("close") == pl.col("previous_close")).fill_null(True)
)


def off_nyse(days: pl.DataFrame, calendars: Calendars, settings: QualitySettings) -> list[str]:
    """The tickers that have traded too often while NYSE was shut. `days` has `ticker`, `date` and `is_idle`."""
    traded = (is_shut(days, NYSE, calendars) & ~pl.col("is_idle")).sum()
    enough = pl.max_horizontal(settings.off_calendar_bars, settings.off_calendar_share * pl.len())
    return sorted(days.group_by("ticker").agg(is_off=traded >= enough).filter("is_off")["ticker"])


def with_idleness(bars: pl.DataFrame) -> pl.DataFrame:
    """Adds `is_idle` to valid bars, sorted by ticker and date."""
    return bars.with_columns(previous_close=PREVIOUS_CLOSE).with_columns(is_idle=IS_IDLE).drop("previous_close")


def implied_exchanges(
    bars: pl.DataFrame, calendars: Calendars, settings: QualitySettings, home: str = NYSE
) -> dict[str, str | None]:
    """By each ticker's symbol, and for a plain one by its days too. `bars` has `is_idle`."""
    symbols = {ticker: normalise_symbol(ticker) for ticker in bars["ticker"].unique()}
    exchanges = {ticker: exchange_of(symbol) for ticker, symbol in symbols.items()}
    plain = pl.col("ticker").is_in([ticker for ticker, symbol in symbols.items() if is_plain(symbol)])
    days = bars.select("ticker", "date", "is_idle").filter(plain)
    if is_abroad(home):
        return exchanges | place_by_days(days.remove(pl.col("ticker").is_in(CONTEXT)), home, calendars)
    return exchanges | dict.fromkeys(off_nyse(days, calendars, settings))


def find_filler(bars: pl.DataFrame, calendars: Calendars, settings: QualitySettings) -> pl.DataFrame:
    """Of whole histories that have `is_idle`. A calendar is slow to build, so only an idle bar calls for one."""
    idle = bars.filter("is_idle")
    exchanges = implied_exchanges(bars.join(idle, on="ticker", how="semi"), calendars, settings)
    found = [idle.clear()]
    for exchange in filter(None, set(exchanges.values())):
        listed = idle.filter(pl.col("ticker").is_in([ticker for ticker, own in exchanges.items() if own == exchange]))
        found.append(listed.filter(is_shut(listed, exchange, calendars)))
    return pl.concat(found)


def is_shut(days: pl.DataFrame, exchange: str, calendars: Calendars) -> pl.Expr:
    """Whether the exchange was shut on a `date` within the span of `days`."""
    day = pl.col("date").clip(lower_bound=EARLIEST_SESSION)
    if days.is_empty():
        return pl.lit(False)
    first, last = days.select(first=day.min(), last=day.max()).row(0)
    return ~pl.col("date").is_in(calendars.sessions(exchange, first, last)["date"].implode())
