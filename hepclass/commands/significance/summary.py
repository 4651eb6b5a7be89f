"""What `significance` found. A field that is None is left out of the JSON; NaN becomes null."""

import math
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np

from hepclass.arrays import Floats, ratio
from hepclass.commands.significance.peak_summary import PeakResult
from hepclass.commands.significance.scan_summary import ScanResult
from hepclass.engine.summary import NullableFloat, Result, Sparse, Summary
from hepclass.errors import HepclassError, InputError
from hepclass.render.lists import by_reason, listed, merged_by_text
from hepclass.stats.goodness import Goodness

Method = Literal["asymptotic", "exact", "toys"]
LimitMethod = Literal[Method, "corrected"]
FittedTo = Literal["the data", "the control regions", "Asimov data"]
UNGROUPED = "other systematics"
_MOST_VARIATIONS = 24
_MOST_CORRELATED = 12


class SignificanceResult(Sparse):
    """A discovery significance. Z is 0 for a deficit, and null if the fit failed."""

    expected_z: NullableFloat
    expected_p: NullableFloat
    expected_z_error: NullableFloat
    """From the finite simulation."""
    method: Method | None = None
    asymptotic_z: NullableFloat
    toy_error: float | None = None
    """The uncertainty of `expected_z` from the finite number of toys."""
    failure: str | None = None
    observed_z: NullableFloat | None = None
    observed_p: NullableFloat | None = None
    observed_asymptotic_z: NullableFloat | None = None
    observed_toy_error: float | None = None


class Count(SignificanceResult):
    """One count in the signal regions."""

    signal: float
    signal_error: float
    background: float
    background_error: float
    """From the finite simulation."""
    hidden_error: float
    """From what sparse backgrounds could hide. The fit adds it to `background_error`."""
    background_systematic: float
    effective_events: float
    observed_events: float | None = None
    observed_poisson_p: NullableFloat | None = None
    """P(N ≥ observed | background), before any uncertainty."""


class SampleYield(Result):
    role: str
    group: str
    value: float
    error: float
    events: int


class ScanPoint(Result):
    cut: float
    signal: float
    background: float
    background_error: float
    effective_events: float
    merit: NullableFloat
    allowed: bool


class Power(Result):
    """The chance of a discovery claim, 1 − β, by signal strength (rows) and threshold (columns)."""

    method: Method
    strengths: list[float]
    thresholds: list[float]
    alpha: list[float]
    power: list[list[float]]


class Reach(Sparse):
    """What a target Z takes, as a multiple of the present luminosity; null if nothing is enough."""

    z: float
    factor: NullableFloat
    """With today's relative uncertainties, MC statistics among them."""
    factor_with_more_simulation: NullableFloat
    """With systematics only."""
    luminosity: NullableFloat | None = None
    """`factor` times `data.luminosity`, in pb⁻¹."""


class Counting(Count):
    """The counting experiment. A cut of null passes everything."""

    cut: NullableFloat
    fold_cuts: list[NullableFloat]
    figure_of_merit: str
    fixed_cut: bool
    yields: dict[str, SampleYield]
    no_classifier: Count
    scan: list[ScanPoint]
    """On all quoted events, so its maximum is too high: it is for looking at only."""
    power: Power | None = None
    reach: list[Reach] = []
    z_ceiling: NullableFloat | None = None
    """The Z that systematics allow with endless data and simulation; null if they set no limit."""


class RegionYields(Sparse):
    """The expectation in one region's bins, by process."""

    signal: dict[str, list[float]]
    background: dict[str, list[float]]
    error: list[float]
    """Before a fit that of the background, and after it that of signal and background."""
    total_error: float | None = None
    """Of the sum of the bins, with their correlations."""
    process_errors: dict[str, list[float]] = {}
    """Of each process in each bin, and then in their sum."""
    signal_error: list[float] = []
    background_error: list[float] = []
    """The same for all signals, and for all backgrounds."""


class RegionResult(Sparse):
    """A region before the fit. Edges and scores of null are open ends."""

    control: bool
    observable: str
    scores: tuple[NullableFloat, NullableFloat]
    edges: list[NullableFloat]
    span: tuple[float, float]
    prefit: RegionYields
    effective_events: list[float]
    hidden_error: list[float] | None = None
    """The part of the error that is for what sparse backgrounds could hide."""
    data: list[float] | None = None
    """Collision events: in control regions, and in signal regions once unblinded."""


