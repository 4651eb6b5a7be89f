"""What a significance rests on, and what is doubtful about it. Blind data never enter."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hepclass.analysis.collector import Collector
from hepclass.analysis.models.status import blinding_models
from hepclass.arrays import Floats, group_by_key
from hepclass.commands.significance.binned import BinnedFit
from hepclass.commands.significance.refusals import FEW_REPEATS
from hepclass.commands.significance.separations import Separation
from hepclass.commands.significance.summary import Hypothesis, MissingBackground
from hepclass.render.lists import listed
from hepclass.stats.binning import well_populated
from hepclass.stats.fitting import FitError
from hepclass.stats.inference import asimov_significance
from hepclass.stats.merit import asimov_z
from hepclass.stats.regions import channels
from hepclass.stats.tails import LOW_COUNT
from hepclass.stats.templates import LEEWAY

# A bin is sensitive when it holds this share of Z².
_SENSITIVE = 0.05
_NOTABLE_LOSS = 0.03
_BAD_FIT = 0.01
# No mismodelling takes a control region this far from its data. Mistaken units do, by about 1000.
_FAR_OFF, _WRONG_UNIT = 5, 200


def general_assumptions(collector: Collector, separations: Sequence[Separation]) -> Iterator[str]:
    plan, split = collector.plan, collector.analysis.split
    if not plan.settings.systematics:
        yield "No systematics are declared, so Z is an upper estimate."
    if plan.settings.mc_statistics == "none":
        yield "The simulation's statistical uncertainty is left out of the fits."
    signals = plan.signals()[None]
    if len({plan.group(name) for name in signals}) > 1:
        yield (
            "Each signal is tested alone, and its p is local: no look-elsewhere effect is "
            "included. In the JSON, a model's top-level numbers are for the sum of the signals."
            if plan.settings.signals == "each"
            else f"The signals {', '.join(signals)} are summed; `signals: each` tests each alone."
        )
    if split.recipe.rule.three_way:
        yield "Yields come from the test part, scaled to the full samples."
    if len(blinding_models(collector.analysis)) > 1:
        yield "A control region holds only events that no model of the config puts elsewhere."
    if plan.settings.smoothing == "none":
        yield "Variations are not smoothed, so noise in them can make Z too high."
    for variable, samples, *_ in (each for each in separations if each.sidebands):
        yield (
            f"The sidebands ({', '.join(samples)}) stand for the background under the peak in "
            f"{variable}. No feature is seen to follow it there, and their `scale` is taken as "
            "given."
        )
    differing = ((", ".join(s.samples), s.variable) for s in separations if not s.sidebands)
    for names, variables in group_by_key(differing).items():
        yield (
            f"The events of {names} are taken to have the background's scores, though they differ "
            f"from it in {', '.join(variables)}."
        )
    several = collector.candidates.event is not None
    if several and plan.settings.candidates != "all":
        which = "of highest score" if plan.settings.candidates == "best" else "picked by a hash"
        yield f"Of an event's rows, only the one {which} counts. A `yield` is that of all rows."
        if not collector.analysis.unblind and collector.analysis.config.data.reuses_collision_data:
            yield (
                "While blind, a background from data cannot lose events to rows of the signal "
                "region, so it may be somewhat too large."
            )


def general_warnings(collector: Collector) -> Iterator[str]:
    plan, analysis = collector.plan, collector.analysis
    data = analysis.config.data
    if collector.nominal.overlapping:
        yield (
            "Categories overlap. Each event counts once: in the first signal region that it "
            "passes, or else in the first control or validation region."
        )
    event = collector.candidates.event
    repeated = 0.0 if event is None else 1 - np.count_nonzero(np.bincount(event)) / len(event)
    if repeated > FEW_REPEATS and plan.settings.candidates == "all":
        yield (
            f"{repeated:.0%} of the rows share an event with an earlier one. With "
            "`candidates: all` the fit takes every row for an independent count, which overstates "
            "Z if an event's rows pass together. Remove that setting to count each event once."
        )
    yield from (each for each in analysis.audit.warnings if each not in analysis.split.warnings)
    for name in analysis.split.holding_blind_rows:
        yield f"{name} holds rows of the data that it is compared with. The fit ignores that."
    collision = [name for name, sample in data.samples.items() if sample.role == "data"]
    if analysis.unblind and not collision:
        yield "There is nothing to unblind: no sample has the role `data`."
    if any(map(data.weight_factors, collision)):
        yield "Collision data are weighted, and the fit treats their sums as Poisson counts."


def binning_warnings(fit: BinnedFit) -> Iterator[str]:
    templates, model = fit.experiment.templates, fit.model
    plan, places = fit.experiment.plan, channels(fit.regions)
    least = plan.settings.min_effective_events
    for region in templates.layout.regions:
        if region.name not in places:
            yield f"{region.name} has no positive background, and is left out of the fit."
            continue
        if region.merged:
            yield f"In {region.name}, {region.merged} bin(s) with no background were merged."
        leeway = LEEWAY if plan.binnings[region.category].edges is None else 1
        enough = well_populated(model.background, model.background_variance, leeway * least)
        if thin := int((~enough[places[region.name]]).sum()):
            yield (
                f"In {region.name}, {thin} bin(s) rest on fewer than {least:g} effective "
                "background events, so Z is not reliable."
            )
    for region in fit.validation.whole.templates.layout.regions if fit.validation else ():
        if len(region.edges) < 2:
            yield f"{region.name} has no positive background, and is not shown."


def control_yield_warnings(fit: BinnedFit) -> Iterator[str]:
    """A free factor would hide this in the fit, and leave the signal as it is."""
    found = []
    for own in filter(None, (fit, fit.validation)):
        data = own.experiment.data
        for region, bins in zip(own.regions, channels(own.regions).values(), strict=True):
            if data is not None and region.control:
                seen, expected = data.binned[0, bins].sum(), own.model.background[bins].sum()
                variance = max(seen, expected) + own.model.background_variance[bins].sum()
                far = max(seen, expected) > _FAR_OFF * min(seen, expected)
                if far and (seen - expected) ** 2 > 3**2 * variance:
                    found.append((region.name, seen, expected))
    if found:
        counts = (f"{name} has {n:,.0f} events for {b:.4g} expected" for name, n, b in found)
        cause = "Check the samples' `cross_section`, `luminosity`, `sum_of_weights` and `weight`."
        if any(n > _WRONG_UNIT * b for _, n, b in found):
            cause = f"A `luminosity` in fb⁻¹, not pb⁻¹, would do that. {cause}"
        elif any(b > _WRONG_UNIT * n > 0 for _, n, b in found):
            cause = f"A `cross_section` in fb, not pb, would do that. {cause}"
        yield f"The simulation is far from the data: {listed(counts, 3)}. {cause}"


def empty_signal_regions(fit: BinnedFit) -> str | None:
    """Why there is nothing to test, if only the control regions are left to measure μ."""
    fitted = [region for region in fit.regions if not region.control]
    if len(fitted) == len(fit.regions):
        return None
    bins = channels(fit.regions)
    if any(fit.model.signal_yield[bins[region.name]].any() for region in fitted):
        return None
    names = (each.name for each in fit.experiment.plan.binnings if not each.control)
    return (
        f"no signal region ({listed(names)}) has {'signal' if fitted else 'background'} events. "
        "Check the `selection` of these categories"
    )


def idle_systematic_warnings(fit: BinnedFit) -> Iterator[str]:
    plan, templates = fit.whole.plan, fit.whole.templates
    fitted = np.array([not each.validation for each in plan.binnings])
    only_shown = {each.name for each in plan.parameters if not each.categories[fitted].any()}
    for name, _, factors, shifts, _ in templates.systematics:
        moves = any(part.any() for side in shifts or () for part in side.sums)
        if (factors == 1).all() and not moves and name not in only_shown:
            yield f"The systematic {name} changes nothing."
    free, processes = {each.name for each in templates.free}, templates.layout.processes
    for each in (each for each in plan.parameters if each.is_free and each.name not in free):
        if processes.holding(plan.among(each.samples)).any():
            yield f"The free factor {each.name} scales nothing that is fitted, and stays at 1."


def noisy_variation_assumptions(fit: BinnedFit, result: Hypothesis) -> Iterator[str]:
    """An excess pulls a noisy variation, and its error then counts for more than in Asimov data."""
    if not fit.smoothed.unknown:
        return
    with suppress(FitError):
        model = fit.model_for(fit.model.asimov(1.0).counts[0])
        if (z := asimov_significance(model)) < (1 - _NOTABLE_LOSS) * result.asymptotic_z:
            yield (
                f"Some variations are too noisy to rule out that they explain an excess. Data "
                f"exactly as expected would therefore give an observed Z of {z:.2f}, not "
                f"{result.asymptotic_z:.2f}. More varied events would close that gap."
            )


def sparse_assumptions(fit: BinnedFit) -> Iterator[str]:
    templates, groups = fit.experiment.templates, np.array(fit.groups)
    if templates.tails is None:
        return
    expected, seen = templates.tails_in_bins
    rows = templates.layout.processes.of_sample[templates.tails.components.sample]
    # A process with an empty bin rests on the assumption even where it adds next to nothing.
    weight, model = templates.tails.components.weight, fit.model
    matters = weight[:, None] ** 2 > _SENSITIVE * (model.background + model.background_variance)
    sparse = (seen < np.maximum(expected, 0.5)) & (seen < 5) & (expected > 0) & matters
    if names := list(dict.fromkeys(groups[rows[sparse.any(axis=1)]].tolist())):
        yield (
            f"Few, heavy simulated events describe the tail of {', '.join(names)}. What it could "
            "hide is counted as uncertainty, assuming that the tail goes on as among its events "
            "of highest score, and that its ratio to the signal does not rise with the score."
        )


def left_out(fit: BinnedFit) -> Iterator[str]:
    """How much signal the user's edges leave outside the fit."""
    total, model = fit.experiment.templates.total, fit.model
    quoted = fit.experiment.plan.folding.is_quoted
    inside = total.above[model.signal][:, quoted, 0].sum() + total.control[model.signal].sum()
    if inside > 0 and (lost := 1 - model.signal_yield.sum() / inside) > 1e-3:
        yield f"{lost:.1%} of the signal lies outside the bins of the fit."


