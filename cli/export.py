"""`regimes export`."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer
from pydantic import SecretStr

from regimes.cli.answers import print_page
from regimes.cli.options import HomeOption
from regimes.cli.output import caution, out
from regimes.core.errors import BadInputError
from regimes.tasks.home import Home
from regimes.tasks.publish.export import export_folder, send
from regimes.tasks.publish.export.table import Options
from regimes.tasks.settings import load_settings
from regimes.tasks.settings.outputs import ExportFormat, ExportSettings


def export(
    home: HomeOption = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="DIR|URL", help="A folder, or a postgresql:// address. Default: the export settings."),
    ] = None,
    form: Annotated[ExportFormat | None, typer.Option("--format", help="Default: the setting, parquet.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Send everything, not only what changed.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove what export.tables no longer lists.")] = False,
    take_over: Annotated[bool, typer.Option("--take-over", help="Replace another home's export there.")] = False,
) -> None:
    """Keep a copy of the tables and views in Parquet, CSV or PostgreSQL."""
    place = Home.locate(home)
    settings = load_settings(place)
    wanted = settings.export.model_copy(update=_overrides(settings.export, to, form))
    done = send(place, wanted, settings.compute.memory_limit, Options(full, prune, take_over))
    print_page([pl.DataFrame(done.sent)])
    is_postgres = wanted.format is ExportFormat.POSTGRES
    target = f"the PostgreSQL schema {wanted.postgres_schema}" if is_postgres else export_folder(place, wanted)
    out.print(f"Sent {sum(each.rows_sent for each in done.sent):,} rows to {target}.")
    for finding in done.findings:
        caution(finding.sentence())


def _overrides(settings: ExportSettings, to: str | None, form: ExportFormat | None) -> dict[str, Any]:
    if to is None:
        return {"format": form or settings.format}
    # These messages leave the address out, since it may hold a password.
    if form is ExportFormat.POSTGRES or (form is None and to.startswith(("postgresql://", "postgres://"))):
        return {"format": ExportFormat.POSTGRES, "postgres_url": SecretStr(to)}
    if not to or "://" in to or "password=" in to:
        raise BadInputError("--to takes a folder on this machine for parquet or csv, or a postgresql:// address")
    usual = ExportFormat.PARQUET if settings.format is ExportFormat.POSTGRES else settings.format
    return {"format": form or usual, "folder": Path(to).expanduser().resolve()}
