import datetime as dt

import openpyxl
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices
from regimes.tasks.sources.files.series import read_series

DAY = dt.date(2024, 1, 2)


@pytest.fixture
def workbook(tmp_path):
    def workbook(formats=(), **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cell, number_format in formats:
                sheet[cell].number_format = number_format
        book.save(tmp_path / "ACME.xlsx")
        return tmp_path / "ACME.xlsx"

    return workbook


def test_cells_read_as_they_are_shown(workbook):
    rows = [
        ["Prices"],
        [],
        [None, "Ticker", "Date", "Close"],
        [None, True, DAY, 12.125],
        [None, 700, DAY, 13.375],
    ]
    read = read_prices(workbook([("B5", "0000")], Bars=rows), ReadOptions(decimal=",")).rows.collect()
    assert read.select("ticker", "date", "close", "line").rows() == [
        ("TRUE", DAY, 12.125, 4),
        ("0700", DAY, 13.375, 5),
    ]


@pytest.mark.parametrize(("shown_as", "held"), [("0.00%", 0.0395), ("0.00%_);(0.00%)", 0.0395), ("0.00\\%", 3.95)])
def test_a_percentage_cell_is_in_percent(workbook, shown_as, held):
    path = workbook([("B2", shown_as)], Daily=[["date", "DGS10"], [DAY, held]])
    assert read_series(path, ReadOptions()).rows.collect()["value"].to_list() == [3.95]


def test_a_sheet_of_notes_is_passed_over(workbook):
    path = workbook(README=[["About this file"], ["Updated", DAY]], Daily=[["DATE", "DGS10"], [DAY, 3.95]])
    assert read_series(path, ReadOptions()).understood["format"] == "xlsx, sheet 'Daily' (of 2)"


def test_two_sheets_of_data_need_the_flag(workbook):
    path = workbook(One=[["Date", "Close"], [DAY, 1]], Two=[["Date", "Close"], [DAY, 2]])
    with pytest.raises(BadInputError, match="'One', 'Two': pass --sheet"):
        read_prices(path, ReadOptions())
    assert read_prices(path, ReadOptions(sheet="two")).rows.collect()["close"].to_list() == [2]
