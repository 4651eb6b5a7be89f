"""`export`: write a model file in the format of another runtime."""

from collections.abc import Mapping
from pathlib import Path

from hepclass.analysis.models.scoring import recipe_for
from hepclass.commands.export import notes
from hepclass.commands.export.summary import ExportedFile, ExportSummary
from hepclass.config.points import label_of
from hepclass.errors import InputError
from hepclass.export.cpp.fold_rule import fold_statements
from hepclass.export.cpp.header import fold_header
from hepclass.export.destination import destination, write_export
from hepclass.export.exported_model import ExportContent, ExportedModel, UnsupportedError
from hepclass.export.formats import FORMATS
from hepclass.export.names import identifier
from hepclass.export.probes import probe_table
from hepclass.predictors.model_file import load_model, load_probes


def export(
    model_path: Path,
    format_name: str,
    output: Path,
    *,
    missing_as: float | None = None,
    sample: str | None = None,
    parameters: Mapping[str, float] | None = None,
) -> ExportSummary:
    model, file_format = load_model(model_path).at(parameters or {}), FORMATS[format_name]
    recipe = recipe_for(model, sample, selection=False)
    folder, stem, suffix = destination(output, model.name, file_format.suffixes)
    exported = ExportedModel(model, recipe, identifier(stem), missing_as, *load_probes(model_path))
    if missing_as is not None and (taken := exported.is_sentinel(exported.probe_features)).any():
        feature = exported.inputs[taken.any(axis=0).argmax()]
        raise InputError(
            f"--missing-as {missing_as:g} is a real value of {feature}. "
            "Choose a number that no feature takes."
        )

    contents = _contents(exported, format_name)
    folds = range(len(contents)) if len(contents) > 1 else [None]
    paths = [folder / f"{stem}{'' if fold is None else f'_fold{fold}'}{suffix}" for fold in folds]
    files = {path: each.content for path, each in zip(paths, contents, strict=True)}
    probes = folder / f"{stem}_{format_name}_probes.csv"
    notes_path = folder / f"{stem}_{format_name}_notes.txt"
    files[probes] = probe_table(exported, nan=file_format.takes_nan)
    header = None
    if not file_format.holds_fold_rule and fold_statements(exported):
        header = folder / f"{stem}_{format_name}_fold.h"
        files[header] = fold_header(exported, f"{exported.name}_{format_name}")

    spectator = {name: recipe.recipe.spectators[name] for name in model.spectators}
    summary = ExportSummary(
        model=model.name,
        format=format_name,
        fingerprint=model.fingerprint,
        files=[
            ExportedFile(name=path.name, path=str(path), fold=fold, score=each.score)
            for path, fold, each in zip(paths, folds, contents, strict=True)
        ],
        probes=str(probes),
        notes=str(notes_path),
        fold_header=str(header) if header else None,
        features=dict(zip(exported.inputs, recipe.recipe.inputs.values(), strict=True)),
        spectator=spectator,
        define={name: str(each) for name, each in recipe.recipe.define.items()},
        fold_rule=notes.fold_rule(exported),
        instructions=[
            *([f"These scores are for {label_of(parameters)} only."] if parameters else []),
            *notes.instructions(exported, file_format, probes, header),
        ],
        warnings=list(notes.warnings(exported, file_format, files)),
    )
    write_export(files, notes_path, notes.notes_text(summary))
    return summary


def _contents(exported: ExportedModel, format_name: str) -> list[ExportContent]:
    model = exported.model
    try:
        if not model.folds:
            raise UnsupportedError("its score is a column that your files already have.")
        return FORMATS[format_name].contents(exported)
    except UnsupportedError as reason:
        raise InputError(
            f"the {model.type} model {model.name!r} cannot be exported as {format_name}: {reason}"
        ) from None
