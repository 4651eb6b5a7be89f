"""A label that a cut misses only by its spelling."""

import numpy as np
import pytest

from hepclass.errors import InputError
from tests.support import gaussian_columns, split, toy_analysis, write_parquet


def mixed(folder, stray, signal, background):
    samples = {
        "s": {"role": "signal", "files": "all.parquet", "selection": signal},
        "b": {"role": "background", "files": "all.parquet", "selection": background},
    }
    config = toy_analysis(folder, data={"samples": samples, "define": {"kind": "label"}})
    labels = np.array(["signal", "Z jets"] * 50 + [stray], object)
    write_parquet(
        folder / "all.parquet", gaussian_columns(101, shift=0, seed=1) | {"label": labels}
    )
    return config


@pytest.mark.parametrize(
    ("stray", "background"),
    [
        ("Signal", "label == 'Z jets'"),
        ("signal ", "label != 'signal'"),
        ("Zjets", "x0 > -9 && 'Z jets' == kind"),
    ],
)
def test_it_is_named(tmp_path, stray, background):
    with pytest.raises(InputError, match=f"'label' is '{stray}' at entry 100"):
        split(mixed(tmp_path, stray, "label == 'signal'", background))


@pytest.mark.parametrize(
    ("stray", "signal", "background", "events"),
    [
        ("Signal", "label == 'signal' || label == 'Signal'", "label == 'Z jets'", [51, 50]),
        ("Signal", "label == 'signal'", "label == 'Z jets' && label != 'Signal'", [50, 50]),
        ("Signal", "label == 'signal'", "label == 'Signal' || label == 'Z jets'", [50, 51]),
        ("top", "label == 'signal'", "label == 'Z jets'", [50, 50]),
    ],
)
def test_a_spelling_that_a_cut_names_is_meant(tmp_path, stray, signal, background, events):
    summary = split(mixed(tmp_path, stray, signal, background))
    assert [sample.events for sample in summary.samples.values()] == events
