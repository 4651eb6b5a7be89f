import subprocess
import sys
from dataclasses import replace

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hepclass
from hepclass.errors import InputError
from hepclass.predictors.model_file import save_model
from tests import support
from tests.predictors import builders
from tests.scored_events import events, expected, folds

FRAMES = {
    "dict": dict,
    "lists": lambda columns: {k: v if k == "event" else v.tolist() for k, v in columns.items()},
    "pandas": lambda columns: pd.DataFrame(columns, index=np.arange(len(columns["a"]))[::-1]),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "records": lambda columns: pd.DataFrame(columns).to_records(),
    "arrow": pa.table,
    "awkward": ak.Array,
}


def loaded(folder, kind="blend", **fields):
    save_model(builders.model(kind, **fields), folder / "m.hepclass", np.zeros((1, 4)), np.zeros(1))
    return hepclass.load(str(folder / "m.hepclass"))


@pytest.mark.parametrize("frame", FRAMES)
def test_every_kind_of_frame_gives_the_same_scores(frame, tmp_path):
    model = loaded(tmp_path)
    assert (model.predict(FRAMES[frame](events())) == expected("blend", events())).all()
    assert model.predict(FRAMES[frame](events(0))).shape == (0,)


def test_lists_and_records_read_as_they_do_in_files(tmp_path):
    features = {"a": "Jet.pt[0]", "b": "Jet.pt[1]", "c": "c", "d": "d"}
    model = loaded(tmp_path, recipe=builders.RECIPE.model_copy(update={"features": features}))
    flat, counts = events(), np.arange(900) % 3
    lists = [[a, b][:n] for a, b, n in zip(flat["a"], flat["b"], counts, strict=True)]
    lists = [[float(value) for value in each] for each in lists]
    flat["a"][counts < 1], flat["b"][counts < 2] = np.nan, np.nan
    jets = [[{"pt": value} for value in each] for each in lists]
    for frame in (
        ak.Array(flat | {"Jet": ak.Array(jets)}),
        pa.table(flat | {"Jet": jets}),
        pd.DataFrame(flat | {"Jet.pt": lists}),
        flat | {"Jet.pt": ak.Array(lists)},
    ):
        assert (model.predict(frame) == expected("blend", flat)).all()


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_of_features_with_ids_beside_it(order, tmp_path):
    plain = builders.RECIPE.model_copy(update={"features": {name: name for name in "abcd"}})
    model, columns = loaded(tmp_path, recipe=plain), events()
    matrix = np.array(np.column_stack([columns[name] for name in "abcd"]), order=order)
    ids = {name: columns[name] for name in ("run", "event")}
    assert (model.predict(matrix, extra=ids) == expected("blend", columns)).all()
    assert (model.folds(matrix, extra=ids) == folds(columns)).all()
    with pytest.raises(InputError, match=r"pass extra={'event': \.\.\., 'run'"):
        model.predict(matrix)
    with pytest.raises(InputError, match=r"in this order: a, b, c, d\. This one has 3"):
        model.predict(matrix[:, 1:], extra=ids)
    with pytest.raises(InputError, match="'a' is both"):
        model.predict(matrix, extra=columns)
    with pytest.raises(InputError, match="differ in length"):
        model.predict(matrix[1:], extra=ids)
    scaled = loaded(tmp_path, recipe=plain.model_copy(update={"define": {"a": "a / 2"}}))
    with pytest.raises(InputError, match="computes its feature 'a'"):
        scaled.predict(matrix, extra=ids)


def test_a_long_table_is_scored_in_blocks_with_the_same_results(tmp_path):
    model = replace(loaded(tmp_path, "mixture"), threads=2)
    short = events()
    long = {name: np.tile(values, 150) for name, values in short.items()}
    assert (model.predict(long) == np.tile(model.predict(short), 150)).all()
    for name, scores in model.class_scores(long).items():
        assert (scores == np.tile(model.class_scores(short)[name], 150)).all()
    row = 900 * 149 + int(model.selected(short).argmax())
    long["b"][row] = -np.inf
    with pytest.raises(InputError, match=f"infinite in entry {row}"):
        model.predict(long)


