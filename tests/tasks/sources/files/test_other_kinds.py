import datetime as dt

import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.news import read_events, read_headlines
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.series import read_series
from regimes.tasks.sources.files.universe import read_universe


def as_text(rows, *columns):
    instants = pl.col(pl.Datetime("us", "UTC")).dt.strftime("%Y-%m-%d %H:%M:%S")
    return rows.with_columns(instants).select(columns).cast({pl.Date: pl.String}).rows()


def observations(rows):
    return as_text(rows, "series_id", "observation_date", "realtime_start", "value")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.csv", "DATE,DGS10\n2024-01-01,.\n2024-01-02,3.95\n"),
        ("x.csv", "observation_date,DGS10\n2024-01-01,\n2024-01-02,3.95\n"),
        ("x.csv", "Details,Values\nDATE,DGS10\n----,-----\n2024-01-01,\n2024-01-02,3.95\n"),
        ("x.csv", ",DGS10\n2024-01-01,\n2024-01-02,3.95\n"),
        ("x.csv", "Datum;dgs10 (%);Notiz\n01.01.2024;;Feiertag\n2 Jan 2024;3,95%;\n"),
        ("x.csv", "series,date,value\ndgs10,2024-01-01,\ndgs10,2024-01-02,3.95\n"),
        ("dgs10.csv", ",0\n2024-01-01,\n2024-01-02,3.95\n"),
        ("DGS10 (2).csv", "id,date,value\n1,2024-01-01,\n2,2024-01-02,3.95\n"),
        ("DGS10.csv", "Date,Treasury,Notes\n2024-01-01,,\n2024-01-02,3.95,\n"),
        ("DGS10.csv", "Date,10-Year Yield\n2024-01-01,\n2024-01-02,3.95\n"),
    ],
)
def test_layouts_of_one_series(read, name, text):
    assert observations(read(text, read_series, name)) == [
        ("DGS10", "2024-01-01", None, None), ("DGS10", "2024-01-02", None, 3.95),
    ]  # fmt: skip


def test_series_side_by_side(read):
    assert observations(read("DATE,DGS2,DGS10\n2024-01-02,,3.95\n", read_series)) == [
        ("DGS2", "2024-01-02", None, None), ("DGS10", "2024-01-02", None, 3.95),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "text",
    [
        "realtime_start,date,value\n2024-02-13,2024-01-01,1.5\n2024-03-12,2024-01-01,1.6\n2024-03-12,2024-02-01,2\n",
        "observation_date,CPI_20240213,CPI_20240312\n2024-01-01,1.5,1.6\n2024-02-01,,2\n",
        "period_start_date,CPI,realtime_start_date,realtime_end_date\n2024-01-01,1.5,2024-02-13,2024-03-11\n"
        "2024-01-01,1.6,2024-03-12,9999-12-31\n2024-02-01,2,2024-03-12,.\n",
    ],
)
def test_layouts_of_vintages(read, text):
    assert observations(read(text, read_series, "CPI.csv")) == [
        ("CPI", "2024-01-01", "2024-02-13", 1.5),
        ("CPI", "2024-01-01", "2024-03-12", 1.6),
        ("CPI", "2024-02-01", "2024-03-12", 2),
    ]


def test_six_digits_are_a_year_and_a_month(read):
    rows = read("date,CPI\n201001,5\n201002,6\n", read_series)
    assert as_text(rows, "observation_date", "value") == [("2010-01-01", 5), ("2010-02-01", 6)]


def test_a_column_for_each_month_is_refused(read):
    with pytest.raises(BadInputError, match="needs"):
        read("Year,JAN,FEB,MAR,APR\n2023,1,2,3,4\n2024,5,6,7,8\n", read_series, "CPI.csv")


@pytest.mark.parametrize("text", ["Year,Month,CPI\n2024,1,5\n2024,2,6\n", "Year,Period,Value\n2024,M01,5\n"])
def test_a_date_spread_over_columns_is_refused(read, text):
    with pytest.raises(BadInputError, match=r"needs one date column|'M01' as its date"):
        read(text, read_series)


@pytest.mark.parametrize(
    "text",
    [
        "TRUE\nNA\nbrk.b\n0700.HK\n",
        "TRUE, NA, BRK.B, 0700.HK",
        "TRUE, NA, BRK.B., 0700.HK.",
        "TRUE NA BRK.B 0700.HK\n",
        "TRUE  # cars\nNA\nBRK.B\n0700.HK # games, and more\n",
        "Watchlist\nTRUE\nNA\n\n# value\nBRK B\n0700.HK\nLast changed in May\n",
        "My list, 2024\n\nSymbol\nTRUE\nNA\nBRK-B\n0700.HK\n",
        "TRUE,TrueCar Inc\nNA,Nano Labs\nBRK/B,Berkshire\n0700.HK,Tencent\n",
        "Name;Ticker\nTrueCar, Inc.;TRUE\nNano;NA\nBerkshire;BRK.B\nTencent;0700.HK\nTotal;4\n",
    ],
)
def test_layouts_of_a_universe(read, text):
    assert read(text, read_universe)["ticker"].to_list() == ["TRUE", "NA", "BRK-B", "0700.HK"]


def test_a_block_of_tickers_is_not_taken_for_tickers_and_names(read):
    with pytest.raises(BadInputError, match="--columns"):
        read("AAPL,MSFT\nNVDA,TSLA\n", read_universe)


def test_a_remark_in_a_bare_list_is_no_ticker(read):
    rows = read("AAPL\nMSFT\nsome banks\nJPM\n", read_universe)
    assert rows.select("ticker", "unreadable").rows()[2:] == [(None, "some banks"), ("JPM", None)]


