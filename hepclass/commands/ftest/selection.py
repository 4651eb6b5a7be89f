"""Choosing the order for some points, which come from a table or from a spectrum."""

from collections.abc import Sequence

import numpy as np

from hepclass.commands.ftest.plots import FitInput, figures
from hepclass.commands.ftest.request import OrderRule
from hepclass.commands.ftest.summary import FTestSummary, OrderFit
from hepclass.errors import InputError
from hepclass.render.figure import Figure
from hepclass.stats.ftest import LOOK_AHEAD, PolynomialFit, choose_order, compare, fit_orders

_POOR_FIT = 0.01


def select_order(fit_input: FitInput, rule: OrderRule) -> tuple[FTestSummary, list[Figure]]:
    if not 0 < rule.alpha < 1:
        raise InputError(f"--alpha {rule.alpha:g} is not between 0 and 1. For 5%, write 0.05.")
    fits = fit_orders(fit_input.points, rule.max_order)
    order = choose_order(fits, rule.alpha)
    summary = FTestSummary(
        subject=fit_input.description,
        order=order,
        alpha=rule.alpha,
        look_ahead_alpha=rule.alpha * LOOK_AHEAD,
        points=len(fit_input.points.x),
        fits=[_order_fit(fit, fits[fit.order + 1 :]) for fit in fits],
        notes=list(fit_input.notes),
        warnings=_warnings(fits, order, fit_input),
    )
    return summary, figures(fit_input, fits, order)


def _order_fit(fit: PolynomialFit, higher: Sequence[PolynomialFit]) -> OrderFit:
    coefficients, covariance = fit.in_powers()
    f, p = compare(fit, higher[0]) if higher else (None, None)
    return OrderFit(
        order=fit.order,
        chi2=fit.chi2,
        ndf=fit.ndf,
        chi2_p=fit.p_value,
        f=f,
        p=p,
        p_highest=compare(fit, higher[-1]).p if higher else None,
        coefficients=coefficients.tolist(),
        errors=np.sqrt(np.diag(covariance)).tolist(),
        covariance=covariance.tolist(),
    )


def _warnings(fits: Sequence[PolynomialFit], order: int, fit_input: FitInput) -> list[str]:
    chosen, warnings = fits[order], []
    if chosen is fits[-1]:
        warnings.append(
            f"order {order} is the highest that was tried, so a higher one may be needed: raise "
            "--max-order if there are enough points."
        )
    if chosen.p_value < _POOR_FIT:
        warnings.append(
            f"order {order} fits poorly (χ²/ndf = {chosen.chi2:.1f}/{chosen.ndf}, p = "
            f"{chosen.p_value:.2g}): the shape is not a polynomial of low order, or the errors "
            "are too small."
        )
    if fit_input.simulated and chosen.predict(np.linspace(*chosen.domain, 300))[0].min() < 0:
        warnings.append("the chosen polynomial is negative in part of the range.")
    return warnings
