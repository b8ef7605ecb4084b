"""What every group of settings is built from."""

from operator import le, lt
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

Window = Annotated[int, Field(ge=2, le=5000)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Ratio = Annotated[float, Field(gt=1)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]
OwnName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
CURRENCY_CODE = r"(?i)^([A-Z]{3}|USD[TC])$"
Currency = Annotated[str, StringConstraints(pattern=CURRENCY_CODE, to_upper=True)]
Orders = tuple[tuple[str, ...], ...]


class Record(BaseModel):
    """Checked values that never change. Each field's docstring is its entry in the manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Section(Record):
    """A table in `regimes.toml`."""

    rising: ClassVar[Orders] = ()
    """Fields of which each must be above the one before."""
    never_falling: ClassVar[Orders] = ()
    """The same, where two may be equal."""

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

    @model_validator(mode="after")
    def _keep_order(self) -> Self:
        for orders, sign, holds in ((self.rising, " < ", lt), (self.never_falling, " <= ", le)):
            for names in orders:
                values = [getattr(self, name) for name in names]
                if not all(map(holds, values, values[1:])):
                    raise ValueError(f"{sign.join(names)} must hold, but they are {', '.join(map(str, values))}")
        return self

    def with_defaults(self, **defaults: Any) -> Self:
        """Other values for the fields that the user has not set, which stay unset."""
        unset = {name: value for name, value in defaults.items() if name not in self.model_fields_set}
        return self.model_construct(self.model_fields_set, **(dict(self) | unset))


def by_path(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one level of dotted names."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= by_path(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
