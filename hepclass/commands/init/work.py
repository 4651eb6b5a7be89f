"""Choosing the weight, the id and the features, and writing the config."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hepclass.commands.init import choices
from hepclass.commands.init.request import InitRequest
from hepclass.commands.init.samples import choose_samples, sources_of
from hepclass.commands.init.summary import InitSummary, SampleChoice
from hepclass.commands.init.survey import Survey
from hepclass.commands.init.text import config_text
from hepclass.data.bookkeeping import WEIGHT, bookkeeping, by_name
from hepclass.data.formats.base import Column, Reader
from hepclass.data.readers import first_with_columns
from hepclass.data.suspects import diagnose
from hepclass.engine.executor import Executor
from hepclass.errors import InputError
from hepclass.expressions.expression import parse
from hepclass.expressions.sentinels import copied_names
from hepclass.files import write_text
from hepclass.urls import with_variables

# First items of lists are added until there are this many features, but always this many lists.
_TARGET_FEATURES, _MIN_LISTS = 100, 40
_SPARE_LIST = "one list of many; to use it, write an item such as [0], Max$ or Sum$"


def init(request: InitRequest, path: Path, executor: Executor) -> InitSummary:
    if path.exists():
        raise InputError(f"{path} exists already. Remove it, or choose another name with -o.")
    warnings: list[str] = []
    samples = choose_samples(request, warnings)
    sources = {name: sources_of(request, sample.files) for name, sample in samples.items()}
    readers = {name: reader for name in samples if (reader := first_with_columns(sources[name]))}
    simulated = [reader for name, reader in readers.items() if samples[name].role != "data"]
    weight = request.weight or _guess_weight(simulated, warnings)
    shared = _common_columns(list(readers.values()))
    left_out = _unusable_columns(request, weight, simulated, shared)
    variables = _variables(shared, left_out)
    one_table = all(len(sources[k]) == 1 and len(each.parts) <= 2 for k, each in readers.items())
    id_columns = choices.id_columns(shared, one_table=one_table)
    ids = {name: choices.first_value(name, shared[name]) for name in id_columns}
    survey = Survey(variables, list(ids.values()))
    for name, sample in samples.items():
        survey.add(sample, sources[name], executor)
    rejected, sentinels = _findings(survey)
    if len(rejected) == len(variables):
        reasons = "; ".join(f"{k!r}: {v}" for k, v in list((rejected | left_out).items())[:8])
        raise InputError(f"no column can serve as a feature. {reasons}")
    if survey.partial:
        warnings.append("The samples are large, so the choices are based on their first part.")
    ids = {name: text for name, text in ids.items() if text in survey.ids}
    event_id = [name if shared[name].kind == "number" else text for name, text in ids.items()]
    summary = InitSummary(
        config=str(path),
        samples=_without_secrets(samples, warnings),
        weight=weight,
        event_id=event_id if survey.ids_are_distinct else [],
        missing=sentinels,
        infinities_are_missing=survey.infinite,
        features={name: text for name, text in variables.items() if name not in rejected},
        left_out=rejected | left_out,
        warnings=warnings,
    )
    write_text(path, config_text(summary, request, path))
    return summary


def _without_secrets(
    samples: Mapping[str, SampleChoice], warnings: list[str]
) -> dict[str, SampleChoice]:
    variables: dict[tuple[str, str], str] = {}
    public = {
        name: own.model_copy(update={"files": [with_variables(f, variables) for f in own.files]})
        for name, own in samples.items()
    }
    if variables:
        warnings.append(
            f"Before you run this config, set {', '.join(variables.values())} in the environment. "
            "Each stands for a part of a URL under `files` that may be secret."
        )
    return public


def _common_columns(readers: Sequence[Reader]) -> dict[str, Column]:
    return {
        name: column
        for reader in readers[:1]
        for name, column in reader.columns.items()
        if all((theirs := other.column(name)) and theirs.kind == column.kind for other in readers)
    }


def _guess_weight(simulated: Sequence[Reader], warnings: list[str]) -> str | None:
    columns = _common_columns(simulated)
    everywhere = dict.fromkeys(name for reader in simulated for name in reader.names)
    chosen = next(iter(choices.weight_columns(columns)), None)
    if others := [name for name in everywhere if by_name(name) == WEIGHT and name != chosen]:
        choice = f"{chosen!r} was used as the weight" if chosen else "No weight was chosen"
        warnings.append(
            f"{choice}, but there is also {', '.join(map(repr, others[:8]))}. Check `weight`."
        )
    return None if chosen is None else choices.first_value(chosen, columns[chosen])


def _unusable_columns(
    request: InitRequest,
    weight: str | None,
    simulated: Sequence[Reader],
    shared: Mapping[str, Column],
) -> dict[str, str]:
    """The columns that cannot be features, with the reason."""
    in_weight = parse(weight or "1").columns
    everywhere = dict.fromkeys(name for reader in simulated for name in reader.names)
    bookkeeping_reasons = bookkeeping(everywhere, simulated)
    unusable = {}
    for reader in simulated:
        reader.require(in_weight)
        for name, column in reader.columns.items():
            reasons = (
                name == request.label and "the label",
                name in in_weight and WEIGHT,
                bookkeeping_reasons.get(name),
                choices.is_variation(name) and "a systematic variation",
                name not in shared and "not in every sample",
                column.fault and "unreadable",
                column.kind not in ("number", "list") and "not a number",
            )
            if reason := next(filter(None, reasons), None):
                unusable[name] = reason
    return unusable


def _variables(shared: Mapping[str, Column], left_out: dict[str, str]) -> dict[str, str]:
    """Names and expressions. Lists beyond the limit are added to `left_out`."""
    usable = [name for name in shared if name not in left_out]
    lists = choices.kinematic_first([name for name in usable if shared[name].kind == "list"])
    room = max(_MIN_LISTS, _TARGET_FEATURES - len(usable) + len(lists))
    left_out |= dict.fromkeys(lists[room:], _SPARE_LIST)
    variables = {
        name + "[0]" * (shared[name].kind == "list"): choices.first_value(name, shared[name])
        for name in usable
        if name not in left_out
    }
    mostly_lists = len(lists) > _MIN_LISTS or len(lists) == len(usable)
    return variables | (choices.multiplicities(lists[:room], shared) if mostly_lists else {})


def _findings(survey: Survey) -> tuple[dict[str, str], dict[str, list[float]]]:
    """The variables whose values rule them out, and the sentinels in the others' columns."""
    signal, background = (survey.rows[role].matrix() for role in ("signal", "background"))
    if not (len(signal) and len(background)):
        raise InputError(f"the {'background' if len(signal) else 'signal'} files have no events.")
    rejected, sentinels = {}, {}
    diagnoses = diagnose(signal, background, survey.ranges)
    for (name, text), found in zip(survey.variables.items(), diagnoses, strict=True):
        column = next(copied_names(parse(text).tree), None)
        if found.gives_label_away:
            rejected[name] = "gives the label away"
        elif found.constant and name not in survey.needs_offset:
            rejected[name] = "constant"
        elif found.sentinels and column:
            sentinels[column] = found.sentinels
    return rejected, sentinels
