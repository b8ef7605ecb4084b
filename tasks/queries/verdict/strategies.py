"""The strategies behind a published file's labels. None of the user's code runs."""

from regimes.core.columns import Role
from regimes.core.labels.strategies import built_in_strategies
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.declarations import snapshot_columns


def strategy_weights(published: Published) -> dict[str, float]:
    built_in = {strategy.name: strategy.weight for strategy in built_in_strategies(published.settings.strategies)}
    return built_in | {name: entry.weight for name, entry in published.settings.own_strategies.items()}


def strategy_metrics(published: Published) -> dict[str, list[str]]:
    """Each strategy's further columns."""
    metrics = [column for column in snapshot_columns(published.db) if column.role == Role.METRIC]
    return {name: [one.name for one in metrics if one.strategy == name] for name in strategy_weights(published)}
