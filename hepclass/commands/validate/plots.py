"""The plots of `hepclass validate` that are about models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Ints, blocks
from hepclass.commands.validate.input_plots import centres, pages, unit_area
from hepclass.commands.validate.summary import ModelValidation, Overtraining, ValidateSummary
from hepclass.learners.record import LossCurve
from hepclass.metrics.calibration import Comparison
from hepclass.metrics.histograms import even_edges, histogram
from hepclass.metrics.sculpting import Flatness
from hepclass.metrics.weights import pick
from hepclass.render.figure import (
    Axis,
    Bars,
    Figure,
    HeatMap,
    Histogram,
    Layer,
    Line,
    Panel,
    Points,
)

_MODELS_PER_PANEL = 4
_IMPORTANT_FEATURES = 12


class Scores(NamedTuple):
    score: Floats
    signal: Bools
    weight: Floats
    event: Ints | None


@dataclass(frozen=True)
class ModelPlots:
    """One model's share of the figures."""

    scores: Sequence[Panel]
    loss: Sequence[Panel]
    reliability: Comparison | None
    closure: Comparison | None
    sculpting: Sequence[Panel]
    control: Sequence[Panel]


def figures(
    summary: ValidateSummary, models: Mapping[str, ModelPlots], inputs: Sequence[Figure]
) -> list[Figure]:
    plots = list(models.values())
    return [
        *pages(
            "overtraining",
            [panel for each in plots for panel in each.scores],
            section="Training",
            caption="Scores of test events (areas) and of each fold's own training events "
            "(points). The KS tests are made fold by fold.",
        ),
        *pages(
            "loss",
            [panel for each in plots for panel in each.loss],
            section="Training",
            caption="The loss during training, one pair of curves per fold. "
            "Points mark the iterations that are kept.",
        ),
        *pages(
            "folds",
            _fold_panels(summary.models),
            section="Training",
            caption="The AUC of each fold's model on its own test events.",
        ),
        *pages(
            "calibration",
            _calibration_panels(models),
            section="Calibration",
            caption="Test events, with equal total weight in both classes. "
            "A calibrated score lies on the diagonal.",
        ),
        *inputs,
        *pages(
            "importance",
            _importance_panels(summary.models),
            section="Inputs",
            caption="The test AUC that is lost when one feature is shuffled.",
        ),
        *pages(
            "sculpting",
            [panel for each in plots for panel in each.sculpting],
            section="Sculpting",
            caption="The background efficiency of cuts on the score, in bins of equal background "
            "yield. A cut that keeps the shape follows its dotted line.",
        ),
        *pages(
            "control",
            sorted((panel for each in plots for panel in each.control), key=_shows_a_feature),
            section="Control categories",
            caption="Data against the simulated background, scaled to the data, for the score and "
            "the inputs that agree least. Errors are statistical.",
            data=True,
        ),
        *pages(
            "confusion",
            _confusion_panels(summary.models),
            section="Classes",
            caption="The share of each true class that has its largest score in each class.",
        ),
    ]


def _shows_a_feature(panel: Panel) -> bool:
    return panel.x.feature is not None


def score_panel(
    model: str, test: Scores, train: Scores | None = None, result: Overtraining | None = None
) -> Panel:
    fewest = min(np.count_nonzero(test.signal), np.count_nonzero(~test.signal))
    bins = int(np.clip(np.sqrt(fewest) / 1.5, 10, 30))
    edges = np.linspace(0, 1, bins + 1) if train else even_edges(test.score, bins)

    def shape(scores: Scores, role: str) -> tuple[Floats, Floats]:
        own = scores.signal == (role == "signal")
        return unit_area(
            histogram(scores.score[own], scores.weight[own], edges, pick(scores.event, own))
        )

    layers: list[Layer] = []
    for role in ("signal", "background"):
        label = role.capitalize() + (", test" if train else "")
        values, error = shape(test, role)
        layers.append(Histogram(edges, values, error=error, filled=True, color=role, label=label))
        if train:
            values, error = shape(train, role)
            label = f"{role.capitalize()}, training"
            layers.append(Points(centres(edges), values, error=error, color=role, label=label))
    notes = []
    if result:
        notes = [
            f"KS p, signal: {_short(result.ks_p_signal)}",
            f"KS p, background: {_short(result.ks_p_background)}",
        ]
    y = Axis("Fraction of events", log=True)
    return Panel(Axis("Score", limits=(edges[0], edges[-1])), y, layers, title=model, notes=notes)


def _short(p: float) -> str:
    return "< 0.001" if p < 1e-3 else f"{p:.2g}"


