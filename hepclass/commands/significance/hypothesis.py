"""Everything about one model and one signal: its fits, their details and their files."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import Case
from hepclass.commands.significance import assumptions as caveats
from hepclass.commands.significance.binned import BinnedFit
from hepclass.commands.significance.counting import counting_result
from hepclass.commands.significance.distributions import distributions
from hepclass.commands.significance.experiments import Experiment, Experiments
from hepclass.commands.significance.gain import (
    asimov_errors,
    discriminant_result,
    save_discriminant,
)
from hepclass.commands.significance.hypotest import Fitter, Tested
from hepclass.commands.significance.injection import injection
from hepclass.commands.significance.null_check import check_null
from hepclass.commands.significance.stored_templates import save_templates
from hepclass.commands.significance.summary import Hypothesis, SignificanceResult
from hepclass.engine.output import STATE, Staging
from hepclass.files import to_json
from hepclass.stats.breakdown import Breakdown
from hepclass.stats.methods import deciding_count
from hepclass.stats.regions import channels
from hepclass.stats.signal_noise import noise_bias
from hepclass.stats.tails import p_from_z
from hepclass.stats.workspace import workspace

# With more systematics, a line for each number would make the workspace huge.
_READABLE = 20


class Files(NamedTuple):
    """In the output folder."""

    workspace: str
    discriminant: str
    templates: str

    @classmethod
    def named(cls, stem: str) -> Self:
        return cls(
            f"significance/workspaces/{stem}.json",
            f"significance/models/{stem}.hepclass",
            f"{STATE}/templates/{stem}.npz",
        )


def hypothesis(
    analysis: Analysis,
    case: Case,
    experiments: Experiments,
    inputs: Mapping[str, Experiment],
    fitter: Fitter,
    staging: Staging,
    files: Files,
    on_success: Callable[[BinnedFit], None],
) -> Hypothesis:
    validation, learning = BinnedFit(experiments.validation), experiments.learning
    fit = BinnedFit(experiments.headline, validation)
    differs = experiments.on_score is not experiments.headline
    # First, so that its memory is free again for the rest.
    on_score = _score_only(BinnedFit(experiments.on_score), fitter) if differs else None
    fitter.warnings.extend(caveats.control_yield_warnings(fit))
    fitter.warnings.extend(caveats.binning_warnings(fit))
    fitter.warnings.extend(caveats.idle_systematic_warnings(fit))
    fitter.warnings.extend(fit.regularised.warnings())
    obstacle = caveats.empty_signal_regions(fit)
    tested = fitter.test("the binned fit", fit.model, fit.observed, obstacle)
    result = Hypothesis(
        **dict(tested.quoted),
        signal_samples=fit.experiment.signals,
        regions=fit.region_results(),
        validation_regions=validation.region_results() if validation.regions else None,
        pruned=fit.pruned,
        counting=counting_result(
            experiments.on_score, fitter, case.model, analysis.config.data.luminosity
        ),
    )
    if tested.expected is None:
        return result
    on_success(fit)
    details = _without_signal_noise(fit, result) | dict(_details(fit, tested, fitter))
    result = result.model_copy(update=details)
    staging.write_text(files.workspace, _workspace(fit, tested, result))
    save_templates(fit, staging.path(files.templates))
    save_discriminant(analysis, case.model, learning, staging.path(files.discriminant))
    fitter.warnings.extend(caveats.result_warnings(result))
    assumptions = [
        *caveats.result_assumptions(result),
        *caveats.noisy_variation_assumptions(fit, result),
        *caveats.sparse_assumptions(fit),
        *caveats.left_out(fit),
    ]
    errors = asimov_errors(fit)
    names = (name for name in SignificanceResult.model_fields if not name.startswith("observed"))
    quoted = {name: getattr(result, name) for name in names}
    score_only, score_errors = on_score or (SignificanceResult(**quoted), None)
    more = {
        "workspace": files.workspace,
        "templates": files.templates,
        "assumptions": assumptions,
        "score_only": score_only,
        "discriminant": discriminant_result(learning, errors, score_errors, files.discriminant),
    }
    if inputs:
        more["distributions"] = fitter.attempt(
            "plots of inputs", lambda: distributions(fit, tested, inputs)
        )
    return result.model_copy(update=more)


def _score_only(fit: BinnedFit, fitter: Fitter) -> tuple[SignificanceResult, Breakdown | None]:
    quoted, *_ = fitter.test("the score alone", fit.model, None, caveats.empty_signal_regions(fit))
    if quoted.failure:
        return quoted, None
    corrected = _without_signal_noise(fit, quoted)
    corrected.pop("signal_noise_bias", None)
    return quoted.model_copy(update=corrected), asimov_errors(fit)


def _without_signal_noise(fit: BinnedFit, quoted: SignificanceResult) -> dict[str, object]:
    model = fit.model
    signal = (model.signal_yield, model.variance[model.signal].sum(axis=0))
    background = (model.background, np.sqrt(model.background_variance))
    automatic = any(each.edges is None for each in fit.experiment.plan.binnings)
    if not (bias := noise_bias(*signal, *background, automatic=automatic)):
        return {}
    z = quoted.expected_z * (1 - bias)
    return {"signal_noise_bias": bias, "expected_z": z, "expected_p": p_from_z(z)}


def _details(fit: BinnedFit, tested: Tested, fitter: Fitter) -> Iterator[tuple[str, object]]:
    """The fields of a `Hypothesis` that follow from a successful test, each on its own merits."""
    _, expected, observed = tested
    model, seen, attempt = fit.model, fit.observed, fitter.attempt
    yield "deciding_count", deciding_count(model)
    yield "variations", fit.variation_results()
    yield "z_without", attempt("breakdown of Z", fit.z_without) or {}
    missing = attempt("check of empty bins", lambda: caveats.missing_backgrounds(fit))
    yield "missing_backgrounds", missing or {}
    yield "expected_limit", fitter.limit(model, None)
    yield "control_fit", attempt("fit of the control regions", fit.control_fit)
    if expected:
        yield "expected_fit", attempt("expected μ", lambda: fit.fit_result(expected.fits, None))
    if observed and seen:
        yield "observed_fit", attempt("observed μ", lambda: fit.fit_result(observed.fits, seen))
        yield "observed_limit", fitter.limit(*seen)
    settings, checked = fit.experiment.plan.settings, observed if seen else expected
    if settings.toys and checked:
        check = partial(check_null, seen.model if seen else model, checked, observed=bool(seen))
        yield "toys", attempt("toy p", lambda: check(settings.toys, fitter.toys))
    if (mu := settings.inject) is not None:
        yield "injection", attempt("injection test", lambda: injection(fit, mu, fitter))


def _workspace(fit: BinnedFit, tested: Tested, result: Hypothesis) -> str:
    """With the observed counts once unblinded, and else with Asimov data in every region."""
    model, counts = fit.observed or (fit.model, fit.model.asimov(1.0).counts[0])
    tests = (test for test in (tested.expected, tested.observed) if test)
    fits = [f for test in tests for f in test.fits if len(f.theta) == len(model.parameters)]
    limits = [
        mu
        for each in filter(None, (result.expected_limit, result.observed_limit))
        for mu in (each.limit, *each.bands, each.asymptotic_limit, *each.asymptotic_bands)
    ]
    largest = max(filter(math.isfinite, limits), default=1.0)
    spec = workspace(model, channels(fit.regions), counts, fits=fits, largest_mu=largest, lazy=True)
    return to_json(spec, indent=None if len(model.nuisances) > _READABLE else 2) + "\n"
