"""Filled variations are kept, so that a changed systematic is the only one to be filled again."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from xxhash import xxh3_128

from hepclass.analysis.models.status import scoring_digests
from hepclass.analysis.scan import PointAnalysis
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import Floats, Ints
from hepclass.commands.significance.stage import STAGE
from hepclass.commands.significance.variation_fill import Sides, VariationFill
from hepclass.data.input_state import InputState
from hepclass.data.selection import varied_sources
from hepclass.data.sources import files_of
from hepclass.engine.fingerprints import non_default_settings
from hepclass.engine.output import STATE
from hepclass.files import atomic_path, digest
from hepclass.stats.layout import Tally
from hepclass.stats.migrations import Migrations
from hepclass.stats.shifts import Shift

FOLDER = f"{STATE}/variations"


def filled_or_kept(
    fill: VariationFill, parameters: Sequence[NuisanceParameter]
) -> dict[str, list[Sides | None]]:
    """As `fill.shifts`. The caller holds the lock of `significance`."""
    if isinstance(fill.collector.analysis, PointAnalysis):  # A scan keeps whole points instead.
        return fill.shifts(parameters)
    analysis, common = fill.collector.analysis, _common_key(fill) if parameters else ""
    folder = analysis.output.path(FOLDER)
    paths = {
        each.name: folder / f"{digest([common, _own_key(fill, each)])}.npz" for each in parameters
    }
    for path in set(folder.glob("*")) - set(paths.values()):
        path.unlink()
    kept = {name: own for name, path in paths.items() if (own := _load(path, name, fill))}
    if kept:
        analysis.progress.note(
            f"Variations of {len(kept)} of {len(paths)} systematics are up to date"
        )
    if not (lacking := [each for each in parameters if each.name not in kept]):
        return kept
    new = fill.shifts(lacking)
    analysis.varied_state.require_unchanged()
    folder.mkdir(exist_ok=True)
    for name, sides in new.items():
        _save(paths[name], sides, fill.factors.doubts.get(name))
    return kept | new


def _common_key(fill: VariationFill) -> str:
    analysis, settings = fill.collector.analysis, fill.collector.plan.settings
    content = xxh3_128()
    for model, layer, layout in fill.views:
        rows = fill.nominal[model, layer].rows
        bins = (each for region in layout.regions for each in (region.edges, region.scores))
        for array in (rows.weight, rows.value, layout.processes.rows, layout.cuts, *bins):
            content.update(np.ascontiguousarray(array).data)
    return digest(
        [
            [STAGE.revision, analysis.split_fingerprint, next(iter(analysis.input_state))],
            [scoring_digests(analysis), [view[:2] for view in fill.views], content.hexdigest()],
            non_default_settings([settings.categories, settings.observable, settings.candidates]),
            [fill.collector.plan.process_samples, fill.collector.plan.groups],
        ]
    )


def _own_key(fill: VariationFill, parameter: NuisanceParameter) -> object:
    analysis, settings = fill.collector.analysis, parameter.settings
    sources = [
        source
        for by_sample in parameter.variations.values()
        for sample, variation in by_sample.items()
        if variation.reads_other_tables
        for source in varied_sources(analysis.config.data, sample, variation)
    ]
    files = InputState(partial(dict, files=files_of(sources)), analysis.output.root)
    variations = {
        label: {sample: each.model_dump_json(exclude_defaults=True) for sample, each in own.items()}
        for label, own in parameter.variations.items()
    }
    treatment = [parameter.categories.tolist(), settings.shape_only, settings.combine]
    return [variations, treatment, files.stamps, next(iter(files))]


def _save(path: Path, by_view: Sequence[Sides | None], doubt: str | None) -> None:
    """Two arrays a view, since each costs time to write: the numbers in a row, and their shapes."""
    arrays = {"doubt": np.array(doubt)} if doubt else {}
    for at, sides in enumerate(by_view):
        if parts := [part for side in sides or () for part in _arrays(side)]:
            arrays[f"values{at}"] = np.concatenate([part.ravel() for part in parts])
            arrays[f"shapes{at}"] = np.array([(*part.shape, -1)[:3] for part in parts])
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _load(path: Path, name: str, fill: VariationFill) -> list[Sides | None] | None:
    """None for a file that is absent or damaged."""
    with (
        suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile),
        np.load(path) as file,
    ):
        if "doubt" in file:
            fill.factors.doubts[name] = str(file["doubt"])
        return [
            _sides(file[f"values{at}"], file[f"shapes{at}"]) if f"values{at}" in file else None
            for at in range(len(fill.views))
        ]
    return None


def _arrays(side: Shift) -> list[Floats]:
    moves = (np.array([each.pair, each.size]) for each in side.migrations)
    return [
        *side.sums,
        *side.noise,
        *moves,
        np.zeros((0, 0)) if side.members is None else side.members,
    ]


def _shift(arrays: Sequence[Floats]) -> Shift:
    sums, noise = Tally(*arrays[:3]), Tally(*arrays[3:6])
    moves = [Migrations(sums.binned.shape[1], m[0].astype(np.intp), m[1]) for m in arrays[6:8]]
    return Shift(sums, noise, moves, arrays[8] if len(arrays[8]) else None)


def _sides(values: Floats, padded: Ints) -> Sides:
    shapes = [shape[shape >= 0] for shape in padded]
    pieces = np.split(values, np.cumsum([shape.prod() for shape in shapes])[:-1])
    parts = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]
    return _shift(parts[: len(parts) // 2]), _shift(parts[len(parts) // 2 :])
