"""What every stage's summary has in common."""

import math
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SerializerFunctionWrapHandler,
    model_serializer,
)

# A float that may be NaN in memory, and is null in JSON.
NullableFloat = Annotated[
    float, BeforeValidator(lambda value: math.nan if value is None else value)
]


class Result(BaseModel):
    """An immutable part of a summary."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Sparse(Result):
    """A result without keys for what was not looked at, so a blind one names no observation."""

    @model_serializer(mode="wrap")
    def _without_absent(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if vars(self)[key] is not None}


class Provenance(Result):
    """The software, settings and inputs that a result was made from."""

    fingerprint: str
    versions: dict[str, str]
    settings: dict[str, Any]
    inputs: dict[str, Any]
    """The relative path, size and time of each input file, in named groups."""


class Summary(Result):
    """The content of a `summary.json`."""

    warnings: list[str] = []
    provenance: Provenance | None = None
