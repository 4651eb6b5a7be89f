import shutil
from pathlib import Path

import pytest

from hepclass.engine.output import OutputFolder
from hepclass.errors import InputError


def writing(**texts):
    def write(staging):
        for name, text in texts.items():
            staging.write_text(f"stage/{name}", text)

    return write


def contents(folder):
    return {path.name: path.read_text() for path in folder.path("stage").iterdir()}


@pytest.fixture
def folder(tmp_path):
    folder = OutputFolder(tmp_path / "out")
    folder.refresh("stage", "old", writing(a="a1", b="b1"))
    return folder


def test_a_current_unit_is_not_rewritten_even_after_a_copy(folder, tmp_path):
    shutil.copytree(folder.root, tmp_path / "moved", copy_function=shutil.copy)
    moved = OutputFolder(tmp_path / "moved")
    moved.refresh("stage", "old", writing(a="other"))
    assert contents(moved) == {"a": "a1", "b": "b1"}


def test_damage_in_a_large_file_is_noticed(folder):
    text = "a" * 20_000_000
    folder.refresh("stage", "new", writing(a=text))
    assert folder.is_current("stage", "new")
    folder.path("stage/a").write_text(f"{text[:9_000_000]}b{text[9_000_001:]}")
    assert not folder.is_current("stage", "new")


def test_a_new_unit_removes_only_its_own_old_files(folder):
    folder.path("stage/notes").write_text("mine")
    folder.refresh("stage", "new", writing(a="a2"))
    assert contents(folder) == {"a": "a2", "notes": "mine"}


def test_a_foreign_file_is_never_replaced(folder):
    folder.path("stage/c").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        folder.refresh("stage", "new", writing(a="a2", c="c2"))
    assert contents(folder) == {"a": "a1", "b": "b1", "c": "mine"}
    assert folder.is_current("stage", "old")


def test_an_edited_file_is_redone_and_the_edit_kept(folder):
    folder.path("stage/a").write_text("a9")
    folder.refresh("stage", "old", writing(a="a1", b="b1"))
    assert contents(folder) == {"a": "a1", "b": "b1", "a.~1~": "a9"}


def test_a_failure_leaves_the_old_unit_whole(folder):
    def run_out_of_space(staging):
        staging.write_text("stage/a", "a2")
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="out cannot be written: No space"):
        folder.refresh("stage", "new", run_out_of_space)
    assert contents(folder) == {"a": "a1", "b": "b1"}
    assert folder.is_current("stage", "old")


@pytest.mark.parametrize("renames", range(4))
@pytest.mark.parametrize("resumed", ["old", "new"])
def test_a_commit_cut_at_any_rename_never_looks_current(folder, monkeypatch, renames, resumed):
    units = {"old": {"a": "a1", "b": "b1"}, "new": {"a": "a2", "c": "c2"}}
    budget, replace = iter(range(renames)), Path.replace

    def replace_until_cut(source, target):
        if next(budget, None) is None:
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_until_cut)
        with pytest.raises(KeyboardInterrupt):
            folder.refresh("stage", "new", writing(**units["new"]))
    assert folder.is_current("stage", "old") == (renames == 0)
    assert not folder.is_current("stage", "new")
    folder.refresh("stage", resumed, writing(**units[resumed]))
    assert contents(folder) == units[resumed]


def test_names_cannot_leave_the_folder(folder):
    with pytest.raises(InputError, match="outside"):
        folder.refresh("stage", "new", lambda staging: staging.write_text("../../x", ""))
