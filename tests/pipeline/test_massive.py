"""Massive's real client against a loopback server. `benchmarks/massive.py` runs the same story for thirty nights."""

import datetime as dt
import shutil
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

from regimes.core.calendars import NEW_YORK
from regimes.core.findings import Kind
from regimes.core.symbols import CONTEXT_ONLY
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Status
from regimes.tasks.home.waiting import is_quiet_wait
from regimes.tasks.queries.health import check_health
from regimes.tasks.sources.errors import OutageError
from regimes.tasks.sources.massive import lists
from support.bars import scaled, where
from support.homes import configure, query, regimes, run, table
from support.massive_nights import DATE, TICKER, Story, assert_same_homes, night
from support.operations import files_holding, webhook
from support.providers import CHARTS, KEY, SERVER_ERROR
from support.providers.massive import DAYS, NO_ROWS, Listing, Market

STORY = Story(nights=2)
LAST = STORY.days[-1]


@pytest.fixture(scope="module")
def server():
    with STORY.server() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in (server.env | {"REGIMES_FETCH__MARKET_NEWS": "[]"}).items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="module")
def nights(server, tmp_path_factory):
    home = tmp_path_factory.mktemp("nights") / "home"
    records = STORY.follow(server, home)
    return SimpleNamespace(home=home, records=records, last_asked=list(server.log))


def stored(home, ticker):
    return query(home, "FROM prices WHERE ticker = $ticker ORDER BY date", ticker=ticker)


def trading(ticker, symbol, since=0, until=None):
    """A stretch of a true history, under some symbol."""
    return STORY.truth.filter(TICKER == ticker, DATE.is_in(STORY.days[since:until])).with_columns(ticker=pl.lit(symbol))


def assert_closes(home, ticker, truth):
    assert_frame_equal(stored(home, ticker).select("date", "close"), truth.select("date", "close"))


@pytest.fixture
def market(server, monkeypatch):
    """Swaps the story for these securities and the benchmarks, on a plan that covers the last 25 days."""

    def of(listings, *bars):
        funds = [Listing(name, name, "ETF") for name in ("SPY", "QQQ")]
        traded = pl.concat([*bars, *(trading(fund.symbol, fund.symbol) for fund in funds)])
        monkeypatch.setattr(server, "market", Market([*listings, *funds], traded))

    monkeypatch.setattr(server, "plan_from", STORY.days[-25])
    yield of
    server.heal()


def test_the_nights_equal_one_backfill(server, nights, fresh):
    backfill = night(server, fresh, LAST, source="massive", named_universe="us")
    assert_same_homes(nights.home, fresh)
    assert backfill.status is Status.PUBLISHED
    assert set(table(nights.home, "label_revisions")["cause"]) <= {"restatement"}
    assert table(nights.home, "quarantine").is_empty()


@pytest.mark.parametrize(("ticker", "cash"), [("SPLT", 0.25), ("PAYS", 0.5), ("NEW", 0.25), ("BCPC", 0), ("BRK-B", 0)])
def test_each_event_is_applied_once_and_to_its_own_security(nights, ticker, cash):
    truth, bars = STORY.truth.filter(ticker=ticker), stored(nights.home, ticker)
    assert_frame_equal(bars.select(truth.columns), truth, check_dtypes=False)
    ex_day = STORY.days[20] if ticker == "NEW" else STORY.dividend_day
    factor = 1 - cash / truth.filter(DATE < ex_day)["close"][-1]
    expected = truth.select(adj_close=pl.col("close") * pl.when(DATE < ex_day).then(factor).otherwise(1))
    assert_series_equal(bars["adj_close"], expected.to_series(), rel_tol=1e-12)


def test_the_universe_is_the_shares_and_funds_with_the_delisted_until_their_last_day(nights):
    members = dict(query(nights.home, "SELECT ticker, end_date FROM universe_membership").rows())
    listed = ("SPY", "QQQ", "SPLT", "PAYS", "NEW", "BRK-B", "BCPC", "BRKB")
    assert members == dict.fromkeys(listed) | {"GONE": STORY.last_of_gone}

    def scanned(day):
        flags = ("--date", day, "--no-tradable", "--columns", "ticker", "--format", "csv")
        return regimes("scan", "--home", nights.home, *flags).out.split()

    assert "GONE" in scanned(STORY.last_of_gone) and "GONE" not in scanned(LAST)
    assert not nights.records[-1].coverage.stale
    result = regimes("scan", "--home", nights.home)
    assert "of tradable tickers" in result.out + result.err


