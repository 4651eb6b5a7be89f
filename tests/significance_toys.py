"""Small analyses for the tests of `significance`, and ways to run them."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

from benchmarks.analyses import Toy
from hepclass.commands.stages import open_analysis
from hepclass.commands.train.work import train as train_models
from hepclass.engine.progress import Progress
from hepclass.errors import InputError
from tests.support import gaussian_columns, write_parquet

TREES = {"type": "xgboost", "max_depth": 3, "n_estimators": 20}


COLUMN = {"type": "column", "score": "x"}


def seeded(seed=0):
    return np.random.default_rng(seed)


def summary_of(toy, folder, *overrides, unblind=False, **settings):
    toy.significance |= {"method": "asymptotic"} | settings
    options = {"threads": 1, "unblind": unblind, "progress": Progress(quiet=True)}
    with open_analysis(toy.write(folder), overrides=overrides, **options) as analysis:
        train_models(analysis)
        return analysis.summary("significance")


def result_of(*arguments, **settings):
    return summary_of(*arguments, **settings).models["m"]


def simple(random=None, **background):
    random = random or seeded()
    tables = {"s": {"x": random.normal(2, 1, 4000)}, "b": {"x": random.normal(0, 1, 8000)}}
    samples = {"s": {"role": "signal", "yield": 50}, "b": {"role": "background"} | background}
    return Toy(tables, samples)


def refusal(toy, folder, *overrides, **settings):
    summary = summary_of(toy, folder, *overrides, unblind=True, **settings)
    result = summary.models["m"]
    assert np.isnan(result.expected_z)
    assert result.observed_z is result.expected_limit is None
    assert not list((folder / "out").rglob("workspaces/*"))
    with pytest.raises(InputError) as refused:
        summary.raise_for_missing_numbers()
    return str(refused.value)


def table(n, shift, seed):
    columns = gaussian_columns(n, shift=shift, seed=seed)
    x0 = columns["x0"]
    if shift:
        columns["mass"] = np.random.default_rng(seed).normal(125, 2, n)
    return pd.DataFrame(columns | {"x0_up": x0 + 0.1, "x0_down": x0 - 0.1, "same": x0})


class CountedToy:
    """An analysis whose model `raw` is the column x0, so that every yield can be checked."""

    def __init__(self, folder, *, split=None, fisher=False, tables=None, samples=None):
        self.folder = folder
        self.tables = {
            "sig": table(2000, 1.5, 1),
            "a": table(4000, 0, 2),
            "b": table(2000, 0, 4),
            "obs": table(500, 0, 3),
        } | (tables or {})
        self.samples = {
            "sig": {"role": "signal", "scale": 0.015},
            "a": {"role": "background", "scale": 0.1},
            "b": {"role": "background", "scale": 0.05},
            "obs": {"role": "data"},
        } | (samples or {})
        for name, frame in self.tables.items():
            self.write(name, frame)
        self.config = {
            "output": "out",
            "data": {
                "weight": "w",
                "event_id": "event",
                "selection": "x0 > -1",
                "samples": {
                    name: {"files": f"{name}.parquet"} | s for name, s in self.samples.items()
                },
            },
            "features": ["x0", "x1", "x2"],
            "spectators": ["mass"],
            "split": split or {"folds": 5},
            "models": {"raw": {"type": "column", "score": "x0"}}
            | ({"fisher": {"type": "fisher"}} if fisher else {}),
        }

    def write(self, name, frame):
        write_parquet(self.folder / f"{name}.parquet", {c: frame[c].to_numpy() for c in frame})

    def summary(self, *, unblind=False, models=("raw",), **settings):
        path = self.folder / "toy.yaml"
        path.write_text(yaml.safe_dump(self.config | {"significance": settings}, sort_keys=False))
        options = {"models": models, "unblind": unblind, "progress": Progress(quiet=True)}
        with open_analysis(path, threads=1, **options) as analysis:
            train_models(analysis)
            return analysis.summary("significance")

    def result(self, model="raw", **settings):
        return self.summary(models=[model], **settings).models[model]

    def count(self, name, query, *, x0="x0", power=1):
        passing = self.tables[name].query(f"{x0} > -1 and ({query})")
        scale = self.samples[name].get("scale")
        return len(passing) if scale is None else ((scale * passing.w) ** power).sum()

    def workspace(self, result):
        return json.loads((self.folder / "out" / result.workspace).read_text())

    def files(self):
        written = (self.folder / "out/significance").rglob("*.*")
        return {
            path.name: path.read_text("latin-1") for path in written if path.name != "summary.json"
        }


def modifier(workspace, sample, name, channel=0):
    found = next(s for s in workspace["channels"][channel]["samples"] if s["name"] == sample)
    return next((each["data"] for each in found["modifiers"] if each["name"] == name), None)
