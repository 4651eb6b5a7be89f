"""`fit --sweights`: a copy of the fitted events, with two more columns."""

from pathlib import Path

import numpy as np

from hepclass import __version__
from hepclass.commands.apply.passthrough import common_types, converted, kept_types
from hepclass.commands.fit.reading import SpectrumReader
from hepclass.commands.fit.summary import SWeightsFile
from hepclass.data.writers import FORMATS, open_writer, read_mark
from hepclass.errors import InputError
from hepclass.files import require_folders_above
from hepclass.stats.peaks.search import PeakSearch
from hepclass.stats.peaks.sweights import MassDependence, sweights
from hepclass.stats.peaks.unbinned import SpectrumFit

COLUMNS = ["signal_sweight", "background_sweight"]
_COPIED = ("number", "text", "list")
_MOST_TESTED_EVENTS = 50_000
_ALPHA = 0.01


def require_writable(path: Path, reader: SpectrumReader) -> None:
    """Only earlier sWeights may be replaced, and never a file that is read."""
    if path.suffix.lower().lstrip(".") not in FORMATS:
        raise InputError(f"--sweights {path}: name a .root or a .parquet file.")
    require_folders_above(path)
    if not path.exists():
        return
    if any(not each.remote and path.samefile(each.location) for each in reader.sources):
        raise InputError(f"--sweights {path} is also an input. Choose another name.")
    if "sweights" not in (read_mark(path) or {}):
        raise InputError(
            f"{path} exists, and `hepclass fit` did not write it. Move it, or choose another name."
        )


def write_sweights(
    path: Path, reader: SpectrumReader, search: PeakSearch, fit: SpectrumFit
) -> SWeightsFile:
    first = reader.first
    readable = [name for name in first.names if first.kind(name) in _COPIED and name not in COLUMNS]
    types = common_types(kept_types(readable, source) for source in reader.sources)
    template = {name: np.empty(0) for name in COLUMNS} | {n: t.empty() for n, t in types.items()}
    tested: dict[str, list[np.ndarray]] = {n: [] for n in types if first.kind(n) == "number"}
    stride, done = 1 + len(search.x) // _MOST_TESTED_EVENTS, 0
    mark = {"version": __version__, "sweights": COLUMNS}
    with open_writer(path, template, tree="events", mark=mark) as write:
        for chunk in reader.chunks(list(types)):
            weights = sweights(search.events, fit, chunk.x) * chunk.weight
            copies = {n: converted(n, chunk.columns[n], kind) for n, kind in types.items()}
            write(dict(zip(COLUMNS, weights, strict=True)) | copies)
            for name, parts in tested.items():
                parts.append(np.array(copies[name][-done % stride :: stride], dtype=np.float64))
            done += len(chunk.x)
    test = MassDependence(fit, search.x[::stride], search.weight[::stride])
    following = [n for n, v in tested.items() if test.p(np.concatenate(v)) < _ALPHA / len(tested)]
    return SWeightsFile(file=str(path), columns=COLUMNS, not_valid_for=following)
