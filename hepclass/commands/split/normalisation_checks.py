"""Whether the `weight`, `sum_of_weights` and `luminosity` of a `cross_section` fit together."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from hepclass.analysis.context import Analysis
from hepclass.analysis.normalised import GeneratorUse, generator_use, is_bare
from hepclass.analysis.samples import SampleSummary
from hepclass.arrays import group_by_key
from hepclass.config.data import DataSettings, SumOfWeightsSettings
from hepclass.config.fakes import Subtraction
from hepclass.data.formats.base import NoColumnError
from hepclass.data.normalisation import recorded_total
from hepclass.data.sources import Source
from hepclass.errors import InputError
from hepclass.render.lists import listed

# The branches with the sum of generator weights and with the number of events, in CMS and ATLAS.
_COUNT_OF_SUM = {
    "genEventSumw": "genEventCount",
    "genEventSumw_": "genEventCount_",
    "totalEventsWeighted": "totalEvents",
}
_SUM_OF_COUNT = {count: total for total, count in _COUNT_OF_SUM.items()}
# Yields that are off by these factors: enough to matter, and more than a selection can explain.
_NOTABLE, _FAR = 1.02, 2
_LEAST_MEAN_SIGN = 0.02
# K-factors, and several rows of an event, can take the weights' sum this far above σ·L.
_MOST_EXCESS = 4
# Few analyses have below 1 fb⁻¹, and fewer still simulate their background this many times over.
_SMALL_LUMINOSITY, _OVERSAMPLED = 1000, 100


class _Doubt(NamedTuple):
    found: str
    cure: str
    certain: bool = False
    """If the weight and the generator's mean are known for sure."""


def normalisation_warnings(
    analysis: Analysis,
    samples: Mapping[str, SampleSummary],
    sources: Mapping[str, Sequence[Source]],
) -> list[str]:
    """Raises if a weight and its recorded sum certainly differ."""
    data = analysis.config.data
    scaled = {
        name: samples[name]
        for name, own in data.samples.items()
        if own.cross_section and not isinstance(own, Subtraction) and samples[name].sum_weights > 0
    }
    doubts = [
        (doubt, name)
        for name, own in scaled.items()
        if (doubt := _mismatch(analysis, name, own, sources[name]) or _excess(data, name, own))
    ]
    by_cure = group_by_key((doubt.cure, (name, doubt.found)) for doubt, name in doubts)
    return [
        *(
            f"The yield of {listed(name for name, _ in own)} may be wrong: {own[0][1]}. {cure}"
            for cure, own in by_cure.items()
        ),
        *_small_luminosities(data, scaled),
    ]


def _mismatch(
    analysis: Analysis, name: str, sample: SampleSummary, sources: Sequence[Source]
) -> _Doubt | None:
    """Whether only one of `weight` and the recorded sum has the generator's weights."""
    data, define = analysis.config.data, analysis.definitions.of(name)
    where = data.samples[name].sum_of_weights or data.sum_of_weights
    if not isinstance(where, SumOfWeightsSettings):
        return None
    factors = data.weight_factors(name)
    use = generator_use(factors, define)
    if not (other := (_SUM_OF_COUNT if use == "whole" else _COUNT_OF_SUM).get(str(where.branch))):
        return None
    total, twin, bare = _expected(data, name) / sample.scale, 0.0, is_bare(factors, define)
    with suppress(NoColumnError):
        beside = where.model_copy(update={"branch": other})
        twin = recorded_total(beside, sources, analysis.executor)
    if use == "whole":
        doubt = _only_counted(name, sample, twin / total, other) if twin > 0 else None
    elif twin > 0:
        doubt = _lacking(name, sample, total / twin, use, bare=bare)
    else:  # A skim has fewer entries than were generated.
        doubt = _lacking(name, sample, total / sample.entries, use, bare=True) if bare else None
        doubt = doubt and doubt._replace(found=f"{doubt.found}, unless its files are skimmed")
    if doubt and doubt.certain and bare and twin > 0:
        raise InputError(f"{doubt.found}. {doubt.cure}", at=("data", "samples", name))
    return doubt