class Distribution(Result):
    """An input that is not fitted, by category. The outer bins hold the overflow."""

    regions: dict[str, RegionResult]
    fitted_to: FittedTo
    postfit: dict[str, RegionYields]
    missing: dict[str, float]
    """The background events that have no value, and are in no bin."""


class Parameter(Sparse):
    """A fitted nuisance parameter, and how far μ̂ moves when it is held at ±1 error."""

    free: bool
    value: float
    error: float
    impact_up: NullableFloat | None = None
    impact_down: NullableFloat | None = None


class MuError(Result):
    """The error on μ from the curvature of the likelihood, and its parts."""

    total: float
    statistical: float
    """Of the data alone, with the free normalisations floating."""
    systematic: float
    groups: dict[str, float]
    """What fixing each `group` of systematics, or the MC statistics, takes off in quadrature."""


class Correlations(Result):
    """After a fit, of μ and the parameters of most impact."""

    names: list[str]
    matrix: list[list[NullableFloat]]

    @classmethod
    def of(cls, names: list[str], covariance: Floats, places: list[int]) -> Self:
        """Of the first few `names`, which have these `places` in the covariance."""
        places = places[:_MOST_CORRELATED]
        errors = np.sqrt(np.diag(covariance))[places]
        matrix = ratio(covariance[np.ix_(places, places)], np.outer(errors, errors))
        return cls(names=names[:_MOST_CORRELATED], matrix=matrix.tolist())


class FitResult(Sparse):
    """A fit. That of the control regions alone has no signal."""

    q0: float | None = None
    in_events: bool | None = None
    """For a peak of unknown size, `mu_error`, the impacts and the scan are in signal events."""
    mu: float | None = None
    mu_interval: tuple[NullableFloat, NullableFloat] | None = None
    likelihood_scan: list[tuple[float, float]] | None = None
    """Values of μ, each with its profiled −2Δ ln L."""
    correlations: Correlations | None = None
    signal_yield: float | None = None
    signal_yield_error: float | None = None
    mu_error: MuError | None = None
    parameters: dict[str, Parameter]
    goodness: Goodness | None = None
    postfit: dict[str, RegionYields]
    validation: dict[str, RegionYields] | None = None
    """What the fit predicts for the validation regions."""
    window: dict[str, dict[str, tuple[float, float]]] | None = None
    """For a peak, by category and process: the events in the window, and their error."""

    @property
    def measured(self) -> str:
        return "the signal yield" if self.in_events else "μ"

    @property
    def bound_remark(self) -> str:
        at_bound = self.mu == 0 and not self.window
        return " μ̂ is at its bound of 0, which errors and impacts ignore." * at_bound


class Limit(Sparse):
    """95% CLs upper limits on μ; null where there is none, or where the toys failed."""

    limit: NullableFloat
    bands: list[NullableFloat]
    """Expected without signal, at −2σ, −1σ, the median, +1σ and +2σ."""
    method: LimitMethod
    asymptotic_limit: NullableFloat
    asymptotic_bands: list[NullableFloat]
    failure: str | None = None


class MissingBackground(Result):
    """A background with no simulated event in some sensitive bins."""

    bins: dict[str, list[int]]
    """By region, counted from 1."""
    typical_weight: float
    z_with_one_event: NullableFloat
    """Asymptotic, with one event of that weight in the bin where it costs most."""


class VariationSide(Result):
    """Varied minus nominal, in the bins of all regions in their order."""

    raw: list[float]
    error: list[float]
    """Of `raw`, from the finite simulation."""
    fitted: list[float]


class VariationResult(Result):
    """What a systematic does to the total background, or to the signal if it moves only that."""

    of: Literal["signal", "background"]
    up: VariationSide
    down: VariationSide


class ToyCheck(Sparse):
    """Background-only pseudo-experiments."""

    n: int
    against: Literal["expected", "observed"]
    q0: float
    passing: int
    failed_fits: int
    p: NullableFloat
    """Null when no toy passes: see `p_upper_bound`."""
    p_error: NullableFloat
    z: NullableFloat
    p_upper_bound: float
    """At 95% confidence."""
    z_lower_bound: NullableFloat
    p_tested: Method
    """Whose p-values `p_histogram` and `flatness_p` are."""
    p_histogram: list[int]
    flatness_p: float
    asymptotic_flatness_p: float
    tail_rates: dict[str, float]
    """How often the asymptotic Z passes 1, 2 and 3."""


