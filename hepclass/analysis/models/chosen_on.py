"""Marking settings with the events they were chosen on, and recognising those events later."""

from typing import TYPE_CHECKING

import numpy as np
import yaml

from hepclass.arrays import Bools, Ints
from hepclass.config.models import TrainedSettings
from hepclass.config.search import ChosenOn
from hepclass.data.events import Events
from hepclass.data.store import load_events

if TYPE_CHECKING:
    from hepclass.analysis.context import Analysis

_MARKS = 16
_HEADING = """\
# The best settings of a search. Results quoted with them on the events that they were chosen on
# are too good: `chosen_on` lets hepclass warn of that. Use them on independent events, or keep
# `search:` in the config, and each fold chooses its own settings without its test events.
"""


def chosen_on(events: Events, rows: Ints) -> ChosenOn:
    """The events with the lowest hashes stand for all: any large overlap will hold some of them."""
    lowest = rows[np.argsort(events.identity[rows], kind="stable")[:_MARKS]]
    return ChosenOn(events=len(rows), feature=events.feature_names[0], marks=_marks(events, lowest))


def settings_yaml(name: str, settings: TrainedSettings, chosen: ChosenOn) -> str:
    """A `models` section to paste into a config."""
    given = settings.model_dump(mode="json", exclude_unset=True)
    model = {"type": settings.type} | given | {"chosen_on": chosen.model_dump()}
    section = {"models": {name: model}}
    return _HEADING + yaml.safe_dump(section, sort_keys=False, default_flow_style=None, width=90)


def reuse_warnings(analysis: "Analysis", tested: Bools | None = None) -> list[str]:
    """One for each model that is tested on events which helped to choose its settings.

    `tested` marks those simulated events; by default, the ones that the split tests on.
    """
    return [
        f"The settings of {name!r} were chosen on events that it is now tested on, so its results "
        "are optimistic. Put `search:` back in their place, and each fold chooses its own."
        for name in analysis.model_names
        if (chosen := analysis.config.models[name].chosen_on)
        and _is_tested_on(analysis, chosen, tested)
    ]


def _is_tested_on(analysis: "Analysis", chosen: ChosenOn, tested: Bools | None) -> bool:
    """Another production may reuse the event numbers, so the feature's value must agree too."""
    recipe = analysis.split.recipe
    features = [chosen.feature] if chosen.feature in recipe.features else []
    events = load_events(analysis.store, features=features, spectators=[])
    identities = np.array([int(mark.partition("/")[0], 16) for mark in chosen.marks], np.uint64)
    tested = recipe.rule.tested(events.fold) if tested is None else tested
    rows = np.flatnonzero(np.isin(events.identity, identities) & tested)
    return bool(set(_marks(events, rows)) & set(chosen.marks)) if features else len(rows) > 0


def _marks(events: Events, rows: Ints) -> list[str]:
    values = np.nan_to_num(events.features[rows][:, 0].astype(np.float32), nan=np.inf)
    pairs = zip(events.identity[rows].tolist(), values.view(np.uint32).tolist(), strict=True)
    return [f"{identity:016x}/{bits:08x}" for identity, bits in pairs]
