"""A peak whose mass is scanned. While blind, nothing of the data's spectrum is given out."""

import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan, make_plan
from hepclass.analysis.normalised import never_normalised
from hepclass.analysis.scan import PointAnalysis, for_each_point
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import Floats, ratio
from hepclass.commands.significance.models import refused
from hepclass.commands.significance.peak.masses import (
    Mass,
    Neighbourhood,
    direction,
    scanned_masses,
)
from hepclass.commands.significance.peak.plots import spectra
from hepclass.commands.significance.peak.ranking import with_ranking
from hepclass.commands.significance.peak.results import PeakTests
from hepclass.commands.significance.peak.rows import PeakReader
from hepclass.commands.significance.peak.safeguards import CONTRADICTED, refuse_sculpting
from hepclass.commands.significance.peak.work import (
    check_systematics,
    peak_assumptions,
    peak_warnings,
)
from hepclass.commands.significance.refusals import RefusalError
from hepclass.commands.significance.scan.plots import scan_figures
from hepclass.commands.significance.scan.points import checkpoint_folder
from hepclass.commands.significance.scan.results import height, scan_result, scanned_signal
from hepclass.commands.significance.scan_summary import ScannedSignal
from hepclass.commands.significance.summary import (
    Hypothesis,
    ModelSignificance,
    SignificanceSummary,
)
from hepclass.engine.output import Staging
from hepclass.engine.summary import Result
from hepclass.errors import InputError
from hepclass.files import write_text
from hepclass.render.figure import Figure, dump, load_figures
from hepclass.render.lists import merged_by_text
from hepclass.stats.fitting import FitError
from hepclass.stats.trials import proper_correlation

_MOST_BINS = 4000


class _Fitted(Result):
    """One model's results near one simulated point. The last fields are for the highest Z."""

    results: dict[str, ModelSignificance] = {}
    efficiencies: dict[str, float] = {}
    assumptions: list[str] = []
    refusal: str | None = None
    warnings: list[str] = []
    fit_warnings: list[str] = []
    doubt: str | None = None
    """Why this excess cannot be trusted, if it is the largest of the scan."""


