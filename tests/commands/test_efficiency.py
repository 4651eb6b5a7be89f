"""`roc`'s efficiencies against other variables, on a toy whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tests.support import invoke, invoke_json, rewrite, toy_analysis

SAMPLES = {
    "sig": {"role": "signal", "files": "sig.parquet", "yield": 20},
    "bkg": {"role": "background", "files": "bkg.parquet", "yield": 500},
    "top": {"role": "background", "files": "top.parquet", "yield": 100},
}
SHIFTS = {"sig": 1.5, "bkg": 0, "top": 0.5}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """The score is x0 + 1 above a mass of 125, and x0 − 1 where x1 is negative."""
    folder = tmp_path_factory.mktemp("efficiency")
    models = {"cut": {"type": "column", "score": "x0 + (mass >= 125) - (x1 < 0)"}}
    path = toy_analysis(
        folder, n=6000, data={"samples": SAMPLES}, models=models, plots={"pdf": False}
    )
    rewrite(folder, "top", 6000, shift=0.5, seed=4, w=lambda c: np.where(c["x2"] > 1.2, -1.0, 1))
    invoke("train", path)
    return path


def test_every_spectator_has_a_table_that_adds_up_to_the_working_points(config):
    model = invoke_json("roc", config, "--no-plots")["models"]["cut"]
    table = pd.read_csv(config.parent / "out/roc/efficiency/cut.csv")
    assert set(table.process) == {"sig", "all background", "bkg", "top"}
    for point in model["at_signal_efficiency"]:
        at_cut = table[table.cut == f"keeps {100 * point['target']:g}% of signal"]
        for process, key in (("sig", "signal"), ("all background", "background")):
            own = at_cut[at_cut.process == process]
            mean = np.average(own.efficiency, weights=own.total_yield)
            assert mean == pytest.approx(point[f"{key}_efficiency"], abs=0.002)


def test_a_map_and_a_profile_follow_the_formula(config):
    given = (
        "{against: [x1, [mass, x1]], bins: {mass: [100, 125, 150], x1: [-9, -1, 0, 9]}, cuts: 1}"
    )
    summary = invoke_json("roc", config, "--set", f"validation.efficiency={given}")
    table = pd.read_csv(config.parent / "out/roc/efficiency_maps/cut.csv")
    table = table[(table.cut == "score ≥ 1") & table.process.isin(SHIFTS)]
    shift = table.process.map(SHIFTS) + (table.x_low == 125) - (table.y_low < 0)
    pulls = (table.efficiency - norm.sf(1 - shift)) / table.error
    assert len(pulls) == 18
    assert 0.5 < np.sqrt(np.mean(pulls**2)) < 1.5
    (profile,) = summary["efficiencies"]
    expected = [norm.sf([0.5, -0.5]).mean()] * 2 + [norm.sf([-0.5, -1.5]).mean()]
    assert profile["efficiency"]["sig"] == pytest.approx(expected, abs=0.04)
    assert (config.parent / "out/roc/plots/efficiency_cut_mass_x1.png").exists()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("against=mas", "Did you mean 'mass'"),
        ("against=[[mass, x0, x1]]", "two different ones"),
        ("bins.mass=[3, 1]", "each larger than the one before"),
    ],
)
def test_mistakes_are_named(config, setting, cause):
    done = invoke("roc", config, "--set", f"validation.efficiency.{setting}", expect=2)
    assert cause in " ".join(done.stderr.split())
