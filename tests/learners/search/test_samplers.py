import math

import numpy as np
import pytest
from pydantic import ValidationError

from hepclass.config.models import XGBoostSettings
from hepclass.config.search import SearchSettings, with_values
from hepclass.errors import InputError
from hepclass.learners.search.samplers import explore


def proposals(loss=lambda values: 0.0, *, seed=1, **search):
    tried = []

    def losses(batch):
        tried.extend(batch)
        return [loss(values) for values in batch]

    explore(SearchSettings.model_validate(search), seed, losses)
    return tried


def test_a_grid_is_the_product_of_its_lists_and_ranges():
    tried = proposals(b=[[8], [8, 4]], a={"low": 1, "high": 100, "log": True, "points": 3})
    assert tried == [{"a": a, "b": b} for a in (1, 10, 100) for b in ([8], [8, 4])]


def test_an_enormous_grid_is_refused():
    with pytest.raises(InputError, match="100000 trials"):
        proposals(**{name: list(range(10)) for name in "abcde"})


def test_random_draws_are_distinct_seeded_and_even_in_the_logarithm():
    search = {"a": {"low": 1e-4, "high": 1.0, "log": True}, "n": {"low": 1, "high": 3}}
    tried = proposals(method="random", trials=900, **search)
    assert tried == proposals(method="random", trials=900, **search)
    assert tried != proposals(method="random", trials=900, seed=2, **search)
    assert len({repr(values) for values in tried}) == 900
    decades = np.bincount([int(-math.log10(values["a"])) for values in tried])[:4]
    assert decades == pytest.approx([225] * 4, abs=45)
    assert np.bincount([values["n"] for values in tried])[1:] == pytest.approx([300] * 3, abs=50)


def test_random_stops_when_the_space_is_exhausted():
    assert len(proposals(method="random", trials=20, a=[1, 2], b=[True, False])) == 4


def test_tpe_closes_in_on_a_known_minimum_despite_failures():
    def loss(values):
        return math.nan if values["x"] > 0.9 else (values["x"] - 0.3) ** 2 + len(values["sizes"])

    search = {"method": "tpe", "trials": 41, "x": {"low": 0, "high": 1.0}, "sizes": [[4], [4, 4]]}
    tried = proposals(loss, **search)
    assert len(tried) == 41
    assert tried == proposals(loss, **search)
    assert np.median([abs(values["x"] - 0.3) for values in tried[-15:]]) < 0.12  # 0.25 at random
    assert sum(values["sizes"] == [4] for values in tried[-15:]) > 10


@pytest.mark.parametrize(
    ("search", "complaint"),
    [
        ({"method": "tpe"}, "name a setting"),
        ({"a": [1], "trails": 5}, "method, trials, metric and folds"),
        ({"a": []}, "at least 1"),
        ({"a": {"low": 2, "high": 1}}, "below"),
        ({"a": {"low": 0, "high": 1.0, "log": True}}, "positive"),
        ({"a": [1], "trials": 5}, "grid tries every"),
    ],
)
def test_bad_searches_are_refused(search, complaint):
    with pytest.raises(ValidationError, match=complaint):
        SearchSettings.model_validate(search)


@pytest.mark.parametrize(
    ("search", "complaint"),
    [
        ({"max_dept": [1]}, "Did you mean 'max_depth'"),
        ({"learning_rate": [0.1, -1]}, "learning_rate cannot be -1"),
        ({"max_depth": {"low": 1.0, "high": 6.0}}, "whole numbers"),
    ],
)
def test_a_search_is_checked_against_its_model(search, complaint):
    with pytest.raises(ValueError, match=complaint):
        SearchSettings.model_validate(search).check(XGBoostSettings())


def test_values_replace_the_search_and_keep_the_rest():
    model = XGBoostSettings(n_estimators=7, search={"max_depth": [2, 3]})
    assert with_values(model, {"max_depth": 3}) == XGBoostSettings(n_estimators=7, max_depth=3)
