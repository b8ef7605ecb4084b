"""The terminal: answers go to stdout, and progress, cautions and questions to stderr."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import typer
from rich.console import Console
from rich.text import Text

from regimes.core.prose import printable
from regimes.tasks.home.progress import Narrator, Progress, Step

_LOG_SECONDS = 10


class _Console(Console):
    """Whatever it is given is printable by the time that it is shown, and is never read as markup."""

    def print(self, *objects: Any, **options: Any) -> None:
        for each in objects:
            if isinstance(each, Text):
                each.plain = printable(each.plain)
        super().print(*(printable(each) if isinstance(each, str) else each for each in objects), **options)


out = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def caution(text: str) -> None:
    err.print(text, style="yellow")


def confirm(question: str, *, yes: bool) -> None:
    """Exits with 1 unless the user agrees. A script, which cannot answer, passes `--yes`."""
    with suppress(typer.Abort):
        if yes or typer.confirm(question, err=True):
            return
    err.print("Nothing was changed; --yes goes ahead without asking.")
    raise typer.Exit(1)


@contextmanager
def progress() -> Iterator[Progress]:
    """A spinner on a terminal, and lines in a log. A count gets the time that its stage has left."""
    began, narrator = time.monotonic(), Narrator(0 if err.is_terminal else _LOG_SECONDS)
    with err.status("") if err.is_terminal else nullcontext() as status:

        def show(step: Step) -> None:
            elapsed = time.monotonic() - began
            if not (line := narrator.line(step, elapsed)):
                return
            if status:
                status.update(Text(printable(line)))
            else:
                err.print(f"[{elapsed:5.1f} s] {line}")

        yield show
