"""What a result was made from. A result is redone exactly when its key changes."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pydantic import BaseModel


class Key(NamedTuple):
    """A result's fingerprint, with the settings and inputs that its provenance shows."""

    fingerprint: str
    settings: dict[str, Any]
    inputs: dict[str, Any]
    marks: Iterable[str] = ()
    """Checks on the inputs' content: see `hepclass.engine.output`."""
    require_same_inputs: Callable[[], None] = lambda: None
    """Raises if an input file has changed since the key was made."""


def non_default_settings(value: Any, *, without: tuple[str, ...] = ()) -> Any:
    """Settings as plain data, without those that have their default value.

    A new option in a later version, or a default that is written out, then changes no fingerprint.
    """
    if isinstance(value, BaseModel):
        defaults = {
            name: field.get_default(call_default_factory=True)
            for name, field in type(value).model_fields.items()
            if name != "type"
        }
        return {
            name: non_default_settings(item)
            for name, item in sorted(dict(value).items())
            if name not in without and not (name in defaults and item == defaults[name])
        }
    if isinstance(value, dict):
        return {name: non_default_settings(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [non_default_settings(item) for item in value]
    return value
