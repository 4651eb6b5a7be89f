"""`export CONFIG`: hand the headline fit's templates over to another fitter."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.status import outdated_models
from hepclass.arrays import group_by_key
from hepclass.commands.export import handover_notes as notes
from hepclass.commands.export.summary import ExportedFit, HandOverSummary
from hepclass.commands.significance.stage import STAGE, current_result
from hepclass.commands.significance.stored_templates import load_templates
from hepclass.commands.significance.summary import Hypothesis, SignificanceSummary
from hepclass.errors import HepclassError, InputError
from hepclass.export.destination import write_export
from hepclass.export.handover.configs import cabinetry_config, trexfitter_config
from hepclass.export.handover.datacard import datacard
from hepclass.export.handover.legal_names import LegalNames, different_names
from hepclass.export.handover.negative_yields import without_negative_yields
from hepclass.export.handover.root_file import root_file
from hepclass.export.handover.templates import FitTemplates, Setup
from hepclass.files import require_folders_above
from hepclass.stats.fitting import FitError
from hepclass.stats.inference import discovery

# Not NAME.root, which `text2workspace.py NAME.txt` would overwrite.
_ROOT_ENDINGS = {"combine": ".shapes.root", "histograms": ".histograms.root"}
# By format, the ending of each text file and what writes it.
_TEXTS: dict[str, dict[str, Callable[[FitTemplates, Setup], str]]] = {
    "combine": {".txt": datacard},
    "histograms": {".cabinetry.yml": cabinetry_config, ".trexfitter.config": trexfitter_config},
}


class FitCase(NamedTuple):
    model: str
    signal: str | None
    result: Hypothesis

    @property
    def label(self) -> str:
        return f"{self.model}, {self.signal}" if self.signal else self.model


def hand_over(
    analysis: Analysis, format_name: str, folder: Path
) -> tuple[HandOverSummary, HepclassError | None]:
    """Write every fit that has templates. The error is for the others, to be raised afterwards."""
    notes_path = folder / notes.file_name(format_name)
    require_folders_above(notes_path)
    if folder.suffix in (".txt", ".root") and not folder.is_dir():
        raise InputError(f"the output {folder} must be a folder: each fit has several files.")
    summary = _significance(analysis)
    cases = [case for name in analysis.model_names for case in _cases(summary, name)]
    missing = _missing(summary, cases)
    cases = [case for case in cases if case.result.templates]
    if missing and not cases:
        raise missing
    fits = [
        load_templates(analysis.output.path(str(case.result.templates)), case.result.regions)
        for case in cases
    ]
    analysis.output.require_unchanged(STAGE.name, analysis.relied_on[STAGE.name])
    names = LegalNames.for_fits(fits)
    stems = different_names((case.label for case in cases), lambda stem: [stem.lower()])
    files, exported = dict[Path, bytes](), []
    pairs = zip(cases, fits, strict=True)
    for case, given in analysis.progress.track(pairs, "Writing templates", len(cases)):
        stem = folder / stems[case.label]
        own, described = _export_fit(case, given, names, format_name, stem, summary.unblinded)
        files |= own
        exported.append(described)
    done = HandOverSummary(
        format=format_name,
        unblinded=summary.unblinded,
        fits=exported,
        renamed={
            kind: changed
            for kind, own in names._asdict().items()
            if (changed := {old: new for old, new in own.items() if old != new})
        },
        notes=str(notes_path),
    )
    others = [folder / notes.file_name(name) for name in _TEXTS if name != format_name]
    done = done.model_copy(update={"warnings": list(notes.warnings(done, others))})
    write_export(files, notes_path, notes.notes_text(done))
    return done, missing


def _export_fit(
    case: FitCase,
    given: FitTemplates,
    names: LegalNames,
    format_name: str,
    stem: Path,
    unblinded: bool,
) -> tuple[dict[Path, bytes], ExportedFit]:
    channels, transfers = zip(*map(without_negative_yields, given.channels), strict=True)
    fit, result = names.applied_to(replace(given, channels=list(channels))), case.result
    setup = Setup(
        stem.name,
        stem.name + _ROOT_ENDINGS[format_name],
        notes.comments(case.label, fit, unblinded=unblinded),
        _largest_mu(result),
        {names.parameters[name]: _largest_factor(result, name) for name in given.free},
    )
    texts = _TEXTS[format_name].items()
    files = {stem.with_suffix(end): write(fit, setup).encode() for end, write in texts}
    files[stem.with_name(setup.root_file)] = root_file(fit)
    return files, ExportedFit(
        model=case.model,
        signal=case.signal,
        files=list(map(str, files)),
        method=result.method,
        asymptotic_z=result.observed_asymptotic_z if unblinded else result.asymptotic_z,
        exported_z=_exported_z(fit, observed=unblinded),
        largest_mu=setup.largest_mu,
        without_data=[each.name for each in fit.channels if each.data is None],
        negative_yields=[each for own in transfers for each in own],
    )


def _significance(analysis: Analysis) -> SignificanceSummary:
    """A stored result is only current if it is as blind as this command."""
    if analysis.config.peak:
        raise InputError(
            "a `peak` analysis is fitted with functions, so it has no templates to export. "
            "`hepclass apply` writes the scores, with which another fitter can select events.",
            at=("peak",),
        )
    if untrained := outdated_models(analysis):
        raise InputError(
            f"{', '.join(untrained)} in {analysis.output.root} must be trained first. Run "
            f"`hepclass train {analysis.config_path}`. If you give it -o DIR or --set, then give "
            "`export` --results DIR and the same --set."
        )
    with suppress(InputError):  # With --model, the other models need not be trained.
        if stored := replace(analysis, model_names=tuple(analysis.config.models)).stored(STAGE):
            return stored
    return current_result(analysis)


def _cases(summary: SignificanceSummary, model: str) -> Iterator[FitCase]:
    result = summary.models[model]
    if not result.scan:  # A scan's own result repeats one of its points.
        yield FitCase(model, None, result)
    yield from (FitCase(model, signal, each) for signal, each in (result.signals or {}).items())


def _missing(summary: SignificanceSummary, cases: list[FitCase]) -> HepclassError | None:
    if not (lacking := [case for case in cases if not case.result.templates]):
        return None
    labels = group_by_key((case.result.failure, case.label) for case in lacking)
    refused = summary.not_normalised or any(case.model in summary.refusals for case in lacking)
    lines = (f"no templates for {'; '.join(own)}: {why}" for why, own in labels.items())
    return (InputError if refused else HepclassError)("\n".join(lines))


def _exported_z(fit: FitTemplates, *, observed: bool) -> float:
    model = fit.likelihood()
    counts = np.concatenate([each.observed for each in fit.channels])
    try:
        return discovery(model, model.dataset(counts) if observed else model.asimov(1.0)).z
    except FitError:
        return math.nan


def _largest_mu(result: Hypothesis) -> float:
    limits = (each for each in (result.expected_limit, result.observed_limit) if each)
    return _with_room(
        *(mu for each in limits for mu in (each.asymptotic_limit, *each.asymptotic_bands))
    )


def _largest_factor(result: Hypothesis, name: str) -> float:
    fits = (each for each in (result.expected_fit, result.observed_fit) if each)
    found = (each.parameters[name] for each in fits if name in each.parameters)
    return _with_room(*(each.value + 3 * each.error for each in found))


def _with_room(*values: float) -> float:
    """An upper bound that no fit comes near."""
    return float(math.ceil(2 * max([5.0, *filter(math.isfinite, values)])))
