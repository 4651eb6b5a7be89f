"""The `data` section: the samples, their files, selection and weights."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

from hepclass.config.base import (
    ExpressionText,
    OneOrMore,
    Settings,
    invalid_setting,
    text_stands_for,
)
from hepclass.config.points import Point, label_of, outside

Role = Literal["signal", "background", "data"]
_Sentinels = OneOrMore[Annotated[float, Field(allow_inf_nan=True)]]


def delimiter_of(text: str) -> str:
    """The character that a delimiter's name stands for. A space means any white space."""
    character = {"tab": "\t", "\\t": "\t", "whitespace": " "}.get(text, text)
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise ValueError("a delimiter is one plain character, `tab` or `whitespace`")
    return character


class FriendSettings(Settings):
    """Further columns for the same entries, in another tree or other files."""

    files: OneOrMore[str] = []
    """One per file of the sample, in order. Default: the sample's own."""
    tree: str | None = None
    """The friend's tree; optional when its files have one."""
    alias: str | None = None
    """Its columns are also `ALIAS.column`. Default: its tree's name."""

    @model_validator(mode="after")
    def _has_files_or_tree(self) -> Self:
        if not self.files and self.tree is None:
            raise invalid_setting("a friend needs `files`, `tree` or both.")
        return self


FriendOrTree = Annotated[FriendSettings, text_stands_for("tree", FriendSettings)]


class SumOfWeightsSettings(Settings):
    """Where each ROOT file records its sum of generator weights before any selection."""

    tree: str | None = None
    """A metadata tree, such as `Runs`."""
    branch: str | None = None
    """Its branch to add up, such as `genEventSumw`."""
    histogram: str | None = None
    """A histogram, instead of a tree."""
    bin: NonNegativeInt | str | None = None
    """Its bin: a label, or a number from 1."""

    @model_validator(mode="after")
    def _is_tree_or_histogram(self) -> Self:
        given = {name for name, value in self if value is not None}
        if given not in ({"tree", "branch"}, {"histogram", "bin"}):
            raise invalid_setting("give either `tree` and `branch`, or `histogram` and `bin`.")
        return self


class CorrectionSettings(Settings):
    """One correction in a correctionlib file, simple or compound."""

    file: str
    """The path or URL of a `.json` or `.json.gz` file."""
    name: str | None = None
    """The correction; optional when the file has one."""


def _file_and_name(value: Any) -> Any:
    """`file.json:name`, like `file.root:tree`."""
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"(.*\.json(?:\.gz)?):(.+)", value)
    return {"file": found[1], "name": found[2]} if found else {"file": value}


