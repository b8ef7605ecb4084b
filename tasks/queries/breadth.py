"""Moved."""

from regimes.tasks.queries.history import breadth

__all__ = ["breadth"]
