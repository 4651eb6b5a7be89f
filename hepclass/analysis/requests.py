"""Which variations one pass over the nominal files can serve, and running that pass."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from hepclass.analysis.agreement import Agreement
from hepclass.analysis.collector import Collector
from hepclass.analysis.one_pass import SamplePass
from hepclass.analysis.subsets import Subset
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.config.systematics import Variation
from hepclass.errors import KeyPath

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


class Request(NamedTuple):
    """One side of a systematic, or one of its `weights`."""

    parameter: NuisanceParameter
    label: str
    whole: bool
    """Whether it needs a pass of its own: for other files, or to choose among candidates anew."""

    @property
    def key(self) -> KeyPath:
        settings = self.parameter.settings
        other = "weights" if settings.weights else "suffix"
        return (*self.parameter.key, self.label if self.label in settings.sides else other)


def requests_of(
    collector: Collector,
    parameters: Iterable[NuisanceParameter],
    *,
    with_candidates: bool | None = None,
) -> list[Request]:
    """By default, a sample is taken to have candidates if its nominal rows compete."""
    competing = _competing(collector) if with_candidates is None else set[str]()

    def is_whole(sample: str, variation: Variation) -> bool:
        choice = bool(with_candidates) or sample in competing
        return variation.reads_other_tables or bool(variation.columns and choice)

    return [
        Request(each, label, any(map(is_whole, own, own.values())))
        for each in parameters
        for label, own in each.variations.items()
    ]


def _competing(collector: Collector) -> set[str]:
    samples, event = collector.plan.samples, collector.candidates.event
    competing = {name for name, each in samples.items() if each.deduplicate}
    if collector.plan.settings.candidates == "all":
        return competing
    sample = collector.nominal.rows.sample
    doubtful = (
        sample[:0] if event is None else sample[(sample < 0) | (np.bincount(event) > 1)[event]]
    )
    owners = np.unique(np.maximum(doubtful, -1 - doubtful))
    competing |= {name for name, each in samples.items() if each.from_data}
    return competing | {name for index, name in enumerate(samples) if index in owners}


def sample_pass(
    collector: Collector, sample: str, requests: Sequence[Request]
) -> tuple[SamplePass, list[list[int]]]:
    """With the numbers of the requests that each of its variations serves."""
    analysis, plan, users = collector.analysis, collector.plan, dict[str, list[int]]()
    for number, (parameter, label, _) in enumerate(requests):
        if variation := parameter.variations[label].get(sample):
            users.setdefault(variation.model_dump_json(), []).append(number)
    firsts = [requests[numbers[0]] for numbers in users.values()]
    own = SamplePass(
        sample=sample,
        recipe=analysis.split.recipes[sample],
        weights=analysis.config.data.weight_factors(sample),
        scale=analysis.split.scale(sample),
        part_scales=collector.stored.part_scales[:, list(plan.samples).index(sample)],
        categories=plan.settings.categories,
        class_scores=plan.categories.class_scores,
        observables=plan.observables,
        models=collector.models,
        layers=collector.layers,
        agreement=Agreement.of(analysis, sample),
        id_columns=plan.identities.columns(sample),
        one_row_an_event=plan.identities.known(sample) and plan.settings.candidates != "all",
        subset=Subset(collector.stored.folds(sample)),
        variations=[(each.parameter.variations[each.label][sample], each.key) for each in firsts],
    )
    return own, list(users.values())


def sample_tasks(
    collector: Collector,
    samples: Sequence[str],
    tasks_of: Callable[[str], Iterable[Task]],
    run: Callable[[Task], Outcome],
    label: str,
) -> Iterator[tuple[str, Outcome]]:
    """The outcomes in order, each with its sample. The samples' tasks run side by side."""
    analysis, owners = collector.analysis, deque[str]()

    def tasks() -> Iterator[Task]:
        for sample in analysis.progress.track(samples, label, len(samples)):
            for task in tasks_of(sample):
                owners.append(sample)
                yield task

    for outcome in analysis.executor.map(run, tasks()) if samples else ():
        yield owners.popleft(), outcome
