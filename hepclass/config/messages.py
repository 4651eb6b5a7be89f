"""Errors in a config's values: pydantic's, rewritten for users, and those that it overlooks."""

import re
from collections.abc import Collection, Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hepclass.config.schema import Config
from hepclass.errors import InputError, KeyPath, nearest

_OWN_ERRORS = ("invalid_setting", "unknown_key", "value_error")


def explain(error: ValidationError, given: Any) -> InputError:
    """The first error. For a union of types, that of the type which matched most deeply."""
    problems = [(_written_path(each["loc"], given), each) for each in error.errors()]
    first = problems[0][0]
    path, details = max(
        (problem for problem in problems if problem[0][: len(first)] == first),
        key=lambda problem: (len(problem[0]), problem[1]["type"] in _OWN_ERRORS),
    )
    below, message = _describe(details)
    return InputError(message, at=(*path, *below))


def overlooked_errors(
    given: Any, checked: Any, filled: Collection[KeyPath], path: KeyPath = ()
) -> Iterator[InputError]:
    """Compare the values as written with the `checked` ones, for two mistakes that pydantic allows.

    One is `true` or `false` in place of a number. The other is an empty key that is no setting, and
    was never `filled`: it is misspelt, so the cut or systematic that it should remove would stay.
    """
    if isinstance(given, bool) and type(checked) in (int, float):
        yield InputError(f"should be a number, not {str(given).lower()}.", at=path)
    if is_section := isinstance(checked, BaseModel):
        aliases = {name: field.alias for name, field in type(checked).model_fields.items()}
        checked = {aliases.get(name) or name: value for name, value in checked}
    if isinstance(given, list) and isinstance(checked, list | tuple):
        given, checked = dict(enumerate(given)), dict(enumerate(checked))
    if not (isinstance(given, dict) and isinstance(checked, dict)):
        return
    for key, item in given.items():
        at = (*path, key)
        if item is None and key not in checked and at not in filled:
            empty = (
                f"{key!r} is empty: give it a value. An empty key removes one that is inherited, "
                f"but there is no {key!r} to remove"
            )
            problem = f"unknown key {key!r}" if is_section else empty
            yield InputError(f"{problem}.{nearest(key, checked)}", at=at)
        yield from overlooked_errors(item, checked.get(key), filled, at)


def _written_path(location: KeyPath, given: Any) -> KeyPath:
    """The keys in a pydantic location, without the tags of unions."""
    path = []
    for part in location:
        in_section = isinstance(given, dict) and part in given
        if in_section or (isinstance(given, list) and isinstance(part, int)):
            path.append(part)
            given = given[part]
    return tuple(path)


def _describe(details: ErrorDetails) -> tuple[KeyPath, str]:
    context, value = details.get("ctx", {}), details["input"]
    match details["type"]:
        case "invalid_setting":
            return context["at"], context["message"]
        case "unknown_key":
            key, names = context["key"], context["hint"]
            if not (places := _where_it_belongs(key, details["loc"][:1])):
                hint = names
            elif names.endswith("?"):
                hint = f"{names} If not, it belongs {places}."
            else:
                hint = f" It belongs {places}.{names}"
            return (key,), f"unknown key {key!r}.{hint}"
        case "value_error":
            return (), _sentence(str(context["error"]))
        case "missing":
            return (), f"the key {details['loc'][-1]!r} is missing."
        case "union_tag_not_found":
            return (), f"needs a {context['discriminator']}, as in {{type: xgboost}}."
        case "union_tag_invalid":
            names = re.findall(r"'([^']*)'", context["expected_tags"])
            return ("type",), f"unknown type {context['tag']!r}.{nearest(context['tag'], names)}"
        case "literal_error" if isinstance(value, str):
            names = re.findall(r"'([^']*)'", context["expected"])
            return (), f"{value!r} is not allowed here.{nearest(value, names)}"
        case "model_type" | "dict_type" | "model_attributes_type":
            return (), f"should be a section of 'key: value' entries, not {_brief(value)}."
    message = re.sub(r"^Input |, unable to parse.*| after validation", "", details["msg"])
    if details["type"].endswith(("_type", "_parsing")) or isinstance(value, int | float):
        message += f", not {_brief(value)}"
    return (), _sentence(message[0].lower() + message[1:])


def _where_it_belongs(key: str, written_in: KeyPath) -> str:
    """A hint for a valid key in the wrong section, which wrong indentation often causes."""
    sections = dict.fromkeys(_sections_with(key, Config, ()))
    in_model = written_in == ("models",)
    places = [
        f"under {'.'.join(section)!r}" if section else "at the top level"
        for section in sorted(
            sections, key=lambda path: (path[:1] != written_in, "reweight" in path, len(path))
        )
        if not (in_model and section[:1] == ("models",)) and section[:2] != ("reweight", "model")
    ]
    return " or ".join(places[:2])


def _sections_with(key: str, annotation: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if get_origin(annotation) is dict:
        yield from _sections_with(key, get_args(annotation)[1], (*path, "NAME"))
    elif get_origin(annotation) is not None:
        for argument in get_args(annotation):
            yield from _sections_with(key, argument, path)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            written = field.alias or name
            if written == key:
                yield path
            yield from _sections_with(key, field.annotation, (*path, written))


def _brief(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a section" if isinstance(value, dict) else "a list"
    return "empty" if value is None else repr(value)[:80]


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "…")) else f"{text}."
