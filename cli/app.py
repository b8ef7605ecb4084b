"""The commands, and their exit codes."""

import atexit
import gc
import io
import sys
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import duckdb
import typer
from rich.markup import escape
from typer.core import TyperArgument, TyperCommand, TyperGroup

from regimes.cli.output import err, out
from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.home.limits import past_limits
from regimes.tasks.home.refusals import is_disk_full
from regimes.tasks.warehouse.damage import WAY_OUT_OF_DAMAGE, is_damage
from regimes.tasks.warehouse.schema import VERSION

_PANELS = {
    "Keep a home up to date": ("demo", "run", "serve", "status"),
    "Mend": ("undo", "remove", "restore"),
    "Ask": ("dashboard", "scan", "groups", "explain", "macro", "brief", "sql", "mcp"),
    "Decide": ("portfolio", "size"),
    "Weigh and share": ("scorecard", "backtest", "study", "alerts", "preview", "report", "export"),
}
_PANEL_OF = {name: panel for panel, names in _PANELS.items() for name in names}


class _PlainHelp:
    """Help that says what to type after a flag, where Typer would name a Python type."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for param in ctx.command.get_params(ctx):
            param.display_type_rich = partial(_what_to_type, param)
            # A range would show as [x>=1]. A value outside it gets its own message.
            param.min = param.max = None
        super().format_help(ctx, formatter)  # type: ignore[misc]


def _what_to_type(param: Any, ctx: Any) -> str:
    if isinstance(param, TyperArgument) or param.is_flag:
        return ""
    if param.metavar or param.type_descriptor.is_choice:
        return str(param.metavar or param.display_type(ctx).strip("<>"))
    return "N" if param.type_descriptor.annotation in (int, float) else param.name.upper()


class _Command(_PlainHelp, TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        for param in self.params:
            for _, problem in past_limits(ctx.params.get(param.name), param.opts[0]):
                raise BadInputError(problem)
        return super().invoke(ctx)


class _Commands(_PlainHelp, TyperGroup):
    """Each command is the function of its own name in the module of that name, imported only when it is needed."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_PANEL_OF)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _PANEL_OF:
            return None
        single = typer.Typer(add_completion=False)
        single.command(cls=_Command, rich_help_panel=_PANEL_OF[cmd_name])(
            getattr(import_module(f"regimes.cli.{cmd_name}"), cmd_name)
        )
        command = typer.main.get_command(single)
        # Rich would take the name of a table of settings, such as [alerts], for markup.
        parts: list[Any] = [command, *command.params]
        for part in parts:
            part.help = part.help and escape(part.help)
        return command


# Rich's tracebacks can show local variables, and those can hold a key.
app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        out.print(f"regimes {VERSION}")
        raise typer.Exit


@app.callback()
def regimes(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Market regimes, signals and a macro verdict for a whole universe, published nightly to DuckDB."""


def main() -> None:
    # Or else Python searches every library's objects for cycles as it exits, which takes a second.
    atexit.register(gc.freeze)
    # A locale's own encoding cannot spell every name and headline.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="regimes")
    except Exception as error:
        if is_disk_full(error) and not isinstance(error, BadInputError):
            err.print(f"Error: the disk is full. Make room, and try again.\n{error}", style="red")
            sys.exit(1)
        if not isinstance(error, RegimesError | OSError | duckdb.Error):
            raise
        err.print(f"Error: {error}", style="red")
        if isinstance(error, duckdb.Error) and is_damage(error):
            err.print(f"The published file is damaged. {WAY_OUT_OF_DAMAGE}", style="red")
        sys.exit(2 if isinstance(error, BadInputError) else 1)
