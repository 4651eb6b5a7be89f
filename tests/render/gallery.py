"""One figure of every kind, from made-up numbers."""

from dataclasses import replace

import numpy as np

from hepclass.render.figure import (
    Axis,
    Band,
    Bars,
    Figure,
    HeatMap,
    Histogram,
    Line,
    Panel,
    Points,
    Ratio,
    Reference,
    Stack,
)

EDGES = np.linspace(100, 200, 21)
CENTRES = (EDGES[1:] + EDGES[:-1]) / 2
FALLING = 900 * np.exp(-(CENTRES - 100) / 20)
PEAK = 60 * np.exp(-(((CENTRES - 125) / 6) ** 2) / 2)
NAMES = ["met", "lead_pt", "Sum$(Jet_pt) / Sum$(Jet_m)", "_n_jets", "mass"]


def spectrum(*, log):
    total = 1.4 * FALLING
    layers = [
        Stack(EDGES, [0.4 * FALLING, FALLING], ["top", "Z+jets"], error=0.1 * total),
        Histogram(EDGES, PEAK + 0.1, label="Signal", color="signal"),
        Points(CENTRES, total + PEAK, error=np.sqrt(total), label="Data", color="data"),
        Reference("x", 150, label="Cut"),
    ]
    ratio = [
        Band(EDGES, np.full(20, 0.9), np.full(20, 1.1), hatched=True),
        Reference("y", 1),
        Points(CENTRES, 1 + PEAK / total, error=total**-0.5, color="data"),
    ]
    return Panel(
        Axis(feature="mass"),
        Axis("Events / bin", log=log),
        layers,
        title="bdt",
        notes=["χ²/ndf = 1.2, μ = 1"],
        ratio=Ratio(Axis("Data / MC", limits=(0.5, 1.5)), ratio),
    )


def crowded():
    """Thirty processes under three lines of notes."""
    panel, total = spectrum(log=True), 1.4 * FALLING
    names = [f"process {index}" for index in range(30)]
    stack = Stack(EDGES, [total / 30] * 30, names, error=0.1 * total)
    return replace(panel, layers=[stack, *panel.layers[1:]], notes=[*panel.notes, "pre-fit"])


def long_names():
    names = [f"{mass} GeV {'narrow ' * 9}resonance" for mass in (300, 600, 900)]
    points = Points([0, 1, 2], [1, 3, 2], label=names[0])
    x = Axis(names[1] * 2, ticks=list(enumerate(names)))
    return Panel(x, Axis(names[2]), [points], title=names[0] * 2)


def roc():
    x = np.linspace(0, 1, 50)
    curves = [Line(x, x**0.15, label="bdt", error=0.01 + 0 * x), Line(x, x**0.4, label="fisher")]
    return Panel(Axis("Background efficiency"), Axis("Signal efficiency", limits=(0, 1)), curves)


def importance():
    bars = [
        Bars(NAMES, [5, 4, 2, 1, 0.2], error=np.full(5, 0.2), label="bdt"),
        Bars(NAMES, [3, 4, 1, None, 0.4], label="_fisher"),
    ]
    return Panel(Axis("Loss of AUC"), Axis(names_are_features=True), bars)


def correlations():
    values = np.corrcoef(np.random.default_rng(1).normal(size=(5, 8)))
    names = Axis(names_are_features=True)
    return Panel(
        names, names, [HeatMap(NAMES, NAMES, values, limits=(-1, 1), label="ρ")], title="Signal"
    )


def gallery():
    return [
        Figure("spectrum", [spectrum(log=True)], data=True),
        Figure("grid", [spectrum(log=False), roc()]),
        Figure("long_names", [long_names()]),
        Figure("importance", [importance()]),
        Figure("correlations", [correlations()]),
    ]
