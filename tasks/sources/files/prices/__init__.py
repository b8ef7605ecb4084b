"""Daily bars: one ticker, many in long format, or many side by side."""

import re

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.money.units import unit_code
from regimes.core.schemas import BAR_VALUES, BARS
from regimes.tasks.sources.files.columns import NAME_THE_COLUMNS
from regimes.tasks.sources.files.dates import read_dates
from regimes.tasks.sources.files.numbers import read_numbers
from regimes.tasks.sources.files.prices.columns import STOOD_IN_FOR, arrange_prices
from regimes.tasks.sources.files.prices.trading_days import require_daily, trading_day
from regimes.tasks.sources.files.table import FileTable, Reader
from regimes.tasks.sources.files.vocabulary import CRSP_SIGNED_CLOSE, NSE_BOND_SERIES, NSE_EQUITY_SERIES, PRICE_FILE

_VOLUME_UNITS = {r"000\W?000|millions": 1e6, r"000|thousands": 1e3}


def _read_bars(table: FileTable) -> pl.LazyFrame:
    if len(table.owners) > 1:
        table.skip_empty_owners(BAR_VALUES, "a ticker with no value on a line has no bar that day")
    if "series" in table.types:
        _keep_the_equity_series(table)
    ticker = _ticker(table)
    moments = read_dates(table, ["date"])["date"]
    require_daily(table, moments, ticker)
    numbers = read_numbers(table, BAR_VALUES)
    rows = table.finish(BARS, ticker=ticker, date=trading_day(table, moments, ticker), **_completed(table, numbers))
    if table.header.is_inferred and "open" in numbers:
        _check_assumed_order(rows)
    return rows


def stated_currencies(table: FileTable) -> dict[str, str]:
    """Of a file that has been read: each ticker's unit on its newest bar that states one."""
    if "currency" not in table.types:
        return {}
    codes = {text: unit_code(text) for text in table.distinct("currency")} | {"": None}
    code = pl.col("currency").cast(pl.String).replace_strict(codes, default=None, return_dtype=pl.String)
    rows = table.frame.select(ticker=table.formulas["ticker"], date=table.formulas["date"], code=code).drop_nulls()
    return dict(table.collect(rows.group_by("ticker").agg(pl.col("code").sort_by("date").last())).rows())


def _keep_the_equity_series(table: FileTable) -> None:
    """India's exchanges list a company's bonds, warrants and block deals under the symbol of its shares."""
    series = table.text("series").str.to_uppercase()
    rank = series.replace_strict(NSE_EQUITY_SERIES, range(len(NSE_EQUITY_SERIES)), default=None, return_dtype=pl.Int8)
    owner = "ticker" if "ticker" in table.types else pl.col("line").is_null()
    is_beside_shares = rank.is_null() & series.is_not_null() & rank.is_not_null().any().over(owner)
    is_a_bond = series.str.contains(NSE_BOND_SERIES) & rank.is_not_null().any()
    is_second_best = rank > rank.min().over(owner, "date")
    table.leave_out(is_beside_shares | is_a_bond | is_second_best, series, "their series is not the shares' own")


def _ticker(table: FileTable) -> pl.Expr:
    if "ticker" in table.types:
        table.notes["ticker"] = f"from the {table.labels['ticker']} column"
        return table.symbols("ticker")
    if table.owners:
        which = table.owners[0] if len(table.owners) == 1 else f"{len(table.owners):,} side by side"
        table.notes["ticker"] = f"{which}, from the header"
        return table.symbols("owner")
    return table.name_from_outside("ticker")


def _completed(table: FileTable, numbers: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    """A bar's values, from those that the file has."""
    values = {f: value.fill_nan(None) if table.types[f] == pl.String else value for f, value in numbers.items()}
    if "close" not in values:
        values["close"] = values["adj_close"]
        table.notes["close"] = "the adjusted close, as there is no other"
    if table.labels.get("close", "").upper() == CRSP_SIGNED_CLOSE:
        values["close"] = values["close"].abs()
    if absent := [field for field in STOOD_IN_FOR if field not in values]:
        values |= dict.fromkeys(absent, values["close"])
        table.notes["absent"] = f"{', '.join(absent)}: set to the close"
    if "volume" not in values and (unused := table.notes.get("ignored")):
        table.cautions.append(
            f"no volume was found among the unused columns ({unused}); if it is there, {NAME_THE_COLUMNS}"
        )
    if "split" in values:
        values["split"] = values["split"].replace(1.0, 0.0)
    for words, unit in _VOLUME_UNITS.items():
        if re.search(words, table.labels.get("volume", ""), re.IGNORECASE):
            values["volume"] *= unit
            table.notes["volume"] = f"multiplied by {unit:,.0f}"
            break
    return values


def _check_assumed_order(rows: pl.LazyFrame) -> None:
    """Without a header the order is only customary, so the bars have to bear it out."""
    start, high, low, close, adjusted = (pl.col(name) for name in BAR_VALUES[:5])
    is_inside = (high >= pl.max_horizontal(start, close)) & (low <= pl.min_horizontal(start, close))
    overnight = (start / close.shift().over("ticker") - 1).abs().median()
    if_swapped = (close / start.shift().over("ticker") - 1).abs().median()
    holds = pl.all_horizontal(
        is_inside.mean() >= 0.8,
        (pl.len() < 4) | (overnight <= if_swapped * 1.25),
        (adjusted / close).is_between(0.001, 1.001).mean().fill_null(1) >= 0.8,
    )
    if not rows.sort("ticker", "date").select(holds).collect().item():
        raise BadInputError(
            f"it has no header, and its numbers are not open, high, low and close in turn: {NAME_THE_COLUMNS}"
        )


read_prices = Reader(PRICE_FILE, arrange_prices, _read_bars)
