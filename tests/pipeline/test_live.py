"""Live runs: the real clients against the loopback server."""

import datetime as dt

import polars as pl
import pytest

from regimes.core.bars.coverage import GateError
from regimes.core.calendars import NEW_YORK
from regimes.core.schemas import BARS, OBSERVATIONS
from regimes.core.symbols import CONTEXT, exchange_of
from regimes.tasks.sources.shipped import load_starter_universe
from support.bars import LAST_DAY, PRICES, assert_same, market, on, scaled, sessions, where
from support.homes import assert_same_labels, assert_same_tables, configure, day, query, regimes, row_counts, run, table
from support.providers import CHARTS, FRED, HTML, KEY, NO_BARS, NOT_FOUND, RATE_LIMIT, SERVER_ERROR, STALL, Providers

DATE, TICKER, DAYS = pl.col("date"), pl.col("ticker"), sessions(150)
MEMBERS = ["BRK-B", "NA", "TRUE", "7203.T", "A", "B", "C", "D"]
SERIES = {
    "CPIAUCSL": "1mo",
    "CPILFESL": "1mo",
    "PCEPI": "1mo",
    "PCEPILFE": "1mo",
    "DGS2": "1d",
    "DGS10": "1d",
    "DFF": "1d",
}


def as_served(bars):
    served = pl.concat([BARS.to_frame(), bars], how="diagonal_relaxed")
    return served.with_columns(pl.col("dividend", "split").fill_null(0))


def simulated(symbols, bars=150):
    walks = (market(symbol, bars=bars, seed=seed, exchange=exchange_of(symbol)) for seed, symbol in enumerate(symbols))
    return as_served(pl.concat(walks))


def economy():
    """Each value comes out 40 days after its month began, or the day after its day."""
    frames = []
    for name, interval in SERIES.items():
        days = pl.date_range(dt.date(2022, 1, 1) if interval == "1mo" else DAYS[0], LAST_DAY, interval, eager=True)
        rows = pl.DataFrame(
            {"series_id": name, "observation_date": days, "value": [100.0 + n for n in range(len(days))]}
        )
        frames.append(rows.with_columns(realtime_start=days + dt.timedelta(days=40 if interval == "1mo" else 1)))
    return pl.concat(frames).select(OBSERVATIONS.names())


TRUTH = simulated([*MEMBERS, *CONTEXT])


@pytest.fixture
def providers(monkeypatch):
    with Providers() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("FRED_API_KEY", raising=False)
        # News cannot be backfilled, so homes that began on different nights would differ in it.
        monkeypatch.setenv("REGIMES_FETCH__MARKET_NEWS", "[]")
        server.observations = economy()
        yield server


@pytest.fixture
def night(providers, home):
    def one_night(date, bars=TRUTH, time=dt.time(18, 30), place=home, **request):
        providers.bars, providers.today = bars.filter(DATE <= date), date
        providers.log.clear()
        if not place.exists():
            request = {"tickers": MEMBERS} | request
        return run(place, offline=False, now=dt.datetime.combine(date, time, NEW_YORK).astimezone(dt.UTC), **request)

    return one_night


def test_an_empty_home_backfills_the_starter_list(providers, home):
    starter = load_starter_universe()["ticker"].to_list()
    providers.bars = simulated(sorted({*starter, *CONTEXT}), bars=70)
    result = regimes("run", "--home", home, "--direct", "--as-of", LAST_DAY)
    assert result.code == 0, result.err
    assert set(table(home, "regime_snapshots")["ticker"]) == set(starter)
    assert query(home, "SELECT sector, currency FROM tickers WHERE ticker = 'XOM'").row(0) == ("Energy", "USD")
    assert table(home, "macro_snapshots")["is_estimated"][-1]


@pytest.mark.usefixtures("in_memory")
def test_an_ordinary_night_asks_once_for_a_short_overlap(providers, night, home):
    night(DAYS[-2], tickers=["BRK.B", " brk-b ", "7203.t", "TRUE", "NA"])
    record = night(LAST_DAY)
    assert sorted(providers.asked(CHARTS)) == sorted([*MEMBERS[:4], *CONTEXT])
    assert sorted(providers.asked(FRED)) == sorted(SERIES)
    assert (record.status, row_counts(record)[0]) == ("published", 14) and row_counts(record)[1] < 14 * 18
    tokyo = table(home, "prices").filter(ticker="7203.T")["date"]
    assert tokyo.equals(TRUTH.filter(ticker="7203.T")["date"])


