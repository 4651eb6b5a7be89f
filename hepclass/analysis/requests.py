"""Which variations one pass over the nominal files can serve, and running that pass."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from hepclass.analysis.agreement import Agreement
from hepclass.analysis.collected import Collected
from hepclass.analysis.collector import Collector
from hepclass.analysis.evaluator import Evaluator
from hepclass.analysis.one_pass import SamplePass, VariedStretch
from hepclass.analysis.scored import categories_of
from hepclass.analysis.subsets import Subset
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import group_by_key
from hepclass.config.systematics import Variation
from hepclass.data.stretches import Stretch
from hepclass.errors import KeyPath
from hepclass.predictors.model import Model

Outcome = TypeVar("Outcome")
Work = Callable[[VariedStretch], Outcome]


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
    collector: Collector, sample: str, requests: Sequence[Request], models: Mapping[str, Model]
) -> SamplePass:
    """For the requests that are not `whole`. Those with the same variation share the work."""
    analysis, plan = collector.analysis, collector.plan
    recipe = analysis.split.recipes[sample]
    users = group_by_key(
        (variation.model_dump_json(), number)
        for number, (parameter, label, whole) in enumerate(requests)
        if not whole and (variation := parameter.variations[label].get(sample))
    ).values()
    firsts = [requests[numbers[0]] for numbers in users]
    features = dict.fromkeys(name for each in models.values() for name in each.recipe.features)
    spectators = set(plan.observables).union(*(each.spectators for each in models.values()))
    compiled = recipe.restricted(list(features), sorted(spectators)).compile()
    categories, agreement = categories_of(analysis, sample), Agreement.of(analysis, sample)
    return SamplePass(
        sample=sample,
        recipe=recipe,
        weights=analysis.config.data.weight_factors(sample),
        scale=analysis.split.scale(sample),
        part_scales=collector.stored.part_scales[:, list(plan.samples).index(sample)],
        evaluator=Evaluator(compiled, categories, models, collector.layers, agreement),
        id_columns=plan.identities.columns(sample),
        one_row_an_event=plan.identities.known(sample) and plan.settings.candidates != "all",
        subset=Subset(collector.stored.folds(sample)),
        variations=[(each.parameter.variations[each.label][sample], each.key) for each in firsts],
        uses=[[(at, plan.set_of(requests[at].parameter)) for at in numbers] for numbers in users],
        category_sets=plan.category_sets,
    )


def run_passes(
    collector: Collector,
    nominal: Collected,
    samples: Sequence[str],
    pass_of: Callable[[str], tuple[SamplePass, Work[Outcome]]],
    label: str,
) -> Iterator[tuple[str, Outcome]]:
    """The outcome of each stretch of each sample, in order. The stretches run side by side."""

    def tasks() -> Iterator[tuple[Work[Outcome], SamplePass, Stretch, Collected, int]]:
        for sample in collector.analysis.progress.track(samples, label, len(samples)):
            (plan, work), first = pass_of(sample), collector.stored.rows_by_table(sample)[0].start
            for stretch, rows in collector.stored.stretches(sample, plan.needs, plan.optional):
                yield work, plan, stretch, nominal.take(rows), rows.start - first

    return collector.analysis.executor.map(_run, tasks()) if samples else iter(())


def _run(task: tuple[Work[Outcome], SamplePass, Stretch, Collected, int]) -> tuple[str, Outcome]:
    work, stretch = task[0], VariedStretch(*task[1:])
    return stretch.plan.sample, work(stretch)
