"""The binned fit's results: regions, fits, limits, toys and the workspace."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np

from hepclass.arrays import Floats, group_by_key
from hepclass.commands.significance import summary as results
from hepclass.commands.significance.experiments import Experiment
from hepclass.commands.significance.hypotest import Observation
from hepclass.commands.significance.yields import region_yields
from hepclass.stats import inference, predictions, variations
from hepclass.stats.breakdown import MC_STATISTICS, error_breakdown, unbounded_covariance
from hepclass.stats.fitting import Fit, covariance, thorough_fit
from hepclass.stats.inference import Discovery
from hepclass.stats.likelihood import Dataset, Likelihood
from hepclass.stats.pruning import negligible
from hepclass.stats.regions import Region, channels, first_bins
from hepclass.stats.smoothed_model import SHAPE, UNKNOWN, SmoothedModel


@dataclass(frozen=True, eq=False)
class BinnedFit:
    """One case's binned likelihood, and what can be read off it."""

    whole: Experiment
    validation: "BinnedFit | None" = None

    @cached_property
    def pruned(self) -> list[str]:
        templates = self.whole.templates
        if self.whole.plan.settings.pruning == "none" or not templates.layout.fitted.all():
            return []
        names = (each.name for each in templates.systematics)
        return list(compress(names, negligible(templates.raw_binned())))

    @cached_property
    def experiment(self) -> Experiment:
        """Without what is pruned."""
        templates = self.whole.templates
        kept = tuple(each for each in templates.systematics if each.name not in self.pruned)
        return replace(self.whole, templates=replace(templates, systematics=kept))

    @cached_property
    def smoothed(self) -> SmoothedModel:
        return self.experiment.templates.binned()

    @cached_property
    def regularised(self) -> variations.Regularised:
        return variations.regularised(self.smoothed.likelihood())

    @property
    def model(self) -> Likelihood:
        return self.regularised.model

    @cached_property
    def regions(self) -> list[Region]:
        return [each for each in self.experiment.templates.layout.regions if len(each.edges) > 1]

    @cached_property
    def groups(self) -> list[str]:
        return self.experiment.plan.process_groups(self.experiment.templates.layout.processes)

    @cached_property
    def observed(self) -> Observation | None:
        """The counts in all bins, once unblinded."""
        data = self.experiment.data
        if not self.experiment.unblinded or data is None:
            return None
        counts = data.binned[0]
        return Observation(self.model_for(counts), counts)

    def model_for(self, counts: Floats) -> Likelihood:
        if (model := self.smoothed.likelihood(counts)) is self.smoothed.known:
            return self.model
        return variations.regularised(model, self.smoothed.known).model

    def region_results(self) -> dict[str, results.RegionResult]:
        model, data = self.model, self.experiment.data
        prefit = self.yields(self.regions, predictions.prefit(model), fitted=False)
        effective = model.background**2 / model.background_variance
        added = model.variance - self.experiment.templates.variance.binned  # By sparse backgrounds
        hidden = np.sqrt(added[~model.signal].sum(axis=0))
        return {
            region.name: results.RegionResult(
                control=region.control,
                observable=region.observable,
                scores=region.scores,
                edges=region.edges.tolist(),
                span=region.span,
                prefit=prefit[region.name],
                effective_events=effective[bins].tolist(),
                hidden_error=hidden[bins].tolist() if hidden[bins].any() else None,
                data=data.binned[0, bins].tolist()
                if data is not None and (region.control or self.experiment.unblinded)
                else None,
            )
            for region, bins in zip(self.regions, channels(self.regions).values(), strict=True)
        }

    def variation_results(self) -> dict[str, results.VariationResult]:
        """Each systematic's change of the total background, or else of the signal."""
        templates, model = self.experiment.templates, self.model
        found = {}
        for systematic, fitted in zip(templates.systematics, model.nuisances, strict=False):
            if (sides := systematic.shifts) is None:
                continue
            raw = np.array([side.sums.binned for side in sides])
            is_signal = not raw[:, ~model.signal].any()
            rows = model.signal == is_signal
            if raw[:, rows].any():
                up, down = (
                    results.VariationSide(
                        raw=raw[at, rows].sum(axis=0).tolist(),
                        error=np.sqrt(side.noise.binned[rows].sum(axis=0)).tolist(),
                        fitted=fitted.shifts[at, rows].sum(axis=0).tolist(),
                    )
                    for at, side in enumerate(sides)
                )
                of: Literal["signal", "background"] = "signal" if is_signal else "background"
                found[systematic.name] = results.VariationResult(of=of, up=up, down=down)
        return found

    def z_without(self) -> dict[str, float]:
        """What each uncertainty costs. Names of systematics hold no spaces, so none clashes."""
        names = [name for name in self.model.parameters[1:] if not name.startswith(UNKNOWN)]
        found = zip(names, inference.significances_without(self.model).tolist(), strict=False)
        return dict(found) | {n: inference.asimov_significance(m) for n, m in self._reduced()}

    def _reduced(self) -> Iterator[tuple[str, Likelihood]]:
        model = self.model
        # The noise of a variation goes with it, which takes a model of its own.
        for name in self.smoothed.noisiest():
            yield name, variations.regularised(self.smoothed.without(name).likelihood()).model
        known = tuple(each for each in model.nuisances if not each.name.startswith(UNKNOWN))
        if len(known) < len(model.nuisances):
            yield UNKNOWN, replace(model, nuisances=known)
        yield MC_STATISTICS, model.without_mc_statistics()
        if model.free or model.nuisances:
            yield "all systematics", (bare := replace(model, free=(), nuisances=()))
            yield "all uncertainties", bare.without_mc_statistics()

    def fit_result(self, fits: Discovery, seen: Observation | None) -> results.FitResult:
        """The fit with signal: to what is `seen`, or to Asimov data, which have no goodness."""
        model, best = seen.model if seen else self.model, fits.best
        data = model.dataset(seen.counts) if seen else model.asimov(1.0)
        factors = {each.name for each in model.free}
        parameters = {
            each.name: results.Parameter(free=each.name in factors, **each._asdict())
            for each in inference.ranking(model, data, best)
        }
        places = [0, *(model.parameters.index(name, 1) for name in parameters)]
        errors = error_breakdown(model, data, best, self._groups(model))
        free = int(np.count_nonzero(best.theta[: model.n_factors]))
        interval, spread = inference.interval(model, data, best), covariance(model, data, best)
        correlated = spread if free == model.n_factors else unbounded_covariance(model, data, best)
        return results.FitResult(
            q0=fits.q0,
            mu=best.mu,
            mu_interval=interval,
            likelihood_scan=inference.likelihood_scan(model, data, fits, interval),
            correlations=results.Correlations.of(["μ", *parameters], correlated, places),
            mu_error=results.MuError.model_validate(errors, from_attributes=True),
            parameters=parameters,
            goodness=inference.goodness_of_fit(best, free) if seen else None,
            validation=self._predicted(model, best, spread),
            postfit=self.yields(self.regions, predictions.postfit(model, data, best, spread)),
        )

    @cached_property
    def of_controls(self) -> tuple[Likelihood, Dataset, Fit] | None:
        """The background alone, fitted to the collision data of the control regions."""
        if self.experiment.data is None or not any(region.control for region in self.regions):
            return None
        sizes = np.diff(first_bins(self.regions))
        inside = np.repeat([region.control for region in self.regions], sizes)
        model = self.model.in_bins(inside)
        measured = ~model.signal & model.nominal.any(axis=1)
        model = replace(model, free=tuple(f for f in model.free if (f.processes & measured).any()))
        data = model.dataset(self.experiment.data.binned[0, inside])
        return model, data, thorough_fit(model, data, mu=0.0)

    def control_fit(self) -> results.FitResult | None:
        if not self.of_controls:
            return None
        model, data, best = self.of_controls
        controls = [region for region in self.regions if region.control]
        errors = np.sqrt(np.diag(spread := covariance(model, data, best)))
        parameters = {
            name: results.Parameter(
                free=index < model.n_factors, value=best.theta[index], error=errors[index]
            )
            for index, name in enumerate(model.parameters[1:], start=1)
        }
        return results.FitResult(
            parameters=parameters,
            goodness=inference.goodness_of_fit(best, len(model.free)),
            validation=self._predicted(model, best, spread),
            postfit=self.yields(controls, predictions.postfit(model, data, best, spread)),
        )

    def _groups(self, model: Likelihood) -> dict[str, list[str]]:
        declared = {each.name: each.settings.group for each in self.whole.plan.parameters}

        def group(name: str) -> str:
            other = UNKNOWN if name.startswith(UNKNOWN) else results.UNGROUPED
            return declared.get(name.partition(SHAPE)[0]) or other

        return group_by_key((group(each.name), each.name) for each in model.nuisances)

    def _predicted(
        self, model: Likelihood, best: Fit, spread: Floats
    ) -> dict[str, results.RegionYields] | None:
        if not (self.validation and self.validation.regions):
            return None
        regions = variations.regularised(self.validation.smoothed.known, self.smoothed.known).model
        prediction = predictions.extrapolated(regions, model, best, spread)
        return self.yields(self.validation.regions, prediction)

    def yields(
        self, regions: list[Region], prediction: predictions.Prediction, *, fitted: bool = True
    ) -> dict[str, results.RegionYields]:
        return {
            name: region_yields(prediction, bins, self.groups, self.model.signal, fitted=fitted)
            for name, bins in channels(regions).items()
        }
