"""Every kind of predictor, in every format that takes it, against `apply`."""

import json

import numpy as np
import pytest

import hepclass
from hepclass.commands.export.work import export
from hepclass.errors import InputError
from hepclass.export import ensembles
from hepclass.folds import FoldRule
from tests.export import runtimes
from tests.export.runtimes import RECIPE, SMOOTH_KINDS, TOLERANCE, TREE_KINDS, applied, saved

THREE_WAY = RECIPE.model_copy(update={"rule": FoldRule(n_folds=3, fractions=(0.5, 0.2, 0.3))})


@pytest.mark.parametrize(
    "flags",
    [
        [],
        pytest.param(["-O3", "-march=native", "-ffast-math"], marks=pytest.mark.slow),
        pytest.param(
            ["-std=c++20", "-fsanitize=address,undefined", "-fno-sanitize-recover"],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_headers_agree_with_apply(tmp_path, flags):
    paths = [saved(tmp_path, kind) for kind in [*TREE_KINDS, *SMOOTH_KINDS, "rbf", "poly"]]
    (tmp_path / "three").mkdir()
    paths.append(saved(tmp_path / "three", "trees", recipe=THREE_WAY, name="three way"))
    summaries = [export(path, "cpp", tmp_path / "out") for path in paths]
    cases = [(each, applied(path, each)) for path, each in zip(paths, summaries, strict=True)]
    for (summary, events), found in zip(
        cases, runtimes.in_cpp(tmp_path, cases, *flags), strict=True
    ):
        np.testing.assert_allclose(found, events.score, **TOLERANCE, err_msg=summary.model)


def test_the_other_functions_of_a_header(tmp_path):
    awkward = {'a"\\': "a", "b */ é": "b", "int": "`c\n#error`", "??/": "d"}
    path = saved(tmp_path, "mixture", recipe=RECIPE.model_copy(update={"features": awkward}))
    summary = export(path, "cpp", tmp_path / "class.h")
    body = r"""
    using namespace hepclass_class;
    float x[] = {0.5f, -999, NAN, 2};
    double p[n_classes];
    class_scores(x, fold(1, 2), p);
    std::printf("%.17g %.17g %.17g %.17g\n", log_ratio(x, fold(1, 2)), p[0], p[1], p[2]);
    std::printf("%g %g ", score(x, -1), score(x, 3));
    x[0] = HUGE_VALF;
    std::printf("%g\n", score(x, 0));
    for (int i = 0; i < n_features; ++i) std::puts(feature_name(i));
    """
    printed = runtimes.run_cpp(tmp_path, [summary.files[0].path] * 2, body).splitlines()
    columns = {"a": 0.5, "b": -999, "c\n#error": np.nan, "d": 2, "run": 1, "event": 2}
    event, model = {name: np.array([value]) for name, value in columns.items()}, hepclass.load(path)
    expected = np.ravel([model.log_ratio(event), *model.class_scores(event).values()])
    np.testing.assert_allclose(np.array(printed[0].split(), float), expected)
    assert printed[1:] == ["nan nan nan", *awkward]


@pytest.mark.parametrize("kind", [*TREE_KINDS, *SMOOTH_KINDS])
def test_onnx_agrees_with_apply(tmp_path, kind):
    path = saved(tmp_path, kind)
    summary = export(path, "onnx", tmp_path / "out")
    events = applied(path, summary)
    assert [file.fold for file in summary.files] == [0, 1, 2]
    np.testing.assert_allclose(runtimes.in_onnxruntime(summary, events), events.score, **TOLERANCE)


def test_each_feature_keeps_its_own_sentinels(tmp_path):
    missing = {"a": [-999, 0.25], "feature:c": [0.5]}
    path = saved(tmp_path, "trees", recipe=RECIPE.model_copy(update={"missing": missing}))
    runs = {
        "cpp": lambda *case: runtimes.in_cpp(tmp_path, [case])[0],
        "onnx": runtimes.in_onnxruntime,
        "xgboost": runtimes.in_xgboost,
    }
    for form, run in runs.items():
        summary = export(path, form, tmp_path / "out")
        assert "-999 or 0.25 for a missing a; 0.5 for a missing c" in summary.instructions[1]
        events = applied(path, summary, missing=(np.nan, -999, 0.25, 0.5))
        np.testing.assert_allclose(run(summary, events), events.score, **TOLERANCE)


def test_the_other_outputs_of_onnx(tmp_path):
    path = saved(tmp_path, "mixture")
    summary, model = export(path, "onnx", tmp_path / "out"), hepclass.load(path)
    events = applied(path, summary)
    found = runtimes.in_onnxruntime(summary, events, "log_ratio")
    np.testing.assert_allclose(found, model.log_ratio(events), rtol=0, atol=1e-10)
    found = runtimes.in_onnxruntime(summary, events, "class_scores", 1)
    np.testing.assert_allclose(found, model.class_scores(events)["top"], **TOLERANCE)
    assert np.isnan(runtimes.in_onnxruntime(summary, events.assign(b=-np.inf))).all()


@pytest.mark.parametrize("kind", TREE_KINDS)
def test_xgboost_agrees_with_apply(tmp_path, kind):
    path = saved(tmp_path, kind)
    summary = export(path, "xgboost", tmp_path / "out")
    events = applied(path, summary)
    np.testing.assert_allclose(runtimes.in_xgboost(summary, events), events.score, **TOLERANCE)


def test_xgboost_trees_keep_their_size_when_only_nan_is_missing(tmp_path):
    path = saved(tmp_path, "trees", recipe=THREE_WAY)
    summary = export(path, "xgboost", tmp_path / "bdt.json", missing_as=np.nan)
    assert [(file.name, file.fold, file.score) for file in summary.files] == [
        ("bdt.json", None, "output")
    ]
    trees = json.loads((tmp_path / "bdt.json").read_text())["learner"]["gradient_booster"]["model"][
        "trees"
    ]
    original = hepclass.load(path).model.folds[0].predictor
    assert sum(len(tree["parents"]) for tree in trees) <= len(original.feature)
    probes = runtimes.read_probes(summary)
    np.testing.assert_allclose(runtimes.in_xgboost(summary, probes), probes.score, **TOLERANCE)


@pytest.mark.parametrize("kind", [kind for kind in TREE_KINDS if kind != "class_forest"])
def test_tmva_agrees_with_apply(tmp_path, kind):
    path = saved(tmp_path, kind, recipe=RECIPE.model_copy(update={"missing": [-999]}))
    summary = export(path, "tmva", tmp_path / "out", missing_as=-999)
    events = applied(path, summary, missing=[-999])
    assert not events.isna().any(axis=None)
    np.testing.assert_allclose(runtimes.by_tmva_rules(summary, events), events.score, **TOLERANCE)


def test_tmva_needs_no_stand_in_if_nothing_was_missing(tmp_path):
    summary = export(saved(tmp_path, "trees", complete=True), "tmva", tmp_path / "out")
    probes = runtimes.read_probes(summary)
    assert not probes.isna().any(axis=None)
    np.testing.assert_allclose(runtimes.by_tmva_rules(summary, probes), probes.score, **TOLERANCE)


def test_probes_hold_thresholds_missing_values_and_every_fold(tmp_path):
    path = saved(tmp_path, "trees")
    probes = runtimes.read_probes(export(path, "cpp", tmp_path / "out"))
    for fold, scorer in enumerate(hepclass.load(path).model.folds):
        own, tree = probes[probes.fold == fold][runtimes.NAMES], scorer.predictor.tree(3)
        cut, values = tree.threshold[0], own.to_numpy()[:, tree.feature[0]]
        assert {cut, np.nextafter(cut, np.float32(-np.inf))} <= set(values)
        assert own.isna().any().all()
        assert (own == -999).any().all()
    assert probes.event.max() > 2**53


@pytest.mark.parametrize(
    ("kind", "file_format", "missing_as", "cause"),
    [
        ("column", "cpp", None, "a column that your files already have"),
        ("neighbours", "cpp", None, "need the training events"),
        ("neighbours", "onnx", None, "need the training events"),
        ("rbf", "onnx", None, "Use --format cpp"),
        ("relu", "xgboost", None, "only a sum of trees"),
        ("blend", "tmva", -999, "only a sum of trees"),
        ("decorrelated", "xgboost", None, "decorrelation"),
        ("per_bin", "xgboost", None, "a model for each bin"),
        ("class_per_bin", "tmva", -999, "a model for each bin"),
        ("class_forest", "tmva", -999, "several classes"),
        ("trees", "tmva", None, "training events lack a, b, c, d. With --missing-as"),
        ("trees", "tmva", np.nan, "TMVA has no missing values"),
    ],
)
def test_a_format_refuses_what_it_cannot_represent(tmp_path, kind, file_format, missing_as, cause):
    with pytest.raises(InputError, match=f"cannot be exported as {file_format}: .*{cause}"):
        export(saved(tmp_path, kind), file_format, tmp_path / "out", missing_as=missing_as)
    assert not (tmp_path / "out").exists()


def test_a_real_value_cannot_stand_for_missing(tmp_path):
    with pytest.raises(InputError, match="--missing-as 0 is a real value of a"):
        export(saved(tmp_path, "trees", complete=True), "cpp", tmp_path / "out", missing_as=0)


def test_trees_may_not_grow_without_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(ensembles, "MOST_ADDED_NODES", 10)
    with pytest.raises(InputError, match="too large"):
        export(saved(tmp_path, "trees"), "xgboost", tmp_path / "out")
