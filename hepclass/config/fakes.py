"""`invert` and `subtract`: a background from the data that fail a cut, less the simulation there.

Both are written out as ordinary samples, so that no command needs to know of them.
"""

from typing import Any

from hepclass.config.base import invalid_setting
from hepclass.config.data import DataSettings, SampleSettings
from hepclass.errors import nearest


class Subtraction(SampleSettings):
    """The simulated events that a `from_data` sample holds too, with negative weights."""

    source: str
    """The simulated sample."""
    taken_from: str


class DataWithFakes(DataSettings):
    inverted: list[str]
    """The cuts that were taken out of `selection`. `apply` still counts them in."""


def with_fakes(data: DataSettings) -> DataSettings:
    """Each inverted cut moves from the common selection to the samples' own."""
    for name, own in data.samples.items():
        _check(data, name, own)
    inverted = [c for c in data.selection if any(c in own.invert for own in data.samples.values())]
    if not inverted:
        return data

    def cuts_of(own: SampleSettings) -> list[str]:
        return [f"!({cut})" if cut in own.invert else cut for cut in inverted] + own.selection

    samples = {
        name: own.model_copy(update={"selection": cuts_of(own), "invert": [], "subtract": []})
        for name, own in data.samples.items()
    }
    for name, own in data.samples.items():
        for source in _subtracted(data, name):
            if (new := f"{source}_in_{name}") in samples:
                message = f"{new!r} is the name of what is subtracted here. Rename that sample."
                raise invalid_setting(message, "samples", name, "subtract")
            samples[new] = _subtraction(data, source, name, cuts_of(own))
    common = [cut for cut in data.selection if cut not in inverted]
    changes: dict[str, Any] = {"selection": common, "samples": samples}
    return DataWithFakes.model_construct(**dict(data) | changes, inverted=inverted)


def _check(data: DataSettings, name: str, own: SampleSettings) -> None:
    for is_wrong, key, message in (
        (own.invert and not own.from_data, "invert", "`invert` needs `from_data: true`."),
        (
            own.subtract and not own.invert,
            "subtract",
            "`subtract` needs `invert`: the cut of `data.selection` that this sample fails.",
        ),
        (own.subtract and own.role != "background", "subtract", "`subtract` is for a background."),
        (
            own.subtract and own.total_yield,
            "yield",
            "a sample with `subtract` takes no `yield`. Put its factor in `weight` or `scale`.",
        ),
    ):
        if is_wrong:
            raise invalid_setting(message, "samples", name, key)
    for cut in own.invert:
        if cut not in data.selection:
            message = f"{cut!r} is not an item of `data.selection`.{nearest(cut, data.selection)}"
            raise invalid_setting(message, "samples", name, "invert")


def _subtracted(data: DataSettings, name: str) -> list[str]:
    simulated = {each: own for each, own in data.samples.items() if own.simulated}
    found, at = list[str](), ("samples", name, "subtract")
    for given in data.samples[name].subtract:
        if not (named := [each for each, own in simulated.items() if given in (each, own.group)]):
            known = [*simulated, *(own.group for own in simulated.values() if own.group)]
            message = f"{given!r} is no simulated sample or group.{nearest(given, known)}"
            raise invalid_setting(message, *at)
        found += named
    for each in found:
        if simulated[each].total_yield:
            raise invalid_setting(
                f"the `yield` of {each!r} is only that of the events that pass the cut. Give it a "
                "`cross_section` or a `scale`.",
                *at,
            )
    return list(dict.fromkeys(found))


def _subtraction(data: DataSettings, source: str, name: str, cuts: list[str]) -> Subtraction:
    own, fakes = data.samples[source], data.samples[name]
    factors = (own.weight, fakes.weight, fakes.scale)
    # A signal's part goes with μ, so it stays in the signal.
    process, label = (own, source) if own.role == "signal" else (fakes, name)
    changes: dict[str, Any] = {
        "selection": cuts + own.selection,
        "weight": " * ".join(["-1", *(f"({each})" for each in factors if each)]),
        "define": fakes.define | own.define,
        "corrections": fakes.corrections | own.corrections,
        "group": process.group or label,
        "class_name": process.class_name,
        "train": False,
    }
    return Subtraction.model_construct(**dict(own) | changes, source=source, taken_from=name)
