"""Start-up stays quick because heavy libraries are imported only when there is work to do."""

import os

from tests.support import hepclass


def imported(*arguments):
    """The top-level packages that a command imports."""
    log = hepclass(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    lines = (line for line in log.splitlines() if line.startswith("import time:"))
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_help_imports_no_heavy_library():
    packages = imported("--help")
    assert "typer" in packages
    assert not packages & {"numpy", "pydantic", "rich", "yaml"}


def test_a_run_with_nothing_to_redo_imports_no_reader_learner_or_plotter(demo):
    packages = imported("run", demo / "demo.yaml")
    assert "pydantic" in packages
    readers = {"awkward", "lark", "pandas", "pyarrow", "uproot"}
    assert not packages & {*readers, "matplotlib", "numba", "scipy", "sklearn", "xgboost"}
