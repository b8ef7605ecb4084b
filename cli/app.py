"""The commands, and their exit codes."""

import io
import sys
from importlib import import_module
from typing import Any

import duckdb
import typer
from typer.core import TyperGroup

from regimes.cli.output import err, printable
from regimes.core.errors import BadInputError, RegimesError

_PANELS = {
    "Keep a home up to date": ("demo", "run", "serve", "status", "restore"),
    "Ask": ("scan", "explain", "macro", "brief", "sql"),
    "Weigh and share": ("scorecard", "report", "export"),
}
_PANEL_OF = {name: panel for panel, names in _PANELS.items() for name in names}


class _Commands(TyperGroup):
    """Each command is the function of its own name in the module of that name, imported only when it is needed."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_PANEL_OF)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _PANEL_OF:
            return None
        single = typer.Typer(add_completion=False)
        single.command(rich_help_panel=_PANEL_OF[cmd_name])(getattr(import_module(f"regimes.cli.{cmd_name}"), cmd_name))
        return typer.main.get_command(single)


# Rich's tracebacks can show local variables, and those can hold a key.
app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def regimes() -> None:
    """Market regimes, signals and a macro verdict for a whole universe, published nightly to DuckDB."""


def main() -> None:
    # A locale's own encoding cannot spell every name and headline.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="regimes")
    except (RegimesError, OSError, duckdb.Error) as error:
        err.print(printable(f"Error: {error}"), style="red")
        sys.exit(2 if isinstance(error, BadInputError) else 1)
