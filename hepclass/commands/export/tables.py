"""The tables of `export`."""

from hepclass.commands.export.summary import ExportSummary
from hepclass.render.table import Item, Note, Table


def view(summary: ExportSummary) -> list[Item]:
    inputs = [*summary.features.items(), *summary.spectator.items()]
    return [
        Table("Inputs, in order", ["Name", "Expression"], inputs),
        *(Note(paragraph) for paragraph in summary.instructions),
        *(Note(f"{file.path}: score = {file.score}") for file in summary.files),
        Note(f"This is also in {summary.notes}."),
    ]
