"""The scored events of a fit: from the store where that is enough, and else from the inputs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.analysis.blinding import FileNumbers, visible_data
from hepclass.analysis.candidates import CandidateRows
from hepclass.analysis.categories import SCORE
from hepclass.analysis.collected import Collected, PerRow, Verdicts, joined
from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan
from hepclass.analysis.identities import Identities
from hepclass.analysis.models.scores import score_rows
from hepclass.analysis.models.trained import load_scores
from hepclass.analysis.scored import ScoredChunk, chunk_scores, scored_chunks, scoring_models
from hepclass.analysis.simulated import part_scales, simulated_events
from hepclass.arrays import Bools, Floats, Hashes, Ints
from hepclass.config.data import SampleSettings
from hepclass.config.significance import Variation
from hepclass.data.duplicates import exact_identity
from hepclass.data.events import Events
from hepclass.data.selected import Selected
from hepclass.data.selection import stream_sample, varied_sources
from hepclass.errors import blaming
from hepclass.folds import mix
from hepclass.predictors.model import Model
from hepclass.stats.binning import missing_lowest
from hepclass.stats.regions import Rows

_VALIDATION, _TEST = 1, 2


class Counted(NamedTuple):
    """The signal and background rows that count for one model, and the data that may be seen."""

    rows: Rows
    places: Ints
    """Of `rows` in what was collected."""
    keys: Hashes
    """Equal for an event's row under any variation."""
    data: Rows
    dropped: Ints
    """By sample, the rows that gave way to another candidate."""


