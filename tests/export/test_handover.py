"""`export CONFIG`, read back as Combine, pyhf, cabinetry and ROOT read it."""

import json
import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pyhf
import pytest
import uproot

from benchmarks.analyses import Toy
from benchmarks.fitting import pyhf_z
from hepclass.export.handover.negative_yields import without_negative_yields
from hepclass.export.handover.templates import Channel
from tests.export.datacards import Datacard
from tests.root_macros import run_macro
from tests.significance_toys import seeded, simple
from tests.support import invoke, invoke_json, results_in

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")

EDGES = [-9, 0, 1, 2, 9]
CATEGORIES = {
    "sr": {"selection": "y < 0.7"},
    "cr": {"selection": "y >= 0.7", "control": True, "bins": EDGES},
}
SHIFT = {"up": {"columns": {"x": "x + 0.05"}}, "down": {"columns": {"x": "x - 0.08"}}}


def events(random, n, mean):
    return {"x": random.normal(mean, 1, n), "y": random.random(n), "w": random.uniform(0.5, 1.5, n)}


def search(systematics=None, **settings):
    random = seeded(3)
    sizes = {"sig": (4000, 2), "top": (8000, 0.5), "dy": (8000, 0), "data": (1200, 0.2)}
    tables = {name: events(random, *size) for name, size in sizes.items()}
    tables["data"]["w"] = np.ones(1200)
    scales = {"sig": 0.02, "top": 0.05, "dy": 0.1}
    samples = {
        name: {"role": "signal" if name == "sig" else "background", "scale": scale, "weight": "w"}
        for name, scale in scales.items()
    }
    significance = {"method": "asymptotic", "categories": CATEGORIES, "bins": EDGES} | settings
    samples["data"] = {"role": "data"}
    return Toy(tables, samples, significance | {"systematics": systematics or {}})


def exported(toy, folder, *options, file_format="combine", expect=0):
    config = toy.write(folder)
    invoke("train", config, "--no-plots", "--threads", 1)
    command = ["export", config, "--format", file_format, "-o", folder / "cards", "--threads", 1]
    return invoke(*command, *options, expect=expect) if expect else invoke_json(*command, *options)


def stored(folder):
    return json.loads((folder / "out/significance/summary.json").read_text())["models"]["m"]


def z_in_pyhf(workspace, *, observed=False):
    pdf = workspace.model()
    return pyhf_z(
        pdf, workspace.data(pdf) if observed else pdf.expected_data(pdf.config.suggested_init())
    )


