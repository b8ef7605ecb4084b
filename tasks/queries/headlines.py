"""Moved."""

from regimes.tasks.queries.history import latest_headlines

__all__ = ["latest_headlines"]
