"""The factor that turns a sample's weights into expected events."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from hepclass.config.data import DataSettings, SumOfWeightsSettings
from hepclass.data.formats.access import Access
from hepclass.data.formats.base import blamed_on
from hepclass.data.readers import open_source
from hepclass.data.sources import Source
from hepclass.engine.executor import Executor
from hepclass.errors import InputError


def known_scale(
    data: DataSettings, sample: str, sources: Sequence[Source], executor: Executor
) -> float | None:
    """`scale`, or σ·L / Σw over these files. None for a `yield`, which depends on the events."""
    own = data.samples[sample]
    luminosity = own.luminosity or data.luminosity
    total = own.sum_of_weights or data.sum_of_weights
    if own.cross_section is None or luminosity is None or total is None:
        return None if own.total_yield else own.scale or 1.0
    if isinstance(total, SumOfWeightsSettings):
        total = recorded_total(total, sources, executor)
        if total <= 0:
            raise InputError(
                f"the files record a sum of generator weights of {total:g}, which is not positive.",
                at=("data", "samples", sample, "cross_section"),
            )
    return own.cross_section * luminosity / total


def yield_scale(data: DataSettings, sample: str, events: int, sum_weights: float) -> float:
    """The factor that brings the selected events to the sample's `yield`."""
    target = data.samples[sample].total_yield or 0.0
    if sum_weights > 0:
        return target / sum_weights
    cause = f"its weights sum to {sum_weights:g}" if events else "no event passes the selection"
    raise InputError(
        f"sample {sample!r} cannot be scaled to a yield of {target:g}: {cause}.",
        at=("data", "samples", sample, "yield"),
    )


def recorded_total(
    where: SumOfWeightsSettings, sources: Sequence[Source], executor: Executor
) -> float:
    # A file that gives several trees to the sample has been generated once.
    files = {source.location: Source(source.location, source.name) for source in sources}
    return math.fsum(executor.map(partial(_recorded_sum, where), files.values()))


def _recorded_sum(where: SumOfWeightsSettings, file: Source) -> float:
    from hepclass.data.formats.root_file import RootFile

    with blamed_on(file.name):
        root = RootFile(file, Access(file))
    if where.histogram is not None and where.bin is not None:
        place, total = where.histogram, root.bin_content(where.histogram, where.bin)
    else:
        place = str(where.branch)
        reader = open_source(Source(file.location, file.name, where.tree))
        if reader.require([place])[0].kind != "number":
            raise InputError(f"{reader.label}: column {place!r} is not one number per entry.")
        total = float(np.sum(reader.read([place])[place], dtype=np.float64))
    if not math.isfinite(total):
        raise InputError(f"{file.name}: the sum of generator weights in {place!r} is {total}.")
    return total
