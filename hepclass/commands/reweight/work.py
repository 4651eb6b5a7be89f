"""`reweight`: learn the weights, check them on held-out events, and write them."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hepclass.analysis.models.scoring import Scoring
from hepclass.analysis.normalised import never_normalised
from hepclass.arrays import Floats, Floats32, concatenated
from hepclass.commands.reweight.agreement import Comparison, agreement, correlation
from hepclass.commands.reweight.fitting import fit_ratios
from hepclass.commands.reweight.friends import require_free_name, write_friends
from hepclass.commands.reweight.plan import FOLDER, Reweighting
from hepclass.commands.reweight.plots import figures
from hepclass.commands.reweight.reading import Inputs, Rows, read_inputs
from hepclass.commands.reweight.refusals import require_comparable, require_overlap
from hepclass.commands.reweight.summary import ReweightSummary, WeightedSample
from hepclass.commands.reweight.tables import view
from hepclass.data.events import Events, SampleInfo
from hepclass.engine.output import Staging
from hepclass.errors import InputError
from hepclass.folds import mix
from hepclass.metrics.overlap import beyond
from hepclass.metrics.weights import effective_count
from hepclass.predictors.composite import Blend
from hepclass.predictors.model import Model
from hepclass.predictors.model_file import save_model
from hepclass.predictors.scorer import FoldScorer
from hepclass.render.saved_plots import save_outputs
from hepclass.stats.candidates import distinct

_SIDES = (
    SampleInfo("simulation", "background", "simulation"),
    SampleInfo("target", "signal", "target"),
)
_FEW_DISTINCT = 0.2
_PROBES = 16
_OUTSIDE_WARNING = 0.05
_EFFECTIVE_WARNING = 0.1
_ALPHA = 0.001
_HARMLESS = 0.005


def compute(analysis: Reweighting, staging: Staging) -> ReweightSummary:
    settings, inputs = analysis.config.reweight, read_inputs(analysis)
    _require_normalised(analysis)
    for name in analysis.applied:
        require_free_name(settings.name, name, inputs.sources[name])
    events, by_row = _compared(analysis, inputs)
    warnings = list(require_comparable(analysis, events, inputs))
    model = _model(analysis, inputs, fit_ratios(analysis, events))
    margin = model.margin(events.features, events.fold, threads=analysis.executor.threads)
    warnings += require_overlap(margin, events, "in all variables together")
    model, after = _balanced_folds(model, margin, events)
    if by_row:
        model = _averaged(model)
    comparison = Comparison(events.signal, events.weight, after, events.fold, settings.folds)
    features = np.asarray(events.features)
    variables = dict(zip(events.feature_names, features.T, strict=True))
    model, samples = _write(analysis, staging, model, inputs, features[~events.signal])
    path = f"{FOLDER}/{settings.name}.hepclass"
    save_model(model, staging.path(path), _probes(features[~events.signal]))
    summary = ReweightSummary(
        name=settings.name,
        simulation=analysis.simulation,
        target=analysis.target,
        subtracted=analysis.subtracted,
        categories=analysis.categories,
        folds=settings.folds,
        effective_simulation=effective_count(events.weight[~events.signal]),
        effective_target=effective_count(events.weight[events.signal]),
        variables={name: agreement(values, comparison) for name, values in variables.items()},
        correlation=correlation(features, comparison),
        samples=samples,
        output=os.path.relpath(analysis.output.root, analysis.config.data.dir),
        model=path,
    )
    summary = summary.model_copy(update={"warnings": [*warnings, *_warnings(summary)]})
    drawn = figures(summary, variables, comparison, model.recipe.offsets)
    save_outputs(staging, FOLDER, view(summary), drawn)
    return summary


def _require_normalised(analysis: Reweighting) -> None:
    raw = never_normalised(analysis.config.data, analysis.definitions)
    for name in filter(raw.__contains__, analysis.subtracted):
        raise InputError(
            f"{name!r} cannot be taken off the target: nothing says how many events are expected "
            "of it. Give it a `cross_section`, a `yield` or a `scale`, or write `subtract: []`.",
            at=("reweight", "subtract"),
        )


def _compared(analysis: Reweighting, inputs: Inputs) -> tuple[Events, bool]:
    """The simulation and then the target, and whether their folds go by row."""
    parts, sides = [], []
    for name in analysis.compared:
        rows = inputs.rows[name].take(inputs.rows[name].compared)
        parts.append(rows._replace(weight=-rows.weight) if name in analysis.subtracted else rows)
        sides.append(np.full(len(rows.weight), name not in analysis.simulation, np.int16))
    features, weight, identity, fold, _ = concatenated(parts)
    recipe = inputs.recipes[analysis.simulation[0]]
    # Without ids, a fold follows from the variables. With few values, it would never see its own.
    if by_row := distinct(identity) < _FEW_DISTINCT * len(identity) and not recipe.event_id:
        identity = mix(np.arange(len(identity), dtype=np.uint64))
        fold = recipe.rule.fold_of(identity)
    events = Events(
        samples=_SIDES,
        feature_names=tuple(recipe.features),
        features=features,
        spectators={},
        sample=np.concatenate(sides),
        weight=weight,
        identity=identity,
        fold=fold,
        validation=recipe.rule.validation_of(identity, fold),
        trainable=np.ones(len(weight), bool),
        has_ids=bool(recipe.event_id),
    )
    return events, by_row


def _model(analysis: Reweighting, inputs: Inputs, folds: list[FoldScorer]) -> Model:
    settings, data = analysis.config.reweight, analysis.config.data
    recipes = {name: inputs.recipes[name].without_unused_functions() for name in analysis.applied}
    common = {"define": analysis.definitions.of(None), "selection": []}
    return Model(
        name=settings.name,
        type=settings.model.type if settings.model else "mlp",
        recipe=inputs.recipes[analysis.simulation[0]]
        .model_copy(update=common)
        .without_unused_functions(),
        folds=tuple(folds),
        sample_recipes={name: recipes[name] for name in data.samples if name in recipes},
        fingerprint=analysis.key(analysis.stage(FOLDER)).fingerprint,
    )


def _scaled(model: Model, factors: Floats) -> Model:
    """With each fold's weights times a factor."""
    pairs = zip(model.folds, np.broadcast_to(np.log(factors), len(model.folds)), strict=True)
    return replace(
        model, folds=tuple(replace(own, intercept=own.intercept + x) for own, x in pairs)
    )


