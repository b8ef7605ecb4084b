"""Massive's download and its reading of symbols, without a run around them."""

import datetime as dt
from pathlib import Path

import polars as pl
import pytest

from regimes.core.calendars import Calendars
from regimes.core.errors import RegimesError
from regimes.tasks.home.progress import watched
from regimes.tasks.sources.errors import FetchError, OutageError, RateLimitedError
from regimes.tasks.sources.interface import Dataset, Span, Wanted
from regimes.tasks.sources.massive import Massive, lists
from regimes.tasks.sources.massive.holders import spelt
from support.bars import sessions
from support.providers import EMPTY, HTML, KEY, SERVER_ERROR, Providers, Reply
from support.providers.massive import (
    DAYS,
    DIVIDENDS,
    NO_ROWS,
    SPLITS,
    TICKERS,
    TOO_MANY,
    TOO_OLD,
    Listing,
    Market,
    WithMassive,
)

D = sessions(8).to_list()


def traded(**days):
    """Each symbol on the days that it has a digit for, which is its close."""
    rows = [(name, D[n], float(close)) for name, text in days.items() for n, close in enumerate(text) if close != "."]
    bars = pl.DataFrame(rows, ["ticker", "date", "close"], orient="row")
    return bars.with_columns(open="close", high="close", low="close", volume=100)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("MASSIVE_API_KEY", KEY)
    with WithMassive(Market([Listing("A", "1")], traded(A="12345678"))) as server:
        yield server


@pytest.fixture
def download(server, tmp_path):
    def on(day=D[-1], start=D[0], **settings):
        server.today = day
        server.log.clear()
        now = dt.datetime.combine(day, dt.time(23), dt.UTC)
        on.source = Massive(Massive.settings_model(**server.settings | settings), tmp_path, now)
        return on.source.download(Span(day, start), Calendars())

    return on


def notes(came):
    return [finding.message for finding in came.outcome.findings]


def closes(download, came):
    rows = download.source.deliver(Dataset.PRICES, [Wanted(name) for name in came.listings["ticker"].unique()]).rows
    by_ticker = rows.group_by("ticker").agg(pl.col("close").cast(pl.Int64).cast(pl.String).str.join())
    return dict(by_ticker.rows())


def test_every_request_waits_its_turn_and_is_counted_and_days_are_announced(server, download, waits):
    server.page_rows, server.market.listings = 1, [Listing("A", "1"), Listing("B", "2")]
    said = []
    with watched(said.append):
        download(throttle_seconds=12.5)
    assert server.asked(TICKERS) == [None] * 5 and download.source.requests == len(server.log)
    assert waits == [12.5] * (len(server.log) - 1)
    assert [step.name for step in said[:2]] == ["Days: 1 of 8", "Days: 2 of 8"]


def test_a_lasting_rate_limit_backs_off_and_the_next_download_resumes(server, download, waits):
    server.fail(DAYS, TOO_MANY, after=3)
    said = []
    with watched(said.append), pytest.raises(RateLimitedError, match="The 3 days that came are kept"):
        download(rate_limit_backoff_seconds=60)
    assert waits == [60, 120, 240] and said[-1].name == "Wait 240 s after a rate limit"
    server.heal()
    assert closes(download, download()) == {"A": "12345678"}
    assert server.asked(DAYS) == [str(day) for day in (D[7], *D[4::-1])]


def test_a_stop_does_not_leave_the_day_before_as_it_first_came(server, download):
    server.market.traded = traded(A="1234569")
    download(D[6])
    server.market.traded = traded(A="12345678")
    server.fail(DAYS, SERVER_ERROR, after=1)
    with pytest.raises(OutageError):
        download()
    server.heal()
    assert closes(download, download()) == {"A": "12345678"}


def test_a_refusal_among_days_that_the_plan_covers_is_not_its_edge(server, download):
    download(D[3])
    server.fail(str(D[5]), TOO_OLD, times=1)
    assert list(download(start=None).outcome.failures) == [str(D[5])]
    assert closes(download, came := download(start=None)) == {"A": "12345678"} and not came.outcome.failures


def test_days_that_the_plan_has_dropped_since_the_last_run_are_named_as_a_gap(server, download):
    download(D[1])
    server.plan_from = D[5]
    came = download(start=None, history_days=2)
    assert not came.outcome.failures and f"the bars after {D[1]} and up to {D[4]} are missing" in notes(came)[0]


