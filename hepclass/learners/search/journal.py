"""A cache of finished fits on disk, so that an interrupted search can resume."""

import json
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

import numpy as np

from hepclass import __version__
from hepclass.arrays import blocks
from hepclass.files import digest, write_text
from hepclass.learners.search.cross_validate import FitPool, FoldPerformance, Refit
from hepclass.learners.search.partition import Partition

_BLOCK_VALUES = 2**22
_REVISION = 1  # Raise it when a change to a learner changes what a fit gives.


@dataclass(frozen=True)
class Journal:
    """The outcomes for one partition of one set of events."""

    folder: Path

    @classmethod
    def of(cls, root: Path, pool: FitPool, partition: Partition, spectator: str | None) -> Self:
        events, options = pool.events.get(), pool.options
        rows = np.flatnonzero(partition.used)
        content = sha256()
        per_event = (events.sample, events.weight, events.identity, events.trainable)
        spectators = [events.spectators[spectator]] if spectator else []
        for array in (*per_event, *spectators, partition.fold, partition.validation):
            content.update(array[rows].tobytes())
        for block in blocks(len(rows), max(1, _BLOCK_VALUES // len(events.feature_names))):
            content.update(events.features[rows[block]].tobytes())
        samples = [(info.role, info.class_name) for info in events.samples]
        how = [options.seed, options.refit, options.balance, options.scratch is None]
        what = [samples, events.feature_names, int(events.trainable.sum()), content.hexdigest()]
        return cls(root / digest([__version__, _REVISION, how, what]))

    def read(self, refit: Refit) -> FoldPerformance | None:
        try:
            return FoldPerformance(*json.loads(self._path(refit).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):  # A damaged one is fitted again.
            return None

    def write(self, refit: Refit, outcome: FoldPerformance) -> None:
        write_text(self._path(refit), json.dumps(outcome))

    def _path(self, refit: Refit) -> Path:
        return self.folder / digest([refit.settings.model_dump(mode="json"), refit.fold])
