"""Where a page may be saved."""

from pathlib import Path

from regimes.core.errors import BadInputError


def check_page_path(path: Path, page: str) -> None:
    # This also keeps a slip of the hand from replacing the warehouse or the settings.
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BadInputError(f"{path}: {page} needs a file name that ends in .html")
    if not path.parent.is_dir():
        raise BadInputError(f"{path}: the folder {path.parent} does not exist")
