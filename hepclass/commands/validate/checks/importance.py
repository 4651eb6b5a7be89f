"""How much each feature matters to a model: the AUC that is lost when it is shuffled."""

from collections.abc import Iterator, Mapping

import numpy as np

from hepclass.arrays import Floats, Floats32, blocks
from hepclass.commands.validate.check import Check, Outcome
from hepclass.commands.validate.study import Study
from hepclass.engine.summary import Result
from hepclass.metrics.inputs import permutation_importance
from hepclass.render.figure import Axis, Bars, Figure, Panel
from hepclass.render.table import Cell, Measured, Number, Table

_FEWEST_SHUFFLED = 1000
_MOST_PRINTED = 4
_MOST_PLOTTED = 12
_MODELS_PER_PANEL = 4


class Importance(Result):
    auc_drop: float
    auc_drop_error: float
    gain: float | None = None
    """The share of the trees' total gain, averaged over the folds."""


def measure(study: Study) -> Outcome[dict[str, Importance]]:
    by_feature = _importance(study) if study.model.folds else {}
    return Outcome(None, by_feature, by_feature)


def _importance(study: Study) -> dict[str, Importance]:
    """By feature, the most important first."""
    simulation, names = study.simulation, study.events.feature_names
    # Every feature costs one more scoring of the events.
    size = max(2 * simulation.settings.max_events // max(len(names), 10), _FEWEST_SHUFFLED)
    test = simulation.draw(simulation.tested, "importance", size)
    if not test.has_both_classes:
        return {}
    fold, spectator = study.events.fold[test.rows], study.spectator(test.rows)

    def score(features: Floats32) -> Floats:
        return study.model.score(features, fold, spectator, threads=simulation.threads)

    drops = permutation_importance(
        score,
        study.events.features[test.rows],
        test.signal,
        test.weight,
        rng=simulation.rng("shuffle"),
        event=test.event,
    )
    gains = [record.gain for record in study.records if record.gain]
    return {
        name: Importance(
            auc_drop=drop.value,
            auc_drop_error=drop.error,
            gain=float(np.mean([gain.get(name, 0.0) for gain in gains])) if gains else None,
        )
        for name, drop in sorted(zip(names, drops, strict=True), key=lambda each: -each[1].value)
    }


def tables(by_model: Mapping[str, dict[str, Importance]]) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [name, ", ".join(f"{feature} ({each.auc_drop:z.3f})" for feature, each in leading)]
        for name, by_feature in by_model.items()
        if (leading := list(by_feature.items())[:_MOST_PRINTED])
    ]
    columns = ["Model", "Features (AUC lost by shuffling each)"]
    yield Table("What each model relies on most", columns, rows)
    for name, by_feature in by_model.items():
        has_gain = any(each.gain is not None for each in by_feature.values())
        columns = ["Feature", "AUC lost by shuffling", *(["Share of gain"] if has_gain else [])]
        rows = [
            [feature, Measured(each.auc_drop, each.auc_drop_error), Number(each.gain, ".1%")]
            for feature, each in by_feature.items()
        ]
        rows = [row[: len(columns)] for row in rows]
        yield Table(f"Importance: {name}", columns, rows, name=f"importance_{name}", detail=True)


def figures(by_model: Mapping[str, dict[str, Importance]]) -> list[Figure]:
    measured = [(color, name, own) for color, (name, own) in enumerate(by_model.items()) if own]
    panels = []
    for block in blocks(len(measured), _MODELS_PER_PANEL):
        largest: dict[str, float] = {}
        for *_, importance in measured[block]:
            for feature, each in importance.items():
                largest[feature] = max(largest.get(feature, 0), each.auc_drop)
        names = sorted(largest, key=lambda feature: -largest[feature])[:_MOST_PLOTTED]
        bars = [
            Bars(
                names,
                [own[feature].auc_drop if feature in own else None for feature in names],
                error=[
                    own[feature].auc_drop_error if feature in own else None for feature in names
                ],
                color=color,
                label=name,
            )
            for color, name, own in measured[block]
        ]
        panels.append(Panel(Axis("AUC lost by shuffling"), Axis(names_are_features=True), bars))
    caption = "The test AUC that is lost when one feature is shuffled."
    if len({feature for *_, own in measured for feature in own}) > _MOST_PLOTTED:
        caption += f" These are the {_MOST_PLOTTED} most important; the table has all."
    return [Figure("importance", panels, section="Inputs", caption=caption)]


CHECK = Check(
    key="importance",
    result_type=dict[str, Importance],
    measure=measure,
    tables=tables,
    figures=figures,
    has_verdict=False,
)
