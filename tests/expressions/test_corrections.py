"""Corrections in expressions, against correctionlib called for one object at a time."""

import json
import math
import pickle
import sys

import awkward as ak
import correctionlib
import numpy as np
import pytest

from hepclass.config.data import DataSettings
from hepclass.data.definitions import DefinitionFiles
from hepclass.errors import InputError
from hepclass.expressions.expression import parse
from tests.corrections import document, write_corrections
from tests.servers import serving

LIBRARY = correctionlib.CorrectionSet.from_string(json.dumps(document()))
NAMES = {"pu": "pileup", "mu": "NUM_TightID", "btag": "btag", "jec": "L1L2", "soft": "lenient"}
SAMPLES = {role: {"role": role, "files": "x"} for role in ("signal", "background")}


def definitions(folder, corrections, **more):
    data = DataSettings(dir=folder, samples=SAMPLES, corrections=corrections, **more)
    return DefinitionFiles(data).of("signal")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("corrections")
    write_corrections(path / "sf.json.gz")
    (path / "one.json").write_text(
        json.dumps({"schema_version": 2, "corrections": document()["corrections"][:1]})
    )
    (path / "golden.json").write_text('{"1": [[1, 2]]}')
    (path / "broken.json").write_text('{"schema_version": 2, "corrections": [{"name": "a"}]}')
    (path / "cut.json.gz").write_bytes((path / "sf.json.gz").read_bytes()[:100])
    return path


@pytest.fixture(scope="module")
def define(folder):
    declared = {name: f"sf.json.gz:{own}" for name, own in NAMES.items()}
    return definitions(folder, declared, define={"side": "'upp'", "pu": "n"})


def objects(seed, n=200):
    random = np.random.default_rng(seed)
    counts = random.poisson(2, n)
    flat = {
        "pt": random.uniform(20, 90, counts.sum()).astype(np.float32),
        "eta": random.uniform(-2.3, 2.3, counts.sum()).astype(np.float32),
        "flavour": random.choice([0, 4, 5], counts.sum()).astype(np.uint8),
    }
    jagged = {name: ak.unflatten(values, counts) for name, values in flat.items()}
    texts = random.choice(["up", "down"], n).astype(object)
    return jagged | {"n": random.normal(0, 8, n), "rho": random.uniform(0, 5, n), "text": texts}


def mu(eta, pt, syst="nominal"):
    return LIBRARY["NUM_TightID"].evaluate(abs(eta), pt, syst)


CASES = {
    "pu(n, 'up')": lambda e: LIBRARY["pileup"].evaluate(e["n"], "up"),
    'pu.evaluate(pu, "down")': lambda e: LIBRARY["pileup"].evaluate(e["n"], "down"),
    "pu(n, text)": lambda e: LIBRARY["pileup"].evaluate(e["n"], e["text"]),
    "pu(1, 'up') * soft('nominal')": lambda e: 1.1 * 1.5,
    "Prod$(mu(abs(eta), pt, 'nominal'))": lambda e: math.prod(map(mu, e["eta"], e["pt"])),
    "mu(abs(eta[1]), pt[1], 'nominal')": lambda e: [*map(mu, e["eta"], e["pt"]), *[np.nan] * 2][1],
    "Sum$(pt * jec(pt, rho))": lambda e: sum(
        pt * LIBRARY.compound["L1L2"].evaluate(pt, e["rho"]) for pt in e["pt"]
    ),
    "Prod$(btag(flavour == 4 ? 'up_cferr' : 'central', flavour, pt))": lambda e: math.prod(
        LIBRARY["btag"].evaluate("up_cferr" if flavour == 4 else "central", flavour, pt)
        for flavour, pt in zip(e["flavour"], e["pt"], strict=True)
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("text", CASES)
def test_values_are_the_librarys(define, text, seed):
    columns = objects(seed)
    events = ak.zip({k: ak.from_iter(v) for k, v in columns.items()}, depth_limit=1).to_list()
    expression = pickle.loads(pickle.dumps(parse(text, define=define)))  # As a worker gets it.
    assert expression.values(columns, 200) == pytest.approx(
        list(map(CASES[text], events)), rel=1e-12, nan_ok=True
    )
    assert len(expression.values({k: v[:0] for k, v in columns.items()}, 0)) == 0


SOFT = {"pt": ak.Array([[30.0], [30.0, 5.0], []])}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Prod$(mu(1, pt, 'nominal'))", [0.9, np.nan, 1]),
        ("Sum$(mu(1, pt, 'nominal'))", [0.9, np.nan, 0]),
        ("Sum$(pt * jec(pt, 0) > 30)", [1, np.nan, 0]),
        ("Min$(mu(1, pt, 'nominal'))", [0.9, np.nan, 0]),
        ("Prod$(mu(1, max(pt, 15), 'nominal'))", [0.9, 0.81, 1]),
        ("Prod$(mu(1, pt[pt > 15], 'nominal'))", [0.9, 0.9, 1]),
        ("Prod$(mu(1, pt, 'nominal')[pt > 15])", [0.9, 0.9, 1]),
        ("Prod$(pt > 15 ? mu(1, pt, 'nominal') : 1)", [0.9, 0.9, 1]),
        ("Prod$(Alt$(mu(1, pt, 'nominal'), 0.5))", [0.9, 0.45, 1]),
        ("Sum$(is_missing(mu(1, pt, 'nominal')))", [0, 1, 0]),
    ],
)
def test_an_object_without_a_value_is_never_skipped_silently(define, text, expected):
    assert parse(text, define=define).values(SOFT, 3) == pytest.approx(expected, nan_ok=True)


