"""Rewrite the tables of docs/config.md from the schema: `python docs/make_config_reference.py`."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from hepclass.config.data import FileSettings
from hepclass.config.model_base import CommonSettings
from hepclass.config.schema import Config
from hepclass.config.search import ChosenOn

PAGE = Path(__file__).with_name("config.md")
MARK = "<!-- The rest is written by make_config_reference.py. -->\n"
Section = type[BaseModel]


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    done: set[Section] = {ChosenOn}  # Only `cv` writes that section.
    return introduction + MARK + "".join(section_tables(Config, "", done))


def section_tables(section: Section, path: str, done: set[Section]) -> Iterator[str]:
    """The table of a section, and of each one below it that has none yet."""
    done.add(section)
    fields, note = section.model_fields, ""
    reads_files = issubclass(section, FileSettings) and section is not FileSettings
    if reads_files:
        fields, note = own_fields(section, FileSettings), "Also the [file keys](#file-keys).\n\n"
    title = "File keys" if section is FileSettings else f"`{path}`" if path else "Top level"
    yield table(title, (row(name, field) for name, field in fields.items()), note)
    if reads_files and FileSettings not in done:
        yield from section_tables(FileSettings, path, done)
    for name, field in fields.items():
        below = ".".join(filter(None, (path, field.alias or name)))
        inner = list(sections_in(field.annotation, below))
        models = [each for each, _ in inner if issubclass(each, CommonSettings)]
        for each, its_path in inner:
            if each in models and CommonSettings not in done:
                yield from section_tables(CommonSettings, its_path, done)
                yield from model_tables(models)
            elif each not in models and each not in done:
                yield from section_tables(each, its_path, done)


def model_tables(models: list[Section]) -> Iterator[str]:
    """Each setting stands once, under all the model types that share it."""
    shared: dict[tuple[str, str], dict[str, FieldInfo]] = defaultdict(dict)
    for model in models:
        for name, field in own_fields(model, CommonSettings).items():
            if name != "type":
                shared[name, meaning(field)][model.model_fields["type"].default] = field
    rows = defaultdict(list)
    for (name, _), by_type in shared.items():
        first = next(iter(by_type.values()))
        others = {kind: field for kind, field in by_type.items() if field.default != first.default}
        exceptions = "".join(f" For `{kind}`: `{value(field)}`." for kind, field in others.items())
        rows[", ".join(f"`{kind}`" for kind in by_type)].append(row(name, first) + exceptions)
    for kinds, lines in rows.items():
        yield table(f"Models: {kinds}", lines)


def own_fields(section: Section, base: Section) -> dict[str, FieldInfo]:
    return {name: f for name, f in section.model_fields.items() if name not in base.model_fields}


def sections_in(annotation: Any, path: str) -> Iterator[tuple[Section, str]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, path
    for argument in get_args(annotation):
        yield from sections_in(argument, f"{path}.NAME" if get_origin(annotation) is dict else path)


def table(title: str, rows: Iterable[str], note: str = "") -> str:
    return f"\n## {title}\n\n{note}Key | Meaning\n---|---\n" + "\n".join(rows) + "\n"


def row(name: str, field: FieldInfo) -> str:
    key, text = field.alias or name, meaning(field)
    shown = f"`{key}: {value(field)}`" if value(field) else f"`{key}`"
    others = [each for each in choices(field.annotation) if each != field.default]
    if listed := ", ".join(f"`{each}`" for each in others if f"`{each}`" not in text):
        text += f" {'Or' if value(field) or '`' in text else 'Values:'} {listed}."
    return f"{f'**{shown}**' if field.is_required() else shown} | {text}"


def meaning(field: FieldInfo) -> str:
    return " ".join((field.description or "").split()).replace("|", "\\|")


def value(field: FieldInfo) -> str:
    """The default as in YAML, or nothing if it is empty."""
    given = field.default
    is_plain = isinstance(given, str | int | float) or (isinstance(given, list | tuple) and given)
    return json.dumps(given).replace('"', "") if is_plain else ""


def choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [each for each in get_args(annotation) if isinstance(each, str)]
    return [each for argument in get_args(annotation) for each in choices(argument)]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
