"""The `REGIMES_*` variables, laid over the tables of the settings file."""

from typing import Any

from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from regimes.core.errors import BadInputError
from regimes.tasks.settings import NESTING, PREFIX, Settings


class _Layered(BaseSettings, Settings):
    # Reading docstrings parses the source, which Python 3.11 cannot do in two of the dashboard's threads at once.
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_nested_delimiter=NESTING, use_attribute_docstrings=False)

    @classmethod
    def settings_customise_sources(cls, *_: Any, init_settings: Any, env_settings: Any, **__: Any) -> tuple[Any, ...]:  # type: ignore[override]
        return env_settings, lambda: init_settings()["tables"]


def layered(tables: dict[str, Any]) -> dict[str, Any]:
    try:
        # As one argument, so that no key in the file can pass for one of the library's options.
        return dict(_Layered(tables=tables))  # type: ignore[call-arg]
    except SettingsError as error:
        raise BadInputError(f"a {PREFIX} variable that holds a list or a table must be JSON: {error}") from None