def test_a_day_that_is_not_out_yet_makes_a_partial_run_for_the_day_before(nights):
    (early,) = (record for record in nights.records if record.status is not Status.PUBLISHED)
    assert (early.status, early.as_of) == (Status.PARTIAL, STORY.days[STORY.days.index(STORY.late_day) - 1])
    assert "does not have that day yet" in early.failures[str(STORY.late_day)]


def test_the_wait_for_a_day_is_quiet_until_the_next_morning(server, nights, home, monkeypatch):
    shutil.copytree(nights.home, home)
    monday, evening = dt.date(2024, 3, 11), dt.datetime(2024, 3, 11, 19, tzinfo=NEW_YORK)

    def problems(hours_later):
        found = check_health(Home(home), evening + dt.timedelta(hours=hours_later)).problems
        return {problem.kind for problem in found} - {Kind.OVERDUE_INPUTS}

    with webhook() as hook:
        monkeypatch.setenv("REGIMES_ALERTS__WEBHOOK", hook.url)
        # This market's one series is long overdue, which is worth one alert.
        first = night(server, home, monday, out_until=LAST)
        assert first.overdue_inputs and len(hook.bodies) == 1
        assert is_quiet_wait(Home(home), first.model_copy(update={"overdue_inputs": []}))
        night(server, home, monday, out_until=LAST, hours_later=12)
        assert len(hook.bodies) == 1 and problems(12) == set()
        assert problems(12.5) == {Kind.LAST_RUN_FAILED, Kind.NIGHT_MISSED}
        night(server, home, monday, out_until=LAST, hours_later=13)
        assert len(hook.bodies) == 2 and str(monday) in hook.bodies[1]["text"]


def test_a_night_takes_few_requests_and_leaves_only_the_context_to_yahoo(nights):
    assert nights.records[-1].counts["massive_requests"] < 10
    assert {request.name for request in nights.last_asked if request.route == CHARTS} == set(CONTEXT_ONLY)


def test_the_key_is_in_no_file_and_no_error(server, nights, home, monkeypatch, caplog):
    assert files_holding(KEY, nights.home) == []
    shutil.copytree(nights.home, home)
    for key, code, cause in (("wr0ng-key", 1, "rejects the API key"), ("wr0ng\nkey", 2, "MASSIVE_API_KEY holds")):
        monkeypatch.setenv("MASSIVE_API_KEY", key)
        result = regimes("run", "--home", home, "--direct", "--as-of", LAST)
        assert result.code == code and cause in result.err
        assert "wr0ng" not in result.out + result.err + caplog.text and files_holding("wr0ng", home) == []


@pytest.mark.usefixtures("prices_alone")
def test_a_history_from_files_is_continued_and_its_seams_are_checked(server, home):
    seam = STORY.days[-7]
    files = STORY.truth.filter(DATE <= seam).with_columns(pl.col("volume") * 0.9)
    other_company = pl.col("close").reverse().over("ticker")
    files = pl.concat(
        [
            files.filter(ticker="PAYS"),
            scaled(files.filter(ticker="SPLT"), 4, volume=1 / 4),
            files.filter(ticker="NEW").with_columns(ticker=pl.lit("OLD")),
            files.filter(ticker="BCPC").with_columns(**dict.fromkeys(("open", "high", "low", "close"), other_company)),
        ]
    )
    run(home, files)
    record = night(server, home, LAST, source="massive", allow_partial=True)

    assert list(record.failures) == ["BCPC"] and stored(home, "BCPC")["date"][-1] == seam
    for ticker in ("PAYS", "SPLT", "NEW"):
        assert_series_equal(stored(home, ticker)["close"], STORY.truth.filter(ticker=ticker)["close"])
    assert_series_equal(stored(home, "PAYS").filter(DATE <= seam)["volume"], files.filter(ticker="PAYS")["volume"])
    assert stored(home, "OLD").is_empty() and record.counts["seams_agreed"] == 2


