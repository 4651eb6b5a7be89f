"""Whether cutting on the score reshapes the background in a spectator."""

from collections.abc import Sequence

from hepclass.commands.validate import plots
from hepclass.commands.validate.study import Outcome, Study, listed, passed, skipped, warned
from hepclass.commands.validate.summary import Check, Sculpting
from hepclass.metrics.effects import Effect
from hepclass.metrics.sculpting import Flatness, flatness

_PLOTTED = 2


def check_sculpting(study: Study, spectators: Sequence[str]) -> Outcome[dict[str, Sculpting]]:
    if not spectators:
        return Outcome(skipped("The config names no spectator that can be checked."), {})
    simulation = study.simulation
    drawn = simulation.draw(simulation.tested & ~study.events.signal, "sculpting")
    measured = {}
    for name in spectators:
        result = flatness(
            study.score[drawn.rows],
            study.events.spectators[name][drawn.rows],
            drawn.weight,
            drawn.event,
            efficiencies=simulation.settings.sculpting_efficiencies,
        )
        if result is not None:
            measured[name] = result
    must_be_flat = {*simulation.settings.flat, study.settings.decorrelate}
    order = sorted(measured, key=lambda name: (name not in must_be_flat, -measured[name].excess))
    panels = [
        plots.sculpting_panel(study.model.name, name, measured[name])
        for name in order[: simulation.most_plotted(_PLOTTED)]
    ]
    values = {
        name: Sculpting(dependence=each.dependence, floor=each.floor, p=each.p)
        for name, each in measured.items()
    }
    required = [name for name in spectators if name in must_be_flat]
    return Outcome(
        _verdict(study, {name: measured[name] for name in order}, required), values, panels
    )


def _verdict(study: Study, measured: dict[str, Flatness], required: list[str]) -> Check:
    simulation = study.simulation
    sculpted = {
        name: f"{name} (dependence {each.dependence:.2f})"
        for name, each in measured.items()
        if simulation.matters(Effect(each.excess, each.p), simulation.settings.tolerance.sculpting)
    }
    if broken := [text for name, text in sculpted.items() if name in required]:
        verdict = f"Cuts reshape the background in {listed(broken)}, which must stay flat."
        return simulation.problem("sculpting", verdict)
    if not measured:
        return skipped("Too few background events, or no spectator varies.")
    if unknown := [name for name in required if name not in measured]:
        return warned(f"{listed(unknown)} must stay flat, but too few events tell.")
    if sculpted and not required:
        return warned(
            f"Cuts reshape the background in {listed(list(sculpted.values()))}. "
            "If you fit that shape, set `decorrelate`. "
            "With sidebands, leave out the features that follow it."
        )
    flat = listed([name for name in measured if name not in sculpted])
    others = f", though not in {listed(list(sculpted.values()))}" if sculpted else ""
    return passed(f"The background efficiency is flat in {flat}{others}.")
