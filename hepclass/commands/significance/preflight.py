"""Columns that `significance` will miss, found before they can cost a training."""

from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan
from hepclass.analysis.scored import categories_of
from hepclass.data.lookup import look_up
from hepclass.errors import InputError, blaming


def require_category_columns(analysis: Analysis, plan: FitPlan) -> None:
    """Look in each sample's first file. The plan has looked for those of the variations."""
    for sample, reader in plan.identities.readers.items():
        categories = categories_of(analysis, sample)
        with blaming("significance", "categories"):
            reader.require(look_up(reader, categories.columns - categories.defaulted).stored)
            for name in filter(reader.column, categories.class_scores):
                raise InputError(
                    f"{name!r} could mean the class score, or the column of that name in "
                    f"{sample!r}. For the column, list it under `spectators`. For the class score, "
                    "give the class another name."
                )