def missing_backgrounds(fit: BinnedFit) -> dict[str, MissingBackground]:
    """Backgrounds with no simulated event in a sensitive bin, and Z with one event added."""
    model, groups = fit.model, np.array(fit.groups)
    layout, rows = fit.experiment.templates.layout, fit.experiment.rows
    s, b, variance = np.maximum(model.signal_yield, 0), model.background, model.background_variance

    def squared_z(added: float) -> Floats:
        return asimov_z(s, b + added, np.sqrt(variance + added**2)) ** 2

    sensitive = squared_z(0) >= min(_SENSITIVE * squared_z(0).sum(), squared_z(0).max())
    found, simulated = {}, fit.experiment.templates.variance.binned
    for group in dict.fromkeys(groups[~model.signal].tolist()):
        own = np.flatnonzero(groups == group)
        empty = np.flatnonzero(sensitive & ~simulated[own].any(axis=0))
        if not empty.size:
            continue
        members = np.isin(layout.processes.of_sample, own)
        weights = np.abs(rows.weight[members[rows.sample] & layout.folding.is_quoted[rows.fold]])
        if not weights.any():
            continue
        typical = float(weights[weights > 0].mean())
        event = np.zeros_like(model.nominal)
        event[own[0], empty[(squared_z(0) - squared_z(typical))[empty].argmax()]] = typical
        added = replace(model, nominal=model.nominal + event, variance=model.variance + event**2)
        found[group] = MissingBackground(
            bins={
                name: (inside - bins.start + 1).tolist()
                for name, bins in channels(fit.regions).items()
                if (inside := empty[(empty >= bins.start) & (empty < bins.stop)]).size
            },
            typical_weight=typical,
            z_with_one_event=asimov_significance(added),
        )
    return found


