"""Settings that are refused say why."""

import pytest
from pydantic import TypeAdapter, ValidationError

from hepclass.config.models import Models

MODELS = TypeAdapter(Models)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"type": "xgboost", "booster": "dart"}, "plain trees"),
        ({"type": "xgboost", "booster": "gblinear"}, "plain trees"),
        ({"type": "xgboost", "multi_strategy": "multi_output_tree"}, "one value per leaf"),
        ({"type": "xgboost", "max_dept": 3}, "Did you mean 'max_depth'"),
        ({"type": "xgboost", "n_jobs": 3}, "--threads"),
        ({"type": "xgboost", "eta": 0.1, "learning_rate": 0.2}, "the same setting"),
        ({"type": "mlp", "learning_rate": 0.01}, "learning_rate_init"),
        ({"type": "mlp", "solver": "adagrad", "momentum": 0.5}, "no meaning"),
        ({"type": "logistic", "penalty": "l2", "l1_ratio": 0.5}, "no meaning"),
        ({"type": "bagging", "bootstrap": False, "max_samples": 0.5}, "no meaning"),
        ({"type": "column", "score": "x", "decorrelate": "m"}, "is not trained"),
        ({"type": "blend", "members": ["bdt", "fsher"]}, "Did you mean 'fisher'"),
        ({"type": "blend", "members": ["bdt", {"type": "mlp", "decorrelate": "m"}]}, "itself"),
    ],
)
def test_refusals(model, words):
    with pytest.raises(ValidationError, match=words):
        MODELS.validate_python(
            {"bdt": {"type": "xgboost"}, "fisher": {"type": "fisher"}, "m": model}
        )


def test_aliases_and_named_members_resolve_and_survive_a_round_trip():
    models = MODELS.validate_python(
        {
            "bdt": {"type": "xgboost", "eta": 0.2, "lambda": 3},
            "mix": {"type": "blend", "members": ["bdt", {"type": "mlp"}, {"type": "mlp"}]},
        }
    )
    assert (models["bdt"].learning_rate, models["bdt"].reg_lambda) == (0.2, 3)
    assert list(models["mix"].members) == ["bdt", "mlp", "mlp_3"]
    assert models["mix"].members["bdt"] == models["bdt"]
    assert MODELS.validate_json(MODELS.dump_json(models)) == models
