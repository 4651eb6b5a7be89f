import os
import pickle
import shutil
import subprocess
from dataclasses import replace
from functools import partial

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from hepclass.commands.apply.tables import view
from hepclass.commands.apply.work import ApplyRequest, apply
from hepclass.data.formats import base
from hepclass.data.writers import open_writer
from hepclass.engine.executor import Executor
from hepclass.engine.progress import Progress
from hepclass.errors import HepclassError, InputError
from hepclass.folds import FoldRule, identity
from hepclass.predictors.model_file import save_model
from tests.predictors import builders
from tests.predictors.builders import RECIPE
from tests.scored_events import N, events, expected, folds
from tests.support import REPOSITORY, hepclass, invoke


def write(path, columns, *, tree="Events", step=250):
    path.parent.mkdir(exist_ok=True, parents=True)
    n = len(columns["a"])
    if path.suffix == ".root":
        with uproot.update(path) if path.exists() else uproot.create(path) as file:
            file.mktree(tree, {name: ak.Array(v).type.content for name, v in columns.items()})
            for start in range(0, n, step):
                file[tree].extend({name: v[start : start + step] for name, v in columns.items()})
    elif path.suffix == ".csv":
        pd.DataFrame(columns).to_csv(path, index=False)
    else:
        table = {k: v.to_list() if isinstance(v, ak.Array) else v for k, v in columns.items()}
        pq.write_table(pa.table(table), path, row_group_size=step)
    return path


def read(path):
    if path.suffix == ".parquet":
        return ak.from_parquet(path)
    with uproot.open(path) as file:
        assert file.classnames() == {"scores;1": "TTree"}
        return file["scores"].arrays()


def saved(folder, kind="trees", **fields):
    model = builders.model(kind, **fields)
    path = folder / f"{kind}-{len(list(folder.iterdir()))}.hepclass"
    save_model(model, path, np.zeros((2, len(model.recipe.features))), np.zeros(2))
    return path


def run(models, inputs, output, *, threads=2, **options):
    request = ApplyRequest(models=models, inputs=inputs, output=output, **options)
    return apply(request, Executor(threads), Progress(quiet=True))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(base, "CHUNK_ENTRIES", 256)


@pytest.fixture
def model(tmp_path):
    return saved(tmp_path)


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "in.parquet", events())


@pytest.mark.parametrize("given", ["root", "parquet", "csv"])
@pytest.mark.parametrize("made", ["root", "parquet"])
def test_one_row_per_entry_in_order(given, made, model, tmp_path):
    columns, out = events(), tmp_path / f"out.{made}"
    summary = run([model], [write(tmp_path / f"in.{given}", columns)], out, keep=["event"])
    result = read(out)
    assert result.fields == ["trees", "fold", "selected", "event"] == list(summary.columns)
    assert result.trees.to_list() == expected("trees", columns).tolist()
    assert result.fold.to_list() == folds(columns).tolist()
    assert result.selected.to_list() == (columns["a"] > -1).tolist()
    assert result.event.to_list() == columns["event"].tolist()
    assert (summary.inputs[0].entries, summary.inputs[0].selected) == (N, sum(result.selected))


def test_several_models_in_one_pass(tmp_path, source):
    kinds = ["blend", "decorrelated", "column", "mixture"]
    run([saved(tmp_path, kind) for kind in kinds], [source], tmp_path / "out.parquet")
    result, columns = pd.read_parquet(tmp_path / "out.parquet"), events()
    classes = ["mixture_higgs", "mixture_top", "mixture_zz"]
    assert list(result) == [*kinds, *classes, "fold", "selected"]
    for kind in ("blend", "decorrelated", "mixture"):
        assert (result[kind] == expected(kind, columns)).all()
    assert (result["column"] == columns["m"]).all()
    np.testing.assert_allclose(result[classes].sum(axis=1), 1)


def test_models_that_disagree_get_their_own_fold_and_selection(model, tmp_path, source):
    changes = {"rule": FoldRule(fractions=(0.6, 0.2, 0.2)), "selection": ["c > 0"]}
    other = saved(tmp_path, recipe=RECIPE.model_copy(update=changes))
    with pytest.raises(InputError, match="two models are called 'trees'"):
        run([model, other], [source], tmp_path / "out.parquet")
    summary = run([model, other], [source], tmp_path / "out.parquet", names=["x", "y"])
    result = pd.read_parquet(tmp_path / "out.parquet")
    assert list(result) == ["x", "y", "x_fold", "y_fold", "x_selected", "y_selected"]
    assert (result.y == expected("trees", events(), fold=np.zeros(N, int))).all()
    np.testing.assert_allclose(np.bincount(result.y_fold) / N, [0.6, 0.2, 0.2], atol=0.05)
    assert (result.y_selected == (events()["c"] > 0)).all()
    assert "2 test" in summary.columns["y_fold"]
    counts = {"x": result.x_selected.sum(), "y": result.y_selected.sum()}
    assert (summary.inputs[0].selected, summary.inputs[0].selected_by_model) == (None, counts)
    assert view(summary)[0].rows[0][2:4] == list(counts.values())


