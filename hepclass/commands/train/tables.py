"""The summary of `train` as a table and notes."""

from hepclass.analysis.models.summary import ModelSummary
from hepclass.commands.train import kept_features
from hepclass.commands.train.summary import TrainSummary
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table


def view(summary: TrainSummary) -> list[Item]:
    models = summary.models
    rows: list[list[Cell]] = [
        [name, m.type, len(m.features), len(m.folds), m.scored_events, m.calibrated, _file(name, m)]
        for name, m in models.items()
    ]
    columns = ["Model", "Type", "Features", "Folds", "Scored events", "Calibrated", "File"]
    notes = [item for name, model in models.items() for item in _details(name, model)]
    return [Table("Models", columns, rows), *notes, *kept_features.tables(summary.kept_features)]


def _file(name: str, model: ModelSummary) -> str:
    if model.waiting_for:
        return f"waits for fold {', '.join(map(str, model.waiting_for))}"
    return f"models/{name}.hepclass"


def _bins(name: str, model: ModelSummary) -> Table:
    rows: list[list[Cell]] = [
        [
            own.label,
            own.signal.events,
            Number(own.signal.share, ".1%"),
            own.background.events,
            Number(own.background.share, ".1%"),
            None if own.auc is None else Measured(own.auc, own.auc_error),
        ]
        for own in model.bins
    ]
    columns = ["Bin", "Signal events", "Of its yield", "Background events", "Of its yield", "AUC"]
    return Table(f"{name}: the bins", columns, rows)


def _details(name: str, model: ModelSummary) -> list[Item]:
    records = [fold.record for fold in model.folds]
    notes = list(dict.fromkeys(note for record in records for note in record.notes))
    if policy := next((each.negative_weights for each in records if each.negative_weights), None):
        notes.append(f"Negative weights: {policy}.")
    if bagged := [each.out_of_bag_auc for each in records if each.out_of_bag_auc is not None]:
        notes.append(f"Out-of-bag AUC, averaged over the folds: {sum(bagged) / len(bagged):.4f}.")
    items: list[Item] = [Note(f"{name}: {note}") for note in notes]
    if model.bins:
        items.append(_bins(name, model))
    if searched := [fold for fold in model.folds if fold.searched]:
        rows: list[list[Cell]] = [
            [fold.fold, *map(str, fold.searched.values())] for fold in searched
        ]
        items.append(Table(f"{name}: settings found", ["Fold", *searched[0].searched], rows))
    for fold in model.folds[:1]:
        if cuts := fold.record.cuts:
            title = f"{name}: the tree of fold {fold.fold} as cuts"
            caption = "train/summary.json has the trees of all folds."
            lines = [[line] for line in cuts[:200]]
            items.append(Table(title, ["Leaf"], lines, caption, detail=len(cuts) > 32))
    return items
