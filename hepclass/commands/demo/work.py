"""`demo`: write the simulated ntuples and their config.

`python -m hepclass.commands.demo.work` rewrites the repository's `sample_data/`.
"""

from importlib.resources import files
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import uproot

from hepclass.commands.demo.generator import PROCESSES, pseudo_data, simulate
from hepclass.commands.demo.rare_decay import peak_samples
from hepclass.engine.output import OutputFolder, Staging
from hepclass.files import digest

SEED = 150
LABEL = "Simulated by hepclass's toy generator. No real collisions, detector or theory prediction."
_SIMULATED_FILES = {
    "resonance.root": ("resonance", 7000),
    "drell_yan_1.root": ("drell_yan", 8000),
    "drell_yan_2.root": ("drell_yan", 8000),
    "top.parquet": ("top", 8000),
}


def write_demo(folder: Path, *, peak: bool = False) -> Path:
    """Write a config and its events unless they are there, and give the config's path."""
    name = "peak.yaml" if peak else "demo.yaml"
    config = files("hepclass.commands.demo").joinpath(name).read_text(encoding="utf-8")

    def write(staging: Staging) -> None:
        staging.write_text(name, config)
        if peak:
            for sample, columns in peak_samples(np.random.default_rng(SEED)).items():
                _write_parquet(staging.path(f"peak_data/{sample}.parquet"), columns)
        else:
            write_samples(staging.path("sample_data"))

    OutputFolder(folder).refresh("peak-demo" if peak else "demo", digest([SEED, config]), write)
    return folder / name


def write_samples(folder: Path) -> None:
    random = np.random.default_rng(SEED)
    folder.mkdir(parents=True, exist_ok=True)
    for name, (process, n) in _SIMULATED_FILES.items():
        write = _write_root if name.endswith(".root") else _write_parquet
        write(folder / name, simulate(PROCESSES[process], n, random))
    _write_root(folder / "pseudo_data.root", pseudo_data(random))
    (folder / "README.md").write_text(f"# Sample data\n\n{LABEL}\n", encoding="utf-8")


def _write_root(path: Path, columns: dict[str, Any]) -> None:
    jets = {name[4:]: values for name, values in columns.items() if name.startswith("Jet_")}
    # uproot writes the counter nJet itself.
    branches = {name: values for name, values in columns.items() if "Jet" not in name}
    branches["Jet"] = ak.zip(jets)
    # An open file, since uproot would record the path and read a colon in it as "file:object".
    with path.open("w+b") as stream, uproot.recreate(stream, compression=uproot.ZLIB(4)) as file:
        types = {name: ak.Array(values).type.content for name, values in branches.items()}
        file.mktree("Events", types, title=LABEL).extend(branches)


def _write_parquet(path: Path, columns: dict[str, Any]) -> None:
    table = ak.to_arrow_table(ak.Array(columns), extensionarray=False, list_to32=True)
    pq.write_table(table.replace_schema_metadata({"origin": LABEL}), path, compression="zstd")


if __name__ == "__main__":
    write_samples(Path("sample_data"))
