"""Whether cutting on the score reshapes the background in a spectator."""

from collections.abc import Iterator, Mapping

import numpy as np

from hepclass.arrays import Floats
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
from hepclass.commands.validate.plots import centres, one_figure
from hepclass.commands.validate.study import Study, Subset
from hepclass.engine.summary import Result
from hepclass.metrics.sculpting import Flatness, flatness
from hepclass.render.figure import Axis, Layer, Line, Panel, Points
from hepclass.render.table import Cell, Number, Table

_PLOTTED = 2


class Sculpting(Result):
    dependence: float
    """Of the background efficiency on the spectator: 0 is flat, 1 fully determined."""
    floor: float
    """What a flat efficiency would show with this many events."""
    p: float

    def cells(self) -> list[Cell]:
        return [Number(self.dependence, ".3f"), Number(self.floor, ".3f"), Number(self.p, ".2g")]


def flatness_in(study: Study, drawn: Subset, values: Floats) -> Flatness | None:
    """How the efficiency of the `drawn` events depends on their `values` of a variable."""
    cuts = study.simulation.settings.sculpting_efficiencies
    return flatness(study.score[drawn.rows], values, drawn.weight, drawn.event, efficiencies=cuts)


def measure(study: Study) -> Outcome[dict[str, Sculpting]]:
    simulation, split = study.simulation, study.simulation.analysis.split
    # With sWeights, every cut seems to sculpt the variable that they were made from.
    spectators = [
        name for name in simulation.spectators if not split.sweighted(name, role="background")
    ]
    if not spectators:
        return Outcome(skipped("The config names no spectator that can be checked."), {})
    drawn = simulation.draw(simulation.tested & ~study.events.signal, "sculpting")
    measured = {
        name: result
        for name in spectators
        if (result := flatness_in(study, drawn, study.events.spectators[name][drawn.rows]))
    }
    flat = study.settings.flat
    made_flat = flat.variables if flat and flat.role == "background" else []
    must_be_flat = {*simulation.settings.flat, *made_flat}
    order = sorted(measured, key=lambda n: (n not in must_be_flat, -measured[n].effect.size))
    panels = [
        _panel(study.model.name, name, measured[name])
        for name in order[: simulation.most_plotted(_PLOTTED)]
    ]
    values = {name: Sculpting.model_validate(vars(each)) for name, each in measured.items()}
    required = [name for name in spectators if name in must_be_flat]
    worst_first = {name: measured[name] for name in order}
    return Outcome(_verdict(study, worst_first, required), values, panels)


def _verdict(study: Study, measured: dict[str, Flatness], required: list[str]) -> CheckResult:
    simulation = study.simulation
    sculpted = {
        name: f"{name} (dependence {each.dependence:.2f})"
        for name, each in measured.items()
        if simulation.matters(each.effect, simulation.settings.tolerance.sculpting)
    }
    if broken := [text for name, text in sculpted.items() if name in required]:
        return failed(f"Cuts reshape the background in {listed(broken)}, which must stay flat.")
    if not measured:
        return skipped("Too few background events, or no spectator varies.")
    if unknown := [name for name in required if name not in measured]:
        return warned(
            f"{listed(unknown)} must stay flat, but there are too few events to check it."
        )
    if sculpted and not required:
        remedy = f"write `decorrelate: {next(iter(sculpted))}` for this model, under `models`"
        if simulation.analysis.config.data.points:
            remedy = "leave out the features that follow it, since a scan cannot be decorrelated"
        return warned(
            f"Cuts reshape the background in {listed(list(sculpted.values()))}. "
            "That only matters if you fit this shape or use its sidebands. "
            f"To fit it, {remedy}. "
            "With sidebands, leave out the features that follow it."
        )
    flat = listed([name for name in measured if name not in sculpted])
    others = f", though not in {listed(list(sculpted.values()))}" if sculpted else ""
    return passed(f"The background efficiency is flat in {flat}{others}.")


def _panel(model: str, spectator: str, flatness: Flatness) -> Panel:
    # The outer bins reach to the most extreme event, which would squeeze all others.
    finest = max((profile.edges for profile in flatness.profiles), key=len)
    inner = finest[-2] - finest[1]
    low, high = finest[0], finest[-1]
    if inner > 0:
        low, high = max(low, finest[1] - inner / 4), min(high, finest[-2] + inner / 4)
    layers: list[Layer] = []
    for color, profile in enumerate(flatness.profiles):
        edges = profile.edges.clip(low, high)
        layers += [
            Line([low, high], [profile.overall] * 2, color=color, dash="dotted"),
            Points(
                centres(edges),
                profile.efficiency,
                error=profile.error,
                x_error=np.diff(edges) / 2,
                color=color,
                label=f"Keeps {100 * profile.overall:.2g}%",
            ),
        ]
    return Panel(
        Axis(feature=spectator),
        Axis("Background efficiency", log=True),
        layers,
        title=model,
        notes=[f"Dependence {flatness.dependence:.3f}", f"(floor {flatness.floor:.3f})"],
    )


def tables(by_model: Mapping[str, dict[str, Sculpting]]) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [name, spectator, *each.cells()]
        for name, by_spectator in by_model.items()
        for spectator, each in by_spectator.items()
    ]
    yield Table(
        "Sculpting",
        ["Model", "Spectator", "Dependence", "Floor", "p (flat)"],
        rows,
        "The dependence of the background efficiency on a spectator runs from 0 (flat) to 1. "
        "The floor is what statistical noise alone gives.",
        name="sculpting",
        detail=True,
    )


CHECK = Check(
    key="sculpting",
    result_type=dict[str, Sculpting],
    measure=measure,
    tables=tables,
    figures=one_figure(
        "sculpting",
        section="Sculpting",
        caption="The background efficiency of cuts on the score, in bins of equal background "
        "yield. A cut that keeps the shape follows its dotted line.",
    ),
)
