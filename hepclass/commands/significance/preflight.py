"""Columns that `significance` will miss, found before they can cost a training."""

from collections.abc import Iterator

from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan
from hepclass.analysis.scored import categories_of
from hepclass.data.lookup import look_up
from hepclass.data.readers import open_source
from hepclass.data.sources import sample_sources
from hepclass.errors import KeyPath, blaming


def require_columns(analysis: Analysis, plan: FitPlan) -> None:
    """Look for those of the categories and variations in each sample's first file."""
    for sample in analysis.config.data.samples:
        if needs := [need for need in _columns_needed(analysis, plan, sample) if need[1]]:
            reader = open_source(sample_sources(analysis.config.data, sample)[0])
            for key, columns in needs:
                with blaming("significance", *key):
                    reader.require(look_up(reader, columns).stored)


def _columns_needed(
    analysis: Analysis, plan: FitPlan, sample: str
) -> Iterator[tuple[KeyPath, frozenset[str]]]:
    categories = categories_of(analysis, sample)
    yield ("categories",), categories.columns - categories.defaulted
    for name, systematic in plan.settings.systematics.items():
        for side, variation in (("up", systematic.up), ("down", systematic.down)):
            in_nominal_files = variation and not (variation.files or variation.tree)
            if variation and in_nominal_files and sample in plan.affected[name]:
                key = ("systematics", name, side)
                with blaming("significance", *key):
                    factor = analysis.split.recipes[sample].compile().parse(variation.weight or "1")
                needed = factor.columns - factor.defaulted
                yield key, needed.union(variation.columns, variation.columns.values())
