"""The discriminant: what it gains, what it may look at, and its model file."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyhf
import pytest

import hepclass
from benchmarks import discriminant as benchmark
from benchmarks.analyses import Toy
from benchmarks.fitting import pyhf_z
from benchmarks.known_likelihoods import TRUTHS, Bent, Inferno
from hepclass.commands.export.summary import ExportSummary
from hepclass.commands.significance.discriminant.basis import make_basis
from tests.export import runtimes
from tests.significance_toys import result_of, seeded
from tests.support import REPOSITORY, THREE_WAY, invoke, invoke_json, run, write_parquet

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")

MODEL = {"type": "logistic", "degree": 2}
FEATURES = ["x0", "x1", "x2"]


def inferno(events=15_000, *, by_weight=False, model=MODEL):
    toy = Inferno(by_weight=by_weight).toy(events, seeded(), model)
    toy.tables["data"] = Inferno().data(seeded(1), 1.0, np.zeros(3))
    toy.samples["data"] = {"role": "data"}
    return toy


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    folder, toy = tmp_path_factory.mktemp("inferno"), inferno()
    return folder, toy, result_of(toy, folder, unblind=True)


def applied(folder, sample, **renamed):
    events = pd.read_parquet(folder / f"{sample}.parquet")
    events = events.assign(**{old: events[new] for old, new in renamed.items()})
    return hepclass.load(folder / "out/significance/models/m.hepclass").predict(events)


def test_it_comes_near_the_bound_and_says_why(analysed):
    *_, result = analysed
    found = result.discriminant
    assert found.kind == "layer"
    assert 16.87 < 50 * found.mu_error < 18.3  # The paper's exact likelihood gives 16.89.
    assert result.expected_z > 1.5 * result.score_only.expected_z
    assert next(iter(found.systematics)) == "shape1"
    assert all(each.error < each.score_only for each in found.systematics.values())
    assert all(each.optimised for each in found.systematics.values())
    assert found.constrained.keys() >= {"b_norm"}


@pytest.mark.parametrize(
    "model",
    [
        MODEL | {"keep_features": 2},
        {"type": "blend", "members": [MODEL | {"features": each} for each in ("x0", "x1")]},
    ],
    ids=["keep_features", "blend"],
)
def test_it_reads_no_feature_that_the_model_leaves_out(tmp_path, model):
    assert result_of(inferno(6000, model=model), tmp_path).discriminant.kind == "layer"
    values = applied(tmp_path, "b")
    assert np.array_equal(applied(tmp_path, "b", x2="x1"), values)
    assert not np.array_equal(applied(tmp_path, "b", x0="x1"), values)


def test_the_model_file_gives_the_templates_and_the_data(analysed):
    folder, _, result = analysed
    region = result.regions["signal_region"]
    edges = np.nan_to_num([0, *region.edges[1:-1], 1])

    def counts(*arguments, **renamed):
        return np.histogram(applied(folder, *arguments, **renamed), edges)[0]

    assert region.observable == "discriminant"
    assert counts("data").tolist() == region.data
    assert counts("b") / 15 == pytest.approx(region.prefit.background["b"])
    shifted = counts("b", x0="x0_0_up") - counts("b")
    assert shifted / 15 == pytest.approx(result.variations["shape0"].up.raw, abs=1e-9)


def test_pyhf_reproduces_its_z(analysed):
    folder, _, result = analysed
    workspace = pyhf.Workspace(json.loads((folder / "out" / result.workspace).read_text()))
    pdf = workspace.model()
    assert pyhf_z(pdf, workspace.data(pdf)) == pytest.approx(result.observed_z, abs=5e-3)


def test_apply_and_the_exports(analysed, tmp_path):
    folder, *_ = analysed
    model, out = folder / "out/significance/models/m.hepclass", tmp_path / "scores.parquet"
    invoke("apply", model, folder / "data.parquet", "-o", out, "--keep", "event,x0,x1,x2")
    events = pd.read_parquet(out)
    np.testing.assert_array_equal(events.m, applied(folder, "data"))
    summary = ExportSummary(**invoke_json("export", model, "--format", "cpp", "-o", tmp_path))
    case = summary, events[[*FEATURES, "event", "fold"]].assign(score=0)
    np.testing.assert_allclose(runtimes.in_cpp(tmp_path, [case], "-O2")[0], events.m, atol=1e-6)
    for form in ("onnx", "xgboost", "tmva"):
        refusal = invoke("export", model, "--format", form, "-o", tmp_path, expect=2)
        assert refusal.stderr.endswith("Use --format cpp.\n")
    refusal = invoke("apply", model, folder / "data.parquet", "-o", out, "--log-ratio", expect=2)
    assert "discriminant" in refusal.stderr


def test_score_gives_the_score_only_result(analysed):
    folder, _, result = analysed
    copy = folder.with_name(f"{folder.name}_score")
    copy.mkdir()
    plain = result_of(inferno(), copy, discriminant="score")
    assert plain.expected_z == plain.score_only.expected_z == result.score_only.expected_z
    assert plain.counting.expected_z == result.counting.expected_z
    file = copy / "out" / plain.discriminant.file
    assert file.read_bytes() == (copy / "out/models/m.hepclass").read_bytes()


def test_asking_for_flatness_takes_a_stored_layer_back(tmp_path):
    toy = inferno(5000, by_weight=True)
    toy.spectators = ({"z": "x1 + x2"},)
    assert result_of(toy, tmp_path).discriminant.kind == "layer"
    assert result_of(toy, tmp_path, "validation.flat=[z]").discriminant.kind == "score"


@pytest.mark.parametrize(
    "binning", [{"observable": "score"}, {"observable": "z", "bins": [-9, 0, 9]}]
)
def test_it_gives_up_nothing_for_what_a_control_region_measures(tmp_path, binning):
    random = seeded()
    tables = {
        name: {
            "x0": random.normal(0.3 * s, 1, n),
            "x1": random.normal(0.8 * s, 1, n),
            "c": np.full(n, name == "c"),
        }
        for name, n, s in (("s", 10_000, 1), ("b", 20_000, 0), ("c", 40_000, 0))
    }
    samples = {"s": {"role": "signal", "yield": 200}} | {
        name: {"role": "background", "yield": size} for name, size in (("b", 5000), ("c", 40_000))
    }
    toy = Toy(tables, samples, {}, {"type": "logistic"}, ("x0", "x1"), ({"z": "x1"},))
    categories = {"sr": {"selection": "!c"}, "cr": {"selection": "c", "control": True} | binning}
    jes = {"samples": ["b", "c"], "up": {"columns": {"x1": "x1 + 0.1"}}}
    result = result_of(toy, tmp_path, categories=categories, systematics={"jes": jes})
    assert result.expected_z > 0.99 * result.score_only.expected_z


def test_a_folds_own_variations_have_no_say_in_its_discriminant(tmp_path):
    toy = inferno(by_weight=True)
    edges = result_of(toy, tmp_path).regions["signal_region"].edges
    before = applied(tmp_path, "b")
    fold = hepclass.load(tmp_path / "out/models/m.hepclass").folds(
        pd.read_parquet(tmp_path / "b.parquet")
    )
    for side in ("up", "down"):
        toy.tables["b"][f"w0_{side}"][fold == 0] **= 3
    assert result_of(toy, tmp_path).regions["signal_region"].edges == edges
    after = applied(tmp_path, "b")
    np.testing.assert_allclose(after[fold == 0], before[fold == 0], atol=1e-9)
    assert np.abs(after - before)[fold != 0].max() > 1e-3


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("significance.bins=[0, 0.5, 1]", "`bins`"),
        ("significance.cut=0.5", "`cut`"),
        ("significance.bin_signal_fraction=0.2", "wider bins"),
        ("significance.observable=z", "`observable`"),
        ("models.m.decorrelate=z", "decorrelated"),
        (
            "models.m={type: xgboost, n_estimators: 5, monotone_constraints: {x0: -1}}",
            "constraints",
        ),
        (
            (
                "models.m={type: blend, members: [{type: fisher}, "
                "{type: xgboost, n_estimators: 5, monotone_constraints: {x0: -1}}]}"
            ),
            "constraints",
        ),
        ("validation.flat=[z]", "`validation.flat`"),
        ("significance.systematics={shape0: null, shape1: null, b_norm: null}", "no systematics"),
        ("significance.systematics={shape0: null, shape1: null, b_norm: {norm: 1.0e-3}}", "cost"),
    ],
)
def test_it_undoes_no_choice(tmp_path, override, reason):
    toy = inferno(3000, by_weight=True, model={"type": "logistic"})
    toy.spectators = ({"z": "x1 + x2"},)
    result = result_of(toy, tmp_path, override)
    assert (result.discriminant.kind, reason in result.discriminant.reason) == ("score", True)
    assert result.expected_z == result.score_only.expected_z


@pytest.mark.parametrize(
    ("same_events", "optimise", "optimised"),
    [(True, None, True), (False, None, False), (False, True, True), (True, False, False)],
)
def test_only_the_nominal_events_shifted_are_optimised_against(
    tmp_path, same_events, optimise, optimised
):
    """Both files number their events from 0."""
    toy = inferno(8000)
    source = toy.tables["b"] if same_events else Inferno().table("b", 8000, seeded(5))
    shifted = {name: source[f"{name}_0_up"] for name in FEATURES}
    write_parquet(tmp_path / "other.parquet", {"event": np.arange(8000)} | shifted)
    varied = {"samples": "b", "up": {"files": "other.parquet"}, "optimise": optimise}
    toy.significance["systematics"]["shape0"] = {k: v for k, v in varied.items() if v is not None}
    found = result_of(toy, tmp_path).discriminant
    assert found.kind == "layer"
    assert found.systematics["shape0"].optimised == optimised
    assert found.systematics["shape1"].optimised


def test_regions_free_norms_several_signals_and_a_three_way_split(tmp_path):
    truth = Bent(6, 2, [False, True], seed=1, size=0.4)
    toy = truth.toy(30_000, seeded(), MODEL)
    toy.tables["half"] = truth.table("s", 10_000, seeded(3))
    toy.samples["half"] = {"role": "signal", "yield": 50}
    toy.significance["systematics"]["b0_norm"]["norm"] = "free"
    toy.significance |= {
        "method": "asymptotic",
        "signals": "each",
        "categories": {
            "low": {"selection": "event % 8 < 4"},
            "high": {"selection": "event % 8 < 7"},
            "control": {"selection": "score < 0.3", "control": True},
        },
    }
    config = toy.write(tmp_path, split=THREE_WAY)
    invoke("train", config)
    result = run("significance", config).models["m"]
    for each in (result, *result.signals.values()):
        assert each.discriminant.kind == "layer"
        assert each.expected_z > 1.03 * each.score_only.expected_z
        assert [r.observable for r in each.regions.values()] == ["discriminant"] * 2 + ["score"]
        assert (tmp_path / "out" / each.discriminant.file).exists()


def test_pure_events_are_kept_apart_and_exported(tmp_path):
    """Their signal's systematics dominate the error on μ, but have no say in Z."""
    toy = Bent(4, 2, [False, True], 5, 0.15, 3.0, 0.0, (150, 1500)).toy(20_000, seeded(), MODEL)
    result, model = result_of(toy, tmp_path), tmp_path / "out/significance/models/m.hepclass"
    assert result.discriminant.kind == "layer"
    assert result.expected_z > 0.99 * result.score_only.expected_z
    events, scorer = pd.read_parquet(tmp_path / "s.parquet")[:500], hepclass.load(model)
    assert len(scorer.model.folds[0].predictor.slices) > 3
    summary = ExportSummary(**invoke_json("export", model, "--format", "cpp", "-o", tmp_path))
    case = summary, events[[*summary.features, "event"]].assign(score=0, fold=0)
    np.testing.assert_allclose(
        runtimes.in_cpp(tmp_path, [case])[0], scorer.predict(events), atol=1e-6
    )


