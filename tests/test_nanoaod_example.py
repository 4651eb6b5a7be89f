"""configs/nanoaod.yaml runs on the files that its generator writes."""

import json

import numpy as np
import pyhf
import pytest

from benchmarks.fitting import pyhf_z
from configs.nanoaod_files import write_files
from tests.support import REPOSITORY, invoke, invoke_json

CONFIG = REPOSITORY / "configs/nanoaod.yaml"


@pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")
def test_the_search_finds_the_signal_that_its_data_hold(tmp_path):
    assert len(CONFIG.read_text().splitlines()) < 80
    write_files(tmp_path)
    options = [CONFIG, "-o", tmp_path / "out", "--set", f"data.dir={tmp_path}"]
    options += ["--set", "significance.method=asymptotic"]
    invoke("train", *options)
    summary = invoke_json("significance", *options, "--unblind", "--no-plots")
    assert not summary["warnings"]
    result = summary["models"]["bdt"]
    fit = result["observed_fit"]
    assert result["expected_z"] > 3
    assert abs(fit["mu"] - 1) < 2.5 * fit["mu_error"]["total"]
    assert fit["goodness"]["p"] > 0.01
    assert {"experiment", "theory", "fakes"} < fit["mu_error"]["groups"].keys()
    assert {"scale_X", "scale_DY", "scale_top"} < fit["parameters"].keys()
    same_sign = result["validation_regions"]["same_sign"]
    fakes, data = (
        np.sum(each) for each in (same_sign["prefit"]["background"]["fakes"], same_sign["data"])
    )
    assert data == pytest.approx(fakes, abs=3 * np.sqrt(1.25 * fakes))
    workspace = pyhf.Workspace(json.loads((tmp_path / "out" / result["workspace"]).read_text()))
    model = workspace.model()
    assert pyhf_z(model, workspace.data(model)) == pytest.approx(result["observed_z"], abs=0.02)
