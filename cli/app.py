"""The commands, and their exit codes. A command imports its heavy parts only when it runs."""

import sys

import duckdb
import typer

from regimes.cli import demo, macro, run, scan, sql, status
from regimes.cli.output import err, printable
from regimes.core.errors import BadInputError, RegimesError

app = typer.Typer(
    help="Market regimes, signals and a macro verdict for a whole universe, published nightly to DuckDB.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's tracebacks can show local variables, and those can hold a key.
    pretty_exceptions_enable=False,
)
for command in (demo.demo, run.run, status.status, scan.scan, macro.macro, sql.sql, run.restore):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="regimes")
    except (RegimesError, OSError, duckdb.Error) as error:
        err.print(printable(f"Error: {error}"), style="red")
        sys.exit(2 if isinstance(error, BadInputError) else 1)
