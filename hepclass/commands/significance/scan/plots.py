"""Limits, the local p and the efficiency against one parameter, or as maps of two."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hepclass.arrays import Floats
from hepclass.commands.significance.scan_summary import ScanResult
from hepclass.commands.significance.summary import Hypothesis, SignificanceSummary
from hepclass.render.figure import (
    Axis,
    Band,
    Contour,
    Dash,
    Figure,
    Layer,
    Line,
    Panel,
    Reference,
    Surface,
)
from hepclass.stats.tails import p_from_z

_SECTION = "Scan"
# An axis whose ends differ by more than this factor is logarithmic.
_WIDE = 30
_MOST_MARKERS = 40
_LOWEST_P = 1e-300


def scan_figures(summary: SignificanceSummary) -> Iterator[Figure]:
    scans = [
        _ScanPlots(model, result.scan, result.signals, summary.unblinded)
        for model, result in summary.models.items()
        if result.scan and result.signals and result.scan.correlation
    ]
    for each in scans:
        yield from each.figures(headline=each is scans[0])


@dataclass(frozen=True)
class _ScanPlots:
    model: str
    scan: ScanResult
    results: Mapping[str, Hypothesis]
    unblinded: bool

    def figures(self, *, headline: bool) -> Iterator[Figure]:
        is_map, known = len(self.scan.axes) > 1, np.isfinite(self._of("cross_section")).all()
        limits = self._limit_map if is_map else self._limit_bands
        caption = f"Upper limits at 95% CL with {self.model}, interpolated between the points."
        if known:
            yield self._figure("cross_section_limits", limits(in_pb=True), caption, headline)
        yield self._figure(
            f"{self.scan.limit_on}_limits", limits(in_pb=False), caption, headline and not known
        )
        caption = "The local significance of each point. Expected is for its own nominal signal."
        if self.unblinded or self.scan.limit_on == "mu":
            yield self._figure(
                "local_p", self._z_map() if is_map else self._local_p(), caption, headline
            )
        caption = "Each simulated point has its own cut."
        yield self._figure("efficiency", self._efficiency(), caption, data=False)

    def _figure(
        self, name: str, panel: Panel, caption: str, headline: bool = False, data: bool = True
    ) -> Figure:
        return Figure(
            f"scan_{name}_{self.model}",
            [panel],
            caption=caption,
            section=_SECTION,
            data=data and self.unblinded,
            headline=headline,
        )

    def _of(self, field: str) -> Floats:
        return np.array([getattr(each, field) for each in self.scan.points.values()], np.float64)

    def _quoted(self, field: str) -> Floats:
        return np.array([getattr(each, field) for each in self.results.values()], np.float64)

    @property
    def _few(self) -> bool:
        return len(self.results) <= _MOST_MARKERS

    @property
    def _places(self) -> list[Floats]:
        points = self.scan.points.values()
        return [np.array([each.parameters[name] for each in points]) for name in self.scan.axes]

    @property
    def _axes(self) -> list[Axis]:
        return [
            Axis(
                feature=name,
                log=bool(own.max() > _WIDE * own.min() > 0),
                limits=(own.min(), own.max()) if np.ptp(own) else (None, None),
            )
            for name, own in zip(self.scan.axes, self._places, strict=True)
        ]

    def _scale(self, in_pb: bool) -> tuple[Floats, str]:
        """What turns μ into the plotted limit, and the title of that."""
        if in_pb:
            return self._of("cross_section"), "95% CL limit on the cross-section [pb]"
        limited = "μ" if self.scan.limit_on == "mu" else "the signal yield"
        return np.ones(len(self.results)), f"95% CL limit on {limited}"

    def _limit_bands(self, *, in_pb: bool) -> Panel:
        (x,), (scale, title) = self._places, self._scale(in_pb)
        bands = self._of("expected_limits").T * scale
        observed = self._of("observed_limit") * scale
        layers: list[Layer] = [
            *[Line(x, observed, label="Observed", color="data", markers=self._few)]
            * self.unblinded,
            Line(x, bands[2], label="Median expected", color="data", dash="dashed"),
            Band(x, bands[1], bands[3], label="Expected ± 1σ", color="one_sigma"),
            Band(x, bands[0], bands[4], label="Expected ± 2σ", color="two_sigma"),
        ]
        theory = scale if self.scan.limit_on == "mu" else np.nan * scale
        layers += [Line(x, theory, label="Theory", color="signal")] * (self.scan.limit_on == "mu")
        excluded = self.scan.excluded or self.scan.expected_excluded
        label = "Excluded" if self.unblinded else "Expected exclusion"
        # A strip along the bottom, below all curves.
        drawn = np.vstack([bands, observed, theory])
        least, span = np.nanmin(drawn), np.nanmax(drawn) / np.nanmin(drawn)
        floor, top = [least / span**0.1] * 2, [least / span**0.05] * 2
        for place, ends in enumerate(excluded.ranges):
            layers.append(Band(ends, floor, top, label="" if place else label, hatched=True))
        key = "cross_section_limit" if in_pb else None
        y = Axis(title, feature=key, log=True, limits=(floor[0], None))
        return Panel(self._axes[0], y, layers)

    def _limit_map(self, *, in_pb: bool) -> Panel:
        (x, y), (scale, title) = self._places, self._scale(in_pb)
        bands, observed = self._of("expected_limits").T, self._of("observed_limit")
        shown = (observed if self.unblinded else bands[2]) * scale
        curves: list[tuple[Floats, str, Dash]] = [
            (bands[2], "Expected exclusion", "dashed"),
            (bands[1], "Expected ± 1σ", "dotted"),
            (bands[3], "", "dotted"),
        ]
        layers: list[Layer] = [Surface(x, y, shown, label=title, log=True)]
        layers += [
            Contour(x, y, mu, label=text, color="signal", dash=dash) for mu, text, dash in curves
        ]
        if self.unblinded:
            layers.append(Contour(x, y, observed, label="Observed exclusion", color="data"))
        return Panel(self._axes[0], self._axes[1], layers)

    def _local_p(self) -> Panel:
        (x,), kinds = self._places, ["expected_p", *["observed_p"] * self.unblinded]
        p = [self._quoted(kind).clip(_LOWEST_P) for kind in kinds]
        expected = Line(x, p[0], label="Expected", color=0, dash="dashed")
        layers: list[Layer] = [expected] if self.scan.limit_on == "mu" else []
        if self.unblinded:
            layers.append(Line(x, p[1], label="Observed", color="data", markers=self._few))
        # The observed p is never cut off, but an expected one may be.
        lowest = min(np.nanmin(p[-1]) if self.unblinded else 1, max(np.nanmin(p), 1e-9), 0.1) / 5
        sigmas = [z for z in range(1, 6) if p_from_z(z - 1) > np.nanmin(p)]
        layers += [Reference("y", p_from_z(z), dash="dotted", tag=f"{z}σ") for z in sigmas]
        lowest = min(lowest, p_from_z(max(sigmas, default=1))) ** 1.3  # Room for the legend
        return Panel(
            self._axes[0],
            Axis("Local p", log=True, limits=(lowest, 1)),
            layers,
            notes=self._global_note(),
        )

    def _z_map(self) -> Panel:
        kind = "observed" if self.unblinded else "expected"
        x, y = self._places
        surface = Surface(x, y, self._quoted(f"{kind}_z"), label=f"Local Z, {kind}")
        return Panel(self._axes[0], self._axes[1], [surface], notes=self._global_note())

    def _global_note(self) -> list[str]:
        z = self.scan.global_z
        return [] if z is None or math.isnan(z) else [f"Global Z = {z:.1f}"]

    def _efficiency(self) -> Panel:
        cut, selection = self._of("cut_efficiency"), self._of("selection_efficiency")
        if len(self.scan.axes) > 1:
            x, y = self._places
            surface = Surface(x, y, cut, label="Signal efficiency of the cut")
            return Panel(self._axes[0], self._axes[1], [surface])
        curves = {"Cut on the score": cut, "Selection": selection}
        layers = [
            Line(self._places[0], own, label=label, markers=self._few)
            for label, own in curves.items()
            if np.isfinite(own).any()
        ]
        return Panel(self._axes[0], Axis("Signal efficiency", limits=(0, None)), layers)
