"""Matches a file of positions to the home: which listing each is, in what money, and on which side of a split."""

import datetime as dt
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind
from regimes.core.macro.settings import HomeSettings
from regimes.core.money.units import HUNDREDTHS, PENCE, Quoted, unusual_units
from regimes.core.portfolio.money import ANY_DOLLAR, Money, Units, is_same_money, only_currency, with_value_currencies
from regimes.core.portfolio.readings import FAR_PRICE_RATIO, Closes, with_converted_values, with_hundredths
from regimes.core.portfolio.tables import LEVELS, POSITIONS, AssetKind
from regimes.core.portfolio.valuing import holding_name
from regimes.core.prose import listed
from regimes.core.symbols import exchange_of, is_plain, match_symbols
from regimes.tasks.compute.costs import Cautions, in_quoted_units, levels_of, sentences
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.rates import stored_rates, stored_units
from regimes.tasks.warehouse.tickers import own_exchanges

# How far two prices may differ, in logs: of one close, and of one day.
_SAME_PRICE = (0.005, 0.05)
# And of one close, where a broker's rate is not of the same hour as the stored one.
_SAME_CONVERTED_PRICE = 0.01
_IN_THE_US = r"(?i)^(u\.?s\.?a?\.?|united states.*)$"
_COUNTED_ANEW = "the shares of {} are from before a split, and are counted as they are after it"
_IS_SECURITY = pl.col("kind") == AssetKind.SECURITY.value

# Closes that are stored as they traded hold the splits, and the adjusted close steps away from them at each.
_BARS = """
    WITH starts AS (
        SELECT ticker, coalesce(max(date) FILTER (date <= $day), min(date)) AS start
        FROM prices WHERE ticker IN $tickers GROUP BY ticker
    ),
    steps AS (
        SELECT *, adj_close / close / lag(adj_close / close) OVER bars AS step,
            max(split) FILTER (split NOT IN (0, 1)) OVER (bars ROWS BETWEEN 5 PRECEDING AND 5 FOLLOWING) AS listed
        FROM prices JOIN starts USING (ticker) WHERE date > start - 10
        WINDOW bars AS (PARTITION BY ticker ORDER BY date)
    ),
    scaled AS (
        SELECT *, coalesce(product(CASE
            WHEN abs(ln(step) / ln(listed) - 1) < 0.25 THEN listed
            WHEN repair IS NOT NULL OR (abs(ln(step)) > ln($ratio) AND coalesce(dividend, 0) = 0) THEN step
        END) OVER (PARTITION BY ticker ORDER BY date DESC ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW), 1) AS later
        FROM steps WHERE date >= start
    )
    SELECT ticker, date, high / later AS high, low / later AS low, close / later AS close,
        CASE WHEN split NOT IN (0, 1) THEN split WHEN repair = 'split' THEN step END AS split
    FROM scaled ORDER BY ticker, date
"""


@dataclass(frozen=True)
class Positions:
    rows: pl.DataFrame
    """As `POSITIONS`, in the home's spelling, and with each `value_currency` settled."""
    money: Money
    units: Units
    findings: list[Finding]
    levels: pl.DataFrame = field(default_factory=LEVELS.to_frame)


def bars_from(db: Database, tickers: list[str], day: dt.date) -> pl.DataFrame:
    """Each ticker's last bar by `day` and all later ones, in the prices of the newest bar's shares."""
    return db.frame(_BARS, tickers=tickers, day=day, ratio=FAR_PRICE_RATIO)


def closes_on(db: Database, tickers: list[str], day: dt.date) -> pl.DataFrame:
    """Each ticker's `last_bar` by `day`, with its `close` for one of the newest bar's shares."""
    ends = (
        bars_from(db, tickers, day)
        .group_by("ticker")
        .agg(pl.first("close"), last_bar=pl.first("date"), newest_close=pl.last("close"), newest_bar=pl.last("date"))
    )
    return ends.filter(pl.col("last_bar") <= day)