def _only_counted(name: str, sample: SampleSummary, generated: float, branch: str) -> _Doubt | None:
    """`generated` is the mean generator weight."""
    divided = _differ(1, generated, _FAR) and not _has_size(sample, generated)
    if divided or not _differ(1, generated, _NOTABLE):
        return None
    return _Doubt(
        f"the weight of {name!r} has the generator's, but `sum_of_weights` only counts events. "
        f"That multiplies its yield by {generated:.3g}",
        f"Write `branch: {branch}` there.",
        certain=True,
    )


def _lacking(
    name: str, sample: SampleSummary, generated: float, use: GeneratorUse, *, bare: bool
) -> _Doubt | None:
    """A column of any name may hold the generator's weight, and weights of ±1 are their signs."""
    signs = 1 - 2 * sample.negative_fraction
    if plainly_absent := bare and use == "none" and signs == 1:
        is_off = _differ(1, generated, _NOTABLE)
    else:
        is_off = signs > 0 and _differ(signs, generated, _FAR)
    if not is_off or (_differ(signs, generated, _FAR) and _has_size(sample, generated)):
        return None
    lacks = "has only their sign" if use == "sign" else "lacks them" if bare else "seems not to"
    return _Doubt(
        f"`sum_of_weights` has the generator's weights, but the weight of {name!r} {lacks}. "
        f"That multiplies its yield by {signs / generated:.3g}",
        "Make the generator's whole weight, such as `genWeight`, a factor of `weight`.",
        certain=plainly_absent or not _LEAST_MEAN_SIGN < generated < _FAR,
    )


def _has_size(sample: SampleSummary, generated: float) -> bool:
    """Whether the mean weight is nearer to the generator's than to the mean of the signs."""
    mean = sample.sum_weights / sample.scale / sample.events
    signs = max(1 - 2 * sample.negative_fraction, _LEAST_MEAN_SIGN)
    return abs(math.log(mean / generated)) < abs(math.log(mean / signs))


def _excess(data: DataSettings, name: str, sample: SampleSummary) -> _Doubt | None:
    """The cuts may favour heavy events, and rows that fail them may hold sentinels as weights."""
    events = sample.events - sample.repeated_ids * bool(data.event_id)
    like_selected = sample.sum_weights * sample.entries / sample.events
    before_cuts = min(like_selected, sample.cut_flow[0].sum_weights)  # NaN is never the smaller.
    if (excess := before_cuts * events / sample.events / _expected(data, name)) <= _MOST_EXCESS:
        return None
    return _Doubt(
        f"before any cut, {name!r} has {excess:.3g} times the events of cross_section × luminosity",
        "`sum_of_weights` must add up the generator weights that are in `weight`, over all files, "
        "and `weight` must hold no cross-section or luminosity.",
    )


def _small_luminosities(data: DataSettings, samples: Mapping[str, SampleSummary]) -> Iterator[str]:
    for luminosity, names in group_by_key((_luminosity(data, n), n) for n in samples).items():
        own = [samples[n] for n in names if samples[n].role == "background"]
        own = own or [samples[n] for n in names]
        expected = sum(each.sum_weights for each in own)
        mean_weight = sum(each.sum_weights_error**2 for each in own) / expected
        if luminosity < _SMALL_LUMINOSITY and mean_weight < 1 / _OVERSAMPLED:
            yield (
                f"The luminosity of {listed(names)} is {luminosity:g} pb⁻¹, which gives only "
                f"{expected:.3g} {own[0].role} events. If you mean {luminosity:g} fb⁻¹, write "
                f"`luminosity: {1000 * luminosity:g}`."
            )


def _luminosity(data: DataSettings, name: str) -> float:
    return data.samples[name].luminosity or data.luminosity or 0.0


def _expected(data: DataSettings, name: str) -> float:
    return (data.samples[name].cross_section or 0.0) * _luminosity(data, name)


def _differ(one: float, other: float, factor: float) -> bool:
    return max(one, other) > factor * min(one, other)
