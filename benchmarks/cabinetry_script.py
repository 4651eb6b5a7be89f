"""The search of `benchmarks.systematics` with cabinetry and pyhf: templates, Z, limit and ranking.

python -m benchmarks.cabinetry_script CONFIG EDGES.json FOLDER
"""

import json
import sys
from pathlib import Path

import cabinetry
import yaml

ours = yaml.safe_load(Path(sys.argv[1]).read_text())
samples = ours["data"]["samples"]


def side_of(variation, sample):
    if "weight" in variation:
        return {"Weight": f"weight * {sample['scale']} * {variation['weight']}"}
    return {"Variable": variation["columns"]["x0"]}


config = {
    "General": {
        "Measurement": "search",
        "POI": "mu",
        "HistogramFolder": f"{sys.argv[3]}/",
        "InputPath": str(Path(sys.argv[1]).with_name("{SamplePath}")),
    },
    "Regions": [
        {
            "Name": f"channel{index}",
            "Variable": "x0",
            "Filter": f"channel == {index}",
            "Binning": [-2.5, *edges[1:-1], 100],
        }
        for index, edges in enumerate(json.loads(Path(sys.argv[2]).read_text()))
    ],
    "Samples": [
        {
            "Name": name,
            "Tree": "Events",
            "SamplePath": sample["files"],
            "Weight": f"weight * {sample['scale']}",
            **({"DisableStaterror": True} if name == "signal" else {}),
        }
        for name, sample in samples.items()
    ]
    + [{"Name": "data", "Tree": "Events", "SamplePath": "signal.root", "Data": True}],
    # All backgrounds have one scale, so two entries of one name serve all the samples.
    "Systematics": [
        {
            "Name": f"{name}_{members[0]}",
            "ModifierName": name,
            "Type": "NormPlusShape",
            "Samples": members,
            "Up": side_of(sides["up"], samples[members[0]]),
            "Down": side_of(sides["down"], samples[members[0]]),
        }
        for name, sides in ours["significance"]["systematics"].items()
        for members in (["signal"], list(samples)[1:])
    ],
    "NormFactors": [{"Name": "mu", "Samples": "signal", "Nominal": 1, "Bounds": [0, 10]}],
}
cabinetry.templates.build(config, method="uproot")
cabinetry.templates.postprocess(config)
model, data = cabinetry.model_utils.model_and_data(cabinetry.workspace.build(config), asimov=True)
z = cabinetry.fit.significance(model, data).observed_significance
limit = cabinetry.fit.limit(model, data).observed_limit
cabinetry.fit.ranking(model, data)
print("RESULT", json.dumps({"z": float(z), "limit": float(limit)}))