def unit_cautions(db: Database, tickers: Iterable[str], units: Units, home_currency: str) -> list[str]:
    """For units that nobody stated, where the usual guess may well be wrong, and those stated against the usual.

    London quotes most shares in pence and many funds in pounds. A symbol without a suffix is placed only by default.
    """
    exchanges, by_code = own_exchanges(db), defaultdict(list)
    for ticker in sorted(set(tickers) & set(units)):
        unit = units[ticker]
        is_unsure = not exchanges[ticker] or (is_plain(ticker) and unit.code == "USD" != home_currency)
        if unit.is_assumed and (unit.code in HUNDREDTHS or is_unsure):
            by_code["pence" if unit.code == PENCE else unit.code].append(ticker)
    words = "the stored prices of {} are taken to be in {}: if not, say so in a currency column of the universe"
    unusual = unusual_units({ticker: units[ticker] for ticker in tickers if ticker in units})
    stated = (f"{one.message[0].lower()}{one.message[1:-1]}" for one in unusual)
    hints = {"pence": ", as pounds or USD"}
    return [*(words.format(listed(names), code) + hints.get(code, "") for code, names in by_code.items()), *stated]


def stored_money(db: Database, settings: HomeSettings, day: dt.date, currency: str | None) -> Money:
    return Money(currency or settings.market.currency, day, stored_rates(db, settings))


def match_positions(
    db: Database,
    path: Path,
    options: ReadOptions,
    settings: HomeSettings,
    day: dt.date,
    currency: str | None,
    into: str | None = None,
) -> Positions:
    """`currency` is the account's, by default the home's. `into` only converts what the file holds.

    A book that is all in another currency, which has no rate, stays in that.
    """
    # Imported here because it loads every reader of files, which a night with no book does not need.
    from regimes.tasks.sources.files import positions

    account, units = stored_money(db, settings, day, currency), stored_units(db, settings)
    money = replace(account, currency=into or account.currency)
    saved_on = dt.datetime.fromtimestamp(path.stat().st_mtime, dt.UTC).date() if path.is_file() else day
    # What the file itself converted is judged by the rates of its own time.
    then = replace(account, day=min(saved_on, db.value("SELECT max(date) FROM macro_snapshots") or day))
    reading = positions.reader_with(then)(path, options)
    rows = _as_listed(db, reading.rows.collect(), units)
    assumptions = _confirm_listings(db, path, rows, units, money, replace(money, day=saved_on))
    lacking = rows.filter(_IS_SECURITY, pl.col("value").is_null(), ~pl.col("ticker").is_in(list(units)))["ticker"]
    if len(lacking) and (unplaced := reading.understood.get("unplaced")):
        raise BadInputError(
            f"{path}: the home has no price for {listed(lacking)}, and {unplaced} may or may not give it: "
            "rename that column value or price, or pass --columns with each column's name, and - for one to leave out"
        )
    if (only := only_currency(rows, units)) and not money.worth(only):
        assumptions.append(
            f"all is in {only}, which has no rate to {money.currency}, so the book is measured in {only}"
        )
        money, then = replace(money, currency=only), replace(then, currency=only)
    closes = _closes_when_saved(db, rows["ticker"].to_list(), saved_on)
    try:
        rows, converted = with_converted_values(rows, closes, units, then, money.currency)
        rows, guesses = with_value_currencies(rows, units, then.currency)
        rows, rescaled, scales = with_hundredths(rows, closes, units, then)
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None
    rows = _with_own_values(rows, rescaled, then)
    prices = _own_prices(db, rows, rescaled, day)
    units = _confirmed(rescaled, rows, prices)

    levelled = rows.filter(pl.any_horizontal(pl.col("cost", "stop").is_not_null()))["ticker"].to_list()
    bars, doubts = bars_from(db, levelled, dt.date.min), Cautions(list)
    rows = _after_splits(db, in_quoted_units(rows, bars, units, then.currency, doubts), prices, saved_on, doubts)
    settled = {*prices.filter(_is_near(pl.col("price")))["ticker"], *doubts[_COUNTED_ANEW]}
    levels = levels_of(rows, bars, units, saved_on, settled, doubts)
    unsure = unit_cautions(db, rows.filter(_IS_SECURITY)["ticker"], units, settings.market.currency)
    unused = reading.understood.get("unused", "").splitlines()
    cautions = (*reading.cautions, *unused, *assumptions, *converted, *guesses, *scales, *sentences(doubts), *unsure)
    findings = [Finding(Kind.FILE_CAUTION, text=f"In {path.name}, {caution}") for caution in cautions]
    return Positions(rows.select(POSITIONS.names()), money, units, findings, levels)


