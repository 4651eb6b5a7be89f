"""What the user of an export must know, in words."""

from hepclass import __version__
from hepclass.commands.export.summary import ExportSummary
from hepclass.export.subject import ExportedModel
from hepclass.folds import LARGEST_FLOAT32_INTEGER


def fold_rule(subject: ExportedModel) -> str:
    rule = subject.model.recipe.rule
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
        f"h = 0, h = mix(h xor word) for each of: {', '.join(subject.fold_inputs)}. The word of a "
        f"float, or of an integer within ±{LARGEST_FLOAT32_INTEGER}, is its bits as a float32; "
        "that of a larger integer is mix(integer)."
    )


def missing_values(subject: ExportedModel, *, nan: bool, trees_only: bool) -> str:
    by_text: dict[str, list[str]] = {}
    for index in subject.incomplete if trees_only else range(len(subject.inputs)):
        own = (subject.finite_sentinels if trees_only else subject.sentinels)[index]
        if text := " or ".join(str(value).removesuffix(".0") for value in own):
            by_text.setdefault(text, []).append(subject.inputs[index])
    if not trees_only and list(by_text.values()) == [subject.inputs]:
        return f"Pass NaN or {next(iter(by_text))} for a missing value."
    stand_in = "; ".join(
        f"{text} for a missing {', '.join(each)}" for text, each in by_text.items()
    )
    if nan:
        return "Pass NaN for a missing value" + (f", or {stand_in}." if stand_in else ".")
    if stand_in:
        return f"Pass {stand_in}. The other features must never be missing."
    return "No feature may be missing, as none was in training."


def offsets(subject: ExportedModel, *, takes_doubles: bool) -> str:
    inputs = zip(subject.recipe.recipe.inputs.values(), subject.offsets, strict=True)
    advice = (
        f"Compute {', '.join(text for text, offset in inputs if offset)} in double precision, and "
        "only then round to float: without the subtraction, float would merge the values."
    )
    return advice + " But `score_event` takes the values unshifted, and subtracts." * takes_doubles


def notes_text(summary: ExportSummary) -> str:
    """The summary as plain text, to stay with the files."""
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
