"""The tables of `ftest`."""

from hepclass.commands.ftest.summary import FTestSummary, OrderFit
from hepclass.render.table import Cell, Item, Note, Number, Table, Verdict


def view(summary: FTestSummary) -> list[Item]:
    chosen = summary.fits[summary.order]
    terms = enumerate(zip(chosen.coefficients, chosen.errors, strict=True))
    return [
        Table(
            f"Polynomial fits to {summary.subject}",
            ["Order", "χ²", "ndf", "p(χ²)", "F", "p vs next", "p vs highest", "Verdict"],
            [_row(fit, summary) for fit in summary.fits],
            caption=f"An order is too low if p vs next < {summary.alpha:g}, or p vs highest < "
            f"{summary.look_ahead_alpha:g}.",
            name="orders",
        ),
        Table(
            f"Chosen: order {summary.order}",
            ["Power of x", "Coefficient", "Error"],
            [[power, Number(value, ".10g"), error] for power, (value, error) in terms],
            caption="The coefficients are strongly correlated: summary.json has their covariance.",
            name="coefficients",
        ),
        *(Note(text) for text in summary.notes),
    ]


def _row(fit: OrderFit, summary: FTestSummary) -> list[Cell]:
    verdict: Cell = "too low" if fit.order < summary.order else ""
    if fit.order == summary.order:
        verdict = Verdict("chosen", "pass")
    return [fit.order, fit.chi2, fit.ndf, fit.chi2_p, fit.f, fit.p, fit.p_highest, verdict]
