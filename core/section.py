"""What every group of settings is built from."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

Window = Annotated[int, Field(ge=2, le=5000)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]


class Section(BaseModel):
    """A table in `regimes.toml`. Each field's docstring is its entry in the manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _keep_unmentioned_defaults(cls, given: Any) -> Any:
        """A nested table that sets one key keeps the rest of that table's own defaults."""
        if not isinstance(given, dict):
            return given
        merged = dict(given)
        for name, field in cls.model_fields.items():
            if isinstance(field.default, Section) and isinstance(given.get(name), dict):
                merged[name] = field.default.model_dump(exclude_unset=True) | given[name]
        return merged

    def require_rising(self, *names: str) -> None:
        values = [getattr(self, name) for name in names]
        if values != sorted(set(values)):
            raise ValueError(f"{' < '.join(names)} must hold, but they are {values}")
