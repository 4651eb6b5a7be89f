"""What an analyst would write: read each file once with uproot, and fill every template.

    python -m benchmarks.fill_script CONFIG SUMMARY OUT.npz [BOOSTER.json]

The bins are those of hepclass's summary. With a booster, it scores the events again under each
variation of a column. Without one, the score is the column x0.
"""

import json
import sys
from pathlib import Path

import numpy as np
import uproot
import yaml

config = yaml.safe_load(Path(sys.argv[1]).read_text())
regions = json.loads(Path(sys.argv[2]).read_text())
inner = [np.array(edges[1:-1]) for edges in regions]
first = np.cumsum([0, *(len(edges) + 1 for edges in inner)])
if sys.argv[4:]:
    import xgboost

    booster = xgboost.Booster(model_file=sys.argv[4])


def bins_of(table, rows_of_category):
    score = table["x0"]
    if sys.argv[4:]:
        score = booster.inplace_predict(np.column_stack([table[x] for x in config["features"]]))
    index = np.empty(len(score), np.intp)
    for edges, start, rows in zip(inner, first, rows_of_category, strict=False):
        index[rows] = start + np.searchsorted(edges, score[rows], side="right")
    index[table["x0"] <= -2.5] = first[-1]
    return index


templates = {}
for name, sample in config["data"]["samples"].items():
    with uproot.open(Path(sys.argv[1]).with_name(sample["files"])) as file:
        table = file["Events"].arrays(library="np")
    weight = table["weight"].astype(np.float64) * sample["scale"]
    rows = [np.flatnonzero(table["channel"] == index) for index in range(len(inner))]
    nominal = bins_of(table, rows)
    templates[name] = np.bincount(nominal, weight, first[-1] + 1)
    templates[f"{name} squares"] = np.bincount(nominal, weight**2, first[-1] + 1)
    for systematic, sides in config["significance"]["systematics"].items():
        for side, variation in sides.items():
            index, varied = nominal, weight
            if "weight" in variation:
                varied = weight * table[variation["weight"]]
            else:
                index = bins_of(table | {"x0": table[variation["columns"]["x0"]]}, rows)
            templates[f"{name} {systematic} {side}"] = np.bincount(index, varied, first[-1] + 1)
np.savez(sys.argv[3], names=list(templates), yields=np.array(list(templates.values()))[:, :-1])