def assert_totals_of_the_workspace(card, folder, result, renamed):
    """Signal and background, nominal and at ±1σ of each systematic, and the background's Σw²."""
    spec = json.loads((folder / "out" / result["workspace"]).read_text())
    parameters = {"lumi_": "lumi"} | renamed.get("parameters", {})
    seen = set()
    for channel in (each for each in spec["channels"] if each["name"] in result["regions"]):
        name = renamed.get("regions", {}).get(channel["name"], channel["name"])
        names = {m["name"] for s in channel["samples"] for m in s["modifiers"]}
        for systematic in names:
            totals = np.zeros((2, 2, len(card.observed[name])))
            for sample in channel["samples"]:
                own = {m["type"]: m["data"] for m in sample["modifiers"] if m["name"] == systematic}
                norm, shape = own.get("normsys", {}), own.get("histosys", {})
                seen |= {parameters.get(systematic, systematic)} if norm or shape else set()
                totals[int(any(m["name"] == "mu" for m in sample["modifiers"]))] += [
                    norm.get(side, 1) * np.array(shape.get(f"{side}_data", sample["data"]))
                    for side in ("hi", "lo")
                ]
            for signal in (False, True):
                legal = parameters.get(systematic, systematic)
                found = card.total(name, signal=signal, systematic=legal)
                assert found == pytest.approx(np.maximum(totals[int(signal)], 0), abs=1e-6)
        backgrounds = [p for c, p in card.columns if c == name and p not in card.signals]
        variance = sum(card.variance(name, process) for process in backgrounds)
        effective = card.total(name, signal=False)[0] ** 2 / variance
        assert effective == pytest.approx(result["regions"][channel["name"]]["effective_events"])
    assert seen == set(card.kinds)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """Every kind of parameter, a sparse background, and the discriminant's own bins."""
    folder = tmp_path_factory.mktemp("full")
    toy = search(
        {
            "lumi": {"norm": 0.02},
            "top_norm": {"samples": "top", "norm": "free"},
            "dy_in_sr": {"samples": "dy", "categories": "sr", "norm": {"up": 0.1, "down": -0.05}},
            "rare_in_cr": {"samples": "rare", "categories": "cr", "norm": 0.3},
            "jes": SHIFT | {"samples": ["sig", "dy"]},
            "both": {"samples": "top", "norm": 0.03, "up": {"weight": "1 + 0.02 * x"}},
            "generator": {"samples": "dy", "up": {"files": "other.parquet"}},
            "tiny": {"samples": "top", "up": {"weight": "1 + 1e-7 * x"}},
        },
        mc_statistics="gaussian",
    )
    del toy.significance["bins"]
    toy.features = ("x", "y")
    toy.tables |= {"other": events(seeded(4), 1000, 0), "rare": events(seeded(5), 30, 0.3)}
    toy.tables["other"]["w"] *= 8
    toy.samples["rare"] = {"role": "background", "scale": 0.7}
    return toy, folder, exported(toy, folder)


def test_the_card_holds_the_headline_fit(full):
    _, folder, summary = full
    card, result = Datacard(folder / "cards/m.txt"), stored(folder)
    assert result["pruned"] == ["tiny"]
    assert result["regions"]["sr"]["hidden_error"]
    assert_totals_of_the_workspace(card, folder, result, summary["renamed"])
    assert card.kinds["lumi"] == card.kinds["dy_in_sr"] == "lnN"
    assert card.kinds["both"] == card.kinds["variation_statistics_1"] == "shape"
    assert list(card.varied["dy_in_sr"]) == [("sr", "dy")]
    assert card.free == {"top_norm": [("sr", "top"), ("cr", "top")]}
    assert card.thresholds == {"sr": 0, "cr": 0}
    for (region, process), values in card.nominal.items():
        prefit = result["regions"][region]["prefit"]
        assert values == pytest.approx((prefit["signal"] | prefit["background"])[process])
    z = z_in_pyhf(card.in_pyhf())
    assert z == pytest.approx(summary["fits"][0]["exported_z"], abs=2e-3)
    assert z == pytest.approx(result["asymptotic_z"], rel=0.01)


def test_cabinetry_builds_the_same_fit(full):
    import cabinetry

    toy, folder, _ = full
    summary = exported(toy, folder, file_format="histograms")
    with chdir(folder / "cards"):
        config = cabinetry.configuration.load("m.cabinetry.yml")
        cabinetry.templates.collect(config)
        cabinetry.templates.postprocess(config)
        workspace = pyhf.Workspace(cabinetry.workspace.build(config))
    card = Datacard(folder / "cards/m.txt")
    assert workspace.observations == {name: list(own) for name, own in card.observed.items()}
    assert z_in_pyhf(workspace) == pytest.approx(summary["fits"][0]["exported_z"], abs=2e-3)


