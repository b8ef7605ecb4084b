"""All the settings, from `regimes.toml` and `REGIMES_*` variables, which beat the file."""

import os
import tomllib
from difflib import get_close_matches
from typing import Annotated, Any

from charset_normalizer import from_bytes
from pydantic import BaseModel, Field, ValidationError

from regimes.core.calendars import Calendars
from regimes.core.coverage import GateSettings
from regimes.core.errors import BadInputError
from regimes.core.macro.settings import MacroSettings
from regimes.core.method import Method
from regimes.core.news.settings import NewsSettings, WildCardSettings
from regimes.core.reconcile import RestatementSettings
from regimes.core.scorecard.settings import ScorecardSettings
from regimes.tasks.alerts import AlertSettings
from regimes.tasks.export.settings import ExportSettings
from regimes.tasks.home import Home
from regimes.tasks.report.settings import ReportSettings
from regimes.tasks.scan.settings import Screen
from regimes.tasks.schedule import ScheduleSettings
from regimes.tasks.settings import (
    ComputeSettings,
    FetchSettings,
    OwnStrategySettings,
    QualitySettings,
    UniverseSettings,
)
from regimes.tasks.sources.settings import FredSettings, YahooSettings

_PREFIX, _NESTING = "REGIMES_", "__"


class LabelSettings(Method):
    """The settings behind stored labels. Changing one rebuilds the history."""

    own_strategies: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], OwnStrategySettings] = {}
    calendars: Calendars = Calendars()
    macro: MacroSettings = MacroSettings()
    news: NewsSettings = NewsSettings()
    wild_cards: WildCardSettings = WildCardSettings()


class Settings(LabelSettings):
    universe: UniverseSettings = UniverseSettings()
    quality: QualitySettings = QualitySettings()
    restatements: RestatementSettings = RestatementSettings()
    gate: GateSettings = GateSettings()
    fetch: FetchSettings = FetchSettings()
    yahoo: YahooSettings = YahooSettings()
    fred: FredSettings = FredSettings()
    compute: ComputeSettings = ComputeSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    alerts: AlertSettings = AlertSettings()
    screens: dict[str, Screen] = {}
    scorecard: ScorecardSettings = ScorecardSettings()
    report: ReportSettings = ReportSettings()
    export: ExportSettings = ExportSettings()

    def method(self) -> Method:
        """The part that a worker needs, which holds no secret."""
        return Method(**{name: getattr(self, name) for name in Method.model_fields})

    def behind_labels(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(LabelSettings.model_fields))


def load_settings(home: Home) -> Settings:
    in_file, in_variables = _read_file(home), _read_variables()
    try:
        return Settings.model_validate(_merged(in_file, in_variables))
    except ValidationError as error:
        problems = []
        for problem in error.errors(include_input=False):
            place = [str(part) for part in problem["loc"]]
            variable = _PREFIX + _NESTING.join(place).upper()
            origin = next((name for name in os.environ if name.upper().startswith(variable)), home.settings_file)
            cause = _unknown(place) if problem["type"] == "extra_forbidden" else problem["msg"]
            problems.append(f"{origin}: {'.'.join(place)}: {cause.removeprefix('Value error, ')}")
        raise BadInputError("\n".join(problems)) from None


def _read_file(home: Home) -> dict[str, Any]:
    if not home.settings_file.exists():
        return {}
    try:
        text = from_bytes(home.settings_file.read_bytes()).best()
        if text is None:
            raise BadInputError(f"{home.settings_file}: this is not text")
        return tomllib.loads(str(text))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise BadInputError(f"{home.settings_file}: {error}") from None


def _read_variables() -> dict[str, Any]:
    names = [name for name in os.environ if name.startswith(_PREFIX) and name != f"{_PREFIX}HOME"]
    if not names:
        return {}
    for name in names:
        if name.removeprefix(_PREFIX).partition(_NESTING)[0].lower() not in Settings.model_fields:
            raise BadInputError(f"{name}: unknown setting; the form is {_PREFIX}TABLE{_NESTING}KEY")

    # Imported here because it would add a tenth to the time of every scan.
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    class Variables(Settings, BaseSettings):  # type: ignore[misc]
        pass

    try:
        return EnvSettingsSource(Variables, env_prefix=_PREFIX, env_nested_delimiter=_NESTING)()
    except SettingsError as error:
        raise BadInputError(f"a {_PREFIX} variable that holds a list or a table must be JSON: {error}") from None


def _merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }


def _unknown(place: list[str]) -> str:
    table: Any = Settings()
    for name in place[:-1]:
        table = getattr(table, name, None)
    known = list(type(table).model_fields) if isinstance(table, BaseModel) else []
    return "unknown setting" + "".join(f"; did you mean {name}?" for name in get_close_matches(place[-1], known, 1))