def test_log_ratio_is_finite_where_the_score_rounds_to_one(tmp_path, source):
    steep = builders.model("linear")
    steep = replace(steep, folds=tuple(replace(fold, slope=50.0) for fold in steep.folds))
    save_model(steep, tmp_path / "steep.hepclass", np.zeros((1, 4)))
    run([tmp_path / "steep.hepclass"], [source], tmp_path / "out.parquet", log_ratio=True)
    result = pd.read_parquet(tmp_path / "out.parquet")
    assert (result.linear == 1).any()
    assert np.isfinite(result.linear_log_ratio).all()
    middle = result[result.linear.between(0.01, 0.99)]
    np.testing.assert_allclose(middle.linear_log_ratio, np.log(middle.linear / (1 - middle.linear)))


@pytest.mark.parametrize("kind", ["decorrelated", "column"])
def test_an_uncalibrated_model_gives_no_log_ratio(kind, tmp_path, source):
    with pytest.raises(InputError, match="no likelihood ratio"):
        run([saved(tmp_path, kind)], [source], tmp_path / "out.root", log_ratio=True)


def test_a_variation_keeps_the_nominal_folds_even_when_features_are_the_identity(tmp_path, source):
    model = saved(tmp_path, recipe=RECIPE.model_copy(update={"event_id": []}))
    run([model], [source], tmp_path / "up.parquet", rename={"a": "a_up"}, keep=["a"])
    result, columns = pd.read_parquet(tmp_path / "up.parquet"), events()
    fold = RECIPE.rule.fold_of(identity(columns[name] for name in "abcd"))
    assert (result.fold == fold).all()
    assert (result.trees == expected("trees", columns | {"a": columns["a_up"]}, fold=fold)).all()
    assert (result.selected == (columns["a_up"] > -1)).all()
    np.testing.assert_array_equal(result.a, columns["a"])


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"rename": {"A": "a_up"}}, "would change nothing.*Did you mean 'a'"),
        ({"rename": {"event": "run"}}, "would change nothing"),
        ({"rename": {"a": "a_upp"}}, "no column 'a_upp'.*'a_up'"),
        ({"keep": ["evnt"]}, "no column 'evnt' to keep.*'event'"),
        ({"keep": ["run"], "names": ["run"]}, "two output columns"),
        ({"names": ["fold"]}, "two output columns"),
        ({"names": ["x", "y"]}, "once for each model"),
        ({"sample": "top"}, "has no sample"),
        ({"file_format": "root"}, "contradicts"),
        ({"output_tree": "t"}, "no ROOT file"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, fault, model, source, tmp_path):
    with pytest.raises(InputError, match=fault):
        run([model], [source], tmp_path / "out.parquet", **options)
    assert sorted(tmp_path.iterdir()) == [source, model]


@pytest.mark.parametrize("column", ["event", "d"])
def test_a_missing_column_is_an_error_that_leaves_the_old_output(column, model, source, tmp_path):
    out = tmp_path / "out.root"
    run([model], [source], out)
    before = out.read_bytes()
    lacking = write(tmp_path / "lacking.root", {k: v for k, v in events().items() if k != column})
    with pytest.raises(InputError, match=f"lacking.root:Events has no column '{column}'"):
        run([model], [source, lacking], out)
    assert out.read_bytes() == before
    assert not list(tmp_path.glob(".*"))


def test_the_selection_can_be_left_out(tmp_path, source):
    model = saved(tmp_path, recipe=RECIPE.model_copy(update={"selection": ["truth == 1"]}))
    with pytest.raises(InputError, match="no column 'truth'"):
        run([model], [source], tmp_path / "out.root")
    summary = run([model], [source], tmp_path / "out.root", selection=False)
    assert read(tmp_path / "out.root").fields == ["trees", "fold"]
    assert summary.inputs[0].selected is None


