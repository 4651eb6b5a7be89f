"""Rows of one event count once."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import analyses
from tests.significance_toys import COLUMN, refusal, result_of, seeded, simple


def with_copies(toy, copies):
    for table in toy.tables.values():
        n = len(table["x"])
        table |= {"x": np.repeat(table["x"], copies), "event": np.repeat(np.arange(n), copies)}
        table["run"] = np.ones(n * copies, dtype=int)
    toy.samples["s"]["yield"] *= copies
    return toy


@pytest.mark.parametrize(
    "overrides", [(), ("data.event_id=[]",), ("significance.candidates=best",)]
)
def test_copies_of_each_row_change_nothing(tmp_path, overrides):
    plain = result_of(simple(scale=0.5), tmp_path)
    copied = result_of(with_copies(simple(scale=0.5), 3), tmp_path, *overrides)
    assert copied.expected_z == pytest.approx(plain.expected_z)
    assert (plain.dropped_rows, copied.dropped_rows) == ({}, {"s": 8000, "b": 16_000})


def test_a_trained_model_needs_the_id_to_keep_candidates_in_one_fold(tmp_path):
    toy = analyses.twin_candidates(seeded())
    toy.model = analyses.FISHER
    assert "`event_id: [event]`" in refusal(toy, tmp_path, "data.event_id=[]")


def test_an_event_number_alone_cannot_join_rows_of_data_that_lie_apart(tmp_path):
    toy = analyses.twin_candidates(seeded())
    order = seeded().permutation(len(toy.tables["data"]["x"]))
    toy.tables["data"] = {name: values[order] for name, values in toy.tables["data"].items()}
    assert "Set `data.event_id`" in refusal(toy, tmp_path, "data.event_id=[]")


def test_an_id_that_lumps_events_together_is_refused(tmp_path):
    toy = simple(scale=0.5)
    toy.tables["b"]["event"] = np.arange(8000) // 500
    assert "does not identify an event" in refusal(toy, tmp_path)


def test_ids_that_restart_are_other_events_in_simulation_but_not_in_data(tmp_path):
    toy = simple(scale=0.5)
    toy.tables["b"]["event"] = np.arange(8000) % 1000
    toy.tables["data"] = {"x": seeded(1).normal(0, 1, 3000), "event": np.arange(3000) % 1000}
    toy.samples["data"] = {"role": "data"}
    result = result_of(toy, tmp_path, unblind=True)
    assert result.dropped_rows == {"data": 2000}
    assert result.counting.no_classifier.background == pytest.approx(4000)


@pytest.mark.parametrize("choice", ["random", "best"])
@pytest.mark.parametrize("split", ["{folds: 5}", "{train: 0.4, validation: 0.3, test: 0.3}"])
def test_the_choice_comes_before_window_and_sidebands(tmp_path, choice, split):
    toy = analyses.sidebands(seeded(), candidates=3, choice=choice, model=COLUMN)
    data = pd.DataFrame(toy.tables["data"]).assign(window=lambda f: abs(f.mass - 5280) < 50)
    count = result_of(toy, tmp_path, f"split={split}", unblind=True).counting.no_classifier
    assert count.observed_events == pytest.approx(count.background, rel=0.1)
    if choice == "best":
        assert count.observed_events == data.window[data.groupby("event").x.idxmax()].sum()
    if "folds" in split:
        assert count.observed_events + 4 * count.background == data.event.nunique()
        blind = result_of(toy, tmp_path).counting.no_classifier
        assert 4 * blind.background == data.event[~data.window].nunique()


def test_a_signal_loses_to_its_rows_in_the_sidebands_as_data_would(tmp_path):
    toy = analyses.sidebands(seeded(), model=COLUMN)
    signal = toy.tables["s"]
    signal["event"] = np.arange(5000) // 2
    signal["mass"] = np.where(np.arange(5000) % 2, 5400.0, 5280.0)
    null = {"same": {"up": {"columns": {"y": "y"}}}}
    result = result_of(toy, tmp_path, systematics=null)
    assert result.counting.no_classifier.signal == pytest.approx(50, rel=0.07)
    assert not result.variations


def test_the_random_choice_ignores_the_score_and_the_order_of_the_rows(tmp_path):
    toy = simple(scale=0.5)
    toy.tables["b"] = {"x": np.tile([3.0, 0.0, -3.0], 3000), "event": np.arange(9000) // 3}
    region = result_of(toy, tmp_path, bins=[-9, -1, 1, 9]).regions["signal_region"]
    assert region.prefit.background["b"] == pytest.approx([500] * 3, rel=0.1)
