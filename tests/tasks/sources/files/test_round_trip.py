"""Random bars, written in a random layout, read back the same."""

import csv
import datetime as dt
import io
import random
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices

LABELS = {
    "ticker": ["Ticker", "Symbol", "<TICKER>"],
    "date": ["Date", "Trade Date", "Datum", "timestamp"],
    "open": ["Open", "Open Price", "Eröffnung"],
    "high": ["High", "high_price", "Hoch"],
    "low": ["Low", "Low (USD)", "Tief"],
    "close": ["Close", "Close/Last", "Price", "Schlusskurs"],
    "volume": ["Volume", "Vol.", "Volumen"],
}
DATE_FORMS = [
    "%Y-%m-%d", "%Y%m%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y", "%b %d, %Y",
    "%A, %d %B %Y", "%Y-%m-%d 00:00:00+09:00", "%Y-%m-%dT16:00:00-05:00", "epoch",
]  # fmt: skip
MARKS = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\u00a0")]


def random_bars(rng):
    """Four weeks or more, so that some day is above 12 and the order of a date can be told."""
    start = dt.date(1975, 1, 1) + dt.timedelta(days=rng.randrange(18000))
    days = [day for n in range(rng.randint(28, 60)) if (day := start + dt.timedelta(days=n)).weekday() < 5]
    bars = []
    for ticker in rng.sample(["TRUE", "NA", "0700", "BRK-B", "T", "^VIX", "LOW"], rng.randint(1, 3)):
        cents = rng.choice([500, 20_000, 4_000_000])
        for day in days:
            opening, cents = cents, round(cents * rng.uniform(0.96, 1.04))
            prices = (opening, max(opening, cents) + rng.randrange(9), min(opening, cents) - 1, cents)
            values = (ticker, day, *(Decimal(price) / 100 for price in prices), rng.randrange(10**9))
            bars.append(dict(zip(LABELS, values, strict=True)))
    return bars


def text_writer(rng, has_header):
    # Only a header can say that 45366 is a date and not a price.
    form = rng.choice([*DATE_FORMS, "serial"] if has_header else DATE_FORMS)
    decimal, thousands = rng.choice(MARKS)
    money = rng.choice(["{}", "{}", "${}", "{} €"])

    def as_text(value):
        if isinstance(value, dt.date):
            days = (value - dt.date(1970, 1, 1)).days
            return {"epoch": str(days * 86400 + 52200), "serial": str(days + 25569)}.get(form, value.strftime(form))
        if isinstance(value, str):
            return value
        marks = str.maketrans({".": decimal, ",": thousands})
        return (
            f"{value:,}".translate(marks) if isinstance(value, int) else money.format(f"{value:,.2f}".translate(marks))
        )

    return as_text


def decorated(rng, header, rows):
    rows = list(rows)
    for extra in ([], [""] * len(rows[0]), header):
        if rng.random() < 0.3:
            rows.insert(rng.randrange(1, len(rows)), extra)
    titles = rng.choice([[], [["Daily prices, as exported"], []], [["Created:", "2024-05-06"]]])
    footers = rng.choice([[], [[], ["Source: a vendor; all rights reserved"]], [["Total", "12"]]])
    return [*titles, header, *rows, *footers]


def write_bars(rng, bars, path):
    fields, form = list(LABELS), rng.choice(["text"] * 6 + ["headless", "xlsx", "parquet"])
    if form != "headless":
        if len({bar["ticker"] for bar in bars}) == 1 and rng.random() < 0.7:
            fields.remove("ticker")
        rng.shuffle(fields)
    case = rng.choice([str, str.upper, str.lower])
    header = [case(rng.choice(LABELS[field])) for field in fields]
    cell = (
        text_writer(rng, form != "headless")
        if form in ("text", "headless") or rng.random() < 0.3
        else lambda value: value
    )
    rows = [[cell(bar[field]) for field in fields] for bar in rng.choice([bars, bars[::-1]])]
    if form == "parquet":
        pl.DataFrame(rows, header, orient="row", infer_schema_length=None).write_parquet(path)
        return
    rows = decorated(rng, [] if form == "headless" else header, rows)
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
        return
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = rng.choice(["\n", "\r\n", "\r"])
    csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting, lineterminator=ending).writerows(rows)
    path.write_bytes(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


# The last four: encodings that are easily confused, and Unix times before 2001 with no header.
@pytest.mark.parametrize("seed", [*range(150), 426608011, 403911600, 511865922, 8215402])
def test_bars_read_back_the_same(tmp_path, seed):
    rng = random.Random(seed)
    bars = random_bars(rng)
    write_bars(rng, bars, path := tmp_path / "export")
    rows = read_prices(path, ReadOptions(ticker=bars[0]["ticker"])).rows.collect()
    expected = [tuple(float(v) if isinstance(v, Decimal) else v for v in bar.values()) for bar in bars]
    assert rows["unreadable"].count() == 0
    assert sorted(rows.select(list(LABELS)).rows()) == sorted(expected)
