"""Groups tickers so that memory depends on the batch, not on the universe."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


def in_batches(sizes: Mapping[T, int], limit: int) -> list[list[T]]:
    """In order, each batch holding up to `limit` in all, or a single larger item."""
    batches: list[list[T]] = []
    total = 0
    for item, size in sizes.items():
        if not batches or total + size > limit:
            batches.append([])
            total = 0
        batches[-1].append(item)
        total += size
    return batches
