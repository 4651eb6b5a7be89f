"""What every section of the config has in common."""

from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    model_validator,
)
from pydantic_core import PydanticCustomError

from hepclass.errors import nearest

Item = TypeVar("Item")


def misfit(message: str, *at: str | int) -> PydanticCustomError:
    """An error for a validator to raise about a key below the section that it checks."""
    return PydanticCustomError("misfit", "{message}", {"message": message, "at": at})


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
            by_name = cls.model_fields if cls.model_config.get("populate_by_name") else ()
            for key in given:
                if key not in keys and key not in by_name:
                    context = {"key": key, "nearest": nearest(str(key), keys)}
                    raise PydanticCustomError(
                        "unknown_key", "unknown key '{key}'.{nearest}", context
                    )
        return given


def written_fields(section: BaseModel) -> dict[str, Any]:
    """A section's values under the keys that a config writes."""
    fields = type(section).model_fields
    return {(fields[key].alias or key if key in fields else key): value for key, value in section}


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


class _OrOneItem:
    """Tells the JSON Schema that a single item may stand for the list."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        listed = handler(schema)
        return {"anyOf": [listed, listed["items"]]}


# A list, for which a single item may stand.
OneOrMore = Annotated[list[Item], BeforeValidator(_as_list), _OrOneItem()]
# The text of an expression, which YAML reads as a number when it is just one.
ExpressionText = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float)]
# A name that is safe as a part of a path.
FileName = Annotated[str, AfterValidator(_file_name)]
