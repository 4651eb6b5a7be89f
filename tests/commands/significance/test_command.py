"""`hepclass significance` on the command line: the calculator, and public data."""

import math

import pytest
import yaml

from hepclass.commands.significance.calculator import work as calculator
from hepclass.errors import InputError
from tests.support import REPOSITORY, invoke, invoke_json, toy_analysis


def test_calculator():
    counts = ("--signal", 5, "--background", 0.5, "--background-error", 0.25)
    answer = invoke_json("significance", *counts)
    assert (answer["z_asimov"], answer["z_bi"]) == pytest.approx(
        (3.489953347, 3.227309983), abs=1e-6
    )
    assert "p" not in answer
    assert "s_over_sqrt_b" in answer["misleading"]
    far = invoke("significance", "--background", 100, "--observed", 700).stdout
    assert "39.028" in far
    assert "1.79142e-333" in far
    assert invoke_json("significance", "--p", 2.8665157e-7)["z"] == pytest.approx(5, abs=1e-6)


def test_calculator_edges():
    assert calculator.from_z(3).p == pytest.approx(1.349898e-3)
    assert calculator.from_counts(1e4, signal=10).misleading == {}
    nothing = calculator.from_counts(2, signal=0, observed=0)
    assert (nothing.p, nothing.z, nothing.z_asimov) == (1, -math.inf, 0)
    for background, options in [
        (0, {"signal": 1}),
        (1, {"signal": -1}),
        (1, {"observed": math.nan}),
        (1, {}),
    ]:
        with pytest.raises(InputError):
            calculator.from_counts(background, **options)


@pytest.mark.parametrize(
    "arguments",
    [("--signal", 3), ("--p", 0.1, "--z", 2), ("x.yaml", "--signal", 1), ("--z", 1, "--unblind")],
)
def test_options_that_cannot_apply_are_refused(arguments):
    assert invoke("significance", *arguments, expect=2).stderr.startswith("error: ")


def test_toys_plots_and_blinding_after_an_unblinded_run(tmp_path):
    config = toy_analysis(tmp_path, significance={"systematics": {"k": {"norm": 0.1}}})
    assert "hepclass train" in invoke("significance", config, expect=2).stderr
    invoke("train", config)
    opened = invoke("significance", config, "--unblind", "--toys", 500)
    assert "Observed Z" in opened.stdout
    assert "Background-only toys" in opened.stdout
    assert "Warning" not in opened.stderr
    plots = tmp_path / "out/significance/plots"
    drawn = {path.stem for path in plots.glob("*.png")}
    assert {"prefit_fisher", "postfit_fisher", "toys", "cut_scan", "power", "limits"} <= drawn
    blind = invoke_json("significance", config, "--no-plots")
    assert "observed" not in str(blind)
    assert not list(plots.glob("*"))


def test_the_higgs_window_in_cms_open_data(shared, tmp_path):
    config = yaml.safe_load((REPOSITORY / "configs/cms_h4l.yaml").read_text())
    config["data"] |= {
        "dir": str(shared / "data/cms_h4l"),
        "selection": "abs(Higgs_mass - 126) < 5",
    }
    config |= {"output": "out", "models": {"mass": {"type": "column", "score": "Higgs_mass"}}}
    path = tmp_path / "h4l.yaml"
    path.write_text(
        yaml.safe_dump(config | {"significance": {"cut": 121, "mc_statistics": "none"}})
    )
    invoke("train", path)
    result = invoke_json("significance", path, "--unblind", "--no-plots")["models"]["mass"]
    count = result["counting"]
    assert (count["signal"], count["background"]) == pytest.approx((2.47, 1.75), abs=0.005)
    assert (count["observed_events"], count["method"], result["method"]) == (5, "exact", "toys")
    assert count["observed_p"] == pytest.approx(0.033, abs=5e-4)
    assert (count["expected_z"], count["asymptotic_z"]) == pytest.approx((1.28, 1.58), abs=0.01)
