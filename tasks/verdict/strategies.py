"""The strategies behind a published file's labels. None of the user's code runs."""

from regimes.core.strategies import built_in_strategies
from regimes.tasks.edition import Edition
from regimes.tasks.own_strategies import stored_own_columns


def strategy_weights(edition: Edition) -> dict[str, float]:
    built_in = {strategy.name: strategy.weight for strategy in built_in_strategies(edition.settings.strategies)}
    return built_in | {name: entry.weight for name, entry in edition.settings.own_strategies.items()}


def strategy_metrics(edition: Edition) -> dict[str, list[str]]:
    """Each strategy's further columns."""
    metrics = {one.name: list(one.opinion.metrics) for one in built_in_strategies(edition.settings.strategies)}
    stored = stored_own_columns(edition.db)
    for name in edition.settings.own_strategies:
        opinion = (f"{name}_signal", f"{name}_confidence")
        metrics[name] = [column for column, owner, _ in stored if owner == name and column not in opinion]
    return metrics
