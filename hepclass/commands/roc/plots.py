"""The plots of `hepclass roc`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hepclass.commands.roc.summary import ModelRoc, RocSummary
from hepclass.metrics.curve import Curve
from hepclass.render.figure import Axis, Figure, Line, Panel

_MODELS_BY_BACKGROUND, _MOST_POINTS = 3, 6
_EFFICIENCY = (0.0, 1.0)


def figures(
    summary: RocSummary,
    curves: Mapping[str, Curve],
    by_background: Mapping[str, Mapping[str, Curve]],
    by_point: Mapping[str, Mapping[str, Curve]],
) -> list[Figure]:
    labels = {name: f"{name} (AUC {model.auc:.3f})" for name, model in summary.models.items()}
    at = f", at {summary.point}" if summary.point else ""
    if not at and len(summary.models[summary.ranked[0]].signals) > 1:
        at = ", for all signals together"
    labelled = {labels[name]: curve for name, curve in curves.items()}
    result = [
        Figure(
            "roc", [_linear(labelled)], caption=f"ROC curves on test events{at}.", headline=True
        ),
        Figure(
            "rejection",
            [_rejection(labelled)],
            caption=f"Background rejection on test events{at}, with its statistical error. "
            "A curve ends where that error reaches 60%.",
        ),
    ]
    panels = [
        _of_backgrounds(name, summary.models[name], by_background[name])
        for name in summary.ranked[:_MODELS_BY_BACKGROUND]
        if len(by_background[name]) > 1
    ]
    if panels:
        caption = "Rejection of each background"
        caption += (
            f", for the {len(panels)} models of largest AUC." if len(panels) < len(curves) else "."
        )
        result.append(Figure("backgrounds", panels, caption=caption))
    if by_point:
        panels = [_of_points(n, by_point[n]) for n in summary.ranked[:_MODELS_BY_BACKGROUND]]
        caption = "Background rejection along the scan, each point with its own scores."
        result.append(Figure("points", panels, caption=caption))
    return result


def _of_points(name: str, curves: Mapping[str, Curve]) -> Panel:
    shown = np.array([*curves])[np.linspace(0, len(curves) - 1, _MOST_POINTS).round().astype(int)]
    return _rejection({label: curves[label] for label in shown.tolist()}, title=name)


def _of_backgrounds(name: str, model: ModelRoc, curves: Mapping[str, Curve]) -> Panel:
    labelled = {f"{key} (AUC {model.backgrounds[key].auc:.3f})": c for key, c in curves.items()}
    return _rejection(labelled, title=name, processes=list(curves))


def _linear(curves: Mapping[str, Curve]) -> Panel:
    lines = [
        Line(curve.background_efficiency, curve.signal_efficiency, label=label, color=color)
        for color, (label, curve) in enumerate(curves.items())
    ]
    return Panel(
        Axis("Background efficiency", limits=_EFFICIENCY),
        Axis("Signal efficiency", limits=(0.0, 1.02)),
        [*lines, Line(_EFFICIENCY, _EFFICIENCY, color="neutral", dash="dotted")],
    )


def _rejection(
    curves: Mapping[str, Curve], title: str = "", processes: Sequence[str] = ()
) -> Panel:
    lines = []
    for color, (label, curve) in enumerate(curves.items()):
        efficiency, error = curve.background_efficiency, curve.background_efficiency_error
        imprecise = np.flatnonzero(error >= 0.6 * efficiency)
        known = slice(imprecise.max(initial=-1) + 1, None)
        rejection = 1 / efficiency[known]
        band = error[known] * rejection**2
        line = Line(curve.signal_efficiency[known], rejection, error=band, label=label, color=color)
        lines.append(replace(line, process=processes[color]) if processes else line)
    return Panel(
        Axis("Signal efficiency", limits=_EFFICIENCY),
        Axis("Background rejection", log=True, limits=(1.0, None)),
        lines,
        title=title,
    )
