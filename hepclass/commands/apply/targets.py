"""Which output file each input goes to, and whether that file may be written."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from hepclass.data.sources import FORMAT_OF_SUFFIX, Source, format_of_name
from hepclass.data.writers import FORMATS, read_mark
from hepclass.errors import InputError
from hepclass.files import digest, require_folders_above
from hepclass.urls import is_url

# `-o scores.h5` asks for a format that we do not write, not for a folder of that name.
_UNWRITTEN = ("txt", "json", "h5", "hdf5", "npy", "npz", "feather", "arrow", "pkl", "hepclass")


class Target(NamedTuple):
    """An output file, for the inputs with these indices."""

    path: Path
    inputs: range
    origin: str | None = None
    """In a folder: a fingerprint of the input's location, since its name alone may be shared."""


def plan_targets(sources: Sequence[Source], output: Path, file_format: str | None) -> list[Target]:
    """One file for all inputs, or in a folder one for each, laid out as the inputs are."""
    if is_url(str(output).replace(":/", "://", 1)):
        raise InputError("the output must be a local file or folder, not a URL.")
    suffix = output.suffix.lower().lstrip(".")
    if suffix in FORMATS and not output.is_dir():
        if file_format not in (None, suffix):
            raise InputError(f"--format {file_format} contradicts the name of {output}.")
        return [Target(output, range(len(sources)))]
    if not output.is_dir() and (
        output.exists() or format_of_name(output.name) or suffix in _UNWRITTEN
    ):
        raise InputError(f"the output {output} must be a .root file, a .parquet file or a folder.")
    names = _distinct_names(sources, file_format)
    return [
        Target(output / name, range(index, index + 1), digest([_location(source), source.tree]))
        for index, (name, source) in enumerate(zip(names, sources, strict=True))
    ]


def _location(source: Source) -> str:
    if not source.remote:
        return os.path.normpath(source.location)
    url = urlsplit(source.location)
    return os.path.normpath(f"/{url.hostname or ''}/{os.path.normpath('/' + url.path)}")


def _distinct_names(sources: Sequence[Source], file_format: str | None) -> list[Path]:
    places = [Path(_location(source)) for source in sources]
    common = os.path.commonpath([place.parent for place in places])
    choices = []
    for number, (source, place) in enumerate(zip(sources, places, strict=True), 1):
        suffix = file_format or ("root" if format_of_name(place.name) == "root" else "parquet")
        relative = place.relative_to(common)
        stem = relative.with_suffix("") if place.suffix[1:] in FORMAT_OF_SUFFIX else relative
        detailed = f"{stem}.{source.tree.replace('/', '_')}" if source.tree else relative
        choices.append([f"{name}.{suffix}" for name in (stem, detailed, f"{detailed}.{number}")])
    names = [options[0] for options in choices]
    for level in (1, 2):
        uses = Counter(name.casefold() for name in names)  # Some file systems ignore case.
        pairs = zip(names, choices, strict=True)
        names = [name if uses[name.casefold()] == 1 else options[level] for name, options in pairs]
    return [Path(name) for name in names]


def require_writable(
    targets: Iterable[Target], sources: Iterable[Source], models: Iterable[Path]
) -> None:
    """Only an earlier output of `apply` may be replaced, and never one that is read."""
    tables = [table for source in sources for table in (source, *source.friends)]
    local = [Path(table.location) for table in tables if not table.remote]
    read = {_file_id(path) for path in (*models, *local)}
    for target in targets:
        path = target.path
        require_folders_above(path)
        if path.exists() and _file_id(path) in read:
            raise InputError(f"the output {path} is also an input. Choose another with -o.")
        require_replaceable(target)


def require_replaceable(target: Target) -> None:
    path = target.path
    if not os.path.lexists(path):
        return
    mark = read_mark(path)
    if mark is None or "models" not in mark:  # `fit` and `reweight` mark their files too.
        raise InputError(
            f"{path} exists, and `hepclass apply` did not write it under that name. "
            "Move it, or choose another output with -o."
        )
    if target.origin not in (None, mark.get("origin")):
        raise InputError(
            f"{path} holds the scores of another input with the same name. Give all inputs in "
            "one command, choose another folder with -o, or delete that file."
        )


def _file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