def _balanced_folds(model: Model, margin: Floats, events: Events) -> tuple[Model, Floats]:
    """Each fold keeps the sum of its simulated weights. Also gives all events' new weights."""
    simulated = ~events.signal
    fold, before = events.fold[simulated], events.weight[simulated]
    reweighted = before * np.exp(margin[simulated])
    old, new = (np.bincount(fold, each).astype(float) for each in (before, reweighted))
    factors = _factor(old, new, "the simulation")
    after = events.weight.copy()
    after[simulated] = reweighted * factors[fold]
    return _scaled(model, factors), after


def _factor(before: Floats, after: Floats, what: str) -> Floats:
    if not ((before > 0).all() and (after > 0).all() and np.isfinite(after).all()):
        raise InputError(
            f"{what} has no positive sum of weights before or after, so its total cannot be kept. "
            "It needs more selected events.",
            at=("reweight",),
        )
    return before / after


def _averaged(model: Model) -> Model:
    """The same weights in all folds. Many events share each value, so none is learnt by heart."""
    slopes = np.array([each.slope for each in model.folds]) / len(model.folds)
    blend = Blend(tuple(each.predictor for each in model.folds), slopes)
    mean = FoldScorer(blend, 1.0, float(np.mean([each.intercept for each in model.folds])))
    return replace(model, folds=(mean,) * len(model.folds))


def _write(
    analysis: Reweighting, staging: Staging, model: Model, inputs: Inputs, compared: Floats32
) -> tuple[Model, dict[str, WeightedSample]]:
    """The samples of `simulation` keep their common total, and each other one its own."""
    threads, samples = analysis.executor.threads, {}
    others = [[name] for name in analysis.applied if name not in analysis.simulation]
    for group in (analysis.simulation, *others):
        rows = {name: inputs.rows[name] for name in group}
        ratio = {
            n: np.exp(model.margin(r.features, r.fold, threads=threads)) for n, r in rows.items()
        }
        before = np.array(sum(own.weight.sum() for own in rows.values()))
        after = np.array(sum(own.weight @ ratio[name] for name, own in rows.items()))
        factor = _factor(before, after, repr(group[0]))
        scaled = _scaled(model, factor)
        model = scaled if group is analysis.simulation else model
        for name, own in rows.items():
            scoring = Scoring(scaled, inputs.recipes[name].compile(), {})
            friends = write_friends(analysis, staging, name, inputs.sources[name], scoring)
            samples[name] = _sample(own, factor * ratio[name], compared, friends)
    return model, samples


def _sample(rows: Rows, ratio: Floats, compared: Floats32, friends: str) -> WeightedSample:
    outside = np.zeros(len(ratio), bool)
    if not rows.compared.all():
        outside = ~rows.compared & np.any(list(map(beyond, rows.features.T, compared.T)), axis=0)
    total = rows.weight.sum()
    return WeightedSample(
        events=len(ratio),
        sum_weights=total,
        sum_weights_after=rows.weight @ ratio,
        effective_before=effective_count(rows.weight),
        effective_after=effective_count(rows.weight * ratio),
        largest_weight=ratio.max(initial=0),
        outside=rows.weight[outside].sum() / total if total > 0 else 0,
        friends=friends,
    )


def _probes(simulation: Floats32) -> Floats32:
    """Never the target's events, which may be collision data. One for each missing variable."""
    gaps = np.isnan(simulation)
    spread = np.linspace(0, len(simulation) - 1, _PROBES, dtype=np.intp)
    return simulation[np.union1d(spread, gaps.argmax(axis=0))]


def _warnings(summary: ReweightSummary) -> Iterator[str]:
    compared = summary.variables
    if differing := [
        name
        for name, own in compared.items()
        if own.p < _ALPHA / len(compared) and own.after > _HARMLESS
    ]:
        yield (
            f"The simulation still differs from the target in {', '.join(differing)}. Try "
            "`model: {type: auto}` under `reweight`, which takes longer and follows sharper shapes."
        )
    for name, own in summary.samples.items():
        if own.outside > _OUTSIDE_WARNING:
            yield (
                f"{own.outside:.0%} of {name!r} lies beyond the compared simulation in some "
                "variable. Nothing was measured there, so its weights are extrapolated."
            )
        if own.effective_after < _EFFECTIVE_WARNING * own.effective_before:
            yield (
                f"{name!r} now counts as only {own.effective_after:,.0f} unweighted events, "
                f"down from {own.effective_before:,.0f}. Its statistical errors grow accordingly."
            )
