"""One model's peak fit, turned into the fields that every analysis has."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hepclass.arrays import Floats
from hepclass.commands.significance.peak.experiment import PeakExperiment
from hepclass.commands.significance.peak.safeguards import (
    refuse_moved_events,
    refuse_poor_sidebands,
    refuse_sculpting,
)
from hepclass.commands.significance.peak_summary import PeakCategory, PeakResult
from hepclass.commands.significance.summary import (
    FitResult,
    Limit,
    ModelSignificance,
    Parameter,
    RegionResult,
    RegionYields,
)
from hepclass.config.peak import background_choice
from hepclass.metrics.weights import effective_count
from hepclass.stats.fitting import FitError
from hepclass.stats.inference import BAND_SIGMAS, Limits
from hepclass.stats.peaks.envelope import BestFit, Envelope
from hepclass.stats.peaks.sideband_fit import SidebandFit, fit_sidebands, goodness_of
from hepclass.stats.peaks.toys import LimitToys, limit_toys, toy_z
from hepclass.stats.tails import p_from_z

# Below these numbers of background events under the peak, toys give Z and the limits.
_FEW_FOR_Z, _FEW_FOR_LIMITS = 10, 20
_Z_TOYS, _LIMIT_TOYS = 2000, 4200
_FEW_TO_BORROW, _ALIKE = 5, 1.5
_WORTH_A_LOOK = 3.0


@dataclass(frozen=True, eq=False)
class PeakTests:
    experiment: PeakExperiment
    earlier: "PeakTests | None" = None
    """In a scan, the last mass whose limits came from toys."""

    @cached_property
    def sidebands(self) -> SidebandFit:
        experiment, edges = self.experiment, self.experiment.edges
        refuse_sculpting(experiment)
        choice = background_choice(experiment.settings.background)
        fit = fit_sidebands(experiment.likelihood, self._counts, experiment.visible(edges), choice)
        refuse_poor_sidebands(fit.goodness)
        return fit

    @cached_property
    def _counts(self) -> Floats:
        return self.experiment.counts(self.experiment.edges)

    def _asimov(self, mu: float) -> Envelope:
        best = self.sidebands.best
        return Envelope(self.sidebands.models, best.model.asimov(best.at(mu)))

    @cached_property
    def background_only(self) -> Envelope:
        return self._asimov(0.0)

    @cached_property
    def expected(self) -> Envelope | None:
        return self._asimov(1.0) if self.experiment.signal_is_known else None

    @cached_property
    def observed(self) -> Envelope | None:
        if not self.experiment.reader.analysis.unblind:
            return None
        envelope = Envelope(self.sidebands.models, self.experiment.likelihood.dataset(self._counts))
        if envelope.z > _WORTH_A_LOOK:
            refuse_moved_events(self.experiment, _yield(envelope.best))
        return envelope

    @cached_property
    def deciding_count(self) -> float:
        return self.background_only.deciding_count()

    def _uses_toys(self, few: float) -> bool:
        return self.experiment.plan.settings.method == "auto" and self.deciding_count < few

    @property
    def _z_toys(self) -> int:
        return max(self.experiment.plan.settings.toys, _Z_TOYS * self._uses_toys(_FEW_FOR_Z))

    @property
    def _seed(self) -> int:
        return self.experiment.reader.analysis.config.seed

    def z(self, envelope: Envelope) -> tuple[float, float]:
        """Z, and its error from any toys."""
        if not self._z_toys:
            return envelope.z, 0.0
        toys = max(self._z_toys, _Z_TOYS)
        return toy_z(envelope, toys, self._seed, median=envelope is self.expected)

    @cached_property
    def own_toys(self) -> LimitToys:
        return limit_toys(self.background_only, _LIMIT_TOYS, self._seed)

    def _limits_from_toys(self, envelope: Envelope) -> Limits | None:
        if not self._uses_toys(_FEW_FOR_LIMITS):
            return None
        owner = self.earlier if self.earlier and self.borrows_toys else self
        medians = [each.background_only.limits.expected[2] for each in (self, owner)]
        return owner.own_toys.limits(envelope, medians[0] / medians[1])

    @property
    def borrows_toys(self) -> bool:
        """Whether the toys of the `earlier` limits serve here too."""
        counts = [each.deciding_count for each in (self, self.earlier) if each]
        alike = len(counts) > 1 and max(counts) < _ALIKE * min(counts)
        return alike and min(counts) >= _FEW_TO_BORROW and max(counts) < _FEW_FOR_LIMITS

    def limit(self, envelope: Envelope) -> Limit:
        """Without data, the median stands for the observed limit."""
        try:
            asymptotic, toys, failure = envelope.limits, self._limits_from_toys(envelope), None
        except FitError as error:
            asymptotic = Limits(math.nan, (math.nan,) * len(BAND_SIGMAS))
            toys, failure = None, str(error)
        quoted = toys or asymptotic
        seen = envelope is not self.background_only
        return Limit(
            limit=quoted.observed if seen else quoted.expected[2],
            bands=list(quoted.expected),
            method="asymptotic" if not toys else "corrected" if self.borrows_toys else "toys",
            asymptotic_limit=asymptotic.observed if seen else asymptotic.expected[2],
            asymptotic_bands=list(asymptotic.expected),
            failure=failure,
        )

    def signal_yield(self, envelope: Envelope) -> tuple[float, float]:
        """The events in the peak, and their error without that of the signal's normalisation."""
        envelope = without_signal_norms(envelope)
        low, high = envelope.interval
        return _yield(envelope.best), float(envelope.best.model.signal.sum()) * (high - low) / 2

    def result(self) -> ModelSignificance:
        experiment, observed, expected = self.experiment, self.observed, self.expected
        limits = self.limit(self.background_only), self.limit(observed) if observed else None
        z, error = self.z(expected) if expected else (math.nan, 0.0)
        seen_z, seen_error = self.z(observed) if observed else (math.nan, 0.0)
        return ModelSignificance(
            expected_z=z,
            expected_p=p_from_z(z),
            expected_z_error=z / math.sqrt(effective_count(experiment.kept_signal.weight)),
            method="toys" if self._z_toys else "asymptotic",
            asymptotic_z=expected.z if expected else math.nan,
            toy_error=error or None,
            observed_z=seen_z if observed else None,
            observed_p=p_from_z(seen_z) if observed else None,
            observed_asymptotic_z=observed.z if observed else None,
            observed_toy_error=seen_error if seen_error > 0 else None,
            signal_samples=experiment.reader.samples("signal"),
            regions=self._regions(),
            deciding_count=self.deciding_count,
            expected_fit=self.fit_result(expected or self.background_only),
            expected_limit=limits[0],
            observed_fit=self.fit_result(observed) if observed else None,
            observed_limit=limits[1],
            peak=self._peak(*limits),
            dropped_rows=dict(self._dropped_rows()),
        )

    def _dropped_rows(self) -> Iterator[tuple[str, int]]:
        reader, model = self.experiment.reader, self.experiment.model
        read = {", ".join(reader.samples("data")): reader.data}
        read |= {
            n: reader.simulated(n) for r in ("signal", "background") for n in reader.samples(r)
        }
        for name, rows in read.items():
            if dropped := len(rows.mass) - len(rows.chosen(model).mass):
                yield name, dropped

    @property
    def names(self) -> list[str]:
        return [f"category_{index + 1}" for index in range(self.experiment.cuts.shape[1])]

    def _yields(self, fit: BestFit) -> dict[str, RegionYields]:
        signal, templates, smooth = (each[0] for each in fit.model.components(fit.theta))
        samples = self.experiment.reader.samples("background")
        return {
            name: RegionYields(
                signal={"signal": (fit.mu * signal[c]).tolist()},
                background=dict(zip(samples, templates[:, c].tolist(), strict=True))
                | {"sidebands": smooth[c].tolist()},
                error=[],
            )
            for c, name in enumerate(self.names)
        }

    def _regions(self) -> dict[str, RegionResult]:
        experiment, best = self.experiment, self.sidebands.best
        prefit = self._yields(best._replace(theta=best.at(float(experiment.signal_is_known))))
        cuts = [*np.median(experiment.cuts, axis=0), math.inf]
        return {
            name: RegionResult(
                control=False,
                observable=experiment.settings.observable,
                scores=(cuts[c], cuts[c + 1]),
                edges=experiment.edges.tolist(),
                span=experiment.settings.range,
                prefit=prefit[name],
                effective_events=[],
                data=self._counts[c].tolist() if self.observed else None,
            )
            for c, name in enumerate(self.names)
        }

    def fit_result(self, envelope: Envelope) -> FitResult:
        if envelope is self.background_only:
            return FitResult(parameters={}, postfit={})
        best, known = envelope.best, self.experiment.signal_is_known
        errors = np.sqrt(np.diag(envelope.covariance))
        goodness = goodness_of(best, self._counts, free_mu=True)
        events, error = self.signal_yield(envelope)
        return FitResult(
            q0=envelope.q0,
            mu=best.mu if known else None,
            mu_interval=envelope.interval if known else None,
            signal_yield=events,
            signal_yield_error=error,
            parameters={
                each.name: Parameter(
                    free=each.free, value=best.theta[0, k] + each.free, error=errors[k]
                )
                for k, each in enumerate(best.model.nuisances, 1)
            },
            goodness=goodness if envelope is self.observed else None,
            postfit=self._yields(best),
        )

    def _peak(self, expected: Limit, observed: Limit | None) -> PeakResult:
        experiment, regions = self.experiment, self.experiment.reader.regions
        categories = dict(zip(self.names, self._categories(), strict=True))
        events = float(experiment.likelihood.signal.sum())
        return PeakResult(
            observable=regions.observable,
            range=regions.range,
            window=regions.window,
            left_out_features=list(regions.left_out),
            cuts_from=experiment.cuts_from,
            signal_shape=experiment.peak.shape.name,
            tails=dict(experiment.peak.shape.tails),
            signal_efficiency=sum(each.signal_efficiency for each in categories.values()),
            categories=categories,
            sideband_goodness_p=self.sidebands.goodness.p,
            expected_yield_limit=events * expected.limit,
            observed_yield_limit=events * observed.limit if observed else None,
        )

    def _categories(self) -> Iterator[PeakCategory]:
        experiment, best = self.experiment, self.sidebands.best
        visible = experiment.visible(experiment.edges)
        background = best.model.expected(best.at(0.0))[0][:, ~visible].sum(axis=1)
        sidebands = experiment.reader.regions.in_sidebands(experiment.data.mass).sum()
        shown = self.observed.best if self.observed else best
        for c, peak in enumerate(experiment.peaks):
            yield PeakCategory(
                cut=np.median(experiment.cuts[:, c]),
                fold_cuts=experiment.cuts[:, c].tolist(),
                signal_efficiency=peak.events / experiment.signal.weight.sum(),
                background_efficiency=self._counts[c, visible].sum() / sidebands,
                signal=peak.events if experiment.signal_is_known else math.nan,
                sideband_events=int(self._counts[c, visible].sum()),
                background=background[c],
                mean=peak.shape.mean,
                width=peak.shape.width,
                function=str(shown.model.functions[c]),
                functions=list(dict.fromkeys(str(m.functions[c]) for m in self.sidebands.models)),
            )


def _yield(fit: BestFit) -> float:
    return fit.mu * float(fit.model.components(fit.theta)[0].sum())


def without_signal_norms(envelope: Envelope) -> Envelope:
    """Then μ only counts the events in the peak."""
    nuisances = envelope.models[0].nuisances
    if all((each.up[0] == 1).all() for each in nuisances):
        return envelope
    own = [replace(n, up=_but_signal(n.up), down=_but_signal(n.down)) for n in nuisances]
    return Envelope([replace(m, nuisances=own) for m in envelope.models], envelope.data)


def _but_signal(factors: Floats) -> Floats:
    return np.concatenate([np.ones_like(factors[:1]), factors[1:]])