def test_a_cut_that_needs_an_absent_value_is_an_error(define):
    with pytest.raises(InputError, match="has no value for abseta = 1, pt = 5, syst = 'up'"):
        parse("Sum$(mu(1, pt, 'up') > 0.5) == 1", define=define).mask(SOFT, 3)
    guarded = parse("Sum$(pt > 15 && mu(1, pt, 'up') > 0.5) == 1", define=define)
    assert guarded.mask(SOFT, 3).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("btagg(1)", "no function 'btagg'. Did you mean 'btag'"),
        ("pu(n)", r"takes 2 input\(s\), not 1: pu\(x: real, weights: string\)"),
        ("pu()", "not 0"),
        ("pu('up', n)", "x cannot be 'up'"),
        ("pu(n, 1)", "weights cannot be 1"),
        ("pu(n, 'nominl')", "pu has no weights 'nominl'. Did you mean 'nominal'"),
        ("pu(n, side)", "Did you mean 'up'"),
        ("pu(n, n > 0 ? 'up' : 'sf')", "no weights 'sf'. Known: 'nominal', 'up', 'down'"),
        ("btag('up_cferr', 5, 30)", "no flavor 5 for syst 'up_cferr'"),
        ("soft('Down')", "Did you mean 'down'"),
    ],
)
def test_a_wrong_call_fails_without_any_events(define, text, message):
    with pytest.raises(InputError, match=message):
        parse(text, define=define)


@pytest.mark.parametrize(
    ("text", "message"),
    [("btag('central', n, 30)", "flavor .* is a whole number"), ("pu(n, n)", "weights .* is text")],
)
def test_a_column_of_the_wrong_type(define, text, message):
    with pytest.raises(InputError, match=message):
        parse(text, define=define).values(objects(0), 200)


@pytest.mark.parametrize(
    ("name", "declared", "message"),
    [
        ("a", "fs.json.gz:pileup", "does not exist. Did you mean 'sf.json.gz'"),
        ("a", "sf.json.gz:NUM_TightId", "Did you mean 'NUM_TightID'"),
        ("a", "sf.json.gz", "has 7 corrections. Give a `name`. Known: 'pileup'"),
        ("a", "*.json", "matches both"),
        ("a", "golden.json", "not a correctionlib file"),
        ("a", "broken.json", "not a correctionlib file"),
        ("a", "cut.json.gz", "cannot be read as JSON"),
        ("sqrt", "one.json", "built-in"),
    ],
)
def test_a_wrong_declaration(folder, name, declared, message):
    with pytest.raises(InputError, match=message) as caught:
        definitions(folder, {name: declared})
    assert caught.value.at == ("data", "corrections", name)


def test_every_way_to_name_a_correction_gives_the_same(folder):
    with serving(folder) as server:
        ways = [
            "one.json",
            {"file": "sf.json.gz", "name": "pileup"},
            f"{server.url}/sf.json.gz:pileup",
        ]
        assert len({definitions(folder, {"a": way})["a()"].checksum for way in ways}) == 1


def test_the_library_is_asked_for(tmp_path, monkeypatch):
    write_corrections(tmp_path / "new.json")
    monkeypatch.setitem(sys.modules, "correctionlib", None)
    with pytest.raises(InputError, match=r"pip install 'hepclass\[correctionlib\]'"):
        parse("a(1, 'up')", define=definitions(tmp_path, {"a": "new.json:pileup"}))