def test_trexfitter_is_pointed_at_every_template(full):
    toy, folder, _ = full
    exported(toy, folder, file_format="histograms")
    blocks = {}
    for block in (folder / "cards/m.trexfitter.config").read_text().split("\n\n")[1:]:
        (kind, name), *settings = re.findall(r'(\w+): "?([^"\n]*)', block)
        assert name not in blocks.setdefault(kind, {})
        blocks[kind][name] = dict(settings)
    regions, samples = blocks["Region"], blocks["Sample"]
    assert {name: own["DataType"] for name, own in regions.items()} == {
        "sr": "ASIMOV",
        "cr": "DATA",
    }
    card = Datacard(folder / "cards/m.txt")
    found = {name: {} for name in card.varied}
    with uproot.open(folder / "cards" / f"{blocks['Job']['m']['HistoFile']}.root") as file:
        for own in blocks["Systematic"].values():
            for region in own["Regions"].split(","):
                for sample in own["Samples"].split(","):
                    assert region in samples[sample]["Regions"].split(",")
                    key = regions[region]["HistoName"] + samples[sample]["HistoNameSuff"]
                    found[own["NuisanceParameter"]][region, sample] = [
                        file[key + own.get(f"HistoNameSuf{side}", "")].values()
                        * (1 + float(own.get(f"Overall{side}", 0)))
                        for side in ("Up", "Down")
                    ]
    for name, varied in card.varied.items():
        assert found[name].keys() == varied.keys()
        assert all(np.allclose(found[name][column], varied[column]) for column in varied)


@pytest.mark.root
def test_root_reads_the_histograms(full):
    _, folder, _ = full
    histograms = Datacard(folder / "cards/m.txt").histograms
    body = f"""
    TFile file("cards/m.shapes.root");
    for (auto name : {{{json.dumps(list(histograms))[1:-1]}}}) {{
      auto h = file.Get<TH1D>(name);
      for (int i = 1; i <= h->GetNbinsX(); ++i)
        out << h->GetBinContent(i) << " " << h->GetBinError(i) << " " << h->Integral() << "\\n";
    }}"""
    expected = [
        [v, e**0.5, own[0].sum()] for own in histograms.values() for v, e in np.array(own).T
    ]
    np.testing.assert_allclose(run_macro(folder, body), expected, rtol=1e-12)


def test_a_blind_export_holds_no_trace_of_the_signal_regions_data(tmp_path):
    toy = search({"jes": SHIFT}, smoothing="none")
    seen = exported(toy, tmp_path, "--unblind")
    card, data = Datacard(tmp_path / "cards/m.txt"), toy.tables["data"]
    inside = data["y"] < 0.7
    assert card.observed["sr"].tolist() == np.histogram(data["x"][inside], EDGES)[0].tolist()
    z = z_in_pyhf(card.in_pyhf(), observed=True)
    assert z == pytest.approx(seen["fits"][0]["exported_z"], abs=5e-3)
    assert card.thresholds == {"sr": 10, "cr": 10}
    for process in ("sig", "top", "dy"):
        table = toy.tables[process]
        squares = (table["w"] * toy.samples[process]["scale"]) ** 2 * (table["y"] < 0.7)
        expected = np.histogram(table["x"], EDGES, weights=squares)[0]
        assert card.variance("sr", process) == pytest.approx(expected)

    other = exported(toy, tmp_path, file_format="histograms")
    assert "also holds an unblinded export" in other["warnings"][0]
    summary = exported(toy, tmp_path)
    blind, text = Datacard(tmp_path / "cards/m.txt"), (tmp_path / "cards/m.txt").read_text()
    assert summary["fits"][0]["without_data"] == ["sr"]
    assert "Blind or without data: sr. There, data_obs is the nominal background" in text
    assert blind.observed["sr"] == pytest.approx(blind.total("sr", signal=False)[0])
    assert blind.observed["cr"].tolist() == np.histogram(data["x"][~inside], EDGES)[0].tolist()

    data["x"] = np.where(inside, data["x"] + 1, data["x"])
    assert exported(toy, tmp_path) == summary
    assert (tmp_path / "cards/m.txt").read_text() == text
    again = Datacard(tmp_path / "cards/m.txt").histograms
    assert all(np.array_equal(again[key], own) for key, own in blind.histograms.items())


