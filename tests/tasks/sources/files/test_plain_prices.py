"""Price files that are read together give what each gives alone."""

import datetime as dt

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.bars.adjust import Basis
from regimes.core.errors import BadInputError
from regimes.tasks.sources.files import table
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import Dataset, Wanted

# Each with the cells of a row.
HEADERS = {
    "Date,Open,High,Low,Close,Adj Close,Volume": "{date},1.5,{close},1,2,1.9,100",
    "\ufeffdate,close,volume (000),split": "{date},{close},7,1",
    "Symbol,Date,Open,High,Low,Adj Close,Trades": "BRK.B,{date},1,3,1,{close},12",
    "Date,PRC": "{date},-{close}",
}


def text(header, cells, *, step=1, end="\n", date="%Y-%m-%d", close="2.25", **lines):
    days = [dt.date(2024, 1, 2) + dt.timedelta(days=step * number) for number in range(lines.pop("rows", 30))]
    rows = [cells.format(date=day.strftime(date), close=close) for day in days]
    for name, line in lines.items():
        rows.insert(len(rows) if name == "last" else 5, line.format(row=rows[0], header=header))
    return f"{header}\n{end.join(rows)}{end}"


PLAIN = {
    "as the first": {},
    "one row": {"rows": 1, "end": ""},
    "Windows' line ends": {"end": "\r\n"},
    "blank lines at the end": {"last": "\n"},
    "an exponent": {"close": "2.5e-3"},
    "a point before three digits": {"close": "1.234"},
}
OTHERS = {
    "null": {"close": "null"},
    "a blank": {"close": ""},
    "NaN": {"close": "NaN"},
    "a decimal comma": {"close": '"2,25"'},
    "a comma that may mark thousands": {"close": '"2,250"'},
    "words for numbers": {"close": "soon"},
    "day first": {"date": "%d/%m/%Y"},
    "either first": {"date": "%d/%m/%Y", "rows": 3},
    "no such day": {"date": "%Y-02-%d"},
    "a footer": {"last": "Total: 30 rows"},
    "a blank line": {"middle": ""},
    "a comment": {"middle": "# halted"},
    "the header again": {"middle": "{header}"},
    "a cell too many": {"middle": "{row},5"},
    "a cut line": {"last": "2024-02-0"},
    "an open quote": {"middle": '"{row}'},
    "another script": {"last": "Quelle: Börse"},
    "no rows": {"rows": 0},
    "weekly": {"step": 7},
    "a few weeks": {"step": 7, "rows": 4},
    "thinly traded": {"step": 3},
}


@pytest.fixture
def load(tmp_path):
    return lambda paths: Files({Dataset.PRICES: paths}, None, ReadOptions(), basis=Basis.AS_GIVEN, folder=tmp_path)


@pytest.mark.parametrize("header", HEADERS)
def test_each_file_gives_the_same_bars_notes_or_refusal_as_alone(write, load, header):
    changes = [*PLAIN.values(), *OTHERS.values()]
    paths = [write(text(header, HEADERS[header], **change), f"T{at}X.csv") for at, change in enumerate(changes)]
    alone, refusals = {}, []
    for path in paths:
        try:
            alone[path] = read_prices(path, ReadOptions())
        except BadInputError as error:
            refusals.append(str(error))
    with pytest.raises(BadInputError) as refusal:
        load(paths)
    assert str(refusal.value).splitlines() == refusals

    files = load(list(alone))
    assert files.understood == [(path, reading.understood) for path, reading in alone.items()]
    rows = pl.concat(
        reading.rows.collect().with_columns(source=pl.lit(path.name), file=number)
        for number, (path, reading) in enumerate(alone.items())
    )
    assert_frame_equal(files.deliver(Dataset.PRICES, list(map(Wanted, files.contents(Dataset.PRICES)))).rows, rows)
    assert len(files.notes) == len(alone[paths[0]].cautions)


@pytest.mark.parametrize("header", HEADERS)
def test_a_header_is_understood_once(write, load, monkeypatch, header):
    opened, open_file = [], table.open_file
    monkeypatch.setattr(table, "open_file", lambda path, *how: opened.append(path) or open_file(path, *how))
    name = "2024-01-0{}.csv" if "Symbol" in header else "T{}X.csv"
    paths = [write(text(header, HEADERS[header], **one), name.format(at)) for at, one in enumerate(PLAIN.values())]
    assert len(load(paths).understood) == len(paths)
    assert opened == paths[:1]


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("order", ["odd plain plain", "plain odd odd"])
def test_a_file_with_a_bad_date_speaks_for_no_other(write, load, header, order):
    cells = HEADERS[header]
    texts = {"plain": text(header, cells), "odd": text(header, cells, middle=cells.format(date="2024-02-30", close=2))}
    paths = [write(texts[which], f"T{at}X.csv") for at, which in enumerate(order.split())]
    assert load(paths).understood == [(path, read_prices(path, ReadOptions()).understood) for path in paths]


def test_an_unknown_column_is_judged_by_each_files_own_numbers(write, load):
    counts, highs = (text("Date,Close,Top", f"{{date}},2,{top}") for top in (900, 2.1))
    with pytest.raises(BadInputError, match=r"^\S*BBB.csv: column 3 \('Top'\) holds prices"):
        load([write(counts, "AAA.csv"), write(highs, "BBB.csv")])
