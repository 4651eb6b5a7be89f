"""From each sample's sums to the moments of a case: how each nuisance parameter moves them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hepclass.analysis.fit_plan import FitPlan
from hepclass.analysis.requests import Request
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import Floats, Floats32, add_by_key, ratio
from hepclass.commands.significance.discriminant.moments import Design, SampleMoments
from hepclass.stats.discriminant import Moments, Sums
from hepclass.stats.shifts import member_share

# A free normalisation is like one with this relative uncertainty.
_FREE = 10.0
# A fit that is blind to a slope cannot measure that nuisance, so its second order counts too.
_BEND = 0.1


@dataclass(eq=False)
class RoleMoments:
    """Of the background or of a signal, scaled to the whole simulation."""

    covariance: Floats32
    total: Floats
    """(parts, functions)"""
    norms: Floats32
    """(parameters, parts, functions): the changes at +1σ."""
    varied: Floats32
    """(requests, parts, functions)"""
    unscaled: dict[tuple[int, str], Floats] = field(default_factory=dict)
    """The change and the varied sums of each `shape_only` request and group."""

    def changes(self, yields: slice) -> Floats32:
        """`varied`, with each group scaled back where only the shape counts."""
        changes = self.varied.copy() if self.unscaled else self.varied
        for (number, _), (change, varied) in self.unscaled.items():
            changes[number] -= ratio(change[:, yields].sum(), varied[:, yields].sum()) * varied
        return changes


@dataclass(frozen=True, eq=False)
class Slopes:
    plan: FitPlan
    requests: Sequence[Request]
    independent: set[NuisanceParameter] = field(default_factory=set)
    """Those whose varied files were found to hold other events than the nominal ones."""

    @property
    def optimised(self) -> frozenset[str]:
        parameters = self.plan.parameters
        return frozenset(p.name for p in parameters if p.is_optimised(p in self.independent))

    def empty(self, design: Design) -> RoleMoments:
        shape = (design.n_parts, design.size)
        norms, varied = (
            np.zeros((len(each), *shape), "f4") for each in (self.plan.parameters, self.requests)
        )
        return RoleMoments(np.zeros((*shape, design.size), "f4"), np.zeros(shape), norms, varied)

    def add(self, role: RoleMoments, sample: str, moments: SampleMoments, share: float) -> None:
        role.covariance += moments.covariance / np.float32(share)
        role.total += moments.nominal[0] / share
        for own, each in zip(role.norms, self.plan.parameters, strict=True):
            if sample in each.samples and (each.is_free or sample in each.factors):
                size = _FREE if each.is_free else -np.diff(each.factors[sample])[0] / 2
                own += size / share * moments.nominal[self.plan.set_of(each)]  # noqa: PLW2901
        for number, change in moments.varied.items():
            role.varied[number] += change / share
            if (each := self.requests[number].parameter).settings.shape_only:
                sums = np.array([change, moments.nominal[self.plan.set_of(each)] + change]) / share
                add_by_key(role.unscaled, {(number, self.plan.group(sample)): sums})

    def moments(self, design: Design, background: RoleMoments, signal: RoleMoments) -> Moments:
        covariances = background.covariance, signal.covariance
        variances = np.add(*(np.einsum("pii->i", each) for each in covariances))
        yields = slice(design.basis.ends[-1], None)
        both = np.stack([background.changes(yields), signal.changes(yields)], axis=1)
        slopes, optimised, chosen = [], [], self.optimised
        for at, parameter in enumerate(self.plan.parameters):
            settings, norm = parameter.settings, np.array([background.norms[at], signal.norms[at]])
            own = {
                r.label: both[n] for n, r in enumerate(self.requests) if r.parameter is parameter
            }
            if settings.weights:
                size = member_share(len(own), settings.combine)
                found = [*(size * each for each in own.values()), *[norm] * bool(parameter.factors)]
            else:
                slope, bend = _slope_and_bend(own, variances)
                found = [norm + slope, *bend]
            slopes += found
            optimised += [parameter.name in chosen] * len(found)
        of_background, of_signal = np.array(slopes).transpose(1, 2, 0, 3)
        order = np.repeat([0, 0, 1, 2, 2, -1], np.diff([0, *design.basis.ends, design.size]))
        sums = Sums(*covariances, signal.total, of_background, of_signal)
        return Moments(sums, np.array(optimised), order)


def _slope_and_bend(
    sides: dict[str, Floats32], variances: Floats
) -> tuple[Floats32 | float, list[Floats32]]:
    """Half of up − down, and what both sides share. If they move one way, each counts in full."""
    if len(sides) < 2:
        return sides.get("up", 0.0) - sides.get("down", 0.0), []
    up, down = sides["up"], sides["down"]
    totals = np.array([up, down]).sum(axis=(1, 2)) * ratio(1, np.sqrt(variances))
    products = totals @ totals.T
    if products[0, 1] > 0.5 * np.sqrt(products[0, 0] * products[1, 1]):
        return (up, [down]) if products[0, 0] >= products[1, 1] else (-down, [up])
    return (up - down) / 2, [(up + down) * np.float32(_BEND / 2)]
