"""Writes the inputs of nanoaod.yaml: `python configs/nanoaod_files.py [FOLDER]`.

The events come from the demo's toy generator. The "data" and the corrections are made up too.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

from hepclass.commands.demo.generator import PROCESSES, simulate
from hepclass.commands.demo.work import LABEL

# In pb⁻¹, with the year's run number.
YEARS = {2017: (41_500, 300_000), 2018: (59_800, 320_000)}
# The process, its cross-section in pb, and the sizes of a year's files.
SAMPLES = {
    "X": (PROCESSES["resonance"], 0.0007, [4000]),
    "DY": (PROCESSES["drell_yan"], 0.06, [10_000, 10_000]),
    "top": (PROCESSES["top"], 0.02, [6000]),
}
FAKES, FAKE_CROSS_SECTION = replace(PROCESSES["drell_yan"], jets=1.6, spin_one=False), 0.08
BLOCKS, CERTIFIED_BLOCKS = 100, 90
# The edges of each correction, and its values.
PILEUP = [0, 25, 35, 99], {"nominal": [0.9, 1, 1.1], "up": [0.85, 1, 1.15], "down": [0.95, 1, 1.05]}
MUON_ID = [0, 50, 9999], [0.97, 0.99]
FAKE_FACTOR = [0, 40, 60, 9999], {"nominal": [0.25, 0.2, 0.15], "up": [0.225, 0.2, 0.18]}
ISOLATED_PROMPT_MUONS = 0.85


def looked_up(edges, values, x):
    return np.array(values)[np.digitize(x, edges) - 1]


def collide(process, n, random):
    """The branches that collision data have too, and those of the simulation alone."""
    toy, fake = simulate(process, n, random), process is FAKES
    muons = {
        key: np.stack([toy[f"mu1_{key}"], toy[f"mu2_{key}"]], 1) for key in ("pt", "eta", "phi")
    }
    factor = looked_up(FAKE_FACTOR[0], FAKE_FACTOR[1]["nominal"], toy["mu2_pt"])
    isolated = random.random((n, 2)) < ISOLATED_PROMPT_MUONS
    isolated[:, 0], charge = True, random.choice([-1, 1], (n, 2)).astype(np.int32)
    if fake:
        isolated[:, 1] = random.random(n) < factor / (1 + factor)
    else:
        charge[:, 1] = -charge[:, 0]
    isolation = random.uniform(np.where(isolated, 0, 0.16), np.where(isolated, 0.14, 0.4))
    muons |= {"charge": charge, "pfRelIso04_all": isolation.astype(np.float32)}
    jets = {"pt": toy["Jet_pt"], "eta": toy["Jet_eta"], "btagDeepFlavB": toy["Jet_btag"]}
    seen = {
        "event": toy["event"],
        "HLT_IsoMu24": random.random(n) < 0.95,
        "MET_pt": toy["met"],
        "Muon": ak.zip({key: ak.from_regular(values) for key, values in muons.items()}),
        "Jet": ak.zip(jets),
    }
    return seen, {"genWeight": toy["genWeight"], "Pileup_nTrueInt": toy["nPV"].astype(np.float32)}


def btag_weight(jets):
    tagged = (jets.pt > 30) & (jets.btagDeepFlavB > 0.8)
    return (0.96 ** ak.to_numpy(ak.sum(tagged, axis=1))).astype(np.float32)


def write_simulation(path, process, n, random):
    events, truth = collide(process, n, random)
    jets, ones = events["Jet"], np.ones(n, np.uint32)
    hardness = np.tanh(ak.to_numpy(ak.sum(jets.pt, axis=1)) / 200)[:, None]
    lists = {
        "LHEScaleWeight": 1 + (0.3 + hardness) * np.linspace(0.08, -0.08, 9),
        "LHEPdfWeight": 1 + hardness * 0.01 * np.sin(np.arange(11)),
        "PSWeight": 1 + hardness * [0.05, 0.02, -0.05, -0.02],
    }
    events |= {"run": ones, "luminosityBlock": ones} | truth
    smeared = jets.pt * ak.unflatten(random.normal(1, 0.03, ak.count(jets.pt)), ak.num(jets))
    varied = events | {"Jet": ak.with_field(jets, ak.values_astype(smeared, np.float32), "pt")}
    events |= {name: ak.from_regular(each.astype(np.float32)) for name, each in lists.items()}
    for ending, factor in (("_jesUp", 1.03), ("_jesDown", 0.97)):
        events["Jet"] = ak.with_field(events["Jet"], jets.pt * np.float32(factor), f"pt{ending}")
        events[f"MET_pt{ending}"] = events["MET_pt"] * np.float32(factor**0.5)
    write(
        path,
        Events=events,
        Btag={"btagWeight": btag_weight(jets)},
        Events_jerUp=varied,
        Btag_jerUp={"btagWeight": btag_weight(varied["Jet"])},
        Runs={
            "genEventSumw": np.array([truth["genWeight"].sum(dtype=np.float64)]),
            "genEventCount": np.array([n]),
        },
    )


def write_data(path, luminosity, run, random):
    """One pseudo-experiment with the signal, as the corrected simulation describes it."""
    parts, recorded = [], luminosity * BLOCKS / CERTIFIED_BLOCKS
    for process, cross_section, *_ in [*SAMPLES.values(), (FAKES, FAKE_CROSS_SECTION)]:
        events, truth = collide(process, random.poisson(1.1 * cross_section * recorded), random)
        weight = looked_up(PILEUP[0], PILEUP[1]["nominal"], truth["Pileup_nTrueInt"])
        weight *= looked_up(*MUON_ID, ak.to_numpy(events["Muon"].pt)).prod(axis=1)
        weight *= btag_weight(events["Jet"])
        parts.append(ak.Array(events)[1.1 * random.random(len(weight)) < weight])
    events = ak.concatenate(parts)
    events = ak.to_packed(events[random.permutation(n := len(events))])
    block = np.sort(random.integers(1, BLOCKS + 1, n, dtype=np.uint32))
    ids = {"run": np.full(n, run, np.uint32), "luminosityBlock": block}
    write(path, Events=ids | {name: events[name] for name in events.fields})


def write(path, **trees):
    with path.open("w+b") as stream, uproot.recreate(stream) as file:
        for name, branches in trees.items():
            types = {key: ak.Array(values).type.content for key, values in branches.items()}
            file.mktree(name, types, title=LABEL).extend(branches)


def correction(name, edges, values):
    def binning(content):
        shape = {"input": "x", "edges": [*map(float, edges)], "flow": "clamp"}
        return {"nodetype": "binning", "content": [*map(float, content)]} | shape

    inputs = [{"name": "x", "type": "real"}]
    if isinstance(values, dict):
        inputs.append({"name": "systematic", "type": "string"})
        content = [{"key": key, "value": binning(each)} for key, each in values.items()]
        data = {"nodetype": "category", "input": "systematic", "content": content}
    else:
        data = binning(values)
    output = {"name": "weight", "type": "real"}
    return {"name": name, "version": 1, "inputs": inputs, "output": output, "data": data}


def write_files(folder, seed=1):
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    for year, (luminosity, run) in YEARS.items():
        for name, (process, _, sizes) in SAMPLES.items():
            for index, n in enumerate(sizes, start=1):
                ending = f"_{index}" if sizes[1:] else ""
                write_simulation(folder / f"{name}_{year}{ending}.root", process, n, random)
        write_data(folder / f"Run{year}.root", luminosity, run, random)
    golden = {run: [[1, CERTIFIED_BLOCKS]] for _, run in YEARS.values()}
    tables = {"pileup": PILEUP, "muon_id": MUON_ID, "fake_factor": FAKE_FACTOR}
    corrections = [correction(name, *table) for name, table in tables.items()]
    document = {"schema_version": 2, "description": LABEL, "corrections": corrections}
    for name, content in (("golden", golden), ("corrections", document)):
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")


if __name__ == "__main__":
    default = Path(__file__).parent.parent / "results/nanoaod_files"
    write_files(Path(sys.argv[1]) if sys.argv[1:] else default)
