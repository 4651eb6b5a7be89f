"""The plots of `hepclass explain`: the ranking, beeswarms, and dependence plots."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.commands.explain.rankings import percentiles
from hepclass.commands.explain.summary import MeanShap, ModelExplanation
from hepclass.commands.explain.values import Explained
from hepclass.config.explain import ExplainSettings
from hepclass.metrics.histograms import bin_index, even_edges
from hepclass.predictors.model import Model
from hepclass.render.figure import Axis, Bars, Dots, Figure, Layer, Line, Panel, Reference, paged

_MOST_DOTS = 1200
_PANELS_PER_PAGE = 9
_SWARM_BINS = 80
_PROFILE_BINS = 14
_PROFILE_EVENTS = 10
_SIZE = "Mean |SHAP value|"


@dataclass(frozen=True)
class ShapPlots:
    model: Model
    explained: Explained
    result: ModelExplanation
    settings: ExplainSettings

    def figures(self) -> Iterator[Figure]:
        name, result = self.model.name, self.result
        caption = "How far each feature moves the log likelihood ratio, on average."
        panels = [self._ranking({"": result.features})]
        panels += [self._ranking(parts) for parts in (result.bins, result.classes) if parts]
        yield Figure(f"{name}_ranking", panels, section=name, caption=caption)
        caption = "One dot for each event and feature. Dots to the right push towards {}. "
        caption += "Grey ones have a missing value."
        swarm = [self._beeswarm(0, result.features, "SHAP value")]
        yield Figure(f"{name}_beeswarm", swarm, section=name, caption=caption.format("signal"))
        swarms = [
            self._beeswarm(output, features, f"SHAP value for {label}")
            for output, (label, features) in enumerate(result.classes.items(), 1)
        ]
        caption = caption.format("that class")
        yield Figure(f"{name}_beeswarm_classes", swarms, section=name, caption=caption, columns=2)
        panels = [*map(self._dependence, _leading(result.features, self.settings.dependence_plots))]
        caption = "The SHAP value against the feature. Vertical spread shows interactions."
        figure = Figure(f"{name}_dependence", panels, section=name, caption=caption)
        yield from paged(figure, _PANELS_PER_PAGE)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.model.recipe.features)}

    @cached_property
    def _dots(self) -> Ints:
        """Events in proportion to their weights, in a random order. A dot cannot be negative."""
        weight, random = self.explained.balanced(), np.random.default_rng(0)
        ceiling = max(np.quantile(weight, 0.9), weight.clip(min=0).sum() / _MOST_DOTS)
        return random.permutation(np.flatnonzero(random.random(len(weight)) * ceiling < weight))

    def _ranking(self, parts: Mapping[str, Mapping[str, MeanShap]]) -> Panel:
        names = _leading(self.result.features, self.settings.plotted_features)
        bars = [
            Bars(
                names,
                [features[name].mean_abs for name in names],
                error=[features[name].error for name in names],
                label=label,
            )
            for label, features in parts.items()
        ]
        return Panel(Axis(_SIZE), Axis(names_are_features=True), bars, title=self.model.name)

    def _beeswarm(self, output: int, ranked: Mapping[str, MeanShap], title: str) -> Panel:
        names = _leading(ranked, self.settings.plotted_features)
        columns = [self._columns[name] for name in names]
        values = self.explained.shap.values[self._dots][:, columns, output].T
        width = max(float(np.ptp(values)), 1e-12) / _SWARM_BINS
        heights = [_piled(each, width) - row for row, each in enumerate(values)]
        shades = [percentiles(self.explained.x[self._dots, column]) for column in columns]
        dots = Dots(
            values.ravel().round(5),
            np.concatenate(heights).round(3),
            shade=np.concatenate(shades, dtype=np.float64).round(2),
            label="Feature value",
        )
        ticks = [(-row, name) for row, name in enumerate(names)]
        rows = Axis(ticks=ticks, names_are_features=True, limits=(0.4 - len(names), 0.6))
        ends = values.min() - 2 * width, values.max() + 2 * width
        span = Axis(f"{title} ({self.model.name})", limits=ends)
        return Panel(span, rows, [Reference("x", 0, dash="dotted"), dots])

    def _dependence(self, feature: str) -> Panel:
        explained, column = self.explained, self._columns[feature]
        x, values = explained.x[:, column].astype(np.float64), explained.values[:, column]
        edges, weight = even_edges(x, _PROFILE_BINS), explained.balanced()
        inside = (x >= edges[0]) & (x <= edges[-1])
        layers: list[Layer] = []
        for role in ("background", "signal"):
            shown = self._dots[(inside & (explained.signal == (role == "signal")))[self._dots]]
            layers.append(Dots(x[shown], values[shown].round(5), color=role, label=role.title()))
        index = np.where(inside | np.isnan(x), bin_index(x, edges), len(edges))
        total, squares, moments, sums = (
            np.bincount(index, weight * term, len(edges) + 1).astype(np.float64)
            for term in (1, weight, np.nan_to_num(x), values)
        )
        total[(total <= 0) | (total**2 < _PROFILE_EVENTS * squares)] = np.nan
        centres, means = moments / total, sums / total
        filled = np.flatnonzero(np.isfinite(total[:-2]))
        layers.append(Line(centres[filled], means[filled], color="data", label="Mean"))
        if np.isfinite(means[-2]):
            layers.append(Reference("y", means[-2], label="Mean if missing"))
        offset = self.model.recipe.offsets.get(feature, 0)
        along = Axis(feature=feature, offset=offset, limits=(edges[0], edges[-1]))
        return Panel(along, Axis("SHAP value"), layers, title=self.model.name)


def _leading(ranked: Mapping[str, MeanShap], most: int) -> list[str]:
    """Without the features that the model does not use."""
    return ([name for name, each in ranked.items() if each.mean_abs] or list(ranked))[:most]


def _piled(values: Floats, width: float) -> Floats:
    """Heights within ±0.4: the dots in a bin of this width go above and below in turn."""
    place = np.round(values / width)
    order = np.argsort(place, kind="stable")
    turn = np.empty(len(values))
    turn[order] = np.arange(len(values)) - np.searchsorted(place[order], place[order])
    height = np.ceil(turn / 2) * (2 * (turn % 2) - 1)
    return np.asarray(0.4 * height / max(np.abs(height).max(), 4))
