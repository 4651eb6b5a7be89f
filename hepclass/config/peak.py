"""The `peak` section: a peak over a smooth background, which the data's sidebands show."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, model_validator

from hepclass.config.base import ExpressionText, OneOrMore, Settings, invalid_setting
from hepclass.config.data import DataSettings
from hepclass.config.significance import SignificanceSettings
from hepclass.config.split import SplitSettings

ShapeName = Literal["gaussian", "crystal_ball", "double_crystal_ball", "voigtian"]
Family = Literal["exponential", "power_law", "polynomial"]

_FUNCTION = re.compile(r"(exponential|power_law|polynomial)[ _:]*(\d)?")


class BackgroundChoice(NamedTuple):
    """None leaves the family or the order to the data."""

    family: Family | None = None
    order: int | None = None


def background_choice(text: str) -> BackgroundChoice:
    """
    >>> [tuple(background_choice(text)) for text in ("exponential", "polynomial", "polynomial 2")]
    [('exponential', 1), ('polynomial', None), ('polynomial', 2)]
    """
    if text == "auto":
        return BackgroundChoice()
    if not (found := _FUNCTION.fullmatch(text)):
        raise ValueError(
            f"{text!r} is no background function: write auto, exponential, power_law, "
            "or a polynomial with its order, such as polynomial2"
        )
    usual = None if found[1] == "polynomial" else 1
    return BackgroundChoice(cast(Family, found[1]), int(found[2]) if found[2] else usual)


def _function_text(value: Any) -> Any:
    """`{polynomial: 2}` is `polynomial2`."""
    if isinstance(value, dict):
        value = " ".join(f"{family}{order}" for family, order in value.items())
    if isinstance(value, str):
        background_choice(value)
    return value


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("give two numbers, the lower first")
    return ends


_Ends = Annotated[tuple[float, float], AfterValidator(_ordered)]
_FunctionText = Annotated[
    str, BeforeValidator(_function_text, json_schema_input_type=str | dict[str, int])
]


class PeakSettings(Settings):
    """A search for a peak. The data's sidebands are the background, in training and in the fit."""

    observable: ExpressionText
    """The mass: a column, a spectator or an expression."""
    range: _Ends
    """The range that is fitted."""
    window: _Ends | None = None
    """The part of the range that is blind. Default: about ±3σ of the simulated peak."""
    train_sidebands: Literal["both", "upper", "lower"] = "both"
    """The sidebands to train on. The fit always uses both."""
    signal: Literal["auto", ShapeName] = "auto"
    """The peak's shape: the simplest that fits the simulation."""
    background: _FunctionText = "auto"
    """All functions compete. Or `exponential`, `power_law`, `polynomial2` and so on."""
    score_categories: Annotated[int, Field(ge=1, le=5)] = 3
    """The most categories of the score. 1 is a single cut."""
    mean_error: NonNegativeFloat | None = None
    """The uncertainty of the peak's position. Default: 0.2 of its width."""
    width_error: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The relative uncertainty of the peak's width."""
    scan_step: Annotated[float, Field(ge=0.1)] = 0.5
    """In a scan: the distance between tested masses, in peak widths."""
    checked_features: OneOrMore[str] = []
    """Features that follow the observable, but that you have shown to be harmless."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        low, high = self.range
        if self.window and not low < self.window[0] < self.window[1] < high:
            message = "the window must lie inside `range`, with a sideband on each side."
            raise invalid_setting(message, "window")
        if background_choice(self.background).family == "power_law" and low <= 0:
            raise invalid_setting("a power law needs a `range` above 0.", "background")
        return self


# The settings that do not change which events and features a model is trained on.
FIT_SETTINGS = (
    "signal",
    "background",
    "score_categories",
    "mean_error",
    "width_error",
    "scan_step",
)


def sideband_sample(data_sample: str) -> str:
    """The name of the background sample that `peak` makes from a data sample."""
    return f"{data_sample}_sidebands"


def with_sideband_samples(config: Any) -> Any:
    """A config as written, with those samples added. `split` gives them their cut."""
    data = config.get("data") if isinstance(config, dict) and config.get("peak") else None
    samples = data.get("samples") if isinstance(data, dict) else None
    if not (data and isinstance(samples, dict)):
        return config
    added = {}
    for name, own in samples.items():
        if isinstance(own, dict) and own.get("role") == "data":
            changes = {"role": "background", "from_data": True, "group": "sidebands", "train": True}
            added[sideband_sample(name)] = own | changes
    if not added:
        raise invalid_setting("`peak` needs a sample with `role: data`.", "data", "samples")
    for name, own in samples.items():
        if name in added or name == "sidebands" or (isinstance(own, dict) and own.get("from_data")):
            message = "`peak` makes the sample of sidebands itself. Remove this one, or rename it."
            raise invalid_setting(message, "data", "samples", name)
    return config | {"data": data | {"samples": samples | added}}


_USED_BY_PEAK = {
    *("cut", "figure_of_merit", "punzi_sigma", "min_effective_events"),
    *("systematics", "candidates", "method", "toys", "inject"),
}


def check_beside_peak(
    data: DataSettings, split: SplitSettings, significance: SignificanceSettings
) -> None:
    """Refuses the settings that a peak analysis would ignore, or be wrong with."""
    if split.fractions:
        message = "`peak` fits all the data, so it needs `folds` and not a three-way split."
        raise invalid_setting(message, "split")
    for name, sample in data.samples.items():
        if sample.role == "data" and sample.weight:
            message = "`peak` counts collision events as they are: remove `weight`."
            raise invalid_setting(message, "data", "samples", name, "weight")
    usual = SignificanceSettings()
    for name, value in significance:
        if name not in _USED_BY_PEAK and value != getattr(usual, name):
            raise invalid_setting(f"`{name}` has no effect with `peak`.", "significance", name)
    if significance.figure_of_merit not in ("asimov", "punzi"):
        message = "with `peak`, the figure of merit is `asimov` or `punzi`."
        raise invalid_setting(message, "significance", "figure_of_merit")


def check_scanned_peak(peak: PeakSettings, data: DataSettings) -> None:
    if len(data.points[0].values) > 1:
        raise invalid_setting("`peak` scans one of the signals' `parameters`, not two.", "peak")
    for name in {"window", "train_sidebands"} & peak.model_fields_set:
        message = f"a scanned peak has no sidebands, and its whole range is blind: remove `{name}`."
        raise invalid_setting(message, "peak", name)