def result_assumptions(result: Hypothesis) -> Iterator[str]:
    if result.method in ("exact", "toys"):
        # Without the count itself, so that all the points of a scan share one sentence.
        yield (
            f"Counts are low (the test rests on fewer than {LOW_COUNT:g} background events), so "
            f"Z is {'exact' if result.method == 'exact' else 'from toys'}. The interval of μ and "
            "the goodness of fit are asymptotic, and only approximate here."
        )
    if result.signal_noise_bias:
        yield (
            f"The signal has few simulated events in each bin. Their noise adds about "
            f"{result.signal_noise_bias:.0%} to the asymptotic Z. The expected Z is without it."
        )


def result_warnings(result: Hypothesis) -> Iterator[str]:
    if result.asymptotic_z < 1e-2 * result.z_without.get("all systematics", 0):
        yield "The systematics absorb the signal. A free normalisation needs a control region."
    for what, fit in (("control regions", result.control_fit), ("data", result.observed_fit)):
        if fit and fit.goodness and fit.goodness.p < _BAD_FIT:
            yield (
                f"The model describes the {what} badly: goodness of fit p = {fit.goodness.p:.1g}. "
                "A background or a systematic may be missing, which would make Z wrong."
            )
    if result.toys and result.toys.flatness_p < 1e-3:
        yield "In background-only toys the quoted p is not flat: compare it with the toys' own p."
