"""Where inputs come from. `interface.py` says what a source does."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regimes.tasks.sources.interface import Service

# Of those that offer a dataset, the first is the default.
REGISTERED = (
    "yahoo:Yahoo",
    "fred:Fred",
    "massive:Massive",
    "sec:Sec",
    "ecb:Ecb",
)


def providers() -> "dict[str, type[Service]]":
    found = (resolve_name(f"{__name__}.{entry}") for entry in REGISTERED)
    return {provider.name: provider for provider in found}
