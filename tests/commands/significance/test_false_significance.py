"""Analyses that could make a discovery of pure background get the right number, or none."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyhf
import pytest

from benchmarks import analyses
from benchmarks.analyses import WINDOW, Toy, analyse, spectrum
from benchmarks.fitting import pyhf_z
from hepclass.commands.stages import open_analysis
from hepclass.commands.train.work import train as train_models
from hepclass.engine.progress import Progress
from hepclass.errors import HepclassError, InputError
from tests.significance_toys import COLUMN, TREES, refusal, result_of, seeded, simple, summary_of
from tests.support import hepclass

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")


@pytest.mark.parametrize(
    "make",
    [
        lambda random: analyses.noisy_variation(random, varied=5000, nominal=60_000),
        analyses.sparse_background,
        lambda random: analyses.sparse_background(random, heavy=100, mean=-2, width=1.5),
        lambda random: analyses.sidebands(random, candidates=3, choice="best"),
        analyses.twin_candidates,
    ],
    ids=["noisy variation", "sparse background", "sparse and wide", "sidebands and best", "twins"],
)
def test_background_alone_makes_no_discovery(make):
    observed = [analyse(make(seeded(seed)))[1:] for seed in range(4)]
    assert np.max(observed) < 3


def test_a_noisy_variation_is_smoothed_and_pyhf_fits_the_same(tmp_path):
    toy = analyses.noisy_variation(seeded(1), nominal=100_000, alpha=1)
    result = result_of(toy, tmp_path, unblind=True)
    side = result.variations["generator"].up
    pulls = (np.array(side.raw) - side.fitted) / side.error
    assert 0.5 < np.std(pulls) < 1.5
    workspace = pyhf.Workspace(json.loads((tmp_path / "out" / result.workspace).read_text()))
    pdf = workspace.model()
    assert "variation statistics 1" in pdf.config.parameters
    assert pyhf_z(pdf, workspace.data(pdf)) == pytest.approx(result.observed_z, abs=0.02)
    assert result.expected_z < 0.8 * result_of(toy, tmp_path, smoothing="none").expected_z


def test_shifted_events_are_far_less_noisy_than_independent_ones(tmp_path):
    toy = simple(scale=0.5)
    toy.tables["b"]["up"] = toy.tables["b"]["x"] + 0.02
    toy.tables["same"] = {"x": toy.tables["b"]["up"][::-1], "event": np.arange(8000)[::-1]}
    toy.tables["other"] = {"x": seeded(1).normal(0.02, 1, 8000)}
    sides = {
        "column": {"columns": {"x": "up"}},
        "same": {"files": "same.parquet"},
        "other": {"files": "other.parquet"},
    }
    systematics = {name: {"samples": "b", "up": side} for name, side in sides.items()}
    found = result_of(toy, tmp_path, systematics=systematics, bins=[-9, 0, 1, 9]).variations
    x, up = toy.tables["b"]["x"], toy.tables["b"]["up"]
    assert found["column"].up.error[0] == pytest.approx(0.5 * np.sum((x < 0) & (up >= 0)) ** 0.5)
    assert found["same"].up.error == pytest.approx(found["column"].up.error)
    assert found["other"].up.error[2] == pytest.approx(0.5 * (2 * np.sum(x > 1)) ** 0.5, rel=0.1)


def test_an_event_of_no_weight_stays_at_zero_under_a_ratio(tmp_path):
    toy = simple(weight="pu", scale=0.5)
    pu = (seeded(1).random(8000) > 0.1) * 1.0
    toy.tables["b"] |= {"pu": pu, "pu_up": 1.1 * pu}
    systematics = {"pu": {"samples": "b", "up": {"weight": "pu_up / pu"}}}
    side = result_of(toy, tmp_path, systematics=systematics).variations["pu"].up
    assert sum(side.fitted) == sum(side.raw) == pytest.approx(0.05 * pu.sum())


@pytest.mark.parametrize("settings", [{}, {"bins": [1, 2, 3, 9], "cut": 2.5}])
def test_a_sparse_process_far_below_the_signal_costs_little(tmp_path, settings):
    toy = analyses.sparse_background(seeded(), mean=-3)
    sparse = result_of(toy, tmp_path, **settings)
    del toy.samples["heavy"]
    without = result_of(toy, tmp_path, **settings)
    assert sparse.expected_z > 0.97 * without.expected_z
    assert sparse.counting.expected_z > 0.97 * without.counting.expected_z
    assert any("ratio to the signal does not rise" in text for text in sparse.assumptions)


@pytest.mark.parametrize("one_sample", [False, True])
def test_fixed_bins_and_cuts_allow_for_a_process_without_events(tmp_path, one_sample):
    toy = analyses.sparse_background(seeded())
    heavy = toy.tables["heavy"]["x"] = toy.tables["heavy"]["x"].clip(max=2.3)
    if one_sample:
        light = toy.tables["light"]["x"]
        weight = np.repeat([0.05, 4000 / 150], [len(light), len(heavy)])
        toy.tables["light"] = {"x": np.append(light, heavy), "w": weight}
        toy.samples["light"] = {"role": "background", "weight": "w", "scale": 1}
        del toy.samples["heavy"]
    result = result_of(toy, tmp_path, bins=[-9, 2.5, 9], cut=2.5, unblind=True)
    hidden = 4000 * 0.0062
    assert hidden / 2 < result.counting.hidden_error < 2 * hidden
    assert max(result.observed_z, result.counting.observed_z) < 2


@pytest.mark.parametrize("upper", [False, True])
def test_a_gap_in_the_fitted_observable_is_refused(tmp_path, upper):
    toy = analyses.sidebands(seeded(), upper=upper, model=COLUMN)
    assert "no other sample fills that gap" in refusal(toy, tmp_path, observable="mass")

    # A peaking background does not fill it, but one that takes over at its edges does.
    toy.tables["peak"] = spectrum(seeded(1), 3000, signal=True)
    toy.samples["other"] = {"role": "background", "files": "peak.parquet", "scale": 0.3}
    assert "fills that gap" in refusal(toy, tmp_path, observable="mass")
    toy.tables["flat"] = spectrum(seeded(2), 20_000)
    gap = "mass < 5330" if upper else WINDOW
    toy.samples["other"] |= {"files": "flat.parquet", "selection": gap}
    assert result_of(toy, tmp_path, observable="mass").expected_z > 1


def test_sidebands_are_refused_if_a_feature_follows_the_mass(tmp_path):
    toy = analyses.sidebands(seeded(), resolution=90, model=TREES)
    assert "'y' follows 'mass'" in refusal(toy, tmp_path)
    # The mass need not be a spectator, since the sample's selection names it.
    toy.spectators = ()
    assert "'y' follows 'mass'" in refusal(toy, tmp_path)
    assert result_of(toy, tmp_path, "models.m.features=[x]", unblind=True).observed_z < 3


def test_sidebands_are_refused_if_a_category_follows_the_mass(tmp_path):
    toy = analyses.sidebands(seeded(), resolution=90, model=COLUMN)
    categories = {"sr": {"selection": "score > 1.5 && abs(y) < 1"}}
    assert "'y' follows 'mass'" in refusal(toy, tmp_path, categories=categories)


@pytest.mark.parametrize(("variable", "edge"), [("mass", 5280), ("y", 0)])
def test_sidebands_are_refused_if_a_spectator_of_per_bin_follows_the_mass(tmp_path, variable, edge):
    model = TREES | {"per_bin": {variable: [-1e4, edge, 1e4]}}
    toy = analyses.sidebands(seeded(), resolution=90, model=model)
    toy.features, toy.spectators = ["x"], ["mass", "y"]
    assert re.search(f"'{variable}' (reads|follows) 'mass'", refusal(toy, tmp_path))


@pytest.mark.parametrize("how", ["flag", "cut beforehand"])
def test_sidebands_are_found_in_a_mass_that_the_config_never_names(tmp_path, how):
    toy = analyses.sidebands(seeded(), resolution=90)
    data, toy.spectators = toy.tables["data"], ()
    outside = data["outside"] = np.abs(data["mass"] - 5280) >= 50
    toy.samples["sb"]["selection"] = "outside"
    if how == "cut beforehand":
        toy.tables["sb"] = {name: values[outside] for name, values in data.items()}
        toy.samples["sb"] |= {"files": "sb.parquet", "selection": []}
    assert "'y' follows 'mass'" in refusal(toy, tmp_path)


def test_the_selection_tells_a_hole_among_few_events_from_the_end_of_a_tail(tmp_path):
    toy = analyses.sidebands(seeded(), model=COLUMN, events=60)
    assert "fills that gap" in refusal(toy, tmp_path, observable="mass")
    toy = analyses.sidebands(seeded(), model=COLUMN)
    toy.tables["fakes"] = toy.tables["data"] | {
        "mass": 5030 + seeded(1).exponential(25, len(toy.tables["data"]["x"]))
    }
    toy.samples["sb"] |= {"files": "fakes.parquet", "selection": "mass > 5000"}
    assert result_of(toy, tmp_path, observable="mass").expected_z > 1


def test_sidebands_are_refused_if_features_rebuild_the_mass(tmp_path):
    toy = analyses.sidebands(seeded(), model=TREES)
    for table in toy.tables.values():
        table["y"] = seeded(1).uniform(0, 1e5, len(table["x"]))
        table["z"] = table["y"] + table["mass"]
    toy.features = ("x", "y", "z")
    assert "its inputs together follow 'mass'" in refusal(toy, tmp_path)


def test_a_score_that_differs_only_inside_the_window_is_caught_by_the_data(tmp_path):
    toy = analyses.sidebands(seeded(), model=COLUMN)
    data = toy.tables["data"]
    data["x"] = data["x"] + 0.5 * (np.abs(data["mass"] - 5280) < 50)
    assert "no amount of signal describes the data" in refusal(toy, tmp_path)


def test_one_sideband_pays_for_its_extrapolation(tmp_path):
    both = result_of(analyses.sidebands(seeded(), model=COLUMN), tmp_path)
    upper = result_of(analyses.sidebands(seeded(), model=COLUMN, upper=True), tmp_path)
    assert list(both.z_without) == ["MC statistics"]
    assert upper.expected_z < 0.8 * upper.z_without["sideband trend in mass"]


def test_fakes_may_differ_from_the_signal_region_unless_the_model_can_tell(tmp_path):
    toy, random = simple(scale=0.1), seeded(1)
    for table in toy.tables.values():
        table["iso"] = random.exponential(0.03, len(table["x"]))
    iso = random.uniform(0, 1, 5000)
    toy.tables["fakes"] = {"x": random.normal(iso), "iso": iso}
    toy.samples["fakes"] = {"role": "background", "from_data": True, "selection": "iso > 0.3"}
    toy.model = analyses.FISHER
    assert "`checked_transfers: [fakes]`" in refusal(toy, tmp_path)
    assert result_of(toy, tmp_path, checked_transfers="fakes").expected_z > 1
    toy.features = ("x", "iso")
    assert "the feature 'iso' reads 'iso'" in refusal(toy, tmp_path)


def test_data_that_are_no_plain_counts_are_refused(tmp_path):
    toy = simple(scale=0.5)
    x = seeded(1).normal(0, 1, 2000)
    toy.tables["data"] = {"x": np.tile(x, 2)}
    toy.samples["data"] = {"role": "data", "weight": "2"}
    assert "fluctuate more than a count" in refusal(toy, tmp_path)
    toy.samples["data"] = {"role": "data"}
    config = toy.write(tmp_path)
    pq.write_table(pa.table({"x": np.tile(x, 2)}), tmp_path / "data.parquet")
    options = {"overrides": ["data.event_id=[]"], "unblind": True, "progress": Progress(quiet=True)}
    with open_analysis(config, threads=1, **options) as analysis:
        train_models(analysis)
        assert "2,000 rows of 'data' are copies" in analysis.summary("significance").refusals["m"]


def sweighted(resolution=0):
    parts = [spectrum(seeded(n), n, signal=n < 5000, resolution=resolution) for n in (2000, 20_000)]
    table = {name: np.concatenate([part[name] for part in parts]) for name in ("mass", "x", "y")}
    peak = np.exp(-0.5 * ((table["mass"] - 5280) / 15) ** 2) / (15 * (2 * np.pi) ** 0.5)
    shapes = np.stack([peak, np.full(len(peak), 1 / 500)])
    shares = shapes / (np.array([2000, 20_000]) @ shapes)
    table["sw"], table["bw"] = np.linalg.solve(shares @ shares.T, shares)
    common = {"files": "data.parquet", "from_data": True}
    samples = {
        "s": common | {"role": "signal", "weight": "sw", "scale": 0.02},
        "b": common | {"role": "background", "weight": "bw"},
    }
    return Toy({"data": table}, samples, {}, analyses.FISHER, ("x", "y"), ("mass",))


@pytest.mark.parametrize(
    "setting",
    [
        "models.m.decorrelate=mass",
        "significance.observable=mass",
        "significance.categories={sr: {selection: mass > 5200}}",
        "features=[x, mass]",
    ],
)
def test_sweights_are_not_used_in_bins_of_their_mass(tmp_path, setting):
    with pytest.raises(InputError, match="are sWeights made from it"):
        summary_of(sweighted(), tmp_path, setting)


def test_sweights_are_recognised_under_a_correction_and_without_a_spectator(tmp_path):
    toy = sweighted()
    toy.tables["data"]["efficiency"] = seeded().lognormal(0, 0.5, 22_000)
    toy.samples["s"]["weight"], toy.samples["b"]["weight"] = "sw / efficiency", "bw / efficiency"
    toy.spectators = ()
    categories = {"sr": {"selection": "mass > 5250"}}
    assert "are sWeights made from 'mass'" in refusal(toy, tmp_path, categories=categories)


def test_sweights_serve_for_features_that_ignore_their_mass(tmp_path):
    assert result_of(sweighted(), tmp_path).expected_z > 0
    with open_analysis(tmp_path / "toy.yaml", threads=1, progress=Progress(quiet=True)) as analysis:
        assert analysis.summary("validate").models["m"].checks["sculpting"].status == "skipped"
    assert "'y' follows 'mass'" in refusal(sweighted(resolution=90), tmp_path)


@pytest.mark.parametrize("pattern", ["fakes", "fake*"])
def test_a_systematic_on_a_group_moves_its_data_too(tmp_path, pattern):
    toy = simple(scale=0.05)
    toy.tables |= {name: {"x": seeded(1).normal(0, 1, 5000)} for name in ("loose", "prompt")}
    fakes = {"role": "background", "group": "fakes"}
    toy.samples["loose"] = fakes | {"from_data": True, "scale": 0.05}
    toy.samples["prompt"] = fakes | {"weight": "-0.016"}
    systematics = {"rate": {"samples": pattern, "norm": 0.3}, "lumi": {"norm": 0.1}}
    counted = result_of(toy, tmp_path, systematics=systematics, cut=-99).counting
    assert counted.background_systematic == pytest.approx(np.hypot(0.3 * 170, 0.1 * (400 - 80)))


def test_a_mass_given_as_a_feature_is_refused_and_a_channel_is_not(tmp_path):
    toy = simple(scale=0.5)
    toy.tables["b"]["m"] = seeded(1).choice([1, 2], 8000)
    toy.samples["s"] |= {"define": {"m": "1"}}
    toy.samples["s2"] = toy.samples["s"] | {"files": "s.parquet", "define": {"m": "2"}}
    toy.model, toy.features = analyses.FISHER, ("x", "m")
    assert "`event_properties: [m]`" in refusal(toy, tmp_path, signals="each")
    assert result_of(toy, tmp_path, event_properties=["m"]).signals["s2"].expected_z > 1


@pytest.mark.parametrize(
    ("background", "normalised"),
    [
        ({}, False),
        ({"weight": "genWeight"}, False),
        ({"weight": "genWeight / abs(genWeight) * puWeight"}, False),
        ({"weight": "genWeight * topWeight * (x >= -9)"}, False),
        ({"weight": "w", "define": {"w": "genWeight"}}, False),
        ({"weight": "genWeight * 0.3"}, True),
        ({"weight": "Weight"}, True),
        ({"weight": "genWeight", "scale": 1}, True),
    ],
)
def test_simulation_that_was_never_normalised_gives_no_number(tmp_path, background, normalised):
    toy = simple(**background)
    toy.tables["b"] |= dict.fromkeys(
        ("genWeight", "puWeight", "topWeight", "Weight"), np.ones(8000)
    )
    summary = summary_of(toy, tmp_path)
    assert summary.not_normalised == ([] if normalised else ["b"])
    assert np.isnan(summary.models["m"].expected_z) != normalised


def test_exit_codes_tell_what_is_missing(tmp_path):
    config = simple().write(tmp_path)
    done = hepclass("run", config, "--no-plots")
    assert all(f"`{name}`" in done.stderr for name in ("cross_section", "yield", "scale"))
    hepclass("significance", config, "--no-plots", expect=2)

    toy = simple(scale=0.5)
    toy.significance = {"bins": [-9, 9], "systematics": {"k": {"samples": "b", "norm": "free"}}}
    (tmp_path / "out/report.html").unlink()
    done = hepclass("run", toy.write(tmp_path), "--no-plots", "--json", expect=1)
    assert json.loads(done.stdout)["models"]["m"]["expected_limit"] is None
    assert (tmp_path / "out/report.html").exists()
    with pytest.raises(HepclassError, match="a fit failed for m"):
        summary_of(toy, tmp_path).raise_for_missing_numbers()