def test_a_late_dividend_is_found_within_a_round_of_nights_whatever_slips(server, download, monkeypatch):
    monkeypatch.setattr(lists, "_LOOK_BACK", dt.timedelta(days=1))
    monkeypatch.setattr(lists, "_MONTH", 2)
    monkeypatch.setattr(lists, "_ROUND", 3)
    download(D[3])
    server.fail(DIVIDENDS, TOO_OLD, times=1)
    download(D[4], start=None)
    server.market.dividends = [("A", D[1], 0.5, "USD")]
    came = [download(day, start=None) for day in D[5:]][-1]
    assert ("A", D[1]) in came.inventory
    assert download.source.deliver(Dataset.PRICES, [Wanted("A")]).rows["dividend"].sum() == 0.5


def test_the_edge_of_the_plan_is_met_once(server, download):
    server.plan_from = D[3]
    came = download(start=dt.date(2000, 1, 1))
    assert len(server.asked(DAYS)) == 6 and not came.outcome.failures
    assert notes(came) == [f"Massive's plan reaches no further back than {D[2] + dt.timedelta(days=1)}"]
    download(start=None)
    assert server.asked(DAYS) == [str(D[7])]


def test_a_day_without_bars_is_a_failure_until_it_comes(server, download):
    server.fail(str(D[4]), NO_ROWS, times=1)
    assert "[calendars.closures]" in download().outcome.failures[str(D[4])]
    assert closes(download, came := download()) == {"A": "12345678"} and not came.outcome.failures


@pytest.mark.parametrize("fault", [SERVER_ERROR, HTML, EMPTY, Reply(200, '{"status": "OK", "results": 7}')])
def test_a_broken_reply_is_never_taken_for_no_splits(server, download, fault, capfd):
    server.fail(SPLITS, fault)
    with pytest.raises(OutageError, match="Massive did not deliver"):
        download(start=D[-1], retries=1)
    assert len(server.asked(SPLITS)) == 2 and capfd.readouterr() == ("", "")


def test_a_redirect_takes_the_key_nowhere(server, download):
    with Providers() as elsewhere, pytest.raises(FetchError, match="302"):
        server.fail(DAYS, Reply(302, "", {"Location": elsewhere.url}))
        download()
    assert elsewhere.log == []


def test_a_damaged_download_says_what_to_delete(download, tmp_path):
    download()
    (tmp_path / f"massive/days/{D[2]}.parquet").write_bytes(b"not what was written here")
    with pytest.raises(RegimesError, match="massive is damaged: delete it"):
        download()


def test_new_symbols_are_looked_up_most_traded_first_and_the_rest_wait(server, download):
    new = [Listing(symbol, symbol, since=D[6]) for symbol in "XYZ"]
    server.market = Market([Listing("A", "1"), *new], traded(A="11111111", X="......11", Y="......33", Z="......22"))
    server.page_rows = 1
    download(D[5])
    assert download(D[6], lookups=2).listings.filter("is_share")["ticker"].to_list() == ["A", "Y", "Z"]
    assert download(D[7], lookups=2).listings["is_share"].all()


def ended(symbol, figi, on, **more):
    return Listing(symbol, figi, ended=D[on], is_on_delisted_list=False, **more)


