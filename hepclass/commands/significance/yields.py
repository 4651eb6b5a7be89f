"""One region of a prediction, as the summary has it: by the groups that are shown."""

from collections.abc import Sequence

import numpy as np

from hepclass.arrays import Bools
from hepclass.commands.significance.summary import RegionYields
from hepclass.stats.predictions import Prediction


def region_yields(
    prediction: Prediction, bins: slice, groups: Sequence[str], signal: Bools, *, fitted: bool
) -> RegionYields:
    """`groups` and `signal` have an entry for each process of the prediction."""
    members = {name: np.array(groups) == name for name in dict.fromkeys(groups)}
    sums = np.array([*members.values(), signal, ~signal, ~signal | fitted])
    *own, of_signal, of_background, total = prediction.errors(sums, bins).tolist()
    signals, backgrounds = (
        {
            name: prediction.yields[rows & role, bins].sum(axis=0).tolist()
            for name, rows in members.items()
            if (rows & role).any()
        }
        for role in (signal, ~signal)
    )
    return RegionYields(
        signal=signals,
        background=backgrounds,
        error=total[:-1],
        total_error=total[-1],
        process_errors=dict(zip(members, own, strict=True)),
        signal_error=of_signal,
        background_error=of_background,
    )
