"""What `hepclass init` tells about the config that it wrote."""

import shlex

from hepclass.commands.init.summary import InitSummary
from hepclass.expressions.missing import entries
from hepclass.render.lists import by_reason, listed
from hepclass.render.table import Item, Note, Table


def view(summary: InitSummary) -> list[Item]:
    samples = [
        [name, sample.role, listed(sample.files), sample.selection or ""]
        for name, sample in summary.samples.items()
    ]
    choices = [
        ["Features", f"{len(summary.features)}: {listed(summary.features, 5)}"],
        ["Weight", summary.weight or "none"],
        ["Event id", ", ".join(summary.event_id) or "none: the features identify an event"],
        ["Missing", listed(entries(summary.missing), 5) or "NaN"],
    ]
    items: list[Item] = [
        Table("Samples", ["Sample", "Role", "Files", "Selection"], samples),
        Table("Choices", ["Setting", "Value"], choices),
    ]
    if left_out := by_reason(summary.left_out):
        rows = [[reason, listed(names)] for reason, names in left_out.items()]
        items.append(Table("Left out of the features", ["Why", "Columns"], rows))
    path = shlex.quote(summary.config)
    return [*items, Note(f"Wrote {path}. Check it, then run: hepclass run {path}")]