def test_only_events_that_fail_the_selection_may_be_unscorable(tmp_path):
    rule = FoldRule(n_folds=2, expression="k")
    model = saved(tmp_path, recipe=RECIPE.model_copy(update={"rule": rule}))
    columns = events() | {"k": np.arange(N) % 2}
    wanted = expected("trees", columns, fold=columns["k"])
    columns["a"][[300, 301]], columns["c"][300], columns["k"][301] = -5, -np.inf, 7
    wanted[[300, 301]] = np.nan
    summary = run([model], [write(tmp_path / "in.parquet", columns)], tmp_path / "out.root")
    np.testing.assert_array_equal(read(tmp_path / "out.root").trees, wanted)
    assert read(tmp_path / "out.root").fold[299:303].to_list() == [1, 0, -1, 0]
    assert "NaN in 2 entries" in summary.warnings[0]
    for entry, fault in ((300, r"in\.parquet.*'c' is infinite in entry 300"), (301, "gives 7")):
        columns["a"][entry] = 0
        with pytest.raises(InputError, match=fault):
            run([model], [write(tmp_path / "in.parquet", columns)], tmp_path / "out.root")


def test_a_sample_must_be_named_only_if_its_aliases_change_the_result(tmp_path, source):
    out, columns = tmp_path / "out.parquet", events()
    cut = RECIPE.model_copy(update={"selection": ["a > 0"], "define": RECIPE.define | {"x": "1"}})
    run([saved(tmp_path, sample_recipes={"cut": cut})], [source], out)
    assert read(out).selected.to_list() == (columns["a"] > -1).tolist()
    other = cut.model_copy(update={"define": {"half": "c / 2"}})
    model = saved(tmp_path, sample_recipes={"cut": cut, "other": other})
    with pytest.raises(InputError, match=r"'other' has its own definition.*--sample"):
        run([model], [source], out)
    run([model], [source], out, sample="other")
    assert read(out).trees.to_list() == expected("trees", columns | {"d": columns["c"]}).tolist()
    assert read(out).selected.to_list() == (columns["a"] > 0).tolist()


@pytest.mark.parametrize("suffix", ["root", "parquet"])
def test_kept_columns_stay_exact_across_inputs_of_different_types(suffix, model, tmp_path):
    first, second = events(300), events(300, seed=1)
    first["event"], second["a"] = np.arange(300) + 2**60 + 1, second["a"] + np.float64(1e-12)
    for columns, dtype in ((first, np.float32), (second, np.float64)):
        columns["Jet_pt"] = ak.unflatten(np.arange(300, dtype=dtype), np.arange(300) % 3)
        columns["Jet_tag"] = np.array(["b", "", "μ"] * 100)
    text = {"Jet_tag": ak.Array(first["Jet_tag"].tolist())}
    inputs = [write(tmp_path / "1.root", first | text), write(tmp_path / "2.parquet", second)]
    run([model], inputs, tmp_path / f"out.{suffix}", keep=["event", "a", "Jet_*"])
    result = read(tmp_path / f"out.{suffix}")
    for name in ("event", "Jet_pt", "Jet_tag"):
        assert result[name].to_list() == ak.to_list(first[name]) + ak.to_list(second[name])
    np.testing.assert_array_equal(result.a.to_numpy(), np.r_[first["a"], second["a"]])


def test_lists_of_lists_are_kept_in_parquet_and_refused_in_root(model, tmp_path):
    tracks = ak.Array([[[1] * (i % 3), [i]][: i % 4] for i in range(N)])
    narrow = write(tmp_path / "a.parquet", events() | {"tracks": tracks})
    wide = write(tmp_path / "b.parquet", events() | {"tracks": tracks + 0.5})
    run([model], [narrow, wide], out := tmp_path / "out.parquet", keep=["tracks"])
    assert read(out).tracks.to_list() == tracks.to_list() + (tracks + 0.5).to_list()
    with pytest.raises(InputError, match="'tracks' holds lists of lists"):
        run([model], [narrow], tmp_path / "out.root", keep=["tracks"])
    assert not (tmp_path / "out.root").exists()


@pytest.mark.parametrize("keep", [["jet", "njet"], ["njet", "jet"]])
def test_a_column_named_like_a_counter_must_be_one_in_root(keep, model, tmp_path):
    jet = ak.Array([[0.5] * (i % 3) for i in range(N)])
    columns, out = events() | {"jet": jet, "njet": np.arange(N) % 3}, tmp_path / "out.root"
    run([model], [write(tmp_path / "a.parquet", columns)], out, keep=keep)
    columns["njet"][-1] = 7
    with pytest.raises(InputError, match="'njet' must be the length of the list 'jet'"):
        run([model], [write(tmp_path / "a.parquet", columns)], out, keep=keep)
    assert read(out).jet.to_list() == jet.to_list()
    assert read(out).njet.to_list() == [i % 3 for i in range(N)]


