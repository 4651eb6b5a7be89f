"""A likelihood as a pyhf workspace (HistFactory JSON, version 1.0.0)."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hepclass.arrays import Floats
from hepclass.stats.fitting import Fit, FitError, minima
from hepclass.stats.likelihood import SIGNAL_STRENGTH, Likelihood

Json = dict[str, Any]
# Two fits that end this many standard deviations apart found different minima.
_DISTINCT = 0.1


def workspace(
    model: Likelihood,
    channels: Mapping[str, slice],
    counts: Floats,
    *,
    fits: Sequence[Fit] = (),
    largest_mu: float = 0.0,
    lazy: bool = False,
) -> Json:
    """The same likelihood for pyhf, with bounds that leave room for `fits` and `largest_mu`.

    pyhf has a Poisson constraint for one sample (`shapesys`), but none that several share. For
    these, a `shapefactor` ties each bin to its effective count of simulated events, which is
    observed in a channel of its own. That is the Poisson constraint, term for term.
    If `lazy`, a channel's samples are made while they are written, which saves memory.
    """
    model = _exportable(model, channels)
    shared = model.constraint == "poisson" and int((~model.signal).sum()) > 1
    spec: Json = {"channels": [], "observations": []}
    parameters = _parameters(model, fits, largest_mu, _start(model, counts))

    def add_channel(name: str, samples: Iterable[Json], observed: Floats) -> None:
        spec["channels"].append({"name": name, "samples": samples if lazy else list(samples)})
        spec["observations"].append({"name": name, "data": observed.tolist()})

    for name, bins in channels.items():
        gamma = f"mc_statistics[{name}]"
        samples = map(partial(_sample, model, bins, gamma, shared), range(len(model.processes)))
        add_channel(name, samples, counts[bins])
        if model.constraint != "none":
            highest = np.maximum(10, 2 * counts[bins] / model.background[bins])
            parameters.append(
                {"name": gamma, "bounds": [[1e-10, each] for each in highest.tolist()]}
            )
        if shared:
            modifiers = [{"name": gamma, "type": "shapefactor", "data": None}]
            tau = model.tau[bins]
            sample = {"name": "simulated events", "data": tau.tolist(), "modifiers": modifiers}
            add_channel(f"{name} (MC statistics)", [sample], tau)
    config = {"poi": SIGNAL_STRENGTH, "parameters": parameters}
    return spec | {"measurements": [{"name": "hepclass", "config": config}], "version": "1.0.0"}


def _exportable(model: Likelihood, channels: Collection[str]) -> Likelihood:
    """The model with `_` after each name that `pyhf json2xml` cannot write.

    HistFactory keeps `lumi` for a modifier of its own. It stores a sample as CHANNEL_SAMPLE, which
    must differ from all others, and the observation as CHANNEL_data.
    """
    lumi = "lumi_"
    while lumi in model.parameters:
        lumi += "_"
    free = tuple(f._replace(name=lumi) if f.name == "lumi" else f for f in model.free)
    nuisances = tuple(n._replace(name=lumi) if n.name == "lumi" else n for n in model.nuisances)
    processes, taken = [], {f"{channel}_data" for channel in channels}
    for process in model.processes:
        name = process
        while (histograms := {f"{channel}_{name}" for channel in channels}) & taken:
            name += "_"
        taken |= histograms
        processes.append(name)
    return replace(model, processes=tuple(processes), free=free, nuisances=nuisances)


def _start(model: Likelihood, counts: Floats) -> Floats:
    """Nominal values, unless the fit without signal has several minima: pyhf only tries one start.

    The systematics that tell those minima apart then start in the lowest.
    """
    start = model.nominal_parameters(1.0)
    with suppress(FitError):
        ends = np.array([each.theta for each in minima(model, model.dataset(counts), mu=0.0)])
        ambiguous = np.ptp(ends, axis=0) > _DISTINCT
        ambiguous[: model.n_factors] = False
        start[ambiguous] = ends[0, ambiguous]
    return start


def _parameters(
    model: Likelihood, fits: Sequence[Fit], largest_mu: float, start: Floats
) -> list[Json]:
    points = [model.nominal_parameters(largest_mu), start, *(each.theta for each in fits)]
    reach = np.abs(points).max(axis=0)
    parameters = []
    for index, name in enumerate(model.parameters):
        far = float(np.ceil(2 * reach[index]))
        if index < model.n_factors:
            parameters.append({"name": name, "inits": [1.0], "bounds": [[0.0, max(far, 10.0)]]})
        elif model.nuisances[index - model.n_factors].has_effect:
            inits = {"inits": [float(start[index])]} if start[index] else {}
            parameters.append({"name": name, **inits, "bounds": [[-max(far, 5.0), max(far, 5.0)]]})
    return parameters


def _sample(model: Likelihood, bins: slice, gamma: str, shared: bool, row: int) -> Json:
    nominal = model.nominal[row, bins]
    factors = [SIGNAL_STRENGTH] if model.signal[row] else []
    factors += [each.name for each in model.free if each.processes[row]]
    modifiers: list[Json] = [{"name": name, "type": "normfactor", "data": None} for name in factors]
    for name, norm, shifts in model.nuisances:
        if (norm[:, row] != 1).any():
            high, low = norm[:, row].tolist()
            modifiers.append({"name": name, "type": "normsys", "data": {"hi": high, "lo": low}})
        if shifts[:, row, bins].any():
            high, low = (nominal + shifts[:, row, bins]).tolist()
            data = {"hi_data": high, "lo_data": low}
            modifiers.append({"name": name, "type": "histosys", "data": data})
    if not model.signal[row] and model.constraint != "none":
        errors = np.sqrt(model.variance[row, bins]).tolist()
        kind = "shapesys" if model.constraint == "poisson" else "staterror"
        modifiers.append(
            {"name": gamma, "type": "shapefactor", "data": None}
            if shared
            else {"name": gamma, "type": kind, "data": errors}
        )
    return {"name": model.processes[row], "data": nominal.tolist(), "modifiers": modifiers}