def _function_name(name: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w*", name):
        raise ValueError(
            f"{name!r} is called in expressions: start with a letter, and use only letters, "
            "digits and _"
        )
    return name


_Corrections = dict[
    Annotated[str, AfterValidator(_function_name)],
    Annotated[
        CorrectionSettings,
        BeforeValidator(_file_and_name, json_schema_input_type=CorrectionSettings | str),
    ],
]


class LumiMaskSettings(Settings):
    """The certified luminosity blocks."""

    files: Annotated[OneOrMore[str], Field(min_length=1)]
    """Paths, globs or URLs. A block passes if any lists it."""
    run: ExpressionText = "run"
    """The column with the run number."""
    block: ExpressionText = "luminosityBlock"
    """The column with the luminosity block."""


_MaskOrFiles = Annotated[
    LumiMaskSettings,
    BeforeValidator(
        lambda value: {"files": value} if isinstance(value, str | list) else value,
        json_schema_input_type=LumiMaskSettings | str | list[str],
    ),
]


class FileSettings(Settings):
    """How files are read. What a sample sets replaces the common setting."""

    tree: str | None = None
    """The tree or RNTuple to read; optional when a file has one."""
    friends: OneOrMore[FriendOrTree] | None = None
    """Friend trees: the name of a tree in the same files, or `files`, `tree` and `alias`."""
    delimiter: Annotated[str, AfterValidator(delimiter_of)] | None = None
    """Text files: one character, `tab` or `whitespace`. Default: detected."""
    columns: list[str] | None = None
    """Text files without a header: the columns' names."""
    skip_rows: NonNegativeInt | None = None
    """Text files: lines to ignore at the top."""
    decimal: Literal[".", ","] | None = None
    """Text files: the decimal mark. Default: `.`."""


def _parameter_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(f"{name!r}: start with a letter, and use only letters, digits and _")
    return name


class SampleSettings(FileSettings):
    """One simulated process, or collision data."""

    role: Role
    """`signal`, `background`, or `data` for collision data."""
    files: Annotated[OneOrMore[str], Field(min_length=1)]
    """Paths, globs, URLs, `file.root:tree`, or text files that list them."""
    selection: OneOrMore[ExpressionText] = []
    """Cuts added to the common ones."""
    train_selection: OneOrMore[ExpressionText] = []
    """Cuts added to the common `train_selection`."""
    weight: ExpressionText | None = None
    """A factor on the common weight; for collision data and `from_data`, the whole weight."""
    define: dict[str, ExpressionText] = {}
    """Aliases that add to or replace the common ones."""
    corrections: _Corrections = {}
    """Corrections that add to or replace the common ones."""
    scale: PositiveFloat | None = None
    """A constant factor on the weight."""
    total_yield: PositiveFloat | None = Field(default=None, alias="yield")
    """The sum of weights after selection, to which the sample is scaled."""
    cross_section: PositiveFloat | None = None
    """In pb. Weights are scaled by cross_section × luminosity / sum_of_weights."""
    luminosity: PositiveFloat | None = None
    """In pb⁻¹; replaces the common one."""
    sum_of_weights: PositiveFloat | SumOfWeightsSettings | None = None
    """The sum of generator weights before any selection, or where the files record it."""
    group: str | None = None
    """Its process in tables, plots and systematics."""
    class_name: str | None = Field(default=None, alias="class")
    """The sample's class in multiclass training."""
    parameters: Annotated[
        dict[Annotated[str, AfterValidator(_parameter_name)], float], Field(max_length=2)
    ] = {}
    """A signal's place in a scan, such as `{mX: 600}`."""
    from_data: bool = False
    """Sideband or sWeighted data used as a class: the common weight is not applied."""
    invert: OneOrMore[ExpressionText] = []
    """For `from_data`: the cuts of the common `selection` that its events fail, as fakes do."""
    subtract: OneOrMore[str] = []
    """With `invert`: simulated samples or groups whose events in this region are taken off."""
    train: bool = True
    """Whether models train on this sample. It is scored either way."""
    deduplicate: bool = False
    """Keep only the first row of each `event_id`."""

    @property
    def simulated(self) -> bool:
        return self.role != "data" and not self.from_data

    @model_validator(mode="after")
    def _has_one_normalisation(self) -> Self:
        ways = {"scale": self.scale, "yield": self.total_yield, "cross_section": self.cross_section}
        given = [name for name, value in ways.items() if value is not None]
        if len(given) > 1:
            raise invalid_setting(f"give only one of `{given[0]}` and `{given[1]}`.", given[1])
        if given and self.role == "data":
            raise invalid_setting(
                f"collision data are counted as they are: remove `{given[0]}`.", given[0]
            )
        if self.from_data and self.cross_section is not None:
            raise invalid_setting("a `from_data` sample has no cross section.", "cross_section")
        for name in ("luminosity", "sum_of_weights"):
            if getattr(self, name) is not None and self.cross_section is None:
                raise invalid_setting(f"`{name}` has no effect without `cross_section`.", name)
        return self

    @model_validator(mode="after")
    def _data_are_not_trained_on(self) -> Self:
        values = self.from_data, self.class_name, self.train_selection
        for name, value in zip(("from_data", "class", "train_selection"), values, strict=True):
            if value and self.role == "data":
                raise invalid_setting(
                    f"`{name}` is for a sample whose role is signal or background.", name
                )
        return self


class DataSettings(FileSettings):
    """The input files, and what is common to all samples."""

    dir: Path = Path()
    """Where `files` are."""
    selection: OneOrMore[ExpressionText] = []
    """One cut, or a list that makes a cut flow."""
    train_selection: OneOrMore[ExpressionText] = []
    """Cuts that limit what is trained on. All selected events are scored."""
    weight: ExpressionText | None = None
    """The weight of simulated events."""
    luminosity: PositiveFloat | None = None
    """In pb⁻¹, for samples with a `cross_section`."""
    sum_of_weights: SumOfWeightsSettings | None = None
    """For `cross_section`: where files record their sum of generator weights."""
    event_id: OneOrMore[str] = []
    """The columns that identify an event, and so fix its fold."""
    missing: _Sentinels | dict[str, _Sentinels] = []
    """Values that stand for "missing": `{btag: [-1], "Jet_*": [-999]}`, or one list for all."""
    define: dict[str, ExpressionText] = {}
    """Aliases for use in any expression."""
    corrections: _Corrections = {}
    """Functions from correctionlib files: `NAME: file.json.gz:name`."""
    lumi_mask: _MaskOrFiles | None = None
    """Golden JSON files, for collision data and `from_data` samples."""
    balance: Literal["classes", "samples"] = "classes"
    """`samples` gives each signal sample equal weight in training."""
    samples: dict[str, SampleSettings]
    """The samples, by name."""

    @property
    def reuses_collision_data(self) -> bool:
        """Whether there are both collision data to test, and a class made from data."""
        samples = self.samples.values()
        return any(s.from_data for s in samples) and any(s.role == "data" for s in samples)

    @property
    def points(self) -> list[Point]:
        """The hypotheses of a scan, in the order of their parameters; none if it is no scan."""
        signals = {name: own for name, own in self.samples.items() if own.parameters}
        order = list(next(iter(signals.values())).parameters) if signals else []
        members: dict[str, list[str]] = {}
        for name, own in signals.items():
            members.setdefault(label_of({k: own.parameters[k] for k in order}), []).append(name)
        points = []
        for label, names in members.items():
            group = signals[names[0]].group or names[0]
            alone = names == [name for name, own in signals.items() if (own.group or name) == group]
            title = group if alone else names[0] if len(names) == 1 else label
            values = {key: signals[names[0]].parameters[key] for key in order}
            points.append(Point(title, values, names, any(signals[n].train for n in names)))
        return sorted(points, key=lambda point: list(point.values.values()))

    def with_sample(self, name: str, **changes: object) -> Self:
        """The same settings, with some of one sample's replaced."""
        changed = self.samples[name].model_copy(update=changes)
        return self.model_copy(update={"samples": self.samples | {name: changed}})

    def file_settings(self, sample: str) -> FileSettings:
        """The common settings for reading files, with those that a sample replaces."""
        own = self.samples[sample]
        values = {
            name: getattr(self if getattr(own, name) is None else own, name)
            for name in FileSettings.model_fields
        }
        return FileSettings.model_construct(**values)

    def weight_factors(self, sample: str) -> list[str]:
        """The expressions whose product is a sample's weight before normalisation."""
        own = self.samples[sample]
        factors = (self.weight if own.simulated else None, own.weight)
        return [factor for factor in factors if factor is not None]

    @model_validator(mode="after")
    def _samples_have_what_they_need(self) -> Self:
        for name, sample in self.samples.items():
            if sample.deduplicate and not self.event_id:
                message = "`deduplicate` needs `data.event_id` to know which rows are one event."
                raise invalid_setting(message, "samples", name, "deduplicate")
            for key in ("luminosity", "sum_of_weights"):
                if sample.cross_section and not (getattr(sample, key) or getattr(self, key)):
                    message = f"`cross_section` needs `{key}`, in this sample or under `data`."
                    raise invalid_setting(message, "samples", name, "cross_section")
        return self

    @model_validator(mode="after")
    def _groups_are_processes(self) -> Self:
        members: dict[str, str] = {}
        for name, sample in self.samples.items():
            other = members.setdefault(sample.group or name, name)
            if self.samples[other].role != sample.role:
                message = f"{name!r} and {other!r} are in one group, but have different roles."
                raise invalid_setting(message, "samples", name)
            same_name = self.samples.get(sample.group or name, sample)
            if sample.group and same_name.group not in (None, sample.group):
                message = f"{sample.group!r} is also the name of a sample in another group."
                raise invalid_setting(message, "samples", name, "group")
        return self

    @model_validator(mode="after")
    def _has_both_classes(self) -> Self:
        for role in ("signal", "background"):
            if not any(s.role == role and s.train for s in self.samples.values()):
                raise invalid_setting(f"no sample to train on has the role {role!r}.", "samples")
        return self

    @model_validator(mode="after")
    def _parameters_agree(self) -> Self:
        first = next((name for name, own in self.samples.items() if own.parameters), None)
        if first is None:
            return self
        names = self.samples[first].parameters.keys()
        for name, own in self.samples.items():
            if own.role != "signal" and own.parameters:
                message = "only a signal has `parameters`. The others are scored at every point."
                raise invalid_setting(message, "samples", name, "parameters")
            if own.role == "signal" and own.parameters.keys() != names:
                message = (
                    f"all signals of a scan need the same `parameters`: {first!r} has "
                    f"{', '.join(names)}, but {name!r} has {', '.join(own.parameters) or 'none'}."
                )
                raise invalid_setting(message, "samples", name)
        points = self.points
        trained = [point.values for point in points if point.trained]
        for point in points:
            if not point.trained and (problem := outside(point.values, trained)):
                message = f"{problem}. A model can only interpolate: train on this sample too."
                raise invalid_setting(message, "samples", point.samples[0], "train")
        return self