KINDS = {"": "CS", "W": "WARRANT", "U": "UNIT"}
SYMBOLS = {
    "two changes of symbol": (
        [ended("A", "1", 3), Listing("B", "1", since=D[3], ended=D[6]), Listing("C", "1", since=D[6])],
        traded(A="123", B="...456", C="......78"),
        {"C": "12345678"},
    ),
    "a company takes the symbol that a fund has left": (
        [ended("M", "fund", 2), Listing("V", "fund", since=D[2]), ended("F", "co", 5), Listing("M", "co", since=D[5])],
        traded(M="11...888", V="..222222", F="77777"),
        {"V": "11222222", "M": "77777888"},
    ),
    "a spin-off takes its parent's symbol overnight": (
        [ended("A", "parent", 4), Listing("H", "parent", since=D[4]), Listing("A", "child", since=D[4])],
        traded(A="99992222", H="....7777"),
        {"H": "99997777", "A": "2222"},
    ),
    "a symbol is issued again": (
        [Listing("A", "1", ended=D[3]), Listing("A", None, since=D[6])],
        traded(A="111...99"),
        {f"A-{D[2]:%Y%m%d}": "111", "A": "99"},
    ),
    "a company moves abroad and trades on": (
        [Listing("A", "1", ended=D[4]), Listing("A", "2", since=D[4])],
        traded(A="12345678"),
        {"A": "12345678"},
    ),
    "no FIGI, but one issuer": (
        [
            ended("A", None, 3, cik="1"),
            Listing("B", None, since=D[3], cik="1"),
            Listing("C", None, since=D[3], cik="2"),
        ],
        traded(A="555", B="...66666", C="...55555"),
        {"B": "55566666", "C": "55555"},
    ),
    "a FIGI for the new symbol alone, after a halt": (
        [Listing("A", None, ended=D[3], cik="1"), Listing("B", "1", since=D[5], cik="1")],
        traded(A="555", B=".....666"),
        {"B": "555666"},
    ),
    "shares, warrants and units change together": (
        [
            *(ended(f"A{end}", None, 3, cik="1", kind=kind) for end, kind in KINDS.items()),
            *(Listing(f"B{end}", None, kind, since=D[3], cik="1") for end, kind in KINDS.items() if end != "U"),
        ],
        traded(A="777", AW="666", AU="888", B="...77777", BW="...66666"),
        {"B": "77777777", "BW": "66666666", "AU": "888"},
    ),
    "two classes change together": (
        [
            *(ended(f"A{one}", None, 3, cik="1", name=f"Old Class {one} Stock") for one in "AB"),
            *(Listing(f"N.{one}", None, since=D[3], cik="1") for one in "AB"),
        ],
        traded(AA="777", AB="888", **{"N.A": "...88888", "N.B": "...77777"}),
        {"N-A": "77788888", "N-B": "88877777"},
    ),
    "two classes that nothing tells apart": (
        [ended("A", None, 3, cik="1"), ended("B", None, 3, cik="1"), Listing("C", None, since=D[3], cik="1")],
        traded(A="777", B="888", C="...77777"),
        {"A": "777", "B": "888", "C": "77777"},
    ),
    "new shares after a bankruptcy": (
        [Listing("A", None, ended=D[3], cik="1"), Listing("B", None, since=D[3], cik="1")],
        traded(A="111", B="...99999"),
        {"A": "111", "B": "99999"},
    ),
    "a trust closes one fund and opens another": (
        [Listing("A", None, "ETF", ended=D[3], cik="1"), Listing("B", None, "ETF", since=D[3], cik="1")],
        traded(A="555", B="...55555"),
        {"A": "555", "B": "55555"},
    ),
    "a second class begins while the first rests": (
        [Listing("A", None, cik="1"), Listing("B", None, since=D[5], cik="1")],
        traded(A="555", B=".....555"),
        {"A": "555", "B": "555"},
    ),
    "another issuer takes the symbol that one without a FIGI has left": (
        [
            ended("A", None, 2, cik="1"),
            Listing("B", None, since=D[2], cik="1"),
            Listing("A", None, since=D[6], cik="2"),
        ],
        traded(A="55....99", B="..666666"),
        {"B": "55666666", "A": "99"},
    ),
    "when-issued trading beside the real thing": (
        [Listing("A", "1"), Listing("Aw", "1", since=D[3], ended=D[6])],
        traded(A="12345678", Aw="...111"),
        {"A": "12345678", "A-W": "111"},
    ),
}


@pytest.mark.parametrize("days", [D[-1:], D[1::2]], ids=["backfill", "every other night"])
@pytest.mark.parametrize(("listings", "bars", "expected"), SYMBOLS.values(), ids=SYMBOLS)
def test_bars_follow_the_security_and_not_the_symbol(server, download, days, listings, bars, expected):
    server.market = Market([*listings, Listing("S", "S")], bars.vstack(traded(S="11111111")))
    for day in days:
        came = download(day)
    assert closes(download, came) == expected | {"S": "11111111"}


def test_a_stay_ends_with_a_delisting_or_with_leaving_the_list_but_not_with_a_move(server, download):
    moved = [Listing("M", "3", ended=D[3]), Listing("M", "3", since=D[3])]
    listings = [Listing("A", "1", ended=D[5]), ended("B", "2", 4), *moved, Listing("S", "S")]
    server.market = Market(listings, traded(A="111", B="1111", M="1111111", S="11111111"))
    ends = dict(download().listings.select("ticker", "end_date").rows())
    assert ends == {"A": D[5] - dt.timedelta(days=1), "B": D[3], "M": None, "S": None}