class Gain(Result):
    """One systematic's part of the error on μ, and its own error after the fit."""

    optimised: bool
    score_only: float
    error: float
    score_only_constraint: float
    constraint: float


class DiscriminantResult(Sparse):
    """What the signal regions are binned in. Errors are those of Asimov data."""

    kind: Literal["layer", "score"]
    reason: str | None = None
    """Why it is the score."""
    file: str
    mu_error: float
    score_only_mu_error: float
    systematics: dict[str, Gain]
    """The largest gain first. It is empty if the fit is that of `score_only`."""
    constrained: dict[str, float]
    """The nuisance parameters whose error the fit reduces by over 20%, with that error."""


class Injection(Sparse):
    """Pseudo-data with the signal strength `mu`: many sets, and then one of them in full."""

    mu: float
    asimov_mu: float
    median_mu: float
    mean_mu: float
    spread: float
    coverage: float
    """How often the interval of μ holds the injected value."""
    experiments: int
    data: dict[str, list[float]]
    z: NullableFloat
    fit: FitResult
    limit: Limit | None = None


class Hypothesis(SignificanceResult):
    """Everything about one signal and one model. The inherited Z is that of the binned fit."""

    signal_samples: list[str]
    counting: Counting | None = None
    """Absent if the analysis was refused."""
    regions: dict[str, RegionResult]
    validation_regions: dict[str, RegionResult] | None = None
    distributions: dict[str, Distribution] | None = None
    score_only: SignificanceResult | None = None
    """The expected Z with `discriminant: score`."""
    discriminant: DiscriminantResult | None = None
    pruned: list[str] = []
    """The systematics that are too small to matter, and are not fitted."""
    injection: Injection | None = None
    deciding_count: NullableFloat | None = None
    """The number of background events on which the test rests; below 10 asymptotics fail."""
    signal_noise_bias: float | None = None
    """The share of Z that noise in a small signal sample adds. `expected_z` is without it."""
    variations: dict[str, VariationResult] = {}
    z_without: dict[str, NullableFloat] = {}
    """The asymptotic Z with one systematic, or a kind of uncertainty, left out."""
    missing_backgrounds: dict[str, MissingBackground] = {}
    expected_fit: FitResult | None = None
    expected_limit: Limit | None = None
    control_fit: FitResult | None = None
    observed_fit: FitResult | None = None
    observed_limit: Limit | None = None
    toys: ToyCheck | None = None
    workspace: str | None = None
    templates: str | None = None
    """The file that `export` reads."""
    assumptions: list[str] = []

    @property
    def count(self) -> Counting:
        """`counting`, of a result that was not refused."""
        assert self.counting is not None
        return self.counting

    @property
    def fit(self) -> FitResult | None:
        """The fit to show: to the data once unblinded, and else to Asimov data."""
        return self.observed_fit or self.expected_fit

    @property
    def limit(self) -> Limit | None:
        """The limit to show. Once unblinded, its bands follow the fit to the data."""
        return self.expected_limit if self.observed_z is None else self.observed_limit

    @property
    def validation_prediction(self) -> tuple[FittedTo, dict[str, RegionYields]]:
        """From the fit to as much data as may be seen, and what it is fitted to."""
        fits: dict[FittedTo, FitResult | None] = {
            "the data": self.observed_fit,
            "the control regions": self.control_fit,
            "Asimov data": self.expected_fit,
        }
        found = ((kind, fit.validation) for kind, fit in fits.items() if fit and fit.validation)
        return next(found, ("Asimov data", {}))

    def unmeasured_remark(self, fitted_to: FittedTo) -> str:
        """On the free factors that a fit to the control regions does not have."""
        if not (fitted_to == "the control regions" and self.control_fit and self.expected_fit):
            return ""
        free = (name for name, each in self.expected_fit.parameters.items() if each.free)
        names = listed(name for name in free if name not in self.control_fit.parameters)
        return names and f" No control region measures {names}: it stays at 1, without an error."

    def main_variations(self) -> tuple[dict[str, VariationResult], str]:
        """Those of most impact, and a sentence about any others."""
        ranked = self.expected_fit.parameters if self.expected_fit else self.variations
        names = [name for name in ranked if name in self.variations][:_MOST_VARIATIONS]
        others = len(self.variations) - len(names)
        shown = {name: each for name, each in self.variations.items() if name in names}
        return shown, f" The {others} of least impact are only in summary.json." * (others > 0)

    @property
    def has_failed_fit(self) -> bool:
        """Whether the binned fit lacks a Z, a μ or a limit that it should have given."""
        wanted = [(self.expected_fit, self.expected_limit)]
        wanted += [(self.observed_fit, self.observed_limit)] * (self.observed_z is not None)
        return any(fit is None or limit is None or limit.failure for fit, limit in wanted)


