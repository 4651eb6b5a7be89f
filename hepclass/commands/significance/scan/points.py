"""Fitting one point of a scan. What it finds is kept on disk, so that a killed scan goes on."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hepclass.analysis.collector import Collector
from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import make_plan
from hepclass.analysis.scan import PointAnalysis
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.arrays import Bools, Floats, Ints, blocks
from hepclass.commands.significance.binned import BinnedFit
from hepclass.commands.significance.models import fitted_models
from hepclass.commands.significance.stage import STAGE
from hepclass.commands.significance.summary import SignificanceSummary
from hepclass.config.points import Point
from hepclass.engine.output import STATE, Staging
from hepclass.engine.summary import Result
from hepclass.files import digest, write_text
from hepclass.stats.trials import Response, response

_BLOCK_VALUES = 2**20


def checkpoint_folder(analysis: Analysis) -> Path:
    """What a killed command left is used only if everything is still the same."""
    key, root = analysis.key(STAGE), analysis.output.path(f"{STATE}/scan")
    folder = root / digest([key.fingerprint, next(iter(key.marks))])
    for other in set(root.glob("*")) - {folder}:
        shutil.rmtree(other)
    return folder


class FittedPoint(Result):
    summary: SignificanceSummary
    responses: dict[str, tuple[list[float], dict[str, float]]]
    """By model, the fields of its `Response`."""

    def response(self, model: str) -> Response:
        per_event, per_sigma = self.responses[model]
        return Response(np.array(per_event), per_sigma)


@dataclass(frozen=True)
class PointFits:
    """A folder for each point, with its results, its files and the bins of the background."""

    folder: Path
    parameters: Sequence[NuisanceParameter]
    stems: dict[tuple[str, str], str]
    """Of the files, by model and point."""

    def is_done(self, point: Point) -> bool:
        return self._path(point, "result.json").exists()

    def fit(self, view: PointAnalysis) -> None:
        point, responses = view.point, {}
        shutil.rmtree(self._path(point), ignore_errors=True)
        self._path(point, "files").mkdir(parents=True)
        collector = Collector(view, make_plan(view, self.parameters))
        plan, rows = collector.plan, collector.nominal.rows
        background = np.isin(rows.sample, np.flatnonzero(~plan.among(point.samples)))
        # The simulation's own fluctuation moves the points together, as that of the data does.
        weight = rows.weight[background]
        variance = weight + weight**2 * (plan.settings.mc_statistics != "none")
        variance.astype(np.float32).tofile(self._path(point, "variance"))

        def keep(model: str, counted: Bools, fit: BinnedFit) -> None:
            bins = np.zeros(len(counted), np.uint16)
            bins[counted] = fit.experiment.templates.layout.places(fit.experiment.rows)[0]
            bins[background].tofile(self._path(point, f"bins-{model}"))
            per_event, per_sigma = response(fit.model, (each.name for each in plan.parameters))
            responses[model] = per_event.tolist(), per_sigma

        stems = {model: self.stems[model, point.name] for model in view.model_names}
        summary = fitted_models(collector, Staging(self._path(point)), stems, keep)
        found = FittedPoint(summary=summary, responses=responses)
        write_text(self._path(point, "result.json"), found.model_dump_json())

    def result(self, point: Point) -> FittedPoint:
        return FittedPoint.model_validate_json(self._path(point, "result.json").read_bytes())

    def copy_file(self, point: Point, name: str, staging: Staging) -> None:
        shutil.copyfile(Staging(self._path(point)).path(name), staging.path(name))

    def background_blocks(
        self, model: str, points: Sequence[Point]
    ) -> Iterator[tuple[Floats, list[Ints]]]:
        """As `trials.correlation` takes them."""
        first = self._path(points[0], "variance")
        for rows in blocks(first.stat().st_size // 4, max(_BLOCK_VALUES // len(points), 4096)):
            count = rows.stop - rows.start
            paths = (self._path(point, f"bins-{model}") for point in points)
            yield (
                np.fromfile(first, np.float32, count, offset=4 * rows.start).astype(np.float64),
                [np.fromfile(path, np.uint16, count, offset=2 * rows.start) for path in paths],
            )

    def _path(self, point: Point, name: str = "") -> Path:
        return self.folder / point.label / name
