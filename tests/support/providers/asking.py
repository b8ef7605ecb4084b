"""One question to a provider, whose failure is raised."""

from regimes.tasks.sources.interface import Dataset, Wanted


def ask(source, dataset, name, since=None):
    delivery = source.deliver(dataset, [Wanted(name, since)])
    if delivery.failures:
        raise delivery.failures[name]
    return delivery


def bars(source, symbol, since=None):
    return _rows(source, Dataset.PRICES, symbol, since).drop("adj_close")


def headlines(source, symbol):
    return _rows(source, Dataset.NEWS, symbol, None)


def observations(source, series_id, since=None):
    return _rows(source, Dataset.MACRO, series_id, since)


def _rows(source, dataset, name, since):
    return ask(source, dataset, name, since).rows.select(dataset.schema.names())
