"""The tables of `fit`."""

from hepclass.commands.fit.summary import FitSummary
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table


def view(summary: FitSummary) -> list[Item]:
    low, high = summary.range
    tests = {"Local": (summary.z, summary.p)}
    caption = "The mean and the width were fixed, so the local Z is the significance."
    if summary.floating:
        tests = {"Global": (summary.global_z, summary.global_p)} | tests
        caption = (
            f"Quote the global Z. The local one ignores that the {' and '.join(summary.floating)} "
            "floated, so background alone often makes it large."
        )
    cells: list[Cell] = [c for z, p in tests.values() for c in (Number(z, ".2f"), Number(p, ".2g"))]
    signal_yield = Measured(summary.signal_yield, summary.signal_yield_error)
    functions = summary.background_functions
    items: list[Item] = [
        Table(
            f"A peak in {summary.observable} from {low:g} to {high:g}, {summary.events:,} events",
            ["Signal yield", *(f"{k} {v}" for k in tests for v in ("Z", "p")), "Goodness of fit p"],
            [[signal_yield, *cells, Number(summary.goodness.p, ".2g")]],
            caption=caption,
            name="result",
        ),
        Table(
            f"Parameters: {summary.signal} over {summary.background}",
            ["Parameter", "Value", "Fitted"],
            [
                [name, Measured(each.value, each.error), each.error is not None]
                for name, each in summary.parameters.items()
            ],
            caption=f"Z and the yield's error allow for any of {', '.join(functions)}."
            if functions[1:]
            else "",
            name="parameters",
        ),
    ]
    if written := summary.sweights:
        items.append(Note(f"{written.file} has the events, with {' and '.join(written.columns)}."))
    return items