@pytest.mark.usefixtures("in_memory")
def test_a_homes_own_voters_have_their_inputs_fetched(providers, night, home):
    inputs = {
        "a": 'symbol = "HYG"',
        "b": 'series = "OAS", lag_days = 1',
        "c": 'series = "MINE", lag_days = 1, fetch = false',
    }
    voters = (f"{name} = {{{source}, risk_on_above = 0, weight = 0.1}}" for name, source in inputs.items())
    configure(home, "\n".join(["[macro.own_voters]", *voters]))
    spread = economy().filter(series_id="DFF").with_columns(series_id=pl.lit("OAS"))
    providers.observations = pl.concat([economy(), spread])
    night(LAST_DAY, pl.concat([TRUTH, simulated(["HYG"])]), tickers=MEMBERS[:1])
    signals = table(home, "macro_snapshots").select("a_signal", "b_signal", "c_signal")
    assert signals.row(-1) == ("risk_on", "risk_on", "unknown")
    assert "MINE" not in providers.asked(FRED)


@pytest.mark.usefixtures("in_memory")
def test_an_unfinished_bar_is_not_stored(night, home):
    record = night(LAST_DAY, time=dt.time(11))
    assert record.as_of == table(home, "prices")["date"].max() == DAYS[-2]
    assert row_counts(record)[2] == len(MEMBERS) + len(CONTEXT)


@pytest.mark.usefixtures("prices_alone")
def test_priceless_and_absent_bars_are_carried_then_healed(night, home):
    faulty = where(TRUTH, on("A", DAYS[-3]), **dict.fromkeys(PRICES)).filter(~on("B", DAYS[-3]))
    assert set(night(DAYS[-3], faulty).coverage.stale) == {"A", "B"}
    assert table(home, "regime_snapshots").filter("is_stale")["ticker"].to_list() == ["A", "B"]
    night(LAST_DAY)
    assert not table(home, "regime_snapshots")["is_stale"].any()
    assert set(table(home, "label_revisions").select("ticker", "date", "cause").rows()) == {
        (ticker, DAYS[-3], "late_data") for ticker in "AB"
    }


def test_a_blank_close_is_named_then_quoted_then_replaced(providers, night, home, fresh):
    blank, last = where(TRUTH, DATE == LAST_DAY, **dict.fromkeys(PRICES)), TRUTH.filter(DATE == LAST_DAY)
    with pytest.raises(GateError):
        night(LAST_DAY, blank, tickers=["A", "B"])
    status = regimes("status", "--home", home).out
    assert "no close yet for 2024-03-08" in status and "closure" not in status

    closed = int(dt.datetime.combine(LAST_DAY, dt.time(16), NEW_YORK).timestamp())
    for ticker, close in last.filter(TICKER.is_in(["A", "B", "SPY", "QQQ"])).select("ticker", "close").rows():
        providers.metadata[ticker] = {"regularMarketTime": closed, "regularMarketPrice": close}
    record = night(LAST_DAY, blank)
    assert record.status == "published" and any("closing quote stands in" in note for note in record.notes)
    marked = "SELECT ticker FROM quality_warnings WHERE check_name = 'stand_in_close' ORDER BY 1"
    assert query(home, marked)["ticker"].to_list() == ["A", "B", "QQQ", "SPY"]
    assert table(home, "prices").filter(on("A", LAST_DAY)).select("close", "source").row(0) == (
        last.filter(ticker="A")["close"].item(),
        "yahoo quote",
    )

    # B's bar is just what stood in for it. A's goes blank again, which must not bring the quote back.
    final = where(TRUTH, on("B", LAST_DAY), **dict.fromkeys(PRICES, pl.col("close")))
    night(LAST_DAY, final)
    night(LAST_DAY, where(final, on("A", LAST_DAY), **dict.fromkeys(PRICES)))
    night(LAST_DAY, final, place=fresh, tickers=["A", "B"])
    assert query(home, marked).is_empty()
    assert_same_tables(home, fresh, "prices", "regime_snapshots")


