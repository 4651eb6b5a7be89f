"""The templates as a ROOT file: REGION/PROCESS, REGION/PROCESS_SYSTEMATICUp and REGION/data_obs."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import uproot
from uproot.writing.identify import to_TAxis, to_TH1x

from hepclass.arrays import Bools, Floats
from hepclass.export.handover.templates import OBSERVATION, SIDES, Channel, FitTemplates


def root_file(fit: FitTemplates) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "templates.root")
        with uproot.recreate(path, compression=None) as file:
            for channel in fit.channels:
                histograms = _histograms(channel, fit.systematics, fit.is_shape)
                file.mkdir(channel.name).update(dict(histograms))
        return path.read_bytes()


def _histograms(
    channel: Channel, systematics: list[str], is_shape: Bools
) -> Iterator[tuple[str, object]]:
    edges = channel.edges
    centres = (edges[1:] + edges[:-1]) / 2
    x = to_TAxis("xaxis", "", len(centres), edges[0], edges[-1], edges)
    y, z = (to_TAxis(name, "", 1, 0.0, 1.0) for name in ("yaxis", "zaxis"))

    def histogram(values: Floats, variance: Floats) -> object:
        total, squares = values.sum(), variance.sum()
        contents, errors = np.zeros((2, len(values) + 2))  # With underflow and overflow.
        contents[1:-1], errors[1:-1] = values, variance
        entries = total**2 / squares if squares else 0.0
        moments = (values @ centres, values @ centres**2)
        return to_TH1x(None, "", contents, entries, total, squares, *moments, errors, x, y, z)

    yield OBSERVATION, histogram(channel.observed, channel.observed)
    for row, process in enumerate(channel.processes):
        variance = channel.variance[row]
        yield process, histogram(channel.nominal[row], variance)
        for at in np.flatnonzero(is_shape & channel.affected[:, row]):
            for side, values in zip(SIDES, channel.varied[at, :, row], strict=True):
                yield f"{process}_{systematics[at]}{side}", histogram(values, variance)
