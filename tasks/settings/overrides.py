"""Settings given as KEY=VALUE, on top of those that a home's labels were computed with."""

from collections.abc import Mapping, Sequence
from typing import Any

from regimes.core.errors import BadInputError
from regimes.tasks.home.limits import parse_toml
from regimes.tasks.settings import LabelSettings, Settings, validated


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """A value is read as TOML, and as plain text where it is not: a shell takes the quotes away."""
    overrides = {}
    for assignment in assignments:
        key, is_assigned, text = (part.strip() for part in assignment.partition("="))
        if not (key and is_assigned and text):
            raise BadInputError(f"{assignment!r}: give KEY=VALUE, as regime.adx_threshold=30")
        try:
            overrides[key] = parse_toml(f"value = {text}")["value"]
        except ValueError:
            overrides[key] = text
    return overrides


def overridden(settings: LabelSettings, overrides: Mapping[str, Any]) -> Settings:
    """By dotted keys. Whatever changes no label keeps its default."""
    tables = settings.model_dump(mode="json")
    for own, voter in settings.macro.own_voters.items():
        # Its series' rule came from the old lag, and would contradict a new one.
        if f"macro.own_voters.{own}.lag_days" in overrides:
            tables["macro"]["releases"].pop(voter.series, None)
    for key, value in overrides.items():
        *path, name = key.split(".")
        if (top := [*path, name][0]) in Settings.model_fields.keys() - LabelSettings.model_fields.keys():
            raise BadInputError(f"{key}: the settings under [{top}] change no stored label")
        table = tables
        for part in path:
            if not isinstance(table := table.setdefault(part, {}), dict):
                raise BadInputError(f"{key}: {part} is a value, and has no keys")
        table[name] = value
    return validated(tables)
