"""A likelihood's significance as a result. A fit that fails leaves a warning and no number."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from hepclass.arrays import Floats
from hepclass.commands.significance.summary import Limit, SignificanceResult
from hepclass.stats.degeneracy import check_measurable
from hepclass.stats.fitting import FitError
from hepclass.stats.inference import BAND_SIGMAS, Limits, discovery, simulation_error, upper_limits
from hepclass.stats.likelihood import Likelihood
from hepclass.stats.limits import LimitMethod, quoted_limits
from hepclass.stats.methods import (
    Method,
    Significance,
    choose_method,
    expected_significance,
    observed_significance,
)
from hepclass.stats.tails import p_from_z
from hepclass.stats.toys import ToySource

Value = TypeVar("Value")


class Observation(NamedTuple):
    """Counts, and the model that they are tested with."""

    model: Likelihood
    counts: Floats


class Tested(NamedTuple):
    quoted: SignificanceResult
    expected: Significance | None = None
    observed: Significance | None = None


@dataclass(frozen=True)
class Fitter:
    """Runs one case's fits, and collects what went wrong with them."""

    toys: ToySource
    always_asymptotic: bool
    warnings: list[str] = field(default_factory=list)

    def attempt(self, what: str, compute: Callable[[], Value]) -> Value | None:
        try:
            return compute()
        except FitError as error:
            self.warnings.append(f"No {what}: {error}.")
            return None

    def test(
        self, what: str, model: Likelihood, seen: Observation | None, obstacle: str | None = None
    ) -> Tested:
        """The expected significance, and the observed one if there is an observation.

        An `obstacle` is a known reason why there is neither.
        """
        expected = self.attempt(f"expected Z for {what}", lambda: self._expected(model, obstacle))
        if expected is None:
            return Tested(failed(self.warnings[-1]))
        quoted = SignificanceResult(
            expected_z=max(expected.z, 0.0),
            expected_p=p_from_z(expected.z),
            expected_z_error=simulation_error(model, expected.fits),
            method=expected.method,
            asymptotic_z=expected.fits.z,
            toy_error=expected.toy_error if expected.method == "toys" else None,
        )
        if seen is None:
            return Tested(quoted, expected)
        data = seen.model.dataset(seen.counts)
        observed = self.attempt(
            f"observed Z for {what}",
            lambda: observed_significance(seen.model, data, expected.method, self.toys),
        )
        return Tested(quoted.model_copy(update=_observed_fields(observed)), expected, observed)

    def limit(self, model: Likelihood, counts: Floats | None) -> Limit | None:
        """The limit for `counts`, or else the expected one. Toys that fail leave no number."""
        what = "expected limit" if counts is None else "observed limit"
        return self.attempt(what, lambda: self._limit(what, model, counts))

    def _limit(self, what: str, model: Likelihood, counts: Floats | None) -> Limit:
        seen = None if counts is None else model.dataset(counts)
        data = seen or model.asimov(0.0)
        fits = discovery(model, data)
        asymptotic = upper_limits(model, data, fits)
        found: tuple[LimitMethod, Limits] | None = ("asymptotic", asymptotic)
        if not self.always_asymptotic:
            found = self.attempt(
                what, lambda: quoted_limits(model, seen, fits, asymptotic, self.toys)
            )
        method, (limit, bands) = found or ("toys", Limits(math.nan, (math.nan,) * len(BAND_SIGMAS)))
        return Limit(
            limit=limit,
            bands=list(bands),
            method=method,
            asymptotic_limit=asymptotic.observed,
            asymptotic_bands=list(asymptotic.expected),
            failure=None if found else self.warnings[-1],
        )

    def _expected(self, model: Likelihood, obstacle: str | None) -> Significance:
        if obstacle:
            raise FitError(obstacle)
        if not (model.background.size and (model.background > 0).all()):
            raise FitError("no positive background is left, and none is ever made up")
        if not model.signal_yield.sum() > 0:
            raise FitError("no signal is left")
        check_measurable(model)
        return expected_significance(model, self.method(model), self.toys)

    def method(self, model: Likelihood) -> Method:
        return "asymptotic" if self.always_asymptotic else choose_method(model)


def failed(reason: str) -> SignificanceResult:
    nan = math.nan
    return SignificanceResult(
        expected_z=nan, expected_p=nan, expected_z_error=nan, asymptotic_z=nan, failure=reason
    )


def _observed_fields(observed: Significance | None) -> dict[str, float | None]:
    if observed is None:
        return {"observed_z": math.nan, "observed_p": math.nan}
    return {
        "observed_z": max(observed.z, 0.0),
        "observed_p": p_from_z(observed.z),
        "observed_asymptotic_z": observed.fits.z,
        "observed_toy_error": observed.toy_error if observed.method == "toys" else None,
    }
