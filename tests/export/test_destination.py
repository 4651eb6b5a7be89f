"""An export replaces its own earlier files, and no others."""

import pytest

from hepclass.commands.export.work import export
from hepclass.errors import InputError
from hepclass.folds import FoldRule
from tests.export.runtimes import RECIPE, saved


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_new_export_replaces_the_old_one_and_its_spare_folds(tmp_path):
    out = tmp_path / "out"
    export(saved(tmp_path, "trees"), "xgboost", out / "bdt.json")
    export(saved(tmp_path, "trees"), "cpp", out / "bdt.h")
    before = contents(out)
    two_folds = RECIPE.model_copy(update={"rule": FoldRule(n_folds=2)})
    export(saved(tmp_path, "forest", recipe=two_folds), "xgboost", out / "bdt.json")
    after = contents(out)
    assert before.keys() - after.keys() == {"bdt_fold2.json"}
    assert {name for name in after if after[name] == before[name]} == {
        "bdt.h",
        "bdt_cpp_notes.txt",
        "bdt_cpp_probes.csv",
    }


@pytest.mark.parametrize("name", ["m.h", "m_cpp_probes.csv", "m_cpp_notes.txt"])
@pytest.mark.parametrize("edited", [False, True])
def test_someone_elses_file_or_edit_is_kept(tmp_path, name, edited):
    path, out = saved(tmp_path, "linear"), tmp_path / "out"
    out.mkdir()
    if edited:
        export(path, "cpp", out / "m.h")
    with (out / name).open("a") as file:
        file.write("mine\n")
    before = contents(out)
    with pytest.raises(InputError, match=f"{name} exists"):
        export(path, "cpp", out / "m.h")
    assert contents(out) == before


def test_a_link_is_not_replaced(tmp_path):
    (tmp_path / "m.h").symlink_to(tmp_path / "elsewhere.h")
    with pytest.raises(InputError, match="exists"):
        export(saved(tmp_path, "linear"), "cpp", tmp_path / "m.h")


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("m.onnx", "end in .h"),
        ("linear.hepclass", "end in .h"),
        ("linear.hepclass/m.h", "not a folder"),
    ],
)
def test_an_output_of_the_wrong_kind_is_refused(tmp_path, output, cause):
    with pytest.raises(InputError, match=cause):
        export(saved(tmp_path, "linear"), "cpp", tmp_path / output)
