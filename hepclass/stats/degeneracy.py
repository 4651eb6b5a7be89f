"""Whether a fit can tell the signal from its free normalisations."""

import math

import numpy as np

from hepclass.arrays import Bools, Floats
from hepclass.stats.fitting import FitError, fit
from hepclass.stats.likelihood import Likelihood

# With less than this share of the information on μ left, the rest is rounding.
_ROUNDING = 1e-9
# Free factors that multiply the error of μ by these are correlated with it by 0.98 and 1 − 5e-7.
_STRONG, _COMPLETE = 5.0, 1000.0
# The rise of −2 ln L at which an upper limit lies.
_EXCLUDED = 3.84
# A factor is named if it cancels this share of what the most active one does.
_INVOLVED = 0.01


def check_measurable(model: Likelihood) -> None:
    """Raise a FitError if free factors can take the signal's place.

    A limit would then only say where a background reaches zero. The degeneracy may be exact, or
    broken by differences of shape that are too small for the data to see.
    """
    if not model.free:
        return
    data, nominal = model.asimov(1.0), model.nominal_parameters(1.0)
    hessian = model.curvature(model.evaluate(nominal[None], data), data)[0]
    index = np.arange(len(nominal))
    information, following = _profiled(hessian, index > 0)
    inflation = math.sqrt(_profiled(hessian, index >= model.n_factors)[0] / information)
    error = math.sqrt(2 / information)
    if information < _ROUNDING * hessian[0, 0] or (
        error > 1 and (inflation > _COMPLETE or (inflation > _STRONG and _bounded(model, error)))
    ):
        activity = np.abs(following * np.sqrt(np.diag(hessian)[1:]))[: len(model.free)]
        raise FitError(_explanation(model, activity >= _INVOLVED * activity.max()))


def _profiled(hessian: Floats, floating: Bools) -> tuple[float, Floats]:
    """The curvature in μ when these parameters follow it, and how fast they do."""
    following = -np.linalg.solve(hessian[np.ix_(floating, floating)], hessian[floating, 0])
    left = hessian[0, 0] + hessian[0, floating] @ following
    return float(max(left, _ROUNDING**2 * hessian[0, 0])), np.asarray(following)


def _bounded(model: Likelihood, error: float) -> bool:
    """Whether a μ that is one error away is already excluded, because a factor has reached 0."""
    held = fit(model, model.asimov(1.0), fixed={0: 1 + error})
    return held.deviance > _EXCLUDED and bool((held.theta[1 : model.n_factors] < 1e-3).any())


def _explanation(model: Likelihood, involved: Bools) -> str:
    factors = [each for each, named in zip(model.free, involved, strict=True) if named]
    names = ", ".join(f"`{each.name}`" for each in factors)
    cure = (
        "Measure each free background in a control region of its own with little signal (a "
        "category with `control: true`), or write an uncertainty such as `norm: 0.1` in place of "
        "`norm: free`"
    )
    if any(each.processes[model.signal].any() for each in factors):
        cure = f"Take the signal out of the `samples` of a free factor. {cure}"
    return (
        f"the fit cannot measure μ, because the free normalisation{'s' * (len(factors) > 1)} "
        f"{names} can take the signal's place. {cure}"
    )
