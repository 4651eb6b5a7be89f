"""The instructions and warnings that come with an export."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from hepclass import __version__
from hepclass.commands.export.summary import ExportSummary
from hepclass.export.cpp.fold_rule import fold_statements
from hepclass.export.exported_model import ExportedModel
from hepclass.export.formats import Format
from hepclass.folds import LARGEST_FLOAT32_INTEGER

_LARGE_BYTES = 50 * 10**6


def instructions(
    exported: ExportedModel, file_format: Format, probes: Path, header: Path | None
) -> Iterator[str]:
    yield file_format.usage
    yield _missing_values(exported, file_format)
    if exported.offsets.any():
        yield _offsets(exported, takes_doubles=file_format.holds_fold_rule)
    if exported.model.classes:
        yield f"The classes are, in order: {', '.join(exported.model.classes)}."
    if not file_format.holds_fold_rule and len(exported.model.folds) > 1:
        yield "Score each event with the file of its own fold: the other files were trained on it."
    if not (file_format.holds_fold_rule and fold_statements(exported)):
        yield fold_rule(exported)
    if header:
        yield f"{header.name} has that rule in C++, and `hepclass apply` writes it as `fold`."
    yield f"Check your code against the scores in {probes.name}: they should agree to 1e-5."


def warnings(
    exported: ExportedModel, file_format: Format, files: Mapping[Path, bytes]
) -> Iterator[str]:
    if file_format.holds_fold_rule and not fold_statements(exported):
        yield "The fold rule cannot be translated to C++, so you must pass the fold."
    if (size := max(map(len, files.values()))) > _LARGE_BYTES:
        yield f"A file of {size / 1e6:.0f} MB will be slow to load or compile."


def fold_rule(exported: ExportedModel) -> str:
    rule = exported.model.recipe.rule
    if rule.expression is not None:
        return f"fold = {rule.expression}"
    if rule.fractions is None:
        outcome = f"fold = floor({rule.n_folds} u)"
    else:
        train, validation, _ = rule.fractions
        outcome = (
            f"One model scores all events. Those with u < {train} trained it, those with "
            f"u < {train + validation} validated it, and the rest are for testing"
        )
    return (
        f"{outcome}. Here u = (mix(h xor {rule.seed}) >> 11) / 2^53, mix is SplitMix64, and from "
        f"h = 0, h = mix(h xor word) for each of: {', '.join(exported.fold_inputs)}. The word of a "
        f"float, or of an integer within ±{LARGEST_FLOAT32_INTEGER}, is its bits as a float32; "
        "that of a larger integer is mix(integer)."
    )


def _missing_values(exported: ExportedModel, file_format: Format) -> str:
    trees_only = file_format.trees_only
    by_text: dict[str, list[str]] = {}
    for index in exported.sometimes_missing if trees_only else range(len(exported.inputs)):
        own = (exported.finite_sentinels if trees_only else exported.sentinels)[index]
        if text := " or ".join(str(value).removesuffix(".0") for value in own):
            by_text.setdefault(text, []).append(exported.inputs[index])
    if not trees_only and list(by_text.values()) == [exported.inputs]:
        return f"Pass NaN or {next(iter(by_text))} for a missing value."
    values = "; ".join(f"{text} for a missing {', '.join(each)}" for text, each in by_text.items())
    if file_format.takes_nan:
        return "Pass NaN for a missing value" + (f", or {values}." if values else ".")
    if values:
        return f"Pass {values}. The other features must never be missing."
    return "No feature may be missing, because none was missing in training."


def _offsets(exported: ExportedModel, *, takes_doubles: bool) -> str:
    inputs = zip(exported.recipe.recipe.inputs.values(), exported.offsets, strict=True)
    advice = (
        f"Compute {', '.join(text for text, offset in inputs if offset)} in double precision, and "
        "only then round to float: without the subtraction, float would merge the values."
    )
    return advice + " But `score_event` takes the values unshifted, and subtracts." * takes_doubles


def notes_text(summary: ExportSummary) -> str:
    """The text of the notes file that is written beside the exported files."""
    lines = [
        f"The model {summary.model!r} as {summary.format}, written by hepclass {__version__}.",
        "",
        "Features, in order:",
        *(f"  {name} = {text}" for name, text in summary.features.items()),
        *(f"Spectator: {name} = {text}" for name, text in summary.spectator.items()),
        *(f"  where {name} = {text}" for name, text in summary.define.items()),
        "",
        *(line for paragraph in summary.instructions for line in (paragraph, "")),
        *(f"{file.name}: score = {file.score}" for file in summary.files),
    ]
    return "\n".join(lines) + "\n"
