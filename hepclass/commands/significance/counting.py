"""The counting experiment's result: cuts, yields, Z, the scan, power and luminosity."""

import math
from collections.abc import Sequence

import numpy as np

from hepclass.commands.significance import summary as results
from hepclass.commands.significance.experiments import Experiment
from hepclass.commands.significance.hypotest import Fitter, Observation
from hepclass.stats import counting
from hepclass.stats.binning import histogram
from hepclass.stats.inference import prefit_error
from hepclass.stats.likelihood import Likelihood
from hepclass.stats.methods import Method
from hepclass.stats.projections import luminosity_reach, power
from hepclass.stats.tails import p_from_z, poisson_z

_STRENGTHS = (0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 5.0)
_THRESHOLDS = (0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0)
_TARGETS = (3.0, 5.0)
_SCAN_POINTS = 70


def counting_result(
    experiment: Experiment, fitter: Fitter, name: str, luminosity: float | None
) -> results.Counting:
    settings, folds = experiment.plan.settings, len(experiment.plan.folding.quoted)
    if (fixed_cut := experiment.plan.fixed_cut(name)) is not None:
        cuts = [fixed_cut] * folds
    else:
        cuts = counting.choose_cuts(experiment.templates, settings)
        if -math.inf in cuts:
            fitter.warnings.append(
                f"No cut leaves {settings.min_effective_events:g} effective background events "
                "among those it is chosen on, so counting uses no cut there."
            )
    count, model = _count(experiment, cuts, fitter, "counting")
    enough = count.effective_events >= settings.min_effective_events * (1 - 1e-9)
    if fixed_cut is not None and count.background > 0 and not enough:
        fitter.warnings.append(
            f"The background after the fixed cut rests on {count.effective_events:.1f} effective "
            "events, so the counting result is not reliable."
        )
    powers = projection = None
    if method := count.method:
        powers = fitter.attempt("power", lambda: _power(model, method))
        projection = fitter.attempt("luminosity projection", lambda: _reach(model, luminosity))
    reach, ceiling = projection or ([], None)
    return results.Counting(
        **dict(count),
        cut=float(np.median(cuts)),
        fold_cuts=cuts,
        figure_of_merit=settings.figure_of_merit,
        fixed_cut=fixed_cut is not None,
        yields=_yields(experiment, cuts),
        no_classifier=_count(experiment, [-math.inf] * folds, fitter, "counting without a cut")[0],
        scan=_scan(experiment),
        power=powers,
        reach=reach,
        z_ceiling=ceiling,
    )


def _count(
    experiment: Experiment, cuts: Sequence[float], fitter: Fitter, what: str
) -> tuple[results.Count, Likelihood]:
    templates = experiment.templates
    smoothed, used = counting.counting_model(templates, cuts)
    model, counts, seen, poisson_p = smoothed.likelihood(), None, None, None
    b, variance = float(model.background[0]), float(model.background_variance[0])
    if experiment.unblinded and experiment.data is not None:
        counts = counting.counted(experiment.data, templates.layout, cuts)[0, used]
        seen = Observation(smoothed.likelihood(counts), counts)
        poisson_p = p_from_z(poisson_z(counts[0], b)) if b > 0 else math.nan
    simulated = counting.counted(templates.variance, templates.layout, cuts)[~model.signal, 0].sum()
    count = results.Count(
        **dict(fitter.test(what, model, seen).quoted),
        signal=model.signal_yield[0],
        signal_error=math.sqrt(model.variance[model.signal, 0].sum()),
        background=b,
        background_error=math.sqrt(simulated),
        hidden_error=math.sqrt(max(variance - simulated, 0)),
        background_systematic=prefit_error(model.without_mc_statistics())[0],
        effective_events=b**2 / variance if b > 0 else 0.0,
        observed_events=None if counts is None else counts[0],
        observed_poisson_p=poisson_p,
    )
    return count, model


def _yields(experiment: Experiment, cuts: Sequence[float]) -> dict[str, results.SampleYield]:
    plan, layout, rows = experiment.plan, experiment.templates.layout, experiment.rows
    passing = rows.take(counting.passes(rows, layout, cuts))
    sums, variance = histogram(
        passing.sample, passing.weight, len(plan.samples), event=passing.event
    )
    events = np.bincount(passing.sample, minlength=len(plan.samples))
    return {
        name: results.SampleYield(
            role=sample.role,
            group=plan.group(name),
            value=sums[index],
            error=math.sqrt(variance[index]),
            events=int(events[index]),
        )
        for index, (name, sample) in enumerate(plan.samples.items())
        if layout.processes.of_sample[index] >= 0
    }


def _scan(experiment: Experiment) -> list[results.ScanPoint]:
    layout = experiment.templates.layout
    cuts = layout.cuts[1:]
    cuts = cuts[np.unique(np.linspace(0, len(cuts) - 1, min(len(cuts), _SCAN_POINTS)).astype(int))]
    scan = counting.scan(
        experiment.templates, experiment.plan.settings, cuts=cuts, folds=layout.folding.is_quoted
    )
    names = ("cut", *scan._fields[1:])
    return [
        results.ScanPoint(**dict(zip(names, point, strict=True)))
        for point in zip(*(column.tolist() for column in scan), strict=True)
    ]


def _power(model: Likelihood, method: Method) -> results.Power:
    method = "exact" if method == "exact" else "asymptotic"
    return results.Power(
        method=method,
        strengths=list(_STRENGTHS),
        thresholds=list(_THRESHOLDS),
        alpha=[p_from_z(z) for z in _THRESHOLDS],
        power=power(model, method, _THRESHOLDS, _STRENGTHS).tolist(),
    )


def _reach(model: Likelihood, luminosity: float | None) -> tuple[list[results.Reach], float]:
    as_it_is = luminosity_reach(model, _TARGETS)
    simulated = luminosity_reach(model.without_mc_statistics(), _TARGETS)
    reach = [
        results.Reach(
            z=z,
            factor=factor,
            factor_with_more_simulation=best,
            luminosity=None if luminosity is None else factor * luminosity,
        )
        for z, factor, best in zip(_TARGETS, as_it_is.factors, simulated.factors, strict=True)
    ]
    return reach, simulated.ceiling
