"""The tables of `hepclass explain`."""

from collections.abc import Iterator, Mapping

from hepclass.commands.explain.summary import ExplainSummary, MeanShap, ModelExplanation
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table

_MOST_PRINTED = 20
_SIZES = ["Mean |SHAP|", "In signal", "In background"]


def view(summary: ExplainSummary) -> list[Item]:
    items = [item for name, model in summary.models.items() for item in _tables(name, model)]
    reason = "only copies a column, so it has no features to explain."
    return [*items, *(Note(f"{name} {reason}") for name in summary.skipped)]


def _tables(name: str, model: ModelExplanation) -> Iterator[Item]:
    rows: list[list[Cell]] = [[key, *_sizes(each)] for key, each in model.features.items()]
    title, columns, long = f"{name}: SHAP ranking", ["Feature", *_SIZES], len(rows) > _MOST_PRINTED
    if long:
        first = f"{title}, the first {_MOST_PRINTED} of {len(rows)}"
        yield Table(first, columns, rows[:_MOST_PRINTED], _method(model))
    yield Table(title, columns, rows, "" if long else _method(model), f"{name}_ranking", long)
    rows = [
        [", ".join(group.features), place, *_sizes(group)]
        for place, group in enumerate(model.groups, 1)
        if len(group.features) > 1
    ]
    if rows:
        caption = (
            "Correlated features share their credit, so each group's values are added up first. "
            f"The rank is among all {len(model.groups)} groups and single features."
        )
        columns = ["Features", "Rank", *_SIZES]
        yield Table(f"{name}: correlated features", columns, rows, caption, f"{name}_groups")
    for kind, parts in (("bin", model.bins), ("class", model.classes)):
        if parts:
            title = f"{name}: mean |SHAP| for each {kind}"
            rows = [[feature, *_across(parts, feature)] for feature in model.features]
            yield Table(title, ["Feature", *parts], rows, name=f"{name}_by_{kind}", detail=long)


def _sizes(each: MeanShap) -> list[Cell]:
    sides = (Number(size, "#.3g") for size in (each.signal, each.background))
    return [Measured(each.mean_abs, each.error), *sides]


def _across(parts: Mapping[str, Mapping[str, MeanShap]], feature: str) -> list[Cell]:
    return [Measured(part[feature].mean_abs, part[feature].error) for part in parts.values()]


def _method(model: ModelExplanation) -> str:
    margin = "log likelihood ratio" + " before the decorrelation" * model.decorrelated
    method = (
        f"They are sampled with {model.references} reference events, which leaves an error of "
        f"{model.sampling_error:.1%} on a single value."
        if model.references
        else "They are exact."
    )
    recounted = " The trees' covers were recounted on training events." * model.recounted_covers
    binned = " The choice of the bin is part of the base value." * bool(model.bins)
    return (
        f"The values add up to the {margin}.{binned} {method}{recounted} "
        f"{model.file} has them for {model.events:,} test events."
    )
