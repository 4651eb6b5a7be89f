"""`apply`: stream inputs through stored models, one output row for each entry."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepclass import __version__
from hepclass.analysis.models.scoring import Scoring, recipe_for, require_calibrated, require_effect
from hepclass.arrays import Columns
from hepclass.commands.apply.columns import OutputColumns
from hepclass.commands.apply.passthrough import ColumnType, common_types, converted, kept_types
from hepclass.commands.apply.summary import AppliedInput, ApplySummary
from hepclass.commands.apply.targets import (
    Target,
    plan_targets,
    require_replaceable,
    require_writable,
)
from hepclass.config.data import FriendSettings
from hepclass.data.readers import Piece, pieces
from hepclass.data.sources import Source, TextLayout, find_sources, with_friends
from hepclass.data.writers import open_writer
from hepclass.engine.executor import Executor, Lazy
from hepclass.engine.progress import Progress
from hepclass.errors import HepclassError, InputError, prefixed
from hepclass.predictors.model_file import load_model


@dataclass(frozen=True, kw_only=True)
class ApplyRequest:
    """The options of `hepclass apply`."""

    models: Sequence[Path]
    inputs: Sequence[str | Path]
    output: Path
    tree: str | None = None
    layout: TextLayout | None = None
    friends: Sequence[FriendSettings] = ()
    keep: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, float] = field(default_factory=dict)
    names: Sequence[str] = ()
    sample: str | None = None
    log_ratio: bool = False
    selection: bool = True
    file_format: str | None = None
    output_tree: str | None = None


class _Rows(NamedTuple):
    """One chunk of output, from the input with this index."""

    input: int
    columns: Columns


def apply(request: ApplyRequest, executor: Executor, progress: Progress) -> ApplySummary:
    # Without the inputs, since it is sent with every task.
    portable = replace(request, models=[path.absolute() for path in request.models], inputs=())
    shared = Lazy(partial(_load, portable))
    outputs = shared.get()
    sources = find_sources(request.inputs, tree=request.tree, layout=request.layout)
    for friend in request.friends:
        sources = with_friends(sources, friend, Path())
    targets = plan_targets(sources, request.output, request.file_format)
    require_writable(targets, sources, request.models)
    _require_usable_tree(request.output_tree, targets)
    kept = _kept_by_target(request.keep, sources, targets, executor)
    outputs.require_distinct(kept[0])

    optional = {name for each in outputs.scorings.values() for name in each.recipe.defaulted}
    work = pieces(sources, [*outputs.read, *kept[0]], executor, optional=optional - kept[0].keys())
    first = list(islice(work, executor.threads))
    threads = executor.threads_each(len(first))
    score = partial(_score, shared, outputs.fingerprints, list(kept[0]), threads)
    stream = _Stream(progress.track(executor.map(score, chain(first, work)), "Scoring"))
    tally = _Tally(outputs)
    for target, types in zip(targets, kept, strict=True):
        _write(target, map(tally.count, stream.before(target.inputs.stop)), outputs, types, request)
    descriptions = {column.name: column.description for column in outputs.columns}
    return ApplySummary(
        models=outputs.fingerprints,
        columns=descriptions | dict.fromkeys(kept[0], "copied from the input"),
        inputs=[tally.of(i, sources[i], target) for target in targets for i in target.inputs],
        warnings=tally.warnings(),
    )


def _load(request: ApplyRequest) -> OutputColumns:
    models = [load_model(path) for path in request.models]
    # Beside a parametrised model, the others need no parameters.
    mixed = any(model.parameters for model in models)
    models = [m.at(request.parameters) if m.parameters or not mixed else m for m in models]
    names = request.names or [model.name for model in models]
    if len(names) != len(models) or not all(names):
        raise InputError(f"give --name once for each model, in order: {len(models)} in all.")
    scorings = {}
    for name, model in zip(names, models, strict=True):
        if name in scorings:
            raise InputError(f"two models are called {name!r}. Give --name once for each.")
        if request.log_ratio:
            require_calibrated(model)
        recipe = recipe_for(model, request.sample, selection=request.selection)
        scorings[name] = Scoring(model, recipe, request.rename)
    require_effect(request.rename, scorings.values())
    return OutputColumns(scorings, request.log_ratio, request.selection)


def _require_usable_tree(name: str | None, targets: Iterable[Target]) -> None:
    if name is None:
        return
    if not any(target.path.suffix.lower() == ".root" for target in targets):
        raise InputError("--output-tree names a TTree, but no ROOT file is written.")
    if not name.isidentifier():
        raise InputError(f"--output-tree {name!r}: use only letters, digits and underscores.")


def _kept_by_target(
    patterns: Sequence[str],
    sources: Sequence[Source],
    targets: Sequence[Target],
    executor: Executor,
) -> list[dict[str, ColumnType]]:
    """The kept columns of each output. That of an empty input gets the types of the others."""
    if not patterns:
        return [{} for _ in targets]
    by_input = list(executor.map(partial(kept_types, patterns), sources))
    known = {name: kind for types in by_input for name, kind in types.items()}
    return [known | common_types(by_input[index] for index in each.inputs) for each in targets]


def _score(
    shared: Lazy[OutputColumns],
    fingerprints: Mapping[str, str],
    keep: Sequence[str],
    threads: int,
    piece: Piece,
) -> _Rows:
    outputs, chunk = shared.get(), piece.load()
    if outputs.fingerprints != fingerprints:  # A remote worker reads the model files for itself.
        raise HepclassError("a model file changed while it was being applied.")
    with prefixed(piece.label):
        computed = outputs.compute(chunk, threads)
    return _Rows(piece.index, computed | {name: chunk.columns[name] for name in keep})


class _Stream:
    """The scored chunks, in order. `before` yields those of the inputs below an index."""

    def __init__(self, chunks: Iterator[_Rows]) -> None:
        self._chunks = chunks
        self._next = next(chunks, None)

    def before(self, stop: int) -> Iterator[_Rows]:
        while self._next is not None and self._next.input < stop:
            yield self._next
            self._next = next(self._chunks, None)


def _write(
    target: Target,
    chunks: Iterable[_Rows],
    outputs: OutputColumns,
    kept: Mapping[str, ColumnType],
    request: ApplyRequest,
) -> None:
    template = {column.name: np.empty(0, column.dtype) for column in outputs.columns}
    template |= {name: kind.empty() for name, kind in kept.items()}
    mark = {
        "version": __version__,
        "models": outputs.fingerprints,
        "rename": dict(request.rename),
        "origin": target.origin,
        **({"parameters": dict(request.parameters)} if request.parameters else {}),
    }
    tree = request.output_tree or "scores"
    with open_writer(target.path, template, tree=tree, mark=mark) as write:
        for _, columns in chunks:
            copies = {name: converted(name, columns[name], kind) for name, kind in kept.items()}
            write({**columns, **copies})
        require_replaceable(target)  # Another job may have put a file there meanwhile.


class _Tally:
    """Counts of the written, selected and unscored entries."""

    def __init__(self, outputs: OutputColumns) -> None:
        self._scores = list(outputs.scorings)
        self._outside = {
            name: "are outside all its bins, or " if each.model.per_bin else ""
            for name, each in outputs.scorings.items()
        }
        self._flags = {
            each.model: each.name for each in outputs.columns if each.field == "selected"
        }
        self._entries = Counter[int]()
        self._selected = Counter[tuple[int, str]]()
        self._unscored = Counter[str]()

    def count(self, rows: _Rows) -> _Rows:
        self._entries[rows.input] += len(rows.columns[self._scores[0]])
        for model, flag in self._flags.items():
            self._selected[rows.input, model] += int(rows.columns[flag].sum())
        for name in self._scores:
            self._unscored[name] += int(np.isnan(rows.columns[name]).sum())
        return rows

    def of(self, index: int, source: Source, target: Target) -> AppliedInput:
        counts = {model: self._selected[index, model] for model in self._flags}
        return AppliedInput(
            input=source.name if source.tree is None else f"{source.name}:{source.tree}",
            output=str(target.path),
            entries=self._entries[index],
            selected=min(counts.values()) if len(set(counts.values())) == 1 else None,
            selected_by_model=counts if len(counts) > 1 else {},
        )

    def warnings(self) -> list[str]:
        return [
            f"{name!r} is NaN in {count:,} entries: they {self._outside[name]}fail the selection "
            "and have an infinite feature or no valid fold, or the score that the model copies is "
            "missing."
            for name, count in self._unscored.items()
            if count
        ]
