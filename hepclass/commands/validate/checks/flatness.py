"""Whether `decorrelate` keeps its promise on test events, in all its variables at once."""

from collections.abc import Iterator, Mapping

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.commands.validate.check import Check, Outcome, failed, listed, passed, skipped
from hepclass.commands.validate.checks.sculpting import Sculpting, flatness_in
from hepclass.commands.validate.study import Study
from hepclass.render.table import Table


class JointFlatness(Sculpting):
    """The dependence of one class's efficiency on the cells of several variables."""

    role: str
    variables: list[str]


def measure(study: Study) -> Outcome[JointFlatness | None]:
    simulation, flat = study.simulation, study.settings.flat
    if flat is None or isinstance(study.settings.decorrelate, str):
        return Outcome(None, None)  # That is the check for sculpting.
    members = study.events.signal == (flat.role == "signal")
    drawn = simulation.draw(simulation.tested & members, "flatness")
    values = [study.events.spectators[name][drawn.rows] for name in flat.variables]
    if (result := flatness_in(study, drawn, _cells(values))) is None:
        return Outcome(skipped(f"Too few {flat.role} events."), None)
    where = f"{listed(flat.variables)} (dependence {result.dependence:.2f})"
    check = passed(f"The {flat.role} efficiency is flat in {where}.")
    if simulation.matters(result.effect, simulation.settings.tolerance.sculpting):
        check = failed(
            f"The {flat.role} efficiency is not flat in {where}. It needs more {flat.role} "
            "events, or fewer features that follow those variables."
        )
    return Outcome(check, JointFlatness(role=flat.role, variables=flat.variables, **vars(result)))


def _cells(variables: list[Floats]) -> Floats:
    """Each variable in turn divides each cell of those before it, so all have as many events."""
    parts = 4 if len(variables) == 2 else 2
    cell: Ints = np.zeros(len(variables[0]), np.intp)
    for values in variables[:-1]:
        cell = cell * parts + (_rank_within(cell, values) * parts).astype(np.intp)
    place = cell + _rank_within(cell, variables[-1])
    return np.where(np.isfinite(variables).all(axis=0), place, np.nan)


def _rank_within(cell: Ints, values: Floats) -> Floats:
    """From 0 to below 1."""
    rank = np.empty(len(values))
    for own in (cell == each for each in np.unique(cell)):
        rank[own] = np.searchsorted(np.sort(values[own]), values[own]) / np.count_nonzero(own)
    return rank


def tables(by_model: Mapping[str, JointFlatness | None]) -> Iterator[Table]:
    yield Table(
        "Flatness",
        ["Model", "Class", "Variables", "Dependence", "Floor", "p (flat)"],
        [
            [n, own.role, ", ".join(own.variables), *own.cells()]
            for n, own in by_model.items()
            if own
        ],
        "As for sculpting, in up to 16 cells of all the variables together.",
        name="flatness",
        detail=True,
    )


CHECK = Check(key="flatness", result_type=JointFlatness | None, measure=measure, tables=tables)
