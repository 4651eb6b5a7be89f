"""Which samples `reweight` reads, and what each is for."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from hepclass.analysis.context import Analysis
from hepclass.config.data import DataSettings, FriendSettings, Role, SampleSettings
from hepclass.config.fakes import Subtraction
from hepclass.config.reweight import ControlSample, ReweightSettings
from hepclass.config.schema import Config
from hepclass.errors import InputError, nearest, require_known

FOLDER = "reweight"
_CONTROL_SAMPLES = {"simulation": "control_simulation", "target": "control_data"}


@dataclass(frozen=True, kw_only=True)
class Reweighting(Analysis):
    """An analysis without the weights that are to be learnt, and with any control samples."""

    ordinary: list[str]
    """The samples under `data`, and not the control samples of the `reweight` section."""
    simulation: list[str]
    target: list[str]
    subtracted: list[str]
    applied: list[str]
    """All samples that get weights."""
    categories: list[str]

    @property
    def compared(self) -> list[str]:
        return [*self.simulation, *self.target, *self.subtracted]

    @property
    def may_hold_blind_rows(self) -> bool:
        data, read = self.config.data, [*self.compared, *self.applied]
        return data.reuses_collision_data and any(data.samples[name].from_data for name in read)


def planned(analysis: Analysis) -> Reweighting:
    config, settings = analysis.config, analysis.config.reweight
    data = _beside_peak(config, _without_own_weights(analysis))
    controls = [name for name, each in config.significance.categories.items() if each.control]
    target = _side(data, settings, "target") or _default_target(data, controls)
    roles = {data.samples[name].role for name in target if name in data.samples}
    if config.peak and "data" in roles:
        raise InputError(
            "with `peak`, the collision data are blind. Give a control channel's own `files`.",
            at=("reweight", "target"),
        )
    simulation = _side(data, settings, "simulation") or _default_simulation(data, target, roles)
    if settings.subtract is None:
        backgrounds = (name for name, own in data.samples.items() if own.role == "background")
        subtracted = [name for name in backgrounds if "data" in roles and name not in simulation]
    else:
        subtracted = _named(data, settings.subtract, "subtract")
    applied = list(dict.fromkeys([*simulation, *_named(data, settings.apply_to, "apply_to")]))
    _require_consistent(data, target, subtracted, simulation, applied)
    shared: dict[str, Any] = {
        field.name: getattr(analysis, field.name) for field in fields(Analysis)
    }
    shared["config"] = config.model_copy(update={"data": _with_control_samples(data, settings)})
    return Reweighting(
        **shared,
        ordinary=list(data.samples),
        simulation=simulation,
        target=target,
        subtracted=subtracted,
        applied=applied,
        categories=_categories(settings, controls, needed="data" in roles),
    )


def _beside_peak(config: Config, data: DataSettings) -> DataSettings:
    """No sidebands, which have no cut before `split`. The data select only what is blind."""
    if (peak := config.peak) is None:
        return data
    named = (each for each in config.spectators if isinstance(each, dict))
    mass = next((own[peak.observable] for own in named if peak.observable in own), peak.observable)
    low, high = peak.window or peak.range
    blind = f"({mass}) >= {low!r} && ({mass}) <= {high!r}"
    samples = {
        name: own
        if own.simulated
        else own.model_copy(update={"selection": [*own.selection, blind]})
        for name, own in data.samples.items()
        if not own.from_data
    }
    return data.model_copy(update={"samples": samples})


def _named(data: DataSettings, patterns: Iterable[str], key: str) -> list[str]:
    found: list[str] = []
    for pattern in patterns:
        matches = [
            name
            for name, own in data.samples.items()
            if pattern in (name, own.group) or fnmatchcase(name, pattern)
        ]
        if not matches:
            message = f"there is no sample or group {pattern!r}.{nearest(pattern, data.samples)}"
            raise InputError(message, at=("reweight", key))
        found += matches
    return list(dict.fromkeys(found))


def _side(data: DataSettings, settings: ReweightSettings, key: str) -> list[str]:
    given = getattr(settings, key)
    if not isinstance(given, ControlSample):
        return _named(data, given or (), key)
    if (name := _CONTROL_SAMPLES[key]) in data.samples:
        message = f"these files become the sample {name!r}, so rename the one under `data`."
        raise InputError(message, at=("reweight", key))
    return [name]


def _default_target(data: DataSettings, controls: list[str]) -> list[str]:
    collision = [name for name, own in data.samples.items() if own.role == "data" and controls]
    target = collision or [name for name, own in data.samples.items() if own.from_data]
    if len({data.samples[name].role for name in target}) != 1:
        raise InputError(
            "say what the simulation should match. Under `reweight`, give `target` and "
            "`simulation`, each as a sample's name or as {files: ..., weight: ...}. Collision data "
            "need a category with `control: true`.",
            at=("reweight",),
        )
    return target


def _default_simulation(data: DataSettings, target: list[str], roles: set[Role]) -> list[str]:
    simulated = {
        n: own.role
        for n, own in data.samples.items()
        if own.simulated and n not in target and not isinstance(own, Subtraction)
    }
    wanted = {"background" if role == "data" else role for role in roles}
    chosen = [name for name, role in simulated.items() if role in wanted] or list(simulated)
    if len({simulated[name] for name in chosen}) != 1:
        raise InputError("give `simulation`: the samples to reweight.", at=("reweight",))
    return chosen


def _require_consistent(
    data: DataSettings,
    target: list[str],
    subtracted: list[str],
    simulation: list[str],
    applied: list[str],
) -> None:
    uses = [*target, *subtracted, *simulation]
    for name in uses:
        if uses.count(name) > 1:
            message = f"{name!r} can be only one of `target`, `subtract` and `simulation`."
            raise InputError(message, at=("reweight",))
    for name in [*applied, *subtracted]:
        if name in data.samples and data.samples[name].role == "data":
            raise InputError(
                f"the collision data {name!r} can only be the `target`.", at=("reweight",)
            )


def _categories(settings: ReweightSettings, controls: list[str], *, needed: bool) -> list[str]:
    for name in settings.categories:
        message = f"{name!r} is not a category with `control: true`."
        require_known(name, controls, message, at=("reweight", "categories"))
    if needed and not controls:
        raise InputError(
            "collision data are blind outside the control categories, and weights learnt there "
            "would absorb a signal. Add a category with `control: true` under `significance`.",
            at=("reweight", "target"),
        )
    return settings.categories or (controls if needed else [])


def _with_control_samples(data: DataSettings, settings: ReweightSettings) -> DataSettings:
    """The common cuts and weight move into the samples, so that control samples escape them."""
    samples = {
        name: own.model_copy(
            update={
                "selection": data.selection + own.selection,
                "weight": " * ".join(f"({each})" for each in data.weight_factors(name)) or None,
            }
        )
        for name, own in data.samples.items()
    }
    for key, name in _CONTROL_SAMPLES.items():
        if isinstance(given := getattr(settings, key), ControlSample):
            own = dict(given) | {"friends": given.friends or []}
            samples[name] = SampleSettings(role="signal", from_data=key == "target", **own)
    return data.model_copy(update={"samples": samples, "selection": [], "weight": None})


def _is_own(analysis: Analysis, friend: FriendSettings) -> bool:
    folder = analysis.output.root.resolve() / FOLDER
    paths = (Path(os.path.realpath(analysis.config.data.dir / each)) for each in friend.files)
    return any(path.is_relative_to(folder) for path in paths)


def uses_own_friends(analysis: Analysis) -> bool:
    data = analysis.config.data
    friends = (each for name in data.samples for each in data.file_settings(name).friends or ())
    return any(_is_own(analysis, friend) for friend in friends)


def _without_own_weights(analysis: Analysis) -> DataSettings:
    """The samples as they were before the config made use of the friend files."""
    data, name = analysis.config.data, analysis.config.reweight.name
    factor = re.compile(rf"\s*\*\s*{name}\s*$|^\s*{name}\s*(\*\s*|$)")
    samples = {}
    for sample, own in data.samples.items():
        friends = data.file_settings(sample).friends or []
        others = [each for each in friends if not _is_own(analysis, each)]
        update: dict[str, object] = {"friends": others}
        if len(others) < len(friends):
            update["weight"] = weight = factor.sub("", own.weight or "") or None
            texts = [weight, data.weight, *(data.define | own.define).values()]
            if re.search(rf"\b{name}\b", " ".join(filter(None, texts))):
                update["define"] = own.define | {name: "1"}
        samples[sample] = own.model_copy(update=update)
    return data.model_copy(update={"samples": samples, "friends": None})