def test_an_event_goes_to_the_next_bar_and_foreign_money_is_left_out(server, download):
    dividends = [("A", D[1], 1, "USD"), ("A", D[6], 0.5, "CAD")]
    server.market = Market([Listing("A", "1"), Listing("S", "S")], traded(A="88..4444", S="11111111"))
    server.market.splits, server.market.dividends = [("A", D[2], 1, 2)], dividends
    download()
    rows = download.source.deliver(Dataset.PRICES, [Wanted("A", D[1])]).rows.fill_null(0)
    assert rows.select("close", "volume", "dividend", "split").rows()[:3] == [
        (4, 200, 0.5, 0),
        (4, 100, 0, 2),
        (4, 100, 0, 0),
    ]
    assert rows["dividend"].sum() == 0.5


def test_a_change_of_symbol_with_a_reverse_split_is_followed_by_its_issuer(server, download):
    listings = [ended("A", None, 3, cik="1"), Listing("B", None, since=D[3], cik="1")]
    server.market = Market(listings, traded(A="222", B="...88888"), splits=[("B", D[3], 4, 1)])
    assert closes(download, download()) == {"B": "88888888"}


def test_lists_that_were_saved_without_issuers_are_continued(server, download, tmp_path):
    server.market.listings = [Listing("A", None, cik="1")]
    download(D[5])
    for path in (tmp_path / f"massive/{name}.parquet" for name in ("sightings", "delistings")):
        pl.read_parquet(path.read_bytes()).drop("cik").write_parquet(path)
    assert closes(download, download(start=None)) == {"A": "12345678"}


# By symbol: the closes before and after, the ratios listed as old and new shares, and the right one.
RIVALS = {
    "A": (100, 51, [(1, 2), (1, 3)], 2),
    "B": (100, 32, [(1, 2), (1, 3)], 3),
    "C": (1, 8.5, [(10, 1), (1, 10)], 0.1),
    "D": (1, 22, [(20, 1), (10, 1), (20, 1)], 0.05),
    "E": (90, 30, [(1, 3), (2, 6), (0.3333, 1)], 3),
    "F": (100, 49.8 / 1.1, [(1, 2), (10, 11)], 2.2),
    "G": (100, 99, [(1, 2), (1, 3)], 0),
    "H": (100, 20, [(1, 2), (1, 3)], 0),
    "I": (100, 41, [(1, 2), (1, 3)], 0),
}


def test_of_a_days_splits_only_the_one_that_the_prices_support_is_applied(server, download):
    bars = traded(**dict.fromkeys(RIVALS, "11111111"))
    price = pl.Series([float(RIVALS[name][day >= D[4]]) for name, day in bars.select("ticker", "date").rows()])
    splits = [(name, D[4], float(old), float(new)) for name, case in RIVALS.items() for old, new in case[2]]
    bars = bars.with_columns(**dict.fromkeys(("open", "high", "low", "close"), price))
    server.market = Market([Listing(name, name) for name in RIVALS], bars, splits)
    assert [note[0] for note in notes(download())] == ["G", "H", "I"]
    rows = download.source.deliver(Dataset.PRICES, list(map(Wanted, RIVALS))).rows
    assert rows.filter(date=D[4])["split"].to_list() == pytest.approx([case[3] for case in RIVALS.values()])
    earlier = [before / (ratio or 1) for before, *_, ratio in RIVALS.values()]
    assert rows.filter(date=D[3])["close"].to_list() == pytest.approx(earlier)
    assert notes(download(start=None)) == []


def test_symbols_are_spelt_as_the_home_spells_them():
    theirs = ("BRK.B", "BCPC", "BCpC", "TpC", "IONQ.WS", "AAC.U", "U")
    assert list(map(spelt, theirs)) == ["BRK-B", "BCPC", "BC-PC", "T-PC", "IONQ-WT", "AAC-UN", "U"]


def test_only_the_list_of_sources_names_it():
    root = Path(__file__).parents[3]
    code = [path for top in ("cli", "core", "flows", "sql", "tasks") for path in (root / top).rglob("*.[ps][yq]*")]
    outside = [path for path in code if path.suffix != ".pyc" and path.parent.name != "massive"]
    naming = [path.relative_to(root) for path in outside if "massive" in path.read_text(encoding="utf-8").lower()]
    assert naming == [Path("tasks/sources/__init__.py")]
