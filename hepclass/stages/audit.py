"""The audit: what `split` reports about the events that stream through it."""

import math
from collections.abc import Iterable, Iterator
from typing import IO, Literal

import numpy as np

from hepclass.config.data import DataSettings, SampleSettings
from hepclass.data.duplicates import RepeatFinder, Repeats
from hepclass.data.recipes import Recipes
from hepclass.data.selected import Selected, ranges_of
from hepclass.data.suspects import diagnose
from hepclass.data.tally import Subsample, Tally
from hepclass.errors import InputError
from hepclass.results.split import (
    CutStep,
    FeatureSummary,
    SampleSummary,
    SharedEvents,
    SplitSummary,
)
from hepclass.stages.audit_warnings import warnings_about

_CLASSES = ("signal", "background")


class Audit:
    """`watch` and `close` each sample, then ask for the `summary`."""

    def __init__(self, data: DataSettings, recipes: Recipes, scratch: IO[bytes]) -> None:
        self._data = data
        self._recipes = recipes
        self._features = list(recipes.common.features)
        width, folds = len(self._features), recipes.common.rule.n_folds
        self.tallies = {
            name: Tally(cuts=len(recipe.selection), features=width, folds=folds)
            for name, recipe in recipes.by_sample.items()
        }
        self._subsamples = {role: Subsample(width) for role in _CLASSES}
        self._repeats = RepeatFinder(scratch)
        self._scales: dict[str, float] = {}
        self._files: dict[str, int] = {}
        self._swayed: set[str] = set()

    def watch(self, name: str, chunks: Iterable[Selected]) -> Iterator[Selected]:
        index, role = list(self.tallies).index(name), self._data.samples[name].role
        for chunk in chunks:
            self.tallies[name].add(chunk)
            self._repeats.add(index, chunk)
            self._swayed |= chunk.swayed
            if role != "data":
                self._subsamples[role].add(chunk.feature_columns, np.flatnonzero(chunk.trainable))
            yield chunk

    def close(self, name: str, *, scale: float, files: int) -> None:
        self._scales[name], self._files[name] = scale, files
        if not math.isfinite(self.tallies[name].sum_squares * scale * scale):
            raise InputError(f"the weights of sample {name!r} are too large to be squared.")

    def summary(self) -> SplitSummary:
        self._refuse_empty_classes()
        repeats = self._repeats.finish()
        names = list(self.tallies)
        summary = SplitSummary(
            samples={name: self._sample(name, repeats) for name in names},
            features=dict(self._feature_summaries()),
            shared_events=[
                SharedEvents(samples=(names[one], names[other]), events=count)
                for (one, other), count in sorted(repeats.shared.items())
            ],
            left_out=self._recipes.left_out,
            recipe=self._recipes.common,
            recipes=self._recipes.by_sample,
        )
        warnings = warnings_about(summary, self._recipes.missing_keys, self._swayed)
        return summary.model_copy(update={"warnings": list(warnings)})

    def _refuse_empty_classes(self) -> None:
        classes: dict[str, list[str]] = {}
        for name, own in self._data.samples.items():
            if own.role != "data":
                classes.setdefault(f"the {own.role}", []).append(name)
            if own.class_name is not None and own.train:
                classes.setdefault(f"the class {own.class_name!r}", []).append(name)
        for what, names in classes.items():
            if problem := self._emptiness(names):
                raise InputError(f"{what} ({', '.join(names)}) {problem}")

    def _emptiness(self, names: list[str]) -> str | None:
        tallies = [(self.tallies[name], self._scales[name]) for name in names]
        if not any(tally.events for tally, _ in tallies):
            return f"has no events: {'; '.join(map(self._where_lost, names[:5]))}."
        if (total := sum(tally.sum_weights * scale for tally, scale in tallies)) <= 0:
            return f"has a sum of weights of {total:g}, which must be positive."
        if not any(tally.trainable for tally, _ in tallies):
            return "has no event to train on: see `train_selection` and `train`."
        if (total := sum(tally.trainable_weights * scale for tally, scale in tallies)) <= 0:
            return f"has a sum of weights of {total:g} in the events to train on."
        return None

    def _where_lost(self, name: str) -> str:
        left = self.tallies[name].cut_events
        if left[0] == 0:
            return f"the files of {name!r} have no entries"
        step = int(np.argmin(left > 0))
        cut = self._recipes.by_sample[name].selection[step - 1]
        return f"the cut {cut!r} removes the last {left[step - 1]:,} of {name!r}"

    def _sample(self, name: str, repeats: Repeats) -> SampleSummary:
        own, tally, scale = self._data.samples[name], self.tallies[name], self._scales[name]
        index = list(self.tallies).index(name)
        missing = dict(zip(self._features, tally.ranges.missing.tolist(), strict=True))
        positive = tally.sum_weights > 0 and tally.sum_squares > 0
        return SampleSummary(
            role=own.role,
            group=own.group or name,
            files=self._files[name],
            entries=int(tally.cut_events[0]),
            events=tally.events,
            sum_weights=own.total_yield or tally.sum_weights * scale,
            sum_weights_error=math.sqrt(tally.sum_squares) * scale,
            effective_events=tally.sum_weights**2 / tally.sum_squares if positive else 0,
            negative_fraction=tally.negative / max(1, tally.events),
            largest_weight=tally.largest_weight * scale,
            normalisation=_normalisation(own),
            scale=scale,
            trainable_events=tally.trainable,
            fold_events=tally.fold_events.tolist(),
            fold_sum_weights=(tally.fold_weights * scale).tolist(),
            cut_flow=self._cut_flow(name),
            duplicates_dropped=tally.duplicates,
            differing_duplicates=tally.differing_duplicates,
            repeated_ids=repeats.ids[index],
            repeated_rows=repeats.rows[index],
            missing=None if own.role == "data" else missing,
        )

    def _cut_flow(self, name: str) -> list[CutStep]:
        tally, scale = self.tallies[name], self._scales[name]
        cuts = ["all entries", *self._recipes.by_sample[name].selection]
        steps = list(zip(cuts, tally.cut_events.tolist(), tally.cut_weights.tolist(), strict=True))
        if self._data.samples[name].deduplicate:
            steps.append(("deduplicated", tally.events, tally.sum_weights))
        return [CutStep(cut=cut, events=n, sum_weights=total * scale) for cut, n, total in steps]

    def _feature_summaries(self) -> Iterator[tuple[str, FeatureSummary]]:
        ranges = ranges_of([np.empty(0, np.float32)] * len(self._features))
        for name, tally in self.tallies.items():
            if self._data.samples[name].role != "data":
                ranges = ranges.joined(tally.ranges)
        signal, background = (self._subsamples[role].matrix() for role in _CLASSES)
        offsets = [self._recipes.common.offsets.get(name, 0) for name in self._features]
        diagnoses = diagnose(signal, background, ranges, offsets)
        found = zip(self._features, diagnoses, *ranges, strict=True)
        for name, diagnosis, low, high, missing in found:
            summary = FeatureSummary(
                minimum=float(low),
                maximum=float(high),
                missing=int(missing),
                constant=diagnosis.constant,
                gives_label_away=diagnosis.gives_label_away,
                likely_sentinel=diagnosis.sentinel,
            )
            yield name, summary


def _normalisation(own: SampleSettings) -> Literal["none", "scale", "yield", "cross_section"]:
    if own.total_yield is not None:
        return "yield"
    if own.cross_section is not None:
        return "cross_section"
    return "none" if own.scale is None else "scale"
