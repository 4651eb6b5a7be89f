"""Unusual variations and names, as pyhf finds them in the workspace."""

import json
from dataclasses import replace

import numpy as np
import pyhf
import pytest
from click.testing import CliRunner
from pyhf.cli import cli

from benchmarks.fitting import pyhf_z, random_model
from hepclass.render.names import file_stems
from hepclass.stats.inference import discovery
from hepclass.stats.likelihood import Nuisance
from hepclass.stats.variations import regularised
from hepclass.stats.workspace import workspace
from tests.significance_toys import CountedToy, modifier
from tests.stats.models import in_pyhf, norm, simple_model

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")


def varied(up, down):
    shifts = np.zeros((2, 2, 3))
    shifts[:, 1] = up, down
    nuisance = Nuisance("n", np.ones((2, 2)), shifts)
    return simple_model([2, 10, 30], [900, 200, 60], nuisances=(nuisance,))


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (varied([0, 5, 9], [0, 5, 9]), "mirrored"),
        (varied([0, 3, 6], [0, 5, 10]), "mirrored"),
        (simple_model([9, 20, 30], [90, 80, 60], nuisances=(norm(1.1, 1.1, 3),)), "mirrored"),
        # The slope at α = 0 leads to the higher minimum.
        (varied([0, 30, 5], [0, 3, 10]), "one_sided"),
    ],
)
def test_pyhf_finds_the_z_of_a_one_sided_variation(model, kind):
    found = regularised(model)
    assert getattr(found, kind) == [model.nuisances[0].name]
    scan = np.column_stack([np.zeros(2001), np.linspace(-5, 5, 2001)])
    lowest = np.sqrt(model.evaluate(scan, model.asimov(1)).deviance.min())
    assert discovery(found.model, model.asimov(1)).z == pytest.approx(lowest, abs=1e-3)
    assert pyhf_z(*in_pyhf(found.model, model.asimov(1))) == pytest.approx(lowest, abs=1e-3)


def test_ordinary_variations_and_negative_weights_are_left_alone():
    model = random_model(3, 6)
    nominal = model.nominal.copy()
    nominal[2, -1] = -0.01
    found = regularised(replace(model, nominal=nominal))
    assert not list(found.warnings())
    for before, after in zip(model.nuisances, found.model.nuisances, strict=True):
        assert np.array_equal(before.changes(nominal), after.changes(nominal))


def test_the_stage_names_both_kinds_and_stores_what_it_fitted(tmp_path):
    toy, bump = CountedToy(tmp_path), {"weight": "1 + 0.1 * (x0 > 1)"}
    systematics = {
        "bump": {"samples": "a", "up": bump, "down": bump},
        "large": {"samples": ["sig", "b"], "up": {"weight": "2.5"}},
    }
    summary = toy.summary(systematics=systematics, bins=[-1, 0, 1, 2, 9], method="asymptotic")
    assert any("the same way for `bump`." in each for each in summary.warnings)
    assert any("negative with `large`." in each for each in summary.warnings)
    spec = toy.workspace(summary.models["raw"])
    assert modifier(spec, "b", "large")["lo_data"] == [0] * 4
    space = pyhf.Workspace(spec)
    z = pyhf_z(space.model(), space.data(space.model()))
    assert z == pytest.approx(summary.models["raw"].asymptotic_z, abs=1e-3)


@pytest.mark.filterwarnings("ignore:Testing an element's truth value:DeprecationWarning:pyhf")
@pytest.mark.parametrize("free", [False, True])
def test_json2xml_keeps_reserved_and_clashing_names(tmp_path, free):
    model = random_model(1, 4, backgrounds=3, systematics=2, free=True)
    first, second = model.nuisances
    model = replace(
        model,
        processes=("top", "data", "low_top", "data_"),
        free=(model.free[0]._replace(name="lumi" if free else "k"),),
        nuisances=(first._replace(name="x" if free else "lumi"), second._replace(name="lumi_")),
    )
    counts = model.asimov(1).counts[0]
    spec = workspace(model, {"sr": slice(0, 2), "sr_low": slice(2, 4)}, counts)
    (tmp_path / "w.json").write_text(json.dumps(spec))
    for command in (
        ["json2xml", tmp_path / "w.json", "--output-dir", tmp_path],
        ["xml2json", tmp_path / "FitConfig.xml", "--output-file", tmp_path / "back.json"],
    ):
        CliRunner().invoke(cli, list(map(str, command)), catch_exceptions=False)
    back = pyhf.Workspace(json.loads((tmp_path / "back.json").read_text()))
    assert pyhf_z(back.model(), back.data(back.model())) == pytest.approx(
        discovery(model, model.asimov(1)).z, abs=1e-3
    )


def test_no_file_is_named_after_another_model():
    models = ["bdt", "bdt_X300", "bdt_μ", "bdt-", "bdt__X300", "b" * 100, "b" * 101]
    labels = [*models, "bdt, X300", "bdt, X 300", "bdt, X_300", "bdt_X, 300"]
    stems = file_stems(labels)
    assert stems == [file_stems([label])[0] for label in labels]
    assert len(set(stems)) == len(labels)
    assert all(stem == label for label, stem in zip(labels, stems, strict=True) if stem in models)
    assert not {"bdt", "BDT"} & set(file_stems(["BDT", "bdt"]))


def test_a_signal_does_not_take_the_workspace_of_a_model(tmp_path):
    toy = CountedToy(tmp_path)
    toy.config["models"]["raw_sig"] = {"type": "column", "score": "x1"}
    settings = {"signals": "each", "bins": [-1, 1, 9], "method": "asymptotic"}
    models = toy.summary(models=["raw", "raw_sig"], **settings).models
    assert models["raw_sig"].workspace == "significance/workspaces/raw_sig.json"
    assert models["raw"].signals["sig"].workspace == "significance/workspaces/raw@sig.json"
    assert {"bins_raw@sig.csv", "bins_raw_sig@sig.csv"} <= set(toy.files())