@dataclass(frozen=True)
class _Fits:
    folder: Path
    parameters: Sequence[NuisanceParameter]
    masses: Sequence[Mass]
    edges: Floats
    """Common to all masses, to compare them."""

    def path(self, at: int, name: str) -> Path:
        return self.folder / str(at) / name

    def fit(self, view: PointAnalysis) -> None:
        settings, regions = view.config.peak, view.split.peak
        assert settings and regions
        at = [each.name for each in view.scan].index(view.point.name)
        self.path(at, "").mkdir(parents=True, exist_ok=True)
        reader, plan = PeakReader(view, regions), make_plan(view, self.parameters)
        masses = [each for each in self.masses if each.nearest == at]
        for model in view.model_names:
            try:
                reader.refuse_doubtful_ids()
                near = Neighbourhood(reader, plan, settings, model, view.scan, masses)
                found = self._fitted(near)
            except RefusalError as error:
                found = _Fitted(refusal=f"near {view.point.name}, {error}")
            write_text(self.path(at, f"{model}.json"), found.model_dump_json())
        self.path(at, "done").touch()

    def _fitted(self, near: Neighbourhood) -> _Fitted:
        results, efficiencies, directions, warnings = {}, {}, [], []
        highest: tuple[str, PeakTests, ModelSignificance] | None = None
        earlier = None
        for mass in near.masses:
            try:
                result = (tests := near.tests(mass, earlier)).result()
            except FitError as error:
                results[mass.name] = refused(near.plan, str(error))
                warnings.append(f"no result at {mass.name}, since {error}.")
                continue
            results[mass.name] = result.model_copy(update={"peak": None, "dropped_rows": {}})
            if result.limit and result.limit.method == "toys":
                earlier = tests
            efficiencies[mass.name] = near.efficiency(mass)
            directions.append(direction(tests, self.edges))
            if not highest or height(result) > height(highest[2]):
                highest = mass.name, tests, result
        if not highest:
            return _Fitted(results=results, warnings=warnings)
        at, doubt = near.masses[0].nearest, None
        arrays = {"directions": np.array(directions, np.float32), "categories": near.categories}
        np.savez(self.path(at, f"{near.model}.npz"), allow_pickle=False, **arrays)
        try:
            results[highest[0]] = with_ranking(highest[1], results[highest[0]])
        except FitError as error:
            warnings.append(f"no ranking at {highest[0]}, since {error}.")
        if unblinded := highest[2].observed_z is not None:
            doubt = _doubt(*highest[1:])
            figure = spectra(highest[1])
            self.path(at, f"{near.model}.figure").write_bytes(dump([figure]))
        simulated = near.tests(next(each for each in near.masses if not each.share)).experiment
        warnings += peak_warnings(simulated, refused(near.plan, ""))
        seen = highest[2].model_copy(update={"peak": None}) if unblinded else None
        about_fit = peak_warnings(simulated, seen) if seen else ()
        return _Fitted(
            fit_warnings=[text for text in about_fit if text not in warnings],
            results={name: _without_spectra(each) for name, each in results.items()},
            efficiencies=efficiencies,
            assumptions=list(peak_assumptions(simulated)),
            warnings=warnings,
            doubt=doubt,
        )

    def correlation(self, model: str, points: int) -> Floats | None:
        """The score ignores the mass, so two categories share the same part of every bin."""
        paths = [path for at in range(points) if (path := self.path(at, f"{model}.npz")).exists()]

        def block(one: Path, other: Path) -> Floats:
            with np.load(one) as a, np.load(other) as b:
                first, second = a["directions"], b["directions"]
                shape = first.shape[1] + 1, second.shape[1] + 1
                cell = np.ravel_multi_index((a["categories"] + 1, b["categories"] + 1), shape)
            both = np.bincount(cell, minlength=math.prod(shape)).reshape(shape)
            overlap = ratio(both, np.sqrt(np.outer(both.sum(axis=1), both.sum(axis=0))))[1:, 1:]
            return np.asarray(np.einsum("mcb,cd,ldb->ml", first, overlap, second, optimize=True))

        rows = [[block(one, other) for other in paths] for one in paths]
        return proper_correlation(np.block(rows)) if paths else None


def _doubt(tests: PeakTests, result: ModelSignificance) -> str | None:
    """Other masses cannot be judged so: a real peak elsewhere would fail both tests."""
    fit = result.observed_fit
    if fit and fit.goodness and fit.goodness.p < CONTRADICTED:
        return (
            f"no background function, with or without one peak, describes the data (p = "
            f"{fit.goodness.p:.1g}). Narrow `peak.range` to where the spectrum is smooth, or add a "
            "background sample for the structure in it."
        )
    try:
        refuse_sculpting(tests.experiment)
    except RefusalError as error:
        return str(error)
    return None


def _without_spectra(result: ModelSignificance) -> ModelSignificance:
    """They would be large for so many masses, and show the data's shape while blind."""
    fits = {
        name: fit.model_copy(update={"postfit": {}, "window": None})
        for name in ("expected_fit", "observed_fit")
        if (fit := getattr(result, name))
    }
    return result.model_copy(update={"regions": {}, **fits})