@pytest.mark.usefixtures("prices_alone")
def test_a_chosen_universe_follows_a_late_found_change_and_parts_two_holders_of_a_symbol(server, home, monkeypatch):
    days, truth = STORY.days, STORY.truth
    first, second = truth.filter(TICKER == "PAYS", DATE <= days[-5]), truth.filter(TICKER == "BCPC", DATE >= days[-1])
    renamed = where(truth.filter(ticker="NEW"), DATE < days[-3], ticker=pl.lit("OLD"))
    traded = pl.concat([first, second]).with_columns(ticker=pl.lit("X"))
    listings = [
        *(Listing("X", "ONE", ended=days[-4]), Listing("X", "TWO", since=days[-1]), Listing("SPY", "S", "ETF")),
        *(Listing("OLD", "N", ended=days[-3]), Listing("NEW", "N", since=days[-1])),
    ]
    monkeypatch.setattr(server, "market", Market(listings, pl.concat([traded, renamed, truth.filter(ticker="SPY")])))
    night(server, home, days[-2], source="massive", tickers=["X", "OLD"], start=LAST - dt.timedelta(days=14))
    assert query(home, "SELECT end_date FROM universe_membership WHERE ticker = 'OLD'").item() < days[-3]
    night(server, home, LAST)

    earlier = f"X-{days[-5]:%Y%m%d}"
    members = dict(query(home, "SELECT ticker, end_date FROM universe_membership").rows())
    assert members == {"SPY": None, "QQQ": None, "NEW": None, earlier: days[-4] - dt.timedelta(days=1)}
    assert stored(home, "X").is_empty() and stored(home, earlier)["close"][-1] == first["close"][-1]
    assert stored(home, "NEW")["close"][-8:].to_list() == renamed["close"][-8:].to_list()


@pytest.mark.usefixtures("prices_alone")
def test_a_history_under_a_symbol_that_another_once_had_stays_there(server, home, market):
    """As Facebook's does under META, which a fund had until it became METV."""
    days = STORY.days
    fund = Listing("M", "fund", ended=days[-15]), Listing("V", "fund", since=days[-15])
    company = Listing("F", "co", ended=days[-8]), Listing("M", "co", since=days[-8])
    bars = trading("PAYS", "M", 0, -15), trading("PAYS", "V", -15), trading("BCPC", "F", 0, -8)
    market([*fund, *company], *bars, trading("BCPC", "M", -8))
    night(server, home, days[-2], source="massive", named_universe="us")
    night(server, home, LAST)
    assert_closes(home, "V", trading("PAYS", "V", -25))
    assert_closes(home, "M", trading("BCPC", "M", -25))


@pytest.mark.usefixtures("prices_alone")
def test_what_comes_late_for_days_before_the_overlap_is_stored_by_a_plain_night(server, home, market, monkeypatch):
    days, truth = STORY.days, trading("PAYS", "A", -25)
    other = trading("BCPC", "B", -25)
    as_traded = scaled(truth, 1.25, DATE < days[-20], volume=0.8), scaled(other, 2, DATE < days[-18], volume=0.5)
    market([Listing("A", "a"), Listing("B", "b")], *as_traded)
    server.market.splits = [("B", days[-18], 1, 3)]  # wrong, and joined by the right one on the last night
    server.fail(str(days[-21]), NO_ROWS, times=1)
    night(server, home, days[-4], source="massive", named_universe="us", start=days[-22])

    night(server, home, days[-3])
    assert_closes(home, "SPY", trading("SPY", "SPY", -22, -2))

    server.fail(DAYS, SERVER_ERROR, after=2)
    with pytest.raises(OutageError):
        night(server, home, days[-3], start=days[-25])
    server.heal()
    night(server, home, days[-2])
    assert_closes(home, "SPY", trading("SPY", "SPY", -25, -1))

    server.market.splits += [("A", days[-20], 4, 5), ("B", days[-18], 1, 2)]
    server.market.dividends = [("SPY", days[-23], 0.5, "USD")]
    monkeypatch.setattr(lists, "_ROUND", 1)  # every month's turn has come
    night(server, home, LAST)
    assert_closes(home, "A", truth)
    assert stored(home, "SPY").filter(pl.col("dividend") > 0).select("date", "dividend").rows() == [(days[-23], 0.5)]
    assert_closes(home, "B", other)
    assert_series_equal(stored(home, "B")["adj_close"], other["close"], check_names=False)


@pytest.mark.usefixtures("prices_alone")
def test_a_withdrawn_split_goes_unless_the_prices_show_it(server, home, market):
    days, truths = STORY.days, {name: trading("PAYS", name, -25) for name in ("OLD", "NEW", "REAL")}
    as_traded = truths | {"REAL": scaled(truths["REAL"], 2, DATE < days[-20], volume=0.5)}
    market([Listing(name, name) for name in truths], *as_traded.values())
    server.market.splits = [("OLD", days[-20], 1, 3), ("NEW", days[-3], 10, 1), ("REAL", days[-20], 1, 2)]
    night(server, home, days[-2], source="massive", named_universe="us", start=days[-25])
    server.market.splits = []
    assert night(server, home, LAST).status is Status.PUBLISHED
    for name, truth in truths.items():
        assert_closes(home, name, truth)
        assert_series_equal(stored(home, name)["adj_close"], truth["close"], check_names=False)
        assert_series_equal(stored(home, name)["volume"], truth["volume"], check_dtypes=False)
    assert query(home, "SELECT ticker, split FROM prices WHERE split > 0").rows() == [("REAL", 2)]


