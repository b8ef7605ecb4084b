"""The variants that have been tried on a home. The more there are, the likelier that one looks good by luck."""

import json
from contextlib import suppress
from typing import Any

from regimes.tasks.home import Home


def count_tries(home: Home, variant: dict[str, Any], *, remember: bool) -> int:
    """How many different variants have been tried, with this one. A home that cannot be written to forgets it."""
    path, line, tried = home.work / "backtests.jsonl", json.dumps(variant, sort_keys=True, default=str), set()
    with suppress(OSError):
        tried = set(path.read_text("ascii", errors="replace").splitlines())
    if remember and line not in tried:
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            with path.open("a", encoding="ascii") as file:
                file.write(line + "\n")
    return len(tried | {line})