def test_the_other_outputs(tmp_path):
    model, columns = loaded(tmp_path, "mixture"), events()
    assert model.columns == ["a", "b", "c", "d", "event", "run"]
    assert (model.folds(columns) == folds(columns)).all()
    assert (model.selected(columns) == (columns["a"] > -1)).all()
    score, by_class = model.predict(columns), model.class_scores(columns)
    np.testing.assert_allclose(model.log_ratio(columns), np.log(score / (1 - score)))
    background = 0.3 * by_class["top"] + 0.7 * by_class["zz"]
    slope, intercept = np.array([(f.slope, f.intercept) for f in model.model.folds])[
        folds(columns)
    ].T
    mixed = slope * np.log(by_class["higgs"] / background) + intercept
    np.testing.assert_allclose(model.log_ratio(columns), mixed)
    varied = expected("mixture", columns | {"a": columns["a_up"]})
    assert (model.predict(columns, rename={"a": "a_up"}) == varied).all()


def test_predict_does_not_need_the_columns_of_the_selection(tmp_path):
    model = loaded(tmp_path, recipe=builders.RECIPE.model_copy(update={"selection": ["truth"]}))
    assert (model.predict(events()) == expected("blend", events())).all()
    with pytest.raises(InputError, match="no column 'truth'"):
        model.selected(events())


@pytest.mark.parametrize(
    ("frame", "fault"),
    [
        (np.zeros(5), "no named columns"),
        (np.zeros((5, 4)), "computes its feature 'twice_d'"),
        ({k.upper() if k == "event" else k: v for k, v in events().items()}, "'event'.*'EVENT'"),
        (events() | {"c": np.zeros(3)}, "differ in length"),
        (events() | {"c": 1.0}, "'c' is not one array"),
        (events() | {"c": np.zeros(900, "datetime64[s]")}, "'c' is not one array"),
        (events() | {"c": np.full(900, np.inf)}, "'c' is infinite"),
    ],
)
def test_bad_frames_are_refused(frame, fault, tmp_path):
    recipe = builders.RECIPE.model_copy(update={"missing": []})
    with pytest.raises(InputError, match=fault):
        loaded(tmp_path, recipe=recipe).predict(frame)


def test_importing_the_package_is_light():
    code = (
        "import hepclass, sys; assert 'numpy' not in sys.modules; assert not hasattr(hepclass, 'x')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_run_then_apply_and_predict_reproduce_the_stored_scores(tmp_path):
    models = {
        "bdt": {"type": "xgboost", "n_estimators": 20, "decorrelate": "mass"},
        "net": {"type": "mlp", "features": ["x0", "x1"]},
        "old": {"type": "column", "score": "x0"},
    }
    data = {"selection": "x1 > -1", "event_id": []}
    config = support.toy_analysis(tmp_path, n=600, models=models, data=data)
    summary = hepclass.run(config, threads=1, plots=False, quiet=True)
    assert list(summary.models) == list(models)
    files = [tmp_path / f"out/models/{name}.hepclass" for name in models]
    support.invoke("apply", *files, "sig.parquet", "bkg.parquet", "-o", "friends", cwd=tmp_path)
    for name, file in zip(models, files, strict=True):
        stored = pd.read_parquet(tmp_path / f"out/scores/{name}.parquet")
        for source, rows in stored.groupby("file", observed=True):
            applied = pd.read_parquet(tmp_path / "friends" / source)
            assert applied.index[applied.selected].tolist() == rows.entry.tolist()
            assert applied[name][rows.entry].tolist() == rows.score.tolist()
            assert applied.fold[rows.entry].tolist() == rows.fold.tolist()
            predicted = hepclass.load(file).predict(pd.read_parquet(tmp_path / source))
            assert (predicted == applied[name]).all()
