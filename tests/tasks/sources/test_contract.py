"""What every source promises, tried on each for each dataset that it offers."""

import datetime as dt
from dataclasses import dataclass

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.bars.adjust import Basis
from regimes.core.schemas import BARS, HEADLINES, OBSERVATIONS
from regimes.tasks import sources
from regimes.tasks.sources.errors import FetchError, NotAskedError, RateLimitedError, UnknownSymbolError
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import ORIGIN, Dataset, Provider, Wanted
from support import providers as fake
from support.bars import market
from support.providers import Providers, Reply

NAMES = ("AAA", "BBB", "CCC", "DDD")
DAY, NOON = dt.date(2024, 3, 1), dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC)
KEYS = {Dataset.PRICES: "ticker", Dataset.MACRO: "series_id", Dataset.NEWS: "ticker"}
HELD = {
    Dataset.PRICES: market(*NAMES, bars=5).select("ticker", "date", "open", "high", "low", "close"),
    Dataset.MACRO: pl.DataFrame(
        [(name, DAY, value) for value, name in enumerate(NAMES)], OBSERVATIONS.to_frame().drop("realtime_start").schema,
        orient="row",
    ),
    Dataset.NEWS: pl.DataFrame(
        [(NOON, name, f"{name} rises", "Wire", f"https://example.com/{name}") for name in NAMES], HEADLINES,
        orient="row",
    ),
}  # fmt: skip
# A provider that joins the registry joins these tests, and needs its routes on the loopback server.
OFFERS = {
    f"{name} {dataset}": (name, dataset, {})
    for name, provider in sources.providers().items()
    for dataset in provider.datasets
    if issubclass(provider, Provider) and dataset is not Dataset.RATES  # those come whole, and not by name
} | {"fred macro with no key": ("fred", Dataset.MACRO, {"key": None})}


@dataclass
class Asked:
    """One source, asked for one dataset."""

    source: object
    dataset: Dataset

    def __call__(self, *names):
        return self.source.deliver(self.dataset, [Wanted(name, DAY - dt.timedelta(days=30)) for name in names])

    def assert_delivers(self, delivery, *names):
        key, held = KEYS[self.dataset], HELD[self.dataset]
        assert_frame_equal(delivery.rows.select(held.columns), held.filter(pl.col(key).is_in(names)))


def served(offer, providers, connect):
    name, dataset, options = OFFERS[offer]
    providers.bars = pl.concat([BARS.to_frame(), market(*NAMES, bars=5)], how="diagonal_relaxed")
    providers.headlines = HELD[Dataset.NEWS]
    providers.observations = HELD[Dataset.MACRO].with_columns(realtime_start=DAY)
    return lambda **settings: Asked(connect(name, **options, **settings), dataset)


@pytest.fixture(params=OFFERS)
def provider(request, providers, connect):
    return served(request.param, providers, connect)


@pytest.fixture(params=[*OFFERS, *(f"files {dataset}" for dataset in HELD)])
def ask(request, providers, connect, tmp_path):
    """Any source at all."""
    if request.param in OFFERS:
        return served(request.param, providers, connect)()
    dataset = Dataset(request.param.split()[1])
    HELD[dataset].write_csv(path := tmp_path / "held.csv")
    return Asked(Files({dataset: [path]}, None, ReadOptions(), basis=Basis.AS_GIVEN, folder=tmp_path), dataset)


def tries(providers, name):
    return sum(request.name == name for request in providers.log)


def test_rows_arrive_as_held_in_the_datasets_shape(ask):
    delivery = ask(*NAMES)
    ask.assert_delivers(delivery, *NAMES)
    assert ask.dataset in ask.source.datasets
    assert dict(delivery.rows.schema).items() >= {**ask.dataset.schema, **ORIGIN}.items()
    assert delivery.rows["source"].null_count() == 0 and not delivery.failures


def test_a_source_that_counts_its_rows_delivers_as_many(ask):
    contents = ask.source.contents(ask.dataset)
    assert sum(contents.values()) == ask(*contents).rows.height == (0 if ask.source.is_live else len(HELD[ask.dataset]))


def test_an_unknown_name_is_said_to_be_so_and_the_others_still_come(provider):
    ask = provider()
    delivery = ask("GONE", "AAA")
    ask.assert_delivers(delivery, "AAA")
    assert ask("GONE").rows.schema == delivery.rows.schema == {**ask.dataset.schema, **ORIGIN}
    # No news is an answer.
    expected = {} if ask.dataset is Dataset.NEWS else {"GONE": (UnknownSymbolError, True)}
    assert {name: (type(error), name in str(error)) for name, error in delivery.failures.items()} == expected


@pytest.mark.parametrize("fault", ["SERVER_ERROR", "HTML", "EMPTY", "STALL"])
def test_an_outage_is_a_failure_that_names_the_provider_and_heals(providers, provider, fault, caplog, capfd):
    providers.fail("AAA", getattr(fake, fault))
    ask = provider(retries=0, timeout_seconds=0.1 if fault == "STALL" else 30)
    delivery = ask("AAA")
    error = delivery.failures["AAA"]
    assert delivery.rows.is_empty() and ask.source.title in str(error) and "AAA" in str(error)
    assert isinstance(error, FetchError) and not isinstance(error, UnknownSymbolError | RateLimitedError)
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")
    providers.heal()
    ask.assert_delivers(provider()("AAA"), "AAA")


def test_passing_faults_are_retried_and_every_request_is_counted_and_spaced(providers, provider, waits):
    for name, fault in zip(NAMES, (fake.SERVER_ERROR, fake.HTML, fake.RATE_LIMIT), strict=False):
        providers.fail(name, fault, times=2)
    ask = provider(throttle_seconds=7)
    ask.assert_delivers(ask(*NAMES), *NAMES)
    assert ask.source.requests == len(providers.log)
    assert waits == [7] * (len(providers.log) - 1)


def test_a_lasting_rate_limit_backs_off_and_ends_the_asking(providers, provider, waits):
    providers.fail("BBB", fake.RATE_LIMIT)
    ask = provider(retries=3, rate_limit_backoff_seconds=30, backoff_seconds=1)
    delivery = ask("AAA", "BBB", "CCC")
    ask.assert_delivers(delivery, "AAA")
    failures = {name: type(error) for name, error in {**delivery.failures, **ask("DDD").failures}.items()}
    assert failures == {"BBB": RateLimitedError, "CCC": NotAskedError, "DDD": NotAskedError}
    assert waits == [30, 60, 120]
    assert [tries(providers, name) for name in NAMES[1:]] == [4, 0, 0]


def test_a_general_outage_stops_the_retries_until_a_success(providers, provider):
    down = ("W", "X", "Y", "Z")
    for name in down:
        providers.fail(name, fake.SERVER_ERROR)
    assert tuple(provider(outage_after=2)("W", "X", "Y", "AAA", "Z").failures) == down
    assert [tries(providers, name) for name in down] == [3, 3, 1, 3]


def test_behind_a_mirror_no_proxy_or_redirect_leads_elsewhere(providers, provider, monkeypatch):
    with Providers() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        providers.fail("AAA", Reply(302, "", {"Location": elsewhere.url}))
        assert "302" in str(provider()("AAA").failures["AAA"])
    assert elsewhere.log == []
