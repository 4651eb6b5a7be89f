"""A label that a cut misses only by its spelling, or that is empty."""

import numpy as np
import pytest

from hepclass.errors import InputError
from tests.support import gaussian_columns, split, toy_analysis, write_parquet


def mixed(folder, stray, signal, background, usual=("signal", "Z jets")):
    samples = {
        "s": {"role": "signal", "files": "all.parquet", "selection": signal},
        "b": {"role": "background", "files": "all.parquet", "selection": background},
    }
    config = toy_analysis(folder, data={"samples": samples, "define": {"kind": "label"}})
    labels = np.array([*usual * 50, stray], object if isinstance(stray, str) else float)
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
        ("signal # checked", "label != 'signal'"),
        ("z jets, late", "strstr(label, 'Z jets')"),
        ("Z Jets", "Alt$(label, 'none') == 'Z jets'"),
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
        (
            "Signal",
            "strstr(label, 'signal') || strstr(label, 'Sig')",
            "strstr(label, 'Z')",
            [51, 50],
        ),
        ("zero", "label == 'signal'", "strstr(label, 'Z')", [50, 50]),
        ("top", "label == 'signal'", "label == 'Z jets'", [50, 50]),
    ],
)
def test_a_spelling_that_a_cut_names_is_meant(tmp_path, stray, signal, background, events):
    summary = split(mixed(tmp_path, stray, signal, background))
    assert [sample.events for sample in summary.samples.values()] == events


@pytest.mark.parametrize(("usual", "gap"), [(("s", "b"), ""), ((1, 0), np.nan)])
def test_an_empty_label_is_named_and_the_advice_works(tmp_path, usual, gap):
    signal, background = (f"label {test} {usual[0]!r}" for test in ("==", "!="))
    config = mixed(tmp_path, gap, signal, background, usual)
    with pytest.raises(InputError, match=r"'label' decides .* no value at entry 100") as caught:
        split(config)
    empty, filled = str(caught.value).split("`")[1::2]
    for setting, events in {
        f"data.samples.b.selection={background} || {empty}": [50, 51],
        f"data.samples.b.selection={background} && {filled}": [50, 50],
        "data.selection=event % 1000 < 100": [50, 50],
    }.items():
        assert [sample.events for sample in split(config, setting).samples.values()] == events
