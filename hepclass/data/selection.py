"""One sample's selected events, chunk by chunk: nominal for `split`, or under a variation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from hepclass.arrays import Bools, Columns, Floats, Ints
from hepclass.config.data import DataSettings, SumOfWeightsSettings
from hepclass.config.fakes import Subtraction
from hepclass.config.systematics import Variation
from hepclass.data.consistency import consistent, default_advice
from hepclass.data.duplicates import deduplicated, exact_identity
from hepclass.data.event_weight import EventWeight
from hepclass.data.formats.base import Chunk, NoColumnError, take
from hepclass.data.labels import LabelCheck
from hepclass.data.normalisation import known_scale
from hepclass.data.readers import Piece, pieces
from hepclass.data.replacements import Replacements
from hepclass.data.selected import FIRST_ROWS, CutFlow, Selected
from hepclass.data.sources import Source, sample_sources
from hepclass.engine.executor import Executor
from hepclass.errors import InputError, prefixed, require_known
from hepclass.expressions.expression import Expression, defaulted_columns, passes_all
from hepclass.expressions.missing import check_sentinels, declaration
from hepclass.folds import LARGEST_FLOAT32_INTEGER
from hepclass.recipe import Assignment, CompiledRecipe, Recipe, columns_read

_FIRST_FILES = 20


def stream_sample(
    data: DataSettings,
    sample: str,
    recipe: Recipe,
    executor: Executor,
    *,
    scale: float,
    variation: Variation | None = None,
    extra: Iterable[str] = (),
    defaulted: Iterable[str] = (),
) -> Iterator[Selected]:
    """A sample's events in the order of the store, with the raw columns named in `extra`.

    `recipe` is the sample's own and `scale` its nominal factor, both from the split's summary.
    Folds are always the nominal ones. Varied files keep the nominal factor too, unless they
    record their own sum of generator weights.
    """
    files = _varied_files(data, sample, variation)
    if variation and variation.reads_other_tables and not recipe.event_id:
        raise InputError(
            f"varied files or trees need `data.event_id`: without it, the events of {sample!r} "
            "cannot be given their nominal folds."
        )
    sources = varied_sources(data, sample, variation)
    own = data.samples[sample]
    recorded = isinstance(own.sum_of_weights or data.sum_of_weights, SumOfWeightsSettings)
    if files and own.cross_section and recorded:
        scale = known_scale(data, sample, sources, executor) or scale
    weights = data.weight_factors(sample)
    selector = Selector(
        recipe,
        weights=[*weights, variation.weight] if variation and variation.weight else weights,
        scale=scale,
        replacements=variation.columns if variation else {},
        extra=tuple(extra),
        defaulted=frozenset(defaulted),
    )
    return selected_chunks(data, sample, sources, selector, executor)


def selected_chunks(
    data: DataSettings,
    sample: str,
    sources: Sequence[Source],
    selector: "Selector",
    executor: Executor,
) -> Iterator[Selected]:
    try:
        work = pieces(sources, selector.columns, executor, optional=selector.optional)
        chunks = executor.map(selector, consistent(work, data, sample))
        yield from deduplicated(chunks) if data.samples[sample].deduplicate else chunks
    except InputError as error:
        advice = default_advice(data, error.name) if isinstance(error, NoColumnError) else ""
        raise InputError(f"sample {sample!r}: {error}{advice}", at=error.at) from error


def varied_sources(data: DataSettings, sample: str, variation: Variation | None) -> list[Source]:
    if variation is None:
        return sample_sources(data, sample)
    files = _varied_files(data, sample, variation)
    return sample_sources(data, sample, files=files, tree=variation.tree, friends=variation.friends)


def _varied_files(data: DataSettings, sample: str, variation: Variation | None) -> list[str] | None:
    files = variation.files if variation else None
    if not isinstance(files, dict):
        return files
    if isinstance(own := data.samples[sample], Subtraction):
        sample = own.source
    require_known(sample, files, f"the variation has no files for {sample!r}.")
    return files[sample]


@dataclass(frozen=True)
class Selector:
    """The task that reads a piece and turns it into selected events."""

    recipe: Recipe
    weights: Sequence[str] = ()
    scale: float = 1.0
    train_selection: Sequence[str] | None = None
    """None when no event is trained on."""
    replacements: Mapping[str, str] = field(default_factory=dict)
    extra: Sequence[str] = ()
    defaulted: frozenset[str] = frozenset()
    """Those of `extra` that have a default wherever they are used."""
    digests: bool = False
    """Whether the workers should already hash the features, which the audit will ask for."""
    labels: LabelCheck | None = None

    @cached_property
    def _compiled(self) -> CompiledRecipe:
        return self.recipe.compile()

    @cached_property
    def _weight(self) -> EventWeight:
        return EventWeight(self.weights, self.recipe)

    @cached_property
    def _replacements(self) -> Replacements:
        return Replacements(self.replacements, self._compiled)

    @cached_property
    def _train_cuts(self) -> list[Expression]:
        return [self._compiled.parse(text) for text in self.train_selection or ()]

    @cached_property
    def _after_cuts(self) -> frozenset[str]:
        return self._compiled.variable_columns.union(columns_read(self._train_cuts), self.extra)

    @property
    def columns(self) -> frozenset[str]:
        """Every raw column to read."""
        compiled = self._compiled
        cuts = compiled.selection_columns | compiled.fold_columns | self._weight.columns
        return cuts | self._after_cuts | self._replacements.columns

    @property
    def optional(self) -> frozenset[str]:
        """The columns that a file may lack."""
        own = (
            defaulted_columns(self._train_cuts) | self._weight.defaulted | self._compiled.defaulted
        )
        return (own | self.defaulted) - self._replacements.columns

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __call__(self, piece: Piece) -> Selected:
        chunk = piece.load()
        with prefixed(piece.label):
            selected = self._select(piece, chunk)
            suspects = np.isinf(selected.ranges.low) | np.isinf(selected.ranges.high)
            features = zip(self.recipe.features, selected.feature_columns, strict=True)
            doubtful = dict(compress(features, suspects))
            require_finite(doubtful, selected.spectators, selected.entry, self.recipe)
        if self.digests:
            _ = selected.digest
        return selected

    def _select(self, piece: Piece, chunk: Chunk) -> Selected:
        compiled = self._compiled
        varied = self._replacements.applied(chunk.columns, chunk.length)
        if self.labels:
            used = [*compiled.selection, *self._train_cuts, *self._weight.factors]
            self.labels.refuse_near_misses(used, varied, chunk.start)
            self.labels.refuse_gaps(compiled.selection, varied, chunk.start)
        weight = self._weight.times(
            np.full(chunk.length, piece.traits.weight), varied, chunk.length
        )
        passed, cut_flow = _apply_cuts(compiled.selection, varied, weight)
        entry = np.flatnonzero(passed)
        n = len(entry)
        rows = slice(None) if n == chunk.length else entry
        self._weight.require_finite(weight[rows], varied, entry, chunk.start)
        if compiled.event_id:
            _check_ids(chunk, compiled.fold_columns)
        columns = rows_of(varied, self._after_cuts, rows)
        nominal = rows_of(chunk.columns, compiled.fold_columns, rows)
        identity, fold, validation = identities(compiled, nominal, n)
        trainable = passes_all(self._train_cuts, columns, n) & (self.train_selection is not None)
        by_cuts = check_sentinels(compiled.selection, varied, chunk.length, self._weight.factors)
        return Selected(
            source=piece.index,
            entry=entry + chunk.start,
            columns={name: columns[name] for name in self.extra},
            feature_columns=compiled.feature_values(columns, n),
            spectators=compiled.spectator_values(columns, n),
            weight=weight[rows] * self.scale,
            identity=identity,
            fold=fold,
            validation=validation,
            trainable=trainable,
            cut_flow=cut_flow,
            sentinel_columns=by_cuts | check_sentinels(self._train_cuts, columns, n),
            first_rows=self._first_rows(columns, trainable) if piece.index < _FIRST_FILES else {},
        )

    def _first_rows(self, columns: Columns, trainable: Bools) -> dict[str, Floats]:
        rows, compiled = np.flatnonzero(trainable)[:FIRST_ROWS], self._compiled
        if not len(rows):
            return {}
        first = rows_of(columns, compiled.feature_columns, rows)
        return {name: each.values(first, len(rows)) for name, each in compiled.features.items()}


def require_finite(
    features: Mapping[str, Any], spectators: Mapping[str, Any], entry: Ints, recipe: Recipe
) -> None:
    for kind, variables in (("feature", features), ("spectator", spectators)):
        for name, values in variables.items():
            if len(bad := np.flatnonzero(np.isinf(values))):
                infinities = {f"{kind}:*": [np.inf, -np.inf]}
                raise InputError(
                    f"the {kind} {name!r} is infinite (or too large for float32) at entry "
                    f"{entry[bad[0]]}. Cut such events in `selection`, or declare "
                    f"`{declaration(recipe.missing, infinities)}` under `data`."
                )


def identities(compiled: CompiledRecipe, columns: Columns, n: int) -> Assignment:
    """From the nominal columns. Unlike the hash behind the folds, the identity is exact."""
    assigned = compiled.assign(columns, n)
    ids = [each.exact(columns, n) for each in compiled.event_id]
    return assigned._replace(identity=exact_identity(ids)) if ids else assigned


def _check_ids(chunk: Chunk, names: Iterable[str]) -> None:
    """A gap turns a column of integers into floats, and so would move its events to other folds."""
    for name in names:
        values = chunk.columns[name]
        if isinstance(values, np.ndarray) and values.dtype == np.float64:
            gaps = np.isnan(values)
            if gaps.any() and (np.abs(values) > LARGEST_FLOAT32_INTEGER).any():
                entry = chunk.start + int(gaps.argmax())
                raise InputError(f"the id column {name!r} has no value at entry {entry}.")


def rows_of(columns: Columns, names: Iterable[str], rows: Ints | slice) -> Columns:
    return take({name: columns[name] for name in names}, rows)


def _apply_cuts(
    cuts: Sequence[Expression], columns: Columns, weight: Floats
) -> tuple[Bools, CutFlow]:
    passed = np.ones(len(weight), bool)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = [(len(weight), weight.sum())]
        for cut in cuts:
            passed &= cut.mask(columns, len(weight))
            steps.append((int(np.count_nonzero(passed)), np.where(passed, weight, 0).sum()))
    events, sums = zip(*steps, strict=True)
    return passed, CutFlow(np.array(events), np.array(sums))
