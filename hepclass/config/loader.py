"""From a config file, those it extends and `--set` options to a checked `Config`."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hepclass.config.document import Document, parse_document
from hepclass.config.messages import explain, overlooked_errors
from hepclass.config.model_base import CommonSettings
from hepclass.config.schema import Config
from hepclass.errors import InputError, KeyPath, nearest
from hepclass.files import expand_variables
from hepclass.urls import is_url

_PATH_KEYS: tuple[KeyPath, ...] = (("output",), ("data", "dir"))
_MAX_FILES = 100


@dataclass(frozen=True)
class LoadedConfig:
    """A config with absolute `output` and `data.dir`, and where its keys were written."""

    config: Config
    path: Path
    document: Document

    @property
    def output(self) -> Path:
        return self.config.output or Path("results", self.path.stem).absolute()


def load_config(path: Path, overrides: Sequence[str] = ()) -> LoadedConfig:
    """Read a config. `overrides` are `key.path=value`, with paths from the working folder."""
    filled: set[KeyPath] = set()
    document = _read(path, [], [], filled)
    for override in overrides:
        _override(document, override)
        filled.update(_filled_keys(document.value))
    given = _without_nulls(document.value)
    try:
        config = Config.model_validate(given)
    except ValidationError as error:
        raise document.located(explain(error, given)) from error
    if problem := next(overlooked_errors(document.value, config, filled), None):
        raise document.located(problem)
    return LoadedConfig(config, path, document)


def _without_nulls(value: Any, path: KeyPath = ()) -> Any:
    """An empty key counts as absent, except in a model, where null can mean "no limit"."""
    if not isinstance(value, dict):
        return value
    in_model = len(path) == 2 and path[0] == "models"
    kept = {}
    for key, item in value.items():
        if in_model and key not in CommonSettings.model_fields:
            kept[key] = item
        elif item is not None:
            kept[key] = _without_nulls(item, (*path, key))
    return kept


def _filled_keys(value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    """Every key that has a value.

    >>> list(_filled_keys({"a": {"b": 1, "c": None}}))
    [('a',), ('a', 'b')]
    """
    for key, item in value.items() if isinstance(value, dict) else ():
        if item is not None:
            yield (*path, key)
            yield from _filled_keys(item, (*path, key))


def _read(path: Path, children: list[Path], visited: list[Path], filled: set[KeyPath]) -> Document:
    visited.append(path)
    try:
        document = parse_document(path.read_bytes(), str(path))
    except OSError as error:
        siblings = [each.name for each in path.parent.glob("*.y*ml")]
        raise InputError(f"{path}: {error.strerror}.{nearest(path.name, siblings)}") from error
    if not isinstance(document.value, dict):
        raise InputError(f"{path}: a config holds sections such as 'data:' and 'features:'.")
    _make_paths_absolute(document, path.absolute().parent)
    parents = document.value.pop("extends", None) or []
    filled.update(_filled_keys(document.value))
    chain = [*children, path.resolve()]
    inherited = Document({})
    for name in parents if isinstance(parents, list) else [parents]:
        parent = path.parent / _expanded(str(name), document, ("extends",))
        place = document.place(("extends",))
        if parent.resolve() in chain:
            raise InputError(f"{place}: extends: {parent} would be extending itself.")
        if len(visited) >= _MAX_FILES:
            raise InputError(f"{place}: extends: more than {_MAX_FILES} files.")
        if not parent.is_file():
            raise InputError(f"{place}: extends: there is no file {parent}.")
        inherited = _extended(inherited, _read(parent, chain, visited, filled))
    inherited.value.pop("output", None)  # Two analyses would overwrite each other's results.
    document = _extended(inherited, document)
    data = document.value.get("data")
    if isinstance(data, dict) and "samples" in data and data.get("dir") is None:
        document.value["data"] = data | {"dir": str(path.absolute().parent)}
    return document


def _extended(base: Document, top: Document) -> Document:
    return Document(_merged(base.value, top.value), base.places | top.places)


def _merged(base: Any, top: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    if top.get("type", base.get("type")) != base.get("type"):
        return top  # Another type of model shares no settings.
    return base | {key: _merged(base.get(key), value) for key, value in top.items()}


def _make_paths_absolute(document: Document, folder: Path) -> None:
    for *sections, key in _PATH_KEYS:
        section = document.value.get(sections[0]) if sections else document.value
        if isinstance(section, dict) and isinstance(section.get(key), str | int):
            written = _expanded(str(section[key]), document, (*sections, key))
            section[key] = str((folder / written).resolve())


def _expanded(text: str, document: Document, key: KeyPath) -> str:
    try:
        if is_url(expanded := expand_variables(text)):
            raise InputError("this must be a local path. A URL, in full, can go under `files`.")
    except InputError as error:
        raise document.located(InputError(str(error), at=key)) from error
    return os.path.expanduser(expanded)  # noqa: PTH111


def _override(document: Document, override: str) -> None:
    source = f"--set {override}"
    dotted, equals, text = override.partition("=")
    keys = dotted.strip().split(".")
    if not equals or not all(keys):
        raise InputError(f"{source}: write it as key.path=value.")
    # A shell has removed the quotes, so an expression such as `!ok` must not be read as YAML.
    is_yaml = re.fullmatch(r"""\s*([\[{"'].*|[-+.\w~]*)\s*""", text, re.DOTALL)
    value = parse_document(os.fsencode(text), source).value if is_yaml else text
    document.value = _replaced(document.value, keys, value, source)
    path = tuple(keys)
    document.places = {
        key: place for key, place in document.places.items() if key[: len(path)] != path
    }
    for depth in range(1, len(path) + 1):
        document.places.setdefault(path[:depth], source)
    _make_paths_absolute(document, Path.cwd())


def _replaced(section: Any, keys: list[str], value: Any, source: str) -> Any:
    """A copy with one value replaced, since aliases may share the original."""
    if not keys:
        return value
    if not isinstance(section, dict | None):
        raise InputError(f"{source}: {keys[0]!r} is not in a section; set the whole value instead.")
    section = section or {}
    return section | {keys[0]: _replaced(section.get(keys[0]), keys[1:], value, source)}
