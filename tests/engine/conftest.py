import shutil
import time
from typing import NamedTuple

import pytest

from tests.engine.analyses import EVERYTHING, redone
from tests.support import hepclass, results_in, toy_analysis

MODELS = {
    "bdt": {"type": "xgboost", "n_estimators": 40, "max_depth": 3},
    "fisher": {"type": "fisher"},
}


class Undisturbed(NamedTuple):
    config: object
    results: dict
    seconds: float


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """A toy analysis, and what one run on one thread makes of it."""
    config = toy_analysis(tmp_path_factory.mktemp("batch"), n=4000, models=MODELS)
    start = time.monotonic()
    hepclass("run", config, "--no-plots", "--threads", 1)
    return Undisturbed(config, results_in(config.parent / "out"), time.monotonic() - start)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    models = {"a": {"type": "fisher"}, "b": {"type": "fisher", "features": ["x0", "x1"]}}
    quick = {"split": {"folds": 2}, "significance": {"method": "asymptotic"}}
    config = toy_analysis(tmp_path_factory.mktemp("done"), n=600, models=models, **quick)
    assert redone(config) == EVERYTHING
    return config


@pytest.fixture
def config(finished, tmp_path):
    """A moved copy of the finished analysis."""
    return shutil.copytree(finished.parent, tmp_path / "moved") / finished.name
