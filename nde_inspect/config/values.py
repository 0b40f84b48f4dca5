"""Numbers and paths as people type them, and the base of every settings section."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Number = float
Positive = Annotated[Number, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Location = Path  # absolute once loaded: a relative path starts at the settings file's folder


class Section(BaseModel):
    """A group of keys that refuses unknown ones, and NaN."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
