"""What the folds of a model with `keep_features` chose, as a summary, tables and a plot."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from hepclass.analysis.models.summary import ModelSummary
from hepclass.commands.train.summary import KeptFeatures
from hepclass.learners.record import FeatureChoice, SetSize
from hepclass.render.figure import Axis, Figure, Layer, Line, Panel, Reference
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table

_CURVE = (
    "The AUC of a quick stand-in model on validation events, which did not choose the features. "
    "It is the mean over the folds. `roc` gives the AUC of the model itself."
)


def kept_features(models: Mapping[str, ModelSummary]) -> dict[str, KeptFeatures]:
    """By model, or by "model, bin"."""
    choices: dict[str, list[FeatureChoice]] = {}
    for name, model in models.items():
        for choice in (each for fold in model.folds for each in fold.record.feature_choices):
            choices.setdefault(f"{name}, {choice.bin}" if choice.bin else name, []).append(choice)
    return {label: _combined(by_fold) for label, by_fold in choices.items()}


def _combined(folds: Sequence[FeatureChoice]) -> KeptFeatures:
    kept = [fold.ranking[: fold.kept] for fold in folds]
    votes = {name: sum(name in each for each in kept) for name in folds[0].ranking}
    ranks = {name: fmean(fold.ranking.index(name) + 1 for fold in folds) for name in votes}
    names = sorted(votes, key=lambda name: (-votes[name], ranks[name]))
    curves = [{size.features: size for size in fold.curve} for fold in folds if fold.curve]
    # The folds share most of their validation events, so their errors do not average out.
    curve = [
        SetSize(
            features=count,
            **{
                key: fmean(getattr(each[count], key) for each in curves)
                for key in SetSize.model_fields.keys() - {"features"}
            },
        )
        for count in (curves[0] if curves else ())
        if all(count in each for each in curves)
    ]
    return KeptFeatures(
        by_fold=kept,
        agreed=[name for name in names if votes[name] == len(folds)],
        votes={name: votes[name] for name in names},
        mean_rank=ranks,
        curve=curve,
    )


def tables(by_label: Mapping[str, KeptFeatures]) -> Iterator[Item]:
    for label, kept in by_label.items():
        folds = len(kept.by_fold)
        rows: list[list[Cell]] = [
            [name, f"{votes} of {folds}", Number(kept.mean_rank[name], ".1f")]
            for name, votes in kept.votes.items()
            if votes
        ]
        columns = ["Feature", "Kept in folds", "Mean rank"]
        yield Table(f"{label}: features kept", columns, rows, name=f"{label}, kept_features")
        yield Note(f"{label}: {_agreement(kept)}")
        rows = [
            [
                size.features,
                Measured(size.auc, size.auc_error),
                Measured(size.lost, size.lost_error),
            ]
            for size in kept.curve
        ]
        if rows:
            title, name = f"{label}: AUC against the number of features", f"{label}, auc_by_size"
            yield Table(title, ["Features", "AUC", "Lost against all"], rows, _CURVE, name)


def _agreement(kept: KeptFeatures) -> str:
    used, agreed = sum(map(bool, kept.votes.values())), len(kept.agreed)
    dropped = f"No fold kept the other {len(kept.votes) - used}." * (used < len(kept.votes))
    if agreed == used:
        return f"All folds kept the same {agreed} of {len(kept.votes)} features."
    return (
        f"All folds agree on {agreed} of {len(kept.votes)} features. {used - agreed} more were "
        f"kept by only some: they add little, or can replace each other. {dropped}"
    ).strip()


def figure(by_label: Mapping[str, KeptFeatures]) -> Figure:
    panels = [_panel(label, kept) for label, kept in by_label.items() if kept.curve]
    caption = (
        f"{_CURVE.replace('`', '')} The band is the error of the difference from all features."
    )
    return Figure("auc_by_size", panels, caption=caption)


def _panel(label: str, kept: KeptFeatures) -> Panel:
    sizes, counts = [size.features for size in kept.curve], list(map(len, kept.by_fold))
    errors = [size.lost_error for size in kept.curve]
    line = Line(sizes, [size.auc for size in kept.curve], error=errors, markers=True)
    until = max(counts) if max(counts) > min(counts) else None
    layers: list[Layer] = [line, Reference("x", min(counts), until=until, label="Kept")]
    return Panel(Axis("Features", log=sizes[-1] > 40), Axis("Validation AUC"), layers, title=label)