def scanned_peak_summary(
    analysis: Analysis, plan: FitPlan, staging: Staging
) -> tuple[SignificanceSummary, list[Figure]]:
    settings, regions = analysis.config.peak, analysis.split.peak
    points = analysis.config.data.points
    assert settings and regions
    check_systematics(plan)
    if plan.settings.inject is not None:
        raise InputError("`--inject` tests one peak. Keep one signal, without `parameters`.")
    known = _signals_are_known(analysis, plan)
    masses = list(scanned_masses(points, regions.cores, settings.scan_step))
    bins = 2 * np.ptp(regions.range) / min(width for _, width in regions.cores)
    edges = np.linspace(*regions.range, int(np.clip(bins, 100, _MOST_BINS)))
    fits = _Fits(checkpoint_folder(analysis), plan.parameters, masses, edges)
    todo = [
        point._replace(samples=[s for p in points[max(at - 1, 0) : at + 2] for s in p.samples])
        for at, point in enumerate(points)
        if not fits.path(at, "done").exists()
    ]
    label = f"Fitting {len(masses)} masses"
    for_each_point(analysis, fits.fit, label, points=todo, spool=staging.scratch, whole=True)
    models, refusals, warnings, figures, assumptions = {}, {}, [], [], list[str]()
    for model in analysis.model_names:
        paths = (fits.path(at, f"{model}.json") for at in range(len(points)))
        parts = [_Fitted.model_validate_json(path.read_bytes()) for path in paths]
        assumptions += [text for each in parts for text in each.assumptions]
        try:
            models[model], at = _joined(analysis, fits, model, parts, known=known)
        except RefusalError as error:
            models[model], refusals[model] = refused(plan, str(error)), str(error)
            continue
        texts = merged_by_text({p.name: own.warnings for p, own in zip(points, parts, strict=True)})
        warnings += [f"{model}: {text}" for text in texts + parts[at].fit_warnings]
        if (path := fits.path(at, f"{model}.figure")).exists():
            figures += load_figures(path.read_bytes())
    summary = SignificanceSummary(
        unblinded=analysis.unblind,
        assumptions=[*_assumptions(analysis), *dict.fromkeys(assumptions)],
        limit_on="mu" if known else "signal_yield",
        models=models,
        refusals=refusals,
        warnings=warnings,
    )
    shutil.rmtree(fits.folder.parent)
    return summary, [*scan_figures(summary.best_first()), *figures]


def _signals_are_known(analysis: Analysis, plan: FitPlan) -> bool:
    signals = plan.signals()[None]
    raw = never_normalised(analysis.config.data, analysis.definitions)
    if (unknown := [name for name in signals if name in raw]) and unknown != signals:
        message = "give every signal of a scan a `cross_section`, `yield` or `scale`, or none."
        raise InputError(message, at=("data", "samples", unknown[0]))
    return not unknown


def _assumptions(analysis: Analysis) -> Iterator[str]:
    yield (
        "Between the simulated masses, the signal's yield and shape are interpolated. Each mass "
        "has the scores and cuts of the nearest simulated one."
    )
    if not analysis.unblind:
        yield "The whole range is blind. Expected numbers come from a smooth fit of the data."


def _joined(
    analysis: Analysis, fits: _Fits, model: str, parts: Sequence[_Fitted], *, known: bool
) -> tuple[ModelSignificance, int]:
    """With the simulated point that is nearest to its highest Z."""
    for each in parts:
        if each.refusal:
            raise RefusalError(each.refusal)
    points, found = analysis.config.data.points, {}
    signals, results = dict[str, ScannedSignal](), dict[str, Hypothesis]()
    for mass in fits.masses:
        own = found[mass.name] = parts[mass.nearest].results[mass.name]
        results[mass.name] = Hypothesis(**{k: getattr(own, k) for k in Hypothesis.model_fields})
        efficiency = parts[mass.nearest].efficiencies.get(mass.name, math.nan)
        one, other = (
            scanned_signal(analysis, points[at], own, efficiency)
            for at in (mass.nearest, mass.other)
        )
        changed: dict[str, object] = {"parameters": mass.values}
        if mass.share:
            changed |= {"trained": False, "simulated": False}
            for name in ("cross_section", "selection_efficiency"):
                a, b = getattr(one, name), getattr(other, name)
                changed[name] = a * (b / a) ** mass.share if a and b else None
        signals[mass.name] = one.model_copy(update=changed)
    tested = [each.name for each in fits.masses if each.name in parts[each.nearest].efficiencies]
    matrix = fits.correlation(model, len(points))
    scan = scan_result(signals, results, tested, matrix, analysis.config.seed, on_mu=known)
    at = next(each.nearest for each in fits.masses if each.name == scan.headline)
    if doubt := parts[at].doubt:
        raise RefusalError(f"at {scan.headline}, {doubt}")
    return found[scan.headline].model_copy(update={"signals": results, "scan": scan}), at
