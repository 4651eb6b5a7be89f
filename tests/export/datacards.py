"""Reads a datacard by Combine's rules, and builds its model in pyhf. It does not use hepclass."""

import re
from fnmatch import fnmatchcase

import numpy as np
import pyhf
import uproot

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class Datacard:
    """Asserts what `text2workspace.py` would refuse, and what it would silently change."""

    def __init__(self, path):
        lines = path.read_text("ascii").splitlines()
        rows = [line.split() for line in lines if not line.startswith(("#", "--"))]
        imax, jmax, kmax, shapes, channels, observation, bins, names, ids, rates, *rest = rows
        words = "imax jmax kmax shapes bin observation bin process process rate"
        assert [row[0] for row in rows[:10]] == words.split()
        assert shapes[1:3] == ["*", "*"]
        self.channels, self.columns = channels[1:], list(zip(bins[1:], names[1:], strict=True))
        assert len(set(self.columns)) == len(self.columns)
        assert len(set(self.channels)) == int(imax[1])
        numbered = set(zip(names[1:], map(int, ids[1:]), strict=True))
        assert len(numbered) == len(set(names[1:])) == len(set(ids[1:])) == int(jmax[1]) + 1
        self.signals = {name for name, number in numbered if number <= 0}
        with uproot.open(path.parent / shapes[3]) as file:
            keys = file.keys(filter_classname="TH1D", cycle=False)
            assert len(set(keys)) == len(keys)
            self.histograms = {key: (file[key].values(), file[key].variances()) for key in keys}
        self._patterns, self._read = shapes[4:], set()
        self.observed = {name: self._values(name, "data_obs") for name in self.channels}
        totals = [each.sum() for each in self.observed.values()]
        np.testing.assert_allclose(np.array(observation[1:], float), totals, rtol=1e-9)
        self.nominal = {column: self._values(*column) for column in self.columns}
        totals = [each.sum() for each in self.nominal.values()]
        np.testing.assert_allclose(np.array(rates[1:], float), totals, rtol=1e-9)
        self.kinds, self.varied, self.free, self.bounds, self.thresholds = {}, {}, {}, {}, {}
        for name, kind, *cells in rest:
            self._read_line(name, kind, cells)
        assert len(self.kinds) == int(kmax[1])
        assert self._read == set(keys)
        assert all(map(NAME.fullmatch, [*self.channels, *names[1:], *self.kinds, *self.free]))
        assert not {"r", "MH"} & {*self.kinds, *self.free}

    def _values(self, channel, process, systematic=None):
        key = self._patterns[bool(systematic)].replace("$CHANNEL", channel)
        key = key.replace("$PROCESS", process).replace("$SYSTEMATIC", systematic or "")
        assert key not in self._read
        self._read.add(key)
        values = self.histograms[key][0]
        assert values.min() >= 0
        assert values.sum() > 0 or process == "data_obs"
        return values

    def _read_line(self, name, kind, cells):
        if kind == "autoMCStats":
            [threshold] = cells
            self.thresholds |= {c: float(threshold) for c in self.channels if fnmatchcase(c, name)}
        elif kind == "rateParam":
            channel, process, start, bounds = cells
            assert (channel, process) in self.columns
            assert float(start) == 1
            self.free.setdefault(name, []).append((channel, process))
            self.bounds[name] = [float(each) for each in bounds.strip("[]").split(",")]
        else:
            assert name not in self.kinds
            self.kinds[name] = kind
            pairs = zip(self.columns, cells, strict=True)
            self.varied[name] = {c: self._sides(name, c, cell) for c, cell in pairs if cell != "-"}
            assert self.varied[name]

    def _sides(self, name, column, cell):
        if self.kinds[name] == "shape":
            assert cell == "1"
            return np.array([self._values(*column, name + side) for side in ("Up", "Down")])
        assert self.kinds[name] == "lnN"
        down, up = map(float, cell.split("/")) if "/" in cell else (1 / float(cell), float(cell))
        assert min(down, up) > 0
        return np.outer([up, down], self.nominal[column])

    def variance(self, channel, process):
        return self.histograms[f"{channel}/{process}"][1]

    def total(self, channel, *, signal, systematic=None):
        """(up and down, bins)"""
        own = (c for c in self.columns if c[0] == channel and (c[1] in self.signals) == signal)
        varied = self.varied.get(systematic, {})
        return sum((varied.get(c, self.nominal[c]) for c in own), np.zeros((2, 1)))

    def in_pyhf(self):
        channels = [
            {"name": name, "samples": [self._sample(c) for c in self.columns if c[0] == name]}
            for name in self.channels
        ]
        parameters = [{"name": name, "bounds": [own]} for name, own in self.bounds.items()]
        observed = [{"name": name, "data": own.tolist()} for name, own in self.observed.items()]
        measurement = {"name": "card", "config": {"poi": "r", "parameters": parameters}}
        spec = {"channels": channels, "observations": observed, "measurements": [measurement]}
        return pyhf.Workspace(spec | {"version": "1.0.0"})

    def _sample(self, column):
        (channel, process), nominal = column, self.nominal[column]
        factors = ["r"] * (process in self.signals)
        factors += [name for name, columns in self.free.items() if column in columns]
        modifiers = [(name, "normfactor", None) for name in factors]
        for name, varied in self.varied.items():
            if column in varied:
                kappas = varied[column].sum(axis=1) / nominal.sum()
                modifiers.append((name, "normsys", {"hi": kappas[0], "lo": kappas[1]}))
                if self.kinds[name] == "shape":
                    up, down = (varied[column] / kappas[:, None]).tolist()
                    modifiers.append((name, "histosys", {"hi_data": up, "lo_data": down}))
        if channel in self.thresholds and process not in self.signals:
            errors = np.sqrt(self.variance(*column)).tolist()
            modifiers.append((f"prop_bin{channel}", "staterror", errors))
        listed = [dict(zip(("name", "type", "data"), each, strict=True)) for each in modifiers]
        return {"name": process, "data": nominal.tolist(), "modifiers": listed}
