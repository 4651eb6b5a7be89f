"""A scan as one ordinary analysis for each point. They share the event store and the models."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from hepclass.analysis.context import Analysis
from hepclass.config.data import DataSettings
from hepclass.config.points import Point
from hepclass.config.schema import COLUMN_SCORE_PREFIX
from hepclass.data.selected import Selected
from hepclass.data.selection import stream_sample
from hepclass.data.spool import spooled
from hepclass.engine.executor import Executor, Lazy
from hepclass.engine.progress import Progress
from hepclass.files import digest
from hepclass.predictors.model import Model
from hepclass.recipe import Recipe

Outcome = TypeVar("Outcome")


@dataclass(frozen=True, kw_only=True)
class PointAnalysis(Analysis):
    """Its config has the signal of one point only, and its models are fixed at that point.

    It runs no stage, and takes the models to be up to date. It can be sent to a worker.
    """

    point: Point
    scan: list[Point]
    models: dict[str, Lazy[Model]]
    """Those that were loaded, before they are fixed. The points of a stage share them."""
    spool: Path | None = None
    """Where the points keep what they read, so that each input is read once for all."""

    def changed(self, **changes: Any) -> Self:
        """Unlike `replace`, it keeps the summary of `split`."""
        view = replace(self, **changes)
        vars(view)["split"] = self.split
        return view


def point_analyses(
    analysis: Analysis, points: Sequence[Point], *, whole: bool = False
) -> Iterator[PointAnalysis]:
    """Unless `whole`, a scanned peak lacks the variables that could show the data's spectrum."""
    config, split = analysis.config, analysis.split
    if split.peak and not whole:
        features = [name for name in split.recipe.features if name not in split.peak.left_out]
        scores = [name for name in split.recipe.spectators if name.startswith(COLUMN_SCORE_PREFIX)]
        split = split.model_copy(update={"recipe": split.recipe.restricted(features, scores)})
    common = {each.name: getattr(analysis, each.name) for each in fields(Analysis)}
    models: dict[str, Lazy[Model]] = {}
    summed = config.significance.model_copy(update={"signals": "sum"})
    for point in points:
        samples = {
            name: own.model_copy(update={"parameters": {}})
            for name, own in config.data.samples.items()
            if own.role != "signal" or name in point.samples
        }
        data = config.data.model_copy(update={"samples": samples})
        changed: dict[str, Any] = {
            "config": config.model_copy(update={"data": data, "significance": summed}),
            "relied_on": {"split": analysis.split_fingerprint},
        }
        view = PointAnalysis(
            **common | changed, point=point, scan=config.data.points, models=models
        )
        kept = {
            key: {name: own for name, own in getattr(split, key).items() if name in samples}
            for key in ("samples", "recipes")
        }
        vars(view)["split"] = split.model_copy(update=kept)
        yield view


def spool_folder(analysis: Analysis, sample: str, *request: object) -> Path | None:
    """Where the points of a scan share some reading. A signal has one point, and needs none."""
    if not isinstance(analysis, PointAnalysis) or sample in analysis.point.samples:
        return None
    return analysis.spool / digest([sample, repr(request)]) if analysis.spool else None


def read_sample(
    analysis: Analysis, data: DataSettings, sample: str, recipe: Recipe, **options: Any
) -> Iterator[Selected]:
    """As `stream_sample`, but once for all points of a scan."""
    options |= {key: sorted(options.get(key, ())) for key in ("extra", "defaulted")}
    read = partial(stream_sample, data, sample, recipe, analysis.executor, **options)
    settings = (data.samples[sample], data.weight, recipe.model_dump_json(), options)
    folder = spool_folder(analysis, sample, settings)
    return spooled(folder, read) if folder else read()


def fixed_at(model: Model, point: Point) -> Model:
    """A `column` model is the same at every point."""
    return model.at(point.values) if model.parameters else model


def central_point(points: Sequence[Point]) -> Point:
    """The trained point in the middle, for what is shown of one point only."""
    trained = [each for each in points if each.trained]
    return trained[len(trained) // 2]


def at_central_point(analysis: Analysis) -> Analysis:
    """The analysis itself, unless it is a scan."""
    points = analysis.config.data.points
    return next(point_analyses(analysis, [central_point(points)])) if points else analysis


def for_each_point(
    analysis: Analysis,
    function: Callable[[PointAnalysis], Outcome],
    label: str,
    *,
    points: Sequence[Point] | None = None,
    spool: Path | None = None,
    whole: bool = False,
) -> list[Outcome]:
    """The points run side by side, each in one thread, so memory is that of a few points."""
    points = analysis.config.data.points if points is None else points
    views = (
        view.changed(executor=Executor(1), progress=Progress(quiet=True), spool=spool)
        for view in point_analyses(analysis, points, whole=whole)
    )
    return list(analysis.progress.track(analysis.executor.map(function, views), label, len(points)))