def test_kept_values_are_never_changed_to_fit(model, source, tmp_path):
    negative = write(tmp_path / "negative.parquet", events() | {"event": -np.arange(N)})
    with pytest.raises(InputError, match="'event' changes its type"):
        run([model], [source, negative], tmp_path / "out.root", keep=["event"])


def test_a_kept_integer_with_a_late_gap_becomes_a_float(model, tmp_path):
    late = write(tmp_path / "late.parquet", events() | {"n": [*range(N - 1), None]})
    run([model], [late], tmp_path / "out.root", keep=["n"])
    np.testing.assert_array_equal(read(tmp_path / "out.root").n, [*range(N - 1), np.nan])


def test_a_folder_gets_one_file_for_each_input_and_none_collide(model, tmp_path):
    names = ["a/x.root", "b/x.root", "b/x.csv", "b/x.parquet", "empty.root", "t.root:u", "t.root:v"]
    inputs = [events(0 if "empty" in name else 20, seed) for seed, name in enumerate(names)]
    for name, columns in zip(names, inputs, strict=True):
        file, _, tree = name.partition(":")
        write(tmp_path / "in" / file, columns, tree=tree or "Events")
    out = tmp_path / "out"
    for _ in range(2):
        summary = run([model], [f"{tmp_path}/in/{name}" for name in names], out, keep=["run"])
    made = [os.path.relpath(each.output, out) for each in summary.inputs]
    assert made == [
        *("a/x.root", "b/x.root", "b/x.csv.parquet", "b/x.parquet.parquet"),
        *("empty.root", "t.u.root", "t.v.root"),
    ]
    for name, columns in zip(made, inputs, strict=True):
        assert read(out / name).trees.to_list() == expected("trees", columns).tolist()
        assert read(out / name).run.to_list() == columns["run"].tolist()


def test_separate_jobs_cannot_replace_each_others_output(model, tmp_path):
    first, second = (write(tmp_path / name / "x.root", events(9)) for name in "ab")
    run([model], [first], tmp_path / "out", file_format="parquet")
    with pytest.raises(InputError, match=r"x\.parquet holds the scores of another input"):
        run([model], [second], tmp_path / "out", file_format="parquet")


@pytest.mark.parametrize("suffix", ["root", "parquet"])
def test_only_its_own_output_is_ever_replaced(suffix, model, tmp_path):
    source, own = write(tmp_path / f"in.{suffix}", events(9)), tmp_path / f"own.{suffix}"
    run([model], [source], own)
    run([model], [source], own, keep=["*"])
    link, copy, text = (tmp_path / f"{name}.{suffix}" for name in ("link", "copy", "text"))
    link.symlink_to(source)
    copy.write_bytes(own.read_bytes())
    text.write_text("notes")
    foreign = write(tmp_path / f"foreign.{suffix}", events(9))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for given, out in ((source, source), (source, link), (source, tmp_path), (own, own)):
        with pytest.raises(InputError, match="is also an input"):
            run([model], [given], out)
    for out in (copy, text, foreign):
        with pytest.raises(InputError, match="did not write it"):
            run([model], [source], out)
    for out in (model, tmp_path / "out.csv", text / "out.root"):
        with pytest.raises(InputError, match="folder"):
            run([model], [source], out)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_command_works_without_the_training_libraries(model, tmp_path):
    write(tmp_path / "in.root", events(), tree="other")
    source = write(tmp_path / "in.root", columns := events(seed=1))
    options = "--tree Events --keep run,event --log-ratio --rename a=a_up --name up --output-tree t"
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    out = tmp_path / "out.root"
    done = hepclass("apply", model, source, "-o", out, *options.split(), env=environment)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"sklearn", "xgboost", "pandas", "matplotlib"}
    assert "up_log_ratio" in done.stdout
    with uproot.open(out) as file:
        assert file["t"].keys() == ["up", "up_log_ratio", "fold", "selected", "run", "event"]
        wanted = expected("trees", columns | {"a": columns["a_up"]})
        assert file["t"]["up"].array().to_list() == wanted.tolist()