@pytest.mark.parametrize("text", ["KO Coca-Cola\nAAPL\nMSFT\n", "AAPL\nMSFT\nKO Coca-Cola\n"])
def test_a_ticker_with_a_note_is_not_skipped_as_a_title_or_footer(read, text):
    assert read(text, read_universe)["unreadable"].drop_nulls().to_list() == ["KO Coca-Cola"]


@pytest.mark.parametrize(("last", "start"), [("Removed", "2020-02-03"), ("Reviewed", None)])
def test_date_added_starts_a_stay_only_in_a_list_with_those_who_left(read, last, start):
    rows = read(f"Ticker,Date added,{last}\nA,2020-02-03,2021-03-04\n", read_universe)
    assert as_text(rows, "start_date") == [(start,)]


@pytest.mark.parametrize(("name", "encoding"), [("Nestlé", "cp1252"), ("腾讯控股有限公司", "utf-8")])
def test_names_keep_their_letters(read, name, encoding):
    assert read(f"Symbol,Name\nA,{name}\n".encode(encoding), read_universe)["name"].to_list() == [name]


def test_stays_in_the_universe_share_one_date_order(read):
    rows = read("Ticker,Sector,From,To\nA,Energy,01/02/2020,13/03/2021\nA,,04/05/2022,present\n", read_universe)
    assert as_text(rows, "sector", "start_date", "end_date", "unreadable") == [
        ("Energy", "2020-02-01", "2021-03-13", None), (None, "2022-05-04", None, None),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("written", "known_at"),
    [
        ("2024-07-15 09:30", "2024-07-15 13:30:00"),
        ("2024-01-15 9:30 PM ET", "2024-01-16 02:30:00"),
        ("2024-07-15T09:30:00+02:00", "2024-07-15 07:30:00"),
        ("Mon 15 Jul 2024 09:30:00 GMT", "2024-07-15 09:30:00"),
        ("Mon Jul 15 2024 09:30:00 GMT+0200", "2024-07-15 07:30:00"),
        ("2024-07-15 12:05 a.m. PDT", "2024-07-15 07:05:00"),
        ("1721035800", "2024-07-15 09:30:00"),
        ("2024-07-15", "2024-07-16 03:59:59"),
        ("2024-07-15T00:00:00Z", "2024-07-16 03:59:59"),
        ("2024-11-03 01:30", "2024-11-03 06:30:00"),
        ("2024-03-10 02:30", "2024-03-10 07:30:00"),
        ("", None),
    ],
)
def test_when_a_headline_was_known(read, written, known_at):
    rows = read(f"published,title\n{written},Shares rise\n", read_headlines, "news.csv")
    assert as_text(rows, "published_at", "ticker", "headline") == [(known_at, None, "Shares rise")]


@pytest.mark.parametrize(
    "text",
    [
        "Date (UTC),Title\n2024-07-15 13:30,Up\n",
        "published_utc,Title\n2024-07-15 13:30,Up\n",
        "Date,Time (CET),Title\n2024-07-15,15:30,Up\n",
        "Date,Time zone,Title\n2024-07-15 22:30,Asia/Tokyo,Up\n",
        "Date,Time zone,Title\n2024-07-15 09:30,,Up\n",
        "Date (UTC),Title\n2024-07-15 09:30-04:00,Up\n",
    ],
)
def test_a_zone_stated_beside_the_times(read, text):
    assert as_text(read(text, read_headlines), "published_at") == [("2024-07-15 13:30:00",)]


def test_a_zone_with_several_meanings_is_refused(read):
    with pytest.raises(BadInputError, match="'CST' is unknown or ambiguous"):
        read("Date (CST),Title\n2024-07-15 13:30,Up\n", read_headlines)


def test_headlines_with_a_time_column_several_tickers_and_awkward_text(read):
    text = (
        'Date,Time,Tickers,Headline\n2024-07-15,09:30,"aapl, BRK.B","Up, ""a lot""\nagain"\n2024-07-16,,,A 12" café\n'
    )
    assert as_text(read(text, read_headlines), "published_at", "ticker", "headline", "line") == [
        ("2024-07-15 13:30:00", "AAPL", 'Up, "a lot"\nagain', 2),
        ("2024-07-15 13:30:00", "BRK-B", 'Up, "a lot"\nagain', 2),
        ("2024-07-17 03:59:59", None, 'A 12" café', 4),
    ]


@pytest.mark.parametrize(("name", "ticker"), [("AAPL_news.csv", "AAPL"), ("WSJ.csv", None), ("rates.csv", None)])
def test_headlines_take_a_ticker_from_a_name_in_capitals(read, name, ticker):
    assert read("date,title\n2024-07-15,Up\n", read_headlines, name)["ticker"].to_list() == [ticker]


def test_events(read):
    text = "Date,Type,Event,Announced\n2020-03-15,fed,Emergency cut,2020-03-15 17:00\n2020-11-03,,Election,\n"
    assert as_text(read(text, read_events), "date", "kind", "description", "announced_at") == [
        ("2020-03-15", "fed", "Emergency cut", "2020-03-15 21:00:00"), ("2020-11-03", None, "Election", None),
    ]  # fmt: skip


@pytest.mark.parametrize(("reader", "column"), [(read_series, "value"), (read_headlines, "headline")])
@pytest.mark.parametrize("held", [dt.timedelta(days=1), [1.5]])
def test_a_parquet_column_of_durations_or_lists_is_refused_by_name(tmp_path, reader, column, held):
    pl.DataFrame({"date": [dt.date(2024, 1, 2)], column: [held]}).write_parquet(path := tmp_path / "DGS10.parquet")
    with pytest.raises(BadInputError, match=f"the {column} column holds"):
        reader(path, ReadOptions()).rows.collect()