@pytest.mark.usefixtures("in_memory")
def test_a_stalled_fred_is_given_up_on_and_named(providers, night, home, monkeypatch):
    monkeypatch.setenv("REGIMES_FRED__TIMEOUT_SECONDS", "0.2")
    providers.fail(FRED, STALL)
    record = night(LAST_DAY, tickers=["A"])
    assert providers.asked(FRED) == ["CPIAUCSL"] * 3 + ["CPILFESL"]
    assert {request.agent.partition(" ")[0] for request in providers.log if request.route == FRED} == {"regimes"}
    assert (record.status, set(record.failures), set(record.overdue_inputs)) == ("partial", {*SERIES}, {*SERIES})
    assert set(table(home, "macro_snapshots")["overdue_inputs"][-1]) == {*SERIES}
    assert "timed out" in record.failures["CPILFESL"] and "FRED_API_KEY" in record.failures["CPILFESL"]
    assert record.failures["DFF"] == "not asked, because FRED has stopped answering"


@pytest.mark.usefixtures("in_memory")
def test_splits_units_and_dividends_never_become_returns(providers, night, home, fresh):
    event = DAYS[-3]
    providers.metadata |= {ticker: {"currency": "GBp"} for ticker in ("D", "NA")}

    def split(bars, ticker, restated):
        """The new shares trade from the event on; Yahoo has restated the earlier bars for which `restated` holds."""
        is_own = ticker == TICKER
        return where(scaled(bars, 0.25, is_own & (restated | (DATE >= event)), volume=4), on(ticker, event), split=4.0)

    healed = split(split(split(TRUTH, "A", pl.lit(True)), "B", pl.lit(True)), "C", pl.lit(True))
    faulty = split(split(split(TRUTH, "A", pl.lit(True)), "B", pl.lit(False)), "C", DATE >= DAYS[-12])
    faulty = scaled(faulty, 100, on("D", event) | ((TICKER == "NA") & (DATE >= event)))
    night(DAYS[-4])
    record = night(DAYS[-2], faulty)
    assert providers.asked(CHARTS).count("A") == 2 and not record.failures
    assert {note.split(":")[0] for note in record.notes} == {"A", "B", "C", "D", "NA"}
    night(DAYS[-2], healed, place=fresh)
    # The money traded is in each day's quoted unit, so it alone waits for the source to mend that.
    as_quoted = pl.when(~(TICKER.is_in(["D", "NA"]) & (DATE >= event))).then("dollar_volume")
    rows = [table(place, "regime_snapshots").with_columns(as_quoted) for place in (home, fresh)]
    assert_same(*(each.drop("doubt", "doubt_date") for each in rows))
    assert dict(rows[0].select("ticker", "doubt").drop_nulls().rows()) == dict.fromkeys(("C", "D", "NA"), "repaired")
    assert_same(*(table(place, "macro_snapshots") for place in (home, fresh)))
    night(LAST_DAY, healed)
    night(LAST_DAY, healed, place=fresh)
    assert_same_labels(home, fresh)
    assert set(table(home, "label_revisions")["label"]) == {"doubt"}
    assert table(home, "prices")["repair"].is_null().all()
    assert_same(*(table(place, "prices").select("close", "adj_close") for place in (home, fresh)))


@pytest.mark.usefixtures("prices_alone")
def test_a_split_applied_to_a_distant_part_of_the_history_is_refused(night, home):
    night(DAYS[-2])
    before = table(home, "prices").filter(ticker="A")
    faulty = where(scaled(TRUTH, 0.25, (TICKER == "A") & (DATE >= DAYS[60])), on("A", LAST_DAY), split=4.0)
    record = night(LAST_DAY, faulty)
    assert (record.status, list(record.failures), list(record.coverage.stale)) == ("partial", ["A"], ["A"])
    assert table(home, "prices").filter(ticker="A").equals(before)