def _closes_when_saved(db: Database, tickers: list[str], saved_on: dt.date) -> Closes:
    """Those of the file's day and the day before, also before any later split, and the newest."""
    close, date = pl.col("close"), pl.col("date")
    then = close.filter((date <= saved_on) | (date == date.first()))
    split = pl.col("split").filter(date > saved_on).product()
    bars = bars_from(db, tickers, saved_on - dt.timedelta(days=1))
    return dict(bars.group_by("ticker").agg(then.append(then * split).append(close.last())).rows())


def _confirmed(units: Units, rows: pl.DataFrame, prices: pl.DataFrame) -> dict[str, Quoted]:
    """The file's own price bears a unit out, and so does its currency a usual one that has no hundredths."""
    named = rows.filter(_IS_SECURITY, pl.col("currency").is_not_null())["ticker"]
    whole = (one for one in named if one in units and units[one].factor == 1 and not units[one].instead_of)
    sure = {*prices.drop_nulls("price")["ticker"], *whole}
    return {ticker: Quoted(unit.code) if ticker in sure else unit for ticker, unit in units.items()}


def _as_listed(db: Database, rows: pl.DataFrame, units: Units) -> pl.DataFrame:
    """T in Canadian dollars is the home's `T.TO`. `T.TO` is the home's T, if the universe puts that in Toronto."""
    quoted = {ticker: unit.code for ticker, unit in units.items()}
    exchanges, by_stem = dict(db.rows("SELECT ticker, exchange FROM tickers")), defaultdict(list)
    for ticker in exchanges:
        by_stem[ticker.rpartition(".")[0]].append(ticker)
    respelt = match_symbols(rows.filter(_IS_SECURITY)["ticker"], exchanges)
    # Values that are all in one currency may have been converted to it.
    is_converted = rows.filter(_IS_SECURITY)["value_currency"].drop_nulls().n_unique() == 1
    matched = []
    for row in rows.to_dicts():
        if row["kind"] == AssetKind.SECURITY:
            ticker, stated = str(row["ticker"]), row["value_currency"]
            stem = ticker.rpartition(".")[0]
            # Where nothing else says where a symbol trades, its value's currency is the only sign.
            own = row["currency"] or (stated if is_plain(ticker) and stated != ANY_DOLLAR else None)
            ticker = respelt.get(ticker, ticker)
            if ticker not in exchanges and stem in exchanges and exchanges[stem] == exchange_of(ticker):
                ticker = stem
            elif own and not is_same_money(quoted.get(ticker), own):
                others = [other for other in by_stem[ticker.removesuffix(".")] if is_same_money(quoted[other], own)]
                ticker = others[0] if len(others) == 1 else ticker
            row |= {"ticker": ticker, "currency": row["currency"] if is_converted and ticker in exchanges else own}
        matched.append(row)
    return pl.from_dicts(matched, rows.schema)


def _confirm_listings(db: Database, path: Path, rows: pl.DataFrame, units: Units, *days: Money) -> list[str]:
    """A bare T of Canada, or valued in its dollars, is the home's T only if the file's own price bears that out.

    Values in another currency do so by implying the stored rate, or one rate for two holdings or more.
    """
    bare = [ticker for ticker in rows["ticker"] if ticker in units and is_plain(ticker)]
    rows = rows.filter(_IS_SECURITY, pl.col("currency").is_null(), pl.col("ticker").is_in(bare))
    monies = rows["ticker", "value_currency"].rows()
    is_same = pl.Series([not code or is_same_money(units[one].code, code) for one, code in monies], dtype=pl.Boolean)
    price, is_converted = pl.col("value") / pl.col("shares"), pl.col("is_converted")
    rows = rows.with_columns(is_converted=price.is_between(0, math.inf, "none").fill_null(False) & ~is_same)
    rows = rows.filter(is_converted | ~pl.col("country").str.contains(_IN_THE_US))
    if rows.is_empty():
        return []
    rate, count = (price / pl.col("close")).log(), pl.col("ticker").filter(is_converted).n_unique()
    off = (rate - pl.when(~is_converted).then(0).when(count > 1).then(rate.filter(is_converted).median())).abs()
    # Where the others agree to the cent, one that is a little off stands out.
    scatter = pl.when(count > 2).then(10 * off.filter(is_converted).median()).otherwise(0).clip(*_SAME_PRICE)
    is_near = off < pl.when(is_converted).then(scatter).otherwise(_SAME_PRICE[1])
    is_near |= is_converted & ((rate - pl.col("stored").log()).abs() < _SAME_CONVERTED_PRICE)
    pairs, by_day = [(units[ticker].code, code) for ticker, code in rows["ticker", "value_currency"].rows()], []
    for money in days:
        priced = rows.with_columns(stored=pl.Series([money.worth(*pair) for pair in pairs], dtype=pl.Float64))
        by_day.append(priced.join(closes_on(db, bare, money.day), "ticker", "left").remove(is_near)["ticker"])
    advice = "add a column named currency, with what each is priced in"
    if len(unsure := min(by_day, key=len).unique(maintain_order=True)):
        raise BadInputError(f"{path}: {listed(unsure)} may be another country's listing of that symbol: {advice}")
    names = rows.filter(is_converted)["ticker"].unique(maintain_order=True)
    words = f"{listed(names)} are taken to be the home's listings, valued in another currency: to be sure, {advice}"
    return [words] if len(names) else []


