"""Whether collision data agree with the simulation in the control categories."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from hepclass.arrays import Floats, Floats32
from hepclass.commands.validate.check import (
    Check,
    CheckResult,
    Outcome,
    failed,
    listed,
    passed,
    skipped,
    warned,
)
from hepclass.commands.validate.plots import centres
from hepclass.commands.validate.study import Study, Subset
from hepclass.data.events import Events
from hepclass.engine.summary import Result
from hepclass.metrics.agreement import shape_agreement
from hepclass.metrics.effects import Departure, one_sided_p
from hepclass.metrics.histograms import Binned, even_edges, histogram
from hepclass.metrics.weights import error_of_sum, pick
from hepclass.render.figure import Axis, Band, Figure, Panel, Points, Ratio, Reference, Stack
from hepclass.render.table import Cell, Measured, Number, Table
from hepclass.stats.tails import poisson_errors

if TYPE_CHECKING:
    from hepclass.commands.validate.control_events import ControlEvents

_PLOTTED = 3


class ControlRegion(Result):
    observed: float
    expected: float
    expected_error: float
    score: Departure | None
    inputs: dict[str, Departure]


def measure(study: Study) -> Outcome[dict[str, ControlRegion]]:
    simulation = study.simulation.narrowed_from or study.simulation
    study, analysis = replace(study, simulation=simulation), simulation.analysis
    categories = analysis.config.significance.categories
    if not (analysis.split.blind_samples and any(each.control for each in categories.values())):
        return Outcome(skipped("It needs collision data and a category with `control: true`."), {})
    from hepclass.commands.validate.control_events import control_events  # Slow to import.
    from hepclass.commands.validate.free_norms import fit_free_norms

    data = simulation.once(control_events, lambda: control_events(simulation))
    regions, panels, norms = {}, [], fit_free_norms(study, data)
    for index, (name, category) in enumerate(categories.items()):
        if category.control:
            regions[name], own = _compare(study, data, index, name, norms.factors[index])
            panels += own
    result = _verdict(study, regions)
    if fitted := listed(f"{name} = {value:.3g}" for name, value in norms.values.items()):
        verdict = f"{result.verdict} Free normalisations were fitted first: {fitted}."
        result = result.model_copy(update={"verdict": verdict})
    return Outcome(result, regions, panels)


def _compare(
    study: Study, data: "ControlEvents", index: int, category: str, factors: Floats
) -> tuple[ControlRegion, list[Panel]]:
    """`factors` are the free normalisations of each sample."""
    simulation, events = study.simulation, study.events
    inside = (data.simulated_category[study.name] == index) & simulation.tested & ~events.signal
    rows = np.flatnonzero(data.category[study.name] == index)
    drawn = simulation.draw(inside, "control")
    drawn = drawn._replace(weight=drawn.weight * factors[events.sample[drawn.rows]])
    weight = events.weight[inside] * factors[events.sample[inside]]
    # The score comes first, and then each feature.
    columns = [study.score[drawn.rows], *events.features[drawn.rows].T]
    observed: list[Any] = [data.score[study.name], *map(data.features.get, events.feature_names)]
    edges = [even_edges(each, int(np.clip(math.sqrt(len(rows)) / 2, 5, 20))) for each in columns]
    counts = [
        histogram(values[rows], data.weight[rows], own, pick(data.event, rows))
        for values, own in zip(observed, edges, strict=True)
    ]
    effects = [
        shape_agreement(count, histogram(values, drawn.weight, own, drawn.event))
        for values, own, count in zip(columns, edges, counts, strict=True)
    ]
    judged = {column: effect for column, effect in enumerate(effects) if column and effect}
    worst_first = sorted(judged, key=lambda column: (judged[column].p, -judged[column].size))
    region = ControlRegion(
        observed=float(data.weight[rows].sum()),
        expected=float(weight.sum()),
        expected_error=error_of_sum(weight, pick(simulation.event, inside)),
        score=effects[0],
        inputs={events.feature_names[i - 1]: judged[i] for i in worst_first},
    )
    if not (region.observed > 0 and drawn.weight.sum() > 0):
        return region, []
    # The inputs are plotted once, for the model that has the most.
    widest = max(simulation.studies.values(), key=lambda each: len(each.events.feature_names))
    inputs = simulation.most_plotted(_PLOTTED) if study.name == widest.name else 0
    shown = [0, *worst_first[:inputs]]
    return region, [
        _panel(
            events.feature_names[i - 1] if i else None,
            title=category if i else f"{category}: {study.model.name}",
            edges=edges[i],
            data=counts[i],
            simulated=_by_group(events, drawn, columns[i], edges[i]),
            effect=effects[i],
        )
        for i in shown
    ]


def _by_group(
    events: Events, drawn: Subset, values: Floats | Floats32, edges: Floats
) -> dict[str, Binned]:
    groups = [info.group for info in events.samples]
    group = np.array([groups.index(name) for name in groups])[events.sample[drawn.rows]]
    return {
        groups[index]: drawn.histogram(values, edges, group == index) for index in np.unique(group)
    }


def _verdict(study: Study, regions: dict[str, ControlRegion]) -> CheckResult:
    simulation, tolerance = study.simulation, study.simulation.settings.tolerance.data
    shapes: list[tuple[str, Departure]] = [
        (f"{variable} in {name}", shape)
        for name, region in regions.items()
        for variable, shape in [("the score", region.score), *region.inputs.items()]
        if shape is not None
    ]
    # Among many comparisons, some have a small p by chance.
    mismodelled = [
        f"{label} (by {shape.size:.0%})"
        for label, shape in shapes
        if simulation.matters(Departure(shape.size, shape.p * len(shapes)), tolerance)
    ]
    if mismodelled:
        return failed(
            f"Data and simulation differ in the shape of {listed(mismodelled)}. Unless the "
            "systematics cover this, mend the simulation with `hepclass reweight`, or look for a "
            "missing background."
        )
    misnormalised = [
        f"{name} has {region.observed:,.0f} events for {region.expected:,.1f} expected"
        for name, region in regions.items()
        if simulation.matters(_normalisation(region), tolerance)
    ]
    if misnormalised:
        return warned(f"No shape is found to differ, but {listed(misnormalised)}.")
    if not shapes:
        return skipped("Too few events in the control categories to compare shapes.")
    return passed(
        f"Data and simulation agree in {listed(list(regions))}, within errors or {tolerance:.0%}."
    )


def _normalisation(region: ControlRegion) -> Departure:
    excess, larger = abs(region.observed - region.expected), max(region.observed, region.expected)
    if larger <= 0:
        return Departure(0.0, 1.0)
    error = math.sqrt(larger + region.expected_error**2)
    return Departure(excess / larger, 2 * one_sided_p(excess, error))


def _panel(
    feature: str | None,
    *,
    title: str,
    edges: Floats,
    data: Binned,
    simulated: Mapping[str, Binned],
    effect: Departure | None,
) -> Panel:
    """Data over the stacked backgrounds, for a feature or else the score."""
    scale = data.sums.sum() / sum(each.sums.sum() for each in simulated.values())
    groups = sorted(simulated, key=lambda group: simulated[group].sums.sum())
    stacked = scale * np.array([simulated[group].sums[:-1] for group in groups])
    spread = scale * np.sqrt(np.sum([each.variance[:-1] for each in simulated.values()], axis=0))
    expected = np.where(stacked.sum(axis=0) > 0, stacked.sum(axis=0), np.nan)
    x, counts = centres(edges), data.sums[:-1]
    # With weights or several candidates per event, the data are a Poisson count times `unit`.
    unit = data.variance.sum() / data.sums.sum()
    down, up = (unit * each for each in poisson_errors(np.maximum(counts, 0) / unit))
    ratio = Ratio(
        Axis("Data / sim.", limits=(0.0, 2.0) if np.median(counts) < 100 else (0.5, 1.5)),
        [
            Band(edges, 1 - spread / expected, 1 + spread / expected, hatched=True),
            Reference("y", 1.0),
            Points(
                x, counts / expected, error=down / expected, error_up=up / expected, color="data"
            ),
        ],
    )
    limits = (edges[0], edges[-1])
    return Panel(
        Axis("Score", limits=limits) if feature is None else Axis(feature=feature, limits=limits),
        Axis("Events", log=feature is None),
        [
            Stack(edges, stacked, groups, error=spread, error_label="Sim. stat."),
            Points(x, counts, error=down, error_up=up, color="data", label="Data"),
        ],
        title=title,
        notes=[f"Simulation × {scale:.3g}", *([f"Shape p = {effect.p:.2g}"] if effect else [])],
        ratio=ratio,
    )


def figures(by_model: Mapping[str, Sequence[Panel]]) -> list[Figure]:
    scores_first = sorted(chain(*by_model.values()), key=lambda panel: panel.x.feature is not None)
    caption = (
        "Data against the simulated background, scaled to the data, for the score and the inputs "
        "that agree least. Errors are statistical."
    )
    return [
        Figure("control", scores_first, section="Control categories", caption=caption, data=True)
    ]


def tables(by_model: Mapping[str, dict[str, ControlRegion]]) -> Iterator[Table]:
    regions = [(name, *each) for name, own in by_model.items() for each in own.items()]
    rows: list[list[Cell]] = [
        [name, category, Number(each.observed, ".0f"), Measured(each.expected, each.expected_error)]
        for name, category, each in regions
    ]
    columns = ["Model", "Category", "Data", "Background"]
    caption = "Free normalisations are fitted to these categories. Other systematics are not."
    yield Table("Control categories", columns, rows, caption, name="control_yields", detail=True)
    rows = [
        [name, category, variable, Number(shape.size, ".1%"), Number(shape.p, ".2g")]
        for name, category, region in regions
        for variable, shape in [("(score)", region.score), *region.inputs.items()]
        if shape
    ]
    yield Table(
        "Shapes of data and simulation",
        ["Model", "Category", "Variable", "RMS difference", "p"],
        rows,
        "The difference is what exceeds the statistical errors. Systematics are not included.",
        name="control_shapes",
        detail=True,
    )


CHECK = Check(
    key="control",
    result_type=dict[str, ControlRegion],
    measure=measure,
    tables=tables,
    figures=figures,
)