@pytest.mark.usefixtures("in_memory")
def test_dividends_and_wobbles_change_no_past_label(night, home, fresh):
    paid = where(where(TRUTH, on("A", DAYS[-2]) | on("SPY", DAYS[-2]), dividend=0.5), on("B", DAYS[-2]), dividend=1e4)
    night(DAYS[-3])
    record = night(LAST_DAY, paid.with_columns(adj_close=pl.col("close") * 1.00001))
    night(LAST_DAY, paid, place=fresh)
    assert_same_labels(home, fresh)
    assert record.counts["revisions"] == 0 and record.counts["snapshots"] <= 3 * 10
    before_ex_date = table(home, "prices").filter(on("A", DAYS[-3]))
    assert before_ex_date["adj_close"].item() == pytest.approx(before_ex_date["close"].item() - 0.5)
    assert table(home, "quarantine").select("ticker", "reason").rows() == [("B", "impossible_dividend")]
    assert len(table(home, "prices").filter(ticker="B")) == 150


@pytest.mark.parametrize("refetch", [False, True])
@pytest.mark.usefixtures("prices_alone")
def test_a_stored_dividend_is_paid_once_while_its_day_is_absent(night, home, refetch):
    paid = where(TRUTH, on("A", DAYS[-3]), dividend=2.0)
    night(DAYS[-3], paid, tickers=["A"])
    assert not night(LAST_DAY, paid.with_columns(is_absent=on("A", DAYS[-3])), refetch=refetch).notes
    assert query(home, "SELECT date, dividend FROM prices WHERE dividend > 0").rows() == [(DAYS[-3], 2.0)]


@pytest.mark.usefixtures("prices_alone")
def test_the_dividend_of_a_rejected_bar_is_paid_on_the_next_until_it_is_mended(night, home):
    paid = where(TRUTH, on("A", DAYS[-3]), dividend=2.0)
    broken = where(paid, on("A", DAYS[-3]), open=-1.0)
    for bars, ex_date in ((broken, DAYS[-2]), (paid, DAYS[-3]), (broken, DAYS[-3])):
        night(LAST_DAY, bars, tickers=["A"])
        assert query(home, "SELECT date, dividend FROM prices WHERE dividend > 0").rows() == [(ex_date, 2.0)]


@pytest.mark.usefixtures("prices_alone")
def test_a_small_split_is_taken_when_it_heals_and_refused_when_it_is_applied_twice(night, home, fresh):
    def restated(times):
        bars = where(scaled(TRUTH, 1 / 1.15, TICKER == "A"), on("A", DAYS[-8]), split=1.15)
        return scaled(bars, 1.15 ** (1 - times), (TICKER == "A") & (DATE < DAYS[-8]))

    night(DAYS[-2], restated(0), tickers=["A"])
    assert not night(LAST_DAY, restated(1)).failures
    assert list(night(LAST_DAY, restated(2)).failures) == ["A"]
    night(LAST_DAY, restated(1), place=fresh, tickers=["A"])
    assert_same_labels(home, fresh)


@pytest.mark.usefixtures("prices_alone")
def test_a_reply_that_shares_no_day_may_not_open_a_jump(night, home):
    night(DAYS[-2])
    newest_alone = scaled(TRUTH, 0.25, TICKER == "A").filter(~TICKER.is_in(["A", "B"]) | (DATE == LAST_DAY))
    record = night(LAST_DAY, newest_alone)
    assert (list(record.failures), record.coverage.stale) == (["A"], {"A": DAYS[-2]})
    assert [note[:2] for note in record.notes] == ["B:"]
    assert not night(LAST_DAY, newest_alone, replace=["A"]).failures


@pytest.mark.usefixtures("prices_alone")
def test_a_refetch_that_has_lost_bars_or_a_split_deletes_nothing(night, home):
    night(DAYS[-2], where(TRUTH, on("B", DAYS[50]), split=2.0))
    before = table(home, "prices")
    forgetful = scaled(TRUTH, 2, (TICKER == "B") & (DATE < DAYS[50])).filter((TICKER != "A") | (DATE >= DAYS[90]))
    record = night(LAST_DAY, forgetful, refetch=True)
    assert table(home, "prices").filter(DATE < LAST_DAY).equals(before)
    assert [note[:2] for note in record.notes] == ["A:", "B:"] and record.coverage.current == 10


