"""Exchange rates: the ECB's files as they are downloaded, and tables of pairs, side by side or in long format."""

import re

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.money.scale import to_a_dollar
from regimes.core.money.units import HUNDREDTHS, unit_code
from regimes.core.prose import listed
from regimes.core.schemas import RATES
from regimes.tasks.sources.files.cells import FileColumn
from regimes.tasks.sources.files.dates import read_dates
from regimes.tasks.sources.files.numbers import read_numbers
from regimes.tasks.sources.files.table import FileTable, Reader
from regimes.tasks.sources.files.vocabulary import RATES_FILE

_CODE = r"(?:USD[TC]|[A-Z]{3})"
_PAIRS = (
    rf"(?P<currency>{_CODE})[ _]PER[ _](?:1 )?(?P<base>{_CODE})",
    rf"(?:1 )?(?P<base>{_CODE}) ?(?:[-/_.: ]|[ _]?(?:TO|IN)[ _]|->) ?(?P<currency>{_CODE})",
    rf"(?P<base>{_CODE})(?P<currency>{_CODE})(?:=X)?",
    r"(?P<currency>[A-Z]{3})=X",
)
_AROUND_A_PAIR = re.compile(r"^(?:RATE|FX|CLOSE|C:)[ _:]*|[ _.]+(?:RATE|CLOSE|CURNCY|HISTORICAL DATA)$")
_HOW_TO_NAME = "name each pair, as EUR/USD for the dollars that one euro buys"
# The krone is pegged, so it shows a table to be of units for one euro.
_KRONER_TO_A_EURO = (7.4, 7.5)
_PLAINLY_MORE = 10


def pair_of(text: str) -> tuple[str, str] | None:
    """The base and the currency. Six letters are a pair only if a known currency is half of them."""
    bare = _AROUND_A_PAIR.sub("", " ".join(text.upper().split()))
    for pattern in _PAIRS:
        if match := re.fullmatch(pattern, bare):
            pair = match.groupdict().get("base", "USD"), match["currency"]
            return pair if any(map(to_a_dollar, pair)) or "/" in bare else None
    return None


def _arrange(columns: list[FileColumn]) -> list[FileColumn] | None:
    fields = {column.field for column in columns}
    if "date" not in fields:
        return None
    if "rate" in fields and fields & {"pair", "currency"}:
        return columns
    named = {c.at for c in columns if c.field in (None, "rate") and pair_of(c.label)}
    named |= {c.at for c in columns if c.field is None and _is_code(c.label) and ("rate" not in fields or named)}
    if not named:
        return columns if "rate" in fields else None
    others = [column.named(None) if column.field == "rate" else column for column in columns]
    return [c._replace(field="rate", owner=c.label.upper()) if c.at in named else c for c in others]


def _is_code(label: str) -> bool:
    return bool(re.fullmatch(_CODE, label) or to_a_dollar(label.upper()))


def _read(table: FileTable) -> pl.LazyFrame:
    if table.owners:
        table.skip_empty_owners(["rate"], "a currency with no value on a line has no rate that day")
    day = read_dates(table, ["date"])["date"].day
    rate = read_numbers(table, ["rate"])["rate"].fill_nan(None)
    if "amount" in table.types:
        rate /= read_numbers(table, ["amount"])["amount"]
    base, currency = _sides(table, rate)
    rows = table.finish(RATES, date=day, base=base, currency=currency, rate=rate)
    _refuse_pairs_turned_round(table, rows)
    if table.owners and (unread := table.notes["ignored"]):
        table.cautions.append(f"left out the columns that name no pair of currencies: {unread}")
    return rows


def _sides(table: FileTable, rate: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Each row's base and currency."""
    field = next((name for name in ("owner", "pair", "currency") if name in table.types), None)
    if field is None:
        name = table.file.options.ticker or table.file.path.name.partition(".")[0]
        if not (pair := pair_of(name)):
            raise BadInputError(f"neither a column nor the file's name says which currencies it holds: {_HOW_TO_NAME}")
        table.notes["pairs"] = f"{pair[1]} for one {pair[0]}, from {name}"
        return pl.lit(pair[0]), pl.lit(pair[1])

    names, cell = table.distinct(field).to_list(), pl.col(field).cast(pl.String)
    pairs = {name: pair for name in names if (pair := pair_of(name))}
    codes = [name for name in names if name not in pairs and _is_code(name.upper())]
    base = pl.lit(None, pl.String)
    if "base" in table.types:
        base = table.expect("base", _currencies(table, "base"))
        table.notes["base"] = f"rates are for one of the {table.labels['base']} column"
    elif codes and _is_the_ecbs(table, cell, rate, codes):
        base, table.notes["base"] = pl.lit("EUR"), "rates are for one euro, as the ECB gives them"
    elif codes and (not pairs or field == "owner"):
        raise BadInputError(
            f"it does not say what {listed(codes)} is priced against, or which way round: {_HOW_TO_NAME}"
        )
    if pairs:
        table.notes["pairs"] = listed(f"{currency} for one {one}" for one, currency in pairs.values())
    bases, currencies = (
        cell.replace_strict(list(pairs), [pair[side] for pair in pairs.values()], default=None, return_dtype=pl.String)
        if pairs
        else pl.lit(None, pl.String)
        for side in (0, 1)
    )
    return pl.coalesce(bases, base), table.expect(field, pl.coalesce(currencies, _currencies(table, field)))


def _currencies(table: FileTable, field: str) -> pl.Expr:
    """Null for what is no currency, such as pence."""
    codes = {name: None if (code := unit_code(name)) in HUNDREDTHS else code for name in table.distinct(field)}
    return pl.col(field).cast(pl.String).replace_strict(codes or {"": None}, default=None, return_dtype=pl.String)


def _is_the_ecbs(table: FileTable, name: pl.Expr, rate: pl.Expr, codes: list[str]) -> bool:
    if "EUR" in codes:
        return False
    is_pegged = rate.filter(name == "DKK").is_between(*_KRONER_TO_A_EURO).mean() > 0.9
    has_the_peg = "USD" in codes and table.collect(table.frame.select(is_pegged)).item()
    return has_the_peg or table.file.path.name.lower().startswith("eurofxref")


def _refuse_pairs_turned_round(table: FileTable, rows: pl.LazyFrame) -> None:
    """Some write JPY/USD for yen to the dollar. It shows where one currency is worth many of the other."""
    usual = rows.filter(pl.col("rate") > 0).group_by("base", "currency").agg(pl.median("rate")).drop_nulls()
    for base, currency, rate in sorted(table.collect(usual).rows()):
        if (bases := to_a_dollar(base)) and (currencies := to_a_dollar(currency)):
            about = currencies / bases
            if (about >= _PLAINLY_MORE and rate < 1 / 2) or (about <= 1 / _PLAINLY_MORE and rate > 2):
                raise BadInputError(
                    f"it reads as {rate:.6g} {currency} for one {base}, which looks the wrong way round: "
                    f"call that pair {currency}/{base}"
                )


read_rates = Reader(RATES_FILE, _arrange, _read)
