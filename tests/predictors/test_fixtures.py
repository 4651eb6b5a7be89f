"""Model files of every released format must keep their scores for good."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import hepclass
from hepclass.predictors import archive
from tests.predictors.make_fixtures import FIXTURES


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.hepclass")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_stored_model_keeps_its_scores(path):
    events, scores = (pd.read_csv(path.with_name(f"{name}.csv")) for name in ("events", "scores"))
    model = hepclass.load(path)
    middle = {name: sum(ends) / 2 for name, ends in model.parameters.items()}
    np.testing.assert_allclose(
        model.predict(events, parameters=middle), scores[path.stem], atol=1e-6
    )


def test_every_kind_in_the_format_has_a_fixture():
    kinds = set()
    for path in FIXTURES.glob(f"format{archive.FORMAT}*/*.hepclass"):
        with zipfile.ZipFile(path) as members:
            kinds.update(re.findall(r'"kind": "(\w+)"', members.read("model.json").decode()))
    assert kinds == set(archive.KINDS)
