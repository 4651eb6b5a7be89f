"""The scored events of a fit: nominal, varied and collision events."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import tee
from typing import NamedTuple

import numpy as np

from hepclass.analysis.agreement import Agreement
from hepclass.analysis.blinding import FileNumbers, visible_data
from hepclass.analysis.candidates import CandidateRows
from hepclass.analysis.categories import SCORE, Assigned, Categories
from hepclass.analysis.collected import Collected, PerRow, Verdicts, joined
from hepclass.analysis.context import Analysis
from hepclass.analysis.evaluator import TopLayer
from hepclass.analysis.fit_plan import FitPlan
from hepclass.analysis.identities import Identities
from hepclass.analysis.models.class_scores import key_of
from hepclass.analysis.scan import read_sample
from hepclass.analysis.scored import (
    ScoredChunk,
    categories_of,
    chunk_scores,
    scored_chunks,
    scoring_models,
)
from hepclass.analysis.stored_rows import TEST, VALIDATION, StoredRows
from hepclass.analysis.subsets import Subset
from hepclass.arrays import Bools, Columns, Floats, Hashes, Ints
from hepclass.config.data import SampleSettings
from hepclass.config.systematics import Variation
from hepclass.data.duplicates import exact_identity
from hepclass.data.events import model_inputs
from hepclass.data.selected import Selected
from hepclass.data.selection import rows_of, varied_sources
from hepclass.data.stretches import Stretch
from hepclass.errors import InputError, blaming
from hepclass.folds import mix
from hepclass.predictors.model import Model
from hepclass.stats.binning import missing_lowest
from hepclass.stats.regions import Binning, Rows


class Counted(NamedTuple):
    """The signal and background rows that count for one model, and the data that may be seen."""

    rows: Rows
    kept: Bools
    """Which of the collected rows `rows` are."""
    data: Rows
    dropped: Ints
    """By sample, the rows that gave way to another candidate."""


def fitted_values(
    binnings: Sequence[Binning],
    verdicts: Verdicts,
    observables: Mapping[str, Floats],
    model: str,
    layer: str | None,
) -> tuple[Floats, Floats]:
    """Each row's score, and what its category is binned in. A `layer` serves the signal regions."""
    value = score = missing_lowest(verdicts.score)
    names = [layer if layer and not each.control else each.observable for each in binnings]
    names = [key if (key := key_of(model, name)) in observables else name for name in names]
    if len(set(names)) == 1 and names[0] != SCORE:
        return score, observables[names[0]]
    for name in set(names) - {SCORE}:
        inside = np.array([*(each == name for each in names), False])[verdicts.category]
        value = np.where(inside, observables[name], value)
    return score, value


def fitted_category(binnings: Sequence[Binning], verdicts: Verdicts) -> Ints:
    """An event without a score counts only in a control region that is not binned in a score."""
    if not (unscored := np.isnan(verdicts.score)).any():
        return verdicts.category
    needs_score = np.array([*(each.needs_score for each in binnings), False])
    return np.where(unscored & needs_score[verdicts.category], -1, verdicts.category)


