"""Fixtures for all tests. Plain helpers are in `tests/support.py`."""

import os
from pathlib import Path

import pytest

from hepclass.engine.resources import start_pools_with

start_pools_with(1)  # Before NumPy loads, as the command line does.

from tests.support import REPOSITORY, hepclass  # noqa: E402


@pytest.fixture(scope="session")
def shared():
    """The folder with public data and reference values. Only CI insists on it."""
    folder = Path(os.environ.get("HEPCLASS_SHARED", REPOSITORY.parent / "shared"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {folder}")
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A folder in which `hepclass demo .` has run, shared by all workers: copy it to change it."""
    from filelock import FileLock

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "demo"
    with FileLock(f"{folder}.lock"):
        if not (folder / "results/demo/report.html").exists():
            hepclass("demo", folder, "--threads", 2)
    return folder