@pytest.mark.usefixtures("prices_alone")
def test_a_refused_delivery_gives_the_stored_prices_no_name(night, home):
    run(
        home,
        pl.concat(
            [market("TRUE", bars=100, seed=77, last=DAYS[-9]), TRUTH.filter(DATE <= DAYS[-9], ticker="B")],
            how="diagonal_relaxed",
        ),
    )
    assert "TRUE" in night(LAST_DAY, allow_partial=True).failures
    assert query(home, "SELECT name FROM tickers WHERE ticker IN ('TRUE', 'B') ORDER BY ticker")["name"].to_list() == [
        "B Inc.",
        None,
    ]


@pytest.mark.usefixtures("prices_alone")
def test_a_symbol_that_returns_after_years_starts_afresh(night, home):
    former = as_served(scaled(market("A", bars=100, last=day("2021-06-01")), 7))
    night(day("2021-06-01"), pl.concat([former, TRUTH]), tickers=["A"], allow_partial=True)
    night(LAST_DAY)
    labelled = table(home, "regime_snapshots").filter(DATE > day("2022-01-01"), ticker="A")
    assert (labelled["date"][0], labelled["confirmed_regime"][0]) == (DAYS[60], None)
    assert table(home, "prices").filter(ticker="A")["close"].head(100).equals(former["close"])


@pytest.mark.usefixtures("in_memory")
def test_a_rate_limit_stops_the_asking_and_the_next_run_resumes(providers, night, home, monkeypatch):
    monkeypatch.setenv("REGIMES_FETCH__BATCH_SYMBOLS", "7")
    providers.fail("B", RATE_LIMIT)
    with pytest.raises(GateError, match="4 of 10"):
        night(LAST_DAY)
    assert providers.asked(CHARTS)[-1] == "B" and len(set(providers.asked(CHARTS))) == len(CONTEXT) + 3
    providers.heal()
    record = night(LAST_DAY)
    assert list(dict.fromkeys(providers.asked(CHARTS)))[:6] == ["B", "BRK-B", "C", "D", "NA", "TRUE"]
    assert (record.status, row_counts(record)[0]) == ("published", 6 * 150)


@pytest.mark.usefixtures("prices_alone")
def test_a_rate_limit_makes_a_refetch_partial_but_not_a_rerun(providers, night):
    night(LAST_DAY, tickers=["A", "B"])
    providers.fail("A", RATE_LIMIT)
    assert not night(LAST_DAY).failures
    assert list(night(LAST_DAY, refetch=True).failures) == ["A", "B"]


def test_failures_that_look_like_success_leave_history_intact(providers, night, home):
    night(DAYS[-2])
    before = table(home, "prices")
    for symbol, fault in {"A": SERVER_ERROR, "B": NO_BARS, "^VIX": HTML, "DGS2": NOT_FOUND}.items():
        providers.fail(symbol, fault)
    providers.bars, providers.today = TRUTH, LAST_DAY
    result = regimes("run", "--home", home, "--direct", "--as-of", LAST_DAY)
    assert result.code == 3 and all(f"Failed: {name}" in result.err for name in ("A", "B", "^VIX", "DGS2"))
    assert table(home, "prices").filter(DATE < LAST_DAY).equals(before)
    newest = dict(query(home, "SELECT series_id, max(observation_date) FROM macro_observations GROUP BY 1").rows())
    assert newest["DGS2"] < newest["DGS10"]


def test_an_unknown_symbol_is_parked_after_five_nights_and_retried_weekly(providers, night, home):
    providers.fail("A", NOT_FOUND, times=2)
    providers.fail("A", NO_BARS)
    statuses, asked = [], []
    for date in [*DAYS[-11:-5], DAYS[-2]]:
        statuses.append(night(date, tickers=["A", "B"]).status)
        asked.append("A" in providers.asked(CHARTS))
    assert statuses == ["partial"] * 4 + ["published"] * 3
    assert asked == [True] * 5 + [False, True]
    assert "asked for weekly: A." in regimes("status", "--home", home).out
    providers.heal()
    assert night(LAST_DAY, refetch=True).coverage.current == 4


@pytest.mark.usefixtures("in_memory")
def test_releases_that_a_replay_deferred_are_not_taken_for_late(night, home, fresh):
    night(LAST_DAY, as_of=DAYS[70], tickers=["A"])
    night(LAST_DAY)
    night(LAST_DAY, place=fresh, tickers=["A"])
    assert_same(*(table(place, "macro_inputs") for place in (home, fresh)))


