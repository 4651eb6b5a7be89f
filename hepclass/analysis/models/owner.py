"""Each model file belongs to the config that made it, and no other config may replace it."""

import os
from pathlib import Path

from hepclass.analysis.context import Analysis
from hepclass.analysis.models import keys
from hepclass.errors import InputError


def owner(analysis: Analysis, name: str) -> list[str]:
    """For a model's record: the config that has it, or else this one."""
    path = _other_owner(analysis, name) or analysis.config_path.resolve()
    return [str(path), os.path.relpath(path, analysis.output.root.resolve())]


def claim(analysis: Analysis, name: str) -> None:
    """Take over a current model whose config was renamed or is not known."""
    unit = keys.model_unit(name)
    record = analysis.output.record(unit)
    if not any(map(Path.is_file, _places(analysis, record.owner))) and os.access(
        analysis.output.root, os.W_OK
    ):
        analysis.output.amend(unit, record, owner=owner(analysis, name))


def require_own(analysis: Analysis, name: str) -> None:
    """Configs may share a model as long as they agree on how it is trained."""
    if (other := _other_owner(analysis, name)) is None:
        return
    for unit, key in (
        (keys.model_unit(name), keys.model_key(analysis, name)),
        (keys.fold_unit(name, 0), keys.training_key(analysis, name)),
    ):
        record = analysis.output.record(unit)
        if record.fingerprint == key.fingerprint and record.marks == list(key.marks):
            return
    raise InputError(
        f"{analysis.output.path(keys.model_file(name))} belongs to another config, {other}, which "
        f"trains {name!r} differently. Choose another output folder with -o, or give the model "
        "another name. To replace it, delete that model file first.",
        at=("models", name),
    )


def _other_owner(analysis: Analysis, name: str) -> Path | None:
    places = _places(analysis, analysis.output.record(keys.model_unit(name)).owner)
    if analysis.config_path.resolve() in places:
        return None
    if not analysis.output.path(keys.model_file(name)).exists():
        return None
    return next((place for place in reversed(places) if place.is_file()), None)


def _places(analysis: Analysis, recorded: list[str]) -> list[Path]:
    """Where the config is now, if the output folder was moved without it or with it."""
    return [(analysis.output.root.resolve() / each).resolve() for each in recorded]
