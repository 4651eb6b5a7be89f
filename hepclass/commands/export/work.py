"""The `export` stage: a model file in, files for another runtime out."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from hepclass.commands.apply.scoring import recipe_for
from hepclass.commands.export import notes
from hepclass.commands.export.summary import ExportedFile, ExportSummary
from hepclass.errors import InputError
from hepclass.export import tmva
from hepclass.export.cpp.fold_rule import fold_statements
from hepclass.export.cpp.header import fold_header
from hepclass.export.destination import destination, write_export
from hepclass.export.formats import FORMATS, Format
from hepclass.export.names import identifier
from hepclass.export.probes import probe_table
from hepclass.export.subject import ExportContent, ExportedModel, UnsupportedError
from hepclass.predictors.model_file import load_model, load_probes

_LARGE_BYTES = 50 * 10**6


def export(
    model_path: Path,
    format_name: str,
    output: Path,
    *,
    missing_as: float | None = None,
    sample: str | None = None,
) -> ExportSummary:
    model, form = load_model(model_path), FORMATS[format_name]
    recipe = recipe_for(model, sample, selection=False)
    folder, stem, suffix = destination(output, model.name, form.suffixes)
    subject = ExportedModel(model, recipe, identifier(stem), missing_as, *load_probes(model_path))
    if missing_as is not None:
        _require_unused(subject, missing_as)

    documents = _documents(subject, format_name)
    folds = range(len(documents)) if len(documents) > 1 else [None]
    paths = [folder / f"{stem}{'' if fold is None else f'_fold{fold}'}{suffix}" for fold in folds]
    files = {path: document.content for path, document in zip(paths, documents, strict=True)}
    probes, notes_path, header = (
        folder / f"{stem}_{format_name}_{ending}"
        for ending in ("probes.csv", "notes.txt", "fold.h")
    )
    files[probes] = probe_table(subject, nan=form.takes_nan)
    namespace = f"{subject.name}_{format_name}"
    if not form.holds_fold_rule and (rule := fold_header(subject, namespace)):
        files[header] = rule

    spectator = {name: recipe.recipe.spectators[name] for name in [model.spectator] if name}
    summary = ExportSummary(
        model=model.name,
        format=format_name,
        fingerprint=model.fingerprint,
        files=[
            ExportedFile(name=path.name, path=str(path), fold=fold, score=document.score)
            for path, fold, document in zip(paths, folds, documents, strict=True)
        ],
        probes=str(probes),
        notes=str(notes_path),
        fold_header=str(header) if header in files else None,
        features=dict(zip(subject.inputs, recipe.recipe.inputs.values(), strict=True)),
        spectator=spectator,
        define=recipe.recipe.define,
        fold_rule=notes.fold_rule(subject),
        instructions=list(
            _instructions(subject, form, probes, header if header in files else None)
        ),
        warnings=list(_warnings(subject, form, files)),
    )
    write_export(files, notes_path, notes.notes_text(summary))
    return summary


def _require_unused(subject: ExportedModel, stand_in: float) -> None:
    taken = subject.is_sentinel(subject.probe_features).any(axis=0)
    if taken.any():
        raise InputError(
            f"--missing-as {stand_in:g} is a real value of {subject.inputs[taken.argmax()]}. "
            "Choose a number that no feature takes."
        )


def _documents(subject: ExportedModel, format_name: str) -> list[ExportContent]:
    model, form = subject.model, FORMATS[format_name]
    try:
        if not model.folds:
            raise UnsupportedError("its score is a column that your files already have.")
        documents = form.documents(subject)
        if not form.takes_nan:
            tmva.require_stand_in(subject)
    except UnsupportedError as reason:
        raise InputError(
            f"the {model.type} model {model.name!r} cannot be exported as {format_name}: {reason}"
        ) from None
    return documents


def _instructions(
    subject: ExportedModel, form: Format, probes: Path, header: Path | None
) -> Iterator[str]:
    yield form.usage
    yield notes.missing_values(subject, nan=form.takes_nan, trees_only=form.trees_only)
    if subject.offsets.any():
        yield notes.offsets(subject, takes_doubles=form.holds_fold_rule)
    if subject.model.classes:
        yield f"The classes are, in order: {', '.join(subject.model.classes)}."
    if not form.holds_fold_rule and len(subject.model.folds) > 1:
        yield "Score each event with the file of its own fold: the other files were trained on it."
    if not (form.holds_fold_rule and fold_statements(subject)):
        yield notes.fold_rule(subject)
    if header:
        yield f"{header.name} has that rule in C++, and `hepclass apply` writes it as `fold`."
    yield f"Check your code against the scores in {probes.name}: they should agree to 1e-5."


def _warnings(subject: ExportedModel, form: Format, files: Mapping[Path, bytes]) -> Iterator[str]:
    if form.holds_fold_rule and not fold_statements(subject):
        yield "The fold rule is more than arithmetic on numbers, so you must pass the fold."
    if (size := max(map(len, files.values()))) > _LARGE_BYTES:
        yield f"A file of {size / 1e6:.0f} MB will be slow to load or compile."
