"""Small correctionlib files, shaped like those that CMS publishes."""

import gzip
import json


def binning(of, edges, content, flow="error"):
    edges = [float(edge) for edge in edges]
    return {"nodetype": "binning", "input": of, "edges": edges, "content": content, "flow": flow}


def category(of, content, **more):
    items = [{"key": key, "value": value} for key, value in content.items()]
    return {"nodetype": "category", "input": of, "content": items, **more}


def formula(expression, *variables):
    described = {"expression": expression, "parser": "TFormula", "variables": variables}
    return {"nodetype": "formula", **described}


def signature(name, **types):
    inputs = [{"name": each, "type": kind} for each, kind in types.items()]
    return {"name": name, "inputs": inputs, "output": {"name": "sf", "type": "real"}}


def correction(name, data, **types):
    return signature(name, **types) | {"version": 1, "data": data}


def document(nominal=1.0, up=1.1):
    def muon(scale):
        bins = [scale * each for each in (0.9, 0.95, 0.8, 0.85)]
        shape = {"inputs": ["abseta", "pt"], "edges": [[0.0, 1.2, 2.4], [15.0, 50.0, 1e4]]}
        return {"nodetype": "multibinning", **shape, "content": bins, "flow": "error"}

    scales = {"nominal": nominal, "up": up, "down": 0.9}
    pileup = {k: binning("x", [-9, 0, 9], [v, 1.5 * v], "clamp") for k, v in scales.items()}
    btag = {
        "central": category("flavor", {0: 1.1, 4: 1.0, 5: formula("0.9+0.001*x", "pt")}),
        "up_cferr": category("flavor", {4: 1.3}),
    }
    muons = category("syst", {key: muon(scale) for key, scale in scales.items()})
    stack = {"inputs_update": ["pt"], "input_op": "*", "output_op": "*", "stack": ["L1", "L2"]}
    return {
        "schema_version": 2,
        "corrections": [
            correction("pileup", category("weights", pileup), x="real", weights="string"),
            correction("NUM_TightID", muons, abseta="real", pt="real", syst="string"),
            correction("btag", category("syst", btag), syst="string", flavor="int", pt="real"),
            correction("lenient", category("syst", {"down": 0.5}, default=1.0), syst="string"),
            correction("L1", formula("1-x/y", "rho", "pt"), pt="real", rho="real"),
            correction("L2", binning("pt", [10, 40, 1e4], [1.2, 1.05]), pt="real"),
        ],
        "compound_corrections": [signature("L1L2", pt="real", rho="real") | stack],
    }


def write_corrections(path, **scales):
    text = json.dumps(document(**scales)).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
