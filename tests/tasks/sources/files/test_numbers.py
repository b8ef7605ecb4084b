import math

import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.series import read_series


def closes(*cells, separator=";"):
    return f"Date{separator}Close\n" + "".join(f"2024-01-{n:02}{separator}{c}\n" for n, c in enumerate(cells, 1))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1234.5", 1234.5), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1 234,5", 1234.5),
        ("1'234.5", 1234.5), ("1\u202f234,50\u00a0€", 1234.5), ("$1,234.50", 1234.5), ("USD 12.5", 12.5),
        ("R$ 12,5", 12.5), ("12,34,567.5", 1234567.5), ("1.234.567", 1234567), ("0,125", 0.125),
        ("1234,567", 1234.567), ("39.48M", 39_480_000), ("1,5 Mio", 1_500_000), ("2.5K", 2500),
        ("1.07B", 1_070_000_000), ("1.5E+03", 1500), ("1,5e-3", 0.0015), ("(12.5)", -12.5),
        ("-$12.5", -12.5), ("$-12.5", -12.5), ("\u221212,5", -12.5), ("12.5-", -12.5), ("+12,5", 12.5),
        (".5", 0.5), ("inf", math.inf), ("\uff13\uff0e\uff15", 3.5),
    ],
)  # fmt: skip
def test_spellings_of_a_number(read, text, value):
    assert read(closes(text))["close"].to_list() == [value]


@pytest.mark.parametrize("text", ["12 34", "1,23.4", "1.2.3", "12abc", "1$2", "5%", "--5", "#VALUE!", "1_000"])
def test_a_cell_that_is_no_number_is_null_and_keeps_its_row(read, text):
    rows = read(closes("1.5", text, "2.5"))
    assert rows["close"].to_list() == [1.5, None, 2.5]
    assert rows["unreadable"].to_list() == [None, f"2024-01-02;{text}", None]


@pytest.mark.parametrize("text", ["", "null", "N/A", "#N/A", "-", ".", "NaN"])
def test_a_blank_is_null_and_not_unreadable(read, text):
    assert read(closes("1.5", text)).select("close", "unreadable").row(1) == (None, None)


@pytest.mark.parametrize(("mark", "values"), [(".", [12.5, 12.75]), (",", [12500, 12750])])
def test_a_doubtful_mark_is_refused_until_the_flag_settles_it(read, mark, values):
    text = closes("12.500", "12.750")
    with pytest.raises(BadInputError, match=r"'12.500'.*--decimal"):
        read(text)
    assert read(text, decimal=mark)["close"].to_list() == values


def test_one_number_settles_the_whole_file(read):
    assert read(closes("12.500", "12.750,5"))["close"].to_list() == [12500, 12750.5]
    assert read(closes("12.500", "12.75"), decimal=",")["close"].to_list() == [12.5, 12.75]


def test_a_point_between_commas_is_decimal_whatever_the_flag_says(read):
    assert read(closes("295.328", separator=","), read_series, decimal=",")["value"].to_list() == [295.328]


def test_one_slip_does_not_multiply_a_file_by_a_thousand(read):
    rows = read(closes(*["295.328"] * 25, '"295,4"', separator=","))
    assert rows["close"].to_list() == [295.328] * 25 + [None]


def test_a_file_of_unreadable_numbers_is_refused(read):
    with pytest.raises(BadInputError, match="3 of 4 rows cannot be read: line 3 has 'up' as its close"):
        read(closes("1.5", "up", "down", "up"))


def test_splits_are_ratios_and_one_is_no_event(read):
    cells = ["1.0", "0", "4:1", "1/10", "3-for-2", ""]
    text = "date,close,split\n" + "".join(f"2024-01-0{n},5,{c}\n" for n, c in enumerate(cells, 1))
    assert read(text)["split"].to_list() == [0, 0, 4, 0.1, 1.5, None]
