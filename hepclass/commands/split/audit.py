"""The audit: what `split` reports about the events that stream through it."""

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import IO, Literal

import numpy as np

from hepclass.analysis.peak_regions import PeakRegions
from hepclass.analysis.samples import CutStep, SampleSummary
from hepclass.commands.split.audit_warnings import about_lumi_mask, warnings_about
from hepclass.commands.split.summary import SharedEvents, SplitSummary
from hepclass.config.data import DataSettings, SampleSettings
from hepclass.config.fakes import Subtraction
from hepclass.data.definitions import mask_cuts
from hepclass.data.duplicates import RepeatFinder, Repeats
from hepclass.data.recipes import Recipes
from hepclass.data.selected import Ranges, Selected
from hepclass.data.suspects import FeatureSummary, diagnose
from hepclass.data.tally import SampleTotals, StreamSubsample
from hepclass.errors import InputError
from hepclass.metrics.sweights import are_sweights

_CLASSES = ("signal", "background")


class Audit:
    """`watch` and `close` each sample, then ask for the `summary`."""

    def __init__(self, data: DataSettings, recipes: Recipes, scratch: IO[bytes]) -> None:
        self._data = data
        self._recipes = recipes
        self._features = list(recipes.common.features)
        width, folds = len(self._features), recipes.common.rule.n_folds
        self.tallies = {
            name: SampleTotals(cuts=len(recipe.selection), features=width, folds=folds)
            for name, recipe in recipes.by_sample.items()
        }
        self._subsamples = {role: StreamSubsample(width) for role in _CLASSES}
        self._repeats = RepeatFinder(scratch)
        self._weighted = {
            name: StreamSubsample(1 + width + len(recipes.common.spectators))
            for name, own in data.samples.items()
            if own.from_data and own.weight
        }

    def watch(self, name: str, chunks: Iterable[Selected]) -> Iterator[Selected]:
        index, role = list(self.tallies).index(name), self._data.samples[name].role
        for chunk in chunks:
            self.tallies[name].add(chunk)
            self._repeats.add(index, chunk)
            if name in self._weighted:
                variables = (chunk.weight, *chunk.feature_columns, *chunk.spectators.values())
                columns = [np.asarray(each, np.float32) for each in variables]
                self._weighted[name].add(columns, np.arange(len(chunk)))
            if role != "data":
                self._subsamples[role].add(chunk.feature_columns, np.flatnonzero(chunk.trainable))
            yield chunk

    def close(self, name: str, *, scale: float, files: int) -> None:
        tally = self.tallies[name]
        tally.scale, tally.files = scale, files
        if not math.isfinite(tally.sum_squares * scale * scale):
            raise InputError(f"the weights of sample {name!r} are too large to be squared.")
        if self._certified_share(name) == 0:
            raise InputError(
                f"no event of {name!r} is in a certified luminosity block. Add the golden JSON of "
                "its year, or remove the sample.",
                at=("data", "lumi_mask"),
            )

    def _certified_share(self, name: str) -> float:
        """The mask is the first cut, so this says nothing about any region."""
        left = self.tallies[name].cut_events
        return float(left[1] / left[0]) if mask_cuts(self._data, name) and left[0] else 1.0

    def summaries(
        self, *, holding_blind_rows: list[str], peak: PeakRegions | None
    ) -> tuple[SplitSummary, SplitSummary]:
        """One that depends on no blind row, and the whole."""
        self._refuse_empty_classes()
        repeats = self._repeats.finish()
        names = list(self.tallies)
        whole = SplitSummary(
            holding_blind_rows=holding_blind_rows,
            peak=peak,
            samples={name: self._sample(name, repeats) for name in names},
            features=self._feature_summaries(),
            shared_events=[
                SharedEvents(samples=(names[one], names[other]), events=count)
                for (one, other), count in sorted(repeats.shared.items())
                if not (peak and self._data.samples[names[other]].from_data)
            ],
            left_out=self._recipes.left_out,
            recipe=self._recipes.common,
            recipes=self._recipes.by_sample,
        )
        blind = self._without_blind_rows(whole)
        untouched = [n for n in blind.samples if not self._reads_blind_rows(n)]
        return self._warned(blind, untouched), self._warned(whole, names)

    def _reads_blind_rows(self, name: str) -> bool:
        """Whether a sample's files may hold blind rows, even if it selects none of them."""
        return self._data.samples[name].from_data and self._data.reuses_collision_data

    def _without_blind_rows(self, whole: SplitSummary) -> SplitSummary:
        blind = [name for name, sample in whole.samples.items() if sample.role == "data"]
        samples = {name: each for name, each in whole.samples.items() if name not in blind}
        for name in filter(self._reads_blind_rows, list(samples)):
            own = samples[name]  # Even the rounding of its cut flow depends on blind rows.
            selected = CutStep(cut="selected", events=own.events, sum_weights=own.sum_weights)
            update = {"entries": selected.events, "cut_flow": [selected]}
            samples[name] = own.model_copy(update=update)
        shared = [each for each in whole.shared_events if not set(each.samples) & set(blind)]
        return whole.model_copy(
            update={"samples": samples, "blind_samples": blind, "shared_events": shared}
        )

    def _warned(self, summary: SplitSummary, samples: list[str]) -> SplitSummary:
        columns = {column for name in samples for column in self.tallies[name].sentinel_columns}
        subtracted = [n for n, own in self._data.samples.items() if isinstance(own, Subtraction)]
        warnings = warnings_about(summary, self._recipes.missing_keys, columns, subtracted)
        left_out = summary.peak.warnings() if summary.peak else []
        masked = about_lumi_mask({name: self._certified_share(name) for name in self.tallies})
        return summary.model_copy(update={"warnings": [*warnings, *masked, *left_out]})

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
        tallies = [self.tallies[name] for name in names]
        if not any(tally.events for tally in tallies):
            return f"has no events: {'; '.join(map(self._where_lost, names[:5]))}."
        if (total := sum(tally.sum_weights * tally.scale for tally in tallies)) <= 0:
            return f"has a sum of weights of {total:g}, which must be positive."
        if not any(tally.trainable for tally in tallies):
            return "has no event to train on: see `train_selection` and `train`."
        if (total := sum(tally.trainable_weights * tally.scale for tally in tallies)) <= 0:
            return f"has a sum of weights of {total:g} in the events to train on."
        return None

    def _where_lost(self, name: str) -> str:
        left = self.tallies[name].cut_events
        if left[0] == 0:
            return f"the files of {name!r} have no entries"
        step = int(np.argmin(left > 0))
        cut = self._recipes.by_sample[name].selection[step - 1]
        if self._reads_blind_rows(name):
            return f"none of {name!r} passes its cuts"
        return f"the cut {cut!r} removes the last {left[step - 1]:,} of {name!r}"

    def _sample(self, name: str, repeats: Repeats) -> SampleSummary:
        own, tally = self._data.samples[name], self.tallies[name]
        index, scale = list(self.tallies).index(name), tally.scale
        missing = dict(zip(self._features, tally.ranges.missing.tolist(), strict=True))
        positive = tally.sum_weights > 0 and tally.sum_squares > 0
        return SampleSummary(
            role=own.role,
            group=own.group or name,
            files=tally.files,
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
            constant_features={
                feature: float(low)
                for feature, low, high, gaps in zip(self._features, *tally.ranges, strict=True)
                if own.role == "signal" and low == high and not gaps
            },
            sweights_in=self._sweights_in(name),
        )

    def _sweights_in(self, name: str) -> list[str]:
        if name not in self._weighted:
            return []
        weight, *columns = self._weighted[name].matrix().T.astype(np.float64)
        variables = zip([*self._features, *self._recipes.common.spectators], columns, strict=True)
        return [variable for variable, values in variables if are_sweights(weight, values)]

    def _cut_flow(self, name: str) -> list[CutStep]:
        tally, scale = self.tallies[name], self.tallies[name].scale
        cuts = ["all entries", *self._recipes.by_sample[name].selection]
        steps = list(zip(cuts, tally.cut_events.tolist(), tally.cut_weights.tolist(), strict=True))
        if self._data.samples[name].deduplicate:
            steps.append(("deduplicated", tally.events, tally.sum_weights))
        return [CutStep(cut=cut, events=n, sum_weights=total * scale) for cut, n, total in steps]

    def _feature_summaries(self) -> dict[str, FeatureSummary]:
        simulated = (n for n, own in self._data.samples.items() if own.role != "data")
        ranges = reduce(Ranges.joined, (self.tallies[name].ranges for name in simulated))
        signal, background = (self._subsamples[role].matrix() for role in _CLASSES)
        offsets = [self._recipes.common.offsets.get(name, 0) for name in self._features]
        found = diagnose(signal, background, ranges, offsets)
        return dict(zip(self._features, found, strict=True))


def _normalisation(own: SampleSettings) -> Literal["none", "scale", "yield", "cross_section"]:
    if own.total_yield is not None:
        return "yield"
    if own.cross_section is not None:
        return "cross_section"
    return "none" if own.scale is None else "scale"