def _with_own_values(rows: pl.DataFrame, units: Units, money: Money) -> pl.DataFrame:
    """Adds `is_listed`, for what a stored close can value, and the `own_value` of those in their own currency."""
    lots = rows.to_dicts()
    are_listed = [lot["kind"] == AssetKind.SECURITY and holding_name(lot, units) in units for lot in lots]
    rates = [
        money.worth(lot["value_currency"], units[lot["ticker"]].currency) if is_listed else None
        for lot, is_listed in zip(lots, are_listed, strict=True)
    ]
    return rows.with_columns(
        is_listed=pl.Series(are_listed), own_value=pl.col("value") * pl.Series(rates, dtype=pl.Float64)
    )


def _own_prices(db: Database, rows: pl.DataFrame, units: Units, day: dt.date) -> pl.DataFrame:
    """`closes_on` of the shares that a stored close will value, with the file's own `price` in their unit."""
    price = (pl.col("own_value") / pl.col("shares")).abs().replace(0, None)
    own = rows.filter("is_listed", pl.col("shares") != 0).group_by("ticker").agg(price=price.median())
    closes = closes_on(db, own["ticker"].to_list(), day).filter(pl.col("newest_bar") > day - dt.timedelta(days=30))
    prices = closes.join(own, "ticker").sort("ticker")
    factors = pl.Series([units[ticker].factor for ticker in prices["ticker"]], dtype=pl.Float64)
    return prices.with_columns(pl.col("price") / factors)


def _is_near(price: pl.Expr) -> pl.Expr:
    return pl.min_horizontal(_times_off(price, "close"), _times_off(price, "newest_close")) <= FAR_PRICE_RATIO


def _times_off(price: pl.Expr, close: str) -> pl.Expr:
    return (price / pl.col(close)).log().abs().exp()


def _after_splits(
    db: Database, rows: pl.DataFrame, prices: pl.DataFrame, saved_on: dt.date, cautions: Cautions
) -> pl.DataFrame:
    """Shares from before a split are counted anew, where the file's date and its own price both show that they are.

    In a file without prices, a stop or a cost stands in.
    """
    query = """
        SELECT * FROM own LEFT JOIN (
            SELECT ticker, product(split) AS split FROM prices SEMI JOIN own USING (ticker)
            WHERE date > $saved_on AND split NOT IN (0, 1) GROUP BY ticker
        ) USING (ticker) ORDER BY ticker
    """
    hints = rows.group_by("ticker").agg(hint=pl.coalesce(pl.median("stop"), pl.median("cost")))
    prices = db.frame(query, own=prices, saved_on=saved_on).join(hints, "ticker", "left", maintain_order="left")
    price, hint, split = pl.col("price"), pl.col("hint"), pl.col("split")
    by_hint = _times_off(hint / split, "newest_close") < _times_off(hint, "newest_close")
    is_earlier = pl.coalesce(~_is_near(price) & _is_near(price / split), by_hint, False)
    is_earlier &= split.is_not_null()
    ratios = dict(prices.filter(is_earlier)["ticker", "split"].rows())
    ratio = pl.col("ticker").replace_strict(ratios, default=1.0, return_dtype=pl.Float64)
    causes = {
        _COUNTED_ANEW: is_earlier,
        "the shares of {} are from before a split: export it again": ~is_earlier & split.is_not_null(),
        "the price of {} is far from the stored close, which is used: a split may lie between them": (
            split.is_null() & ~_is_near(price)
        ),
    }
    cautions |= {words: prices.filter(holds)["ticker"].to_list() for words, holds in causes.items()}
    return rows.with_columns(pl.col("shares") * ratio, pl.col("cost", "stop") / ratio)
