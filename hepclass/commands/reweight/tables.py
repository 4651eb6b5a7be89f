"""The tables of `hepclass reweight`."""

import json

from hepclass.commands.reweight.summary import ReweightSummary
from hepclass.render.table import Cell, Item, Note, Number, Table


def view(summary: ReweightSummary) -> list[Item]:
    return [_agreement(summary), _samples(summary), *_usage(summary)]


def _agreement(summary: ReweightSummary) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            *(Number(each, ".4f") for each in (own.before, own.after, own.noise)),
            Number(own.p, ".2g"),
            Number(own.all_after, ".4f"),
        ]
        for name, own in summary.variables.items()
    ]
    target = " − ".join([" + ".join(summary.target), *summary.subtracted])
    region = f" in {', '.join(summary.categories)}" if summary.categories else ""
    caption = (
        f"{' + '.join(summary.simulation)} against {target}{region}: effectively "
        f"{summary.effective_simulation:,.0f} and {summary.effective_target:,.0f} events. "
        f"Kolmogorov–Smirnov distances on held-out events, as means over {summary.folds} folds. "
        "A perfect reweighting leaves the noise."
    )
    if pairs := summary.correlation:
        caption += f" Rank correlations differ by up to {pairs.before:.3f} before"
        caption += f", and {pairs.after:.3f} after."
    columns = ["Variable", "Before", "After", "Noise", "p", "After, all folds together"]
    return Table("Distance to the target", columns, rows, caption, name="agreement")


def _samples(summary: ReweightSummary) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            own.events,
            round(own.effective_before),
            round(own.effective_after),
            Number(own.largest_weight, ".3g"),
            Number(own.outside, ".1%"),
            own.friends,
        ]
        for name, own in summary.samples.items()
    ]
    columns = [
        "Sample",
        "Events",
        "Effective",
        "After",
        "Largest weight",
        "Extrapolated",
        "Friends",
    ]
    caption = "Effective events are (Σw)²/Σw². The weights keep the total of the selected events."
    return Table("Reweighted samples", columns, rows, caption, name="samples")


def _usage(summary: ReweightSummary) -> list[Note]:
    sample, own = list(summary.samples.items())[-1]
    files, name = json.dumps(f"{summary.output}/{own.friends}"), summary.name
    return [
        Note(f"To use the weights, give the sample {sample} `friends: [{{files: {files}}}]`."),
        Note(
            f"Then multiply its `weight` by `{name}`, or add the systematic "
            f"`{{samples: {json.dumps(sample)}, up: {{weight: {name}}}}}`."
        ),
    ]
