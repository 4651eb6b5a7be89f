"""What the discriminant gained, and what the fit now measures, since a referee will ask."""

from collections.abc import Iterator

from hepclass.commands.significance.summary import DiscriminantResult, Hypothesis
from hepclass.render.lists import listed
from hepclass.render.table import Cell, Item, Note, Number, Table

_LARGEST_GAINS = 8


def discriminant_items(label: str, result: Hypothesis) -> Iterator[Item]:
    if not (found := result.discriminant):
        return
    notable = found.kind == "layer" or found.mu_error < 0.98 * found.score_only_mu_error
    shown = _LARGEST_GAINS if notable else 0
    if found.systematics and shown:
        yield _gains(label, found, shown)
    if len(found.systematics) > shown:
        yield _gains(label, found, None)
    if found.constrained:
        errors = sorted(found.constrained.items(), key=lambda each: each[1])
        names = listed((f"{name} (to {error:.2f}σ)" for name, error in errors), _LARGEST_GAINS)
        yield Note(
            f"{label}: the fit constrains {names}. Z then relies on their effects being "
            "modelled correctly."
        )


def _gains(label: str, found: DiscriminantResult, most: int | None) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            each.optimised,
            *(Number(error, ".3f") for error in (each.score_only, each.error)),
            *(Number(error, ".2f") for error in (each.score_only_constraint, each.constraint)),
        ]
        for name, each in list(found.systematics.items())[:most]
    ]
    totals = (Number(error, ".3f") for error in (found.score_only_mu_error, found.mu_error))
    new = "discriminant" if found.kind == "layer" else "finer bins"
    caption = "Each systematic's part of the error on μ, and its own error (σ) after the fit."
    if found.reason:
        caption += f" There is no layer on the score: {found.reason}."
    if len(rows) < len(found.systematics):
        caption += f" These are the {len(rows)} largest gains of {len(found.systematics)}."
    return Table(
        f"{label}: the gain over the score",
        ["Systematic", "Optimised", *(f"{q}, {of}" for q in ("Δμ", "σ") for of in ("score", new))],
        [*rows, ["Total, with statistics", None, *totals, None, None]],
        caption=caption,
        name=f"{'gain' if most else 'all_gains'}_{label}",
        detail=not most,
    )