@pytest.mark.usefixtures("in_memory")
def test_adding_a_key_upgrades_estimated_releases(providers, night, home, monkeypatch):
    def february_first():
        return query(home, "FROM macro_inputs WHERE input = 'CPIAUCSL' AND date = '2024-02-14'").row(0, named=True)

    night(DAYS[-2], tickers=["A"])
    assert (february_first()["observation_date"], february_first()["is_estimated"]) == (day("2023-12-01"), True)
    monkeypatch.setenv("FRED_API_KEY", KEY)
    night(LAST_DAY)
    assert (february_first()["observation_date"], february_first()["is_estimated"]) == (day("2024-01-01"), False)
    night(LAST_DAY)
    assert sorted(providers.asked(FRED)) == sorted(SERIES)


@pytest.mark.long
def test_thirty_real_nights_with_faults_equal_one_backfill(providers, night, home, fresh, real_data, monkeypatch):
    monkeypatch.setenv("FRED_API_KEY", KEY)
    members = ["AAPL", "KO", "XOM", "JPM", "MSFT", "PG", "CVX", "JNJ"]
    prices = pl.read_parquet(real_data / "market/prices/*.parquet")
    truth = as_served(
        prices.filter(TICKER.is_in([*members, *CONTEXT]), DATE.is_between(day("2019-06-01"), day("2020-09-18")))
    )
    vintages = pl.read_csv(real_data / "market/fred/vintages/CPIAUCSL.csv", try_parse_dates=True)
    cpi = vintages.filter(DATE >= day("2014-01-01")).select(
        "realtime_start", "value", series_id=pl.lit("CPIAUCSL"), observation_date=DATE
    )
    others = [
        pl.read_csv(
            real_data / f"market/fred/{name}.csv", new_columns=["observation_date", "value"], try_parse_dates=True
        )
        .filter(
            pl.col("observation_date").is_between(
                day("2020-01-01" if step == "1d" else "2018-01-01"), day("2020-09-18")
            )
        )
        .with_columns(
            series_id=pl.lit(name),
            realtime_start=pl.col("observation_date") + dt.timedelta(days=1 if step == "1d" else 58),
        )
        for name, step in list(SERIES.items())[1:]
    ]
    providers.observations = pl.concat(frame.select(OBSERVATIONS.names()) for frame in (cpi, *others))
    nights, split_day = sessions(30, day("2020-09-18")), day("2020-08-31")
    is_unsplit = (TICKER == "AAPL") & (DATE < split_day)
    unsplit = where(scaled(truth, 4, is_unsplit, volume=0.25), is_unsplit, dividend=pl.col("dividend") * 4)
    bar_faults = {
        2: lambda bars: where(bars, on("KO", nights[2]), **dict.fromkeys(PRICES)),
        4: lambda bars: bars.filter(~on("XOM", nights[4])),
        5: lambda bars: bars.filter(~on("XOM", nights[4]), ~on("SPY", nights[5])),
        8: lambda bars: scaled(bars, 100, on("JPM", nights[8])),
        11: lambda bars: scaled(bars, 1.2, on("MSFT", nights[10])),
        20: lambda bars: where(bars, on("PG", nights[20]), dividend=900.0),
    }
    reply_faults = {6: ("^VIX", HTML), 12: ("JNJ", RATE_LIMIT), 13: ("CVX", NOT_FOUND), 22: (FRED, SERVER_ERROR)}
    statuses = set()
    for number, date in enumerate(nights):
        providers.heal()
        if number in reply_faults:
            providers.fail(*reply_faults[number])
        # Apple's real split reaches the older bars a night late.
        served = bar_faults.get(number, lambda bars: bars)(unsplit if date <= split_day else truth)
        try:
            statuses.add(night(date, served, tickers=members).status)
        except GateError:
            statuses.add("blocked")
    night(nights[-1], truth, place=fresh, tickers=members)

    assert statuses == {"published", "partial", "blocked"}
    assert set(table(home, "label_revisions")["cause"]) == {"late_data", "restatement"}
    assert_same_labels(home, fresh)
    assert_same_tables(home, fresh, "macro_inputs", "macro_observations", "prices", "tickers")
