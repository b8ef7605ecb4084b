"""Moved to `parsing.py`."""

from regimes.tasks.queries.scan.parsing import names_in as check_size

__all__ = ["check_size"]
