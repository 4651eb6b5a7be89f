"""What every section of the config has in common."""

from itertools import pairwise
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    model_validator,
)
from pydantic_core import PydanticCustomError

from hepclass.errors import nearest

Item = TypeVar("Item")


def invalid_setting(message: str, *at: str | int) -> PydanticCustomError:
    """An error for a validator to raise. `at` is the wrong key, relative to its section."""
    return PydanticCustomError("invalid_setting", "{message}", {"message": message, "at": at})


class Settings(BaseModel):
    """An immutable section that refuses unknown keys. Attribute docstrings feed the JSON Schema."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,  # A sample may be called 125, and a group 2018.
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") == "forbid":
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in keys:
                    context = {"key": key, "hint": nearest(str(key), keys)}
                    raise PydanticCustomError("unknown_key", "unknown key '{key}'.{hint}", context)
        return given


def text_stands_for(key: str, section: type[Settings]) -> BeforeValidator:
    """Lets a plain text stand for the section `{key: text}`."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value,
        json_schema_input_type=section | str,
    )


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value) if isinstance(value, int | float) else value


def _file_name(name: str) -> str:
    if not (name[:1].isalnum() and all(c.isalnum() or c in "_-.+" for c in name)):
        raise ValueError(
            f"{name!r} becomes a file name: start with a letter or digit, "
            "and use only letters, digits and _ - . +"
        )
    return name


def _rising(edges: list[float]) -> list[float]:
    if len(edges) < 2 or any(low >= high for low, high in pairwise(edges)):
        raise ValueError("give two or more edges, each larger than the one before")
    return edges


class _OrOneItem:
    """Tells the JSON Schema that a single item may stand for the list."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        listed = handler(schema)
        return {"anyOf": [listed, listed["items"]]}


Fraction = Annotated[float, Field(gt=0, lt=1)]
FractionUpToOne = Annotated[float, Field(gt=0, le=1)]
# A list, for which a single item may stand.
OneOrMore = Annotated[list[Item], BeforeValidator(_as_list), _OrOneItem()]
# The text of an expression, which YAML may have read as a number or a boolean.
ExpressionText = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float)]
# A name that is safe as a part of a path.
FileName = Annotated[str, AfterValidator(_file_name)]
BinEdges = Annotated[list[float], AfterValidator(_rising)]