def test_a_subtracted_process_is_taken_from_another(tmp_path):
    systematics = {
        "top_xsec": {"samples": "top", "norm": 0.06},
        "fake_rate": {"samples": "fakes", "norm": 0.2},
        "jes": SHIFT,
    }
    toy = search(systematics, checked_transfers=["fakes"], mc_statistics="gaussian")
    for table in toy.tables.values():
        table["iso"] = seeded(6).random(len(table["x"]))
    toy.samples["fakes"] = {
        "role": "background",
        "files": "data.parquet",
        "from_data": True,
        "invert": "iso < 0.6",
        "weight": "0.5",
        "subtract": ["top", "sig"],
    }
    config, selection = toy.write(tmp_path), ["--set", "data.selection=['iso < 0.6']"]
    invoke("train", config, "--no-plots", *selection)
    for extra, receiver in (({}, "fakes"), ({"k": {"samples": "top", "norm": "free"}}, "top")):
        toy.significance["systematics"] |= extra
        command = ["export", toy.write(tmp_path), "--format", "combine", "-o", tmp_path / "cards"]
        summary = invoke_json(*command, *selection)
        card, result = Datacard(tmp_path / "cards/m.txt"), stored(tmp_path)
        assert_totals_of_the_workspace(card, tmp_path, result, summary["renamed"])
        moved = {(e["source"], e["target"]) for e in summary["fits"][0]["negative_yields"]}
        assert moved == {("top_in_fakes", receiver), ("sig_in_fakes", "sig")}
        assert z_in_pyhf(card.in_pyhf()) == pytest.approx(result["asymptotic_z"], rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_any_negative_and_empty_templates_keep_their_totals(seed):
    random = seeded(seed)
    nominal = random.normal(1, 2, (6, 4)) * (random.random((6, 1)) < 0.7)
    nominal[[0, 2]] = random.uniform(40, 50, (2, 4))
    signal, factors = np.arange(6) < 2, random.uniform(0.8, 1.2, (3, 2, 6))
    varied = factors[..., None] * (nominal + random.normal(0, 1, (3, 2, 6, 4)))
    names, scaled = list("abcdef"), random.random((1, 6)) < 0.3
    arrays = (signal, nominal, random.random((6, 4)), scaled, factors, varied)
    given = Channel("sr", False, np.arange(5.0), None, names, names, *arrays)
    found, _ = without_negative_yields(given)
    assert min(found.nominal.min(), found.varied.min()) >= 0
    assert min(found.nominal.sum(axis=1).min(), found.varied.sum(axis=3).min()) > 0
    for role in (False, True):
        before, after = signal == role, found.signal == role
        assert found.nominal[after].sum(axis=0) == pytest.approx(nominal[before].sum(axis=0))
        assert found.variance[after].sum() == pytest.approx(given.variance[before].sum())
        totals = varied[:, :, before].sum(axis=2)
        assert found.varied[:, :, after].sum(axis=2) == pytest.approx(totals, rel=1e-3)


def test_names_are_legal_and_never_collide(tmp_path):
    shape = {"up": {"weight": "1 + 0.05 * x"}}
    systematics = {
        "b_c": shape | {"samples": "a"},
        "c": shape | {"samples": "a_b"},
        "r": {"norm": 0.1},
        "2018-lumi": {"norm": 0.02},
        "x2018_lumi": {"norm": 0.03},
    }
    regions = {"1-jet": {"selection": "y < 0.5"}, "1.jet": {"selection": "y >= 0.5"}}
    toy = search(systematics, categories=regions, signals="each", mc_statistics="none")
    top, dy, sig = (toy.samples.pop(name) for name in ("top", "dy", "sig"))
    toy.samples |= {
        "a": top | {"files": "top.parquet"},
        "a_b": dy | {"files": "dy.parquet"},
        "data_obs": dy | {"files": "more.parquet"},
        "X-1": sig | {"files": "sig.parquet"},
        "x.1": sig | {"files": "second.parquet"},
    }
    toy.tables |= {"more": events(seeded(7), 4000, 0), "second": events(seeded(8), 4000, 3)}
    summary = exported(toy, tmp_path)
    assert summary["renamed"]["regions"] == {"1-jet": "x1_jet", "1.jet": "x1_jet_2"}
    assert summary["renamed"]["parameters"]["2018-lumi"] == "x2018_lumi_2"
    paths = [Path(fit["files"][0]) for fit in summary["fits"]]
    assert [path.name for path in paths] == ["m.txt", "m_X_1.txt", "m_x_1_2.txt"]
    result = stored(tmp_path)
    for path, own in zip(paths, [result, *result["signals"].values()], strict=True):
        card = Datacard(path)
        assert len(card.signals) == len(own["signal_samples"])
        assert len(card.kinds) == len(systematics)
        assert not card.thresholds
        assert z_in_pyhf(card.in_pyhf()) == pytest.approx(own["asymptotic_z"], rel=0.01)


def test_stored_results_are_used_and_left_as_they_are(tmp_path):
    column = {"type": "column", "score": "x"}
    config = simple(scale=0.1).write(tmp_path, models={"m": column, "n": column})
    results, cards = tmp_path / "elsewhere", tmp_path / "cards"
    command = ["export", config, "--format", "combine", "-o", cards, "--model", "n"]
    assert "--results DIR" in invoke(*command, expect=2).stderr
    for stage in ("train", "significance"):
        invoke(stage, config, "-o", results, "--no-plots")
    before = results_in(results)
    shown = invoke(*command, "--results", results).stdout
    assert results_in(results) == before
    assert set(results_in(cards)) == {"n.txt", "n.shapes.root", "combine_notes.md"}
    assert "combine -M Significance n.txt" in shown
    (cards / "n.txt").write_text("edited")
    assert "was edited" in invoke(*command, "--results", results, expect=2).stderr
    assert (cards / "n.txt").read_text() == "edited"


def test_a_failed_fit_does_not_hold_back_the_others(tmp_path):
    toy = simple(scale=0.1)
    toy.significance = {"bins": EDGES, "systematics": {"k": {"samples": "b", "norm": "free"}}}
    scores = {"m": "x", "one_bin": "0.5 + x / 100"}
    models = {name: {"type": "column", "score": text} for name, text in scores.items()}
    invoke("train", config := toy.write(tmp_path, models=models), "--no-plots")
    done = invoke("export", config, "--format", "combine", "-o", tmp_path / "cards", expect=1)
    assert "no templates for one_bin: " in done.stderr
    assert [path.name for path in (tmp_path / "cards").glob("*.txt")] == ["m.txt"]


def test_what_has_no_templates_is_refused(tmp_path):
    assert "no templates for m: " in exported(simple(), tmp_path, expect=2).stderr
    toy = simple(scale=0.1)
    toy.significance = {"bins": [-9, 9], "systematics": {"k": {"samples": "b", "norm": "free"}}}
    assert re.search(r"no templates for m: .*\bk\b", exported(toy, tmp_path, expect=1).stderr)
    toy.samples["b"], toy.significance = {"role": "data"}, {}
    peak = toy.write(tmp_path, peak={"observable": "mass", "range": [0, 1]})
    for source, options, message in (
        (peak, ["combine"], "`peak` analysis is fitted with functions"),
        ("m.hepclass", ["histograms"], "needs the analysis's YAML file"),
        (peak, ["combine", "-o", tmp_path / "card.txt"], "must be a folder"),
        (peak, ["cpp"], "needs a model file"),
        (peak, ["combine", "--sample", "s"], "are for a model file"),
    ):
        done = invoke("export", source, "-o", tmp_path / "cards", "--format", *options, expect=2)
        assert message in done.stderr
    assert not (tmp_path / "cards").exists()
