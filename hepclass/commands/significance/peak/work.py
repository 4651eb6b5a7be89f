"""The significance of a peak, for every model."""

from collections.abc import Iterator

from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan
from hepclass.commands.significance.models import refused
from hepclass.commands.significance.peak.experiment import PeakExperiment
from hepclass.commands.significance.peak.injection import peak_injection
from hepclass.commands.significance.peak.plots import spectra
from hepclass.commands.significance.peak.ranking import with_ranking
from hepclass.commands.significance.peak.results import PeakTests
from hepclass.commands.significance.peak.rows import PeakReader
from hepclass.commands.significance.refusals import RefusalError
from hepclass.commands.significance.summary import ModelSignificance, SignificanceSummary
from hepclass.config.models import ColumnSettings
from hepclass.errors import InputError
from hepclass.render.figure import Figure
from hepclass.stats.fitting import FitError
from hepclass.stats.peaks.simulation import shape_distance

_POOR_FIT = 0.01
_POOR_SHAPE = 0.02
_PULLED = 2.5


def check_systematics(plan: FitPlan) -> None:
    for parameter in plan.parameters:
        at, samples, systematic = parameter.key, parameter.samples, parameter.settings
        if unused := systematic.model_fields_set - {"samples", "norm", "up", "down", "suffix"}:
            message = (
                f"`peak` does not take `{min(unused)}`. Use `norm`, `up` and `down`, or `suffix`."
            )
            raise InputError(message, at=at)
        if any(plan.samples[each].from_data for each in samples):
            message = "the fit determines the sidebands' background, so it takes no systematic."
            raise InputError(message, at=at)
        if systematic.norm == "free" and any(plan.samples[s].role == "signal" for s in samples):
            raise InputError("μ already is the signal's free normalisation.", at=at)


def experiments(analysis: Analysis, plan: FitPlan) -> list[PeakExperiment]:
    settings, regions = analysis.config.peak, analysis.split.peak
    assert settings and regions
    check_systematics(plan)
    reader = PeakReader(analysis, regions)
    return [PeakExperiment(reader, plan, settings, model) for model in analysis.model_names]


def peak_summary(analysis: Analysis, plan: FitPlan) -> tuple[SignificanceSummary, list[Figure]]:
    every = experiments(analysis, plan)
    if plan.settings.inject is not None and not every[0].signal_is_known:
        raise InputError(
            "`--inject` needs the signal's size. Give it a `yield`, `scale` or `cross_section`."
        )
    models, refusals, warnings, figures = {}, {}, [], list[Figure]()
    for experiment in analysis.progress.track(every, "Fitting the peak", len(every)):
        name, tests = experiment.model, PeakTests(experiment)
        try:
            experiment.reader.refuse_doubtful_ids()
            models[name] = with_ranking(tests, tests.result())
            if (mu := plan.settings.inject) is not None:
                test = peak_injection(tests, mu)
                models[name] = models[name].model_copy(update={"injection": test})
            figures.append(spectra(tests))
            warnings += [f"{name}: {text}" for text in peak_warnings(experiment, models[name])]
        except RefusalError as error:
            models[name], refusals[name] = refused(plan, str(error)), str(error)
        except FitError as error:
            warnings.append(f"{name}: no result, since {error}.")
            models[name] = refused(plan, str(error))
    summary = SignificanceSummary(
        unblinded=analysis.unblind,
        assumptions=list(peak_assumptions(every[0])),
        limit_on="mu" if every[0].signal_is_known else "signal_yield",
        models=models,
        refusals=refusals,
        warnings=warnings,
    )
    return summary, figures


def peak_assumptions(experiment: PeakExperiment) -> Iterator[str]:
    settings, backgrounds = experiment.settings, experiment.reader.samples("background")
    if not experiment.reader.regions.cores:
        yield "Z is local: it is for a peak where the simulation has it."
    others = f"Apart from {', '.join(backgrounds)}, the" if backgrounds else "The"
    yield f"{others} background is smooth in {settings.observable}, with no peak in the window."
    mean = "0.2 of its width" if settings.mean_error is None else f"{settings.mean_error:g}"
    yield (
        f"The peak has the simulated shape, its mean within ±{mean} (`mean_error`) and its width "
        f"within ±{settings.width_error:.0%} (`width_error`)."
    )
    if not experiment.signal_is_known:
        yield (
            "The signal has no `yield`, `scale` or `cross_section`. So there is no expected Z and "
            "no μ, and the limits are on its number of events after the cut."
        )
    if free := [name for name in backgrounds if name in experiment.unknown_size]:
        yield f"Nothing gives the size of {', '.join(free)}, so the fit determines it."
    if backgrounds:
        yield "Systematics change the yields of background samples, and not their shapes."
    analysis = experiment.reader.analysis
    for name in analysis.model_names:
        if isinstance(analysis.config.models[name], ColumnSettings):
            yield f"The score of {name} was not trained on these sidebands, and ignores the mass."
    if settings.checked_features:
        yield f"{', '.join(settings.checked_features)} cannot shape the background into a peak."


def peak_warnings(experiment: PeakExperiment, result: ModelSignificance) -> Iterator[str]:
    fit, kept = result.observed_fit, experiment.kept_signal
    yield from experiment.reader.factors.warnings(experiment.plan.parameters)
    if result.limit and result.limit.failure:
        yield f"no limit, since {result.limit.failure}."
    if result.peak and result.peak.sideband_goodness_p < _POOR_FIT:
        p = result.peak.sideband_goodness_p
        yield f"the fit describes the sidebands poorly (p = {p:.2g}). Look at its pulls."
    elif fit and fit.goodness and fit.goodness.p < _POOR_FIT:
        yield f"the fit describes the data poorly (p = {fit.goodness.p:.2g}). Look at its pulls."
    if (distance := shape_distance(kept.mass, kept.weight, experiment.peak)) > _POOR_SHAPE:
        advice = " Try `signal: auto`." * (experiment.settings.signal != "auto")
        yield (
            f"the {experiment.peak.shape.name} misplaces at least {distance:.0%} of the simulated "
            f"signal, and the yield may be off by as much.{advice}"
        )
    for name, each in fit.parameters.items() if fit else ():
        if not each.free and abs(each.value) > _PULLED:
            yield f"the data move {name!r} by {each.value:+.1f}σ: its error may be too small."
