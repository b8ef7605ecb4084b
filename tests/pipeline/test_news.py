import datetime as dt

import polars as pl
import pytest

from regimes.core.calendars import NYSE, Calendars
from regimes.core.schemas import HEADLINES
from regimes.core.simulation import random_walks
from regimes.tasks.verdict import macro_verdict
from support.homes import configure, day, query, run
from support.providers import GRAPHQL_ERROR, HTML, NEWS, RATE_LIMIT, Providers

DAYS = Calendars().sessions(NYSE, day("2023-10-02"), day("2024-03-08"))["date"]
BARS = random_walks(1, len(DAYS), seed=0, days=DAYS)
NIGHT = dt.datetime.fromisoformat("2024-03-08T18:30-05:00")
NEWS_FILE = """published_at,ticker,headline
2024-03-04 09:00,,Markets open
2024-03-06 10:00,AAA,Profits plunge
2024-03-06 10:00,AAA,Profits plunge
2024-03-06 18:01,,Stocks surge
2024-03-07,,New tariffs announced
2024-03-11 09:00,,Next week's story
,,Undated story
2024-03-05 09:00,AAA,
"""


def at(home, text):
    return macro_verdict(home, at=dt.datetime.fromisoformat(text))


def row_counts(record, dataset="news"):
    return [record.counts[f"{dataset}_{kind}"] for kind in ("stored", "repeated", "deferred", "quarantined")]


def written(path, text):
    path.write_text(text)
    return [path]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("news")
    news = written(folder / "news.csv", NEWS_FILE)
    return folder / "home", [run(folder / "home", BARS, news=news) for _ in range(2)]


@pytest.fixture
def live(tmp_path):
    """A night whose prices and series come from files, so that only the news is fetched."""
    with Providers() as providers:
        home, series = tmp_path / "home", written(tmp_path / "DGS10.csv", "observation_date,DGS10\n2024-03-07,4.09\n")
        settings = "".join(f"{name} = {value!r}\n" for name, value in providers.settings.items())
        configure(home, f"[fetch]\nwatch_list = ['AAA']\n[yahoo]\n{settings}[fred]\n{settings}")
        yield providers, home, lambda now=NIGHT: run(home, BARS, macro=series, offline=False, now=now)


def test_every_row_is_accounted_for_and_a_rerun_adds_nothing(loaded):
    home, (first, second) = loaded
    assert (row_counts(first), row_counts(second)) == ([4, 1, 1, 2], [0, 5, 1, 2])
    assert len(query(home, "FROM headlines")) == 4
    assert sorted(query(home, "FROM quarantine")["reason"]) == ["missing_headline", "missing_time"]


def test_no_headline_counts_before_its_time(loaded):
    home = loaded[0]
    stored = query(home, "SELECT headline_count FROM macro_snapshots WHERE date >= '2024-03-01' ORDER BY date")
    assert stored["headline_count"].to_list() == [None, 1, 1, 2, 3, 4]
    instants = {"2024-03-06T09:59": 1, "2024-03-06T10:00": 2, "2024-03-07T23:59": 3, "2024-03-08T00:00": 4}
    assert {text: at(home, text).news_sentiment.headline_count for text in instants} == instants
    newest = at(home, "2024-03-06T10:40").news_sentiment.headlines[0]
    assert (newest.headline, newest.age_label) == ("Profits plunge", "[40 min ago]")
    assert query(home, "SELECT date FROM wild_cards WHERE kind = 'geopolitical'").rows() == [(day("2024-03-08"),)]


def test_news_with_a_vote_counts_alike_for_a_date_and_an_instant(tmp_path):
    home = tmp_path / "home"
    configure(home, "[macro.weights]\nnews = 0.3\nvix = 0\n")
    run(home, BARS, news=written(tmp_path / "news.csv", NEWS_FILE))
    stored = macro_verdict(home, date=day("2024-03-06"))
    assert (stored.news_sentiment.overall, stored.risk_score) == ("bearish", -0.3)
    assert at(home, "2024-03-06T18:00") == stored


def test_an_events_file_raises_flags_once_they_are_announced(tmp_path):
    home, path = tmp_path / "home", tmp_path / "events.csv"
    header, vote = "date,kind,description,announced_at\n", "2024-02-14,vote,Snap election,2024-02-14 09:00\n"

    def flagged():
        return query(home, "SELECT date::VARCHAR, evidence FROM wild_cards WHERE kind = 'event' ORDER BY ALL").rows()

    run(home, BARS, events=written(path, header + vote + "2024-03-09,launch,Rocket,\n"))
    election = [(date, "vote on 2024-02-14: Snap election") for date in ("2024-02-14", "2024-02-15")]
    assert flagged() == [*election, ("2024-03-08", "launch on 2024-03-09: Rocket")]
    assert [len(at(home, f"2024-02-14T{time}").wild_cards) for time in ("08:59", "09:00")] == [0, 1]
    assert row_counts(run(home, events=written(path, header + vote)), "events") == [0, 1, 0, 0]
    assert flagged() == election


def test_yahoos_news_is_stored_once(live):
    providers, home, night = live
    hour = dt.timedelta(hours=1)
    stories = [(NIGHT - hour, symbol, "Stocks rally", "Wire", None) for symbol in ("SPY", "QQQ")]
    stories += [(NIGHT - 2 * hour, "AAA", "AAA misses estimates", "Wire", None), (None, "AAA", "Undated", None, None)]
    providers.headlines = pl.DataFrame(stories, HEADLINES, orient="row")
    assert (row_counts(night()), row_counts(night(NIGHT + hour))) == ([2, 1, 0, 1], [0, 3, 0, 1])
    assert query(home, "SELECT ticker, sign(score) FROM headlines ORDER BY 2").rows() == [("AAA", -1), (None, 1)]


@pytest.mark.parametrize("reply", [GRAPHQL_ERROR, HTML, RATE_LIMIT], ids=["error", "html", "rate limit"])
def test_a_news_failure_never_stops_prices(live, reply):
    providers, home, night = live
    providers.fail(NEWS, reply)
    record = night()
    assert (record.status, list(record.failures)) == ("partial", ["news"])
    assert query(home, "SELECT max(date) FROM regime_snapshots").item() == DAYS[-1]
    assert macro_verdict(home).news_sentiment.overall == "unknown"


def test_both_real_files_load_and_none_of_it_counts_early(real_data, tmp_path):
    home, folder = tmp_path / "home", real_data / "market/news"
    spy = pl.read_parquet(real_data / "market/prices/etfs.parquet").filter(
        pl.col("date") >= day("2016-06-01"), ticker="SPY"
    )
    first, second = (run(home, spy, news=[folder], as_of=DAYS[-1]) for _ in range(2))
    stored, repeated, *others = row_counts(first)
    assert (stored + repeated, others) == (6555 + 10273, [0, 0])
    assert row_counts(second) == [0, 6555 + 10273, 0, 0]
    assert set(query(home, "FROM headlines")["source"]) == {path.name for path in folder.glob("*.parquet")}

    # The file without times begins on 2022-01-03, a year after the other has ended.
    assert macro_verdict(home, date=day("2022-01-03")).news_sentiment.headline_count == 0
    assert macro_verdict(home, date=day("2022-01-04")).news_sentiment.headline_count > 0
    overcounted = query(
        home,
        "SELECT date FROM macro_snapshots WHERE headline_count > (SELECT count(DISTINCT story) FROM headlines "
        "WHERE published_at BETWEEN as_of - INTERVAL 7 DAYS AND as_of)",
    )
    assert overcounted.is_empty()
