import json

import numpy as np
import pandas as pd
import pytest

from hepclass.commands.ftest.points import ftest_table
from hepclass.commands.ftest.request import OrderRule, Spectrum, TableColumns
from hepclass.commands.ftest.spectrum import ftest_spectrum
from hepclass.commands.train.work import train as train_models
from hepclass.data.sources import find_sources
from hepclass.errors import InputError
from tests.support import gaussian_columns, invoke, invoke_json, opened, toy_analysis, write_parquet

X = np.linspace(0, 5, 30)
CUBIC = {"x": X, "y": 2 - X + 0.3 * X**3 + 0.2 * (-1) ** np.arange(30), "sigma": np.full(30, 0.2)}


def on_table(folder, table, *columns, **rule):
    pd.DataFrame(table).to_csv(folder / "t.csv", index=False)
    (source,) = find_sources([folder / "t.csv"])
    return ftest_table(source, TableColumns(*columns), OrderRule(**rule), folder, plots=False)


def test_the_command_picks_the_order_of_a_table_and_plots_it(tmp_path):
    pd.DataFrame(CUBIC).to_csv(tmp_path / "points.csv", index=False)
    result = invoke_json("ftest", "points.csv", cwd=tmp_path)
    assert (result["order"], result["warnings"]) == (3, [])
    expected = np.polyfit(X, CUBIC["y"], 3)[::-1]
    np.testing.assert_allclose(result["fits"][3]["coefficients"], expected)
    folder = tmp_path / "results/points/ftest"
    assert json.loads((folder / "summary.json").read_text()) == result
    assert (folder / "plots/fits.png").read_bytes().startswith(b"\x89PNG")
    assert "config" in invoke("ftest", "points.csv", "--bins", 9, cwd=tmp_path, expect=2).stderr


def test_columns_may_be_odd_names_or_expressions(tmp_path):
    counts = {"m (GeV)": X, "n": 100 + 20 * X}
    summary = on_table(tmp_path, counts, "m (GeV)", "n", "sqrt(n)")
    assert summary.order == 1
    assert summary.fits[1].coefficients == pytest.approx([100, 20])


def test_running_out_of_orders_is_said(tmp_path):
    highest, poor = on_table(tmp_path, CUBIC, max_order=2).warnings
    assert "highest that was tried" in highest
    assert "fits poorly" in poor


@pytest.mark.parametrize(
    ("table", "rule", "fault"),
    [
        (CUBIC | {"sigma": 1.0 * (np.arange(30) != 4)}, {}, "row 5: sigma is 0"),
        (CUBIC | {"y": np.where(X > 0, X, np.nan)}, {}, "row 1: y is nan"),
        ({"x": X, "y": X, "weight": X}, {}, "no column called sigma.*'weight'"),
        (CUBIC, {"alpha": 5}, "between 0 and 1"),
    ],
)
def test_bad_tables_are_refused(table, rule, fault, tmp_path):
    with pytest.raises(InputError, match=fault):
        on_table(tmp_path, table, **rule)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """A background of 500 that rises linearly from mass 100 to 150. Signal and data are flat."""
    path = toy_analysis(tmp_path_factory.mktemp("ftest"))
    mass = 100 + 50 * np.sqrt(np.random.default_rng(5).random(6000))
    background = gaussian_columns(6000, shift=0, seed=2) | {"mass": mass}
    write_parquet(path.with_name("bkg.parquet"), background)
    return path


def on_spectrum(config, **spectrum):
    with opened(config) as analysis:
        return ftest_spectrum(analysis, Spectrum(**spectrum), OrderRule(alpha=0.01))


def test_the_spectrum_is_the_weighted_background_alone_whatever_the_collision_data(config):
    options = "--range 100 150 --bins 40 --alpha 0.01 --no-plots"
    result = invoke_json("ftest", config, *options.split())
    line = result["fits"][1]
    assert (result["order"], result["points"] < 40) == (1, True)
    assert abs(line["coefficients"][1] - 2 * 500 / 50**2) < 3 * line["errors"][1]
    assert 50 * np.polyval(line["coefficients"][::-1], 125) == pytest.approx(500, rel=0.015)
    write_parquet(config.with_name("obs.parquet"), gaussian_columns(9000, shift=3, seed=9))
    assert on_spectrum(config, bins=40, limits=(100, 150)).fits[1].model_dump() == line


def test_a_cut_uses_the_out_of_fold_scores(config):
    with pytest.raises(InputError, match="hepclass train"):
        on_spectrum(config, cut=0.5)
    with opened(config) as analysis:
        train_models(analysis)
    scores = pd.read_parquet(config.parent / "out/scores/fisher.parquet")
    passing = scores.weight[(scores["sample"] == "bkg") & (scores.score >= 0.5)].sum()
    line = on_spectrum(config, cut=0.5, limits=(100, 150), bins=10).fits[1]
    assert 50 * np.polyval(line.coefficients[::-1], 125) == pytest.approx(passing, rel=0.02)


@pytest.mark.parametrize(
    ("spectrum", "fault"),
    [
        ({"spectator": "mas"}, "Did you mean 'mass'"),
        ({"limits": (0, 50)}, "fills only 0 bins"),
        ({"limits": (150, 100)}, "lower first"),
    ],
)
def test_a_spectrum_that_cannot_be_fitted_is_refused(spectrum, fault, config):
    with pytest.raises(InputError, match=fault):
        on_spectrum(config, **spectrum)