@dataclass(frozen=True, eq=False)
class Collector:
    """Gathers nominal, varied and collision events."""

    analysis: Analysis
    plan: FitPlan
    _files: FileNumbers = field(default_factory=FileNumbers)

    @cached_property
    def samples(self) -> dict[str, SampleSettings]:
        """In the order of `PerRow.sample`."""
        return self.plan.samples | self.analysis.config.data.samples

    @cached_property
    def identities(self) -> Identities:
        return Identities(self.analysis)

    @property
    def sees_data(self) -> bool:
        visible = self.analysis.unblind or self.plan.categories.control.any()
        return bool(visible) and len(self.samples) > len(self.plan.samples)

    def candidate_rows(self, events: Collected) -> CandidateRows:
        return CandidateRows(events.rows, list(self.samples.values()), self.identities.unique)

    def counted(self, events: Collected, model: str) -> Counted:
        score, category = events.verdicts(model)
        value = score = missing_lowest(score)
        for index, binning in enumerate(self.plan.binnings):
            if binning.observable != SCORE:
                value = np.where(category == index, events.observables[binning.observable], value)
        sample, weight, fold, identity, _, _ = events.rows
        candidates = self.candidate_rows(events)
        event = candidates.event if self.plan.settings.candidates == "all" else None
        chosen = self._chosen(candidates, score, category)
        is_data = sample >= len(self.plan.samples)
        kept = chosen & (sample >= 0) & ~is_data
        if self._three_way:  # With one model, all the data meet the cut of the test part.
            kept &= fold >= _VALIDATION
            fold = np.where(is_data, _TEST, fold)
        rows = Rows(sample, weight, score, value, category, fold, event)
        return Counted(
            rows.take(kept),
            np.flatnonzero(kept),
            identity[kept] ^ mix(np.arange(len(self.samples), dtype=np.uint64))[sample[kept]],
            rows.take(chosen & is_data & (category >= 0)),
            np.bincount(sample[~chosen & (sample >= 0)], minlength=len(self.samples)),
        )

    def _chosen(self, candidates: CandidateRows, score: Floats, category: Ints) -> Bools:
        rule = self.plan.settings.candidates
        if rule == "all":
            return np.ones(len(score), dtype=bool)
        by = score if rule == "best" else None
        if self.analysis.unblind or not self.analysis.split.blind_samples:
            return candidates.chosen(by)
        return candidates.chosen_while_blind(by, self.plan.categories.in_control(category))

    @cached_property
    def nominal(self) -> Collected:
        """All samples. While blind, the collision data are those of the control categories."""
        _ = self._models
        data = list(self.samples)[len(self.plan.samples) :] if self.sees_data else []
        with blaming("significance", "categories"):  # The split has read all else.
            if self._needs_inputs:
                parts = [part for name in [*self.plan.samples, *data] for part in self._read(name)]
            else:
                parts = [self._stored(), *(part for name in data for part in self._read(name))]
        return self._scaled(joined(parts, self.plan.observables))

    def varied(self, samples: Sequence[str], variation: Variation) -> Collected:
        """Some samples under a variation, with the other rows that compete with theirs."""
        parts = [part for sample in samples for part in self._read(sample, variation)]
        events = self._scaled(joined(parts, self.plan.observables))
        rows, own = self.nominal.rows, np.isin(list(self.samples), samples)
        collision = np.array([not each.simulated for each in self.samples.values()])
        owner = np.maximum(rows.sample, -1 - rows.sample)
        related = np.isin(rows.file, np.unique(events.rows.file))
        related |= collision[owner] & collision[own].any()
        others = np.flatnonzero(related & ~own[owner] & (rows.file >= 0))
        if not len(others):
            return events
        return joined([events, self.nominal.take(others)], self.plan.observables)

    def reweighted(self, samples: Sequence[str], variation: Variation) -> Floats:
        """The weights of `nominal` under a variation of the weight, which needs no new scores."""
        weight = self.nominal.rows.weight.copy()
        for sample in samples:
            chunks = self.stream(sample, variation=variation)
            own = self.rows_of(sample)
            weight[own] = np.concatenate([np.empty(0), *(chunk.weight for chunk in chunks)])
            weight[own] *= self._part_factors(self.nominal.rows)[own] if self._three_way else 1
        return weight

    def rows_of(self, sample: str) -> Bools:
        return np.asarray(self.nominal.rows.sample == list(self.samples).index(sample))

    def stream(
        self,
        sample: str,
        *,
        variation: Variation | None = None,
        extra: Iterable[str] = (),
        variables: bool = False,
    ) -> Iterator[Selected]:
        """A signal or background sample, row for row as in `nominal`, without scores."""
        analysis, folds = self.analysis, self._folds(sample)
        recipe = analysis.split.recipes[sample]
        chunks = stream_sample(
            analysis.config.data,
            sample,
            recipe if variables else recipe.restricted((), ()),
            analysis.executor,
            scale=analysis.split.scale(sample),
            variation=variation,
            extra=extra,
        )
        return (c.take(np.flatnonzero(np.isin(c.fold, folds))) if folds else c for c in chunks)

    @property
    def _three_way(self) -> bool:
        return self.analysis.split.recipe.rule.three_way

    @property
    def _needs_inputs(self) -> bool:
        """The store has neither the columns that categories may read, nor the rivals of a row."""
        return bool(self.plan.settings.categories) or self.identities.may_have_candidates

    @cached_property
    def _models(self) -> dict[str, Model]:
        return scoring_models(self.analysis)

    @cached_property
    def _part_scales(self) -> Floats:
        """(parts, samples and then 1 for all other rows)"""
        events = simulated_events(self.analysis, (), ()).get()
        scales = np.ones((3, len(self.plan.samples) + 1))
        scales[1:, :-1] = [part_scales(self.analysis, events, p) for p in (_VALIDATION, _TEST)]
        return scales

    def _part_factors(self, rows: PerRow) -> Floats:
        return np.asarray(
            self._part_scales[rows.fold, rows.sample.clip(-1, len(self.plan.samples))]
        )

    def _scaled(self, events: Collected) -> Collected:
        """Each part of a three-way split stands for the whole, by the nominal factors."""
        if not self._three_way:
            return events
        weight = events.rows.weight * self._part_factors(events.rows)
        return replace(events, rows=events.rows._replace(weight=weight))

    def _folds(self, sample: str) -> tuple[int, ...] | None:
        """The folds to read. Collision rows of any part compete with those of the data."""
        skips_training = self.samples[sample].simulated or not self._needs_inputs
        return (_VALIDATION, _TEST) if self._three_way and skips_training else None

    def _stored(self) -> Collected:
        analysis, everything = self.analysis, None if self._three_way else ()
        spectators = None if self._three_way else self.plan.observables
        events = simulated_events(analysis, everything, spectators).get()
        if self._three_way:
            events = events.take(np.flatnonzero(events.fold >= _VALIDATION))
        alone = np.broadcast_to(np.int32(-1), len(events))

        def verdicts(model: str) -> Verdicts:
            return Verdicts(self._stored_scores(events, model), np.zeros(len(events), np.int16))

        return Collected(
            PerRow(events.sample, events.weight, events.fold, events.identity, alone, alone),
            {name: events.spectators[name] for name in self.plan.observables},
            verdicts,
        )

    def _stored_scores(self, events: Events, model: str) -> Floats:
        if not self._three_way:
            return load_scores(self.analysis, model)
        part, score = events.take(np.flatnonzero(events.fold == _VALIDATION)), np.empty(len(events))
        variables = (part.features, part.feature_names, part.fold, part.spectators)
        score[events.fold == _VALIDATION] = score_rows(
            self.analysis, self._models[model], *variables
        )
        score[events.fold == _TEST] = load_scores(self.analysis, model)
        return score

    def _read(self, sample: str, variation: Variation | None = None) -> Iterator[Collected]:
        analysis, ids = self.analysis, self.identities.columns(sample)
        files = self._files.of(varied_sources(analysis.config.data, sample, variation))
        if self.samples[sample].role == "data":
            chunks = visible_data(
                analysis, sample, self._models, unblind=analysis.unblind, extra=ids
            )
        else:
            folds = self._folds(sample)
            chunks = scored_chunks(
                analysis, sample, self._models, variation=variation, folds=folds, extra=ids
            )
        for chunk in chunks:
            yield self._reduced(chunk, sample, files)
        if self.plan.settings.candidates != "all":
            for rivals in self.identities.rivals(sample, variation):
                scores = chunk_scores(analysis, self._models, rivals)
                yield self._reduced(ScoredChunk(rivals, scores, {}), sample, files)

    def _reduced(self, scored: ScoredChunk, sample: str, files: Ints) -> Collected:
        """What is kept of a chunk, without its features. Rivals come without categories."""
        events, scores, assigned = scored
        n, index, ids = len(events), list(self.samples).index(sample), self.identities
        undeclared = [events.columns[name] for name in ids.columns(sample)]
        nowhere = np.full(n, -1, dtype=np.int16)
        verdicts = {
            model: Verdicts(score, assigned[model].index if assigned else nowhere)
            for model, score in scores.items()
        }
        rows = PerRow(
            np.full(n, index if assigned else -1 - index, dtype=np.int16),
            events.weight,
            events.fold,
            exact_identity(undeclared) if undeclared else events.identity,
            np.full(n, files[events.source] if ids.known(sample) else -1, dtype=np.int32),
            events.entry,
        )
        return Collected(
            rows,
            {name: events.spectators[name] for name in self.plan.observables},
            verdicts.__getitem__,
            any(each.overlapping.any() for each in assigned.values()),
        )