@pytest.mark.parametrize("events", [300, 100_000])
def test_the_basis_is_what_the_layer_computes(events):
    random = seeded()
    x, margin = random.normal(size=(500, 7)).astype("f4"), random.normal(0, 3, 500)
    x[::7, 2] = np.nan
    basis = make_basis(x, margin, -2.0, events)
    matrix, a = np.empty((500, basis.ends[-1]), "f4"), random.normal(size=basis.ends[-1])
    basis.values(margin, basis.mapped(x), np.ones(500), matrix)
    assert basis.correction(a).weights(margin, basis.mapped(x)) == pytest.approx(
        matrix @ a, abs=1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["INFERNO, columns", "INFERNO, weights"])
def test_the_mark_of_inferno(tmp_path, name):
    toy = TRUTHS[name].toy(200_000, seeded(), {"type": "auto"})
    low, high = result_of(toy, tmp_path).expected_fit.mu_interval
    assert 50 * (high - low) / 2 < 17.3


@pytest.mark.slow
def test_the_quoted_z_is_that_of_what_is_delivered():
    nature = benchmark.Nature(Inferno())
    rows = [benchmark.judged(nature, benchmark.TREES, 5000, seeded(seed)) for seed in range(40)]
    mean = benchmark.Judged(*np.mean(rows, axis=0))
    assert mean.quoted == pytest.approx(mean.true, rel=0.03)
    assert mean.true > 1.5 * mean.true_of_score


@pytest.mark.slow
def test_the_benchmark_of_honesty_runs_as_a_script():
    """Workers get a script's classes by value, which fails for some that import well."""
    options = "--parts honesty --repetitions 2 --events 5000 --only little"
    command = [sys.executable, "-m", benchmark.__name__, *options.split()]
    table = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    assert "| little to gain | 5,000 | 0% |" in table