@dataclass(frozen=True, eq=False)
class Collector:
    analysis: Analysis
    plan: FitPlan
    layers: Mapping[str, TopLayer] = field(default_factory=dict)
    """Discriminants by key, whose values are collected among the observables."""
    _files: FileNumbers = field(default_factory=FileNumbers)
    _before_layers: "Collector | None" = None

    def with_layers(self, layers: Mapping[str, TopLayer]) -> "Collector":
        return Collector(self.analysis, self.plan, layers, self._files, self) if layers else self

    @cached_property
    def samples(self) -> dict[str, SampleSettings]:
        """In the order of `PerRow.sample`."""
        return self.plan.samples | self.analysis.config.data.samples

    @property
    def identities(self) -> Identities:
        return self.plan.identities

    @cached_property
    def models(self) -> dict[str, Model]:
        return self._before_layers.models if self._before_layers else scoring_models(self.analysis)

    @cached_property
    def stored(self) -> StoredRows:
        earlier = self._before_layers
        return earlier.stored if earlier else StoredRows(self.analysis, self.plan)

    @property
    def sees_data(self) -> bool:
        visible = self.analysis.unblind or self.plan.categories.control.any()
        return bool(visible) and len(self.samples) > len(self.plan.samples)

    @cached_property
    def candidates(self) -> CandidateRows:
        """Of the nominal rows."""
        earlier = self._before_layers
        return earlier.candidates if earlier else self._candidate_rows(self.nominal)

    def _candidate_rows(self, events: Collected) -> CandidateRows:
        return CandidateRows(events.rows, list(self.samples.values()), self.identities.unique)

    def counted(self, events: Collected, model: str, layer: str | None = None) -> Counted:
        category = fitted_category(self.plan.binnings, events.verdicts[model])
        score, value = fitted_values(
            self.plan.binnings, events.verdicts[model], events.observables, model, layer
        )
        sample, weight, fold, _, _, _ = events.rows
        candidates = self.candidates if events is self.nominal else self._candidate_rows(events)
        event = candidates.event if self.plan.settings.candidates == "all" else None
        chosen = self._chosen(candidates, score, events.verdicts[model].category)
        is_data = sample >= len(self.plan.samples)
        kept = chosen & (sample >= 0) & ~is_data
        if self.stored.three_way:  # With one model, all the data meet the cut of the test part.
            kept &= fold >= VALIDATION
            fold = np.where(is_data, TEST, fold)
        rows = Rows(sample, weight, score, value, category, fold, event)
        return Counted(
            rows.take(kept),
            kept,
            rows.take(chosen & is_data & (category >= 0)),
            np.bincount(sample[~chosen & (sample >= 0)], minlength=len(self.samples)),
        )

    def keys(self, events: Collected, rows: Ints) -> Hashes:
        """Equal for an event's row under any variation."""
        salts = mix(np.arange(len(self.samples), dtype=np.uint64))
        return np.asarray(events.rows.identity[rows] ^ salts[events.rows.sample[rows]])

    def _chosen(self, candidates: CandidateRows, score: Floats, category: Ints) -> Bools:
        rule = self.plan.settings.candidates
        if rule == "all" or candidates.event is None:
            return np.ones(len(score), dtype=bool)
        by = score if rule == "best" else None
        if self.analysis.unblind or not self.analysis.split.blind_samples:
            return candidates.chosen(by)
        return candidates.chosen_while_blind(by, self.plan.categories.in_control(category))

    @cached_property
    def nominal(self) -> Collected:
        """The stored rows, their rivals, and the data: while blind, those of control categories."""
        data = list(self.samples)[len(self.plan.samples) :] if self.sees_data else []
        with blaming("significance", "categories"):  # The split has read all else.
            seen = [part for name in data for part in self._read(name)]
            if self._before_layers:
                return self._with_layer_values(self._before_layers.nominal, seen)
            rivals = [part for name in self.plan.samples for part in self._rivals(name, None)]
            return self._joined([self._stored(), *rivals, *seen])

    def _with_layer_values(self, events: Collected, data: Sequence[Collected]) -> Collected:
        stored, observables = slice(len(self.stored.events)), dict(events.observables)
        for base in dict.fromkeys(layer.base for layer in self.layers.values()):
            features = self.stored.features(list(self.models[base].recipe.features))
            score, fold = events.verdicts[base].score, events.rows.fold
            for key, layer in self.layers.items():
                if layer.base == base:
                    values = np.full(len(score), np.nan)
                    threads = self.analysis.executor.threads
                    values[stored] = layer.values(features, score[stored], fold[stored], threads)
                    seen = np.concatenate([[], *(part.observables[key] for part in data)])
                    values[len(values) - len(seen) :] = seen
                    observables[key] = values
        return replace(events, observables=observables)

    def varied(self, variations: Mapping[str, Variation]) -> Collected:
        """Some samples, each under its variation, with the other rows that compete with theirs."""
        parts = [part for name, each in variations.items() for part in self._read(name, each)]
        parts += [part for name, each in variations.items() for part in self._rivals(name, each)]
        events = self._joined(parts)
        rows, own = self.nominal.rows, np.isin(list(self.samples), list(variations))
        collision = np.array([not each.simulated for each in self.samples.values()])
        owner = np.maximum(rows.sample, -1 - rows.sample)
        related = np.isin(rows.file, np.unique(events.rows.file))
        related |= collision[owner] & collision[own].any()
        others = np.flatnonzero(related & ~own[owner] & (rows.file >= 0))
        return self._joined([events, self.nominal.take(others)]) if len(others) else events

    def rows_of(self, sample: str) -> Bools:
        return np.asarray(self.nominal.rows.sample == list(self.samples).index(sample))

    def stream(
        self,
        sample: str,
        *,
        extra: Iterable[str] = (),
        variables: bool = False,
    ) -> Iterator[Selected]:
        """A signal or background sample, row for row as in `nominal`, without scores."""
        analysis, recipe = self.analysis, self.analysis.split.recipes[sample]
        chunks = read_sample(
            analysis,
            analysis.config.data,
            sample,
            recipe if variables else recipe.restricted((), ()),
            scale=analysis.split.scale(sample),
            extra=extra,
        )
        return map(Subset(self.stored.folds(sample)).of, chunks)

    @property
    def _class_keys(self) -> list[str]:
        names = self.plan.categories.class_scores
        return [key_of(model, name) for model in self.models for name in names]

    def _joined(self, parts: Sequence[Collected]) -> Collected:
        return joined(parts, [*self.plan.observables, *self.layers, *self._class_keys], self.models)

    def _stored(self) -> Collected:
        """Only the columns of the categories, and ids that the config lacks, need the inputs."""
        stored, ids, analysis = self.stored, self.identities, self.analysis
        events, scores = stored.events, stored.scores(self.models)
        by_key = stored.class_scores(self.models)
        file, identity = np.full(len(events), -1, np.int32), events.identity
        verdicts = {
            name: Verdicts(own, np.zeros(len(own), np.int16)) for name, own in scores.items()
        }
        for sample in filter(ids.known, self.plan.samples):
            numbers = self._files.of(ids.tables.sources[sample])
            for number, rows in zip(numbers, stored.rows_by_table(sample), strict=True):
                file[rows] = number

        def tasks() -> Iterator[tuple[_Sorting, slice]]:
            for sample in self.plan.samples:
                categories, columns = categories_of(analysis, sample), ids.columns(sample)
                if self.plan.settings.categories or columns:
                    needs, agreement = (
                        [categories.columns.union(columns)],
                        Agreement.of(analysis, sample),
                    )
                    names = list(analysis.split.recipe.features) if agreement.models else []
                    x = stored.features(names) if names else np.empty((len(events), 0), np.float32)
                    for stretch, rows in stored.stretches(sample, needs, categories.defaulted):
                        own = {name: score[rows] for name, score in scores.items()}
                        entry = stored.entry[rows]
                        by_class = {key: values[rows] for key, values in by_key.items()}
                        allowed = partial(
                            agreement.allowed, x=x[rows], names=names, fold=events.fold[rows]
                        )
                        yield (
                            _Sorting(stretch, entry, own, by_class, categories, allowed, columns),
                            rows,
                        )

        work, places = tee(tasks())
        overlapping = False
        results = analysis.executor.map(_Sorting.run, (task for task, _ in work))
        for (assigned, found), (_, rows) in zip(results, places, strict=True):
            for name, each in assigned.items():
                verdicts[name].category[rows] = each.index
                overlapping |= bool(each.overlapping.any())
            if found is not None:  # The stored ones are hashes of the features.
                identity[rows] = found
        weight = events.weight
        if stored.three_way:
            weight = weight * stored.part_scales[events.fold, events.sample]
        per_row = PerRow(events.sample, weight, events.fold, identity, file, stored.entry)
        return Collected(per_row, {**events.spectators, **by_key}, verdicts, overlapping)

    def _read(self, sample: str, variation: Variation | None = None) -> Iterator[Collected]:
        analysis, ids = self.analysis, self.identities.columns(sample)
        files = self._files.of(varied_sources(analysis.config.data, sample, variation))
        if self.samples[sample].role == "data":
            chunks = visible_data(
                analysis, sample, self.models, unblind=analysis.unblind, extra=ids
            )
        else:
            subset = Subset(self.stored.folds(sample))
            chunks = scored_chunks(
                analysis, sample, self.models, variation=variation, subset=subset, extra=ids
            )
        return (self._reduced(chunk, sample, files) for chunk in chunks)

    def _rivals(self, sample: str, variation: Variation | None) -> Iterator[Collected]:
        if self.plan.settings.candidates == "all":
            return
        for rivals in self.identities.rivals(sample, variation):
            files = self._files.of(varied_sources(self.analysis.config.data, sample, variation))
            scores = chunk_scores(self.analysis, self.models, rivals)
            unknown = dict.fromkeys(self._class_keys, np.full(len(rivals), np.nan))
            yield self._reduced(ScoredChunk(rivals, scores, {}, unknown), sample, files)

    def _reduced(self, scored: ScoredChunk, sample: str, files: Ints) -> Collected:
        """What is kept of a chunk, without its features. Rivals come without categories."""
        events, scores, assigned, by_key = scored
        n, index, ids = len(events), list(self.samples).index(sample), self.identities
        undeclared = [events.columns[name] for name in ids.columns(sample)]
        nowhere = np.full(n, -1, dtype=np.int16)
        verdicts = {
            model: Verdicts(score, assigned[model].index if assigned else nowhere)
            for model, score in scores.items()
        }
        factor = self.stored.part_scales[events.fold, index] if sample in self.plan.samples else 1
        rows = PerRow(
            np.full(n, index if assigned else -1 - index, dtype=np.int16),
            events.weight * factor,
            events.fold,
            exact_identity(undeclared) if undeclared else events.identity,
            np.full(n, files[events.source] if ids.known(sample) else -1, dtype=np.int32),
            events.entry,
        )
        observables = {name: events.spectators[name] for name in self.plan.observables} | by_key
        known = list(self.analysis.split.recipe.features)
        for key, layer in self.layers.items():
            x = model_inputs(events.features, known, {}, list(layer.model.recipe.features))
            observables[key] = layer.values(x, scores[layer.base], events.fold)
        overlapping = any(each.overlapping.any() for each in assigned.values())
        return Collected(rows, observables, verdicts, overlapping)


class _Sorting(NamedTuple):
    """The task that finds the categories of a stretch's stored rows, and any undeclared ids."""

    stretch: Stretch
    entry: Ints
    scores: dict[str, Floats]
    class_scores: dict[str, Floats]
    categories: Categories
    allowed: Callable[[Categories, Columns], Bools | None]
    id_columns: list[str]

    def run(self) -> tuple[dict[str, Assigned], Hashes | None]:
        names = self.categories.columns.union(self.id_columns)
        columns = rows_of(
            next(self.stretch.in_turn([names])), names, self.entry - self.stretch.start
        )
        try:
            allowed = self.allowed(self.categories, columns)
            assigned = self.categories.by_model(
                columns, self.scores, self.class_scores, allowed=allowed
            )
        except InputError as error:
            raise InputError(f"{self.stretch.label}: {error}", at=error.at) from error
        ids = [columns[name] for name in self.id_columns]
        return assigned, exact_identity(ids) if ids else None
