"""What a question is made of: a typed function, what it is given, and what it gives back."""

import datetime as dt
import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from regimes.core.errors import BadInputError, RegimesError
from regimes.core.findings import Finding
from regimes.tasks.home import Home
from regimes.tasks.queries.formulas.safety import MOST_CHARACTERS
from regimes.tasks.queries.privacy import hide_holdings
from regimes.tasks.queries.published import Published, in_market_of, read_published
from regimes.tasks.settings import load_settings

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, str_max_length=MOST_CHARACTERS)


class SettingsError(RegimesError):
    """The home's settings are refused, which is no fault of whoever asks."""


@dataclass
class Visit:
    """One question's access to the home. The file opens only if it is wanted, since `status` answers without one."""

    home: Home
    shows_holdings: bool
    opened: ExitStack

    @cached_property
    def published(self) -> Published:
        published = self.opened.enter_context(read_published(self.home))
        try:
            published.current_settings = in_market_of(published.run, load_settings(self.home))
        except BadInputError as error:
            raise SettingsError(str(error)) from None
        if not self.shows_holdings:
            hide_holdings(published)
        return published


@dataclass(frozen=True)
class Reply:
    answer: Any
    """A frame, or one of `documents.py`."""
    date: dt.date | None
    findings: Sequence[Finding] = ()
    title: str | None = None


@dataclass(frozen=True)
class Question:
    ask: Callable[..., Reply]
    """It takes a `Visit`, and then the parameters. Its name and docstring are the question's."""
    shape: Any
    """The type of its answer in JSON."""
    paged: tuple[str, ...] = ()
    """The paths in the answer of the lists that can be long. An empty path is the answer itself."""
    few_rows: int = 20
    """How many of their rows an assistant gets by default, since each takes room in its context."""
    turn: str | None = None
    """The kind of costly work that it waits its turn among."""
    costly: tuple[str, ...] = ()
    """The parameters that make it costly. With none named, it always is."""
    needs_a_run: bool = True
    is_private: bool = False

    @property
    def name(self) -> str:
        return self.ask.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.ask) or ""


@cache
def parameters_of(question: Question, usual_rows: int, most_rows: int) -> type[BaseModel]:
    _, *own = inspect.signature(question.ask).parameters.values()
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in own
    }
    if question.paged:
        fields["limit"] = Annotated[int, Field(ge=1, le=most_rows, description="Most rows to give.")], usual_rows
        fields["offset"] = Annotated[int, Field(ge=0, description="Rows to skip: a reply's `page.next_offset`.")], 0
    return create_model(f"{question.name.title()}Parameters", __config__=_STRICT, **fields)
