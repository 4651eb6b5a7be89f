"""The scored rows in the range, with one candidate of each event."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from hepclass.analysis.blinding import FileNumbers, visible_data
from hepclass.analysis.candidates import CandidateRows
from hepclass.analysis.collected import Collected, Verdicts, joined
from hepclass.analysis.context import Analysis
from hepclass.analysis.identities import Identities
from hepclass.analysis.peak_regions import PeakRegions
from hepclass.analysis.requests import Request
from hepclass.analysis.scored import scored_chunks, scoring_models
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import Bools, Floats
from hepclass.commands.significance.factors import FactorCheck
from hepclass.commands.significance.refusals import FEW_REPEATS, MOST_CANDIDATES, RefusalError
from hepclass.config.systematics import Variation
from hepclass.data.selection import varied_sources
from hepclass.predictors.model import Model
from hepclass.stats.candidates import distinct
from hepclass.stats.peaks.cuts import PeakRows


@dataclass(frozen=True, eq=False)
class Candidates:
    """All rows of one simulated sample, or of all collision data."""

    candidates: CandidateRows
    mass: Floats
    verdicts: Mapping[str, Verdicts]
    choice: str

    def chosen(self, model: str, among: Bools | None = None) -> PeakRows:
        rows, score = self.candidates.rows, self.verdicts[model].score
        everything = PeakRows(self.mass, rows.weight, rows.fold, score)
        if self.choice == "all":
            return everything if among is None else everything.take(among)
        by_score = score if self.choice == "best" else None
        return everything.take(self.candidates.chosen(by_score, among))


class PeakReader:
    """Reads each sample once for all models."""

    def __init__(self, analysis: Analysis, regions: PeakRegions) -> None:
        self.analysis, self.regions = analysis, regions
        self._identities, self._files = Identities(analysis), FileNumbers()
        self.signals: list[str] | None = None
        """In a scan, those of one point."""
        self._read: dict[tuple[str, str], Candidates] = {}
        self.factors, self._checked = FactorCheck(analysis), set[tuple[str, str, str]]()

    def samples(self, role: str) -> list[str]:
        if role == "signal" and self.signals:
            return self.signals
        samples = self.analysis.config.data.samples
        return [name for name, own in samples.items() if own.role == role and not own.from_data]

    @cached_property
    def data(self) -> Candidates:
        """While blind, the sidebands; but a scan reads the whole range, and shows none of it."""
        return self._candidates(self.samples("data"), None)

    def simulated(self, sample: str, variation: Variation | None = None) -> Candidates:
        if (key := (sample, repr(variation))) not in self._read:
            self._read[key] = self._candidates([sample], variation)
        return self._read[key]

    def check_factors(self, parameter: NuisanceParameter) -> None:
        samples = [*self.samples("signal"), *self.samples("background")]
        for (side, own), sample in product(parameter.variations.items(), samples):
            if sample in own and (key := (parameter.name, side, sample)) not in self._checked:
                self._checked.add(key)
                rows = (self.simulated(sample, v).candidates.rows for v in (None, own[sample]))
                self.factors.of_rows(Request(parameter, side, whole=True), sample, *rows)

    def refuse_doubtful_ids(self) -> None:
        """Rows that are counted or trained on as if they were independent would make a peak."""
        config, candidates = self.analysis.config, self.data.candidates
        rows, events = len(self.data.mass), distinct(candidates.rows.identity)
        few = max(2, FEW_REPEATS * rows)
        if config.significance.candidates == "all" or rows - events <= few:
            return
        columns = ", ".join(self._identities.columns(self.samples("data")[0]))
        if config.data.event_id and rows > MOST_CANDIDATES * events:
            raise RefusalError(
                f"over {MOST_CANDIDATES} rows of the data on average have the same `event_id`, so "
                "it does not identify an event. Set `data.event_id` to columns that do."
            )
        # An event number without a run number may start again in each file.
        in_files = candidates.rows.identity + candidates.rows.file.astype(np.uint64)
        if columns and (self._identities.unique or rows - distinct(in_files) > few):
            raise RefusalError(
                "events of the data have several rows, and without `data.event_id` these fall "
                "into different folds. A model is then tested on sideband events that it has "
                f"seen. Write `event_id: [{columns}]` under `data`. If every row is an event of "
                "its own, write `candidates: all` under `significance`."
            )
        copies = rows - distinct(candidates.rows.identity ^ self.data.mass.view(np.uint64))
        if not config.data.event_id and copies > few:
            raise RefusalError(
                f"{copies:,} rows of the data are copies of other rows, and would count twice. Set "
                "`data.event_id` to columns that identify an event. If every row is an event of "
                "its own, write `candidates: all` under `significance`."
            )

    @cached_property
    def _models(self) -> dict[str, Model]:
        return scoring_models(self.analysis)

    def _candidates(self, samples: list[str], variation: Variation | None) -> Candidates:
        config = self.analysis.config
        parts = [part for i, name in enumerate(samples) for part in self._parts(i, name, variation)]
        events = joined(parts, [self.regions.observable], self._models)
        settings = [config.data.samples[name] for name in samples]
        rows = CandidateRows(events.rows, settings, self._identities.unique)
        mass = events.observables[self.regions.observable]
        return Candidates(rows, mass, events.verdicts, config.significance.candidates)

    def _parts(self, index: int, sample: str, variation: Variation | None) -> Iterator[Collected]:
        analysis, ids = self.analysis, self._identities.columns(sample)
        files = self._files.of(varied_sources(analysis.config.data, sample, variation))
        if analysis.config.data.samples[sample].role == "data":
            whole = analysis.unblind or bool(self.regions.cores)
            chunks = visible_data(analysis, sample, self._models, unblind=whole, extra=ids)
        else:
            chunks = scored_chunks(analysis, sample, self._models, variation=variation, extra=ids)
        for events, scores, assigned, _ in chunks:
            name = self.regions.observable
            rows = self._identities.per_row(events, sample, index, files[events.source])
            verdicts = {model: Verdicts(scores[model], assigned[model].index) for model in scores}
            whole_chunk = Collected(rows, {name: events.spectators[name]}, verdicts)
            yield whole_chunk.take(np.flatnonzero(self.regions.in_range(events.spectators[name])))
