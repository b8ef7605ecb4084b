"""All the settings, from `regimes.toml` and `REGIMES_*` variables, which beat the file."""

import os
from collections.abc import Callable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ValidationError, create_model

from regimes.core.bars.coverage import GateSettings
from regimes.core.bars.reconcile import RestatementSettings
from regimes.core.bars.validity import QualitySettings
from regimes.core.calendars import Calendars
from regimes.core.clock import Clock
from regimes.core.errors import BadInputError
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.macro.settings import MacroSettings, WildCardSettings
from regimes.core.method import Method
from regimes.core.news.settings import NewsSettings
from regimes.core.section import OwnName, Section
from regimes.tasks.home import Home
from regimes.tasks.home.limits import MAX_SETTINGS_BYTES, TOO_DEEP, parse_toml, past_limits
from regimes.tasks.home.text import decode
from regimes.tasks.settings.outputs import AlertSettings, ApiSettings, DashboardSettings, ExportSettings, ReportSettings
from regimes.tasks.settings.pipeline import (
    ComputeSettings,
    OwnExpectation,
    OwnStrategySettings,
    UniverseSettings,
)
from regimes.tasks.settings.portfolio import PortfolioSettings
from regimes.tasks.settings.schedule import InboxSettings, ScheduleSettings
from regimes.tasks.settings.screens import ScanSettings, Screen
from regimes.tasks.sources import providers
from regimes.tasks.sources.settings import FetchSettings

PREFIX, NESTING = "REGIMES_", "__"


class LabelSettings(Method):
    """The settings behind stored labels. Changing one rebuilds the history."""

    own_strategies: dict[OwnName, OwnStrategySettings] = {}
    calendars: Calendars = Calendars()
    macro: MacroSettings = MacroSettings()
    news: NewsSettings = NewsSettings()
    wild_cards: WildCardSettings = WildCardSettings()

    @property
    def clock(self) -> Clock:
        return Clock(self.market.exchange, self.macro.known_by)


if TYPE_CHECKING:

    class _ProviderTables(Section): ...

else:
    _ProviderTables = create_model(
        "ProviderTables",
        __base__=Section,
        **{name: (provider.settings_model, provider.settings_model()) for name, provider in providers().items()},
    )


class Settings(_ProviderTables, LabelSettings):
    """Each provider's table is here too, under the provider's name."""

    fetch: FetchSettings = FetchSettings()
    universe: UniverseSettings = UniverseSettings()
    quality: QualitySettings = QualitySettings()
    expectations: dict[OwnName, OwnExpectation] = {}
    restatements: RestatementSettings = RestatementSettings()
    gate: GateSettings = GateSettings()
    compute: ComputeSettings = ComputeSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    inbox: InboxSettings = InboxSettings()
    alerts: AlertSettings = AlertSettings()
    scan: ScanSettings = ScanSettings()
    screens: dict[str, Screen] = {}
    portfolio: PortfolioSettings = PortfolioSettings()
    scorecard: ScorecardSettings = ScorecardSettings()
    dashboard: DashboardSettings = DashboardSettings()
    report: ReportSettings = ReportSettings()
    api: ApiSettings = ApiSettings()
    export: ExportSettings = ExportSettings()

    def method(self) -> Method:
        """The part that a worker needs, which holds no secret."""
        return Method(**{name: getattr(self, name) for name in Method.model_fields})

    def in_market(self, benchmark: str, currency: str, exchange: str) -> Self:
        """The settings of a home whose market has been settled, with the defaults that follow from it."""
        market = self.market.model_copy(update={"benchmark": benchmark, "currency": currency, "exchange": exchange})
        macro = self.macro.on_exchange(exchange)
        schedule = self.schedule.by_clock(Clock(exchange, macro.known_by), self.fetch.settle_minutes)
        price = self.price.in_currency(currency)
        return self.model_copy(update={"market": market, "price": price, "macro": macro, "schedule": schedule})

    def behind_labels(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(LabelSettings.model_fields))


def load_settings(home: Home) -> Settings:
    def with_origin(place: list[str], problem: str) -> str:
        variable = PREFIX + NESTING.join(place).upper()
        origin = next((name for name in os.environ if name.upper().startswith(variable)), home.settings_file)
        return f"{origin}: {problem}"

    try:
        return validated(_laid_over(read_settings_file(home), _read_variables()), with_origin)
    except RecursionError:
        raise BadInputError(f"a setting or a {PREFIX} variable: {TOO_DEEP}") from None


def validated(tables: dict[str, Any], word: Callable[[list[str], str], str] = lambda _, problem: problem) -> Settings:
    """`word` gets each problem's place, and the problem. No value is quoted, since it may be a secret."""
    try:
        settings = Settings.model_validate(tables)
        if not (found := list(past_limits(settings))):
            return settings
    except ValidationError as error:
        found = []
        for problem in error.errors(include_input=False):
            place = [str(part) for part in problem["loc"]]
            cause = _unknown(place) if problem["type"] == "extra_forbidden" else problem["msg"]
            found.append((place, f"{'.'.join(place)}: {cause.removeprefix('Value error, ')}"))
    raise BadInputError("\n".join(word(*each) for each in found))


def read_settings_file(home: Home) -> dict[str, Any]:
    """Its tables, unchecked."""
    try:
        with home.settings_file.open("rb") as file:
            if len(data := file.read(MAX_SETTINGS_BYTES + 1)) > MAX_SETTINGS_BYTES:
                raise BadInputError(f"it is over the limit of {MAX_SETTINGS_BYTES:,} bytes")
        return parse_toml(decode(data).text)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise BadInputError(f"{home.settings_file}: {error}") from None


def _read_variables() -> dict[str, Any]:
    names = [name for name in os.environ if name.startswith(PREFIX) and name != f"{PREFIX}HOME"]
    if not names:
        return {}
    for name in names:
        # pydantic-settings would pass over it in silence.
        if name.removeprefix(PREFIX).partition(NESTING)[0].lower() not in Settings.model_fields:
            raise BadInputError(f"{name}: unknown setting; the form is {PREFIX}TABLE{NESTING}KEY")

    # Imported here because it would add a tenth to the time of every scan.
    from pydantic_settings import EnvSettingsSource, SettingsError

    try:
        return EnvSettingsSource(Settings, env_prefix=PREFIX, env_nested_delimiter=NESTING)()  # type: ignore[arg-type]
    except SettingsError as error:
        raise BadInputError(f"a {PREFIX} variable that holds a list or a table must be JSON: {error}") from None


def _laid_over(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _laid_over(under.get(key), value) for key, value in over.items()}
    return over


def _unknown(place: list[str]) -> str:
    table: Any = Settings()
    for name in place[:-1]:
        table = getattr(table, name, None)
    known = list(type(table).model_fields) if isinstance(table, BaseModel) else []
    return "unknown setting" + "".join(f"; did you mean {name}?" for name in get_close_matches(place[-1], known, 1))
