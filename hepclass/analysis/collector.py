"""The scored events of a fit: nominal, varied and collision events."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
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
from hepclass.analysis.models.class_scores import key_of
from hepclass.analysis.models.scores import inputs_of, score_rows
from hepclass.analysis.scan import read_sample
from hepclass.analysis.scored import ScoredChunk, categories_of, scored_chunks, scoring_models
from hepclass.analysis.stored_rows import TEST, VALIDATION, StoredRows
from hepclass.analysis.subsets import Subset
from hepclass.arrays import Bools, Columns, Floats, Hashes, Ints, group_by_key
from hepclass.config.systematics import Variation
from hepclass.data.duplicates import exact_identity
from hepclass.data.selected import Selected
from hepclass.data.selection import rows_of, varied_sources
from hepclass.data.stretches import Stretch
from hepclass.errors import blaming, prefixed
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


class Collector:
    def __init__(self, analysis: Analysis, plan: FitPlan) -> None:
        self.analysis, self.plan, self.identities = analysis, plan, plan.identities
        self.samples = plan.samples | analysis.config.data.samples
        """In the order of `PerRow.sample`."""
        self.stored, self._files = StoredRows(analysis, plan), FileNumbers()
        self.layers: Mapping[str, TopLayer] = {}
        """Discriminants by key, whose values are collected among the observables."""

    @cached_property
    def models(self) -> dict[str, Model]:
        return scoring_models(self.analysis)

    @property
    def sees_data(self) -> bool:
        visible = self.analysis.unblind or self.plan.categories.control.any()
        return bool(visible) and len(self.samples) > len(self.plan.samples)

    @cached_property
    def candidates(self) -> CandidateRows:
        """Of the nominal rows."""
        return self._candidate_rows(self.nominal)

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
        with blaming("significance", "categories"):  # The split has read all else.
            seen = self._data()
            rivals = [part for name in self.plan.samples for part in self._rivals(name, None)]
            return self._joined([self._stored(), *rivals, *seen])

    def _data(self) -> list[Collected]:
        names = list(self.samples)[len(self.plan.samples) :] if self.sees_data else []
        return [part for name in names for part in self._read(name)]

    def add_layers(self, layers: Mapping[str, TopLayer]) -> None:
        """Give `nominal` the values of these discriminants. The data are read again for it."""
        if not layers:
            return
        events, stored = self.nominal, slice(len(self.stored.events))
        self.layers, threads, fold = layers, self.analysis.executor.threads, events.rows.fold
        data = self._data()
        for base, keys in group_by_key((each.base, key) for key, each in layers.items()).items():
            features = self.stored.features(list(self.models[base].recipe.features))
            score = events.verdicts[base].score[stored]
            for key in keys:
                values = events.observables[key] = np.full(len(fold), np.nan)
                values[stored] = layers[key].values(features, score, fold[stored], threads)
                seen = np.concatenate([[], *(part.observables[key] for part in data)])
                values[len(values) - len(seen) :] = seen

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
        self, sample: str, *, extra: Iterable[str] = (), variables: bool = False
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

        def tasks() -> Iterator[_Sorting]:
            for sample in self.plan.samples:
                categories, columns = categories_of(analysis, sample), ids.columns(sample)
                if not (self.plan.settings.categories or columns):
                    continue
                needs = [categories.columns.union(columns)]
                agreement = Agreement.of(analysis, sample)
                names = list(analysis.split.recipe.features) if agreement.models else []
                x = stored.features(names) if names else np.empty((len(events), 0), np.float32)
                for stretch, rows in stored.stretches(sample, needs, categories.defaulted):
                    own, by_class = (rows_of(each, each, rows) for each in (scores, by_key))
                    entry, fold = stored.entry[rows], events.fold[rows]
                    allowed = partial(agreement.allowed, x=x[rows], names=names, fold=fold)
                    yield _Sorting(
                        stretch, rows, entry, own, by_class, categories, allowed, columns
                    )

        overlapping = False
        for rows, assigned, found in analysis.executor.map(_Sorting.run, tasks()):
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
            scores = {n: score_rows(self.analysis, each, rivals) for n, each in self.models.items()}
            names = [*self.plan.observables, *self._class_keys]  # A rival is in no bin.
            unknown = dict.fromkeys(names, np.full(len(rivals), np.nan))
            yield self._reduced(ScoredChunk(rivals, scores, {}, unknown), sample, files)

    def _reduced(self, scored: ScoredChunk, sample: str, files: Ints) -> Collected:
        """What is kept of a chunk, without its features. Rivals come without categories."""
        events, scores, assigned, by_key = scored
        index, nowhere = list(self.samples).index(sample), np.full(len(events), -1, np.int16)
        verdicts = {
            model: Verdicts(score, assigned[model].index if assigned else nowhere)
            for model, score in scores.items()
        }
        number = index if assigned else -1 - index
        rows = self.identities.per_row(events, sample, number, files[events.source])
        if sample in self.plan.samples:
            rows = rows._replace(weight=rows.weight * self.stored.part_scales[rows.fold, index])
        observables = {n: events.spectators[n] for n in self.plan.observables if n not in by_key}
        observables |= by_key
        for key, layer in self.layers.items():
            x = inputs_of(self.analysis, layer.model, events)
            observables[key] = layer.values(x, scores[layer.base], events.fold)
        overlapping = any(each.overlapping.any() for each in assigned.values())
        return Collected(rows, observables, verdicts, overlapping)


class _Sorting(NamedTuple):
    """The task that finds the categories of a stretch's stored rows, and any undeclared ids."""

    stretch: Stretch
    rows: slice
    entry: Ints
    scores: Columns
    class_scores: Columns
    categories: Categories
    allowed: Callable[[Categories, Columns], Bools | None]
    id_columns: list[str]

    def run(self) -> tuple[slice, dict[str, Assigned], Hashes | None]:
        names = self.categories.columns.union(self.id_columns)
        index = self.entry - self.stretch.start
        columns = rows_of(next(self.stretch.in_turn([names])), names, index)
        with prefixed(self.stretch.label):
            allowed = self.allowed(self.categories, columns)
            assigned = self.categories.by_model(
                columns, self.scores, self.class_scores, allowed=allowed
            )
        ids = [columns[name] for name in self.id_columns]
        return self.rows, assigned, exact_identity(ids) if ids else None
