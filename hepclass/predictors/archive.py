"""Dataclasses of arrays to and from a ZIP file that holds JSON and raw numbers, and nothing else.

The JSON can only name a class in `KINDS`. Each field is checked against its annotation here, and
each array by its class's constructor.
"""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

from hepclass.errors import InputError
from hepclass.files import atomic_path
from hepclass.predictors import composite, steps
from hepclass.predictors.base import require
from hepclass.predictors.decorrelation import Decorrelation, GridDecorrelation
from hepclass.predictors.discriminant import Correction, Discriminant
from hepclass.predictors.kernel_machine import KernelMachine
from hepclass.predictors.neighbours import Neighbours
from hepclass.predictors.network import Layer, Network
from hepclass.predictors.parametrised import Parametrised
from hepclass.predictors.scorer import FoldScorer
from hepclass.predictors.trees import Trees

FORMAT = 1
_INDEX = "model.json"
# These names, and the classes' field names, are the file format. Changing one needs a new FORMAT.
KINDS: Mapping[str, Any] = {
    "scorer": FoldScorer,
    "decorrelation": Decorrelation,
    "grid_decorrelation": GridDecorrelation,
    "trees": Trees,
    "network": Network,
    "layer": Layer,
    "kernel_machine": KernelMachine,
    "neighbours": Neighbours,
    "pipeline": composite.Pipeline,
    "log_odds": composite.LogOdds,
    "blend": composite.Blend,
    "mixture": composite.Mixture,
    "per_bin": composite.PerBin,
    "parametrised": Parametrised,
    "discriminant": Discriminant,
    "correction": Correction,
    "select": steps.Select,
    "standardise": steps.Standardise,
    "gaussianise": steps.Gaussianise,
    "impute": steps.Impute,
    "one_hot": steps.OneHot,
    "polynomial": steps.Polynomial,
}
_DTYPES = {"bool": "u1", "int32": "<i4", "int64": "<i8", "float32": "<f4", "float64": "<f8"}
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write_archive(path: Path, header: Mapping[str, Any], parts: Mapping[str, Any]) -> None:
    """Write JSON-like `header` entries and array-holding `parts`. Equal content, equal bytes."""
    arrays: dict[str, np.ndarray] = {}
    encoded = {name: _encode(part, name, arrays) for name, part in parts.items()}
    index = json.dumps({"hepclass_format": FORMAT, **header, **encoded}, indent=1, allow_nan=False)
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), index)  # A bare ZipInfo carries no time.
        for name, array in arrays.items():
            stored = array.astype(_DTYPES[array.dtype.name], copy=False)
            archive.writestr(zipfile.ZipInfo(name), stored.tobytes())


def _encode(value: Any, place: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[place] = value
        return {"dtype": value.dtype.name, "shape": value.shape}
    if isinstance(value, tuple | list):
        return [_encode(item, f"{place}/{index}", arrays) for index, item in enumerate(value)]
    for kind, cls in KINDS.items():
        if type(value) is cls:
            names, optional = _field_names(cls)
            for name in optional:
                if len(array := getattr(value, name)):
                    arrays[f"{place}/{name}"] = array
            return {"kind": kind} | {
                name: _encode(getattr(value, name), f"{place}/{name}", arrays) for name in names
            }
    return value.item() if isinstance(value, np.generic) else value


def _field_names(cls: Any) -> tuple[list[str], list[str]]:
    """Those in the JSON, and the optional ones: flat float32 arrays that no score depends on."""
    optional = [field.name for field in fields(cls) if field.metadata.get("optional")]
    return [field.name for field in fields(cls) if field.name not in optional], optional


@dataclass(frozen=True)
class Archive:
    """An open file. Its faults become an `InputError` when they leave `open_archive`."""

    members: zipfile.ZipFile
    index: Mapping[str, Any]

    def part(self, name: str, annotation: Any) -> Any:
        return self._decode(self.index[name], annotation, name)

    def _decode(self, value: Any, annotation: Any, place: str) -> Any:
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if hasattr(origin, "__value__"):  # From NumPy 2.5, NDArray is a `type` alias.
            return self._decode(value, origin.__value__, place)
        if origin is UnionType:  # Always some kinds, or None.
            return None if value is None else self._instance(value, annotation, place)
        if origin is tuple:
            items = enumerate(value)
            return tuple(self._decode(item, arguments[0], f"{place}/{i}") for i, item in items)
        if origin is np.ndarray:
            stored = np.frombuffer(_read(self.members, place), _DTYPES[value["dtype"]])
            return stored.reshape(value["shape"]).astype(value["dtype"])
        if origin in (int, float, bool, str, Literal):
            allowed = {float: (int, float), Literal: (str,)}.get(origin, (origin,))
            require(type(value) in allowed, f"{place} has the wrong type")
            return value
        return self._instance(value, origin, place)

    def _instance(self, value: Any, wanted: Any, place: str) -> Any:
        require(issubclass(KINDS.get(value["kind"], object), wanted), f"{place} is of a wrong kind")
        cls = KINDS[value["kind"]]
        hints, (names, optional) = get_type_hints(cls), _field_names(cls)
        lacking = {each.name for each in fields(cls) if each.metadata.get("added")} - value.keys()
        names = [name for name in names if name not in lacking]
        require(value.keys() == {"kind", *names}, f"{place} has the wrong fields")
        for key in optional:
            if f"{place}/{key}" in self.members.namelist():
                names, value = [*names, key], value | {key: {"dtype": "float32", "shape": [-1]}}
        return cls(**{key: self._decode(value[key], hints[key], f"{place}/{key}") for key in names})


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as members:
            index = json.loads(_read(members, _INDEX))
            if (version := index["hepclass_format"]) > FORMAT:
                raise InputError(
                    f"{path} is in model format {version}, which is newer than the format "
                    f"{FORMAT} that this hepclass reads. Upgrade hepclass."
                )
            require(version == FORMAT, f"there is no format {version}")
            yield Archive(members, index)
    except _SIGNS_OF_DAMAGE as error:
        cause = f"missing or unknown: {error.args[0]}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is damaged, or is not a hepclass model file ({cause})."
        ) from error


def _read(members: zipfile.ZipFile, name: str) -> bytes:
    """Members are never compressed, so a small file cannot unpack into a huge one."""
    require(members.getinfo(name).compress_type == zipfile.ZIP_STORED, f"{name} is compressed")
    return members.read(name)
