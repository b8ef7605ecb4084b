"""Moved to `core/findings.py`."""

from regimes.core.findings import Finding, Kind, Rows, StaleDataWarning, naming

__all__ = ["Finding", "Kind", "Rows", "StaleDataWarning", "naming"]
