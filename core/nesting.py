"""Nested tables as one level of dotted names."""

from typing import Any


def by_path(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= by_path(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
