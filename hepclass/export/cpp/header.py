"""A whole model, or its fold rule alone, as one header."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from hepclass import __version__, folds
from hepclass.export.cpp import literals
from hepclass.export.cpp.fold_rule import fold_statements
from hepclass.export.cpp.predictors import fold_function
from hepclass.export.names import identifiers
from hepclass.export.subject import ExportContent, ExportedModel
from hepclass.files import digest


def documents(subject: ExportedModel) -> list[ExportContent]:
    parts = [fold_function(scorer, index) for index, scorer in enumerate(subject.model.folds)]
    ids = subject.fold_inputs if fold_statements(subject) else ["fold"]
    spectator = [subject.model.spectator] if subject.model.spectator else []
    features = identifiers(subject.recipe.features, taken=["fold", "score"])
    call = f"hepclass_{subject.name}::score_event({', '.join([*features, *spectator, *ids])})"
    return [ExportContent(_render(subject, subject.name, parts), call)]


def fold_header(subject: ExportedModel, name: str) -> bytes | None:
    """`hepclass_NAME::fold`, for the formats that have a file per fold."""
    return _render(subject, name, []) if fold_statements(subject) else None


def _render(subject: ExportedModel, name: str, parts: Sequence[str]) -> bytes:
    environment = Environment(
        loader=PackageLoader("hepclass.export", "cpp"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(comment=literals.comment, string=literals.string)
    fold_body = fold_statements(subject)
    arguments = [
        f"float(x{index} - {literals.number(float(offset))})" if offset else f"float(x{index})"
        for index, offset in enumerate(subject.offsets)
    ]
    sentinels = {
        "feature_sentinels": literals.array("sentinels", subject.sentinel_table.T),
        "spectator_sentinels": literals.array("spectator_sentinels", subject.spectator_sentinels),
    }
    text = environment.get_template("header.h.j2").render(
        version=__version__,
        subject=subject,
        model=subject.model,
        recipe=subject.recipe.recipe,
        n_features=len(subject.inputs),
        namespace=f"hepclass_{name}",
        # Two different models of one name then fail to compile, instead of one hiding the other.
        guard=f"HEPCLASS_{name}_{digest([parts, fold_body, sentinels, arguments])[:16]}",
        parts=parts,
        arguments=arguments,
        fold_body=fold_body,
        **sentinels,
        golden=f"{folds.GOLDEN:#x}u",
        multipliers=[f"{multiplier:#x}u" for multiplier in folds.MIX_MULTIPLIERS],
        nan_bits=f"{folds.FLOAT32_NAN_BITS:#x}u",
        largest_small=folds.LARGEST_FLOAT32_INTEGER,
    )
    return text.encode()
