"""A whole model, or its fold rule alone, as one header."""

import json
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from hepclass import __version__, folds
from hepclass.export.cpp import literals
from hepclass.export.cpp.fold_rule import fold_statements
from hepclass.export.cpp.predictors import fold_function
from hepclass.export.exported_model import ExportContent, ExportedModel
from hepclass.export.names import identifiers
from hepclass.files import digest


def contents(exported: ExportedModel) -> list[ExportContent]:
    parts = [fold_function(scorer, index) for index, scorer in enumerate(exported.model.folds)]
    ids = exported.fold_inputs if fold_statements(exported) else ["fold"]
    spectators = exported.model.spectators
    features = identifiers(exported.recipe.features, taken=["fold", "score"])
    call = f"hepclass_{exported.name}::score_event({', '.join([*features, *spectators, *ids])})"
    return [ExportContent(_render(exported, exported.name, parts), call)]


def fold_header(exported: ExportedModel, name: str) -> bytes:
    """`hepclass_NAME::fold`, for the formats that have a file per fold."""
    return _render(exported, name, [])


def _render(exported: ExportedModel, name: str, parts: Sequence[str]) -> bytes:
    environment = Environment(
        loader=PackageLoader("hepclass.export", "cpp"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    # As a JSON string, a user's text cannot end or continue a `//` comment.
    environment.filters.update(comment=json.dumps, string=literals.string)
    fold_body = fold_statements(exported)
    arguments = [
        f"float(x{index} - {literals.number(float(offset))})" if offset else f"float(x{index})"
        for index, offset in enumerate(exported.offsets)
    ]
    count = len(exported.model.spectators)
    spectators = [f"spectator{index if count > 1 else ''}" for index in range(count)]
    sentinels = {
        "feature_sentinels": literals.array("sentinels", exported.sentinel_table.T),
        "spectator_sentinels": literals.array(
            "spectator_sentinels", exported.spectator_sentinels.T
        ),
    }
    text = environment.get_template("header.h.j2").render(
        version=__version__,
        exported=exported,
        model=exported.model,
        recipe=exported.recipe.recipe,
        n_features=len(exported.inputs),
        namespace=f"hepclass_{name}",
        # Two different models of one name then fail to compile, instead of one hiding the other.
        guard=f"HEPCLASS_{name}_{digest([parts, fold_body, sentinels, arguments])[:16]}",
        parts=parts,
        arguments=arguments,
        spectators=spectators,
        fold_body=fold_body,
        **sentinels,
        golden=f"{folds.GOLDEN:#x}u",
        multipliers=[f"{multiplier:#x}u" for multiplier in folds.MIX_MULTIPLIERS],
        nan_bits=f"{folds.FLOAT32_NAN_BITS:#x}u",
        largest_small=folds.LARGEST_FLOAT32_INTEGER,
    )
    return text.encode()
