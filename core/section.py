"""What every group of settings is built from."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Window = Annotated[int, Field(ge=2, le=5000)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]


class Section(BaseModel):
    """A table in `regimes.toml`. Each field's docstring is its entry in the manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