class ModelSignificance(Hypothesis):
    """The result for the sum of the signals, and with `signals: each` for every one.

    In a scan, `signals` are the points, and the result is that of the most significant one.
    """

    signals: dict[str, Hypothesis] | None = None
    peak: PeakResult | None = None
    scan: ScanResult | None = None
    dropped_rows: dict[str, int] = {}
    """By sample, the rows that gave way to another row of their event."""


class Conclusion(Summary):
    """A summary that may lack a significance, and says why."""

    unblinded: bool
    assumptions: list[str]
    limit_on: Literal["mu", "signal_yield"] = "mu"
    """The yield, for a peak of unknown size."""
    not_normalised: list[str] = []
    """The samples whose expected numbers of events are unknown. If any, no model has a Z."""
    refusals: dict[str, str] = {}
    """By model, why it gets no significance."""
    failed_fits: list[str] = []

    def refusal_messages(self) -> list[str]:
        models = by_reason(self.refusals)
        return [f"no significance for {', '.join(names)}: {why}" for why, names in models.items()]

    def raise_for_missing_numbers(self) -> None:
        """Called once all is written, so that make and batch systems see what is missing."""
        if self.refusals:
            raise InputError("\n".join(self.refusal_messages()))
        if self.failed_fits:
            raise HepclassError(
                f"a fit failed for {'; '.join(self.failed_fits)}: see the warnings. "
                "All other results were written."
            )


class SignificanceSummary(Conclusion):
    models: dict[str, ModelSignificance]
    varied_columns: dict[str, list[str]] = {}
    """For each systematic with a `suffix`, the columns that have a twin."""

    def best_first(self) -> Self:
        """With the models in the order of their expected sensitivity, which no observation sways.

        In a scan the mean over the points decides; for a signal of unknown size, the limit.
        """

        def weakness(model: ModelSignificance) -> list[float]:
            points = [*model.signals.values()] if model.scan and model.signals else [model]
            known = [each.expected_z for each in points if not math.isnan(each.expected_z)]
            limit = model.expected_limit.bands[2] if model.expected_limit else math.nan
            if model.peak:  # Before the cut, which each model has its own of.
                limit = model.peak.expected_yield_limit / model.peak.signal_efficiency
            return [-sum(known) / len(points), math.inf if math.isnan(limit) else limit]

        models = sorted(self.models.items(), key=lambda each: weakness(each[1]))
        return self.model_copy(update={"models": dict(models)})

    def hypotheses(self) -> Iterator[tuple[str, Hypothesis]]:
        """The results to show, with their labels: per signal where there are several."""
        for name, result in self.models.items():
            if result.signals:
                yield from ((f"{name}, {signal}", each) for signal, each in result.signals.items())
            elif result.counting:
                yield name, result

    def all_results(self) -> dict[str, Hypothesis]:
        """Also the sums of several signals, and peaks. In a scan, a model is its headline point."""
        found: dict[str, Hypothesis] = {}
        for name, result in self.models.items():
            found[f"{name}, {result.scan.headline}" if result.scan else name] = result
            for signal, each in (result.signals or {}).items():
                found.setdefault(f"{name}, {signal}", each)
        return {label: each for label, each in found.items() if not each.failure}

    def all_assumptions(self) -> list[str]:
        """The common assumptions, then each result's own."""
        own = [f"{label}: {text}" for label, each in self.hypotheses() for text in each.assumptions]
        if any(each.signals for each in self.models.values()):
            texts = {
                label.replace(", ", "/"): each.assumptions for label, each in self.hypotheses()
            }
            own = merged_by_text(texts)
        return [*self.assumptions, *own]