def loss_panel(title: str, curves: Sequence[LossCurve]) -> Panel:
    layers: list[Layer] = []
    for curve in curves:
        first = curve is curves[0]
        label = "Training" if first else ""
        layers.append(Line(curve.iterations, curve.train, color=0, dash="dashed", label=label))
        if curve.validation:
            label = "Validation" if first else ""
            layers.append(Line(curve.iterations, curve.validation, color=1, label=label))
    validated = [curve for curve in curves if curve.validation]
    if validated:
        losses = [float(np.interp(c.kept, c.iterations, c.validation)) for c in validated]
        layers.append(Points([c.kept for c in validated], losses, color="data", label="Kept"))
    return Panel(Axis(curves[0].unit.capitalize()), Axis("Loss"), layers, title=title)


def sculpting_panel(model: str, spectator: str, flatness: Flatness) -> Panel:
    # The outer bins reach to the most extreme event, which would squeeze all others.
    finest = max((profile.edges for profile in flatness.profiles), key=len)
    inner = finest[-2] - finest[1]
    low, high = finest[0], finest[-1]
    if inner > 0:
        low, high = max(low, finest[1] - inner / 4), min(high, finest[-2] + inner / 4)
    layers: list[Layer] = []
    for color, profile in enumerate(flatness.profiles):
        edges = profile.edges.clip(low, high)
        layers += [
            Line([low, high], [profile.overall] * 2, color=color, dash="dotted"),
            Points(
                centres(edges),
                profile.efficiency,
                error=profile.error,
                x_error=np.diff(edges) / 2,
                color=color,
                label=f"Keeps {100 * profile.overall:.2g}%",
            ),
        ]
    return Panel(
        Axis(feature=spectator),
        Axis("Background efficiency", log=True),
        layers,
        title=model,
        notes=[f"Dependence {flatness.dependence:.3f}", f"(floor {flatness.floor:.3f})"],
    )


def _fold_panels(models: Mapping[str, ModelValidation]) -> list[Panel]:
    layers, ticks = [], set()
    for color, (name, model) in enumerate(models.items()):
        folds = model.overtraining.folds if model.overtraining else []
        if len(folds) < 2:
            continue
        ticks |= {fold.fold for fold in folds}
        offset = 0.5 * ((color + 0.5) / len(models) - 0.5)
        layers.append(
            Points(
                [fold.fold + offset for fold in folds],
                [fold.test_auc for fold in folds],
                error=[fold.test_auc_error for fold in folds],
                color=color,
                label=name,
            )
        )
    x = Axis("Fold", ticks=[(fold, str(fold)) for fold in sorted(ticks)[:: len(ticks) // 12 + 1]])
    return [Panel(x, Axis("Test AUC"), layers)] if layers else []


def _calibration_panels(models: Mapping[str, ModelPlots]) -> list[Panel]:
    kinds = (
        (
            [each.reliability for each in models.values()],
            Axis("Mean score", limits=(0, 1)),
            Axis("Signal fraction", limits=(0, 1)),
        ),
        (
            [each.closure for each in models.values()],
            Axis("ln[score / (1 − score)]"),
            Axis("ln(S / B)"),
        ),
    )
    panels = []
    for comparisons, x, y in kinds:
        layers = [
            Points(each.predicted, each.measured, error=each.error, color=color, label=name)
            for color, (name, each) in enumerate(zip(models, comparisons, strict=True))
            if each
        ]
        if layers:
            predicted = np.concatenate([each.predicted for each in comparisons if each])
            ends = [min(predicted.min(), 0), max(predicted.max(), 1)]
            diagonal = Line(ends, ends, color="neutral", dash="dotted")
            panels.append(Panel(x, y, [diagonal, *layers]))
    return panels


def _importance_panels(models: Mapping[str, ModelValidation]) -> list[Panel]:
    measured = [
        (c, name, m.importance) for c, (name, m) in enumerate(models.items()) if m.importance
    ]
    panels = []
    for block in blocks(len(measured), _MODELS_PER_PANEL):
        largest: dict[str, float] = {}
        for *_, importance in measured[block]:
            for feature, each in importance.items():
                largest[feature] = max(largest.get(feature, 0), each.auc_drop)
        names = sorted(largest, key=lambda feature: -largest[feature])[:_IMPORTANT_FEATURES]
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
    return panels


def _confusion_panels(models: Mapping[str, ModelValidation]) -> list[Panel]:
    return [
        Panel(
            Axis("Assigned class"),
            Axis("True class"),
            [HeatMap(matrix.classes, matrix.classes, matrix.fraction, label="Share of true class")],
            title=name,
        )
        for name, model in models.items()
        if len((matrix := model.confusion).classes) > 2
    ]
