"""The headline fit's templates, stored for `export`.

The pyhf workspace will not do: it lacks the Σw² of each process, and changes some names.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hepclass.commands.significance.binned import BinnedFit
from hepclass.commands.significance.summary import RegionResult
from hepclass.export.handover.templates import Channel, FitTemplates


def save_templates(fit: BinnedFit, path: Path) -> None:
    """With one row for each process, though the likelihood may have one for each category."""
    model, plan = fit.observed.model if fit.observed else fit.model, fit.experiment.plan
    processes = fit.experiment.templates.layout.processes
    samples = {name: plan.among(own) for name, own in plan.process_samples.items()}
    samples = {name: own for name, own in samples.items() if processes.holding(own).any()}
    holds = np.array([processes.holding(own) for own in samples.values()], float)
    categories = [region.category for region in fit.regions]
    in_regions = np.array([processes.rows[own.argmax(), categories] for own in samples.values()])
    n_rows, nuisances = len(model.processes), model.nuisances
    factors = np.reshape([each.factors for each in nuisances], (-1, 2, n_rows))
    shifts = np.reshape([each.shifts for each in nuisances], (-1, 2, *model.nominal.shape))
    scaled = np.array([each.processes for each in model.free], bool).reshape(-1, n_rows)
    np.savez_compressed(
        path,
        processes=list(samples),
        groups=np.array(fit.groups)[in_regions[:, 0]],
        signal=model.signal[in_regions[:, 0]],
        nominal=holds @ model.nominal,
        variance=holds @ model.variance,
        free=[each.name for each in model.free],
        scaled=scaled[:, in_regions],
        systematics=[each.name for each in nuisances],
        factors=factors[:, :, in_regions],
        shifts=holds @ shifts,
        constraint=model.constraint,
    )


def load_templates(path: Path, regions: Mapping[str, RegionResult]) -> FitTemplates:
    """The file holds no data. Those come from `regions`, which lack them while blind."""
    with np.load(path) as file:
        stored = dict(file)
    channels, first = [], 0
    for at, (name, region) in enumerate(regions.items()):
        edges = np.array(region.edges)
        bins = slice(first, first := first + len(edges) - 1)
        nominal, factors = stored["nominal"][:, bins], stored["factors"][..., at]
        channels.append(
            Channel(
                name=name,
                control=region.control,
                # A histogram cannot have open ends, so such bins are numbered.
                edges=edges if np.isfinite(edges).all() else np.arange(len(edges), dtype=float),
                data=None if region.data is None else np.array(region.data),
                processes=stored["processes"].tolist(),
                groups=stored["groups"].tolist(),
                signal=stored["signal"],
                nominal=nominal,
                variance=stored["variance"][:, bins],
                scaled=stored["scaled"][..., at],
                factors=factors,
                varied=factors[..., None] * (nominal + stored["shifts"][..., bins]),
            )
        )
    return FitTemplates(
        channels, *(stored[k].tolist() for k in ("free", "systematics", "constraint"))
    )
