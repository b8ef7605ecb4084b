"""Puts a table's new file, or its new folder of year files, in the place of the old one."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

_CURRENT_FOLDER, _RENAME_EXCHANGE = -100, 2


def swap_in(draft: Path, live: Path) -> None:
    """Without a draft, `live` is removed. An old folder is left among the drafts."""
    if not draft.exists():
        if live.exists():
            live.rename(draft)
    elif not live.is_dir():
        draft.replace(live)
    elif not _exchange(draft, live):
        # The table is absent between these two, but it is never a mixture.
        live.rename(draft.with_name(f"{draft.name}.old"))
        draft.rename(live)


def carry_over(live: Path, draft: Path) -> None:
    """Gives a draft folder a file that has not changed, or one of the user's own."""
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.hardlink_to(live)
    except OSError:  # FAT and many network drives have no links
        shutil.copy2(live, draft, follow_symlinks=False)


def _exchange(first: Path, second: Path) -> bool:
    """Whether the system swapped the two in one step. Python has no call for it."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    paths = (_CURRENT_FOLDER, os.fsencode(first), _CURRENT_FOLDER, os.fsencode(second))
    return rename is not None and bool(rename(*paths, _RENAME_EXCHANGE) == 0)
