"""Which stages each change redoes."""

import os

import pytest

from hepclass.errors import InputError
from tests.engine.analyses import EVERYTHING, RESULTS, redone
from tests.support import opened, results_in

MODEL_A, MODEL_B = {"fold-0-a", "model-a"}, {"fold-0-b", "model-b"}
AROUND_THE_MODELS = {"split", "validate", "significance", "report"}


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("seed=1", set()),
        ("models.a.negative_weights=signed", set()),
        ("cv.folds=3", set()),
        ("plots.label=Internal", set()),
        ("significance.systematics.xsec={samples: bkg, norm: 0.1}", {"significance", "report"}),
        ("validation.signal_efficiencies=0.8", {"roc", "report"}),
        ("validation.alpha=0.05", {"validate", "report"}),
        ("models.a.degree=2", MODEL_A | RESULTS),
        ("models.c.type=fisher", RESULTS),
        ("seed=2", EVERYTHING - {"split"}),
        ("spectators=[mass, w]", AROUND_THE_MODELS | {"roc"}),
        ("data.define.heavy=mass > 120", AROUND_THE_MODELS),
        ("data.samples.bkg.group=QCD", AROUND_THE_MODELS | {"roc"}),
        ("features=[x0, x1, x2, mass]", EVERYTHING - MODEL_B),
        ("data.define.x2=2 * x1 * x0", EVERYTHING - MODEL_B),
        (
            "data.samples.more={role: signal, files: obs.parquet, train: false}",
            EVERYTHING - {"fold-0-a", "fold-0-b"},
        ),
        ("data.selection=x1 > -2", EVERYTHING),
        ("data.weight=w * w", EVERYTHING),
        ("split.seed=1", EVERYTHING),
    ],
)
def test_a_setting_redoes_exactly_what_depends_on_it(config, override, expected):
    assert redone(config, override) == expected


@pytest.mark.parametrize(("file", "expected"), [("bkg", EVERYTHING), ("obs", AROUND_THE_MODELS)])
def test_a_changed_input(config, file, expected):
    os.utime(config.parent / f"{file}.parquet", (1e9, 1e9))
    assert redone(config) == expected


def test_a_deleted_model_file_is_rebuilt_from_its_folds(config):
    before = results_in(config.parent / "out")
    (config.parent / "out/models/a.hepclass").unlink()
    assert redone(config) == {"model-a"}
    assert results_in(config.parent / "out") == before


@pytest.mark.parametrize("stage", ["roc", "validate", "significance"])
def test_no_stage_uses_or_retrains_an_outdated_model(config, stage):
    with opened(config, "seed=2") as analysis, pytest.raises(InputError, match="hepclass train"):
        analysis.summary(stage)