def test_features_may_come_from_friends_which_are_never_replaced(tmp_path):
    recipe = RECIPE.model_copy(update={"define": {"half": "far.d / 2"}})
    model, columns = saved(tmp_path, recipe=recipe), events()
    source = write(tmp_path / "in.root", {k: v for k, v in columns.items() if k not in "cd"})
    write(source, {"a": columns["m"], "c": columns["c"]}, tree="near")
    write(tmp_path / "far.parquet", {"a": columns["m"], "d": columns["d"]})
    command = "apply", model, "in.root:Events", "--friend", ":near", "--friend", "far=far.parquet"
    invoke(*command, "-o", "out.root", cwd=tmp_path)
    assert read(tmp_path / "out.root").trees.to_list() == expected("trees", columns).tolist()
    assert "also an input" in invoke(*command, "-o", "far.parquet", cwd=tmp_path, expect=2).stderr


def test_the_command_refuses_a_damaged_model(model, source, tmp_path):
    model.write_bytes(model.read_bytes()[:-100])
    done = invoke("apply", model, source, "-o", tmp_path / "out.root", expect=2)
    assert "is damaged" in done.stderr


class Remote(Executor):
    """Pickles every task, as Dask does, after calling `before`."""

    remote = True

    def __init__(self, before):
        super().__init__(1)
        self.before = before

    def map(self, function, tasks, *, width=None):
        self.before()
        return (pickle.loads(pickle.dumps(partial(function, task)))() for task in tasks)


def test_remote_workers_give_the_same_scores_unless_the_model_changes(model, tmp_path):
    source = write(tmp_path / "in.root", events())
    request = ApplyRequest(models=[model], inputs=[source], output=tmp_path / "o.root", keep=["m"])
    apply(request, Remote(lambda: None), Progress(quiet=True))
    assert read(request.output).trees.to_list() == expected("trees", events()).tolist()
    retrained = saved(tmp_path, seed=1, fingerprint="new").read_bytes()
    with pytest.raises(HepclassError, match="changed while"):
        apply(request, Remote(lambda: model.write_bytes(retrained)), Progress(quiet=True))


def test_a_file_that_appears_during_the_work_is_not_replaced(model, source, tmp_path):
    request = ApplyRequest(models=[model], inputs=[source], output=tmp_path / "out.root")
    with pytest.raises(InputError, match="did not write it"):
        apply(request, Remote(lambda: request.output.write_text("mine")), Progress(quiet=True))
    assert request.output.read_text() == "mine"


@pytest.mark.root
def test_root_attaches_the_output_as_a_friend_of_a_chain(model, tmp_path):
    parts = [events(600, seed) for seed in (0, 1)]
    parts = [each | {"jets": ak.unflatten(each["m"], np.arange(600) % 3)} for each in parts]
    inputs = [write(tmp_path / f"in{index}.root", each) for index, each in enumerate(parts)]
    run([model], inputs, tmp_path / "out.root", keep=["event", "jets"])
    (tmp_path / "check.C").write_text("""void check() {
      TChain chain("Events");
      chain.Add("in0.root");
      chain.Add("in1.root");
      chain.AddFriend("scores", "out.root");
      ROOT::RDataFrame frame(chain);
      auto same = frame.Filter("event == scores.event && All(jets == scores.jets)");
      printf("%llu %.12g\\n", *same.Count(), *same.Filter("selected").Sum<double>("trees"));
    }""")
    command = ["root", "-l", "-b", "-q", "check.C"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    total = sum(expected("trees", each)[each["a"] > -1].sum() for each in parts)
    assert [float(word) for word in done.stdout.split()[-2:]] == pytest.approx([1200, total])
    assert not done.stderr


@pytest.mark.slow
def test_it_works_where_compiled_code_cannot_be_cached(model, source, tmp_path):
    """Files stand where the cache folders would go, which stops even the superuser."""
    install = tmp_path / "install"
    shutil.copytree(
        REPOSITORY / "hepclass", install / "hepclass", ignore=lambda *_: ["__pycache__"]
    )
    for package in install.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    environment = {"PYTHONPATH": str(install), "HOME": str(source)}
    hepclass("apply", model, source, "-o", tmp_path / "out.root", env=environment)
    assert read(tmp_path / "out.root").trees.to_list() == expected("trees", events()).tolist()
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_weights_of_another_command_are_not_replaced(model, source, tmp_path):
    template, out = {"signal_sweight": np.empty(0)}, tmp_path / "weights.parquet"
    with open_writer(out, template, tree="events", mark={"sweights": list(template)}) as append:
        append({"signal_sweight": np.ones(3)})
    before = out.read_bytes()
    with pytest.raises(InputError, match="did not write it"):
        run([model], [source], out)
    assert out.read_bytes() == before
