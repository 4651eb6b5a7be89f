"""The significance calculator: p and Z from a few numbers, without a config."""

import math

from hepclass.commands.significance.calculator.summary import Calculation
from hepclass.errors import InputError
from hepclass.stats import merit, tails

# An approximation is marked once it is this far from the Asimov Z.
_TOLERATED = 0.05
_LARGEST, _SMALLEST = 1e15, 1e-30


def from_p(p: float) -> Calculation:
    if not 0 < p < 1:
        raise InputError(f"--p must lie between 0 and 1, not {p:g}. Below 1e-308, use --z.")
    return Calculation(p=p, log10_p=math.log10(p), z=tails.z_from_log_p(math.log(p)))


def from_z(z: float) -> Calculation:
    if not abs(z) < _LARGEST:
        raise InputError(f"--z must be a finite number, not {z:g}.")
    return Calculation(p=tails.p_from_z(z), log10_p=tails.log10_p_from_z(z), z=z)


def from_counts(
    background: float,
    *,
    signal: float | None = None,
    background_error: float | None = None,
    observed: float | None = None,
    b_reg: float = 10.0,
    punzi_sigma: float = 3.0,
) -> Calculation:
    """What to expect of `signal`, and what `observed` events mean, over a background."""
    given = {"signal": signal, "background-error": background_error, "observed": observed}
    for name, value in (given | {"b-reg": b_reg, "punzi-sigma": punzi_sigma}).items():
        if value is not None and not 0 <= value <= _LARGEST:
            raise InputError(f"--{name} must be from 0 to {_LARGEST:g}, not {value:g}.")
    if not _SMALLEST <= background <= _LARGEST:
        raise InputError(
            f"--background must be positive, from {_SMALLEST:g} to {_LARGEST:g}, not "
            f"{background:g}: without a background, any event is infinitely significant."
        )
    if signal is None and observed is None:
        raise InputError("--background needs --signal, --observed or both.")
    parts = [Calculation(background=background, background_error=background_error)]
    if signal is not None:
        parts.append(_expected(signal, background, background_error, b_reg, punzi_sigma))
    if observed is not None:
        parts.append(_observed(observed, background, background_error or 0.0))
    return Calculation(**{key: value for part in parts for key, value in part.answered().items()})


def _observed(n: float, b: float, error: float) -> Calculation:
    z, poisson = tails.binomial_z(n, b, error), tails.poisson_z(n, b)
    return Calculation(
        observed=n,
        p=tails.p_from_z(z),
        log10_p=tails.log10_p_from_z(z),
        z=z,
        p_poisson=tails.p_from_z(poisson),
        z_poisson=poisson,
        z_asymptotic=float(merit.asimov_z(n - b, b, error)),
    )


def _expected(s: float, b: float, error: float | None, b_reg: float, sigma: float) -> Calculation:
    count = tails.median_count(s + b)
    median_z = tails.poisson_z(count, b)
    z_asimov = float(merit.asimov_z(s, b, error or 0.0))
    simple = {
        "s_over_sqrt_b": float(merit.s_over_sqrt_b(s, b)),
        "s_over_sqrt_s_plus_b": float(merit.s_over_sqrt_s_plus_b(s, b)),
    }
    misleading = {
        name: f"{abs(value / z_asimov - 1):.0%} {'above' if value > z_asimov else 'below'} the "
        "Asimov Z: it holds only for S ≪ B and a background without error"
        for name, value in simple.items()
        if z_asimov > 0 and abs(value / z_asimov - 1) > _TOLERATED
    }
    if b < tails.LOW_COUNT:
        misleading["z_asimov"] = "asymptotic, so too high at this low a count: see the exact Z"
    return Calculation(
        signal=s,
        z_asimov=z_asimov,
        z_asimov_stat=float(merit.asimov_z(s, b)),
        z_bi=None if error is None else tails.binomial_z(s + b, b, error),
        median_count=count,
        median_p=tails.p_from_z(median_z),
        median_log10_p=tails.log10_p_from_z(median_z),
        median_z=median_z,
        q=float(merit.q_significance(s, b)),
        ams=float(merit.ams(s, b, b_reg)),
        b_reg=b_reg,
        punzi=float(merit.punzi(s, b, sigma)),
        punzi_sigma=sigma,
        s_over_sqrt_b=simple["s_over_sqrt_b"],
        s_over_sqrt_s_plus_b=simple["s_over_sqrt_s_plus_b"],
        misleading=misleading,
    )