@pytest.mark.usefixtures("prices_alone")
def test_a_listing_gives_no_name_to_prices_that_end_before_it_began(server, home, market):
    days = STORY.days
    (listed := home.with_name("universe.csv")).write_text(
        "ticker,name,sector\nXX,Company xx,ETF\nY,,\nZZ,Mine,\nSW,,\nSPY,,\n"
    )
    run(home, pl.concat([trading("PAYS", name, 0, -12) for name in ("XX", "Y", "ZZ", "SW", "SPY")]), universe=listed)
    new = [Listing(name, name.lower(), "ETF", since=days[-5]) for name in ("XX", "ZZ")]
    others = [scaled(trading("BCPC", name, -5), 50) for name in ("XX", "ZZ")]
    market([*new, Listing("Y", "y"), Listing("SW", "sw")], *others, trading("PAYS", "Y"), trading("PAYS", "SW"))
    night(server, home, LAST, source="massive", allow_partial=True)
    named = query(home, "SELECT name, sector FROM tickers WHERE ticker IN ('SW', 'XX', 'Y', 'ZZ') ORDER BY ticker")
    assert named.rows() == [("Company sw", None), (None, None), ("Company y", None), ("Mine", None)]


@pytest.mark.usefixtures("prices_alone")
def test_a_chosen_ticker_that_is_listed_again_comes_back_unless_it_was_dropped_since(server, home, market):
    days = STORY.days
    spells = [Listing(name, name, **span) for name in "AB" for span in ({"ended": days[-5]}, {"since": days[-1]})]
    bars = [trading("PAYS", name, *span) for name in "AB" for span in ((0, -5), (-1,))]
    market(spells, *bars)
    night(server, home, days[-3], source="massive", tickers=["A", "B"])
    night(server, home, days[-2], tickers=["A"])
    night(server, home, LAST)
    members = dict(query(home, "SELECT ticker, end_date FROM universe_membership").rows())
    assert members == {"SPY": None, "QQQ": None, "A": None, "B": days[-5] - dt.timedelta(days=1)}
    assert stored(home, "A")["date"][-1] == LAST


@pytest.mark.parametrize("universe", [{"tickers": ["A"]}, {"named_universe": "us"}], ids=["chosen", "us"])
@pytest.mark.usefixtures("prices_alone")
def test_a_security_that_was_taken_for_another_until_it_was_looked_up_is_one_again(
    server, home, market, monkeypatch, universe
):
    days, bars = STORY.days, pl.concat([trading("PAYS", "A", -25, -5), trading("PAYS", "A", -2)])
    market([Listing("A", "a", ended=days[-5]), Listing("A", "a", since=days[-2])], bars)
    night(server, home, days[-3], source="massive", **universe)
    with monkeypatch.context() as patch:
        patch.setenv("REGIMES_MASSIVE__LOOKUPS", "0")
        night(server, home, days[-2])
    night(server, home, LAST)
    members = dict(query(home, "SELECT ticker, end_date FROM universe_membership").rows())
    assert members == dict.fromkeys(("SPY", "QQQ", "A"))
    assert_closes(home, "A", bars)


@pytest.mark.usefixtures("prices_alone")
def test_a_voter_is_still_fetched_once_its_symbol_has_left_the_universe(server, home, market, tmp_path):
    market([Listing("A", "a")], trading("PAYS", "A"))
    configure(
        home,
        '[macro.own_voters.mine]\nsymbol = "A"\nweight = 1\nmeasure = "level"\nrisk_on_below = 1\nrisk_off_above = 2',
    )
    (listed := tmp_path / "universe.csv").write_text(f"ticker,end_date\nSPY,\nA,{STORY.days[-20]}\n")
    night(server, home, LAST, source="massive", universe=listed, allow_partial=True)
    assert "A" in server.asked(CHARTS)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--source", "massive"], "set MASSIVE_API_KEY"),
        (["--source", "fred"], "the choices are yahoo, massive"),
        (["--source", "massive", "--offline"], "neither --offline nor --prices"),
        (["--universe", "us"], "needs --source massive"),
    ],
)
def test_a_request_that_cannot_be_met_leaves_no_home(server, home, monkeypatch, flags, cause):
    monkeypatch.delenv("MASSIVE_API_KEY")
    result = regimes("run", "--home", home, "--direct", *flags)
    assert result.code == 2 and cause in result.err and not home.exists()
